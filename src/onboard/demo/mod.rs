//! A made-up product, as the keys that its servers would have written and the job that reads them.

mod product;
mod rows;
mod server;

use std::collections::HashMap;
use std::path::Path;

use rayon::prelude::*;

pub use self::product::DAYS;
use self::product::{CHECKOUTS, COUNTRIES, INCIDENT_DAY, PLATFORMS, Product, ShardKeys};
pub use self::server::OnServer;
use crate::model::{Day, Endpoint, Job, Result, Span};

const NAME: &str = "bitcohort-demo";
/// The job's own prefix. The made-up keys live under it too, so that one pattern finds all of the demo.
const PREFIX: &str = "bitcohort:{bitcohort-demo}:";
const SHARD_SIZE: u32 = 1 << 18;

pub struct Demo {
    pub history: Span,
    shards: Vec<ShardKeys>,
}

impl Demo {
    /// Makes up the product. It is the same on every call.
    pub fn ending(last_day: Day, users: u32) -> Self {
        let history = Span::ending(last_day, DAYS);
        let product = Product::new(history, users);
        let simulate = |shard: u32| product.simulate(shard * SHARD_SIZE..users.min((shard + 1) * SHARD_SIZE));
        Self { history, shards: (0..users.div_ceil(SHARD_SIZE)).into_par_iter().map(simulate).collect() }
    }

    pub fn incident_day(&self) -> Day {
        self.history.first + INCIDENT_DAY as i32
    }

    /// Returns a job with every default metric, for everyone and for two segments. Its history is kept in `folder`.
    pub fn job(&self, server: Option<Endpoint>, folder: &Path) -> Result<Job> {
        let (since, shards) = (self.history.first, self.shards.len());
        let (countries, checkouts) = (COUNTRIES.map(|(name, _)| name), CHECKOUTS.map(|(name, _)| name));
        let text = format!(
            r#"
            name = "{NAME}"
            since = "{since}"

            [source]
            key = "{PREFIX}active:{{date}}:{{shard}}"
            shards = {shards}
            shard_size = {SHARD_SIZE}
            existing_below = 0

            [history]
            url = "history"

            [events]
            cart = "{PREFIX}cart:{{date}}:{{shard}}"
            purchase = "{PREFIX}purchase:{{date}}:{{shard}}"
            invite = "{PREFIX}invite:{{date}}:{{shard}}"
            search = "{PREFIX}search:{{date}}:{{shard}}"

            [dimensions]
            country = {{ key = "{PREFIX}country:{{value}}:{{shard}}", values = {countries:?} }}
            platform = {{ key = "{PREFIX}platform:{{value}}:{{shard}}", values = {PLATFORMS:?} }}
            checkout = {{ key = "{PREFIX}checkout:{{value}}:{{shard}}", values = {checkouts:?} }}

            [segments]
            mobile = {{ where = "platform=android,ios" }}
            paying = "{PREFIX}paying:{{shard}}"
            "#
        );
        let mut job = Job::parse(&text, folder)?;
        if let Some(server) = server {
            job.source.endpoint = server.clone();
            job.summary = server;
        }
        Ok(job)
    }

    /// Returns the product's bitmaps by key.
    pub fn bitmaps(&self) -> HashMap<String, Vec<u8>> {
        let mut keys = HashMap::new();
        for (shard, bitmaps) in self.shards.iter().enumerate() {
            let mut named = vec![("paying".to_owned(), &bitmaps.paying)];
            for (name, days) in [("active", &bitmaps.active[..])].into_iter().chain(bitmaps.events()) {
                named.extend(self.history.days().map(|day| format!("{name}:{day}")).zip(days));
            }
            named.extend(COUNTRIES.iter().map(|(name, _)| format!("country:{name}")).zip(&bitmaps.country));
            named.extend(PLATFORMS.iter().map(|name| format!("platform:{name}")).zip(&bitmaps.platform));
            named.extend(CHECKOUTS.iter().map(|(name, _)| format!("checkout:{name}")).zip(&bitmaps.checkout));
            let written = named.into_iter().filter(|(_, bitmap)| !bitmap.is_empty());
            keys.extend(written.map(|(name, bitmap)| (format!("{PREFIX}{name}:{shard}"), bitmap.clone())));
        }
        keys
    }
}
