use std::io::Write;

use super::*;
use crate::model::zone::Zone;

const CLEAN: &str = "user_id,event,time\n7,open,2025-01-05\n17850,buy,2025-01-06\n";
const EVENTS: [&str; 2] = ["7 2025-01-05", "17850 2025-01-06"];

fn plain() -> Reading {
    let times = TimeReader { zone: Zone::UTC, order: None };
    Reading { columns: Wanted::default(), times, skip_bad_rows: false, latest: "2025-12-31".parse().unwrap() }
}

fn naming(user: &str, time: &str) -> Reading {
    Reading { columns: Wanted { user: Some(user.into()), time: Some(time.into()) }, ..plain() }
}

fn read_as(reading: &Reading, file: impl AsRef<[u8]>) -> Result<(Vec<String>, Totals), String> {
    let (mut events, mut totals) = (Vec::new(), Totals::default());
    let take = |hour: Hour, id: &[u8]| {
        events.push(format!("{} {}", String::from_utf8_lossy(id), hour.day()));
        Ok(())
    };
    Log { name: "log", reading, totals: &mut totals, take }.read(file.as_ref()).map_err(|error| error.to_string())?;
    Ok((events, totals))
}

fn events(file: impl AsRef<[u8]>) -> Vec<String> {
    read_as(&plain(), &file).unwrap_or_else(|error| panic!("{error}\n{}", file.as_ref().escape_ascii())).0
}

fn complaint(file: impl AsRef<[u8]>) -> String {
    read_as(&plain(), file).unwrap_err()
}

fn gzipped(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn a_table_as_people_save_it_gives_the_same_events() {
    for file in [
        CLEAN.into(),
        CLEAN.replace(',', ";").replace("17850", "17850,0"),
        CLEAN.replace(',', "\t").replace("open", "\"a, b\" c"),
        CLEAN.replace(',', " | "),
        CLEAN.replace('\n', "\r\n\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace('\n', ",\n,,,\n  \n"),
        CLEAN.replace("17850", "\u{a0}17850.0").replace("open", "\"two\nlines, \"\"quoted\"\"\""),
        CLEAN.replace("user_id,event,time", "\u{feff}\"User ID\", \"Event\", \"TIME \""),
        CLEAN.trim_end().into(),
        format!("sep=,\nUser activity, by date\n\nExported,2025-02-01\nUser,alice\n{CLEAN}"),
        "Exported,2025-02-01\n\nuser,day\n7,20250105\nuser,day\n17850,1736121600".into(),
        "date,time,email,customer_id\n2025-01-05,08:26,a@b.c,7\n2025-01-06,09:00,d@e.f,17850".into(),
        "uid,signup_date,event_date,note\n7,2024-01-01,2025-01-05\n17850,2024-01-01,2025-01-06,x".into(),
        "CustomerID;Betrag;Datum\n7;1736121600;05 Jan 2025\n17850;3;06 Jan 2025".into(),
    ] {
        assert_eq!(events(&file), EVENTS, "{file}");
    }
    let utf16: Vec<_> = format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(events(utf16), EVENTS);
    assert_eq!(events(b"user,town,time\n7,K\xf6ln,2025-01-05\n17850,,2025-01-06"), EVENTS);
}

#[test]
fn every_member_of_a_gzip_file_is_read_and_a_cut_one_refused() {
    let (first, second) = CLEAN.split_at(25);
    assert_eq!(events([gzipped(first), gzipped(second)].concat()), EVENTS);
    let whole = gzipped(CLEAN);
    assert!(complaint(&whole[..whole.len() - 4]).starts_with("cannot read log"));
}

#[test]
fn json_lines_give_the_same_events() {
    for file in [
        "{\"user\":7,\"ts\":1736035200000}\r\n\r\n{\"ts\":\"2025\\/1\\/6\",\"x\":[{\"user\":1}],\"User\":17850.0}",
        "{\"properties\":{\"distinct_id\":\"7\",\"time\":1736035200}}\n{\"properties\":null}\n\
         {\"properties\":{\"time\":1736121600.5,\"distinct_id\":\" 17850\"}}",
        "{\"ts\":\"2025-01-01\"}\n{\"user\":{\"id\":7},\"ts\":\"2025-01-05\"}\n{\"user\":{\"id\":17850},\"ts\":20250106}",
    ] {
        assert_eq!(events(file), EVENTS, "{file}");
    }
    assert_eq!(events("{\"user\":1234567890123456789,\"ts\":20250105}"), ["1234567890123456789 2025-01-05"]);
    assert!(complaint("{\"user\":123456789012345678901,\"ts\":20250105}").contains("lost its last digits"));
    assert!(complaint("{\"user\":7,\"ts\":20250105}\n{\"user\":8,").starts_with("log, line 2: bad JSON"));
    assert!(complaint("# export\n{\"user\":7,\"ts\":20250105}").starts_with("log, line 1: bad JSON"));
    for file in ["[{\"user\":7}]", "{\n  \"user\": 7\n}"] {
        assert!(complaint(file).contains("one object a line"));
    }
}

#[test]
fn columns_that_are_not_plain_are_asked_for() {
    let file = "player_id,account_id,opened_at,closed_at\n7,1,2025-01-05,2025-02-01\n17850,1,2025-01-06,2025-02-01";
    let asked = complaint(file);
    assert!(asked.contains("any of \"player_id\", \"account_id\": choose with --user"), "{asked}");
    assert!(asked.contains("any of \"opened_at\", \"closed_at\": choose with --time"), "{asked}");
    assert_eq!(read_as(&naming("Player ID", "3"), file).unwrap().0, EVENTS);
    assert!(read_as(&naming("playr_id", "3"), file).unwrap_err().contains("the nearest is \"player_id\""));
    assert!(complaint("user,birth_date\n7,2001-01-05").contains("cannot tell which column is the time"));
}

#[test]
fn a_file_with_no_header_loses_no_row() {
    let file = "7,2025-01-05\n17850,2025-01-06\n";
    assert!(complaint(file).contains("--user 1 --time 2"));
    assert_eq!(read_as(&naming("1", "2"), file).unwrap().0, EVENTS);
    assert!(read_as(&naming("1", "2"), format!("{file}8,today\n")).unwrap_err().starts_with("log, line 3"));
}

#[test]
fn a_bad_row_is_named_by_its_line_or_skipped_and_counted() {
    for (row, cause) in [
        ("8,x,soon", "\"soon\" is not a time"),
        ("8,x,", "the time is blank"),
        ("8,x,2025-02-30", "does not exist"),
        ("8,x,2026-01-01", "in the future"),
        ("8,x", "2 fields where the table has 3"),
        ("8,x,y,2025-01-05", "4 fields where the table has 3"),
        ("8,\"x,2025-01-05", "a quote opens"),
        ("1.23E+18,x,2025-01-05", "lost its last digits"),
    ] {
        let file = CLEAN.replace("17850", &format!("\r\n{row}\r\n17850")).replace("open", "\"a\nb\"");
        let message = complaint(&file);
        assert!(message.starts_with("log, line 5: ") && message.contains(cause), "{message}");
        let (events, totals) = read_as(&Reading { skip_bad_rows: true, ..plain() }, &file).unwrap();
        assert_eq!((events, totals.bad_rows), (EVENTS.map(String::from).into(), 1), "{row}");
    }
    assert!(complaint("time,user,event\n2025-01-05,7,open\n2025-01-06,178").contains("line 3"));
}

#[test]
fn blank_ids_are_counted_and_are_nobody() {
    let (events, totals) = read_as(&plain(), format!("{CLEAN},x,2025-01-09\nNULL,x,2025-01-09\n\" \",x,\n")).unwrap();
    assert_eq!((events.len(), totals.blank_ids), (2, 3));
    assert_eq!(totals.span.unwrap().to_string(), "2025-01-05 to 2025-01-06");
}

#[test]
fn an_ambiguous_date_is_not_skipped_as_a_bad_row() {
    let message = read_as(&Reading { skip_bad_rows: true, ..plain() }, "user,date\n1,13/01/2025\n1,01/02/2025");
    assert!(message.is_err_and(|message| message.contains("line 3") && message.contains("--day-first")));
}

#[test]
fn rows_are_whole_across_the_window_and_an_endless_one_is_refused() {
    let long = format!("7,\"{}\",2025-01-05\r\n", "x\n".repeat(400_000));
    let message = complaint(format!("{CLEAN}{}8,x,soon", long.repeat(12)));
    assert!(message.starts_with(&format!("log, line {}: \"soon\"", 4 + 12 * 400_001)), "{message}");
    assert!(complaint(format!("{CLEAN}7,{}", "x".repeat(5 << 20))).ends_with("line 4: a row is at most 1 MiB long"));
    assert!(complaint(b"PK\x03\x04\x14\0\0\0").contains("save it as CSV"));
}
