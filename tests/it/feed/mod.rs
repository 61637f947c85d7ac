//! The feed, the dashboard and the HTML report.

mod access;
mod api;
mod grafana;
mod limits;
mod load;
mod metrics;
mod openapi;
mod page;
mod questions;

use std::collections::BTreeSet;

use crate::support::{Activity, Job, Server, day};

const LAST_DAY: &str = "2025-03-15";
/// A name that means something in HTML, CSV, a spreadsheet, a URL and a Prometheus label.
const ODD_SEGMENT: &str = r#"=1+1,"a&b" </script><i>é\"#;

/// A history whose figures can be worked out by eye, from 1 January to 15 March 2025.
///
/// 1,000 users come every day. Ten more join each day: four come back on day 1, two on day 7 and one on day 30.
/// Fifty extra join on the last day. 10 February has no key. The segment `ios` is users 0 to 299.
fn published() -> (Server, Job) {
    const GAP: u64 = 40;
    let users_on = |today: u64| -> BTreeSet<u64> {
        let visits = [(0, 10), (1, 4), (7, 2), (30, 1)].into_iter().filter_map(|(age, size)| {
            let joined = today.checked_sub(age).filter(|joined| *joined != GAP)?;
            Some((0..size).map(move |nth| 1000 + 10 * joined + nth))
        });
        (0..1000).chain(visits.flatten()).collect()
    };
    let mut activity = Activity(day("2025-01-01").iter_days().zip((0..74).map(users_on)).collect());
    activity.remove(&day("2025-02-10"));
    activity.get_mut(&day(LAST_DAY)).unwrap().extend(5000..5050);

    let server = Server::start();
    activity.write(&server);
    server.set_bits("ios", 0..300);
    server.set_bits("odd", 0..7);
    let job = Job::simple(&server, "2025-01-01", &format!("[segments]\nios = \"ios\"\n'{ODD_SEGMENT}' = \"odd\""));
    job.run_through(LAST_DAY).exits(3);
    (server, job)
}

fn encoded(name: &str) -> String {
    percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC).to_string()
}
