//! `export`, whose files are read back by DuckDB.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::support::{Activity, Job, Layout, Outcome, Program, Server, day, night_after};

const PAGE: &str = include_str!("../../docs/reference/export.md");

fn export(job: &Job, last_closed: &str, arguments: &[&str]) -> Program {
    let mut program = job.command("export", arguments).args(&["--now", &night_after(day(last_closed))]);
    program.command.current_dir(job.folder());
    program
}

fn python(job: &Job, script: &str) -> Outcome {
    let mut python = Command::new(std::env::var("BITCOHORT_TEST_PYTHON").unwrap_or("python3".into()));
    python.args(["-c", script]).current_dir(job.folder());
    Program::from(python).run().success()
}

/// The rows of shop.parquet, each with spaces between its cells.
fn rows(job: &Job) -> Vec<String> {
    let script = "import duckdb\nfor row in duckdb.sql(\"from 'shop.parquet'\").fetchall(): print(*row)";
    let mut rows = Vec::from_iter(python(job, script).stdout.lines().map(String::from));
    rows.sort();
    rows
}

fn files(job: &Job) -> BTreeSet<String> {
    job.folder().read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn bitmaps_give_a_row_for_each_user_and_name_with_or_without_history() {
    let (server, layout) = (Server::start(), Layout::Range { shard_size: 100_000 });
    // These fill more than one group of rows, in several blocks and shards.
    let (mut active, mut bought) = (Activity::default(), Activity::default());
    for (date, step) in [("2025-01-01", 2), ("2025-01-02", 1), ("2025-01-04", 7001)] {
        active.insert(day(date), (0..180_000).step_by(step).collect());
        bought.insert(day(date), (0..180_000).step_by(5000 + step).collect());
    }
    active.write_as(&server, "active:{date}:{shard}", layout);
    bought.write_as(&server, "buy:{date}:{shard}", layout);
    layout.write(&server, "staff:{shard}", &[0, 100_002].into());
    let row = |name: &str, date, user| format!("{date} {user} {name} None");
    let mut expected = Vec::new();
    for (name, activity) in [("active", &active), ("buy", &bought)] {
        for (date, users) in activity.iter() {
            expected
                .extend(users.iter().filter(|user| ![0, 100_002].contains(*user)).map(|user| row(name, date, user)));
        }
    }
    expected.sort();

    let text = "name = 'app'\nsince = 2024-12-01\nevents.buy = 'buy:{date}:{shard}'\n[source]\n\
                key = 'active:{date}:{shard}'\nshards = 2\nshard_size = 100000\nexclude = 'staff:{shard}'\n";
    let job = Job::on(&server, text);
    export(&job, "2025-01-04", &["shop.parquet"]).run().exits(3).says("no rows for 2025-01-03,");
    assert!(rows(&job) == expected);

    job.edit("[source]", "history.url = 'history'\n[source]");
    job.edit("2024-12-01", "2025-01-04");
    job.run_through("2025-01-04").success();
    server.delete("active:*");
    export(&job, "2025-01-04", &["shop.parquet"]).run().success();
    expected.retain(|row| row.starts_with("2025-01-04"));
    assert_eq!(rows(&job), expected);
}

#[test]
fn a_log_comes_back_with_its_counts_and_exact_amounts() {
    let job = Job::from_text("name = 'shop'\nsince = 2025-01-01\nhistory.url = 'history'");
    let log = "user,date,event,revenue,points,country\n\
               ann,2025-01-01,buy,0.10,3,DE\nann,2025-01-01,buy,0.20,,DE\nann,2025-01-01,view,,,DE\n\
               zoë,2025-01-01,view,,,FR\nzoë,2025-01-02,buy,19.99,,FR\nann,2025-01-03,refund,-0.10,,\n";
    let flags = ["--event=event", "--amount=revenue", "--amount=points", "--property=country"];
    job.command("import", &[&job.file("log.csv", log)]).args(&flags).run().success();
    export(&job, "2025-01-09", &["shop.parquet"]).run().success().says("13 rows");
    let expected = [
        "2025-01-01 ann active 3.00",
        "2025-01-01 ann buy 2.00",
        "2025-01-01 ann points 3.00",
        "2025-01-01 ann revenue 0.30",
        "2025-01-01 ann view 1.00",
        "2025-01-01 zoë active 1.00",
        "2025-01-01 zoë view 1.00",
        "2025-01-02 zoë active 1.00",
        "2025-01-02 zoë buy 1.00",
        "2025-01-02 zoë revenue 19.99",
        "2025-01-03 ann active 1.00",
        "2025-01-03 ann refund 1.00",
        "2025-01-03 ann revenue -0.10",
    ];
    assert_eq!(rows(&job), expected);
    let script = PAGE.split_once("```python\n").unwrap().1.split_once("```").unwrap().0;
    assert_eq!(python(&job, script).stdout, "zoë 19.99 2\nann 0.20 2\n");

    export(&job, "2025-01-09", &["shop.parquet", "--where=country=DE", "--from=2025-01-02"]).run().success();
    assert_eq!(rows(&job), expected[10..]);
}

#[test]
fn a_failed_export_leaves_no_file_and_replaces_none() {
    let (server, job) = Job::over(&[&[1], &[2]], "");
    export(&job, "2025-01-02", &["shop.parquet"]).run().success();
    job.file("log.parquet", include_bytes!("../logs/events.parquet"));
    let (before, earlier) = (files(&job), fs::read(job.folder().join("shop.parquet")).unwrap());
    for (arguments, message) in [
        (&["job.toml"][..], "must end in .parquet"),
        (&["log.parquet"], "not an earlier export"),
        (&["nowhere/shop.parquet"], "cannot write in nowhere"),
        (&["shop.parquet", "--where=nobody"], "nobody"),
        (&["shop.parquet", "--from=2025-03-01"], "nothing to export"),
    ] {
        export(&job, "2025-01-02", arguments).run().exits(2).says(message);
    }
    server.delete("active:*");
    export(&job, "2025-01-02", &["shop.parquet"]).run().exits(2).says("nothing to export");
    assert_eq!(files(&job), before);
    assert_eq!(fs::read(job.folder().join("shop.parquet")).unwrap(), earlier);
}

#[test]
fn an_interrupted_export_leaves_no_file() {
    // At this rate the key takes minutes to read.
    let (_server, job) = Job::over(&[&[1, 200_000_000]], "max_read_rate = '100kB/s'");
    let mut running = export(&job, "2025-01-01", &["shop.parquet"]).spawn();
    crate::support::wait_until("the unfinished file", || files(&job).len() == 2);
    running.signal("TERM");
    running.wait().exits(143);
    assert_eq!(files(&job), ["job.toml".to_owned()].into());
}
