//! Readers beside a run, which deletes the objects that it has replaced.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use super::{append, history, over};
use crate::support::{Bucket, Fate, Job, Program, Server, cases};

const NOW: &str = "--now=2025-01-04T02:30:00Z";

/// Each run replaces the copy of the undated `plan` and `paying`.
fn scene() -> (Server, Job) {
    let (server, job) = over(&[&[1, 2, 3], &[2, 3, 4], &[1, 4, 5]]);
    append(&job, "[dimensions]\nplan = 'plan:{value}'\n[segments]\npaying = 'plan:pro'\n");
    server.set_bits("plan:pro", [1, 4]);
    (server, job)
}

fn readers(job: &Job) -> Vec<Program> {
    vec![
        job.command("report", &["--by=plan", "--format=csv", NOW]),
        job.command("query", &["seen and plan=pro", "--ids", "--format=json", NOW]),
        job.command("explain", &["new", "--segment=paying", "--date=2025-01-01", "--ids", NOW]),
        history(job, "verify", &[]),
        history(job, "list", &[]),
        job.command("report", &["--format=csv", NOW]),
    ]
}

#[test]
fn a_reader_whose_history_is_replaced_under_it_prints_its_answer_once() {
    let (bucket, (_server, job)) = (Arc::new(Bucket::start()), scene());
    job.edit("url = \"history\"", "url = 's3://data/app'");
    let job = Arc::new(job);
    bucket.serving(job.command("run", &[NOW])).run().success();
    let is_undated_pack = |request: &str| request.starts_with("GET") && request.contains("undated");
    for reader in 0..5 {
        let read = || bucket.serving(readers(&job).remove(reader)).run().success().stdout;
        bucket.heal();
        let expected = read();
        // A run is put before each read of the pack that runs replace.
        let reads = bucket.requests().iter().filter(|request| is_undated_pack(request)).count();
        assert!(reads > 0 && !expected.is_empty(), "reader {reader}");
        for interrupted in [0, reads - 1] {
            let (writer, seen) = ((Arc::downgrade(&bucket), job.clone()), Arc::new(AtomicUsize::new(0)));
            let counted = seen.clone();
            bucket.rule(move |_, request| {
                if is_undated_pack(request) && counted.fetch_add(1, SeqCst) == interrupted {
                    writer.0.upgrade().unwrap().serving(writer.1.command("run", &[NOW])).run().success();
                }
                Fate::Pass
            });
            assert_eq!(read(), expected, "reader {reader}, at read {interrupted}");
            assert!(seen.load(SeqCst) > reads, "the run took place");
        }
    }
}

#[test]
fn readers_beside_back_to_back_runs_neither_fail_nor_see_damage() {
    let (_server, job) = scene();
    job.command("run", &[NOW]).run().success();
    let read_all = || {
        let outcomes = readers(&job).into_iter().map(|reader| reader.run().success().never_shows("damaged"));
        Vec::from_iter(outcomes.map(|outcome| outcome.stdout))
    };
    let (expected, is_done) = (read_all(), AtomicBool::new(false));
    thread::scope(|scope| {
        let reading = scope.spawn(|| (0..cases(8)).for_each(|_| assert_eq!(read_all(), expected)));
        scope.spawn(|| {
            while !is_done.load(SeqCst) {
                job.command("run", &[NOW]).run().success();
            }
        });
        let read = reading.join();
        is_done.store(true, SeqCst);
        read.unwrap();
    });
}
