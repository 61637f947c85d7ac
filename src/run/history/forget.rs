//! Erases users from history, first days and the lists that name them. Every step is harmless twice, and what
//! leads from an id to its place goes last, so that a second try finds whatever the first has left.

use itertools::Itertools;

use super::inventory::all_bitmaps;
use super::journal::Journal;
use super::records;
use super::user_lists::UserLists;
use crate::compute::{Knowledge, Listing, StoredBlocks};
use crate::model::{BLOCK_BYTES, BlockId, Day, Error, Input, Result, Sharding, first_days};
use crate::results::Lease;
use crate::run::{Context, Request};
use crate::store::Write;
use crate::store::history::{Bitmap, Bitmaps, Copying, History, Reader, Writer, label};
use crate::store::redis::Erasure;

type Place = (u64, u32);

/// Gives the number of bitmaps that held any of them.
pub fn forget(context: &Context, request: &Request, history: &mut History, ids: &[String]) -> Result<usize> {
    let Context { job, results, tuning, stop, .. } = *context;
    let today = Day::at(request.now, job.timezone);
    context.with_lease(request, "history forget", |lease| {
        if results.meta()?.definition.is_none() && !history.catalog().records.is_empty() {
            return Err(Error::invalid(
                "the server has none of the job's records: run `bitcohort history restore` first",
            ));
        }
        let mut lists = UserLists::new(job, results, tuning, stop)?;
        lists.check(history)?;
        let listed = job.source.calendars.map(|_| Erasure::of(results, ids)).transpose()?;
        let numbers = match &mut lists.map {
            _ if listed.is_some() => Vec::new(),
            Some((map, client)) => map.look_up(client, ids)?,
            None => ids.iter().map(|id| integer(id).map(Some)).collect::<Result<_>>()?,
        };
        let found = match &listed {
            Some(listed) => listed.check_keys_are_gone(job, today, tuning, stop).map(|()| listed.places.clone())?,
            None => {
                let sharding = Sharding::of(&job.source)?;
                let place = |number| sharding.place(number).map(|it| (it.shard, it.bit)).map_err(Error::invalid);
                numbers.iter().map(|number| number.map(place).transpose()).collect::<Result<_>>()?
            }
        };
        for (id, _) in ids.iter().zip(&found).filter(|(_, place)| place.is_none()) {
            tracing::warn!("the job knows no user {id:?}: it never did, or has forgotten them already");
        }
        let places = found.into_iter().flatten().sorted_unstable().dedup().collect_vec();

        let fence = || lease.commit([Vec::new()]);
        let mut writer = history.writer(&fence)?;
        let mut forgotten = history.forgotten()?;
        forgotten.add(&places, today);
        writer.set_forgotten(&forgotten)?;
        let mut erased = 0;
        for (day, bitmaps) in all_bitmaps(history)? {
            erased += erase_from_day(context, history, &mut writer, day, bitmaps, &places)?;
        }
        writer.commit()?;

        erase_first_days(context, lease, &places)?;
        let pages = listed.into_iter().flat_map(|listed| listed.pages);
        lease.commit(pages.map(|(page, text)| vec![Write::SetValue(results.user_page_key(page), text.into())]))?;
        let numbered: Vec<_> = ids.iter().zip(&numbers).filter_map(|(id, number)| Some((id, (*number)?))).collect();
        if let Some((map, client)) = &mut lists.map {
            numbered.iter().try_for_each(|(_, number)| map.erase_id(client, *number))?;
        }
        lists.copy(&mut writer, true)?;
        if !history.catalog().records.is_empty() {
            records::copy(results, &Journal::over(results.store().clone()), &mut writer, true)?;
        }
        writer.sweeps = true;
        writer.finish(history)?;
        if let Some((map, client)) = &mut lists.map {
            numbered.iter().try_for_each(|(id, _)| map.erase_number(client, id))?;
        }
        Ok(erased)
    })
}

fn integer(id: &str) -> Result<u64> {
    id.trim().parse().map_err(|_| Error::invalid(format!("{id:?} is not a whole number, as this job's ids are")))
}

/// The whole day is written anew, so that no pack with the users in it is needed any more.
fn erase_from_day(
    context: &Context,
    history: &History,
    writer: &mut Writer,
    day: Option<Day>,
    bitmaps: Option<Bitmaps>,
    places: &[Place],
) -> Result<usize> {
    let Some(mut bitmaps) = bitmaps else {
        tracing::warn!("the damaged copy of {} is deleted, since it may hold these users", label(day));
        writer.drop_bitmaps(day);
        return Ok(0);
    };
    let holds = |bitmap: &&Bitmap| Ok(history.reader(bitmap)?.map(|mut it| it.members(places)).transpose()?.flatten());
    let members = history.for_each(&Vec::from_iter(bitmaps.values()), holds)?;
    let holders = members.iter().flatten().filter(|members| !members.is_empty()).count();
    if holders == 0 && members.iter().all(Option::is_some) && history.is_compact(day, &bitmaps) {
        return Ok(0);
    }
    let mut pack = writer.pack(&label(day));
    for (name, bitmap) in &mut bitmaps {
        let intact = |mut reader: Reader| Ok::<_, Error>(reader.is_intact()?.then_some(reader));
        let Some(mut reader) = history.reader(bitmap)?.map(intact).transpose()?.flatten() else {
            tracing::warn!("the damaged copy of {name} {} is deleted, since it may hold these users", label(day));
            (bitmap.knowledge, bitmap.keys, bitmap.blocks) = (Knowledge::Gone, 0, writer.add_nobody(&mut pack)?);
            continue;
        };
        let listing = &Listing { pieces: reader.pieces.clone(), ..Listing::default() };
        let kernel = context.tuning.kernel;
        let copying =
            Copying { input: Input::EXCLUDE, listing, left_out: places, watched: &[], kernel, read_rate: None };
        bitmap.blocks = copying.write(&mut reader, writer, &mut pack, &mut |_| context.stop.check())?.blocks;
    }
    writer.set_bitmaps(day, pack, bitmaps).map(|()| holders)
}

fn erase_first_days(context: &Context, lease: &Lease, places: &[Place]) -> Result<()> {
    let (results, block_users) = (context.results, 8 * BLOCK_BYTES as u32);
    let (stored, block_of) = (results.list()?, |(shard, bit): Place| BlockId { shard, index: bit / block_users });
    for places in places.chunk_by(|a, b| block_of(*a) == block_of(*b)) {
        let block = block_of(places[0]);
        let Some(size) = stored.get(&block) else { continue };
        let bytes = results.read(&[(block, *size)])?.concat();
        let bits = places.iter().map(|(_, bit)| (bit % block_users) as usize);
        lease.commit([results.write_blocks(vec![(block, first_days::without(bytes, bits))])])?;
    }
    Ok(())
}
