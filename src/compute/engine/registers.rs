//! The sets that a program holds for one block of users.

use crate::compute::bits::{Block, Kernel, Operation};
use crate::compute::plan::Register;

pub struct Registers {
    blocks: Vec<Block>,
    /// Whether each register holds any user. An empty register is flagged here instead of being cleared, which makes
    /// sparse bitmaps nearly free.
    occupied: Vec<bool>,
    /// How many words of each register the current block fills.
    pub words_in_use: usize,
}

impl Registers {
    pub fn new(count: usize) -> Self {
        Self { blocks: vec![Block::EMPTY; count], occupied: vec![false; count], words_in_use: 0 }
    }

    pub fn is_occupied(&self, register: Register) -> bool {
        self.occupied[register as usize]
    }

    /// Register 0 really is all zeros, whereas a register that is only flagged as empty still holds old words.
    pub fn words(&self, register: Register) -> &[u64] {
        let register = if self.is_occupied(register) { register } else { 0 };
        &self.blocks[register as usize].0[..self.words_in_use]
    }

    /// They are empty if the register is.
    pub fn bytes(&self, register: Register) -> &[u8] {
        if self.is_occupied(register) { bytemuck::cast_slice(self.words(register)) } else { &[] }
    }

    /// `fill` may return false for an empty set, and leave the bytes as they were.
    pub fn load(&mut self, to: Register, fill: impl FnOnce(&mut [u8]) -> bool) {
        let words = &mut self.blocks[to as usize].0[..self.words_in_use];
        self.occupied[to as usize] = fill(bytemuck::cast_slice_mut(words)) && words.iter().any(|word| *word != 0);
    }

    /// Makes `to` a copy of `from` in which each of `users` is flipped. Register 0 gives just those users.
    pub fn flip(&mut self, to: Register, from: Register, users: impl Iterator<Item = u16>) {
        let (mut users, is_occupied) = (users.peekable(), self.is_occupied(from));
        self.occupied[to as usize] = is_occupied || users.peek().is_some();
        if !self.occupied[to as usize] {
            return;
        }
        if to != from || !is_occupied {
            let operands = [to as usize, if is_occupied { from as usize } else { 0 }];
            let [to, from] = self.blocks.get_disjoint_mut(operands).expect("a step's registers are distinct");
            to.0[..self.words_in_use].copy_from_slice(&from.0[..self.words_in_use]);
        }
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.blocks[to as usize].0);
        users.for_each(|user| bytes[usize::from(user / 8)] ^= 0x80 >> (user % 8));
    }

    pub fn combine(&mut self, kernel: Kernel, operation: Operation, [to, a, b]: [Register; 3]) {
        let (has_a, has_b, words) = (self.is_occupied(a), self.is_occupied(b), self.words_in_use);
        let may_be_occupied = match operation {
            Operation::Union | Operation::SymmetricDifference => has_a || has_b,
            Operation::Intersection => has_a && has_b,
            Operation::Difference => has_a,
        };
        self.occupied[to as usize] = may_be_occupied && {
            let operands = [to, if has_a { a } else { 0 }, if has_b { b } else { 0 }].map(|it| it as usize);
            let [to, a, b] = self.blocks.get_disjoint_mut(operands).expect("a step's registers are distinct");
            kernel.combine(operation, &mut to.0[..words], &a.0[..words], &b.0[..words])
        };
    }
}

/// Whether a register's bytes hold a user.
#[inline]
pub fn holds(bytes: &[u8], user: u16) -> bool {
    bytes.get(usize::from(user / 8)).is_some_and(|byte| byte & (0x80 >> (user % 8)) != 0)
}
