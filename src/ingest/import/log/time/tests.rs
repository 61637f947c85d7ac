use chrono::{DateTime, FixedOffset, NaiveTime, TimeDelta, Timelike};

use super::BadTime::*;
use super::*;

fn read_in(zone: Zone, order: Option<DateOrder>, text: &str) -> Result<String, BadTime> {
    TimeReader::new(zone, order)
        .read(text.as_bytes(), &mut Clues::default())
        .map(|moment| moment.hour.start().format("%F %H").to_string())
}

fn read(text: &str) -> Result<String, BadTime> {
    read_in(Zone::UTC, None, text)
}

#[test]
fn dates_are_read_however_they_are_spelled() {
    let spellings = "2025-01-05|20250105|20250105.0|2025/1/5|2025.01.05|2025年1月5日|5 Jan 2025|05-JAN-25|\
                     January 5, 2025|Jan. 5 2025|Sunday, January 5, 2025|2025-Jan-05|2025-01-04T24:00:00";
    for text in spellings.split('|') {
        assert_eq!(read(text).as_deref(), Ok("2025-01-05 00"), "{text}");
    }
}

#[test]
fn an_instant_moves_to_the_zone_and_a_wall_time_stays() {
    let instants = "2025-01-05T18:30:00Z|2025-01-05 18:30:00.123456+00|2025-01-05T13:30-05:00|2025-01-06T00:00:00+0530|\
                    2025-01-05 18:30:00 UTC|2025-01-05 19:30:00 +0100 CET|2025-01-05T19:30+01:00[Europe/Paris]|\
                    Sun, 05 Jan 2025 18:30:00 GMT|05/Jan/2025:18:30:00 +0000|20250105T183000Z|\
                    Sun Jan 05 2025 19:30:00 GMT+0100 (Central European Standard Time)|\
                    2025-01-05 10:30:00.000 America/Los_Angeles|2025-01-05 7:30 PM Europe/Paris|\
                    2025-01-05T19:30[Europe/Paris]|2025-01-05 19:30 +01:00 Europe/Paris|2025-01-06 02:30 GMT+8|\
                    1736101800|1736101800.25|1736101800000|1736101800000.0|1736101800000000|1736101800000000000";
    for text in instants.split('|') {
        assert_eq!(read_in("Asia/Shanghai".parse().unwrap(), None, text).as_deref(), Ok("2025-01-06 02"), "{text}");
    }
    for text in
        ["2025-01-05T18:30:00", "2025/1/5 6:30 PM", "Jan 5, 2025, 6:30\u{202f}pm", "20250105183000", "202501051830"]
    {
        assert_eq!(read_in("Asia/Shanghai".parse().unwrap(), None, text).as_deref(), Ok("2025-01-05 18"), "{text}");
    }
}

#[test]
fn the_time_within_a_day_keeps_its_microseconds_and_rises_through_a_change_of_the_clocks() {
    let mut berlin = TimeReader::new("Europe/Berlin".parse().unwrap(), None);
    let mut micros = |text: &str| berlin.read(text.as_bytes(), &mut Clues::default()).unwrap().micros();
    assert_eq!(micros("2025-01-05"), None);
    assert_eq!(micros("2025-01-05 00:00"), Some(0));
    for text in ["2025-01-05 00:00:01.25", "2025-01-04T23:00:01,250000999Z", "1736031601.25", "1736031601250"] {
        assert_eq!(micros(text), Some(1_250_000), "{text}");
    }
    let minutes = ["02:50+02:00", "02:10+01:00", "23:30"].map(|time| micros(&format!("2025-10-26 {time}")));
    assert_eq!(minutes, [170, 190, 24 * 60 + 30].map(|minutes| Some(minutes * 60_000_000)));
    assert_eq!(micros("2025-03-30 03:00"), Some(2 * 3_600_000_000));
}

#[test]
fn summer_time_decides_the_day() {
    let berlin = |text| read_in("Europe/Berlin".parse().unwrap(), None, text).unwrap();
    assert_eq!([berlin("2025-03-29T22:30Z"), berlin("2025-03-30T22:30Z")], ["2025-03-29 23", "2025-03-31 00"]);
}

#[test]
fn the_ends_of_a_day_stay_in_it() {
    assert_eq!(read("2025-01-05 12:10 AM").unwrap(), "2025-01-05 00");
    assert_eq!(read("2025-01-05 12:10 PM").unwrap(), "2025-01-05 12");
    assert_eq!(read("2016-12-31T23:59:60Z").unwrap(), "2016-12-31 23");
}

#[test]
fn the_order_of_day_and_month_is_never_guessed() {
    for text in ["01/02/2025", "1.2.2025 10:00", "12/1/10 8:26", "25-01-05"] {
        assert_eq!(read(text), Err(Ambiguous), "{text}");
    }
    assert_eq!(read("31/01/2025"), read("1/31/2025"));
    assert_eq!(read("02/02/2025").unwrap(), "2025-02-02 00");
    let told = |order, text| read_in(Zone::UTC, Some(order), text);
    assert_eq!(told(DateOrder::DayFirst, "01/02/2025").unwrap(), "2025-02-01 00");
    assert_eq!(told(DateOrder::MonthFirst, "12/1/10 8:26").unwrap(), "2010-12-01 08");
    assert_eq!(told(DateOrder::MonthFirst, "31/01/2025"), Err(NoSuchDate));
}

#[test]
fn what_is_not_a_time_is_refused_with_the_cause() {
    for (cause, texts) in [
        (Unreadable, "|soon|2025|2025-01|2025111|08:26:00|-1736101800|1.7361E+12|2025-01-05x|2025-01-05 10:00:00 5"),
        (NoSuchDate, "2025-02-29|2025-13-01|20251301|2025-01-05 25:00|0000-00-00 00:00:00|2025-01-05 13:00 PM"),
        (Serial, "45662|45662.75"),
        (UnknownZone, "2025-01-05 10:00 CST|2025-01-05 10:00 Mars/Olympus"),
        (OutOfRange, "1969-12-31|0001-01-01T00:00:00|9999-12-31"),
    ] {
        for text in texts.split('|') {
            assert_eq!(read(text), Err(cause), "{text}");
        }
    }
}

#[test]
fn a_columns_name_may_give_its_clock() {
    let clock = |name| Clock::named_in(name).map(|clock| clock.to_string());
    for name in
        ["Created (UTC)", "created_utc", "timeUtc", "EventTimeUTC", "UTCTime", "utc_date", "timeutc", "Date GMT"]
    {
        assert_eq!(clock(name).as_deref(), Some("UTC"), "{name}");
    }
    assert_eq!(clock("Date (UTC+8)").as_deref(), Some("UTC+08:00"));
    assert_eq!(clock("Time (GMT -05:30)").as_deref(), Some("UTC-05:30"));
    assert_eq!(clock("Date/Time (Europe/Paris)").as_deref(), Some("Europe/Paris"));
    for name in ["checkoutCompleted", "outcome_time", "mgmt_date", "gmt_create", "gmtModified", "Date/Time"] {
        assert_eq!(clock(name), None, "{name}");
    }
}

#[test]
fn a_time_on_another_clock_moves_and_a_date_stays() {
    let clock = Some(Clock::Of("Europe/Berlin".parse().unwrap()));
    let mut reader = TimeReader { clock, reads_serials: true, ..TimeReader::new(Zone::UTC, None) };
    for (text, hour) in [
        ("2025-01-05 00:30", "2025-01-04 23"),
        ("2025-01-05", "2025-01-05 00"),
        ("2025-03-30 02:30", "2025-03-30 01"),
        ("2025-07-01 02:30+00:00", "2025-07-01 02"),
        ("20250701013000", "2025-06-30 23"),
        ("45662", "2025-01-05 00"),
        ("45662,75", "2025-01-05 17"),
        ("45662.0416666666", "2025-01-05 00"),
    ] {
        let found = reader.read(text.as_bytes(), &mut Clues::default()).unwrap();
        assert_eq!(found.hour.start().format("%F %H").to_string(), hour, "{text}");
    }
}

#[test]
fn a_format_reads_dates_times_offsets_and_zones() {
    let read_as = |format: &str, text: &str| {
        let mut reader = TimeReader::new("Asia/Tokyo".parse().unwrap(), None);
        reader.format = Some(format.parse().unwrap());
        reader
            .read(text.as_bytes(), &mut Clues::default())
            .map(|moment| moment.hour.start().format("%F %H").to_string())
    };
    for (format, text, hour) in [
        ("%y%m%d", "250303", "2025-03-03 00"),
        ("%Y%m%d%H", "2025030318", "2025-03-03 18"),
        ("%Y-%j", "2025-062", "2025-03-03 00"),
        ("%d.%m.%Y %Hh%M", "03.03.2025 18h30", "2025-03-03 18"),
        ("%Y-%m-%d %H:%M:%S.%f", "2025-03-03 18:59:59.999999", "2025-03-03 18"),
        ("%a %b %d %T %z %Y", "Mon Mar 03 18:30:00 +0000 2025", "2025-03-04 03"),
        ("%a %b %e %T %Z %Y", "Mon Mar  3 18:30:00 UTC 2025", "2025-03-04 03"),
        ("%F %R (%Z)", "2025-03-03 18:30 (Europe/Paris)", "2025-03-04 02"),
        ("%F %R%#z", "2025-03-03 18:30+01", "2025-03-04 02"),
        ("@%s", "@1741026600", "2025-03-04 03"),
    ] {
        assert_eq!(read_as(format, text).as_deref(), Ok(hour), "{format}");
    }
    assert_eq!(read_as("%y%m%d", "251303"), Err(NoSuchDate));
    assert_eq!(read_as("%y%m%d", "3 March"), Err(Unreadable));
    assert_eq!(read_as("%F %R %Z", "2025-03-03 18:30 CST"), Err(UnknownZone));
    for incomplete in ["", "yyyy-MM-dd", "%Y-%m", "%H:%M", "%F %I:%M", "%Q"] {
        assert!(incomplete.parse::<TimeFormat>().is_err(), "{incomplete}");
    }
}

#[test]
fn the_fast_path_for_iso_dates_agrees_with_chrono() {
    for year in [0, 1969, 1970, 2000, 2024, 2025, 2100, 9999] {
        for (month, day) in itertools::iproduct!(0..=13, 0..=32) {
            let text = format!("{year:04}-{month:02}-{day:02}");
            let expected = NaiveDate::parse_from_str(&text, "%F").ok().map(|date| (midnight(date), &b""[..]));
            assert_eq!(digits::iso_date(text.as_bytes()), expected, "{text}");
        }
    }
}

#[test]
fn every_time_of_day_agrees_with_chrono() {
    for seconds in 0..DAY {
        let time = NaiveTime::MIN + TimeDelta::seconds(seconds);
        for format in ["%T", "%H%M%S"] {
            let text = time.format(format).to_string();
            assert_eq!(NaiveTime::parse_from_str(&text, format), Ok(time));
            assert_eq!(digits::time_of_day(text.as_bytes()), Ok((seconds, 0, &b""[..])), "{text}");
        }
    }
}

#[rustfmt::skip]
const WITH_OFFSET: [&str; 6] = ["%+", "%F %T%.3f%z", "%a, %d %b %Y %T %z", "%Y%m%dT%H%M%S%z", "%s", "%s%3f"];
const WITHOUT_OFFSET: [&str; 5] = ["%FT%T", "%Y/%-m/%-d %-H:%M", "%B %-d, %Y %-I:%M %p", "%d-%b-%Y %R", "%Y%m%d%H%M%S"];

#[test]
fn fuzzed_times_agree_with_chrono_and_never_panic() {
    let mut random = fastrand::Rng::with_seed(6);
    let rules = jiff::tz::TimeZoneDatabase::bundled();
    let zones: Vec<Zone> = rules.available().filter_map(|name| name.as_str().parse().ok()).collect();
    for _ in 0..crate::model::fuzzing::cases(20_000) {
        let zone = *random.choice(&zones).unwrap();
        let order = random.choice([None, Some(DateOrder::DayFirst), Some(DateOrder::MonthFirst)]).unwrap();
        let mut reader = TimeReader::new(zone, order);
        let instant = DateTime::from_timestamp(random.i64(300_000_000..4_000_000_000), random.u32(..1_000_000_000));
        let written = instant.unwrap().with_timezone(&FixedOffset::east_opt(900 * random.i32(-48..56)).unwrap());
        let (format, wall) = match random.bool() {
            true => (random.choice(WITH_OFFSET), zone.local(written.to_utc()).naive_local()),
            false => (random.choice(WITHOUT_OFFSET), written.naive_local()),
        };
        let text = written.format(format.unwrap()).to_string();
        let hour = reader.read(text.as_bytes(), &mut Clues::default()).map(|moment| moment.hour.start());
        assert_eq!(hour, Ok(wall.date().and_hms_opt(wall.hour(), 0, 0).unwrap()), "{text} in {zone}");

        let mut damaged = text.into_bytes();
        for _ in 0..random.usize(1..4) {
            let from = random.usize(..=damaged.len());
            let to = if random.u8(..) < 32 { damaged.len() } else { (from + random.usize(..3)).min(damaged.len()) };
            let byte = *random.choice(b"0011223999-+/.,: TZapM\xe5\xff").unwrap();
            damaged.splice(from..to, vec![byte; random.choice([0, 1, 1, 1, 2, 17]).unwrap()]);
        }
        let (hour, text) = (reader.read(&damaged, &mut Clues::default()), String::from_utf8_lossy(&damaged));
        if let (Ok(hour), Ok(strict)) = (hour, DateTime::parse_from_rfc3339(&text)) {
            assert_eq!(hour.day(), Day::at(strict.to_utc(), zone), "{text} in {zone}");
        }
        // The command line's dates and a log's must never mean different days.
        if let (Ok(hour), Ok(day)) = (hour, text.parse::<Day>()) {
            assert_eq!(hour.day(), day, "{text}");
        }
    }
}
