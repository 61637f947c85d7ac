//! A request that cannot be carried out in full changes nothing, and one that is cut short says so.

use std::fs;

use super::*;
use crate::support::{Bucket, Fate};

/// The request exits 2 with this message, and leaves the server and the job's folder as they were.
#[track_caller]
pub fn assert_refused(server: &Server, job: &Job, arguments: &[&str], message: &str) {
    let state = || {
        let files = files(job.folder()).into_iter().map(|path| (fs::read(&path).unwrap(), path));
        (server.snapshot("*"), Vec::from_iter(files), history_folder(job).exists())
    };
    let before = state();
    forget(job, "2025-01-03", arguments).exits(2).says(message);
    assert!(state() == before, "the refused request changed something");
}

#[test]
fn an_empty_older_or_foreign_history_is_refused_and_the_request_can_be_repeated() {
    let (server, job) = ann_and_bob();
    let older = history_files(&job);
    track(&job, "2025-01-03", &["ann"]);
    job.run_through("2025-01-03").success();
    let newest = history_files(&job);

    fs::remove_dir_all(history_folder(&job)).unwrap();
    assert_refused(&server, &job, &[BOB], "is empty");

    let (_staging_server, staging) = ann_and_bob();
    fs::rename(history_folder(&staging), history_folder(&job)).unwrap();
    assert_refused(&server, &job, &[BOB], "another deployment");

    restore_history_files(&job, &older);
    assert_refused(&server, &job, &[BOB], "is older");

    restore_history_files(&job, &newest);
    job.edit("name = \"app\"", "name = \"other\"");
    assert_refused(&server, &job, &[BOB], "belongs to the job \"app\"");

    job.edit("name = \"other\"", "name = \"app\"");
    forget(&job, "2025-01-03", &[BOB]).success().prints("2 bitmaps");
    assert_only_ann_is_left(&server, &job);
}

#[test]
fn a_job_that_has_never_run_is_refused() {
    let (server, job) = over(&[]);
    job.edit("[source]", "[source]\nids = 'mapped'");
    track(&job, "2025-01-01", &[BOB]);
    assert_refused(&server, &job, &[BOB], "is empty");

    let keyless = Job::from_text(&format!("name = 'shop'\nsince = 2025-01-01\n{HISTORY}"));
    assert_refused(&server, &keyless, &[BOB], "is empty");
}

#[test]
fn a_job_file_that_would_lead_to_another_users_bit_is_refused() {
    let (server, job) = ann_and_bob();
    job.edit("ids = 'mapped'", "ids = 'integer'");
    assert_refused(&server, &job, &["1"], "holds mapped ids");
    job.edit("ids = 'integer'", "ids = 'mapped'\nid_map = 'visitors'");
    assert_refused(&server, &job, &[BOB], "source.id_map");
}

#[test]
fn one_bad_id_stops_the_whole_request() {
    let (server, job) = over(&[&[1, 7]]);
    job.run_through("2025-01-01").success();
    assert_refused(&server, &job, &["7", "seven"], "not a whole number");
}

#[test]
fn it_fails_until_the_old_objects_in_a_bucket_can_be_deleted() {
    let bucket = Bucket::start();
    let (server, job) = Job::over(&[], &format!("ids = 'mapped'\n{FEW_METRICS}[history]\nurl = 's3://data/app'"));
    track(&job, "2025-01-01", &["ann", BOB]);
    bucket.serving(job.command("run", &["--now", "2025-01-02T03:00:00Z"])).run().success();
    let old_packs = bucket.objects("app/packs");
    let holders: Vec<_> = old_packs
        .iter()
        .filter(|it| ["/ids-", "/first-", "/2025-01-01-"].iter().any(|name| it.contains(name)))
        .collect();
    assert_eq!(holders.len(), 3, "{old_packs:?}");
    let forget = || bucket.serving(history(&job, "forget", &[BOB, "--now", "2025-01-02T12:00:00Z"])).run();

    let is_deletion = |request: &str| request.starts_with("DELETE") || request.contains("?delete");
    bucket.rule(move |_, request| if is_deletion(request) { Fate::Refuse("403 Forbidden") } else { Fate::Pass });
    forget().exits(2).says("old objects that hold these users remain").never_shows("erased from");

    bucket.heal();
    forget().success().prints("old versions of the objects in s3://data/app, if the bucket is versioned");
    let packs = bucket.objects("app/packs");
    assert!(!holders.iter().any(|holder| packs.contains(holder)), "{packs:?}");
    assert!(!server_holds(&server, BOB));
}
