//! Says what a report that was worked out has counted.

use std::collections::BTreeMap;

use itertools::Itertools;

use crate::ask::Grouping;
use crate::model::{Cohort, Filter, Label, Metric, SHARD, Set};

/// A report, as far as its sentence depends on it.
pub struct Wording<'a> {
    pub filter: &'a Filter,
    pub grouping: &'a Grouping,
    pub labels: &'a [Label],
    pub cohorts: &'a BTreeMap<String, Cohort>,
    pub shows_returns: bool,
    /// Whether `--where` reads later days than the one that it is worked out for.
    pub looks_ahead: bool,
}

impl Wording<'_> {
    pub fn sentence(&self) -> String {
        let has = |is_meant: fn(&Metric) -> bool| self.labels.iter().any(|label| is_meant(&label.metric));
        let mut sentences = if has(|metric| *metric == Metric::RETENTION) { self.of_cohorts() } else { Vec::new() };
        if let Some(sum) = self.filter.sum.as_ref().filter(|_| self.filter.sums_active_users()) {
            sentences.push(format!(
                "A sum is all of `{sum}` on the days of a period when its users were active. Its mean is for each \
                 active user."
            ));
        }
        let Some(picked) = self.picked() else { return sentences.join(" ") };
        if has(Metric::is_custom) {
            sentences.push(format!(
                "A custom metric starts from the users who {picked} on the day of the first activity that its `of` \
                 names, or else its `users`. What they go on to do is not filtered."
            ));
        }
        if has(|metric| *metric != Metric::RETENTION && !metric.is_custom()) {
            let subject = if sentences.is_empty() || self.filter.sums_active_users() {
                "A user"
            } else {
                "In the other figures, a user"
            };
            sentences.push(format!("{subject} is active only on the days when they {picked}."));
        }
        if let Some(by) = self.grouping.by.as_ref().filter(|by| !by.trim().eq_ignore_ascii_case(SHARD)) {
            sentences.push(format!("A user with several values of `{by}` is in each group, so groups can overlap."));
        }
        sentences.join(" ")
    }

    /// What follows "users who", for the users whom `--where` and `--by` pick.
    fn picked(&self) -> Option<String> {
        let within = self.grouping.within.iter().map(|within| format!("were in `{within}`"));
        let by = self.grouping.by.iter().map(|by| format!("had the group's `{by}`"));
        Some(within.chain(by).join(" and ")).filter(|picked| !picked.is_empty())
    }

    fn of_cohorts(&self) -> Vec<String> {
        let starts = self.cohorts.keys().map(|name| format!("`{name}`")).join(" or ");
        let starts = if self.cohorts.len() > 1 { format!("its table's set, {starts},") } else { starts };
        let filtered = self.picked().map(|picked| format!(", and {picked} {}", self.filtered_days()));
        let returns = self.filter.returns.as_deref().unwrap_or("active");
        let mut sentences = vec![format!(
            "A cohort is the users who were in {starts} on any day of a period{}.",
            filtered.as_deref().unwrap_or_default()
        )];
        if self.shows_returns {
            sentences.push(format!("They have come back if they were in `{returns}` on any day of the later period."));
        }
        sentences.extend(self.filter.sum.iter().map(|sum| {
            format!("Lifetime value is all of a cohort's `{sum}` from the start of its own period, over its size.")
        }));
        sentences.extend(filtered.map(|_| "What they go on to do is not filtered.".into()));
        sentences
    }

    /// The days on which a filter is applied to a cohort.
    fn filtered_days(&self) -> &'static str {
        let reads_other_days = |cohort: &Cohort| cohort.start.has_offsets();
        let is_longer_than_a_day = |label: &Label| label.cohort.is_some() && label.period.most_days() > 1;
        let is_of_new_users = self.cohorts.values().any(|cohort| cohort.start == Set::NEW) && !self.looks_ahead;
        if self.cohorts.values().any(reads_other_days) {
            "on the day of the first activity that the set names"
        } else if is_of_new_users && self.labels.iter().any(is_longer_than_a_day) {
            "on that same day (for new users, on any day of the period when they were active)"
        } else {
            "on that same day"
        }
    }
}
