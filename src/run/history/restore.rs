//! Gives a history to a server that has lost the job's keys, or that is to take the job over from another.

use crate::model::{Error, Result};
use crate::results::{Intent, Site};
use crate::run::lease::with_lease;
use crate::run::request::Context;
use crate::store::history::{History, IdList};
use crate::store::{Deployment, PAGE, are_same_ids};

#[derive(Debug, Clone, Copy)]
pub struct Restored {
    /// The days whose figures were written.
    pub days: usize,
    pub mapped_ids: u64,
}

pub fn restore(context: Context) -> Result<Restored> {
    let Context { deployment, request, .. } = context;
    if !context.job().has_keys() {
        return Err(Error::invalid(
            "a job without source.key has no server to restore: its history is all that it has",
        ));
    }
    let intent = Intent { restores: true, ..request.intent() };
    // A mistyped history.url should not leave even a lease on the server.
    Site::inspect(deployment, intent)?;
    with_lease(context, "history restore", |lock| {
        let site = Site::inspect(deployment, intent)?;
        let history = site.history.clone();
        let has_lost_ids = site.check_id_map().is_err();
        let home = site.open(lock, context.today())?;
        // This is stored first, since the restored map will no longer show the loss.
        if has_lost_ids {
            home.note_server_loss(context.today());
            home.commit()?;
        }
        let mapped_ids = restore_ids(deployment, &history.newest()?)?;
        let days = home.write_output()?;
        home.close();
        Ok(Restored { days, mapped_ids })
    })
}

/// Ids get the next free numbers, so giving them in order rebuilds the map. Returns how many were missing.
fn restore_ids(deployment: &Deployment, history: &History) -> Result<u64> {
    let Some((mut map, mut client)) = deployment.id_map()? else { return Ok(0) };
    let count = map.count(&mut client)?;
    let mut restored = 0;
    for page in 0..history.catalog().mapped_ids.div_ceil(PAGE) {
        deployment.stop.check()?;
        let text = history.whole_pages(IdList::Mapped, &[page])?.concat();
        let (ids, first) = (Vec::from_iter(text.lines()), page * PAGE);
        let (present, absent) = ids.split_at(ids.len().min(count.saturating_sub(first) as usize));
        let on_server = map.originals(&mut client, &Vec::from_iter((first..).take(present.len())))?;
        let numbers = (first + present.len() as u64..).take(absent.len());
        if !are_same_ids(present.iter().copied(), on_server.iter().map(String::as_str))
            || !map.assign(&mut client, absent)?.into_iter().eq(numbers)
        {
            return Err(renumbered(&map.page_key(page)));
        }
        restored += absent.len() as u64;
    }
    Ok(restored)
}

fn renumbered(key: &str) -> Error {
    let prefix = key.rsplit_once(':').map_or(key, |(prefix, _)| prefix);
    let prefix = prefix.strip_suffix("ids").unwrap_or(prefix);
    Error::invalid(format!(
        "{key:?} has given other users the places that they have in history. Stop what writes to the server, delete \
         {prefix}* and the bitmaps written since the loss, and restore again"
    ))
}
