//! Infers the templates of per-user calendars: a year or a month, and the part of the name that varies most.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::Range;

use itertools::Itertools;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::dates::{CALENDAR_ORDERS, Name, Reading};
use super::layout::{Kind, Layout};
use crate::model::{Day, KeyEncoding};

const DELIMITERS: [char; 6] = [':', '_', '/', '|', '.', '-'];
/// A name with more numbers than this is taken for a hash and skipped, since trying every pair of them as date and user
/// would be slow.
const MAX_NUMBERS: usize = 24;

/// One way to see a name as a calendar.
struct Guess<'a> {
    name: &'a Name<'a>,
    order: usize,
    date: Reading,
    user: Range<usize>,
}

impl Guess<'_> {
    fn template(&self, date: &str) -> String {
        let mut parts = [(self.date.bytes(), date), (self.user.clone(), "{user}")];
        parts.sort_by_key(|(at, _)| at.start);
        let ([(first, a), (second, b)], text) = (parts, self.name.text);
        [&text[..first.start], a, &text[first.end..second.start], b, &text[second.end..]].concat()
    }

    /// Returns a hash that is the same for every name of a family, however its month is padded.
    fn family(&self) -> u64 {
        FxBuildHasher.hash_one(self.template(&self.date.placeholder(self.name, &[true, true])))
    }

    fn user(&self) -> &str {
        &self.name.text[self.user.clone()]
    }
}

/// Returns the families of calendars that have at least `min_users` users.
pub fn infer<'a>(names: &[&'a Name<'a>], min_users: usize, encoding: KeyEncoding, today: Day) -> Vec<Layout> {
    let (mut votes, mut voters) = (FxHashMap::<u64, (usize, usize)>::default(), FxHashSet::default());
    for guess in names.iter().flat_map(|name| guesses(name, today)) {
        let family = guess.family();
        let (users, keys) = votes.entry(family).or_default();
        *users += usize::from(voters.insert(FxBuildHasher.hash_one((family, guess.user()))));
        *keys += 1;
    }
    let votes_for = |guess: &Guess| votes.get(&guess.family()).copied().unwrap_or_default();
    let mut families: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for name in names {
        // On a tie, prefer a month to a year, and a shorter user part to a longer one, such as `u{user}` to `{user}`.
        let best = guesses(name, today)
            .max_by_key(|guess| (votes_for(guess), guess.order, std::cmp::Reverse(guess.user.len())))
            .filter(|guess| votes_for(guess).0 >= min_users);
        if let Some(guess) = best {
            families.entry(guess.family()).or_default().push(guess);
        }
    }
    let layout = |guesses: Vec<Guess>| {
        let members: Vec<_> = guesses.iter().map(|guess| (guess.name, &guess.date, None)).collect();
        Layout::new(Kind::Calendars, encoding, &members, |date| guesses[0].template(date))
    };
    families.into_values().filter(|guesses| guesses.len() >= min_users).filter_map(layout).collect()
}

fn guesses<'a>(name: &'a Name<'a>, today: Day) -> impl Iterator<Item = Guess<'a>> {
    let numbers = if name.numbers.len() <= MAX_NUMBERS { 0..name.numbers.len() } else { 0..0 };
    let dates = numbers.flat_map(move |first| {
        let orders = CALENDAR_ORDERS.iter().enumerate();
        orders.filter_map(move |(at, order)| Some((at, name.read(first, order, today)?)))
    });
    dates.flat_map(move |(order, date)| {
        let users = users(name, date.bytes());
        users.into_iter().map(move |user| Guess { name, order, date: date.clone(), user })
    })
}

/// Returns the parts of a name that could be the user's id: each number, and each piece of text between two delimiters.
fn users(name: &Name, date: Range<usize>) -> Vec<Range<usize>> {
    let mut users = name.numbers.clone();
    for delimiter in DELIMITERS.into_iter().filter(|delimiter| name.text.contains(*delimiter)) {
        let mut start = 0;
        for part in name.text.split([delimiter, ':', '{', '}']) {
            users.push(start..start + part.len());
            start += part.len() + 1;
        }
    }
    users.retain(|user| !user.is_empty() && (user.end < date.start || date.end < user.start));
    users.into_iter().sorted_unstable_by_key(|user| (user.start, user.end)).dedup().collect()
}
