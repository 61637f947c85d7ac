//! What a product's server holds on a given night: keys arrive late, expire, are evicted and come back astray.

use std::collections::{BTreeMap, BTreeSet};

use chrono::{Datelike, NaiveDate};

use crate::oracle::{Segment, Users, World};
use crate::support::{Activity, Layout, Server};

pub const DATED: [&str; 3] = ["active", "ios", "signup"];
pub const USERS: u64 = 90;
/// No write is later than this.
pub const MOST_DAYS_LATE: i64 = 2;

pub struct Keys {
    pub layout: Layout,
    pub life_days: i64,
    pub evicted: BTreeSet<String>,
    /// The one user that a stray write has put into an expired day.
    pub strays: BTreeMap<(&'static str, NaiveDate), u64>,
    written: BTreeSet<String>,
}

pub fn daily<'a>(world: &'a mut World, family: &str) -> &'a mut Activity {
    match (world.cohorts.get_mut(family), world.segments.get_mut(family)) {
        (Some(daily), _) | (_, Some(Segment::Dated(daily))) => daily,
        _ => &mut world.activity,
    }
}

impl Keys {
    pub fn new(layout: Layout, life_days: i64) -> Self {
        Self { layout, life_days, evicted: BTreeSet::new(), strays: BTreeMap::new(), written: BTreeSet::new() }
    }

    /// The key of `name`, such as `paid` or `active:2025-01-01`, that holds `user`.
    pub fn key(&self, name: &str, user: u64) -> String {
        self.bitmaps(name, &[user].into()).remove(0).0
    }

    fn bitmaps(&self, name: &str, users: &Users) -> Vec<(String, Vec<u8>)> {
        let shard = if matches!(self.layout, Layout::Unsharded) { "" } else { ":{shard}" };
        self.layout.bitmaps(&format!("{name}{shard}"), users)
    }

    pub fn is_intact(&self, name: &str) -> bool {
        !self.evicted.iter().any(|key| key.starts_with(name))
    }

    /// Those of a day's `users` who are on the server in the night after `night`.
    pub fn present(&self, family: &'static str, day: NaiveDate, users: &Users, night: NaiveDate) -> Users {
        let age = (night - day).num_days();
        if age >= self.life_days {
            return self.strays.get(&(family, day)).copied().into_iter().collect();
        }
        let name = format!("{family}:{day}");
        let days_late = |user: u64| ((user + u64::from(day.ordinal())) % 10) as i64 + MOST_DAYS_LATE - 9;
        let is_intact = self.is_intact(&name);
        let is_there = |user: &u64| is_intact || !self.evicted.contains(&self.key(&name, *user));
        users.iter().copied().filter(|user| age >= days_late(*user).max(0)).filter(is_there).collect()
    }

    pub fn write(&mut self, server: &Server, world: &mut World, night: NaiveDate) {
        let mut values = BTreeMap::new();
        for family in DATED {
            for (day, users) in daily(world, family).range(..=night).filter(|(_, users)| !users.is_empty()) {
                let (name, days_left) = (format!("{family}:{day}"), self.life_days - (night - *day).num_days());
                // A shard's key is there before its users are, or its loss could not be told from their absence.
                let shards = self.bitmaps(&name, users).into_iter().map(|(key, _)| (key, vec![0]));
                let present = self.present(family, *day, users, night);
                let filled = if present.is_empty() { Vec::new() } else { self.bitmaps(&name, &present) };
                let keys = shards.filter(|_| days_left > 0).chain(filled);
                let days_left = if days_left > 0 { days_left } else { self.life_days };
                values.extend(keys.map(|(key, bytes)| (key, (bytes, Some(days_left * 86_400 - 9000)))));
            }
        }
        let Segment::Undated(paid) = &world.segments["paid"] else { panic!("paid has a date") };
        let undated = [self.bitmaps("paid", paid), self.bitmaps("staff", &world.exclude)].concat();
        values.extend(undated.into_iter().map(|(key, bytes)| (key, (bytes, None))));
        values.retain(|key, _| !self.evicted.contains(key));

        let mut pipeline = redis::pipe();
        for key in std::mem::replace(&mut self.written, values.keys().cloned().collect()) {
            pipeline.del(key);
        }
        for (key, (bytes, seconds)) in values {
            pipeline.cmd("SET").arg(key).arg(bytes).arg(seconds.map(|seconds| ("EX", seconds)));
        }
        pipeline.exec(&mut server.connection()).unwrap();
    }
}
