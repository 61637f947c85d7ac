//! Erasing users, and keeping them erased.

mod backups;
mod calendars;
mod imports;
mod refusals;
mod sharing;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::{FEW_METRICS, HISTORY, append, files, held, history, over};
use crate::support::{Activity, Job, Outcome, Server, day, night_after};

const BOB: &str = "bob@example.com";

/// `history forget`, at noon on `day`.
fn forget(job: &Job, day: &str, arguments: &[&str]) -> Outcome {
    history(job, "forget", &["--now", &format!("{day}T12:00:00Z")]).args(arguments).run()
}

fn history_folder(job: &Job) -> PathBuf {
    job.folder().join("history")
}

/// Every file in the job's history with its bytes, which serves as a backup too.
fn history_files(job: &Job) -> BTreeMap<PathBuf, Vec<u8>> {
    files(&history_folder(job)).into_iter().map(|path| (path.clone(), fs::read(path).unwrap())).collect()
}

fn restore_history_files(job: &Job, backup: &BTreeMap<PathBuf, Vec<u8>>) {
    fs::remove_dir_all(history_folder(job)).unwrap();
    for (path, bytes) in backup {
        fs::create_dir_all(path.parent().map(Path::to_owned).unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

fn history_holds(job: &Job, text: &str) -> bool {
    history_files(job).values().any(|bytes| String::from_utf8_lossy(bytes).contains(text))
}

/// Whether any hash or list of bitcohort's holds the text.
fn server_holds(server: &Server, text: &str) -> bool {
    server.keys("bitcohort*").iter().any(|key| {
        let contents: Vec<String> = match server.query::<String>(&["TYPE", key]).as_str() {
            "hash" => server.query(&["HGETALL", key]),
            "list" => server.query(&["LRANGE", key, "0", "-1"]),
            _ => Vec::new(),
        };
        contents.iter().any(|item| item.contains(text))
    })
}

/// Records that these users were active on a day, as the application would.
fn track(job: &Job, day: &str, ids: &[&str]) {
    job.command("track", &["--date", day]).args(ids).run().success();
}

/// The ids in a set on a day, with spaces between them.
fn ids(job: &Job, set: &str, day: &str) -> String {
    let printed = job.command("query", &[set, "--date", day, "--ids", "--force"]).run().success().stdout;
    printed.lines().collect::<Vec<_>>().join(" ")
}

/// A job over mapped ids that has run through 2 January. Ann and Bob were active on both days.
fn ann_and_bob() -> (Server, Job) {
    let (server, job) = over(&[]);
    job.edit("[source]", "[source]\nids = 'mapped'");
    track(&job, "2025-01-01", &["ann", BOB]);
    track(&job, "2025-01-02", &["ann", BOB]);
    job.run_through("2025-01-02").success();
    assert!(history_holds(&job, BOB) && server_holds(&server, BOB));
    (server, job)
}

#[track_caller]
fn assert_only_ann_is_left(server: &Server, job: &Job) {
    assert!(!history_holds(job, BOB), "history holds the id");
    assert!(!server_holds(server, BOB), "the server holds the id");
    for (set, day) in [("active", "2025-01-01"), ("active", "2025-01-02"), ("seen", "2025-01-02")] {
        assert_eq!(ids(job, set, day), "ann", "{set} on {day}");
    }
}

#[test]
fn a_forgotten_user_stays_out_of_those_days_and_is_new_on_coming_back() {
    let (server, job) = over(&[&[1, 7], &[1], &[1, 7], &[1, 7]]);
    append(&job, "[segments]\npaid = 'paid'\n");
    server.set_bits("paid", [1, 7]);
    job.run_through("2025-01-03").success();
    let before = job.figures();
    history(&job, "forget", &["seven"]).run().exits(2).says("not a whole number");
    history(&job, "forget", &["7", "--now", "2025-01-04T12:00:00Z"]).run().success().prints("3 bitmaps");
    job.figures().assert_same(&before);
    let without =
        ["01-01 source.key 1", "01-02 source.key 1 open", "01-03 source.key 1 open", "undated segments.paid 1"];
    assert_eq!(held(&job), without);
    history(&job, "verify", &[]).run().success();

    job.backfill_through("2025-01-04", &["--from", "2025-01-01"]).success();
    assert!(held(&job).iter().all(|line| !line.contains(" 2")), "{:?}", held(&job));
    Activity::of("2025-01-05", &[&[1, 7]]).write(&server);
    job.run_through("2025-01-05").success();
    job.figures().assert(&["new day 2025-01-05: 1 provisional"]);
    // The user is in the segment again, which is a change after the newest day that was final.
    assert!(held(&job).contains(&"01-02 changes.segments.paid 1".into()), "{:?}", held(&job));
    assert_eq!(held(&job)[4..], ["01-04 source.key 1 open", "01-05 source.key 2 open", "undated segments.paid 2"]);
}

#[test]
fn a_forgotten_user_is_no_existing_one_although_that_key_still_lists_them() {
    let (server, job) = over(&[&[1], &[1], &[1, 7], &[1, 8]]);
    job.edit("[source]", "[source]\nexisting = 'before'");
    server.set_bits("before", [1, 7, 8]);
    job.run_through("2025-01-01").success();
    history(&job, "forget", &["7", "--now", "2025-01-02T12:00:00Z"]).run().success();
    job.run_through("2025-01-02").success();
    job.command("query", &["seen", "--date", "2025-01-02", "--ids"]).run().success().prints("1\n8\n");
    job.run_through("2025-01-03").success();
    server.delete("before");
    job.run_through("2025-01-04").success().never_shows("lost keys");
    job.figures().assert(&["new day 2025-01-03: 1 provisional", "new day 2025-01-04: 0 provisional"]);
}

#[test]
fn a_mapped_id_is_left_nowhere_and_is_new_on_coming_back() {
    let (server, job) = ann_and_bob();
    forget(&job, "2025-01-02", &[BOB]).success().prints("2 bitmaps").never_shows("knows no user");
    assert_only_ann_is_left(&server, &job);

    track(&job, "2025-01-03", &["ann", BOB]);
    job.run_through("2025-01-03").success();
    job.figures().assert(&["new day 2025-01-03: 1 provisional"]);
    assert_eq!(ids(&job, "active", "2025-01-03"), format!("ann {BOB}"));

    forget(&job, "2025-01-03", &[BOB]).success().prints("1 bitmap ");
    assert_only_ann_is_left(&server, &job);
}

#[test]
fn a_repeated_request_still_knows_where_a_mapped_id_was() {
    let (server, job) = ann_and_bob();
    forget(&job, "2025-01-02", &[BOB]).success();
    let again = forget(&job, "2025-01-02", &[BOB, "--also", job.path()]).success();
    again.prints("0 bitmaps").prints("active:2025-01-01  bit 1").never_shows("knows no user");
    forget(&job, "2025-01-02", &["cy"]).success().says("knows no user \"cy\"");
    assert_only_ann_is_left(&server, &job);
    assert_eq!(history(&job, "list", &["--format", "json"]).run().success().json()["forgotten_users"], 1);
}

#[test]
fn no_backfill_brings_a_user_back_although_keys_outlive_keep_days() {
    let (server, job) = over(&[&[1, 7], &[1, 7], &[1], &[1], &[1], &[1], &[1, 7]]);
    append(&job, "keep_days = 3\n");
    job.run_through("2025-01-07").success();
    forget(&job, "2025-01-07", &["7"]).success();
    for arguments in [&["--from", "2025-01-01"][..], &["--from", "2025-01-01", "--force"]] {
        job.backfill_through("2025-01-07", arguments).success();
        assert_eq!([ids(&job, "active", "2025-01-07"), ids(&job, "seen", "2025-01-07")], ["1", "1"]);
    }
    server.set_bits("active:2025-01-08", [1, 7]);
    job.run_through("2025-01-08").success();
    job.figures().assert(&["new day 2025-01-08: 1 provisional"]);
}

#[test]
fn it_ends_by_listing_the_keys_that_still_hold_the_users() {
    let server = Server::start();
    let source = "key = 'on:{date}:{shard}'\nshard_size = 100\nexclude = 'staff:{shard}'";
    let names = "[events]\nbuy = 'buy:{date}:{shard}'\n[dimensions]\nos = 'os:{value}:{date}:{shard}'\n";
    let job = Job::on(
        &server,
        &format!("name = 'app'\nsince = 2025-01-01\n[source]\n{source}\n{names}{FEW_METRICS}{HISTORY}"),
    );
    for (key, bits) in [
        ("on:2025-01-01:0", &[1, 7, 90][..]),
        ("on:2025-01-01:1", &[7]),
        ("on:2025-01-02:2", &[3]),
        ("buy:2025-01-01:0", &[1]),
        ("os:ios:2025-01-01:0", &[7]),
        ("staff:0", &[90]),
    ] {
        server.set_bits(key, bits.iter().copied());
    }
    job.run_through("2025-01-01").success();
    let keys_before = ["on:*", "os:*", "staff:*"].map(|glob| server.snapshot(glob));

    let printed =
        forget(&job, "2025-01-02", &["7", "90", "203"]).success().prints("backups of Redis and of history").stdout;
    let (_, left) = printed.split_once("not erased:").unwrap();
    let keys: Vec<_> = left.lines().filter_map(|line| line.strip_prefix("    ")).collect();
    assert_eq!(
        keys,
        ["on:2025-01-01:0  bits 7, 90", "on:2025-01-02:2  bit 3", "os:ios:2025-01-01:0  bit 7", "staff:0  bit 90"]
    );
    assert_eq!(["on:*", "os:*", "staff:*"].map(|glob| server.snapshot(glob)), keys_before);
}

#[test]
fn keys_stay_whole_when_the_application_clears_the_forgotten_users_from_them() {
    let (server, job) = over(&[&[1, 2, 7], &[1, 2, 7]]);
    job.run_through("2025-01-02").success();
    forget(&job, "2025-01-02", &["7"]).success();
    server.exec("SETBIT active:2025-01-01 7 0\nSETBIT active:2025-01-02 7 0");
    forget(&job, "2025-01-02", &["7"]).success().never_shows("still hold");
    job.run_through("2025-01-02").success().never_shows("hold less");
    job.figures().assert(&["active day 2025-01-02: 2 provisional"]);

    server.exec("SETBIT active:2025-01-02 2 0");
    job.run_through("2025-01-02").exits(3).says("hold less");
}
