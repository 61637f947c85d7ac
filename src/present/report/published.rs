//! Reports of what a job has published. Rows are printed as they are read, so history may be any length.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Format, Report, View, stdout};
use crate::ask::Opening;
use crate::ask::changes::{Review, search};
use crate::model::{Day, Figure, Filter, Job, Label, Metric, Period, Result, Span, Value};
use crate::results::Results;

/// An overview tells of the changes of this many days.
const REVIEWED_DAYS: u16 = 28;
/// It describes this many of them, and only their causes are searched for.
pub const MOST_CHANGES: usize = 3;

impl View {
    /// Prints on standard output the published figures that pass the filter.
    pub(super) fn print_published(&self, opening: &Opening, asked: &Filter) -> Result<()> {
        let (job, results) = (&*opening.deployment.job, &Results::open(opening.deployment)?);
        let filter = &checked(asked, job, results)?;
        // These are read before anything is printed, so that a server that is down leaves no half of a document.
        let filed = results.filed_days()?;
        let review = filed.filter(|_| self.shows_changes()).map(|filed| review(opening, results, filter, filed));
        let review = review.transpose()?;
        let today = Day::at(opening.now, job.timezone);
        let report = Report { job, filter, today, worked_out: None, review: review.as_ref() };
        let mut figures = results.figures(Span::new(filter.dates().first, Day::MAX))?;
        let printed = self.write(stdout(), report, results, |emit| {
            figures.try_for_each(|figure| {
                let figure = figure?;
                let size = self.format.has_rows_of_cohorts().then(|| as_size_of_cohort(&figure, filter)).flatten();
                size.into_iter().chain(filter.keeps(&figure).then_some(figure)).try_for_each(&mut *emit)
            })
        })?;
        match (printed, filed) {
            (0, None) => {
                let or_lost = if job.history.is_some() && job.has_keys() {
                    ". If the server has lost it, `bitcohort history restore`"
                } else {
                    ""
                };
                tracing::warn!(
                    "nothing is published for the job {:?} yet: `bitcohort run` does that{or_lost}",
                    job.name
                )
            }
            (0, Some(days)) => tracing::warn!("no figure matches; runs have processed {days}"),
            _ => {}
        }
        Ok(())
    }

    /// Whether a report of published figures would be an overview of the whole job, which tells of its changes.
    pub fn shows_changes(&self) -> bool {
        let Filter { metric, period, segment, .. } = &self.filter;
        self.format == Format::Table
            && metric.is_empty()
            && self.from.is_none()
            && period.is_none_or(|period| period == Period::DAY)
            && (segment.is_empty() || segment.contains(&String::new()))
    }
}

/// Whether any published figure passes the filter.
pub fn has_any(opening: &Opening, asked: &Filter) -> bool {
    let search = || {
        let results = &Results::open(opening.deployment)?;
        let filter = checked(asked, &opening.deployment.job, results)?;
        results.figures(Span::ALL)?.process_results(|mut figures| figures.any(|figure| filter.keeps(&figure)))
    };
    search().unwrap_or(false)
}

fn checked(asked: &Filter, job: &Job, results: &Results) -> Result<Filter> {
    asked.checked(job, []).or_else(|_| {
        // Only the figures know a segment or cohort that has left the job file.
        let labels: BTreeSet<_> = results.figures(Span::ALL)?.map_ok(|figure| figure.label).try_collect()?;
        asked.checked(job, &labels)
    })
}

/// Finds the changes, and the causes of the newest few, just as `changes` does.
fn review(opening: &Opening, results: &Results, filter: &Filter, filed: Span) -> Result<Review> {
    let last_closed = opening.deployment.job.last_closed_day(opening.now);
    let days = Span::ending(filed.last.min(filter.dates().last).min(last_closed), REVIEWED_DAYS);
    let mut review = Review::read(opening, results, Some(days.first), Some(days.last))?;
    review.changes.sort_by_key(|change| std::cmp::Reverse(change.row.day));
    // DAU's causes guide the search for those of its day's other changes, so the filter applies afterwards.
    let shown = review.changes.iter().positions(|change| filter.keeps_kind(&change.row.label)).take(MOST_CHANGES);
    let searched = shown.last().map_or(0, |last| last + 1);
    search(&mut review.changes[..searched], opening);
    review.changes.retain(|change| filter.keeps_kind(&change.row.label));
    Ok(review)
}

/// A period's `new` and `active` figures are the sizes of its cohorts of those names.
fn as_size_of_cohort(figure: &Figure, filter: &Filter) -> Option<Figure> {
    let Label { metric, period, .. } = &figure.label;
    let is_size = matches!(*metric, Metric::NEW | Metric::ACTIVE) && period.is_calendar();
    let cohort = Some(is_size.then(|| metric.name().to_owned())?);
    let label = Label { metric: Metric::RETENTION, cohort, offset: filter.n, ..figure.label.clone() };
    let size =
        || Figure { label: label.without_offset(), value: Value { base: None, ..figure.value }, ..figure.clone() };
    filter.keeps_label(&label, figure.date).then(size)
}
