//! Runs the steps that read entries: sums, the changes of properties, and the order of events.

use super::changes::Changes;
use super::registers::Registers;
use super::sequence::Follower;
use super::terms::{Overflow, sum, terms_of};
use super::totals::{Adder, UserTotals};
use crate::compute::bits::Kernel;
use crate::compute::entries::{Entry, Section};
use crate::compute::plan::{EntryStep, List};

/// One thread's lists of entries.
pub struct Lists {
    totals: Vec<UserTotals>,
    /// The lists that are of changes, under the same indexes.
    changes: Vec<Changes>,
    adder: Adder,
    follower: Follower,
    kernel: Kernel,
}

impl Lists {
    pub fn new(count: usize, kernel: Kernel) -> Self {
        Self {
            totals: std::iter::repeat_with(UserTotals::default).take(count).collect(),
            changes: vec![Changes::default(); count],
            adder: Adder::default(),
            follower: Follower::default(),
            kernel,
        }
    }

    /// Each of `users` with their total in a list, or with 0 if they have none.
    pub fn totals_of(&self, users: &[u8], list: Option<List>) -> Vec<Entry> {
        list.map_or(&UserTotals::default(), |list| &self.totals[list as usize]).of_each(users)
    }

    /// `section` gives an input's entries for the current block, if it has any.
    #[inline]
    pub fn run<'a>(
        &mut self,
        step: &EntryStep,
        section: &impl Fn(u32) -> Option<Section<'a>>,
        registers: &mut Registers,
        counts: &mut [u64],
    ) -> Result<(), Overflow> {
        // On most days a block has no changes, so these two usually do nothing. See `Machine::fold` for why they come first.
        if let EntryStep::Flip { to, set, changes, code } = *step {
            registers.copy(to, set);
            let changes = &self.changes[changes as usize];
            if changes.may_have(code) {
                changes.flip(code, registers.change(to));
            }
        } else if let EntryStep::Changes { to, ref inputs } = *step {
            let changes = &mut self.changes[to as usize];
            changes.clear();
            inputs.clone().filter_map(section).for_each(|section| changes.add(section));
        } else if let EntryStep::Sum { users, .. } | EntryStep::Moments { users, .. } = *step
            && !registers.is_occupied(users)
        {
            // Most cohorts have nobody in a block.
        } else {
            self.add_up_or_follow(step, section, registers, counts)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn add_up_or_follow<'a>(
        &mut self,
        step: &EntryStep,
        section: &impl Fn(u32) -> Option<Section<'a>>,
        registers: &mut Registers,
        counts: &mut [u64],
    ) -> Result<(), Overflow> {
        match *step {
            EntryStep::Totals { to, ref totals } => {
                let terms = terms_of(totals, section, registers).collect::<Result<Vec<_>, _>>()?;
                self.adder.add_up(&terms, &mut self.totals[to as usize])?;
            }
            EntryStep::AtLeast { to, totals, least } => {
                self.totals[totals as usize].mark_reaching(least, registers, to, self.kernel);
            }
            EntryStep::Moments { slot, totals, users } => {
                let moments = self.totals[totals as usize].moments(registers.unless_full(users), self.kernel);
                moments.add_to(&mut counts[slot as usize..]);
            }
            EntryStep::Sum { slot, ref totals, users } => {
                sum(totals, users, section, registers)?.add_to(&mut counts[slot as usize..]);
            }
            EntryStep::Changes { .. } | EntryStep::Flip { .. } => {}
            EntryStep::Sequence { to, ref sequence } => {
                let users = self.follower.users_in_order(sequence, section, registers);
                registers.set_users(to, users);
            }
        }
        Ok(())
    }
}
