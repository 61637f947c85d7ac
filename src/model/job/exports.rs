//! The `[prometheus]` table: which figures `/metrics` has.

use serde::Deserialize;

use super::Job;
use super::reader::{Checked, Field, List, Parsed};
use crate::model::{Label, Metric, Offset, Period, words};

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PrometheusTable {
    metrics: Option<List<Parsed<Metric>>>,
    periods: Option<List<Parsed<Period>>>,
    segments: Option<List<Parsed<String>>>,
    n: Option<List<Parsed<Offset>>>,
}

/// Selects the figures to export. A list that is left out matches every figure.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Exports {
    metrics: Option<Vec<Metric>>,
    periods: Option<Vec<Period>>,
    segments: Option<Vec<String>>,
    n: Option<Vec<Offset>>,
}

impl Exports {
    pub(super) fn read(table: &PrometheusTable, job: &Job) -> Checked<Self> {
        let known_metric = |metric: &Field<Parsed<Metric>>| {
            let custom = job.metrics.custom.iter().map(|custom| &custom.metric);
            metric.0.among(custom).map_err(|problem| metric.complaint(problem))
        };
        let known_segment = |name: &Field<Parsed<String>>| {
            let known = words::choose_name(&name.0, job.segment_names());
            known.map(String::from).map_err(|problem| name.complaint(problem))
        };
        Ok(Self {
            metrics: table.metrics.as_ref().map(|list| list.distinct(known_metric)).transpose()?,
            periods: table.periods.as_ref().map(|list| list.distinct(|period| Ok(period.0))).transpose()?,
            segments: table.segments.as_ref().map(|list| list.distinct(known_segment)).transpose()?,
            n: table.n.as_ref().map(|list| list.distinct(|offset| Ok(offset.0))).transpose()?,
        })
    }

    /// Whether to export this figure. The list of segments does not apply to the whole job's figures, and the list `n`
    /// does not apply to figures that have no `n`.
    pub fn has(&self, label: &Label) -> bool {
        fn allows<T: PartialEq>(list: &Option<Vec<T>>, item: Option<&T>) -> bool {
            match (list, item) {
                (Some(list), Some(item)) => list.contains(item),
                _ => true,
            }
        }
        allows(&self.metrics, Some(&label.metric))
            && allows(&self.periods, Some(&label.period))
            && allows(&self.segments, label.segment.as_ref())
            && allows(&self.n, label.offset.as_ref())
    }
}
