//! The command lines and job files in deploy/. `.ci/check-deploy` and `.ci/check-kubernetes` check the rest.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::{Program, Server, bitcohort};

const DEPLOY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy");

fn files(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files(&path) } else { vec![path] }).collect()
}

/// The arguments that a line of a manifest, Dockerfile, unit or crontab gives the program.
fn arguments(line: &str) -> Option<Vec<String>> {
    let line = line.trim();
    if let Some(list) = line.strip_prefix("args:").or(line.strip_prefix("CMD")) {
        return Some(serde_json::from_str(list).unwrap_or_else(|_| panic!("write as one JSON list: {line}")));
    }
    let words = line.split_once("/usr/local/bin/bitcohort ")?.1.split_whitespace();
    Some(words.take_while(|word| !word.contains(['>', '|'])).map(String::from).collect())
}

#[test]
fn every_command_line_parses() {
    let scratch = tempfile::tempdir().unwrap();
    let mut checked = Vec::new();
    for file in files(DEPLOY.as_ref()) {
        for arguments in fs::read_to_string(&file).unwrap().lines().filter_map(arguments) {
            let filled = |word: &String| match word.strip_prefix('/') {
                Some(path) => scratch.path().join(path).to_str().unwrap().to_owned(),
                None => word.replace("$(JOB_COMPLETION_INDEX)", "3"),
            };
            let mut program = bitcohort(&[]);
            program.command.args(arguments.iter().map(filled));
            // The job file is opened only once every argument has been accepted.
            program.run().exits(2).says("cannot read the job file");
            checked.push(file.file_name().unwrap().to_str().unwrap().to_owned());
        }
    }
    for name in
        ["Dockerfile", "bitcohort", "bitcohort@.service", "cronjob.yaml", "job.yaml", "indexed.yaml", "deployment.yaml"]
    {
        assert!(checked.iter().any(|file| file == name), "no command line was found in {name}");
    }
}

#[test]
fn the_job_file_runs_at_the_cronjobs_time_with_its_url_from_the_environment() {
    let server = Server::start();
    server.set_bits("user_active:20250101", [1]);
    let manifest = fs::read_to_string(format!("{DEPLOY}/kubernetes/cronjob/cronjob.yaml")).unwrap();
    let schedule = manifest.lines().find_map(|line| line.trim().strip_prefix("schedule: \"")).unwrap();
    let fields: Vec<_> = schedule.split(' ').collect();
    let now = format!("2025-01-02T{:0>2}:{:0>2}:00Z", fields[1], fields[0]);
    let run = bitcohort(&["run", &format!("{DEPLOY}/kubernetes/base/app.toml"), "--now", &now]);
    run.env("REDIS_URL", server.url()).run().success();
    assert_eq!(server.query::<u8>(&["HGET", "bitcohort:{app}:2025-01-01", "active:day"]), 1);
}

#[test]
fn the_unit_writes_only_where_systemd_lets_it() {
    let unit = fs::read_to_string(format!("{DEPLOY}/systemd/bitcohort@.service")).unwrap();
    let setting = |name| unit.lines().find_map(|line| line.strip_prefix(name)).unwrap_or_else(|| panic!("no {name}"));
    assert!(setting("ExecStart=").contains(&format!("--textfile /var/lib/{}/", setting("StateDirectory="))));
    assert_eq!(setting("PrivateTmp="), "yes");
}

/// Both lines are run, under another root and as this user.
#[test]
fn the_crontab_reads_unquoted_secrets_and_its_textfile_reaches_the_collector() {
    let server = Server::start();
    server.set_bits("user_active:20250101", [1]);
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().to_str().unwrap();
    let [jobs, collector] = ["etc/bitcohort", "var/lib/prometheus/node-exporter"].map(|path| format!("{root}/{path}"));
    [&jobs, &collector].iter().for_each(|path| fs::create_dir_all(path).unwrap());
    fs::copy(format!("{DEPLOY}/kubernetes/base/app.toml"), format!("{jobs}/app.toml")).unwrap();
    server.exec("ACL SETUSER job on >a&b$c;d ~* +@all");
    let secrets = format!("# it's a note\n\nREDIS_URL={}", server.url().replace("://", "://job:a&b$c;d@"));
    fs::write(format!("{jobs}/secrets.env"), secrets).unwrap();

    let crontab = fs::read_to_string(format!("{DEPLOY}/cron/bitcohort")).unwrap();
    for line in crontab.lines().filter(|line| !line.starts_with('#')) {
        let [.., user, script] = line.splitn(7, ' ').collect::<Vec<_>>()[..] else { panic!("{line}") };
        assert!(user == "root" || !script.contains("node-exporter"), "only root may write there");
        let script = (script.replace("/var/", &format!("{root}/var/")).replace("/etc/", &format!("{root}/etc/")))
            .replace("/usr/local/bin/bitcohort", env!("CARGO_BIN_EXE_bitcohort"))
            .replace(" -o bitcohort", "")
            .replace("2>&1 | logger -t bitcohort", "--now 2025-01-02T02:30:00Z");
        Program::from(Command::new("sh")).args(&["-c", &script]).run().success();
    }
    let health = fs::read_to_string(format!("{collector}/bitcohort-app.prom")).unwrap();
    assert!(health.contains("bitcohort_last_run_exit_code{job_name=\"app\"} 0"), "{health}");
}

#[test]
fn the_runbook_covers_every_alert() {
    let rules = fs::read_to_string(format!("{DEPLOY}/prometheus/alerts.yaml")).unwrap();
    let alerts: Vec<_> = rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")).collect();
    assert!(!alerts.is_empty());
    for alert in alerts {
        assert!(include_str!("../../../docs/reference/runbook.md").contains(&format!("| `{alert}` |")), "{alert}");
    }
}
