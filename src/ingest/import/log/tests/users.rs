use super::*;

const LOG: &str = "id,user_id,day,page\n900,7,2025-01-05,home";

fn with_table(properties: &[&str], changed: Option<&str>, signup: Option<&str>) -> Reading {
    let (changed, signup) = (changed.map(String::from), signup.map(String::from));
    let properties = properties.iter().copied().map(String::from).collect();
    wanting(Wanted { properties, changed, signup, ..Wanted::default() })
}

fn rows(reading: &Reading, logs: &[&str], table: &str) -> Result<Vec<String>, String> {
    let logs = Vec::from_iter(logs.iter().map(|log| log.as_bytes()));
    read_with_users(reading, &logs, &[table.as_bytes()]).map(|(rows, _)| rows)
}

#[test]
fn a_table_gives_properties_and_signups_and_no_activity() {
    let reading = with_table(&["plan", "page"], None, Some("created"));
    let expected = [
        "7 2025-01-05 <> <> <home>",
        "7 1970-01-01 <> <pro> <> User",
        "7 2024-12-30 <signup> Signup",
        "8 1970-01-01 <> <free> <> User",
    ];
    for table in [
        "id,plan,created\n7,pro,2024-12-30\n8,free,",
        "All users\n\nID;Email;User ID;Plan;Created\n1;a@b.c;7;pro;30.12.2024\n;;;;\n2;d@e.f;8.0;free;NULL",
        r#"[{"id":7,"plan":"pro","created":1735560000},{"id":8,"plan":"free"}]"#,
    ] {
        assert_eq!(rows(&reading, &[LOG], table).unwrap(), expected, "{table}");
    }
    let (_, totals) = read_with_users(&reading, &[LOG.as_bytes()], &[b"id,plan,created\n7,pro,2024-12-30"]).unwrap();
    assert_eq!((totals.events, totals.user_rows, totals.span.unwrap().len()), (1, 1, 1));
}

#[test]
fn a_table_may_have_changes_and_needs_no_log() {
    let table = "customer_id,plan,since\n7,free,\n7,pro,01/02/2025\n7,team,13/02/2025";
    let expected = ["7 1970-01-01 <free> User", "7 2025-02-01 <pro> UserChange", "7 2025-02-13 <team> UserChange"];
    assert_eq!(rows(&with_table(&["plan"], Some("since"), None), &[], table).unwrap(), expected);
}

#[test]
fn flags_that_would_do_nothing_with_the_table_are_refused() {
    let table = "id,plan,created\n7,pro,2024-12-30";
    let with_event = wanting(Wanted { event: Some("plan".into()), ..with_table(&["plan"], None, None).columns });
    for (reading, logs, problem) in [
        (with_table(&[], None, None), &[LOG][..], "--users would have no effect"),
        (with_table(&["page"], None, None), &[LOG], "--users would have no effect"),
        (with_table(&[], Some("created"), Some("created")), &[LOG], "--changed would have no effect"),
        (with_table(&[], None, Some("craeted")), &[LOG], "the nearest is \"created\""),
        (with_table(&["plan", "tier"], None, None), &[LOG], "there is no column \"tier\""),
        (with_table(&["plan", "tier"], None, None), &[], "there is no column \"tier\""),
        (with_event, &[], "--event would have no effect"),
    ] {
        let message = rows(&reading, logs, table).unwrap_err();
        assert!(message.contains(problem), "{message}");
    }
    let message = rows(&with_table(&["plan"], None, None), &[LOG], "email,plan\na@b.c,pro").unwrap_err();
    assert!(message.contains("--users-id"), "{message}");
}

#[test]
fn a_table_with_no_rows_is_refused_except_in_a_later_import() {
    let mut reading = with_table(&["plan"], None, None);
    assert_eq!(
        rows(&reading, &[LOG], "id,plan").unwrap_err(),
        "users: --users would have no effect, since the table has no rows"
    );
    reading.columns.remembered_user = Some("user_id".into());
    assert_eq!(rows(&reading, &[LOG], "id,plan").unwrap(), ["7 2025-01-05 <>"]);
}
