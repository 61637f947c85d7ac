//! The Redis client, which sends requests and retries them for a bounded time.

use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use redis::{ConnectionAddr, FromRedisValue, RedisError, Value};

use super::access::Access;
use super::dial::Dialer;
use super::failure::{self, Failure};
use super::pace::Pace;
use super::replica::{self, Freshness};
use super::request::Request;
use super::topology::Topology;
use crate::compute::Tuning;
use crate::model::{Endpoint, Error, Job, KeyEncoding, Result, Stop};

/// A server that has never answered is most likely misnamed, so it gets only a few quick tries.
const FIRST_CONTACT: Duration = Duration::from_secs(3);
const FIRST_CONTACT_TRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// What a client and its siblings have learnt about their servers.
#[derive(Default)]
struct Memory {
    contact: Contact,
    /// The master that the sentinels named last. Siblings switch to it at once, so that none reads from the old master
    /// while another writes to the new one.
    master: Option<ConnectionAddr>,
    /// The replication offset at which a replica was seen to be receiving from its primary.
    heard: Option<u64>,
}

#[derive(Clone, Copy, Default)]
enum Contact {
    #[default]
    NotYet,
    Made,
    /// Retries have run out, so each call gets only one try until the server answers again.
    GivenUp,
}

/// A client of one endpoint. It connects when it is first used, and again after any failure.
pub struct Client {
    access: Arc<Access>,
    memory: Arc<Mutex<Memory>>,
    topology: Option<Topology>,
    known: Vec<ConnectionAddr>,
    /// Whether each new connection must be checked for a stale replica, since a replica can come back from a restart
    /// empty.
    needs_sync: bool,
}

impl Client {
    /// `table` is where the job file describes the endpoint.
    pub fn new(endpoint: &Endpoint, table: &'static str, tuning: &Tuning, stop: &Stop) -> Result<Self> {
        let access = Access {
            dialer: Dialer::new(endpoint, table, tuning.timeout)?,
            pace: Pace::unlimited(tuning.bytes_in_flight),
            stop: stop.clone(),
            retry: tuning.retry,
            has_met_primary: false.into(),
        };
        Ok(Self { access: access.into(), memory: Arc::default(), topology: None, known: Vec::new(), needs_sync: false })
    }

    pub fn of_source(job: &Job, tuning: &Tuning, stop: &Stop) -> Result<Self> {
        Self::new(&job.source.endpoint, "source", tuning, stop)
    }

    /// Makes a client that has no siblings yet a bulk reader. It takes its share of a rate that `readers` processes
    /// divide, and backs off when replies slow down.
    pub fn paced(mut self, bytes_a_second: Option<u64>, readers: u32) -> Self {
        if let Some(access) = Arc::get_mut(&mut self.access) {
            access.pace = access.pace.for_bulk_reading(bytes_a_second, readers);
        }
        self
    }

    /// A client of the same servers, with connections of its own.
    pub fn sibling(&self) -> Self {
        let (access, memory) = (self.access.clone(), self.memory.clone());
        Self { access, memory, topology: None, known: self.known.clone(), needs_sync: self.needs_sync }
    }

    pub fn check_stop(&self) -> Result<()> {
        self.access.stop.check()
    }

    pub fn is_cluster(&mut self) -> Result<bool> {
        self.retrying(|topology| Ok(topology.is_cluster()))
    }

    /// Whether every server has the DIGEST command.
    pub fn knows_digest(&mut self) -> Result<bool> {
        self.retrying(|topology| Ok(topology.nodes.iter().all(|node| node.greeting.knows_digest)))
    }

    pub fn is_replica(&mut self) -> Result<bool> {
        self.retrying(|topology| Ok(topology.nodes[0].greeting.role.is_replica()))
    }

    /// Fails if the server is a replica that is not in sync with its primary, since its keys may be absent or stale.
    /// Every later connection is checked in the same way.
    pub fn ensure_synced(&mut self) -> Result<()> {
        self.freshness().map(drop)
    }

    /// Does what `ensure_synced` does, and returns how certain it is that the server is current.
    pub fn freshness(&mut self) -> Result<Freshness> {
        let memory = self.memory.clone();
        let freshness = self.retrying(|topology| least_fresh(topology, &memory))?;
        self.needs_sync = true;
        Ok(freshness)
    }

    /// Visits every key that matches `glob` on every primary, a page at a time and some perhaps twice.
    pub fn scan(&mut self, glob: &[u8], mut visit: impl FnMut(Vec<Vec<u8>>)) -> Result<()> {
        // A cursor means nothing to another server, so a retry starts the walk over.
        self.retrying(|topology| topology.scan(glob, &mut visit))
    }

    /// Does what `scan` does, but matches and visits the keys' names as text in `encoding`.
    pub fn scan_text(&mut self, encoding: KeyEncoding, glob: &str, mut visit: impl FnMut(&str)) -> Result<()> {
        self.scan(&encoding.glob(glob), |keys| {
            keys.iter().filter_map(|it| encoding.decode(it)).for_each(|it| visit(&it))
        })
    }

    /// Returns the most bytes that this client asks of one server at once.
    pub fn bytes_in_flight(&self) -> usize {
        self.access.pace.bytes_in_flight
    }

    pub fn query<T: FromRedisValue>(&mut self, request: Request) -> Result<T> {
        self.query_all(&[request])?.pop().ok_or_else(|| Error::bug("a request had no reply"))
    }

    /// Sends the requests, and returns their replies in the same order. Requests to one node run in order, unless they
    /// have to be retried.
    pub fn query_all<T: FromRedisValue>(&mut self, requests: &[Request]) -> Result<Vec<T>> {
        let replies = self.pipeline(requests)?;
        let convert = |(request, reply): (&Request, Value)| match reply {
            Value::ServerError(error) => Err(self.refusal(request, &error.into())),
            reply => T::from_redis_value(reply)
                // The conversion's own error is dropped because it quotes the reply, which may be a user's data.
                .map_err(|_| Error::invalid(format!("{} had a reply of an unexpected kind", request.describe()))),
        };
        requests.iter().zip(replies).map(convert).collect()
    }

    /// As `query_all`, but a command that the server refuses gives a `Value::ServerError`.
    pub fn pipeline(&mut self, requests: &[Request]) -> Result<Vec<Value>> {
        let mut replies: Vec<Option<Value>> = vec![None; requests.len()];
        if !requests.is_empty() {
            self.retrying(|topology| topology.attempt(requests, &mut replies))?;
        }
        Ok(replies.into_iter().flatten().collect())
    }

    /// Runs `work` until it succeeds or the time for retries is up. After each temporary failure it reconnects and
    /// finds the topology again.
    fn retrying<T>(&mut self, mut work: impl FnMut(&mut Topology) -> Result<T, Failure>) -> Result<T> {
        let (started, mut first_failure, mut pause) = (Instant::now(), None, FIRST_PAUSE);
        let mut tries = 0;
        loop {
            tries += 1;
            let worked = self.connect().and_then(|mut topology| Ok((work(&mut topology)?, topology)));
            let problem = match worked {
                Ok((result, topology)) => {
                    self.topology = Some(topology);
                    return Ok(result);
                }
                Err(Failure::Lasting(error)) => return Err(error),
                Err(Failure::Passing(problem)) => format!("the {} server {problem}", self.access.dialer.table),
            };
            let contact = self.memory.lock().contact;
            let failing_for = first_failure.get_or_insert_with(Instant::now).elapsed();
            let is_early = tries < FIRST_CONTACT_TRIES && started.elapsed() < FIRST_CONTACT.min(self.access.retry);
            let waited = match contact {
                Contact::NotYet if is_early => self.access.stop.sleep(pause),
                // The first retry is made at once, since most often a connection has only gone stale.
                Contact::Made if tries == 1 && !self.access.retry.is_zero() => {
                    tracing::warn!("{problem}; trying again");
                    continue;
                }
                Contact::Made if failing_for < self.access.retry => self.access.stop.sleep(pause),
                _ => Err(Error::failed(problem)),
            };
            waited.inspect_err(|_| self.memory.lock().contact = Contact::GivenUp)?;
            pause = (2 * pause).min(LONGEST_PAUSE);
        }
    }

    fn connect(&mut self) -> Result<Topology, Failure> {
        let master = |it: &Topology| it.access.dialer.sentinel.as_ref().map(|_| it.nodes[0].address.clone());
        if let Some(topology) = self.topology.take().filter(|topology| master(topology) == self.memory.lock().master) {
            return Ok(topology);
        }
        let mut topology = Topology::find(&self.access, &self.known)?;
        let mut memory = self.memory.lock();
        (memory.contact, memory.master) = (Contact::Made, master(&topology));
        drop(memory);
        if topology.is_cluster() {
            self.known = topology.nodes.iter().map(|node| node.address.clone()).collect();
        }
        if self.needs_sync {
            least_fresh(&mut topology, &self.memory)?;
        }
        Ok(topology)
    }

    /// Returns a key's type, or `None` if the server refuses TYPE, which a run does not need.
    pub fn type_of(&mut self, key: &[u8]) -> Result<Option<String>> {
        Ok(self.pipeline(&[Request::new("TYPE", key)])?.pop().and_then(|reply| String::from_redis_value(reply).ok()))
    }

    fn refusal(&mut self, request: &Request, error: &RedisError) -> Error {
        let (what, words, table) = (request.describe(), failure::in_words(error), self.access.dialer.table);
        match (failure::refusal(error).map(|(code, _)| code), request.key()) {
            (Some("WRONGTYPE"), Some(key)) => {
                let kind = self.type_of(key).ok().flatten().unwrap_or("value of another type".into());
                Error::invalid(format!("{what} failed: the key holds a {kind}"))
            }
            (Some("OOM" | "MISCONF"), _) => {
                Error::failed(format!("the {table} server cannot store anything")).because(words)
            }
            _ => Error::invalid(format!("the {table} server refused {what}")).because(words),
        }
    }
}

fn least_fresh(topology: &mut Topology, memory: &Mutex<Memory>) -> Result<Freshness, Failure> {
    static WARNED: Once = Once::new();
    let (mut heard, mut least) = (memory.lock().heard, Freshness::Current);
    for node in &mut topology.nodes {
        let (freshness, address) = (replica::freshness(node, &mut heard)?, &node.address);
        if let Freshness::Unproven(reason) = freshness {
            WARNED.call_once(|| tracing::warn!("the replica at {address} {reason}, so it is trusted to be in sync"));
        }
        least = least.max(freshness);
    }
    memory.lock().heard = heard;
    Ok(least)
}
