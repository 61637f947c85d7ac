//! Properties hold until they change.

use std::fs;

use super::{analyzing, answer, import, keyless, query};
use crate::event_log::{FEW_METRICS, contents, follow_up};
use crate::support::{Job, bitcohort};

const PLANS: &str = "\
user_id,date,plan
u1,2025-03-03,free
u2,2025-03-03,free
u1,2025-03-04,pro
u2,2025-03-06,
u3,2025-03-06,free
";

/// The number of users who have a plan on each day from 3 to 6 March.
fn holders(job: &Job, plan: &str) -> String {
    query(job, &format!("plan={plan}"), "--from 2025-03-03 --to 2025-03-06").concat()
}

#[test]
fn a_value_holds_through_blanks_and_days_away() {
    let ask = |flags: &str| answer(analyzing(PLANS, flags).args(&["--property=plan", "--query", "seen and plan=free"]));
    assert_eq!(ask("--from 2025-03-03"), ["2", "1", "1", "2"]);
    assert_eq!(
        answer(analyzing(PLANS, "--property plan --query plan=pro --since 2025-03-05 --date 2025-03-05")),
        ["1"]
    );
}

#[test]
fn the_arm_of_the_sign_up_holds_for_what_comes_later() {
    let log = "user_id,date,event,arm\nada,2025-03-03,signup,old\nbo,2025-03-03,signup,old\ncy,2025-03-03,signup,shiny\n\
               di,2025-03-03,signup,shiny\nada,2025-03-04,buy,\ncy,2025-03-05,buy,\ndi,2025-03-05,buy,\n\
               ed,2025-03-10,signup,old";
    let ask = |flags: &str| answer(analyzing(log, &format!("--event event --property arm --by arm {flags}")));
    assert_eq!(ask("--funnel signup buy --within 7")[..4], ["old: 2", "old: 1 of 2", "shiny: 2", "shiny: 2 of 2"]);
    assert_eq!(ask("--query buy[0..6] --of new --date 2025-03-03")[..2], ["shiny: 2 of 2", "old: 1 of 2"]);
}

#[test]
fn an_older_log_corrects_the_published_figures_of_later_days() {
    let job = keyless(&format!("{FEW_METRICS}[segments]\npro = {{ where = 'plan=pro' }}"));
    follow_up(&import(&job, "user,day,plan\na,2025-03-02,\na,2025-03-04,free", "--property plan").success());
    job.figures().assert(&["active day 2025-03-02 @pro: 0"]);
    follow_up(&import(&job, "user,day,plan\na,2025-03-01,pro", "--property plan").success());
    job.figures().assert(&["active day 2025-03-02 @pro: 1", "active day 2025-03-04 @pro: 0"]);
}

#[test]
fn values_from_before_the_kept_days_still_hold() {
    let job = keyless("keep_days = 5");
    import(&job, "user,day,plan\na,2025-03-05,pro\nb,2025-03-05,pro\nb,2025-03-30,free", "--property plan").success();
    import(&job, "user,day,plan\na,2025-03-02,free\nc,2025-03-02,pro", "--property plan").success();
    assert_eq!(query(&job, "plan=pro", "--from 2025-03-29 --to 2025-03-30"), ["3", "2"]);
}

#[test]
fn replacing_a_damaged_day_brings_back_the_changes_that_it_held() {
    let job = keyless("");
    import(&job, PLANS, "--property plan").success();
    let packs = contents(&job.folder().join("history/packs"));
    fs::write(packs.keys().find(|pack| pack.to_str().unwrap().contains("2025-03-03")).unwrap(), "").unwrap();
    let flags = "--property plan --until 2025-03-03";
    import(&job, PLANS, flags).exits(2).says("--replace");
    import(&job, PLANS, &format!("{flags} --replace")).success();
    bitcohort(&["history", "verify", job.path()]).run().success();
    assert_eq!([holders(&job, "free"), holders(&job, "pro")], ["2112", "0111"]);
}
