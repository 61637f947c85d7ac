//! The recipes over logs, against each user's rows.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use chrono::{Datelike, NaiveDate, TimeDelta};
use serde_json::{Value, json};

use super::{block, halves};
use crate::support::{Job, Program, bitcohort, day};

/// Days are numbered from 1 January 2025, which is 0.
const MONTHS: [RangeInclusive<i64>; 4] = [0..=30, 31..=58, 59..=89, 90..=119];
const LAST: i64 = 119;
const CHANNELS: [&str; 3] = ["ads", "friend", "search"];
const ARMS: [&str; 2] = ["control", "one_page"];
const PLANS: [&str; 2] = ["basic", "pro"];

fn date(number: i64) -> NaiveDate {
    day("2025-01-01") + TimeDelta::days(number)
}

struct Row {
    day: i64,
    second: i64,
    event: &'static str,
    cents: i64,
}

struct User {
    id: String,
    /// It is negative for a user who is older than the log.
    signed_up: i64,
    channel: &'static str,
    arm: &'static str,
    plan: &'static str,
    /// In order of time.
    rows: Vec<Row>,
    /// It may end after the log does.
    subscribed: RangeInclusive<i64>,
}

impl User {
    fn made_up(number: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(number);
        let (signed_up, habit) = (random.i64(-30..=LAST), random.f64().powi(2));
        let (first, mut rows) = (signed_up.max(0), Vec::new());
        for day in first..=LAST.min(first + random.i64(0..200)) {
            if day > first && random.f64() > habit {
                continue;
            }
            let mut hours = Vec::from_iter(0..24);
            random.shuffle(&mut hours);
            let events = [("visit", 1.0), ("cart", 0.2), ("purchase", 0.2), ("refund", 0.02), ("saw_checkout", 0.2)];
            for ((event, chance), hour) in events.into_iter().zip(hours) {
                let cents = match event {
                    "purchase" => random.i64(100..9000),
                    "refund" => -random.i64(100..900),
                    _ => 0,
                };
                let second = 3600 * hour + random.i64(0..3600);
                rows.extend((random.f64() < chance).then_some(Row { day, second, event, cents }));
            }
        }
        rows.sort_by_key(|row| (row.day, row.second));
        let (channel, arm, plan) = (CHANNELS[random.usize(..3)], ARMS[random.usize(..2)], PLANS[random.usize(..2)]);
        let subscribed = first..=first + random.i64(0..150);
        Self { id: format!("u{number:03}"), signed_up, channel, arm, plan, rows, subscribed }
    }

    fn rows_in(&self, days: RangeInclusive<i64>) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| days.contains(&row.day))
    }

    fn first(&self, event: &str, days: RangeInclusive<i64>) -> Option<i64> {
        self.rows_in(days).find(|row| row.event == event).map(|row| row.day)
    }

    fn did(&self, event: &str, days: RangeInclusive<i64>) -> bool {
        self.first(event, days).is_some()
    }

    fn spent(&self, days: RangeInclusive<i64>) -> i64 {
        self.rows_in(days).map(|row| row.cents).sum()
    }
}

fn write_files(job: &Job, users: &[User]) {
    let mut events = String::from("user_id,time,event,revenue,arm\n");
    let mut table = String::from("user_id,signed_up,channel,plan\n");
    let mut subscriptions = String::from("user_id,start_date,end_date,plan\n");
    for User { id, signed_up, channel, arm, plan, rows, subscribed } in users {
        for Row { day, second, event, cents } in rows {
            let time = date(*day).and_hms_opt(0, 0, 0).unwrap() + TimeDelta::seconds(*second);
            let revenue = if *cents == 0 { String::new() } else { format!("{:.2}", *cents as f64 / 100.0) };
            events += &format!("{id},{time},{event},{revenue},{}\n", if *event == "saw_checkout" { arm } else { "" });
        }
        table += &format!("{id},{},{channel},{plan}\n", date(*signed_up));
        let end = if *subscribed.end() > LAST { String::new() } else { date(*subscribed.end()).to_string() };
        subscriptions += &format!("{id},{},{end},{plan}\n", date(*subscribed.start()));
    }
    for (name, text) in [("events.csv", events), ("users.csv", table), ("subscriptions.csv", subscriptions)] {
        job.file(name, text);
    }
}

/// An answer in brief: each id, or each row's numbers under the row's name. Groups that hold nobody are left out.
type Answer = BTreeMap<String, Value>;

fn brief(answer: &Value) -> Answer {
    let cents = |number: &Value| number.as_f64().map(|number| (number * 100.0).round() as i64);
    let entry = |row: &Value| {
        if let Some(id) = row.as_str() {
            return Some((id.to_owned(), Value::Null));
        }
        assert_eq!(row["partial"], false, "{row}");
        let name = match row["n"].as_u64() {
            None => row["value"].as_str().unwrap_or_default().to_owned(),
            Some(n) => {
                let month = day(row["date"].as_str().unwrap()).month0();
                format!("{} {month} {n}", row["segment"].as_str().unwrap_or_default())
            }
        };
        // A mean is compared as the sum that it comes from, which is exact.
        let size = row["base"].as_f64().or(row["users"].as_f64()).unwrap();
        let mean = row["mean"].as_f64().or(row["lifetime_value"].as_f64());
        let numbers = json!([row["users"], row["base"], cents(&row["sum"]), cents(&mean.map(|it| it * size).into())]);
        (size > 0.0).then_some((name, numbers))
    };
    answer.as_array().unwrap().iter().filter_map(entry).collect()
}

/// A table of monthly cohorts, whose rows are named as `brief` names them.
struct Table {
    /// The day on which a user joins a cohort, if they do.
    start: fn(&User) -> Option<i64>,
    returning: &'static str,
    is_by_channel: bool,
    is_summed: bool,
}

impl Table {
    fn of(&self, users: &[User]) -> Answer {
        let segment = |user: &User| if self.is_by_channel { format!("channel={}", user.channel) } else { "".into() };
        let mut cohorts = BTreeMap::<_, Vec<_>>::new();
        for (user, start) in users.iter().filter_map(|user| Some((user, (self.start)(user)?))) {
            let month = MONTHS.iter().position(|days| days.contains(&start)).unwrap();
            cohorts.entry((segment(user), month)).or_default().push(user);
        }
        let mut answer = Answer::new();
        for ((segment, month), cohort) in cohorts {
            for (n, days) in MONTHS[month..].iter().enumerate() {
                let back = cohort.iter().filter(|user| user.did(self.returning, days.clone())).count();
                let spent = |days: RangeInclusive<i64>| {
                    self.is_summed.then(|| cohort.iter().map(|user| user.spent(days.clone())).sum::<i64>())
                };
                let numbers = json!([back, cohort.len(), spent(days.clone()), spent(0..=*days.end())]);
                answer.insert(format!("{segment} {month} {n}"), numbers);
            }
        }
        answer
    }
}

/// For each recipe, some words of its heading, and its answer.
fn answers(users: &[User]) -> Vec<(&'static str, Answer)> {
    let count = |is_in: &dyn Fn(&User) -> bool| users.iter().filter(|user| is_in(user)).count();
    let ids = |is_in: &dyn Fn(&User) -> bool| {
        users.iter().filter(|user| is_in(user)).map(|user| (user.id.clone(), Value::Null)).collect()
    };
    let mean = |spent: &dyn Fn(&User) -> Option<i64>| {
        let (payers, sum) = (users.iter().filter_map(spent).count(), users.iter().filter_map(spent).sum::<i64>());
        Answer::from([(String::new(), json!([payers, null, sum, sum]))])
    };
    let last_month = |event| mean(&|user| user.did(event, 90..=LAST).then(|| user.spent(90..=LAST)));
    let arm = |arm: &str| {
        let in_arm = users.iter().filter(|user| user.arm == arm);
        let exposed = in_arm.filter_map(|user| Some((user, user.first("saw_checkout", 31..=89)?)));
        let buyers = exposed.clone().filter(|(user, day)| user.did("purchase", *day..=day + 6));
        let sum: i64 = buyers.clone().map(|(user, day)| user.spent(day..=day + 6)).sum();
        (arm.to_owned(), json!([buyers.count(), exposed.count(), sum, sum]))
    };
    let abandoned = |user: &User| {
        let is_paid = |cart: &Row| {
            let mut later = user.rows_in(cart.day..=cart.day + 3);
            later.any(|row| row.event == "purchase" && (row.day, row.second) > (cart.day, cart.second))
        };
        user.did("cart", 90..=116) && !user.rows_in(90..=116).filter(|row| row.event == "cart").any(is_paid)
    };
    let is_from_ads = |user: &User| user.channel == "ads" && (0..=58).contains(&user.signed_up);
    let plan = |plan: &str| {
        (
            plan.to_owned(),
            json!([count(&|user| user.plan == plan && user.subscribed.contains(&LAST)), null, null, null]),
        )
    };
    let subscribers = count(&|user| user.subscribed.contains(&58));
    let churned = count(&|user| user.subscribed.contains(&58) && !user.subscribed.contains(&89));

    let start = |user: &User| Some(user.signed_up).filter(|day| *day >= 0);
    let by_channel = Table { start, returning: "visit", is_by_channel: true, is_summed: false };
    let start = |user: &User| user.first("purchase", 0..=LAST);
    let buyers = Table { start, returning: "purchase", is_by_channel: false, is_summed: false };
    vec![
        ("acquisition channel", by_channel.of(users)),
        ("experiment", ARMS.map(arm).into()),
        ("first-time buyers", buyers.of(users)),
        ("abandoned", ids(&abandoned)),
        ("ARPU", last_month("visit")),
        ("per payer", last_month("purchase")),
        ("lifetime value", Table { is_summed: true, ..by_channel }.of(users)),
        ("pay back", mean(&|user| is_from_ads(user).then(|| user.spent(user.signed_up..=user.signed_up + 59)))),
        ("top spenders", ids(&|user| user.spent(30..=LAST) >= 50_000)),
        ("each plan", PLANS.map(plan).into()),
        ("churned", [(String::new(), json!([churned, subscribers, null, null]))].into()),
        ("lapsed", ids(&|user| user.plan == "pro" && !user.did("visit", LAST - 13..=LAST))),
    ]
}

#[test]
fn every_recipe_answers_its_question() {
    let (page, users) = (halves().1, Vec::from_iter((0..600).map(User::made_up)));
    let job = Job::from_text("");
    job.file("store.toml", block(page, "toml"));
    write_files(&job, &users);
    let command = |text: &str| -> Program {
        let mut program = bitcohort(&[]);
        let line = block(text, "sh").replace("\\\n", "");
        program.command.args(&shlex::split(&line).unwrap()[1..]).current_dir(job.folder());
        program
    };
    command(page).run().success();

    let (recipes, answers) = (Vec::from_iter(page.split("\n### ").skip(1)), answers(&users));
    assert_eq!(recipes.len(), answers.len());
    for (recipe, (heading, expected)) in recipes.into_iter().zip(answers) {
        assert!(recipe.lines().next().unwrap().contains(heading), "{heading}: {recipe}");
        assert!(!expected.is_empty(), "{heading}: an empty answer proves little");
        let answer = command(recipe).args(&["--format", "json"]).run().success().json();
        assert_eq!(brief(&answer), expected, "{recipe}");
    }
}
