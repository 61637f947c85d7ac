//! Gives each user a place, which is a shard and a bit. It must be the same on every run, since first days are stored
//! by it.
//!
//! Where integer ids are dense, a user's bit is their id, as in daily bitmaps, and nothing is stored for them. Everyone
//! else is *listed*: they get the next bit of a second shard, and a line in the job's list of users. A line `:N` in
//! that list *opens* block N of the integers, which means that its users have their ids as their bits unless they were
//! listed before.

use std::collections::BTreeMap;
use std::ops::Range;

use roaring::{MultiOps, RoaringBitmap};

use super::census::{Names, User, Users};
use crate::model::{BLOCK_BYTES, BlockId, MAX_KEY_BITS, Result};
use crate::store::{USER_PAGE_BYTES, UserList};

pub const DIRECT: u64 = 0;
pub const LISTED: u64 = 1;
pub const BLOCK_USERS: u32 = 8 * BLOCK_BYTES as u32;
const DIRECT_BLOCKS: u32 = MAX_KEY_BITS as u32 / BLOCK_USERS;
/// A block stays closed if fewer than one id in this many is a user. Listing those users then takes less room than the
/// block's first days would.
const SPARSE: u64 = 8;

/// Some users' bits, in each of the two shards.
pub struct Placed([RoaringBitmap; 2]);

impl Placed {
    pub fn len(&self) -> u64 {
        self.0.iter().map(RoaringBitmap::len).sum()
    }

    /// Returns each shard that has users, with its length in bytes. Lengths are rounded up to whole blocks, so that the
    /// parts of a run agree on them even if users sign up between their scans.
    pub fn extents(&self) -> impl Iterator<Item = (u64, u64)> {
        (0..).zip(&self.0).filter_map(|(shard, bits)| Some((shard, extent(bits.max()?))))
    }

    pub fn in_block(&self, block: BlockId) -> impl DoubleEndedIterator<Item = u32> {
        self.0[block.shard as usize].range(bits_of(block.index))
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, u32)> {
        (0..).zip(&self.0).flat_map(|(shard, bits)| bits.iter().map(move |bit| (shard, bit)))
    }
}

fn extent(highest_bit: u32) -> u64 {
    u64::from(highest_bit / BLOCK_USERS + 1) * BLOCK_BYTES as u64
}

fn bits_of(block: u32) -> Range<u32> {
    block * BLOCK_USERS..(block + 1) * BLOCK_USERS
}

#[derive(Clone, Default)]
pub struct UserPlaces {
    pub names: Names,
    /// Whether every block that has users is opened, however sparse it is, so that none of its users needs listing.
    pub opens_every_block: bool,
    open_blocks: RoaringBitmap,
    /// The listed users, in order of their bits.
    listed: Vec<User>,
    bits_of_names: Vec<Option<u32>>,
    bits_of_numbers: BTreeMap<u32, u32>,
    stored_pages: usize,
}

impl UserPlaces {
    /// The places that earlier runs gave out.
    pub fn read(list: &dyn UserList) -> Result<Self> {
        // A writer lists a user before it stores their first day. Reading in the opposite order means that the list
        // covers every first day that is seen here.
        let remembered = list.list()?;
        let mut places = Self::default();
        places.catch_up(list)?;
        for block in remembered.keys() {
            match block.shard {
                DIRECT if block.index < DIRECT_BLOCKS => _ = places.open_blocks.insert(block.index),
                LISTED if 8 * block.offset() < places.listed.len() as u64 => {}
                _ => return Err(list.users_lost()),
            }
        }
        Ok(places)
    }

    fn catch_up(&mut self, list: &dyn UserList) -> Result<()> {
        list.user_pages(self.stored_pages, &mut |page| {
            self.stored_pages += 1;
            self.take_page(page)
        })
    }

    /// Applies one page of the list. Returns false if it is malformed.
    fn take_page(&mut self, page: &str) -> bool {
        let Some(lines) = page.strip_suffix('\n') else { return false };
        for line in lines.split('\n') {
            match line.strip_prefix(':').map(str::parse) {
                Some(Ok(block @ ..DIRECT_BLOCKS)) => _ = self.open_blocks.insert(block),
                Some(_) => return false,
                None => {
                    let user = self.names.user(line);
                    if self.listed_bit(user).is_some() {
                        return false;
                    }
                    self.list(user);
                }
            }
        }
        true
    }

    fn list(&mut self, user: User) {
        let bit = self.listed.len() as u32;
        self.listed.push(user);
        match user {
            User::Number(number) => _ = self.bits_of_numbers.insert(number, bit),
            User::Name(name) => {
                self.bits_of_names.resize(self.bits_of_names.len().max(name as usize + 1), None);
                self.bits_of_names[name as usize] = Some(bit);
            }
        }
    }

    fn listed_bit(&self, user: User) -> Option<u32> {
        match user {
            User::Number(number) => self.bits_of_numbers.get(&number).copied(),
            User::Name(name) => self.bits_of_names.get(name as usize).copied().flatten(),
        }
    }

    /// Returns a user's shard and bit, or `None` if they are not listed and their id cannot be a bit's offset.
    pub fn place(&self, user: User) -> Option<(u64, u32)> {
        match (self.listed_bit(user), user) {
            (Some(bit), _) => Some((LISTED, bit)),
            (None, User::Number(number)) if number / BLOCK_USERS < DIRECT_BLOCKS => Some((DIRECT, number)),
            (None, _) => None,
        }
    }

    fn has_place(&self, user: User) -> bool {
        matches!(user, User::Number(number) if self.open_blocks.contains(number / BLOCK_USERS))
            || self.listed_bit(user).is_some()
    }

    /// Gives a place to each of the `found` users who has none. The places are stored in `list`, if there is one.
    pub fn admit(&mut self, found: &[Users], list: Option<&dyn UserList>) -> Result<()> {
        let mut waiting = Users {
            numbers: found.iter().map(|users| &users.numbers).union(),
            names: found.iter().map(|users| &users.names).union(),
        };
        let has_users = |block| waiting.numbers.range_cardinality(bits_of(block)) > 0;
        let opens = |block| is_dense(&waiting.numbers, block) || self.opens_every_block && has_users(block);
        let dense: Vec<_> = (0..DIRECT_BLOCKS).filter(|block| opens(*block)).collect();
        loop {
            let closed = dense.iter().filter(|block| !self.open_blocks.contains(**block));
            let page: String = closed.map(|block| format!(":{block}\n")).collect();
            if page.is_empty() || self.add_page(&page, list)? {
                break;
            }
        }
        self.open_blocks.iter().for_each(|block| _ = waiting.numbers.remove_range(bits_of(block)));

        let (mut waiting, mut next) = (waiting.iter().peekable(), Vec::new());
        while waiting.peek().is_some() || !next.is_empty() {
            // If another writer added its page first, the users of our rejected page are tried again, except those that
            // it has placed.
            let (mut page, overtaken) = (String::new(), std::mem::take(&mut next));
            let mut users = overtaken.into_iter().chain(waiting.by_ref()).filter(|user| !self.has_place(*user));
            while page.len() < USER_PAGE_BYTES
                && let Some(user) = users.next()
            {
                self.names.write_id(user, &mut page);
                page.push('\n');
                next.push(user);
            }
            if page.is_empty() || self.add_page(&page, list)? {
                next.clear();
            }
        }
        Ok(())
    }

    /// Adds a page, and returns true. If another writer has added pages first, it reads those instead and returns
    /// false.
    fn add_page(&mut self, page: &str, list: Option<&dyn UserList>) -> Result<bool> {
        if let Some(list) = list {
            if !list.add_user_page(self.stored_pages, page)? {
                return self.catch_up(list).map(|()| false);
            }
            self.stored_pages += 1;
        }
        self.take_page(page);
        Ok(true)
    }

    /// The places of users who have been admitted.
    pub fn of(&self, mut users: Users) -> Placed {
        let moved = self.bits_of_numbers.keys().copied().filter(|number| users.numbers.contains(*number));
        let direct = &users.numbers - RoaringBitmap::from_iter(moved);
        users.numbers -= &direct;
        Placed([direct, users.iter().filter_map(|user| self.listed_bit(user)).collect()])
    }

    /// `None` for a place that nobody has.
    pub fn user(&self, shard: u64, bit: u32) -> Option<User> {
        if shard == DIRECT { Some(User::Number(bit)) } else { self.listed.get(bit as usize).copied() }
    }

    /// Returns the listed users whose ids fall within these `bytes` of an ordinary bitmap. Each comes as the offset of
    /// their id from the start of the range, and their bit in the listed users' shard.
    pub fn listed_within(&self, bytes: Range<u64>) -> impl Iterator<Item = (usize, usize)> {
        let (first, end) = (8 * bytes.start, 8 * bytes.end);
        let from_first = u32::try_from(first).into_iter().flat_map(|first| self.bits_of_numbers.range(first..));
        from_first
            .take_while(move |(id, _)| u64::from(**id) < end)
            .map(move |(id, bit)| ((u64::from(*id) - first) as usize, *bit as usize))
    }

    /// The length of the listed users' shard.
    pub fn listed_extent(&self) -> u64 {
        extent(self.listed.len().saturating_sub(1) as u32)
    }
}

/// Whether a block's ids are dense. Density is measured only up to the highest id, so that the block which new sign-ups
/// are filling is dense from the start.
fn is_dense(numbers: &RoaringBitmap, block: u32) -> bool {
    let Some(highest) = numbers.range(bits_of(block)).next_back() else { return false };
    block == 0 || SPARSE * numbers.range_cardinality(bits_of(block)) > u64::from(highest % BLOCK_USERS)
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::compute::StoredBlocks;
    use crate::model::Error;

    #[derive(Default)]
    struct Pages(Mutex<Vec<String>>);

    impl StoredBlocks for Pages {
        fn list(&self) -> Result<BTreeMap<BlockId, usize>> {
            Ok(BTreeMap::new())
        }

        fn read(&self, _: &[(BlockId, usize)]) -> Result<Vec<Vec<u8>>> {
            Ok(Vec::new())
        }
    }

    impl UserList for Pages {
        fn user_pages(&self, first: usize, visit: &mut dyn FnMut(&str) -> bool) -> Result<()> {
            self.0.lock().unwrap()[first..].iter().all(|page| visit(page)).then_some(()).ok_or(self.users_lost())
        }

        fn add_user_page(&self, page: usize, text: &str) -> Result<bool> {
            let mut pages = self.0.lock().unwrap();
            Ok((pages.len() == page).then(|| pages.push(text.into())).is_some())
        }

        fn users_lost(&self) -> Error {
            Error::invalid("lost")
        }
    }

    /// Admits the ids, and gives each one's place.
    fn admit(places: &mut UserPlaces, list: &dyn UserList, ids: &[String]) -> BTreeMap<String, (u64, u32)> {
        let mut found = [Users::default()];
        for id in ids {
            match places.names.user(id) {
                User::Number(number) => found[0].numbers.insert(number),
                User::Name(name) => found[0].names.insert(name),
            };
        }
        places.admit(&found, Some(list)).unwrap();
        let [users] = found;
        let id = |(shard, bit)| places.names.id(places.user(shard, bit).unwrap());
        let placed: BTreeMap<_, _> = places.of(users).iter().map(|place| (id(place), place)).collect();
        assert!(placed.len() == ids.len() && ids.iter().all(|id| placed.contains_key(id)));
        placed
    }

    fn ids<T: ToString>(ids: impl IntoIterator<Item = T>) -> Vec<String> {
        ids.into_iter().map(|id| id.to_string()).collect()
    }

    #[test]
    fn a_place_outlasts_a_change_in_how_dense_its_block_is() {
        let list = Pages::default();
        let night = |ids: Vec<String>| admit(&mut UserPlaces::read(&list).unwrap(), &list, &ids);
        let first = night(ids((65_536..70_000).chain([40_000])));
        assert_eq!([first["40000"], first["69999"]], [(LISTED, 0), (DIRECT, 69_999)]);
        let second = night(ids((32_768..=40_000).chain([69_999])));
        assert_eq!(
            [second["40000"], second["69999"], second["39999"]],
            [(LISTED, 0), (DIRECT, 69_999), (DIRECT, 39_999)]
        );
    }

    #[test]
    fn writers_that_race_agree_on_every_place() {
        let list = Pages::default();
        let (mut early, mut late) = (UserPlaces::read(&list).unwrap(), UserPlaces::read(&list).unwrap());
        let names = |range: Range<u32>| ids(range.map(|number| format!("user-{number:030}")));
        let early = admit(&mut early, &list, &names(1000..5000));
        let late = admit(&mut late, &list, &names(0..8000));
        assert!(early.iter().all(|(id, place)| late[id] == *place));
        assert_eq!(admit(&mut UserPlaces::read(&list).unwrap(), &list, &names(0..8000)), late);
    }

    #[test]
    fn a_damaged_page_is_refused() {
        for page in ["", "ann", "ann\nann\n", ":x\n", ":8192\n"] {
            assert!(!UserPlaces::default().take_page(page), "{page:?}");
        }
    }
}
