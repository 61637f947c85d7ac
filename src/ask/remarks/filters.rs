//! Remarks on whom `--where` and `--by` pick. A property belongs to a user's day, and not to one row of it.

use itertools::Itertools;

use super::Remarks;
use crate::ask::Bitmaps;
use crate::ask::groups::{Group, Grouping};
use crate::model::{Breakdown, Family, Job, Measure, Name, Result, Set, Span, Value, counted, grouped};

/// Users who get a value later are mentioned if they are at least one in this many of all.
const NOTABLE_SHARE: u64 = 20;
/// Checking a filter means reading all the other values of its dimension, which is worth it for only so many.
const MOST_VALUES_CHECKED: usize = 64;

/// The users whom a filter or a breakdown picks from, each of whom counts once over `dates`.
pub struct Subject<'a> {
    pub set: &'a Set,
    pub dates: Span,
    pub has_sum: bool,
}

impl Subject<'_> {
    fn picked_by(&self, filter: Option<&Set>) -> Set {
        self.set.picked_by(filter).during(self.dates)
    }

    fn measure(&self, users: Set) -> Measure {
        Measure::new(self.dates.first, users, None)
    }

    /// Whether any name on whose days a filter applies passes `test`.
    fn is_dated_by(&self, test: fn(&Set) -> bool) -> bool {
        self.set.narrowed_names().into_iter().flatten().any(test)
    }
}

impl Remarks {
    pub fn of_grouping(bitmaps: &Bitmaps, grouping: &Grouping, groups: &[Group], subject: &Subject) -> Result<Self> {
        let (job, filter, mut remarks) = (bitmaps.job, grouping.filter(bitmaps)?, Self::default());
        if subject.dates.len() == 0 {
            return Ok(remarks);
        }
        let now = Span::day(bitmaps.last_readable);
        if let Some(Ok(Breakdown::Dimension(at))) = grouping.by.as_deref().map(|by| job.breakdown(by)) {
            remarks.check_groups_overlap(job, at, subject, filter.as_ref());
            if holds_until_changed(job, at)
                && let Some(without_value) = groups.last()
                && let Some(with_value) = any_value(job, at, |_| true)
            {
                let later = subject.picked_by(without_value.segment.as_ref()).and(with_value.during(now));
                let whom = format!("of those with no {} got one", job.dimensions[at].name);
                remarks.check_value_comes_later(job, at, subject, later, &whom);
            }
        }
        if let Some((filter, at)) = filter.as_ref().and_then(|filter| Some((filter, dimension_of(job, filter)?))) {
            if subject.has_sum || subject.is_dated_by(is_an_event) {
                remarks.check_other_values(job, at, subject, filter);
            }
            if holds_until_changed(job, at)
                && subject.is_dated_by(|name| *name != Set::ACTIVE)
                && let Some(with_value) = any_value(job, at, |_| true)
            {
                let without_value = subject.picked_by(Some(&Set::EVERYONE.and_not(with_value)));
                let later = without_value.and(filter.clone().during(now)).and_not(subject.picked_by(Some(filter)));
                let whom = format!("whom --where leaves out had no {} yet, and got its value", job.dimensions[at].name);
                remarks.check_value_comes_later(job, at, subject, later, &whom);
            }
        }
        Ok(remarks)
    }

    fn check_groups_overlap(&mut self, job: &Job, dimension: usize, subject: &Subject, filter: Option<&Set>) {
        let name = job.dimensions[dimension].name.clone();
        let of_sums = match subject.has_sum {
            true => ", with the whole of a day's sum, so the sums add up to too much as well",
            false => "",
        };
        self.add([subject.measure(subject.picked_by(filter))], move |[everyone], rows| {
            (in_groups(rows) > everyone.users).then(|| {
                format!(
                    "the groups overlap: they add up to {}, where there are {}. A user with several values of {name} is \
                     in the group of each{of_sums}",
                    counted(in_groups(rows), "user"),
                    grouped(everyone.users),
                )
            })
        });
    }

    fn check_value_comes_later(&mut self, job: &Job, dimension: usize, subject: &Subject, later: Set, whom: &str) {
        let (name, whom) = (job.dimensions[dimension].name.clone(), whom.to_owned());
        self.add([subject.measure(later)], move |[later], rows| {
            (later.users > 0 && later.users * NOTABLE_SHARE >= in_groups(rows)).then(|| {
                format!(
                    "{} {whom} on a later day. If {name} is set by an event, such as a sign-up or an exposure, start \
                     from that event",
                    counted(later.users, "user")
                )
            })
        });
    }

    /// Finds the users who had a value of the filter and another on the same day.
    fn check_other_values(&mut self, job: &Job, dimension: usize, subject: &Subject, filter: &Set) {
        let is_other = |value: &Set| !filter.has(&|name| *value == Set::Name(name));
        let Some(others) = any_value(job, dimension, is_other) else { return };
        let name = job.dimensions[dimension].name.clone();
        let of_sums = if subject.has_sum { ", with the whole of its sum" } else { "" };
        self.add([subject.measure(subject.picked_by(Some(&filter.clone().and(others))))], move |[both], _| {
            (both.users > 0).then(|| {
                format!(
                    "{} had another {name} on the same day too, and all that they did on that day counts{of_sums}. To \
                     keep only some rows of a log, read it with --only {name}=VALUE",
                    counted(both.users, "user")
                )
            })
        });
    }
}

fn in_groups(rows: &[Value]) -> u64 {
    rows.iter().map(|row| row.base.unwrap_or(row.users)).sum()
}

fn is_an_event(name: &Set) -> bool {
    ![Set::ACTIVE, Set::NEW].contains(name)
}

fn holds_until_changed(job: &Job, dimension: usize) -> bool {
    let name = &job.dimensions[dimension].name;
    job.timelines.contains_key(&format!("dimensions.{name}")) && !job.is_dimension_dated(dimension)
}

/// The users who have any of the values that pass `test`. `None` if none does.
fn any_value(job: &Job, dimension: usize, test: impl Fn(&Set) -> bool) -> Option<Set> {
    job.values_of(dimension).map(|(_, set)| set).filter(test).tree_reduce(Set::or)
}

/// The dimension of a filter that only lists values of it, if it came from a log and has few enough to check.
fn dimension_of(job: &Job, filter: &Set) -> Option<usize> {
    let dimension = match filter {
        Set::Name(Name::Held(Family::Value(at)) | Name::Daily(Family::Value(at))) => job.values[*at].dimension,
        Set::Or(a, b) => dimension_of(job, a).filter(|of_a| dimension_of(job, b) == Some(*of_a))?,
        _ => return None,
    };
    let is_checked =
        job.dimensions[dimension].key.is_empty() && job.values_of(dimension).count() <= MOST_VALUES_CHECKED;
    is_checked.then_some(dimension)
}
