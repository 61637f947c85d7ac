//! Decides what is known of one input on one day, from what the job remembers of it and what its keys now hold.
//! Nothing is read here.

use crate::compute::Knowledge;
use crate::store::InputRecord;

/// Keys that lose no more than one user in this many are still whole. Applications do clear the odd bit.
const TOLERATED_LOSS: u128 = 100;

/// An undated bitmap may rightly lose users. But if one of at least this many keeps under a tenth overnight, its key was
/// lost and the application has made it again.
const FEWEST_TO_COLLAPSE: u64 = 100;
/// The same goes for one of at least this many that keeps nobody.
const FEWEST_TO_BE_EMPTIED: u64 = 10;

/// What the job remembers of an input.
#[derive(Debug, Clone, Copy)]
pub enum Memory<'a> {
    Nothing,
    /// It has counted the keys, and has only the numbers.
    Counted(&'a InputRecord),
    /// It has a copy in history, which holds every user that it has seen.
    Copied(&'a InputRecord),
}

/// How an input's keys stand.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keys {
    /// There are this many, and no shard is absent that must be there.
    Present(u64),
    /// There are some, but their amounts show that they were lost and made again.
    Remade,
    /// There is none, and nothing suggests that there ever was one.
    Quiet,
    /// Some or all are absent, and may have held anyone.
    Missing,
}

/// Where the input's day stands in the lookback.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timing {
    /// The input has no day. It holds the present state of something, so it may lose users.
    Undated,
    /// The same, just after the server has lost data, when fewer users are no longer to be believed.
    UndatedAfterLoss,
    /// More writes are expected.
    Provisional,
    /// This is the first night on which none are.
    TurningFinal,
    /// That night has passed.
    Overdue,
}

/// What reading the keys showed.
#[derive(Debug, Clone, Copy, Default)]
pub struct Users {
    pub in_keys: u64,
    /// The users of the copy whom the keys lack.
    pub only_in_copy: u64,
}

#[derive(Debug, Clone, Copy)]
pub struct Observation<'a> {
    pub templates: &'a str,
    pub keys: Keys,
    /// `None` if the keys have not been read.
    pub users: Option<Users>,
    pub timing: Timing,
    /// The user has said to accept whatever remains.
    pub is_forced: bool,
}

impl Timing {
    fn is_undated(self) -> bool {
        self <= Self::UndatedAfterLoss
    }
}

impl<'a> Memory<'a> {
    pub fn counted(record: Option<&'a InputRecord>) -> Self {
        record.map_or(Self::Nothing, Self::Counted)
    }

    fn record(self) -> Option<&'a InputRecord> {
        match self {
            Self::Nothing => None,
            Self::Counted(record) | Self::Copied(record) => Some(record),
        }
    }
}

/// The input's new record. For `Memory::Copied`, it describes the copy once the keys' users have been added to it.
pub fn judge(memory: Memory, seen: &Observation) -> InputRecord {
    let keys = state_of_keys(memory, seen);
    let knowledge = match memory {
        Memory::Copied(copy) => knowledge_of_copy(copy, keys, seen),
        Memory::Nothing | Memory::Counted(_) => keys,
    };
    let mut record = memory.record().cloned().unwrap_or_else(InputRecord::of_nobody);
    record.knowledge = knowledge;
    // A copy that is accepted with more than its keys hold must not be held against those keys on the next night.
    let outlives_keys = seen.users.is_none_or(|users| users.only_in_copy > 0);
    let is_accepted =
        matches!(memory, Memory::Copied(_)) && seen.is_forced && outlives_keys && !seen.timing.is_undated();
    record.is_final |= seen.timing >= Timing::TurningFinal || is_accepted;
    if keys == Knowledge::Known {
        record.templates = seen.templates.into();
        record.keys = if let Keys::Present(count) = seen.keys { count } else { 0 };
    }
    if let Some(Users { in_keys, .. }) = seen.users {
        let starts_again = keys == Knowledge::Known && (seen.is_forced || seen.timing.is_undated());
        record.most_users = if starts_again { in_keys } else { record.most_users.max(in_keys) };
    }
    record
}

/// What the keys alone are worth, whatever copy there is. It is never `Partial`.
pub fn state_of_keys(memory: Memory, seen: &Observation) -> Knowledge {
    match (seen.keys, memory.record()) {
        (Keys::Present(count), Some(old)) if !seen.is_forced && have_shrunk(old, count, seen) => Knowledge::Shrunk,
        (Keys::Present(_), _) | (Keys::Quiet, None | Some(InputRecord { most_users: 0, .. })) => Knowledge::Known,
        (Keys::Remade, _) => Knowledge::Shrunk,
        (Keys::Missing, None) => Knowledge::Unknown,
        (Keys::Quiet | Keys::Missing, Some(_)) => Knowledge::Gone,
    }
}

fn have_shrunk(old: &InputRecord, keys: u64, seen: &Observation) -> bool {
    // Other templates may hold the same users in fewer keys.
    let keys_before = if old.templates == seen.templates { old.keys } else { old.keys.min(1) };
    old.most_users > 0 && (keys < keys_before || seen.users.is_some_and(|users| have_lost_users(old, users, seen)))
}

fn have_lost_users(old: &InputRecord, users: Users, seen: &Observation) -> bool {
    if seen.timing.is_undated() && old.templates != seen.templates {
        return false;
    }
    if seen.timing == Timing::Undated && old.knowledge == Knowledge::Known {
        return has_collapsed(old.most_users, users.in_keys);
    }
    // Imported users need not have been in any key.
    let only_in_copy = if old.is_imported { 0 } else { users.only_in_copy };
    let lost = old.most_users.saturating_sub(users.in_keys).max(only_in_copy);
    u128::from(lost) * TOLERATED_LOSS > u128::from(old.most_users)
}

/// Whether an undated key has lost more users overnight than can have left it.
pub fn has_collapsed(users_before: u64, users: u64) -> bool {
    users_before >= FEWEST_TO_COLLAPSE && users < users_before / 10
        || users_before >= FEWEST_TO_BE_EMPTIED && users == 0
}

fn knowledge_of_copy(copy: &InputRecord, keys: Knowledge, seen: &Observation) -> Knowledge {
    // A key that came and expired between two runs would have been missed, unless the job has looked on time.
    let never_had_keys = copy.keys == 0 && seen.keys == Keys::Missing && seen.timing != Timing::Overdue;
    match (keys, seen.keys) {
        (Knowledge::Known, Keys::Present(_)) => Knowledge::Known,
        _ if seen.timing.is_undated() && keys != Knowledge::Known => Knowledge::Shrunk,
        _ if seen.is_forced => Knowledge::Known,
        // A copy that was taken after the last writes needs its keys no more.
        _ if keys == Knowledge::Known || copy.is_final || never_had_keys => copy.knowledge,
        // Whoever came after the copy was taken has been lost with the keys.
        _ => copy.knowledge.max(Knowledge::Partial),
    }
}

#[cfg(test)]
mod tests {
    use super::Keys::{Missing, Present, Quiet};
    use super::Knowledge::{Gone, Known, Partial, Shrunk, Unknown};
    use super::Timing::{Overdue, Provisional, TurningFinal, Undated, UndatedAfterLoss};
    use super::*;

    fn record(keys: u64, most_users: u64) -> InputRecord {
        InputRecord { templates: "a".into(), keys, most_users, ..InputRecord::of_nobody() }
    }

    /// `users` are those in the keys, and those only in the copy.
    fn seen(keys: Keys, users: Option<(u64, u64)>, timing: Timing) -> Observation<'static> {
        let users = users.map(|(in_keys, only_in_copy)| Users { in_keys, only_in_copy });
        Observation { templates: "a", keys, users, timing, is_forced: false }
    }

    fn unforced_and_forced(memory: Memory, seen: Observation) -> [Knowledge; 2] {
        [false, true].map(|is_forced| judge(memory, &Observation { is_forced, ..seen }).knowledge)
    }

    #[test]
    fn absent_keys_are_never_taken_for_nobody_once_they_held_somebody() {
        for (before, keys, users, expected) in [
            (None, Present(2), None, [Known, Known]),
            (None, Quiet, None, [Known, Known]),
            (None, Missing, None, [Unknown, Unknown]),
            (Some((2, 1000)), Present(2), None, [Known, Known]),
            (Some((2, 1000)), Present(3), Some((1200, 0)), [Known, Known]),
            (Some((2, 1000)), Present(2), Some((990, 0)), [Known, Known]),
            (Some((2, 1000)), Present(2), Some((989, 0)), [Shrunk, Known]),
            (Some((2, 1000)), Present(1), Some((1000, 0)), [Shrunk, Known]),
            (Some((2, 0)), Present(1), None, [Known, Known]),
            (Some((0, 0)), Quiet, None, [Known, Known]),
            (Some((1, 0)), Quiet, None, [Known, Known]),
            (Some((1, 1)), Quiet, None, [Gone, Gone]),
            (Some((1, 0)), Missing, None, [Gone, Gone]),
            (Some((2, 9)), Missing, None, [Gone, Gone]),
        ] {
            let before = before.map(|(keys, users)| record(keys, users));
            let judged = unforced_and_forced(Memory::counted(before.as_ref()), seen(keys, users, Provisional));
            assert_eq!(judged, expected, "{before:?} {keys:?} {users:?}");
        }
    }

    #[test]
    fn a_copy_is_whole_once_it_has_been_taken_from_whole_keys_after_the_last_writes() {
        let provisional = record(2, 1000);
        let final_copy = InputRecord { is_final: true, ..provisional.clone() };
        let partial = InputRecord { knowledge: Partial, ..final_copy.clone() };
        let imported = InputRecord { is_imported: true, ..provisional.clone() };
        let shrunk = InputRecord { knowledge: Shrunk, ..provisional.clone() };
        let of_nobody = record(0, 0);
        for (case, copy, seen, expected) in [
            ("late users", &provisional, seen(Present(2), Some((1100, 0)), TurningFinal), [Known, Known]),
            ("a few cleared bits", &provisional, seen(Present(2), Some((991, 9)), TurningFinal), [Known, Known]),
            ("a restart", &provisional, seen(Present(2), Some((30, 970)), Provisional), [Partial, Known]),
            ("as many other users", &provisional, seen(Present(2), Some((1100, 1000)), Provisional), [Partial, Known]),
            ("imported users", &imported, seen(Present(2), Some((1000, 500)), Provisional), [Known, Known]),
            ("an evicted shard", &provisional, seen(Present(1), Some((1000, 0)), Provisional), [Partial, Known]),
            ("keys that expired early", &provisional, seen(Missing, None, TurningFinal), [Partial, Known]),
            ("keys that expired in time", &final_copy, seen(Missing, None, Overdue), [Known, Known]),
            ("a stray write after that", &final_copy, seen(Present(1), Some((3, 1000)), Overdue), [Known, Known]),
            ("keys that stay lost", &partial, seen(Missing, None, Overdue), [Partial, Known]),
            ("keys that were put back", &partial, seen(Present(2), Some((1040, 0)), Overdue), [Known, Known]),
            ("an event that nobody had", &of_nobody, seen(Quiet, None, Overdue), [Known, Known]),
            ("the same, looked for on time", &of_nobody, seen(Missing, None, TurningFinal), [Known, Known]),
            ("the same, looked for too late", &of_nobody, seen(Missing, None, Overdue), [Partial, Known]),
            ("a segment that users left", &provisional, seen(Present(2), Some((300, 0)), Undated), [Known, Known]),
            ("a segment that was made again", &provisional, seen(Present(2), Some((5, 0)), Undated), [Shrunk, Known]),
            ("one that was emptied", &record(1, 10), seen(Present(1), Some((0, 0)), Undated), [Shrunk, Known]),
            ("one that is filling up again", &shrunk, seen(Present(2), Some((300, 0)), Undated), [Shrunk, Known]),
            ("one that is full again", &shrunk, seen(Present(2), Some((995, 0)), Undated), [Known, Known]),
            ("one after a restart", &provisional, seen(Present(2), Some((300, 0)), UndatedAfterLoss), [Shrunk, Known]),
            ("a segment that lost a key", &provisional, seen(Present(1), None, Undated), [Shrunk, Known]),
            ("a segment that lost all", &provisional, seen(Quiet, None, Undated), [Shrunk, Shrunk]),
        ] {
            assert_eq!(unforced_and_forced(Memory::Copied(copy), seen), expected, "{case}");
        }
    }

    #[test]
    fn the_high_water_marks_fall_only_by_force() {
        let before = record(2, 1000);
        let marks = |seen: Observation| {
            let after = judge(Memory::Copied(&before), &seen);
            (after.keys, after.most_users, after.is_final)
        };
        let shrunk = seen(Present(1), Some((400, 600)), TurningFinal);
        assert_eq!(marks(seen(Present(3), Some((1200, 0)), Provisional)), (3, 1200, false));
        assert_eq!(marks(shrunk), (2, 1000, true));
        assert_eq!(marks(Observation { is_forced: true, ..shrunk }), (1, 400, true));
        assert_eq!(
            marks(Observation { templates: "b", ..seen(Present(1), Some((995, 5)), Provisional) }),
            (1, 1000, false)
        );
    }
}
