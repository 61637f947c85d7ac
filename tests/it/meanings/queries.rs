//! `query`, with and without `--of`, `--total` and `--sum`.

use fastrand::Rng;
use serde_json::{Value, json};

use super::each_log;
use super::log::{Log, User, date};
use super::sets::{Grouping, Quantity, Set};

/// No question reads a day outside the log from these dates.
const DATES: [i32; 2] = [5, 10];

struct Query {
    set: Set,
    of: Option<Set>,
    grouping: Grouping,
    is_total: bool,
    /// With the first and last offset, if it has brackets.
    sum: Option<(Quantity, Option<(i32, i32)>)>,
}

impl Query {
    fn random(random: &mut Rng) -> Self {
        Self {
            set: Set::random(random, 2),
            of: random.bool().then(|| Set::random(random, 1)),
            grouping: Grouping::random(random),
            is_total: random.bool(),
            sum: random.bool().then(|| (Quantity::random(random), random.bool().then(|| (random.i32(-2..=1), 3)))),
        }
    }

    fn flags(&self) -> Vec<String> {
        let mut flags = vec![format!("--from={}", date(DATES[0])), format!("--to={}", date(DATES[1]))];
        flags.extend(self.grouping.flags());
        flags.extend(self.of.iter().map(|of| format!("--of={}", of.text())));
        flags.extend(self.is_total.then(|| "--total".into()));
        flags.extend(self.sum.map(|(quantity, days)| {
            format!(
                "--sum={}{}",
                quantity.text(),
                days.map(|(first, last)| format!("[{first}..{last}]")).unwrap_or_default()
            )
        }));
        flags
    }

    /// `None` if the user is not in the subject on any of `dates`. Otherwise their sum if they are counted.
    fn of_user(&self, user: &User, value: Option<&str>, dates: &[i32]) -> Option<Option<i64>> {
        let subject = self.of.as_ref().unwrap_or(&self.set);
        let is_picked = |day: &i32| subject.picks(user, *day, &|day| self.grouping.picks(value, user, day));
        let own_dates: Vec<_> = dates.iter().copied().filter(is_picked).collect();
        let first = *own_dates.first()?;
        let tried = if self.set.has_offsets() { &own_dates[..1] } else { &own_dates };
        let is_counted = self.of.is_none() || tried.iter().any(|day| self.set.holds(user, *day));
        Some(is_counted.then(|| match self.sum {
            None => 0,
            Some((quantity, None)) => own_dates.iter().map(|day| quantity.on(user, *day)).sum(),
            Some((quantity, Some((from, to)))) => (first + from..=first + to).map(|day| quantity.on(user, day)).sum(),
        }))
    }

    /// A row's users, base and sum in hundredths.
    fn expected(&self, log: &Log, value: Option<&str>, dates: &[i32]) -> (usize, usize, i64) {
        let subject: Vec<_> = log.0.iter().filter_map(|user| self.of_user(user, value, dates)).collect();
        (subject.iter().flatten().count(), subject.len(), subject.iter().flatten().sum())
    }
}

#[test]
fn queries_give_what_the_rows_give() {
    let (mut rows_with_users, mut rows_with_sums) = (0, 0);
    each_log(|log, places, random| {
        for _ in 0..25 {
            let query = Query::random(random);
            let found = places.rows("query", &[query.set.text()], &query.flags());
            let all_dates = Vec::from_iter(DATES[0]..=DATES[1]);
            for dates in all_dates.chunks(if query.is_total { all_dates.len() } else { 1 }) {
                for value in query.grouping.values() {
                    let is_own =
                        |row: &&Value| row["date"] == date(dates[0]).to_string() && row["value"] == json!(value);
                    let row = found.iter().find(is_own).unwrap_or_else(|| panic!("no row: {:?}", query.flags()));
                    let (users, base, hundredths) = query.expected(log, value, dates);
                    let sum = query.sum.map(|_| hundredths as f64 / 100.0);
                    assert_eq!(
                        json!([row["users"], row["base"], row["sum"].as_f64(), row["partial"]]),
                        json!([users, query.of.as_ref().map(|_| base), sum, false]),
                        "{} {:?}: {row}",
                        query.set.text(),
                        query.flags()
                    );
                    if let Some(sum) = sum.filter(|_| base > 0) {
                        assert!((row["mean"].as_f64().unwrap() - sum / base as f64).abs() < 1e-9, "{row}");
                    }
                    rows_with_users += usize::from(users > 0);
                    rows_with_sums += usize::from(hundredths != 0);
                }
            }
        }
    });
    assert!(rows_with_users > 200 && rows_with_sums > 60, "{rows_with_users} {rows_with_sums}");
}
