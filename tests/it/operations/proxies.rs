//! Proxies, and servers that turn a connection away.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::scene::*;
use crate::support::{Fate, Job, Proxy, Server};

#[test]
fn an_outage_behind_a_proxy_is_waited_for_and_then_exits_1() {
    for words in ["ERR upstream failure", "no upstream host", "ERR Connection refused"] {
        let Scene { server: _server, proxy, job } = Scene::new();
        proxy.rule(move |command| if command[0] == "STRLEN" { Fate::Refuse(words) } else { Fate::Pass });
        run(&job).env("BITCOHORT_RETRY_MS", "0").run().exits(1).says(words);
        let calls = AtomicUsize::new(0);
        proxy.rule(move |_| match calls.fetch_add(1, SeqCst) {
            30..33 | 60..63 => Fate::Refuse(words),
            _ => Fate::Pass,
        });
        converges(&job);
    }
}

#[test]
fn a_check_in_that_a_proxy_lost_track_of_is_not_repeated() {
    let server = Server::start();
    let (proxy, job) = (Proxy::before(&server), Job::simple(&server, "2025-01-01", ""));
    job.edit(&server.url(), &proxy.url());
    proxy.rule(|command| if command[0] == "SETBIT" { Fate::Refuse("upstream failure") } else { Fate::Pass });
    job.command("track", &["7"]).run().exits(1).says("may have taken effect");
}

/// As twemproxy does.
#[test]
fn a_proxy_that_hangs_up_on_what_it_does_not_know_can_be_used() {
    let Scene { server: _server, proxy, job } = Scene::new();
    let unknown = ["HELLO", "CLIENT", "INFO", "ROLE", "SCAN", "TIME"];
    proxy.rule(move |command| if unknown.contains(&&*command[0]) { Fate::Cut } else { Fate::Pass });
    run(&job).run().exits(2).says("hangs up on").never_shows("cannot be reached");
    job.edit("[source]", "[source]\nshards = 2");
    converges(&job);
    job.command("check", &["--format", "json"]).run().prints("does not say whether it is a replica");
}

#[test]
fn protected_mode_is_named() {
    let Scene { server: _server, proxy, job } = Scene::new();
    // A server treats every loopback client as its own, so this is what it does to others.
    proxy.rule(|command| match &*command[0] {
        "HELLO" => Fate::Refuse("DENIED Redis is running in protected mode because protected mode is enabled"),
        _ => Fate::Cut,
    });
    run(&job).run().exits(2).says("is in protected mode");
}
