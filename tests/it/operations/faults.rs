//! Calls that fail, processes that die, and servers that restart, fill up or refuse.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::scene::*;
use crate::support::{Fate, Job, Program, Proxy, Server};

/// Three days are published, two of them provisionally, and late writes have changed both.
struct Rerun {
    scene: Scene,
    direct: Job,
    before: BTreeMap<String, redis::Value>,
    old: Hashes,
    new: Hashes,
    command: fn(&Job) -> Program,
}

impl Rerun {
    fn of(command: fn(&Job) -> Program) -> Self {
        let scene = Scene::new();
        let (server, direct) = (&scene.server, scene.direct());
        run_through(&direct, "2025-01-03").run().success();
        server.set_bits("active:2025-01-02:0", 190..199);
        server.set_bits("active:2025-01-03:1", 100..150);
        let (before, old) = (server.snapshot("bitcohort:*"), day_hashes(server));
        command(&direct).run().success();
        let new = day_hashes(server);
        assert_ne!(old["bitcohort:{app}:2025-01-02"]["new:day"], new["bitcohort:{app}:2025-01-02"]["new:day"]);
        Self { scene, direct, before, old, new, command }
    }

    fn rewind(&self) {
        let mut restore = redis::pipe();
        restore.del(self.scene.server.keys("bitcohort:*"));
        for (key, dump) in &self.before {
            let dump: Vec<u8> = redis::from_redis_value_ref(dump).unwrap();
            restore.cmd("RESTORE").arg(key).arg(0).arg(dump);
        }
        restore.exec(&mut self.scene.server.connection()).unwrap();
    }

    /// Gives the Nth call `fate` and later ones `then`, and counts the calls.
    fn fail(&self, nth: usize, fate: Fate, then: Fate) -> Arc<AtomicUsize> {
        let calls = Arc::new(AtomicUsize::new(0));
        let counted = calls.clone();
        self.scene.proxy.rule(move |_| match counted.fetch_add(1, SeqCst).cmp(&nth) {
            std::cmp::Ordering::Less => Fate::Pass,
            std::cmp::Ordering::Equal => fate,
            std::cmp::Ordering::Greater => then,
        });
        calls
    }

    fn calls(&self) -> usize {
        self.rewind();
        let calls = self.fail(usize::MAX, Fate::Pass, Fate::Pass);
        (self.command)(&self.scene.job).run().success();
        calls.load(SeqCst)
    }

    #[track_caller]
    fn assert_whole_days(&self, after: &str) {
        let seen = day_hashes(&self.scene.server);
        for (key, new) in &self.new {
            let is_whole = seen.get(key) == Some(new) || seen.get(key) == self.old.get(key);
            assert!(is_whole, "after {after}, {key} is neither old nor new: {:?}", seen.get(key));
        }
    }

    #[track_caller]
    fn assert_converges(&self, after: &str) {
        expire_lease(&self.scene.server);
        (self.command)(&self.direct).run().success();
        assert_eq!(day_hashes(&self.scene.server), self.new, "after {after}");
    }

    fn go_down_at_each_call(&self, fate: Fate) {
        let calls = self.calls();
        for nth in 0..calls {
            self.rewind();
            self.fail(nth, fate, Fate::Cut);
            let outcome = (self.command)(&self.scene.job).env("BITCOHORT_RETRY_MS", "0").run();
            self.scene.proxy.drain();
            // Only the lease's release may fail without the run failing.
            let has_finished = outcome.code == 0 && day_hashes(&self.scene.server) == self.new;
            assert!(outcome.code == 1 || has_finished, "call {nth} of {calls}: {outcome}");
            self.assert_whole_days(&format!("call {nth}"));
            self.assert_converges(&format!("call {nth}"));
        }
    }
}

#[test]
fn a_run_cut_off_at_any_call_leaves_whole_days_and_a_rerun_converges() {
    Rerun::of(run).go_down_at_each_call(Fate::Cut);
}

#[test]
fn a_backfill_that_loses_any_reply_leaves_whole_days_and_a_rerun_converges() {
    Rerun::of(backfill).go_down_at_each_call(Fate::LoseReply);
}

#[test]
fn a_run_rides_out_the_loss_of_any_one_reply() {
    let rerun = Rerun::of(run);
    for nth in 0..rerun.calls() {
        rerun.rewind();
        rerun.fail(nth, Fate::LoseReply, Fate::Pass);
        let outcome = run(&rerun.scene.job).run();
        assert_eq!(outcome.code, 0, "call {nth}: {outcome}");
        assert_eq!(day_hashes(&rerun.scene.server), rerun.new, "call {nth}");
        assert!(rerun.scene.server.keys(LEASE).is_empty(), "call {nth}");
    }
}

#[test]
fn runs_killed_at_random_points_leave_whole_days_and_converge() {
    let (rerun, mut random) = (Rerun::of(run), fastrand::Rng::with_seed(9));
    let (calls, proxy) = (rerun.calls(), &rerun.scene.proxy);
    for round in 0..8 {
        rerun.rewind();
        for _ in 0..3 {
            let (nth, made) = (random.usize(..calls), rerun.fail(usize::MAX, Fate::Pass, Fate::Pass));
            let mut running = run(&rerun.scene.job).spawn();
            while made.load(SeqCst) <= nth && !running.has_ended() {
                std::thread::sleep(std::time::Duration::from_micros(200));
            }
            // Dropping it sends SIGKILL.
            drop(running);
            proxy.drain();
            rerun.assert_whole_days(&format!("a kill at call {nth}"));
            expire_lease(&rerun.scene.server);
        }
        rerun.assert_converges(&format!("round {round}"));
    }
}

#[test]
fn a_signal_stops_the_run_frees_the_lease_and_sets_the_exit_code() {
    for (signal, code) in [("INT", 130), ("TERM", 143)] {
        let Scene { server: _server, proxy, job } = Scene::new();
        let hold = proxy.hold(reads("2025-01-03"));
        let mut running = run(&job).spawn();
        hold.wait();
        running.signal(signal);
        hold.release(Fate::Pass);
        running.wait().exits(code);
        let status = status(&job);
        assert_eq!(status["last_run"]["exit_code"], code);
        assert_eq!(status["newest_day"], "2025-01-02");
        assert!(status["lease"].is_null() && status["last_success"].is_null(), "{status}");
        converges(&job);
    }
}

#[test]
fn a_silent_server_is_given_up_on() {
    let scene = Scene::new();
    scene.proxy.rule(|command| if reads("2025-01-03")(command) { Fate::Hang } else { Fate::Pass });
    let hasty = run(&scene.job).env("BITCOHORT_TIMEOUT_MS", "300").env("BITCOHORT_RETRY_MS", "300");
    hasty.run().exits(1).says("no reply in time");
    scene.proxy.drain();
    expire_lease(&scene.server);
    converges(&scene.direct());
}

#[test]
fn a_server_that_is_loading_or_busy_is_waited_for() {
    for refusal in ["LOADING Redis is loading the dataset in memory", "BUSY Redis is busy running a script"] {
        let Scene { server: _server, proxy, job } = Scene::new();
        let calls = AtomicUsize::new(0);
        proxy.rule(move |_| match calls.fetch_add(1, SeqCst) {
            0 | 1 | 30..33 | 60..63 => Fate::Refuse(refusal),
            _ => Fate::Pass,
        });
        run(&job).run().success().says("trying again");
        job.figures().assert_same(&UNDISTURBED);
    }
}

#[test]
fn a_run_goes_on_after_a_restart_that_lost_nothing() {
    let Scene { mut server, proxy, job } = Scene::new();
    let hold = proxy.hold(reads("2025-01-03"));
    let mut running = run(&job).spawn();
    hold.wait();
    server.exec("SAVE");
    server.stop();
    hold.release(Fate::Pass);
    running.wait_for_log("trying again");
    server.restart();
    running.wait().success();
    job.figures().assert_same(&UNDISTURBED);
}

#[test]
fn a_run_does_not_build_on_writes_that_a_restart_lost() {
    let Scene { mut server, proxy, job } = Scene::new();
    let first = proxy.hold(reads("2025-01-01"));
    let running = run(&job).spawn();
    first.wait();
    server.exec("SAVE");
    let later = proxy.hold(reads("2025-01-05"));
    first.release(Fate::Pass);
    later.wait();
    server.restart();
    later.release(Fate::Pass);
    running.wait().exits(1).says("lost writes");
    assert_eq!(day_hashes(&server), Hashes::new());
    converges(&job);
}

#[test]
fn a_summary_server_that_cannot_be_written_keeps_whole_days() {
    let (source, primary) = (filled(Server::start()), Server::start_with(&["--requirepass", "never-given"]));
    let read_only = format!("REPLICAOF 127.0.0.1 {}", primary.port());
    for (breaking, mending, cause) in [
        ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "cannot store anything: OOM"),
        (&read_only, "REPLICAOF NO ONE", "read-only replica"),
    ] {
        let summary = Server::start();
        let proxy = Proxy::before(&summary);
        let job = job(&url(&source.url()), &url(&proxy.url()));
        let hold = proxy.hold(publishes("2025-01-04"));
        // A primary that turns into a replica is waited for, as in a failover.
        let running = run(&job).env("BITCOHORT_RETRY_MS", "300").spawn();
        hold.wait();
        let published = day_hashes(&summary);
        assert_eq!(published.len(), 3);
        summary.exec(breaking);
        hold.release(Fate::Pass);
        running.wait().exits(1).says(cause);
        assert_eq!(day_hashes(&summary), published);

        summary.exec(mending);
        expire_lease(&summary);
        summary.exec(breaking);
        run(&job).run().exits(1).says(cause);
        summary.exec(mending);
        converges(&job);
    }
}

#[test]
fn a_server_with_no_room_for_another_client_is_worth_trying_again() {
    let server = filled(Server::start_with(&["--requirepass", "hush"]));
    let mut only_client = server.connection();
    redis::cmd("CONFIG").arg(&["SET", "maxclients", "1"]).exec(&mut only_client).unwrap();
    let job = job_at(&server.url().replace("//", "//:hush@"));
    run(&job).env("BITCOHORT_RETRY_MS", "0").run().exits(1).never_shows("credentials");
}

#[test]
fn a_signal_ends_a_run_whose_server_is_silent_however_long_its_timeout() {
    let Scene { server, proxy, job } = Scene::new();
    let hold = proxy.hold(reads("2025-01-03"));
    let textfile = job.folder().join("app.prom");
    let running = run(&job).args(&["--textfile", textfile.to_str().unwrap()]);
    let mut running = running.env("BITCOHORT_TIMEOUT_MS", "3600000").spawn();
    hold.wait();
    server.exec("CLIENT PAUSE 3600000");
    hold.release(Fate::Pass);
    running.signal("TERM");
    running.wait().exits(143);
    assert!(textfile.exists());
}
