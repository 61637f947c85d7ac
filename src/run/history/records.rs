//! Copies a job's figures, first days and records to history, once a run has published.

use std::collections::BTreeMap;

use super::journal::Journal;
use crate::compute::StoredBlocks;
use crate::model::{Result, Span, first_days};
use crate::results::Results;
use crate::store::history::{Group, Writer, group_of};

const BLOCKS_A_READ: usize = 64;

/// A month's figures are copied only if the `journal` saw them change, unless all are copied `afresh`.
pub fn copy(results: &Results, journal: &Journal, writer: &mut Writer, afresh: bool) -> Result<()> {
    let mut months = BTreeMap::<_, Vec<_>>::new();
    for key in results.filed_days()?.into_iter().flat_map(Span::days).map(|day| results.key(day)) {
        months.entry(group_of(&key)).or_default().push(key);
    }
    for (month, keys) in months.into_iter().filter(|(month, _)| afresh || journal.has_written(month)) {
        let days = results.day_hashes(&keys)?;
        let hashes = keys.into_iter().zip(days).filter(|(_, figures)| !figures.is_empty()).collect();
        let pack = writer.pack(&month);
        writer.set_group(&month, pack, &Group { hashes, ..Group::default() })?;
    }

    let (mut pack, mut group) = (writer.pack("first"), Group::default());
    for blocks in Vec::from_iter(results.list()?).chunks(BLOCKS_A_READ) {
        let keys: Vec<_> = blocks.iter().map(|(block, size)| (results.block_key(*block), *size)).collect();
        for ((value, (key, _)), (block, _)) in journal.recall(&keys)?.into_iter().zip(keys).zip(blocks) {
            // The last copy is worth more than one with a hole.
            let value = value.filter(|value| first_days::decode(value).is_some());
            group
                .values
                .insert(key, writer.add(&mut pack, &value.ok_or_else(|| results.first_days_lost(Some(*block)))?)?);
        }
    }
    let hash = |key: String| Ok((key.clone(), results.store().large_hash(&key)?));
    if !group.values.is_empty() {
        group.hashes.extend([hash(results.directory_key())?]);
        writer.set_group("first", pack, &group)?;
    }

    let hashes = [results.ledger_key(), results.meta_key()].into_iter().map(hash).collect::<Result<_>>()?;
    let pack = writer.pack("job");
    writer.catalog.revision = results.meta()?.revision;
    writer.set_group("job", pack, &Group { hashes, ..Group::default() })
}
