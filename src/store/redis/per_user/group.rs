//! Reads one period's calendars a block of users at a time, and turns them into a bitmap for each day.

use std::ops::Range;

use chrono::Utc;
use redis::Value;

use super::places::{BLOCK_USERS, Placed, UserPlaces};
use super::transpose::{Columns, Rows};
use crate::compute::set_bit;
use crate::model::{BlockId, Day, Error, KeyEncoding, Result, UserPattern, byte_size};
use crate::store::redis::{Client, Request};

/// These limits keep one MGET to a fraction of a millisecond of the server's time.
const KEYS_A_COMMAND: usize = 256;
const BYTES_A_COMMAND: usize = 32 << 10;
const SAMPLED_KEYS: usize = 32;
/// A longer value cannot be a calendar. This is twice what a bit for every day from 1970 to 2149 takes.
const MAX_CALENDAR_BYTES: usize = 16 << 10;

/// The keys of one pattern.
pub struct KeyGroup {
    pub pattern: UserPattern,
    pub users: Placed,
    /// The bits that surveys have asked about.
    pub wanted: Option<Range<usize>>,
    /// How long a calendar can be, as far as is known.
    pub calendar_bytes: usize,
    /// Keys that SCAN found and that have gone since.
    pub vanished: u64,
}

pub struct Reader {
    pub client: Client,
    encoding: KeyEncoding,
    /// The length of a calendar that has reached today, or the end of its year.
    full_bytes: usize,
    rows: Rows,
}

impl Reader {
    pub fn new(client: Client, encoding: KeyEncoding, epoch: Option<Day>) -> Self {
        let days = epoch.map_or(0, |epoch| Day::from(Utc::now().date_naive()) - epoch).max(366);
        Self { client, encoding, full_bytes: days as usize / 8 + 2, rows: Rows::default() }
    }

    pub fn request(&self, command: &str, pattern: &UserPattern, id: &str) -> Request {
        Request::new(command, self.encoding.encode(&pattern.key(id)))
    }

    /// Estimates the longest that a calendar can be: long enough to have today's bit, or as long as the longest in a
    /// small sample. It fails if a sampled value is too long to be a calendar, before anything is written or read in
    /// bulk.
    pub fn sample(&mut self, pattern: &UserPattern, ids: impl Iterator<Item = String>) -> Result<usize> {
        let ids: Vec<_> = ids.take(SAMPLED_KEYS).collect();
        let requests: Vec<_> = ids.iter().map(|id| self.request("STRLEN", pattern, id)).collect();
        match self.client.query_all::<usize>(&requests)?.into_iter().zip(&ids).max() {
            Some((len, id)) if len > MAX_CALENDAR_BYTES => Err(Error::invalid(format!(
                "{:?} is {} long, so its bits are not consecutive days",
                pattern.key(id),
                byte_size(len as u64)
            ))),
            longest => Ok(longest.map_or(0, |(len, _)| len).max(self.full_bytes)),
        }
    }

    /// Fills `columns` with at least `bits` of the block's calendars.
    pub fn read(
        &mut self,
        group: &mut KeyGroup,
        places: &UserPlaces,
        block: BlockId,
        bits: Range<usize>,
        columns: &mut Columns,
    ) -> Result<()> {
        let users: Vec<_> = group.users.in_block(block).collect();
        let row = |user: u32| (user % BLOCK_USERS) as usize;
        self.rows.reset(users.last().map_or(0, |last| row(*last) + 1), bits);
        let requests = self.requests(group, places, block.shard, &users)?;
        let replies = self.client.query_all::<Value>(&requests)?.into_iter();
        let values = replies.flat_map(|reply| reply.into_sequence().unwrap_or_else(|single| vec![single]));
        let mut absent = Vec::new();
        for (&user, value) in users.iter().zip(values) {
            match value {
                Value::BulkString(calendar) => self.take(group, row(user), &calendar),
                _ => absent.push(user),
            }
        }
        // MGET gives nil for a key of the wrong type as it does for an absent one, so GET is used to tell them apart.
        let ids = absent.iter().filter_map(|bit| places.user(block.shard, *bit)).map(|user| places.names.id(user));
        let requests: Vec<_> =
            ids.map(|id| self.request("GET", &group.pattern, &id).expecting(group.calendar_bytes)).collect();
        for (&user, calendar) in absent.iter().zip(self.client.query_all::<Option<Vec<u8>>>(&requests)?) {
            match calendar {
                Some(calendar) => self.take(group, row(user), &calendar),
                None => group.vanished += 1,
            }
        }
        // Among millions of calendars, some expire during every run. That counts as lost input only beyond the 1% that
        // any day may shrink by.
        if 100 * group.vanished > group.users.len() {
            return Err(Error::source_changed(format!(
                "keys of \"{}\" expired while they were being read",
                group.pattern
            )));
        }
        self.rows.transpose(columns);
        Ok(())
    }

    fn take(&mut self, group: &mut KeyGroup, row: usize, calendar: &[u8]) {
        group.calendar_bytes = group.calendar_bytes.max(calendar.len().min(MAX_CALENDAR_BYTES));
        self.rows.set(row, calendar);
    }

    fn requests(&mut self, group: &KeyGroup, places: &UserPlaces, shard: u64, users: &[u32]) -> Result<Vec<Request>> {
        let reply_bytes = group.calendar_bytes + 8;
        // On a cluster, all keys of a command must be in one slot, and a block's keys are spread over all slots.
        let (name, keys_a_command) = match self.client.is_cluster()? {
            true => ("GET", 1),
            false => ("MGET", (BYTES_A_COMMAND / reply_bytes).clamp(1, KEYS_A_COMMAND)),
        };
        let UserPattern { prefix, suffix } = &group.pattern;
        let mut key = prefix.clone();
        let mut request = |users: &[u32]| {
            let mut request: Option<Request> = None;
            for user in users.iter().filter_map(|bit| places.user(shard, *bit)) {
                key.truncate(prefix.len());
                places.names.write_id(user, &mut key);
                key.push_str(suffix);
                let key = self.encoding.encode(&key);
                request = Some(match request {
                    Some(request) => request.bytes(key),
                    None => Request::new(name, key),
                });
            }
            request.map(|request| request.expecting(users.len() * reply_bytes))
        };
        Ok(users.chunks(keys_a_command).filter_map(&mut request).collect())
    }
}

impl KeyGroup {
    /// The users of a block who have a key at all.
    pub fn marked(&self, block: BlockId) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.users.in_block(block).rev().for_each(|bit| set_bit(&mut bytes, (bit % BLOCK_USERS) as usize));
        bytes
    }
}
