//! How a segment and a filter each cut a figure down.

use crate::model::{Set, Sum};

/// The users whom a figure is about.
#[derive(Debug, Clone, Copy)]
pub enum Audience<'a> {
    Everyone,
    /// A published segment is a product of its own: every name is cut down to it, on every day that is read.
    Segment(&'a Set),
    /// A filter picks the figure's subject, and does not narrow what those users go on to do.
    PickedBy(&'a Set),
}

impl<'a> Audience<'a> {
    /// The set that tells these users from the others.
    pub fn set(self) -> Option<&'a Set> {
        match self {
            Self::Everyone => None,
            Self::Segment(set) | Self::PickedBy(set) => Some(set),
        }
    }

    /// Those of a figure's subject who are in the audience.
    pub fn pick(self, subject: &Set) -> Set {
        match self {
            Self::PickedBy(filter) => subject.picked_by(Some(filter)),
            _ => subject.within(self.set()),
        }
    }

    /// The set that narrows what the subject's users go on to do, if any does.
    pub fn segment(self) -> Option<&'a Set> {
        if let Self::Segment(segment) = self { Some(segment) } else { None }
    }

    /// In a segment, a sum takes in only the days on which a user is in that segment.
    pub fn narrow(self, sum: Sum) -> Sum {
        match self.segment() {
            Some(segment) => Sum { among: segment.clone().into(), ..sum },
            None => sum,
        }
    }
}
