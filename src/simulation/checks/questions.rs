//! An answer that claims to be right is right, and agrees with the published figure.

use super::figures::{Figures, Row};
use crate::ask::query::{Query, Scope};
use crate::ask::{Grouping, Opening, Status};
use crate::model::Value;
use crate::run::Today;
use crate::simulation::oracle::{Measure, Name, Oracle, Segment};
use crate::simulation::setup::{Setting, date_of, instant_of, number_of};
use crate::simulation::state::{Simulation, Verdict};
use crate::simulation::traffic::Family;
use crate::store::Deployment;

/// Each set and filter, with the figure that means the same.
const QUESTIONS: [(&str, Option<&str>, Measure, Segment); 5] = [
    ("active", None, Measure::ActiveOnDay, Segment::Everyone),
    ("new", None, Measure::New, Segment::Everyone),
    ("active[-3..0]", Some("ios"), Measure::ActiveIn4Days, Segment::Ios),
    ("active", Some("paid"), Measure::ActiveOnDay, Segment::Paid),
    ("active[-3..0]", Some("plan=pro"), Measure::ActiveIn4Days, Segment::Paid),
];

pub fn check(simulation: &Simulation, deployment: &Deployment, figures: &Figures) -> Verdict {
    let truth = &simulation.truth;
    let oracle = Oracle::new(truth, &simulation.traffic, simulation.today(), &truth.forgotten);
    let opening = Opening { deployment, now: instant_of(simulation.now), today: Today::FromKeys, progress: &|_, _| {} };
    for (set, within, measure, segment) in QUESTIONS {
        let keeps_plans = simulation.has_history() && simulation.setup.has(Setting::UndatedSegment);
        if segment == Segment::Ios && !simulation.reads(Family::Ios) || segment == Segment::Paid && !keeps_plans {
            continue;
        }
        let scope = Scope { from: Some(date_of(0).to_string().parse().unwrap()), ..Scope::default() };
        let query = Query { set: set.into(), scope, grouping: Grouping { within: within.map(String::from), by: None } };
        let answer = opening.ask(None, |bitmaps| query.answer(bitmaps));
        for answered in answer.map_err(|error| format!("the question {set:?} failed: {error}"))?.rows {
            let name = Name { day: number_of(answered.date.date()), measure, segment };
            let value = Value { users: answered.users, base: answered.base, sum: None, partial: answered.partial };
            let row = Row { value, is_final: answered.status == Status::Final, caveat: answered.caveat };
            let expected = oracle.expected(name);
            row.check_value(name, &expected).map_err(|wrong| format!("in an answer, {wrong}"))?;

            // Without history a question reads the keys, which may hold late users that no run has looked for yet.
            // With it, a figure may have been counted from a history that has been lost since.
            let reads_excused_visits =
                expected.reads.iter().any(|(family, day)| !truth.excused.of(*family, *day).is_empty());
            let reads_unseen_plans =
                segment == Segment::Paid && expected.reads.iter().any(|(_, day)| truth.plans.unseen.contains(day));
            let is_uncertain = expected.users.start() != expected.users.end();
            let may_differ = is_uncertain
                && (!simulation.has_history()
                    || reads_excused_visits
                    || reads_unseen_plans
                    || expected.reads_first_days);
            if let Some(figure) = figures.get(&name).filter(|figure| figure.claims_to_be_right())
                && row.claims_to_be_right()
                && figure.value.users.abs_diff(value.users) > truth.forgotten.len()
                && !may_differ
            {
                return Err(format!("{name:?} is published as {}, and a question answers {value}", figure.value));
            }
        }
    }
    Ok(())
}
