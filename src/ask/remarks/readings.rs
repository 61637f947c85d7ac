//! Remarks on a query that people often mean in another way than it is read. Each counts that other reading too, and
//! gives its number and its spelling if the two differ.

use super::Remarks;
use crate::ask::counting::Counting;
use crate::model::{
    Day, Days, Family, Job, Measure, Name, Point, Set, Span, Sum, Summand, Times, counted, grouped_decimal,
};

/// One date of a query, with no regard to `--by`.
pub struct Asked<'a> {
    pub job: &'a Job,
    pub counting: &'a Counting,
    pub filter: Option<&'a Set>,
    pub date: Day,
    /// What `--sum` was given.
    pub sum: Option<&'a str>,
    /// Whether groups are set against one of them.
    pub compares: bool,
}

impl Asked<'_> {
    fn measure(&self, counting: &Counting) -> Measure {
        counting.measure(self.date, self.filter)
    }
}

impl Remarks {
    pub fn check_readings(&mut self, asked: &Asked) {
        self.check_rows_of_sum(asked);
        self.check_days_of_sum(asked);
        self.check_share_with_amount(asked);
        self.check_absent_holders(asked);
        self.check_dates_together(asked);
    }

    /// A sum without brackets adds up only a user's own dates, however many days the question spans.
    fn check_days_of_sum(&mut self, asked: &Asked) {
        let Counting { subject, measured, summand, total_of } = asked.counting;
        let (Some(Summand { quantity, days: None }), Some(name)) = (*summand, asked.sum) else { return };
        let (name, own) = (name.trim().to_owned(), asked.measure(asked.counting));
        let (days, other) = match (measured.as_ref().unwrap_or(subject), total_of) {
            (Set::Over(_, days, _) | Set::Reaches(Sum { days, .. }, _), _) if *days != Days::THE_DATE => {
                let summand = Some(Summand { quantity, days: Some(*days) });
                (*days, asked.measure(&Counting { summand, ..asked.counting.clone() }))
            }
            (_, Some(dates)) if ![Set::ACTIVE, Set::Name(Name::Daily(quantity))].contains(subject) => {
                let users = Measure::new(own.date, own.users.clone(), None);
                (Days::from(*dates), users.summing(Some(Sum::new(quantity, *dates))))
            }
            _ => return,
        };
        self.add([own, other], move |[own, other], _| {
            let (own, other) = (own.sum?.sum, other.sum?.sum);
            (own != other).then(|| {
                format!(
                    "these users have {name} on other days too, which is left out. With those days it comes to {}: ask \
                     for --sum '{name}[{}..{}]'",
                    grouped_decimal(other),
                    spell(days.first),
                    spell(days.last)
                )
            })
        });
    }

    fn check_rows_of_sum(&mut self, Asked { job, counting, filter, .. }: &Asked) {
        let Some(Summand { quantity, days: None }) = counting.summand else { return };
        let sets = [&counting.subject].into_iter().chain(&counting.measured).chain(*filter);
        self.say(remark_on_rows_of_sum(job, quantity, sets));
    }

    /// `revenue[0..27]` in an experiment sounds like how much users spent, and is the set of those who spent anything.
    fn check_share_with_amount(&mut self, Asked { job, counting, compares, .. }: &Asked) {
        let (Some(measured), None, true) = (&counting.measured, counting.summand, compares) else { return };
        let of_a_day = if let Set::Over(set, _, Times::ANY) = measured { set } else { measured };
        if let Set::Name(Name::Daily(Family::Amount(at))) = of_a_day {
            let name = &job.amounts[*at].name;
            self.say(Some(format!("this compares how many users have any {name}. To compare how much, add --sum")));
        }
    }

    /// `platform=ios` sounds like those who used iOS, and is also all whose last visit was on it.
    fn check_absent_holders(&mut self, asked: &Asked) {
        let own = Counting { summand: None, ..asked.counting.clone() };
        let (mut rewriter, mut other) = (OnActiveDays { job: asked.job, first_value: None }, own.clone());
        other.subject = rewriter.rewrite(&own.subject, false);
        other.measured = own.measured.as_ref().map(|measured| rewriter.rewrite(measured, true));
        let Some(value) = rewriter.first_value.map(|at| asked.job.spell_value(&asked.job.values[at])) else { return };
        self.add([asked.measure(&own), asked.measure(&other)], move |[own, other], _| {
            (own.users != other.users).then(|| {
                format!(
                    "a user keeps their last value on days when they are not active. Counting active days alone gives \
                     {}: for that, write '(active and {value})'",
                    counted(other.users, "user")
                )
            })
        });
    }

    /// In a total, `cart and not purchase` sounds like those who never bought, and is tested for each date.
    fn check_dates_together(&mut self, asked: &Asked) {
        let Counting { subject, measured: None, total_of: Some(dates), .. } = asked.counting else { return };
        let is_compound = matches!(subject, Set::And(..) | Set::AndNot(..) | Set::Reaches(..));
        let Some(together) = over_all(subject, *dates).filter(|_| is_compound && dates.len() > 1) else { return };
        let own = asked.measure(&Counting { summand: None, ..asked.counting.clone() });
        let (other, dates) = (Measure::new(asked.date, together.picked_by(asked.filter), None), *dates);
        self.add([own, other], move |[own, other], _| {
            (own.users != other.users).then(|| {
                format!(
                    "the set is tested for each date on its own. Taking the dates together gives {}: for that, write \
                     [{}..{}] after each name",
                    counted(other.users, "user"),
                    dates.first,
                    dates.last
                )
            })
        });
    }
}

/// `--sum revenue --where refund` sounds like the refunds, and is all the revenue of each user's days with a refund.
pub fn remark_on_rows_of_sum<'a>(
    job: &Job,
    quantity: Family,
    mut sets: impl Iterator<Item = &'a Set>,
) -> Option<String> {
    let Family::Amount(at) = quantity else { return None };
    // An amount from keys has no rows to choose among.
    let is_from_logs = job.field_type(quantity).is_none();
    (is_from_logs && sets.any(|set| set.has(&|name| matches!(name, Name::Daily(Family::Event(_)))))).then(|| {
        format!(
            "an event picks users and days, not rows: the sum has all of their {} on those days, whatever its event. To \
             add up one event's rows, give `analyze` the log with --only COLUMN=EVENT, which also leaves out the users who have none",
            job.amounts[at].name
        )
    })
}

fn spell(point: Point) -> String {
    match point {
        Point::Offset(days) => days.to_string(),
        Point::Date(day) => day.to_string(),
    }
}

/// The set with each of its names read over all of `dates`. `None` unless they are all things that users do on the date.
fn over_all(set: &Set, dates: Span) -> Option<Set> {
    match set {
        Set::Reaches(sum, least) if sum.days == Days::THE_DATE => {
            Some(Set::Reaches(Sum { days: dates.into(), ..sum.clone() }, *least))
        }
        Set::Name(_) if set.is_activity_name() => Some(set.clone().over(dates, Times::ANY)),
        Set::And(..) | Set::Or(..) | Set::AndNot(..) => {
            Some(set.with_parts(&set.parts().map(|part| over_all(part, dates)).collect::<Option<Vec<_>>>()?))
        }
        _ => None,
    }
}

/// Narrows each value of an imported property to the days on which its users were active, unless the set has already
/// said which users it means.
struct OnActiveDays<'a> {
    job: &'a Job,
    /// An index into the job's values.
    first_value: Option<usize>,
}

impl OnActiveDays<'_> {
    fn rewrite(&mut self, set: &Set, is_narrowed: bool) -> Set {
        let names_activity = || set.has(&|name| matches!(name, Name::Daily(_) | Name::New | Name::Seen));
        match set {
            Set::Name(Name::Held(Family::Value(at)))
                if !is_narrowed && self.job.dimensions[self.job.values[*at].dimension].key.is_empty() =>
            {
                self.first_value.get_or_insert(*at);
                Set::ACTIVE.and(set.clone())
            }
            Set::And(a, b) => {
                let is_narrowed = is_narrowed || names_activity();
                self.rewrite(a, is_narrowed).and(self.rewrite(b, is_narrowed))
            }
            Set::AndNot(a, b) => self.rewrite(a, is_narrowed || names_activity()).and_not(Set::clone(b)),
            Set::Or(a, b) => self.rewrite(a, is_narrowed).or(self.rewrite(b, is_narrowed)),
            Set::Over(inner, days, times) => self.rewrite(inner, false).over(*days, *times),
            _ => set.clone(),
        }
    }
}
