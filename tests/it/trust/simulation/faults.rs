//! What goes wrong between two nights.

use chrono::{Days, NaiveDate};

use super::Simulation;
use super::keys::{DATED, MOST_DAYS_LATE, USERS, daily};
use crate::support::Layout;

type Fault = fn(&mut Simulation);

/// Each with the share of nights on which it happens.
pub const FAULTS: [(f64, Fault); 9] = [
    (0.12, Simulation::evict_a_shard),
    (0.03, Simulation::evict_an_undated_shard),
    (0.15, Simulation::restore_a_shard),
    (0.02, Simulation::evict_exclusions),
    (0.05, Simulation::write_astray),
    (0.06, Simulation::repair_a_day),
    (0.04, Simulation::backfill),
    (0.08, Simulation::change_a_setting),
    (0.01, Simulation::move_users),
];

impl Simulation {
    fn days_ago(&mut self, days: std::ops::Range<i64>) -> NaiveDate {
        (self.night - Days::new(self.random.i64(days) as u64)).max(self.truth.since)
    }

    /// A family that the job now reads.
    fn family(&mut self) -> &'static str {
        let is_read = |family: &&str| !self.left_out.contains(family);
        self.random.choice(Vec::from_iter(DATED.into_iter().filter(is_read))).unwrap()
    }

    fn evict_a_shard(&mut self) {
        let reach = if self.random.bool() { MOST_DAYS_LATE } else { self.keys.life_days };
        let (family, day) = (self.family(), self.days_ago(0..reach));
        // A key that goes before the job has looked for it cannot be missed.
        if family == "active" && self.seen.contains_key(&day) || self.read_when_due.contains(&(family, day)) {
            let key = self.keys.key(&format!("{family}:{day}"), self.random.u64(..USERS));
            self.log.push(format!("evict {key}"));
            self.keys.evicted.insert(key);
        }
    }

    fn evict_an_undated_shard(&mut self) {
        if !self.left_out.contains("paid") {
            self.log.push("evict a shard of paid".into());
            self.keys.evicted.insert(self.keys.key("paid", self.random.u64(..USERS)));
        }
    }

    /// Late writes that come back after their day is final would need a backfill, so those stay lost.
    fn restore_a_shard(&mut self) {
        let day = self.days_ago(0..self.keys.life_days);
        let is_seen_whole = self.seen.get(&day) == self.truth.activity.get(&day);
        let name = format!("active:{day}");
        self.keys.evicted.retain(|key| !(key.starts_with("paid") || is_seen_whole && key.starts_with(&name)));
        self.log.push(format!("restore paid, and {name}: {is_seen_whole}"));
    }

    fn evict_exclusions(&mut self) {
        let key = self.keys.key("staff", *self.truth.exclude.first().unwrap());
        self.keys.evicted.insert(key.clone());
        self.command("run", &[]).exits(2).says(&key);
        self.keys.evicted.remove(&key);
    }

    fn write_astray(&mut self) {
        let (family, day) = (self.family(), self.days_ago(self.keys.life_days..self.keys.life_days + 9));
        let users = if family == "active" { self.seen.get(&day) } else { daily(&mut self.truth, family).get(&day) };
        if let Some(&user) = users.and_then(|users| users.first())
            && self.read_when_due.contains(&(family, day))
        {
            self.log.push(format!("set {user} astray in {family}:{day}"));
            self.keys.strays.insert((family, day), user);
        }
    }

    /// Users are added to a final day or cleared from it, and a backfill follows as the docs advise.
    fn repair_a_day(&mut self) {
        let (family, day) = (self.family(), self.days_ago(MOST_DAYS_LATE..self.keys.life_days));
        let is_intact = DATED.iter().all(|family| self.keys.is_intact(&format!("{family}:{day}")));
        if !is_intact || !self.keys.is_intact("paid") || (self.night - day).num_days() < MOST_DAYS_LATE {
            return;
        }
        self.check();
        let (clears, some) = (self.random.bool(), self.random.u64(..5));
        // A first day never moves later.
        let came_before = |user: &u64| self.seen.range(..day).any(|(_, users)| users.contains(user));
        let chosen: Vec<_> = (some..USERS).step_by(5).filter(|user| !clears || came_before(user)).collect();
        let Some(users) = daily(&mut self.truth, family).get_mut(&day).filter(|users| users.len() > 20) else { return };
        if clears {
            users.retain(|user| !chosen.contains(user));
        } else {
            users.extend(chosen);
        }
        if family == "active" {
            self.seen.insert(day, users.clone());
        }
        self.log.push(format!("repair {family}:{day}"));
        let day = day.to_string();
        if clears {
            self.publish("backfill", &["--from", &day, "--to", &day, "--force"]);
        }
        if !clears || self.random.bool() {
            self.publish("backfill", &["--from", &day]);
        }
        self.check();
    }

    fn backfill(&mut self) {
        let from = self.days_ago(0..60);
        let to = from + Days::new(self.random.u64(..60));
        self.publish("backfill", &["--from", &from.to_string(), "--to", &to.to_string()]);
    }

    fn change_a_setting(&mut self) {
        let name = self.random.choice(["ios", "paid", "signup", "rolling", "lifecycle", "lookback"]).unwrap();
        if !self.left_out.remove(name) {
            self.left_out.insert(name);
        }
        self.log.push(format!("leave out {:?}", self.left_out));
    }

    fn move_users(&mut self) {
        let layout = self.keys.layout;
        if let Layout::Modulo { shards } = layout {
            self.keys.layout = Layout::Modulo { shards: shards + 1 };
            self.command("run", &["--accept-change"]).exits(2).says("moved");
            self.keys.layout = layout;
        }
    }
}
