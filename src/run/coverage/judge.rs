//! What is known of one input, from what it holds now and the most that it has held.

use crate::compute::Knowledge;
use crate::results::Reading;

/// How an input's keys stand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    /// This many, with no shard absent that must be there.
    Present(u64),
    /// There is none, which here means nobody.
    Quiet,
    /// Some or all are absent, and may have held anyone.
    Missing,
}

/// `is_forced` accepts whatever keys remain.
pub fn judge(keys: Keys, most: Option<Reading>, is_forced: bool) -> Knowledge {
    match (keys, most) {
        (Keys::Present(keys), Some(most)) if most.users > 0 && keys < most.keys && !is_forced => Knowledge::Shrunk,
        (Keys::Present(_), _) | (Keys::Quiet, None | Some(Reading { users: 0, .. })) => Knowledge::Known,
        (Keys::Missing, None) => Knowledge::Unknown,
        (Keys::Quiet | Keys::Missing, Some(_)) => Knowledge::Gone,
    }
}

#[cfg(test)]
mod tests {
    use super::Keys::{Missing, Present, Quiet};
    use super::Knowledge::{Gone, Known, Shrunk, Unknown};
    use super::*;

    #[test]
    fn absent_keys_are_never_taken_for_nobody_once_they_held_somebody() {
        for (keys, most, unforced, forced) in [
            (Present(2), None, Known, Known),
            (Present(2), Some((2, 9)), Known, Known),
            (Present(3), Some((2, 9)), Known, Known),
            (Present(1), Some((2, 9)), Shrunk, Known),
            (Present(1), Some((2, 0)), Known, Known),
            (Quiet, None, Known, Known),
            (Quiet, Some((0, 0)), Known, Known),
            (Quiet, Some((1, 0)), Known, Known),
            (Quiet, Some((1, 1)), Gone, Gone),
            (Missing, None, Unknown, Unknown),
            (Missing, Some((1, 0)), Gone, Gone),
            (Missing, Some((2, 9)), Gone, Gone),
        ] {
            let most = most.map(|(keys, users)| Reading { keys, users });
            assert_eq!([false, true].map(|force| judge(keys, most, force)), [unforced, forced], "{keys:?} {most:?}");
        }
    }
}
