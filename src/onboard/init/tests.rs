use chrono::NaiveDate;
use fastrand::Rng;

use super::infer;
use super::layout::{Kind, Layout};
use super::sample::Sample;
use crate::model::{Day, KeyEncoding, Span, Template};

fn day(text: &str) -> Day {
    text.parse().unwrap()
}

fn layouts_of(keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<Layout> {
    let mut sample = Sample::new(5000);
    keys.into_iter().for_each(|key| sample.add(key.as_ref()));
    infer::layouts(&sample, day("2026-06-15"))
}

fn render(template: &str, days: Span, shards: &[u64]) -> Vec<String> {
    let template: Template = template.parse().unwrap();
    let patterns = days.days().flat_map(|day| template.patterns(day));
    patterns.flat_map(|pattern| shards.iter().map(move |shard| pattern.key(*shard))).collect()
}

fn january(template: &str, shards: &[u64]) -> Vec<String> {
    render(template, Span::new(day("2025-01-01"), day("2025-01-14")), shards)
}

fn titles(keys: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Vec<String> {
    layouts_of(keys).iter().map(|layout| layout.templates.join(" + ")).collect()
}

#[test]
fn layouts_from_public_code_are_inferred_behind_any_prefix() {
    for prefix in ["", "laravel_database_", ":1:", "app2:v3:", "缓存:"] {
        for (template, shards) in [
            ("dau:{date:%Y%m%d}", &[0][..]),
            ("dau:{date:%Y-%m-%d}", &[0]),
            ("login:{date:%y%m%d}", &[0]),
            ("trackist_active_{date:%Y-%-m-%-d}", &[0]),
            ("active:user:{date:%Y%m%d}:shard:{shard}", &[0]),
            ("active:user:{date:%Y%m%d}:shard:{shard}", &[3, 9731779627]),
            ("bitmap:active:{date:%Y-%m-%d}:acme", &[0]),
            ("active:{app}:{date:%Y-%m-%d}", &[0]),
            ("play:{date:%Y-%m-%d-%H}", &[0]),
            ("dau:{date:%Y-%m-%dT%H}:00:00Z", &[0]),
            ("{shard:{shard}}:{date:%Y年%-m月%-d}日", &[0, 1]),
            ("a/{date:%Y/month=%m/day=%d}/{shard:2}", &[0, 1, 2]),
        ] {
            let template = format!("{prefix}{template}");
            assert_eq!(titles(january(&template, shards)), [template]);
        }
    }
}

#[test]
fn random_templates_are_inferred_back_from_their_keys() {
    let pick = |random: &mut Rng, choices: &[&str]| random.choice(choices).unwrap().to_string();
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let word = |random: &mut Rng| match random.u8(..8) {
            0 => pick(random, &["{tag}", "é", "app7", "v2", "a%b", "[x]*"]),
            _ => (0..random.usize(5..9)).map(|_| random.lowercase()).collect(),
        };
        let order = pick(random, &["Ymd", "Ymd", "ymd", "dmY", "mdY"]);
        let separator = pick(random, &["", "-", ":", "/", "_", "."]);
        let flag = if !separator.is_empty() && random.bool() { "-" } else { "" };
        let fields: Vec<_> =
            order.chars().map(|c| format!("%{}{c}", if "md".contains(c) { flag } else { "" })).collect();
        let hour = pick(random, &["", "", "", "T%H", " %H", "-%H", ":%-H"]);
        let mut parts = vec![word(random), format!("{{date:{}{hour}}}", fields.join(&separator))];
        let mut shards = vec![0];
        if random.bool() {
            shards = (0..random.u64(1..9)).collect();
            parts.push(pick(random, &["shard:{shard}", "part{shard}", "{{shard}}", "bucket_{shard:3}"]));
        }
        parts.extend((0..random.usize(..3)).map(|_| word(random)));
        random.shuffle(&mut parts);
        let template = parts.join(&pick(random, &[":", "::", "|", "#"]));
        // Two weeks that start with a month and a day below 10 are enough to show the padding and the order of the
        // fields.
        let first =
            Day::from(NaiveDate::from_ymd_opt(random.i32(2015..2026), random.u32(1..10), random.u32(1..10)).unwrap());
        let days = Span::new(first, first + random.i32(13..20));

        let layouts = layouts_of(render(&template, days, &shards));
        let found: Vec<_> = layouts.iter().map(|layout| (layout.templates.clone(), layout.span())).collect();
        assert_eq!(found, [(vec![template], days)], "seed {seed}");
        assert!(layouts[0].can_be_written(), "seed {seed}");
    }
}

#[test]
fn any_names_give_only_templates_that_name_them() {
    let pieces =
        ["2025", "01", "1", "05", "20250105", "250106", "0", "23", ":", ":", "-", "T", "é", "{", "}", "%", "s", "a"];
    for seed in 0..300 {
        let mut random = Rng::with_seed(seed);
        let mut name = || (0..random.usize(1..9)).map(|_| *random.choice(&pieces).unwrap()).collect::<String>();
        let names: Vec<_> = (0..60).map(|_| name()).collect();
        for layout in layouts_of(&names) {
            assert!(layout.can_be_written(), "seed {seed}: {layout:?}");
        }
    }
}

#[test]
fn hours_and_shards_are_told_apart() {
    let inferred = |template: &str, numbers: &[u64]| {
        let layout = layouts_of(january(template, numbers)).remove(0);
        (layout.title().to_owned(), !layout.doubts.is_empty())
    };
    let up_to = |end| (0..end).collect::<Vec<_>>();
    assert_eq!(inferred("a:{date}:{shard}", &up_to(16)), ("a:{date:%Y-%m-%d}:{shard}".into(), false));
    assert_eq!(inferred("a:{date}:{shard:2}", &up_to(32)), ("a:{date:%Y-%m-%d}:{shard:2}".into(), false));
    assert_eq!(inferred("a:{date}:shard:{shard}", &up_to(24)), ("a:{date:%Y-%m-%d}:shard:{shard}".into(), false));
    assert_eq!(inferred("a:{date}:{shard}", &up_to(24)), ("a:{date:%Y-%m-%d:%-H}".into(), true));
    assert_eq!(inferred("a:{date}-{shard:2}", &[9, 10, 15]), ("a:{date:%Y-%m-%d-%H}".into(), true));
    assert_eq!(inferred("a:{date:%Y%m%d}{shard:2}", &[9, 10]), ("a:{date:%Y%m%d%H}".into(), false));
}

#[test]
fn tenants_are_families_of_their_own_and_not_shards() {
    let keys = [january("tenant:7:dau:{date}:{shard}", &[0, 1]), january("tenant:8:dau:{date}:{shard}", &[0])].concat();
    assert_eq!(titles(keys), ["tenant:7:dau:{date:%Y-%m-%d}:{shard}", "tenant:8:dau:{date:%Y-%m-%d}:{shard}"]);
    assert_eq!(titles(january("app:{shard}:dau:{date}", &[1, 2])).len(), 2);
    assert!(layouts_of(january("dau:{date}:{shard}", &[310, 977]))[0].doubts[0].contains("tenant"));
}

#[test]
fn the_family_that_says_who_was_active_comes_first() {
    let old = render("dau:{date}", Span::new(day("2023-01-01"), day("2023-01-05")), &[0]);
    let families = ["e_signup_{date}", "e_play_{date}", "e_active_{date:%Y-%m-%d-%H}", "e_active_{date}"];
    let keys = families.iter().flat_map(|template| january(template, &[0])).chain(old);
    assert_eq!(
        titles(keys)[..3],
        ["e_active_{date:%Y-%m-%d}", "e_active_{date:%Y-%m-%d-%H}", "e_play_{date:%Y-%m-%d}"]
    );
}

#[test]
fn bitmaps_of_each_item_and_digits_in_hashes_do_not_come_first() {
    let keys = [january("room:{shard}:active:{date}", &[4, 9, 70]), january("uv:{date}", &[0])].concat();
    assert_eq!(titles(keys)[0], "uv:{date:%Y-%m-%d}");
    assert_eq!(titles(["s:6a7ee0c7-6946-411f-bae4-05f12b250105"]), [""; 0]);
}

#[test]
fn ids_that_look_like_dates_and_results_of_two_days_are_no_family() {
    assert_eq!(titles((0..300_000).step_by(3).map(|id| format!("user:{id}"))), [""; 0]);
    assert_eq!(titles((2..9).map(|day| format!("kept:20250101:2025010{day}"))), [""; 0]);
}

#[test]
fn a_date_is_found_among_other_digits_that_stay_the_same() {
    for template in ["sys01{date:%Y%m%d}", "7{date:%Y%m%d}:{shard}", "dau:{date:%Y%m%d}001"] {
        let layouts = layouts_of(january(template, &[0, 1]));
        assert_eq!(Vec::from_iter(layouts.iter().map(|it| (it.title(), it.doubts.len()))), [(template, 0)]);
        assert!(layouts[0].can_be_written());
    }
    let two = layouts_of([january("sys01{date:%Y%m%d}", &[0]), january("sys02{date:%Y%m%d}", &[0])].concat());
    assert!(two.len() == 2 && two[0].doubts[0].contains("not counted"), "{two:?}");
    let orders = (0..500).map(|nth| format!("order:202501{:02}{:06}", 1 + nth % 20, 1999 * nth));
    assert_eq!(titles(orders), [""; 0]);
}

#[test]
fn what_the_names_leave_open_is_said() {
    let doubt = |keys: &[&str]| layouts_of(keys).remove(0).doubts.concat();
    assert!(doubt(&["a:2025-11-20", "a:2025-11-21"]).contains("%-m"));
    assert!(doubt(&["a:01-02-2025"]).contains("read as 2025-02-01. If it is 2025-01-02"));
    assert_eq!(doubt(&["a:01-02-2025", "a:01-03-2025"]), "");
    assert_eq!(titles(["a:2025-11-9", "a:2025-11-10"]), ["a:{date:%Y-%-m-%-d}"]);
    assert_eq!(titles(["trackist_a_2025-11-20"]), ["trackist_a_{date:%Y-%-m-%-d}"]);
}

#[test]
fn writers_that_pad_differently_are_both_read() {
    assert_eq!(titles(["a:2025-1-5", "a:2025-01-06"]), ["a:{date:%Y-%m-%d} + a:{date:%Y-%-m-%-d}"]);
}

#[test]
fn java_keys_are_a_family_apart() {
    let names = january("dau:{date}", &[0]);
    let java = names.iter().map(|name| KeyEncoding::Java.encode(name).into_owned());
    let layouts = layouts_of(java.chain([b"dau:2025-01-01".to_vec()]));
    let found: Vec<_> = layouts.iter().map(|layout| (layout.encoding, layout.keys.len())).collect();
    assert_eq!(found, [(KeyEncoding::Java, 14), (KeyEncoding::Plain, 1)]);
}

#[test]
fn calendars_are_inferred_with_any_kind_of_user() {
    let mut random = Rng::with_seed(1);
    let numbers = |ids: std::ops::Range<u32>| ids.map(|id| id.to_string()).collect::<Vec<_>>();
    let names: Vec<_> = (0..80).map(|_| (0..6).map(|_| random.lowercase()).collect::<String>()).collect();
    let uuids: Vec<_> = (0..80).map(|_| format!("{:08x}-{:04x}", random.u32(..), random.u16(..))).collect();
    for users in [numbers(1..3000), numbers(1001..1004), names, uuids] {
        for template in [
            "user:sign:{date:%Y}:{user}",
            "u:{user}:{date:%Y%m}",
            "sign:{{user}}:{date:%Y-%-m}",
            "sign_{user}_{date:%y%m}",
            "v2:sign:{date:%Y%m}:{user}",
        ] {
            let parsed: Template = template.parse().unwrap();
            let patterns = ["2024-12-01", "2025-01-01", "2025-02-01"].map(|first| parsed.user_pattern(day(first)));
            let keys = users.iter().flat_map(|user| patterns.iter().map(|pattern| pattern.key(user).into_bytes()));
            let best = layouts_of(keys).remove(0);
            assert_eq!((best.title(), best.kind), (template, Kind::Calendars), "{}", users[0]);
        }
    }
}
