//! One writer at a time, and backfills that share the job with nightly runs.

use super::scene::*;
use crate::support::{Activity, Fate, Proxy, day, wait_until};

#[test]
fn of_three_runners_at_once_one_works_and_two_name_it() {
    let Scene { server: _server, proxy, job } = Scene::new();
    let hold = proxy.hold(reads("2025-01-01"));
    let mut runners: Vec<_> = (0..3).map(|_| run(&job).spawn()).collect();
    hold.wait();
    wait_until("two to give up", || runners.iter_mut().map(|it| usize::from(it.has_ended())).sum::<usize>() == 2);
    let working = runners.iter_mut().position(|runner| !runner.has_ended()).unwrap();
    let winner = runners.remove(working);
    assert_eq!(status(&job)["lease"]["pid"], winner.pid());
    for loser in runners {
        loser.wait().exits(4).says(&format!("process {}", winner.pid()));
    }
    hold.release(Fate::Pass);
    winner.wait().success();
    job.figures().assert_same(&UNDISTURBED);
    assert!(status(&job)["lease"].is_null());
}

#[test]
fn a_runner_stopped_past_its_lease_cannot_publish() {
    let scene = Scene::new();
    let hold = scene.proxy.hold(publishes("2025-01-01"));
    let mut paused = run(&scene.job).spawn();
    hold.wait();
    paused.signal("STOP");
    expire_lease(&scene.server);
    scene.server.set_bits("active:2025-01-01:0", 0..200);
    run(&scene.direct()).run().success();
    let finished = scene.server.snapshot("bitcohort:*");

    hold.release(Fate::Pass);
    paused.signal("CONT");
    paused.wait().exits(1).says("lease expired");
    assert_eq!(scene.server.snapshot("bitcohort:*"), finished);
}

#[test]
fn a_runner_that_lost_its_lease_leaves_the_new_holder_alone() {
    let Scene { server, proxy, job } = Scene::new();
    let first_hold = proxy.hold(publishes("2025-01-01"));
    let first = run(&job).spawn();
    first_hold.wait();
    expire_lease(&server);
    let second_hold = proxy.hold(reads("2025-01-03"));
    let second = run(&job).spawn();
    second_hold.wait();
    first_hold.release(Fate::Pass);
    first.wait().exits(4).says(&format!("process {}", second.pid()));
    second_hold.release(Fate::Pass);
    second.wait().success();
    job.figures().assert_same(&UNDISTURBED);
}

#[test]
fn the_lease_is_renewed_while_a_read_is_stuck() {
    let Scene { server, proxy, job } = Scene::new();
    let hold = proxy.hold(reads("2025-01-01"));
    let running = run(&job).env("BITCOHORT_LEASE_MS", "10000").spawn();
    hold.wait();
    server.exec(&format!("PEXPIRE {LEASE} 3600000"));
    wait_until("a renewal", || (1..=10_000).contains(&server.query::<i64>(&["PTTL", LEASE])));
    hold.release(Fate::Pass);
    running.wait().success();
}

/// The first days have been published, and then the very first is repaired.
fn repaired(scene: &Scene, published_through: &str) -> Activity {
    run_through(&scene.direct(), published_through).run().success();
    let mut activity = activity();
    activity.get_mut(&day("2025-01-01")).unwrap().extend(0..400);
    activity.write_as(&scene.server, KEY, LAYOUT);
    activity
}

#[test]
fn a_killed_backfill_is_resumed_by_itself_or_by_the_nightly_run() {
    for (next, says) in [(backfill as fn(&_) -> _, "resuming the backfill, with 4 days"), (run, "going on with")] {
        let scene = Scene::new();
        let activity = repaired(&scene, LAST_DAY);
        let hold = scene.proxy.hold(publishes("2025-01-03"));
        let running = backfill(&scene.job).spawn();
        hold.wait();
        drop(running);
        hold.release(Fate::Cut);
        assert_eq!(status(&scene.job)["backfill_days_left"], 4);
        assert_eq!(scene.job.figures().users("active day 2025-01-01"), 400);

        expire_lease(&scene.server);
        next(&scene.job).run().success().says(says).never_shows("published 2025-01-01");
        scene.job.figures().assert_same(&figures_of(&activity));
        assert_eq!(status(&scene.job)["backfill_days_left"], 0);
    }
}

#[test]
fn a_backfill_steps_aside_for_the_nightly_run_and_then_goes_on() {
    let scene = Scene::new();
    let activity = repaired(&scene, "2025-01-05");
    let summary = Proxy::before(&scene.server);
    let hold = scene.proxy.hold(reads("2025-01-03"));
    let long_job = job(&url(&scene.proxy.url()), &url(&summary.url()));
    let long = backfill(&long_job).env("BITCOHORT_LEASE_MS", "10000").spawn();
    hold.wait();

    let direct = scene.direct();
    let nightly = run(&direct).env("BITCOHORT_LEASE_MS", "60000").spawn();
    wait_until("the nightly run to ask", || scene.server.query(&["HEXISTS", LEASE, "wanted"]));
    // The backfill looks at its lease after each renewal, so by the second look it has heard.
    for _ in 0..2 {
        let look = summary.hold(|command| command == ["HGET", LEASE, "wanted"]);
        look.wait();
        look.release(Fate::Pass);
    }
    hold.release(Fate::Pass);
    nightly.wait().success().says("2025-01-06").never_shows("published 2025-01-03");
    long.wait().success().says("stepping aside").says("resuming the backfill");
    direct.figures().assert_same(&figures_of(&activity));
    assert_eq!(status(&direct)["backfill_days_left"], 0);
}
