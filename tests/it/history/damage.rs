//! Objects that are cut short, altered or missing.

use std::fs;
use std::path::Path;

use super::{files, history, object, over};
use crate::support::{Job, Server};

/// Each spoils a file in its own way. The first bytes of a day's are a block, and the last are its record.
const HARMS: [fn(&Path); 4] = [
    |path| fs::remove_file(path).unwrap(),
    |path| fs::write(path, &fs::read(path).unwrap()[..20]).unwrap(),
    |path| flip(path, |_| 17),
    |path| flip(path, |len| len - 5),
];

fn flip(path: &Path, at: fn(usize) -> usize) {
    let mut bytes = fs::read(path).unwrap();
    let at = at(bytes.len());
    bytes[at] ^= 1;
    fs::write(path, bytes).unwrap();
}

/// Each harm to a short bitmap and to a long one, which is read another way: with the id of its last user.
fn cases() -> impl Iterator<Item = (fn(&Path), u64)> {
    HARMS.into_iter().flat_map(|harm| [(harm, 2), (harm, 700_000)])
}

/// Has run through the 6th, so the 4th is sealed and the next night reads it.
fn scene(last_user: u64) -> (Server, Job) {
    let (server, job) = over(&[&[1], &[1], &[1], &[1, last_user], &[1], &[1], &[1]]);
    job.edit("rolling = [3]", "rolling = [4]");
    job.run_through("2025-01-06").success();
    (server, job)
}

#[test]
fn a_damaged_day_is_copied_again_while_its_keys_live() {
    for (harm, last_user) in cases() {
        let (_server, job) = scene(last_user);
        harm(&object(&job, "2025-01-04"));
        history(&job, "verify", &[]).run().exits(3).says("2025-01-04");
        job.run_through("2025-01-07").success().says("damaged or missing");
        job.figures().assert(&["active 4d 2025-01-07: 2 provisional"]);
        history(&job, "verify", &[]).run().success();
    }
}

#[test]
fn without_its_keys_it_is_unknown_until_the_object_is_put_back() {
    for (harm, last_user) in cases() {
        let (server, job) = scene(last_user);
        let path = object(&job, "2025-01-04");
        let backup = fs::read(&path).unwrap();
        harm(&path);
        server.delete("active:2025-01-04");
        job.run_through("2025-01-07").success().says("source.key 2025-01-04 is unknown");
        job.figures().assert(&["active day 2025-01-04: 2", "active 4d 2025-01-07: 1 partial provisional"]);
        let listed =
            job.command("explain", &["active", "--date", "2025-01-04", "--ids"]).run().says("damaged or missing");
        assert!(listed.code != 0 && listed.stdout.is_empty(), "{listed}");

        fs::write(&path, backup).unwrap();
        job.run_through("2025-01-07").success();
        job.figures().assert(&["active 4d 2025-01-07: 2 provisional"]);
    }
}

#[test]
fn verify_notices_harm_to_any_object_and_a_backfill_mends_it() {
    let (_server, job) = scene(2);
    let (folder, before) = (job.folder().join("history"), job.figures());
    for (at, harm) in (0..files(&folder).len()).zip(HARMS.iter().cycle()) {
        let path = &files(&folder)[at];
        harm(path);
        assert_eq!(history(&job, "verify", &[]).run().code, 3, "{path:?}");
        job.backfill_through("2025-01-06", &["--from", "2025-01-01"]).success();
        history(&job, "verify", &[]).run().success();
    }
    job.figures().assert_same(&before);
}

#[test]
fn packs_without_a_catalog_are_left_alone() {
    let (_server, job) = scene(2);
    fs::remove_dir_all(job.folder().join("history/catalog")).unwrap();
    let before = files(&job.folder().join("history"));
    job.run_through("2025-01-07").exits(2).says("Restore its catalog/ folder");
    assert_eq!(files(&job.folder().join("history")), before);
}
