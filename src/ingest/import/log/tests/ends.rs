use itertools::Itertools;

use super::*;

/// Each user with the days of January on which they are active.
fn active_days(reading: &Reading, log: &str) -> String {
    let rows = sorted_rows(reading, log);
    let days = rows.iter().map(|row| (&row[..1], row[10..12].trim_start_matches('0'))).dedup();
    days.chunk_by(|(user, _)| *user)
        .into_iter()
        .map(|(user, days)| format!("{user}{}", days.map(|it| it.1).join("")))
        .join(" ")
}

#[test]
fn a_start_and_an_end_need_no_flag_and_a_blank_end_is_the_logs() {
    let rows = "a,2025-01-01,2025-01-02\nb,2025-01-02,\nc,2025-01-03,2025-01-03\nd,2025-01-03,2025-01-05\n";
    for header in ["start_date,end_date", "Started At,Ended At", "valid_from,valid_to", "subscribed_at,cancelled_at"] {
        assert_eq!(active_days(&plain(), &format!("user,{header}\n{rows}")), "a12 b2345 c3 d345", "{header}");
    }
    for no_end in ["NULL", "NaT", "9999-12-31", "31/12/9999", "0000-00-00", "Present"] {
        let log = format!("user,start,end\n{}", rows.replace(",\n", &format!(",{no_end}\n")));
        assert_eq!(active_days(&plain(), &log), "a12 b2345 c3 d345", "{no_end}");
    }
    let named = wanting(Wanted { end: Some("left".into()), ..Wanted::default() });
    assert_eq!(active_days(&named, &format!("user,came,left\n{rows}")), "a12 b2345 c3 d345");
    let declared = Reading { until: "2025-01-07".parse().ok(), ..plain() };
    assert_eq!(active_days(&declared, &format!("user,start,end\n{rows}")), "a12 b234567 c3 d345");
}

#[test]
fn a_pair_that_only_describes_the_user_or_is_passed_over_by_the_flag_is_not_read() {
    assert_eq!(active_days(&plain(), "user,time,trial_start,trial_end\na,2025-01-02,2025-01-01,2025-01-09"), "a2");
    let unsure = "user,created_at,start_date,end_date\na,2025-01-01,2025-01-02,2025-01-03";
    assert!(complaint(unsure).contains("--end \"end_date\""));
    assert_eq!(active_days(&wanting(Wanted { end: Some("end_date".into()), ..Wanted::default() }), unsure), "a23");
    assert_eq!(active_days(&naming("user", "start"), "user,start,end\na,2025-01-01,2025-01-03"), "a1");
}

#[test]
fn an_end_that_is_still_to_come_is_today_and_one_before_its_start_is_bad() {
    let on_the_4th = Reading { latest: "2025-01-05".parse().unwrap(), ..plain() };
    assert_eq!(active_days(&on_the_4th, "user,start,end\na,2025-01-02,2026-01-02\nb,2025-01-03,"), "a234 b34");
    assert!(
        complaint("user,start,end\na,2025-01-02,2025-01-01").starts_with("log, line 2: the row ends on 2025-01-01")
    );
}

#[test]
fn an_end_may_settle_the_order_of_day_and_month_and_may_belong_to_a_visitor() {
    let log = "user_id,anonymous_id,start,end\n,x,01/01/2025,02/01/2025\na,x,12/01/2025,13/01/2025";
    assert_eq!(active_days(&plain(), log), "a121213");
}

#[test]
fn a_session_that_was_never_closed_does_not_last_for_ever() {
    let log = "user,start_time,end_time\na,2025-01-01 10:00,\nb,2025-01-02 23:50,2025-01-03 00:10\n\
               c,2025-01-04 09:00,2025-01-04 09:30";
    assert_eq!(active_days(&plain(), log), "a1 b23 c4");
}

#[test]
fn an_event_and_an_amount_happen_once_and_overlapping_rows_keep_their_properties() {
    let (event, properties, amounts) = (Some("kind".into()), vec!["plan".into()], vec!["paid".into()]);
    let log = "user,start,end,kind,plan,paid\na,2025-01-01,2025-01-04,new,basic,5\na,2025-01-02,2025-01-02,add,pro,9";
    let expected = [
        "a 2025-01-01 <new> <basic> 5",
        "a 2025-01-02 <> <basic> Continued",
        "a 2025-01-02 <add> <pro> 9",
        "a 2025-01-03 <> <basic> Continued",
        "a 2025-01-04 Continued",
    ];
    assert_eq!(sorted_rows(&wanting(Wanted { event, properties, amounts, ..Wanted::default() }), log), expected);
}
