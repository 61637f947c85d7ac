use super::{Checked, days_ago, expire, recent};
use crate::support::{Job, Layout, Server};

fn job(server: &Server, days: i64, rest: &str) -> Job {
    Job::simple(server, &days_ago(days).to_string(), rest)
}

fn sharded_job(server: &Server, days: i64, rest: &str) -> Job {
    let job = job(server, days, rest);
    job.edit("{date}", "{date}:{shard}");
    job
}

fn sharded_server(days: usize) -> Server {
    let server = Server::start();
    recent(days).write_as(&server, "active:{date}:{shard}", Layout::Modulo { shards: 3 });
    server
}

#[test]
fn a_sound_job_is_told_what_it_will_read_and_keep_and_nothing_is_written() {
    let (server, activity) = (Server::start(), recent(10));
    activity.write(&server);
    expire(&server, &activity, "active:%Y-%m-%d", 90);
    let (job, before) = (job(&server, 10, ""), server.snapshot("*"));
    let dry_run = job.command("run", &["--dry-run", "--format", "json"]).run().json();
    Checked::run(&job, &["--recount"], 0)
        .has_no_warning()
        .finds("ok reads", &[&format!("{} B from {} keys", dry_run["bytes"], dry_run["keys"])])
        .finds("ok keeps", &["of first days", "bitcohort:{app}:"])
        .finds("ok TTL", &["about 90 days", "need 66"])
        .finds("note recount", &["Run the job first"]);
    job.command("check", &[]).run().success().prints("ok       keys: 11 keys").prints("0 problems, 0 warnings");
    assert_eq!(server.snapshot("*"), before);
}

#[test]
fn missing_days_are_named_with_advice_that_fits_where_they_are() {
    let server = Server::start();
    recent(10).write(&server);
    for days in [6, 5, 1, 0] {
        server.delete(&format!("active:{}", days_ago(days)));
    }
    let gap = format!("{} to {}", days_ago(6), days_ago(5));
    Checked::run(&job(&server, 12, ""), &[], 0)
        .finds("warning missing days", &["2 days", &format!("since = \"{}\"", days_ago(10))])
        .finds("warning missing days", &[&gap, "missing_day = \"zero\""])
        .finds("warning missing days", &[&days_ago(1).to_string(), "writer still runs"]);
    Checked::run(&job(&server, 10, "missing_day = \"zero\""), &[], 0).finds("note missing days", &[&gap]);
}

#[test]
fn expiry_of_days_already_read_is_no_finding_but_a_hole_in_them_is() {
    let server = Server::start();
    recent(10).write(&server);
    let job = job(&server, 10, "");
    job.command("run", &[]).run().success();
    server.delete(&format!("active:{}", days_ago(10)));
    Checked::run(&job, &[], 0).has_no_warning();
    server.delete(&format!("active:{}", days_ago(5)));
    Checked::run(&job, &[], 0).finds("warning missing days", &[&days_ago(5).to_string(), "eviction"]);
}

#[test]
fn a_template_that_matches_nothing_is_named() {
    let server = Server::start();
    Checked::run(&job(&server, 3, ""), &[], 2).finds("problem keys", &["source.key", "bitcohort init"]);
    recent(3).write(&server);
    Checked::run(&job(&server, 3, "exclude = \"staff\"\n[segments]\nios = \"ios:{date}\""), &[], 0)
        .finds("warning keys", &["source.exclude", "\"staff\""])
        .finds("warning keys", &["segments.ios"]);
}

#[test]
fn missing_shards_are_named() {
    let server = sharded_server(5);
    Checked::run(&sharded_job(&server, 5, "shards = 3"), &[], 0).has_no_warning();
    server.delete(&format!("active:{}:1", days_ago(2)));
    let hole = format!("shard 1 on {}", days_ago(2));
    for shards in ["", "shards = 3"] {
        Checked::run(&sharded_job(&server, 5, shards), &[], 0).finds("warning missing shards", &[&hole]);
    }
    Checked::run(&sharded_job(&server, 5, "shards = 4\nmissing_shard = \"unknown\""), &[], 2)
        .finds("problem missing shards", &["from shard 3 on", "every day unknown"]);
}

#[test]
fn keys_beyond_the_declared_shards_are_found_however_far() {
    let server = sharded_server(3);
    server.set_bits(&format!("active:{}:977", days_ago(2)), [1]);
    Checked::run(&sharded_job(&server, 3, "shards = 3"), &[], 2).finds("problem shards", &[":977\"", "shards = 978"]);
}

#[test]
fn keys_that_are_not_bitmaps_are_named_with_what_they_hold() {
    let server = Server::start();
    recent(3).write(&server);
    let key = format!("active:{}", days_ago(2));
    for (command, holds) in [("SADD", "a set"), ("PFADD", "a HyperLogLog")] {
        server.exec(&format!("DEL {key}\n{command} {key} 1"));
        Checked::run(&job(&server, 3, ""), &[], 2).finds("problem type", &[&key, holds]);
    }
    server.exec("FLUSHALL");
    (0..=3).for_each(|days| server.exec(&format!("INCRBY active:{} 4711", days_ago(days))));
    Checked::run(&job(&server, 3, ""), &[], 0).finds("warning type", &["a counter"]);
}

#[test]
fn a_ttl_that_is_too_short_or_absent_is_found() {
    let (server, activity) = (Server::start(), recent(5));
    activity.write(&server);
    let job = job(&server, 5, "");
    Checked::run(&job, &[], 0).finds("note no TTL", &["no key expires", "66 days"]);
    expire(&server, &activity, "active:%Y-%m-%d", 30);
    server.exec(&format!("PERSIST active:{}", days_ago(4)));
    Checked::run(&job, &[], 0)
        .finds("warning TTL", &["about 30 days", "active (30d) needs a TTL of 33 days", "EXPIRE key 5702400"])
        .finds("warning no TTL", &[&format!("active:{}", days_ago(4))]);
    server.exec(&format!("FLUSHALL\nSETBIT active:{0} 1 1\nEXPIRE active:{0} 90", days_ago(0)));
    Checked::run(&job, &[], 2).finds("problem TTL", &["EXPIRE takes seconds"]);
}

#[test]
fn a_huge_key_is_called_sparse_only_if_it_is() {
    let server = Server::start();
    recent(3).write(&server);
    let key = format!("active:{}", days_ago(2));
    server.exec(&format!("DEL {key}\nSETBIT {key} 7 1\nSETBIT {key} 160000000 1"));
    Checked::run(&job(&server, 3, ""), &[], 0).finds("warning sparse key", &[&key, "20.0 MB for 2 users", "mapped"]);
    assert!(server.calls("bitcount") > 70, "the key was not counted in ranges");
    server.exec(&format!("BITOP NOT {key} {key}"));
    Checked::run(&job(&server, 3, ""), &[], 0).finds("warning large key", &[&key, "shard_size"]);
}

#[test]
fn keys_for_tomorrow_give_a_wrong_time_zone_away() {
    let server = Server::start();
    recent(3).write(&server);
    let job = job(&server, 3, "");
    let tomorrow = days_ago(-1);
    server.set_bits(&format!("active:{tomorrow}"), [1]);
    Checked::run(&job, &[], 0).finds("warning timezone", &[&tomorrow.to_string()]);
}

#[test]
fn a_change_that_would_stop_a_run_is_a_problem() {
    let server = Server::start();
    recent(4).write(&server);
    job(&server, 3, "").command("run", &[]).run().success();
    Checked::run(&job(&server, 4, ""), &[], 2).finds("problem run", &["--accept-change"]);
}

#[test]
fn a_recount_agrees_with_a_run_and_notices_what_changed_since() {
    let server = sharded_server(6);
    server.set_bits(&format!("active:{}:0", days_ago(6)), [3_000_000]);
    let job = sharded_job(&server, 6, "");
    job.command("run", &[]).run().success();
    Checked::run(&job, &[], 0);
    assert_eq!(server.calls("bitcount"), 0);
    Checked::run(&job, &["--recount=99"], 0).finds("ok recount", &[&days_ago(6).to_string()]).has_no_warning();
    assert!(server.calls("bitcount") > 18);

    server.set_bits(&format!("active:{}:0", days_ago(5)), [999]);
    server.set_bits(&format!("active:{}:0", days_ago(1)), [999]);
    server.delete(&format!("active:{}:2", days_ago(4)));
    Checked::run(&job, &["--recount=99"], 2)
        .finds("problem recount", &[&format!("--from {}", days_ago(5))])
        .finds("warning recount", &[&format!("--from {} --force", days_ago(4))])
        .finds("note recount", &[&days_ago(1).to_string(), "provisional"]);
}

#[test]
fn a_recount_takes_unions_and_exclusions_as_a_run_does() {
    let server = Server::start();
    recent(3).write(&server);
    (0..=3)
        .for_each(|days| server.set_bits(&format!("web:{}", days_ago(days)), (0..400).step_by(3).chain([2_500_000])));
    server.set_bits("staff", 0..50);
    let job = job(&server, 3, "exclude = \"staff\"");
    job.edit("\"active:{date}\"", "[\"active:{date}\", \"web:{date}\"]");
    job.command("run", &[]).run().success();
    Checked::run(&job, &["--recount"], 0).finds("ok recount", &[&days_ago(3).to_string()]).has_no_warning();
    server.exec(&format!("HINCRBY bitcohort:{{app}}:{} active:day -1", days_ago(3)));
    Checked::run(&job, &["--recount"], 2).finds("problem recount", &[&days_ago(3).to_string()]);
}

#[test]
fn results_that_have_gone_are_noticed() {
    let (server, job) = Job::over(&[&[1], &[1], &[1], &[1], &[1]], "");
    job.run_through("2025-01-04").success();
    let check = || Checked::run(&job, &["--now", "2025-01-05T02:30:00Z"], 0);
    check().has_no_warning().finds("ok results", &["4 days published"]);
    server.delete("bitcohort:{app}:2025-01-01");
    check().finds("warning results", &["1 day", "2025-01-01", "backup"]);
    server.delete("bitcohort:*");
    check().finds("note results", &["nothing is published", "results have gone"]);
}

#[test]
fn the_ttl_needed_does_not_depend_on_the_order_of_segments() {
    let (server, activity) = (Server::start(), recent(3));
    activity.write(&server);
    expire(&server, &activity, "active:%Y-%m-%d", 200);
    let metrics = "[metrics.retention]\ncohorts = ['new']\nday = [90]\n[segments]";
    for (segments, days) in [("a = 'a'", 65), ("a = 'a'\nb = 'b:{date}'", 94), ("a = 'a:{date}'\nb = 'b'", 94)] {
        Checked::run(&job(&server, 3, &format!("{metrics}\n{segments}")), &[], 0)
            .finds("ok TTL", &[&format!("need {days}")]);
    }
}
