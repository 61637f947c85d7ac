//! The one way in which a question reads and counts: a survey, a plan, and the engine.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::ids::Namer;
use super::unions::spans_for_unions;
use crate::compute::{
    InterimBitmaps, Knowledge, Plan, Planner, Products, Share, Source, SumTicket, Ticket, Tuning, Work,
};
use crate::model::{
    AsOf, Caveat, Day, Error, Evidence, Input, Job, Measure, Moments, Need, Result, Set, Span, Stop, Value, counted,
    list_days,
};
use crate::results::{Ledger, Records};
use crate::run::{self, Batch, Coverage, FirstSeen, Listings, OlderUsers, ValueIndex};
use crate::store::Deployment;
use crate::store::history::History;

pub struct Bitmaps<'a> {
    pub deployment: &'a Deployment,
    pub job: &'a Job,
    pub source: &'a mut dyn Source,
    /// For first days, and for what each day is known to have held.
    pub records: &'a dyn Records,
    pub values: &'a ValueIndex,
    /// `None` if the bitmaps are read from their keys.
    pub history: Option<&'a History>,
    pub tuning: &'a Tuning,
    pub stop: &'a Stop,
    /// Hears how many bytes have been read, and of how many.
    pub progress: &'a dyn Fn(u64, u64),
    /// The day that has not closed yet.
    pub today: Day,
    /// Later days are unknown, whatever keys they have.
    pub last_readable: Day,
    /// What the asker should know beside the answer.
    pub warnings: Vec<String>,
    /// The days that have made a count partial.
    pub doubtful_days: BTreeSet<Day>,
}

/// How many of a measure's needs have a known day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Support {
    None,
    Some,
    /// Which is what it takes for a figure to be published.
    All,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It reads today.
    Open,
    Provisional,
    Final,
}

#[derive(Debug, Clone, Copy)]
pub struct Count {
    pub value: Value,
    pub support: Support,
    pub status: Status,
    pub caveat: Option<Caveat>,
}

/// What there is of the bitmaps that some measures read.
pub struct Survey<'a> {
    pub coverage: Coverage<'a>,
    pub ledger: Ledger,
    /// The cached unions that can stand in for runs of days.
    unions: Listings,
    /// The days that the stored first days may not know of.
    recent: Vec<Day>,
    /// The dated inputs that are read, and not only looked for, by day.
    read: BTreeSet<(Day, Input)>,
    /// Whether a measure tells new users from old, so that older users could spoil it.
    pub(super) tells_new_from_old: bool,
    /// Known once the first plan of such a survey has been counted.
    older_users: Option<OlderUsers>,
}

impl Survey<'_> {
    /// `None` if the need has no known day.
    pub fn is_partial(&self, need: &Need) -> Option<bool> {
        self.coverage.trust(&self.ledger, &[*need]).map(|trust| trust.partial)
    }
}

/// What a plan does with each measure, beside counting it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    Count,
    /// Its users are the plan's product.
    Keep,
    /// So are their sums, user by user.
    KeepWithSums,
}

/// A plan for some measures, with the way back from its counts.
pub struct Draft {
    plan: Plan,
    /// For the users, the base and the sum of each measure.
    tickets: Vec<(Ticket, Option<Ticket>, Option<SumTicket>)>,
    raw_users: Vec<(Input, Ticket)>,
    first_seen: Option<FirstSeen>,
}

impl Draft {
    pub fn measures(&self) -> usize {
        self.tickets.len()
    }

    pub fn registers(&self) -> usize {
        self.plan.program.registers
    }
}

/// A measure's users, base and sum, before it has been judged.
type Counted = (u64, Option<u64>, Option<Moments>);

impl<'a> Bitmaps<'a> {
    /// Logs a warning, and keeps it for an asker who does not see the log.
    pub fn warn(&mut self, warning: impl Into<String>) {
        let warning = warning.into();
        tracing::warn!("{warning}");
        self.warnings.push(warning);
    }

    /// Every warning so far, and why any row is partial. A table says the latter with its marks.
    pub fn all_warnings(&self) -> Vec<String> {
        let doubtful = |days: Span| list_days(self.doubtful_days.iter().copied().filter(|day| days.contains(*day)));
        let (since, last) = (self.job.since, self.last_readable);
        let reasons = [
            (doubtful(Span::new(Day::MIN, since - 1)), "which is before the data starts"),
            (doubtful(Span::new(since, last)), "of which the data is missing or incomplete"),
        ];
        let reasons = reasons.into_iter().filter(|(days, _)| !days.is_empty());
        let partial = reasons.map(|(days, reason)| format!("a row is partial if it reads {days}, {reason}"));
        self.warnings.iter().cloned().chain(partial).collect()
    }

    pub fn as_of(&self) -> AsOf {
        AsOf { today: self.today, open_end: self.last_readable.min(self.today - 1) }
    }

    pub fn survey(&mut self, measures: &[Measure]) -> Result<Survey<'a>> {
        self.survey_for(measures.iter(), false)
    }

    /// With `keeps_places`, the source goes on from its last search for keys instead of starting afresh.
    pub(super) fn survey_for<'m>(
        &mut self,
        measures: impl Iterator<Item = &'m Measure> + Clone,
        keeps_places: bool,
    ) -> Result<Survey<'a>> {
        let (job, ledger) = (self.job, self.records.ledger()?);
        let readable = |span: Span| Span::new(span.first.max(job.since), span.last.min(self.last_readable));
        let needs = measures.clone().flat_map(|measure| &measure.needs).filter(|need| !need.is_interim());
        let mut needs: FxHashSet<_> = needs.copied().collect();
        let tells_new_from_old = measures.clone().any(|measure| measure.arrivals().is_some());
        let dates = measures.clone().map(|measure| measure.date).unique().count();
        let with_first_days = measures.filter(|measure| measure.sets().any(Set::reads_first_days));
        let until = with_first_days.filter_map(Measure::last_day).max();
        if until.is_some() && ledger.has_first_days() && self.records.list()?.is_empty() {
            return Err(self.records.first_days_lost());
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
        let read = read.filter(|(_, input)| input.day.is_some() && !input.family.has_entries()).collect();

        let mut batch = Batch::reading(job, needs.iter().copied());
        if until.is_some() {
            batch = batch.with_existing(job);
        }
        batch.inputs.retain(|input| input.day.is_none_or(|day| day <= self.last_readable));
        if !keeps_places {
            run::discover(job, self.source, std::slice::from_ref(&batch))?;
        }
        let coverage = Coverage::survey(job, self.source, &ledger, &batch)?;
        let unions = self.source.survey_unions(&spans_for_unions(&needs, dates, &coverage))?.into_iter().collect();
        Ok(Survey { coverage, ledger, unions, recent, read, tells_new_from_old, older_users: None })
    }

    /// Counts a measure that is known to fit one plan. The survey then knows of the days that have shrunk, too.
    pub fn count_surveyed(&mut self, survey: &mut Survey, measure: &Measure) -> Result<Count> {
        let interim = &InterimBitmaps::default();
        let draft = self.draft(survey, interim, std::slice::from_ref(measure), Goal::Count, usize::MAX)?;
        let counted = self.run_draft(survey, interim, &draft, |_| Ok(()))?[0];
        Ok(self.judge(survey, measure, counted, |need| survey.is_partial(need)))
    }

    fn planner(&self, survey: &Survey, interim: &InterimBitmaps, measures: &[Measure]) -> Planner<'a> {
        let needs = measures.iter().flat_map(|measure| &measure.needs);
        let needs: FxHashSet<_> = needs.filter(|need| need.is_interim()).collect();
        let stored = needs.into_iter().flat_map(Need::interim_inputs).filter(|input| interim.listing(*input).is_some());
        let mut inputs = survey.coverage.readable();
        inputs.extend(FxHashSet::from_iter(stored));
        inputs.extend(survey.unions.keys());
        Planner::new(self.job, inputs, survey.recent.clone())
    }

    /// Plans the first of `measures`, and then more of them until the plan has `most_gates`.
    pub(super) fn draft(
        &self,
        survey: &Survey,
        interim: &InterimBitmaps,
        measures: &[Measure],
        goal: Goal,
        most_gates: usize,
    ) -> Result<Draft> {
        let readable = survey.coverage.readable();
        let read = survey.read.iter().filter(|(_, input)| readable.binary_search(input).is_ok());
        let (mut read, mut raw_users) = (read.copied().peekable(), Vec::new());
        let mut planner = self.planner(survey, interim, measures);
        let mut tickets = Vec::with_capacity(measures.len());
        for Measure { date, users, base, sum, .. } in measures {
            self.stop.check()?;
            // Counting each day next to its first use keeps few bitmaps in cache at once.
            while let Some((_, input)) = read.next_if(|(day, _)| day <= date) {
                raw_users.push((input, planner.count_raw(input, &survey.coverage.listings[&input])));
            }
            let (of_users, of_base) =
                (planner.count(users, *date), base.as_ref().map(|base| planner.count(base, *date)));
            tickets.push((of_users, of_base, sum.as_ref().map(|sum| planner.sum(sum, users, *date))));
            if goal == Goal::Keep {
                planner.keep(users, *date);
            }
            if planner.size() >= most_gates {
                break;
            }
        }
        raw_users.extend(read.map(|(_, input)| (input, planner.count_raw(input, &survey.coverage.listings[&input]))));
        let judges_older_users = goal == Goal::Count && survey.tells_new_from_old && survey.older_users.is_none();
        let first_seen =
            judges_older_users.then(|| FirstSeen::plan(&mut planner, &survey.ledger, survey.recent.iter().copied()));
        let plan = match goal {
            Goal::KeepWithSums => planner.finish_with_entries(&measures[..tickets.len()]),
            Goal::Count | Goal::Keep => planner.finish(),
        };
        Ok(Draft { plan, tickets, raw_users, first_seen })
    }

    /// After a survey's first plan, it knows of the days that have shrunk, too.
    pub(super) fn run_draft(
        &mut self,
        survey: &mut Survey,
        interim: &InterimBitmaps,
        Draft { plan, tickets, raw_users, first_seen }: &Draft,
        take: impl FnMut(Products) -> Result<()> + Send,
    ) -> Result<Vec<Counted>> {
        let counts = self.fold(survey, interim, plan, take)?;
        let count = |ticket| plan.count(&counts, ticket);
        survey.coverage.record(&mut survey.ledger, raw_users.iter().map(|(input, raw)| (*input, count(*raw))));
        survey.read.clear();
        // A job that keeps no first days has had them worked out all the same.
        for &day in survey.recent.iter().filter(|day| survey.coverage.of(Input::activity(**day)) == Knowledge::Known) {
            survey.ledger.day_mut(day).first_days = Some(Knowledge::Known);
        }
        if let Some(first_seen) = first_seen {
            first_seen.record(plan, &counts, &mut survey.ledger);
            survey.older_users = Some(OlderUsers::judge(self.job, &survey.ledger));
        }
        let moments = |sum: Option<SumTicket>| sum.map(|sum| plan.moments(&counts, sum)).transpose();
        tickets.iter().map(|(users, base, sum)| Ok((count(*users), base.map(count), moments(*sum)?))).collect()
    }

    /// `is_partial` gives `None` for a need that has no known day.
    pub(super) fn judge(
        &self,
        survey: &Survey,
        measure: &Measure,
        (users, base, moments): Counted,
        mut is_partial: impl FnMut(&Need) -> Option<bool>,
    ) -> Count {
        let needs = measure.needs.iter().filter(|need| !matches!(need.evidence, Evidence::Order(_)));
        let needs: Vec<_> = needs.map(|need| (need, is_partial(need))).collect();
        let is_dated = |need: &Need| !matches!(need.evidence, Evidence::Undated(_));
        let support = match needs.iter().all(|(_, partial)| partial.is_some()) {
            true => Support::All,
            // The sum of no known day is not zero.
            false if needs.iter().any(|(need, partial)| need.is_of_numbers() && partial.is_none()) => Support::None,
            false if needs.iter().any(|(need, partial)| is_dated(need) && partial.is_some()) => Support::Some,
            false => Support::None,
        };
        let partial = needs.iter().any(|(_, partial)| *partial != Some(false));
        let has_older_users =
            |span: &Span| survey.older_users.is_some_and(|it| it.are_among_new(&survey.ledger, *span));
        let arrivals = measure.arrivals().filter(has_older_users);
        let value = Value { users, base, sum: moments, partial };
        Count { value, support, status: self.status(measure), caveat: arrivals.map(|_| Caveat::OlderUsers) }
    }

    /// Gives the id of each user of a set that was counted as `expected`.
    pub fn list(
        &mut self,
        survey: &Survey,
        (set, date, expected): (&Set, Day, u64),
        namer: &mut Namer,
        emit: impl FnMut(&str) -> Result<()> + Send,
    ) -> Result<()> {
        let measure = Measure::new(date, set.clone(), None);
        self.list_with(survey, &InterimBitmaps::default(), (&measure, expected), namer, emit)
    }

    pub(super) fn list_with(
        &mut self,
        survey: &Survey,
        interim: &InterimBitmaps,
        (measure, expected): (&Measure, u64),
        namer: &mut Namer,
        mut emit: impl FnMut(&str) -> Result<()> + Send,
    ) -> Result<()> {
        namer.places = self.source.places();
        let mut planner = self.planner(survey, interim, std::slice::from_ref(measure));
        let ticket = planner.count(&measure.users, measure.date);
        planner.keep(&measure.users, measure.date);
        let plan = planner.finish();
        let counts = self.fold(survey, interim, &plan, |blocks| {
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
        interim: &InterimBitmaps,
        plan: &Plan,
        take: impl FnMut(Products) -> Result<()> + Send,
    ) -> Result<Vec<u64>> {
        let Self { job, records, tuning, stop, progress, .. } = *self;
        let listing = |input: &Input| {
            interim.listing(*input).or(survey.unions.get(input)).unwrap_or_else(|| &survey.coverage.listings[input])
        };
        let listings: Vec<_> = plan.inputs.iter().map(listing).collect();
        let (mut read, expected) = (0, plan.loaded().map(|at| listings[at].bytes()).sum());
        progress(read, expected);
        let advance = |bytes| {
            read += bytes;
            progress(read, expected);
            stop.check()
        };
        let (first_days, share, read_rate) = (records, Share::WHOLE, job.source.max_read_rate);
        let source = &mut interim.beside(self.source);
        Work { plan, listings: &listings, first_days, share, tuning, read_rate }.fold(source, advance, take)
    }
}
