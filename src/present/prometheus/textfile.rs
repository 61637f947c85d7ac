//! One job's health in a file, for the node exporter's textfile collector.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::health::{GAUGES, LAST_SUCCESS};
use super::{Exposition, Health, JOB_LABEL};
use crate::model::{Error, Result};
use crate::results::JobStatus;
use crate::run::Ending;

/// What a failed run cannot know, down to the job's name, stays as the file has it.
pub fn update(path: &Path, job: Option<&str>, status: Option<&JobStatus>, ending: Ending) -> Result<()> {
    let earlier = parse(&fs::read_to_string(path).unwrap_or_default());
    let earlier = earlier.filter(|earlier| job.is_none_or(|job| job == earlier.job));
    let earlier_success = earlier.as_ref().and_then(|earlier| earlier.values.get(&LAST_SUCCESS).copied());
    let mut health = status.map(Health::of).or(earlier).unwrap_or_else(|| {
        let job = job.map_or_else(|| path.file_stem().unwrap_or_default().to_string_lossy(), Into::into);
        Health { job: job.into(), values: BTreeMap::new() }
    });
    // A server that came back empty has forgotten the last success.
    let last_success = health.values.entry(LAST_SUCCESS).or_default();
    *last_success = last_success.max(earlier_success.unwrap_or_default());
    health.set_last_run(ending);

    let mut exposition = Exposition::default();
    exposition.add_health(&health);
    replace(path, &exposition.to_string())
        .map_err(|error| Error::invalid(format!("--textfile: cannot write {}", path.display())).because(error))
}

/// The collector reads only *.prom, so it never sees a half-written file. It runs as another user.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    draft.write_all(text.as_bytes())?;
    Ok(draft.persist(path).map(drop)?)
}

fn parse(text: &str) -> Option<Health> {
    let sample = |line: &str| {
        let (name, rest) = line.split_once(&format!("{{{JOB_LABEL}="))?;
        let (job, value) = rest.rsplit_once("} ")?;
        // A label's escapes are among JSON's.
        let job: String = serde_json::from_str(job).ok()?;
        Some((job, (*GAUGES.iter().find(|gauge| gauge.name == name)?, value.parse::<f64>().ok()?)))
    };
    let (mut jobs, values): (Vec<_>, _) = text.lines().filter_map(sample).unzip();
    Some(Health { job: jobs.pop()?, values })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_written_is_read_back() {
        let health =
            Health { job: r#"a "b"} \n é"#.into(), values: GAUGES.into_iter().zip([1.5, 0.0, 3.0]).collect() };
        let mut exposition = Exposition::default();
        exposition.add_health(&health);
        assert_eq!(parse(&exposition.to_string()), Some(health));
    }

    #[test]
    fn the_alert_rules_name_only_gauges_that_exist() {
        let words =
            include_str!("../../../deploy/prometheus/alerts.yaml").split(|c: char| !c.is_alphanumeric() && c != '_');
        let names: Vec<_> = words.filter(|word| word.starts_with("bitcohort_")).collect();
        assert!(names.contains(&LAST_SUCCESS.name));
        for name in names {
            assert!(
                GAUGES.iter().chain([&super::super::READABLE, &super::super::UNUSUAL]).any(|gauge| gauge.name == name),
                "{name}"
            );
        }
    }
}
