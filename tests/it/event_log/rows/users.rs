//! Tables of users.

use super::{analyzing, answer, import, keyless, query, with_flags, with_keys};
use crate::event_log::{FEW_METRICS, bits, follow_up};
use crate::support::{Job, Outcome, Server, day, night_after};

const ORDERS: &str = "id,user_id,created\n900,4,2025-03-03\n901,1,2025-03-04\n902,1,2025-03-10\n";

/// Imports a table with no log, on the day after `last_closed`.
fn import_table(job: &Job, last_closed: &str, table: &str, flags: &str) -> Outcome {
    let arguments = ["--users", &job.file("users.csv", table), "--now", &night_after(day(last_closed))];
    with_flags(job.command("import", &arguments), flags).run()
}

#[test]
fn sign_ups_are_an_event_and_no_activity() {
    let job = keyless("");
    let users = job.file("signups.csv", "id,created\n1,2025-03-03\n2,2025-03-03\n3,2025-03-03\n4,2024-01-01\n");
    let ask = |flags: &str| answer(analyzing(ORDERS, &format!("--users {users} --signup created {flags}")));
    assert_eq!(ask("--query active[0..6] --of signup --date 2025-03-03"), ["1 of 3"]);
    assert_eq!(ask("--query new --of active --from 2025-03-03 --to 2025-03-04"), ["0 of 1", "1 of 1"]);
    assert_eq!(ask("--query signup --date 2025-03-05"), ["0"]);
    let report = analyzing(ORDERS, &format!("--users {users} --signup created --format json")).run().success();
    assert_eq!(report.rows().get("new day 2025-03-03").unwrap().users, 0);
}

#[test]
fn who_is_an_existing_user_follows_the_first_log() {
    let job = keyless(FEW_METRICS);
    import(&job, "user,day\na,2025-03-05\nb,2025-03-05\nc,2025-03-05", "--until 2025-03-31").success();
    job.run_through("2025-03-31");
    let table = "user,joined\na,2025-02-01\nb,2025-03-02\nc,2025-03-05";
    follow_up(&import_table(&job, "2025-03-31", table, "--signup joined").success());
    assert_eq!(job.figures().get("new day 2025-03-05").unwrap().users, 1);
    follow_up(&import(&job, "user,day\nb,2025-03-03", "--since 2025-03-01 --until 2025-03-04").success()).success();
    job.figures().assert(&["new day 2025-03-03: 1", "new day 2025-03-05: 1"]);
    assert_eq!(query(&job, "signup", "--from 2025-03-01 --to 2025-03-05").concat(), "01001");
}

#[test]
fn a_sign_up_that_is_in_the_log_too_counts_once_and_outlasts_replace() {
    let (table, log) = ("user,joined\na,2025-03-01\nb,2025-03-01", "user,time,name\na,2025-03-01 09:00,signup");
    for is_table_first in [true, false] {
        let job = keyless("");
        for is_table in [is_table_first, !is_table_first, true] {
            match is_table {
                true => import_table(&job, "2025-03-31", table, "--signup joined").success(),
                false => import(&job, log, "--event name").success(),
            };
        }
        assert_eq!(query(&job, "signup", "--date 2025-03-01 --sum count(signup)"), ["2 sum 2"]);
        import(&job, &log.replace("signup", "look"), "--event name --replace").success();
        assert_eq!(query(&job, "signup", "--date 2025-03-01 --sum count(signup)"), ["2 sum 2"]);
    }
}

#[test]
fn a_tables_values_hold_from_the_start_and_a_later_tables_from_its_day() {
    let job = keyless("");
    let pros = || query(&job, "plan=pro", "--from 2025-03-01 --to 2025-03-06").concat();
    import_table(&job, "2025-03-01", "user,plan\na,pro\nb,free", "--property plan").success();
    import(&job, "user,day\na,2025-03-01\nb,2025-03-06", "").success();
    assert_eq!(pros(), "111111");
    for last_closed in ["2025-03-03", "2025-03-04"] {
        import_table(&job, last_closed, "user,plan\na,\nb,pro\nc,pro", "--property plan").success();
        assert_eq!(pros(), "222333");
    }
    let changes = "user,plan,at\na,pro,2025-03-05\na,free,2025-03-02";
    import_table(&job, "2025-03-31", changes, "--property plan --changed at").success();
    assert_eq!(pros(), "211233");
}

#[test]
fn a_job_with_keys_takes_a_table_into_undated_keys_or_into_history() {
    let server = Server::start();
    let job = with_keys(&server, "[dimensions]\nplan = 'plan:{value}'\nos = 'os:{value}:{date}'");
    (1..=3).for_each(|date| server.set_bits(&format!("active:2025-03-0{date}"), 0..3));
    server.set_bits("plan:free", [0, 1]);
    job.run_through("2025-03-03").success();
    let table = "user,joined,plan,os,channel\n0,2024-05-01,pro,ios,ads\n1,2025-03-01,free,ios,ads";
    import_table(&job, "2025-03-03", table, "--property os").exits(2).says("a table of users has no days");
    let flags = "--property plan --property channel --signup joined";
    follow_up(&import_table(&job, "2025-03-03", table, flags).success()).success();
    assert_eq!([bits(&server, "plan:free"), bits(&server, "plan:pro")], [[1], [0]]);
    assert_eq!(job.figures().get("new day 2025-03-01").unwrap().users, 2);
    assert_eq!(query(&job, "signup", "--of channel=ads --date 2025-03-01"), ["1 of 2"]);
}
