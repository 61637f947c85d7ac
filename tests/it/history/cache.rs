//! What is stored for speed: history's unions of days, and a machine's mirror of a bucket. Neither changes an answer.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use chrono::Days;

use super::{FEW_METRICS, files, history, with_history};
use crate::support::{Activity, Bucket, Fate, Job, Program, Server, day, night_after};

const DAYS: usize = 140;
const LAST: &str = "2025-05-20";
const STAFF: u64 = 3;
/// Nobody else has an id so high.
const RARE_USER: u64 = 70_000;

/// These bitmaps are too small to get unions unless they are asked for.
fn run(job: &Job) -> Program {
    job.command("run", &["--now", &night_after(day(LAST))]).env("BITCOHORT_UNIONS_FROM_BYTES", "0")
}

fn query(job: &Job, first: usize, last: usize) -> Program {
    let [first, last] = [first, last].map(|index| day("2025-01-01") + Days::new(index as u64));
    job.command("query", &[&format!("active[{first}..{last}]"), "--format=json", "--now", &night_after(day(LAST))])
}

#[track_caller]
fn assert_right(activity: &Activity, first: usize, last: usize, question: Program) {
    let users: BTreeSet<_> = activity.values().take(last + 1).skip(first).flatten().collect();
    let row = &question.run().success().json()[0];
    assert_eq!(row["users"], users.iter().filter(|user| ***user != STAFF).count(), "days {first} to {last}");
    assert_eq!(row["partial"], false);
}

fn bytes_in(folder: &Path) -> u64 {
    files(folder).iter().map(|file| file.metadata().unwrap().len()).sum()
}

fn flip_first_byte(file: &Path) {
    let mut bytes = fs::read(file).unwrap();
    bytes[0] ^= 1;
    fs::write(file, bytes).unwrap();
}

fn product(server: &Server, history: &str) -> (Activity, Job) {
    let activity = Activity::random(1, "2025-01-01", DAYS, 3000);
    activity.write(server);
    server.set_bits("staff", [STAFF]);
    (activity, Job::simple(server, "2025-01-01", &format!("exclude = 'staff'\n{FEW_METRICS}{history}")))
}

#[test]
fn unions_follow_late_and_forgotten_users_and_may_be_deleted_or_damaged() {
    let (server, mut random) = (Server::start(), fastrand::Rng::with_seed(2));
    let (mut activity, job) = product(&server, "");
    let job = with_history(job);
    let cache = job.folder().join("history/cache");
    let mut check = |activity: &Activity| {
        for (first, last) in [(0, DAYS - 1), (random.usize(..60), random.usize(70..DAYS)), (100, 130)] {
            assert_right(activity, first, last, query(&job, first, last));
        }
    };
    run(&job).run().success();
    let made = files(&cache);
    assert!(
        ["-4-days", "-16-days", "-64-days"].iter().all(|end| made.iter().any(|it| it.to_str().unwrap().contains(end)))
    );
    assert!(2 * bytes_in(&cache) <= bytes_in(&job.folder().join("history/packs")));
    check(&activity);
    run(&job).run().success();
    assert_eq!(files(&cache), made, "an unchanged union was made again");

    server.set_bits("active:2025-04-25", [RARE_USER]);
    activity.get_mut(&day("2025-04-25")).unwrap().insert(RARE_USER);
    let backfill = job.command("backfill", &["--from=2025-04-25", "--now", &night_after(day(LAST))]);
    backfill.env("BITCOHORT_UNIONS_FROM_BYTES", "0").run().success();
    check(&activity);
    let with_rare_user: Vec<_> = files(&cache).into_iter().filter(|file| !made.contains(file)).collect();
    assert!(!with_rare_user.is_empty());

    history(&job, "forget", &[&RARE_USER.to_string()]).run().success();
    activity.get_mut(&day("2025-04-25")).unwrap().remove(&RARE_USER);
    assert!(with_rare_user.iter().all(|file| !file.exists()), "a union still holds the forgotten user");
    check(&activity);

    files(&cache).iter().for_each(|file| flip_first_byte(file));
    query(&job, 0, DAYS - 1).run().success().says("cache/ folder");
    check(&activity);
    history(&job, "verify", &[]).run().success();

    // A power cut can leave a union cut short.
    let whole = bytes_in(&cache);
    files(&cache).iter().for_each(|file| fs::write(file, &fs::read(file).unwrap()[..100]).unwrap());
    check(&activity);
    run(&job).run().success();
    assert!(bytes_in(&cache) >= whole);
    query(&job, 0, DAYS - 1).run().success().never_shows("cache/ folder");

    fs::remove_dir_all(&cache).unwrap();
    check(&activity);
    run(&job).run().success();
    assert!(files(&cache).len() >= made.len() - 1);
    check(&activity);
}

#[test]
fn unions_that_cannot_be_stored_cost_a_warning_and_the_next_run_makes_them() {
    let server = Server::start();
    let (activity, job) = product(&server, "");
    let job = with_history(job);
    let cache = job.folder().join("history/cache");
    fs::create_dir_all(&cache).unwrap();
    // The first run's unions need a folder of this name.
    let obstacle = cache.join("0000000001");
    fs::write(&obstacle, "").unwrap();
    run(&job).run().success().says("long ranges of days may be slow");
    history(&job, "verify", &[]).run().success();
    assert_right(&activity, 0, DAYS - 1, query(&job, 0, DAYS - 1));

    fs::remove_file(obstacle).unwrap();
    run(&job).run().success().never_shows("may be slow");
    assert!(files(&cache).iter().any(|file| file.to_str().unwrap().contains("-64-days")));
    assert_right(&activity, 0, DAYS - 1, query(&job, 0, DAYS - 1));
}

/// It shares the server of the other tests of a bucket.
pub fn a_repeated_question_asks_the_bucket_only_what_is_new(bucket: &Bucket) {
    let server = Server::start();
    let (mut activity, job) = product(&server, "[history]\nurl = 's3://data/mirrored'");
    server.set_bits("active:2025-05-20", [RARE_USER]);
    activity.get_mut(&day(LAST)).unwrap().insert(RARE_USER);
    bucket.heal();
    bucket.serving(run(&job)).run().success();
    let mirror = job.folder().join("mirror");
    let mirrored = |program: Program, bytes: &str| {
        bucket.serving(program).env("BITCOHORT_CACHE_DIR", &mirror).env("BITCOHORT_CACHE_BYTES", bytes)
    };
    let requests_of_a_question = |activity: &Activity, bytes: &str| {
        bucket.heal();
        assert_right(activity, 100, DAYS - 1, mirrored(query(&job, 100, DAYS - 1), bytes));
        bucket.requests().len()
    };
    let first = requests_of_a_question(&activity, "9000000");
    assert!(first > 40);
    assert_eq!(requests_of_a_question(&activity, "9000000"), 1);

    // The mirror could answer alone, but the bucket has the last word.
    bucket.rule(|_, _| Fate::Cut);
    let unconfirmed = mirrored(query(&job, 100, DAYS - 1), "9000000").env("BITCOHORT_RETRY_MS", "0").run();
    assert_eq!(unconfirmed.exits(1).stdout, "");

    files(&mirror).iter().for_each(|file| fs::write(file, vec![7; 100_000]).unwrap());
    assert_eq!(requests_of_a_question(&activity, "9000000"), first);

    // Another machine forgets a user, and this one finds out with its next question.
    let of_last_day = || files(&mirror).into_iter().find(|file| file.to_str().unwrap().contains(LAST)).unwrap();
    let with_rare_user = of_last_day();
    let elsewhere = job.folder().join("elsewhere");
    let forget = |id: u64| bucket.serving(history(&job, "forget", &[&id.to_string()]));
    forget(RARE_USER).env("BITCOHORT_CACHE_DIR", elsewhere).run().success();
    activity.get_mut(&day(LAST)).unwrap().remove(&RARE_USER);
    assert!(requests_of_a_question(&activity, "9000000") < first / 2);
    assert!(!with_rare_user.exists());

    requests_of_a_question(&activity, "200000");
    assert!(files(&mirror).iter().map(|file| 512 * file.metadata().unwrap().blocks()).sum::<u64>() <= 200_000);
    forget(RARE_USER + 1).env("BITCOHORT_CACHE_DIR", &mirror).run().success();
    assert!(files(&mirror).is_empty());
}
