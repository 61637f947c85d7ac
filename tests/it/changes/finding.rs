use super::*;
use crate::support::Feed;

#[test]
fn a_range_says_what_each_night_said() {
    let product = Product::with(brazil_is_out, "");
    let job = &product.job;
    job.command("changes", &[]).run().success().prints("No figures of app are published");
    product.run_through(15);
    job.command("changes", &[]).run().success().prints("Too little history to judge, which takes 3 weeks: DAU");
    product.run_through(34);
    job.command("changes", &[]).run().success().prints("No figure left its usual range: 2025-02-04.");
    product.run_through(35);
    let that_night = product.changes(&[]);
    let dau = &that_night[0];
    assert_eq!((&dau["metric"], &dau["date"]), (&"active".into(), &"2025-02-05".into()));
    assert_eq!(dau["value"], product.active(35, |_| true));
    // Four fifths of the 10,200 earlier users, and 120 new ones.
    let [low, expected, high] = ["low", "expected", "high"].map(|field| dau[field].as_u64().unwrap());
    assert!(
        expected.abs_diff(8280) < 170 && (7500..expected).contains(&low) && (expected..9000).contains(&high),
        "{dau}"
    );
    assert_eq!((&dau["causes"][0]["set"], &dau["causes"][0]["value"]), (&"brazil".into(), &0.into()));
    let shares = dau["lifecycle"].as_array().unwrap().iter().map(|stage| stage["share"].as_f64().unwrap());
    assert!((shares.sum::<f64>() - 1.0).abs() < 0.01, "{dau}");

    product.run_through(DAYS - 1);
    assert_eq!(product.changes(&["--from", "2024-12-01"]), that_night);
    assert_eq!(product.changes(&["--date", "2025-02-05"]), that_night);
    assert_eq!(product.changes(&["--now", "2025-02-06T03:00:00Z"]), that_night);
    let words = job.command("changes", &["--date", "2025-02-05"]).run().success();
    words.prints("DAU fell 2").prints("brazil accounts for").never_shows("cause");
    job.command("report", &[]).run().success().prints("\nChanges\n  DAU fell 2").prints("brazil accounts for");
    job.command("changes", &["--from", "2025-02-05", "--to", "2025-02-04"]).run().exits(2);
    job.command("changes", &["--send"]).run().exits(2).says("[notify]");
}

#[test]
fn a_missing_day_is_no_change_and_a_quiet_one_reads_no_bitmap() {
    let product = Product::with(|_, _| false, "");
    product.server.delete("active:2025-02-05:*");
    product.job.run_through("2025-02-13").exits(3);
    let reads = || ["getrange", "get", "strlen", "scan"].map(|command| product.server.calls(command));
    let before = reads();
    assert_eq!(product.changes(&["--from", "2025-01-01"]), [Value::Null; 0]);
    product
        .job
        .command("changes", &["--date", "2025-02-05"])
        .run()
        .success()
        .prints("Missing or partial, and so not judged: 2025-02-05.");
    assert_eq!(reads(), before);
}

#[test]
fn sensitivity_asks_for_more_or_fewer() {
    let product = Product::with(|index, user| index == 35 && user % 13 == 0, "");
    product.run_through(35);
    assert_eq!(product.changes(&[])[0]["metric"], "active");
    assert!(product.changes(&["--sensitivity", "low"]).is_empty());
    product.job.edit("[segments]", "[changes]\nsensitivity = 'Low'\n[segments]");
    assert!(product.changes(&[]).is_empty());
}

#[test]
fn the_feed_tells_changes_and_reads_no_bitmap() {
    let product = Product::with(brazil_is_out, "");
    product.run_through(35);
    let (feed, reads) = (Feed::serve(&product.job), product.server.calls("getrange"));
    let changes = feed.get("/api/jobs/app/changes?from=2025-01-01&to=").ok().json();
    assert_eq!((&changes[0]["day"], &changes[0]["causes"][0]["set"]), (&"2025-02-05".into(), &"brazil".into()));
    assert_eq!(changes[0]["searched"], "segments");
    assert_eq!(feed.get("/api/jobs/app/changes").ok().json(), changes);
    assert_eq!(feed.get("/api/jobs/app/changes?date=2025-02-04").ok().text(), "[]");
    for bad in ["day=2025-02-04", "date=soon", "to=2025-02-04", "sensitivity=max", "from=2025-02-04&from=2025-02-03"] {
        feed.get(&format!("/api/jobs/app/changes?{bad}")).has_status(400);
    }

    let gauge = "bitcohort_figure_unusual{job_name=\"app\",metric=\"active\",period=\"day\"}";
    assert!(feed.get("/metrics").ok().text().contains(&format!("{gauge} 1\n")));
    assert_eq!(product.server.calls("getrange"), reads);
    product.run_through(36);
    feed.get_until("/metrics", |reply| reply.text().contains(&format!("{gauge} 0\n")));
}
