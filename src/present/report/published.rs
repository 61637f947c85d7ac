//! Reports of what a job has published. Rows are printed as they are read, so history may be any length.

use std::collections::BTreeSet;

use chrono::Utc;
use itertools::Itertools;

use super::{Format, View, stdout};
use crate::model::{Day, Job, Metric, Result, Span};
use crate::results::Results;

impl View {
    /// Prints on standard output the published figures that pass the filter.
    pub fn print_published(&self, job: &Job, results: &Results) -> Result<()> {
        let asked = self.filter(Day::at(self.now.unwrap_or_else(Utc::now), job.timezone));
        let filter = asked.checked(job, []).or_else(|_| {
            // Only the figures know a segment or cohort that has left the job file.
            let labels: BTreeSet<_> = results.figures(Span::ALL)?.map_ok(|figure| figure.label).try_collect()?;
            asked.checked(job, &labels)
        })?;
        // These are read before anything is printed, so that a server that is down leaves no half of a document.
        let still_gaining_from = if self.format == Format::Table { results.status()?.still_gaining_from } else { None };
        let filed = results.filed_days()?;
        let figures = results.figures(Span::new(filter.dates().first, Day::MAX))?.filter_ok(|it| filter.keeps(it));
        let is_triangle = matches!(self.format, Format::Triangle | Format::TriangleUsers);
        let mut figures = figures.filter_ok(|it| !is_triangle || it.label.metric == Metric::RETENTION);
        let mut printed = 0;
        self.write(stdout(), job, results, &filter, still_gaining_from, |emit| {
            figures.try_for_each(|figure| {
                printed += 1;
                emit(figure?)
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
}
