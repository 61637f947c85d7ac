//! Every format carries a figure's caveat.

use crate::support::{Feed, Job, Outcome, Server};

/// Its first days have the caveat `older_users`, since it does not say who came before them.
fn young_job() -> (Server, Job) {
    let (server, job) = Job::over(&[&[1, 2], &[1, 3], &[1, 4]], "[dimensions]\nplan = 'plan:{value}'");
    server.set_bits("plan:free", [1, 3]);
    server.set_bits("plan:pro", [2, 4]);
    job.run_through("2025-01-03").success();
    (server, job)
}

#[track_caller]
fn ask(job: &Job, line: &str) -> Outcome {
    let words: Vec<_> = line.split(' ').collect();
    job.command(words[0], &words[1..]).run().success()
}

/// The different values in the last column, which must be headed `caveat`.
#[track_caller]
fn caveats_in(csv: &str) -> Vec<&str> {
    let mut last_column: Vec<_> = csv.lines().map(|line| line.rsplit(',').next().unwrap()).collect();
    assert_eq!(last_column.remove(0), "caveat");
    last_column.dedup();
    last_column
}

#[test]
fn the_last_column_of_each_csv_is_the_caveat() {
    let (_server, job) = young_job();
    for (question, expected) in [
        ("report --metric=new --period=day --format=csv", "older_users"),
        ("report --metric=active --period=day --format=csv", ""),
        ("report --metric=new --period=day --to=2025-01-03 --by=plan --format=csv", "older_users"),
        ("report --cohort=new --period=day --format=triangle", "older_users"),
        ("report --cohort=new --period=day --format=triangle-users", "older_users"),
        ("report --cohort=active --period=day --format=triangle", ""),
        ("query new --date=2025-01-02 --format=csv", "older_users"),
        ("query active --date=2025-01-02 --format=csv", ""),
        ("query active[1] --of=new --date=2025-01-01 --by=plan --against=free --format=csv", "older_users"),
        ("funnel new active --within=1 --from=2025-01-01 --to=2025-01-02 --format=csv", "older_users"),
    ] {
        assert_eq!(caveats_in(&ask(&job, question).stdout), [expected], "{question}");
    }
}

#[test]
fn a_list_of_ids_warns_of_the_caveat() {
    let (_server, job) = young_job();
    for question in ["query new --date=2025-01-02 --ids", "explain new --date=2025-01-02 --ids"] {
        assert_eq!(ask(&job, question).says("older users are likely counted as new").stdout, "3\n");
    }
}

#[test]
fn the_feed_carries_it_in_csv_and_for_prometheus() {
    let (_server, job) = young_job();
    let feed = Feed::serve(&job);
    let csv = feed.get("/api/jobs/app/figures?metric=new&period=day&format=csv").ok().text();
    assert_eq!(caveats_in(&csv), ["older_users"]);

    let metrics = feed.get("/metrics").ok().text();
    let start = |metric| format!(r#"bitcohort_figure_caveat{{job_name="app",metric="{metric}",period="day""#);
    assert!(metrics.contains(&format!("{},caveat=\"older_users\"}} 1\n", start("new"))), "{metrics}");
    assert!(!metrics.contains(&start("active")));
}
