//! A question has the same answer with history's cache and without it.

use crate::ask::query::{Query, Scope};
use crate::ask::{Grouping, Opening};
use crate::run::Today;
use crate::simulation::outage::Outage;
use crate::simulation::setup::instant_of;
use crate::simulation::state::{Simulation, Verdict};
use crate::simulation::stores::Stores;

pub fn check(simulation: &Simulation) -> Verdict {
    let mut cached = simulation.stores.history.names();
    cached.retain(|name| name.starts_with("cache/"));
    // A union can outlast damage to one of its days, and then it rightly knows more.
    if cached.is_empty() || !simulation.damaged_days.is_empty() {
        return Ok(());
    }
    let without = Stores { history: simulation.stores.history.backup(), ..simulation.stores.clone() };
    cached.iter().for_each(|name| without.history.delete(name));

    let answers = [simulation.stores.clone(), without].map(|stores| {
        let deployment = &simulation.deployment_on(stores, &Outage::default());
        let opening =
            Opening { deployment, now: instant_of(simulation.now), today: Today::Unknown, progress: &|_, _| {} };
        // Nearly everyone is in a long range, so short ones that end in the past show more.
        ["active[-11..-4]", "active[-21..-13] and not active[-9..-3]", "active[-90..0]"].map(|set| {
            let query = Query { set: set.into(), scope: Scope::default(), grouping: Grouping::default() };
            opening.ask(None, |bitmaps| query.answer(bitmaps)).map(|answer| format!("{:?}", answer.rows))
        })
    });
    match answers.map(|answers| format!("{answers:?}")) {
        [with, without] if with == without => Ok(()),
        [with, without] => Err(format!("the cache changes answers from {without} to {with}")),
    }
}
