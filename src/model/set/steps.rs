//! The place that a funnel's step takes in the order of a day.

use super::{Name, Set};
use crate::model::Family;

/// How sure it must be that the steps of one day came in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Order {
    /// Nothing that is known speaks against it.
    Possible,
    /// Their times show it.
    Certain,
}

impl Set {
    /// The same users, as a step that happens when its event does. Each side of an `or` has its own event. Of the
    /// events that an `and` joins, the first gives the time, and the others are conditions.
    pub fn as_step(&self) -> Self {
        match (self, self.first_event()) {
            (_, None) => self.clone(),
            (Self::Or(a, b), _) => a.as_step().or(b.as_step()),
            (Self::And(a, b) | Self::AndNot(a, b), _) if a.first_event().is_some() => {
                a.as_step().each_way(&|way| self.with_parts(&[way.clone(), Self::clone(b)]))
            }
            (Self::And(a, b), _) => b.as_step().each_way(&|way| Self::clone(a).and(way.clone())),
            (_, Some(event)) => Self::Occurring(self.clone().into(), event),
        }
    }

    /// The first event that it reads on the date itself, outside any `not`.
    fn first_event(&self) -> Option<usize> {
        match self {
            Self::Name(Name::Daily(Family::Event(event))) => Some(*event),
            Self::And(a, b) | Self::Or(a, b) => a.first_event().or_else(|| b.first_event()),
            Self::AndNot(set, _) | Self::First(set, _) => set.first_event(),
            _ => None,
        }
    }

    /// Changes the users of each way to take a step, and keeps its event.
    fn each_way(&self, change: &impl Fn(&Self) -> Self) -> Self {
        match self {
            Self::Occurring(users, event) => Self::Occurring(change(users).into(), *event),
            Self::Or(a, b) if self.has_an_event_way() => a.each_way(change).or(b.each_way(change)),
            _ => change(self),
        }
    }

    /// Whether a step takes a place in the order of a day, in at least one of its ways.
    pub fn has_an_event_way(&self) -> bool {
        match self {
            Self::Occurring(..) => true,
            Self::Or(a, b) => a.has_an_event_way() || b.has_an_event_way(),
            _ => false,
        }
    }

    /// The ways to take a step: the users of each, and the event that it uses up, if any.
    pub fn ways(&self) -> Vec<(&Self, Option<usize>)> {
        match self {
            Self::Occurring(users, event) => vec![(users, Some(*event))],
            Self::Or(a, b) if self.has_an_event_way() => [a.ways(), b.ways()].concat(),
            _ => vec![(self, None)],
        }
    }
}
