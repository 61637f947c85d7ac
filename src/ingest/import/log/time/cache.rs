//! The results of parsing text that repeats from row to row.

use rustc_hash::FxHashMap;

use super::BadTime;

/// This is more than the days of any real log. Past it the cache starts again, which bounds its memory.
const MAX_ENTRIES: usize = 20_000;
/// No date or zone is longer than this.
const MAX_TEXT_BYTES: usize = 200;

#[derive(Debug, Clone)]
pub struct Cache<T>(FxHashMap<Box<[u8]>, Result<T, BadTime>>);

impl<T> Default for Cache<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T: Copy> Cache<T> {
    #[inline]
    pub fn get_or_parse(&mut self, text: &[u8], parse: fn(&str) -> Result<T, BadTime>) -> Result<T, BadTime> {
        match self.0.get(text) {
            Some(known) => *known,
            None => self.parse_and_keep(text, parse),
        }
    }

    #[cold]
    fn parse_and_keep(&mut self, text: &[u8], parse: fn(&str) -> Result<T, BadTime>) -> Result<T, BadTime> {
        if text.len() > MAX_TEXT_BYTES {
            return Err(BadTime::Unreadable);
        }
        if self.0.len() == MAX_ENTRIES {
            self.0.clear();
        }
        let parsed = str::from_utf8(text).map_err(|_| BadTime::Unreadable).and_then(parse);
        self.0.insert(text.into(), parsed);
        parsed
    }
}
