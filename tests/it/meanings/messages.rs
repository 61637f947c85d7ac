//! What a job with no Redis says must fit it, and name the true cause.

use std::fmt::Write;

use crate::history::{files, history};
use crate::support::{Job, Program};

const NOW: &str = "--now=2025-03-04T03:00:00Z";

/// A thousand users in each arm pay 10 to 19 on each of three days, and one of the test arm pays a million as well.
fn shop() -> Job {
    let mut log = String::from("user_id,day,arm,revenue\n1,2025-03-01,test,1000000\n");
    for (day, user) in itertools::iproduct!(1..=3, 0..2000) {
        writeln!(log, "{user},2025-03-0{day},{},{}", ["control", "test"][user % 2], 10 + user / 2 % 10).unwrap();
    }
    let job = Job::from_text("name = 'shop'\nsince = 2025-03-01\n[history]\nurl = 'history'");
    job.command("import", &[&job.file("log.csv", log), "--property=arm", "--amount=revenue", NOW]).run().success();
    job
}

fn compare_arms(job: &Job, date: &str) -> Program {
    job.command("query", &["active", "--date", date, "--sum=revenue", "--by=arm", "--against=control", NOW])
}

#[test]
fn one_great_order_is_not_blamed_on_the_number_of_users() {
    let job = shop();
    compare_arms(&job, "2025-03-01").run().success().prints("the sum rests on too few users");
    compare_arms(&job, "2025-03-02").run().success().prints("chance could explain it");
}

#[test]
fn the_day_before_the_data_is_no_gap_and_damage_needs_a_backup() {
    let job = shop();
    let gaps = || history(&job, "list", &["--format=json"]).run().success().json()["gaps"].clone();
    assert_eq!(gaps(), serde_json::json!([]));
    let packs = files(&job.folder().join("history/packs"));
    let of_the_2nd = packs.iter().filter(|pack| pack.to_str().unwrap().contains("2025-03-02"));
    of_the_2nd.for_each(|pack| std::fs::remove_file(pack).unwrap());
    assert_eq!(gaps(), serde_json::json!(["2025-03-02"]));
    history(&job, "verify", &[]).run().exits(3).says("from a backup").never_shows("Redis");
}
