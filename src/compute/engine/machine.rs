//! Runs a plan's program over one block of users.

use crate::compute::bits::{self, Block, Kernel, Operation};
use crate::compute::plan::{Plan, Product, Register, Step};
use crate::model::first_days::{self, BlockId, Planes};
use crate::model::job::IdsBelow;

const BLOCK_BITS: u64 = 8 * bits::BLOCK_BYTES as u64;
static EVERYONE: [u8; bits::BLOCK_BYTES] = [u8::MAX; bits::BLOCK_BYTES];

/// One thread's registers and counts.
pub struct Machine<'a> {
    plan: &'a Plan,
    kernel: Kernel,
    registers: Vec<Block>,
    /// An empty register is only flagged so, which makes sparse bitmaps nearly free.
    occupied: Vec<bool>,
    /// How much of each register the current block fills.
    words: usize,
    /// Those that the plan names, if any.
    ids: Option<IdsBelow>,
    pub counts: Vec<u64>,
}

impl<'a> Machine<'a> {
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

    /// `input` gives the bytes of each piece of an input, none longer than `len`. Returns the plan's
    /// product, if this block has one.
    pub fn fold<'b, I>(
        &mut self,
        block: BlockId,
        len: usize,
        input: impl Fn(usize) -> I,
        planes: &Planes,
    ) -> Option<Vec<u8>>
    where
        I: Iterator<Item = &'b [u8]>,
    {
        let bits_here =
            |ids: IdsBelow| ids.bits_of(block.shard).saturating_sub(8 * block.offset()).min(BLOCK_BITS) as usize;
        // Users who are named by id need not be in any bitmap.
        let len = self.ids.map_or(0, bits_here).div_ceil(8).max(len);
        self.words = len.div_ceil(8);
        for step in &self.plan.program.steps {
            match *step {
                Step::Input { to, input: at } => {
                    self.load(to, input(at as usize));
                    // The next day is seldom in any cache, and can arrive while this one is counted.
                    if at as usize + 1 < self.plan.inputs.len() {
                        input(at as usize + 1).for_each(bits::prefetch);
                    }
                }
                Step::Plane { to, plane } => self.load(to, std::iter::once(planes[usize::from(plane)])),
                Step::Shard { to, shard } => self
                    .load(to, shard.is_none_or(|shard| shard == block.shard).then_some(&EVERYONE[..len]).into_iter()),
                Step::Ids { to, ids } => {
                    let (mut bytes, bits) = (EVERYONE, bits_here(ids));
                    if bits % 8 > 0 {
                        bytes[bits / 8] <<= 8 - bits % 8;
                    }
                    self.load(to, std::iter::once(&bytes[..bits.div_ceil(8)]))
                }
                Step::Combine { operation, to, a, b } => self.combine(operation, to as usize, a as usize, b as usize),
                Step::Count { slot, a, b } => {
                    let (a, b) = (a as usize, b as usize);
                    if self.occupied[a] && self.occupied[b] {
                        let (a, b) = (&self.registers[a].0[..self.words], &self.registers[b].0[..self.words]);
                        self.counts[slot as usize] += self.kernel.count_shared(a, b);
                    }
                }
            }
        }
        match self.plan.product {
            Product::FirstDays { moved, planes } if self.occupied[moved as usize] => {
                Some(first_days::encode(&planes.map(|plane| self.bytes(plane))))
            }
            Product::Members(members) if self.occupied[members as usize] => Some(self.bytes(members).to_vec()),
            _ => None,
        }
    }

    fn bytes(&self, register: Register) -> &[u8] {
        let words = if self.occupied[register as usize] { self.words } else { 0 };
        bytemuck::cast_slice(&self.registers[register as usize].0[..words])
    }

    fn load<'b>(&mut self, to: Register, pieces: impl Iterator<Item = &'b [u8]>) {
        let mut pieces = pieces.filter(|piece| !piece.is_empty());
        let words = &mut self.registers[to as usize].0[..self.words];
        self.occupied[to as usize] = pieces.next().is_some_and(|first| {
            let bytes: &mut [u8] = bytemuck::cast_slice_mut(words);
            bytes[..first.len()].copy_from_slice(first);
            bytes[first.len()..].fill(0);
            pieces.for_each(|piece| bits::or_into(bytes, piece));
            words.iter().any(|word| *word != 0)
        });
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
