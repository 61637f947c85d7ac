//! Chooses a name for the job that no other job on the server has.

use std::sync::Arc;

use super::layout::Layout;
use super::naming::Naming;
use crate::model::Job;
use crate::onboard::inspect::Probe;
use crate::results::{Definition, RedisRecords};
use crate::store::redis::RedisSummary;

const USUAL_NAME: &str = "app";
const MOST_CHARS: usize = 60;

/// Returns the `wished` name, or a free one if none was given. A note comes with it if another job is in the way.
pub fn choose(wished: Option<&str>, job: &Job, layout: &Layout, probe: &Probe) -> (String, Option<String>) {
    let store = Arc::new(RedisSummary::new(probe.client.sibling()));
    // A job over the same keys is this one, written again, so its name is not taken. Errors are ignored, because `init`
    // must work for a Redis user who may read only the bitmaps.
    let other_keys_of = |name: &str| {
        let results = RedisRecords::new(store.clone(), &Job { name: name.into(), ..job.clone() });
        let keys = results.meta().ok()?.source_key()?.to_vec();
        (keys != Definition::of(job).source_key).then(|| keys.join(", "))
    };
    let name = wished.unwrap_or(USUAL_NAME);
    let Some(keys) = other_keys_of(name) else { return (name.into(), None) };
    let taken = format!("A job named {name:?} has already run on this server, over {keys:?}");
    if wished.is_some() {
        return (name.into(), Some(format!("{taken}. Unless this one replaces it, choose another name.")));
    }
    let stem: String = Naming::of(layout.title(), "").name().replace(':', "-").chars().take(MOST_CHARS).collect();
    let stem = if stem.is_empty() { USUAL_NAME.into() } else { stem };
    let (mut name, mut number) = (stem.clone(), 1);
    while other_keys_of(&name).is_some() {
        number += 1;
        name = format!("{stem}-{number}");
    }
    let doubt = format!("{taken}, so this one is named {name:?}.");
    (name, Some(doubt))
}
