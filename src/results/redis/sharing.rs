//! Finds, from their `meta` hashes, the jobs that use an id map and are missing from its registry.

use std::collections::{BTreeMap, BTreeSet};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::meta::{HISTORY, META, PLACES};
use super::{HistoryLink, Lease, redis_key};
use crate::model::Result;
use crate::results::stored_text::to_json;
use crate::store::redis::{Client, RedisSummary};
use crate::store::{Fields, SummaryStore, Write};

const ID_MAP: &str = "id_map";

/// What a job's `meta` says of its id map.
#[derive(Debug, Serialize, Deserialize)]
pub struct IdMapUse {
    pub name: String,
    /// A job that may only read its source cannot enter itself in the registry.
    pub is_registered: bool,
}

impl IdMapUse {
    pub fn save(&self, lease: &Lease) -> Result<()> {
        let (redis, json) = (lease.redis(), to_json(self));
        if redis.store.field(&[redis.key(META)], ID_MAP)?.pop().flatten().as_ref() == Some(&json) {
            return Ok(());
        }
        lease.commit([vec![Write::set_field(redis.key(META), ID_MAP, json)]])
    }
}

/// The name of each such job on a server, with its link to a history if it has one.
pub fn unregistered_jobs(mut client: Client, id_map: &str) -> Result<Vec<(String, Option<HistoryLink>)>> {
    let glob = redis_key("*", META);
    let mut names = BTreeSet::new();
    client.scan(glob.as_bytes(), |keys| {
        let (prefix, suffix) = glob.split_once('*').unwrap_or_default();
        let name =
            |key: &Vec<u8>| Some(str::from_utf8(key).ok()?.strip_prefix(prefix)?.strip_suffix(suffix)?.to_owned());
        names.extend(keys.iter().filter_map(name));
    })?;
    let metas = RedisSummary::new(client).hashes(&Vec::from_iter(names.iter().map(|name| redis_key(name, META))))?;
    let unregistered = names.into_iter().zip(metas).filter(|(_, meta)| is_unregistered_user_of(id_map, meta));
    Ok(unregistered.map(|(name, meta)| (name, field(&meta, HISTORY))).collect())
}

fn is_unregistered_user_of(id_map: &str, meta: &Fields) -> bool {
    if let Some(IdMapUse { name, is_registered }) = field(meta, ID_MAP) {
        return name == id_map && !is_registered;
    }
    // The job last ran under a release that kept no registry. Only calendars state a first bit, and they use no map.
    let places: BTreeMap<String, String> = field(meta, PLACES).unwrap_or_default();
    places.get("id_map") == Some(&format!("{id_map:?}")) && !places.contains_key("first_bit")
}

fn field<T: DeserializeOwned>(meta: &Fields, name: &str) -> Option<T> {
    serde_json::from_str(meta.get(name)?).ok()
}
