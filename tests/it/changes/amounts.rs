//! Changes in revenue, over a log in which the users come as usual and some stop paying.

use serde_json::Value;

use super::date;
use crate::support::{Feed, Job, bitcohort, night_after};

const OUTAGE: u64 = 33;
const LAST_DAY: u64 = 36;
const COLUMNS: [&str; 2] = ["--property=country", "--amount=revenue"];

/// Half of 1,500 users pay skewed amounts each day, but nobody from BR does on the day of the outage. Two days before
/// it, one user pays as much as all the others. Returns the log, and the cents of the day of the outage.
fn log() -> (String, u64) {
    let (mut random, mut log) = (fastrand::Rng::with_seed(3), String::from("user_id,date,country,revenue\n"));
    let mut total = 0;
    for (index, user) in (0..=LAST_DAY).flat_map(|index| (0..1500).map(move |user| (index, user))) {
        let country = ["BR", "DE", "US"][user % 3];
        let cents = match (index, country) {
            (OUTAGE, "BR") => 0,
            _ if (index, user) == (OUTAGE - 2, 1) => 1_000_000,
            _ if random.bool() => (300.0 * (2.5 * random.f64()).exp()) as u64,
            _ => 0,
        };
        total += if index == OUTAGE { cents } else { 0 };
        log += &format!("u{user},{},{country},{}.{:02}\n", date(index), cents / 100, cents % 100);
    }
    (log, total)
}

#[test]
fn a_fall_in_revenue_is_traced_and_one_large_payment_is_no_change() {
    let job = Job::from_text(
        "name = 'app'\nsince = 2025-01-01\n[history]\nurl = 'history'\n\
         [metrics.custom]\ntakings = { users = 'active', sum = 'revenue' }",
    );
    let ((log, cents), now) = (log(), format!("--now={}", night_after(date(LAST_DAY))));
    let log = job.file("log.csv", log);
    job.command("import", &[&log]).args(&COLUMNS).run().success();
    job.command("run", &[&now]).run().success();

    let changes = job.command("changes", &["--from=2025-01-01", "--format=json", &now]).run().success().json();
    let summary = |change: &Value| [&change["metric"], &change["day"], &change["causes"][0]["set"]].map(Value::clone);
    let expected = ["takings", "revenue"].map(|metric| [metric, "2025-02-03", "country=BR"].map(Value::from));
    assert_eq!(Vec::from_iter(changes.as_array().unwrap().iter().map(summary)), expected);
    assert_eq!(changes[1]["sum"], cents as f64 / 100.0);
    assert_eq!(changes[1]["causes"][0]["value"], 0);
    assert_eq!(Feed::serve(&job).get("/api/jobs/app/changes?from=2025-01-01").ok().json(), changes);

    let quiet = job.command("changes", &[&now]).run().success().prints("No figure left its usual range: 2025-02-06");
    quiet.prints("may still hold: takings fell").prints("on 2025-02-03. --from 2025-02-03 gives their causes");

    job.command("report", &[&now]).run().success().prints("revenue fell").prints("country=BR accounts for");
    bitcohort(&["analyze", &log]).args(&COLUMNS).run().success().prints("revenue fell").prints("country=BR accounts");

    // A day whose log came without its amounts is named, and is no fall to zero.
    let rows: String = (0..1500).map(|user| format!("u{user},{}\n", date(LAST_DAY + 1))).collect();
    let now = format!("--now={}", night_after(date(LAST_DAY + 1)));
    job.command("import", &[&job.file("log.csv", format!("user_id,date\n{rows}"))]).run().success();
    job.command("run", &[&now]).run();
    let told = job.command("changes", &[&now]).run().success().never_shows("% on 2025-02-07");
    told.prints("revenue is missing or partial, and so not judged: 2025-02-07");
    job.command("changes", &[&now, "--from=2025-02-07"]).run().success().never_shows("fell");
}

#[test]
fn a_day_that_the_log_cuts_short_is_no_change() {
    let mut log = String::from("user_id,time,revenue\n");
    for (index, user) in (0..30).flat_map(|index| (0..480).map(move |user| (index, user))) {
        if index < 29 || user < 240 {
            log += &format!("u{user},{}T{:02}:{:02}:00Z,9.99\n", date(index), user / 20, user % 20 * 3);
        }
    }
    let job = Job::from_text("name = 'app'\nsince = 2025-01-01\n[history]\nurl = 'history'");
    let (log, now) = (job.file("log.csv", log), format!("--now={}", night_after(date(29))));
    bitcohort(&["analyze", &log, "--amount=revenue"]).run().success().prints("240*").never_shows("fell");

    job.command("import", &[&log, "--amount=revenue"]).run().success();
    job.command("run", &[&now]).run();
    let told = job.command("changes", &[&now]).run().success().prints("not judged: 2025-01-30").never_shows("fell");
    let told = told.prints("The last whole day, 2025-01-29,").prints("No figure left its usual range: 2025-01-29.");
    told.prints("Day-7 retention, New users, revenue.").prints("An event is watched only as a custom metric");
    job.command("changes", &[&now, "--date=2025-01-30"]).run().success().never_shows("2025-01-29");
}

#[test]
fn a_fall_just_before_a_day_that_is_cut_short_is_told_by_default() {
    let mut log = String::from("user_id,time,revenue\n");
    for (index, user) in
        (0..30).flat_map(|index| (0..if index < 29 { 480 } else { 240 }).map(move |user| (index, user)))
    {
        let price = if index == 28 { 4 } else { 10 };
        log += &format!("u{user},{}T{:02}:{:02}:00Z,{price}\n", date(index), user / 20, user % 20 * 3);
    }
    let job = Job::from_text("name = 'app'\nsince = 2025-01-01\n[history]\nurl = 'history'");
    job.command("import", &[&job.file("log.csv", log), "--amount=revenue"]).run().success();
    let now = format!("--now={}", night_after(date(29)));
    job.command("run", &[&now]).run();
    let changes = job.command("changes", &[&now, "--format=json"]).run().success().json();
    assert_eq!((&changes[0]["metric"], &changes[0]["day"]), (&"revenue".into(), &"2025-01-29".into()));
    assert_eq!(Feed::serve(&job).get("/api/jobs/app/changes").ok().json(), changes);
}
