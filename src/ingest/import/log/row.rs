//! A row that has been read and understood.

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};

use super::time::Moment;

/// The cells of the columns in `Wanted::labels`.
pub type Labels = [Vec<u8>];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RowKind {
    /// An ordinary row of a log, or the first day of a row with an `--end`.
    Activity,
    /// A further day of a row with an `--end`. The user is active and has its properties, but nothing has happened
    /// again, so it has no event, no amount and no time of day.
    Continued,
    /// A row of the `--users` table that has no `--changed` time, so its properties hold from the start. Its moment is
    /// `Moment::FIRST`.
    User,
    /// A row of the `--users` table, whose properties hold from its `--changed` time.
    UserChange,
    /// A user's `--signup` time. Its only tag is the event `signup`.
    Signup,
}

impl RowKind {
    /// Whether such a row makes its user active on its day.
    #[inline]
    pub fn is_activity(self) -> bool {
        matches!(self, Self::Activity | Self::Continued)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    pub kind: RowKind,
    pub moment: Moment,
    /// The user whose row it is.
    pub id: &'a [u8],
    /// The id that the row itself has. It differs from `id` if it is an anonymous id that has been linked to a user.
    pub written_id: &'a [u8],
    pub labels: &'a Labels,
    /// There is one for each of `Wanted::amounts`, which is `None` for a blank cell.
    pub amounts: &'a [Option<Decimal>],
}

impl<'a> Row<'a> {
    /// A row with no amounts, under the id that it was written with.
    #[inline]
    pub fn new(kind: RowKind, moment: Moment, id: &'a [u8], labels: &'a Labels) -> Self {
        Self { kind, moment, id, written_id: id, labels, amounts: &[] }
    }
}
