//! A forgotten user stays erased when Redis or history is put back from an older backup.

use super::*;

/// Forgets Bob, and then has the server go back to just before that.
fn with_older_redis() -> (Server, Job) {
    let (mut server, job) = ann_and_bob();
    server.exec("SAVE");
    forget(&job, "2025-01-02", &[BOB]).success();
    server.restart();
    assert!(server_holds(&server, BOB));
    (server, job)
}

#[test]
fn a_run_erases_a_user_whom_a_redis_snapshot_has_brought_back() {
    let (server, job) = with_older_redis();
    // The days that were open when the server went back are partial.
    job.run_through("2025-01-02").exits(3);
    assert_only_ann_is_left(&server, &job);
}

#[test]
fn so_does_a_backfill_which_copies_the_id_map_afresh() {
    let (server, job) = with_older_redis();
    job.backfill_through("2025-01-02", &["--from", "2025-01-01", "--force"]);
    assert_only_ann_is_left(&server, &job);
}

#[test]
fn history_restore_erases_them_and_keeps_the_number_that_they_came_back_with() {
    let (mut server, job) = ann_and_bob();
    server.exec("SAVE");
    forget(&job, "2025-01-02", &[BOB]).success();
    track(&job, "2025-01-03", &[BOB]);
    job.run_through("2025-01-03").success();
    server.restart();

    history(&job, "restore", &["--now", "2025-01-04T12:00:00Z"]).run().success();
    let map: Vec<String> = server.query(&["LRANGE", "bitcohort-ids:{users}:ids:0", "0", "-1"]);
    assert_eq!(map, ["ann", "(forgotten 1)", BOB]);
    assert_eq!([ids(&job, "active", "2025-01-02"), ids(&job, "new", "2025-01-03")], ["ann", BOB]);
}

#[test]
fn a_run_that_accepts_an_older_history_erases_them_from_it() {
    let (server, job) = ann_and_bob();
    let backup = history_files(&job);
    forget(&job, "2025-01-02", &[BOB]).success();
    restore_history_files(&job, &backup);
    job.run_through("2025-01-02").exits(2).says("is older");
    job.command("run", &["--accept-change", "--now", "2025-01-03T03:00:00Z"]).run().success().says("erased again");
    assert_only_ann_is_left(&server, &job);
    history(&job, "verify", &[]).run().success();
}

#[test]
fn each_store_gives_the_other_its_tombstones_back() {
    let (mut server, job) = over(&[&[1, 7], &[1, 7]]);
    append(&job, "[segments]\npaid = 'paid'\n");
    server.set_bits("paid", [1, 7]);
    job.run_through("2025-01-02").success();
    let backup = history_files(&job);
    server.exec("SAVE");
    forget(&job, "2025-01-02", &["7"]).success();

    server.restart();
    history(&job, "restore", &["--now", "2025-01-03T03:00:00Z"]).run().success();
    restore_history_files(&job, &backup);
    history(&job, "restore", &["--accept-change", "--now", "2025-01-03T03:00:00Z"]).run().success();
    assert_eq!(held(&job), ["01-01 source.key 1 open", "01-02 source.key 1 open", "undated segments.paid 1"]);
    assert_eq!(ids(&job, "seen", "2025-01-02"), "1");
}

#[test]
fn a_new_history_in_an_empty_place_leaves_them_out_too() {
    let (server, job) = ann_and_bob();
    forget(&job, "2025-01-02", &[BOB]).success();
    fs::remove_dir_all(history_folder(&job)).unwrap();
    job.command("run", &["--accept-change", "--now", "2025-01-03T03:00:00Z"]).run().success();
    assert_only_ann_is_left(&server, &job);
    // The registry no longer asks for the history that was lost.
    forget(&job, "2025-01-02", &[BOB]).success();
}

#[test]
fn a_job_that_may_only_read_its_source_keeps_them_out_of_history() {
    let (mut source, summary) = (Server::start(), Server::start());
    let text = |url: &str| {
        let source = format!("[source]\nurl = '{url}'\nkey = 'active:{{date}}'\nids = 'mapped'");
        format!(
            "name = 'app'\nsince = 2025-01-01\n{source}\n[summary]\nurl = '{}'\n{FEW_METRICS}{HISTORY}",
            summary.url()
        )
    };
    let job = Job::from_text(&text(&source.url()));
    track(&job, "2025-01-01", &["ann", BOB]);
    job.run_through("2025-01-01").success();
    source.exec("SAVE");
    forget(&job, "2025-01-01", &[BOB]).success();
    source.restart();

    source.exec("ACL SETUSER reader on >secret ~* +@read +time +info +@connection");
    job.file("job.toml", text(&format!("redis://reader:secret@127.0.0.1:{}", source.port())));
    job.backfill_through("2025-01-01", &["--from", "2025-01-01"]).success().says("cannot erase them");
    assert!(!history_holds(&job, BOB) && server_holds(&source, BOB));
    assert_eq!(held(&job), ["01-01 source.key 1 open"]);

    job.file("job.toml", text(&source.url()));
    forget(&job, "2025-01-01", &[BOB]).success();
    assert!(!server_holds(&source, BOB));
}

#[test]
fn a_number_that_an_older_map_has_given_to_someone_else_is_not_erased_from_it() {
    let (mut source, summary) = (Server::start(), Server::start());
    let job =
        Job::simple(&source, "2025-01-01", &format!("ids = 'mapped'\n[summary]\nurl = '{}'\n{HISTORY}", summary.url()));
    track(&job, "2025-01-01", &["ann"]);
    source.exec("SAVE");
    track(&job, "2025-01-01", &[BOB]);
    job.run_through("2025-01-01").success();
    forget(&job, "2025-01-01", &[BOB]).success();
    source.restart();
    track(&job, "2025-01-02", &["cy"]);
    job.run_through("2025-01-02");
    assert_eq!(ids(&job, "active", "2025-01-02"), "cy");

    forget(&job, "2025-01-02", &["cy"]).success().prints("1 bitmap ");
    let map: Vec<String> = source.query(&["LRANGE", "bitcohort-ids:{users}:ids:0", "0", "-1"]);
    assert_eq!(map, ["ann", "(forgotten 1)"]);
}

#[test]
fn a_server_that_has_lost_the_jobs_keys_gets_the_tombstones_back() {
    let (server, job) = ann_and_bob();
    forget(&job, "2025-01-02", &[BOB]).success();
    let lost = ["bitcohort:{app}:forgotten", "bitcohort-ids:{users}:forgotten"];
    let before = lost.map(|key| server.snapshot(key));
    assert!(before.iter().all(|keys| keys.len() == 1));
    server.delete("bitcohort*");
    history(&job, "restore", &["--now", "2025-01-03T03:00:00Z"]).run().success();
    assert_eq!(lost.map(|key| server.snapshot(key)), before);
    job.backfill_through("2025-01-02", &["--from", "2025-01-01", "--force"]);
    assert_only_ann_is_left(&server, &job);
}
