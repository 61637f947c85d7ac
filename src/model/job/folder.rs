//! Several jobs at once, named by file or by folder.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Job;
use crate::model::{Error, Result};

impl Job {
    /// Loads each file in `paths`, and each `*.toml` file of the folders in `paths`. The error lists every bad file.
    pub fn load_all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        for path in paths {
            files.extend(if path.is_dir() { job_files(path)? } else { vec![path.clone()] });
        }
        let mut seen = HashSet::new();
        files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));

        let mut jobs = Vec::new();
        let mut problems = Vec::new();
        let mut file_of_name = HashMap::new();
        for file in &files {
            match Self::load(file) {
                Ok(job) => match file_of_name.insert(job.name.clone(), file.display()) {
                    None => jobs.push(job),
                    Some(other) => problems.push(format!(
                        "{other} and {} both name their job {:?}; each job needs a name of its own",
                        file.display(),
                        job.name
                    )),
                },
                Err(error) => problems.push(error.to_string()),
            }
        }
        if problems.is_empty() { Ok(jobs) } else { Err(Error::invalid(problems.join("\n"))) }
    }
}

fn job_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let invalid = |problem: String| Error::invalid(format!("{}: {problem}", folder.display()));
    let entries = folder.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = entries.map_err(|error| invalid(format!("cannot read the folder: {error}")))?;
    // Hidden names are skipped: they are editors' temporary files, or the `..data` folder of a Kubernetes ConfigMap.
    files.retain(|file| {
        let is_hidden = file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        !is_hidden && !file.is_dir() && file.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("toml"))
    });
    if files.is_empty() {
        return Err(invalid("holds no job file (*.toml)".into()));
    }
    files.sort();
    Ok(files)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn write_job(file: &Path, name: &str) {
        fs::write(file, format!("name = {name:?}\nsince = 2025-01-01\nsource.key = \"a:{{date}}\"")).unwrap();
    }

    fn names(paths: &[PathBuf]) -> Result<Vec<String>> {
        Ok(Job::load_all(paths)?.into_iter().map(|job| job.name).collect())
    }

    #[test]
    #[cfg(unix)]
    fn a_config_map_mount_gives_each_job_once() {
        use std::os::unix::fs::symlink;
        let mount = tempfile::tempdir().unwrap();
        let at = |name: &str| mount.path().join(name);
        fs::create_dir(at("..2025_01_07")).unwrap();
        symlink("..2025_01_07", at("..data")).unwrap();
        for (file, name) in [("b.TOML", "web"), ("a.toml", "app"), ("a.toml~", "app"), (".#a.toml", "app")] {
            write_job(&at("..data").join(file), name);
            symlink(Path::new("..data").join(file), at(file)).unwrap();
        }
        assert_eq!(names(&[at(""), at("a.toml")]).unwrap(), ["app", "web"]);
    }

    #[test]
    fn every_bad_file_and_every_shared_name_is_reported() {
        let folder = tempfile::tempdir().unwrap();
        let complaint = || names(&[folder.path().into()]).unwrap_err().to_string();
        assert!(complaint().ends_with("holds no job file (*.toml)"));
        for (file, name) in [("a.toml", "app"), ("b.toml", "app"), ("c.toml", "")] {
            write_job(&folder.path().join(file), name);
        }
        for part in ["a.toml and ", "b.toml both name their job \"app\"", "c.toml: line 1: name"] {
            assert!(complaint().contains(part), "{}", complaint());
        }
    }
}
