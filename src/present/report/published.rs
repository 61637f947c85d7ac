//! Reports of what a job has published. Rows are printed as they are read, so history may be any length.

use std::collections::BTreeSet;
use std::io::Write;

use chrono::Utc;

use super::{FigureRows, Format, View, stdout};
use crate::model::{Day, Figure, Filter, Job, Metric, Result, Span};
use crate::results::Results;

impl View {
    /// Prints on standard output the published figures that pass the filter.
    pub fn print_published(&self, job: &Job, results: &Results) -> Result<()> {
        let asked = self.filter(Day::at(self.now.unwrap_or_else(Utc::now), job.timezone));
        let filter = asked.checked(job, []).or_else(|_| {
            // Only the figures know a segment or cohort that has left the job file.
            let mut labels = BTreeSet::new();
            each(results, &Filter::default(), |figure| {
                labels.insert(figure.label);
                Ok(())
            })?;
            asked.checked(job, &labels)
        })?;
        // Asked before anything is printed, so that a server that is down leaves no half of a document.
        let filed = results.filed_days()?;
        let printed = match self.format {
            Format::Json | Format::Csv => {
                stream(results, &filter, FigureRows::new(stdout(), self.format == Format::Csv)?)?
            }
            _ => {
                let is_triangle = matches!(self.format, Format::Triangle | Format::TriangleUsers);
                let mut figures = Vec::new();
                each(results, &filter, |figure| {
                    if !is_triangle || figure.label.metric == Metric::RETENTION {
                        figures.push(figure);
                    }
                    Ok(())
                })?;
                self.write(job, results, &filter, &figures)?;
                figures.len()
            }
        };
        match (printed, filed) {
            (0, None) => {
                let or_lost =
                    job.history.as_ref().map_or("", |_| ". If the server has lost it, `bitcohort history restore`");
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

/// Says how many rows there were.
fn stream(results: &Results, filter: &Filter, mut rows: FigureRows<impl Write>) -> Result<usize> {
    let mut count = 0;
    each(results, filter, |figure| {
        count += 1;
        rows.push(&figure)
    })?;
    rows.finish([]).map(|()| count)
}

fn each(results: &Results, filter: &Filter, mut visit: impl FnMut(Figure) -> Result<()>) -> Result<()> {
    results.figures(Span::new(filter.dates().first, Day::MAX), |of_a_day| {
        of_a_day.into_iter().filter(|figure| filter.keeps(figure)).try_for_each(&mut visit)
    })
}
