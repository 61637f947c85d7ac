//! The JSON and CSV routes.

use std::io::Read;

use serde_json::json;

use super::{LAST_DAY, ODD_SEGMENT, encoded, published};
use crate::support::{Feed, Job, Rows, Server};

const FIGURES: &str = "/api/jobs/app/figures";

#[test]
fn the_feed_answers_as_report_and_status_print() {
    let (server, job) = published();
    server.exec("CONFIG RESETSTAT");
    let feed = Feed::serve(&job);
    for format in ["json", "csv"] {
        let served = feed.get(&format!("{FIGURES}?format={format}")).ok();
        assert!(served.header("content-type").contains(format));
        assert!(served.text() == job.command("report", &["--format", format]).run().success().stdout, "{format}");
    }
    let status = feed.get("/api/jobs/app/status").ok().json();
    assert_eq!(status, job.command("status", &["--format", "json"]).run().success().json());
    assert_eq!(status["gaps"], json!(["2025-02-10"]));

    let jobs = feed.get("/api/jobs").ok();
    assert_eq!(jobs.json()[0]["name"], "app");
    assert!(jobs.json()[0]["segments"].as_array().unwrap().contains(&ODD_SEGMENT.into()));
    assert!(!jobs.text().contains(&server.url()));
    feed.get("/metrics").ok();
    for command in ["get", "getrange", "strlen", "scan", "bitcount", "eval", "hset"] {
        assert_eq!(server.calls(command), 0, "{command}");
    }
}

#[test]
fn each_filter_narrows_the_figures() {
    let (_server, job) = published();
    let (feed, all) = (Feed::serve(&job), job.figures());
    let ask = |query: &str| feed.get(&format!("{FIGURES}?{query}")).ok().rows();
    ask("metric=new,churned&metric=streak")
        .assert_same(&all.filter(|row| ["new", "churned", "streak"].contains(&&*row.metric)));
    ask("period=7d&segment=IOS")
        .assert_same(&all.filter(|row| row.period == "7d" && row.segment == Some("ios".into())));
    ask("segment=&metric=&n=&cohort=new")
        .assert_same(&all.filter(|row| row.segment.is_none() && row.cohort == Some("new".into())));
    ask("n=7").assert_same(&all.filter(|row| row.n == Some(7)));
    // These figures are filed under later days than their own.
    let on_new_year = all.filter(|row| row.date.to_string() == "2025-01-01");
    ask("from=2025-01-01&to=2025-01-01").assert_same(&on_new_year);
    ask("to=2025-01-01&period=month&metric=active")
        .assert_same(&on_new_year.filter(|row| row.name().starts_with("active month")));
    assert!(ask("from=2030-01-01").is_empty());
    assert!(ask("metric=active&period=day&from=2025-02-10&to=2025-02-10").is_empty(), "a gap is no zero");

    let csv = feed.get(&format!("{FIGURES}?format=csv&segment={}", encoded(ODD_SEGMENT))).ok().text();
    assert_eq!(Rows::from_csv(&csv).users(&format!("active day {LAST_DAY} @'{ODD_SEGMENT}")), 7);

    job.edit("ios = \"ios\"", "");
    let retired = Feed::serve(&job).get(&format!("{FIGURES}?segment=ios")).ok().rows();
    retired.assert_same(&all.filter(|row| row.segment == Some("ios".into())));
}

#[test]
fn a_bad_parameter_is_named_and_an_oversized_range_reads_nothing() {
    let server = Server::start();
    let feed = Feed::serve(&Job::simple(&server, "2025-01-01", "[segments]\nios = \"ios\""));
    let refused = |query: &str, parameter: &str, words: &str| {
        let problem = feed.get(&format!("{FIGURES}?{query}")).has_status(400).json();
        assert_eq!(problem["parameter"], parameter, "{query}");
        assert!(problem["error"].as_str().unwrap().contains(words), "{problem}");
    };
    refused("metric=retension", "metric", "did you mean \"retention\"");
    refused("metrik=active", "metrik", "did you mean \"metric\"");
    refused("period=year", "period", "day, week, month");
    refused("n=-1", "n", "not a number");
    refused("n=1&n=7", "n", "twice");
    refused("from=01/02/2025", "from", "year first");
    refused("from=%20", "from", "not a date");
    refused("to=%ff", "to", "not a date");
    refused("from=2025-02-01&to=2025-01-01", "from", "is after");
    refused("from=1970-01-01&to=2100-01-01", "from", "limit of 3660 days");
    refused("format=xml", "format", "json, csv");
    assert_eq!(server.calls("hscan"), 0);
    refused("segment=iso", "segment", "did you mean \"ios\"");
    refused("cohort=old", "cohort", "active, new");

    assert_eq!(feed.get(&format!("{FIGURES}?segment=ios")).ok().json(), json!([]));
    for (path, status) in
        [("/api/jobs/web/status", 404), ("/api/jobs/%ff/figures", 400), ("/assets/../Cargo.toml", 404)]
    {
        assert!(feed.get(path).has_status(status).json()["error"].is_string());
    }
    feed.send("POST", FIGURES, &[]).has_status(405);
}

#[test]
fn an_etag_holds_until_a_figure_changes() {
    let (server, job) = Job::over(&[&[1, 2], &[1]], "");
    job.run_through("2025-01-02").success();
    let feed = Feed::serve(&job);
    let again = |path: &str, tag: &str| feed.send("GET", path, &[("if-none-match", &format!("\"other\", {tag}"))]);
    for path in ["/", "/assets/js/main.js", "/api/jobs/app/status", FIGURES] {
        assert!(again(path, feed.get(path).ok().header("etag")).has_status(304).bytes.is_empty());
    }
    let before = feed.get(FIGURES).ok();
    again(&format!("{FIGURES}?format=csv"), before.header("etag")).ok();

    server.set_bits("active:2025-01-02", [9]);
    job.run_through("2025-01-02").success();
    assert_eq!(again(FIGURES, before.header("etag")).ok().rows().users("active day 2025-01-02"), 2);
}

#[test]
fn replies_are_compressed_for_clients_that_ask() {
    let (_server, job) = published();
    let feed = Feed::serve(&job);
    let path = format!("{FIGURES}?segment=");
    let (plain, packed) = (feed.get(&path).ok(), feed.send("GET", &path, &[("accept-encoding", "gzip")]).ok());
    assert_eq!((plain.header("content-encoding"), packed.header("content-encoding")), ("", "gzip"));
    let mut unpacked = Vec::new();
    flate2::read::GzDecoder::new(&packed.bytes[..]).read_to_end(&mut unpacked).unwrap();
    assert!(unpacked == plain.bytes && packed.bytes.len() * 10 < plain.bytes.len());
}

#[test]
fn a_job_name_stays_text_in_urls_and_headers() {
    const NAME: &str = r#"a/b "c"; <é>?%"#;
    let (_server, job) = Job::over(&[&[1, 2]], "");
    job.edit("\"app\"", &format!("'{NAME}'"));
    job.run_through("2025-01-01").success();
    let csv = Feed::serve(&job).get(&format!("/api/jobs/{}/figures?format=csv", encoded(NAME))).ok();
    assert_eq!(csv.header("content-disposition"), format!("attachment; filename*=UTF-8''{}.csv", encoded(NAME)));
    assert_eq!(Rows::from_csv(&csv.text()).users("active day 2025-01-01"), 2);
}
