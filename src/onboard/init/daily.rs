//! Infers the templates of daily and hourly keys: first which digits are the date, then what the other
//! numbers are.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::dates::{DAY_ORDERS, Field, Name, Reading};
use super::layout::{Kind, Layout, words_of};
use super::sample::shape;
use crate::model::{Day, KeyEncoding, Span};

const SHARD_WORDS: [&str; 12] =
    ["shard", "bucket", "part", "partition", "seg", "segment", "slot", "chunk", "block", "slice", "range", "s"];
/// A number after one of these words is a fixed part of the name and not a shard, because each such number has users of
/// its own.
const OWNER_WORDS: [&str; 14] = [
    "v", "version", "tenant", "app", "org", "site", "shop", "game", "server", "channel", "project", "event", "type",
    "db",
];
const HOUR_WORDS: [&str; 4] = ["t", "h", "hr", "hour"];
/// The most numbers that a name plausibly has beside its date: a version, a tenant, an hour and a shard.
const MOST_OTHER_NUMBERS: usize = 4;

type Dated<'a> = (&'a Name<'a>, Reading);

/// Finds the layouts among names that differ only in their numbers. Also returns the names that may still be per-user
/// calendars, which include all that are in no layout.
pub fn infer<'a>(mut names: Vec<&'a Name<'a>>, encoding: KeyEncoding, today: Day) -> (Vec<Layout>, Vec<&'a Name<'a>>) {
    let (mut layouts, mut left) = (Vec::new(), Vec::new());
    while let Some((mut dated, doubt)) = likeliest_date(&names, today) {
        let taken: BTreeSet<_> = dated.iter().map(|(name, _)| name.text).collect();
        names.retain(|name| !taken.contains(name.text));
        if is_in_a_hash(&dated) {
            left.extend(dated.iter().map(|(name, _)| *name));
            continue;
        }
        let could_be_calendars = could_end_in_a_user(&dated);
        if could_be_calendars {
            left.extend(dated.iter().map(|(name, _)| *name));
        }
        let doubts: Vec<_> = doubt.into_iter().chain(take_hours(&mut dated)).collect();
        for mut layout in split(&dated, encoding) {
            layout.doubts.extend(doubts.iter().cloned());
            layout.kind = if could_be_calendars { Kind::DailyOrCalendars } else { layout.kind };
            layouts.push(layout);
        }
    }
    left.extend(names);
    (layouts, left)
}

/// Returns the names as read in the way that fits the most of them, with a note for the user if another way fits
/// equally well.
fn likeliest_date<'a>(names: &[&'a Name<'a>], today: Day) -> Option<(Vec<Dated<'a>>, Option<String>)> {
    let mut ways: BTreeMap<_, Vec<Dated>> = BTreeMap::new();
    for &name in names {
        for first in 0..name.numbers.len() {
            for (order, reading) in
                DAY_ORDERS.iter().enumerate().filter_map(|(at, order)| Some((at, name.read(first, order, today)?)))
            {
                let glued: Vec<_> = reading.separators(name).map(str::is_empty).collect();
                ways.entry((order, first, glued)).or_default().push((name, reading));
            }
        }
    }
    let mut ways: Vec<_> = ways.into_values().filter(|dated| is_no_accident(dated, names)).collect();
    // Fewer runs of consecutive days are better, because reading dates in the wrong order scatters them over months and
    // years.
    let merit = |dated: &[Dated]| {
        let days: BTreeSet<_> = dated.iter().map(|(_, reading)| reading.day).collect();
        let runs = Span::runs(days).len();
        let starts_with_year = dated[0].1.fields[0].0 == Field::Year;
        Reverse((dated.len(), starts_with_year, Reverse(runs)))
    };
    ways.sort_by_cached_key(|dated| merit(dated));
    let example = |dated: &[Dated]| (dated[0].0.text.to_owned(), dated[0].1.day);
    let doubt = match &ways[..] {
        [best, next, ..] if merit(best) == merit(next) && example(best) != example(next) => {
            let ((name, day), (_, other)) = (example(best), example(next));
            Some(format!("{name:?} was read as {day}. If it is {other}, reorder the date's format."))
        }
        _ => None,
    };
    Some((ways.into_iter().next()?, doubt))
}

/// Whether nearly all names of the same shape hold a date too. Among a million `user:N` keys, some ids look like dates
/// by accident, but most ids of the same length do not.
fn is_no_accident(dated: &[Dated], names: &[&Name]) -> bool {
    let shapes: BTreeSet<Vec<u8>> = dated.iter().map(|(name, _)| shape(name.text).collect()).collect();
    let alike = names.iter().filter(|name| shapes.contains(&shape(name.text).collect::<Vec<_>>())).count();
    let misfits = alike - dated.len();
    misfits < dated.len() && misfits <= (alike / 10).max(2)
}

/// Whether the date is just a piece of a UUID or a hash. That is assumed if all names have the same day and many other
/// numbers.
fn is_in_a_hash(dated: &[Dated]) -> bool {
    let is_odd = |(name, reading): &Dated| name.numbers.len() - reading.numbers.len() > MOST_OTHER_NUMBERS;
    dated.iter().all(|one| one.1.day == dated[0].1.day && is_odd(one))
}

/// Whether what was read as the day could be a user's id, as in `2025:1001` and `202501:7`. It cannot if any starts
/// with a zero.
fn could_end_in_a_user(dated: &[Dated]) -> bool {
    dated.iter().all(|(name, reading)| {
        reading.numbers.len() == 2 && reading.fields.len() == 3 && {
            let user = if reading.fields[0].0 == Field::Year { reading.numbers.end - 1 } else { reading.numbers.start };
            !name.number(user).starts_with('0')
        }
    })
}

/// Adds the number after the date to the date, if it seems to be an hour. Returns a note for the user if it is unclear
/// whether it is an hour or a shard.
fn take_hours(dated: &mut [Dated]) -> Option<String> {
    let (name, reading) = dated.first().filter(|(_, reading)| reading.fields.len() == 3)?;
    let at = reading.numbers.end;
    let hour = |name: &Name| {
        let digits = name.numbers.get(at).map(|_| name.number(at)).filter(|digits| digits.len() <= 2)?;
        digits.parse::<u64>().ok().filter(|hour| *hour < 24)
    };
    let hours: BTreeSet<_> = dated.iter().map(|(name, _)| hour(name)).collect::<Option<_>>()?;
    let before = name.text_before(at);
    let is_named = match &words_of(before)[..] {
        [] if !before.contains(['{', '}']) => before == " ",
        [word] if HOUR_WORDS.contains(&word.as_str()) && !before.contains(['{', '}']) => true,
        _ => return None,
    };
    let is_padded = dated.iter().any(|(name, _)| name.number(at).len() == 2 && name.number(at).starts_with('0'));
    let continues_date = reading.separators(name).last() == Some(before);
    let ends_a_day = hours.contains(&23);
    let signs = [is_padded, continues_date, !is_numbered_off(&hours), ends_a_day, ends_a_day];
    let signs = signs.into_iter().filter(|sign| *sign).count();
    if !is_named && signs < 2 {
        return (signs == 1)
            .then(|| "If the number after the date is an hour, write it as %H or %-H inside {date:...}.".into());
    }
    for (name, reading) in dated {
        reading.fields.push((Field::Hour, name.numbers[at].clone()));
        reading.numbers.end += 1;
    }
    (!is_named && signs < 4)
        .then(|| "The number after the date was read as an hour. If it is a shard, write {shard} for it.".into())
}

/// Whether the values are consecutive, and start at 0 or 1.
fn is_numbered_off(values: &BTreeSet<u64>) -> bool {
    values.first().zip(values.last()).is_some_and(|(&low, &high)| low <= 1 && high - low == values.len() as u64 - 1)
}

/// Returns the index of the number outside the date that is most likely the shard, and whether that choice is certain
/// enough to need no note.
fn shard_number(dated: &[Dated]) -> Option<(usize, bool)> {
    let (name, reading) = dated.first()?;
    let candidate = |at: usize| {
        let values: BTreeSet<u64> =
            dated.iter().map(|(name, _)| name.number(at).parse().ok()).collect::<Option<_>>()?;
        let (before, after) = (name.text_before(at), name.text_before(at + 1));
        let follows = |words: &[&str]| words_of(before).last().is_some_and(|word| words.contains(&word.as_str()));
        let stands_alone = !before.ends_with(char::is_alphabetic) && !after.starts_with(char::is_alphabetic);
        // A number that is always 0 can be a shard, since a young product often has only its first. But `:00` after an
        // hour is minutes.
        let is_time_of_day = reading.fields.len() == 4 && before == ":" && name.number(at) == "00";
        let is_first_shard = values.contains(&0) && stands_alone && !is_time_of_day;
        let is_named = follows(&SHARD_WORDS) && (values.len() > 1 || stands_alone || !follows(&["s"]));
        let is_likely = is_named || (!follows(&OWNER_WORDS) && (values.len() > 1 || is_first_shard));
        is_likely.then(|| (is_named, values.contains(&0), is_numbered_off(&values), at))
    };
    let others = (0..name.numbers.len()).filter(|at| !reading.numbers.contains(at));
    others.filter_map(candidate).max().map(|(is_named, has_zero, _, at)| (at, is_named || has_zero))
}

/// Makes one layout for each combination of the numbers that are neither the date nor the shard.
fn split(dated: &[Dated], encoding: KeyEncoding) -> Vec<Layout> {
    let shard = shard_number(dated);
    let shard_at = shard.map(|(at, _)| at);
    let mut families: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (name, reading) in dated {
        let fixed = (0..name.numbers.len()).filter(|at| !reading.numbers.contains(at) && shard_at != Some(*at));
        let member = (*name, reading, shard_at.and_then(|at| name.number(at).parse().ok()));
        families.entry(fixed.map(|at| name.number(at)).collect::<Vec<_>>()).or_default().push(member);
    }
    let layout = |members: Vec<(&Name, &Reading, Option<u64>)>| {
        let (name, reading, _) = members[0];
        let shard_placeholder = shard_at.map(|at| {
            let padded = members
                .iter()
                .map(|(name, ..)| name.number(at))
                .find(|digits| digits.len() > 1 && digits.starts_with('0'));
            padded.map_or("{shard}".into(), |digits| format!("{{shard:{}}}", digits.len()))
        });
        let template = |date: &str| {
            let number = |at: usize| match &shard_placeholder {
                Some(placeholder) if shard_at == Some(at) => placeholder,
                _ if at == reading.numbers.start => date,
                _ => name.number(at),
            };
            let shown =
                (0..name.numbers.len()).filter(|at| *at == reading.numbers.start || !reading.numbers.contains(at));
            shown
                .flat_map(|at| [name.text_before(at), number(at)])
                .chain([name.text_before(name.numbers.len())])
                .collect()
        };
        let kind = if reading.fields.len() == 4 { Kind::Hourly } else { Kind::Daily };
        let mut layout = Layout::new(kind, encoding, &members, template)?;
        layout.has_doubtful_shard = shard.is_some_and(|(_, is_plain)| !is_plain);
        if layout.has_doubtful_shard {
            layout.doubts.push(
                "{shard} stands for a number that varies. Shards must hold different users: if it is a tenant or an \
                 event, write one value in its place."
                    .into(),
            );
        }
        Some(layout)
    };
    families.into_values().filter_map(layout).collect()
}
