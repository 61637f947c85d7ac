//! What runs have already told the user, so that each thing is said once.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Results, field_name, from_json, to_json};
use crate::model::{Day, Job, Result};
use crate::store::Write;

const NOTICES: &str = "notices";

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Notices {
    /// Each of the job's figures and segments, with the day from which runs have counted it.
    pub counted_from: BTreeMap<String, Day>,
    /// Stands for the figures that were last said to outlive the keys.
    pub short_ttl: Option<String>,
}

impl Notices {
    /// `counted_from` for the job as it is now. What is new in it starts on `next`, unless nothing was recorded.
    pub fn starts(&self, job: &Job, next: Day) -> BTreeMap<String, Day> {
        let figures = job.metrics.labels().map(|label| field_name(&label));
        let names = figures.chain(job.segments.iter().map(|segment| format!("segments.{}", segment.name)));
        let unrecorded = if self.counted_from.is_empty() { job.since } else { next };
        names.map(|name| (name.clone(), self.counted_from.get(&name).copied().unwrap_or(unrecorded))).collect()
    }
}

impl Results {
    pub fn notices(&self) -> Result<Notices> {
        let key = self.key(super::meta::META);
        let text = self.store.field(std::slice::from_ref(&key), NOTICES)?.pop().flatten();
        text.map_or(Ok(Notices::default()), |text| from_json(&key, NOTICES, &text))
    }

    pub fn write_notices(&self, notices: &Notices) -> Write {
        Write::set_field(self.key(super::meta::META), NOTICES, to_json(notices))
    }
}
