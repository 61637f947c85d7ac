//! What keeps an import from harming a job by mistake.

use serde_json::json;

use super::{FEW_METRICS, bits, contents, follow_up, importing_after, january};
use crate::support::{Job, Server};

/// Jobs of each kind, with 100 users on each of the first seven days. The third has never run.
fn jobs_with_a_week() -> Vec<(Server, Job)> {
    let week = january(&Vec::from_iter((1..=7).map(|date| (date, 0..100))));
    let history = "[history]\nurl = 'history'";
    let mut jobs = Vec::new();
    for (at, rest) in ["", &format!("ids = 'mapped'\n{history}"), "", "no keys"].into_iter().enumerate() {
        let server = Server::start();
        let job = match rest {
            "no keys" => Job::from_text(&format!("name = 'app'\nsince = 2025-01-01\n{FEW_METRICS}{history}")),
            _ => Job::simple(&server, "2025-01-01", &format!("{rest}\n{FEW_METRICS}")),
        };
        let imported = importing_after(&job, "2025-01-07", &week).run().success();
        if at != 2 {
            follow_up(&imported).success();
        }
        jobs.push((server, job));
    }
    jobs
}

#[test]
fn a_log_that_triples_a_day_needs_force() {
    for (server, job) in jobs_with_a_week() {
        let stored = || (server.snapshot("*"), contents(&job.folder().join("history")));
        let before = stored();
        let log = january(&[(2, 100..300), (3, 0..299), (7, 0..20_000), (7, 0..20_000)]);
        for (flags, import_bytes) in [(&[][..], "1"), (&[], "100000000"), (&["--dry-run"], "1")] {
            let import =
                importing_after(&job, "2025-01-07", &log).args(flags).env("BITCOHORT_IMPORT_BYTES", import_bytes);
            import.run().exits(2).says("of 2025-01-02 from 100 to 300, 2025-01-07 from 100 to 20,000, where");
        }
        job.command("import", &["-"]).stdin(&*log).env("BITCOHORT_IMPORT_BYTES", "1").run().exits(2).says("--force");
        assert!(stored() == before);

        // A day that has no users yet may have any number.
        importing_after(&job, "2025-01-07", &january(&[(3, 0..299), (8, 0..900)])).run().success();
        follow_up(&importing_after(&job, "2025-01-07", &log).args(&["--force"]).run().success()).success();
        assert_eq!(job.figures().users("active day 2025-01-07"), 20_000);
    }
}

#[test]
fn a_job_with_less_than_a_week_is_not_guarded() {
    let (_server, job) = Job::over(&[&[1][..]; 6], "");
    importing_after(&job, "2025-01-07", &january(&[(2, 0..300)])).run().success();
}

#[test]
fn a_dry_run_shows_the_changes_and_writes_nothing() {
    let destinations = [["keys", "keys"], ["history", "keys"], ["keys", "keys"], ["history", "history"]];
    for ((server, job), [old, new]) in jobs_with_a_week().into_iter().zip(destinations) {
        let stored = || (server.snapshot("*"), contents(&job.folder().join("history")));
        let before = stored();
        let import = || importing_after(&job, "2025-01-07", &january(&[(1, 90..120), (8, 0..5)])).args(&["--dry-run"]);
        import().run().success().prints("user column   user_id\ntime column   day\n").never_shows("next");
        let mut changes = import().args(&["--format", "json"]).run().success().json()["changes"].take();
        let rows = [0, 1].map(|at| changes[at].as_object_mut().unwrap().remove("rows"));
        assert_eq!(rows, ["merged", "new"].map(|fate| (old == "history").then(|| json!(fate))));
        assert_eq!(
            changes,
            json!([
                {"day": "2025-01-01", "to": old, "in_log": 30, "before": 100, "after": 120},
                {"day": "2025-01-08", "to": new, "in_log": 5, "before": 0, "after": 5},
            ])
        );
        assert!(stored() == before);
    }
}

#[test]
fn the_id_column_of_the_first_import_is_used_from_then_on() {
    for (rest, first_day) in [("", 1), ("[history]\nurl = 'history'", 1), ("[history]\nurl = 'history'", 3)] {
        let server = Server::start();
        let job = Job::simple(&server, "2025-01-01", rest);
        let import = |log: &str, flags: &[&str]| importing_after(&job, "2025-01-03", log).args(flags).run();
        import(&format!("user_id,account_id,day\n1,11,2025-01-0{first_day}"), &["--user", "account_id"]).success();
        import("user_id,account_id,day\n2,12,2025-01-02", &[]).success();
        job.run_through("2025-01-03");
        import("user_id,day\n3,2025-01-02", &[]).exits(2).says("\"account_id\"").says("--user");
        import("customer,day\n13,2025-01-02", &["--user", "customer"]).success();
        import("user_id,account_id,day\n4,14,2025-01-02", &[]).success();
        assert_eq!(bits(&server, "active:2025-01-02"), [12, 13, 14]);
    }
}

#[test]
fn a_changed_zone_and_a_replace_with_no_history_are_refused() {
    let (server, job) = Job::over(&[&[1]], "");
    job.run_through("2025-01-01").success();
    let import = || importing_after(&job, "2025-01-01", &january(&[(1, 5..6)]));
    import().args(&["--replace"]).run().exits(2).says("no effect");
    job.edit("[source]", "timezone = 'Asia/Tokyo'\n[source]");
    import().run().exits(2).says("`timezone` has changed");
    assert_eq!(bits(&server, "active:2025-01-01"), [1]);
}
