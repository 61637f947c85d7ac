//! Checks whether a right answer is likely to be misread, and says so beside it. Each check is a few more counts, which
//! are taken in the same pass as the answer's own.

use super::bitmaps::{Bitmaps, Count};
use super::groups::{Group, Grouping, parse};
use crate::model::{Breakdown, Measure, Result, Set, Span, Sum, counted, grouped, grouped_decimal, quoted};

/// Users who get a value later are mentioned if they are at least one in this many of all.
const NOTABLE_SHARE: u64 = 20;

enum Check {
    /// Its measure is the subject with no regard to groups.
    GroupsOverlap { by: String },
    /// Its measure is the users who have no value in the subject, and have one now.
    ValueComesLater { by: String },
    /// Its measure is the sum of the answer's users on all of the dates.
    SumOnOtherDays { name: String, dates: Span },
}

#[derive(Default)]
pub struct Remarks(Vec<(Check, Measure)>);

impl Remarks {
    /// For a breakdown of `subject`, in which each user counts once over `dates`.
    pub fn of_groups(
        bitmaps: &Bitmaps,
        grouping: &Grouping,
        groups: &[Group],
        subject: &Set,
        dates: Span,
    ) -> Result<Self> {
        let job = bitmaps.job;
        let (Some(Ok(Breakdown::Dimension(at))), Some(without_value), 1..) =
            (grouping.by.as_deref().map(|by| job.breakdown(by)), groups.last(), dates.len())
        else {
            return Ok(Self::default());
        };
        let by = &job.dimensions[at].name;
        let picked = |filter: Option<&Set>| subject.picked_by(filter).during(dates);
        let everyone = Measure::new(dates.first, picked(grouping.filter(bitmaps)?.as_ref()), None);
        let mut checks = vec![(Check::GroupsOverlap { by: by.clone() }, everyone)];
        if job.timelines.contains_key(&format!("dimensions.{by}")) && !job.is_dimension_dated(at) {
            let still_without = parse(bitmaps, "--by", &format!("{}=\"\"", quoted(by)))?;
            let users =
                picked(without_value.segment.as_ref()).and_not(still_without.during(Span::day(bitmaps.last_readable)));
            checks.push((Check::ValueComesLater { by: by.clone() }, Measure::new(dates.first, users, None)));
        }
        Ok(Self(checks))
    }

    /// For a total whose sum adds up only the dates on which a user is in the subject. `name` is the sum as typed.
    pub fn of_sum(total: Measure, name: &str, dates: Span) -> Self {
        let on_all_dates = total.sum.as_ref().map(|sum| Sum::new(sum.quantity, dates));
        let measure = Measure::new(total.date, total.users, None).summing(on_all_dates);
        Self(vec![(Check::SumOnOtherDays { name: name.trim().into(), dates }, measure)])
    }

    pub fn measures(&self) -> impl Iterator<Item = Measure> + Clone {
        self.0.iter().map(|(_, measure)| measure.clone())
    }

    /// `counts` are those of `measures`. `rows` has the count of each group, whose base or else whose users are its
    /// part of the subject.
    pub fn warn(&self, bitmaps: &mut Bitmaps, counts: &[Count], rows: &[Count]) {
        let in_groups: u64 = rows.iter().map(|row| row.value.base.unwrap_or(row.value.users)).sum();
        for ((check, _), Count { value, .. }) in self.0.iter().zip(counts) {
            let users = value.users;
            match (check, value.sum.zip(rows.first().and_then(|row| row.value.sum))) {
                (Check::GroupsOverlap { by }, _) if in_groups > users => {
                    let has_sums = rows.iter().any(|row| row.value.sum.is_some());
                    bitmaps.warn(format!(
                        "the groups overlap: they add up to {}, where there are {}. A user with several values of {by} \
                         is in the group of each{}",
                        counted(in_groups, "user"),
                        grouped(users),
                        if has_sums {
                            ", with the whole of a day's sum, so the sums add up to too much as well"
                        } else {
                            ""
                        }
                    ));
                }
                (Check::ValueComesLater { by }, _) if users > 0 && users * NOTABLE_SHARE >= in_groups => {
                    bitmaps.warn(format!(
                        "{} of those with no {by} got one on a later day. If {by} is set by an event, such as a sign-up \
                         or an exposure, start from that event",
                        counted(users, "user")
                    ));
                }
                (Check::SumOnOtherDays { name, dates }, Some((all, own))) if all.sum != own.sum => {
                    bitmaps.warn(format!(
                        "these users have {name} on other days too, which is left out. With those days it comes to {}: \
                         ask for --sum '{name}[{}..{}]'",
                        grouped_decimal(all.sum),
                        dates.first,
                        dates.last
                    ));
                }
                _ => {}
            }
        }
    }
}
