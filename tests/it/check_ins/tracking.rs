//! Checking users in and looking them up, in every layout.

use std::collections::BTreeSet;
use std::sync::{Arc, Barrier, Mutex};

use bitcohort::Tracker;
use chrono::{Datelike, Days, NaiveDate};
use serde_json::json;

use super::{DAILY, FROM_EPOCH, MONTHLY, YEARLY, job, tracker};
use crate::support::{Cluster, Fate, Proxy, Server, day, days};

const LAYOUTS: [&str; 8] = [
    YEARLY,
    MONTHLY,
    FROM_EPOCH,
    "key = 'sign:{date:%Y}:{user}'\nfirst_bit = 1\nttl_days = 30\nids = 'mapped'\nkey_encoding = 'java'",
    DAILY,
    "key = 'active:{date}:{shard}'\nshard_size = 3\nttl_days = 30",
    "key = 'active:{date}:{shard}'\nshard_by = 'modulo'\nshards = 4\nids = 'mapped'",
    "key = ['web:{date}', 'app:{date}']",
];

fn in_every_layout(check: impl Fn(&Tracker)) {
    let server = Server::start();
    for layout in LAYOUTS {
        println!("{layout}");
        server.exec("FLUSHALL");
        check(&tracker(&job(&server, "2024-01-01", layout)));
    }
}

fn attend(tracker: &Tracker, user: &str, first: &str, last: &str) {
    days(day(first), day(last)).for_each(|day| assert!(tracker.check_in(user, day).unwrap(), "{day}"));
}

/// `month_days`, `streak` and `streak_before`.
fn numbers(tracker: &Tracker, user: &str, date: &str) -> [u32; 3] {
    let found = tracker.look_up(user, day(date)).unwrap();
    assert_eq!(found.active, found.streak > 0);
    [found.month_days, found.streak, found.streak_before]
}

#[test]
fn all_of_november_and_2_december_is_a_streak_of_1() {
    in_every_layout(|tracker| {
        attend(tracker, "7", "2024-11-01", "2024-11-30");
        attend(tracker, "7", "2024-12-02", "2024-12-02");
        assert_eq!(numbers(tracker, "7", "2024-11-30"), [30, 30, 29]);
        assert_eq!(numbers(tracker, "7", "2024-12-01"), [0, 0, 30]);
        assert_eq!(numbers(tracker, "7", "2024-12-02"), [1, 1, 0]);
    });
}

#[test]
fn from_30_december_to_2_january_is_a_streak_of_4_with_or_without_day_366() {
    in_every_layout(|tracker| {
        for year in [2023, 2024] {
            attend(tracker, "7", &format!("{year}-12-30"), &format!("{}-01-02", year + 1));
            assert_eq!(numbers(tracker, "7", &format!("{}-01-02", year + 1)), [2, 4, 3]);
        }
    });
}

#[test]
fn day_366_has_the_last_bit_of_its_own_year() {
    let server = Server::start();
    for first_bit in [0, 1] {
        server.exec("FLUSHALL");
        let job = job(&server, "2024-01-01", &format!("key = 'sign:{{date:%Y}}:{{user}}'\nfirst_bit = {first_bit}"));
        attend(&tracker(&job), "7", "2024-12-31", "2024-12-31");
        assert_eq!(server.keys("*"), ["sign:2024:7"]);
        assert_eq!(server.query::<u32>(&["BITPOS", "sign:2024:7", "1"]), 365 + first_bit);
    }
}

#[test]
fn a_month_that_starts_in_mid_byte_counts_only_its_own_days() {
    in_every_layout(|tracker| {
        attend(tracker, "7", "2025-02-25", "2025-03-02");
        attend(tracker, "7", "2025-03-31", "2025-04-05");
        assert_eq!(numbers(tracker, "7", "2025-03-31"), [3, 1, 0]);
        let found = tracker.look_up("7", day("2025-03-01")).unwrap();
        assert_eq!((found.month_days, found.calendar), (1, ["2025-03-01", "2025-03-02", "2025-03-31"].map(day).into()));
    });
}

#[test]
fn many_users_at_once_agree_with_plain_sets() {
    let (first, last, mut random) = (day("2023-10-01"), day("2025-01-20"), fastrand::Rng::with_seed(7));
    let mut history = |habit: f64| days(first, last).filter(|_| random.f64() < habit).collect();
    let histories: [BTreeSet<NaiveDate>; 5] = [0.0, 1.0, 0.99, 0.3, 0.9].map(&mut history);
    let users = ["10", "3", "0", "11", "4"];
    in_every_layout(|tracker| {
        for day in days(first, last) {
            let active = users.iter().zip(&histories).filter(|(_, history)| history.contains(&day));
            tracker.check_in_many(&Vec::from_iter(active.map(|(user, _)| user)), day).unwrap();
        }
        for date in [first, day("2024-01-01"), day("2024-02-29"), last, last + Days::new(1)] {
            for (found, history) in tracker.look_up_many(&users, date).unwrap().iter().zip(&histories) {
                let run = |end: NaiveDate| {
                    std::iter::successors(Some(end), NaiveDate::pred_opt)
                        .take_while(|day| history.contains(day))
                        .count() as u32
                };
                let month: Vec<_> = history.iter().copied().filter(|day| day.with_day(1) == date.with_day(1)).collect();
                assert_eq!([found.streak, found.streak_before], [run(date), run(date - Days::new(1))]);
                assert_eq!(found.month_days as usize, month.iter().filter(|day| **day <= date).count());
                assert_eq!(found.calendar, month);
            }
        }
    });
}

fn firsts_among_100(tracker: &Tracker) -> usize {
    let (start, today) = (Barrier::new(100), tracker.today());
    let check_in = || {
        start.wait();
        tracker.check_in("7", today).unwrap()
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (0..100).map(|_| scope.spawn(check_in)).collect();
        threads.into_iter().map(|thread| usize::from(thread.join().unwrap())).sum()
    })
}

#[test]
fn of_100_concurrent_check_ins_exactly_one_is_first() {
    in_every_layout(|tracker| assert_eq!(firsts_among_100(tracker), 1));
}

#[test]
fn a_cluster_takes_check_ins_and_look_ups_across_its_slots() {
    let cluster = Cluster::start();
    for layout in [YEARLY, "key = ['web:{date}:{shard}', 'app:{date}:{shard}']\nshard_size = 2\nttl_days = 9"] {
        let tracker = tracker(&job(cluster.seed(), "2024-01-01", layout));
        ["1", "2", "3"].iter().for_each(|user| attend(&tracker, user, "2024-12-30", "2025-01-02"));
        let found = tracker.look_up_many(&["3", "9", "1"], day("2025-01-02")).unwrap();
        assert_eq!(Vec::from_iter(found.iter().map(|user| user.streak)), [4, 0, 4]);
        assert!(!tracker.check_in("2", day("2025-01-01")).unwrap());
    }
}

#[test]
fn activity_in_another_hour_or_template_is_not_a_first_check_in() {
    let server = Server::start();
    server.exec("SETBIT hour:2025010117 1 1\nSETBIT other:2025-01-01 2 1");
    let tracker = tracker(&job(&server, "2025-01-01", "key = ['hour:{date:%Y%m%d%H}', 'other:{date}']"));
    assert!(tracker.look_up("1", day("2025-01-01")).unwrap().active);
    assert_eq!(tracker.check_in_many(&["1", "2", "3", "3"], day("2025-01-01")).unwrap(), [false, false, true, false]);
}

fn behind(proxy: &Proxy, layout: &str) -> Tracker {
    let text = format!("name = 'app'\nsince = 2025-01-01\n[source]\nurl = '{}'\n{layout}\nttl_days = 9", proxy.url());
    Tracker::from_toml(&text).unwrap()
}

#[test]
fn a_check_in_with_its_ttl_is_one_command_and_so_is_a_calendar_look_up() {
    let server = Server::start();
    let (proxy, commands) = (Proxy::before(&server), Arc::new(Mutex::new(Vec::new())));
    let seen = commands.clone();
    proxy.rule(move |command| {
        seen.lock().unwrap().push(command[0].clone());
        Fate::Pass
    });
    let (yearly, daily) = (behind(&proxy, YEARLY), behind(&proxy, DAILY));
    for tracker in [&yearly, &daily] {
        attend(tracker, "1", "2025-03-01", "2025-03-01");
    }
    commands.lock().unwrap().clear();
    for tracker in [&yearly, &daily] {
        attend(tracker, "1", "2025-03-02", "2025-03-02");
    }
    assert_eq!(numbers(&yearly, "1", "2025-03-02"), [2, 2, 1]);
    assert_eq!(*commands.lock().unwrap(), ["EVAL", "EVAL", "GETRANGE"]);
}

#[test]
fn a_check_in_whose_reply_is_lost_fails_rather_than_say_it_was_not_first() {
    let server = Server::start();
    let proxy = Proxy::before(&server);
    let tracker = behind(&proxy, YEARLY);
    proxy.rule(|command| if command[0] == "EVAL" { Fate::LoseReply } else { Fate::Pass });
    let error = tracker.check_in("1", day("2025-03-01")).unwrap_err();
    assert!(error.is_transient() && error.to_string().contains("may have taken effect"), "{error}");
    assert_eq!(server.calls("eval"), 1);
    assert!(tracker.look_up("1", day("2025-03-01")).unwrap().active);
}

#[test]
fn keys_get_a_ttl_that_lets_a_streak_into_the_next_year_and_is_never_shortened() {
    let server = Server::start();
    let days_left = |key: &str| (server.query::<f64>(&["TTL", key]) / 86_400.0).round() as i64;
    let yearly = tracker(&job(&server, "2020-01-01", &format!("{YEARLY}\nttl_days = 30")));
    let today = crate::support::today();
    assert_eq!(yearly.today(), today);
    let key = |user| format!("sign:{}:{user}", today.year());
    server.exec(&format!("SETEX {} 3600 x\nSETEX {} {} x", key(2), key(3), 5000 * 86_400));
    yearly.check_in_many(&["1", "2", "3"], today).unwrap();
    let needed = (day(&format!("{}-01-01", today.year() + 2)) - today).num_days();
    assert_eq!([1, 2, 3].map(|user| days_left(&key(user))), [needed, needed, 5000]);

    attend(&yearly, "1", "2020-05-05", "2020-05-05");
    assert_eq!(days_left("sign:2020:1"), 31);
    attend(&tracker(&job(&server, "2020-01-01", &format!("{DAILY}\nttl_days = 30"))), "1", "2020-05-05", "2020-05-05");
    assert_eq!(days_left("active:2020-05-05"), 30);

    // A key that was there already, and has no expiry, gets none.
    server.set_bits("active:2020-05-06", [7]);
    attend(&tracker(&job(&server, "2020-01-01", &format!("{DAILY}\nttl_days = 30"))), "1", "2020-05-06", "2020-05-06");
    server.set_bits("sign:2020:9", [7]);
    attend(&yearly, "9", "2020-05-05", "2020-05-05");
    assert_eq!(["active:2020-05-06", "sign:2020:9"].map(|key| server.query::<i64>(&["TTL", key])), [-1; 2]);
    attend(&tracker(&job(&server, "2020-01-01", MONTHLY)), "1", "2020-05-05", "2020-05-05");
    assert_eq!(server.query::<i64>(&["TTL", "sign:1:202005"]), -1);
}

#[test]
fn track_and_user_print_their_objects_and_a_run_counts_the_check_ins() {
    let server = Server::start();
    let job = job(&server, "2025-01-01", YEARLY);
    let run = |command, arguments: &[&str]| job.command(command, arguments).run().success();
    run("track", &["42", "--date", "2025-01-01"]).prints("42: first check-in on 2025-01-01");
    let tracked = run("track", &["42", "43", "42", "--date", "2025-01-02", "--format", "json"]).json();
    let first = |user, first| json!({"user": user, "first": first});
    assert_eq!(tracked, json!([first("42", true), first("43", true), first("42", false)]));
    assert_eq!(
        run("user", &["42", "--date", "2025-01-02", "--format", "json"]).json(),
        json!([{"user": "42", "date": "2025-01-02", "active": true, "month_days": 2, "streak": 2, "streak_before": 1}])
    );
    run("user", &["42", "--date", "2025-01-03", "--calendar"])
        .prints("42: not active on 2025-01-03, after a streak of 2 days; 2 active days in January so far")
        .prints("  Mon  Tue  Wed  Thu  Fri  Sat  Sun\n              1    2    .    .    .\n");
    job.run_through("2025-01-02").success();
    assert_eq!(job.figures().users("active day 2025-01-02"), 2);
}

#[test]
fn today_is_the_jobs_own_and_other_impossible_days_are_refused() {
    let server = Server::start();
    // These zones are 25 hours apart, so never on the same date.
    let in_zone = |zone: &str| job(&server, &format!("2025-01-01\ntimezone = '{zone}'"), FROM_EPOCH);
    let (ahead, behind) = (in_zone("Pacific/Kiritimati"), in_zone("Pacific/Pago_Pago"));
    let date = ahead.command("user", &["1", "--format", "json"]).run().success().json()[0]["date"].take();
    behind.command("track", &["1", "--date", date.as_str().unwrap()]).run().exits(2).says("in the future");
    behind.command("track", &["1", "--date", "2023-01-03"]).run().exits(2).says("before source.epoch");
    for date in [NaiveDate::MIN, NaiveDate::MAX] {
        assert!(!tracker(&ahead).look_up("1", date).unwrap_err().is_transient());
    }
    assert_eq!(numbers(&tracker(&ahead), "1", "1970-01-01"), [0; 3]);
    assert_eq!(server.keys("*"), [""; 0]);
}
