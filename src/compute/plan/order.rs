//! Orders a circuit's gates so that what they read is still in cache.

use super::circuit::{Gate, Node};

/// Counts are put off until they have this many different newer operands, which is as many as fit in the L1 cache
/// together.
const NEWER_OPERANDS: usize = 4;
/// At least this many counts are put off together, since fewer seldom share an older operand.
const COUNTS_TOGETHER: usize = 96;
/// A set that is the newer operand of at most this many counts has none of them put off.
const FEW_COUNTS: usize = 3;

/// A set that was built at most this many gates ago is still in cache, so its counts are not put off.
const FRESH_GATES: usize = 64;

/// Returns the order in which to run the gates. Counts are put off and then sorted by their older operand, so that each
/// such operand is brought into cache once for several counts.
pub fn running_order(gates: &[Gate]) -> Vec<usize> {
    let (mut order, mut waiting, mut newer_operands) = (Vec::with_capacity(gates.len()), Vec::new(), Vec::new());
    let release = |waiting: &mut Vec<(Node, usize)>, order: &mut Vec<usize>| {
        waiting.sort_unstable();
        order.extend(waiting.drain(..).map(|(_, at)| at));
    };
    let [mut counts_of, mut union_counts_of] = [(); 2].map(|()| vec![Vec::new(); gates.len()]);
    for (at, gate) in gates.iter().enumerate() {
        match gate {
            Gate::Count(newer, _) => counts_of[newer.0 as usize].push(at),
            Gate::CountUnion(newer, _) => union_counts_of[newer.0 as usize].push(at),
            _ => {}
        }
    }
    // A set with few counts is counted as soon as it is built. Otherwise it would keep its register until they came.
    let is_counted_at_once = |set: usize| counts_of[set].len() <= FEW_COUNTS;
    for (at, gate) in gates.iter().enumerate() {
        match *gate {
            Gate::Count(newer, _) if is_counted_at_once(newer.0 as usize) => {}
            Gate::CountUnion(..) => {}
            Gate::Count(newer, older) if at - older.0 as usize > FRESH_GATES => {
                if !newer_operands.contains(&newer) {
                    if newer_operands.len() >= NEWER_OPERANDS && waiting.len() >= COUNTS_TOGETHER {
                        release(&mut waiting, &mut order);
                        newer_operands.clear();
                    }
                    newer_operands.push(newer);
                }
                waiting.push((older, at));
            }
            _ if is_counted_at_once(at) => order.extend([at].iter().chain(&counts_of[at])),
            _ => order.push(at),
        }
        // A union is counted as soon as it can be, since its operands would keep two registers until then.
        order.extend(&union_counts_of[at]);
    }
    release(&mut waiting, &mut order);
    order
}
