//! A set of users, as a tree that is worked out for a date. Every figure is the size of one.

mod needs;
mod steps;
mod subject;
mod sum;

use std::sync::Arc;

use rust_decimal::Decimal;

pub use self::needs::{Evidence, Need};
pub use self::steps::Order;
pub use self::sum::{Moments, Sum, Summand, serialize_exact};
use crate::model::{Day, Family, Span};

/// There is no bare NOT, because a bitmap's length is not the population.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Set {
    Name(Name),
    And(Arc<Set>, Arc<Set>),
    Or(Arc<Set>, Arc<Set>),
    AndNot(Arc<Set>, Arc<Set>),
    /// In the set, as worked out for each of some days, so many times.
    Over(Arc<Set>, Days, Times),
    /// In the first step on the date, and in each later one no earlier than the one before, within so many days.
    Funnel(Arc<[Set]>, u16, Order),
    /// In the set on the date, which is within the span, and on no earlier day of the span.
    First(Arc<Set>, Span),
    /// The users whose sum is at least this much, which is above zero.
    Reaches(Sum, Decimal),
    /// The users of the set. As a funnel's step, it happens when the event with this index does.
    Occurring(Arc<Set>, usize),
}

/// Users in `source.exclude` are in none of these.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Name {
    /// The date's bitmap of this family.
    Daily(Family),
    /// A bitmap whose past is not known, so that it is the same on every date.
    Undated(Family),
    /// An undated bitmap as it stood on the date, which history can tell.
    Held(Family),
    /// First active on the date.
    New,
    /// First active on the date or before it.
    Seen,
    /// Every place in a shard, whether or not a user has it. `Set::among_users` makes users of them.
    Shard(u64),
    /// Every place in every shard, likewise.
    Everyone,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Point {
    /// Days from the date.
    Offset(i32),
    Date(Day),
}

/// Both ends are included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Days {
    pub first: Point,
    pub last: Point,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Times {
    /// Never 0.
    AtLeast(u16),
    /// Never 0.
    Exactly(u16),
    Every,
}

impl Times {
    pub const ANY: Self = Self::AtLeast(1);
}

impl Point {
    pub fn on(self, date: Day) -> Day {
        match self {
            Self::Offset(days) => date + days,
            Self::Date(day) => day,
        }
    }
}

impl Days {
    pub const THE_DATE: Self = Self::offsets(0, 0);

    pub const fn offsets(first: i32, last: i32) -> Self {
        Self { first: Point::Offset(first), last: Point::Offset(last) }
    }

    /// Whether either end moves with the date.
    pub fn has_offset(self) -> bool {
        matches!(self.first, Point::Offset(_)) || matches!(self.last, Point::Offset(_))
    }

    pub fn on(self, date: Day) -> Span {
        self.on_any(Span::day(date))
    }

    /// The days for all of `dates` together.
    pub fn on_any(self, dates: Span) -> Span {
        Span::new(self.first.on(dates.first), self.last.on(dates.last))
    }
}

impl From<Span> for Days {
    fn from(span: Span) -> Self {
        Self { first: Point::Date(span.first), last: Point::Date(span.last) }
    }
}

impl Set {
    pub const ACTIVE: Self = Self::Name(Name::Daily(Family::Activity));
    pub const NEW: Self = Self::Name(Name::New);
    pub const SEEN: Self = Self::Name(Name::Seen);
    pub const EVERYONE: Self = Self::Name(Name::Everyone);

    pub fn and(self, other: Self) -> Self {
        Self::And(self.into(), other.into())
    }

    pub fn or(self, other: Self) -> Self {
        Self::Or(self.into(), other.into())
    }

    pub fn and_not(self, other: Self) -> Self {
        Self::AndNot(self.into(), other.into())
    }

    pub fn over(self, days: impl Into<Days>, times: Times) -> Self {
        Self::Over(self.into(), days.into(), times)
    }

    /// On any day of `span`.
    pub fn during(self, span: Span) -> Self {
        self.over(span, Times::ANY)
    }

    /// With every name, on every day that it is read, cut down to `segment` as it is on that day.
    pub fn within(&self, segment: Option<&Self>) -> Self {
        match (self, segment) {
            (_, None) => self.clone(),
            (Self::Name(_) | Self::First(..), Some(segment)) => self.clone().and(segment.clone()),
            _ => self.map(|part| part.within(segment)),
        }
    }

    /// Whether it is the same on every date because it has no dated name.
    pub fn is_undated(&self) -> bool {
        match self {
            Self::Name(name) => matches!(name, Name::Undated(_) | Name::Shard(_) | Name::Everyone),
            Self::And(..) | Self::Or(..) | Self::AndNot(..) => self.parts().all(Self::is_undated),
            _ => false,
        }
    }

    pub fn has(&self, test: &impl Fn(Name) -> bool) -> bool {
        match self {
            Self::Name(name) => test(*name),
            _ => self.parts().any(|part| part.has(test)),
        }
    }

    /// Whether it is just the name of a bitmap that an earlier plan has worked out.
    pub fn is_interim(&self) -> bool {
        matches!(self, Self::Name(Name::Daily(Family::Interim(_)) | Name::Undated(Family::Interim(_))))
    }

    pub fn reads_first_days(&self) -> bool {
        self.has(&|name| matches!(name, Name::New | Name::Seen))
    }

    pub fn names_a_date(&self) -> bool {
        let is_date = |point| matches!(point, Point::Date(_));
        self.own_days().is_some_and(|days| is_date(days.first) || is_date(days.last))
            || self.parts().any(Self::names_a_date)
    }

    /// The days in the brackets that this operation was written with.
    fn own_days(&self) -> Option<Days> {
        match self {
            Self::Over(_, days, _) | Self::Reaches(Sum { days, .. }, _) => Some(*days),
            _ => None,
        }
    }

    /// How many names it has.
    pub fn size(&self) -> usize {
        self.parts().map(Self::size).sum::<usize>().max(1)
    }

    /// The same set, except that a shard which nothing else narrows holds only the users ever seen.
    pub fn among_users(&self) -> Self {
        if self.holds_only_users() { self.clone() } else { self.clone().narrowed_to_users() }
    }

    fn narrowed_to_users(self) -> Self {
        match self {
            Self::Name(_) => Self::SEEN.and(self),
            Self::And(a, b) => Self::And(a.among_users().into(), b),
            Self::AndNot(a, b) => Self::AndNot(a.among_users().into(), b),
            _ => self.map(Self::among_users),
        }
    }

    /// False if it may hold places that no user has, as a whole shard does.
    pub fn holds_only_users(&self) -> bool {
        match self {
            Self::Name(name) => !matches!(name, Name::Shard(_) | Name::Everyone),
            Self::And(..) | Self::Funnel(..) => self.parts().any(Self::holds_only_users),
            Self::Or(..) => self.parts().all(Self::holds_only_users),
            Self::AndNot(set, _) | Self::Over(set, ..) | Self::First(set, _) | Self::Occurring(set, _) => {
                set.holds_only_users()
            }
            Self::Reaches(..) => true,
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        let (first, second): (&[Self], _) = match self {
            Self::Name(_) => (&[], None),
            Self::And(a, b) | Self::Or(a, b) | Self::AndNot(a, b) => (std::slice::from_ref(a), Some(&**b)),
            Self::Over(set, ..) | Self::First(set, _) | Self::Occurring(set, _) => (std::slice::from_ref(set), None),
            Self::Reaches(sum, _) => (std::slice::from_ref(&sum.among), None),
            Self::Funnel(steps, ..) => (steps, None),
        };
        first.iter().chain(second)
    }

    /// The same operation on other parts, of which there must be as many.
    pub fn with_parts(&self, parts: &[Self]) -> Self {
        let mut parts = parts.iter();
        self.map(|own| parts.next().unwrap_or(own).clone())
    }

    fn map(&self, mut change: impl FnMut(&Self) -> Self) -> Self {
        match self {
            Self::Name(_) => self.clone(),
            Self::And(a, b) => change(a).and(change(b)),
            Self::Or(a, b) => change(a).or(change(b)),
            Self::AndNot(a, b) => change(a).and_not(change(b)),
            Self::Over(set, days, times) => change(set).over(*days, *times),
            Self::Funnel(steps, days, order) => Self::Funnel(steps.iter().map(change).collect(), *days, *order),
            Self::First(set, span) => Self::First(change(set).into(), *span),
            Self::Reaches(sum, least) => Self::Reaches(Sum { among: change(&sum.among).into(), ..*sum }, *least),
            Self::Occurring(set, event) => Self::Occurring(change(set).into(), *event),
        }
    }
}
