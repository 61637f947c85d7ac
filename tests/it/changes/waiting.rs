//! A UTC job over keys that are dated in Los Angeles. At 02:30 UTC it is still the evening before there, so each
//! night's newest day lacks 27% of its users, and has them by the next night.

use super::receiver::Receiver;
use super::*;
use crate::support::{Feed, night_after};

const FIRST_NIGHT: u64 = 19;
const OUTAGE: u64 = 25;
const CAMPAIGN: u64 = 28;

fn users_of(index: u64) -> u64 {
    match index {
        OUTAGE => 500,
        CAMPAIGN => 3000,
        _ => 1000 + index % 3,
    }
}

fn night_after_night(history: &str) {
    let (server, receiver) = (Server::start(), Receiver::start());
    let tables = format!(
        "[metrics]\nperiods = ['day']\nrolling = []\nlifecycle = []\nstreaks = []\ndays_active = []\n\
         retention.cohorts = []\ncustom = {{ left = 'active[-1] and not active' }}\n\
         [notify]\nurl = '{}'\nformat = 'json'\n{history}",
        receiver.url
    );
    let job = Job::simple(&server, "2025-01-01", &tables);
    let feed = Feed::serve(&job);
    let write = |index: u64, percent: u64| {
        server.set_bits(&format!("active:{}", date(index)), 0..users_of(index) * percent / 100)
    };
    // Each change of DAU as its day and its value, and the name of any other.
    let summary = |changes: &Value| -> Vec<String> {
        let line =
            |it: &Value| format!("{} {} {}", it["metric"].as_str().unwrap(), it["day"].as_str().unwrap(), it["value"]);
        changes.as_array().unwrap().iter().map(line).collect()
    };
    (0..FIRST_NIGHT).for_each(|index| write(index, 100));
    for index in FIRST_NIGHT..=CAMPAIGN {
        write(index - 1, 100);
        write(index, 73);
        job.run_through(&date(index).to_string()).success();
        let expected = match index {
            _ if index == OUTAGE + 1 => {
                vec![format!("active {} 500", date(OUTAGE)), format!("left {} 500", date(OUTAGE))]
            }
            // Late users could only add to a rise, so it does not wait.
            CAMPAIGN => vec![format!("active {} 2190", date(CAMPAIGN))],
            _ => Vec::new(),
        };
        let told: Vec<_> = receiver.posts().iter().flat_map(|post| summary(&post.body["changes"])).collect();
        assert_eq!(told, expected, "the message of night {index}");
        let changes = || job.command("changes", &["--now", &night_after(date(index))]);
        assert_eq!(summary(&changes().args(&["--format=json"]).run().success().json()), expected, "night {index}");
        if ![OUTAGE - 1, OUTAGE, OUTAGE + 1].contains(&index) {
            continue;
        }

        let waiting = format!("Waiting to judge {}", date(index));
        let has_fallen = !expected.is_empty();
        assert_eq!(changes().run().success().prints(&waiting).stdout.contains("DAU fell 50%"), has_fallen);
        assert_eq!(job.command("report", &[]).run().success().prints(&waiting).stdout.contains("DAU fell"), has_fallen);
        let newest = date(index).to_string();
        let reply = feed.get_until("/api/jobs/app/changes", |reply| reply.header("bitcohort-waiting") == newest);
        assert_eq!(summary(&reply.json()), expected);
        feed.get_until("/api/jobs/app/status", |reply| reply.json()["newest_day"] == newest);
        let gauge = "bitcohort_figure_unusual{job_name=\"app\",metric=\"active\",period=\"day\"}";
        assert!(feed.get("/metrics").ok().text().contains(&format!("{gauge} {}", u8::from(has_fallen))));
        if index == OUTAGE {
            changes().args(&["--send"]).run().success();
            let text = receiver.only_body()["text"].to_string();
            assert!(text.contains(&waiting) && text.contains("DAU: 365 so far") && !text.contains("fell"), "{text}");
        }
    }
}

#[test]
fn a_fall_waits_until_its_day_has_stopped_gaining_without_history() {
    night_after_night("");
}

#[test]
fn a_fall_waits_until_its_day_has_stopped_gaining_with_history() {
    night_after_night("[history]\nurl = 'history'");
}

#[test]
fn a_job_that_runs_twice_a_day_waits_too() {
    let server = Server::start();
    let job = Job::simple(&server, "2025-01-01", "");
    (0..24).for_each(|index| server.set_bits(&format!("active:{}", date(index)), 0..1000));
    for (index, users) in [(24, 730), (24, 1000), (25, 730)] {
        server.set_bits(&format!("active:{}", date(index)), 0..users);
        job.run_through(&date(index).to_string()).success();
    }
    job.command("changes", &[]).run().success().prints("Waiting to judge 2025-01-26").never_shows("fell");
}
