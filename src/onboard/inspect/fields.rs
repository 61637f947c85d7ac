//! Tells keys that hold a number for each user, as BITFIELD writes them, from bitmaps.
//!
//! A bitmap's users are spread evenly over the bits of any field width. Numbers leave the high bits of their fields unused.

use std::collections::BTreeSet;
use std::fmt;

use super::probe::{Key, Probe};
use crate::model::{FieldType, Result};
use crate::store::for_each_field;

const KEYS_SAMPLED: usize = 4;
const BYTES_SAMPLED: usize = 16 << 10;
/// Narrower fields use all their bits.
const NARROWEST: u8 = 4;
const FEWEST_FIELDS: u64 = 10;
/// A bitmap of evenly spaced ids repeats one or two patterns.
const FEWEST_VALUES: usize = 3;
/// If a bitmap would set this many of the high bits, then chance sets a sixth as many once in a million tries.
const FEWEST_EXPECTED: u64 = 24;

/// Why some keys are taken to hold numbers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Numbers {
    /// Their bits fall into fields of this type. Its decimals cannot be known.
    Of(FieldType),
    /// They have several bits for each user of the activity.
    TooLong,
}

impl fmt::Display for Numbers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Of(field_type) => write!(f, "BITFIELD numbers, probably {field_type}"),
            Self::TooLong => f.write_str("far more bits than the activity has users, as BITFIELD numbers do"),
        }
    }
}

impl Numbers {
    /// `keys` are some of one family. `activity_bytes` is the length of the activity's longest key, for a family whose
    /// users should be among the activity's.
    pub fn find(probe: &mut Probe, keys: &[Key], activity_bytes: Option<u64>) -> Result<Option<Self>> {
        let keys: Vec<_> = keys.iter().filter(|key| !key.content.is_refused()).collect();
        let sampled = keys.iter().copied().step_by(keys.len().div_ceil(KEYS_SAMPLED).max(1));
        let starts = probe.starts(sampled, BYTES_SAMPLED)?;
        let too_long = keys.iter().filter(|key| activity_bytes.is_some_and(|bytes| key.len >= 2 * bytes + 2)).count();
        Ok(likeliest_type(&starts).map(Self::Of).or((2 * too_long > keys.len()).then_some(Self::TooLong)))
    }
}

/// A multiple or a fraction of the right width can leave high bits unused too, but a smaller share of them. Where all
/// numbers are the same, as with a single price, they look varied only at a wrong width.
fn likeliest_type(keys: &[Vec<u8>]) -> Option<FieldType> {
    let fits: Vec<_> = (NARROWEST..=63).rev().filter_map(|bits| fit(keys, bits)).collect();
    let best = fits.iter().max_by(|a, b| a.unused_share.total_cmp(&b.unused_share))?;
    fits.iter().any(|fit| fit.is_varied).then_some(best.field_type)
}

/// A type of field that leaves the high bits of some keys' fields unused.
struct Fit {
    field_type: FieldType,
    unused_share: f64,
    /// Whether its values differ as those of a bitmap of evenly spaced ids would not.
    is_varied: bool,
}

fn fit(keys: &[Vec<u8>], bits: u8) -> Option<Fit> {
    let usages: Vec<_> = keys.iter().map(|key| Usage::of(key, bits)).collect();
    let positions = usize::from(bits) - 1;
    let uses = |high: usize| usages.iter().flat_map(|usage| &usage.of_bits[..high]).sum::<u64>();
    let are_unused = |high: &usize| {
        let expected = uses(positions) * *high as u64 / positions as u64;
        expected >= FEWEST_EXPECTED && 6 * uses(*high) <= expected
    };
    let unused = (1..positions).rfind(are_unused)?;
    let is_signed = usages.iter().any(|usage| usage.has_small_negatives);
    (usages.iter().map(|usage| usage.fields).sum::<u64>() >= FEWEST_FIELDS).then(|| Fit {
        field_type: FieldType { bits, is_signed, decimals: 0 },
        unused_share: (unused + 1) as f64 / f64::from(bits),
        // One key must show it alone, since bitmaps that are evenly spaced from different starts look varied together.
        is_varied: usages.iter().any(Usage::is_varied),
    })
}

/// How one key uses fields of some width.
#[derive(Default)]
struct Usage {
    /// The fields that are not zero.
    fields: u64,
    /// How often each bit after the sign differs from the sign, from the highest.
    of_bits: Vec<u64>,
    has_small_negatives: bool,
    /// The first few different values.
    values: BTreeSet<i64>,
}

impl Usage {
    fn of(key: &[u8], bits: u8) -> Self {
        let mut usage = Self { of_bits: vec![0; usize::from(bits) - 1], ..Self::default() };
        for_each_field(FieldType { bits, is_signed: true, decimals: 0 }, key, |_, value| {
            let mut magnitude = if value < 0 { !value } else { value };
            // A saturated unsigned field reads as -1.
            usage.has_small_negatives |= value < -1 && magnitude >> (bits - 2) == 0;
            usage.fields += 1;
            usage.values.extend((usage.values.len() < FEWEST_VALUES).then_some(value));
            while magnitude != 0 {
                usage.of_bits[usize::from(bits) - 2 - magnitude.trailing_zeros() as usize] += 1;
                magnitude &= magnitude - 1;
            }
        });
        usage
    }

    /// Whether it has several values, and two neighbouring bits that are both in common use.
    fn is_varied(&self) -> bool {
        let most = self.of_bits.iter().copied().max().unwrap_or(0);
        self.values.len() >= FEWEST_VALUES && self.of_bits.windows(2).any(|pair| 4 * pair[0].min(pair[1]) >= most)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compute::set_bit;

    fn key(bits: usize, values: impl Iterator<Item = i64>) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (user, value) in values.enumerate() {
            let set = (0..bits).filter(|bit| value >> (bits - 1 - bit) & 1 == 1);
            set.for_each(|bit| set_bit(&mut bytes, user * bits + bit));
        }
        bytes
    }

    #[test]
    fn numbers_are_recognised_with_their_type() {
        let mut random = fastrand::Rng::with_seed(1);
        for (expected, bits, share, range) in [
            ("u4", 4, 0.5, 1..4),
            ("u8", 8, 0.3, 1..6),
            ("u12", 12, 0.3, 1..40),
            ("u16", 16, 0.1, 100..3000),
            ("u32", 32, 0.1, 1..200),
            ("i32", 32, 0.1, -900..9000),
            ("u32", 32, 0.1, 999..1000),
            ("u63", 63, 0.1, 1..1 << 20),
        ] {
            let values = (0..1000).map(|_| if random.f64() < share { random.i64(range.clone()) } else { 0 });
            assert_eq!(likeliest_type(&[key(bits, values)]).map(|it| it.to_string()).as_deref(), Some(expected));
        }
    }

    #[test]
    fn bitmaps_are_not_taken_for_numbers_even_if_their_ids_are_evenly_spaced() {
        let mut random = fastrand::Rng::with_seed(2);
        for (step, share) in itertools::iproduct!([1, 2, 3, 4, 8, 10], [0.01, 0.1, 0.5, 0.9, 1.0]) {
            for first in 0..step {
                let users = (0..4000).map(|id| i64::from(id % step == first && random.f64() < share));
                assert_eq!(likeliest_type(&[key(1, users)]), None, "{share} of {first} + {step}n");
            }
        }
    }
}
