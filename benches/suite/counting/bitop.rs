//! The peer: the same figures from BITOP and BITCOUNT, pipelined, with each set built once.

use std::collections::{HashMap, HashSet};

use redis::Pipeline;

use super::data::{date, unsharded_key as active};
use crate::support::Server;

/// Before Redis 8, a BITOP of more keys leaves the fast path.
const KEYS_A_BITOP: usize = 16;
const COUNTER_BITS: usize = 5;

/// Commands, and the field of a day's hash that each count should equal.
#[derive(Default)]
pub struct Script {
    pipeline: Pipeline,
    fields: Vec<(usize, String)>,
    built: HashSet<String>,
}

pub struct Counts(Vec<((usize, String), u64)>);

impl Script {
    /// Runs the commands so far. The sets that they built stay for later ones.
    pub fn run(&mut self, server: &Server) -> Counts {
        let counts: Vec<u64> = std::mem::take(&mut self.pipeline).query(&mut server.connection()).unwrap();
        Counts(self.fields.drain(..).zip(counts).collect())
    }

    fn bitop(&mut self, operation: &str, to: &str, keys: &[&str]) {
        self.pipeline.cmd("BITOP").arg(operation).arg(to).arg(keys).ignore();
    }

    /// A set that is kept as `name`.
    fn set(&mut self, name: String, operation: &str, keys: &[String]) -> String {
        if self.built.insert(name.clone()) {
            let keys: Vec<_> = keys.iter().map(String::as_str).collect();
            let (first, rest) = keys.split_at(keys.len().min(KEYS_A_BITOP));
            self.bitop(operation, &name, first);
            rest.chunks(KEYS_A_BITOP - 1).for_each(|more| self.bitop(operation, &name, &[&[&*name], more].concat()));
        }
        name
    }

    fn count(&mut self, day: usize, field: impl Into<String>, key: &str) {
        self.pipeline.cmd("BITCOUNT").arg(key);
        self.fields.push((day, field.into()));
    }

    fn count_of(&mut self, day: usize, field: impl Into<String>, operation: &str, keys: &[&str]) {
        self.bitop(operation, "peer:scratch", keys);
        self.count(day, field, "peer:scratch");
    }

    /// The union or intersection of the seven days that end on `day`.
    fn week(&mut self, operation: &str, day: usize) -> String {
        let days: Vec<_> = (day.saturating_sub(6)..=day).map(active).collect();
        self.set(format!("peer:{operation}:{day}"), operation, &days)
    }

    /// Counts a window of seven days or more from the weeks that cover it.
    fn window(&mut self, day: usize, field: String, operation: &str, width: usize) {
        let ends = (0..width - 7).step_by(7).chain([width - 7]).filter_map(|back| day.checked_sub(back));
        let weeks: Vec<_> = ends.map(|end| self.week(operation, end)).collect();
        match &Vec::from_iter(weeks.iter().map(String::as_str))[..] {
            [week] => self.count(day, field, week),
            weeks => self.count_of(day, field, operation, weeks),
        }
    }

    /// The figures of the core workload whose last day is `day`.
    pub fn core(&mut self, day: usize) {
        self.count(day, "active:day", &active(day));
        [7, 30].into_iter().for_each(|width| self.window(day, format!("active:{width}d"), "OR", width));
        for n in 1..=day.min(30) {
            self.count_of(day, format!("retention:day:active:{n}"), "AND", &[&active(day - n), &active(day)]);
        }
    }

    fn seen(&mut self, day: usize) -> String {
        let before = if day == 0 { active(0) } else { self.seen(day - 1) };
        self.set(format!("peer:seen:{day}"), "OR", &[before, active(day)])
    }

    fn new_users(&mut self, day: usize) -> String {
        let seen = [self.seen(day), self.seen(day - 1)];
        self.set(format!("peer:new:{day}"), "XOR", &seen)
    }

    /// The counts behind the default figures of a day that ends no week or month. Those that follow by
    /// subtraction are free. It must be called for consecutive days.
    pub fn default_metrics(&mut self, day: usize) {
        self.core(day);
        self.window(day, "active:28d".into(), "OR", 28);
        let new = self.new_users(day);
        self.count(day, "new:day", &new);
        for n in 1..=30 {
            let cohort = self.new_users(day - n);
            self.count_of(day, format!("retention:day:new:{n}"), "AND", &[&cohort, &active(day)]);
        }
        self.count_of(day, "streak:day:3", "AND", &[&active(day - 2), &active(day - 1), &active(day)]);
        [7, 30].into_iter().for_each(|days| self.window(day, format!("streak:day:{days}"), "AND", days));
        [7, 28].into_iter().for_each(|width| self.histogram(day, width));
    }

    /// Keeps each user's active days in a window as a counter with a key for each bit.
    fn histogram(&mut self, day: usize, width: usize) {
        let bits = COUNTER_BITS.min(width.ilog2() as usize + 1);
        let planes: Vec<_> = (0..bits).map(|bit| format!("peer:counter:{width}:{bit}")).collect();
        if self.built.insert(planes[0].clone()) {
            (day - width..day).for_each(|day| self.slide(&planes, &active(day), "peer:nobody"));
        }
        self.slide(&planes, &active(day), &active(day - width));
        let inverses: Vec<_> = planes.iter().map(|plane| format!("{plane}:not")).collect();
        planes.iter().zip(&inverses).for_each(|(plane, inverse)| self.bitop("NOT", inverse, &[plane]));
        for days in 1..=width {
            let factor = |bit: usize| if days >> bit & 1 == 1 { &*planes[bit] } else { &*inverses[bit] };
            self.count_of(day, format!("days_active:{width}d:{days}"), "AND", &Vec::from_iter((0..bits).map(factor)));
        }
    }

    fn slide(&mut self, planes: &[String], entering: &str, leaving: &str) {
        self.bitop("XOR", "peer:toggling", &[entering, leaving]);
        for plane in planes {
            self.bitop("XOR", "peer:passes", &[plane, leaving]);
            self.bitop("XOR", plane, &[plane, "peer:toggling"]);
            self.bitop("AND", "peer:toggling", &["peer:toggling", "peer:passes"]);
        }
    }
}

impl Counts {
    /// A race means nothing unless both ways give the same answer.
    pub fn assert_published(&self, server: &Server) {
        let mut days = HashMap::new();
        for ((day, field), count) in &self.0 {
            let key = format!("bitcohort:{{bench}}:{}", date(*day));
            let fields: &HashMap<String, String> = days.entry(day).or_insert_with(|| server.query(&["HGETALL", &key]));
            assert_eq!(fields.get(field), Some(&count.to_string()), "{key} {field}");
        }
    }
}
