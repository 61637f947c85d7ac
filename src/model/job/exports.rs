//! The `[prometheus]` table: which figures `/metrics` has.

use super::Job;
use super::table::{Checked, Field, Table};
use crate::model::{Label, Metric, Offset, Period};

/// A list that is left out lets every figure through.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Exports {
    metrics: Option<Vec<Metric>>,
    periods: Option<Vec<Period>>,
    segments: Option<Vec<String>>,
    n: Option<Vec<Offset>>,
}

impl Exports {
    pub(super) fn read(table: &Table, job: &Job) -> Checked<Self> {
        let metric = |field: &Field| {
            let custom = job.metrics.custom.iter().map(|custom| &custom.metric);
            field.parsed::<Metric>()?.among(custom).map_err(|problem| field.complaint(problem))
        };

        Ok(Self {
            metrics: table.optional("metrics", |field| field.list(metric))?,
            periods: table.optional("periods", |field| field.list(Field::parsed))?,
            segments: table.optional("segments", |field| field.list(|item| item.name(job.segment_names())))?,
            n: table.optional("n", |field| field.list(Field::parsed))?,
        })
    }

    /// The whole job passes any list of segments, and a figure with no `n` any list of those.
    pub fn has(&self, label: &Label) -> bool {
        fn allows<T: PartialEq>(list: &Option<Vec<T>>, item: Option<&T>) -> bool {
            list.as_ref().zip(item).is_none_or(|(list, item)| list.contains(item))
        }
        allows(&self.metrics, Some(&label.metric))
            && allows(&self.periods, Some(&label.period))
            && allows(&self.segments, label.segment.as_ref())
            && allows(&self.n, label.offset.as_ref())
    }
}
