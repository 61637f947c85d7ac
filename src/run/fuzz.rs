//! Whatever has happened to a stored value, reading it gives a result or an error, and never a panic.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{Context, Request};
use crate::compute::Tuning;
use crate::model::{Job, Result, Span, Stop};
use crate::results::{Results, redis_key};
use crate::store::{Deployment, InMemory, MemorySummary, SummaryStore, Transaction, Write};

const JOB: &str = "name = 'a'\nsince = 2025-01-01\nsource.key = '{date}'\n\
    metrics = { rolling = [2], streaks = [], days_active = [], retention = { day = ['1-2'] } }";
const HASHES: [&str; 6] = ["meta", "days", "first", "parts", "2025-01-02", "2025-01-03"];
const SPLICES: &str =
    "|[-:@%\"{}0-9]|18446744073709551615|4294967295|1048575|65535|0000-01-01|2149-01-01|null|\\PC{1,3}";

fn run(deployment: &Deployment, now: &str) -> Result<()> {
    super::run(Context { deployment, request: &Request::at(now.parse().unwrap()), progress: &|_, _| {} }).map(drop)
}

/// Replaces up to `cut` bytes, somewhere in `bytes`.
fn spliced(bytes: &[u8], at: prop::sample::Index, cut: usize, with: &[u8]) -> Vec<u8> {
    let start = at.index(bytes.len() + 1);
    [&bytes[..start], with, &bytes[bytes.len().min(start + cut)..]].concat()
}

fn survives(damage: impl FnOnce(&MemorySummary) -> Write) {
    let keys = (1..=4).map(|day| (format!("2025-01-0{day}"), vec![0x35 << day, day])).collect();
    let memory = InMemory { keys, ..InMemory::default() };
    let (job, tuning) = (Job::parse(JOB, "".as_ref()).unwrap(), Tuning::from_environment().unwrap());
    let deployment = Deployment::in_memory(job, memory.clone(), &tuning, &Stop::default());
    run(&deployment, "2025-01-04T01:00:00Z").unwrap();
    memory.summary.apply(&[Transaction { guards: Vec::new(), writes: vec![damage(&memory.summary)] }]).unwrap();
    let results = Results::open(&deployment).unwrap();
    _ = results.status();
    let figures = results.figures(Span::ALL).into_iter().flatten().flatten();
    figures.for_each(|figure| _ = serde_json::to_string(&figure).unwrap());
    _ = run(&deployment, "2025-01-05T01:00:00Z");
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_damaged_field_never_panics(
        hash in prop::sample::select(&HASHES[..]),
        (field, at) in any::<(prop::sample::Index, prop::sample::Index)>(),
        in_name: bool,
        cut in prop_oneof![0..3usize, 0..12usize],
        with in SPLICES,
    ) {
        survives(|store| {
            let mut fields = Vec::from_iter(store.hashes(&[redis_key("a", hash)]).unwrap().remove(0));
            fields.extend(fields.is_empty().then(|| ("of".into(), "2".into())));
            let (mut name, mut value) = field.get(&fields).clone();
            let text = if in_name { &mut name } else { &mut value };
            *text = String::from_utf8_lossy(&spliced(text.as_bytes(), at, cut, with.as_bytes())).into();
            Write::set_field(redis_key("a", hash), name, value)
        });
    }

    #[test]
    fn a_damaged_block_never_panics(at: prop::sample::Index, cut in 0..4usize, with in prop::collection::vec(any::<u8>(), 0..4)) {
        survives(|store| {
            let key = redis_key("a", "first:0:0");
            let block = store.values(&[(key.clone(), 0)]).unwrap().remove(0).unwrap();
            Write::SetValue(key, spliced(&block, at, cut, &with))
        });
    }
}
