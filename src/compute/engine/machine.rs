//! Runs a plan's program over one block of users.

use super::lists::Lists;
use super::registers::{EVERYONE, Registers, fill};
use super::terms::Overflow;
use crate::compute::bits::{self, Block, Kernel};
use crate::compute::entries::{Section, write_section};
use crate::compute::plan::{Plan, Product, Register, Step};
use crate::model::first_days::{Planes, SEEN};
use crate::model::{BLOCK_BYTES, BlockId, IdsBelow, first_days};

const BLOCK_BITS: u64 = 8 * BLOCK_BYTES as u64;
/// The next input is seldom in any cache, so each step prefetches this much of it while the current one is counted.
/// Prefetching more at once would stall the processor.
const PREFETCH_BYTES: usize = 512;

/// One block of each of a plan's inputs.
pub trait Inputs {
    /// Loads an input's block into `register`. It may return false for an empty block, and leave `register` as it was.
    fn fill(&self, input: usize, register: &mut [u8]) -> bool;

    /// The entries that an input has for this block, if any.
    fn section(&self, input: usize) -> Option<Section<'_>>;

    /// Returns roughly the memory that `fill` would read, so that it can be prefetched. It is empty for an index past
    /// the last input.
    fn unread(&self, input: usize) -> &[u8];
}

/// One thread's registers and counts.
pub struct Machine<'a> {
    plan: &'a Plan,
    kernel: Kernel,
    registers: Registers,
    lists: Lists,
    /// The users that the plan names by a range of ids, if it names any.
    ids: Option<IdsBelow>,
    pub counts: Vec<u64>,
}

impl<'a> Machine<'a> {
    /// The memory that a machine for `plan` takes.
    pub fn bytes_for(plan: &Plan) -> usize {
        plan.program.registers * size_of::<Block>() + plan.program.slots * size_of::<u64>()
    }

    pub fn new(plan: &'a Plan, kernel: Kernel) -> Self {
        Self {
            plan,
            kernel,
            registers: Registers::new(plan.program.registers),
            lists: Lists::new(plan.program.lists, kernel),
            ids: plan
                .program
                .steps
                .iter()
                .find_map(|step| if let Step::Ids { ids, .. } = step { Some(*ids) } else { None }),
            counts: vec![0; plan.program.slots],
        }
    }

    /// Runs the program over one block, in which no input has more than `len` bytes. Returns the plan's product for
    /// this block, if there is one.
    pub fn fold(
        &mut self,
        block: BlockId,
        len: usize,
        inputs: &impl Inputs,
        planes: &Planes,
    ) -> Result<Option<Vec<u8>>, Overflow> {
        // Users who are named by id need not be in any bitmap.
        let len = self.ids.map_or(0, |ids| bits_within(ids, block)).div_ceil(8).max(len);
        self.registers.words_in_use = len.div_ceil(8);
        // The planes of the bits that all of a block's first days share are that of the users seen, which is often full.
        let (seen, everyone) = (planes[SEEN], &EVERYONE.bytes()[..planes[SEEN].len()]);
        let is_full = seen == everyone;
        let planes = &planes.map(|plane| if is_full && std::ptr::eq(plane, seen) { everyone } else { plane });
        let mut upcoming = [].chunks(PREFETCH_BYTES);
        for step in &self.plan.program.steps {
            upcoming.next().inspect(|bytes| bits::prefetch(bytes));
            // The commonest steps are tested for one by one. A jump through a table of them all takes longer than most do.
            if let Step::Combine { operation, to, a, b } = *step {
                self.registers.combine(self.kernel, operation, [to, a, b]);
            } else if let Step::OnEntries(step) = step {
                let section = |input: u32| inputs.section(input as usize);
                self.lists.run(step, &section, &mut self.registers, &mut self.counts)?;
            } else if let Some(loaded) = self.load_or_count(step, block, len, inputs, planes) {
                upcoming = inputs.unread(loaded + 1).chunks(PREFETCH_BYTES);
            }
        }
        Ok(self.product())
    }

    /// Returns the index of the input that it has loaded, if any.
    #[inline(never)]
    fn load_or_count(
        &mut self,
        step: &Step,
        block: BlockId,
        len: usize,
        inputs: &impl Inputs,
        planes: &Planes,
    ) -> Option<usize> {
        match *step {
            Step::Input { to, input } => {
                self.registers.load(to, |bytes| inputs.fill(input as usize, bytes));
                return Some(input as usize);
            }
            Step::Plane { to, plane } => self.registers.load_copy(to, planes[usize::from(plane)]),
            Step::Shard { to, shard } => {
                let len = if shard.is_none_or(|shard| shard == block.shard) { len } else { 0 };
                self.registers.load_copy(to, &EVERYONE.bytes()[..len])
            }
            Step::Ids { to, ids } => self.load_first_users(to, bits_within(ids, block)),
            Step::Count { slot, a, b } => self.count(slot, a, b),
            Step::CountUnion { slot, a, b } => self.count_union(slot, a, b),
            Step::CountFour { slot, a, b } if a.iter().chain([&b]).all(|it| self.registers.is_occupied(*it)) => {
                let words = |register| self.registers.words(register);
                let counts = self.kernel.count_four(words(b), [words(a[0]), words(a[1]), words(a[2]), words(a[3])]);
                self.counts[slot as usize..].iter_mut().zip(counts).for_each(|(total, count)| *total += count);
            }
            Step::CountFour { slot, a, b } => (slot..).zip(a).for_each(|(slot, a)| self.count(slot, a, b)),
            Step::Combine { .. } | Step::OnEntries(_) => {}
        }
        None
    }

    fn load_first_users(&mut self, to: Register, count: usize) {
        self.registers.load(to, |register| {
            let has_users = fill(register, [&EVERYONE.bytes()[..count.div_ceil(8)]]);
            if !count.is_multiple_of(8) {
                register[count / 8] <<= 8 - count % 8;
            }
            has_users
        })
    }

    fn product(&self) -> Option<Vec<u8>> {
        let registers = &self.registers;
        match &self.plan.product {
            Product::FirstDays { moved, planes } if registers.is_occupied(*moved) => {
                Some(first_days::encode(&planes.map(|plane| registers.bytes(plane))))
            }
            Product::Members(sets) if sets.iter().any(|set| registers.is_occupied(*set)) => Some(
                sets.iter().map(|set| bytemuck::cast_slice(registers.words(*set))).collect::<Vec<&[u8]>>().concat(),
            ),
            Product::Entries(sets) => {
                let mut sections = Vec::new();
                for (at, (set, totals)) in (0..).zip(sets) {
                    write_section(&mut sections, at, 0, &self.lists.totals_of(registers.bytes(*set), *totals));
                }
                (!sections.is_empty()).then_some(sections)
            }
            _ => None,
        }
    }

    fn count_union(&mut self, slot: u32, a: Register, b: Register) {
        if self.registers.is_occupied(a) || self.registers.is_occupied(b) {
            self.counts[slot as usize] += self.kernel.count_union(self.registers.words(a), self.registers.words(b));
        }
    }

    fn count(&mut self, slot: u32, a: Register, b: Register) {
        if self.registers.is_occupied(a) && self.registers.is_occupied(b) {
            self.counts[slot as usize] += self.kernel.count_shared(self.registers.words(a), self.registers.words(b));
        }
    }
}

/// How many of a block's first users are among `ids`.
fn bits_within(ids: IdsBelow, block: BlockId) -> usize {
    ids.bits_of(block.shard).saturating_sub(8 * block.offset()).min(BLOCK_BITS) as usize
}
