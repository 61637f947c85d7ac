//! `/metrics`.

use super::published;
use crate::support::{Feed, Job};

/// The value of the sample with this name and these labels.
fn sample<'a>(text: &'a str, series: &str) -> Option<&'a str> {
    text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' '))
}

#[test]
fn metrics_hold_health_and_the_latest_of_each_figure() {
    let (_server, job) = published();
    let text = Feed::serve(&job).get("/metrics").ok().text();
    let figure = |gauge, labels| sample(&text, &format!("bitcohort_figure_{gauge}{{job_name=\"app\",{labels}}}"));
    assert_eq!(sample(&text, r#"bitcohort_gap_dates{job_name="app"}"#), Some("1"));
    assert_eq!(figure("users", r#"metric="active",period="day""#), Some("1067"));
    assert_eq!(figure("users", r#"metric="new",period="week""#), Some("70"));
    assert_eq!(figure("partial", r#"metric="active",period="month""#), Some("1"));
    assert_eq!(figure("ratio", r#"metric="retention",period="day",cohort="new",n="7""#), Some("0.2"));
    assert_eq!(figure("users", r#"metric="active",period="day",segment="=1+1,\"a&b\" </script><i>é\\""#), Some("7"));
    assert!(!text.contains("2025-"), "dates are never labels");
}

#[test]
fn neither_a_gap_nor_an_outage_shows_as_an_older_value() {
    let (_server, job) = Job::over(&[&[1, 2]], "");
    job.run_through("2025-01-02").exits(3);
    let (mut down, other) = Job::over(&[&[1]], "");
    other.edit("\"app\"", "\"other\"");
    down.stop();
    let text = Feed::start(job.command("serve", &[other.path()])).get("/metrics").ok().text();
    let active = |period| {
        sample(&text, &format!(r#"bitcohort_figure_users{{job_name="app",metric="active",period="{period}"}}"#))
    };
    assert_eq!((active("day"), active("7d")), (None, Some("2")));
    assert_eq!(sample(&text, r#"bitcohort_redis_up{job_name="app"}"#), Some("1"));
    assert_eq!(sample(&text, r#"bitcohort_redis_up{job_name="other"}"#), Some("0"));
    assert_eq!(text.matches("\"other\"").count(), 1);
}

#[test]
fn a_job_chooses_the_figures_that_are_exported() {
    let (server, job) = Job::over(&[&[1], &[1], &[1]], "[segments]\nios = 'ios'\nweb = 'web'\n[prometheus]\nLISTS");
    ["ios", "web"].iter().for_each(|segment| server.set_bits(segment, [1]));
    job.edit("LISTS", "metrics = ['active', 'retention']\nperiods = 'day'\nsegments = ['iso']\nn = [2]");
    job.run_through("2025-01-03").exits(2).says("prometheus.segments").says("did you mean \"ios\"");
    job.edit("iso", "ios");
    job.run_through("2025-01-03").success();
    let exported = || {
        let text = Feed::serve(&job).get("/metrics").ok().text();
        assert!(text.contains("bitcohort_last_run_exit_code"));
        let series = text.lines().filter_map(|line| line.strip_prefix("bitcohort_figure_users{job_name=\"app\","));
        Vec::from_iter(series.map(|series| series.replace('"', "")))
    };
    let expected = ["", ",segment=ios"].map(|segment| {
        let retention = |cohort| format!("metric=retention,period=day{segment},cohort={cohort},n=2}} 1");
        [format!("metric=active,period=day{segment}}} 1"), retention("active"), retention("new")]
    });
    assert_eq!(exported(), expected.concat());
    job.edit("['active', 'retention']", "[]");
    assert_eq!(exported(), [""; 0]);
}
