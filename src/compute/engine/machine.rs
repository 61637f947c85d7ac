//! Runs a plan's program over one block of users.

use crate::compute::bits::{self, Block, Kernel, Operation};
use crate::compute::plan::{Plan, Product, Register, Step};
use crate::model::first_days::Planes;
use crate::model::{BLOCK_BYTES, BlockId, IdsBelow, first_days};

const BLOCK_BITS: u64 = 8 * BLOCK_BYTES as u64;
static EVERYONE: [u8; BLOCK_BYTES] = [u8::MAX; BLOCK_BYTES];
/// The next input is seldom in any cache, so each step prefetches this much of it while the current one is counted.
/// Prefetching more at once would stall the processor.
const PREFETCH_BYTES: usize = 512;

/// One block of each of a plan's inputs.
pub trait Inputs {
    /// Loads an input's block into `register`. It may return false for an empty block, and leave `register` as it was.
    fn fill(&self, input: usize, register: &mut [u8]) -> bool;

    /// Returns roughly the memory that `fill` would read, so that it can be prefetched. It is empty for an index past
    /// the last input.
    fn unread(&self, input: usize) -> &[u8];
}

/// One thread's registers and counts.
pub struct Machine<'a> {
    plan: &'a Plan,
    kernel: Kernel,
    registers: Vec<Block>,
    /// Whether each register holds any user. An empty register is flagged here instead of being cleared, which makes
    /// sparse bitmaps nearly free.
    occupied: Vec<bool>,
    /// How many words of each register the current block fills.
    words: usize,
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
        let (registers, counts) = (plan.program.registers, vec![0; plan.program.slots]);
        Self {
            plan,
            kernel,
            registers: vec![Block::EMPTY; registers],
            occupied: vec![false; registers],
            words: 0,
            ids: plan
                .program
                .steps
                .iter()
                .find_map(|step| if let Step::Ids { ids, .. } = step { Some(*ids) } else { None }),
            counts,
        }
    }

    /// Runs the program over one block, in which no input has more than `len` bytes. Returns the plan's product for
    /// this block, if there is one.
    pub fn fold(&mut self, block: BlockId, len: usize, inputs: &impl Inputs, planes: &Planes) -> Option<Vec<u8>> {
        let bits_here =
            |ids: IdsBelow| ids.bits_of(block.shard).saturating_sub(8 * block.offset()).min(BLOCK_BITS) as usize;
        // Users who are named by id need not be in any bitmap.
        let len = self.ids.map_or(0, bits_here).div_ceil(8).max(len);
        self.words = len.div_ceil(8);
        let mut upcoming = [].chunks(PREFETCH_BYTES);
        for step in &self.plan.program.steps {
            bits::prefetch(upcoming.next().unwrap_or_default());
            match *step {
                Step::Input { to, input } => {
                    self.load(to, |bytes| inputs.fill(input as usize, bytes));
                    upcoming = inputs.unread(input as usize + 1).chunks(PREFETCH_BYTES);
                }
                Step::Plane { to, plane } => self.load(to, |bytes| fill(bytes, [planes[usize::from(plane)]])),
                Step::Shard { to, shard } => {
                    let everyone = shard.is_none_or(|shard| shard == block.shard).then_some(&EVERYONE[..len]);
                    self.load(to, |bytes| fill(bytes, everyone))
                }
                Step::Ids { to, ids } => {
                    let (mut bytes, bits) = (EVERYONE, bits_here(ids));
                    if bits % 8 > 0 {
                        bytes[bits / 8] <<= 8 - bits % 8;
                    }
                    self.load(to, |register| fill(register, [&bytes[..bits.div_ceil(8)]]))
                }
                Step::Combine { operation, to, a, b } => self.combine(operation, to as usize, a as usize, b as usize),
                Step::Count { slot, a, b } => self.count(slot, a, b),
                Step::CountFour { slot, a, b } if a.iter().chain([&b]).all(|it| self.occupied[*it as usize]) => {
                    let counts = self.kernel.count_four(
                        self.words(b),
                        [self.words(a[0]), self.words(a[1]), self.words(a[2]), self.words(a[3])],
                    );
                    self.counts[slot as usize..].iter_mut().zip(counts).for_each(|(total, count)| *total += count);
                }
                Step::CountFour { slot, a, b } => (slot..).zip(a).for_each(|(slot, a)| self.count(slot, a, b)),
            }
        }
        match &self.plan.product {
            Product::FirstDays { moved, planes } if self.occupied[*moved as usize] => {
                Some(first_days::encode(&planes.map(|plane| self.bytes(plane))))
            }
            Product::Members(sets) if sets.iter().any(|set| self.occupied[*set as usize]) => {
                // Register 0 really is all zeros, whereas a register that is only flagged as empty still holds old
                // words.
                let words = |set: &Register| self.words(if self.occupied[*set as usize] { *set } else { 0 });
                Some(sets.iter().map(|set| bytemuck::cast_slice(words(set))).collect::<Vec<&[u8]>>().concat())
            }
            _ => None,
        }
    }

    fn words(&self, register: Register) -> &[u64] {
        &self.registers[register as usize].0[..self.words]
    }

    fn bytes(&self, register: Register) -> &[u8] {
        if self.occupied[register as usize] { bytemuck::cast_slice(self.words(register)) } else { &[] }
    }

    fn load(&mut self, to: Register, fill: impl FnOnce(&mut [u8]) -> bool) {
        let words = &mut self.registers[to as usize].0[..self.words];
        self.occupied[to as usize] = fill(bytemuck::cast_slice_mut(words)) && words.iter().any(|word| *word != 0);
    }

    fn count(&mut self, slot: u32, a: Register, b: Register) {
        if self.occupied[a as usize] && self.occupied[b as usize] {
            self.counts[slot as usize] += self.kernel.count_shared(self.words(a), self.words(b));
        }
    }

    fn combine(&mut self, operation: Operation, to: usize, a: usize, b: usize) {
        let (has_a, has_b) = (self.occupied[a], self.occupied[b]);
        let may_be_occupied = match operation {
            Operation::Union | Operation::SymmetricDifference => has_a || has_b,
            Operation::Intersection => has_a && has_b,
            Operation::Difference => has_a,
        };
        self.occupied[to] = may_be_occupied && {
            let operands = [to, if has_a { a } else { 0 }, if has_b { b } else { 0 }];
            let [to, a, b] = self.registers.get_disjoint_mut(operands).expect("a step's registers are distinct");
            self.kernel.combine(operation, &mut to.0[..self.words], &a.0[..self.words], &b.0[..self.words])
        };
    }
}

/// Makes `register` the union of `pieces`. If they are all empty, it returns false and leaves `register` as it was.
pub fn fill<'a>(register: &mut [u8], pieces: impl IntoIterator<Item = &'a [u8]>) -> bool {
    let mut pieces = pieces.into_iter().filter(|piece| !piece.is_empty());
    pieces.next().is_some_and(|first| {
        register[..first.len()].copy_from_slice(first);
        register[first.len()..].fill(0);
        pieces.for_each(|piece| bits::or_into(register, piece));
        true
    })
}
