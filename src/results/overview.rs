//! How a job's days stand, in a few numbers.

use serde::{Deserialize, Serialize};

use super::ledger::Ledger;
use crate::compute::Knowledge;
use crate::model::Day;

/// What the ledger says of a job's days. With history it is published beside the figures, so that `status` needs
/// only Redis.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Overview {
    pub newest_day: Option<Day>,
    pub gaps: Vec<Day>,
    pub shrunk: Vec<Day>,
    pub backfill_days_left: usize,
    pub still_gaining_from: Option<Day>,
    pub history_through: Option<Day>,
}

impl Overview {
    pub fn of(ledger: &Ledger, since: Day, history_through: Option<Day>) -> Self {
        let days = |outcomes: &[Knowledge]| -> Vec<Day> {
            let days = ledger.days_where(|record| record.outcome.is_some_and(|outcome| outcomes.contains(&outcome)));
            days.filter(|day| *day >= since).collect()
        };
        let shrunk = days(&[Knowledge::Partial, Knowledge::Shrunk]);
        let newest_day = days(&[Knowledge::Known]).last().max(shrunk.last()).copied();
        let lateness = i32::from(ledger.usual_lateness());
        Self {
            newest_day,
            gaps: days(&[Knowledge::Unknown]),
            shrunk,
            backfill_days_left: ledger.days.range(since..).filter(|(_, record)| record.redo.is_some()).count(),
            still_gaining_from: newest_day.filter(|_| lateness > 0).map(|newest| newest + 1 - lateness),
            history_through,
        }
    }
}
