use std::path::Path;

use chrono::{DateTime, Utc};

use super::*;
use crate::compute::Tuning;
use crate::model::{Day, Kind, Stop, kind_of};
use crate::results::ForgottenIds;
use crate::run::history::Contents;
use crate::run::{Backfill, run};
use crate::store::InMemory;
use crate::store::history::Access;

const JOB: &str = "name = 'app'\nsince = 2025-01-01\nsource.key = 'active:{date}'\nsource.url = 'redis://127.0.0.1:1'\n\
                   history.url = 'history'";

fn at(instant: &str) -> Request {
    Request::at(instant.parse::<DateTime<Utc>>().unwrap())
}

fn users_by_day(deployment: &Deployment) -> Vec<u64> {
    let history = deployment.required_history(Access::Read).unwrap();
    Contents::of(&deployment.job, &history).unwrap().bitmaps.iter().map(|held| held.users).collect()
}

#[test]
fn a_deployment_in_memory_forgets_an_integer_id() {
    let memory = InMemory::default();
    for day in ["2025-01-01", "2025-01-02"] {
        memory.keys.0.lock().entry(format!("active:{day}")).or_default().bitmap = vec![0b0100_0001];
    }
    let job = Job::parse(JOB, Path::new("")).unwrap();
    let deployments = [Deployment::in_memory(job, memory, &Tuning::from_environment().unwrap(), &Stop::default())];
    let (deployment, ids, mut request) = (&deployments[0], ["7".to_owned()], at("2025-01-03T03:00:00Z"));
    assert_eq!(kind_of(&forget(&deployments, &request, &ids)), Some(Kind::Invalid));

    run(Context { deployment, request: &request, progress: &|_, _| {} }).unwrap();
    assert_eq!(users_by_day(deployment), [2, 2]);
    let erased = forget(&deployments, &request, &ids).unwrap().remove(0);
    let keys_left: Vec<_> = erased.keys_left.unwrap().into_iter().map(|left| (left.key, left.bits)).collect();
    assert_eq!(keys_left, [("active:2025-01-01".into(), vec![7]), ("active:2025-01-02".into(), vec![7])]);
    assert_eq!((erased.bitmaps, users_by_day(deployment)), (2, vec![1, 1]));

    request.backfill = Some(Backfill { from: deployment.job.since, to: None, force: true });
    run(Context { deployment, request: &request, progress: &|_, _| {} }).unwrap();
    assert_eq!(users_by_day(deployment), [1, 1]);
    let (forgotten, today) = (ForgottenIds::read(deployment).unwrap(), "2025-01-03".parse::<Day>().ok());
    assert_eq!(
        [forgotten.through(b"007"), forgotten.through_integer(7), forgotten.through(b"1")],
        [today, today, None]
    );
}
