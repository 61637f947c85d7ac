//! Translates a set's expression tree into the gates that build it.

use rustc_hash::FxHashMap;

use super::circuit::{Circuit, EMPTY, Gate, Node};
use super::sliced::{Counter, CounterBuilder, FirstDays};
use crate::compute::bits::Operation;
use crate::model::{Day, Days, Family, Input, Job, Name, Point, Set, Span, Times};

/// A set written as an intersection that has not been built. An intersection can be counted without building it.
#[derive(Clone, Copy)]
pub struct Factors {
    pair: [Node; 2],
    /// The part of the set that is the same on every date. It is applied last, so that all segments and dimension
    /// values share the work on the dated part.
    undated: Option<Node>,
}

impl Factors {
    pub fn of(node: Node, undated: Option<Node>) -> Self {
        Self { pair: [node; 2], undated }
    }
}

/// Whether a set leaves some users out by name, as that of the users with no value of a property does.
fn is_exclusion(set: &Set) -> bool {
    matches!(set, Set::AndNot(..)) || matches!(set, Set::And(..)) && set.parts().any(is_exclusion)
}

/// What has been built of one undated family's past.
pub struct Past {
    pub code: Option<i64>,
    /// Each bitmap, with the index of the first input of changes that has been undone in it. They ascend by that.
    pub built: Vec<(u32, Node)>,
}

pub struct Sets<'a> {
    pub job: &'a Job,
    /// In ascending order.
    pub inputs: Vec<Input>,
    index_of: FxHashMap<Input, u32>,
    pub has_unions: bool,
    recent: Vec<Day>,
    pub circuit: Circuit,
    /// The first days once the `recent` days have been added, and the users whose first day that changed.
    first_days: Option<(FirstDays, Node)>,
    /// The users whose first day is in each span.
    first_seen: FxHashMap<Span, Node>,
    over: FxHashMap<(Set, Span, Times), Factors>,
    counters: FxHashMap<(Set, Span), Counter>,
    /// For a set and a day, the users who are in it on any of the first 0, 1, 2... days from that one.
    running_unions: FxHashMap<(Set, Day), Vec<Node>>,
    pub pasts: FxHashMap<Family, Past>,
}

impl<'a> Sets<'a> {
    pub fn new(job: &'a Job, mut inputs: Vec<Input>, recent: Vec<Day>) -> Self {
        inputs.sort_unstable();
        let (first_days, first_seen, over, counters, running_unions, pasts) = Default::default();
        Self {
            job,
            index_of: inputs.iter().copied().zip(0..).collect(),
            has_unions: inputs.iter().any(|input| matches!(input.family, Family::Union(_))),
            inputs,
            recent,
            circuit: Circuit::new(),
            first_days,
            first_seen,
            over,
            counters,
            running_unions,
            pasts,
        }
    }

    pub fn size(&self) -> usize {
        self.circuit.gates.len() + self.over.len() + self.counters.len()
    }

    pub fn input(&mut self, input: Input) -> Node {
        self.index_of(input).map_or(EMPTY, |at| self.circuit.add(Gate::Input(at)))
    }

    pub fn index_of(&self, input: Input) -> Option<u32> {
        self.index_of.get(&input).copied()
    }

    /// Two sets whose intersection is `set`.
    pub fn pair(&mut self, set: &Set, date: Day) -> [Node; 2] {
        match self.factors(set, date) {
            Factors { pair, undated: None } => pair,
            Factors { pair: [a, b], undated: Some(undated) } if a == b => [a, undated],
            // The undated part is joined to the first set, because that is usually a cohort, which many counts share.
            Factors { pair: [a, b], undated: Some(undated) } => [self.circuit.and(a, undated), b],
        }
    }

    pub fn whole(&mut self, set: &Set, date: Day) -> Node {
        let [a, b] = self.pair(set, date);
        self.circuit.and(a, b)
    }

    /// The dated part of a set, and the undated one, which is the same for every date.
    pub fn split(&mut self, set: &Set, date: Day) -> (Node, Option<Node>) {
        let Factors { pair: [a, b], undated } = self.factors(set, date);
        (self.circuit.and(a, b), undated)
    }

    fn factors(&mut self, set: &Set, date: Day) -> Factors {
        match set {
            Set::Name(name) => Factors::of(self.name(*name, Span::day(date)), None),
            Set::And(a, b) if self.is_constant(a) != self.is_constant(b) => {
                let (dated, undated) = if self.is_constant(a) { (b, a) } else { (a, b) };
                let (factors, undated) = (self.factors(dated, date), self.whole(undated, date));
                Factors { undated: self.both(factors.undated, Some(undated)), ..factors }
            }
            Set::And(a, b) if a.happens_once() && b.has(&|name| matches!(name, Name::Held(_))) && is_exclusion(b) => {
                let (users, undated) = self.split(a, date);
                Factors::of(self.those_in(users, b, date), undated)
            }
            Set::And(a, b) => {
                let ((a, undated), (b, other)) = (self.split(a, date), self.split(b, date));
                Factors { pair: [a, b], undated: self.both(undated, other) }
            }
            Set::AndNot(a, b) => {
                let ((a, undated), (b, other)) = (self.split(a, date), self.split(b, date));
                let b = if other == undated { b } else { self.narrowed(b, other) };
                Factors::of(self.circuit.minus(a, b), undated)
            }
            Set::Or(a, b) => match (self.split(a, date), self.split(b, date)) {
                ((a, undated), (b, other)) if other == undated => Factors::of(self.circuit.or(a, b), undated),
                ((a, undated), (b, other)) => {
                    let (a, b) = (self.narrowed(a, undated), self.narrowed(b, other));
                    Factors::of(self.circuit.or(a, b), None)
                }
            },
            Set::Over(set, days, times) => {
                let key = (Set::clone(set), days.on(date), *times);
                if let Some(factors) = self.over.get(&key) {
                    return *factors;
                }
                let factors = self.over(set, *days, key.1, *times);
                *self.over.entry(key).or_insert(factors)
            }
            Set::Funnel(steps, days, order) => self.funnel(steps, Span::new(date, date + i32::from(*days)), *order),
            Set::First(set, span) => self.first(set, *span, date),
            Set::Reaches(sum, least) => Factors::of(self.reaching(sum, *least, date), None),
            Set::Occurring(set, _) => self.factors(set, date),
        }
    }

    /// Those of `users` who are in `set`, found by taking out one part at a time. On most dates a block has none of the
    /// users who do something once, and these steps then cost nothing, where building the set would take a step for each
    /// value of a property.
    fn those_in(&mut self, users: Node, set: &Set, date: Day) -> Node {
        match set {
            Set::And(a, b) => {
                let users = self.those_in(users, a, date);
                self.those_in(users, b, date)
            }
            Set::AndNot(a, b) => {
                let users = self.those_in(users, a, date);
                self.those_outside(users, b, date)
            }
            _ => {
                let set = self.whole(set, date);
                self.circuit.and(users, set)
            }
        }
    }

    fn those_outside(&mut self, users: Node, set: &Set, date: Day) -> Node {
        if let Set::Or(a, b) = set {
            let users = self.those_outside(users, a, date);
            return self.those_outside(users, b, date);
        }
        let set = self.whole(set, date);
        self.circuit.minus(users, set)
    }

    pub fn both(&mut self, a: Option<Node>, b: Option<Node>) -> Option<Node> {
        a.map(|a| self.narrowed(a, b)).or(b)
    }

    fn narrowed(&mut self, node: Node, undated: Option<Node>) -> Node {
        undated.map_or(node, |undated| self.circuit.and(node, undated))
    }

    /// Returns the node for a name. `days` is a single day, except for `new` and `seen`, which first days can answer
    /// for a whole span at once.
    fn name(&mut self, name: Name, days: Span) -> Node {
        let (since, excluded) = (self.job.since, self.input(Input::EXCLUDE));
        let first_days = match name {
            Name::Shard(shard) => return self.circuit.add(Gate::Shard(Some(shard))),
            Name::Everyone => return self.circuit.add(Gate::Shard(None)),
            Name::Daily(family @ Family::Interim(_)) => return self.input(Input { family, day: Some(days.last) }),
            Name::Undated(family @ Family::Interim(_)) => return self.input(Input { family, day: None }),
            Name::Held(family) => {
                let raw = self.held(family, days.last);
                return self.circuit.minus(raw, excluded);
            }
            Name::Daily(family) | Name::Undated(family) => {
                let raw = self.input(self.job.input(family, days.last));
                return self.circuit.minus(raw, excluded);
            }
            // If `since` has been moved later, users who were first seen before it must not count as new.
            Name::New => Span::new(days.first.max(since), days.last),
            Name::Seen => Span::new(Day::MIN, days.last.max(since - 1)),
        };
        if let Some(users) = self.first_seen.get(&first_days) {
            return *users;
        }
        let users = self.first_days().0.within(&mut self.circuit, first_days, excluded);
        *self.first_seen.entry(first_days).or_insert(users)
    }

    fn over(&mut self, set: &Set, days: Days, span: Span, times: Times) -> Factors {
        // The undated part is found even for an empty span, so that it is the same for every date.
        let undated = self.factors(set, span.last).undated;
        let pair = match (set, times) {
            (_, Times::AtLeast(least) | Times::Exactly(least)) if i32::from(least) > span.len() => [EMPTY; 2],
            (Set::Name(name @ (Name::New | Name::Seen)), Times::ANY) => [self.name(*name, span); 2],
            (_, Times::ANY) => {
                let node = self.over_unions(set, span).unwrap_or_else(|| {
                    let [before, after] = self.halves(set, Operation::Union, days, span);
                    self.circuit.or(before, after)
                });
                [node; 2]
            }
            (_, Times::Every) => self.halves(set, Operation::Intersection, days, span),
            (_, Times::AtLeast(least)) => [self.counter(set, span).0.at_least(&mut self.circuit, least); 2],
            (_, Times::Exactly(times)) => [self.counter(set, span).0.equals(&mut self.circuit, times); 2],
        };
        Factors { pair, undated }
    }

    /// Combines a set over the days of a window, and returns the result as two halves. A sliding window is cut at a
    /// multiple of its width, and each half is built outwards from the cut. Neighbouring windows then share nearly all
    /// of that work, so each costs three operations however wide it is. A window with one fixed end is cut at that end.
    fn halves(&mut self, set: &Set, operation: Operation, days: Days, span: Span) -> [Node; 2] {
        let cut = match (days.first, days.last) {
            (Point::Date(_), Point::Offset(_)) => span.first,
            (Point::Offset(_), Point::Date(_)) => span.last,
            _ => span.last - span.last.number().rem_euclid(span.len().max(1)),
        };
        let mut chain = |days: &mut dyn Iterator<Item = Day>| {
            let first = self.split(set, days.next()?).0;
            Some(days.fold(first, |chain, day| {
                let (on_day, _) = self.split(set, day);
                self.circuit.combine(operation, chain, on_day)
            }))
        };
        let before = chain(&mut Span::new(span.first, cut - 1).days().rev());
        let after = chain(&mut Span::new(cut.max(span.first), span.last).days()).unwrap_or(EMPTY);
        [before.unwrap_or(after), after]
    }

    /// Returns a counter of the days in `span` on which each user is in the set's dated part. The set's undated part is
    /// returned beside it.
    pub fn counter(&mut self, set: &Set, span: Span) -> (Counter, Option<Node>) {
        let undated = self.factors(set, span.last).undated;
        if let Some(counter) = self.counters.get(&(set.clone(), span)) {
            return (counter.clone(), undated);
        }
        let counter = match self.counters.get(&(set.clone(), Span::new(span.first - 1, span.last - 1))).cloned() {
            Some(mut counter) => {
                let [leaving, entering] = [span.first - 1, span.last].map(|day| self.split(set, day).0);
                counter.slide(&mut self.circuit, entering, leaving);
                counter
            }
            None => {
                let mut builder = CounterBuilder::for_days(span.len() as u32);
                for day in span.days() {
                    let users = self.split(set, day).0;
                    builder.add(&mut self.circuit, users);
                }
                builder.finish(&mut self.circuit)
            }
        };
        self.counters.insert((set.clone(), span), counter.clone());
        (counter, undated)
    }

    /// The users who are in `set` on `date`, and on no earlier day of `span`.
    fn first(&mut self, set: &Set, span: Span, date: Day) -> Factors {
        let (on_date, undated) = self.split(set, date);
        if !span.contains(date) || set.happens_once() {
            return Factors::of(if span.contains(date) { on_date } else { EMPTY }, undated);
        }
        let (key, earlier_days) = ((set.clone(), span.first), (date - span.first) as usize);
        let mut unions = self.running_unions.remove(&key).unwrap_or_else(|| vec![EMPTY]);
        for day in unions.len() - 1..earlier_days {
            let on_day = self.split(set, span.first + day as i32).0;
            unions.push(self.circuit.or(unions[day], on_day));
        }
        let first = self.circuit.minus(on_date, unions[earlier_days]);
        self.running_unions.insert(key, unions);
        Factors::of(first, undated)
    }

    pub fn first_days(&mut self) -> (FirstDays, Node) {
        if let Some(first_days) = self.first_days {
            return first_days;
        }
        let days = std::mem::take(&mut self.recent).into_iter();
        let mut days: Vec<_> = days.map(|day| (day, self.input(Input::activity(day)))).collect();
        let by_id = self.job.source.existing_below.map_or(EMPTY, |ids| self.circuit.add(Gate::Ids(ids)));
        let by_key = self.input(Input::EXISTING);
        days.insert(0, (self.job.since - 1, self.circuit.or(by_id, by_key)));
        let recent = FirstDays::among(&mut self.circuit, &days);
        let stored = FirstDays::stored(&mut self.circuit);
        *self.first_days.insert(stored.minimum(&mut self.circuit, recent))
    }
}
