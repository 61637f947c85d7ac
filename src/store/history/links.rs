//! The list of anonymous ids that imports have found to be some user's. It is stored in pages, as the ids are.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::History;
use super::pages::{IdList, pages_by_collection};
use super::writer::Writer;
use crate::model::Result;

const LINKS_A_PAGE: usize = 4096;
/// This ends the line of a link that leads to another anonymous id.
const ANONYMOUS: &str = "\tanonymous";

/// Says that the rows of `visitor` are those of `user`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Link<Text> {
    pub visitor: Text,
    pub user: Text,
    /// This is false if `user` is only a better anonymous id, which may yet be linked to a signed-in one.
    pub is_signed_in: bool,
}

impl<'a> Link<&'a str> {
    /// No id holds a tab.
    fn of_line(line: &'a str) -> Option<Self> {
        let ids = line.strip_suffix(ANONYMOUS).filter(|ids| ids.contains('\t'));
        let (visitor, user) = ids.unwrap_or(line).split_once('\t')?;
        Some(Self { visitor, user, is_signed_in: ids.is_none() })
    }
}

impl Link<String> {
    fn line(&self) -> String {
        format!("{}\t{}{}\n", self.visitor, self.user, if self.is_signed_in { "" } else { ANONYMOUS })
    }
}

impl History {
    /// Shows `visit` every link, oldest first.
    pub fn visit_links(&self, visit: &mut dyn FnMut(Link<&str>)) -> Result<()> {
        for pages in pages_by_collection(0..self.catalog().link_pages) {
            for text in self.whole_pages(IdList::Links, &pages)? {
                text.lines().filter_map(Link::of_line).for_each(&mut *visit);
            }
        }
        Ok(())
    }
}

impl Writer<'_> {
    /// This and `remove_links` may be called once in all between two commits.
    pub fn add_links(&mut self, links: &[Link<String>]) -> Result<()> {
        if links.is_empty() {
            return Ok(());
        }
        let history = self.committed();
        let (first_page, mut last_text) = match history.catalog().link_pages.checked_sub(1) {
            Some(last) => (last, history.whole_pages(IdList::Links, &[last])?.concat()),
            None => (0, String::new()),
        };
        let room = LINKS_A_PAGE.saturating_sub(last_text.lines().count());
        let (on_last_page, others) = links.split_at(room.min(links.len()));
        last_text.extend(on_last_page.iter().map(Link::line));
        let new_texts = others.chunks(LINKS_A_PAGE).map(|links| links.iter().map(Link::line).collect());
        let pages: BTreeMap<_, _> = (first_page..).zip([last_text].into_iter().chain(new_texts)).collect();
        self.catalog.link_pages = first_page + pages.len() as u64;
        self.set_pages(IdList::Links, &pages)
    }

    pub fn remove_links(&mut self, is_removed: impl Fn(Link<&str>) -> bool) -> Result<()> {
        for pages in pages_by_collection(0..self.committed().catalog().link_pages) {
            let mut changed = BTreeMap::new();
            for (page, text) in pages.iter().zip(self.committed().whole_pages(IdList::Links, &pages)?) {
                let is_kept =
                    |line: &&str| Link::of_line(line.trim_end_matches('\n')).is_some_and(|it| !is_removed(it));
                let kept = text.split_inclusive('\n').filter(is_kept).join("");
                if kept != text {
                    changed.insert(*page, kept);
                }
            }
            self.set_pages(IdList::Links, &changed)?;
        }
        Ok(())
    }
}
