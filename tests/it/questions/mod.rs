//! Questions: `query`, `funnel`, `report --where`, and sets in the job file.

mod commands;
mod job_file;
mod memory;
mod oracle;
mod random;
mod values;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::oracle::{Users, World};
use crate::support::{Activity, Job, Layout, Outcome, Server, day, night_after};

const LAST_DAY: &str = "2025-01-24";
const USERS: u64 = 90;

/// A random world that also has the undated dimension `country` and the dated `plan`.
pub struct Shop {
    world: World,
    countries: BTreeMap<&'static str, Users>,
    plans: BTreeMap<&'static str, Activity>,
}

impl Shop {
    fn new(seed: u64) -> Self {
        let country = |rest| (0..USERS).filter(|user| user % 7 % 4 == rest).collect();
        let plan = |salt| Activity::random(seed ^ salt, "2025-01-01", 24, USERS);
        Self {
            world: World::random(seed, "2025-01-01", 24, USERS),
            countries: [("BR", country(0)), ("DE", country(1)), ("São Tomé", country(3))].into(),
            plans: [("free", plan(5)), ("pro", plan(6))].into(),
        }
    }

    fn install(&self, server: &Server, layout: Layout) -> Job {
        let shard = if matches!(layout, Layout::Unsharded) { "" } else { ":{shard}" };
        self.countries.iter().for_each(|(name, users)| layout.write(server, &format!("country:{name}{shard}"), users));
        self.plans
            .iter()
            .for_each(|(name, days)| days.write_as(server, &format!("plan:{name}:{{date}}{shard}"), layout));
        let job = self.world.install(server, layout);
        let plan = format!("{{ key = 'plan:{{value}}:{{date}}{shard}', values = ['free', 'pro'] }}");
        job.edit("[events]", &format!("[dimensions]\ncountry = 'country:{{value}}{shard}'\nplan = {plan}\n[events]"));
        job
    }
}

/// A command in the night after `last_closed`.
fn ask_after(last_closed: &str, job: &Job, command: &str, arguments: &[&str]) -> Outcome {
    job.command(command, arguments).args(&["--now", &night_after(day(last_closed))]).run()
}

fn ask(job: &Job, command: &str, arguments: &[&str]) -> Outcome {
    ask_after(LAST_DAY, job, command, arguments)
}

#[track_caller]
fn rows(job: &Job, command: &str, arguments: &[&str]) -> Vec<Value> {
    serde_json::from_value(ask(job, command, &[arguments, &["--format", "json"]].concat()).success().json()).unwrap()
}
