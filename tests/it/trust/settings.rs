//! Users who have moved, and a clock that is wrong.

use chrono::{TimeDelta, Utc};

use super::{ACTIVES, accept_through};
use crate::oracle::World;
use crate::support::{Activity, Fate, Job, Layout, Proxy, Server};

fn sharded(layout: Layout) -> (Server, Job) {
    let server = Server::start();
    let job = World::new(Activity::random(3, "2025-01-01", 6, 40)).install(&server, layout);
    job.run_through("2025-01-04").success();
    (server, job)
}

#[test]
fn a_setting_that_moves_users_stops_the_job() {
    let (modulo, range) = (Layout::Modulo { shards: 2 }, Layout::Range { shard_size: 20 });
    for (layout, old, new, setting) in [
        (modulo, "shards = 2", "shards = 4", "shards from 2 to 4"),
        (modulo, "\"modulo\"", "\"range\"", "shard_by from modulo to range"),
        (range, "shard_size = 20", "shard_by = \"modulo\"\nshards = 2", "shard_by from range to modulo"),
        (range, "shard_size = 20", "shard_size = 10", "shard_size from 20 to 10"),
    ] {
        let (server, job) = sharded(layout);
        let published = server.snapshot("bitcohort:{app}:[2f]*");
        job.edit(old, new);
        job.run_through("2025-01-06").exits(2).says(setting).says("users have moved").says("new name");
        accept_through(&job, "2025-01-06").exits(2);
        assert_eq!(server.snapshot("bitcohort:{app}:[2f]*"), published);
        job.edit(new, old);
        job.run_through("2025-01-06").success();
    }
}

#[test]
fn so_does_another_id_map_first_bit_or_epoch() {
    for (old, new) in [("id_map = 'a'", "id_map = 'b'"), ("first_bit = 0", "first_bit = 1"), ("12-30", "12-31")] {
        let server = Server::start();
        server.set_bits("days:ann", 0..20);
        let source = "key = 'days:{user}'\nids = 'mapped'\nid_map = 'a'\nfirst_bit = 0\nepoch = 2024-12-30";
        let job = Job::on(&server, &format!("name = 'app'\nsince = 2025-01-01\n[source]\n{source}"));
        job.run_through("2025-01-04").success();
        job.edit(old, new);
        job.run_through("2025-01-05").exits(2).says("users have moved");
    }
}

#[test]
fn stating_a_layout_or_adding_range_shards_moves_nobody() {
    let (_server, job) = sharded(Layout::Range { shard_size: 20 });
    for (old, new) in [("shard_size = 20", "shards = 2"), ("shards = 2", "shards = 3\nshard_by = \"range\"")] {
        job.edit(old, new);
        job.run_through("2025-01-05").success();
    }
    // A setting is remembered while it is left out, until the job is told to forget.
    job.edit("shards = 3", "shards = 3\nshard_size = 30");
    job.run_through("2025-01-06").exits(2).says("--layout-was-misstated");
    job.command("run", &["--layout-was-misstated", "--now", "2025-01-07T02:30:00Z"]).run().success();
    job.run_through("2025-01-06").success();
}

#[test]
fn a_day_has_closed_only_when_the_server_says_so_too() {
    let (server, now) = (Server::start(), Utc::now());
    let date = |days_ago| (now - TimeDelta::days(days_ago)).date_naive();
    Activity::of(&date(9).to_string(), &[&[1u64][..]; 9]).write(&server);
    let (job, proxy) = (Job::simple(&server, &date(9).to_string(), ACTIVES), Proxy::before(&server));
    job.edit(&server.url(), &proxy.url());
    let dau = |days_ago| job.figures().value(&format!("active day {}", date(days_ago)));
    let run_when_time_is = |fate| {
        proxy.rule(move |words| if words[0] == "TIME" { fate } else { Fate::Pass });
        job.command("run", &["--now", &now.to_rfc3339()]).run().success()
    };

    let slow = format!("*2\r\n$10\r\n{}\r\n$1\r\n0\r\n", (now - TimeDelta::days(4)).timestamp());
    run_when_time_is(Fate::Answer(slow.leak())).says("clock");
    assert_eq!([7, 5, 4].map(dau), ["1", "1 provisional", "none"]);
    run_when_time_is(Fate::Refuse("NOPERM this user has no permissions to run the 'time' command"));
    assert_eq!([4, 1].map(dau), ["1", "1 provisional"]);
}
