//! A set in words. They come from the tree that the engine evaluates, so they cannot drift from it.

use crate::model::{Day, Days, Family, Job, Name, Point, Set, Times, counted};

pub struct Wording<'a> {
    pub job: &'a Job,
    /// Left unsaid, since it would follow every name.
    pub segment: Option<&'a Set>,
    /// Without one, days are counted from "the day".
    pub date: Option<Day>,
}

impl Wording<'_> {
    /// `users who were active on 2025-01-01 and were not active on 2025-01-02`.
    pub fn users(&self, set: &Set) -> String {
        format!("users who {}", self.phrase(set, Some(self.date)))
    }

    /// What follows "users who", for the date.
    pub fn on_the_date(&self, set: &Set) -> String {
        self.term(set, Some(self.date))
    }

    /// What follows "users who", for a day that the caller goes on to name.
    pub fn on_some_day(&self, set: &Set) -> String {
        match set {
            // A part with days of its own has nothing to do with "the same day", so it comes after those words.
            Set::And(a, b) if matches!(**b, Set::Over(..)) => {
                format!("{} and {}", self.on_some_day(a), self.term(b, None))
            }
            Set::AndNot(a, b) if matches!(**b, Set::Over(..)) && **a != Set::EVERYONE => {
                format!("{} and {}", self.on_some_day(a), self.denied(b, None))
            }
            _ if dated_names(set) > 1 => self.term(set, None) + " on the same day",
            _ => self.term(set, None),
        }
    }

    /// A phrase that can stand beside others, since any `or` in it is in brackets.
    fn term(&self, set: &Set, date: Option<Option<Day>>) -> String {
        match self.bare(set) {
            Set::Or(..) if self.values(set).is_none() => format!("({})", self.phrase(set, date)),
            _ => self.phrase(set, date),
        }
    }

    /// An amount or a count, as the subject of "adds up".
    pub fn quantity(&self, quantity: Family) -> String {
        match quantity {
            Family::Amount(at) => format!("{:?}", self.job.amounts[at].name),
            Family::Occurrences(at) => format!("the count of {:?}", self.job.events[at].name),
            _ => "the count of rows".into(),
        }
    }

    /// The days of a sum, as in `on the day` or `from the day to 6 days later`.
    pub fn summed_days(&self, days: Days) -> String {
        on(days, self.date, "the days")
    }

    /// `date` is `None` inside a run of days, which says the day itself.
    fn phrase(&self, set: &Set, date: Option<Option<Day>>) -> String {
        let part = |part: &Set| self.term(part, date);
        match self.bare(set) {
            Set::And(a, b) => format!("{} and {}", part(a), part(b)),
            Set::AndNot(a, b) if **a == Set::EVERYONE => self.denied(b, date),
            Set::AndNot(a, b) => format!("{} and {}", part(a), self.denied(b, date)),
            Set::Or(a, b) if self.values(set).is_none() => {
                format!("{} or {}", self.phrase(a, date), self.phrase(b, date))
            }
            Set::First(set, _) => match date {
                Some(date) => format!("{} for the first time {}", self.on_some_day(set), on(Days::THE_DATE, date, "")),
                None => format!("{} for the first time", self.on_some_day(set)),
            },
            Set::Reaches(sum, least) => {
                let reached = match sum.quantity {
                    Family::Amount(at) => format!("had {:?} adding up to at least {least}", self.job.amounts[at].name),
                    Family::Occurrences(at) => format!("did {:?} at least {least} times", self.job.events[at].name),
                    _ => format!("had at least {least} rows"),
                };
                match date {
                    None if sum.days == Days::THE_DATE => reached,
                    _ => format!("{reached} {}", on(sum.days, date.flatten(), "the days")),
                }
            }
            set => match self.state(set, date) {
                Some(state) => format!("{} {state}", self.verbs(set).0),
                None => self.over(set, date),
            },
        }
    }

    fn denied(&self, set: &Set, date: Option<Option<Day>>) -> String {
        match self.state(set, date) {
            Some(state) => format!("{} {state}", self.verbs(set).1),
            None => format!("were not among those who ({})", self.phrase(set, date)),
        }
    }

    fn bare<'s>(&self, set: &'s Set) -> &'s Set {
        match set {
            Set::And(name, segment) if Some(&**segment) == self.segment => name,
            _ => set,
        }
    }

    /// The verb for a name, and its denial.
    fn verbs(&self, set: &Set) -> (&'static str, &'static str) {
        match self.bare(set) {
            Set::Over(set, ..) => self.verbs(set),
            Set::Name(Name::Daily(Family::Event(_))) => ("did", "did not do"),
            Set::Name(Name::Daily(Family::Amount(_))) => ("had", "had no"),
            _ => ("were", "were not"),
        }
    }

    /// What follows "were" or "did", for a name on some days.
    fn state(&self, set: &Set, date: Option<Option<Day>>) -> Option<String> {
        let the_date = date.filter(|_| !set.is_undated()).map(|_| (Days::THE_DATE, Times::ANY));
        let (name, days) = match self.bare(set) {
            Set::Name(name) => (*name, the_date),
            Set::Over(set, days, times) => match self.bare(set) {
                Set::Name(name) => (*name, Some((*days, *times))),
                _ => return None,
            },
            set => {
                let day = the_date.map(|(days, _)| format!(" {}", on(days, date.flatten(), "")));
                return Some(self.values(set)? + &day.unwrap_or_default());
            }
        };
        let date = date.flatten();
        Some(match (name, days) {
            (Name::New, Some((days, Times::ANY))) => format!("first seen {}", on(days, date, "a day")),
            (Name::Seen, Some((days, Times::ANY))) => match (days.last, date) {
                (Point::Date(day), _) => format!("first seen before {}", day + 1),
                (last, _) => format!("first seen by {}", point(last, date)),
            },
            (name, Some((days, times))) => format!("{} {}", self.name(name), on(days, date, &how_often(times))),
            (name, None) => self.name(name),
        })
    }

    fn over(&self, set: &Set, date: Option<Option<Day>>) -> String {
        let Set::Over(set, days, times) = set else { return String::new() };
        let same_day = if dated_names(self.bare(set)) > 1 { " on the same day" } else { "" };
        format!("({}{same_day}) {}", self.phrase(set, None), on(*days, date.flatten(), &how_often(*times)))
    }

    fn name(&self, name: Name) -> String {
        match name {
            Name::New => "first seen".into(),
            Name::Seen => "ever seen".into(),
            Name::Shard(shard) => format!("in shard {shard}"),
            Name::Everyone => "anyone".into(),
            Name::Daily(family) | Name::Undated(family) | Name::Held(family) => match family {
                Family::Activity => "active".into(),
                Family::Event(at) => format!("{:?}", self.job.events[at].name),
                Family::Amount(at) => format!("{:?}", self.job.amounts[at].name),
                Family::Value(at) => {
                    let value = &self.job.values[at];
                    format!("in {} {:?}", self.job.dimensions[value.dimension].name, value.text)
                }
                Family::Segment(at) => format!("in the segment {:?}", self.job.segments[at].name),
                _ => format!("in {}", self.job.family_name(family)),
            },
        }
    }

    /// `in a or in b`, for alternatives that all say what a user is.
    fn values(&self, set: &Set) -> Option<String> {
        match self.bare(set) {
            Set::Name(name @ (Name::Held(_) | Name::Daily(Family::Value(_)))) => Some(self.name(*name)),
            Set::Name(name) if set.is_undated() => Some(self.name(*name)),
            Set::Or(a, b) => Some(format!("{} or {}", self.values(a)?, self.values(b)?)),
            _ => None,
        }
    }
}

/// The most names that must hold on one and the same day for a user to be in the set, leaving out those that hold on
/// every day.
fn dated_names(set: &Set) -> usize {
    match set {
        Set::And(a, b) | Set::AndNot(a, b) => dated_names(a) + dated_names(b),
        Set::Or(a, b) => dated_names(a).max(dated_names(b)),
        Set::Name(Name::Seen) | Set::Over(..) => 0,
        Set::Reaches(sum, _) => usize::from(sum.days == Days::THE_DATE),
        _ => usize::from(!set.is_undated()),
    }
}

fn how_often(times: Times) -> String {
    match times {
        Times::ANY => "any day".into(),
        Times::Every => "every day".into(),
        Times::AtLeast(days) => format!("at least {days} of the days"),
        Times::Exactly(days) => format!("exactly {days} of the days"),
    }
}

fn on(days: Days, date: Option<Day>, which: &str) -> String {
    let [first, last] = [days.first, days.last].map(|end| point(end, date));
    match (days.first, date) {
        // A range with no end covers more days or fewer, depending on its date.
        (Point::Offset(_), Some(date)) if matches!(days.last, Point::Date(_)) => {
            format!("on {which} from {first} to {last} ({})", counted(days.on(date).len(), "day"))
        }
        _ if first != last => format!("on {which} from {first} to {last}"),
        (Point::Offset(..=-1 | 1..), None) => first,
        _ => format!("on {first}"),
    }
}

fn point(point: Point, date: Option<Day>) -> String {
    match (point, date) {
        (Point::Date(day), _) => day.to_string(),
        (_, Some(date)) => point.on(date).to_string(),
        (Point::Offset(0), None) => "the day".into(),
        (Point::Offset(days @ 1..), None) => format!("{} later", counted(days, "day")),
        (Point::Offset(days), None) => format!("{} before", counted(-days, "day")),
    }
}
