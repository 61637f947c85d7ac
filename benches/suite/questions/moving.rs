//! A dimension whose users move, against one that never changes: the time of a breakdown, and the space of its past.

use serde_json::Value;

use super::{COUNTRIES, RUNS, SHARD_USERS, SINCE, ask, date};
use crate::bench::Bench;
use crate::measure;
use crate::support::{Job, Server, night_after};

const DAYS: u16 = 30;
const DAYS_OF_A_YEAR: f64 = 365.0;
/// One user in this many moves each day.
const USERS_A_MOVER: usize = 1000;
const REST_OF_JOB: &str = r#"
[history]
url = "history"
[metrics]
periods = ["day"]
rolling = []
lifecycle = []
streaks = []
days_active = []
retention = { cohorts = [] }
[dimensions]
country = "country:{value}"
"#;

/// Each user's country, and the same as a bitmap for each country.
struct Countries {
    of_user: Vec<u8>,
    bitmaps: Vec<Vec<u8>>,
}

impl Countries {
    fn random(users: usize, random: &mut fastrand::Rng) -> Self {
        let of_user = Vec::from_iter((0..users).map(|_| random.u8(..COUNTRIES as u8)));
        let mut countries = Self { of_user, bitmaps: vec![vec![0; users / 8]; COUNTRIES] };
        (0..users).for_each(|user| countries.flip(user));
        countries
    }

    fn flip(&mut self, user: usize) {
        self.bitmaps[usize::from(self.of_user[user])][user / 8] ^= 0x80 >> (user % 8);
    }

    fn move_some(&mut self, random: &mut fastrand::Rng) {
        for _ in 0..self.of_user.len() / USERS_A_MOVER {
            let user = random.usize(..self.of_user.len());
            self.flip(user);
            self.of_user[user] = (self.of_user[user] + random.u8(1..COUNTRIES as u8)) % COUNTRIES as u8;
            self.flip(user);
        }
    }

    fn write(&self, server: &Server) {
        (0..)
            .zip(&self.bitmaps)
            .for_each(|(country, users): (u8, _)| set(server, &format!("country:{country}"), users));
    }
}

fn set(server: &Server, key: &str, bytes: &[u8]) {
    redis::cmd("SET").arg(key).arg(bytes).exec(&mut server.connection()).unwrap();
}

pub fn moving(bench: &mut Bench) {
    let (server, mut random) = (bench.server(), fastrand::Rng::with_seed(1));
    let words = bench.scaled(SHARD_USERS) as usize / 64;
    let [moving, fixed] = ["moving", "fixed"].map(|name| {
        let top = format!("name = '{name}'\nsince = {SINCE}\nlookback_days = 0");
        Job::on(&server, &format!("{top}\n[source]\nkey = 'active:{{date}}'\n{REST_OF_JOB}"))
    });
    let run = |job: &Job, index| measure::process(job.command("run", &["--now", &night_after(date(index))])).0;

    let (mut countries, mut expected, mut night) = (Countries::random(64 * words, &mut random), Vec::new(), None);
    for index in 0..DAYS {
        let active = Vec::from_iter((0..words).map(|_| random.u64(..) & random.u64(..)));
        let active: &[u8] = bytemuck::cast_slice(&active);
        set(&server, &format!("active:{}", date(index)), active);
        countries.move_some(&mut random);
        countries.write(&server);
        let in_first_country = active.iter().zip(&countries.bitmaps[0]).map(|(a, b)| u64::from((a & b).count_ones()));
        expected.push(in_first_country.sum::<u64>());
        night = Some(run(&moving, index));
    }
    run(&fixed, DAYS - 1);

    let question = ["query", "active", "--by=country", &format!("--from={SINCE}")];
    let [(with_moves, counts), (without, _)] = [&moving, &fixed].map(|job| ask(job, DAYS, &question, RUNS));
    let in_first_country = counts.iter().filter(|row| row[1] == 0).map(|row| row[2].cast_unsigned());
    assert_eq!(Vec::from_iter(in_first_country), expected);
    let ratio = with_moves.seconds / without.seconds;
    let measured = format!("{:.3} s; if nobody moves {:.3} s: **{ratio:.2}x**", with_moves.seconds, without.seconds);
    bench.check("30 days by 30 countries, 0.1% moving a day", measured, "2x", ratio <= 2.0);

    // The two histories hold the same but for the changes, of which there is one day fewer than of activity.
    let (activity, newest) = (stored_bytes(&fixed, "source.key"), stored_bytes(&fixed, "dimensions."));
    let changes =
        measure::bytes_in(&moving.folder().join("history")) - measure::bytes_in(&fixed.folder().join("history"));
    let of_a_year = newest + changes / f64::from(DAYS - 1) * DAYS_OF_A_YEAR;
    let share = of_a_year / (activity / f64::from(DAYS) * DAYS_OF_A_YEAR);
    let measured = format!("{:.0} MB, from {DAYS} days: **{:.1}%** of the activity", of_a_year / 1e6, 100.0 * share);
    bench.check("keeping those countries for a year", measured, "10%", share <= 0.1);
    night.into_iter().for_each(|usage| bench.report("a night that copies them and finds who moved", usage));
}

/// The size of the bitmaps in a job's history whose names have this start.
fn stored_bytes(job: &Job, start: &str) -> f64 {
    let listed = measure::process(crate::support::bitcohort(&["history", "list", job.path(), "--format=json"])).1;
    let listed: Value = serde_json::from_str(&listed).unwrap();
    let own = listed["bitmaps"].as_array().unwrap().iter().filter(|it| it["name"].as_str().unwrap().starts_with(start));
    own.map(|bitmap| bitmap["bytes"].as_f64().unwrap()).sum()
}
