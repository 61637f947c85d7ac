//! A count in words. They come from the description that the engine evaluates, so they cannot drift from it.

use crate::model::calendar::Span;
use crate::model::job::Job;
use crate::model::metric::{Count, Set};

/// `users who were active on 2025-01-01 and were not active on 2025-01-02`.
pub fn in_words(job: &Job, count: &Count) -> String {
    let within =
        std::iter::once(&count.start).chain(&count.also_in).map(|set| format!("were {}", set_words(job, *set)));
    let without = count.not_in.iter().map(|set| format!("were not {}", set_words(job, *set)));
    format!("users who {}", within.chain(without).collect::<Vec<_>>().join(" and "))
}

fn set_words(job: &Job, set: Set) -> String {
    let on = |which: &str, span: Span| match span.len() {
        1 => format!("on {span}"),
        _ => format!("on {which} from {span}"),
    };
    match set {
        Set::ActiveOnAny(span) => format!("active {}", on("any day", span)),
        Set::ActiveOnEach(span) => format!("active {}", on("every day", span)),
        Set::ActiveOnExactly(span, days) => format!("active {}", on(&format!("exactly {days} of the days"), span)),
        Set::InCohort(at, span) => format!("in the cohort {:?} {}", job.cohorts[at].name, on("any day", span)),
        Set::FirstSeenIn(span) => format!("first seen {}", on("a day", span)),
        Set::FirstSeenBefore(day) => format!("first seen before {day}"),
    }
}
