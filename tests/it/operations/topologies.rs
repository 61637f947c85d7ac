//! Clusters and sentinels, also while they change.

use std::process::Command;

use super::scene::*;
use crate::support::{Cluster, Fate, Proxy, Server, Watched, wait_until};

fn filled_cluster() -> Cluster {
    let cluster = Cluster::start();
    cluster.set(activity().bitmaps(KEY, LAYOUT));
    assert!(cluster.nodes.iter().all(|node| !node.keys("active:*").is_empty()));
    cluster
}

fn signal(server: &Server, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -s {name} {}", server.pid())]).status().unwrap().success());
}

#[test]
fn a_cluster_needs_no_hash_tags_and_keeps_the_summary_in_one_slot() {
    let cluster = filled_cluster();
    for settings in ["cluster = true", "cluster = true\nshards = 2", ""] {
        converges(&job(&(url(&cluster.seed().url()) + settings), ""));
        let home = cluster.node_of(LEASE);
        assert_eq!(home.keys("bitcohort:*"), cluster.keys("bitcohort:*"));
        home.delete("bitcohort:*");
    }
}

#[test]
fn the_other_nodes_are_read_while_one_is_stuck() {
    let (cluster, summary) = (filled_cluster(), Server::start());
    let proxy = Proxy::before(&summary);
    let job = job(&url(&cluster.seed().url()), &url(&proxy.url()));
    // The run's first write comes after it has measured the keys, and before it reads them.
    let hold = proxy.hold(|command| command.iter().any(|word| word.contains("\"definition\"")));
    let running = run(&job).env("BITCOHORT_BATCH_DAYS", "6").spawn();
    hold.wait();
    cluster.nodes.iter().for_each(|node| node.exec("CONFIG RESETSTAT"));
    signal(cluster.seed(), "STOP");
    hold.release(Fate::Pass);
    wait_until("the other nodes to be read", || cluster.nodes[1..].iter().all(|node| node.calls("getrange") > 0));
    signal(cluster.seed(), "CONT");
    running.wait().success();
    job.figures().assert_same(&UNDISTURBED);
}

#[test]
fn source_slots_may_migrate_in_mid_run() {
    let (cluster, summary) = (filled_cluster(), Server::start());
    let proxy = Proxy::before(&summary);
    let job = job(&url(&cluster.seed().url()), &url(&proxy.url()));
    let hold = proxy.hold(publishes("2025-01-02"));
    let running = run(&job).spawn();
    hold.wait();
    let unfinished = cluster.migrate("active:2025-01-03:0");
    unfinished.move_keys(1);
    cluster.migrate("active:2025-01-05:1").finish();
    hold.release(Fate::Pass);
    running.wait().success();
    job.figures().assert_same(&UNDISTURBED);

    summary.delete("bitcohort:*");
    converges(&job);
    unfinished.finish();
}

#[test]
fn the_summary_slot_may_migrate_in_mid_run() {
    let (scene, cluster) = (Scene::new(), Cluster::start());
    let job = job(&url(&scene.proxy.url()), &url(&cluster.seed().url()));
    let hold = scene.proxy.hold(reads("2025-01-03"));
    let mut running = run(&job).spawn();
    hold.wait();
    let migration = cluster.migrate(LEASE);
    migration.move_keys(3);
    hold.release(Fate::Pass);
    running.wait_for_log("trying again");
    migration.finish();
    running.wait().success();
    job.figures().assert_same(&UNDISTURBED);
}

fn by_sentinel(watched: &Watched) -> String {
    url(&watched.sentinel.url()) + "sentinel = 'main'"
}

fn wait_for_replica(primary: &Server) {
    let mut connection = primary.connection();
    redis::cmd("SET").arg("marker").arg(1).exec(&mut connection).unwrap();
    assert_eq!(redis::cmd("WAIT").arg(1).arg(120_000).query::<u8>(&mut connection).unwrap(), 1);
}

#[test]
fn a_run_follows_a_failover_of_its_source() {
    let (mut watched, summary) = (Watched::start(""), Server::start());
    activity().write_as(&watched.primary, KEY, LAYOUT);
    wait_for_replica(&watched.primary);
    let proxy = Proxy::before(&summary);
    let job = job(&by_sentinel(&watched), &url(&proxy.url()));
    let hold = proxy.hold(publishes("2025-01-02"));
    let running = run(&job).spawn();
    hold.wait();
    watched.fail_over();
    watched.primary.stop();
    hold.release(Fate::Pass);
    running.wait().success().says("trying again");
    job.figures().assert_same(&UNDISTURBED);
}

#[test]
fn a_run_follows_a_failover_of_its_summary() {
    let (scene, mut watched) = (Scene::new(), Watched::start(""));
    let job = job(&url(&scene.proxy.url()), &by_sentinel(&watched));
    let hold = scene.proxy.hold(reads("2025-01-03"));
    let running = run(&job).spawn();
    hold.wait();
    wait_for_replica(&watched.primary);
    watched.fail_over();
    watched.primary.stop();
    hold.release(Fate::Pass);
    running.wait().success();
    job.figures().assert_same(&UNDISTURBED);
}

#[test]
fn writes_that_went_to_a_deposed_primary_are_not_built_on() {
    let (scene, mut watched) = (Scene::new(), Watched::start(""));
    let job = job(&url(&scene.proxy.url()), &by_sentinel(&watched));
    let first = scene.proxy.hold(reads("2025-01-01"));
    let running = run(&job).spawn();
    first.wait();
    wait_for_replica(&watched.primary);
    // The replica falls behind, as it does in a partition.
    watched.primary.exec("ACL SETUSER default -psync -sync\nCLIENT KILL TYPE replica");
    let later = scene.proxy.hold(reads("2025-01-05"));
    first.release(Fate::Pass);
    later.wait();
    watched.fail_over();
    watched.primary.stop();
    later.release(Fate::Pass);
    running.wait().exits(1).says("lost writes");
    converges(&job);
}

#[test]
fn sentinels_are_tried_in_turn_and_mistakes_about_them_are_named() {
    let (watched, mute) = (Watched::start(""), Scene::new());
    activity().write_as(&watched.primary, KEY, LAYOUT);
    mute.proxy.rule(|_| Fate::Cut);
    let job = job(&format!("url = {:?}\nsentinel = 'main'", [mute.proxy.url(), watched.sentinel.url()]), "");
    converges(&job);
    let stranger = Server::launch(|port, folder| {
        std::fs::write(folder.join("sentinel.conf"), format!("port {port}\nbind 127.0.0.1")).unwrap();
        vec![folder.join("sentinel.conf").to_str().unwrap().into(), "--sentinel".into()]
    });
    job.edit(&mute.proxy.url(), &stranger.url());
    converges(&job);
    job.edit("'main'", "'other'");
    run(&job).run().exits(2).says("no master named \"other\"");
    run(&job_at(&watched.sentinel.url())).run().exits(2).says("set source.sentinel");
}
