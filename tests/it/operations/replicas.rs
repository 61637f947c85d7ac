//! Replicas as the source, and a primary that becomes one.

use super::relay::Relay;
use super::scene::*;
use crate::support::{Fate, Feed, Job, Proxy, Server, wait_until};

#[test]
fn a_replica_can_be_the_source_and_spares_its_primary() {
    let primary = filled(Server::start());
    let replica = Server::replica_of(&primary);
    converges(&job(&url(&replica.url()), &url(&primary.url())));
    assert_eq!(primary.calls("getrange") + primary.calls("scan"), 0);
    run(&job_at(&replica.url())).run().exits(1).says("name a primary as summary.url");
}

/// A replica that cannot sync until `let_replicas_sync`.
fn bar_replicas(primary: &Server) {
    primary.exec("CONFIG SET repl-diskless-sync no\nCONFIG SET repl-ping-replica-period 1");
    primary.exec("ACL SETUSER default -psync -sync");
}

fn let_replicas_sync(primary: &Server) {
    primary.exec("ACL SETUSER default +psync +sync");
}

#[test]
fn a_replica_that_has_not_synced_is_not_taken_for_empty() {
    let primary = filled(Server::start());
    run_through(&job_at(&primary.url()), "2025-01-02").run().success();
    let published = day_hashes(&primary);
    bar_replicas(&primary);
    let replica = Server::start_with(&["--replicaof", "127.0.0.1", &primary.port().to_string()]);
    let job = job(&url(&replica.url()), &url(&primary.url()));
    run(&job).env("BITCOHORT_RETRY_MS", "0").run().exits(1).says("in sync");
    assert_eq!(day_hashes(&primary), published);
    let_replicas_sync(&primary);
    converges(&job);
}

#[test]
fn a_replica_that_restarts_empty_in_mid_run_is_waited_for() {
    let primary = filled(Server::start());
    let mut replica = Server::replica_of(&primary);
    let proxy = Proxy::before(&replica);
    let job = job(&(url(&proxy.url()) + "shards = 2"), &url(&primary.url()));
    let hold = proxy.hold(|command| command[0] == "STRLEN");
    let mut running = run(&job).env("BITCOHORT_BATCH_DAYS", "6").spawn();
    hold.wait();
    bar_replicas(&primary);
    replica.stop();
    std::fs::remove_file(replica.folder().join("dump.rdb")).unwrap();
    replica.restart();
    let looks = proxy.hold(|command| command[0] == "INFO");
    hold.release(Fate::Pass);
    looks.wait();
    looks.release(Fate::Pass);
    running.wait_for_log("trying again");
    let_replicas_sync(&primary);
    running.wait().success();
    job.figures().assert_same(&UNDISTURBED);
}

#[test]
fn a_replica_of_a_replica_that_is_cut_off_is_not_read() {
    let primary = Server::start();
    let middle = Server::replica_of(&primary);
    let last = Server::replica_of(&middle);
    primary.set_bits("active:2025-01-01:0", [0]);
    wait_until("the write to arrive", || last.keys("active:*").len() == 1);
    bar_replicas(&primary);
    primary.exec("CLIENT KILL TYPE replica");
    let primary = filled(primary);
    assert!(last.info().contains("master_link_status:up"));
    let job = job(&url(&last.url()), &url(&primary.url()));
    run(&job).env("BITCOHORT_RETRY_MS", "0").run().exits(1).says("in sync");
    assert_eq!(day_hashes(&primary), Hashes::new());
    let_replicas_sync(&primary);
    wait_until("the rest to arrive", || last.snapshot("active:*") == primary.snapshot("active:*"));
    converges(&job);
}

/// tests/run.sh installs it.
fn kvrocks() -> Server {
    let program = concat!(env!("CARGO_MANIFEST_DIR"), "/target/tools/kvrocks/bin/kvrocks");
    Server::launch_program(program, |port, _| {
        let arguments = format!("--port {port} --bind 127.0.0.1 --workers 1 --dir data --log-dir stdout");
        arguments.split(' ').map(String::from).collect()
    })
}

#[test]
fn a_kvrocks_replica_is_read_with_a_warning_and_not_at_all_once_its_link_is_down() {
    let (mut primary, replica, summary) = (kvrocks(), kvrocks(), Server::start());
    replica.exec(&format!("SLAVEOF 127.0.0.1 {}", primary.port()));
    let keys = activity().bitmaps(KEY, LAYOUT);
    redis::cmd("MSET").arg(&keys).exec(&mut primary.connection()).unwrap();
    replica.wait_for_sync();
    wait_until("the keys to arrive", || replica.keys("active:*").len() == keys.len());
    let job = job(&(url(&replica.url()) + "shards = 2"), &url(&summary.url()));
    run(&job).run().success().says("trusted to be in sync");
    job.figures().assert_same(&UNDISTURBED);
    job.command("check", &["--format", "json"]).run().prints("cannot tell whether it is current");

    primary.stop();
    wait_until("the link to go down", || replica.info().contains("master_link_status:down"));
    summary.delete("bitcohort:*");
    run(&job).env("BITCOHORT_RETRY_MS", "0").run().exits(1).says("not in sync");
    assert_eq!(day_hashes(&summary), Hashes::new());
}

/// The two change places, and new connections go to the new primary. Open ones stay where they are.
fn fail_over(primary: &Server, replica: &Server, address: &Relay) {
    replica.exec("CONFIG SET repl-diskless-sync no");
    primary.exec("FAILOVER");
    wait_until("the failover", || replica.info().contains("role:master") && primary.info().contains("no-failover"));
    address.point_at(replica);
}

#[test]
fn check_ins_follow_a_failover_behind_one_address() {
    let primary = Server::start();
    let (replica, address) = (Server::replica_of(&primary), Relay::to(&primary));
    let job = Job::simple(&primary, "2025-01-01", "");
    job.edit(&primary.url(), &address.url());
    let feed = Feed::start(job.command("serve", &[]).env("BITCOHORT_APP_TOKEN", "secret"));
    let is_first = |user: u8| {
        let path = format!("/api/jobs/app/users/{user}/check-in?date=2025-01-01");
        feed.send("POST", &path, &[("authorization", "Bearer secret")]).ok().json()["first"] == true
    };
    assert!(is_first(1));
    fail_over(&primary, &replica, &address);
    assert!(is_first(2) && !is_first(1) && !is_first(2));
}

#[test]
fn a_run_follows_a_failover_behind_one_address() {
    let (scene, primary) = (Scene::new(), Server::start());
    let (replica, address) = (Server::replica_of(&primary), Relay::to(&primary));
    let job = job(&url(&scene.proxy.url()), &url(&address.url()));
    let hold = scene.proxy.hold(reads("2025-01-03"));
    let running = run(&job).spawn();
    hold.wait();
    fail_over(&primary, &replica, &address);
    hold.release(Fate::Pass);
    running.wait().success();
    job.figures().assert_same(&UNDISTURBED);
}
