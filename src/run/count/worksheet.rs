//! A batch's plan, and the way from its counts back to figures.

use std::collections::BTreeMap;

use super::settle::{Computed, Kept};
use super::unchanged::Unchanged;
use crate::compute::{Knowledge, Plan, Planner, SumTicket, Ticket};
use crate::model::{Caveat, Day, Error, Input, Job, Label, Measure, Need, Result, Span, Value};
use crate::results::Ledger;
use crate::run::batch::Batch;
use crate::run::caveats::{FirstSeen, OlderUsers};
use crate::run::coverage::{Coverage, Trust};

struct PlannedMeasure {
    numbers: Numbers,
    needs: Vec<Need>,
}

enum Numbers {
    Planned {
        users: Ticket,
        base: Option<Ticket>,
        sum: Option<SumTicket>,
    },
    /// Nothing that it reads has changed since this was counted.
    Published(Value),
}

struct PlannedFigure {
    label: Label,
    arrivals: Option<Span>,
    measure: Option<PlannedMeasure>,
    fallback: Option<PlannedMeasure>,
}

struct PlannedIdentity {
    law: &'static str,
    day: Day,
    total: Ticket,
    parts: Vec<Ticket>,
}

pub struct Worksheet {
    pub plan: Plan,
    pub first_seen: FirstSeen,
    raw_users: Vec<(Input, Ticket)>,
    figures: BTreeMap<Day, Vec<PlannedFigure>>,
    identities: Vec<PlannedIdentity>,
    hashes: BTreeMap<Day, u64>,
}

impl Worksheet {
    pub fn new(job: &Job, batch: &Batch, coverage: &Coverage, ledger: &Ledger, unchanged: Unchanged) -> Self {
        let readable = coverage.readable();
        let days = batch.activity_days().filter(|day| readable.binary_search(&Input::activity(*day)).is_ok());
        // Keys may have gained users at any time. When a copy does, the ledger says that its first days are pending.
        let may_add_first_days = |day: &Day| {
            job.history.is_none() || batch.due.contains(day) || ledger.day(*day).first_days != Some(Knowledge::Known)
        };
        let mut planner = Planner::new(job, readable.clone(), days.filter(may_add_first_days).collect());
        let (mut figures, mut identities) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
        let mut raw_users = Vec::new();
        let mut by_day = readable.clone();
        by_day.sort_by_key(|input| input.day);
        let mut by_day = by_day.into_iter().peekable();
        for &day in &batch.due {
            // Counting each day next to its first use keeps few bitmaps in cache at once.
            while let Some(input) = by_day.next_if(|input| input.day <= Some(day)) {
                raw_users.push((input, planner.count_raw(input, &coverage.listings[&input])));
            }
            for recipe in job.recipes(day) {
                let date = recipe.measure.date;
                let arrivals = recipe.measure.arrivals();
                if let Some(value) = unchanged.figures.get(&day).and_then(|day| day.values.get(&recipe.label)) {
                    let measure =
                        Some(PlannedMeasure { numbers: Numbers::Published(*value), needs: recipe.measure.needs });
                    let figure = PlannedFigure { label: recipe.label, arrivals, measure, fallback: None };
                    figures.entry(day).or_default().push(figure);
                    continue;
                }
                let mut plan = |Measure { date, users, base, sum, needs }| {
                    coverage.trust(ledger, &needs)?;
                    let sum = sum.map(|sum| planner.sum(&sum, &users, date));
                    let (users, base) = (planner.count(&users, date), base.map(|base| planner.count(&base, date)));
                    Some(PlannedMeasure { numbers: Numbers::Planned { users, base, sum }, needs })
                };
                let (measure, fallback) = (plan(recipe.measure), recipe.fallback.and_then(&mut plan));
                let figure = PlannedFigure { label: recipe.label, arrivals, measure, fallback };
                figures.entry(day).or_default().push(figure);
                identities.extend(recipe.identity.map(|identity| PlannedIdentity {
                    law: identity.law,
                    day,
                    total: planner.count(&identity.total, date),
                    parts: identity.parts.iter().map(|part| planner.count(part, date)).collect(),
                }));
            }
        }
        raw_users.extend(by_day.map(|input| (input, planner.count_raw(input, &coverage.listings[&input]))));
        let fresh = batch.activity_days().filter(|day| batch.due.contains(day) || !ledger.day(*day).has_first_days());
        let first_seen =
            if job.keeps_first_days() { FirstSeen::plan(&mut planner, ledger, fresh) } else { FirstSeen::default() };
        let plan = if job.keeps_first_days() { planner.finish_with_first_days() } else { planner.finish() };
        Self { plan, first_seen, raw_users, figures, identities, hashes: unchanged.hashes }
    }

    /// A hash of all that a day's figures are counted from, if that can be known.
    pub fn counted_from(&self, day: Day) -> Option<u64> {
        self.hashes.get(&day).copied()
    }

    /// Each readable input's users, before `exclude`.
    pub fn raw_users(&self, counts: &[u64]) -> impl Iterator<Item = (Input, u64)> {
        self.raw_users.iter().map(|(input, ticket)| (*input, self.plan.count(counts, *ticket)))
    }

    pub fn check_identities(&self, counts: &[u64]) -> Result<()> {
        for PlannedIdentity { law, day, total, parts } in &self.identities {
            let total = self.plan.count(counts, *total);
            let parts: Vec<_> = parts.iter().map(|part| self.plan.count(counts, *part)).collect();
            if parts.iter().map(|part| u128::from(*part)).sum::<u128>() != u128::from(total) {
                return Err(Error::bug(format!(
                    "{law} fails on {day}: {parts:?} against {total}. Its batch was not published"
                )));
            }
        }
        Ok(())
    }

    pub fn figures(
        &self,
        day: Day,
        counts: &[u64],
        coverage: &Coverage,
        ledger: &Ledger,
        older: OlderUsers,
    ) -> Result<Vec<Computed<'_>>> {
        let value = |measure: &Option<PlannedMeasure>, doubt| {
            let Some(PlannedMeasure { numbers, needs }) = measure else { return Ok(None) };
            let Some(Trust { partial, damaged }) = coverage.trust(ledger, needs) else { return Ok(None) };
            let value = match *numbers {
                Numbers::Published(value) => Value { partial, ..value },
                Numbers::Planned { users, base, sum } => {
                    let sum = sum.map(|sum| self.plan.moments(counts, sum)).transpose()?;
                    let count = |ticket| self.plan.count(counts, ticket);
                    Value { users: count(users), base: base.map(count), sum, partial }
                }
            };
            Ok::<_, Error>(Some((value, if damaged { Some(Kept::InputLost) } else { doubt })))
        };
        let knew_more = ledger.knew_more_first_days(day);
        let figures = self.figures.get(&day).into_iter().flatten().map(|figure| {
            let PlannedFigure { label, arrivals, measure, fallback } = figure;
            let doubt = (knew_more && arrivals.is_some()).then_some(Kept::FirstDaysLost);
            let best = match value(measure, doubt)? {
                lost @ (None | Some((_, Some(Kept::InputLost)))) => {
                    value(fallback, doubt.or(Some(Kept::OnlyRemembered)))?.or(lost)
                }
                measured => measured,
            };
            let caveat = arrivals.filter(|span| older.are_among_new(ledger, *span)).map(|_| Caveat::OlderUsers);
            Ok(Computed {
                label,
                value: best.map(|(value, _)| value),
                caveat,
                doubt: best.and_then(|(_, doubt)| doubt),
            })
        });
        figures.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::{KeyedSource, MemoryKeys};

    #[test]
    fn counts_that_do_not_add_up_are_a_bug() {
        let job = Job::parse("name = 'a'\nsince = 2025-01-01\nsource.key = '{date}'", "".as_ref()).unwrap();
        let keys = Box::new(MemoryKeys::from_iter(["2025-01-01", "2025-01-02"].map(|key| (key.into(), vec![1]))));
        let (batch, ledger) = (Batch::publishing(&job, &[job.since + 1]), Ledger::default());
        let coverage =
            Coverage::survey(&job, &mut KeyedSource::new(job.clone().into(), keys), &ledger, &batch).unwrap();
        let worksheet = Worksheet::new(&job, &batch, &coverage, &ledger, Unchanged::default());
        let slots = worksheet.plan.program.slots;
        worksheet.check_identities(&vec![0; slots]).unwrap();
        assert_eq!(worksheet.check_identities(&vec![1; slots]).unwrap_err().kind, crate::model::Kind::Bug);
    }
}
