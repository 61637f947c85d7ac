//! A graph of set operations, in which equal expressions share one node and so are built once.

use rustc_hash::FxHashMap;

use crate::compute::bits::Operation;
use crate::model::IdsBelow;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(pub u32);

pub const EMPTY: Node = Node(0);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Gate {
    Empty,
    /// An index into the plan's inputs.
    Input(u32),
    /// A plane of the stored first days.
    Plane(u8),
    /// Holds everyone in the blocks of this shard, and nobody in the others. `None` holds everyone in every block.
    Shard(Option<u64>),
    Ids(IdsBelow),
    Combine(Operation, Node, Node),
    /// The size of an intersection. It is not a set, so no other gate reads it.
    Count(Node, Node),
}

/// The gates, in an order in which each comes after the gates that it reads.
pub struct Circuit {
    pub gates: Vec<Gate>,
    known: FxHashMap<Gate, Node>,
}

impl Circuit {
    pub fn new() -> Self {
        Self { gates: vec![Gate::Empty], known: FxHashMap::default() }
    }

    pub fn add(&mut self, gate: Gate) -> Node {
        *self.known.entry(gate).or_insert_with(|| {
            self.gates.push(gate);
            Node(self.gates.len() as u32 - 1)
        })
    }

    pub fn combine(&mut self, operation: Operation, a: Node, b: Node) -> Node {
        use Operation::{Difference, Intersection, SymmetricDifference, Union};
        let (a, b) = if operation == Difference { (a, b) } else { (a.max(b), a.min(b)) };
        match operation {
            Union | Intersection if a == b => a,
            Difference | SymmetricDifference if a == b => EMPTY,
            Intersection if b == EMPTY => EMPTY,
            _ if a == EMPTY || b == EMPTY => a,
            _ => self.add(Gate::Combine(operation, a, b)),
        }
    }

    pub fn or(&mut self, a: Node, b: Node) -> Node {
        self.combine(Operation::Union, a, b)
    }

    pub fn and(&mut self, a: Node, b: Node) -> Node {
        self.combine(Operation::Intersection, a, b)
    }

    pub fn minus(&mut self, a: Node, b: Node) -> Node {
        self.combine(Operation::Difference, a, b)
    }

    pub fn xor(&mut self, a: Node, b: Node) -> Node {
        self.combine(Operation::SymmetricDifference, a, b)
    }

    /// The members of `set` whose bit in `plane` is `bit`.
    pub fn select(&mut self, set: Node, plane: Node, bit: bool) -> Node {
        if bit { self.and(set, plane) } else { self.minus(set, plane) }
    }

    pub fn count(&mut self, a: Node, b: Node) -> Node {
        match a.min(b) {
            EMPTY => EMPTY,
            low => self.add(Gate::Count(a.max(b), low)),
        }
    }
}
