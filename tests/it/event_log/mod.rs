//! `import`, `analyze` and the id map.

mod analyze;
mod events;
mod exports;
mod id_map;
mod import;
mod quirks;
mod refusals;

use crate::support::{Activity, Job, Outcome, Program, Server};

/// A CSV log of `activity` in no order, with `id` for each user's number.
fn log_with(activity: &Activity, id: impl Fn(u64) -> String) -> String {
    let mut random = fastrand::Rng::with_seed(6);
    let mut rows = Vec::new();
    for (day, users) in activity.iter() {
        rows.extend(users.iter().map(|user| format!("{},open,{day}T{:02}:30:00Z\n", id(*user), random.u8(..24))));
    }
    random.shuffle(&mut rows);
    format!("user_id,event,timestamp\n{}", rows.concat())
}

fn log(activity: &Activity) -> String {
    log_with(activity, |user| user.to_string())
}

fn email(user: u64) -> String {
    format!("user{user}@example.com")
}

fn importing(job: &Job, log: &str) -> Program {
    job.command("import", &[&job.file("events.csv", log)])
}

fn import(job: &Job, log: &str) -> Outcome {
    importing(job, log).run()
}

/// The bits that are set in a key.
fn bits(server: &Server, key: impl AsRef<[u8]>) -> Vec<u64> {
    let bytes: Vec<u8> = redis::cmd("GET").arg(key.as_ref()).query(&mut server.connection()).unwrap();
    (0..8 * bytes.len() as u64).filter(|bit| bytes[*bit as usize / 8] & 0x80 >> (bit % 8) != 0).collect()
}
