//! Getting in: TLS, passwords, the documented least ACL, and unix sockets.

use super::scene::*;
use crate::support::{Authority, Cluster, Server, Watched, wait_until};

const MANUAL: &str = include_str!("../../../docs/reference/operations.md");

/// Makes the manual's two users, with whatever it adds for the `topology`.
fn create_users(server: &Server, topology: &str) {
    let lines = MANUAL.lines().filter(|line| line.starts_with("ACL SETUSER"));
    let script = lines.collect::<Vec<_>>().join("\n").replace("user_active:", "active:");
    server.exec(&script.replace("SOURCE_PASSWORD", "s/3#c@t").replace("SUMMARY_PASSWORD", "other"));
    if !topology.is_empty() {
        let row = MANUAL.lines().find(|line| line.starts_with(&format!("| {topology}")) && line.contains("`+"));
        let grants = row.unwrap().split('`').nth(1).unwrap().replace("\\|", "|");
        server.exec(&format!("ACL SETUSER bitcohort-source {grants}\nACL SETUSER bitcohort-summary {grants}"));
    }
}

fn converges_as_those_users(source: &Server, summary: &Server) {
    let source = source.url().replace("//", "//bitcohort-source:${PASSWORD}@");
    let job = job(&url(&source), &url(&summary.url().replace("//", "//bitcohort-summary:other@")));
    for command in [run(&job), backfill(&job)] {
        command.env("PASSWORD", "s/3#c@t").run().success().never_shows("WARN");
    }
    job.command("check", &[]).env("PASSWORD", "s/3#c@t").run().success();
    job.figures().assert_same(&UNDISTURBED);
    assert_eq!(status(&job)["newest_day"], LAST_DAY);
}

#[test]
fn the_least_acl_is_enough_and_cannot_write_the_source() {
    let server = filled(Server::start_with(&["--requirepass", "admin"]));
    create_users(&server, "");
    converges_as_those_users(&server, &server);
    for (user, password) in [("bitcohort-source", "s/3#c@t"), ("bitcohort-summary", "other")] {
        let mut connection = server.connection();
        redis::cmd("AUTH").arg(user).arg(password).exec(&mut connection).unwrap();
        for write in [&["SET", "active:2025-01-01:0", ""][..], &["DEL", "active:2025-01-01:0"]] {
            assert_eq!(redis::Cmd::new().arg(write).exec(&mut connection).unwrap_err().code(), Some("NOPERM"));
        }
    }
}

#[test]
fn the_least_acl_is_enough_for_per_user_calendars() {
    let server = Server::start();
    create_users(&server, "");
    server.exec("SETBIT active:2025:7 0 1\nSETBIT active:2025:9 0 1");
    let as_user = |userinfo: &str| url(&server.url().replace("//", &format!("//{userinfo}@")));
    let job = job(&(as_user("bitcohort-source:${PASSWORD}") + "first_bit = 0"), &as_user("bitcohort-summary:other"));
    job.edit(KEY, "active:{date:%Y}:{user}");
    run(&job).env("PASSWORD", "s/3#c@t").run().success();
    assert_eq!(job.figures().users("active day 2025-01-01"), 2);
}

#[test]
fn the_least_acl_is_enough_on_a_replica() {
    let primary = filled(Server::start());
    let replica = Server::replica_of(&primary);
    create_users(&primary, "");
    create_users(&replica, "A replica");
    converges_as_those_users(&replica, &primary);
}

#[test]
fn the_least_acl_is_enough_on_a_cluster_that_is_resharding() {
    let cluster = Cluster::start();
    cluster.set(activity().bitmaps(KEY, LAYOUT));
    cluster.nodes.iter().for_each(|node| create_users(node, "A cluster"));
    cluster.migrate("active:2025-01-03:0").move_keys(1);
    converges_as_those_users(cluster.seed(), cluster.seed());
}

#[test]
fn a_missing_permission_or_a_wrong_password_exits_2_and_shows_no_secret() {
    let server = filled(Server::start_with(&["--requirepass", "right-secret"]));
    let as_user = |userinfo: &str| run(&job_at(&server.url().replace("//", &format!("//{userinfo}")))).run();
    as_user("").exits(2).says("refused the credentials");
    as_user(":wrong-secret@").exits(2).says("refused the credentials").never_shows("wrong-secret");
    as_user(":${UNSET_PASSWORD}@").exits(2).says("UNSET_PASSWORD is not set");
    for command in ["getrange", "scan", "eval", "hset"] {
        server.exec(&format!("ACL SETUSER narrow reset on >own-secret ~* +@all -{command}"));
        as_user("narrow:own-secret@").exits(2).says("refused").never_shows("own-secret");
        assert_eq!(day_hashes(&server), Hashes::new());
    }
    as_user(":right-secret@").success().never_shows("right-secret");
}

#[test]
fn tls_trusts_the_private_authority_and_no_other() {
    let (authority, stranger) = (Authority::new(), Authority::new());
    let (server, address) = authority.server(&["--tls-auth-clients", "no"]);
    let server = filled(server);
    let trusting =
        |authority: &Authority| job(&format!("{}ca_file = {:?}", url(&address), authority.file("ca.crt")), "");
    run(&job_at(&address)).run().exits(2).says("certificate").says("ca_file");
    run(&trusting(&stranger)).run().exits(2).says("certificate");
    assert_eq!(day_hashes(&server), Hashes::new());
    converges(&trusting(&authority));
}

#[test]
fn tls_can_show_a_client_certificate() {
    let authority = Authority::new();
    let (server, address) = authority.server(&[]);
    let _server = filled(server);
    let [ca, certificate, key] = ["ca.crt", "leaf.crt", "leaf.key"].map(|name| authority.file(name));
    let job = job(&format!("{}ca_file = {ca:?}", url(&address)), "");
    assert_ne!(run(&job).env("BITCOHORT_RETRY_MS", "0").run().code, 0);
    job.edit("ca_file", &format!("cert_file = {certificate:?}\nkey_file = {key:?}\nca_file"));
    converges(&job);
}

#[test]
fn a_unix_socket_takes_a_password_and_a_database() {
    let server = Server::start_with(&["--unixsocket", "redis.sock", "--requirepass", "hush"]);
    let server = filled(server);
    server.exec("SWAPDB 0 3");
    converges(&job_at(&format!("unix://{}/redis.sock?db=3&pass=hush", server.folder().display())));
    assert!(server.keys("*").is_empty());
}

#[test]
fn sentinels_may_have_a_password_of_their_own() {
    let watched = Watched::start("requirepass sentinel-secret");
    activity().write_as(&watched.primary, KEY, LAYOUT);
    let job = job(&(url(&watched.sentinel.url()) + "sentinel = 'main'"), "");
    run(&job).run().exits(2).says("refused the credentials");
    job.edit("sentinel =", "sentinel_password = 'sentinel-secret'\nsentinel =");
    converges(&job);
}

#[test]
fn sentinels_may_have_an_acl_user_that_can_only_ask() {
    let watched = Watched::start("user default off\nuser asker on >sentinel-secret +sentinel|get-master-addr-by-name");
    activity().write_as(&watched.primary, KEY, LAYOUT);
    let job = job(&(url(&watched.sentinel.url()) + "sentinel = 'main'\nsentinel_password = 'sentinel-secret'"), "");
    run(&job).run().exits(2).says("refused the credentials").never_shows("sentinel-secret");
    job.edit("sentinel =", "sentinel_user = 'asker'\nsentinel =");
    converges(&job);
}

#[test]
fn a_tls_cluster_may_announce_addresses_while_its_certificate_names_the_host() {
    let authority = Authority::naming("DNS:localhost");
    let clustered = "--cluster-enabled yes --tls-cluster yes --cluster-announce-ip 127.0.0.1 --tls-auth-clients no";
    let (node, address) = authority.server(&Vec::from_iter(clustered.split(' ')));
    node.exec(&(0..16384).fold("CLUSTER ADDSLOTS".to_owned(), |command, slot| command + &format!(" {slot}")));
    wait_until("the cluster to form", || node.query::<String>(&["CLUSTER", "INFO"]).contains("cluster_state:ok"));
    for bitmap in activity().bitmaps(KEY, LAYOUT) {
        redis::cmd("SET").arg(bitmap).exec(&mut node.connection()).unwrap();
    }
    let job = job(&format!("{}ca_file = {:?}", url(&address), authority.file("ca.crt")), "");
    run(&job).run().exits(2).says("a certificate for another name").never_shows("ca_file");
    job.edit("127.0.0.1", "localhost");
    converges(&job);
}
