use super::*;

fn pricing() -> Reading {
    wanting(Wanted { amounts: vec!["price".into()], ..Wanted::default() })
}

/// The amounts of logs that each have these cells, in the order of the rows.
fn amounts(reading: &Reading, logs: &[&str]) -> Result<String, String> {
    let mut user = 0;
    let mut row = |cell| {
        user += 1;
        format!("u{user};2025-01-05;{cell}\n")
    };
    let logs =
        logs.iter().map(|cells| format!("user;day;price\n{}", String::from_iter(cells.split('|').map(&mut row))));
    let logs = Vec::from_iter(logs);
    let (mut rows, _) = read_all(reading, &Vec::from_iter(logs.iter().map(String::as_bytes)))?;
    rows.sort();
    Ok(itertools::join(rows.iter().filter_map(|row| row.rsplit(' ').next()), " "))
}

#[test]
fn any_row_settles_the_decimal_mark() {
    assert_eq!(amounts(&pricing(), &["1.200|7||0,5"]).unwrap(), "1200 7 blank 0.5");
    assert_eq!(amounts(&pricing(), &["0.5|1.200|1,200"]).unwrap(), "0.5 1.2 1200");
    assert_eq!(amounts(&pricing(), &["1,200", "3,50"]).unwrap(), "1.2 3.5");
    assert_eq!(amounts(&pricing(), &["1,200|1.50", "1,200|1,50"]).unwrap(), "1200 1.5 1.2 1.5");
}

#[test]
fn an_ambiguous_amount_is_never_guessed_or_skipped() {
    let skipping = Reading { skip_bad_rows: true, ..pricing() };
    for logs in [&["1,200|950"][..], &["0.5|1,200|0,5"], &["1,200", "0.5", "0,5"]] {
        let message = amounts(&skipping, logs).unwrap_err();
        assert!(message.contains("\"1,200\"") && message.contains("--decimal-point or --decimal-comma"), "{message}");
    }
    let stated = Reading { decimal_mark: Some(DecimalMark::Point), ..pricing() };
    assert_eq!(amounts(&stated, &["1,200|950"]).unwrap(), "1200 950");
    assert!(amounts(&stated, &["950"]).unwrap_err().contains("--decimal-point would have no effect"));
}

#[test]
fn a_number_of_json_has_a_decimal_point_whatever_its_strings_have() {
    let rows = ["1.234", "\"1.234\"", "\"0,5\"", "null", "0.30000000000000004", "{\"$numberDecimal\":\"7\"}"];
    let log = String::from_iter(rows.map(|price| format!("{{\"user\":1,\"day\":\"2025-01-05\",\"price\":{price}}}\n")));
    let expected = ["0.3", "0.5", "1.234", "1234", "7", "blank"].map(|price| format!("1 2025-01-05 {price}"));
    assert_eq!(sorted_rows(&pricing(), &log), expected);
    assert_eq!(read_as(&pricing(), &log).unwrap().1.amount_decimals, [3]);
}

#[test]
fn a_row_that_waits_is_not_overtaken_by_one_with_another_value() {
    let mut reading = pricing();
    reading.columns.properties.push("plan".into());
    let (rows, _) = read_as(&reading, "user;day;plan;price\n1;2025-01-05;free;1,200\n1;2025-01-05;pro;0,5").unwrap();
    assert_eq!(rows, ["1 2025-01-05 <free> 1.2", "1 2025-01-05 <pro> 0.5"]);
}

#[test]
fn a_column_that_cannot_be_added_up_is_refused() {
    assert!(amounts(&pricing(), &["|NULL"]).unwrap_err().contains("no row has a value there"));
    assert!(amounts(&pricing(), &["1|free"]).unwrap_err().starts_with("log, line 3: --amount \"price\": \"free\""));
    assert!(amounts(&pricing(), &["$1|2 €"]).unwrap_err().contains("more than one currency"));
    let of_ids = wanting(Wanted { amounts: vec!["user".into()], ..Wanted::default() });
    assert!(amounts(&of_ids, &["1"]).unwrap_err().contains("--user and --amount name the same column"));
    let (_, totals) = read_as(&pricing(), "user,day,price,currency\n1,2025-01-05,1,usd\n1,2025-01-05,1,EUR").unwrap();
    assert!(format!("{:?}", totals.notes).contains("several currencies"));
}
