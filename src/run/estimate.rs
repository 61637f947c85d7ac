//! What a run would read, for `--dry-run` and `check`. Nothing is written.

use std::collections::BTreeSet;

use serde::Serialize;

use super::agenda::Agenda;
use super::batch::Batch;
use super::count::{Preflight, report_unmatched};
use super::coverage::{KeySurvey, check_exclusions, discover};
use super::knowledge::Keys;
use super::request::Context;
use super::{reach, sync};
use crate::compute::{Knowledge, Source};
use crate::model::{Day, Error, Input, Result};
use crate::results::{RedisRecords, Site};
use crate::store::history::HistorySource;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Estimate {
    pub days_due: Vec<Day>,
    pub batches: usize,
    /// What is read from Redis. A key that two batches need counts twice.
    pub keys: u64,
    pub bytes: u64,
    /// As plain bitmaps, for the days that are not copied again.
    pub bytes_from_history: u64,
    /// The due days that have no keys to count.
    pub missing_days: Vec<Day>,
}

/// It fails wherever the run would be refused.
pub fn estimate(context: Context) -> Result<Estimate> {
    let (estimate, agenda) =
        if context.job().history.is_some() { with_history(context)? } else { without_history(context)? };
    if let Some(warning) =
        agenda.remembered.server.key_lifetime_days.and_then(|days| reach::ttl_warning(context.job(), days))
    {
        tracing::warn!("{warning}");
    }
    Ok(estimate)
}

fn plan_batches(context: Context, agenda: &Agenda) -> (Estimate, Vec<Batch>) {
    let days_due = if context.request.backfill.is_some() { agenda.due.clone() } else { agenda.all_days_to_count() };
    let batches = agenda.batches(context, &days_due);
    (Estimate { days_due, batches: batches.len(), ..Estimate::default() }, batches)
}

fn without_history(context: Context) -> Result<(Estimate, Agenda)> {
    let (deployment, job) = (context.deployment, context.job());
    let records =
        RedisRecords::open(deployment)?.ok_or_else(|| Error::bug("a job has neither Redis nor history"))?.as_home()?;
    let source = &mut *deployment.keys(context.readers(), records.clone())?;
    let mut agenda = Agenda::read(context, &*records, source, false)?;
    let (estimate, batches) = plan_batches(context, &agenda);
    discover(job, source, &batches)?;
    let Preflight { keys, bytes, missing_days, newest, .. } = Preflight::take(job, source, &agenda.ledger, &batches)?;
    agenda.note_key_lifetime(context, source, &newest)?;
    Ok((Estimate { keys, bytes, missing_days, ..estimate }, agenda))
}

fn with_history(context: Context) -> Result<(Estimate, Agenda)> {
    let (deployment, job) = (context.deployment, context.job());
    let site = Site::inspect(deployment, context.request.intent())?;
    if !job.has_keys() {
        site.history.check_has_imports()?;
    }
    let mut agenda = Agenda::read_at(context, &site, false)?;
    let reading = &deployment.reading(&site.history);
    let (mut estimate, batches) = plan_batches(Context { deployment: reading, ..context }, &agenda);

    // The inputs that the sync would copy, and the families that have keys or copies.
    let (mut copied, mut found) = (BTreeSet::new(), BTreeSet::new());
    if job.has_keys() {
        let plan = sync::plan(context, &agenda, &site.history)?;
        let deployment = deployment.with_job(plan.job);
        let keys = &mut *deployment.keys(context.readers(), site.records.clone())?;
        sync::discover(&deployment.job, keys, &plan.days)?;
        for days in plan.days.chunks(deployment.tuning.batch_days) {
            let survey = KeySurvey::take(&deployment.job, keys, &agenda.ledger, &sync::inputs_to_survey(days))?;
            check_exclusions(job, &survey.listings, &agenda.ledger)?;
            agenda.note_key_lifetime(context, keys, &survey.listings)?;
            for input in days.iter().flat_map(|day| day.inputs()).filter(|input| survey.keys(*input) != Keys::Missing) {
                estimate.keys += survey.key_count(input);
                estimate.bytes += survey.listings.get(&input).map_or(0, |listing| listing.bytes());
                found.extend((survey.key_count(input) > 0).then_some(input.family));
                copied.insert(input);
            }
        }
    }
    let mut copies = HistorySource::new(reading.job.clone(), site.history);
    for batch in &batches {
        for (input, listing) in batch.inputs.iter().zip(copies.survey(&batch.inputs)?) {
            found.extend((listing.keys > 0).then_some(input.family));
            if copied.contains(input) {
                continue;
            }
            estimate.bytes_from_history += listing.bytes();
            let due_day = input.day.filter(|day| *input == Input::activity(*day) && batch.due.contains(day));
            estimate.missing_days.extend(due_day.filter(|_| listing.recorded > Some(Knowledge::Shrunk)));
        }
    }
    let sought: BTreeSet<_> = batches.iter().flat_map(|batch| &batch.inputs).map(|input| input.family).collect();
    report_unmatched(job, &agenda.ledger, sought.difference(&found).copied(), &estimate.days_due)?;
    Ok((estimate, agenda))
}
