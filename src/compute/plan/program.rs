//! Compiles a circuit to a list of steps. It uses as few registers as it can, so that they stay in cache.

use super::circuit::{EMPTY, Gate, Node, Sequence, Totals};
use super::moments;
use super::order::running_order;
use crate::compute::bits::Operation;
use crate::model::IdsBelow;

/// Register 0 is always empty, and no step but a flip writes a register that it reads.
pub type Register = u32;

/// An index into the lists of entries, which are kept apart from the registers.
pub type List = u32;

#[derive(Debug, Clone, Hash)]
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
    CountUnion {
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
    OnEntries(Box<EntryStep>),
}

/// A step that reads entries. Each does what the gate of the same name describes.
#[derive(Debug, Clone, Hash)]
pub enum EntryStep {
    Totals { to: List, totals: Totals<Register> },
    AtLeast { to: Register, totals: List, least: i64 },
    Moments { slot: u32, totals: List, users: Register },
    Sum { slot: u32, totals: Totals<Register>, users: Register },
    Changes { to: List, inputs: std::ops::Range<u32> },
    Flip { to: Register, set: Register, changes: List, code: i64 },
    Sequence { to: Register, sequence: Sequence<Register> },
}

impl Step {
    /// The indexes of the inputs that it reads.
    pub fn inputs(&self) -> Vec<u32> {
        match self {
            Self::Input { input, .. } => vec![*input],
            Self::OnEntries(step) => match &**step {
                EntryStep::Totals { totals, .. } | EntryStep::Sum { totals, .. } => {
                    totals.terms.iter().map(|(input, _)| *input).collect()
                }
                EntryStep::Changes { inputs, .. } => inputs.clone().collect(),
                EntryStep::Sequence { sequence, .. } => sequence.times.iter().flatten().copied().collect(),
                _ => Vec::new(),
            },
            _ => Vec::new(),
        }
    }
}

#[derive(Debug, Hash)]
pub struct Program {
    pub steps: Vec<Step>,
    pub registers: usize,
    pub lists: usize,
    /// Slot 0 is always zero.
    pub slots: usize,
    /// For each node, the slot that holds its count, or the register or list that holds it.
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
            if matches!(gates[at], Gate::Count(..) | Gate::CountUnion(..) | Gate::Moments { .. } | Gate::Sum { .. }) {
                last_use[at] = time;
            }
            if last_use[at] != UNUSED {
                gates[at].for_each_operand(|Node(it)| last_use[it as usize] = last_use[it as usize].max(time));
            }
        }

        let mut program = Self { steps: Vec::new(), registers: 1, lists: 0, slots: 1, places: vec![0; gates.len()] };
        let (mut free_registers, mut free_lists) = (Vec::new(), Vec::new());
        for (time, at) in order.into_iter().enumerate() {
            let gate = &gates[at];
            let to = match gate {
                _ if last_use[at] == UNUSED => continue,
                Gate::Empty => continue,
                Gate::Count(..) | Gate::CountUnion(..) => take(&mut program.slots, 1),
                Gate::Moments { .. } | Gate::Sum { .. } => take(&mut program.slots, moments::SLOTS),
                // A day changes few users of a property, so copying the rest would be most of the work.
                Gate::Flip { set, .. } if *set != EMPTY && last_use[set.0 as usize] == time => {
                    last_use[set.0 as usize] = UNUSED;
                    program.place(*set)
                }
                _ if gate.is_list() => free_lists.pop().unwrap_or_else(|| take(&mut program.lists, 1)),
                _ => free_registers.pop().unwrap_or_else(|| take(&mut program.registers, 1)),
            };
            program.places[at] = to;
            program.steps.extend(program.step(gate, to));
            program.join_counts();
            gate.for_each_operand(|operand| {
                if operand != EMPTY && last_use[operand.0 as usize] == time {
                    // An operand that the gate names twice must be freed once.
                    last_use[operand.0 as usize] = UNUSED;
                    let free = if gates[operand.0 as usize].is_list() { &mut free_lists } else { &mut free_registers };
                    free.push(program.place(operand));
                }
            });
        }
        program
    }

    /// The step that works a gate out into the place `to`.
    fn step(&self, gate: &Gate, to: u32) -> Option<Step> {
        let place = |node| self.place(node);
        let on_entries = |step| Step::OnEntries(Box::new(step));
        Some(match *gate {
            Gate::Empty => return None,
            Gate::Input(input) => Step::Input { to, input },
            Gate::Plane(plane) => Step::Plane { to, plane },
            Gate::Ids(ids) => Step::Ids { to, ids },
            Gate::Shard(shard) => Step::Shard { to, shard },
            Gate::Combine(operation, a, b) => Step::Combine { operation, to, a: place(a), b: place(b) },
            Gate::Count(a, b) => Step::Count { slot: to, a: place(a), b: place(b) },
            Gate::CountUnion(a, b) => Step::CountUnion { slot: to, a: place(a), b: place(b) },
            Gate::Totals(ref totals) => on_entries(EntryStep::Totals { to, totals: totals.map(place) }),
            Gate::AtLeast(totals, least) => on_entries(EntryStep::AtLeast { to, totals: place(totals), least }),
            Gate::Moments { totals, users } => {
                on_entries(EntryStep::Moments { slot: to, totals: place(totals), users: place(users) })
            }
            Gate::Sum { ref totals, users } => {
                on_entries(EntryStep::Sum { slot: to, totals: totals.map(place), users: place(users) })
            }
            Gate::Changes { first, end } => on_entries(EntryStep::Changes { to, inputs: first..end }),
            Gate::Flip { set, changes, code } => {
                on_entries(EntryStep::Flip { to, set: place(set), changes: place(changes), code })
            }
            Gate::Sequence(ref sequence) => on_entries(EntryStep::Sequence { to, sequence: sequence.map(place) }),
        })
    }

    fn join_counts(&mut self) {
        let count = |step: &Step| if let Step::Count { slot, a, b } = *step { Some((slot, a, b)) } else { None };
        if let Some([Some(first), Some(second), Some(third), Some(fourth)]) =
            self.steps.last_chunk().map(|last| last.each_ref().map(count))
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

/// Takes `more` places after the `count` that are taken, and returns the first of them.
fn take(count: &mut usize, more: usize) -> u32 {
    *count += more;
    (*count - more) as u32
}
