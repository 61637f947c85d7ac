//! What a run has to do, given the request and what is stored. Nothing is written here.

use std::collections::BTreeMap;

use super::{Backfill, Request, fingerprint};
use crate::model::{Day, Error, Job, Result, Span, Status, counted, list_days};
use crate::results::{Definition, Ledger, Redo, Results};
use crate::store::Write;

pub struct Agenda {
    pub last_closed: Day,
    /// The ledger as it is in the store.
    pub stored: Ledger,
    /// The ledger as this run will have it.
    pub ledger: Ledger,
    pub statuses: BTreeMap<Day, Status>,
    /// In ascending order.
    pub due: Vec<Day>,
    /// What goes in with the run's first write.
    pub opening: Vec<Write>,
}

impl Agenda {
    /// `resuming` is for a backfill that stepped aside, and so has marked its days already.
    pub fn read(job: &Job, results: &Results, request: &Request, last_closed: Day, resuming: bool) -> Result<Self> {
        let meta = results.meta()?;
        // In this order, a day that another run publishes meanwhile cannot seem to have lost its record.
        let statuses = results.statuses(Span::new(job.since, last_closed))?;
        let stored = results.ledger()?;
        let mut agenda =
            Self { last_closed, ledger: stored.clone(), stored, statuses, due: Vec::new(), opening: Vec::new() };
        for (day, record) in agenda.ledger.days.range_mut(job.since..) {
            // A day whose figures were deleted starts over.
            if *day <= last_closed && !agenda.statuses.contains_key(day) {
                record.outcome = None;
            }
        }
        // So the ledger shows how recent a key can be.
        agenda.ledger.day_mut(last_closed);
        if request.accept_change {
            agenda.ledger.exclude_keys.clear();
        }
        agenda.opening.push(results.write_places(meta.places, job)?);
        let definition = Definition::of(job);
        if let Some(before) = meta.definition {
            agenda.admit_changes(&before, &definition, request.accept_change)?;
        }
        agenda.check_ledger(job, results, request)?;
        if job.keeps_first_days() {
            agenda.check_first_days(job, results, request)?;
        }
        let source = &job.source;
        let settings =
            (&job.metrics, &source.exclude, &source.existing, source.existing_below, &job.events, &job.segments);
        let id = request.backfill.map(|backfill| fingerprint((backfill, settings)));
        match request.backfill {
            Some(backfill) => agenda.mark(backfill.range(job, last_closed)?, backfill, resuming, meta.backfill == id),
            None => agenda.due = Span::new(job.since, last_closed).days().filter(|day| agenda.is_open(*day)).collect(),
        }
        agenda.opening.insert(0, results.write_start(&definition, id));
        Ok(agenda)
    }

    /// Whether no run has yet processed `day` outside the lookback.
    pub fn is_open(&self, day: Day) -> bool {
        self.statuses.get(&day) != Some(&Status::Final)
    }

    /// The days that a backfill marked and did not reach.
    pub fn leftovers(&self, job: &Job) -> Vec<Day> {
        let closed = Span::new(job.since, self.last_closed);
        self.ledger.days_where(|record| record.redo.is_some()).filter(|day| closed.contains(*day)).collect()
    }

    fn admit_changes(&mut self, before: &Definition, now: &Definition, accepted: bool) -> Result<()> {
        let changes = before.changes_to(now).join(", and ");
        if !changes.is_empty() && !accepted {
            return Err(Error::invalid(format!(
                "{changes} after figures were published. Run once with --accept-change to go on from them, or give \
                 the job a new name to start afresh"
            )));
        }
        if before.source_key != now.source_key {
            tracing::warn!(
                "first days carry over to the new keys, which is right only if each user keeps their shard and bit"
            );
            // The new keys may hold the same users in fewer keys.
            let readings = self.ledger.days.values_mut().filter_map(|record| record.reading.as_mut());
            readings.for_each(|reading| reading.keys = reading.keys.min(1));
        }
        if !changes.is_empty() {
            tracing::info!("accepted that {changes}; final figures stay as they are until a backfill");
        }
        Ok(())
    }

    fn mark(&mut self, range: Span, backfill: Backfill, resuming: bool, is_repeat: bool) {
        let is_marked = |day: &Day| self.ledger.day(*day).redo.is_some();
        self.due = range.days().collect();
        if resuming || is_repeat && range.days().any(|day| is_marked(&day)) {
            let newest = self.statuses.keys().next_back().copied();
            self.due = range.days().filter(|day| is_marked(day) || Some(*day) > newest).collect();
            tracing::info!("resuming the backfill, with {} left", counted(self.due.len(), "day"));
        }
        for day in &self.due {
            self.ledger.day_mut(*day).redo = Some(if backfill.force { Redo::Force } else { Redo::Plain });
        }
        let later: Vec<_> = self.statuses.range(range.last + 1..).map(|(day, _)| *day).collect();
        if !later.is_empty() {
            tracing::warn!(
                "left as they were: the figures whose last day is {}. Those that read a day that has changed turn stale",
                list_days(later)
            );
        }
    }
}

impl Backfill {
    fn range(self, job: &Job, last_closed: Day) -> Result<Span> {
        let asked = Span::new(self.from, self.to.unwrap_or(last_closed));
        let range = Span::new(asked.first.max(job.since), asked.last.min(last_closed));
        if range.len() == 0 {
            return Err(Error::invalid(match self.to {
                Some(to) if to < self.from => format!("--to {to} is before --from {}", self.from),
                _ => format!(
                    "the range holds no closed day: the job starts on {} and the last closed day is {last_closed}",
                    job.since
                ),
            }));
        }
        if range != asked {
            tracing::info!("the range is cut to the job's closed days: {range}");
        }
        Ok(range)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::compute::Knowledge;
    use crate::results::Published;
    use crate::store::{MemorySummary, SummaryStore, Transaction};

    #[test]
    fn what_is_due() {
        let text = "name = 'a'\nsince = 2025-01-01\nsource.key = '{date}'";
        let job = Job::parse(text, "".as_ref()).unwrap();
        // A letter a day from `since`: final, provisional, marked by a backfill, or not yet processed.
        for (days, backfill, resuming, expected) in [
            ("....", None, false, Some("DDDD")),
            ("ffpp.", None, false, Some("--DDD")),
            ("f.ff", None, false, Some("-D--")),
            ("fmff", None, false, Some("----")),
            ("ffpp", Some((1, None)), false, Some("-DDD")),
            ("ffpp", Some((-9, Some(1))), false, Some("DD--")),
            ("ffpp", Some((2, Some(9))), false, Some("--DD")),
            ("ffmf.", Some((0, None)), false, Some("DDDDD")),
            ("ffmf.", Some((0, None)), true, Some("--D-D")),
            ("ffpp", Some((4, None)), false, None),
            ("ffpp", Some((2, Some(1))), false, None),
        ] {
            let (store, mut ledger, mut writes) = (Arc::new(MemorySummary::default()), Ledger::default(), Vec::new());
            let (results, closed) =
                (Results::new(store.clone(), &job), Span::new(job.since, job.since + days.len() as i32 - 1));
            for (day, letter) in closed.days().zip(days.chars()).filter(|(_, letter)| *letter != '.') {
                ledger.day_mut(day).outcome = Some(Knowledge::Known);
                ledger.day_mut(day).redo = (letter == 'm').then_some(Redo::Plain);
                writes.extend(results.write_day(day, &Published::default(), letter != 'p', &[]));
                writes.push(results.write_record(day, &ledger));
            }
            store.apply(&[Transaction { guards: Vec::new(), writes }]).unwrap();
            let mut request = Request::at(chrono::DateTime::UNIX_EPOCH);
            request.backfill = backfill.map(|(from, to): (i32, Option<i32>)| Backfill {
                from: job.since + from,
                to: to.map(|to| job.since + to),
                force: false,
            });
            let agenda = Agenda::read(&job, &results, &request, closed.last, resuming).ok();
            let due = agenda
                .map(|it| String::from_iter(closed.days().map(|day| if it.due.contains(&day) { 'D' } else { '-' })));
            assert_eq!(due.as_deref(), expected, "{days} {backfill:?}");
        }
    }
}
