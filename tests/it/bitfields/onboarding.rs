//! `init` and `check` tell fields from bits.

use chrono::TimeDelta;

use super::{SESSIONS, add, job_with};
use crate::support::{Job, Server, bitcohort, today};

/// The last three closed days, with many users who have sessions and a few who pay.
fn recent_days() -> (Server, String) {
    let (server, mut random) = (Server::start(), fastrand::Rng::with_seed(1));
    let days = [3, 2, 1].map(|ago| (today() - TimeDelta::days(ago)).to_string());
    for day in &days {
        let users: Vec<_> = (0..600).filter(|_| random.bool()).collect();
        add(&server, "visits", "u8", day, users.iter().map(|user| (*user, random.i64(1..6))));
        add(&server, "cents", "i32", day, users.iter().rev().take(2).map(|user| (*user, 999)));
        server.set_bits(&format!("cart:{day}:0"), users.into_iter().step_by(3));
    }
    (server, days[0].clone())
}

fn job_since(server: &Server, since: &str, rest: &str) -> Job {
    let job = job_with(server, rest);
    job.edit("2025-01-01", since);
    job
}

#[test]
fn init_suggests_them_as_amounts_and_never_counts_their_bits() {
    let (server, _) = recent_days();
    let printed = bitcohort(&["init", "--url", &server.url()]).run().success();
    let settings: Vec<_> =
        printed.stdout.lines().filter(|line| line.contains("{date") && !line.starts_with('#')).collect();
    assert_eq!(
        settings,
        ["key = \"active:{date:%Y-%m-%d}:{shard}\"", "cart = \"cart:{date:%Y-%m-%d}:{shard}\""],
        "{printed}"
    );
    printed.prints("# visits = { key = \"visits:{date:%Y-%m-%d}:{shard}\", bits = 8 }").prints("# cents = { key");

    server.delete("[ac]*");
    bitcohort(&["init", "--url", &server.url()]).run().exits(2).says("BITFIELD numbers, probably u8");
}

#[test]
fn check_finds_fields_that_are_read_as_bits_or_as_another_type() {
    let (server, since) = recent_days();
    let check = |rest: &str| job_since(&server, &since, rest).command("check", &[]).run().success();
    check("visits = { key = 'visits:{date}:{shard}', bits = 8 }\n[events]\ncart = 'cart:{date}:{shard}'")
        .prints("amounts.visits: u8 holds the newest")
        .prints("0 warnings");
    check("visits = { key = 'visits:{date}:{shard}', bits = 4 }").prints("is read as u4").prints("probably u8");
    check("[events]\nvisits = 'visits:{date}:{shard}'\ncents = 'cents:{date}:{shard}'")
        .prints("events.visits names keys that do not look like bitmaps")
        .prints("events.cents names keys that do not look like bitmaps");
    server.delete(&format!("visits:{}:*", today() - TimeDelta::days(2)));
    check("visits = { key = 'visits:{date}:{shard}', bits = 8 }").prints("amounts.visits has no key on");
    check(SESSIONS).prints("amounts.sessions matches no key");
}

#[test]
fn check_warns_of_saturated_fields() {
    let (server, since) = recent_days();
    add(&server, "small", "u8", &since, [(1, 300), (2, 254), (70_000, 255)]);
    add(&server, "signed", "i5", &since, [(1, -99), (2, 14), (3, -1)]);
    let amounts = "small = { key = 'small:{date}:{shard}', bits = 8 }\n\
                   signed = { key = 'signed:{date}:{shard}', bits = 5, signed = true }";
    let checked = job_since(&server, &since, amounts).command("check", &[]).run().success();
    checked
        .prints("amounts.small has saturated: 2 of the newest 3 amounts at the limit of u8")
        .prints("amounts.signed has saturated: 1 of the newest 3 amounts at the limit of i5");
}
