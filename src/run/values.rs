//! Finds the values of dimensions that the job file does not list.

use std::collections::BTreeSet;

use crate::compute::Tuning;
use crate::model::{Error, Job, MAX_VALUES, Result, Stop, glob_of};
use crate::store::Keyspace;
use crate::store::redis::{Client, RedisKeys};

/// Adds to `job` the values that these dimensions have keys for. One SCAN serves them all.
pub fn find_values(job: &mut Job, dimensions: &[usize], tuning: &Tuning, stop: &Stop) -> Result<()> {
    let unlisted = dimensions.iter().copied().filter(|at| !job.dimensions[*at].is_listed);
    let mut found: Vec<_> = unlisted.map(|at| (at, BTreeSet::new())).collect();
    if found.is_empty() {
        return Ok(());
    }
    let glob = glob_of(found.iter().flat_map(|(at, _)| &job.dimensions[*at].key));
    let client = Client::of_source(job, tuning, stop)?.paced(job.source.max_read_rate, 1);
    RedisKeys::new(client, job.source.key_encoding).scan(&glob, &mut |key| {
        // One too many is enough to refuse.
        for (at, values) in found.iter_mut().filter(|(_, values)| values.len() <= MAX_VALUES) {
            values.extend(job.dimensions[*at].key.iter().find_map(|template| template.value_in(key)).map(String::from));
        }
    })?;
    for (at, values) in found {
        if values.len() > MAX_VALUES {
            return Err(Error::invalid(format!(
                "dimensions.{} has over {MAX_VALUES} values. Narrow its template, or list the `values` that matter",
                job.dimensions[at].name
            )));
        }
        job.add_values(at, values);
    }
    Ok(())
}
