//! The id map, and the list of a calendar job's users. They say who each bit is, so they are copied with the
//! bitmaps, and a server whose own differ must not add to history.

use std::ops::Range;

use crate::compute::Tuning;
use crate::model::{Error, Job, Result, Stop};
use crate::results::Results;
use crate::store::history::{Group, History, PAGES_A_GROUP, Writer, group_of};
use crate::store::redis::Client;
use crate::store::{IdMap, PAGE, USER_PAGE_BYTES, UserList, is_erased};

pub struct UserLists<'a> {
    results: &'a Results,
    pub map: Option<(IdMap, Client)>,
}

/// The text of a page in history, or `None` if it is absent or damaged.
pub fn copied_page(history: &History, key: &str) -> Result<Option<String>> {
    let Some(extent) = history.group(&group_of(key))?.and_then(|mut group| group.values.remove(key)) else {
        return Ok(None);
    };
    Ok(history.values(&[&extent])?.pop().flatten().and_then(|bytes| String::from_utf8(bytes).ok()))
}

/// Whether two pages give the same users the same places, as far as both go.
pub fn agree<'a>(a: impl Iterator<Item = &'a str>, b: impl Iterator<Item = &'a str>) -> bool {
    a.zip(b).all(|(a, b)| a == b || is_erased(a) || is_erased(b))
}

/// The pages of each group that has one of `pages`, up to the last of them.
fn groups(pages: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    let firsts = (pages.start - pages.start % PAGES_A_GROUP..pages.end).step_by(PAGES_A_GROUP as usize);
    firsts.map(move |first| first..pages.end.min(first + PAGES_A_GROUP))
}

impl<'a> UserLists<'a> {
    pub fn new(job: &Job, results: &'a Results, tuning: &Tuning, stop: &Stop) -> Result<Self> {
        let client = || Client::of_source(job, tuning, stop);
        let with_client = |map| Ok((map, client()?.paced(job.source.max_read_rate, 1)));
        Ok(Self { results, map: IdMap::of(&job.source).map(with_client).transpose()? })
    }

    pub fn check(&mut self, history: &History) -> Result<()> {
        let catalog = history.catalog();
        let refusal = |what: &str| {
            Error::invalid(format!(
                "{what} on the server is not the one that the history at {} was copied with, so bits would stand for \
                 other users. If the server has lost it, `bitcohort history restore` puts it back",
                history.location()
            ))
        };
        if let (Some((map, client)), Some(last)) = (&mut self.map, catalog.mapped_ids.checked_sub(1)) {
            if map.count(client)? <= last {
                return Err(refusal("the id map"));
            }
            let ids = map.originals(client, &Vec::from_iter(last - last % PAGE..=last))?;
            let copied = copied_page(history, &map.page_key(last / PAGE))?.unwrap_or_default();
            if !agree(copied.lines(), ids.iter().map(String::as_str)) {
                return Err(refusal("the id map"));
            }
        }
        if let Some(last) = catalog.user_pages.checked_sub(1) {
            let key = self.results.user_page_key(last as usize);
            let page = self.results.store().values(&[(key.clone(), USER_PAGE_BYTES)])?.pop().flatten();
            let copied = copied_page(history, &key)?.unwrap_or_default();
            if !page.is_some_and(|page| agree(copied.lines(), String::from_utf8_lossy(&page).lines())) {
                return Err(refusal("the list of users"));
            }
        }
        Ok(())
    }

    /// Copies what has been added, or everything `afresh`. Call it after the bitmaps have been read.
    pub fn copy(&mut self, writer: &mut Writer, afresh: bool) -> Result<()> {
        let known = |count| if afresh { 0 } else { count };
        if let Some((map, client)) = &mut self.map
            && let (count, known) = (map.count(client)?, known(writer.catalog.mapped_ids))
            && count > known
        {
            for pages in groups(known / PAGE..count.div_ceil(PAGE)) {
                let (name, mut group) = (group_of(&map.page_key(pages.start)), Group::default());
                let mut pack = writer.pack(&name);
                for page in pages {
                    let ids = map.originals(client, &Vec::from_iter(page * PAGE..count.min((page + 1) * PAGE)))?;
                    group.values.insert(map.page_key(page), writer.add(&mut pack, (ids.join("\n") + "\n").as_bytes())?);
                }
                writer.set_group(&name, pack, &group)?;
            }
            writer.catalog.mapped_ids = count;
        }

        let (results, known) = (self.results, known(writer.catalog.user_pages));
        let count = results.user_page_count()? as u64;
        for pages in groups(known..count).filter(|_| count > known) {
            let keys: Vec<_> = pages.map(|page| (results.user_page_key(page as usize), USER_PAGE_BYTES)).collect();
            let (name, mut group) = (group_of(&keys[0].0), Group::default());
            let mut pack = writer.pack(&name);
            for (text, (key, _)) in results.store().values(&keys)?.into_iter().zip(keys) {
                let text = text.ok_or_else(|| results.users_lost())?;
                group.values.insert(key, writer.add(&mut pack, &text)?);
            }
            writer.set_group(&name, pack, &group)?;
            writer.catalog.user_pages = count;
        }
        if count > known {
            let (pack, hashes) = (writer.pack("users"), [results.user_list(count as usize)].into());
            writer.set_group("users", pack, &Group { hashes, ..Group::default() })?;
        }
        Ok(())
    }
}
