//! Checks connections and permissions, and whether the summary server will keep what it is given.

use std::collections::BTreeSet;

use redis::{FromRedisValue, InfoDict, Value};

use super::{Exam, Level};
use crate::model::{Endpoint, Family, Result, Shards, Stop, byte_size, shell_word};
use crate::onboard::inspect::Probe;
use crate::results::redis_key;
use crate::store::redis::{Client, Freshness, Request};

const RIGHTS: &str = include_str!("rights.lua");
/// The commands that a run sends to its own keys, each with enough arguments for the server to check it against the
/// ACL.
const SUMMARY_COMMANDS: [&str; 9] = [
    "HGET KEY f",
    "HSCAN KEY 0",
    "HLEN KEY",
    "GET KEY",
    "HSET KEY f v",
    "HDEL KEY f",
    "SET KEY v",
    "PEXPIRE KEY 1",
    "DEL KEY",
];

pub struct Memory {
    policy: String,
    /// The server's `maxmemory`, which is 0 if there is no limit.
    limit: u64,
    used: u64,
}

impl Memory {
    fn parse(info: &str) -> Option<Self> {
        let info = InfoDict::new(info);
        let (limit, used) = (info.get("maxmemory")?, info.get("used_memory")?);
        Some(Self { policy: info.get("maxmemory_policy")?, limit, used })
    }
}

impl Exam<'_> {
    pub(super) fn connect(&mut self, endpoint: &Endpoint, table: &'static str) -> Option<Client> {
        let connected = Client::new(endpoint, table, self.tuning, &Stop::default()).and_then(|client| {
            let mut client = client.paced(self.job.source.max_read_rate, 1);
            client.ensure_synced()?;
            Ok(client)
        });
        let advice = format!("See that {table}.url has the right host, port and password, and that the server is up.");
        self.findings.attempt("connection", &advice, connected)
    }

    fn doubt_replica(&mut self, freshness: Freshness) {
        let (level, doubt) = match freshness {
            Freshness::Current => return,
            Freshness::Unsaid => (Level::Note, "does not say whether it is a replica".into()),
            Freshness::Unproven(reason) => (Level::Warning, format!("is a replica that {reason}")),
        };
        let message = format!("the source server {doubt}, so a run cannot tell whether it is current");
        let advice =
            "A stale replica gives low figures. Have source.url lead to a primary, or alert on the replica's lag.";
        self.findings.add(level, "replica", message, advice);
    }

    /// Checks that a run could read the source. If so, it returns a probe, and whether the server allows SCAN.
    pub(super) fn source_server(&mut self, mut client: Client) -> Option<(Probe, bool)> {
        let freshness = self.findings.attempt("connection", "Check again.", client.freshness())?;
        self.doubt_replica(freshness);
        let source = &self.job.source;
        let mut probe = Probe { client, encoding: source.key_encoding };
        let refused = self.refused_reads(&mut probe);
        let (mut commands, reason) = self.findings.attempt("connection", "Check again.", refused)?;
        let can_scan = !commands.contains("SCAN");
        if source.shards != Shards::Discovered && source.calendars.is_none() {
            commands.remove("SCAN");
        }
        if commands.is_empty() {
            self.findings.ok("source", "connected, and allowed to read");
            return Some((probe, can_scan));
        }
        let families = self.companions().into_iter().chain([Family::Activity]);
        let globs = families.flat_map(|family| self.job.templates(family)).map(|template| template.glob());
        self.refusal("source", &Vec::from_iter(commands), &reason, globs.collect());
        None
    }

    /// Returns those of a run's commands that the source refuses, and the reason that it gave for the first.
    fn refused_reads(&self, probe: &mut Probe) -> Result<(BTreeSet<&'static str>, String)> {
        let mut trials = Vec::new();
        for key in self.companions().into_iter().chain([Family::Activity]).map(|family| self.example(family)) {
            trials.extend(["STRLEN", "EXISTS", "PTTL"].map(|command| (command, probe.request(command, &key))));
            trials.push(("GETRANGE", probe.request("GETRANGE", &key).arg(0).arg(0)));
        }
        if self.job.source.calendars.is_some() {
            let calendar = self.example(Family::Activity);
            trials.extend(["GET", "MGET"].map(|command| (command, probe.request(command, &calendar))));
        }
        trials.push(("SCAN", Request::keyless("SCAN").arg(0).arg("COUNT").arg(1)));
        let (commands, requests): (Vec<_>, Vec<_>) = trials.into_iter().unzip();
        let (mut refused, mut reason) = (BTreeSet::new(), None);
        for (command, reply) in commands.into_iter().zip(probe.client.pipeline(&requests)?) {
            if let Value::ServerError(error) = reply
                && error.code() != "WRONGTYPE"
            {
                refused.insert(command);
                reason.get_or_insert(format!("{} {}", error.code(), error.details().unwrap_or_default()));
            }
        }
        Ok((refused, reason.unwrap_or_default()))
    }

    fn refusal(&mut self, table: &str, commands: &[&str], reason: &str, globs: BTreeSet<String>) {
        let rules = commands.iter().map(|command| format!("+{}", command.to_lowercase()));
        let rules: Vec<_> = rules.chain(globs.iter().map(|glob| shell_word(&format!("~{glob}")))).collect();
        let message = format!("the {table} server refuses {} ({reason})", commands.join(", "));
        let advice = format!("Allow the job's user what it needs: ACL SETUSER name {}", rules.join(" "));
        self.findings.problem("permissions", message, advice);
    }

    /// Checks that a run could write to the summary server. Returns the server's memory use, if it reports that.
    pub(super) fn summary_server(&mut self) -> Option<Memory> {
        let table = if self.job.summary == self.job.source.endpoint { "source" } else { "summary" };
        let mut client = self.connect(&self.job.summary, table)?;
        let examined = self.summary_rights(&mut client);
        self.findings.attempt("summary", "Put that right, and check again.", examined)?
    }

    fn summary_rights(&mut self, client: &mut Client) -> Result<Option<Memory>> {
        let trial =
            SUMMARY_COMMANDS.iter().fold(Request::script(RIGHTS, &[redis_key(&self.job.name, "meta")]), Request::arg);
        let own_keys = BTreeSet::from([redis_key(&self.job.name, "*")]);
        let (denied, info): (Option<Vec<String>>, Option<String>) = match client.pipeline(&[trial])?.pop() {
            Some(Value::ServerError(error)) => {
                let commands = SUMMARY_COMMANDS.iter().filter_map(|line| line.split(' ').next());
                let reason = format!("{} {}", error.code(), error.details().unwrap_or_default());
                self.refusal("summary", &Vec::from_iter(["EVAL"].into_iter().chain(commands)), &reason, own_keys);
                return Ok(None);
            }
            reply => reply.and_then(|reply| FromRedisValue::from_redis_value(reply).ok()).unwrap_or_default(),
        };
        match denied.as_deref() {
            _ if client.is_replica()? => self.findings.problem(
                "summary",
                "results would go to a replica, which takes no writes",
                "Add [summary] with the url of a primary. The source can stay on the replica.",
            ),
            Some([]) => self.findings.ok("summary", "connected, and allowed to write"),
            Some(denied) => {
                self.refusal("summary", &Vec::from_iter(denied.iter().map(String::as_str)), "NOPERM", own_keys);
                return Ok(None);
            }
            None => self.findings.ok("summary", "connected; only Redis 7 and later can say whether it allows writes"),
        }
        self.has_summary_server = true;
        let memory = info.as_deref().and_then(Memory::parse);
        if memory.is_none() {
            self.findings.note(
                "eviction",
                "the summary server does not say whether it evicts keys",
                "Make sure that its maxmemory-policy is noeviction or volatile-lru: results outlive the bitmaps.",
            );
        }
        Ok(memory)
    }

    /// Warns if the summary server may evict the job's keys, or lacks room for the `needed` bytes that the next run may
    /// add.
    pub(super) fn room(&mut self, Memory { policy, limit, used }: &Memory, needed: u64) {
        if *limit == 0 {
            return;
        }
        let usage = format!("{} of {} in use", byte_size(*used), byte_size(*limit));
        let at_risk = match policy.as_str() {
            "volatile-ttl" => Some("a run's lease before any other key, which stops the run"),
            "volatile-random" => Some("a run's lease, which stops the run"),
            _ => policy.starts_with("allkeys").then_some("results, which outlive the bitmaps"),
        };
        if let Some(at_risk) = at_risk {
            self.findings.warning(
                "eviction",
                format!("the summary server may evict {at_risk} ({policy}, {usage})"),
                "Set its maxmemory-policy to noeviction or volatile-lru, or name another server under [summary].",
            );
        }
        if used + needed > *limit {
            self.findings.warning(
                "memory",
                format!("the next run may store {}, and the summary server has {usage}", byte_size(needed)),
                "Raise its maxmemory, or name another server under [summary].",
            );
        }
    }
}
