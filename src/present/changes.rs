//! Changes in words, for a terminal and for messages.

use itertools::Itertools;
use rust_decimal::Decimal;

use crate::ask::changes::{Cause, Change, FEWEST_WEEKS, Review, Row, Searched, Stage};
use crate::model::{Day, Exact, Job, Label, Metric, Span, counted, grouped, grouped_decimal, list_days};

/// A slice's size is worth telling once it is so many times, or so small a part of, what was expected.
const OTHER_SIZE: f64 = 1.25;

/// `Tue 4 Mar`.
pub fn short(day: Day) -> String {
    day.date().format("%a %-d %b").to_string()
}

/// Names come from files and from Redis, and must neither steer a terminal nor start a line of their own.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}'), "\u{fffd}")
}

fn name(row: &Row) -> String {
    name_of(&row.label)
}

fn name_of(label: &Label) -> String {
    match (&label.metric, label.offset) {
        (&Metric::ACTIVE, _) => "DAU".into(),
        (&Metric::NEW, _) => "New users".into(),
        (_, Some(days)) => format!("Day-{days} retention"),
        (metric, None) => metric.name().into(),
    }
}

fn amount(row: &Row, amount: Option<f64>) -> String {
    if let Some((amount, Exact(sum))) = amount.zip(row.sum) {
        let mut amount = Decimal::try_from(amount).unwrap_or_default();
        amount.rescale(sum.scale());
        return grouped_decimal(amount);
    }
    match (amount, row.base) {
        (None, _) => "nobody".into(),
        (Some(rate), Some(_)) => format!("{:.1}%", 100.0 * rate),
        (Some(count), None) => grouped(count as u64),
    }
}

/// `DAU fell 19%`.
pub fn moved(row: &Row) -> String {
    let expected = row.expected.unwrap_or(row.value);
    let (verb, distance) = (if row.value < expected { "fell" } else { "rose" }, (row.value - expected).abs());
    let by = match row.base {
        Some(_) => format!("{:.1} points", 100.0 * distance),
        None if distance > 10.0 * expected || expected <= 0.0 => format!("by {}", amount(row, Some(distance))),
        None => format!("{:.0}%", 100.0 * distance / expected),
    };
    format!("{} {verb} {by}", name(row))
}

/// Says how a figure stands, as in `DAU: 8,200, with 10,100 expected`.
pub fn standing(row: &Row) -> String {
    if row.is_waiting {
        return format!("{}: {} so far, with users still to arrive", name(row), amount(row, Some(row.value)));
    }
    let expected = row.expected.map(|expected| format!(", with {} expected", amount(row, Some(expected))));
    format!("{}: {}{}", name(row), amount(row, Some(row.value)), expected.unwrap_or_default())
}

/// What moved, and then what accounts for it. `date` writes a day.
pub fn sentences(Change { row, causes, searched, lifecycle, .. }: &Change, date: fn(Day) -> String) -> Vec<String> {
    let when = match &row.label.cohort {
        Some(cohort) => format!("on {}, among the {cohort} users of {}", date(row.day), date(row.date)),
        None if row.date != row.day => format!("for {}, as known on {}", date(row.date), date(row.day)),
        None => format!("on {}", date(row.day)),
    };
    let [value, expected, low, high] = [Some(row.value), row.expected, row.low, row.high].map(|it| amount(row, it));
    let mut sentences = vec![format!("{} {when}: {value}, with {expected} expected ({low} to {high}).", moved(row))];
    sentences.extend(causes.iter().map(|it| cause(row, it)));
    sentences.extend(match searched {
        Searched::Everything if causes.is_empty() => Some("No slice stands out from the others.".into()),
        Searched::Segments if causes.is_empty() => Some("No published segment stands out.".into()),
        _ => None,
    });
    if !lifecycle.is_empty() {
        let stage = |Stage { metric, effect }: &Stage| {
            let moved = effect.value.unwrap_or(0.0) - effect.expected.unwrap_or(0.0);
            format!("{metric} {}{}", if moved < 0.0 { '-' } else { '+' }, grouped(moved.abs() as u64))
        };
        sentences.push(format!("By kind of user: {}.", lifecycle.iter().map(stage).join(", ")));
    }
    sentences.iter().map(|sentence| printable(sentence)).collect()
}

fn cause(row: &Row, Cause { set, effect, .. }: &Cause) -> String {
    let share = if effect.share >= 0.995 { "all".into() } else { format!("{:.0}%", 100.0 * effect.share) };
    let is_other = |(base, usual): &(u64, u64)| *base.max(usual) as f64 > OTHER_SIZE * *base.min(usual) as f64;
    let (of, of_usual) = match effect.base.zip(effect.expected_base).filter(is_other) {
        Some((base, usual)) => (format!(" of {}", counted(base, "user")), format!(" of {}", grouped(usual))),
        None => Default::default(),
    };
    let (value, expected) = (amount(row, effect.value), amount(row, effect.expected));
    format!("{set} accounts for {share} of it: {value}{of}, with {expected}{of_usual} expected.")
}

/// Says which days will be judged later, if any will.
pub fn waiting(review: &Review) -> Option<String> {
    (!review.waiting.is_empty()).then(|| {
        format!(
            "Waiting to judge {}: this job's newest days usually gain users after they are first counted.",
            list_days(review.waiting.iter().copied())
        )
    })
}

/// Says what could not be judged, and why.
pub fn gaps(job: &Job, review: &Review) -> Vec<String> {
    let mut gaps = Vec::new();
    if review.days.len() == 0 {
        gaps.push(format!(
            "No figures of {} are published for those days; `bitcohort run` publishes closed days.",
            job.name
        ));
    }
    if !review.missing.is_empty() {
        gaps.push(format!("Missing or partial, and so not judged: {}.", list_days(review.missing.iter().copied())));
    }
    if review.went_back {
        gaps.push(format!("The last whole day, {}, was taken instead.", review.days.first));
    }
    for (amount, days) in &review.missing_totals {
        gaps.push(format!("{amount} is missing or partial, and so not judged: {}.", list_days(days.iter().copied())));
    }
    gaps.extend(waiting(review));
    let young: Vec<_> = review.last_whole.iter().filter(|row| row.expected.is_none()).map(name).collect();
    if !young.is_empty() {
        gaps.push(format!("Too little history to judge, which takes {FEWEST_WEEKS} weeks: {}.", young.join(", ")));
    }
    gaps.iter().map(|gap| printable(gap)).collect()
}

/// The days of which it may be said that nothing moved. Days that are waiting to be judged are not among them.
pub fn quiet_days(review: &Review) -> Option<Span> {
    let last_judged = review.last_whole.iter().find(|row| row.expected.is_some())?.day;
    let days = Span::new(review.days.first, review.waiting.first().map_or(last_judged, |first| *first - 1));
    (review.changes.is_empty() && days.len() > 0).then_some(days)
}

/// Says where changes were looked for, so that silence is not taken to cover everything.
fn watched(review: &Review) -> String {
    let names = printable(&review.watched.iter().map(name_of).join(", "));
    format!(
        "Watched, for all users together: {names}.\n\
         An event is watched only as a custom metric, such as buyers = \"purchase\" under [metrics.custom]."
    )
}

fn recent(review: &Review) -> Option<String> {
    let first = review.recent.first()?.day;
    let moves = review.recent.iter().map(|row| format!("{} on {}", moved(row), row.day)).join(", ");
    Some(printable(&format!("Earlier changes may still hold: {moves}. --from {first} gives their causes.")))
}

/// Writes a paragraph for each change.
pub fn text(job: &Job, review: &Review) -> String {
    let paragraph = |change| sentences(change, |day| day.to_string()).join("\n  ");
    let quiet = quiet_days(review).map(|days| format!("No figure left its usual range: {days}."));
    let watched = quiet.is_some().then(|| watched(review));
    review
        .changes
        .iter()
        .map(paragraph)
        .chain(quiet)
        .chain(recent(review))
        .chain(gaps(job, review))
        .chain(watched)
        .join("\n\n")
}
