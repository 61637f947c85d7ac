//! `ids = "mapped"`: any id gets a dense number, once, and the number leads back to it.

mod copy;
mod erase;
mod layout;
mod registry;
mod tombstones;

pub use self::copy::{copy_id_map, copy_id_map_without};
pub use self::layout::PAGE;
use self::layout::{FORMAT, Layout, bucket_of};
use crate::model::{Error, Ids, MAX_ID_BYTES, Result, SourceSettings, check_mapped_id};
use crate::store::redis::{Client, Request};

const ASSIGN: &str = include_str!("assign.lua");
/// Keeps one script well under a millisecond.
const IDS_A_SCRIPT: usize = 64;
/// A script must name its keys, so it names this many pages from where the count was last seen: enough
/// for a page of new ids from this writer, and another from others.
const PAGES_NAMED: u64 = 3;
/// The most ids that one command reads. It divides `PAGE`.
const IDS_A_READ: u64 = 256;
/// Room for a stored number, or for the format and the count.
const NUMBER_BYTES: usize = 32;

/// The stored format, the count, a lost key, and numbers: see the script.
type Assigned = (Vec<u8>, Vec<u8>, String, Vec<Vec<u8>>);

/// It lives on the source's server, so every `client` below is one of the source.
#[derive(Debug, Clone)]
pub struct IdMap {
    layout: Layout,
    /// How many numbers had been given out when last seen.
    count: u64,
}

impl IdMap {
    /// `None` unless the source's ids are mapped.
    pub fn of(source: &SourceSettings) -> Option<Self> {
        (source.ids == Ids::Mapped).then(|| Self { layout: Layout::new(&source.id_map), count: 0 })
    }

    /// Each id's number, which is the next free one for an id that had none. Safe to repeat.
    pub fn assign(&mut self, client: &mut Client, ids: &[impl AsRef<[u8]>]) -> Result<Vec<u64>> {
        check_all(ids)?;
        let mut numbers = vec![0; ids.len()];
        for (ids, numbers) in ids.chunks(PAGE as usize).zip(numbers.chunks_mut(PAGE as usize)) {
            let mut waiting: Vec<_> = ids.chunks(IDS_A_SCRIPT).zip(numbers.chunks_mut(IDS_A_SCRIPT)).collect();
            // A script is turned back only when the count has moved on, so some writer always advances.
            while !waiting.is_empty() {
                let requests: Vec<_> = waiting.iter().map(|(ids, _)| self.script(ids)).collect();
                let replies: Vec<Assigned> = client.query_all(&requests)?;
                for ((ids, numbers), reply) in std::mem::take(&mut waiting).into_iter().zip(replies) {
                    match self.read_assigned(ids, reply)? {
                        Some(assigned) => numbers.copy_from_slice(&assigned),
                        None => waiting.push((ids, numbers)),
                    }
                }
            }
        }
        Ok(numbers)
    }

    fn script(&self, ids: &[impl AsRef<[u8]>]) -> Request {
        let first_page = self.count / PAGE;
        let mut keys = vec![self.layout.meta(), self.layout.buckets()];
        keys.extend((first_page..first_page + PAGES_NAMED).map(|page| self.layout.page(page)));
        keys.extend(ids.iter().map(|id| self.layout.bucket(bucket_of(id.as_ref()))));
        let script = Request::script(ASSIGN, &keys).arg(FORMAT).arg(PAGE).arg(first_page).arg(PAGES_NAMED);
        ids.iter().fold(script, Request::bytes)
    }

    fn read_assigned(&mut self, ids: &[impl AsRef<[u8]>], reply: Assigned) -> Result<Option<Vec<u64>>> {
        let (format, count, lost, numbers) = reply;
        self.layout.check_format(&format)?;
        if !lost.is_empty() {
            return Err(self.layout.damaged(&lost));
        }
        self.count = self.layout.count(&count)?;
        let number = |(id, stored): (&_, &Vec<u8>)| self.layout.number(AsRef::as_ref(id), stored, self.count);
        (numbers.len() == ids.len()).then(|| ids.iter().zip(&numbers).map(number).collect()).transpose()
    }

    /// Each id's number, or `None` for an id never seen. It only reads.
    pub fn look_up(&self, client: &mut Client, ids: &[impl AsRef<[u8]>]) -> Result<Vec<Option<u64>>> {
        check_all(ids)?;
        let buckets: Vec<_> = ids.iter().map(|id| bucket_of(id.as_ref())).collect();
        let get = |(id, bucket): (_, &u16)| {
            Request::new("HGET", self.layout.bucket(*bucket)).bytes(id).expecting(NUMBER_BYTES)
        };
        let stored: Vec<Option<Vec<u8>>> = client.query_all(&Vec::from_iter(ids.iter().zip(&buckets).map(get)))?;
        // Read after the numbers, since it only grows.
        let count = self.count(client)?;
        let unfound = buckets.iter().zip(&stored).filter(|(_, stored)| stored.is_none());
        self.check_not_lost(client, unfound.map(|(bucket, _)| *bucket).collect())?;
        let number = |(id, stored): (&_, Option<Vec<u8>>)| {
            stored.map(|stored| self.layout.number(AsRef::as_ref(id), &stored, count)).transpose()
        };
        ids.iter().zip(stored).map(number).collect()
    }

    fn check_not_lost(&self, client: &mut Client, buckets: Vec<u16>) -> Result<()> {
        let was_written = |bucket: &u16| Request::new("GETBIT", self.layout.buckets()).arg(bucket);
        let written: Vec<bool> = client.query_all(&Vec::from_iter(buckets.iter().map(was_written)))?;
        let written = buckets.iter().zip(written).filter(|(_, written)| *written);
        let keys: Vec<_> = written.map(|(bucket, _)| self.layout.bucket(*bucket)).collect();
        let exist: Vec<bool> = client.query_all(&Vec::from_iter(keys.iter().map(|key| Request::new("EXISTS", key))))?;
        keys.iter().zip(exist).find(|(_, exists)| !exists).map_or(Ok(()), |(key, _)| Err(self.layout.damaged(key)))
    }

    /// How many numbers have been given out: they are those below this one.
    pub fn count(&self, client: &mut Client) -> Result<u64> {
        let meta = self.layout.meta();
        let read = |client: &mut Client| {
            client.query(Request::new("HMGET", &meta).arg("format").arg("count").expecting(NUMBER_BYTES))
        };
        let mut stored: (Option<Vec<u8>>, Option<Vec<u8>>) = read(client)?;
        if stored == (None, None) {
            if !client.query::<bool>(Request::new("EXISTS", self.layout.buckets()))? {
                return Ok(0);
            }
            // The map's first writer may have come between the two reads.
            stored = read(client)?;
        }
        stored.0.as_ref().map(|format| self.layout.check_format(format)).transpose()?;
        self.layout.count(&stored.1.unwrap_or_default())
    }

    /// The id that each number was given to. Ascending numbers take the fewest reads.
    pub fn originals(&self, client: &mut Client, numbers: &[u64]) -> Result<Vec<String>> {
        let count = self.count(client)?;
        if let Some(number) = numbers.iter().find(|number| **number >= count) {
            return Err(self.layout.never_given(*number, count));
        }
        let runs: Vec<_> = numbers.chunk_by(|a, b| a <= b && a / IDS_A_READ == b / IDS_A_READ).collect();
        let read = |run: &&[u64]| {
            let (first, last) = (run[0], run[run.len() - 1]);
            let range = Request::new("LRANGE", self.layout.page(first / PAGE)).arg(first % PAGE).arg(last % PAGE);
            range.expecting(MAX_ID_BYTES * (last - first + 1) as usize)
        };
        let mut ids = Vec::with_capacity(numbers.len());
        for runs in runs.chunks(IDS_A_READ as usize) {
            let ranges: Vec<Vec<Vec<u8>>> = client.query_all(&Vec::from_iter(runs.iter().map(read)))?;
            for (run, range) in runs.iter().zip(ranges) {
                for number in *run {
                    ids.push(self.layout.id(*number, range.get((number - run[0]) as usize))?);
                }
            }
        }
        Ok(ids)
    }
}

fn check_all(ids: &[impl AsRef<[u8]>]) -> Result<()> {
    ids.iter().try_for_each(|id| check_mapped_id(id.as_ref())).map_err(Error::invalid)
}
