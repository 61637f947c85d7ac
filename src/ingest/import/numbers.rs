//! Gives a log's ids the numbers that the job knows them by, for a job whose ids are mapped.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::roster::Roster;
use super::spool::Spool;
use crate::model::{Error, Result};
use crate::store::history::{History, IdList, Writer, pages_by_collection};
use crate::store::redis::Client;
use crate::store::{Deployment, IdMap, PAGE, copy_id_map, is_erased};

const IDS_A_CALL: usize = 1 << 16;

pub enum Numbers {
    /// The id map is on the source's server, which the application uses too.
    OnServer(IdMap, Box<Client>),
    /// A job with no Redis has only the pages of ids in its history.
    InHistory(Box<PagedIds>),
}

impl Numbers {
    /// Returns `None` for a job that needs no id map.
    pub fn of(deployment: &Deployment, history: Option<&History>) -> Result<Option<Self>> {
        let job = &deployment.job;
        Ok(match history {
            _ if job.source.calendars.is_some() => None,
            Some(history) if !job.has_keys() => Some(Self::InHistory(Box::new(PagedIds::new(history.clone())))),
            _ => deployment.id_map()?.map(|(map, client)| Self::OnServer(map, Box::new(client))),
        })
    }

    /// Whether no id has a number yet.
    pub fn is_empty(&mut self) -> Result<bool> {
        match self {
            Self::OnServer(map, client) => Ok(map.count(client)? == 0),
            Self::InHistory(ids) => Ok(ids.count == 0),
        }
    }

    /// The number of each of the roster's ids, or `None` for an id that the job has never seen. It only reads.
    pub fn look_up(&mut self, roster: &Roster) -> Result<Vec<Option<u64>>> {
        match self {
            Self::OnServer(map, client) => in_chunks(roster, |ids| map.look_up(client, ids)),
            Self::InHistory(ids) => ids.look_up(roster),
        }
    }

    /// The number of each of the roster's ids. An id that had none gets the next free one.
    pub fn assign(&mut self, roster: &Roster) -> Result<Vec<u64>> {
        match self {
            Self::OnServer(map, client) => in_chunks(roster, |ids| map.assign(client, ids)),
            Self::InHistory(ids) => ids.assign(roster),
        }
    }

    /// Moves the new ids out of memory.
    pub fn spill(&mut self) -> Result<()> {
        match self {
            Self::OnServer(..) => Ok(()),
            Self::InHistory(ids) => ids.added.spill(),
        }
    }

    /// Writes the new ids to history, so that they are committed together with the bitmaps whose bits they explain.
    pub fn store(self, writer: &mut Writer) -> Result<()> {
        match self {
            Self::OnServer(map, mut client) => copy_id_map(&map, &mut client, writer, false),
            Self::InHistory(ids) => ids.store(writer),
        }
    }
}

fn in_chunks<T>(roster: &Roster, mut number: impl FnMut(&[&[u8]]) -> Result<Vec<T>>) -> Result<Vec<T>> {
    let mut numbers = Vec::with_capacity(roster.len() as usize);
    for ids in &roster.ids().chunks(IDS_A_CALL) {
        numbers.extend(number(&ids.collect_vec())?);
    }
    Ok(numbers)
}

/// A job may have far more ids than fit in memory. So its pages are read one after another, and each id in them is
/// looked for among the log's.
pub struct PagedIds {
    history: History,
    /// This has the lines that the import adds to each page.
    added: Spool<u64, String>,
    /// This counts the stored ids and the added ones.
    count: u64,
}

impl PagedIds {
    fn new(history: History) -> Self {
        Self { count: history.catalog().mapped_ids, history, added: Spool::default() }
    }

    /// The text of each of these ascending pages, with what has been added to it.
    fn pages(&self, pages: &[u64]) -> Result<Vec<String>> {
        let stored_pages = self.history.catalog().mapped_ids.div_ceil(PAGE);
        let stored = &pages[..pages.partition_point(|page| *page < stored_pages)];
        let mut texts = self.history.whole_pages(IdList::Mapped, stored)?;
        texts.resize(pages.len(), String::new());
        for (page, text) in pages.iter().zip(&mut texts) {
            self.added.visit(*page, |lines| {
                text.push_str(lines);
                Ok(())
            })?;
        }
        Ok(texts)
    }

    fn look_up(&self, roster: &Roster) -> Result<Vec<Option<u64>>> {
        let mut numbers = vec![None; roster.len() as usize];
        for pages in pages_by_collection(0..self.count.div_ceil(PAGE)) {
            for (page, text) in pages.iter().zip(self.pages(&pages)?) {
                for (number, id) in (page * PAGE..).zip(text.lines()) {
                    if let Some(listed) = roster.find(id.as_bytes()).filter(|_| !is_erased(id)) {
                        numbers[listed as usize] = Some(number);
                    }
                }
            }
        }
        Ok(numbers)
    }

    fn assign(&mut self, roster: &Roster) -> Result<Vec<u64>> {
        let (mut numbers, mut lines) = (Vec::with_capacity(roster.len() as usize), String::new());
        for (id, known) in roster.ids().zip(self.look_up(roster)?) {
            numbers.push(known.unwrap_or(self.count));
            if known.is_none() {
                lines.push_str(str::from_utf8(id).map_err(|_| Error::bug("an id that is not text was listed"))?);
                lines.push('\n');
                self.count += 1;
                if self.count.is_multiple_of(PAGE) {
                    self.added.add(self.count / PAGE - 1, std::mem::take(&mut lines));
                }
            }
        }
        if !lines.is_empty() {
            self.added.add(self.count / PAGE, lines);
        }
        Ok(numbers)
    }

    fn store(mut self, writer: &mut Writer) -> Result<()> {
        let stored = self.history.catalog().mapped_ids;
        if self.count == stored {
            return Ok(());
        }
        for pages in pages_by_collection(stored / PAGE..self.count.div_ceil(PAGE)) {
            let texts: BTreeMap<_, _> = pages.iter().copied().zip(self.pages(&pages)?).collect();
            pages.iter().try_for_each(|page| self.added.drain(*page, |_| Ok(())))?;
            writer.set_pages(IdList::Mapped, &texts)?;
        }
        writer.catalog.mapped_ids = self.count;
        Ok(())
    }
}
