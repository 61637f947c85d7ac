//! Says what would go wrong with a job. Nothing here writes to Redis, or leaves anything in history.

mod amounts;
mod calendars;
mod companions;
mod days;
mod expiry;
mod finding;
mod history;
mod keys;
mod recount;
mod servers;
mod stored;

use std::path::Path;
use std::sync::Arc;

use chrono::{DateTime, Utc};

pub use self::finding::Findings;
use self::finding::Level;
use crate::compute::Tuning;
use crate::model::{Day, Family, Job, MAX_VALUES, Result, Span, Stop, byte_size, command, counted, list_days};
use crate::onboard::estimate::FIRST_DAY_BYTES_A_USER;
use crate::onboard::inspect::{Inventory, Names, Probe};
use crate::results::{Ledger, Records, redis_key};
use crate::run::{self, Context, FoundValues, Request};
use crate::store::Deployment;

/// The memory that a figure and its base take in Redis, as two entries of a hash table.
const BYTES_A_FIGURE: u64 = 150;

/// One check of one job.
struct Exam<'a> {
    deployment: &'a Deployment,
    job: &'a Job,
    /// How many of the job's values its file names. The rest were found by their keys.
    values_in_file: usize,
    job_file: &'a Path,
    tuning: &'a Tuning,
    now: DateTime<Utc>,
    today: Day,
    /// The job's records, or `None` if they cannot be read.
    records: Option<Arc<dyn Records>>,
    has_summary_server: bool,
    ledger: Ledger,
    findings: Findings,
}

/// `recount` is the number of published days to count again.
pub fn examine(job: &Job, job_file: &Path, tuning: &Tuning, now: DateTime<Utc>, recount: Option<u16>) -> Findings {
    let today = Day::at(now, job.timezone);
    let (values_in_file, ledger, findings) = (job.values.len(), Ledger::default(), Findings::default());
    let deployment = &Deployment::new(job.clone(), tuning, &Stop::default());
    let (records, has_summary_server) = (None, false);
    let mut exam = Exam {
        deployment,
        job,
        values_in_file,
        job_file,
        tuning,
        now,
        today,
        records,
        has_summary_server,
        ledger,
        findings,
    };
    if !job.has_keys() {
        exam.records_and_history(recount);
        exam.next_run();
        return exam.findings;
    }
    let client = exam.connect(&job.source.endpoint, "source");
    let is_same_failure = client.is_none() && job.summary == job.source.endpoint;
    let source = client.and_then(|client| exam.source_server(client));
    let memory = if is_same_failure { None } else { exam.summary_server() };
    exam.records_and_history(recount);
    let (mut users, mut with_values) = (None, job.clone());
    if source.as_ref().is_some_and(|(_, can_scan)| *can_scan) {
        let found = FoundValues::search(deployment, &job.dimensions_asked_for(None), |day| day >= job.since);
        if let Some(found) = exam.findings.attempt("dimensions", "Put that right, and check again.", found) {
            exam.take_values(&found, &mut with_values);
        }
    }
    exam.job = &with_values;
    if let Some((mut probe, can_scan)) = source {
        let examined = match job.source.calendars {
            Some(calendars) => exam.calendars(&mut probe, calendars, recount.is_some()),
            None => exam.daily(&mut probe, can_scan, recount),
        };
        users = exam.findings.attempt("keys", "Put that right, and check again.", examined);
        exam.existing_users();
    }
    let first_days = users.filter(|_| job.keeps_first_days()).unwrap_or(0) * FIRST_DAY_BYTES_A_USER;
    let figures_a_day = job.figures_a_day() as u64 * BYTES_A_FIGURE;
    if let Some(memory) = memory {
        let unpublished = exam.closed_days().days().filter(|day| exam.ledger.day(*day).outcome.is_none()).count();
        let first_days = if exam.ledger.has_read_keys() || job.history.is_some() { 0 } else { first_days };
        exam.room(&memory, first_days + unpublished as u64 * figures_a_day);
    }
    if exam.findings.count(Level::Problem) == 0 {
        exam.next_run();
        let (first_days, figures, prefix) = (byte_size(first_days), byte_size(figures_a_day), redis_key(&job.name, ""));
        let kept = match job.history {
            Some(_) => format!("about {figures} of figures a day under {prefix}, and everything else in history"),
            None => format!("up to {first_days} of first days and about {figures} of figures a day, under {prefix}"),
        };
        exam.findings.ok("keeps", kept);
    }
    exam.findings
}

impl Exam<'_> {
    fn closed_days(&self) -> Span {
        Span::new(self.job.since, self.today - 1)
    }

    fn records_and_history(&mut self, recount: Option<u16>) {
        let stored = self.stored_results();
        self.findings.attempt("results", "Put that right, and check again.", stored);
        let history = self.history(recount);
        self.findings.attempt("history", "Put that right, and check again.", history);
    }

    /// Adds to `job` the values that were found, and reports a dimension that has too many on one day.
    fn take_values(&mut self, found: &FoundValues, job: &mut Job) {
        for dimension in 0..job.dimensions.len() {
            if found.is_crowded(dimension) {
                let message = format!("dimensions.{} has over {MAX_VALUES} values", job.dimensions[dimension].name);
                self.findings.problem("dimensions", message, "Narrow its template, or list the `values` that matter.");
            } else {
                // Each value's keys are looked at, so a dimension whose values come and go is only sampled.
                job.add_values(
                    dimension,
                    found.on(dimension, Span::ALL).into_iter().take(MAX_VALUES).map(String::from),
                );
            }
        }
    }

    fn backfill_from(&self, day: Day) -> String {
        format!("{} --from {day}", command("backfill", self.job_file))
    }

    fn existing_users(&mut self) {
        let (job, record) = (self.job, self.ledger.day(self.job.since));
        let are_named = job.source.lists_existing() || job.source.existing_below.is_some();
        if job.keeps_first_days() && !are_named && !record.contents.contains_key(&job.family_name(Family::Existing)) {
            self.findings.note(
                "new users",
                format!("anyone who came before {} counts as new when first seen", job.since),
                "Name them with source.existing_below (ids) or source.existing (a bitmap), and backfill. If there \
                 were none, say source.existing_below = 0.",
            );
        }
    }

    /// Returns how many users the bitmaps have room for.
    fn daily(&mut self, probe: &mut Probe, can_scan: bool, recount: Option<u16>) -> Result<u64> {
        // Tomorrow is included because a key for it shows that the job's time zone is wrong.
        let span = Span::new(self.job.since.min(self.today), self.today + 1);
        let mut families = vec![(Family::Activity, span)];
        families.extend(
            self.companions()
                .into_iter()
                .chain(self.job.amounts_with_keys())
                .map(|family| (family, self.companion_days(family))),
        );
        let names = if can_scan { Names::scan(self.job, probe, &families)? } else { Names::declared(self.job) };
        let inventory = Inventory::take(probe, &names, Family::Activity, span)?;
        self.contents(probe, Family::Activity, &inventory, None)?;
        if inventory.days.is_empty() {
            self.no_activity();
        } else {
            self.days(&inventory);
            self.timezone(probe, &names, &inventory)?;
            self.shards(&inventory);
            self.expiry(&inventory);
            self.saving(&inventory);
        }
        self.examine_companions(probe, &names, inventory.widths.values().max().copied())?;
        self.examine_amounts(probe, &names)?;
        if let Some(days) = recount {
            self.recount(probe, &names, &inventory, days)?;
        }
        Ok(8 * inventory.widths.values().sum::<u64>())
    }

    /// The name of a key that a run would read.
    fn example(&self, family: Family) -> String {
        let patterns = self.job.patterns(self.job.input(family, self.today - 1));
        patterns.first().map(|pattern| pattern.key(0)).unwrap_or_default()
    }

    fn no_activity(&mut self) {
        self.findings.problem(
            "keys",
            format!("source.key matches no key since {}, such as {:?}", self.job.since, self.example(Family::Activity)),
            "`bitcohort init` shows the bitmaps that a server has, and `bitcohort import` makes them from an event log.",
        );
    }

    fn next_run(&mut self) {
        if self.records.is_none() || self.findings.count(Level::Problem) > 0 {
            return;
        }
        let context = Context { deployment: self.deployment, request: &Request::at(self.now), progress: &|_, _| {} };
        // The dry run's log is silenced, since the findings already say everything in it.
        let estimate =
            tracing::subscriber::with_default(tracing::subscriber::NoSubscriber::new(), || run::estimate(context));
        let advice = "A run would stop here too. Put that right, and check again.";
        let Some(run) = self.findings.attempt("run", advice, estimate) else { return };
        let (bytes, keys, days) =
            (byte_size(run.bytes), counted(run.keys, "key"), counted(run.days_due.len(), "due day"));
        let message = match run.days_due.is_empty() {
            true => "nothing until another day has closed".into(),
            false if !self.job.has_keys() => format!("the next run counts {days} ({})", list_days(run.days_due)),
            false => format!("{bytes} from {keys} in the next run, for {days} ({})", list_days(run.days_due)),
        };
        self.findings.ok("reads", message);
    }
}
