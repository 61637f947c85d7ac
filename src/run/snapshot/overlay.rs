//! History, with today's keys laid over it for a question that asks about today.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use crate::compute::{Knowledge, Listing, Nearby, Piece, Places, Slice, Source};
use crate::model::{Day, Input, Result};
use crate::store::history::HistorySource;

pub struct Overlay {
    copies: HistorySource,
    /// It connects only when it is asked about an input.
    keys: Box<dyn Source>,
    /// `None` if no key may be read.
    today: Option<Day>,
    /// The inputs that have been surveyed from their keys since the last `discover`.
    live: BTreeSet<Input>,
}

impl Overlay {
    pub fn new(copies: HistorySource, keys: Box<dyn Source>, today: Option<Day>) -> Self {
        Self { copies, keys, today, live: BTreeSet::new() }
    }
}

impl Source for Overlay {
    fn places(&self) -> Option<Places> {
        self.keys.places()
    }

    fn discover(&mut self, _inputs: &[Input]) -> Result<()> {
        self.live.clear();
        // `places()` is only valid after `discover()`, so call it even with no inputs.
        self.keys.discover(&[])
    }

    fn survey(&mut self, inputs: &[Input]) -> Result<Vec<Listing>> {
        let mut listings = self.copies.survey(inputs)?;
        let Some(today) = self.today else { return Ok(listings) };
        let reads_today = inputs.contains(&Input::activity(today));
        let has_keys =
            |input: &Input| !input.family.has_entries() && !self.copies.job().templates(input.family).is_empty();
        let is_candidate = |at: &usize| match inputs[*at].day {
            Some(day) => day >= today,
            // Last night's copy lacks the users who joined today, and a name that is new to the job has no copy yet.
            None => reads_today || listings[*at].recorded == Some(Knowledge::Unknown),
        };
        let candidates: Vec<_> = (0..inputs.len()).filter(is_candidate).filter(|at| has_keys(&inputs[*at])).collect();
        if candidates.is_empty() {
            return Ok(listings);
        }
        let from_keys = self.keys.survey(&Vec::from_iter(candidates.iter().map(|at| inputs[*at])))?;
        for (at, listing) in candidates.into_iter().zip(from_keys) {
            // Undated keys that have gone must not read as nobody while there is a copy.
            if inputs[at].day.is_some() || listing.keys >= listings[at].keys {
                self.live.insert(inputs[at]);
                listings[at] = listing;
            }
        }
        Ok(listings)
    }

    fn read(&mut self, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        let (live, copied): (Vec<Slice>, Vec<Slice>) =
            slices.iter().partition(|slice| self.live.contains(&slice.input));
        if live.is_empty() {
            return self.copies.read(slices);
        }
        let (mut live, mut copied) = (self.keys.read(&live)?.into_iter(), self.copies.read(&copied)?.into_iter());
        let next = |slice: &Slice| if self.live.contains(&slice.input) { live.next() } else { copied.next() };
        Ok(slices.iter().filter_map(next).collect())
    }

    fn nearby(&self, input: Input) -> Option<Arc<dyn Nearby>> {
        if self.live.contains(&input) { None } else { self.copies.nearby(input) }
    }

    fn time_to_live(&mut self, input: Input, piece: Piece) -> Result<Option<Duration>> {
        if self.live.contains(&input) { self.keys.time_to_live(input, piece) } else { Ok(None) }
    }
}
