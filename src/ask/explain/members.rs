//! The users behind a figure. They are counted before any is listed, so a list that would not be the
//! published figure's is refused whole.

use super::{Subject, name_of};
use crate::ask::bitmaps::{Bitmaps, Survey};
use crate::ask::ids::Namer;
use crate::compute::Knowledge;
use crate::model::{Error, Input, Job, Measure, Result, counted, grouped, list_days};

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
}

impl Members<'_> {
    pub fn list(
        &self,
        bitmaps: &mut Bitmaps,
        namer: &mut Namer,
        emit: impl FnMut(&str) -> Result<()> + Send,
    ) -> Result<()> {
        let Subject { job, recipe, .. } = self.subject;
        let (published, mut measure) = (self.published()?, &recipe.measure);
        let mut survey = bitmaps.survey(std::slice::from_ref(measure))?;
        if is_damaged(measure, &survey) {
            measure = recipe.fallback.as_ref().unwrap_or(measure);
        }
        let value = bitmaps.count_surveyed(&mut survey, measure)?.value;
        let base = measure.base.as_ref().zip(value.base).filter(|_| self.side == Side::Base);
        let (set, found) = base.unwrap_or((&measure.users, value.users));
        self.confirm(published, found, is_damaged(measure, &survey).then(|| lost_keys(job, &survey)).flatten())?;
        if let Some(caveat) = self.subject.published.as_ref().and_then(|figure| figure.caveat) {
            tracing::warn!("the figure has a caveat: {}", caveat.meaning());
        }
        bitmaps.list(&survey, (set, measure.date, found), namer, emit)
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

    fn confirm(&self, published: u64, found: u64, lost: Option<String>) -> Result<()> {
        let is_partial = self.subject.published.as_ref().is_some_and(|figure| figure.value.partial);
        let difference = format!("they now give {}, and {} was published", counted(found, "user"), grouped(published));
        let inputs = word_for_inputs(&self.subject.job);
        let doubt = match lost {
            // A partial figure may never have had those keys either.
            Some(lost) if !is_partial || found != published => format!("{lost}; {difference}"),
            _ if found != published => format!("its {inputs} have changed since it was computed; {difference}"),
            _ => {
                if is_partial {
                    tracing::warn!("the figure is partial: the list knows nothing of the days that are unknown");
                }
                return Ok(());
            }
        };
        if !self.force {
            return Err(Error::invalid(format!(
                "the figure's users cannot be listed: {doubt}. --force lists what the {inputs} give now"
            )));
        }
        tracing::warn!("these may not be the figure's users: {doubt}");
        Ok(())
    }
}

fn word_for_inputs(job: &Job) -> &'static str {
    if job.has_keys() { "keys" } else { "stored days" }
}

fn is_damaged(measure: &Measure, survey: &Survey) -> bool {
    survey.coverage.trust(&survey.ledger, &measure.needs).is_none_or(|trust| trust.damaged)
}

fn lost_keys(job: &Job, Survey { coverage, .. }: &Survey) -> Option<String> {
    let is_lost = |input: &&Input| matches!(coverage.of(**input), Knowledge::Shrunk | Knowledge::Gone);
    let lost: Vec<_> = coverage.listings.keys().filter(is_lost).collect();
    let family_words = |inputs: &[&Input]| {
        let days = list_days(inputs.iter().filter_map(|input| input.day));
        format!("{} {days}", name_of(job, inputs[0].family)).trim_end().to_owned()
    };
    let families: Vec<_> = lost.chunk_by(|a, b| a.family == b.family).map(family_words).collect();
    (!families.is_empty())
        .then(|| format!("{} that it read have gone or shrunk ({})", word_for_inputs(job), families.join("; ")))
}
