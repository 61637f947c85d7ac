//! Copies the id map, which says who each bit is, along with the bitmaps.

use std::collections::{BTreeMap, BTreeSet};

use super::{IdMap, PAGE};
use crate::model::Result;
use crate::store::erased::erased_id;
use crate::store::history::{IdList, Writer, pages_by_collection};
use crate::store::redis::Client;
use crate::store::tombstone::Forgotten;

/// Copies the ids that have been added since the last commit, or all of them `afresh`. Call it after the bitmaps have
/// been read, so that it has every number in them.
pub fn copy_id_map(map: &IdMap, client: &mut Client, writer: &mut Writer, afresh: bool) -> Result<()> {
    let forgotten = writer.committed().forgotten()?;
    copy_id_map_without(&forgotten, map, client, writer, afresh)
}

/// As `copy_id_map`, with tombstones that have not been committed yet. A map that has been restored from a backup may
/// hold forgotten ids again, and a job that may only read it cannot take them out.
pub fn copy_id_map_without(
    forgotten: &Forgotten,
    map: &IdMap,
    client: &mut Client,
    writer: &mut Writer,
    afresh: bool,
) -> Result<()> {
    let erased: BTreeSet<_> = forgotten.iter().filter_map(|user| user.number).collect();
    let count = map.count(client)?;
    let copied = if afresh { 0 } else { writer.catalog.mapped_ids };
    if count <= copied {
        return Ok(());
    }
    let first_new = copied / PAGE;
    for mut pages in pages_by_collection(0..count.div_ceil(PAGE)) {
        if pages.last() < Some(&first_new) {
            continue;
        }
        // The collection's older pages are carried over, unless they are damaged.
        let older: Vec<_> = pages.iter().copied().filter(|page| *page < first_new).collect();
        if writer.committed().pages(IdList::Mapped, &older)?.iter().all(Option::is_some) {
            pages.retain(|page| *page >= first_new);
        }
        let mut texts = BTreeMap::new();
        for page in pages {
            let numbers = page * PAGE..count.min((page + 1) * PAGE);
            let mut ids = map.originals(client, &Vec::from_iter(numbers.clone()))?;
            for number in erased.range(numbers) {
                ids[(number % PAGE) as usize] = erased_id(*number);
            }
            texts.insert(page, ids.join("\n") + "\n");
        }
        writer.set_pages(IdList::Mapped, &texts)?;
    }
    writer.catalog.mapped_ids = count;
    Ok(())
}
