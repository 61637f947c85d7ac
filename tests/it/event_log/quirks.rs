//! Logs with a trait that is easy to misread, and the flags that say how to read one.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use parquet::basic::{Compression, ZstdLevel};
use parquet::data_type::{ByteArray, ByteArrayType};
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use tempfile::TempDir;

use super::bits;
use crate::support::{Job, Outcome, Server, bitcohort};

pub const QUIRKS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/logs/quirks");
const PACIFIC: &str = "--timezone America/Los_Angeles";
const PACIFIC_LOG: &str = "--log-timezone America/Los_Angeles";

/// Asks for the daily active users, with `folder` as the working directory.
fn analyze_in(folder: impl AsRef<Path>, arguments: &str) -> Outcome {
    let mut program = bitcohort(&["analyze", "--format", "csv", "--metric", "active", "--period", "day"]);
    program.command.current_dir(&folder);
    program.args(&Vec::from_iter(arguments.split_whitespace())).run()
}

fn analyze(arguments: &str) -> Outcome {
    analyze_in(QUIRKS, arguments)
}

#[track_caller]
fn daily_users(outcome: Outcome) -> Vec<u64> {
    let output = outcome.success().stdout;
    let mut table = csv::Reader::from_reader(output.as_bytes());
    let users = table.headers().unwrap().iter().position(|name| name == "users").unwrap();
    table.records().map(|row| row.unwrap()[users].parse().unwrap()).collect()
}

fn folder_of(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (path, text) in files {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

#[test]
fn a_quote_in_tab_separated_text_swallows_no_rows() {
    assert_eq!(daily_users(analyze("snowplow.tsv")), [8]);
    let folder = folder_of(&[
        ("unquoted.tsv", "user\ttitle\tday\na\t\"Dune\t2025-01-05\nb\tx\t2025-01-05\nc\t27\"\t2025-01-05\n"),
        ("last.tsv", "user\tday\ttitle\na\t2025-01-05\t\"Dune\nb\t2025-01-05\tx\nc\t2025-01-05\t27\"\n"),
        ("quoted.tsv", "user\ttitle\tday\na\t\"two\nlines\"\t2025-01-05\nb\t\"a\tb\"\t2025-01-05\nc\tx\t2025-01-05\n"),
    ]);
    for file in ["unquoted.tsv", "last.tsv", "quoted.tsv"] {
        assert_eq!(daily_users(analyze_in(&folder, file)), [3], "{file}");
    }
}

#[test]
fn json_keys_that_differ_only_in_case_are_told_apart() {
    assert_eq!(daily_users(analyze("mixpanel-custom-time.jsonl")), [2, 2]);
    assert_eq!(daily_users(analyze("mixpanel-custom-time.jsonl --time time")), [2, 2]);
    assert_eq!(daily_users(analyze("mixpanel-custom-time.jsonl --time Time")), [4]);

    // The custom key first appears far below the rows that are sampled.
    let early = "{\"user\":1,\"time\":\"2025-01-05\"}\n".repeat(1500);
    let late = r#"{"Time":"2024-12-01","user":2,"time":"2025-01-05"}
                  {"user":3,"time":"2025-01-05","Time":"2024-12-01"}"#;
    assert_eq!(daily_users(analyze_in(folder_of(&[("late.jsonl", &(early + late))]), "late.jsonl")), [3]);
}

#[test]
fn epoch_and_int96_times_may_be_on_a_local_clock() {
    for file in ["mixpanel-local.jsonl", "int96-local.parquet"] {
        let local = analyze(&format!("{file} {PACIFIC} {PACIFIC_LOG}")).says("epoch and INT96 times");
        assert_eq!(daily_users(local), [2, 2], "{file}");
        assert_eq!(daily_users(analyze(&format!("{file} {PACIFIC}"))), [1, 2, 1], "{file}");
    }
}

#[test]
fn the_nil_uuid_is_nobody() {
    assert_eq!(daily_users(analyze("posthog-no-person.jsonl")), [2, 2]);
    let log = "user,day\n00000000-0000-0000-0000-000000000000,2025-01-05\na,2025-01-05";
    let outcome = analyze_in(folder_of(&[("nil.csv", log)]), "nil.csv").says("1 row with a blank id");
    assert_eq!(daily_users(outcome), [1]);
}

#[test]
fn a_partitioned_dataset_is_dated_by_its_folders() {
    let parts = "partitioned/dt=2025-01-05/part-0.parquet partitioned/dt=2025-01-06/part-0.parquet";
    for arguments in ["partitioned", "partitioned --time dt", parts] {
        assert_eq!(daily_users(analyze(arguments).says("times in \"dt\"")), [2, 2], "{arguments}");
    }
    let folder = folder_of(&[
        ("year=2025/month=1/day=5/country=C%C3%B4te/a.csv", "user\na\nb"),
        ("year=2025/month=1/day=5/country=US/a.csv", "user\nc"),
        ("year=2025/month=1/day=6/country=US/a.csv", "user\na\nc"),
    ]);
    assert_eq!(daily_users(analyze_in(&folder, ".")), [3, 2]);
    assert_eq!(daily_users(analyze_in(&folder, ". --only country=US")), [1, 2]);
    assert_eq!(daily_users(analyze_in(&folder, ". --only country=Côte")), [2]);
}

#[test]
fn a_folders_other_files_are_passed_over() {
    assert_eq!(daily_users(analyze("with-metadata")), [2, 2]);
    let as_a_shell_lists_it = "_SUCCESS _common_metadata _metadata part.0.parquet part.1.parquet";
    assert_eq!(daily_users(analyze_in(format!("{QUIRKS}/with-metadata"), as_a_shell_lists_it)), [2, 2]);

    let folder = folder_of(&[
        ("logs/a.csv", "user,day\na,2025-01-05"),
        ("logs/more/b.jsonl", r#"{"user":"b","day":"2025-01-05"}"#),
        ("logs/_temporary/c.csv", "user,day\nc,2025-01-05"),
        ("logs/README.md", "user, day\nwho, when"),
        ("logs/prices.csv", "plan,price\npro,9"),
        ("papers/README.md", "Nothing yet."),
        ("delta/a.csv", "user,day\na,2025-01-05"),
        ("delta/_delta_log/0.json", "{}"),
    ]);
    assert_eq!(daily_users(analyze_in(&folder, "logs").says("prices.csv")), [2]);
    analyze_in(&folder, "papers").exits(2).says("holds no log");
    analyze_in(&folder, "delta").exits(2).says("Delta Lake");
}

#[test]
fn the_pieces_of_a_split_log_are_not_left_out_for_lack_of_a_header() {
    let folder = folder_of(&[("xaa", "user,day\na,2025-01-05"), ("xab", "b,2025-01-05\nc,2025-01-05")]);
    analyze_in(&folder, ".").exits(2).says("xab: found no header");
    assert_eq!(daily_users(analyze_in(&folder, ". --user 1 --time 2")), [3]);
}

#[test]
fn a_zip_from_windows_explorer_is_read() {
    assert_eq!(daily_users(analyze("deflate64.zip")), [2, 2]);
}

#[test]
fn a_time_may_end_in_a_zones_name() {
    assert_eq!(daily_users(analyze(&format!("athena.csv {PACIFIC}"))), [2, 2]);
    assert_eq!(daily_users(analyze("athena.csv --timezone Asia/Tokyo")), [1, 2, 1]);
}

#[test]
fn times_may_have_a_format_of_their_own() {
    assert_eq!(daily_users(analyze("short-dates.csv --time-format %y%m%d").prints("2025-03-04")), [1, 1]);
    analyze("short-dates.csv").exits(2).says("line 2").says("--time-format");
    analyze("short-dates.csv --time-format %Y-%m-%d").exits(2).says("line 2");
    analyze("short-dates.csv --time-format yyMMdd").exits(2).says("a year, a month and a day");
}

#[test]
fn each_file_may_have_its_own_name_for_the_time() {
    let folder = folder_of(&[
        ("orders.csv", "user,ordered,shipped\na,2025-01-05,2025-01-09"),
        ("visits.csv", "user,left,came\nb,2025-01-09,2025-01-06\nc,2025-01-09,2025-01-06"),
    ]);
    assert_eq!(daily_users(analyze_in(&folder, "orders.csv visits.csv --time ordered,came")), [1, 2]);
    analyze_in(&folder, "orders.csv visits.csv --time ordered,cmae").exits(2).says("no column \"cmae\"");
}

#[test]
fn only_and_except_choose_the_rows_that_count() {
    for (flags, users) in [
        ("--only status=paid", &[1, 3, 1][..]),
        ("--only status=paid --only event=order", &[1, 2, 1]),
        ("--only status=paid --except event=topup", &[1, 2, 1]),
        ("--only status=paid,failed", &[2, 3, 1]),
        ("--only status=paid --only status=failed", &[2, 3, 1]),
        ("--except user_id=ada --except user_id=cy", &[1, 1]),
    ] {
        assert_eq!(daily_users(analyze(&format!("status.csv {flags}"))), users, "{flags}");
    }
    analyze("status.csv --only status=Paid").exits(2).says("which holds \"failed\", \"paid\"");
    analyze("status.csv --except status=paid,failed").exits(2).says("left out every one");
    analyze("status.csv --except state=failed").exits(2).says("no column \"state\"");
    analyze("status.csv --only status!=paid").exits(2).says("COLUMN=VALUE");
}

#[test]
fn import_takes_a_folder_and_filters() {
    let server = Server::start();
    let job = Job::simple(&server, "2025-01-01", "");
    let folder = folder_of(&[("dt=2025-01-05/a.csv", "user,status\n1,paid\n2,failed\n3,paid")]);
    job.command("import", &[folder.path().to_str().unwrap(), "--except", "status=failed"]).run().success();
    assert_eq!(bits(&server, "active:2025-01-05"), [1, 3]);
}

#[test]
fn an_access_log_counts_addresses_or_another_field() {
    assert_eq!(daily_users(analyze("access.log").says("a web server")), [2, 1]);
    assert_eq!(daily_users(analyze("access.log --user http_user_agent --only uri=/a")), [1, 1]);
}

#[test]
fn a_flag_that_would_have_no_effect_is_refused() {
    for arguments in [
        "status.csv --day-first",
        "status.csv --month-first",
        "status.csv --log-timezone Asia/Tokyo",
        "athena.csv --log-timezone Asia/Tokyo",
        "int96-local.parquet --time-format %F",
        "int96-local.parquet --encoding gbk",
    ] {
        analyze(arguments).exits(2).says("would have no effect");
    }
}

#[test]
fn a_huge_parquet_column_matters_only_if_it_is_asked_for() {
    const ROWS: usize = 70;
    let schema = "message log { required binary user; required binary day; required binary payload; }";
    let settings = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None);
    let folder = TempDir::new().unwrap();
    let file = fs::File::create(folder.path().join("wide.parquet")).unwrap();
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(file, schema, Arc::new(settings.build())).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let users = (0..ROWS).map(|user| ByteArray::from(user.to_string().into_bytes())).collect();
    for values in [users, vec![ByteArray::from("2025-01-05"); ROWS], vec![ByteArray::from(vec![b'x'; 1 << 20]); ROWS]] {
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<ByteArrayType>().write_batch(&values, None, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    writer.close().unwrap();

    assert_eq!(daily_users(analyze_in(&folder, "wide.parquet")), [ROWS as u64]);
    analyze_in(&folder, "wide.parquet --user payload").exits(2).says("expands past the limit");
}
