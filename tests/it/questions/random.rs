//! Random questions against plain sets, with a lost day, in each layout, before and after a run.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use fastrand::Rng;
use serde_json::{Value, json};

use super::oracle::{EVERYONE, Filter, Mask, Reader, Set, members};
use super::{LAST_DAY, Shop, USERS};
use crate::oracle::Users;
use crate::support::{Job, Layout, Outcome, Server, cases, day, days, night_after};

/// The rows of a question, which must be the same when it is cut into plans of a few bitmaps each.
#[track_caller]
fn rows(job: &Job, command: &str, arguments: &[&str]) -> Vec<Value> {
    let whole = super::rows(job, command, arguments);
    let split = ask_in_small_plans(job, command, &[arguments, &["--format=json"]].concat());
    assert_eq!(split.json(), json!(whole), "{command} {arguments:?}");
    whole
}

#[track_caller]
fn ask_in_small_plans(job: &Job, command: &str, arguments: &[&str]) -> Outcome {
    let program = job.command(command, arguments).args(&["--now", &night_after(day(LAST_DAY))]);
    program.env("BITCOHORT_PLAN_INPUTS", "12").run().success()
}

fn each_shop(mut test: impl FnMut(&Shop, &Job, &mut Rng)) {
    let layouts = [Layout::Unsharded, Layout::Range { shard_size: 32 }, Layout::Modulo { shards: 3 }];
    for seed in 0..cases(3) {
        let (server, mut shop) = (Server::start(), Shop::new(seed));
        shop.world.lose("2025-01-09");
        let job = shop.install(&server, layouts[seed as usize % 3]);
        // First days then come from the job's record for the older days, and from the keys for the newer.
        if seed > 0 {
            job.run_through(["2025-01-14", LAST_DAY][seed as usize % 2]).exits(3);
        }
        let before = server.snapshot("*");
        test(&shop, &job, &mut Rng::with_seed(seed));
        assert!(server.snapshot("*") == before, "a question wrote something");
    }
}

/// The users of a group on a day. `by` is a dimension with its values, and `value` is empty for none of them.
fn group(reader: &Reader, by: Option<(&str, &[&str])>, value: &str, date: chrono::NaiveDate) -> Mask {
    let of = |value| reader.name(&format!("{}={value}", by.unwrap().0), date);
    match (by, value) {
        (None, _) => EVERYONE,
        (Some((_, values)), "") => values.iter().fold(EVERYONE, |rest, value| rest & !of(*value)),
        _ => of(value),
    }
}

const DIMENSIONS: [Option<(&str, &[&str])>; 3] =
    [None, Some(("country", &["BR", "DE", "São Tomé"])), Some(("plan", &["free", "pro"]))];

#[test]
fn every_query_gives_what_plain_sets_give() {
    let mut whole_rows = 0;
    each_shop(|shop, job, random| {
        let reader = Reader::new(shop);
        for _ in 0..14 {
            let depth = random.u32(0..=3);
            let set = Set::random(random, depth, true);
            let [of, filter] = [true, false].map(|ahead| random.bool().then(|| Set::random(random, 1, ahead)));
            let by = DIMENSIONS[random.usize(..3)];
            let mut arguments = vec![set.text(), "--from=2025-01-01".into(), format!("--to={LAST_DAY}")];
            arguments.extend(
                [("of", &of), ("where", &filter)]
                    .iter()
                    .filter_map(|(flag, set)| Some(format!("--{flag}={}", set.as_ref()?.text()))),
            );
            arguments.extend(by.map(|(name, _)| format!("--by={name}")));

            let mut expected = BTreeMap::new();
            for date in days(day("2025-01-01"), day(LAST_DAY)) {
                for value in by.map_or(&[][..], |(_, values)| values).iter().chain(&[""]) {
                    [&reader.known, &reader.unknown, &reader.unclosed].iter().for_each(|flag| flag.set(false));
                    let within = |date| {
                        let filter = filter.as_ref().map_or(EVERYONE, |filter| reader.users(filter, date));
                        filter & group(&reader, by, value, date)
                    };
                    let subject = reader.picked(of.as_ref().unwrap_or(&set), date, Some(&within));
                    let base = of.as_ref().map(|_| subject);
                    let users = if of.is_some() { reader.users(&set, date) } else { subject };
                    let users = (users & base.unwrap_or(EVERYONE)).count_ones();
                    if !reader.unclosed.get() && (reader.known.get() || !reader.unknown.get()) {
                        let row = json!([users, base.map(Mask::count_ones), reader.unknown.get()]);
                        expected.insert(json!([date.to_string(), by.map(|_| value)]).to_string(), row);
                    }
                }
            }
            let found = rows(job, "query", &Vec::from_iter(arguments.iter().map(String::as_str)));
            whole_rows += found.iter().filter(|row| row["partial"] == false && row["users"] != 0).count();
            let entry = |row: &Value| {
                (json!([row["date"], row["value"]]).to_string(), json!([row["users"], row["base"], row["partial"]]))
            };
            assert_eq!(BTreeMap::from_iter(found.iter().map(entry)), expected, "{arguments:?}");
        }
    });
    assert!(whole_rows > 200, "{whole_rows}");
}

#[test]
fn totals_ids_and_funnels_give_what_plain_sets_give() {
    let mut finishers = 0;
    each_shop(|shop, job, random| {
        let (reader, starts) = (Reader::new(shop), days(day("2025-01-11"), day("2025-01-16")));
        for by in DIMENSIONS {
            let steps = [Set::random(random, 1, false), Set::Name("active"), Set::random(random, 1, false)];
            let (texts, within) = (steps.each_ref().map(Set::text), random.i64(0..5));
            let range = ["--from=2025-01-11", "--to=2025-01-16"];

            let union: Users = starts.clone().flat_map(|date| members(reader.users(&steps[0], date))).collect();
            let listed =
                ask_in_small_plans(job, "query", &[&[&texts[0], "--total", "--ids", "--force"][..], &range].concat());
            assert_eq!(listed.stdout.lines().map(|id| id.parse().unwrap()).collect::<Users>(), union, "{}", texts[0]);

            let flags = [format!("--within={within}")].into_iter().chain(by.map(|(name, _)| format!("--by={name}")));
            let arguments: Vec<_> = texts.iter().cloned().chain(flags).chain(range.map(String::from)).collect();
            let found = rows(job, "funnel", &Vec::from_iter(arguments.iter().map(String::as_str)));
            assert_eq!(found.len(), 3 * by.map_or(1, |(_, values)| values.len() + 1));
            for row in found {
                let filter = |date| group(&reader, by, row["value"].as_str().unwrap_or(""), date);
                let daily = |step: usize| {
                    let filter: Option<Filter> = if step == 0 { Some(&filter) } else { None };
                    days(day("2025-01-11"), day(LAST_DAY))
                        .map(|it| (it, Users::from_iter(members(reader.picked(&steps[step], it, filter)))))
                        .collect()
                };
                let daily: [BTreeMap<_, _>; 3] = [0, 1, 2].map(daily);
                // Taking each step on its earliest possible day is a user's best try from that start.
                let reaches = |step: usize, user| {
                    starts.clone().filter(|start| daily[0][start].contains(&user)).any(|start| {
                        let next = |from, on: &BTreeMap<_, Users>| {
                            days(from, start + TimeDelta::days(within)).find(|it| on[it].contains(&user))
                        };
                        daily[1..step].iter().try_fold(start, next).is_some()
                    })
                };
                let count = |step| (0..USERS).filter(|user| reaches(step, *user)).count();
                let step = row["step"].as_u64().unwrap() as usize;
                assert_eq!(
                    json!([row["users"], row["base"]]),
                    json!([count(step), (step > 1).then(|| count(step - 1))]),
                    "{arguments:?} {row}"
                );
                finishers += if step == 3 { count(step) } else { 0 };
            }
        }
    });
    assert!(finishers > 20, "{finishers}");
}
