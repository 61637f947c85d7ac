//! From ids as callers give them to places in keys.

use std::borrow::Cow;

use crate::model::{
    Error, Ids, Place, Result, Sharding, SourceSettings, USE_MAPPED_IDS, check_calendar_id, check_mapped_id,
};
use crate::store::IdMap;
use crate::store::redis::Client;

const SHOWN_CHARS: usize = 60;

fn integer(id: &str) -> Result<u64, String> {
    id.parse().ok().filter(|_| !id.starts_with('+')).ok_or_else(|| {
        let id: String = id.chars().take(SHOWN_CHARS).collect();
        format!("the id {id:?} is not a whole number from 0 to 2^64 - 1: {USE_MAPPED_IDS}")
    })
}

/// What stands for `{user}` in a user's keys.
pub fn calendar_id<'a>(source: &SourceSettings, id: &'a str) -> Result<Cow<'a, str>> {
    let id = match source.ids {
        Ids::Integer => integer(id).map(|number| number.to_string().into()),
        Ids::Mapped => check_calendar_id(id).map(|()| id.into()),
    };
    id.map_err(Error::invalid)
}

/// Refuses an id that can have no activity keys. It asks no server.
pub fn check_id(source: &SourceSettings, id: &str) -> Result<()> {
    match (source.calendars, source.ids) {
        (Some(_), _) => calendar_id(source, id).map(drop),
        (None, Ids::Mapped) => check_mapped_id(id.as_bytes()).map_err(Error::invalid),
        (None, Ids::Integer) => place(&Sharding::of(source)?, integer(id).map_err(Error::invalid)?).map(drop),
    }
}

/// Each user's place. A mapped id that is new gets a number.
pub fn assign(source: &SourceSettings, client: &mut Client, ids: &[&str]) -> Result<Vec<Place>> {
    let sharding = &Sharding::of(source)?;
    let numbers = match IdMap::of(source) {
        Some(mut map) => map.assign(client, ids)?,
        None => integers(ids)?,
    };
    numbers.into_iter().map(|number| place(sharding, number)).collect()
}

/// Each user's place, or `None` for a mapped id that was never seen. It only reads.
pub fn find(source: &SourceSettings, client: &mut Client, ids: &[&str]) -> Result<Vec<Option<Place>>> {
    let sharding = &Sharding::of(source)?;
    numbers(source, client, ids)?.into_iter().map(|number| number.map(|it| place(sharding, it)).transpose()).collect()
}

pub fn numbers(source: &SourceSettings, client: &mut Client, ids: &[&str]) -> Result<Vec<Option<u64>>> {
    match IdMap::of(source) {
        Some(map) => map.look_up(client, ids),
        None => Ok(integers(ids)?.into_iter().map(Some).collect()),
    }
}

fn integers(ids: &[&str]) -> Result<Vec<u64>> {
    ids.iter().map(|id| integer(id).map_err(Error::invalid)).collect()
}

fn place(sharding: &Sharding, number: u64) -> Result<Place> {
    sharding.place(number).map_err(Error::invalid)
}
