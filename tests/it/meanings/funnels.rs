//! `funnel`, against a search through every way of giving a user's rows to its steps.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};

use super::log::{DAYS, EVENTS, User, date};
use super::sets::{Grouping, Set};
use super::{Places, each_log};
use crate::support::night_after;

const STARTS: [i32; 2] = [3, 7];

/// A step's users, and the events of which it takes a row. With none, it takes no place in a day's order.
struct Step(Set, Vec<&'static str>);

impl Step {
    fn random(random: &mut Rng) -> Self {
        let event = random.choice(EVENTS).unwrap();
        let pair = |operator, other| Set::Pair(Set::Activity(event).into(), operator, Box::new(other));
        match random.u8(..9) {
            0 => Self(Set::Activity("active"), Vec::new()),
            1 => Self(Set::Value(0, "pro"), Vec::new()),
            2 => Self(Set::First(event), vec![event]),
            3 => Self(pair("and", Set::Value(1, "ios")), vec![event]),
            4 => Self(pair("or", Set::Activity("view")), vec![event, "view"]),
            _ => Self(Set::Activity(event), vec![event]),
        }
    }
}

struct Search<'a> {
    user: &'a User,
    last_day: i32,
    /// Whether rows of different events at one time are taken to be out of order.
    is_strict: bool,
}

impl Search<'_> {
    /// Whether the user can take `steps`, the first on one of `days`, having used the rows with these indexes.
    fn finishes(&self, steps: &[Step], days: std::ops::RangeInclusive<i32>, used: &[usize]) -> bool {
        let Some((Step(set, events), later)) = steps.split_first() else { return true };
        let rows = &self.user.rows;
        let may_follow = |at: usize| {
            let is_after = |last: &usize| {
                let [row, last] = [&rows[at], &rows[*last]];
                let order = (row.day, row.hour).cmp(&(last.day, last.hour));
                order.is_gt() || order.is_eq() && (!self.is_strict || row.event == last.event)
            };
            events.contains(&rows[at].event) && !used.contains(&at) && used.last().is_none_or(is_after)
        };
        days.filter(|day| set.holds(self.user, *day)).any(|day| match events.is_empty() {
            true => self.finishes(later, day..=self.last_day, used),
            false => (0..rows.len())
                .filter(|at| rows[*at].day == day && may_follow(*at))
                .any(|at| self.finishes(later, day..=self.last_day, &[used, &[at]].concat())),
        })
    }
}

#[test]
fn funnels_give_what_the_rows_give() {
    let (mut finishers, mut assumed) = (0, 0);
    each_log(|log, places, random| {
        for _ in 0..15 {
            let steps: Vec<_> = (0..random.usize(2..=4)).map(|_| Step::random(random)).collect();
            let (grouping, within) = (Grouping::random(random), [0, 0, 1, 5][random.usize(..4)]);
            let texts: Vec<_> = steps.iter().map(|step| step.0.text()).collect();
            let mut flags = vec![format!("--from={}", date(STARTS[0])), format!("--to={}", date(STARTS[1]))];
            flags.extend(grouping.flags().into_iter().chain([format!("--within={within}")]));
            let found = places.rows("funnel", &texts, &flags);

            let reaching = |value, step: usize, is_strict| -> BTreeSet<usize> {
                let reaches = |user: &User| {
                    let is_picked =
                        |start: &i32| steps[0].0.picks(user, *start, &|day| grouping.picks(value, user, day));
                    let search = |start| Search { user, last_day: start + within, is_strict };
                    (STARTS[0]..=STARTS[1])
                        .filter(is_picked)
                        .any(|start| search(start).finishes(&steps[..step], start..=start, &[]))
                };
                (0..log.0.len()).filter(|user| reaches(&log.0[*user])).collect()
            };
            for value in grouping.values() {
                for step in 1..=steps.len() {
                    let row =
                        found.iter().find(|row: &&Value| row["step"] == step && row["value"] == json!(value)).unwrap();
                    let [users, certain] = [false, true].map(|is_strict| reaching(value, step, is_strict).len());
                    assert_eq!(
                        json!([row["users"], row["assumed"]]),
                        json!([users, users - certain]),
                        "{texts:?} {flags:?}: {row}"
                    );
                    finishers += if step == steps.len() { users } else { 0 };
                    assumed += users - certain;
                }
            }
            if grouping.values() == [None] {
                let dropped = &reaching(None, 1, false) - &reaching(None, 2, false);
                assert_eq!(dropped_after_first_step(places, &texts, &flags), dropped, "{texts:?} {flags:?}");
            }
        }
    });
    assert!(finishers > 200 && assumed > 20, "{finishers} {assumed}");
}

/// The numbers in the ids that `--dropped` lists.
fn dropped_after_first_step(places: &Places, steps: &[String], flags: &[String]) -> BTreeSet<usize> {
    let arguments = Vec::from_iter(steps.iter().chain(flags).map(String::as_str));
    let listing = ["--ids", "--step=1", "--dropped", "--now", &night_after(date(DAYS - 1))];
    let ids = places.job.command("funnel", &arguments).args(&listing).run().success().stdout;
    ids.lines().map(|id| id.split_once('-').unwrap().1.parse().unwrap()).collect()
}
