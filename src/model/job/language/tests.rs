use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::model::Name;
use crate::model::job::{Family, quoted};

const JOB: &str = r#"
name = "a"
since = 2025-01-01
source = { key = "active:{date}:{shard}", shards = 4 }
events = { purchase = "purchase:{date}:{shard}", "sign \"up\"" = "signup:{date}:{shard}", or = "or:{date}:{shard}" }
segments = { ios = "ios:{shard}" }
dimensions.country = { key = "country:{value}:{shard}", values = ["DE", "Côte d'Ivoire", "a\\b", "and"] }
"#;

fn job() -> Job {
    Job::parse(JOB, "".as_ref()).unwrap()
}

fn read(text: &str) -> Result<Set, String> {
    job().question(text, "2025-02-03".parse::<Day>().unwrap())
}

fn spell(job: &Job, set: &Set) -> String {
    let point = |point| match point {
        Point::Offset(days) => days.to_string(),
        Point::Date(day) => day.to_string(),
    };
    let part = |set| format!("({})", spell(job, set));
    match set {
        Set::Name(Name::Daily(Family::Event(at))) => quoted(&job.events[*at].name),
        Set::Name(Name::Undated(Family::Value(at))) => job.spell_value(&job.values[*at]),
        Set::Name(Name::Undated(_)) => "ios".into(),
        Set::Name(Name::Shard(shard)) => format!("shard={shard}"),
        Set::Name(Name::New) => "new".into(),
        Set::Name(Name::Seen) => "seen".into(),
        Set::And(a, b) => format!("{} and {}", part(a), part(b)),
        Set::Or(a, b) => format!("{} or {}", spell(job, a), part(b)),
        Set::AndNot(a, b) => format!("{} and not {}", part(a), part(b)),
        Set::Over(set, days, Times::AtLeast(least)) => {
            format!("{}[{}..{}] >= {least}", part(set), point(days.first), point(days.last))
        }
        _ => "active".into(),
    }
}

fn sets() -> impl Strategy<Value = Set> {
    let families = (0..3).map(Family::Event).chain([Family::Activity]).map(Name::Daily);
    let undated = (0..4).map(Family::Value).chain([Family::Segment(0)]).map(Name::Undated);
    let names: Vec<_> = families.chain(undated).chain([Name::New, Name::Seen, Name::Shard(3)]).collect();
    prop::sample::select(names).prop_map(Set::Name).prop_recursive(6, 40, 2, |part| {
        (part.clone(), part, 0..7, -99..99, 0..99, 1..9u16).prop_map(|(a, b, kind, first, length, least)| {
            let point =
                |days, is_date| if is_date { Point::Date(Day::MIN + 20_000 + days) } else { Point::Offset(days) };
            let days = Days { first: point(first, kind & 1 == 1), last: point(first + length, kind & 2 == 2) };
            match kind {
                ..4 => a.over(days, Times::AtLeast(least)),
                4 => a.and(b),
                5 => a.or(b),
                _ => a.and_not(b),
            }
        })
    })
}

proptest! {
    #![proptest_config(Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_printed_set_reads_back_as_the_same_tree(set in sets()) {
        prop_assert_eq!(read(&spell(&job(), &set)), Ok(set));
    }

    #[test]
    fn a_damaged_set_never_panics(set in sets(), at: prop::sample::Index, cut in 0..5usize, with in r#"[\[\]()"\\=,.> -]{0,2}|\PC{1,3}|-2147483648"#) {
        let mut text: Vec<_> = spell(&job(), &set).chars().collect();
        let start = at.index(text.len());
        text.splice(start..text.len().min(start + cut), with.chars());
        _ = read(&String::from_iter(text));
    }
}

#[test]
fn spellings_of_one_set_agree() {
    for (text, same) in [
        ("new or active and ios", "new or (active and ios)"),
        ("active and not ios and new", "(active and not ios) and new"),
        (" ACTIVE[ +7 ]  AND NOT Country = de ", "active[7..7] >= 1 and not country=DE"),
        ("country=DE,and[-1]", "(country=DE or country=\"and\")[-1]"),
        ("active[7..]", "active[7..2025-02-02]"),
        ("active[2025/01/05..today]", "active[2025-01-05..2025-02-03]"),
    ] {
        assert_eq!(read(text).unwrap(), read(same).unwrap(), "{text}");
    }
}

#[test]
fn a_mistake_is_pointed_at_and_explained() {
    for (marked, advice) in [
        ("^", "expected a name"),
        ("^not active", "seen and not"),
        ("active or ^not ios", "seen and not"),
        ("active ^not ios", "`and not`"),
        ("active and ^purchse", "\"purchase\""),
        ("^contry=DE", "\"country\""),
        ("country=DE,^DW", "\"DE\""),
        ("^country", "takes a value"),
        ("^DE", "country=DE"),
        ("active ^&& ios", "write `and`"),
        ("country=^'DE'", "double quotes"),
        ("country=^\"DE", "never closed"),
        ("(active^", "`)`"),
        ("active[^3..1]", "end before"),
        ("active[^9999]", "3660"),
        ("active[-6..0] >= ^0", "from 1"),
        ("active ^>= 3", "only `>=` compares"),
        ("shard=^4", "0 to 3"),
    ] {
        let message = read(&marked.replace('^', "")).unwrap_err();
        assert!(message.contains(advice), "{marked}: {message}");
        assert_eq!(message.lines().last().unwrap().find('^'), marked.find('^').map(|at| at + 2), "{message}");
    }
}

#[test]
fn what_is_past_a_limit_is_refused() {
    for (text, limit) in [
        ("(".repeat(33) + "active" + &")".repeat(33), "32 deep"),
        ("new or ".repeat(500) + "new", "500 names"),
        (" ".repeat(20_000) + "new", "20000 bytes"),
    ] {
        assert!(read(&text).unwrap_err().contains(limit));
    }
    read(&("new or ".repeat(499) + "new")).unwrap();
}
