//! `init` and `check` on servers that are clustered, locked down, full or away.

use super::{Checked, assert_reports, days_ago, init, recent};
use crate::support::{Authority, Cluster, Job, Layout, Server, Watched};

fn job_as_user(server: &Server, rules: &str, rest: &str) -> Job {
    server.exec(&format!("ACL SETUSER job reset on >pw {rules}"));
    let job = Job::simple(server, &days_ago(3).to_string(), rest);
    job.edit("://", "://job:pw@");
    job
}

#[test]
fn a_cluster_goes_from_init_to_a_recount() {
    let (cluster, activity) = (Cluster::start(), recent(8));
    cluster.set(activity.bitmaps("dau:%Y%m%d:{shard}", Layout::Modulo { shards: 4 }));
    let printed = init(&cluster.seed().url(), &[]).success().prints("\ncluster = true").prints("# shards = 4");
    let job = assert_reports(&printed, &activity);
    Checked::run(&job, &["--recount"], 0).finds("ok keys", &["36 keys"]).finds("ok recount", &[]).has_no_warning();

    cluster.node_of("bitcohort:{app}:meta").exec("CONFIG SET maxmemory 1gb\nCONFIG SET maxmemory-policy allkeys-lfu");
    job.edit("# shards = 4", "shards = 3");
    Checked::run(&job, &[], 2).finds("warning eviction", &["allkeys-lfu"]).finds("problem shards", &["and 8 more"]);
}

#[test]
fn the_job_connects_as_init_did() {
    let (watched, activity) = (Watched::start(""), recent(3));
    activity.write(&watched.primary);
    assert_reports(&init(&watched.sentinel.url(), &["--sentinel", "main"]).success(), &activity);

    let authority = Authority::new();
    let (server, url) = authority.server(&[]);
    activity.write(&server);
    let [ca, certificate, key] = ["ca.crt", "leaf.crt", "leaf.key"].map(|name| authority.file(name));
    let printed = init(&url, &["--ca-file", &ca, "--cert-file", &certificate, "--key-file", &key]).success();
    assert_reports(&printed, &activity);
}

#[test]
fn a_replica_is_no_place_for_results() {
    let primary = Server::start();
    recent(3).write(&primary);
    let replica = Server::replica_of(&primary);
    replica.wait_for_sync();
    let printed = init(&replica.url(), &[]).success().says("is a replica");
    Checked::run(&Job::from_text(&printed.stdout), &[], 2).finds("problem summary", &["replica", "[summary]"]);
}

#[test]
fn neither_needs_an_administrative_command() {
    let blocked = ["CONFIG", "INFO", "CLIENT", "ROLE", "KEYS"].map(|command| ["--rename-command", command, ""]);
    let (server, activity) = (Server::start_with(blocked.as_flattened()), recent(3));
    activity.write_as(&server, "dau:%Y%m%d:{shard}", Layout::Modulo { shards: 2 });
    let job = assert_reports(&init(&server.url(), &[]).success(), &activity);
    Checked::run(&job, &["--recount"], 0).has_no_warning().finds("note eviction", &["noeviction"]);
}

#[test]
fn what_a_user_may_not_do_is_named_with_the_rule_that_allows_it() {
    let server = Server::start();
    recent(3).write(&server);
    Checked::run(&job_as_user(&server, "~* +@all -getrange", ""), &[], 2)
        .finds("problem permissions", &["GETRANGE", "+getrange '~active:*'"]);
    Checked::run(&job_as_user(&server, "~active:* ~bitcohort:* +@all", "exclude = \"staff\""), &[], 2)
        .finds("problem permissions", &["source server", "'~staff'"]);
    Checked::run(&job_as_user(&server, "~* +@read", ""), &[], 2)
        .finds("problem permissions", &["summary server", "+eval", "'~bitcohort:{app}:*'"])
        .finds("ok keys", &["4 keys"]);

    let job = job_as_user(&server, "~* +@all -hdel", "");
    match server.info().contains("redis_version:6.") {
        true => Checked::run(&job, &[], 0).finds("ok summary", &["only Redis 7"]),
        false => Checked::run(&job, &[], 2).finds("problem permissions", &["refuses HDEL "]),
    };
}

#[test]
fn the_rights_that_check_asks_for_are_enough_for_a_run() {
    let server = Server::start();
    recent(3).write(&server);
    let job = job_as_user(&server, "", "");
    Checked::run(&job, &[], 2).grant(&server);
    Checked::run(&job, &[], 0).has_no_warning();
    job.command("run", &[]).run().success();
}

#[test]
fn a_summary_server_that_may_evict_or_is_full_is_found() {
    let source = Server::start();
    recent(3).write(&source);
    let summary = Server::start_with(&["--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"]);
    let job = Job::simple(&source, &days_ago(3).to_string(), &format!("[summary]\nurl = \"{}\"", summary.url()));
    Checked::run(&job, &[], 0).finds("warning eviction", &["allkeys-lru", "noeviction"]);
    for policy in ["volatile-ttl", "volatile-random"] {
        summary.exec(&format!("CONFIG SET maxmemory-policy {policy}"));
        Checked::run(&job, &[], 0).finds("warning eviction", &[policy, "lease", "volatile-lru"]);
    }
    summary.exec("CONFIG SET maxmemory-policy volatile-lru");
    Checked::run(&job, &[], 0).has_no_warning();
    summary.exec("CONFIG SET maxmemory 100kb");
    Checked::run(&job, &[], 0).finds("warning memory", &["maxmemory"]);
}

#[test]
fn a_server_that_is_away_or_wants_a_password_is_one_problem() {
    let mut server = Server::start_with(&["--requirepass", "pw"]);
    let job = Job::simple(&server, "2025-01-01", "");
    assert_eq!(Checked::run(&job, &[], 2).finds("problem connection", &["password"]).findings().len(), 1);
    server.stop();
    assert_eq!(Checked::run(&job, &[], 1).finds("problem connection", &["source.url"]).findings().len(), 1);
    init(&server.url(), &[]).exits(1).says("cannot be reached");
}
