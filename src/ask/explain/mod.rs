//! Where a figure comes from: its definition, its keys, and the users that it counts. Nothing is written.

mod members;
mod question;
mod text;

use std::collections::BTreeSet;

use serde::{Serialize, Serializer};

pub use self::members::{Members, Side};
pub use self::question::Question;
use super::words::Wording;
use crate::compute::{Knowledge, Source};
use crate::model::{Day, Evidence, Family, Figure, Input, Job, Measure, Recipe, Result};
use crate::results::{Ledger, Records, field_name, redis_key};
use crate::run::{self, Batch, Coverage};

/// The one figure that a question is about.
pub struct Subject {
    job: Job,
    recipe: Recipe,
    date: Day,
    published: Option<Figure>,
}

/// Serializes as `explain --format json` prints it.
#[derive(Debug, Serialize)]
pub struct Explanation {
    name: String,
    /// This is `None` if the figure is not published.
    figure: Option<Figure>,
    users: String,
    base: Option<String>,
    notes: Vec<String>,
    /// This is `None` for a job with no Redis.
    #[serde(flatten)]
    in_redis: Option<PlaceInRedis>,
    inputs: Vec<InputState>,
}

/// Where a figure is published.
#[derive(Debug, Serialize)]
struct PlaceInRedis {
    hash: String,
    field: String,
    /// Whether the figure has left that hash for history.
    #[serde(skip)]
    has_moved: bool,
}

/// One bitmap that the figure reads.
#[derive(Debug, Serialize)]
struct InputState {
    /// The setting that names it in the job file, if one does.
    setting: String,
    day: Option<Day>,
    /// This is `None` for a bitmap that only imports bring.
    #[serde(flatten)]
    keys: Option<Keys>,
    /// What is known of it, and whether it has any key.
    #[serde(serialize_with = "spell_state")]
    state: (Knowledge, bool),
}

#[derive(Debug, Serialize)]
struct Keys {
    patterns: Vec<String>,
    keys_now: u64,
}

/// What people call a family. In a job with no Redis, no setting names the activity.
fn name_of(job: &Job, family: Family) -> String {
    if family == Family::Activity && !job.has_keys() { "activity".into() } else { job.family_name(family) }
}

fn spell_state<S: Serializer>(state: &(Knowledge, bool), to: S) -> Result<S::Ok, S::Error> {
    match state {
        (Knowledge::Known, has_keys) => to.serialize_str(if *has_keys { "present" } else { "empty" }),
        (knowledge, _) => knowledge.serialize(to),
    }
}

impl Subject {
    fn survey(&self, source: &mut dyn Source, ledger: &Ledger) -> Result<Coverage<'_>> {
        let batch = Batch::reading(&self.job, self.recipe.measure.needs.iter().copied());
        run::discover(&self.job, source, std::slice::from_ref(&batch))?;
        Coverage::survey(&self.job, source, ledger, &batch)
    }

    pub fn explain(&self, source: &mut dyn Source, records: &dyn Records) -> Result<Explanation> {
        let (Self { job, recipe, date, .. }, ledger) = (self, records.ledger()?);
        let coverage = self.survey(source, &ledger)?;
        let state = |input: &Input| InputState {
            setting: name_of(job, input.family),
            day: input.day,
            keys: (!job.templates(input.family).is_empty()).then(|| Keys {
                patterns: job.patterns(*input).iter().map(|pattern| job.spell(pattern)).collect(),
                keys_now: coverage.listings[input].keys,
            }),
            state: (coverage.of(*input), coverage.listings[input].keys > 0),
        };
        let segment = job.segments.iter().find(|segment| Some(&segment.name) == recipe.label.segment.as_ref());
        let wording = Wording { job, segment: segment.map(|segment| &segment.set), date: Some(*date) };
        let of_sum = recipe.measure.sum.as_ref().map(|sum| {
            let (quantity, days) = (wording.quantity(sum.quantity), wording.summed_days(sum.days));
            format!("Its sum adds up {quantity} {days}, over the users that it counts.")
        });
        let in_redis = PlaceInRedis {
            hash: redis_key(&job.name, recipe.label.last_day(*date)),
            field: field_name(&recipe.label),
            has_moved: self.has_moved(records)?,
        };
        Ok(Explanation {
            name: self.to_string(),
            figure: self.published.clone(),
            users: wording.users(&recipe.measure.users),
            base: recipe.measure.base.as_ref().map(|base| wording.users(base)),
            notes: of_sum.into_iter().chain(self.notes()).chain(self.unions(coverage.listings.keys())).collect(),
            in_redis: job.has_keys().then_some(in_redis),
            inputs: coverage.listings.keys().map(state).collect(),
        })
    }

    /// This is judged from the job file, since a job with history is explained without Redis.
    fn has_moved(&self, records: &dyn Records) -> Result<bool> {
        let Some(days) = self.job.history.as_ref().and_then(|it| it.figures_in_redis_days) else { return Ok(false) };
        let filed_under = self.recipe.label.last_day(self.date);
        Ok(records.filed_days()?.is_some_and(|filed| filed.last - filed_under >= i32::from(days)))
    }

    /// A note on each setting that names several keys for one day.
    fn unions<'a>(&self, inputs: impl Iterator<Item = &'a Input>) -> impl Iterator<Item = String> {
        let several = inputs.filter(|input| self.job.patterns(**input).len() > 1);
        let settings: BTreeSet<_> = several.map(|input| self.job.family_name(input.family)).collect();
        settings
            .into_iter()
            .map(|setting| format!("The keys of {setting} are ORed: a user in any of them counts, once."))
    }

    fn notes(&self) -> Vec<String> {
        let (job, Measure { users, needs, .. }) = (&self.job, &self.recipe.measure);
        let mut notes = Vec::new();
        if let Some(segment) = &self.recipe.label.segment {
            notes.push(format!("A user counts only on the days when they are in the segment {segment:?}."));
        }
        if !job.source.exclude.is_empty() {
            notes.push("Users in source.exclude are left out.".into());
        }
        if users.reads_first_days() {
            let record = if job.history.is_some() { "its history".into() } else { redis_key(&job.name, "first:*") };
            notes.push(format!("First seen means by the whole job, which keeps each user's first day in {record}."));
        }
        if job.has_keys() && needs.iter().any(|need| need.evidence == Evidence::FirstDays) {
            notes.push("That record outlives the keys, so the cohort's own keys are not read.".into());
        }
        if needs.iter().any(|need| need.span.first < job.since) {
            notes.push(format!("Days before {}, the job's `since`, are unknown.", job.since));
        }
        notes
    }
}
