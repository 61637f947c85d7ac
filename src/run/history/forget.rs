//! Erases users from history, first days and the lists that name them. Every step is harmless twice, and what
//! leads from an id to its place goes last, so that a second try finds whatever the first has left.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::inventory::all_bitmaps;
use crate::compute::{Knowledge, Listing};
use crate::model::{BLOCK_BYTES, BlockId, Day, Error, Input, Result, Sharding, first_days};
use crate::results::{Home, Site};
use crate::run::lease::with_lease;
use crate::run::request::Context;
use crate::run::sync::copy_id_map;
use crate::store::Deployment;
use crate::store::history::{Bitmap, Copying, DayCopy, History, IdList, Reader, Writer, label};
use crate::store::redis::Erasure;

type Place = (u64, u32);

/// Gives the number of bitmaps that held any of them.
pub fn forget(context: Context, ids: &[String]) -> Result<usize> {
    let (deployment, job, today) = (context.deployment, context.job(), context.today());
    with_lease(context, "history forget", |lock| {
        let site = Site::inspect(deployment, context.request.intent())?;
        site.check_id_map()?;
        let mut map = deployment.id_map()?;
        let listed = job.source.calendars.map(|_| Erasure::of(&*site.records, ids)).transpose()?;
        let numbers = match &mut map {
            _ if listed.is_some() => Vec::new(),
            Some((map, client)) => map.look_up(client, ids)?,
            None => ids.iter().map(|id| integer(id).map(Some)).collect::<Result<_>>()?,
        };
        let found = match &listed {
            Some(listed) => {
                listed.check_keys_are_gone(job, today, &deployment.tuning, &deployment.stop)?;
                listed.places.clone()
            }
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

        let home = site.open(lock, today)?;
        let history = home.history();
        let mut forgotten = history.forgotten()?;
        places.iter().for_each(|place| _ = forgotten.add(crate::store::Tombstone::new(today).at(Some(*place))));
        home.writer().set_forgotten(&forgotten)?;
        let mut erased = 0;
        for (day, copy) in all_bitmaps(&history)? {
            erased += erase_from_day(deployment, &history, &mut home.writer(), day, copy, &places)?;
        }
        erase_first_days(&home, &places)?;
        home.commit()?;

        let pages = listed.into_iter().flat_map(|listed| listed.pages);
        home.writer()
            .set_pages(IdList::Calendars, &BTreeMap::from_iter(pages.map(|(page, text)| (page as u64, text))))?;
        let numbered: Vec<_> = ids.iter().zip(&numbers).filter_map(|(id, number)| Some((id, (*number)?))).collect();
        if let Some((map, client)) = &mut map {
            numbered.iter().try_for_each(|(_, number)| map.erase_id(client, *number))?;
            copy_id_map(map, client, &mut home.writer(), true)?;
        }
        home.writer().sweeps = true;
        home.commit()?;
        home.tidy()?;
        if let Some((map, client)) = &mut map {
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
    deployment: &Deployment,
    history: &History,
    writer: &mut Writer,
    day: Option<Day>,
    copy: Option<DayCopy>,
    places: &[Place],
) -> Result<usize> {
    let Some(mut copy) = copy else {
        tracing::warn!("the damaged copy of {} is deleted, since it may hold these users", label(day));
        writer.drop_day(day);
        return Ok(0);
    };
    let holds = |bitmap: &&Bitmap| Ok(history.reader(bitmap)?.map(|mut it| it.members(places)).transpose()?.flatten());
    let members = history.for_each(&Vec::from_iter(copy.bitmaps.values()), holds)?;
    let holders = members.iter().flatten().filter(|members| !members.is_empty()).count();
    if holders == 0 && members.iter().all(Option::is_some) && history.is_compact(day, &copy) {
        return Ok(0);
    }
    let mut pack = writer.pack(&label(day));
    for (name, bitmap) in &mut copy.bitmaps {
        let intact = |mut reader: Reader| Ok::<_, Error>(reader.is_intact()?.then_some(reader));
        let Some(mut reader) = history.reader(bitmap)?.map(intact).transpose()?.flatten() else {
            tracing::warn!("the damaged copy of {name} {} is deleted, since it may hold these users", label(day));
            (bitmap.record.knowledge, bitmap.record.keys) = (Knowledge::Gone, 0);
            bitmap.blocks = writer.add_nobody(&mut pack)?;
            continue;
        };
        let listing = &Listing { pieces: reader.pieces.clone(), ..Listing::default() };
        let kernel = deployment.tuning.kernel;
        let copying =
            Copying { input: Input::EXCLUDE, listing, left_out: places, watched: &[], kernel, read_rate: None };
        let copied = copying.write(&mut reader, None, writer, &mut pack, &mut |_| deployment.stop.check())?;
        bitmap.blocks = copied.ok_or_else(|| Error::bug("a copy with no earlier one found it damaged"))?.blocks;
    }
    writer.set_day(day, pack, copy).map(|()| holders)
}

fn erase_first_days(home: &dyn Home, places: &[Place]) -> Result<()> {
    let (records, block_users) = (home.records(), 8 * BLOCK_BYTES as u32);
    let (stored, block_of) = (records.list()?, |(shard, bit): Place| BlockId { shard, index: bit / block_users });
    for places in places.chunk_by(|a, b| block_of(*a) == block_of(*b)) {
        let block = block_of(places[0]);
        let Some(size) = stored.get(&block) else { continue };
        let bytes = records.read(&[(block, *size)])?.concat();
        let bits = places.iter().map(|(_, bit)| (bit % block_users) as usize);
        home.store_first_days(vec![(block, first_days::without(bytes, bits))])?;
    }
    Ok(())
}
