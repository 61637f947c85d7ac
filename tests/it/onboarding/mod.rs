//! `init`, `check` and `estimate`. They read the clock, so these tests date their keys from today.

mod bitmapist;
mod calendars;
mod check;
mod companions;
mod estimate;
mod existing;
mod history;
mod init;
mod older_users;
mod servers;
mod timezone;

use chrono::{NaiveDate, TimeDelta};
use serde_json::Value;

use crate::support::{Activity, Job, Outcome, Server, bitcohort, today};

fn days_ago(days: i64) -> NaiveDate {
    today() - TimeDelta::days(days)
}

/// The last `days` closed days, and today.
fn recent(days: usize) -> Activity {
    Activity::random(days as u64, &days_ago(days as i64).to_string(), days + 1, 300)
}

fn init(url: &str, arguments: &[&str]) -> Outcome {
    bitcohort(&["init", "--url", url]).args(arguments).run()
}

/// Runs the job as `init` printed it, through the day before the last of `activity`, and compares its figures.
#[track_caller]
fn assert_reports(printed: &Outcome, activity: &Activity) -> Job {
    let job = Job::from_text(&printed.stdout);
    let closed: Vec<_> = activity.iter().take(activity.len() - 1).collect();
    job.run_through(&closed[closed.len() - 1].0.to_string()).success();
    let figures = job.figures();
    for (day, users) in &closed {
        let active = figures.get(&format!("active day {day}")).map(|row| (row.users, row.partial));
        assert_eq!(active, Some((users.len() as u64, false)), "{day}; {printed}");
    }
    for pair in closed.windows(2) {
        let returned = pair[0].1.intersection(pair[1].1).count() as u64;
        assert_eq!(figures.users(&format!("retention day {} active 1", pair[0].0)), returned, "{printed}");
    }
    job
}

/// Makes each key that matches `glob`, a strftime format, expire `days` after its day began.
fn expire(server: &Server, activity: &Activity, glob: &str, days: i64) {
    for day in activity.keys() {
        let at = (*day + TimeDelta::days(days)).and_time(Default::default()).and_utc().timestamp() + 43_200;
        for key in server.keys(&day.format(glob).to_string()) {
            server.exec(&format!("EXPIREAT {key} {at}"));
        }
    }
}

/// What `check` found.
struct Checked(Outcome);

impl Checked {
    #[track_caller]
    fn run(job: &Job, arguments: &[&str], exit_code: i32) -> Self {
        let checked = Self(job.command("check", &["--format", "json"]).args(arguments).run().exits(exit_code));
        for finding in checked.findings() {
            assert_eq!(finding["advice"].is_string(), finding["level"] != "ok", "{finding}");
        }
        checked
    }

    fn findings(&self) -> Vec<Value> {
        self.0.json().as_array().unwrap().clone()
    }

    /// Asserts that one finding, such as a `"warning TTL"`, says all of `parts`.
    #[track_caller]
    fn finds(self, kind: &str, parts: &[&str]) -> Self {
        let is_it = |finding: &Value| {
            let [level, topic, message, advice] =
                ["level", "topic", "message", "advice"].map(|field| finding[field].as_str().unwrap_or_default());
            format!("{level} {topic}") == kind
                && parts.iter().all(|part| message.contains(part) || advice.contains(part))
        };
        assert!(self.findings().iter().any(is_it), "no {kind} with {parts:?}; {}", self.0);
        self
    }

    /// Gives the user `job` the rules that the findings advise.
    fn grant(&self, server: &Server) {
        for finding in self.findings() {
            if let Some((_, rules)) = finding["advice"].as_str().and_then(|advice| advice.split_once("SETUSER name ")) {
                server.exec(&format!("ACL SETUSER job {}", rules.replace('\'', "")));
            }
        }
    }

    #[track_caller]
    fn has_no_warning(self) -> Self {
        let is_mild = |finding: &Value| finding["level"] == "ok" || finding["level"] == "note";
        assert!(self.findings().iter().all(is_mild), "{}", self.0);
        self
    }
}
