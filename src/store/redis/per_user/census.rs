//! Finds which users have a key of each pattern, with a single SCAN for all patterns.

use std::collections::BTreeSet;
use std::sync::mpsc::sync_channel;

use roaring::RoaringBitmap;
use rustc_hash::FxHashMap;
use string_interner::backend::StringBackend;
use string_interner::symbol::SymbolU32;
use string_interner::{StringInterner, Symbol};

use crate::model::{Ids, Result, SourceSettings, UserPattern, check_calendar_id, counted, escape_glob};
use crate::store::redis::Client;

/// Ids are gathered and sorted this many at a time, since SCAN's order is random and a Roaring bitmap takes sorted
/// numbers much faster.
const NUMBERS_A_SORT: usize = 1 << 17;
const PAGES_AHEAD: usize = 16;

/// A user's id. One that could be a bit's offset is held as that number, and any other as its index in `Names`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum User {
    Number(u32),
    Name(u32),
}

#[derive(Clone, Default)]
pub struct Names(StringInterner<StringBackend<SymbolU32>>);

impl Names {
    pub fn user(&mut self, id: &str) -> User {
        // "007" and "+7" are kept as text, since their keys are not those of user 7.
        match id.parse() {
            Ok(number) if id == "0" || !id.starts_with(['0', '+']) => User::Number(number),
            _ => User::Name(self.0.get_or_intern(id).to_usize() as u32),
        }
    }

    pub fn write_id(&self, user: User, text: &mut String) {
        match user {
            User::Number(number) => text.push_str(itoa::Buffer::new().format(number)),
            User::Name(name) => text.extend(SymbolU32::try_from_usize(name as usize).and_then(|it| self.0.resolve(it))),
        }
    }

    pub fn id(&self, user: User) -> String {
        let mut id = String::new();
        self.write_id(user, &mut id);
        id
    }
}

/// A set of users, so that a key which SCAN returns twice counts once.
#[derive(Default)]
pub struct Users {
    pub numbers: RoaringBitmap,
    pub names: RoaringBitmap,
}

impl Users {
    pub fn iter(&self) -> impl Iterator<Item = User> {
        self.numbers.iter().map(User::Number).chain(self.names.iter().map(User::Name))
    }
}

/// Returns the users who have a key of each pattern. No pattern may be given twice.
pub fn take(
    client: &mut Client,
    source: &SourceSettings,
    patterns: &[UserPattern],
    names: &mut Names,
) -> Result<Vec<Users>> {
    let mut sorter = Sorter::new(source, patterns);
    client.ensure_synced()?;
    // Another thread sorts each page, so the server walks the next one meanwhile.
    std::thread::scope(|scope| {
        let (send_page, pages) = sync_channel::<Vec<Vec<u8>>>(PAGES_AHEAD);
        scope.spawn(|| {
            for key in pages.into_iter().flatten() {
                if let Some(key) = source.key_encoding.decode(&key) {
                    sorter.note(&key, names);
                }
            }
        });
        client.scan(&source.key_encoding.glob(&glob(patterns)), move |keys| _ = send_page.send(keys))
    })?;
    client.ensure_synced()?;
    Ok(sorter.finish())
}

/// A SCAN pattern that matches at least the keys of all the patterns.
fn glob(patterns: &[UserPattern]) -> String {
    fn shared<I: Iterator<Item = char>>(texts: impl Iterator<Item = I>) -> Vec<char> {
        let start =
            |a: Vec<char>, b: Vec<char>| a.into_iter().zip(b).map_while(|(a, b)| (a == b).then_some(a)).collect();
        texts.map(Vec::from_iter).reduce(start).unwrap_or_default()
    }
    let prefix = String::from_iter(shared(patterns.iter().map(|pattern| pattern.prefix.chars())));
    let suffix = String::from_iter(shared(patterns.iter().map(|pattern| pattern.suffix.chars().rev())).iter().rev());
    format!("{}*{}", escape_glob(&prefix), escape_glob(&suffix))
}

/// Keys of one kind that deserve a warning.
#[derive(Default)]
struct Oddities {
    keys: u64,
    example: Option<String>,
}

impl Oddities {
    fn note(&mut self, key: &str) {
        self.keys += 1;
        self.example.get_or_insert_with(|| key.chars().take(200).collect());
    }

    fn in_words(&self) -> Option<String> {
        self.example.as_ref().map(|example| format!("{}, such as {example:?}", counted(self.keys, "key")))
    }
}

struct Sorter<'a> {
    source: &'a SourceSettings,
    places: FxHashMap<(&'a str, &'a str), usize>,
    /// Each pair of prefix and suffix lengths that the patterns have.
    cuts: Vec<(usize, usize)>,
    /// For each pattern, its users, and the numeric ids that have yet to be sorted and added to them.
    found: Vec<(Users, Vec<u32>)>,
    skipped: Oddities,
    textual: Oddities,
    integer_keys: u64,
}

impl<'a> Sorter<'a> {
    fn new(source: &'a SourceSettings, patterns: &'a [UserPattern]) -> Self {
        let sides = || patterns.iter().map(|pattern| (pattern.prefix.as_str(), pattern.suffix.as_str()));
        let cuts: BTreeSet<_> = sides().map(|(prefix, suffix)| (prefix.len(), suffix.len())).collect();
        let (places, found) = (sides().zip(0..).collect(), patterns.iter().map(|_| Default::default()).collect());
        let (skipped, textual) = Default::default();
        Self { source, places, cuts: Vec::from_iter(cuts), found, skipped, textual, integer_keys: 0 }
    }

    fn note(&mut self, key: &str, names: &mut Names) {
        let takes_text = self.source.ids == Ids::Mapped || !self.source.ids_are_stated;
        let (mut fits, mut counts) = (false, false);
        for &(prefix_len, suffix_len) in &self.cuts {
            let Some((prefix, rest)) = key.split_at_checked(prefix_len) else { continue };
            let Some((id, suffix)) = rest.split_at_checked(rest.len().saturating_sub(suffix_len)) else { continue };
            let Some(&at) = self.places.get(&(prefix, suffix)) else { continue };
            fits = true;
            if (1..=40).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_digit()) {
                self.integer_keys += 1;
            } else if takes_text && check_calendar_id(id).is_ok() {
                self.textual.note(key);
            } else {
                continue;
            }
            counts = true;
            let (users, unsorted) = &mut self.found[at];
            match names.user(id) {
                User::Number(number) => unsorted.push(number),
                User::Name(name) => _ = users.names.insert(name),
            }
            if unsorted.len() >= NUMBERS_A_SORT {
                merge(&mut users.numbers, unsorted);
            }
        }
        if fits && !counts {
            self.skipped.note(key);
        }
    }

    fn finish(self) -> Vec<Users> {
        if let Some(keys) = self.skipped.in_words() {
            tracing::warn!(
                "not counted: {keys}. A {{user}} holds no colon or brace, and only digits under ids = \"integer\""
            );
        }
        // A few words among numbers are more likely totals or settings than users.
        if let Some(keys) = self.textual.in_words()
            && !self.source.ids_are_stated
            && self.textual.keys < self.integer_keys
        {
            tracing::warn!(
                "counted as users, although most ids are integers: {keys}. Under [source], ids = \"integer\" leaves \
                 them out and ids = \"mapped\" confirms them"
            );
        }
        let finish = |(mut users, mut unsorted): (Users, Vec<u32>)| {
            merge(&mut users.numbers, &mut unsorted);
            users
        };
        self.found.into_iter().map(finish).collect()
    }
}

fn merge(numbers: &mut RoaringBitmap, unsorted: &mut Vec<u32>) {
    unsorted.sort_unstable();
    *numbers = &*numbers | &RoaringBitmap::from_iter(unsorted.drain(..));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Job;

    fn pattern(prefix: &str, suffix: &str) -> UserPattern {
        UserPattern { prefix: prefix.into(), suffix: suffix.into() }
    }

    fn sorted(settings: &str, keys: &[&str]) -> Vec<Vec<String>> {
        let text =
            format!("name='a'\nsince=2025-01-01\n[source]\nkey='u:{{user}}:{{date:%Y}}'\nfirst_bit=0\n{settings}");
        let job = Job::parse(&text, "".as_ref()).unwrap();
        let patterns = [pattern("u:", ":2025"), pattern("vip:", "")];
        let (mut sorter, mut names) = (Sorter::new(&job.source, &patterns), Names::default());
        keys.iter().for_each(|key| sorter.note(key, &mut names));
        sorter.finish().iter().map(|users| users.iter().map(|user| names.id(user)).collect()).collect()
    }

    #[test]
    fn a_key_seen_twice_counts_once() {
        let keys = ["u:7:2025", "u:ann:2025", "vip:7", "u:7:2025", "u:ann:2025", "u:0:2025"];
        assert_eq!(sorted("", &keys), [vec!["0", "7", "ann"], vec!["7"]]);
    }

    #[test]
    fn each_spelling_is_a_user_and_other_keys_are_not() {
        let keys = ["u:007:2025", "u:+7:2025", "u:4294967296:2025", "u:7:x:2025", "u::2025", "u:2025", "u:é2025"];
        assert_eq!(sorted("", &keys)[0], ["007", "+7", "4294967296"]);
        assert_eq!(sorted("ids = 'integer'", &keys)[0], ["007", "4294967296"]);
    }

    #[test]
    fn one_glob_serves_every_pattern() {
        assert_eq!(glob(&[pattern("s[1]:2024:", ":é"), pattern("s[1]:2025:", "-é")]), r"s\[1\]:202*é");
    }
}
