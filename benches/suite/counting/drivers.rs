//! `drivers` for 50 events and 10 million new users, against the core run.

use rayon::prelude::*;

use super::data::{CORE_METRICS, Data, date};
use crate::bench::Bench;
use crate::measure;
use crate::support::{Job, Server, night_after};

const RUNS: usize = 3;
const USERS: u64 = 10_000_000;
const EVENTS: usize = 50;
const START_DATES: usize = 60;
/// The last users' target ends 27 days after they start.
const DAYS: usize = START_DATES + 27;

pub fn drivers(bench: &mut Bench) {
    let core = {
        let data = Data::core(bench, bench.server());
        data.first_run(RUNS, &data.job(CORE_METRICS)).seconds
    };
    let (server, words_a_date) = (bench.server(), (bench.scaled(USERS) as usize).div_ceil(64 * START_DATES));
    write_keys(&server, words_a_date);
    let events: String = (0..EVENTS).map(|event| format!("e{event} = 'e{event}:{{date}}'\n")).collect();
    let source = "[source]\nkey = 'active:{date}'\nexisting_below = 0";
    let text = format!("name = 'bench'\nsince = {}\n{source}\n[events]\n{events}", date(0));
    let now = night_after(date(DAYS - 1));

    for (place, history) in [("history", "[history]\nurl = 'history'"), ("Redis", "")] {
        let job = Job::on(&server, &format!("{text}{history}").replace("'bench'", &format!("'{place}'")));
        measure::process(job.command("run", &["--now", &now]));
        let usage = measure::best(RUNS, || {
            let (usage, printed) = measure::process(job.command("drivers", &["--format=json", "--now", &now]));
            let rows: Vec<serde_json::Value> = serde_json::from_str(&printed).unwrap();
            assert_eq!(rows.len(), EVENTS);
            assert_eq!((&rows[0]["set"], &rows[0]["verdict"]), (&"e0[0..6] >= 1".into(), &"real".into()));
            assert_eq!(rows[0]["base"], 64 * words_a_date * START_DATES);
            usage
        });
        let ratio = usage.seconds / core;
        bench.check(
            format!("drivers from {place}: 50 events, 10 million new users, 60 start dates"),
            format!("{usage}; core run {core:.2} s: **{ratio:.2}x**"),
            "5x, 256 MB",
            ratio <= 5.0 && usage.peak_mb <= 256.0,
        );
    }
}

/// Ids count up. After their first day, a quarter of the users are active each day, and each event is done by between
/// a quarter and a 64th of those who are. Users who do `e0` on their first day are active twice as often from their
/// second week on.
fn write_keys(server: &Server, words_a_date: usize) {
    let mut planted = Vec::new();
    for day in 0..DAYS {
        let mut random = fastrand::Rng::with_seed(day as u64);
        let word_of = |at: usize| match day - at / words_a_date {
            0 => u64::MAX,
            1..7 => random.u64(..) & random.u64(..),
            _ => random.u64(..) & (random.u64(..) | planted[at]),
        };
        let active: Vec<u64> = (0..words_a_date * START_DATES.min(day + 1)).map(word_of).collect();
        let users_of = |event: usize| {
            let mut random = fastrand::Rng::with_seed((DAYS + day * EVENTS + event) as u64);
            Vec::from_iter(active.iter().map(|word| (0..2 + event % 5).fold(*word, |word, _| word & random.u64(..))))
        };
        let events: Vec<_> = (0..EVENTS).into_par_iter().map(users_of).collect();
        planted.extend_from_slice(&events[0][planted.len()..]);

        let mut connection = server.connection();
        let named = events.iter().enumerate().map(|(event, users)| (format!("e{event}"), users));
        for (name, users) in named.chain([("active".into(), &active)]) {
            let bytes = bytemuck::cast_slice::<_, u8>(users);
            redis::cmd("SET").arg(format!("{name}:{}", date(day))).arg(bytes).exec(&mut connection).unwrap();
        }
    }
}
