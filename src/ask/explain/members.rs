//! The users behind a figure. They are counted before any is listed, so a list that would not be the
//! published figure's is refused whole.

use super::ids::Namer;
use super::{State, Subject};
use crate::compute::engine::{Products, Share, StoredBlocks, Work};
use crate::compute::plan::{Plan, Planner};
use crate::compute::source::Source;
use crate::compute::tuning::Tuning;
use crate::model::calendar::list_days;
use crate::model::error::{Error, Result};
use crate::model::job::{Input, Job};
use crate::model::metric::Measure;
use crate::model::words::{counted, grouped};
use crate::results::{Ledger, Results};
use crate::run::Coverage;

/// Which of a figure's two counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Side {
    /// Those that the figure counts
    Users,
    /// Those that it is a share of
    Base,
}

pub struct Members<'a> {
    pub subject: &'a Subject,
    pub side: Side,
    /// List what the keys give now, even if that is not what was published.
    pub force: bool,
    pub results: &'a Results,
    pub tuning: &'a Tuning,
    pub progress: &'a dyn Fn(u64, u64),
}

impl Members<'_> {
    pub fn list(
        &self,
        source: &mut dyn Source,
        namer: &mut Namer,
        mut emit: impl FnMut(&str) -> Result<()> + Send,
    ) -> Result<()> {
        let Subject { job, recipe, .. } = self.subject;
        let (published, mut ledger) = (self.published()?, self.results.ledger()?);
        let mut coverage = self.subject.survey(source, &ledger)?;
        namer.places = source.places();
        let mut measure = &recipe.measure;
        if self.is_damaged(measure, &coverage, &ledger) {
            measure = recipe.fallback.as_ref().unwrap_or(measure);
        }
        let set = measure.base.as_ref().filter(|_| self.side == Side::Base).unwrap_or(&measure.users);

        let readable = coverage.readable();
        let days = readable.iter().filter_map(|input| input.day.filter(|day| *input == Input::activity(*day)));
        let mut planner = Planner::new(job, readable.clone(), days.clone().collect());
        let raw_users: Vec<_> = days.map(|day| (day, planner.count_raw(day))).collect();
        let ticket = planner.count(set, measure.date);
        let plan = planner.finish_with_members(set, measure.date);
        if plan.reads_first_days() && ledger.has_first_days() && self.results.list()?.is_empty() {
            return Err(self.results.first_days_lost(None));
        }

        let counts = self.fold(&plan, &coverage, source, |_| Ok(()))?;
        coverage.record(&mut ledger, raw_users.into_iter().map(|(day, raw)| (day, plan.count(&counts, raw))));
        let found = plan.count(&counts, ticket);
        let lost = self.is_damaged(measure, &coverage, &ledger).then(|| lost_keys(job, &coverage, &ledger));
        self.confirm(published, found, lost.flatten())?;

        let recounts = self.fold(&plan, &coverage, source, |blocks| {
            blocks.into_iter().try_for_each(|(block, bits)| namer.ids(block, &bits)?.iter().try_for_each(|id| emit(id)))
        })?;
        match plan.count(&recounts, ticket) {
            listed if listed == found => Ok(()),
            listed => Err(Error::failed(format!(
                "keys changed while they were read: {} listed, where there had been {found}",
                counted(listed, "user")
            ))),
        }
    }

    /// The count that the list must have.
    fn published(&self) -> Result<u64> {
        let Some(figure) = &self.subject.published else {
            return Err(Error::invalid("this figure is not published, so it has no users to list"));
        };
        let no_base = || Error::invalid(format!("{} has no base", figure.label.metric.name()));
        match self.side {
            Side::Users => Ok(figure.value.users),
            Side::Base => figure.value.base.ok_or_else(no_base),
        }
    }

    fn is_damaged(&self, measure: &Measure, coverage: &Coverage, ledger: &Ledger) -> bool {
        coverage.trust(ledger, &measure.needs).is_none_or(|trust| trust.damaged)
    }

    fn confirm(&self, published: u64, found: u64, lost: Option<String>) -> Result<()> {
        let is_partial = self.subject.published.as_ref().is_some_and(|figure| figure.value.partial);
        let difference = format!("they now give {}, and {} was published", counted(found, "user"), grouped(published));
        let doubt = match lost {
            // A partial figure may never have had those keys either.
            Some(lost) if !is_partial || found != published => format!("{lost}; {difference}"),
            _ if found != published => format!("its keys have changed since it was computed; {difference}"),
            _ => {
                if is_partial {
                    tracing::warn!("the figure is partial: the list knows nothing of the days that are unknown");
                }
                return Ok(());
            }
        };
        if !self.force {
            return Err(Error::invalid(format!(
                "the figure's users cannot be listed: {doubt}. --force lists what the keys give now"
            )));
        }
        tracing::warn!("these may not be the figure's users: {doubt}");
        Ok(())
    }

    fn fold(
        &self,
        plan: &Plan,
        coverage: &Coverage,
        source: &mut dyn Source,
        take: impl FnMut(Products) -> Result<()> + Send,
    ) -> Result<Vec<u64>> {
        let listings: Vec<_> = plan.inputs.iter().map(|input| &coverage.listings[input]).collect();
        let (mut read, expected) = (0, listings.iter().map(|listing| listing.bytes()).sum());
        (self.progress)(read, expected);
        let advance = |bytes| {
            read += bytes;
            (self.progress)(read, expected);
            Ok(())
        };
        let (tuning, read_rate) = (self.tuning, self.subject.job.source.max_read_rate);
        Work { plan, listings: &listings, first_days: self.results, share: Share::WHOLE, tuning, read_rate }
            .fold(source, advance, take)
    }
}

fn lost_keys(job: &Job, coverage: &Coverage, ledger: &Ledger) -> Option<String> {
    let is_lost = |input: &&Input| matches!(State::of(**input, coverage, ledger), State::Shrunk | State::Gone);
    let lost: Vec<_> = coverage.listings.keys().filter(is_lost).collect();
    let family_words = |inputs: &[&Input]| {
        let days = list_days(inputs.iter().filter_map(|input| input.day));
        format!("{} {days}", job.family_name(inputs[0].family)).trim_end().to_owned()
    };
    let families: Vec<_> = lost.chunk_by(|a, b| a.family == b.family).map(family_words).collect();
    (!families.is_empty()).then(|| format!("keys that it read have gone or shrunk ({})", families.join("; ")))
}
