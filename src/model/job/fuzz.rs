//! Seeded fuzzing of key templates and dates.

use std::path::Path;

use fastrand::Rng;

use super::{Job, Template};
use crate::model::Day;

#[rustfmt::skip]
const TEMPLATE_PIECES: &[&str] = &[
    "{", "}", "{date", "{date:", "{date}", "{date:%Y%m%d}", "{date:%Y%m%d", "{shard", "{shard}", "{shard:3}", "{user}", ":",
    "%", "%Y", "%m", "%d", "%H", "%-", "%_", "%.", "%:", "%#", "%3", "f", "z", "Z", "s", "j", "e", "I", "p", "c", "+",
    "0", "20", "99999999999999999999", "*", "?", "[", "]", "\\", "é", "😀", "\0", " ",
];
const FORMAT_PIECES: &[&str] = &["%d", "%-d", "%e", "%-j", "%u", "%H", "%-H", "%I", "%p", "-", "1", "}{shard}{date:"];
#[rustfmt::skip]
const DAY_PIECES: &[&str] = &[
    "2025", "1970", "2149", "0", "1", "01", "02", "12", "29", "31", "25", "262143", "99999999999", "-", "-", "/", ".", " ",
    "+", ", ", "Jan", "february", "T", "é", "２", "\0",
];

fn texts(pieces: &'static [&str], most_pieces: usize) -> impl Iterator<Item = String> {
    (0..crate::model::fuzzing::cases(10_000)).map(move |seed| {
        let mut random = Rng::with_seed(seed);
        (0..random.usize(..=most_pieces)).map(|_| *random.choice(pieces).unwrap()).collect()
    })
}

/// Redis's matching, for patterns of text, escapes and `*`.
fn matches(glob: &[u8], key: &[u8]) -> bool {
    match glob {
        [] => key.is_empty(),
        [b'*', rest @ ..] => (0..=key.len()).any(|skipped| matches(rest, &key[skipped..])),
        [b'?' | b'[', ..] => panic!("a wildcard was left unescaped"),
        [b'\\', byte, rest @ ..] | [byte, rest @ ..] => key.first() == Some(byte) && matches(rest, &key[1..]),
    }
}

#[test]
fn a_template_is_refused_or_its_glob_finds_its_keys() {
    let mut accepted = 0;
    for text in texts(TEMPLATE_PIECES, 7) {
        let Ok(template) = text.parse::<Template>() else { continue };
        accepted += 1;
        assert_eq!(template.to_string(), text);
        for pattern in [Day::MIN, Day::MAX].into_iter().flat_map(|day| template.patterns(day)) {
            let key = pattern.key(7);
            assert!(matches(template.glob().as_bytes(), key.as_bytes()), "{text:?} {key:?}");
            let digits = &key[pattern.prefix.len()..key.len() - pattern.suffix.len()];
            assert_eq!(pattern.shard(digits), pattern.shard_width.map(|_| 7), "{text:?}");
        }
    }
    assert!(accepted > 1000);
}

#[test]
fn a_job_that_is_accepted_gives_each_day_keys_of_its_own() {
    let mut accepted = 0;
    for text in texts(FORMAT_PIECES, 5).step_by(20).map(|text| format!("{{date:%Y%m{text}}}")) {
        let file = format!("name = 'a'\nsince = 2025-01-01\n[source]\nkey = {}", toml::Value::from(text.as_str()));
        let Ok(job) = Job::parse(&file, Path::new("")) else { continue };
        accepted += 1;
        let keys = |day| {
            job.source.key[0].patterns(day).into_iter().flat_map(|pattern| [1, 11].map(|shard| pattern.key(shard)))
        };
        let mut days = std::collections::HashMap::new();
        for (day, key) in (0..45).map(|after| job.since + after).flat_map(|day| keys(day).map(move |key| (day, key))) {
            assert_eq!(*days.entry(key).or_insert(day), day, "{text:?}");
        }
    }
    assert!(accepted > 50);
}

#[test]
fn a_date_is_refused_or_is_the_day_that_its_digits_spell() {
    let mut accepted = 0;
    for text in texts(DAY_PIECES, 5).flat_map(|text| [format!("2025{text}"), format!("{text}2025"), text]) {
        let Ok(day) = text.parse::<Day>() else { continue };
        accepted += 1;
        assert!((Day::MIN..=Day::MAX).contains(&day), "{text:?}");
        assert_eq!(day.to_string().parse(), Ok(day), "{text:?}");
        let numbers: Vec<_> = text.split(|c: char| !c.is_ascii_digit()).filter(|digits| !digits.is_empty()).collect();
        let numbers: Vec<_> = numbers.iter().map(|digits| digits.trim_start_matches('0')).collect();
        let spellings = ["%Y%m%d", "%Y %-m %-d", "%-d %Y"].map(|format| day.date().format(format).to_string());
        assert!(spellings.contains(&numbers.join(" ")), "{text:?} was read as {day}");
    }
    assert!(accepted > 10);
}
