//! Random sets, each with its text and with whether a user's rows put them in it.

use fastrand::Rng;

use super::log::{EVENTS, PROPERTIES, User};

#[derive(Clone, Copy)]
pub enum Quantity {
    Revenue,
    Count(&'static str),
}

impl Quantity {
    pub fn random(random: &mut Rng) -> Self {
        [Self::Revenue, Self::Revenue, Self::Count("cart"), Self::Count("active")][random.usize(..4)]
    }

    pub fn text(self) -> String {
        match self {
            Self::Revenue => "revenue".into(),
            Self::Count(name) => format!("count({name})"),
        }
    }

    /// In hundredths.
    pub fn on(self, user: &User, day: i32) -> i64 {
        match self {
            Self::Revenue => user.rows_of(day).filter_map(|row| row.cents).sum(),
            Self::Count(name) => {
                100 * user.rows_of(day).filter(|row| name == "active" || row.event == name).count() as i64
            }
        }
    }
}

pub enum Set {
    /// `active`, `new`, `revenue` or an event.
    Activity(&'static str),
    Seen,
    Value(usize, &'static str),
    First(&'static str),
    /// The first and last offset, and the least sum in hundredths.
    Reaches(Quantity, i32, i32, i64),
    Pair(Box<Set>, &'static str, Box<Set>),
    Over(Box<Set>, i32, i32),
}

/// Whether a user is picked on a day.
pub type Filter<'a> = &'a dyn Fn(i32) -> bool;

impl Set {
    /// Its offsets add up to no more than `depth + 1` days either way.
    pub fn random(random: &mut Rng, depth: u32) -> Self {
        let (first, last) = (random.i32(-1..=0), random.i32(0..=1));
        match random.u8(..if depth == 0 { 9 } else { 18 }) {
            0..4 => Self::Activity(["active", "new", "revenue", "cart", "buy", "view"][random.usize(..6)]),
            4 => Self::Seen,
            5 | 6 => {
                let property = random.usize(..PROPERTIES.len());
                Self::Value(property, random.choice(PROPERTIES[property].1).unwrap())
            }
            7 => Self::First(random.choice(EVENTS).unwrap()),
            8 => Self::Reaches(Quantity::random(random), first, last, [1, 200, 1999][random.usize(..3)]),
            9..15 => {
                let [a, b] = [(); 2].map(|()| Box::new(Self::random(random, depth - 1)));
                Self::Pair(a, ["and", "or", "and not"][random.usize(..3)], b)
            }
            _ => Self::Over(Self::random(random, depth - 1).into(), first, last),
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Activity(name) => (*name).into(),
            Self::Seen => "seen".into(),
            Self::Value(property, value) => format!("{}={value}", PROPERTIES[*property].0),
            Self::First(event) => format!("first({event})"),
            Self::Reaches(quantity, first, last, least) => {
                format!("{}[{first}..{last}] >= {}", quantity.text(), *least as f64 / 100.0)
            }
            Self::Pair(a, operator, b) => format!("({}) {operator} ({})", a.text(), b.text()),
            Self::Over(set, first, last) => format!("({})[{first}..{last}]", set.text()),
        }
    }

    pub fn has_offsets(&self) -> bool {
        match self {
            Self::Reaches(..) | Self::Over(..) => true,
            Self::Pair(a, _, b) => a.has_offsets() || b.has_offsets(),
            _ => false,
        }
    }

    fn has_activity(&self) -> bool {
        match self {
            Self::Seen | Self::Value(..) => false,
            Self::Pair(set, "and not", _) | Self::Over(set, ..) => set.has_activity(),
            Self::Pair(a, _, b) => a.has_activity() || b.has_activity(),
            _ => true,
        }
    }

    pub fn holds(&self, user: &User, day: i32) -> bool {
        self.picks(user, day, &|_| true)
    }

    /// Whether the user is in this subject under a filter.
    pub fn picks(&self, user: &User, day: i32, filter: Filter) -> bool {
        let (first_day, does) =
            (user.rows.first().map(|row| row.day), |event, day| user.rows_of(day).any(|row| row.event == event));
        match *self {
            Self::Pair(ref a, operator, ref b) => {
                let [a, b] = match operator {
                    _ if !self.has_activity() => [a.holds(user, day), b.holds(user, day)],
                    "or" => [a.picks(user, day, filter), b.picks(user, day, filter)],
                    _ if a.has_activity() => [a.picks(user, day, filter), b.holds(user, day)],
                    _ => [a.holds(user, day), b.picks(user, day, filter)],
                };
                let is_in = if operator == "or" { a || b } else { a && b == (operator == "and") };
                is_in && (self.has_activity() || filter(day))
            }
            Self::Over(ref set, first, last) if set.has_activity() => {
                (day + first..=day + last).any(|day| set.picks(user, day, filter))
            }
            Self::Over(ref set, first, last) => {
                filter(day) && (day + first..=day + last).any(|day| set.holds(user, day))
            }
            Self::Reaches(quantity, first, last, least) => {
                (day + first..=day + last).filter(|day| filter(*day)).map(|day| quantity.on(user, day)).sum::<i64>()
                    >= least
            }
            _ if !filter(day) => false,
            Self::Activity("active") => user.rows_of(day).next().is_some(),
            Self::Activity("new") => first_day == Some(day),
            Self::Activity("revenue") => Quantity::Revenue.on(user, day) != 0,
            Self::Activity(event) => does(event, day),
            Self::Seen => first_day.is_some_and(|first| first <= day),
            Self::Value(property, value) => user.values_on(property, day).contains(&value),
            Self::First(event) => does(event, day) && !(0..day).any(|day| does(event, day)),
        }
    }
}

/// A random `--where` and `--by`.
pub struct Grouping {
    filter: Option<Set>,
    by: Option<usize>,
}

impl Grouping {
    pub fn random(random: &mut Rng) -> Self {
        Self { filter: random.bool().then(|| Set::random(random, 0)), by: random.bool().then(|| random.usize(..2)) }
    }

    pub fn flags(&self) -> Vec<String> {
        let filter = self.filter.iter().map(|filter| format!("--where={}", filter.text()));
        filter.chain(self.by.map(|property| format!("--by={}", PROPERTIES[property].0))).collect()
    }

    /// The `value` of each group's rows.
    pub fn values(&self) -> Vec<Option<&'static str>> {
        self.by.map_or(vec![None], |property| PROPERTIES[property].1.iter().chain(&[""]).map(|it| Some(*it)).collect())
    }

    pub fn picks(&self, value: Option<&str>, user: &User, day: i32) -> bool {
        let is_in_group = self.by.zip(value).is_none_or(|(property, value)| {
            let values = user.values_on(property, day);
            if value.is_empty() { values.is_empty() } else { values.contains(&value) }
        });
        is_in_group && self.filter.as_ref().is_none_or(|filter| filter.holds(user, day))
    }
}
