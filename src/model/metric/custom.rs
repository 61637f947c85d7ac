//! A metric that the job file defines.

use super::Metric;
use super::audience::Audience;
use super::formula::Formula;
use crate::model::{Day, Set, Sum};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Custom {
    pub metric: Metric,
    set: Set,
    of: Option<Set>,
    pub sum: Option<Sum>,
}

impl Custom {
    /// All of its days must be offsets, so that every figure reads equally far past its date.
    pub fn new(name: &str, set: Set, of: Option<Set>, sum: Option<Sum>) -> Self {
        let of = of.as_ref().map(Set::among_users);
        let set = if of.is_some() { set } else { set.among_users() };
        // Any date would do to measure how far ahead it reads. One that reads only the past gives 0.
        let of_sets = of.iter().chain([&set]).filter_map(|set| set.last_day(Day::MIN));
        let last_day = of_sets.chain(sum.as_ref().and_then(|sum| sum.last_day(Day::MIN))).max().unwrap_or(Day::MIN);
        let days_ahead = u16::try_from(last_day - Day::MIN).unwrap_or(0);
        Self { metric: Metric::Custom { name: name.into(), days_ahead }, set, of, sum }
    }

    pub(super) fn formula(&self, audience: Audience) -> Formula {
        let formula = match self.of.as_ref().map(|of| audience.pick(of)) {
            Some(base) => Formula::share(base.clone().and(self.set.within(audience.segment())), base),
            None => Formula::count(audience.pick(&self.set)),
        };
        Formula { sum: self.sum.clone().map(|sum| audience.narrow(sum)), ..formula }
    }
}
