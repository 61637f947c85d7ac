//! History on a real S3 server, which fails, hangs and is raced for.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::channel;

use super::{FEW_METRICS, history};
use crate::support::{Activity, Bucket, Fate, Job, Layout, Program, Rows, Server, day, night_after};

/// Starting the server takes 20 seconds, so these share one.
#[test]
fn a_bucket_bears_outages_and_races_in_few_requests() {
    let bucket = Bucket::start();
    a_server_that_is_away_slow_or_unwilling_ends_the_run(&bucket);
    a_run_that_lost_its_lease_replaces_nothing(&bucket);
    requests_do_not_grow_with_shards_and_hardly_with_age(&bucket);
    a_long_outage_and_a_timeout_are_outlasted(&bucket);
    a_server_without_bulk_delete_is_tidied(&bucket);
    a_refused_delete_does_not_stop_publishing(&bucket);
    check_finds_a_bucket_that_cannot_be_changed(&bucket);
    super::cache::a_repeated_question_asks_the_bucket_only_what_is_new(&bucket);
}

/// A job that has run through the 4th, and whose final days' keys have gone.
struct Scene<'a> {
    bucket: &'a Bucket,
    server: Server,
    job: Job,
}

impl<'a> Scene<'a> {
    fn new(bucket: &'a Bucket, prefix: &str) -> Self {
        let table = format!("{FEW_METRICS}[history]\nurl = 's3://data/{prefix}'");
        let (server, job) = Job::over(&[&[1, 2], &[3], &[1, 4], &[5], &[2, 6]], &table);
        let scene = Self { bucket, server, job };
        bucket.heal();
        scene.run("2025-01-04").run().success();
        scene.server.delete("active:2025-01-0[12]");
        bucket.heal();
        scene
    }

    fn run(&self, through: &str) -> Program {
        self.bucket.serving(self.job.command("run", &["--now", &night_after(day(through))]))
    }

    /// Shows that history alone gives every figure.
    fn converges(&self) -> Rows {
        self.bucket.heal();
        self.run("2025-01-05").run().success().never_shows("damaged");
        let published = self.job.figures();
        self.server.exec("FLUSHALL");
        self.bucket.serving(history(&self.job, "restore", &[])).run().success();
        self.job.figures().assert_same(&published);
        self.bucket.serving(history(&self.job, "verify", &[])).run().success().prints("5 bitmaps");
        published
    }
}

#[test]
fn any_request_may_be_a_runs_last() {
    let bucket = &Bucket::start();
    let clean = Scene::new(bucket, "clean");
    clean.run("2025-01-05").run().success().never_shows("a-secret-for-tests");
    let (requests, expected) = (bucket.requests().len(), clean.converges());
    expected.assert(&["active 3d 2025-01-03: 4", "new day 2025-01-05: 1 provisional"]);
    for nth in 0..requests {
        let scene = Scene::new(bucket, &format!("fails-{nth}"));
        // The request is lost, or it takes effect and the run never hears.
        let fate = if nth % 2 == 0 { Fate::Refuse("500 Internal Server Error") } else { Fate::LoseReply };
        bucket.rule(move |number, _| {
            [Fate::Pass, fate, Fate::Cut][usize::from(number >= nth) + usize::from(number > nth)]
        });
        let ended = scene.run("2025-01-05").env("BITCOHORT_RETRY_MS", "0").run().says("the history at s3://data/");
        // A run that fails only to delete what it has replaced has done its work.
        if ended.stderr.contains("Nothing is lost") {
            ended.success();
            scene.job.figures().assert_same(&expected);
        } else {
            ended.exits(1);
        }
        for row in scene.job.figures().iter().filter(|row| row.status == "final") {
            assert_eq!(Some(row), expected.get(&row.name()), "request {nth}");
        }
        scene.converges().assert_same(&expected);
        // Five days, a month's figures, first days, and two catalogs.
        assert_eq!(bucket.objects(&format!("fails-{nth}")).len(), 5 + 2 + 2, "request {nth}");
    }
}

fn a_server_that_is_away_slow_or_unwilling_ends_the_run(bucket: &Bucket) {
    let scene = Scene::new(bucket, "away");
    let before = scene.job.figures();
    bucket.rule(|_, line| if line.starts_with("PUT") { Fate::Hang } else { Fate::Pass });
    scene.run("2025-01-05").env("BITCOHORT_RETRY_MS", "0").env("BITCOHORT_TIMEOUT_MS", "700").run().exits(1);
    // On a busy machine Redis too may miss so short a timeout, which leaves the lease to expire.
    scene.server.exec("DEL bitcohort:{app}:lease");
    bucket.heal();
    scene.run("2025-01-05").env("AWS_SECRET_ACCESS_KEY", "a-wrong-secret").run().exits(2).never_shows("a-wrong-secret");
    scene.job.figures().assert_same(&before);
    bucket.rule(|number, _| if number % 5 == 0 { Fate::Refuse("503 Slow Down") } else { Fate::Pass });
    scene.run("2025-01-05").run().success();

    bucket.truncate("away", "2025-01-03");
    bucket.heal();
    bucket.serving(history(&scene.job, "verify", &[])).run().exits(3).says("2025-01-03");
}

fn a_long_outage_and_a_timeout_are_outlasted(bucket: &Bucket) {
    let scene = Scene::new(bucket, "outage");
    // The client's own limit is ten retries.
    bucket.rule(|number, _| if number < 12 { Fate::Refuse("503 Slow Down") } else { Fate::Pass });
    scene.run("2025-01-05").env("BITCOHORT_RETRY_MS", "100000").run().success();

    let server_gave_up = Fate::Answer("400 Bad Request\n<Error><Code>RequestTimeout</Code></Error>");
    for (at, (method, fate)) in [("GET", Fate::Hang), ("PUT", server_gave_up)].into_iter().enumerate() {
        let (scene, has_failed) = (Scene::new(bucket, &format!("timeout-{at}")), AtomicBool::new(false));
        bucket.rule(move |_, line| {
            if line.starts_with(method) && !has_failed.swap(true, Ordering::Relaxed) { fate } else { Fate::Pass }
        });
        // As by default, one timeout takes longer than the time allowed for retries.
        scene.run("2025-01-05").env("BITCOHORT_RETRY_MS", "3000").env("BITCOHORT_TIMEOUT_MS", "1000").run().success();
    }
}

fn a_server_without_bulk_delete_is_tidied(bucket: &Bucket) {
    let scene = Scene::new(bucket, "plain");
    bucket.rule(|_, line| if line.starts_with("POST") { Fate::Refuse("405 Method Not Allowed") } else { Fate::Pass });
    scene.run("2025-01-05").run().success();
    assert_eq!(bucket.objects("plain").len(), 5 + 2 + 2);
}

fn a_refused_delete_does_not_stop_publishing(bucket: &Bucket) {
    let scene = Scene::new(bucket, "undeletable");
    bucket.rule(|_, line| if line.starts_with("DELETE") { Fate::Refuse("403 Forbidden") } else { Fate::Pass });
    for _ in 0..2 {
        scene.run("2025-01-05").run().success().says("cannot delete from the history");
        scene.job.figures().assert(&["active day 2025-01-05: 2 provisional"]);
    }
    scene.converges();
    assert_eq!(bucket.objects("undeletable").len(), 5 + 2 + 2);
}

fn check_finds_a_bucket_that_cannot_be_changed(bucket: &Bucket) {
    let scene = Scene::new(bucket, "checked");
    let before = bucket.objects("checked");
    let check = || bucket.serving(scene.job.command("check", &["--now", &night_after(day("2025-01-04"))])).run();
    check().success();
    assert_eq!(bucket.objects("checked"), before);
    for (method, complaint) in [("PUT", "cannot write the history"), ("DELETE", "cannot delete from the history")] {
        bucket.rule(move |_, line| if line.starts_with(method) { Fate::Refuse("403 Forbidden") } else { Fate::Pass });
        check().exits(2).prints(complaint);
        assert_eq!(bucket.objects("checked"), before, "{method}");
    }
}

fn a_run_that_lost_its_lease_replaces_nothing(bucket: &Bucket) {
    for (at, held) in [".claim", "/2025-01-05", ".json", "DELETE"].into_iter().enumerate() {
        let scene = Scene::new(bucket, &format!("race-{at}"));
        let ((arrive, arrived), (release, released)) = (channel(), channel::<()>());
        let released = Mutex::new(released);
        bucket.rule(move |_, line| {
            if line.contains(held) && !line.starts_with("GET") {
                _ = arrive.send(());
                _ = released.lock().unwrap().recv();
            }
            Fate::Pass
        });
        let stale = scene.run("2025-01-05").spawn();
        // A catalog is put twice at once.
        assert!(arrived.iter().take(if held == ".json" { 2 } else { 1 }).count() > 0);
        bucket.heal();
        scene.server.exec("DEL bitcohort:{app}:lease\nSETBIT active:2025-01-03 9 1");
        scene.run("2025-01-05").run().success();
        drop(release);
        assert_ne!(stale.wait().code, 0, "{held}");
        scene.server.delete("active:2025-01-03");
        // A run that was only deleting had made the 3rd final by right, before its last user came.
        assert_eq!(scene.converges().users("active 3d 2025-01-05"), if held == "DELETE" { 5 } else { 6 }, "{held}");
        assert_eq!(bucket.objects(&format!("race-{at}")).len(), 5 + 2 + 2, "{held}");
    }
}

fn requests_do_not_grow_with_shards_and_hardly_with_age(bucket: &Bucket) {
    let requests = |shards: u64, since: &str| {
        let (server, users) = (Server::start(), Vec::from_iter((0..shards).map(|shard| 1000 * shard)));
        let days = (day("2025-03-20") - day(since)).num_days() as usize + 1;
        Activity::of(since, &vec![&users[..]; days]).write_as(
            &server,
            "on:{date}:{shard}",
            Layout::Range { shard_size: 1000 },
        );
        let table = format!("{FEW_METRICS}[history]\nurl = 's3://data/{shards}-{days}'");
        let job = Job::on(
            &server,
            &format!("name = 'app'\nsince = {since}\n[source]\nkey = 'on:{{date}}:{{shard}}'\n{table}"),
        );
        for night in ["2025-03-19", "2025-03-20"] {
            bucket.heal();
            bucket.serving(job.command("run", &["--now", &night_after(day(night))])).run().success();
        }
        job.figures().assert(&[&format!("active 3d 2025-03-18: {shards}")]);
        bucket.requests().len()
    };
    let young = requests(1, "2025-03-10");
    assert_eq!(requests(300, "2025-03-10"), young);
    // While their keys live, each doubling of a job's age adds one final day to read again: here three, of six requests.
    assert!(requests(1, "2025-01-01") <= young + 3 * 6);
}
