//! A sum of amounts that claims to be right is right.

use crate::ask::query::{Query, Scope};
use crate::ask::{Grouping, Opening, Status};
use crate::run::Today;
use crate::simulation::oracle::Oracle;
use crate::simulation::setup::{date_of, instant_of, number_of};
use crate::simulation::state::{Simulation, Verdict};
use crate::store::Deployment;

/// Returns how many sums were held to one exact number.
pub fn check(simulation: &Simulation, deployment: &Deployment) -> Verdict<usize> {
    let truth = &simulation.truth;
    let oracle = Oracle::new(truth, &simulation.traffic, simulation.today(), &truth.forgotten);
    let opening = Opening { deployment, now: instant_of(simulation.now), today: Today::FromKeys, progress: &|_, _| {} };
    let from = Some(date_of(0).to_string().parse().unwrap());
    let scope = Scope { from, sum: Some("spent".into()), ..Scope::default() };
    let query = Query { set: "active".into(), scope, grouping: Grouping { within: None, by: None } };
    let answer = opening.ask(None, |bitmaps| query.answer(bitmaps));
    let rows = answer.map_err(|error| format!("the question about amounts failed: {error}"))?.rows;
    let mut exact = 0;
    for row in rows.iter().filter(|row| row.status == Status::Final && !row.partial) {
        let day = number_of(row.date.date());
        let (sum, expected) = (&serde_json::to_value(row).unwrap()["sum"], oracle.spent(day, truth));
        if !sum.as_u64().is_some_and(|sum| expected.contains(&sum)) {
            return Err(format!("the actives of day {day} spent {sum}, not {expected:?}"));
        }
        exact += usize::from(expected.start() == expected.end());
    }
    Ok(exact)
}
