//! How much Redis memory daily bitmaps take, from the number of users alone.

use std::fmt;
use std::num::NonZeroU64;

use serde::Serialize;

use crate::model::{byte_size, counted, grouped};

/// This makes each key a megabyte, which is quick to copy, migrate or free. With its header, such a key just fits one
/// of the allocator's size classes.
pub const GOOD_SHARD_SIZE: u64 = 8_000_000;
/// A key up to this long does no harm, so its users need no shards.
pub const HARMLESS_KEY_BYTES: u64 = 10_000_000;
/// Redis's limit on a string.
const MAX_KEY_BYTES: u64 = 1 << 29;
/// The memory for a key's name, its entries in the keyspace and its object header.
const KEY_OVERHEAD_BYTES: u64 = 150;
const STRING_HEADER_BYTES: u64 = 10;
/// When a string must grow, Redis gives it twice the room that it needs, but never more than this much extra.
const MAX_SPARE_BYTES: u64 = 1 << 20;
pub const FIRST_DAY_BYTES_A_USER: u64 = 2;
/// How long keys must live with history, at the default lookback.
const DAYS_WITH_HISTORY: u16 = 4;
pub const MAX_USERS: u64 = 1_000_000_000_000;

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Estimate {
    users: u64,
    days: u16,
    shard_size: Option<u64>,
    keys_a_day: u64,
    largest_key_bytes: u64,
    /// The size of a day's bitmaps alone, which is also how much a run reads.
    bytes_a_day: u64,
    /// The same, with the spare room that SETBIT can leave.
    most_bytes_a_day: u64,
    total_bytes: u64,
    most_total_bytes: u64,
    /// The most memory in Redis if the job keeps history, so that keys can expire soon.
    most_total_bytes_with_history: u64,
    /// The most that a year of one bitmap takes in history. Sparse bitmaps take less.
    most_history_bytes_a_year: u64,
    /// The most that a job's first days take.
    summary_bytes: u64,
    /// `None` when one key a day will do.
    suggested_shard_size: Option<u64>,
    suggested_shards: u64,
}

impl Estimate {
    /// Estimates for ids from 0 up to `users`, which must not exceed [`MAX_USERS`].
    pub fn new(users: NonZeroU64, days: u16, shard_size: Option<NonZeroU64>) -> Self {
        let (users, shard_size) = (users.get(), shard_size.map(NonZeroU64::get));
        let key_bits = shard_size.unwrap_or(users).min(users);
        let a_day =
            |cost: fn(u64) -> u64| users / key_bits * cost(key_bits.div_ceil(8)) + cost((users % key_bits).div_ceil(8));
        let (bytes_a_day, most_bytes_a_day) = (a_day(|bytes| bytes), a_day(most_memory));
        let suggested_shard_size = (users > 8 * HARMLESS_KEY_BYTES).then_some(GOOD_SHARD_SIZE);
        Self {
            users,
            days,
            shard_size,
            keys_a_day: users.div_ceil(key_bits),
            largest_key_bytes: key_bits.div_ceil(8),
            bytes_a_day,
            most_bytes_a_day,
            total_bytes: bytes_a_day.saturating_mul(days.into()),
            most_total_bytes: most_bytes_a_day.saturating_mul(days.into()),
            most_total_bytes_with_history: most_bytes_a_day.saturating_mul(days.min(DAYS_WITH_HISTORY).into()),
            most_history_bytes_a_year: bytes_a_day * 365,
            summary_bytes: users * FIRST_DAY_BYTES_A_USER,
            suggested_shard_size,
            suggested_shards: suggested_shard_size.map_or(1, |size| users.div_ceil(size)),
        }
    }

    fn advice(&self) -> String {
        let overhead_dominates = self.keys_a_day > 1 && self.largest_key_bytes < 20 * KEY_OVERHEAD_BYTES;
        let verdict = match self.largest_key_bytes {
            bytes if bytes > MAX_KEY_BYTES => "Redis cannot hold a key this large.",
            bytes if bytes > HARMLESS_KEY_BYTES => "A key this large stalls Redis when it grows, moves or is freed.",
            _ if overhead_dominates => "Keys this small cost more in overhead and round trips than they need to.",
            _ if self.shard_size.is_some() => return "This shard size is fine.".into(),
            _ => return "One key a day is fine.".into(),
        };
        match self.suggested_shard_size {
            Some(size) => {
                let (shards, each) = (counted(self.suggested_shards, "shard"), byte_size(size / 8));
                format!("{verdict} Use shard_size = {size}: {shards} of {each}.")
            }
            None => format!("{verdict} One key a day will do."),
        }
    }
}

/// The most that Redis can spend on a key that SETBIT has grown to this length.
fn most_memory(bytes: u64) -> u64 {
    if bytes == 0 {
        return 0;
    }
    let asked = STRING_HEADER_BYTES + bytes + bytes.min(MAX_SPARE_BYTES);
    // jemalloc rounds a size up to one of four size classes between each power of two and the next.
    let step = (asked.next_power_of_two() / 8).max(16);
    KEY_OVERHEAD_BYTES + asked.next_multiple_of(step)
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let memory =
            |least, most| format!("{} of bits, up to {} as Redis allocates them", byte_size(least), byte_size(most));
        let rows = [
            ("Users", grouped(self.users)),
            ("Keys a day", grouped(self.keys_a_day)),
            ("Largest key", byte_size(self.largest_key_bytes)),
            ("Memory a day", memory(self.bytes_a_day, self.most_bytes_a_day)),
            (&format!("For {}", counted(self.days, "day")), memory(self.total_bytes, self.most_total_bytes)),
            (
                "With history",
                format!(
                    "up to {} in Redis, as keys need live only {DAYS_WITH_HISTORY} days, and {} a year in a folder or S3",
                    byte_size(self.most_total_bytes_with_history),
                    byte_size(self.most_history_bytes_a_year)
                ),
            ),
            ("A job keeps", format!("up to {} of first days, and its figures", byte_size(self.summary_bytes))),
            ("Sharding", self.advice()),
        ];
        rows.iter().try_for_each(|(label, value)| writeln!(f, "{label:<14}{value}"))
    }
}

/// A count as people write one: `50000000`, `50,000,000`, `50_000_000`, `50M`, `1.5b` or `5e7`.
pub fn parse_count(text: &str) -> Result<NonZeroU64, String> {
    let plain = text.trim().to_ascii_lowercase().replace(['_', ' '], "");
    let units = [("k", 1e3), ("m", 1e6), ("million", 1e6), ("b", 1e9), ("g", 1e9), ("billion", 1e9)];
    let unit = units.into_iter().find_map(|(unit, scale)| Some((plain.strip_suffix(unit)?, scale)));
    let (number, scale) = unit.unwrap_or((&plain, 1.0));
    // Refuse `1,5M` and `50.000`, which would otherwise be misread as fifteen million and as fifty.
    let is_plain = number.split(',').skip(1).all(|group| group.len() == 3)
        && (unit.is_some() || number.contains('e') || !number.contains('.'));
    let count = number.replace(',', "").parse::<f64>().ok().map(|number| (number * scale).round());
    let count = count.filter(|count| is_plain && *count <= MAX_USERS as f64);
    count.and_then(|count| NonZeroU64::new(count as u64)).ok_or_else(|| {
        format!("expected a count from 1 to {}, such as 50000000, 50,000,000 or 1.5M", grouped(MAX_USERS))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate(users: u64, days: u16, shard_size: u64) -> Estimate {
        Estimate::new(NonZeroU64::new(users).unwrap(), days, NonZeroU64::new(shard_size))
    }

    #[test]
    fn a_user_is_a_bit_a_day_however_they_are_sharded() {
        let whole = estimate(100_000_000, 90, 0);
        assert_eq!((whole.keys_a_day, whole.largest_key_bytes, whole.total_bytes), (1, 12_500_000, 1_125_000_000));
        let sharded = estimate(100_000_000, 90, 1 << 23);
        assert_eq!((sharded.keys_a_day, sharded.largest_key_bytes, sharded.bytes_a_day), (12, 1 << 20, 12_500_000));
        assert_eq!(estimate(9, 1, 1 << 23).largest_key_bytes, 2);
    }

    #[test]
    fn the_advice_fits_the_largest_key() {
        for (users, shard_size, advice) in [
            (1_000_000, 0, "One key a day is fine."),
            (100_000_000, 0, "is freed. Use shard_size = 8000000: 13 shards of 1.0 MB."),
            (5_000_000_000, 0, "cannot hold"),
            (100_000_000, 1 << 23, "This shard size is fine."),
            (1_000_000, 1000, "than they need to. One key a day will do."),
        ] {
            let given = estimate(users, 1, shard_size).advice();
            assert!(given.contains(advice), "{users} {shard_size}: {given}");
        }
    }

    #[test]
    fn the_largest_input_does_not_overflow() {
        assert_eq!(estimate(MAX_USERS, u16::MAX, 1).total_bytes, MAX_USERS * 65_535);
    }

    #[test]
    fn counts_are_read_as_people_write_them_or_refused() {
        for text in ["1500000", "1,500,000", "1_500_000", "1 500 000", "1.5M", "1500k", "1.5e6", "1.5 million"] {
            assert_eq!(parse_count(text).unwrap().get(), 1_500_000, "{text}");
        }
        for text in ["", "0", "-5", "1,5M", "50.000", "1.500.000", "nan", "inf", "2e12", "many"] {
            assert!(parse_count(text).is_err(), "{text}");
        }
    }
}
