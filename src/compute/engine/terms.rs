//! The terms of a sum within one block of users, and what they come to over all of those users.

use std::hint::select_unpredictable;
use std::ops::RangeInclusive;

use super::registers::Registers;
use crate::compute::bits::Block;
use crate::compute::entries::{Entry, SECTION_USERS, Section};
use crate::compute::plan::{BlockMoments, Register, Totals};

/// What a section comes to if every user has the largest total. Sums of so much cannot overflow on their way out.
const MOST_OF_A_SECTION: u128 = SECTION_USERS as u128 * (1 << 63);

/// A user's total does not fit in 64 bits, in units of its last decimal.
pub struct Overflow;

/// One term's entries for the current block.
pub struct Term<'a, 'r> {
    pub section: Section<'a>,
    /// What each value is multiplied by. With `None`, each entry counts as 1.
    factor: Option<i64>,
    /// The users for whom it adds, unless it does for all.
    among: Option<&'r Block>,
}

impl Term<'_, '_> {
    /// Calls `add` with each entry's user and what it adds for them, which may be zero. Returns whether an amount has
    /// overflowed, or `add` has said that a total did.
    ///
    /// No loop here branches on a user or a value. Such branches cannot be predicted, and would take most of the time.
    #[inline(always)]
    pub fn add_each(&self, mut add: impl FnMut(u16, i64) -> bool) -> bool {
        // The usual cases get loops of their own, which have less to do for each entry.
        match (self.factor, self.among) {
            (Some(1), None) => self.section.fold(false, |overflows, entry| overflows | add(entry.user, entry.value)),
            (Some(1), Some(among)) => self.section.fold(false, |overflows, Entry { user, value }| {
                overflows | add(user, select_unpredictable(among.has(user), value, 0))
            }),
            (factor, among) => self.section.fold(false, |overflows, Entry { user, value }| {
                let is_among = i64::from(among.is_none_or(|among| among.has(user)));
                let (amount, is_too_large) =
                    factor.map_or((is_among, false), |factor| (value * is_among).overflowing_mul(factor));
                overflows | is_too_large | add(user, amount)
            }),
        }
    }

    /// What it adds for `users` together, or for everyone if there are none. `run` is the same users, if they are one.
    fn sum(&self, users: Option<&Block>, run: Option<&RangeInclusive<u16>>) -> Result<i128, Overflow> {
        let own_entries =
            if users.is_none() { Some(self.section) } else { run.and_then(|run| self.section.of_run(run)) };
        if let (Some(factor), None, Some(entries)) = (self.factor, self.among, own_entries) {
            let sum = entries.sum().checked_mul(factor.into());
            return sum.filter(|sum| sum.unsigned_abs() <= MOST_OF_A_SECTION).ok_or(Overflow);
        }
        let (mut sum, users) = (0, users.unwrap_or(&Block::FULL));
        let has_overflowed = self.add_each(|user, amount| {
            sum += i128::from(select_unpredictable(users.has(user), amount, 0));
            false
        });
        if has_overflowed { Err(Overflow) } else { Ok(sum) }
    }
}

/// The terms that can add anything in the current block.
#[inline]
pub fn terms_of<'a, 'r>(
    Totals { terms, decimals }: &Totals<Register>,
    section: &impl Fn(u32) -> Option<Section<'a>>,
    registers: &'r Registers,
) -> impl Iterator<Item = Result<Term<'a, 'r>, Overflow>> {
    let terms = terms.iter().filter(|(_, among)| among.is_none_or(|among| registers.is_occupied(among)));
    terms.filter_map(move |(input, among)| {
        let (section, among) = (section(*input)?, among.and_then(|among| registers.unless_full(among)));
        let factor = decimals.map(|decimals| section.factor_for(decimals).ok_or(Overflow)).transpose();
        Some(factor.map(|factor| Term { section, factor, among }))
    })
}

/// What the entries of some users add up to.
#[inline(never)]
pub fn sum<'a>(
    totals: &Totals<Register>,
    users: Register,
    section: &impl Fn(u32) -> Option<Section<'a>>,
    registers: &Registers,
) -> Result<BlockMoments, Overflow> {
    let users = registers.unless_full(users);
    // Where ids follow the order of joining, a cohort is a run of users, and their entries need no looking up.
    let run = users.and_then(|users| users.as_run(registers.words_in_use));
    let sums = terms_of(totals, section, registers).map(|term| term?.sum(users, run.as_ref()));
    sums.sum::<Result<_, _>>().map(BlockMoments::of_sum)
}
