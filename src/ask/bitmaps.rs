//! The one way in which a question reads and counts: a survey, a plan, and the engine.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::ids::Namer;
use crate::compute::{Knowledge, Plan, Planner, Products, Share, Source, StoredBlocks, Tuning, Work};
use crate::model::{
    Caveat, Day, Error, Evidence, Input, Job, Measure, Need, Result, Set, Span, Stop, Value, counted, despite_changes,
};
use crate::results::{Ledger, Results};
use crate::run::{self, Batch, Coverage, FirstSeen, OlderUsers};

/// A plan takes measures until they have added this many, which bounds its memory.
const INPUTS_A_PLAN: usize = 4096;
const MEASURES_A_PLAN: usize = 50_000;

pub struct Bitmaps<'a> {
    pub job: &'a Job,
    pub source: &'a mut dyn Source,
    /// For first days, and for what each day is known to have held.
    pub results: &'a Results,
    pub tuning: &'a Tuning,
    pub stop: &'a Stop,
    /// Hears how many bytes have been read, and of how many.
    pub progress: &'a dyn Fn(u64, u64),
    /// The day that has not closed yet.
    pub today: Day,
    /// Later days are unknown, whatever keys they have.
    pub last_readable: Day,
}

/// How many of a measure's needs have a known day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Support {
    None,
    Some,
    /// Which is what it takes for a figure to be published.
    All,
}

#[derive(Debug, Clone, Copy)]
pub struct Count {
    pub value: Value,
    pub support: Support,
    pub caveat: Option<Caveat>,
}

/// What there is of the bitmaps that some measures read.
pub struct Survey<'a> {
    pub coverage: Coverage<'a>,
    pub ledger: Ledger,
    /// The days that the stored first days may not know of.
    recent: Vec<Day>,
    /// The dated inputs that are read, and not only looked for, by day.
    read: BTreeSet<(Day, Input)>,
}

impl<'a> Bitmaps<'a> {
    /// A count for each measure. Those of neighbouring dates should stand together.
    pub fn count(&mut self, mut measures: &[Measure]) -> Result<Vec<Count>> {
        let mut counts = Vec::with_capacity(measures.len());
        while !measures.is_empty() {
            let (together, later) = measures.split_at(self.how_many_fit(measures));
            counts.extend(despite_changes(|_| {
                self.survey(together).and_then(|mut it| self.count_surveyed(&mut it, together))
            })?);
            measures = later;
        }
        Ok(counts)
    }

    fn how_many_fit(&self, measures: &[Measure]) -> usize {
        let (mut needs, mut inputs, mut most) = (FxHashSet::default(), FxHashSet::default(), None);
        let mut fits = |measure: &Measure| {
            for need in measure.needs.iter().filter(|need| needs.insert(**need)) {
                inputs.extend(Batch::reading(self.job, [*need]).inputs);
            }
            inputs.len() <= *most.get_or_insert(inputs.len() + INPUTS_A_PLAN)
        };
        measures.iter().take(MEASURES_A_PLAN).take_while(|measure| fits(measure)).count()
    }

    pub fn survey(&mut self, measures: &[Measure]) -> Result<Survey<'a>> {
        let (job, ledger) = (self.job, self.results.ledger()?);
        let readable = |span: Span| Span::new(span.first.max(job.since), span.last.min(self.last_readable));
        let needs = measures.iter().flat_map(|measure| &measure.needs);
        let mut needs: FxHashSet<_> = needs.copied().collect();
        let with_first_days = measures.iter().filter(|measure| measure.sets().any(Set::reads_first_days));
        let until = with_first_days.filter_map(Measure::last_day).max();
        if until.is_some() && ledger.has_first_days() && self.results.list()?.is_empty() {
            return Err(self.results.first_days_lost(None));
        }
        let is_recent = |day: &Day| {
            ledger.day(*day).first_days != Some(Knowledge::Known) || self.today - *day <= i32::from(job.lookback_days)
        };
        let recent: Vec<_> =
            until.iter().flat_map(|last| readable(Span::new(job.since, *last)).days()).filter(is_recent).collect();
        needs.extend(recent.iter().map(|day| Need::activity(Span::day(*day))));
        let daily = needs
            .iter()
            .filter_map(|it| if let Evidence::Daily(of) = it.evidence { Some((of, it.span)) } else { None });
        let read = daily.flat_map(|(family, span)| readable(span).days().map(move |day| (day, job.input(family, day))));
        let read = read.filter(|(_, input)| input.day.is_some()).collect();

        let mut batch = Batch::reading(job, needs);
        if until.is_some() {
            batch = batch.with_existing(job);
        }
        batch.inputs.retain(|input| input.day.is_none_or(|day| day <= self.last_readable));
        run::discover(job, self.source, std::slice::from_ref(&batch))?;
        let coverage = Coverage::survey(job, self.source, &ledger, &batch)?;
        Ok(Survey { coverage, ledger, recent, read })
    }

    /// The survey then knows of the days that have shrunk, too.
    pub fn count_surveyed(&mut self, survey: &mut Survey, measures: &[Measure]) -> Result<Vec<Count>> {
        let readable = survey.coverage.readable();
        let read = survey.read.iter().filter(|(_, input)| readable.binary_search(input).is_ok());
        let (mut read, mut raw_users) = (read.copied().peekable(), Vec::new());
        let mut planner = Planner::new(self.job, readable.clone(), survey.recent.clone());
        let mut tickets = Vec::with_capacity(measures.len());
        for Measure { date, users, base, .. } in measures {
            self.stop.check()?;
            // Counting each day next to its first use keeps few bitmaps in cache at once.
            while let Some((_, input)) = read.next_if(|(day, _)| day <= date) {
                raw_users.push((input, planner.count_raw(input)));
            }
            tickets.push((planner.count(users, *date), base.as_ref().map(|base| planner.count(base, *date))));
        }
        raw_users.extend(read.map(|(_, input)| (input, planner.count_raw(input))));
        let tells_new_from_old = measures.iter().any(|measure| measure.arrivals().is_some());
        let first_seen =
            tells_new_from_old.then(|| FirstSeen::plan(&mut planner, &survey.ledger, survey.recent.iter().copied()));
        let plan = planner.finish();
        let counts = self.fold(survey, &plan, |_| Ok(()))?;
        let count = |ticket| plan.count(&counts, ticket);
        survey.coverage.record(&mut survey.ledger, raw_users.into_iter().map(|(input, raw)| (input, count(raw))));
        // A job that keeps no first days has had them worked out all the same.
        for &day in survey.recent.iter().filter(|day| survey.coverage.of(Input::activity(**day)) == Knowledge::Known) {
            survey.ledger.day_mut(day).first_days = Some(Knowledge::Known);
        }
        let older_users = first_seen.map(|first_seen| {
            first_seen.record(&plan, &counts, &mut survey.ledger);
            OlderUsers::judge(self.job, &survey.ledger)
        });

        let mut is_partial = FxHashMap::default();
        let judged = measures.iter().zip(tickets).map(|(measure, (users, base))| {
            let trust = |need: &Need| survey.coverage.trust(&survey.ledger, &[*need]).map(|trust| trust.partial);
            let needs: Vec<_> =
                measure.needs.iter().map(|it| (it, *is_partial.entry(*it).or_insert_with(|| trust(it)))).collect();
            let is_dated = |need: &Need| !matches!(need.evidence, Evidence::Undated(_));
            let support = match needs.iter().all(|(_, partial)| partial.is_some()) {
                true => Support::All,
                false if needs.iter().any(|(need, partial)| is_dated(need) && partial.is_some()) => Support::Some,
                false => Support::None,
            };
            let partial = needs.iter().any(|(_, partial)| *partial != Some(false));
            let arrivals =
                measure.arrivals().filter(|span| older_users.is_some_and(|it| it.are_among_new(&survey.ledger, *span)));
            let value = Value { users: count(users), base: base.map(count), partial };
            Count { value, support, caveat: arrivals.map(|_| Caveat::OlderUsers) }
        });
        Ok(judged.collect())
    }

    /// Gives the id of each user of a set that was counted as `expected`.
    pub fn list(
        &mut self,
        survey: &Survey,
        (set, date, expected): (&Set, Day, u64),
        namer: &mut Namer,
        mut emit: impl FnMut(&str) -> Result<()> + Send,
    ) -> Result<()> {
        namer.places = self.source.places();
        let mut planner = Planner::new(self.job, survey.coverage.readable(), survey.recent.clone());
        let ticket = planner.count(set, date);
        let plan = planner.finish_with_members(set, date);
        let counts = self.fold(survey, &plan, |blocks| {
            blocks.into_iter().try_for_each(|(block, bits)| namer.ids(block, &bits)?.iter().try_for_each(|id| emit(id)))
        })?;
        match plan.count(&counts, ticket) {
            listed if listed == expected => Ok(()),
            listed => Err(Error::failed(format!(
                "keys changed while they were read: {} listed, where there had been {expected}",
                counted(listed, "user")
            ))),
        }
    }

    fn fold(
        &mut self,
        survey: &Survey,
        plan: &Plan,
        take: impl FnMut(Products) -> Result<()> + Send,
    ) -> Result<Vec<u64>> {
        let Self { job, results, tuning, stop, progress, .. } = *self;
        let listings: Vec<_> = plan.inputs.iter().map(|input| &survey.coverage.listings[input]).collect();
        let (mut read, expected) = (0, plan.loaded().map(|at| listings[at].bytes()).sum());
        progress(read, expected);
        let advance = |bytes| {
            read += bytes;
            progress(read, expected);
            stop.check()
        };
        let (first_days, share, read_rate) = (results, Share::WHOLE, job.source.max_read_rate);
        Work { plan, listings: &listings, first_days, share, tuning, read_rate }.fold(self.source, advance, take)
    }
}
