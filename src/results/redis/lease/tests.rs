use super::*;
use crate::model::Job;
use crate::store::MemorySummary;

/// `run`, `backfill`, or a part and the name of its run, as in `0/2 a`.
fn claim(command: &str) -> Claim {
    let (host, since, yields) = (String::new(), DateTime::UNIX_EPOCH, command == "backfill");
    let part = command.split_once(' ').map(|(share, run)| (share.parse().unwrap(), run.into()));
    Claim {
        holder: Holder { command: command.into(), host, pid: 1, since, yields },
        part,
        lifetime: Duration::from_secs(600),
    }
}

fn acquire(results: &RedisRecords, command: &str) -> Result<Lease, Option<String>> {
    match results.acquire(&claim(command)).unwrap() {
        Attempt::Acquired(lease) => Ok(*lease),
        Attempt::Taken(holder) => Err(holder.map(|holder| holder.command)),
    }
}

fn results() -> RedisRecords {
    let job = Job::parse("name = 'a'\nsince = 2025-01-01\nsource.key = '{date}'", "".as_ref()).unwrap();
    RedisRecords::new(Arc::new(MemorySummary::default()), &job)
}

#[test]
fn who_gets_the_lease() {
    const HELD: fn(&RedisRecords, Lease) = |_, _| {};
    const RELEASED: fn(&RedisRecords, Lease) = |_, lease| lease.release().unwrap();
    const PUBLISHING: fn(&RedisRecords, Lease) = |_, mut lease| assert!(lease.promote("a").unwrap());
    const STEPPED_ASIDE: fn(&RedisRecords, Lease) = |results, lease| {
        results.ask_for_lease().unwrap();
        lease.signals.wanted.store(true, Relaxed);
        lease.release().unwrap();
    };
    // What the next claim gets: the lease, and whether it is borrowed, or else the holder.
    for (first, then, next, expected) in [
        ("run", HELD, "run", Err(Some("run"))),
        ("run", HELD, "0/2 a", Err(Some("run"))),
        ("run", RELEASED, "backfill", Ok(false)),
        ("backfill", HELD, "run", Err(Some("backfill"))),
        ("backfill", STEPPED_ASIDE, "run", Ok(true)),
        ("backfill", STEPPED_ASIDE, "backfill", Err(None)),
        ("0/2 a", HELD, "1/2 a", Ok(false)),
        ("0/2 a", HELD, "0/2 a", Err(Some("0/2 a"))),
        ("0/2 a", HELD, "1/2 b", Err(Some("0/2 a"))),
        ("0/2 a", HELD, "run", Err(Some("0/2 a"))),
        ("0/2 a", RELEASED, "run", Ok(false)),
        ("0/2 a", PUBLISHING, "1/2 a", Err(Some("0/2 a"))),
    ] {
        let results = results();
        then(&results, acquire(&results, first).unwrap());
        let got = acquire(&results, next).map(|lease| lease.borrowed);
        assert_eq!(got, expected.map_err(|holder| holder.map(String::from)), "{next} after {first}");
    }
}

#[test]
fn a_commit_needs_the_lease_and_every_commit_before_it() {
    for (lost_field, expected) in [(RECEIPT, None), (SEAL, Some(Kind::Failed)), (TOKEN, Some(Kind::LeaseHeld))] {
        let results = results();
        let lease = acquire(&results, "run").unwrap();
        let commit = |value| lease.commit([vec![Write::set_field(results.key("day"), "field", value)]]);
        commit(1).unwrap();
        let lost = Write::RemoveFields(results.key(LEASE), vec![lost_field.into(), format!("{lost_field}:0")]);
        results.try_apply(&[], vec![lost]).unwrap();
        assert_eq!(commit(2).err().map(|error| error.kind), expected, "{lost_field}");
        assert_eq!(results.hash("day").unwrap()["field"], if expected.is_some() { "1" } else { "2" });
    }
}
