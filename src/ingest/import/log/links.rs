//! Works out which anonymous ids belong to which users.
//!
//! A row may have several ids, of which the first column's is the *signed-in* one. Each later id belongs to the first
//! signed-in id that it is seen with. Failing that, it belongs to its *companion*: the id that stood first in the
//! earliest row that had it second.

use std::sync::Arc;

use super::time::Moment;
use crate::ingest::import::roster::IndexedRoster;
use crate::model::{Day, Result};
use crate::store::history::Link;

/// No export has more ids than this in a row, so a longer chain of companions is a circle.
const LONGEST_CHAIN: usize = 4;

type VisitLinks = dyn Fn(&mut dyn FnMut(Link<&str>)) -> Result<()> + Send + Sync;

/// Shows a function each link that a job's earlier imports have stored.
#[derive(Clone, derive_more::Debug)]
#[debug("EarlierLinks")]
pub struct EarlierLinks(pub Arc<VisitLinks>);

/// A link that a job's earlier imports did not have, with the day of the row that made it.
pub type NewLink = (Day, Link<String>);

/// An id that another was seen with.
#[derive(Debug, Clone, Copy)]
struct Sighting {
    /// This is `None` for a link of an earlier import, which no row can displace.
    moment: Option<Moment>,
    id: u32,
}

#[derive(Debug, Clone, Copy, Default)]
struct Known {
    owner: Option<Sighting>,
    companion: Option<Sighting>,
    /// Whether some other id belongs to this one as its signed-in id.
    is_an_owner: bool,
}

#[derive(Default)]
pub struct Links {
    ids: IndexedRoster,
    /// There is one for each of `ids`.
    known: Vec<Known>,
}

impl Links {
    #[inline]
    fn number(&mut self, id: &[u8]) -> u32 {
        let number = self.ids.number_one(id);
        self.known.resize(self.ids.len() as usize, Known::default());
        number
    }

    /// Notes an id that stands first in a row with no signed-in id, since an earlier import may know whose it is.
    #[inline]
    pub fn note_visitor(&mut self, id: &[u8]) {
        self.number(id);
    }

    /// Notes a row in which `first` is the first id that is filled, and `later` is another.
    #[inline]
    pub fn note(&mut self, later: &[u8], first: &[u8], is_signed_in: bool, moment: Option<Moment>) {
        let at = self.number(later) as usize;
        let known = self.known[at];
        // Of two rows with the same time the smaller id wins, so that the order of the rows does not matter.
        let is_earlier = |than: Sighting| match moment.cmp(&than.moment) {
            std::cmp::Ordering::Equal => moment.is_some() && first < self.ids.id(than.id),
            order => order.is_lt(),
        };
        if if is_signed_in { known.owner } else { known.companion }.is_none_or(is_earlier) {
            let sighting = Some(Sighting { moment, id: self.number(first) });
            let known = &mut self.known[at];
            *(if is_signed_in { &mut known.owner } else { &mut known.companion }) = sighting;
        }
    }

    /// Takes in what earlier imports knew of this log's ids, and follows each id's links to their end.
    pub fn settle(mut self, earlier: Option<&EarlierLinks>) -> Result<People> {
        if let Some(EarlierLinks(visit)) = earlier.filter(|_| self.ids.len() > 0) {
            // A stored companion may have been given an owner by a later link, which takes another pass to find.
            for _ in 0..LONGEST_CHAIN {
                let mut has_new_companion = false;
                visit(&mut |link| {
                    if self.ids.find(link.visitor.as_bytes()).is_some() {
                        has_new_companion |= !link.is_signed_in && self.ids.find(link.user.as_bytes()).is_none();
                        self.note(link.visitor.as_bytes(), link.user.as_bytes(), link.is_signed_in, None);
                    }
                    if let Some(user) = self.ids.find(link.user.as_bytes()).filter(|_| link.is_signed_in) {
                        self.known[user as usize].is_an_owner = true;
                    }
                })?;
                if !has_new_companion {
                    break;
                }
            }
        }
        let mut inherited = Vec::new();
        for at in 0..self.known.len() {
            let Known { owner: Some(owner), companion, .. } = self.known[at] else { continue };
            self.known[owner.id as usize].is_an_owner = true;
            // Amplitude gives a new device an id of its own until someone signs in there. That id is theirs too.
            if let Some(companion) = companion.filter(|companion| companion.id != owner.id) {
                inherited.push((companion.id, Sighting { moment: owner.moment.max(companion.moment), ..owner }));
            }
        }
        inherited.sort_by_key(|(_, owner)| (owner.moment, self.ids.id(owner.id)));
        for (companion, owner) in inherited {
            self.known[companion as usize].owner.get_or_insert(owner);
        }
        Ok(People(self))
    }
}

/// The links of a whole log.
pub struct People(Links);

impl People {
    /// Whose an id is, if it stands first in a row with no signed-in id. Returns `None` if it is nobody else's.
    #[inline]
    pub fn user_of(&self, visitor: &[u8]) -> Option<&[u8]> {
        let (user, _) = self.follow(self.0.ids.find(visitor)?)?;
        Some(self.0.ids.id(user.id))
    }

    /// The last link in the chain from an id, and whether it leads to a signed-in id.
    fn follow(&self, start: u32) -> Option<(Sighting, bool)> {
        let (mut at, mut last) = (start, None);
        for _ in 0..LONGEST_CHAIN {
            match self.0.known[at as usize] {
                Known { owner: Some(owner), .. } => return (owner.id != start).then_some((owner, true)),
                Known { companion: Some(companion), .. } => (at, last) = (companion.id, Some((companion, false))),
                _ => return last,
            }
        }
        None
    }

    pub fn new_links(&self) -> impl Iterator<Item = NewLink> {
        let text = |id: u32| String::from_utf8_lossy(self.0.ids.id(id)).into_owned();
        // An id that is also somebody's signed-in id is a person of their own, whose history must stay theirs.
        let visitors = (0..self.0.ids.len()).filter(|id| !self.0.known[*id as usize].is_an_owner);
        visitors.filter_map(move |visitor| {
            let (user, is_signed_in) = self.follow(visitor)?;
            Some((user.moment?.day(), Link { visitor: text(visitor), user: text(user.id), is_signed_in }))
        })
    }
}
