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
    /// The days in `set` and `of` must all be offsets, so that every figure reads equally far past its date.
    pub fn new(name: &str, set: Set, of: Option<Set>) -> Self {
        let base = of.as_ref().map(Set::among_users);
        let users = match &base {
            Some(base) => base.clone().and(set),
            None => set.among_users(),
        };
        // Any date would do to measure how far ahead the set reads. One that reads only the past gives 0.
        let last_day = users.last_day(Day::MIN).unwrap_or(Day::MIN);
        let days_ahead = u16::try_from(last_day - Day::MIN).unwrap_or(0);
        Self { metric: Metric::Custom { name: name.into(), days_ahead }, users, base }
    }
}
