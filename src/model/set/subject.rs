//! What a filter and a total mean for the subject of a question: the users whom it is asked of.

use super::{Name, Set, Sum};
use crate::model::{Family, Span};

impl Set {
    /// Those of a subject whom a filter picks. The filter is ANDed with the first activity name that is outside any
    /// `not`, on the days when that name is read. A subject with no such name is ANDed with it on the date.
    pub fn picked_by(&self, filter: Option<&Self>) -> Self {
        match filter {
            None => self.clone(),
            Some(filter) => self.with_activity_narrowed(filter).unwrap_or_else(|| self.clone().and(filter.clone())),
        }
    }

    /// `None` if it has no activity name to narrow.
    fn with_activity_narrowed(&self, filter: &Self) -> Option<Self> {
        match self {
            Self::Reaches(sum, least) => Some(Self::Reaches(sum.narrowed_to(filter), *least)),
            _ if self.is_activity_name() => Some(self.clone().and(filter.clone())),
            Self::And(a, b) => match a.with_activity_narrowed(filter) {
                Some(a) => Some(Self::And(a.into(), b.clone())),
                None => Some(Self::And(a.clone(), b.with_activity_narrowed(filter)?.into())),
            },
            Self::AndNot(a, b) => Some(Self::AndNot(a.with_activity_narrowed(filter)?.into(), b.clone())),
            Self::Or(a, b) => match [a, b].map(|side| side.with_activity_narrowed(filter)) {
                [None, None] => None,
                [left, right] => {
                    let on_the_date = |side: &Self| side.clone().and(filter.clone());
                    Some(left.unwrap_or_else(|| on_the_date(a)).or(right.unwrap_or_else(|| on_the_date(b))))
                }
            },
            Self::Over(set, days, times) => Some(set.with_activity_narrowed(filter)?.over(*days, *times)),
            Self::Occurring(set, event) => Some(Self::Occurring(set.with_activity_narrowed(filter)?.into(), *event)),
            _ => None,
        }
    }

    /// The activity names that `picked_by` narrows. `None` stands for a part that has none, and is narrowed on the date.
    pub fn narrowed_names(&self) -> Vec<Option<&Self>> {
        let has_one = |names: &[Option<&Self>]| names.iter().any(Option::is_some);
        match self {
            _ if self.is_activity_name() => vec![Some(self)],
            Self::And(a, b) => Some(a.narrowed_names()).filter(|it| has_one(it)).unwrap_or_else(|| b.narrowed_names()),
            Self::Or(a, b) => [a.narrowed_names(), b.narrowed_names()].concat(),
            Self::AndNot(set, _) | Self::Over(set, ..) | Self::Occurring(set, _) => set.narrowed_names(),
            _ => vec![None],
        }
    }

    /// Whether it names something that a user does on a day, as opposed to something that a user is.
    pub fn is_activity_name(&self) -> bool {
        match self {
            Self::Name(Name::Daily(family)) => {
                matches!(family, Family::Activity | Family::Event(_) | Family::Amount(_))
            }
            Self::Name(Name::New) | Self::First(..) | Self::Reaches(..) => true,
            _ => false,
        }
    }

    /// Whether some of its days are counted from the date.
    pub fn has_offsets(&self) -> bool {
        match self {
            // The days inside `first(X)` only say what X is.
            Self::First(..) => false,
            _ => match self.own_days() {
                Some(days) => days.has_offset(),
                None => self.parts().any(Self::has_offsets),
            },
        }
    }

    /// Whether no user can be in it on two dates.
    pub fn happens_once(&self) -> bool {
        match self {
            Self::Name(Name::New) | Self::First(..) => true,
            Self::And(a, b) => a.happens_once() || b.happens_once(),
            Self::AndNot(set, _) => set.happens_once(),
            _ => false,
        }
    }

    /// A wider set in which each user of this one has the same dates. If they can have only one, it is the part that
    /// says which. Groups that differ only in their filters then share it, and with it their users' sums.
    pub fn dating_part(&self) -> &Self {
        match self {
            Self::And(a, _) | Self::AndNot(a, _) if a.happens_once() => a.dating_part(),
            Self::And(_, b) if b.happens_once() => b.dating_part(),
            _ => self,
        }
    }

    /// Each user of this subject on the first of `dates` on which they are in it.
    pub fn first_among(&self, dates: Span) -> Self {
        Self::First(self.clone().into(), dates)
    }

    /// Those of this subject, over all of `dates`, who are in `measured`. Its offsets count from each user's first
    /// date in the subject. Without offsets, any of their dates will do.
    pub fn total_who_are(&self, measured: &Self, dates: Span) -> Self {
        let subject = if measured.has_offsets() { self.first_among(dates) } else { self.clone() };
        subject.and(measured.clone()).during(dates)
    }
}

impl Sum {
    fn narrowed_to(&self, filter: &Set) -> Self {
        let among =
            if *self.among == Set::EVERYONE { filter.clone() } else { Set::clone(&self.among).and(filter.clone()) };
        Self { among: among.into(), ..*self }
    }
}
