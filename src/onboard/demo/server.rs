//! Keeps the demo's keys on a user's server. It touches nothing outside its prefix, and the keys that it leaves expire.

use std::collections::HashMap;

use super::PREFIX;
use crate::model::{DAY_SECONDS, Error, Result, Stop, counted};
use crate::results::{Definition, RedisRecords, Results};
use crate::store::Deployment;
use crate::store::redis::{Client, Request};

pub struct OnServer(Client);

impl OnServer {
    /// Deletes the keys of any earlier demo, since its days may have had other users. Fails if a real job has the
    /// demo's name, or another demo is running.
    pub fn claim(deployment: &Deployment) -> Result<Self> {
        let Deployment { job, tuning, .. } = deployment;
        let meta = RedisRecords::open(deployment)?.map(|redis| redis.meta()).transpose()?.unwrap_or_default();
        if meta.source_key().is_some_and(|stored| stored != Definition::of(job).source_key) {
            return Err(Error::invalid(format!(
                "this server holds a real job named {:?}, whose figures the demo would replace",
                job.name
            )));
        }
        if let Some(holder) = Results::open(deployment)?.status()?.lease {
            return Err(Error::lease_held(format!("another demo is using this server: {holder}")));
        }
        let mut server = Self(Client::of_source(job, tuning, &Stop::default())?);
        server.for_each_key(|key| Request::new("UNLINK", key))?;
        Ok(server)
    }

    pub fn write(&mut self, bitmaps: HashMap<String, Vec<u8>>) -> Result<()> {
        let writes: Vec<_> = bitmaps.into_iter().map(|(key, bitmap)| Request::new("SET", key).bytes(bitmap)).collect();
        self.0.query_all::<()>(&writes).map(drop)
    }

    pub fn let_expire(&mut self) -> Result<()> {
        let keys = self.for_each_key(|key| Request::new("EXPIRE", key).arg(DAY_SECONDS))?;
        tracing::info!("left {} under {PREFIX}, which expire in 24 hours", counted(keys, "key"));
        Ok(())
    }

    /// Sends a request for each of the demo's keys, and returns how many there were.
    fn for_each_key(&mut self, request: impl Fn(&[u8]) -> Request) -> Result<usize> {
        let mut keys = std::collections::BTreeSet::new();
        self.0.scan(format!("{PREFIX}*").as_bytes(), |page| keys.extend(page))?;
        let requests: Vec<_> = keys.iter().map(|key| request(key)).collect();
        Ok(self.0.query_all::<()>(&requests)?.len())
    }
}
