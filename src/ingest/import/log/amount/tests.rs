use super::*;

fn read_with(mark: Option<DecimalMark>, cell: &str) -> Result<String, String> {
    match AmountColumn::new("price", mark).read(cell.as_bytes(), &mut MarkClues::default()) {
        Ok(Amount::Value(value)) => Ok(value.to_string()),
        Ok(other) => Ok(format!("{other:?}")),
        Err(Refusal::Row(problem) | Refusal::File(problem)) => Err(problem),
        Err(Refusal::Stop(error)) => Err(error.to_string()),
    }
}

#[test]
fn an_amount_is_read_however_it_is_written() {
    for (value, spellings) in [
        ("1234.5", "1234.5|1234,50|1,234.50|1.234,50|1 234,50|1\u{202f}234,5|1'234.50|1’234.50|+1234.500|1.2345e3"),
        ("1234.5", "$1,234.50|1.234,50 €|USD 1234.50|1234.50usd|R$ 1.234,50|CHF 1'234.50|Rs.1,234.50|1 234,50 kr."),
        ("1234.5", "$1,234.50 USD|1,2345E+03|HK$1234.5|1234,5 zł|001234.5"),
        ("-1234.5", "-1234.5|−1234,5|(1,234.50)|($1,234.50)|$(1,234.50)|-$1234.50|$-1234.50|1.234,50-|- 1 234,50 €"),
        ("1234567", "1234567|1,234,567|1.234.567|12,34,567|₹12,34,567.00|1 234 567|1.234567E6|1.234.567,-"),
        ("1200", "1.200,-|1.200,– €|12e2"),
        ("0.125", "0.125|0,125|.125|$.125|125e-3"),
        ("19.99", "19.990000000000002|19,989999999999998|1.999000000000000199e+01|19.98999999999999843680598132778"),
        ("0.1", "0.09999999999999432|0.0999999999999943|0.1000000000000000055511151231257827"),
        ("0", "0|-0|0.00|(0,00)|5.551115123125783e-17|0e99"),
        ("12345678901234.57", "12345678901234.57"),
        ("10000000.00000001", "10000000.00000001"),
        ("999999999999999999", "999999999999999999"),
        ("0.000000000001", "0.000000000001"),
        ("Blank", "|NULL|-|N/A|n/a|Null|NaN|$ -|—|- €"),
        ("Undecided", "1,234|1.234|$12,500|-999.999"),
    ] {
        for cell in spellings.split('|') {
            assert_eq!(read_with(None, cell).as_deref(), Ok(value), "{cell}");
        }
    }
}

#[test]
fn what_is_no_amount_is_refused() {
    let cells =
        "free|5k|5k€|$5M|10%|12 kg|1,23,4|1.2.3|1,234.567,8|12 34|--5|-(5)|(5|5)|1-2|2025-01-05|inf|0x10|1e|true";
    for cell in cells.split('|') {
        assert!(read_with(None, cell).unwrap_err().contains("is not an amount"), "{cell}");
    }
    for cell in ["1000000000000000000", "1e30", "1e-13", "1e-99", "33.333333333333336", "1234567890123456.789"] {
        assert!(read_with(None, cell).unwrap_err().contains("too many digits"), "{cell}");
    }
}

#[test]
fn a_stated_mark_settles_a_number_and_refuses_the_other_mark() {
    let (point, comma) = (Some(DecimalMark::Point), Some(DecimalMark::Comma));
    assert_eq!([point, comma].map(|mark| read_with(mark, "1,234").unwrap()), ["1234", "1.234"]);
    assert!(read_with(comma, "1.50").unwrap_err().contains("--decimal-comma"));
    assert_eq!(read_with(comma, "1.234e0").unwrap(), "1.234");
}

#[test]
fn a_column_has_one_currency_by_whatever_name() {
    let is_read = |cells: &str| {
        let (mut column, mut clues) = (AmountColumn::new("price", None), MarkClues::default());
        cells.split('|').all(|cell| column.read(cell.as_bytes(), &mut clues).is_ok())
    };
    assert!(["$1|2|USD 3|US$4|5 usd", "1 €|EUR 2", "¥1|2円"].into_iter().all(is_read));
    assert!(!["$1|€2", "$1|2 USD|3 CAD", "R$1|$2", "$1 EUR"].into_iter().any(is_read));
}

#[test]
fn the_fast_path_agrees_with_the_general_one_and_no_text_panics() {
    let (mut random, alphabet) = (fastrand::Rng::with_seed(6), Vec::from_iter("0001234599..,,-e( €−".chars()));
    for _ in 0..crate::model::fuzzing::cases(20_000) {
        let cell: String =
            (0..random.usize(1..8) * random.usize(1..6)).map(|_| random.choice(&alphabet).unwrap()).collect();
        let general = AmountColumn::new("price", None).read_any_form(cell.as_bytes(), &mut MarkClues::default()).ok();
        if let Some((value, _)) = number::read_plain(cell.as_bytes()) {
            assert_eq!(general, Some(Amount::Value(value)), "{cell}");
        }
        if let Some(Amount::Value(value)) = general {
            assert!(value.scale() <= MAX_DECIMALS && value.mantissa().abs() < 10i128.pow(MAX_DIGITS), "{cell}");
        }
    }
}
