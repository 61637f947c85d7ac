//! A metric that the job file defines.

use super::Metric;
use crate::model::{Day, Set};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Custom {
    pub metric: Metric,
    pub(super) users: Set,
    pub(super) base: Option<Set>,
}

impl Custom {
    /// The sets' days are all offsets, so every figure reads equally far past its date.
    pub fn new(name: &str, set: Set, of: Option<Set>) -> Self {
        let base = of.as_ref().map(Set::among_users);
        let users = base.clone().map_or_else(|| set.among_users(), |base| base.and(set.clone()));
        let days_ahead = users.last_day(Day::MIN).and_then(|last| (last - Day::MIN).try_into().ok()).unwrap_or(0);
        Self { metric: Metric::Custom { name: name.into(), days_ahead }, users, base }
    }
}
