//! A graph of set operations, in which equal expressions share one node and so are built once.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::compute::bits::Operation;
use crate::model::{IdsBelow, Order};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Node(pub u32);

pub const EMPTY: Node = Node(0);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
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
    /// The same for a union.
    CountUnion(Node, Node),
    /// Each user's sum. It is a list of entries, and not a set.
    Totals(Arc<Totals<Node>>),
    /// The users whose total in a list is at least this much.
    AtLeast(Node, i64),
    /// What the totals in a list come to over the users of a set. Like a count, no other gate reads it.
    Moments {
        totals: Node,
        users: Node,
    },
    /// As `Moments`, without the squares. That needs no total for each user, so the entries are added up as they are.
    Sum {
        totals: Arc<Totals<Node>>,
        users: Node,
    },
    /// The entries of the inputs from `first` up to `end`, as one list.
    Changes {
        first: u32,
        end: u32,
    },
    /// A set with each user flipped for whom a list of changes has this code.
    Flip {
        set: Node,
        changes: Node,
        code: i64,
    },
    /// The users who took some steps in order within one day.
    Sequence(Arc<Sequence<Node>>),
}

/// What to add up for each user. `S` stands for a set: a node in a circuit, and a register in a program.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Totals<S> {
    /// Each is an index into the plan's inputs, and the users for whom that input adds. `None` is everyone.
    pub terms: Vec<(u32, Option<S>)>,
    /// The decimals of the totals, or `None` to count entries whatever their values.
    pub decimals: Option<u8>,
}

/// Steps to be taken within one day. `S` is as for `Totals`.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Sequence<S> {
    /// The users who are in every step, in whatever order.
    pub candidates: S,
    /// For each event, the input that has its times, if they are known.
    pub times: Vec<Option<u32>>,
    /// For each step, the ways to take it: the users of each way, and an index into `times` if it uses up an event.
    pub steps: Vec<Vec<(S, Option<usize>)>>,
    pub order: Order,
}

impl<S: Copy> Totals<S> {
    fn sets(&self) -> impl Iterator<Item = S> {
        self.terms.iter().filter_map(|(_, users)| *users)
    }

    pub fn map<T>(&self, change: impl Fn(S) -> T) -> Totals<T> {
        let terms = self.terms.iter().map(|(input, users)| (*input, users.map(&change))).collect();
        Totals { terms, decimals: self.decimals }
    }
}

impl<S: Copy> Sequence<S> {
    pub fn map<T>(&self, change: impl Fn(S) -> T) -> Sequence<T> {
        let ways = |ways: &Vec<(S, _)>| ways.iter().map(|(users, event)| (change(*users), *event)).collect();
        let steps = self.steps.iter().map(ways).collect();
        Sequence { candidates: change(self.candidates), times: self.times.clone(), steps, order: self.order }
    }
}

impl Gate {
    /// Visits each gate that this one reads, perhaps more than once.
    pub fn for_each_operand(&self, mut visit: impl FnMut(Node)) {
        match self {
            Self::Combine(_, a, b)
            | Self::Count(a, b)
            | Self::CountUnion(a, b)
            | Self::Moments { totals: a, users: b }
            | Self::Flip { set: a, changes: b, .. } => [*a, *b].into_iter().for_each(visit),
            Self::AtLeast(totals, _) => visit(*totals),
            Self::Totals(totals) => totals.sets().for_each(visit),
            Self::Sum { totals, users } => totals.sets().chain([*users]).for_each(visit),
            Self::Sequence(sequence) => {
                visit(sequence.candidates);
                sequence.steps.iter().flatten().for_each(|(users, _)| visit(*users));
            }
            Self::Empty | Self::Input(_) | Self::Plane(_) | Self::Shard(_) | Self::Ids(_) | Self::Changes { .. } => {}
        }
    }

    pub fn is_list(&self) -> bool {
        matches!(self, Self::Totals(_) | Self::Changes { .. })
    }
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
        *self.known.entry(gate).or_insert_with_key(|gate| {
            self.gates.push(gate.clone());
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

    /// The size of an intersection. A union that is only counted, as a rolling window is, need not be built.
    pub fn count(&mut self, a: Node, b: Node) -> Node {
        match self.gates[a.0 as usize] {
            _ if a.min(b) == EMPTY => EMPTY,
            Gate::Combine(Operation::Union, first, second) if a == b => self.add(Gate::CountUnion(first, second)),
            _ => self.add(Gate::Count(a.max(b), a.min(b))),
        }
    }
}
