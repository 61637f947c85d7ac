//! The recipes over Redis bitmaps, and jobs/user-states.toml, against plain sets.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::{block, halves};
use crate::support::{Activity, Job, Server, bitcohort, day, night_after};

/// Days are numbered from 1 January 2025, which is 0. This is 11 March.
const LAST: i64 = 69;
const USERS: u64 = 900;

type Users = BTreeSet<u64>;

/// Who did something on each day.
#[derive(Default)]
struct Done(BTreeMap<i64, Users>);

impl Done {
    fn on(&self, day: i64, user: u64) -> bool {
        self.0.get(&day).is_some_and(|users| users.contains(&user))
    }

    fn count(&self, days: RangeInclusive<i64>, user: u64) -> usize {
        days.filter(|day| self.on(*day, user)).count()
    }

    fn during(&self, days: RangeInclusive<i64>, user: u64) -> bool {
        self.count(days, user) > 0
    }

    fn first(&self, user: u64) -> i64 {
        (0..=LAST).find(|day| self.on(*day, user)).unwrap()
    }

    fn write(&self, server: &Server, name: &str) {
        let dated = self.0.iter().map(|(nth, users)| (day("2025-01-01") + TimeDelta::days(*nth), users.clone()));
        let keys = format!("{name}:%Y-%m-%d");
        Activity(dated.collect()).write_as(server, &keys, crate::support::Layout::Unsharded);
    }
}

#[derive(Default)]
struct Shop {
    active: Done,
    cart: Done,
    purchase: Done,
    android: Done,
    web: Done,
}

impl Shop {
    fn on(server: &Server) -> Self {
        let (mut shop, mut random) = (Self::default(), fastrand::Rng::with_seed(1));
        for user in 0..USERS {
            let (joined, habit) = (random.i64(0..=LAST).min(random.i64(0..=LAST)), random.f64().powi(2));
            for day in joined..=LAST.min(joined + random.i64(0..150)) {
                if day == joined || random.f64() < habit {
                    let (cart, purchase) = (random.f64() < 0.4, random.f64() < 0.2);
                    let platform = if random.bool() { &mut shop.android } else { &mut shop.web };
                    let deeds = [
                        (&mut shop.active, true),
                        (platform, true),
                        (&mut shop.cart, cart),
                        (&mut shop.purchase, purchase),
                    ];
                    deeds
                        .into_iter()
                        .filter(|(_, did)| *did)
                        .for_each(|(done, _)| _ = done.0.entry(day).or_default().insert(user));
                }
            }
        }
        let Self { active, cart, purchase, android, web } = &shop;
        for (done, name) in [
            (active, "active"),
            (cart, "cart"),
            (purchase, "purchase"),
            (android, "platform:android"),
            (web, "platform:web"),
        ] {
            done.write(server, name);
        }
        for (key, remainders) in [("country:US", 0..4), ("country:BR", 4..7), ("country:DE", 7..9)] {
            server.set_bits(key, everyone(|user| remainders.contains(&(user % 10))));
        }
        server.set_bits("checkout:control", everyone(|user| user % 3 == 0));
        server.set_bits("checkout:one_page", everyone(|user| user % 3 != 0));
        shop
    }
}

fn everyone(is_in: impl Fn(u64) -> bool) -> Users {
    (0..USERS).filter(|user| is_in(*user)).collect()
}

fn count(is_in: impl Fn(u64) -> bool) -> Value {
    json!([everyone(is_in).len(), null])
}

fn share(is_in: impl Fn(u64) -> bool, of: impl Fn(u64) -> bool) -> Value {
    json!([everyone(|user| of(user) && is_in(user)).len(), everyone(&of).len()])
}

fn ids(is_in: impl Fn(u64) -> bool) -> Vec<Value> {
    everyone(is_in).iter().map(|user| user.to_string().into()).collect()
}

/// For each recipe, a word of its heading, and its ids or each row's `users` and `base`.
fn answers(Shop { active, cart, purchase, android, web }: &Shop) -> Vec<(&'static str, Vec<Value>)> {
    let first = |user| active.first(user);
    let in_january = |user| (1..=30).contains(&first(user));
    let second_week = |user| active.during(first(user) + 7..=first(user) + 13, user);
    let in_week = |ago: i64, user| active.during(LAST - 7 * ago - 6..=LAST - 7 * ago, user);
    let mau = |remainders: std::ops::Range<u64>| {
        count(|u| remainders.contains(&(u % 10)) && active.during(LAST - 29..=LAST, u))
    };
    let day_7 = |day| share(|u| active.on(day + 7, u), |u| first(u) == day && (4..7).contains(&(u % 10)));
    let carts = |u| (first(u)..=first(u) + 3).filter(move |day| cart.on(*day, u));
    let carted = |u| in_january(u) && carts(u).next().is_some();
    let checkout = |is_control| {
        let bought = |u| (31..=58).any(|day| cart.on(day, u) && purchase.on(day, u));
        share(bought, |u| (u % 3 == 0) == is_control && cart.during(31..=58, u))
    };
    let is_back = |day, u| active.on(day, u) && first(u) < day && !active.during(day - 14..=day - 1, u);
    vec![
        ("two dates", vec![count(|u| active.during(9..=50, u))]),
        ("MAU", [0..4, 4..7, 7..9, 9..10].map(mau).into()),
        ("yesterday", vec![share(|u| active.on(LAST, u), |u| in_week(0, u))]),
        ("both", vec![count(|u| android.during(LAST - 6..=LAST, u) && web.during(LAST - 6..=LAST, u))]),
        ("day-7", [1, 2, 3].map(day_7).into()),
        ("start on", vec![share(|u| active.on(first(u) + 1, u), |u| in_january(u) && android.on(first(u), u))]),
        ("on or after", vec![share(|u| active.during(32..=LAST, u), |u| first(u) == 2)]),
        ("second week", vec![share(second_week, |u| first(u) == 2)]),
        ("again", vec![share(|u| purchase.during(20..=49, u), |u| purchase.on(19, u))]),
        ("stay", vec![share(second_week, |u| in_january(u) && cart.on(first(u), u))]),
        ("power", vec![share(|u| active.count(LAST - 27..=LAST, u) >= 15, |u| active.during(LAST - 27..=LAST, u))]),
        ("three days", vec![count(|u| active.count(LAST - 2..=LAST, u) == 3)]),
        ("four weeks", vec![count(|u| (0..4).all(|ago| in_week(ago, u)))]),
        ("last week", vec![share(|u| active.during(54..=60, u), |u| active.during(47..=53, u))]),
        ("first week", vec![share(|u| purchase.during(first(u)..=first(u) + 6, u), in_january)]),
        (
            "drop off",
            vec![
                count(in_january),
                share(carted, in_january),
                share(|u| carts(u).any(|day| purchase.during(day..=first(u) + 3, u)), carted),
            ],
        ),
        ("first time", vec![count(|u| purchase.on(7, u) && !purchase.during(0..=6, u))]),
        ("checkout", vec![checkout(false), checkout(true), json!([0, 0])]),
        ("left a cart", ids(|u| (59..=LAST).any(|day| cart.on(day, u) && !purchase.during(day..=LAST, u)))),
        ("win back", ids(|u| purchase.during(LAST - 59..=LAST - 14, u) && !active.during(LAST - 13..=LAST, u))),
        (
            "regulars",
            ids(|u| (4..9).contains(&(u % 10)) && active.count(LAST - 34..=LAST - 7, u) >= 4 && !in_week(0, u)),
        ),
        ("away", ids(|u| (31..=LAST).any(|day| is_back(day, u)))),
    ]
}

#[test]
fn every_recipe_answers_its_question() {
    let (server, page) = (Server::start(), halves().0);
    let (answers, job) = (answers(&Shop::on(&server)), Job::on(&server, block(page, "toml")));
    let recipes: Vec<_> = page.split("\n### ").skip(1).collect();
    assert_eq!(recipes.len(), answers.len());
    let now = night_after(day("2025-01-01") + TimeDelta::days(LAST));
    for (recipe, (heading, expected)) in recipes.into_iter().zip(answers) {
        assert!(recipe.lines().next().unwrap().contains(heading), "{heading}: {recipe}");
        assert!(expected[0].is_string() || expected[0][0] != 0, "{heading}: an empty answer proves little");
        let words = shlex::split(block(recipe, "sh")).unwrap();
        let words: Vec<_> = words.iter().map(|word| if word == "job.toml" { job.path() } else { word }).collect();
        let answer = bitcohort(&words[1..]).args(&["--now", &now, "--format", "json"]).run().success().json();
        let brief = |row: &Value| match row.is_string() {
            true => row.clone(),
            false if row["partial"] == false => json!([row["users"], row["base"]]),
            false => json!("partial"),
        };
        assert_eq!(Vec::from_iter(answer.as_array().unwrap().iter().map(brief)), expected, "{recipe}");
    }
}

#[test]
fn the_seven_user_states_hold_everyone_once() {
    let server = Server::start();
    let (Shop { active, .. }, text) = (Shop::on(&server), include_str!("../../../jobs/user-states.toml"));
    let job = Job::on(&server, text);
    job.run_through("2025-03-11").success();
    let figures = job.figures();
    // Each user's state, told from the days since they last came.
    let state = |today: i64, user| match (
        (0..today).rev().find(|day| active.on(*day, user)).map(|day| today - day),
        active.on(today, user),
    ) {
        (None, false) => None,
        (None, true) => Some("new_users"),
        (Some(..7), true) => Some("current_users"),
        (Some(7..30), true) => Some("reactivated_users"),
        (Some(_), true) => Some("resurrected_users"),
        (Some(..7), false) => Some("at_risk_weekly"),
        (Some(7..30), false) => Some("at_risk_monthly"),
        (Some(_), false) => Some("dormant_users"),
    };
    let mut met = BTreeSet::<&&str>::new();
    let sets = text.lines().filter_map(|line| line.strip_suffix('"')?.split_once(" = \"")).skip(3);
    let (names, sets): (Vec<_>, Vec<_>) = sets.unzip();
    for today in 30..=LAST {
        let date = day("2025-01-01") + TimeDelta::days(today);
        let published = |name: &&str| figures.users(&format!("{name} day {date}"));
        for name in &names {
            assert_eq!(
                published(name),
                everyone(|user| state(today, user) == Some(name)).len() as u64,
                "{name} {date}"
            );
            met.extend((published(name) > 0).then_some(name));
        }
        assert_eq!(names.iter().map(published).sum::<u64>(), everyone(|user| active.first(user) <= today).len() as u64);
    }
    assert_eq!(met.len(), 7);
    // Their sizes add up to `seen` and they leave nobody out, so none overlap.
    let stateless = format!("seen and not (({}))", sets.join(") or ("));
    let arguments = [&stateless, "--from", "2025-01-31", "--to", "2025-03-11", "--total", "--format", "json"];
    assert_eq!(job.command("query", &arguments).run().success().json()[0]["users"], 0);
}
