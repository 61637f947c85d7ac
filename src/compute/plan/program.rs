//! Compiles a circuit to a list of steps. It uses as few registers as it can, so that they stay in cache.

use super::circuit::{EMPTY, Gate, Node};
use crate::compute::bits::Operation;
use crate::model::IdsBelow;

/// Counts are put off until they have this many different newer operands, which is as many as fit in the L1 cache
/// together.
const NEWER_OPERANDS: usize = 4;
/// At least this many counts are put off together, since fewer seldom share an older operand.
const COUNTS_TOGETHER: usize = 96;

/// A set that was built at most this many gates ago is still in cache, so its counts are not put off.
const FRESH_GATES: usize = 64;

/// Register 0 is always empty, and a step never writes a register that it reads.
pub type Register = u32;

#[derive(Debug, Clone, Copy, Hash)]
pub enum Step {
    Input {
        to: Register,
        input: u32,
    },
    Plane {
        to: Register,
        plane: u8,
    },
    Shard {
        to: Register,
        shard: Option<u64>,
    },
    Ids {
        to: Register,
        ids: IdsBelow,
    },
    Combine {
        operation: Operation,
        to: Register,
        a: Register,
        b: Register,
    },
    Count {
        slot: u32,
        a: Register,
        b: Register,
    },
    /// Four counts that have `b` in common, into four slots from `slot` on.
    CountFour {
        slot: u32,
        a: [Register; 4],
        b: Register,
    },
}

#[derive(Debug, Hash)]
pub struct Program {
    pub steps: Vec<Step>,
    pub registers: usize,
    /// Slot 0 is always zero.
    pub slots: usize,
    /// For each node, the slot that holds its count or the register that holds its set.
    places: Vec<u32>,
}

impl Program {
    /// Leaves out the gates that feed neither a count nor one of `kept`.
    pub fn new(gates: &[Gate], kept: &[Node]) -> Self {
        const UNUSED: usize = 0;
        let order = running_order(gates);
        let mut last_use = vec![UNUSED; gates.len()];
        kept.iter().for_each(|node| last_use[node.0 as usize] = usize::MAX);
        for (time, &at) in order.iter().enumerate().rev() {
            if matches!(gates[at], Gate::Count(..)) {
                last_use[at] = time;
            }
            if last_use[at] != UNUSED {
                operands(gates[at]).for_each(|operand| last_use[operand] = last_use[operand].max(time));
            }
        }

        let mut program = Self { steps: Vec::new(), registers: 1, slots: 1, places: vec![0; gates.len()] };
        let mut free = Vec::new();
        for (time, &at) in order.iter().enumerate().filter(|(_, at)| last_use[**at] != UNUSED) {
            let gate = &gates[at];
            let to = match gate {
                Gate::Empty => continue,
                Gate::Count(..) => next(&mut program.slots),
                _ => free.pop().unwrap_or_else(|| next(&mut program.registers)),
            };
            program.places[at] = to;
            program.steps.extend(match *gate {
                Gate::Empty => None,
                Gate::Input(input) => Some(Step::Input { to, input }),
                Gate::Plane(plane) => Some(Step::Plane { to, plane }),
                Gate::Ids(ids) => Some(Step::Ids { to, ids }),
                Gate::Shard(shard) => Some(Step::Shard { to, shard }),
                Gate::Combine(operation, a, b) => {
                    Some(Step::Combine { operation, to, a: program.place(a), b: program.place(b) })
                }
                Gate::Count(a, b) => Some(Step::Count { slot: to, a: program.place(a), b: program.place(b) }),
            });
            program.join_counts();
            free.extend(operands(*gate).filter(|operand| last_use[*operand] == time).map(|done| program.places[done]));
        }
        program
    }

    fn join_counts(&mut self) {
        let count = |step: Step| if let Step::Count { slot, a, b } = step { Some((slot, a, b)) } else { None };
        if let Some([Some(first), Some(second), Some(third), Some(fourth)]) =
            self.steps.last_chunk().map(|last| last.map(count))
            && [second, third, fourth].iter().all(|(.., b)| *b == first.2)
        {
            self.steps.truncate(self.steps.len() - 4);
            self.steps.push(Step::CountFour {
                slot: first.0,
                a: [first, second, third, fourth].map(|it| it.1),
                b: first.2,
            });
        }
    }

    pub(super) fn place(&self, node: Node) -> u32 {
        self.places[node.0 as usize]
    }
}

/// Returns the order in which to run the gates. Counts are put off and then sorted by their older operand, so that each
/// such operand is brought into cache once for several counts.
fn running_order(gates: &[Gate]) -> Vec<usize> {
    let (mut order, mut waiting, mut newer_operands) = (Vec::with_capacity(gates.len()), Vec::new(), Vec::new());
    let release = |waiting: &mut Vec<(Node, usize)>, order: &mut Vec<usize>| {
        waiting.sort_unstable();
        order.extend(waiting.drain(..).map(|(_, at)| at));
    };
    for (at, gate) in gates.iter().enumerate() {
        match *gate {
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
            _ => order.push(at),
        }
    }
    release(&mut waiting, &mut order);
    order
}

fn next(count: &mut usize) -> u32 {
    *count += 1;
    *count as u32 - 1
}

/// The distinct gates that `gate` reads.
fn operands(gate: Gate) -> impl Iterator<Item = usize> {
    let pair = match gate {
        Gate::Combine(_, a, b) | Gate::Count(a, b) => [a, if a == b { EMPTY } else { b }],
        _ => [EMPTY; 2],
    };
    pair.into_iter().filter(|node| *node != EMPTY).map(|node| node.0 as usize)
}
