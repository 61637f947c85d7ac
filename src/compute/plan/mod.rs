//! Turns the counts that a batch of days needs into one program, in which each bitmap is loaded once and
//! each set is built once.

mod circuit;
mod funnel;
mod moments;
mod order;
mod program;
mod properties;
mod sets;
mod sliced;
mod sums;
mod unions;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use self::circuit::{EMPTY, Gate, Node};
pub use self::circuit::{Sequence, Totals};
pub use self::moments::BlockMoments;
pub use self::program::{EntryStep, List, Program, Register, Step};
use self::sets::Sets;
use self::sliced::FirstDays;
use crate::compute::source::Listing;
use crate::model::first_days::PLANES;
use crate::model::{Day, Error, Input, Job, Measure, Moments, Result, Set, Span, Sum, Times};

/// A handle to one of a plan's counts. `Plan::count` gives its value once the plan has run.
#[derive(Debug, Clone, Copy)]
pub struct Ticket(Origin);

/// A handle to one of a plan's sums. `Plan::moments` gives its value once the plan has run.
#[derive(Debug, Clone, Copy)]
pub struct SumTicket {
    node: Node,
    decimals: u8,
    is_by_user: bool,
}

#[derive(Debug, Clone, Copy)]
enum Origin {
    Direct(Node),
    /// It needs no counting.
    Known(u64),
    /// One bar of a histogram.
    Bar {
        histogram: usize,
        days: u16,
    },
}

/// The counts from which a histogram's bars are worked out. Entry `n - 1` counts the users whose number of active days
/// has every bit of `n` set. These counts need a quarter of the sets that counting each bar would, and
/// inclusion-exclusion turns them into the bars.
type Histogram = Vec<Node>;

/// What the plan produces for each block, apart from its counts.
#[derive(Debug, Clone)]
pub enum Product {
    Nothing,
    /// The block's updated first days. They are produced only if `moved` holds a user whose first day has changed.
    FirstDays {
        moved: Register,
        planes: [Register; PLANES],
    },
    /// The block of each of these sets, one after another and all of one length. Nothing is produced if all of them are
    /// empty.
    Members(Vec<Register>),
    /// A section of entries for each of these sets that has users in the block. Where a stored section has its block's
    /// index, this one has the set's. Each user's value is their total in the set's list, or else 0.
    Entries(Vec<(Register, Option<List>)>),
}

pub struct Plan {
    pub inputs: Vec<Input>,
    pub program: Program,
    pub product: Product,
    histograms: Vec<Histogram>,
}

impl Plan {
    pub fn count(&self, counts: &[u64], ticket: Ticket) -> u64 {
        let count = |node| counts[self.program.place(node) as usize];
        let (histogram, days) = match ticket.0 {
            Origin::Direct(node) => return count(node),
            Origin::Known(users) => return users,
            Origin::Bar { histogram, days } => (&self.histograms[histogram], days),
        };
        let supersets = (1u16..).zip(histogram).filter(|(mask, _)| mask & days == days);
        supersets.fold(0, |sum, (mask, node)| match (mask ^ days).count_ones() % 2 {
            0 => sum.wrapping_add(count(*node)),
            _ => sum.wrapping_sub(count(*node)),
        })
    }

    pub fn moments(&self, counts: &[u64], SumTicket { node, decimals, is_by_user }: SumTicket) -> Result<Moments> {
        let slots = match node {
            EMPTY => &[0; moments::SLOTS],
            node => &counts[self.program.place(node) as usize..],
        };
        let moments = moments::read(slots, decimals);
        let moments = moments.ok_or_else(|| Error::invalid("a sum overflows: it has more than 28 digits"))?;
        Ok(if is_by_user { moments } else { Moments { sum_of_squares: f64::NAN, ..moments } })
    }

    /// The indexes of the inputs that it reads, each once.
    pub fn loaded(&self) -> impl Iterator<Item = usize> {
        let mut is_loaded = vec![false; self.inputs.len()];
        self.program.steps.iter().flat_map(Step::inputs).for_each(|input| is_loaded[input as usize] = true);
        is_loaded.into_iter().positions(|is_loaded| is_loaded)
    }

    /// How many bitmaps its product has.
    pub fn kept_sets(&self) -> usize {
        match &self.product {
            Product::Members(sets) => sets.len(),
            Product::Entries(sets) => sets.len(),
            Product::Nothing | Product::FirstDays { .. } => 0,
        }
    }

    pub fn reads_first_days(&self) -> bool {
        self.program.steps.iter().any(|step| matches!(step, Step::Plane { .. }))
    }
}

pub struct Planner<'a> {
    sets: Sets<'a>,
    histograms: Vec<Histogram>,
    histogram_of: FxHashMap<(Set, Span), usize>,
    kept: Vec<Node>,
    /// The number of users in each input for which history has it.
    known_users: FxHashMap<Input, u64>,
}

impl<'a> Planner<'a> {
    /// An input that is not among `inputs` counts as empty. The plan's first days are the stored ones, updated with the
    /// activity of the `recent` days, which must be in ascending order.
    pub fn new(job: &'a Job, inputs: Vec<Input>, recent: Vec<Day>) -> Self {
        let (histograms, histogram_of, kept, known_users) = Default::default();
        Self { sets: Sets::new(job, inputs, recent), histograms, histogram_of, kept, known_users }
    }

    pub fn count(&mut self, set: &Set, date: Day) -> Ticket {
        if let Set::Over(set, days, Times::Exactly(bar)) = set {
            return Ticket(Origin::Bar { histogram: self.histogram(set, days.on(date)), days: *bar });
        }
        let first_new = Node(self.sets.circuit.gates.len() as u32);
        let [a, b] = self.sets.pair(set, date);
        // An input that nothing has needed yet is counted all the same, since reading it is what finds any damage.
        if let Gate::Input(at) = self.sets.circuit.gates[a.0 as usize]
            && (a == b && a < first_new)
            && let Some(users) = self.known_users.get(&self.sets.inputs[at as usize])
        {
            return Ticket(Origin::Known(*users));
        }
        Ticket(Origin::Direct(self.sets.circuit.count(a, b)))
    }

    /// Adds up the sums of the users of a set.
    pub fn sum(&mut self, sum: &Sum, users: &Set, date: Day) -> SumTicket {
        let decimals = self.sets.job.decimals_of(sum.quantity);
        SumTicket { node: self.sets.moments(sum, users, date), decimals, is_by_user: sum.is_by_user }
    }

    /// Counts the users of an input, including those in `exclude`.
    pub fn count_raw(&mut self, input: Input, listing: &Listing) -> Ticket {
        if let Some(contents) = listing.contents {
            self.known_users.insert(input, contents.users);
            return Ticket(Origin::Known(contents.users));
        }
        let raw = self.sets.input(input);
        Ticket(Origin::Direct(self.sets.circuit.count(raw, raw)))
    }

    /// Makes the plan produce the members of a set. Sets are produced in the order of these calls.
    pub fn keep(&mut self, set: &Set, date: Day) {
        self.kept.push(self.sets.whole(set, date));
    }

    /// Returns how many gates and cached sets the planner holds so far, as a measure of its memory.
    pub fn size(&self) -> usize {
        self.sets.size()
    }

    pub fn finish(mut self) -> Plan {
        let kept = std::mem::take(&mut self.kept);
        self.into_plan(&kept, |program| match kept.is_empty() {
            true => Product::Nothing,
            false => Product::Members(kept.iter().map(|set| program.place(*set)).collect()),
        })
    }

    /// Returns a plan that produces the users of each measure, each with their own sum.
    pub fn finish_with_entries(mut self, measures: &[Measure]) -> Plan {
        let nodes_of = |Measure { date, users, sum, .. }: &Measure| {
            (self.sets.whole(users, *date), sum.as_ref().and_then(|sum| self.sets.totals(sum, *date)))
        };
        let nodes = measures.iter().map(nodes_of).collect_vec();
        let kept = nodes.iter().flat_map(|(users, totals)| [*users].into_iter().chain(*totals)).collect_vec();
        self.into_plan(&kept, |program| {
            let place = |node| program.place(node);
            Product::Entries(nodes.iter().map(|(users, totals)| (place(*users), totals.map(place))).collect())
        })
    }

    /// Returns a plan that also produces the blocks of first days that have changed.
    pub fn finish_with_first_days(mut self) -> Plan {
        let (FirstDays(planes), moved) = self.sets.first_days();
        self.into_plan(&[&planes[..], &[moved]].concat(), |program| Product::FirstDays {
            moved: program.place(moved),
            planes: planes.map(|plane| program.place(plane)),
        })
    }

    fn into_plan(self, kept: &[Node], product: impl FnOnce(&Program) -> Product) -> Plan {
        let program = Program::new(&self.sets.circuit.gates, kept);
        Plan { inputs: self.sets.inputs, product: product(&program), program, histograms: self.histograms }
    }

    fn histogram(&mut self, set: &Set, span: Span) -> usize {
        let key = (set.clone(), span);
        if let Some(at) = self.histogram_of.get(&key) {
            return *at;
        }
        let (counter, undated) = self.sets.counter(set, span);
        let circuit = &mut self.sets.circuit;
        let count = |mask| {
            let [a, b] = counter.has_bits(circuit, mask);
            let a = undated.map_or(a, |undated| circuit.and(a, undated));
            circuit.count(a, b)
        };
        self.histograms.push((1..=span.len() as u16).map(count).collect());
        self.histogram_of.insert(key, self.histograms.len() - 1);
        self.histograms.len() - 1
    }
}

#[cfg(test)]
mod tests;
