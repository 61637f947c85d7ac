//! The sets that a program holds for one block of users.
//!
//! A register only points to its words. An empty set and a full one need none, and a result that equals an operand
//! shares that operand's. So the many days on which a block of users has nobody cost almost nothing, and nor does a
//! cohort that has the whole block.

use std::hint::select_unpredictable;

use crate::compute::bits::{Block, Kernel, Operation, or_into};
use crate::compute::plan::Register;

/// The index of the block that is all zeros, which every empty register points to.
const NOBODY: usize = 0;
/// The index of the block that is all ones, which a register points to once it is found to hold every user.
const EVERYBODY: usize = 1;

/// It has one address, by which a part of it is known to be full without being read.
pub static EVERYONE: Block = Block::FULL;

pub struct Registers {
    /// For each register, an index into `blocks`.
    block_of: Vec<usize>,
    blocks: Vec<Block>,
    /// How many registers point to each block but those two.
    holders: Vec<u32>,
    /// The blocks that no register points to. The last is taken first, since it is the most likely to be in cache.
    free: Vec<usize>,
    /// How many words of each register the current block of users fills.
    pub words_in_use: usize,
}

impl Registers {
    pub fn new(count: usize) -> Self {
        let mut blocks = Vec::with_capacity(count + 2);
        blocks.extend([Block::EMPTY, Block::FULL]);
        Self { block_of: vec![NOBODY; count], blocks, holders: vec![0; 2], free: Vec::new(), words_in_use: 0 }
    }

    #[inline]
    pub fn is_occupied(&self, register: Register) -> bool {
        self.block_of[register as usize] != NOBODY
    }

    /// The users of a register, for looking them up one by one. `None` if it is known to hold them all.
    #[inline]
    pub fn unless_full(&self, register: Register) -> Option<&Block> {
        (self.block_of[register as usize] != EVERYBODY).then(|| self.block(register))
    }

    #[inline]
    pub fn words(&self, register: Register) -> &[u64] {
        &self.block(register).0[..self.words_in_use]
    }

    /// Only the words that are in use mean anything.
    #[inline]
    pub fn block(&self, register: Register) -> &Block {
        &self.blocks[self.block_of[register as usize]]
    }

    /// They are empty if the register is.
    #[inline]
    pub fn bytes(&self, register: Register) -> &[u8] {
        if self.is_occupied(register) { bytemuck::cast_slice(self.words(register)) } else { &[] }
    }

    /// `fill` may return false for an empty set, and leave the bytes as they were.
    #[inline]
    pub fn load(&mut self, to: Register, fill: impl FnOnce(&mut [u8]) -> bool) {
        let block = self.give_own_block(to);
        let words = &mut self.blocks[block].0[..self.words_in_use];
        if !fill(bytemuck::cast_slice_mut(words)) || is_like(words, &Block::EMPTY) {
            self.point(to, NOBODY);
        } else if is_like(words, &Block::FULL) {
            self.point(to, EVERYBODY);
        }
    }

    /// As `load`, from a bitmap that may be shorter than the register. Many are empty or full, and need no copying.
    pub fn load_copy(&mut self, to: Register, bitmap: &[u8]) {
        if bitmap.is_empty() {
            return self.point(to, NOBODY);
        }
        let everyone = &EVERYONE.bytes()[..size_of::<u64>() * self.words_in_use];
        if std::ptr::eq(bitmap, everyone) || bitmap == everyone {
            return self.point(to, EVERYBODY);
        }
        self.load(to, |register| fill(register, [bitmap]));
    }

    #[inline]
    pub fn copy(&mut self, to: Register, from: Register) {
        self.point(to, self.block_of[from as usize]);
    }

    /// The words of a register, to be changed in place. It counts as occupied from then on.
    #[inline]
    pub fn change(&mut self, register: Register) -> &mut Block {
        let before = self.block_of[register as usize];
        if before <= EVERYBODY || self.holders[before] > 1 {
            let own = self.give_own_block(register);
            let [own, before] = self.blocks.get_disjoint_mut([own, before]).expect("a free block has no holder");
            own.0[..self.words_in_use].copy_from_slice(&before.0[..self.words_in_use]);
        }
        &mut self.blocks[self.block_of[register as usize]]
    }

    /// Makes a register hold just these users, of whom none may come twice.
    pub fn set_users(&mut self, to: Register, users: &[u16]) {
        self.point(to, NOBODY);
        if !users.is_empty() {
            self.change(to).flip(users);
        }
    }

    #[inline(always)]
    pub fn combine(&mut self, kernel: Kernel, operation: Operation, [to, a, b]: [Register; 3]) {
        let (a, b) = (self.block_of[a as usize], self.block_of[b as usize]);
        if a != NOBODY && b != NOBODY {
            return self.combine_occupied(kernel, operation, to, [a, b]);
        }
        // This is most of a long plan's steps, so it has no branch on the operation.
        let keeps_b = matches!(operation, Operation::Union | Operation::SymmetricDifference);
        let of_a = select_unpredictable(operation == Operation::Intersection, NOBODY, a);
        self.point(to, of_a.max(select_unpredictable(keeps_b, b, NOBODY)));
    }

    #[inline(never)]
    fn combine_occupied(&mut self, kernel: Kernel, operation: Operation, to: Register, [a, b]: [usize; 2]) {
        let known = match operation {
            Operation::Union | Operation::Intersection if a == b => a,
            Operation::Difference | Operation::SymmetricDifference if a == b => NOBODY,
            Operation::Union if a == EVERYBODY || b == EVERYBODY => EVERYBODY,
            Operation::Intersection if a == EVERYBODY => b,
            Operation::Intersection if b == EVERYBODY => a,
            Operation::Difference if b == EVERYBODY => NOBODY,
            _ => return self.work_out(kernel, operation, to, [a, b]),
        };
        self.point(to, known);
    }

    fn work_out(&mut self, kernel: Kernel, operation: Operation, to: Register, [a, b]: [usize; 2]) {
        let (block, words) = (self.give_own_block(to), self.words_in_use);
        let [out, a, b] = self.blocks.get_disjoint_mut([block, a, b]).expect("a step's registers are distinct");
        if !kernel.combine(operation, &mut out.0[..words], &a.0[..words], &b.0[..words]) {
            self.point(to, NOBODY);
        } else if is_like(&out.0[..words], &Block::FULL) {
            self.point(to, EVERYBODY);
        }
    }

    /// Points a register to a block that no other shares, and that may hold anything.
    #[inline]
    fn give_own_block(&mut self, register: Register) -> usize {
        self.point(register, NOBODY);
        let block = self.free.pop().unwrap_or_else(|| self.add_block());
        self.point(register, block);
        block
    }

    #[cold]
    fn add_block(&mut self) -> usize {
        self.blocks.push(Block::EMPTY);
        self.holders.push(0);
        self.blocks.len() - 1
    }

    #[inline]
    fn point(&mut self, register: Register, block: usize) {
        let before = std::mem::replace(&mut self.block_of[register as usize], block);
        if block == before {
            return;
        }
        if block > EVERYBODY {
            self.holders[block] += 1;
        }
        if before > EVERYBODY {
            self.holders[before] -= 1;
            if self.holders[before] == 0 {
                self.free.push(before);
            }
        }
    }
}

/// Makes `register` the union of `pieces`. If they are all empty, it returns false and leaves `register` as it was.
pub fn fill<'a>(register: &mut [u8], pieces: impl IntoIterator<Item = &'a [u8]>) -> bool {
    let mut pieces = pieces.into_iter().filter(|piece| !piece.is_empty());
    pieces.next().is_some_and(|first| {
        register[..first.len()].copy_from_slice(first);
        register[first.len()..].fill(0);
        pieces.for_each(|piece| or_into(register, piece));
        true
    })
}

/// Whether `words` are the start of `wanted`. The first one usually settles it.
#[inline]
fn is_like(words: &[u64], wanted: &Block) -> bool {
    words.first().is_none_or(|first| *first == wanted.0[0]) && *words == wanted.0[..words.len()]
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::compute::set_bits;

    fn fill_with_ones(bytes: &mut [u8]) -> bool {
        bytes.fill(u8::MAX);
        true
    }

    #[test]
    fn registers_that_share_words_behave_as_sets_of_their_own() {
        const COUNT: usize = 5;
        let (mut registers, mut random) = (Registers::new(COUNT), fastrand::Rng::with_seed(1));
        let mut sets: [BTreeSet<u16>; COUNT] = Default::default();
        registers.words_in_use = 2;
        for _ in 0..5000 {
            let mut order: [usize; COUNT] = std::array::from_fn(|at| at);
            random.shuffle(&mut order);
            let [to, a, b, ..] = order;
            let users = BTreeSet::from_iter((0..random.usize(..3)).map(|_| 40 * random.u16(..4)));
            let (is_filled, everybody) = (random.u8(..8) == 0, BTreeSet::from_iter(0..128));
            let mut combine = |operation| registers.combine(Kernel::fastest(), operation, [to, a, b].map(|it| it as _));
            sets[to] = match random.u8(..7) {
                _ if is_filled => (registers.load(to as _, fill_with_ones), everybody).1,
                0 => (combine(Operation::Union), &sets[a] | &sets[b]).1,
                1 => (combine(Operation::Intersection), &sets[a] & &sets[b]).1,
                2 => (combine(Operation::Difference), &sets[a] - &sets[b]).1,
                3 => (combine(Operation::SymmetricDifference), &sets[a] ^ &sets[b]).1,
                4 => (registers.copy(to as _, a as _), sets[a].clone()).1,
                5 => (registers.change(to as _).flip(&Vec::from_iter(users.clone())), &sets[to] ^ &users).1,
                _ => (registers.set_users(to as _, &Vec::from_iter(users.clone())), users).1,
            };
            let held = |at: usize| BTreeSet::from_iter(set_bits(registers.bytes(at as _)).map(|user| user as u16));
            assert_eq!(std::array::from_fn(held), sets);
        }
        assert!(registers.blocks.len() <= COUNT + 2);
    }
}
