//! The lists that say which user each bit is. They grow a page of text at a time, with an id on each line.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::History;
use super::collection::Collection;
use super::writer::Writer;
use crate::model::{Error, Result};

/// Only the last collection of a list is rewritten as the list grows.
const PAGES_A_COLLECTION: u64 = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IdList {
    /// The id map. Page N has the ids of the numbers from 4,096 × N.
    Mapped,
    /// The users of per-user calendars.
    Calendars,
    /// The anonymous ids that belong to users. Each line has the two ids.
    Links,
}

impl IdList {
    fn collection_of(self, page: u64) -> String {
        let list = match self {
            Self::Mapped => "ids",
            Self::Calendars => "users",
            Self::Links => "links",
        };
        format!("{list}-{}", page / PAGES_A_COLLECTION)
    }
}

impl History {
    /// The pages of one collection by number. Format 1 put a Redis key's name before the number.
    fn page_extents(&self, name: &str) -> Result<Collection> {
        let stored = self.collection(name)?.unwrap_or_default().values.into_iter();
        let values = stored.map(|(key, extent)| (key.rsplit(':').next().unwrap_or_default().to_owned(), extent));
        Ok(Collection { values: values.collect() })
    }

    /// The text of each page, or `None` for one that is absent or damaged. Ascending pages take the fewest reads.
    pub fn pages(&self, list: IdList, pages: &[u64]) -> Result<Vec<Option<String>>> {
        let mut texts = Vec::with_capacity(pages.len());
        for pages in pages.chunk_by(|a, b| a / PAGES_A_COLLECTION == b / PAGES_A_COLLECTION) {
            let collection = self.page_extents(&list.collection_of(pages[0]))?;
            let extents = pages.iter().map(|page| collection.values.get(&page.to_string())).collect_vec();
            let mut values = self.values(&extents.iter().flatten().copied().collect_vec())?.into_iter();
            for extent in extents {
                let bytes = extent.and_then(|_| values.next().flatten());
                texts.push(bytes.and_then(|bytes| String::from_utf8(bytes).ok()));
            }
        }
        Ok(texts)
    }

    /// As `pages`, for pages that must all be there.
    pub fn whole_pages(&self, list: IdList, pages: &[u64]) -> Result<Vec<String>> {
        let texts: Option<_> = self.pages(list, pages)?.into_iter().collect();
        texts.ok_or_else(|| self.lost_ids())
    }

    pub fn lost_ids(&self) -> Error {
        self.unreadable("the ids of users", ". If the job has an id map in Redis, a backfill copies that again")
    }
}

impl Writer<'_> {
    /// Adds or replaces pages. A collection can be rewritten once between two commits, so give all of its pages
    /// together.
    pub fn set_pages(&mut self, list: IdList, pages: &BTreeMap<u64, String>) -> Result<()> {
        for (name, pages) in &pages.iter().chunk_by(|(page, _)| list.collection_of(**page)) {
            let (old, mut rewrite) = (self.committed().page_extents(&name)?, self.rewrite(&name));
            for (page, text) in pages {
                self.put(&mut rewrite, page.to_string(), text.as_bytes())?;
            }
            if !self.carry_over(&mut rewrite, &old)?.is_empty() {
                return Err(self.committed().lost_ids());
            }
            self.end_rewrite(rewrite)?;
        }
        Ok(())
    }
}

/// Splits ascending pages into the runs that `Writer::set_pages` must get together.
pub fn pages_by_collection(pages: std::ops::Range<u64>) -> Vec<Vec<u64>> {
    let runs = pages.chunk_by(|page| page / PAGES_A_COLLECTION);
    runs.into_iter().map(|(_, pages)| pages.collect()).collect()
}
