//! Plain loops. Those that other kernels call are always inlined, so that each compiles them for its own vectors.

use super::{Block, Numbers, Operation, SMALL};

#[inline(always)]
pub fn combine(operation: Operation, out: &mut [u64], a: &[u64], b: &[u64]) -> bool {
    match operation {
        Operation::Union => each(out, a, b, |a, b| a | b),
        Operation::Intersection => each(out, a, b, |a, b| a & b),
        Operation::Difference => each(out, a, b, |a, b| a & !b),
        Operation::SymmetricDifference => each(out, a, b, |a, b| a ^ b),
    }
}

#[inline(always)]
fn each(out: &mut [u64], a: &[u64], b: &[u64], operation: impl Fn(u64, u64) -> u64) -> bool {
    let mut any = 0;
    for ((out, a), b) in out.iter_mut().zip(a).zip(b) {
        *out = operation(*a, *b);
        any |= *out;
    }
    any != 0
}

#[inline(always)]
pub fn count_shared(a: &[u64], b: &[u64]) -> u64 {
    count_each(a, b, |a, b| a & b)
}

#[inline(always)]
pub fn count_union(a: &[u64], b: &[u64]) -> u64 {
    count_each(a, b, |a, b| a | b)
}

#[inline(always)]
fn count_each(a: &[u64], b: &[u64], operation: impl Fn(u64, u64) -> u64) -> u64 {
    let mut count = 0;
    for (a, b) in a.iter().zip(b) {
        count += u64::from(operation(*a, *b).count_ones());
    }
    count
}

pub fn small_moments(numbers: &Numbers, users: &Block) -> Option<(i64, u64)> {
    let (mut sum, mut squares, mut sizes) = (0, 0u64, 0);
    for (numbers, users) in numbers.as_chunks::<8>().0.iter().zip(bytemuck::cast_slice::<_, u8>(&users.0)) {
        for (at, number) in numbers.iter().enumerate() {
            let number = number * i32::from(users >> (7 - at) & 1);
            sum += i64::from(number);
            squares = squares.wrapping_add(u64::from(number.unsigned_abs()).pow(2));
            sizes |= number.unsigned_abs();
        }
    }
    (sizes < SMALL).then_some((sum, squares))
}

pub fn mark_above(numbers: &Numbers, bound: i32, bitmap: &mut [u8]) {
    for (byte, numbers) in bitmap.iter_mut().zip(numbers.as_chunks::<8>().0) {
        *byte = numbers.iter().fold(0, |byte, number| byte << 1 | u8::from(*number > bound));
    }
}
