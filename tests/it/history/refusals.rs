//! A history that refuses the job until someone changes a setting or a permission.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::process::Command;

use super::{files, over};
use crate::support::{Fate, Gate, Job, Outcome, Program, day, night_after};

#[test]
fn an_expired_token_and_a_wrong_region_are_not_worth_retrying() {
    let (server, job) = Job::over(&[&[1, 2]], "[history]\nurl = 's3://data/app'");
    let gate = Gate::alone();
    for (reply, advice) in [
        (
            "400 Bad Request\n<?xml version=\"1.0\"?>\n<Error><Code>ExpiredToken</Code>\
             <Message>The provided token has expired.</Message><Token-0>a-session-token</Token-0></Error>",
            "ExpiredToken: The provided token has expired. Renew",
        ),
        ("301 Moved Permanently\n<Error><Code>PermanentRedirect</Code></Error>", "AWS_REGION"),
        ("400 Bad Request\n<Error><Code>AuthorizationHeaderMalformed</Code></Error>", "AWS_REGION"),
    ] {
        gate.rule(move |_, _| Fate::Answer(reply));
        let run = gate.serving(job.command("run", &["--now", &night_after(day("2025-01-01"))]));
        run.env("AWS_SESSION_TOKEN", "a-session-token").run().exits(2).says(advice).never_shows("a-session-token");
        assert!(server.keys("*lease*").is_empty());
    }
}

/// Runs `check` while `folder` is read-only.
fn check_with_read_only(job: &Job, folder: &Path) -> Outcome {
    let mut check = job.command("check", &["--now", &night_after(day("2025-01-02"))]);
    if folder.metadata().unwrap().uid() == 0 {
        // Root ignores a folder's permissions unless it gives up this capability.
        let mut command = Command::new("setpriv");
        command.args(["--bounding-set=-dac_override", "--inh-caps=-dac_override"]);
        command.arg(check.command.get_program()).args(check.command.get_args());
        check = Program::from(command);
    }
    fs::set_permissions(folder, Permissions::from_mode(0o555)).unwrap();
    let outcome = check.run();
    fs::set_permissions(folder, Permissions::from_mode(0o755)).unwrap();
    outcome
}

#[test]
fn check_finds_a_read_only_folder_and_creates_nothing() {
    let (_server, job) = over(&[&[1, 2], &[3]]);
    let history = job.folder().join("history");
    let check = || job.command("check", &["--now", &night_after(day("2025-01-02"))]).run();
    check().success();
    assert!(!history.exists());
    check_with_read_only(&job, job.folder()).exits(2).prints("cannot write the history");

    job.run_through("2025-01-02").success();
    let before = files(&history);
    check_with_read_only(&job, job.folder()).success();
    for folder in [history.clone(), history.join("packs")] {
        check_with_read_only(&job, &folder).exits(2).prints("cannot write the history");
    }
    assert_eq!(files(&history), before);
}
