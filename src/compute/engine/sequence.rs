//! Follows each user through the events of one day, to see who took some steps in order.

use super::registers::Registers;
use crate::compute::bits::set_bits;
use crate::compute::entries::{Entry, Section, TIME_DECIMALS};
use crate::compute::plan::{Register, Sequence};
use crate::model::Order;

/// Buffers that are kept from one block to the next.
#[derive(Default)]
pub struct Follower {
    events: Vec<Event>,
    in_order: Vec<u16>,
}

/// The rows of one event in the current block, and what the current user has left of them.
#[derive(Default)]
struct Event {
    /// They ascend by user, and each user's by time.
    rows: Vec<Entry>,
    /// The current user's rows start at `first`, those with a known time at `timed`, and they end at `end`.
    first: usize,
    timed: usize,
    end: usize,
    /// The first of the timed rows that no step has used or passed.
    next_timed: usize,
    untimed_left: usize,
}

impl Event {
    /// Users must come in ascending order.
    fn move_to(&mut self, user: u16) {
        let run = |from: usize, test: &dyn Fn(&Entry) -> bool| {
            from + self.rows[from..].iter().take_while(|row| test(row)).count()
        };
        self.first = run(self.end, &|row| row.user < user);
        self.timed = run(self.first, &|row| row.user == user && row.value < 0);
        self.end = run(self.timed, &|row| row.user == user);
    }

    fn start_again(&mut self) {
        self.next_timed = self.timed;
        // A user who is in the event's bitmap and has no rows did it once, at an unknown time.
        self.untimed_left = if self.first == self.end { 1 } else { self.timed - self.first };
    }

    /// The index of the earliest unused row that is not before `earliest`.
    fn row_from(&self, earliest: i64) -> Option<usize> {
        (self.next_timed..self.end).find(|row| self.rows[*row].value >= earliest)
    }
}

/// Which row a step takes when it could take one with a time or one without.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Preference {
    Untimed,
    Timed,
}

impl Follower {
    pub fn users_in_order<'a>(
        &mut self,
        sequence: &Sequence<Register>,
        section: &impl Fn(u32) -> Option<Section<'a>>,
        registers: &Registers,
    ) -> &[u16] {
        self.in_order.clear();
        if !registers.is_occupied(sequence.candidates) {
            return &self.in_order;
        }
        self.events.resize_with(sequence.times.len(), Event::default);
        for (event, input) in self.events.iter_mut().zip(&sequence.times) {
            event.rows.clear();
            event.end = 0;
            if let Some(section) = input.and_then(section) {
                let factor = section.factor_for(TIME_DECIMALS).unwrap_or(1);
                section.for_each(|row| event.rows.push(Entry { value: row.value.saturating_mul(factor), ..row }));
            }
        }
        for user in set_bits(registers.bytes(sequence.candidates)).map(|user| user as u16) {
            self.events.iter_mut().for_each(|event| event.move_to(user));
            // Only a user who has both kinds of row for one event can fare differently under the two preferences.
            let has_both = self.events.iter().any(|event| event.first < event.timed && event.timed < event.end);
            if self.follows(sequence, registers, user, Preference::Untimed)
                || has_both && self.follows(sequence, registers, user, Preference::Timed)
            {
                self.in_order.push(user);
            }
        }
        &self.in_order
    }

    /// Gives each step the earliest row that it can have, which leaves the most for the later ones.
    fn follows(
        &mut self,
        sequence: &Sequence<Register>,
        registers: &Registers,
        user: u16,
        prefers: Preference,
    ) -> bool {
        self.events.iter_mut().for_each(Event::start_again);
        let is_strict = sequence.order == Order::Certain;
        // The time and the event of the latest row that a step has taken.
        let mut latest: Option<(i64, usize)> = None;
        for ways in &sequence.steps {
            let ways = ways.iter().filter(|(users, _)| registers.block(*users).has(user)).map(|(_, event)| *event);
            if ways.clone().any(|event| event.is_none()) {
                continue;
            }
            let untimed = ways.clone().flatten().find(|event| !is_strict && self.events[*event].untimed_left > 0);
            let earliest_row = |event: usize| {
                let earliest = latest.map_or(0, |(time, previous)| time + i64::from(is_strict && previous != event));
                let row = self.events[event].row_from(earliest)?;
                Some((self.events[event].rows[row].value, event, row))
            };
            match (untimed, ways.flatten().filter_map(earliest_row).min()) {
                (Some(event), timed) if timed.is_none() || prefers == Preference::Untimed => {
                    self.events[event].untimed_left -= 1;
                }
                (_, Some((time, event, row))) => {
                    self.events[event].next_timed = row + 1;
                    latest = Some((time, event));
                }
                _ => return false,
            }
        }
        true
    }
}
