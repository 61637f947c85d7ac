//! Erasing users.

use std::fs;

use super::{FEW_METRICS, HISTORY, append, files, held, history, over};
use crate::support::{Activity, Job, Server};

fn holds_text(job: &Job, text: &str) -> bool {
    let holds = |path| String::from_utf8_lossy(&fs::read(path).unwrap()).contains(text);
    files(&job.folder().join("history")).into_iter().any(holds)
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
    server.delete("bitcohort:*");
    history(&job, "restore", &[]).run().success();
    Activity::of("2025-01-05", &[&[1, 7]]).write(&server);
    job.run_through("2025-01-05").success();
    job.figures().assert(&["new day 2025-01-05: 1 provisional"]);
    assert_eq!(held(&job)[3..], ["01-04 source.key 1 open", "01-05 source.key 2 open", "undated segments.paid 2"]);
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
fn a_mapped_id_is_left_nowhere() {
    let (server, job) = over(&[]);
    job.edit("[source]", "[source]\nids = 'mapped'");
    let import =
        |rows: &str| job.command("import", &[&job.file("log.csv", format!("user,time\n{rows}"))]).run().success();
    import("ann,2025-01-01\nbob@example.com,2025-01-01\n");
    job.run_through("2025-01-01").success();
    assert!(holds_text(&job, "bob@"));
    let forget = || history(&job, "forget", &["bob@example.com", "--now", "2025-01-01T12:00:00Z"]).run().success();
    forget().never_shows("knows no user");
    forget().says("knows no user");
    assert!(!holds_text(&job, "bob@"));
    let buckets = server.keys("*:numbers:*").into_iter().map(|key| server.query(&["HKEYS", &key]));
    let map: Vec<Vec<String>> =
        buckets.chain([server.query(&["LRANGE", "bitcohort-ids:{users}:ids:0", "0", "-1"])]).collect();
    assert!(format!("{map:?}").contains("ann") && !format!("{map:?}").contains("bob"), "{map:?}");

    import("ann,2025-01-02\nbob@example.com,2025-01-02\n");
    job.run_through("2025-01-02").success();
    job.figures().assert(&["new day 2025-01-02: 1 provisional"]);
}

#[test]
fn a_calendars_user_is_forgotten_once_their_keys_are_deleted() {
    let server = Server::start();
    let source = "key = 'sign:{date:%Y}:{user}'\nfirst_bit = 0";
    let job = Job::on(
        &server,
        &format!("name = 'app'\nsince = 2025-01-01\nlookback_days = 0\n[source]\n{source}\n{FEW_METRICS}{HISTORY}"),
    );
    server
        .exec("SETBIT sign:2025:bobby 0 1\nSETBIT sign:2025:zoe 0 1\nSETBIT sign:2025:zoe 1 1\nSETBIT sign:2025:7 0 1");
    job.run_through("2025-01-01").success();
    let forget = || history(&job, "forget", &["bobby", "7", "--now", "2025-01-01T12:00:00Z"]).run();
    forget().exits(2).says("sign:2025:bobby");
    server.delete("sign:2025:bobby");
    forget().success();
    assert!(holds_text(&job, "zoe") && !holds_text(&job, "bobby"));
    job.run_through("2025-01-02").success();
    job.figures().assert(&["active 3d 2025-01-02: 1 partial", "new day 2025-01-02: 0"]);
}
