//! Shares a question's measures among as many plans as it takes for each to fit in memory.
//!
//! Measures are taken in batches, and each batch has one survey. A measure that is too large even on its own is first
//! rewritten by `shrink`, whose interim bitmaps are worked out in batches of the same kind.

mod budget;
mod doubts;
mod shrink;

use std::collections::VecDeque;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use self::budget::{Budget, MOST_REGISTERS, Reads};
use self::doubts::Doubts;
use super::Namer;
use super::bitmaps::{Bitmaps, Count, Draft, Goal, Survey};
use crate::compute::{InterimBitmaps, PlanOutput};
use crate::model::{Day, Family, Input, Measure, Name, Need, Result, Set, Span, despite_changes};

/// A batch holds the trees and needs of its measures, which take over a hundred bytes for each name.
const MOST_NAMES: usize = 200_000;
const MOST_MEASURES: usize = 50_000;
/// Each set that a plan keeps adds a bitmap to every load.
const MOST_KEPT_SETS: usize = 128;

impl Bitmaps<'_> {
    /// A count for each measure. Those of neighbouring dates should stand together.
    pub fn count(&mut self, measures: impl IntoIterator<Item = Measure>) -> Result<Vec<Count>> {
        let mut counts = Vec::new();
        self.count_each(measures.into_iter().map(|measure| ((), measure)), |_, (), count| {
            counts.push(count);
            Ok(())
        })?;
        Ok(counts)
    }

    /// As `count`, but hands each count over as soon as it is known, with the tag that came with its measure.
    pub fn count_each<T>(
        &mut self,
        measures: impl Iterator<Item = (T, Measure)>,
        mut emit: impl FnMut(&Bitmaps, T, Count) -> Result<()>,
    ) -> Result<()> {
        let (mut splitter, mut queue) = (Splitter::new(self)?, Queue::new(measures));
        while let Some(batch) = splitter.next_batch(&mut queue, MOST_MEASURES)? {
            let counts = despite_changes(|_| splitter.count_batch(&batch))?.1;
            for (tag, count) in queue.finish(batch, counts.len()).into_iter().zip(counts) {
                emit(splitter.bitmaps, tag, count)?;
            }
            splitter.forget_if_large();
        }
        Ok(())
    }

    /// Counts one measure, and gives the id of each of its users if `confirm` accepts the count.
    pub fn count_and_list(
        &mut self,
        measure: Measure,
        confirm: impl FnOnce(Count) -> Result<()>,
        namer: &mut Namer,
        emit: impl FnMut(&str) -> Result<()> + Send,
    ) -> Result<()> {
        let (mut splitter, mut queue) = (Splitter::new(self)?, Queue::new([((), measure)].into_iter()));
        while let Some(batch) = splitter.next_batch(&mut queue, 1)? {
            let (survey, counts) = splitter.count_batch(&batch)?;
            if let [count] = counts[..] {
                confirm(count)?;
                let listed = (&batch.measures[0], count.value.users);
                return splitter.bitmaps.list_with(&survey, &splitter.interim, listed, namer, emit);
            }
            queue.finish(batch, 0);
        }
        Ok(())
    }
}

/// The measures that are still to be done. They are made one at a time, since all their trees might not fit.
struct Queue<T, I> {
    put_back: VecDeque<(T, Measure)>,
    later: I,
}

impl<T, I: Iterator<Item = (T, Measure)>> Queue<T, I> {
    fn new(later: I) -> Self {
        Self { put_back: VecDeque::new(), later }
    }

    fn pop(&mut self) -> Option<(T, Measure)> {
        self.put_back.pop_front().or_else(|| self.later.next())
    }

    /// Gives the tags of the first `done` measures of a batch, and puts the other measures back as they were asked.
    fn finish(&mut self, mut batch: Batch<T>, done: usize) -> Vec<T> {
        let undone = batch.tags.drain(done..).zip(batch.measures.drain(done..)).enumerate();
        for (at, (tag, measure)) in undone.rev() {
            self.put_back.push_front((tag, batch.originals.remove(&(done + at)).unwrap_or(measure)));
        }
        batch.tags
    }
}

/// Measures that are surveyed together.
struct Batch<T> {
    tags: Vec<T>,
    measures: Vec<Measure>,
    /// As they were asked, for those of `measures` that had to be shrunk.
    originals: FxHashMap<usize, Measure>,
    inputs: Vec<Input>,
}

struct Splitter<'b, 'a> {
    bitmaps: &'b mut Bitmaps<'a>,
    budget: Budget,
    interim: InterimBitmaps,
    /// The sets that have interim bitmaps, and how many names they have in all.
    families: FxHashMap<Set, Family>,
    names_in_families: usize,
    doubts: Doubts,
}

impl<'b, 'a> Splitter<'b, 'a> {
    fn new(bitmaps: &'b mut Bitmaps<'a>) -> Result<Self> {
        let (interim, families, names_in_families, doubts) = Default::default();
        Ok(Self { budget: Budget::for_job(bitmaps)?, bitmaps, interim, families, names_in_families, doubts })
    }

    /// Interim bitmaps are kept for later measures, but only so many.
    fn forget_if_large(&mut self) {
        if self.names_in_families + self.interim.count() > MOST_NAMES {
            (self.interim, self.families, self.names_in_families) = Default::default();
        }
    }

    fn fits(&self, set: &Set, date: Day) -> bool {
        self.budget.admits(self.bitmaps, &Measure::new(date, set.clone(), None))
    }

    /// `None` once the queue is empty.
    fn next_batch<T>(
        &mut self,
        queue: &mut Queue<T, impl Iterator<Item = (T, Measure)>>,
        most_measures: usize,
    ) -> Result<Option<Batch<T>>> {
        let (tags, measures, originals, inputs) = Default::default();
        let mut batch = Batch { tags, measures, originals, inputs };
        let (mut reads, mut most_inputs, mut names) = (Reads::new(self.bitmaps), usize::MAX, 0);
        while batch.measures.len() < most_measures
            && names < MOST_NAMES
            && let Some((tag, asked)) = queue.pop()
        {
            self.bitmaps.stop.check()?;
            let shrunk = self.shrink_measure(&asked)?;
            if !reads.add(shrunk.as_ref().unwrap_or(&asked), most_inputs) {
                queue.put_back.push_front((tag, asked));
                break;
            }
            if batch.measures.is_empty() {
                most_inputs = self.budget.inputs_of_plan(reads.size());
            }
            names += asked.needs.len().max(asked.sets().map(Set::size).sum());
            batch.tags.push(tag);
            match shrunk {
                Some(shrunk) => {
                    batch.originals.insert(batch.measures.len(), asked);
                    batch.measures.push(shrunk);
                }
                None => batch.measures.push(asked),
            }
        }
        batch.inputs = reads.inputs.into_iter().collect();
        Ok((!batch.measures.is_empty()).then_some(batch))
    }

    /// `None` if it fits as it is.
    fn shrink_measure(&mut self, measure: &Measure) -> Result<Option<Measure>> {
        if self.budget.admits(self.bitmaps, measure) {
            return Ok(None);
        }
        let date = measure.date;
        let users = self.shrink(&measure.users, date)?;
        let base = measure.base.as_ref().map(|base| self.shrink(base, date)).transpose()?;
        let shrunk = part_of_measure(date, users, base);
        let shrunk = match &shrunk.base {
            Some(base) if !self.budget.admits(self.bitmaps, &shrunk) => {
                let base = self.store(base, Span::day(date))?;
                part_of_measure(date, shrunk.users, Some(base))
            }
            _ => shrunk,
        };
        let sum = measure.sum.as_ref().map(|sum| self.shrink_sum(sum, date)).transpose()?;
        Ok(Some(shrunk.summing(sum)))
    }

    /// Counts the first measures of a batch: all of them, unless the budget turns out to be too high.
    fn count_batch<T>(&mut self, batch: &Batch<T>) -> Result<(Survey<'a>, Vec<Count>)> {
        let (mut survey, fits) = self.survey(batch)?;
        let mut values = Vec::new();
        while fits && let Some(draft) = self.draft(&survey, &batch.measures[values.len()..], Goal::Count)? {
            values.extend(self.bitmaps.run_draft(&mut survey, &self.interim, &draft, |_| Ok(()))?);
        }
        if !values.is_empty() {
            self.doubts.note(&survey, batch.originals.keys().map(|at| &batch.measures[*at]));
        }
        let mut is_partial = FxHashMap::default();
        let judge = |(at, counted)| match batch.originals.get(&at) {
            Some(asked) => self.bitmaps.judge(&survey, asked, counted, |need| self.doubts.is_partial(need)),
            None => self.bitmaps.judge(&survey, &batch.measures[at], counted, |need| {
                *is_partial.entry(*need).or_insert_with(|| survey.is_partial(need))
            }),
        };
        let counts = values.into_iter().enumerate().map(judge).collect();
        for (need, _) in is_partial.iter().filter(|(_, is_partial)| **is_partial != Some(false)) {
            let is_doubtful = |day: &Day| survey.is_partial(&Need { span: Span::day(*day), ..*need }) != Some(false);
            self.bitmaps.doubtful_days.extend(need.span.days().filter(is_doubtful));
        }
        Ok((survey, counts))
    }

    /// Works out those of the sets' bitmaps for `dates` that are not stored yet, and gives a name for each set.
    fn store_together(&mut self, sets: &[Set], dates: Span) -> Result<Vec<Set>> {
        let (mut names, mut missing) = (Vec::new(), Vec::new());
        for set in sets {
            let next_family = Family::Interim(self.families.len());
            let family = *self.families.entry(set.clone()).or_insert(next_family);
            self.names_in_families += if family == next_family { set.size() } else { 0 };
            let (name, days) = match set.is_undated() {
                true => (Name::Undated(family), vec![None]),
                false => (Name::Daily(family), dates.days().map(Some).collect()),
            };
            names.push(Set::Name(name));
            let inputs = days.into_iter().map(|day| Input { family, day });
            missing.extend(inputs.filter(|input| self.interim.listing(*input).is_none()).map(|input| (input, set)));
        }
        let measure =
            |(input, set): (Input, &Set)| (input, part_of_measure(input.day.unwrap_or(dates.first), set.clone(), None));
        let mut queue = Queue::new(missing.into_iter().map(measure));
        while let Some(batch) = self.next_batch(&mut queue, MOST_KEPT_SETS)? {
            let stored = despite_changes(|_| self.store_batch(&batch))?;
            queue.finish(batch, stored);
        }
        Ok(names)
    }

    /// Stores the first sets of a batch, as `count_batch` counts them, and says how many.
    fn store_batch(&mut self, batch: &Batch<Input>) -> Result<usize> {
        let (mut survey, fits) = self.survey(batch)?;
        let mut stored = 0;
        while fits && let Some(draft) = self.draft(&survey, &batch.measures[stored..], Goal::Keep)? {
            let mut output = PlanOutput::new(batch.tags[stored..][..draft.measures()].to_vec());
            let interim = &self.interim;
            self.bitmaps.run_draft(&mut survey, interim, &draft, |products| interim.write(&mut output, products))?;
            self.interim.add(output);
            stored += draft.measures();
        }
        self.doubts.note(&survey, &batch.measures[..stored]);
        Ok(stored)
    }

    /// Also says whether what it found fits in memory. If not, the budget is now lower.
    fn survey<T>(&mut self, batch: &Batch<T>) -> Result<(Survey<'a>, bool)> {
        // A caveat is judged by first days, even if the part that read them has been stored.
        let with_first_days = batch.originals.values().filter(|asked| asked.sets().any(Set::reads_first_days));
        let seen = with_first_days.filter_map(Measure::last_day).max().map(|day| Measure::new(day, Set::SEEN, None));
        // With a key for each user, a fresh search would give users other places than the interim bitmaps have.
        let keeps_places = self.bitmaps.job.source.calendars.is_some() && self.interim.count() > 0;
        let mut survey = self.bitmaps.survey_for(batch.measures.iter().chain(&seen), keeps_places)?;
        survey.tells_new_from_old |= batch.originals.values().any(|asked| asked.arrivals().is_some());
        let listings = batch.inputs.iter().filter_map(|input| survey.coverage.listings.get(input));
        let is_too_large = self.budget.lower_for(listings);
        Ok((survey, !is_too_large))
    }

    /// A plan for as many of `measures` as fit. `None` if there are none, or if the budget had to be lowered.
    fn draft(&mut self, survey: &Survey, mut measures: &[Measure], goal: Goal) -> Result<Option<Draft>> {
        while !measures.is_empty() {
            let draft = self.bitmaps.draft(survey, &self.interim, measures, goal, self.budget.gates)?;
            let fits = draft.registers() <= MOST_REGISTERS;
            if fits || (draft.measures() == 1 && !self.budget.halve()) {
                return Ok(Some(draft));
            }
            measures = &measures[..draft.measures() / 2];
        }
        Ok(None)
    }
}

/// A measure that lists even the needs which its other needs imply, since the whole measure may not imply them.
fn part_of_measure(date: Day, users: Set, base: Option<Set>) -> Measure {
    let needs = Need::all_of(base.iter().chain([&users]), date).into_iter().unique().collect();
    Measure { date, users, base, sum: None, needs }
}
