//! Redis and history as one source.

use std::collections::BTreeSet;
use std::ops::DerefMut;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use itertools::Itertools;

use crate::compute::{Knowledge, Listing, Nearby, Piece, Places, Slice, Source};
use crate::model::{Day, Input, Job, Result, list_days};
use crate::store::history::{History, HistorySource, name_of};

/// Which inputs are read from their keys. All others are read from history.
#[derive(Debug, Clone)]
pub enum Live {
    /// None, for what must never load the source.
    Never,
    /// This day, which is still open, and later ones. Undated inputs go with them, since a copy lacks the users
    /// who joined today.
    Today(Day),
    /// Undated inputs but the existing users, and the days before this one, which history does not keep. A run has
    /// copied the rest.
    Before(Day),
    /// Undated inputs, the days that history has nothing of, and these.
    Uncopied(BTreeSet<Input>),
}

pub struct Sources<L> {
    job: Job,
    keys: L,
    pub copies: HistorySource,
    live: Live,
    reads_today: bool,
    named: BTreeSet<Input>,
}

impl<'a, L: DerefMut<Target = dyn Source + 'a> + Send> Sources<L> {
    pub fn new(job: &Job, keys: L, history: History, live: Live) -> Self {
        let copies = HistorySource::new(job, history);
        Self { job: job.clone(), keys, copies, live, reads_today: false, named: BTreeSet::new() }
    }

    fn is_live(&self, input: Input) -> bool {
        let catalog = self.copies.history.catalog();
        match (&self.live, input.day) {
            (Live::Never, _) => false,
            (Live::Today(today), Some(day)) => day >= *today,
            (Live::Today(_), None) => {
                self.reads_today || !catalog.families.contains_key(&name_of(&self.job, input.family))
            }
            // Its copy leaves out forgotten users, who would otherwise be given first days again.
            (Live::Before(_), None) => input != Input::EXISTING,
            (Live::Uncopied(_), None) => true,
            (Live::Before(oldest), Some(day)) => day < *oldest,
            (Live::Uncopied(also), Some(day)) => !catalog.days.contains_key(&day) || also.contains(&input),
        }
    }

    /// Asks each source about its own items, and puts the answers back in order.
    fn ask_each<T: Copy, A>(
        &mut self,
        items: &[T],
        input: impl Fn(&T) -> Input,
        ask: impl Fn(&mut dyn Source, &[T]) -> Result<Vec<A>>,
    ) -> Result<Vec<A>> {
        let (live, copied): (Vec<T>, Vec<T>) = items.iter().partition(|item| self.is_live(input(item)));
        if live.is_empty() {
            return ask(&mut self.copies, items);
        }
        let (mut live, mut copied) =
            (ask(&mut *self.keys, &live)?.into_iter(), ask(&mut self.copies, &copied)?.into_iter());
        Ok(items
            .iter()
            .filter_map(|item| if self.is_live(input(item)) { live.next() } else { copied.next() })
            .collect())
    }

    fn name_damage(&mut self, inputs: &[Input]) {
        let damaged = inputs.iter().filter(|input| !self.is_live(**input) && self.copies.is_damaged(**input));
        let mut damaged = damaged.copied().sorted_unstable().collect_vec();
        damaged.retain(|input| self.named.insert(*input));

        for inputs in damaged.chunk_by(|a, b| a.family == b.family) {
            let (name, days) = (self.job.family_name(inputs[0].family), inputs.iter().filter_map(|input| input.day));
            let what = format!("{name} {}", list_days(days));
            tracing::warn!("{} is unknown, since its copy in history is damaged or missing", what.trim_end());
        }
    }
}

/// Of an undated bitmap.
pub fn warn_of_lost_keys(job: &Job, input: Input) {
    tracing::warn!(
        "{} has lost keys, so answers from its copy in history are partial. Write them again and run the job, or run \
         it once with --accept-change",
        job.family_name(input.family)
    );
}

impl<'a, L: DerefMut<Target = dyn Source + 'a> + Send> Source for Sources<L> {
    fn keep_places(&mut self) {
        self.keys.keep_places();
    }

    fn places(&self) -> Option<Places> {
        self.keys.places()
    }

    fn clock(&mut self) -> Result<Option<DateTime<Utc>>> {
        if matches!(self.live, Live::Never) { Ok(None) } else { self.keys.clock() }
    }

    fn discover(&mut self, inputs: &[Input]) -> Result<()> {
        self.reads_today =
            matches!(self.live, Live::Today(today) if inputs.iter().any(|input| input.day >= Some(today)));
        self.copies.discover(inputs)?;
        let live: Vec<_> = inputs.iter().copied().filter(|input| self.is_live(*input)).collect();
        // Whoever may ask for places needs the source to have looked, if only for nothing.
        if live.is_empty() && matches!(self.live, Live::Before(_)) { Ok(()) } else { self.keys.discover(&live) }
    }

    fn survey(&mut self, inputs: &[Input]) -> Result<Vec<Listing>> {
        let listings = self.ask_each(inputs, |input| *input, |source, inputs| source.survey(inputs))?;
        self.name_damage(inputs);
        for (&input, listing) in inputs.iter().zip(&listings) {
            let has_lost_keys = input.day.is_none() && listing.copied == Some(Knowledge::Shrunk);
            if has_lost_keys && input != Input::EXISTING && self.named.insert(input) {
                warn_of_lost_keys(&self.job, input);
            }
        }
        Ok(listings)
    }

    fn read(&mut self, slices: &[Slice]) -> Result<Vec<Vec<u8>>> {
        self.ask_each(slices, |slice| slice.input, |source, slices| source.read(slices))
    }

    fn nearby(&self, input: Input) -> Option<Arc<dyn Nearby>> {
        if self.is_live(input) { None } else { self.copies.nearby(input) }
    }

    fn time_to_live(&mut self, input: Input, piece: Piece) -> Result<Option<Duration>> {
        if self.is_live(input) { self.keys.time_to_live(input, piece) } else { Ok(None) }
    }
}
