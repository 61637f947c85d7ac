//! Turns the counts that a batch of days needs into one program, in which each bitmap is loaded once and
//! each set is built once.

mod circuit;
mod program;
mod sliced;

use rustc_hash::FxHashMap;

use self::circuit::{Circuit, EMPTY, Gate, Node};
pub use self::program::{Program, Register, Step};
use self::sliced::{Counter, FirstDays};
use crate::compute::bits::Operation;
use crate::model::calendar::{Day, Span};
use crate::model::first_days::PLANES;
use crate::model::job::{Family, Input, Job};
use crate::model::metric::{Count, Set};

/// Stands for one count of a plan.
#[derive(Debug, Clone, Copy)]
pub struct Ticket(Origin);

#[derive(Debug, Clone, Copy)]
enum Origin {
    Direct(Node),
    /// One bar of a histogram.
    Bar {
        histogram: usize,
        days: u16,
    },
}

/// For each number of days from 1, the count of the users whose own number has at least its bits. These take
/// a quarter of the sets that the bars would, and give the bars by inclusion and exclusion.
type Histogram = Vec<Node>;

/// What folding a block gives, beside counts.
#[derive(Debug, Clone, Copy)]
pub enum Product {
    Nothing,
    /// The block's first days, if `moved` holds anyone.
    FirstDays {
        moved: Register,
        planes: [Register; PLANES],
    },
    Members(Register),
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
            Origin::Bar { histogram, days } => (&self.histograms[histogram], days),
        };
        let supersets = (1u16..).zip(histogram).filter(|(mask, _)| mask & days == days);
        supersets.fold(0, |sum, (mask, node)| match (mask ^ days).count_ones() % 2 {
            0 => sum.wrapping_add(count(*node)),
            _ => sum.wrapping_sub(count(*node)),
        })
    }

    pub fn reads_first_days(&self) -> bool {
        self.program.steps.iter().any(|step| matches!(step, Step::Plane { .. }))
    }
}

/// A set for each day: activity or a named cohort, within a segment or not.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Series {
    family: Family,
    segment: Option<usize>,
}

pub struct Planner<'a> {
    job: &'a Job,
    /// In ascending order. Any other input is empty.
    inputs: Vec<Input>,
    circuit: Circuit,
    /// The first days after this batch, and the users whose day it moved.
    first_days: Option<(FirstDays, Node)>,
    sets: FxHashMap<(Option<usize>, Set), [Node; 2]>,
    counters: FxHashMap<(Series, Span), Counter>,
    histograms: Vec<Histogram>,
    histogram_of: FxHashMap<(Series, Span), usize>,
}

impl<'a> Planner<'a> {
    pub fn new(job: &'a Job, mut inputs: Vec<Input>) -> Self {
        inputs.sort_unstable();
        let (sets, counters, histograms, histogram_of) = Default::default();
        Self { job, inputs, circuit: Circuit::new(), first_days: None, sets, counters, histograms, histogram_of }
    }

    pub fn count(&mut self, segment: Option<usize>, count: &Count) -> Ticket {
        if let (Set::ActiveOnExactly(span, days @ 1..), [], []) = (count.start, &count.also_in[..], &count.not_in[..]) {
            let histogram = self.histogram(Series { family: Family::Activity, segment }, span);
            return Ticket(Origin::Bar { histogram, days });
        }
        let [a, b] = self.factors(segment, count);
        Ticket(Origin::Direct(self.circuit.count(a, b)))
    }

    /// The users of a day before `exclude`.
    pub fn count_raw(&mut self, day: Day) -> Ticket {
        let raw = self.input(Input::activity(day));
        Ticket(Origin::Direct(self.circuit.count(raw, raw)))
    }

    /// A plan that also brings first days up to date, if the job keeps them.
    pub fn finish(mut self) -> Plan {
        if !self.job.metrics.need_first_days() {
            return self.into_plan(&[], |_| Product::Nothing);
        }
        let (FirstDays(planes), moved) = self.first_days();
        self.into_plan(&[&planes[..], &[moved]].concat(), |program| Product::FirstDays {
            moved: program.place(moved),
            planes: planes.map(|plane| program.place(plane)),
        })
    }

    /// A plan that gives the users behind a count.
    pub fn finish_with_members(mut self, segment: Option<usize>, count: &Count) -> Plan {
        let [a, b] = self.factors(segment, count);
        let members = self.circuit.and(a, b);
        self.into_plan(&[members], |program| Product::Members(program.place(members)))
    }

    fn into_plan(self, kept: &[Node], product: impl FnOnce(&Program) -> Product) -> Plan {
        let program = Program::new(&self.circuit.gates, kept);
        Plan { inputs: self.inputs, product: product(&program), program, histograms: self.histograms }
    }

    /// Two sets whose intersection is the count's users. Counting it builds nothing.
    fn factors(&mut self, segment: Option<usize>, count: &Count) -> [Node; 2] {
        let [mut a, mut b] = self.set(segment, count.start);
        for set in &count.not_in {
            let ([c, d], own) = (self.set(segment, *set), self.circuit.and(a, b));
            let other = self.circuit.and(c, d);
            a = self.circuit.minus(own, other);
            b = a;
        }
        for set in &count.also_in {
            let [c, d] = self.set(segment, *set);
            (a, b) = (self.circuit.and(a, b), self.circuit.and(c, d));
        }
        [a, b]
    }

    fn set(&mut self, segment: Option<usize>, set: Set) -> [Node; 2] {
        if let Some(factors) = self.sets.get(&(segment, set)) {
            return *factors;
        }
        let activity = Series { family: Family::Activity, segment };
        let since = self.job.since;
        let factors = match set {
            Set::ActiveOnAny(span) => [self.any_day(activity, span); 2],
            Set::ActiveOnEach(span) => self.halves(activity, Operation::Intersection, span),
            Set::ActiveOnExactly(span, days) => {
                let [active, _] = self.set(segment, Set::ActiveOnAny(span));
                [self.counter(activity, span).equals(&mut self.circuit, active, days); 2]
            }
            Set::InCohort(at, span) => [self.any_day(Series { family: Family::Cohort(at), segment }, span); 2],
            // A user seen before a `since` that has moved is not new again.
            Set::FirstSeenIn(span) => [self.first_seen(Span::new(span.first.max(since), span.last)); 2],
            Set::FirstSeenBefore(day) => [self.first_seen(Span::new(Day::MIN, day.max(since) - 1)); 2],
        };
        self.sets.insert((segment, set), factors);
        factors
    }

    fn input(&mut self, input: Input) -> Node {
        self.inputs.binary_search(&input).map_or(EMPTY, |at| self.circuit.add(Gate::Input(at as u32)))
    }

    fn on(&mut self, series: Series, day: Day) -> Node {
        // A day that is not read counts as empty for cohorts too.
        if self.inputs.binary_search(&Input::activity(day)).is_err() {
            return EMPTY;
        }
        let (raw, excluded) = (self.input(self.job.input(series.family, day)), self.input(Input::EXCLUDE));
        let counted = self.circuit.minus(raw, excluded);
        let Some(segment) = series.segment else { return counted };
        let segment = self.input(self.job.input(Family::Segment(segment), day));
        self.circuit.and(counted, segment)
    }

    fn any_day(&mut self, series: Series, span: Span) -> Node {
        let [before, after] = self.halves(series, Operation::Union, span);
        self.circuit.or(before, after)
    }

    /// Windows of one width are cut at its multiples and built outwards from the cut, so neighbours share
    /// their chains and each costs three operations however wide it is.
    fn halves(&mut self, series: Series, operation: Operation, span: Span) -> [Node; 2] {
        let cut = span.last - span.last.number().rem_euclid(span.len());
        let mut chain = |days: &mut dyn Iterator<Item = Day>| {
            let first = self.on(series, days.next()?);
            Some(days.fold(first, |chain, day| {
                let set = self.on(series, day);
                self.circuit.combine(operation, chain, set)
            }))
        };
        let before = chain(&mut Span::new(span.first, cut - 1).days().rev());
        let after = chain(&mut Span::new(cut, span.last).days()).unwrap_or(EMPTY);
        [before.unwrap_or(after), after]
    }

    fn histogram(&mut self, series: Series, span: Span) -> usize {
        if let Some(at) = self.histogram_of.get(&(series, span)) {
            return *at;
        }
        let counter = self.counter(series, span);
        let count = |mask| {
            let [a, b] = counter.has_bits(&mut self.circuit, mask);
            self.circuit.count(a, b)
        };
        self.histograms.push((1..=span.len() as u16).map(count).collect());
        self.histogram_of.insert((series, span), self.histograms.len() - 1);
        self.histograms.len() - 1
    }

    fn counter(&mut self, series: Series, span: Span) -> Counter {
        if let Some(counter) = self.counters.get(&(series, span)) {
            return counter.clone();
        }
        let (mut counter, entering, leaving) =
            match self.counters.get(&(series, Span::new(span.first - 1, span.last - 1))) {
                Some(previous) => (previous.clone(), Span::day(span.last), self.on(series, span.first - 1)),
                None => (Counter::up_to(span.len() as u32), span, EMPTY),
            };
        for day in entering.days() {
            let entering = self.on(series, day);
            counter.slide(&mut self.circuit, entering, leaving);
        }
        self.counters.insert((series, span), counter.clone());
        counter
    }

    fn first_seen(&mut self, span: Span) -> Node {
        let ((first_days, _), excluded) = (self.first_days(), self.input(Input::EXCLUDE));
        first_days.within(&mut self.circuit, span, excluded)
    }

    fn first_days(&mut self) -> (FirstDays, Node) {
        if let Some(first_days) = self.first_days {
            return first_days;
        }
        let days = self.inputs.iter().filter(|input| input.family == Family::Activity).filter_map(|input| input.day);
        let days: Vec<_> = days.collect();
        let days: Vec<_> = days.into_iter().map(|day| (day, self.input(Input::activity(day)))).collect();
        let batch = FirstDays::among(&mut self.circuit, &days);
        *self.first_days.insert(FirstDays::stored(&mut self.circuit).minimum(&mut self.circuit, batch))
    }
}
