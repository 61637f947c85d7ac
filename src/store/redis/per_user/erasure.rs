//! Finds forgotten users in the list of calendars' users, and takes their names out of it.

use std::collections::BTreeMap;

use super::census::{Names, User};
use super::places::{DIRECT, LISTED, UserPlaces};
use crate::model::Result;
use crate::store::UserList;
use crate::store::erased::{erased_id, is_erased};
use crate::store::tombstone::{Forgotten, Tombstone};

/// The list of the users whose id is not their bit.
pub struct ListedUsers<'a>(pub &'a dyn UserList);

impl ListedUsers<'_> {
    /// Whether this is the place of a listed user, which means something only together with one history's list.
    pub fn is_listed(place: (u64, u32)) -> bool {
        place.0 == LISTED
    }

    /// Whether an id is a name. A number stays in the list, as it stays a bit's offset in other jobs.
    pub fn is_name(id: &str) -> bool {
        matches!(Names::default().user(id), User::Name(_))
    }

    /// Where a bitmap over all users has this id.
    pub fn direct_place(id: &str) -> Option<(u64, u32)> {
        match Names::default().user(id) {
            User::Number(number) => Some((DIRECT, number)),
            User::Name(_) => None,
        }
    }

    /// The place of each id, or `None` for a name that is not listed.
    pub fn places(&self, ids: &[String]) -> Result<Vec<Option<(u64, u32)>>> {
        let mut known = UserPlaces::read(self.0)?;
        let place = |id: &String| {
            let user = known.names.user(id);
            known.place(user)
        };
        Ok(ids.iter().map(place).collect())
    }

    /// A tombstone for each place at which a forgotten id is listed.
    pub fn find_forgotten(&self, forgotten: &Forgotten) -> Result<Forgotten> {
        let (by_id, mut found) = (forgotten.by_id(), Forgotten::default());
        if !by_id.is_empty() {
            self.rewrite(|bit, id| {
                for user in by_id.of(id.as_bytes()) {
                    found.add(Tombstone { is_back: false, ..user.clone() }.at(Some((LISTED, bit))));
                }
                None
            })?;
        }
        Ok(found)
    }

    /// The pages that hold the name of a forgotten user who is not back, by number and without those names.
    pub fn pages_without(&self, forgotten: &Forgotten) -> Result<BTreeMap<u64, String>> {
        let places = forgotten.places(|user| !user.is_back);
        if !places.iter().copied().any(Self::is_listed) {
            return Ok(BTreeMap::new());
        }
        self.rewrite(|bit, id| {
            let is_forgotten = places.binary_search(&(LISTED, bit)).is_ok();
            (is_forgotten && Self::is_name(id)).then(|| erased_id(bit.into()))
        })
    }

    /// Shows `replace` each listed id with its bit, and returns the pages in which it replaced any.
    fn rewrite(&self, mut replace: impl FnMut(u32, &str) -> Option<String>) -> Result<BTreeMap<u64, String>> {
        let (mut changed, mut page_number, mut bit) = (BTreeMap::new(), 0, 0);
        self.0.user_pages(0, &mut |page| {
            let mut text = String::with_capacity(page.len());
            for line in page.split_terminator('\n') {
                // A line that starts with a colon opens a block, and takes no bit.
                let is_user = !line.starts_with(':');
                let replacement = (is_user && !is_erased(line)).then(|| replace(bit, line)).flatten();
                text.extend([replacement.as_deref().unwrap_or(line), "\n"]);
                bit += u32::from(is_user);
            }
            changed.extend((text != page).then_some((page_number, text)));
            page_number += 1;
            true
        })?;
        Ok(changed)
    }
}
