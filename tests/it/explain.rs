//! `explain`: a figure's definition and keys, and the ids behind it.

use std::collections::BTreeSet;

use crate::oracle::{Users, World};
use crate::support::{Job, Layout, Outcome, Row, Server};

fn explain(job: &Job, question: &str) -> Outcome {
    job.command("explain", &question.split(' ').collect::<Vec<_>>()).run()
}

#[track_caller]
fn ids(job: &Job, question: &str) -> Vec<u64> {
    explain(job, question).success().stdout.lines().map(|id| id.parse().unwrap()).collect()
}

fn question(row: &Row) -> String {
    let mut words = format!("{} --period {} --date {}", row.metric, row.period, row.date);
    words.extend(row.cohort.as_ref().map(|cohort| format!(" --cohort {cohort}")));
    words.extend(row.n.map(|n| format!(" -n {n}")));
    words.extend(row.through.map(|through| format!("-{through}")));
    words.extend(row.segment.as_ref().map(|segment| format!(" --segment {segment}")));
    words
}

#[test]
fn the_ids_of_every_kind_of_figure_are_the_oracles() {
    let mut world = World::random(11, "2025-01-01", 62, 80);
    world.spread(1031);
    world.lose("2025-02-25");
    let layouts = [Layout::Unsharded, Layout::Range { shard_size: 50_000 }, Layout::Modulo { shards: 3 }];
    let jobs = layouts.map(|layout| {
        let server = Server::start();
        let job = world.install(&server, layout);
        job.run_through("2025-03-03").exits(3);
        (job, server)
    });
    let mut figures = world.members(world.last_day());
    figures.retain(|(_, users)| !users.is_empty());
    fastrand::Rng::with_seed(0).shuffle(&mut figures);
    let mut kinds = BTreeSet::new();
    figures.retain(|(row, _)| kinds.insert((row.metric.clone(), row.cohort.clone(), row.segment.clone())));
    assert!(figures.len() >= 30, "{kinds:?}");
    for ((row, users), (job, _)) in figures.iter().zip(jobs.iter().cycle()) {
        let listed = ids(job, &format!("{} --ids", question(row)));
        assert_eq!((listed.len(), &Users::from_iter(listed)), (users.len(), users), "{}", row.name());
    }
}

#[test]
fn it_gives_the_definition_the_keys_and_the_stored_field_and_writes_nothing() {
    let (server, job) = crate::example::published();
    let before = server.snapshot("*");
    let asked = "retention --cohort signup -n 1-7 --date 2025-01-10 --segment ios";
    explain(&job, asked)
        .success()
        .prints("did \"signup\" on 2025-01-10 and were active on any day from 2025-01-11 to 2025-01-17")
        .prints("user_active:20250110:{shard} to user_active:20250114:{shard}")
        .prints("user_active:20250115:{shard} (0 keys, so unknown)")
        .prints("staff:{shard}")
        .prints("partial");
    let answer = explain(&job, &format!("{asked} --format json")).success().json();
    let stored: u64 = server.query(&["HGET", answer["hash"].as_str().unwrap(), answer["field"].as_str().unwrap()]);
    assert_eq!(answer["figure"]["users"], stored);
    assert_eq!(answer["inputs"].as_array().unwrap().len(), 8 + 1 + 1 + 8);
    explain(&job, &format!("{asked} --ids")).success().says("partial");
    assert_eq!(server.snapshot("*"), before);
}

#[test]
fn what_is_left_unsaid_is_the_newest_figure_or_is_asked_for() {
    let (_server, job) = crate::example::published();
    explain(&job, "active").success().prints("active, 2025-02-02");
    explain(&job, "churned --period week").success().prints("week of 2025-01-27");
    explain(&job, "new --period month --date 2025-01-17").success().prints("month of 2025-01-01");
    explain(&job, "streak").success().prints("every day from 2025-01-31 to 2025-02-02");
    explain(&job, "active --date 2025-01-15").success().prints("published     no");
    for (question, advice) in [
        ("retention", "--cohort, one of active, new, signup"),
        ("retention --cohort new", "-n, one of 1, 1-7, 7"),
        ("retention --cohort new -n 2", "only 1, 1-7, 7"),
        ("stickiness", "--period, one of 7d, 30d"),
        ("active -n 3", "takes no -n"),
        ("active --segment iso", "\"ios\""),
        ("active --ids=base", "no base"),
        ("active --date 2025-01-15 --ids", "not published"),
    ] {
        assert_eq!(explain(&job, question).exits(2).says(advice).stdout, "");
    }
}

#[test]
fn a_base_has_ids_too_and_json_is_an_array_of_strings() {
    let (_server, job) = Job::over(&[&[1, 2, 9], &[2, 3]], "");
    job.run_through("2025-01-02").success();
    assert_eq!(ids(&job, "churned --ids"), [1, 9]);
    assert_eq!(ids(&job, "churned --ids=base"), [1, 2, 9]);
    assert_eq!(explain(&job, "new --ids --format json").success().json(), serde_json::json!(["3"]));
    assert_eq!(explain(&job, "resurrected --ids --format json").success().json(), serde_json::json!([]));
}

#[test]
fn keys_that_no_longer_give_the_figure_give_no_list_unless_forced() {
    for (change, cause, forced) in [
        ("DEL active:2025-01-02", "2025-01-02", &[1, 2][..]),
        ("SETBIT active:2025-01-02 1 1", "now give 0 users", &[]),
        // The count is the same, and the user is another.
        ("SETBIT active:2025-01-02 1 1\nSETBIT active:2025-01-02 2 0\nSETBIT active:2025-01-02 3 0", "shrunk", &[2]),
    ] {
        let (server, job) = Job::over(&[&[1, 2], &[2, 3]], "");
        job.run_through("2025-01-02").success();
        server.exec(change);
        assert_eq!(explain(&job, "churned --ids").exits(2).says(cause).stdout, "");
        explain(&job, "churned --ids --force").says("may not be");
        assert_eq!(ids(&job, "churned --ids --force"), forced);
    }
}

#[test]
fn new_users_can_be_listed_after_their_keys_have_gone() {
    let (server, job) = Job::over(&[&[1], &[1, 2, 3], &[1, 3]], "");
    job.run_through("2025-01-03").success();
    server.delete("active:2025-01-0[12]");
    explain(&job, "new --date 2025-01-02").success().prints("have gone");
    assert_eq!(ids(&job, "new --date 2025-01-02 --ids"), [2, 3]);
    assert_eq!(ids(&job, "retention --cohort new -n 1 --date 2025-01-02 --ids"), [3]);
    server.delete("bitcohort:{app}:first*");
    explain(&job, "new --date 2025-01-02 --ids --force").exits(2).says("first days");
}

#[test]
fn a_figure_that_the_job_no_longer_asks_for_is_still_explained() {
    let (_server, job) = Job::over(&[&[1u64, 2][..]; 12], "[metrics]\nrolling = [3]");
    job.run_through("2025-01-12").success();
    job.edit("rolling = [3]", "rolling = []\nweek_start = \"sunday\"");
    assert_eq!(ids(&job, "active --period 3d --ids"), [1, 2]);
    explain(&job, "active --period week --date 2025-01-06").success().prints("from 2025-01-06 to 2025-01-12");
}

#[test]
fn ids_need_a_layout_that_fits_the_keys() {
    let (server, job) = Job::over(&[], "");
    server.set_bits("active:2025-01-01:2", [5]);
    job.edit("{date}\"", "{date}:{shard}\"\n# layout");
    job.run_through("2025-01-01").success();
    explain(&job, "active --ids").exits(2).says("shard_size");
    job.edit("# layout", "shard_size = 4");
    assert_eq!(explain(&job, "active --ids").exits(2).says("shard_size = 4").stdout, "");
    job.edit("shard_size = 4", "shard_size = 100");
    assert_eq!(ids(&job, "active --ids"), [205]);
}
