//! One activity, in the shapes that other tools give it.

use std::fs;
use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

use super::bits;
use crate::support::{Job, Outcome, Program, Server, bitcohort};

const PACIFIC: &str = "--timezone America/Los_Angeles";

fn path(name: &str) -> String {
    format!("{}/tests/logs/{name}", env!("CARGO_MANIFEST_DIR"))
}

fn bytes(name: &str) -> Vec<u8> {
    fs::read(path(name)).unwrap()
}

fn analyzing(arguments: &str) -> Program {
    let mut program = bitcohort(&["analyze", "--format", "csv"]).args(&Vec::from_iter(arguments.split_whitespace()));
    program.command.current_dir(path(""));
    program
}

#[track_caller]
fn assert_clean(program: Program) -> Outcome {
    static CLEAN: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let clean = analyzing("clean.csv").run().success().stdout;
        assert_eq!(crate::support::Rows::from_csv(&clean).value("active day 2025-01-13"), "5");
        clean
    });
    let outcome = program.run().success();
    assert!(outcome.stdout == *CLEAN, "{outcome}");
    outcome
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn zipped(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        archive.start_file(*name, SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// The clean log's rows in another shape, from each one's user and its day of January 2025.
fn reshaped(header: &str, row: impl Fn(&str, u32) -> String) -> String {
    let clean = String::from_utf8(bytes("clean.csv")).unwrap();
    let rows = clean.lines().skip(1).map(|line| row(&line[..1], line[10..12].parse().unwrap()) + "\n");
    header.to_owned() + &rows.collect::<String>()
}

#[test]
fn each_export_gives_the_clean_figures_and_says_what_it_chose() {
    for (arguments, chosen) in [
        ("mixpanel.jsonl", "Mixpanel: users are in the first that is filled of \"properties.$user_id\""),
        (&format!("amplitude.jsonl {PACIFIC}"), "in UTC, as Amplitude writes them"),
        ("ga4.jsonl", "\"user_id\", \"user_pseudo_id\", and times in \"event_timestamp\""),
        ("posthog.jsonl", "the first that is filled of \"person_id\", \"distinct_id\""),
        ("segment.jsonl --user userId,anonymousId", "the first that is filled of \"userId\", \"anonymousId\""),
        ("segment.jsonl", "the first that is filled"),
        (&format!("stripe.csv {PACIFIC}"), "in UTC, as the column's name says"),
        ("mongo.jsonl", "\"userId\" and times in \"createdAt\""),
        ("mongo.jsonl --user userId.$oid --time createdAt.$date", "\"userId\""),
        ("nested.jsonl", "the column \"user\""),
        ("nginx.jsonl --user remote_user --time time_local", "with a blank id"),
        ("two-files-a.csv two-files-b.csv", "the column \"customer_id\""),
        ("day-first.csv", "the day first, as 13/01/2025 shows"),
        ("month-first.csv --user Id", "the month first"),
        ("serial.csv", "24 events"),
        ("javascript.csv", "24 events"),
        ("array.json", "24 events"),
        ("events.zip", "24 events"),
        ("events.xlsx", "24 events"),
        (&format!("sheets.xlsx {PACIFIC}"), "left out sheets.xlsx: sheet \"About\""),
        ("gbk.csv --encoding gbk --user 用户 --time 时间", "24 events"),
    ] {
        assert_clean(analyzing(arguments)).says(chosen);
    }
    analyzing("gbk.csv --user 用户 --time 时间").run().exits(2).says("--encoding");
    analyzing("gbk.csv --user 1 --time 2").run().exits(2).says("line 2").says("--encoding");
    analyzing("gbk.csv --user 1 --time 2 --encoding utf-8").run().exits(2).says("not in the encoding");
    analyzing("gbk.csv --encoding klingon").run().exits(2).says("WHATWG");
}

#[test]
fn parquet_is_read_whatever_its_codec_and_types() {
    assert_clean(analyzing("events.parquet"));
    for name in ["zstd-nanos", "gzip-int96", "lz4-local", "plain-dates", "nested", "duckdb-uuids"] {
        assert_clean(analyzing(&format!("{name}.parquet {PACIFIC}")));
    }
    analyzing("brotli.parquet").run().exits(2).says("Snappy or zstd");
    analyzing("nested.parquet --time event").run().exits(2).says("nested.parquet, row 1: \"open\" is not a time");
}

#[test]
fn a_warehouses_tables_are_read_too() {
    let snowplow = reshaped("", |user, day| {
        let mut fields = vec![String::new(); 131];
        (fields[3], fields[124]) =
            (format!("2025-01-{} 09:00:00.000", day + 2), format!("2025-01-{} 04:30:00.000", day + 1));
        (fields[15], fields[52]) = (format!("d{user}"), "{\"schema\":\"x\"}".into());
        fields.join("\t")
    });
    let big_query = reshaped("user_id,device_id,event_time\n", |user, day| {
        format!("{},d{user},2025-01-{} 04:30:00.123456 UTC", if user == "1" { "1" } else { "" }, day + 1)
    });
    let paris = reshaped("user;Time (Europe/Paris)\n", |user, day| format!("{user};{}.01.25 05:30", day + 1));
    for log in [snowplow, big_query, paris] {
        assert_clean(analyzing(&format!("- {PACIFIC}")).stdin(log));
    }
    let unsaid = reshaped("user,time\n", |user, day| format!("{user},2025-01-{} 04:30", day + 1));
    assert_clean(analyzing(&format!("- {PACIFIC} --log-timezone UTC")).stdin(&*unsaid));
    analyzing(&format!("- {PACIFIC}")).stdin(unsaid).run().success().says("taken to be in America/Los_Angeles");
}

#[test]
fn every_format_may_be_packed_and_piped_and_none_may_be_cut_short() {
    for name in ["day-first.csv", "array.json", "events.parquet", "events.xlsx", "events.zip"] {
        let plain = bytes(name);
        for packed in [gzipped(&plain), zstd::encode_all(&plain[..], 1).unwrap(), zipped(&[(name, &gzipped(&plain))])] {
            assert_clean(analyzing("-").stdin(&*packed));
            analyzing("- --skip-bad-rows").stdin(&packed[..packed.len() - 5]).run().exits(2).says("cannot read");
        }
    }
}

#[test]
fn an_archives_papers_are_passed_over_and_a_list_of_users_is_not_taken_for_events() {
    let clean = bytes("clean.csv");
    let mut files: Vec<(&str, &[u8])> = vec![
        ("README.txt", b"user, time\nwho, when"),
        ("__MACOSX/._events.csv", b"\0\x05\x16\x07"),
        ("out/.DS_Store", b"\0\0\0\x01"),
        ("out/manifest.json", b"{\n \"rows\": 24\n}"),
        ("out/events.csv", &clean),
    ];
    assert_clean(analyzing("-").stdin(zipped(&files))).says("left out standard input: out/manifest.json");
    analyzing("-").stdin(zipped(&files[..3])).run().exits(2).says("holds no log");
    files.push(("out/users.csv", b"user_id,signup_date\n1,2024-06-01"));
    analyzing("-").stdin(zipped(&files)).run().exits(2).says("\"signup_date\"").says("--time");
    assert_clean(analyzing("- --time time").stdin(zipped(&files))).says("users.csv");
}

#[test]
fn what_expands_past_the_limit_is_refused() {
    let mebibyte = zstd::encode_all(format!("1,2025-01-01,{}\n", "x".repeat(1 << 19)).repeat(2).as_bytes(), 1).unwrap();
    let stream = [zstd::encode_all(&b"user,day,note\n"[..], 1).unwrap(), mebibyte.repeat(100)].concat();
    analyzing("-").stdin(stream).run().exits(2).says("expands past the limit");
    let mut archive = zipped(&[("events.csv", &bytes("clean.csv"))]);
    let index = archive.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    archive[index + 24..index + 28].copy_from_slice(&(1u32 << 30).to_le_bytes());
    analyzing("-").stdin(archive).run().exits(2).says("expands past the limit");
    let layered = (0..5).fold(bytes("clean.csv"), |bytes, _| gzipped(&bytes));
    analyzing("-").stdin(layered).run().exits(2).says("packed more than");
}

#[test]
fn import_chooses_columns_as_analyze_does() {
    let server = Server::start();
    let job = Job::simple(&server, "2025-01-01", "");
    let files = [path("two-files-a.csv"), path("two-files-b.csv")];
    job.command("import", &[&files[0], &files[1]]).run().success().says("the column \"customer_id\"");
    assert_eq!(bits(&server, "active:2025-01-13").len(), 5);

    let server = Server::start();
    let job = Job::simple(&server, "2025-01-01", "");
    let blank = "user_id,device_id,time\n,1,2025-02-01\n,2,2025-02-01\n7,3,2025-02-01";
    super::import(&job, blank).success().says("passed over the column \"user_id\", which is mostly blank");
    assert_eq!(bits(&server, "active:2025-02-01"), [1, 2, 3]);
}
