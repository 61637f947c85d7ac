mod amounts;
mod cut_days;
mod ends;
mod links;
mod users;

use std::io::Write;

use super::*;
use crate::model::Zone;

const CLEAN: &str = "user_id,event,time\n7,open,2025-01-05\n17850,buy,2025-01-06\n";
const EVENTS: [&str; 2] = ["7 2025-01-05", "17850 2025-01-06"];

fn plain() -> Reading {
    let (times, latest) = (TimeReader::new(Zone::UTC, None), "2025-12-31".parse().unwrap());
    Reading::new(Wanted::default(), times, latest)
}

fn naming(user: &str, time: &str) -> Reading {
    Reading { columns: Wanted { user: Some(user.into()), time: Some(time.into()), ..Wanted::default() }, ..plain() }
}

fn wanting(columns: Wanted) -> Reading {
    Reading { columns, ..plain() }
}

/// The user, the day, the labels and the amounts, and then the kind unless it is plain activity.
fn row_in_words(Row { kind, moment, id, labels, amounts, .. }: &Row) -> String {
    let mut words = vec![String::from_utf8_lossy(id).into_owned(), moment.day().to_string()];
    words.extend(labels.iter().map(|label| format!("<{}>", label.escape_ascii())));
    words.extend(amounts.iter().map(|amount| amount.map_or("blank".into(), |amount| amount.to_string())));
    words.extend((*kind != RowKind::Activity).then(|| format!("{kind:?}")));
    words.join(" ")
}

fn read_with_users(reading: &Reading, logs: &[&[u8]], users: &[&[u8]]) -> Result<(Vec<String>, Totals), String> {
    let mut rows = Vec::new();
    let take = |row: &Row| {
        rows.push(row_in_words(row));
        Ok(())
    };
    let logs = logs.iter().map(|file| LogFile::pipe("log", *file)).collect();
    let users = users.iter().map(|file| LogFile::pipe("users", *file)).collect();
    let totals = read(logs, users, reading, &|_| {}, take).map_err(|error| error.to_string())?;
    Ok((rows, totals))
}

fn read_all(reading: &Reading, files: &[&[u8]]) -> Result<(Vec<String>, Totals), String> {
    read_with_users(reading, files, &[])
}

#[track_caller]
fn sorted_rows(reading: &Reading, file: impl AsRef<[u8]>) -> Vec<String> {
    let (mut rows, _) = read_as(reading, file).unwrap();
    rows.sort();
    rows
}

fn read_as(reading: &Reading, file: impl AsRef<[u8]>) -> Result<(Vec<String>, Totals), String> {
    read_all(reading, &[file.as_ref()])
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
}

#[test]
fn json_may_be_an_array_or_indented_and_may_come_from_mongo() {
    let (first, second) = (r#"{"user":7,"ts":"2025-01-05"}"#, "{\n \"user\": 17850,\n \"ts\": \"2025-01-06\"\n}");
    let mongo = r#"{"user":{"$numberInt":"7"},"at":{"$date":{"$numberLong":"1736035200000"}}}
                   {"user":{"$numberLong":"17850"},"at":{"$date":"2025-01-06T00:00:00Z"}}"#;
    let indented = format!("{}\n{second}", first.replace(',', ",\n"));
    for file in [format!("[{first},{second}]"), format!("[]\n[{first}]\n[\n{second}\n]\n"), indented, mongo.into()] {
        assert_eq!(events(&file), EVENTS, "{file}");
    }
    let skipping = Reading { skip_bad_rows: true, ..plain() };
    let (events, totals) = read_as(&skipping, format!("[{first},\n{{\"user\":[]}},3,{second}]")).unwrap();
    assert_eq!((events, totals.bad_rows), (EVENTS.map(String::from).into(), 2));
    assert!(read_as(&skipping, format!("[{first},{second}")).unwrap_err().contains("cut short"));
    assert!(
        read_as(&skipping, format!("[{first},\n{{\"user\" 8}}]")).unwrap_err().starts_with("log, line 2: bad JSON")
    );
    assert!(complaint(format!("{{\"count\":1,\"data\":[{first}]}}")).contains("the list \"data\""));
    let long = format!("[{}{second}]", format!("{first},").repeat(200_000));
    assert_eq!(read_as(&plain(), long).unwrap().1.events, 200_001);
}

#[test]
fn a_filled_column_beats_a_blank_one_and_a_top_level_field_a_nested_one() {
    assert_eq!(events("user_id,email,time,created_at\n-,7,,2025-01-05\n,17850,,2025-01-06"), EVENTS);
    let nested = r#"{"customer":7,"created_at":"2025-01-05","to":{"user_id":1,"date":"2025-02-01"}}"#;
    assert_eq!(events(nested), EVENTS[..1]);
    assert_eq!(events(r#"{"user":{"id":7},"email":"a@b.c","time":"2025-01-05"}"#), EVENTS[..1]);
    let unsure = complaint(r#"{"device_id":1,"received_at":"2025-02-01","data":{"user_id":7,"time":"2025-01-05"}}"#);
    assert!(unsure.contains("choose with --user") && unsure.contains("choose with --time"), "{unsure}");
}

#[test]
fn files_with_no_column_of_ids_in_common_need_both_named() {
    let files: [&[u8]; 2] = [b"user_id,time\n7,2025-01-05", b"day,customer_id\n2025-01-06,17850"];
    assert!(read_all(&plain(), &files).unwrap_err().contains("\"user_id\" here and \"customer_id\""));
    let user = |flag: &str| Reading { columns: Wanted { user: Some(flag.into()), ..Wanted::default() }, ..plain() };
    assert_eq!(read_all(&user("user_id, customer_id"), &files).unwrap().0, EVENTS);
    assert!(read_all(&user("user_id"), &files).unwrap_err().contains("there is no column \"user_id\""));
    assert!(read_all(&user("user_id,custmer_id"), &files).unwrap_err().contains("there is no column \"custmer_id\""));
    let late = "{\"guest\":7,\"ts\":20250105}\n".repeat(1500) + "{\"guest\":1,\"login\":17850,\"ts\":20250106}";
    assert_eq!(sorted_rows(&user("login,guest"), late)[..2], [EVENTS[1], EVENTS[0]]);
}

#[test]
fn labels_come_from_every_format_and_wait_with_undecided_dates() {
    let columns = Wanted { event: Some("name".into()), properties: vec!["pro".into()], ..Wanted::default() };
    let reading = Reading { columns, ..plain() };
    let json = r#"{"user":7,"ts":"01/13/2025","name":"buy","traits":{"pro":true}}
                  {"user":8,"ts":"01/05/2025","name":"open"}"#;
    for file in [json, "user,ts,name,pro\n8,01/05/2025,open\n7,01/13/2025,buy,true"] {
        assert_eq!(read_as(&reading, file).unwrap().0, ["7 2025-01-13 <buy> <true>", "8 2025-01-05 <open> <>"]);
    }
    assert!(read_as(&reading, json.replace("pro", "prod")).unwrap_err().contains("--property: there is no column"));
}

#[test]
fn any_row_settles_the_order_of_day_and_month() {
    let days = |files: &[&str]| {
        let files: Vec<_> = files.iter().map(|dates| format!("user,date\n1,{}", dates.replace(' ', "\n1,"))).collect();
        let (mut events, _) = read_all(&plain(), &Vec::from_iter(files.iter().map(String::as_bytes)))?;
        events.sort();
        Ok::<_, String>(events.join(" ").replace("1 2025-", ""))
    };
    assert_eq!(days(&["01/02/2025 13/02/2025"]).unwrap(), "02-01 02-13");
    assert_eq!(days(&["1/13/25 1/2/25"]).unwrap(), "01-02 01-13");
    assert_eq!(days(&["01.02.25 28.02.25"]).unwrap(), "02-01 02-28");
    assert_eq!(days(&["01/02/2025", "02/13/2025"]).unwrap(), "01-02 02-13");
    assert_eq!(days(&["01/02/2025 13/03/2025", "04/05/2025 06/13/2025"]).unwrap(), "02-01 03-13 04-05 06-13");
    for unsettled in
        [&["01/02/2025 03/03/2025"][..], &["25/01/10 25/01/28"], &["01/02/2025", "13/01/2025", "01/13/2025"]]
    {
        assert!(days(unsettled).unwrap_err().contains("--day-first or --month-first"), "{unsettled:?}");
    }
}

#[test]
fn a_row_that_is_left_out_still_settles_the_order_of_day_and_month() {
    assert_eq!(events("user,date\n7,05/01/2025\n,13/01/2025\n17850,06/01/2025"), EVENTS);
    let mut reading = plain();
    reading.columns.filters.push(Filter::parse("user=8", false).unwrap());
    assert_eq!(read_as(&reading, "user,date\n7,05/01/2025\n8,13/01/2025\n17850,06/01/2025").unwrap().0, EVENTS);
}

#[test]
fn an_access_logs_client_is_found_behind_a_prefix_and_in_a_list() {
    let request = r#"[05/Jan/2025:10:00:00 +0000] "GET / HTTP/1.1" 200 12"#;
    for (start, client) in [
        ("192.0.2.1 - -", "192.0.2.1"),
        ("192.0.2.1 ident Ann Lee", "192.0.2.1"),
        ("laptop.example.com - -", "laptop.example.com"),
        ("example.com:443 2001:db8::1 - -", "2001:db8::1"),
        ("Jan  5 10:00:00 web nginx: 192.0.2.1 - -", "192.0.2.1"),
        ("192.0.2.1, 192.0.2.8, 192.0.2.9 - -", "192.0.2.1"),
    ] {
        assert_eq!(events(format!("{start} {request}")), [format!("{client} 2025-01-05")]);
    }
    assert!(read_as(&plain(), format!("example.com:443 laptop.example.com - - {request}")).is_err());
    assert!(complaint(format!("logfile turned over\n192.0.2.1 - - {request}")).contains("If this is an access log"));
    assert!(complaint("#Version: 1.0\n#Fields: date c-ip\n2025-01-05 192.0.2.1").contains("W3C extended log"));
}

#[test]
fn a_serial_date_needs_a_column_named_as_a_date() {
    assert_eq!(events("user;Order Date\n7;45662\n17850;45663,99"), EVENTS);
    let files: [&[u8]; 3] =
        [b"id,customer,Created\n", b"customer,Created\n7,45662", b"customer,created\n17850,1736121600"];
    assert_eq!(read_all(&plain(), &files).unwrap().0, EVENTS);
    assert!(read_as(&naming("user", "amount"), "user,amount\n7,45662").unwrap_err().contains("serial date"));
}

#[test]
fn a_damaged_file_is_read_or_refused() {
    let (mut random, folder) = (fastrand::Rng::with_seed(6), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/logs"));
    for name in ["events.parquet", "nested.parquet", "plain-dates.parquet", "events.zip", "sheets.xlsx", "array.json"] {
        let whole = std::fs::read(format!("{folder}/{name}")).unwrap();
        assert_eq!(events(&whole).len(), 24, "{name}");
        assert!(read_as(&plain(), &whole[..whole.len() - 30]).is_err(), "{name}");
        for _ in 0..crate::model::fuzzing::cases(20) {
            let mut damaged = whole.clone();
            damaged[random.usize(4..whole.len())] = random.u8(..);
            assert!(read_as(&plain(), damaged).map_or_else(|problem| problem.contains("log"), |(it, _)| it.len() < 27));
        }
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
        ("(2 rows)", "1 field where the table has 3: \"(2 rows)\""),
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
    let message = read_as(&Reading { skip_bad_rows: true, ..plain() }, "user,date\n1,03/03/2025\n1,01/02/2025");
    assert!(message.is_err_and(|message| message.contains("line 3") && message.contains("--day-first")));
}

#[test]
fn rows_are_whole_across_the_window_and_an_endless_one_is_refused() {
    let long = format!("7,\"{}\",2025-01-05\r\n", "x\n".repeat(400_000));
    let message = complaint(format!("{CLEAN}{}8,x,soon", long.repeat(12)));
    assert!(message.starts_with(&format!("log, line {}: \"soon\"", 4 + 12 * 400_001)), "{message}");
    assert!(complaint(format!("{CLEAN}7,{}", "x".repeat(5 << 20))).ends_with("line 4: a row is at most 1 MiB long"));
    assert!(complaint(b"\x7fELF\x02\0\0\0").contains("save it as CSV"));
}

fn remembering(column: &str) -> Reading {
    Reading { columns: Wanted { remembered_user: Some(column.into()), ..Wanted::default() }, ..plain() }
}

#[test]
fn the_columns_that_were_used_are_spelled_so_that_they_can_be_passed_back() {
    let segment = "userId,anonymousId,timestamp,messageId\n7,a,2025-01-05,1\n,17850,2025-01-06,2";
    let nested = r#"{"actor":{"id":7},"at":{"$date":"2025-01-05"}}
                    {"actor":{"id":17850},"at":{"$date":"2025-01-06"}}"#;
    for (reading, file, user, time) in [
        (plain(), CLEAN, "user_id", "time"),
        (naming("USER ID", "3"), CLEAN, "user_id", "time"),
        (plain(), segment, "userId,anonymousId", "timestamp"),
        (plain(), nested, "actor.id", "at"),
        (naming("1", "2"), "7,2025-01-05\n17850,2025-01-06", "1", "2"),
        (naming("2", "day"), "id,id,day\n1,7,2025-01-05\n2,17850,2025-01-06", "2", "day"),
        (naming("1,2", "day"), "a, b;c;day\n7;;2025-01-05\n;17850;2025-01-06", "a b,c", "day"),
    ] {
        let (events, totals) = read_as(&reading, file).unwrap();
        assert_eq!(events, EVENTS, "{file}");
        assert_eq!([totals.user_column, totals.time_column], [user, time]);
        assert_eq!(read_as(&naming(user, time), file).unwrap().0, EVENTS, "{file}");
    }
    let visitors = "anonymousId,timestamp,messageId\nb,2025-01-05,1";
    let (_, totals) = read_all(&plain(), &[visitors.as_bytes(), segment.as_bytes()]).unwrap();
    assert_eq!(totals.user_column, "userId,anonymousId");
}

#[test]
fn a_remembered_id_column_beats_a_guess_and_yields_to_the_flag() {
    let file = "Report,January\nuser_id,Badge,time\n1,7,2025-01-05\n2,17850,2025-01-06";
    assert_eq!(read_as(&remembering("badge"), file).unwrap().0, EVENTS);
    assert_eq!(read_as(&remembering("login,badge"), file).unwrap().0, EVENTS);

    let mut overruled = remembering("email");
    overruled.columns.user = Some("badge".into());
    assert_eq!(read_as(&overruled, file).unwrap().0, EVENTS);

    let mut by_number = remembering("1");
    by_number.columns.time = Some("2".into());
    assert_eq!(read_as(&by_number, "7,2025-01-05\n17850,2025-01-06").unwrap().0, EVENTS);
}

#[test]
fn a_file_that_lacks_the_remembered_id_column_is_refused() {
    let nested = r#"{"user":7,"invited":{"email":"a@b.c"},"time":"2025-01-05"}"#;
    for (column, file) in [("email", CLEAN), ("email", nested), ("2", CLEAN)] {
        let message = read_as(&remembering(column), file).unwrap_err();
        let expected = format!(
            "this job's imports have used the id column {column:?}, which log lacks; give --user to use another"
        );
        assert!(message.starts_with(&expected), "{message}");
    }
}
