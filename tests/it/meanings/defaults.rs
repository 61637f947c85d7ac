//! Questions that are right to the letter, and that a user could still take wrongly.

use std::fmt::Write;

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::support::{Job, Outcome, bitcohort, day};

const USERS_A_DAY: usize = 48;

/// Each day from 1 to 20 March, 48 users visit, two in each hour. Half of them sign up on the next day, from an
/// advertisement, and buy for 10 on the web. Those come back a week after their visit, on two platforms, and get 1 back.
/// The log ends at noon on the 20th.
fn analyze(arguments: &[&str]) -> Outcome {
    let mut log = String::from("user_id,timestamp,event,channel,platform,revenue\n");
    for (day, number) in (1..=20).flat_map(|day| (0..USERS_A_DAY).map(move |number| (day, number))) {
        let later = [(1, "signup,ads,web,"), (1, "buy,,web,10"), (7, "refund,,web,-1"), (7, "visit,,ios,")];
        for (after, rest) in [(0, "visit,,web,")].into_iter().chain(later.into_iter().filter(|_| number % 2 == 0)) {
            if (day + after, number / 2) < (20, 12) {
                writeln!(log, "u{day}-{number},2025-03-{:02}T{:02}:10:00Z,{rest}", day + after, number / 2).unwrap();
            }
        }
    }
    let folder = Job::from_text("");
    let columns = ["--event=event", "--property=channel", "--property=platform", "--amount=revenue"];
    bitcohort(&["analyze", &folder.file("log.csv", log), "--format=json"]).args(&columns).args(arguments).run()
}

fn users_and_base(outcome: &Outcome) -> Value {
    let row = &outcome.json()[0];
    json!([row["users"], row["base"], row["partial"]])
}

#[test]
fn users_who_have_not_had_their_days_do_not_count_as_lost() {
    // The 12th is the last date whose seventh day is whole.
    for dates in [&["--from=2025-03-01", "--to=2025-03-31"][..], &["--from=2025-03-01"], &[]] {
        let retained = analyze(&[&["--query=active[7]", "--of=new", "--total"], dates].concat()).success();
        assert_eq!(users_and_base(&retained.says("2025-03-20 is cut short")), json!([12 * 24, 12 * 48, false]));
    }
    let lost = analyze(&["--query=not active[7]", "--of=new", "--total"]).success();
    assert_eq!(users_and_base(&lost), json!([12 * 24, 12 * 48, false]));
    analyze(&["--query=not buy", "--of=active", "--total"]).exits(2).says("`not` needs users");

    let funnel = analyze(&["--funnel", "new", "buy", "--within=3", "--from=2025-03-01", "--to=2025-03-20"]).success();
    assert_eq!(users_and_base(&funnel.says("dates after 2025-03-16 are left out")), json!([16 * 48, null, false]));
    assert_eq!(analyze(&["--query=active"]).success().json()[0]["date"], "2025-03-19");
    assert_eq!(analyze(&["--query=active", "--date=2025-03-20"]).success().json()[0]["partial"], true);
}

#[test]
fn groups_that_overlap_or_get_their_value_later_are_pointed_out() {
    analyze(&["--query=active", "--date=2025-03-10", "--by=platform"]).says("add up to 120 users, where there are 96");
    let starts = ["--from=2025-03-01", "--to=2025-03-02", "--by=channel"];
    analyze(&[&["--funnel", "new", "signup", "--within=3"], &starts[..]].concat())
        .says("48 users of those with no channel got one on a later day")
        .never_shows("overlap");
    analyze(&[&["--query=buy", "--of=signup", "--total"], &starts[..]].concat()).success().never_shows("later day");
}

#[test]
fn a_sum_says_what_it_leaves_out_and_is_never_zero_for_unknown() {
    let total = ["--from=2025-03-01", "--to=2025-03-10", "--total"];
    let of_buyers = analyze(&[&["--query=buy", "--sum=revenue"], &total[..]].concat()).success();
    assert_eq!(of_buyers.says("With those days it comes to 2,088").json()[0]["sum"], 9 * 24 * 10);
    assert_eq!(analyze(&["--query=revenue[..0] >= 10", "--date=2025-03-10"]).success().json()[0]["users"], 6 * 24);

    let (server, job) = Job::over(&[&[1, 2], &[1]], "[events]\nbuy = 'buy:{date}'\n[history]\nurl = 'history'");
    server.set_bits("buy:2025-01-01", [1]);
    job.run_through("2025-01-02").success();
    let orders = job.command("query", &["active", "--sum=count(buy)", "--date=2025-01-01", "--format=json"]).run();
    assert_eq!(orders.says("Counts come only from imported logs").json(), json!([]));
}

#[test]
fn an_amount_beside_an_event_or_in_place_of_a_set_says_what_it_counts() {
    const OF_ROWS: &str = "an event picks users and days, not rows";
    let by_week = ["--metric=active", "--period=week", "--sum=revenue"];
    analyze(&[&by_week[..], &["--where=refund"]].concat()).success().says(OF_ROWS);
    analyze(&[&by_week[..], &["--where=platform=ios"]].concat()).success().never_shows(OF_ROWS);
    analyze(&["--query=active", "--where=refund", "--sum=revenue"]).success().says(OF_ROWS);
    analyze(&["--query=refund", "--sum=revenue"]).success().says(OF_ROWS);
    analyze(&["--query=signup", "--sum=revenue[0..6]"]).success().never_shows(OF_ROWS);

    let compared = ["--query=revenue[0..6]", "--of=signup", "--total", "--by=platform", "--against=web"];
    analyze(&compared).success().says("compares how many users have any revenue");
    analyze(&[&compared[..], &["--sum=revenue[0..6]"]].concat()).success().never_shows("how many users have any");
}

#[test]
fn a_filter_says_what_a_breakdown_would() {
    let on_the_web = analyze(&["--query=refund", "--where=platform=ios", "--sum=revenue", "--date=2025-03-10"]);
    on_the_web.success().says("24 users had another platform on the same day too");
    analyze(&["--query=buy", "--where=platform=ios", "--date=2025-03-05"]).success().never_shows("another platform");

    let starts = ["--where=channel=ads", "--from=2025-03-01", "--to=2025-03-02", "--total"];
    analyze(&[&["--query=active[7]", "--of=new"], &starts[..]].concat())
        .says("48 users whom --where leaves out had no channel yet");
    analyze(&[&["--query=active[6]", "--of=signup"], &starts[..]].concat()).success().never_shows("later day");
}

#[test]
fn a_likely_other_reading_is_counted_too() {
    // Of two rows at one time the web's carries on, so everyone who has come so far has that.
    let holders = analyze(&["--query=platform=web", "--date=2025-03-10"]).success();
    assert_eq!(holders.says("Counting active days alone gives 96 users").json()[0]["users"], 10 * 48);
    analyze(&["--query=active and platform=web", "--date=2025-03-10"]).success().never_shows("active days alone");

    let dates = ["--to=2025-03-10", "--total"];
    let not_buying = analyze(&[&["--query=visit and not buy"], &dates[..]].concat()).success();
    assert_eq!(not_buying.says("Taking the dates together gives 264 users").json()[0]["users"], 10 * 48);

    let of_a_week = analyze(&["--query=active[-6..0]", "--sum=revenue", "--date=2025-03-08"]).success();
    assert_eq!(of_a_week.says("it comes to 1,656: ask for --sum 'revenue[-6..0]'").json()[0]["sum"], 24 * 9);
    analyze(&[&["--query=new", "--sum=revenue", "--by=platform"], &dates[..]].concat()).says("it comes to 2,088");
}

#[test]
fn contracts_that_end_after_their_export_do_not_lengthen_it() {
    let mut log = String::from("user_id,start_date,end_date,price\n");
    for (user, start) in day("2024-01-01").iter_days().take(60).enumerate() {
        writeln!(log, "{user},{start},{},10", start + TimeDelta::days(if user % 2 == 0 { 9 } else { 364 })).unwrap();
    }
    let folder = Job::from_text("");
    let members = |flags: &[&str]| {
        bitcohort(&["analyze", &folder.file("log.csv", &log), "--query=active", "--format=json"]).args(flags).run()
    };
    let row = &members(&[]).success().says("no row starts after 2024-02-29").json()[0];
    assert_eq!(json!([row["date"], row["users"]]), json!(["2024-02-29", 30 + 5]));
    assert_eq!(members(&["--until=2024-12-31"]).success().never_shows("no row starts").json()[0]["users"], 30);
    members(&["--amount=price", "--sum=price"]).success().says("its sums are new bookings");
}

#[test]
fn todays_values_in_a_table_of_users_are_not_taken_for_the_past_in_silence() {
    let folder = Job::from_text("");
    let log = folder.file("log.csv", "user_id,date\na,2025-03-01\na,2025-03-05\n");
    let users = folder.file("users.csv", "user_id,plan,plan_updated_at\na,pro,2025-03-04\n");
    let pro = |flags: &[&str]| {
        let question = ["--property=plan", "--query=active and plan=pro", "--date=2025-03-01", "--format=json"];
        bitcohort(&["analyze", &log, "--users", &users]).args(&question).args(flags).run().success()
    };
    assert_eq!(pro(&[]).says("--changed \"plan_updated_at\"").json()[0]["users"], 1);
    assert_eq!(pro(&["--changed=plan_updated_at"]).never_shows("past days").json()[0]["users"], 0);
}

#[test]
fn drivers_leave_out_a_day_that_is_cut_short() {
    let drivers = analyze(&["--drivers", "--days=0..1", "--target=active[7]"]).success();
    let rows = drivers.says("2025-03-20 is cut short").json();
    assert!(rows.as_array().is_some_and(|rows| !rows.is_empty() && rows.iter().all(|row| row["partial"] == false)));
}
