//! The application's keys on the source's server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::setup::{DayNumber, Hour, Layout, OLDER_USERS, SPENT_BITS, Setup, USERS, date_of};
use super::traffic::{Family, Traffic, Users, spent};
use crate::store::{MemoryKey, MemoryKeys};

#[derive(Debug, Clone)]
pub struct DatedKey {
    pub users: Users,
    expires: Option<Hour>,
    /// Its name and its bytes, as the job finds them.
    stored: (String, Vec<u8>),
}

/// A clone is a snapshot of the server.
#[derive(Debug, Clone)]
pub struct Keys {
    layout: Layout,
    life_days: Option<i32>,
    /// By family, day and shard.
    pub dated: BTreeMap<(Family, DayNumber, u32), DatedKey>,
    /// By name and shard.
    pub undated: BTreeMap<(&'static str, u32), Users>,
}

impl Keys {
    pub fn new(setup: &Setup) -> Self {
        Self { layout: setup.layout, life_days: setup.key_life_days, dated: BTreeMap::new(), undated: BTreeMap::new() }
    }

    /// The application can make these again from its own database.
    pub fn write_undated(&mut self, traffic: &Traffic) {
        self.undated.clear();
        let (existing, free) = (Users::from_iter(0..OLDER_USERS), Users::from_iter(0..USERS) - &traffic.paid);
        let plans = [("paid", &traffic.paid), ("plan:pro", &traffic.paid), ("plan:free", &free)];
        for (name, users) in plans.into_iter().chain([("staff", &traffic.staff), ("existing", &existing)]) {
            for user in users {
                self.undated.entry((name, self.layout.place(user).0)).or_default().insert(user);
            }
        }
    }

    /// A key that has been evicted stays away.
    pub fn update_undated(&mut self, traffic: &Traffic) {
        let before = std::mem::take(&mut self.undated);
        self.write_undated(traffic);
        self.undated.retain(|key, _| before.contains_key(key));
    }

    /// A key gets its time to live from the write that creates it.
    pub fn set_bits(&mut self, family: Family, day: DayNumber, users: &Users, now: Hour) {
        for user in users {
            let (shard, bit) = self.layout.place(user);
            let key = self.dated.entry((family, day, shard)).or_insert_with(|| DatedKey {
                users: Users::new(),
                expires: self.life_days.map(|days| now + 24 * days),
                stored: (key_name(self.layout, &format!("{}:{}", family.name(), date_of(day)), shard), Vec::new()),
            });
            key.users.insert(user);
            set_bit(&mut key.stored.1, bit);
        }
    }

    pub fn clear_bits(&mut self, family: Family, day: DayNumber, users: &Users) {
        for user in users {
            let (shard, bit) = self.layout.place(user);
            if let Some(key) = self.dated.get_mut(&(family, day, shard))
                && key.users.remove(user)
            {
                key.stored.1[bit as usize / 8] &= !(0x80 >> (bit % 8));
            }
        }
    }

    pub fn expire(&mut self, now: Hour) {
        self.dated.retain(|_, key| key.expires.is_none_or(|hour| hour > now));
    }

    pub fn shards(&self, family: Family, day: DayNumber) -> impl Iterator<Item = (u32, &DatedKey)> {
        self.dated.range((family, day, 0)..=(family, day, u32::MAX)).map(|((_, _, shard), key)| (*shard, key))
    }

    pub fn users(&self, family: Family, day: DayNumber) -> Users {
        self.shards(family, day).fold(Users::new(), |users, (_, key)| users | &key.users)
    }

    /// Whether the day's activity has keys, and they will all have gone by `hour`.
    pub fn all_expire_by(&self, day: DayNumber, hour: Hour) -> bool {
        self.shards(Family::Active, day).next().is_some()
            && self.shards(Family::Active, day).all(|(_, key)| key.expires.is_some_and(|expires| expires <= hour))
    }

    pub fn as_stored(&self, now: Hour) -> MemoryKeys {
        let time_to_live = |key: &DatedKey| key.expires.map(|hour| Duration::from_secs(3600 * (hour - now) as u64));
        let dated = self.dated.values().map(|key @ DatedKey { stored: (name, bitmap), .. }| {
            (name.clone(), MemoryKey { bitmap: bitmap.clone(), time_to_live: time_to_live(key) })
        });
        // The key of the amounts is written with that of the orders, and shares its fate.
        let orders = self.dated.iter().filter(|((family, ..), _)| *family == Family::Order);
        let amounts = orders.map(|((_, day, _), key @ DatedKey { stored: (name, bitmap), .. })| {
            let mut fields = vec![0; bitmap.len() * SPENT_BITS as usize];
            for user in &key.users {
                let last_bit = (self.layout.place(user).1 + 1) * SPENT_BITS - 1;
                let ones = (0..SPENT_BITS).filter(|power| spent(user, *day) >> power & 1 == 1);
                ones.for_each(|power| set_bit(&mut fields, last_bit - power));
            }
            (name.replace("order", "spent"), MemoryKey { bitmap: fields, time_to_live: time_to_live(key) })
        });
        let undated = self.undated.iter().map(|((name, shard), users)| {
            let mut bitmap = Vec::new();
            users.iter().for_each(|user| set_bit(&mut bitmap, self.layout.place(user).1));
            (key_name(self.layout, name, *shard), MemoryKey { bitmap, time_to_live: None })
        });
        MemoryKeys(Arc::new(Mutex::new(dated.chain(amounts).chain(undated).collect())))
    }
}

fn key_name(layout: Layout, prefix: &str, shard: u32) -> String {
    if layout == Layout::Unsharded { prefix.into() } else { format!("{prefix}:{shard}") }
}

fn set_bit(bitmap: &mut Vec<u8>, bit: u32) {
    bitmap.resize(bitmap.len().max(bit as usize / 8 + 1), 0);
    bitmap[bit as usize / 8] |= 0x80 >> (bit % 8);
}
