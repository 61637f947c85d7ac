use super::*;
use crate::support::{Feed, Outcome};

/// Users `0..a` are in arm a, and the next `b` in arm b. So many of each come back on day 7.
fn experiment((a, a_back): (u64, u64), (b, b_back): (u64, u64)) -> (Server, Job) {
    let (all, back) = (Vec::from_iter(0..a + b), Vec::from_iter((0..a_back).chain(a..a + b_back)));
    let (server, job) =
        Job::over(&[&all, &[], &[], &[], &[], &[], &[], &back], "[dimensions]\nversion = 'version:{value}'");
    Layout::Unsharded.write(&server, "version:gate_30", &(0..a).collect());
    Layout::Unsharded.write(&server, "version:gate_40", &(a..a + b).collect());
    (server, job)
}

fn compare(job: &Job, against: &str, format: &str) -> Outcome {
    let question = ["active[7]", "--of", "active", "--date", "2025-01-01", "--by", "version"];
    job.command("query", &question).args(&["--against", against, "--format", format]).run()
}

/// The counts are those of the public Cookie Cats experiment.
#[test]
fn moving_the_gate_lowered_day_7_retention() {
    let (_server, job) = experiment((44_700, 8502), (45_489, 8279));
    let rows = compare(&job, "gate_30", "json").success().never_shows("WARN").json();
    let row = |value| rows.as_array().unwrap().iter().find(|row| row["value"] == value).unwrap();
    let rounded = ["difference", "difference_low", "difference_high", "p"]
        .map(|it| format!("{:.4}", row("gate_40")[it].as_f64().unwrap()));
    assert_eq!(rounded, ["-0.0082", "-0.0133", "-0.0031", "0.0016"]);
    assert!(row("gate_30")["p"].is_null());
    compare(&job, "GATE_30", "table")
        .success()
        .prints("-0.82 (-1.33 to -0.31)")
        .prints("0.0016")
        .prints("lower: unlikely to be chance");
    compare(&job, "gate_30", "csv")
        .success()
        .prints("partial,difference,difference_low,difference_high,p,caveat\n")
        .prints("false,-0.0082");
    compare(&job, "gate_3", "table").exits(2).says("did you mean \"gate_30\"");
    job.command("query", &["active", "--by", "version", "--against", "gate_30"]).run().exits(2).says("--of");
    job.command("query", &["active", "--of", "active", "--against", "gate_30"]).run().exits(2).says("--by");
}

#[test]
fn doubtful_groups_are_warned_of() {
    let (server, job) = experiment((5000, 1000), (5500, 1120));
    compare(&job, "gate_30", "json").success().says("5,500 and 5,000 users").never_shows("share ");
    server.set_bits("version:gate_40", [0, 1, 2]);
    compare(&job, "gate_30", "table").success().prints("share 3 users").prints("chance could explain it");

    job.edit("[dimensions]", "[history]\nurl = 'history'\n[dimensions]");
    job.run_through("2025-01-08").success();
    let (feed, path) =
        (Feed::serve(&job), "/api/jobs/app/query?set=active%5B7%5D&date=2025-01-01&by=version&against=gate_30");
    let row = &feed.get(&format!("{path}&of=active")).ok().json()[0];
    assert_eq!(
        (&row["users_in_both"], &row["uneven_split"], &row["verdict"]),
        (&3.into(), &true.into(), &"chance".into())
    );
    feed.get(path).has_status(400);
}
