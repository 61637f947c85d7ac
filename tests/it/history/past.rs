//! An undated segment or dimension is read as it stood when a day turned final.

use std::fs;
use std::ops::Range;

use super::{FEW_METRICS, HISTORY, files, history};
use crate::support::{Job, Server, day, night_after};

const SHARD_SIZE: u64 = 1000;
const NAMES: &str = "[dimensions]\nplan = 'plan:{value}:{shard}'\n[segments]\npaying = 'plan:pro:{shard}'\n";

/// Two shards of users who come every day. The first hundred of each are on the plan `pro`. A day turns final on the
/// night after it.
fn start() -> (Server, Job) {
    let server = Server::start();
    let source =
        format!("[source]\nkey = 'active:{{date}}:{{shard}}'\nshard_size = {SHARD_SIZE}\nexclude = 'staff:{{shard}}'");
    let text = format!("name = 'app'\nsince = 2025-01-01\nlookback_days = 0\n{source}\n{FEW_METRICS}{HISTORY}{NAMES}");
    for shard in 0..2 {
        server.set_bits(&format!("plan:pro:{shard}"), 0..100);
        server.set_bits(&format!("plan:free:{shard}"), 100..500);
        (1..=9).for_each(|day| server.set_bits(&format!("active:2025-01-0{day}:{shard}"), 0..500));
    }
    server.exec("SETBIT staff:0 999 1");
    let job = Job::on(&server, &text);
    (server, job)
}

/// Moves users of shard 0 to another plan.
fn move_users(server: &Server, users: Range<u64>, from: &str, to: &str) {
    server
        .exec(&String::from_iter(users.map(|it| format!("SETBIT plan:{from}:0 {it} 0\nSETBIT plan:{to}:0 {it} 1\n"))));
}

/// The actives within `filter` on each day through `last`, with `?` after a partial one.
fn actives(job: &Job, filter: &str, last_closed: u64, last: &str) -> String {
    let now = night_after(day(&format!("2025-01-0{last_closed}")));
    let question =
        ["active", "--where", filter, "--from", "2025-01-01", "--to", last, "--format", "json", "--now", &now];
    let rows = job.command("query", &question).run().success().json();
    let rows = rows.as_array().unwrap().iter();
    itertools::join(rows.map(|row| format!("{}{}", row["users"], if row["partial"] == true { "?" } else { "" })), " ")
}

#[test]
fn a_question_and_a_backfill_give_what_was_published() {
    let (server, job) = start();
    job.run_through("2025-01-02").success();
    move_users(&server, 100..400, "free", "pro");
    job.run_through("2025-01-03").success();
    // Several runs may see changes between two nights, and some of those undo each other.
    move_users(&server, 0..30, "pro", "team");
    job.run_through("2025-01-03").success();
    move_users(&server, 0..10, "team", "pro");
    for part in ["0/2", "1/2"] {
        job.command("run", &["--part", part, "--now", &night_after(day("2025-01-04"))]).run().success();
    }
    assert_eq!(actives(&job, "plan=team", 4, "yesterday"), "0 0 0 20");
    let published = job.figures();
    published.assert(&["active day 2025-01-02 @paying: 200", "active 3d 2025-01-04 @paying: 500"]);
    job.backfill_through("2025-01-04", &["--from", "2025-01-01"]).success();
    job.figures().assert_same(&published);

    // Only today is read from the keys as they are now.
    move_users(&server, 400..407, "free", "pro");
    for filter in ["plan=pro", "paying"] {
        assert_eq!(actives(&job, filter, 4, "today"), "200 200 500 480 487");
    }
    server.exec("SETBIT staff:0 50 1");
    job.run_through("2025-01-05").success();
    assert_eq!(actives(&job, "plan=pro", 5, "yesterday"), "199 199 499 479 486");
    history(&job, "forget", &["100", "--now", "2025-01-06T12:00:00Z"]).run().success();
    assert_eq!(actives(&job, "plan=free", 5, "yesterday"), "799 799 500 500 493");
    history(&job, "verify", &[]).run().success();
}

#[test]
fn a_provisional_day_follows_the_keys_until_it_turns_final() {
    let (server, job) = start();
    job.edit("lookback_days = 0", "lookback_days = 2");
    for (night, upgrades) in [(3, 0..1), (4, 100..110), (5, 110..120)] {
        move_users(&server, upgrades, "free", "pro");
        job.run_through(&format!("2025-01-0{night}")).success();
    }
    assert_eq!(actives(&job, "plan=pro", 5, "yesterday"), "200 210 220 220 220");
    job.figures().assert(&["active day 2025-01-02 @paying: 210", "active day 2025-01-04 @paying: 220 provisional"]);
}

#[test]
fn the_days_before_a_first_copy_read_that_copy() {
    let (server, job) = start();
    job.edit("paying = 'plan:pro:{shard}'", "paying = 'paln:pro:{shard}'");
    job.edit("plan = ", "tier = ");
    job.run_through("2025-01-02").success();
    move_users(&server, 100..150, "free", "pro");
    job.edit("paln", "plan");
    job.edit("tier = ", "plan = ");
    job.run_through("2025-01-03").success();
    assert_eq!(
        [actives(&job, "paying", 3, "yesterday"), actives(&job, "plan=pro", 3, "yesterday")],
        ["250 250 250"; 2]
    );
}

#[test]
fn a_lost_key_is_nobody_leaving_and_touches_only_the_days_of_its_loss() {
    for loss in ["DEL plan:pro:0 plan:pro:1", "DEL plan:pro:1", "DEL plan:pro:1\nSETBIT plan:pro:1 99 1"] {
        let (server, job) = start();
        job.run_through("2025-01-02").success();
        server.exec(loss);
        job.run_through("2025-01-03").exits(3).says("lost keys or users");
        assert_eq!(actives(&job, "plan=pro", 3, "yesterday"), "200 200 200?", "{loss}");
        (0..2).for_each(|shard| server.set_bits(&format!("plan:pro:{shard}"), 0..101));
        job.run_through("2025-01-04").success();
        assert_eq!(actives(&job, "paying", 4, "yesterday"), "200 200 200? 202", "{loss}");
        job.backfill_through("2025-01-04", &["--from", "2025-01-03", "--force"]).success();
        assert_eq!(actives(&job, "paying", 4, "yesterday"), "200 200 200 202", "{loss}");
    }
}

#[test]
fn damage_to_the_changes_or_to_the_copy_that_they_lead_back_from_makes_the_past_partial() {
    for (pack, expected) in [("/2025-01-02-", "210? 210 220"), ("/undated-", "210? 210? 220? 220")] {
        let (server, job) = start();
        job.run_through("2025-01-02").success();
        move_users(&server, 100..110, "free", "pro");
        job.run_through("2025-01-03").success();
        server.delete("active:2025-01-02:*");
        let packs = files(&job.folder().join("history/packs"));
        packs.iter().filter(|it| it.to_str().unwrap().contains(pack)).for_each(|it| fs::remove_file(it).unwrap());
        move_users(&server, 110..120, "free", "pro");
        job.run_through("2025-01-04");
        assert_eq!(actives(&job, "plan=pro", 4, "yesterday"), expected);
        job.figures().assert(&["active day 2025-01-01 @paying: 200", "active day 2025-01-04 @paying: 220"]);
    }
}
