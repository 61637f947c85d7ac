use itertools::Itertools;

use super::*;

fn users_by_row(reading: &Reading, log: &str) -> String {
    let rows = sorted_rows(reading, log);
    rows.iter().filter_map(|row| row.split_once(' ')).sorted_by_key(|(_, day)| *day).map(|(user, _)| user).join(" ")
}

#[test]
fn a_visitors_rows_belong_to_the_first_user_they_are_seen_with_in_any_order_of_rows() {
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..20 {
        let mut id = |letter, count| Some(format!("{letter}{}", random.u8(..count))).filter(|_| random.u8(..3) > 0);
        let rows: Vec<_> = (1..=28).map(|date| (id('u', 4), id('v', 9), format!("2025-01-{date:02}"))).collect();
        let user_of = |visitor: &String| {
            let first = rows.iter().find(|(user, other, _)| user.is_some() && other.as_ref() == Some(visitor));
            first.and_then(|(user, ..)| user.clone()).unwrap_or(visitor.clone())
        };
        let expected = rows.iter().filter_map(|(user, visitor, _)| user.clone().or(visitor.as_ref().map(user_of)));
        let expected = expected.collect_vec().join(" ");

        let cell = |id: &Option<String>| id.clone().unwrap_or_default();
        let mut lines = rows.iter().map(|(a, b, day)| format!("{},{},{day}", cell(a), cell(b))).collect_vec();
        random.shuffle(&mut lines);
        assert_eq!(users_by_row(&naming("a,b", "day"), &format!("a,b,day\n{}", lines.join("\n"))), expected);
    }
}

#[test]
fn exports_with_both_kinds_of_id_are_linked_with_no_flag() {
    for header in [
        "userId,anonymousId,timestamp,messageId",
        "user_id,user_pseudo_id,event_timestamp,event_name",
        "user_id,amplitude_id,event_time,event_type",
        "user_id,domain_userid,collector_tstamp,event",
        "person_id,distinct_id,timestamp,event",
        "customer_id,anonymous_id,time,event",
        "user_id,device_id,time,event",
    ] {
        let log = format!("{header}\n,x,2025-01-01,a\n,y,2025-01-02,b\nann,x,2025-01-03,c\n,x,2025-01-04,d");
        assert_eq!(users_by_row(&plain(), &log), "ann y ann ann", "{header}");
    }
    let mixpanel = r#"{"event":"a","properties":{"time":1735725600,"distinct_id":"$device:x","$device_id":"x"}}
        {"event":"a","properties":{"time":1735812000,"distinct_id":"ann","$device_id":"x","$user_id":"ann"}}
        {"event":"a","properties":{"time":1735898400,"distinct_id":"ann"}}"#;
    assert_eq!(users_by_row(&plain(), mixpanel), "ann ann ann");
    let amplitude = "user_id,amplitude_id,device_id,event_time\n,2,phone,2025-01-01\nann,1,phone,2025-01-02";
    assert_eq!(users_by_row(&plain(), amplitude), "ann ann");
}

#[test]
fn a_row_that_is_filtered_out_or_is_in_another_file_still_links() {
    let mut reading = naming("user,guest", "day");
    let files: [&[u8]; 2] = [b"guest,day\nx,2025-01-01", b"user,guest,day\nann,x,2025-01-02"];
    assert_eq!(read_all(&reading, &files).unwrap().0, ["ann 2025-01-02", "ann 2025-01-01"]);
    reading.columns.filters.push(Filter::parse("type=identify", false).unwrap());
    let log = "user,guest,day,type\n,x,13/01/2025,page\nbob,x,02/02/2025,identify\nann,x,01/02/2025,identify";
    assert_eq!(sorted_rows(&reading, log), ["ann 2025-01-13"]);
}

#[test]
fn a_visitors_row_keeps_its_amount_its_line_and_its_turn() {
    let mut reading = naming("user,guest", "day");
    (reading.columns.properties, reading.columns.amounts) = (vec!["plan".into()], vec!["paid".into()]);
    let log = "user,guest,day,plan,paid\n,x,2025-01-01,free,-0.25\nann,x,2025-01-01,pro,";
    assert_eq!(read_as(&reading, log).unwrap().0, ["ann 2025-01-01 <free> -0.25", "ann 2025-01-01 <pro> blank"]);

    let refuse = |_: &Row| Err(Refusal::Row("no".into()));
    let error = read(vec![LogFile::pipe("log", log.as_bytes())], Vec::new(), &reading, &|_| {}, refuse).unwrap_err();
    assert!(error.to_string().starts_with("log, line 2: no"), "{error}");
}
