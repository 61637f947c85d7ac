//! Questions that are right to the letter, and that a user could still take wrongly.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::support::{Job, Outcome, bitcohort};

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
