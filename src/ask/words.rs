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

    /// A whole question, as `users who X`, or `of users who B, those who X`.
    pub fn question(&self, set: &Set, of: Option<&Set>, filter: Option<&Set>) -> String {
        let filter = filter.map(|filter| format!(", counting only those who {}", self.phrase(filter, None)));
        let counted = match of {
            Some(of) => format!("of {}, those who {}", self.users(of), self.phrase(set, Some(self.date))),
            None => self.users(set),
        };
        counted + &filter.unwrap_or_default()
    }

    /// `date` is `None` inside a run of days, which says the day itself.
    fn phrase(&self, set: &Set, date: Option<Option<Day>>) -> String {
        let part = |part: &Set| match self.bare(part) {
            Set::Or(..) if self.values(part).is_none() => format!("({})", self.phrase(part, date)),
            _ => self.phrase(part, date),
        };
        match self.bare(set) {
            Set::And(a, b) => format!("{} and {}", part(a), part(b)),
            Set::AndNot(a, b) => format!("{} and {}", part(a), self.denied(b, date)),
            Set::Or(a, b) => match self.values(set) {
                Some(values) => format!("were {values}"),
                None => format!("{} or {}", self.phrase(a, date), self.phrase(b, date)),
            },
            Set::Funnel(steps, days, _) => {
                let steps: Vec<_> = steps.iter().map(|step| self.phrase(step, None)).collect();
                format!("{}, within {}", steps.join(", then "), counted(*days, "day"))
            }
            set => match self.state(set, date) {
                Some(state) if self.is_event(set) => format!("did {state}"),
                Some(state) => format!("were {state}"),
                None => self.over(set, date),
            },
        }
    }

    fn denied(&self, set: &Set, date: Option<Option<Day>>) -> String {
        match self.state(set, date) {
            Some(state) if self.is_event(set) => format!("did not do {state}"),
            Some(state) => format!("were not {state}"),
            None => format!("were not among those who ({})", self.phrase(set, date)),
        }
    }

    fn bare<'s>(&self, set: &'s Set) -> &'s Set {
        match set {
            Set::And(name, segment) if Some(&**segment) == self.segment => name,
            _ => set,
        }
    }

    fn is_event(&self, set: &Set) -> bool {
        match self.bare(set) {
            Set::Over(set, ..) => self.is_event(set),
            set => matches!(set, Set::Name(Name::Daily(Family::Event(_)))),
        }
    }

    /// What follows "were" or "did", for a name on some days.
    fn state(&self, set: &Set, date: Option<Option<Day>>) -> Option<String> {
        let today = Days { first: Point::Offset(0), last: Point::Offset(0) };
        let (name, days) = match self.bare(set) {
            Set::Name(name) => (*name, date.filter(|_| !set.is_undated()).map(|_| (today, Times::ANY))),
            Set::Over(set, days, times) => match self.bare(set) {
                Set::Name(name) => (*name, Some((*days, *times))),
                _ => return None,
            },
            set => return self.values(set),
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
        format!("({}) {}", self.phrase(set, None), on(*days, date.flatten(), &how_often(*times)))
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
                Family::Value(at) => {
                    let value = &self.job.values[at];
                    format!("in {} {:?}", self.job.dimensions[value.dimension].name, value.text)
                }
                Family::Segment(at) => format!("in the segment {:?}", self.job.segments[at].name),
                _ => format!("in {}", self.job.family_name(family)),
            },
        }
    }

    /// `in a or in b`, for alternatives that are all undated names.
    fn values(&self, set: &Set) -> Option<String> {
        match self.bare(set) {
            Set::Name(name) if set.is_undated() => Some(self.name(*name)),
            Set::Or(a, b) => Some(format!("{} or {}", self.values(a)?, self.values(b)?)),
            _ => None,
        }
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
