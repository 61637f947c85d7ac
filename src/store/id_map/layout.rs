//! The id map's keys, and what they may hold. docs/reference/storage.md describes them.

use crate::model::{Error, Result, check_mapped_id};

/// Changing anything in this file that reaches the server makes a new format.
pub const FORMAT: &str = "1";
const BUCKETS: u16 = 1 << 14;
/// Ids in one list.
pub const PAGE: u64 = 4096;

#[derive(Debug, Clone)]
pub struct Layout {
    name: String,
}

pub fn bucket_of(id: &[u8]) -> u16 {
    let [high, low, ..] = sha1_smol::Sha1::from(id).digest().bytes();
    u16::from_be_bytes([high, low]) % BUCKETS
}

impl Layout {
    pub fn new(name: &str) -> Self {
        Self { name: name.into() }
    }

    fn key(&self, rest: impl std::fmt::Display) -> String {
        format!("bitcohort-ids:{{{}}}:{rest}", self.name)
    }

    pub fn meta(&self) -> String {
        self.key("meta")
    }

    /// A bit for each bucket that was ever written, so that a lost one is not taken for an empty one.
    pub fn buckets(&self) -> String {
        self.key("buckets")
    }

    pub fn bucket(&self, bucket: u16) -> String {
        self.key(format_args!("numbers:{bucket}"))
    }

    pub fn page(&self, page: u64) -> String {
        self.key(format_args!("ids:{page}"))
    }

    /// A list of the tombstones of the ids that have been erased from the map.
    pub fn forgotten(&self) -> String {
        self.key("forgotten")
    }

    /// A hash of the jobs that use the map.
    pub fn jobs(&self) -> String {
        self.key("jobs")
    }

    pub fn check_format(&self, format: &[u8]) -> Result<()> {
        if format == FORMAT.as_bytes() {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "the id map {:?} is in format \"{:.20}\", and this version reads format {FORMAT}: upgrade bitcohort",
            self.name,
            format.escape_ascii().to_string()
        )))
    }

    pub fn count(&self, stored: &[u8]) -> Result<u64> {
        whole_number(stored).ok_or_else(|| self.damaged(&self.meta()))
    }

    /// A number past the count would be given to someone else too.
    pub fn number(&self, id: &[u8], stored: &[u8], count: u64) -> Result<u64> {
        match whole_number(stored) {
            Some(number) if number < count => Ok(number),
            Some(_) => Err(self.damaged(&self.meta())),
            None => Err(self.damaged(&self.bucket(bucket_of(id)))),
        }
    }

    pub fn id(&self, number: u64, stored: Option<&Vec<u8>>) -> Result<String> {
        let id = stored.filter(|id| check_mapped_id(id).is_ok()).and_then(|id| str::from_utf8(id).ok());
        id.map(String::from).ok_or_else(|| self.damaged(&self.page(number / PAGE)))
    }

    pub fn damaged(&self, key: &str) -> Error {
        Error::invalid(format!(
            "the id map {:?} is damaged: {key:?} was evicted, deleted or changed. Going on would count users twice \
             or as each other: restore the map's keys from a backup",
            self.name
        ))
    }

    pub fn never_given(&self, number: u64, count: u64) -> Error {
        Error::invalid(format!(
            "a bitmap holds user number {number}, but the id map {:?} has given out only {count}: check source.ids \
             and source.id_map",
            self.name
        ))
    }
}

fn whole_number(text: &[u8]) -> Option<u64> {
    str::from_utf8(text).ok().filter(|text| !text.starts_with('+'))?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_the_start_of_the_ids_sha1() {
        // SHA-1 of "abc" starts with a999.
        assert_eq!(Layout::new("users").bucket(bucket_of(b"abc")), "bitcohort-ids:{users}:numbers:10649");
    }

    #[test]
    fn fuzzed_values_are_refused_or_read_exactly() {
        let (layout, mut random) = (Layout::new("users"), fastrand::Rng::with_seed(6));
        for _ in 0..crate::model::fuzzing::cases(20_000) {
            let alphabet = if random.bool() { &b"0123456789"[..] } else { b"0129+-.e a\n\0\xc3\xa9\xff" };
            let stored: Vec<u8> = (0..random.usize(..23)).map(|_| *random.choice(alphabet).unwrap()).collect();
            let count = 1 << random.u32(..64);
            let digit = |byte: &u8| char::from(*byte).to_digit(10).map(u128::from);
            let plain = stored.iter().try_fold(0, |number, byte| Some(10 * number + digit(byte)?));
            let plain = plain.filter(|number| !stored.is_empty() && *number < u128::from(count));
            assert_eq!(layout.number(b"id", &stored, count).ok().map(u128::from), plain);
            if let Ok(id) = layout.id(0, Some(&stored)) {
                assert!(id.as_bytes() == stored && !id.is_empty() && !id.contains(['\n', '\0']));
            }
            assert_eq!(layout.check_format(&stored).is_ok(), stored == b"1");
        }
    }
}
