//! The gates for a funnel.
//!
//! A user reaches a step on a day by having reached some earlier step before that day, and taking all the steps from
//! there on that day, in order. Whether they did is one set for each run of steps, which all starting dates share.

use itertools::Itertools;

use super::circuit::{EMPTY, Gate, Node, Sequence};
use super::sets::{Factors, Sets};
use crate::model::{Day, Family, Input, Name, Order, Set, Span};

/// A step, with the ways to take it as `Set::ways` gives them.
struct Step<'a> {
    users: &'a Set,
    ways: Vec<(&'a Set, Option<usize>)>,
}

impl Step<'_> {
    fn events(&self) -> impl Iterator<Item = usize> {
        self.ways.iter().filter_map(|(_, event)| *event)
    }

    /// Whether nobody can take it without an event.
    fn needs_an_event(&self) -> bool {
        self.ways.iter().all(|(_, event)| event.is_some())
    }
}

/// What the order of a day's events does to the users who are in each of a run of steps.
enum Effect {
    KeepsAll,
    KeepsNone,
    DependsOnTheUser,
}

impl Sets<'_> {
    pub(super) fn funnel(&mut self, steps: &[Set], days: Span, order: Order) -> Factors {
        let mut undated = None;
        for step in steps {
            let own = self.split(step, days.first).1;
            undated = self.both(undated, own);
        }
        let steps: Vec<_> = steps.iter().map(|users| Step { users, ways: users.ways() }).collect();
        let mut reached = vec![EMPTY; steps.len()];
        for day in days.days() {
            // Only on the first day can the first step be taken.
            let first_step = usize::from(day > days.first).min(steps.len());
            match self.effect(&steps[first_step..], day, order) {
                Effect::KeepsAll => self.advance_in_any_order(&steps, first_step, day, &mut reached),
                _ => self.advance_in_order(&steps, first_step, day, order, &mut reached),
            }
        }
        Factors::of(reached.last().copied().unwrap_or(EMPTY), undated)
    }

    fn advance_in_any_order(&mut self, steps: &[Step], first_step: usize, day: Day, reached: &mut [Node]) {
        for at in first_step..steps.len() {
            let on_day = self.split(steps[at].users, day).0;
            let arriving = if at == 0 { on_day } else { self.circuit.and(reached[at - 1], on_day) };
            reached[at] = self.circuit.or(reached[at], arriving);
        }
    }

    fn advance_in_order(&mut self, steps: &[Step], first_step: usize, day: Day, order: Order, reached: &mut [Node]) {
        let before = reached.to_vec();
        for start in first_step..steps.len() {
            let mut on_the_way = start.checked_sub(1).map(|previous| before[previous]);
            for at in start..steps.len() {
                if on_the_way == Some(EMPTY) {
                    break;
                }
                let mut arriving = self.split(steps[at].users, day).0;
                if steps[at].events().next().is_some() {
                    arriving = self.in_order(arriving, &steps[start..=at], day, order);
                }
                arriving = on_the_way.map_or(arriving, |users| self.circuit.and(users, arriving));
                reached[at] = self.circuit.or(reached[at], arriving);
                on_the_way = Some(arriving);
            }
        }
    }

    fn times_of(&self, event: usize, day: Day) -> Option<u32> {
        self.index_of(Input { family: Family::Occurrences(event), day: Some(day) })
    }

    fn effect(&self, run: &[Step], day: Day, order: Order) -> Effect {
        if run.iter().filter(|step| step.events().next().is_some()).count() < 2 {
            return Effect::KeepsAll;
        }
        if run.iter().flat_map(Step::events).any(|event| self.times_of(event, day).is_some()) {
            return Effect::DependsOnTheUser;
        }
        // A bitmap has no order, and does not say that an event happened twice.
        let bound = || run.iter().filter(|step| step.needs_an_event());
        let sole_events = bound().filter_map(|step| step.events().exactly_one().ok());
        match order {
            Order::Possible if run.iter().flat_map(|step| step.events().unique()).all_unique() => Effect::KeepsAll,
            Order::Possible if !sole_events.into_iter().all_unique() => Effect::KeepsNone,
            Order::Certain if bound().count() >= 2 => Effect::KeepsNone,
            _ => Effect::DependsOnTheUser,
        }
    }

    /// Those of `users` who took the events of a run of steps in order on `day`.
    fn in_order(&mut self, users: Node, run: &[Step], day: Day, order: Order) -> Node {
        match self.effect(run, day, order) {
            Effect::KeepsAll => return users,
            Effect::KeepsNone => return EMPTY,
            Effect::DependsOnTheUser => {}
        }
        let events: Vec<_> = run.iter().flat_map(Step::events).unique().collect();
        let (mut steps, mut candidates) = (Vec::new(), None);
        for step in run.iter().filter(|step| step.events().next().is_some()) {
            let (mut ways, mut in_step) = (Vec::new(), EMPTY);
            for &(users, event) in &step.ways {
                // The conditions of a step with one way are applied outside, so that all groups share this gate.
                // A step that an earlier plan has worked out comes without its event's bitmap.
                let has_bitmap = |event: &usize| self.index_of(self.job.input(Family::Event(*event), day)).is_some();
                let users = match event.filter(|event| step.ways.len() == 1 && has_bitmap(event)) {
                    Some(event) => self.whole(&Set::Name(Name::Daily(Family::Event(event))), day),
                    None => self.whole(users, day),
                };
                in_step = self.circuit.or(in_step, users);
                ways.push((users, events.iter().position(|known| Some(*known) == event)));
            }
            candidates = Some(candidates.map_or(in_step, |so_far| self.circuit.and(so_far, in_step)));
            steps.push(ways);
        }
        let Some(candidates) = candidates.filter(|candidates| *candidates != EMPTY) else { return EMPTY };
        // Whichever way round the rows of a single event came, they are in order.
        let order = if events.len() == 1 { Order::Possible } else { order };
        let times = events.iter().map(|event| self.times_of(*event, day)).collect();
        let in_order = self.circuit.add(Gate::Sequence(Sequence { candidates, times, steps, order }.into()));
        self.circuit.and(users, in_order)
    }
}
