//! Bit-sliced arithmetic. Each user has a number, and each bit of those numbers is held as one set, called a plane.

use super::circuit::{Circuit, EMPTY, Gate, Node};
use crate::model::first_days::{DAY_BITS, PLANES, SEEN};
use crate::model::{Day, Span};

/// How many days of a window each user was active on, lowest bit first.
#[derive(Clone)]
pub struct Counter(Vec<Node>);

/// Makes a counter from many days, as a carry-save adder does. That takes five operations a day however many days
/// there are, and none for a run of days on which a block has nobody.
pub struct CounterBuilder {
    /// For each bit of the count, up to two sets whose users each have that much.
    columns: Vec<Vec<Node>>,
}

impl CounterBuilder {
    pub fn for_days(days: u32) -> Self {
        Self { columns: vec![Vec::new(); days.max(1).ilog2() as usize + 1] }
    }

    pub fn add(&mut self, circuit: &mut Circuit, users: Node) {
        self.add_at(circuit, 0, users);
    }

    fn add_at(&mut self, circuit: &mut Circuit, bit: usize, users: Node) {
        // No count needs more bits than the number of days does, so a carry out of the last column holds nobody.
        let Some(column) = self.columns.get_mut(bit) else { return };
        let [a, b] = column[..] else { return column.push(users) };
        let (in_one, in_both) = (circuit.xor(a, b), circuit.and(a, b));
        let carried_by_third = circuit.and(in_one, users);
        *column = vec![circuit.xor(in_one, users)];
        let carry = circuit.or(in_both, carried_by_third);
        self.add_at(circuit, bit + 1, carry);
    }

    pub fn finish(mut self, circuit: &mut Circuit) -> Counter {
        for bit in 0..self.columns.len() {
            if self.columns[bit].len() == 2 {
                self.add_at(circuit, bit, EMPTY);
            }
        }
        Counter(self.columns.iter().map(|column| column.first().copied().unwrap_or(EMPTY)).collect())
    }
}

impl Counter {
    /// Adds one for the users of `entering`, and takes one from those of `leaving`.
    pub fn slide(&mut self, circuit: &mut Circuit, entering: Node, leaving: Node) {
        let mut toggling = circuit.xor(entering, leaving);
        for plane in &mut self.0 {
            // A carry passes through a one, and a borrow through a zero.
            let passes = circuit.xor(*plane, leaving);
            *plane = circuit.xor(*plane, toggling);
            toggling = circuit.and(toggling, passes);
        }
    }

    /// Returns the users whose count equals `value`, which must be above zero and fit in the counter.
    pub fn equals(&self, circuit: &mut Circuit, value: u16) -> Node {
        let planes = self.0.iter().enumerate();
        let among = self.0[value.trailing_zeros() as usize];
        planes.fold(among, |users, (bit, plane)| circuit.select(users, *plane, value >> bit & 1 == 1))
    }

    /// Returns the users whose count is at least `value`, which must be above zero and fit in the counter.
    pub fn at_least(&self, circuit: &mut Circuit, value: u16) -> Node {
        let lowest = value.trailing_zeros() as usize;
        self.0.iter().enumerate().skip(lowest).fold(self.0[lowest], |users, (bit, plane)| match value >> bit & 1 {
            1 => circuit.and(users, *plane),
            _ => circuit.or(users, *plane),
        })
    }

    /// Returns two sets whose intersection is the users whose count has every bit of `mask` set. `mask` must not be
    /// zero.
    pub fn has_bits(&self, circuit: &mut Circuit, mask: u16) -> [Node; 2] {
        let mut halves = [None; 2];
        for (bit, plane) in self.0.iter().enumerate().filter(|(bit, _)| mask >> bit & 1 == 1) {
            let half = &mut halves[usize::from(2 * bit >= self.0.len())];
            *half = Some(half.map_or(*plane, |half| circuit.and(half, *plane)));
        }
        let [low, high] = halves;
        [low.or(high), high.or(low)].map(|half| half.unwrap_or(EMPTY))
    }
}

/// Each user's first day. A user who has never been seen is in none of the planes.
#[derive(Clone, Copy)]
pub struct FirstDays(pub [Node; PLANES]);

impl FirstDays {
    pub fn stored(circuit: &mut Circuit) -> Self {
        Self(std::array::from_fn(|plane| circuit.add(Gate::Plane(plane as u8))))
    }

    /// Works out each user's first day among `days`, which must be in ascending order.
    pub fn among(circuit: &mut Circuit, days: &[(Day, Node)]) -> Self {
        let mut planes = [EMPTY; PLANES];
        for (at, (day, active)) in days.iter().enumerate() {
            planes[SEEN] = circuit.or(planes[SEEN], *active);
            // Everyone seen so far has the bits flipped in which this day's number differs from the next one's, with
            // zero after the last day. For each user, the flips from their first day onwards add up to that day's
            // number.
            let toggles = day.number() ^ days.get(at + 1).map_or(0, |(next, _)| next.number());
            for bit in (0..DAY_BITS).filter(|bit| toggles >> bit & 1 == 1) {
                planes[bit] = circuit.xor(planes[bit], planes[SEEN]);
            }
        }
        Self(planes)
    }

    /// Returns the earlier of each user's two first days, and the users for whom `other` has the earlier or the only
    /// one.
    pub fn minimum(self, circuit: &mut Circuit, other: Self) -> (Self, Node) {
        let (mut own, other) = (self.0, other.0);
        if other[SEEN] == EMPTY {
            return (self, EMPTY);
        }
        let mut earlier = EMPTY;
        for bit in 0..DAY_BITS {
            let differs = circuit.xor(own[bit], other[bit]);
            let (decided_here, decided_below) = (circuit.and(differs, own[bit]), circuit.minus(earlier, differs));
            earlier = circuit.or(decided_here, decided_below);
        }
        let later_or_same = circuit.minus(own[SEEN], earlier);
        let moved = circuit.minus(other[SEEN], later_or_same);
        for bit in 0..DAY_BITS {
            let differs = circuit.xor(own[bit], other[bit]);
            let flips = circuit.and(differs, moved);
            own[bit] = circuit.xor(own[bit], flips);
        }
        own[SEEN] = circuit.or(own[SEEN], other[SEEN]);
        (Self(own), moved)
    }

    /// The users outside `excluded` whose first day is in `span`.
    pub fn within(self, circuit: &mut Circuit, span: Span, excluded: Node) -> Node {
        let counted = circuit.minus(self.0[SEEN], excluded);
        let mut pieces = Vec::new();
        self.descend(circuit, span, counted, 0, DAY_BITS, &mut pieces);
        // The pieces are joined earliest first, so that spans with the same start share all but their last few unions.
        pieces.into_iter().fold(EMPTY, |users, piece| circuit.or(users, piece))
    }

    /// Adds to `pieces` those of `users` whose first day is in `span`. `users` are everyone whose day number is at
    /// least `low` and below `low + 2^bits`.
    fn descend(self, circuit: &mut Circuit, span: Span, users: Node, low: i32, bits: usize, pieces: &mut Vec<Node>) {
        let (first, last, high) = (span.first.number(), span.last.number(), low + (1 << bits) - 1);
        if last < first || last < low || high < first {
            return;
        }
        if first <= low && high <= last {
            return pieces.push(users);
        }
        let bit = bits - 1;
        for set in [false, true] {
            let half = circuit.select(users, self.0[bit], set);
            self.descend(circuit, span, half, low + (i32::from(set) << bit), bit, pieces);
        }
    }
}
