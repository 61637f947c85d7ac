//! A forgotten user stays erased when the same log is imported again, wherever its rows go.

use super::*;

/// Bob and Ann were active on each of five days. Only Bob bought anything, and only he used iOS.
fn log(job: &Job, ann: &str, bob: &str) -> String {
    let rows = (1..=5).map(|day| format!("{ann},2025-01-0{day},open,web\n{bob},2025-01-0{day},buy,ios\n"));
    job.file("log.csv", format!("user,time,name,os\n{}", rows.collect::<String>()))
}

/// Imports a log in the night after `last_closed`.
fn import(job: &Job, log: &str, last_closed: &str, arguments: &[&str]) -> Outcome {
    job.command("import", &[log, "--now", &night_after(day(last_closed))]).args(arguments).run().success()
}

const NAMES: [&str; 4] = ["--event", "name", "--property", "os"];

#[track_caller]
fn assert_every_day_has_only(job: &Job, ann: &str) {
    for day in ["2025-01-01", "2025-01-05"] {
        assert_eq!(["active", "seen", "buy", "os=ios"].map(|set| ids(job, set, day)), [ann, ann, "", ""], "{day}");
    }
}

#[test]
fn a_job_with_no_redis_forgets_and_leaves_the_rows_out() {
    let job = Job::from_text(&format!("name = 'shop'\nsince = 2025-01-01\n{FEW_METRICS}{HISTORY}"));
    let log = log(&job, "ann", BOB);
    import(&job, &log, "2025-01-05", &NAMES);
    job.run_through("2025-01-05").success();
    assert_eq!(ids(&job, "buy", "2025-01-01"), BOB);

    // Each day has his activity, event, row count, time and value. His first value is a change, and his last is undated.
    forget(&job, "2025-01-05", &[BOB]).success().prints("27 bitmaps").prints("backups of the history");
    assert_every_day_has_only(&job, "ann");
    for arguments in [&[][..], &["--replace"]] {
        import(&job, &log, "2025-01-05", &[&NAMES, arguments].concat()).says("left out 5 rows of forgotten users");
        job.run_through("2025-01-05").success();
        assert!(!history_holds(&job, BOB));
        assert_every_day_has_only(&job, "ann");
    }
    forget(&job, "2025-01-05", &[BOB]).success().prints("0 bitmaps").never_shows("knows no user");

    let later = job.file("later.csv", format!("user,time\n{BOB},2025-01-05\n{BOB},2025-01-06\nann,2025-01-06\n"));
    import(&job, &later, "2025-01-06", &["--add"]);
    job.run_through("2025-01-06").success();
    assert_eq!([ids(&job, "active", "2025-01-05"), ids(&job, "new", "2025-01-06")], ["ann", BOB]);
    history(&job, "verify", &[]).run().success();
}

#[test]
fn mapped_ids_stay_out_of_history_the_keys_and_the_map() {
    let (mut server, job) = over(&[]);
    job.edit("[source]", "[source]\nids = 'mapped'");
    let log = log(&job, "ann", BOB);
    import(&job, &log, "2025-01-05", &NAMES);
    job.run_through("2025-01-05").success();
    server.exec("SAVE");
    forget(&job, "2025-01-05", &[BOB]).success().prints("active:2025-01-05  bit 1");

    server.delete("active:*");
    import(&job, &log, "2025-01-05", &NAMES);
    assert_eq!(server.query::<u64>(&["BITCOUNT", "active:2025-01-05"]), 1);
    job.run_through("2025-01-05").success();
    assert!(!history_holds(&job, BOB) && !server_holds(&server, BOB));
    assert_every_day_has_only(&job, "ann");

    // An import that writes history also puts right a server that has gone back.
    server.restart();
    assert!(server_holds(&server, BOB));
    import(&job, &log, "2025-01-05", &NAMES);
    assert!(!history_holds(&job, BOB) && !server_holds(&server, BOB));
    assert_every_day_has_only(&job, "ann");
}

#[test]
fn integer_ids_stay_out_of_history_and_the_keys() {
    let (server, job) = over(&[]);
    let log = log(&job, "1", "7");
    import(&job, &log, "2025-01-05", &NAMES);
    job.run_through("2025-01-05").success();
    forget(&job, "2025-01-05", &["7"]).success();
    server.delete("active:*");
    import(&job, &log, "2025-01-05", &NAMES);
    assert_eq!(server.query::<u64>(&["BITCOUNT", "active:2025-01-05"]), 1);
    job.run_through("2025-01-05").success();
    assert_every_day_has_only(&job, "1");
}

#[test]
fn a_sharing_job_without_history_leaves_the_rows_out_too() {
    let (server, app) = ann_and_bob();
    forget(&app, "2025-01-05", &[BOB]).success();
    let web = Job::on(&server, "name = 'web'\nsince = 2025-01-01\n[source]\nkey = 'web:{date}'\nids = 'mapped'");
    import(&web, &log(&web, "ann", BOB), "2025-01-05", &[]);
    assert!(!server_holds(&server, BOB));
    assert_eq!(server.query::<u64>(&["BITCOUNT", "web:2025-01-01"]), 1);
}

#[test]
fn a_user_whose_rows_had_not_been_imported_yet_never_gets_in() {
    let (server, job) = ann_and_bob();
    forget(&job, "2025-01-05", &["cy@example.com"]).success().says("knows no user");
    import(&job, &log(&job, "ann", "cy@example.com"), "2025-01-05", &[]);
    assert!(!history_holds(&job, "cy@") && !server_holds(&server, "cy@"));
}

#[test]
fn no_calendar_is_made_for_them_again() {
    let server = Server::start();
    let source = "key = 'sign:{date:%Y}:{user}'\nfirst_bit = 0\nids = 'mapped'";
    let job =
        Job::on(&server, &format!("name = 'app'\nsince = 2025-01-01\n[source]\n{source}\n{FEW_METRICS}{HISTORY}"));
    let log = log(&job, "ann", "bobby");
    import(&job, &log, "2025-01-05", &[]);
    job.run_through("2025-01-05").success();
    server.delete("sign:2025:bobby");
    forget(&job, "2025-01-05", &["bobby"]).success();
    import(&job, &log, "2025-01-05", &[]);
    assert_eq!(server.keys("sign:*"), ["sign:2025:ann"]);
}
