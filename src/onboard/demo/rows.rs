//! What the made-up product's event log would add to its bitmaps: counts, times and revenue.
//!
//! They go straight into history, since writing and importing millions of rows would make the demo slow.

use fastrand::Rng;
use rayon::prelude::*;

use super::product::{PRICE_LEVELS, ShardKeys, invitations};
use super::{Demo, SHARD_SIZE};
use crate::compute::entries::TIME_DECIMALS;
use crate::compute::{has_bit, set_bits};
use crate::model::{Error, Family, Place, Result};
use crate::store::history::{Access, Bitmap, Fence};
use crate::store::{Deployment, InputRecord};

const REVENUE: &str = "revenue";
const REVENUE_DECIMALS: u8 = 2;
/// In cents. The cheap goods sell most often.
const LIST_PRICES: [i64; 8] = [499, 499, 999, 999, 1499, 1999, 4999, 12_900];
const MICROS_A_SECOND: i64 = 1_000_000;
/// The positions of events in `ShardKeys::events`.
const CART: usize = 0;
const PURCHASE: usize = 1;
const INVITE: usize = 2;
const SEARCH: usize = 3;

/// Users' bits in ascending order, each with a number.
type Entries = Vec<(u32, i64)>;

/// One day of one shard.
#[derive(Default)]
struct Rows {
    row_counts: Entries,
    revenue: Entries,
    /// For each event, the time of each of its rows.
    times: [Entries; 4],
}

/// The demo's history is its own, so no other writer has to be kept out.
struct OnlyWriter;

impl Fence for OnlyWriter {
    fn confirm(&self) -> Result<()> {
        Ok(())
    }
}

impl Demo {
    /// Adds the rows to the history that a run has made of the bitmaps.
    pub fn store_rows(&self, deployment: &Deployment) -> Result<()> {
        let (history, mut job) = (deployment.required_history(Access::Write)?, (*deployment.job).clone());
        let mut writer = history.clone().writer(&OnlyWriter)?;
        let revenue = job.add_amount(REVENUE, REVENUE_DECIMALS);
        writer.catalog.amounts.insert(REVENUE.into(), REVENUE_DECIMALS);
        let event_names = self.shards[0].events().map(|(name, _)| name);
        writer.catalog.events.extend(event_names.map(String::from));
        let occurrences = event_names.map(|name| job.events.iter().position(|event| event.name == name));

        for (day, date) in self.history.days().enumerate() {
            deployment.stop.check()?;
            let shards = self.shards.par_iter().enumerate();
            let shards: Vec<_> = shards.map(|(shard, keys)| Rows::of(keys, shard as u32, day)).collect();
            let mut copy = history.day(Some(date))?.ok_or_else(|| Error::failed("the demo's history is damaged"))?;
            let mut pack = writer.pack("rows");
            let mut store = |family: Family, decimals: u8, entries_of: &dyn Fn(&Rows) -> &Entries| {
                let entries = (0..).zip(&shards).flat_map(|(shard, rows)| {
                    entries_of(rows).iter().map(move |&(bit, value)| (Place { shard, bit }, value))
                });
                let blocks = writer.add_entries(&mut pack, decimals, entries)?;
                copy.bitmaps.insert(job.family_name(family), Bitmap::new(InputRecord::of_nobody(), blocks));
                Ok::<_, Error>(())
            };
            store(Family::RowCount, 0, &|rows| &rows.row_counts)?;
            store(revenue, REVENUE_DECIMALS, &|rows| &rows.revenue)?;
            for (at, event) in occurrences.into_iter().flatten().enumerate() {
                store(Family::Occurrences(event), TIME_DECIMALS, &|rows| &rows.times[at])?;
            }
            writer.set_day(Some(date), pack, copy)?;
        }
        writer.commit()
    }
}

impl Rows {
    fn of(keys: &ShardKeys, shard: u32, day: usize) -> Self {
        let (mut rows, mut random) = (Self::default(), Rng::with_seed(u64::from(shard) << 32 | day as u64));
        let events = keys.events();
        for bit in set_bits(&keys.active[day]).map(|bit| bit as u32) {
            let did = |event: usize| has_bit(&events[event].1[day], bit as usize);
            // Every visit has a row for opening the app, which is no event.
            let (mut row_count, opened) = (1, random.i64(6 * 3600..22 * 3600));
            let mut add = |event: usize, seconds_later: i64| {
                rows.times[event].push((bit, (opened + seconds_later) * MICROS_A_SECOND));
                row_count += 1;
            };
            if did(SEARCH) {
                // Some users search only after they have filled a cart, so the order of a funnel's steps matters.
                let first = random.i64(1..900);
                (0..random.i64(1..=3)).for_each(|search| add(SEARCH, first + 40 * search));
            }
            if did(CART) {
                add(CART, random.i64(300..900));
            }
            if did(PURCHASE) {
                add(PURCHASE, random.i64(900..1500));
                let country = keys.country.iter().position(|users| has_bit(users, bit as usize)).unwrap_or_default();
                rows.revenue.push((bit, LIST_PRICES[random.usize(..LIST_PRICES.len())] * PRICE_LEVELS[country] / 100));
            }
            if did(INVITE) {
                (0..invitations(shard * SHARD_SIZE + bit, day)).for_each(|sent| add(INVITE, 1500 + i64::from(sent)));
            }
            rows.row_counts.push((bit, row_count));
        }
        rows
    }
}
