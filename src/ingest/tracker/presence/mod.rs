//! Presence: a field of a few bits for each user, as BITFIELD writes them.

mod count;

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};

use super::users;
use crate::model::{
    Error, Job, KeyPattern, MAX_KEY_BITS, Place, Placement, PresenceSettings, Result, Shards, SourceSettings,
    byte_size, choose,
};
use crate::store::redis::{Client, Request};

const FIELDS_A_COMMAND: usize = 256;

/// Users by state. In JSON it is an object, in the job's order.
#[derive(Debug, Clone, Default)]
pub struct Counts(pub Vec<(String, u64)>);

impl Serialize for Counts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(state, users)| (state, users)))
    }
}

pub struct Presence<'a> {
    job: &'a Job,
    settings: &'a PresenceSettings,
    pattern: KeyPattern,
}

impl<'a> Presence<'a> {
    pub fn of(job: &'a Job) -> Result<Self> {
        let unsaid = || Error::invalid(format!("the job {:?} has no [presence] table", job.name));
        let settings = job.presence.as_ref().ok_or_else(unsaid)?;
        Ok(Self { job, settings, pattern: settings.key.pattern_at(Default::default()) })
    }

    /// The source as presence lays its users out: one key may stand beside sharded activity.
    fn layout(&self) -> SourceSettings {
        let source = self.job.source.clone();
        match self.settings.key.is_sharded() {
            true => source,
            false => SourceSettings { shards: Shards::Unsharded, placement: Some(Placement::Unsharded), ..source },
        }
    }

    fn request(&self, command: &str, shard: u64) -> Request {
        Request::new(command, self.job.source.key_encoding.encode(&self.pattern.key(shard)))
    }

    fn field(&self, request: Request, operation: &str, place: Place) -> Request {
        request.arg(operation).arg(format!("u{}", self.settings.bits)).arg(format!("#{}", place.bit))
    }

    fn name(&self, value: usize) -> String {
        self.settings.states.get(value).cloned().unwrap_or_else(|| value.to_string())
    }

    pub fn set(&self, client: &mut Client, id: &str, state: &str) -> Result<()> {
        let states: Vec<_> = self.settings.states.iter().map(String::as_str).zip(0u32..).collect();
        let value = choose(state, &states).map_err(|problem| Error::invalid(format!("the state {problem}")))?;
        let layout = self.layout();
        for place in users::assign(&layout, client, &[id])? {
            self.check_room(id, place, layout.placement)?;
            client.query::<()>(self.field(self.request("BITFIELD", place.shard), "SET", place).arg(value))?;
        }
        Ok(())
    }

    /// A field is wider than a bit, so a key reaches its limit at a lower id than activity keys do.
    fn check_room(&self, id: &str, place: Place, placement: Option<Placement>) -> Result<()> {
        let limit = if matches!(placement, Some(Placement::Range { .. })) { 1 << 32 } else { MAX_KEY_BITS };
        match (u64::from(place.bit) + 1) * u64::from(self.settings.bits) {
            bits if bits <= limit => Ok(()),
            bits => Err(Error::invalid(format!(
                "user {id:?} would inflate a presence key to {}, past the limit of {}: spread users over more keys \
                 with {{shard}}",
                byte_size(bits / 8),
                byte_size(limit / 8)
            ))),
        }
    }

    pub fn get(&self, client: &mut Client, ids: &[&str]) -> Result<Vec<String>> {
        let layout = self.layout();
        let mut by_shard = BTreeMap::<_, Vec<_>>::new();
        for (at, place) in users::find(&layout, client, ids)?.into_iter().enumerate() {
            if let Some(place) = place {
                by_shard.entry(place.shard).or_default().push((at, place));
            }
        }
        let mut requests = Vec::new();
        for (shard, users) in &by_shard {
            requests.extend(users.chunks(FIELDS_A_COMMAND).map(|users| {
                let read = self.request("BITFIELD_RO", *shard).expecting(40 * users.len());
                users.iter().fold(read, |read, (_, place)| self.field(read, "GET", *place))
            }));
        }
        let mut values = vec![0; ids.len()];
        let replies = client.query_all::<Vec<usize>>(&requests)?.into_iter().flatten();
        by_shard.values().flatten().zip(replies).for_each(|((at, _), value)| values[*at] = value);
        Ok(values.into_iter().map(|value| self.name(value)).collect())
    }
}
