//! Rewrites stored entries: merges two lists of them, and erases or moves some users' entries.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::entries::EntryWriter;
use super::index::Blocks;
use super::reader::Reader;
use super::writer::{Pack, Writer};
use crate::compute::entries::{SECTION_USERS, sections};
use crate::model::{Error, Place, Result};

/// A user and a number.
pub type UserEntry = (Place, i64);

/// What it means for one user to have several entries.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    /// An amount or a count. A user's entries are added up, and a sum of zero is not stored.
    Sum,
    /// The rows of an event, or what rows said of a property. Every entry is kept, in order of time.
    Occurrences,
    /// The changes of a property. Two equal entries undo each other.
    Changes,
    /// When a user signed up. The earliest is kept.
    Least,
    /// The code of a user's value in the last table of users. Only one is kept.
    Code,
}

impl EntryKind {
    /// The kind of the entries that a day's record stores under `name`.
    pub fn of(name: &str) -> Self {
        match name.split_once('.') {
            Some(("occurrences" | "observed", _)) => Self::Occurrences,
            Some(("listed", _)) => Self::Code,
            None if matches!(name, "signups" | "signup_days") => Self::Least,
            Some(("changes", _)) => Self::Changes,
            _ => Self::Sum,
        }
    }

    /// Turns all the values that one user has into those that are stored.
    fn combine(self, values: &mut Vec<i64>) -> Result<()> {
        values.sort_unstable();
        match self {
            Self::Occurrences => {}
            Self::Least | Self::Code => values.truncate(1),
            Self::Changes => {
                let counted = values.iter().copied().dedup_with_count();
                *values = counted.filter(|(count, _)| count % 2 == 1).map(|(_, code)| code).collect();
            }
            Self::Sum => {
                let sum: i128 = values.drain(..).map(i128::from).sum();
                let sum = i64::try_from(sum).map_err(|_| Error::invalid("one user's sum for a day overflows"))?;
                values.extend((sum != 0).then_some(sum));
            }
        }
        Ok(())
    }
}

/// The entries of a reader, in the order in which they were written. It holds one stored block at a time.
pub struct StoredEntries {
    reader: Reader,
    decimals: u8,
    next_block: usize,
    /// The block at hand, its shard, and where its next section starts.
    block: Vec<u8>,
    shard: u64,
    next_section: usize,
    section: std::vec::IntoIter<UserEntry>,
}

impl Reader {
    /// Reads every block, and returns the most decimals that any entry has. `None` if a block is damaged.
    pub fn most_decimals(&mut self) -> Result<Option<u8>> {
        let mut most = 0;
        let is_intact = self.for_each_block(|_, block| {
            most = sections(block).map(|section| section.decimals).fold(most, u8::max);
            Ok(())
        })?;
        Ok(is_intact.then_some(most))
    }

    /// Its entries, with values in units of the last of `decimals`. A damaged block is an error, so call `is_intact` or
    /// `most_decimals` first if there is something better to do about damage.
    pub fn entries(&self, decimals: u8) -> StoredEntries {
        let (block, section) = Default::default();
        StoredEntries { reader: self.reopen(), decimals, next_block: 0, block, shard: 0, next_section: 0, section }
    }
}

impl StoredEntries {
    /// Returns false at the end.
    fn read_section(&mut self) -> Result<bool> {
        let damaged = |reader: &Reader| Error::failed(format!("the pack {} is damaged", reader.index.pack));
        if self.next_section == self.block.len() {
            if self.next_block == self.reader.block_count() {
                return Ok(false);
            }
            let Some((shard, block)) = self.reader.block_in_order(self.next_block)? else {
                return Err(damaged(&self.reader));
            };
            (self.shard, self.block, self.next_section) = (shard, block.to_vec(), 0);
            self.next_block += 1;
        }
        let section = sections(&self.block[self.next_section..]).next().ok_or_else(|| damaged(&self.reader))?;
        self.next_section += section.bytes.len();

        let (factor, first_bit) = (section.factor_for(self.decimals), section.block.wrapping_mul(SECTION_USERS));
        let (mut entries, mut overflows) = (Vec::new(), false);
        section.for_each(|entry| match factor.and_then(|factor| entry.value.checked_mul(factor)) {
            Some(value) => entries.push((Place { shard: self.shard, bit: first_bit + u32::from(entry.user) }, value)),
            None => overflows = true,
        });
        if overflows {
            let decimals = self.decimals;
            return Err(Error::invalid(format!("a stored number overflows: it does not fit with {decimals} decimals")));
        }
        self.section = entries.into_iter();
        Ok(true)
    }
}

impl Iterator for StoredEntries {
    type Item = Result<UserEntry>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(entry) = self.section.next() {
                return Some(Ok(entry));
            }
            match self.read_section() {
                Ok(true) => {}
                Ok(false) => return None,
                Err(error) => return Some(Err(error)),
            }
        }
    }
}

impl Writer<'_> {
    /// Writes the entries of two lists as one. Each list ascends by user, with values in units of the last of `decimals`.
    pub fn merge_entries(
        &mut self,
        pack: &mut Pack,
        kind: EntryKind,
        decimals: u8,
        one: impl Iterator<Item = Result<UserEntry>>,
        other: impl Iterator<Item = Result<UserEntry>>,
    ) -> Result<Blocks> {
        // An error sorts first, so that it ends the work at once.
        let place_of = |entry: &Result<UserEntry>| entry.as_ref().ok().map(|(place, _)| *place);
        let mut merged = one.merge_by(other, |a, b| place_of(a) <= place_of(b)).peekable();
        let (mut entry_writer, mut values) = (EntryWriter::new(pack, decimals), Vec::new());
        while let Some((place, value)) = merged.next().transpose()? {
            values.push(value);
            if merged.peek().and_then(place_of) != Some(place) {
                kind.combine(&mut values)?;
                values.drain(..).try_for_each(|value| entry_writer.push(self, pack, place, value))?;
            }
        }
        entry_writer.finish(self, pack)
    }

    /// Writes a stored input again, with the entries of each user in `moves` given to another user, or erased if that
    /// is `None`. Only the entries that move are held in memory. Returns `None` if the input is damaged.
    pub fn rewrite_entries(
        &mut self,
        pack: &mut Pack,
        kind: EntryKind,
        mut reader: Reader,
        moves: &BTreeMap<Place, Option<Place>>,
    ) -> Result<Option<Blocks>> {
        let Some(decimals) = reader.most_decimals()? else { return Ok(None) };
        let mut moved = Vec::new();
        if moves.values().any(Option::is_some) {
            for entry in reader.entries(decimals) {
                let (place, value) = entry?;
                moved.extend(moves.get(&place).copied().flatten().map(|to| (to, value)));
            }
            moved.sort_unstable();
        }
        let staying = reader.entries(decimals).filter_ok(|(place, _)| !moves.contains_key(place));
        self.merge_entries(pack, kind, decimals, staying, moved.into_iter().map(Ok)).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Job;
    use crate::store::InputRecord;
    use crate::store::history::{Bitmap, DayCopy, Fence, History, Objects};

    struct NoRival;

    impl Fence for NoRival {
        fn confirm(&self) -> Result<()> {
            Ok(())
        }
    }

    fn read_back(writer: &mut Writer, pack: Pack, blocks: Blocks) -> Reader {
        let bitmap = Bitmap::new(InputRecord::of_nobody(), blocks);
        writer
            .set_day(None, pack, DayCopy { bitmaps: [("a".into(), bitmap.clone())].into(), ..DayCopy::default() })
            .unwrap();
        writer.written().reader(&bitmap).unwrap().unwrap()
    }

    #[test]
    fn moved_entries_combine_as_their_kind_says_and_erased_ones_go() {
        let job = Job::parse("name = 'a'\nsince = 2025-01-01\nhistory.url = 'h'", "".as_ref()).unwrap();
        let history = History::read(Objects::in_memory(), "a", job.history.as_ref().unwrap()).unwrap();
        let writer = &mut history.writer(&NoRival).unwrap();
        // These lie in different sections, blocks and shards, and the sections differ in their decimals.
        let [ann, bob, cy, dee] = [(0, 3), (0, 40_000), (0, 600_000), (2, 1)].map(|(shard, bit)| Place { shard, bit });
        let moves = BTreeMap::from([(dee, Some(ann)), (bob, None)]);
        for (name, of_dee, expected) in [
            ("amounts.revenue", 7, vec![(ann, 507), (cy, 250)]),
            ("rows", -500, vec![(cy, 250)]),
            ("occurrences.buy", 7, vec![(ann, 7), (ann, 500), (cy, 250)]),
            ("changes.dimensions.plan", 500, vec![(cy, 250)]),
        ] {
            let mut pack = writer.pack("test");
            let blocks = writer.add_entries(&mut pack, 2, [(ann, 500), (bob, 1), (cy, 250), (dee, of_dee)]).unwrap();
            let reader = read_back(writer, pack, blocks);
            let mut pack = writer.pack("test");
            let blocks = writer.rewrite_entries(&mut pack, EntryKind::of(name), reader, &moves).unwrap().unwrap();
            let entries: Result<Vec<_>> = read_back(writer, pack, blocks).entries(2).collect();
            assert_eq!(entries.unwrap(), expected, "{name}");
        }
    }
}
