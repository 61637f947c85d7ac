//! Puts the records in history back on a server. What the server has is newer, so only what it lacks is written.

use super::copied_results;
use super::user_lists::{UserLists, agree, copied_page};
use crate::model::{Error, Result};
use crate::results::Lease;
use crate::run::{Context, Request};
use crate::store::history::{Group, History, group_of};
use crate::store::{PAGE, Write};

/// Of a block of first days, or a page of users.
const MOST_VALUE_BYTES: usize = 72 << 10;
/// Each goes in a script of its own.
const VALUES_A_COMMIT: usize = 16;
const FIELDS_A_WRITE: usize = 200;

/// How many keys were written to, and how many mapped ids.
pub fn restore(context: &Context, request: &Request, history: &History) -> Result<(u64, u64)> {
    let Context { job, results, tuning, stop, .. } = *context;
    let (records, location) = (&history.catalog().records, history.location());
    if records.is_empty() {
        return Err(Error::invalid(format!("the history at {location} holds no records to restore")));
    }
    results.meta()?;
    context.with_lease(request, "history restore", |lease| {
        let ids = restore_ids(&mut UserLists::new(job, results, tuning, stop)?, history)?;
        let mut restorer = Restorer { context, history, lease, keys: 0, has_marked_days: false };
        // Runs refuse a server without the job's own records, so those go last.
        let mut names: Vec<_> = records.keys().filter(|name| !name.starts_with("ids-")).collect();
        names.sort_by_key(|name| (*name == "job", *name == "users"));
        let mut damaged = Vec::new();
        for name in names {
            stop.check()?;
            match history.group(name)? {
                Some(group) => restorer.restore(name, group)?,
                // The next run counts those days again, from the bitmaps.
                None if name.starts_with("figures-") => damaged.push(name.as_str()),
                None => return Err(history.damaged_group(name)),
            }
        }
        lease.commit((restorer.keys > 0).then(|| vec![results.write_revision()]))?;
        match damaged.is_empty() {
            true => Ok((restorer.keys, ids)),
            false => Err(Error::incomplete(format!(
                "restored all but {}, which the history at {location} has lost. The next run counts those days again",
                damaged.join(", ")
            ))),
        }
    })
}

struct Restorer<'a> {
    context: &'a Context<'a>,
    history: &'a History,
    lease: &'a Lease,
    keys: u64,
    has_marked_days: bool,
}

impl Restorer<'_> {
    fn restore(&mut self, name: &str, group: Group) -> Result<()> {
        let (results, store) = (self.context.results, self.context.results.store());
        for values in Vec::from_iter(&group.values).chunks(VALUES_A_COMMIT) {
            let keys: Vec<_> = values.iter().map(|(key, _)| ((*key).clone(), MOST_VALUE_BYTES)).collect();
            let copies = self.history.values(&Vec::from_iter(values.iter().map(|(_, extent)| *extent)))?;
            let mut writes = Vec::new();
            for (((key, _), live), copy) in keys.iter().zip(store.values(&keys)?).zip(copies) {
                let (copy, text) = (copy.ok_or_else(|| self.history.damaged_group(name))?, String::from_utf8_lossy);
                match live {
                    None => writes.push(vec![Write::SetValue(key.clone(), copy)]),
                    Some(live) if name != "first" && !agree(text(&live).lines(), text(&copy).lines()) => {
                        return Err(renumbered(key));
                    }
                    Some(_) => {}
                }
            }
            if name == "first" && !writes.is_empty() {
                self.mark_newer_days()?;
            }
            self.keys += writes.len() as u64;
            self.lease.commit(writes)?;
        }
        // The ledger comes before `meta`, whose definition shows that the restore is done.
        for (key, mut fields) in group.hashes {
            let live = store.large_hash(&key)?;
            // A day's figures belong together.
            let is_day = group_of(&key).starts_with("figures-");
            fields.retain(|field, _| if is_day { live.is_empty() } else { !live.contains_key(field) });
            let fields = Vec::from_iter(fields);
            let fields_a_write = if is_day || key == results.meta_key() { usize::MAX } else { FIELDS_A_WRITE };
            self.lease
                .commit(fields.chunks(fields_a_write).map(|some| vec![Write::SetFields(key.clone(), some.into())]))?;
            self.keys += u64::from(!fields.is_empty());
        }
        Ok(())
    }

    /// The first days in history lack the days that the server has read since, so the next run reads those again.
    fn mark_newer_days(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.has_marked_days, true) {
            return Ok(());
        }
        let Context { job, results, .. } = *self.context;
        let (copied, stored) = (copied_results(job, self.history).ledger()?, results.ledger()?);
        let mut ledger = stored.clone();
        ledger
            .days
            .iter_mut()
            .filter(|(day, record)| **record != *copied.day(**day))
            .for_each(|(_, it)| it.first_days = None);
        self.lease.commit([vec![results.write_ledger(&stored, &ledger)]])
    }
}

/// Ids get the next free numbers, so giving them in order rebuilds the map.
fn restore_ids(lists: &mut UserLists, history: &History) -> Result<u64> {
    let (Some((map, client)), mut restored) = (&mut lists.map, 0) else { return Ok(0) };
    let count = map.count(client)?;
    for page in 0..history.catalog().mapped_ids.div_ceil(PAGE) {
        let key = map.page_key(page);
        let text = copied_page(history, &key)?.ok_or_else(|| history.damaged_group(&group_of(&key)))?;
        let (ids, first) = (Vec::from_iter(text.lines()), page * PAGE);
        let (present, absent) = ids.split_at(ids.len().min(count.saturating_sub(first) as usize));
        let live = map.originals(client, &Vec::from_iter((first..).take(present.len())))?;
        let numbers = (first + present.len() as u64..).take(absent.len());
        if !agree(present.iter().copied(), live.iter().map(String::as_str))
            || !map.assign(client, absent)?.into_iter().eq(numbers)
        {
            return Err(renumbered(&key));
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
