//! Plain loops. They are always inlined, so that each kernel compiles them for its own vectors.

use super::Operation;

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
    let mut count = 0;
    for (a, b) in a.iter().zip(b) {
        count += u64::from((a & b).count_ones());
    }
    count
}
