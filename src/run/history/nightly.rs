//! History's part in a run: copy, count from the copies, and then copy what was published.

use std::collections::BTreeSet;

use super::copy::Copier;
use super::journal::Journal;
use super::sources::{Live, Sources};
use super::user_lists::UserLists;
use super::{old_figures, records, sealing};
use crate::compute::Source;
use crate::model::{Error, Input, Result, Span};
use crate::results::{Attempt, Claim, Lease};
use crate::run::agenda::Agenda;
use crate::run::session::Session;
use crate::run::{Context, Outcome, Request, last_closed_day};
use crate::store::history::{Access, Damage, History};

/// A run that has its lease.
pub struct Night<'a> {
    pub context: &'a Context<'a>,
    pub request: &'a Request,
    pub journal: &'a Journal,
    pub resuming: bool,
    pub lease: &'a mut Lease,
    pub outcome: &'a mut Outcome,
}

impl Night<'_> {
    /// Says whether this process saw the run through.
    pub fn work(&mut self, source: &mut dyn Source) -> Result<bool> {
        let (request, Context { job, results, tuning, stop, .. }) = (self.request, *self.context);
        let mut agenda = self.agenda(source)?;
        let Some(mut history) = History::open(job, Access::Write, tuning, stop)? else {
            return self.count(source, agenda);
        };
        let (mut lists, meta) = (UserLists::new(job, results, tuning, stop)?, results.meta()?);
        if meta.definition.is_none() && !history.catalog().records.is_empty() && !request.accept_change {
            return Err(Error::invalid(format!(
                "the server has none of the job's records, and the history at {} has. `bitcohort history restore` \
                 puts them back, or run once with --accept-change to count everything afresh",
                history.location()
            )));
        }
        lists.check(&history)?;
        let oldest_kept = history.settings.oldest_kept(agenda.last_closed);
        if request.backfill.is_some() && agenda.due.first().is_some_and(|day| *day < oldest_kept) {
            tracing::warn!("history.keep_days holds no day before {oldest_kept}, so earlier ones need their keys");
        }
        let afresh = request.backfill.is_some() || meta.revision != history.catalog().revision;
        let (mut damage, last_closed) = (Damage::new(), agenda.last_closed);
        loop {
            self.copy(source, &agenda, &mut history, &damage)?;
            let live = Live::Before(history.settings.oldest_kept(agenda.last_closed));
            let mut sources = Sources::new(job, &mut *source, history.clone(), live);
            (sources.copies.damage, sources.copies.stops_at_damage) = (damage.clone(), true);
            sources.copies.reads_ahead = request.part.is_none();
            match self.count(&mut sources, agenda) {
                Err(error) if sources.copies.damage != damage => tracing::warn!("{error}; copying what keys remain"),
                Ok(true) => break,
                ended => return ended,
            }
            damage = sources.copies.damage;
            agenda = self.agenda(source)?;
        }

        let fence = || self.lease.commit([Vec::new()]);
        let mut writer = history.writer(&fence)?;
        lists.copy(&mut writer, request.backfill.is_some())?;
        records::copy(results, self.journal, &mut writer, afresh)?;
        writer.catalog.copied_for = None;
        writer.finish(&mut history)?;
        self.lease.commit(history.newest_day().map(|day| vec![results.write_history_through(day)]))?;
        old_figures::place(self.context, self.lease, &history, last_closed)?;
        Ok(true)
    }

    fn agenda(&self, source: &mut dyn Source) -> Result<Agenda> {
        let Context { job, results, .. } = *self.context;
        if self.resuming {
            self.request.check_window(job)?;
        }
        Agenda::read(job, results, self.request, last_closed_day(job, source, self.request.now)?, self.resuming)
    }

    fn count(&mut self, source: &mut dyn Source, agenda: Agenda) -> Result<bool> {
        let Self { context, request, lease, outcome, .. } = self;
        Session { context, request, source, lease, outcome, agenda, sighted: Default::default() }.work()
    }

    fn copy(&mut self, source: &mut dyn Source, agenda: &Agenda, history: &mut History, damage: &Damage) -> Result<()> {
        let (context @ &Context { job, results, tuning, stop, .. }, request, lease) =
            (self.context, self.request, &*self.lease);
        // The parts of a run must count the same copies, so the first to come makes them for all.
        let run = request.part.as_ref().map(|part| part.run_name(job, request));
        let turn = run.as_ref().map(|_| self.wait_for_turn()).transpose()?;
        let fence = || turn.iter().chain([lease]).try_for_each(|lease| lease.commit([Vec::new()]));
        let mut copy = || {
            if run.is_some() {
                history.reload()?;
            }
            let is_copied = !damage.is_empty() || run.is_some() && history.catalog().copied_for == run;
            if is_copied && damage.is_empty() {
                return Ok(());
            }
            let mut writer = history.writer(&fence)?;
            let kept = kept_days(context, agenda, history);
            let wanted = if is_copied { damaged(context, history, damage) } else { wanted(context, agenda, history) };
            let copier = Copier {
                context,
                request,
                agenda,
                source,
                outcome: self.outcome,
                check: &|| stop.check().and_then(|()| lease.check()),
                damage,
                history,
                forgotten: history.forgotten()?,
                whole: BTreeSet::new(),
                shrunk: BTreeSet::new(),
            };
            let copied = copier.copy(wanted, &mut writer, &mut UserLists::new(job, results, tuning, stop)?);
            if copied.is_err() && lease.check().is_err() {
                // The next holder may have tidied already, before this run's last objects arrived.
                _ = writer.claim();
            }
            copied?;
            let oldest_kept = history.settings.oldest_kept(agenda.last_closed);
            writer.catalog.days.retain(|day, _| *day >= oldest_kept);
            // A job that has yet to find a key may be looking in the wrong place.
            if !is_copied && !writer.catalog.days.is_empty() {
                sealing::advance(job, &mut writer.catalog, kept);
            }
            writer.catalog.copied_for = run.clone();
            writer.finish(history)
        };
        let copied = copy();
        copied.and(turn.map_or(Ok(()), Lease::release))
    }

    fn wait_for_turn(&self) -> Result<Lease> {
        let Context { results, tuning, stop, .. } = *self.context;
        let claim = Claim { holder: self.request.holder(self.request.command()), part: None, lifetime: tuning.lease };
        loop {
            if let Attempt::Acquired(turn) = results.copying().acquire(&claim)? {
                return Ok(*turn);
            }
            self.lease.check()?;
            stop.sleep(claim.lifetime / 100)?;
        }
    }
}

fn kept_days(context: &Context, agenda: &Agenda, history: &History) -> Span {
    Span::new(context.job.since.max(history.settings.oldest_kept(agenda.last_closed)), agenda.last_closed)
}

/// The inputs whose keys a run looks for.
pub fn wanted(context: &Context, agenda: &Agenda, history: &History) -> BTreeSet<Input> {
    let is_backfilled = |day| agenda.ledger.day(day).redo.is_some();
    sealing::wanted(context.job, history.catalog(), kept_days(context, agenda, history), is_backfilled)
}

/// Every input of the days that have damage.
fn damaged(context: &Context, history: &History, damage: &Damage) -> BTreeSet<Input> {
    let (job, days) = (context.job, &history.catalog().days);
    let days = days.iter().filter(|(_, entry)| damage.iter().any(|extent| entry.packs.contains(&extent.pack)));
    days.flat_map(|(day, _)| sealing::families(job).map(|family| job.input(family, *day))).collect()
}
