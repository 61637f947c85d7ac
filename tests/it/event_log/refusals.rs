//! What `import` refuses, and that it then writes nothing.

use super::{bits, import, importing};
use crate::support::{Job, Server};

const GOOD: &str = "user,time\n1,2025-01-01\n2,2025-01-02\n";

#[test]
fn a_bad_row_in_any_file_stops_it_with_its_line_unless_skipped() {
    let server = Server::start();
    let job = Job::simple(&server, "2025-01-01", "");
    let second = job.file("second.csv", "user,time\n3,2025-01-01\n4,yesterday\nbob,2025-01-01\n");
    importing(&job, GOOD).args(&[&second]).run().exits(2).says("second.csv, line 3").says("--skip-bad-rows");
    job.command("import", &["-"]).stdin(format!("{GOOD}3,")).run().exits(2).says("standard input, line 4");
    importing(&job, GOOD).args(&["absent.csv"]).run().exits(2).says("cannot read absent.csv");
    assert!(server.keys("*").is_empty());
    let skipped = importing(&job, GOOD).args(&[&second, "--skip-bad-rows"]).run().success();
    skipped.says("left out 2 bad rows").says("second.csv, line 4").prints("bad rows      2");
    assert_eq!(bits(&server, "active:2025-01-01"), [1, 3]);
}

#[test]
fn a_parquet_file_that_its_library_panics_on_is_only_damaged() {
    let server = Server::start();
    let (job, mut bytes) = (Job::simple(&server, "2025-01-01", ""), *include_bytes!("../../logs/events.parquet"));
    bytes[12] = 102;
    job.command("import", &[&job.file("events.parquet", bytes)])
        .run()
        .exits(2)
        .says("is damaged")
        .never_shows("panick");
}

#[test]
fn a_log_with_no_usable_row_is_an_error() {
    let server = Server::start();
    let job = Job::simple(&server, "2025-01-01", "");
    import(&job, "user,time\n,2025-01-01").exits(2).says("every id is blank");
    importing(&job, "user,time\nbob,2025-01-01").args(&["--skip-bad-rows"]).run().exits(2).says("ids = \"mapped\"");
}

#[test]
fn an_ambiguous_date_needs_the_flag_that_settles_it() {
    let server = Server::start();
    let (job, log) = (Job::simple(&server, "2025-01-01", ""), "user;date\n1;01/02/2025");
    import(&job, log).exits(2).says("--day-first or --month-first");
    importing(&job, log).args(&["--day-first"]).run().success();
    assert_eq!(server.keys("active:*"), ["active:2025-02-01"]);
    importing(&job, log).args(&["--month-first"]).run().success();
    assert_eq!(bits(&server, "active:2025-01-02"), [1]);
}

#[test]
fn ids_that_would_inflate_keys_are_refused_with_advice() {
    let server = Server::start();
    let job = Job::simple(&server, "2025-01-01", "");
    for id in ["268435456", "1323802873036800000", "ann@example.com"] {
        import(&job, &format!("{GOOD}{id},2025-01-01")).exits(2).says("line 4").says("ids = \"mapped\"");
    }
    job.edit("{date}\"", "{date}:{shard}\"");
    import(&job, GOOD).exits(2).says("set shard_size");
    job.edit("[source]", "[source]\nshard_size = 8388608");
    let mut random = fastrand::Rng::with_seed(6);
    let snowflakes: String = (0..1000).map(|_| format!("{},2025-01-01\n", random.u64(1 << 60..1 << 61))).collect();
    import(&job, &format!("{GOOD}{snowflakes}")).exits(2).says("far apart").says("ids = \"mapped\"");
    job.edit("[source]", "[source]\nshards = 2");
    import(&job, &format!("{GOOD}16777216,2025-01-01")).exits(2).says("raise source.shards");
    assert!(server.keys("*").is_empty());
}

#[test]
fn a_key_that_is_not_a_bitmap_is_left_alone_and_so_are_the_others() {
    let server = Server::start();
    let job = Job::simple(&server, "2025-01-01", "");
    for (command, found) in [("SADD", "holds a set"), ("PFADD", "HyperLogLog")] {
        server.exec(&format!("FLUSHALL\n{command} active:2025-01-02 5"));
        let before = server.snapshot("*");
        import(&job, GOOD).exits(2).says("active:2025-01-02").says(found);
        assert_eq!(server.snapshot("*"), before);
    }
}

#[test]
fn a_full_or_absent_server_is_worth_another_try() {
    let mut server = Server::start_with(&["--maxmemory", "1"]);
    for ids in ["integer", "mapped"] {
        import(&Job::simple(&server, "2025-01-01", &format!("ids = '{ids}'")), GOOD).exits(1).says("OOM");
    }
    assert!(server.keys("*").is_empty());
    server.stop();
    import(&Job::simple(&server, "2025-01-01", ""), GOOD).exits(1);
}
