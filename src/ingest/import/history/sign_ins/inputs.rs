//! Reads and rewrites what one stored input has of a few users.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use crate::ingest::import::bitmap::Filling;
use crate::ingest::import::history::patches::write_users;
use crate::ingest::import::history::stored::{StoredInput, damaged};
use crate::model::{Day, Place, Result};
use crate::store::history::{Bitmap, Blocks, EntryKind, History, Pack, UserBlock, Writer};

/// Users, each with a number. In a bitmap the number is 0.
pub type Entries = Vec<(Place, i64)>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Bitmap,
    Entries { decimals: u8 },
}

/// What some users are to have in an input, in place of what those who leave it had.
pub struct Edit<'a> {
    pub form: Form,
    pub leaving: &'a BTreeSet<Place>,
    pub arriving: Entries,
}

impl Form {
    /// Returns `None` if the input is damaged.
    pub fn of(history: &History, input: &Bitmap) -> Result<Option<Self>> {
        Ok(match history.reader(input)? {
            Some(mut reader) if reader.has_entries => {
                reader.most_decimals()?.map(|decimals| Self::Entries { decimals })
            }
            Some(_) => Some(Self::Bitmap),
            None => None,
        })
    }

    fn decimals(self) -> u8 {
        if let Self::Entries { decimals } = self { decimals } else { 0 }
    }
}

/// What the input has of these users. Returns `None` if it is damaged.
pub fn entries_of(history: &History, input: &Bitmap, form: Form, users: &BTreeSet<Place>) -> Result<Option<Entries>> {
    let Some(mut reader) = history.reader(input)? else { return Ok(None) };
    let mut found = Vec::new();
    for (block, users) in &users.iter().chunk_by(|place| UserBlock::of(**place)) {
        let Some(entries) = reader.entries_of(block, form.decimals())? else { return Ok(None) };
        for &place in users {
            let own = &entries[entries.partition_point(|(bit, _)| *bit < place.bit)..];
            found.extend(own.iter().take_while(|(bit, _)| *bit == place.bit).map(|(_, number)| (place, *number)));
        }
    }
    Ok(Some(found))
}

impl Edit<'_> {
    /// Writes the `old` input of this day and name again, with the edit.
    pub fn write(
        mut self,
        (day, name): (Option<Day>, &str),
        old: Option<&Bitmap>,
        writer: &mut Writer,
        pack: &mut Pack,
    ) -> Result<Blocks> {
        let history = writer.committed().clone();
        self.arriving.sort_unstable();
        if let Form::Entries { decimals } = self.form {
            let reader = old.map(|old| history.reader(old)?.ok_or_else(|| damaged(&history, day))).transpose()?;
            let stored = reader.iter().flat_map(|reader| reader.entries(decimals));
            let staying = stored.filter_ok(|(place, _)| !self.leaving.contains(place));
            return writer.merge_entries(
                pack,
                EntryKind::of(name),
                decimals,
                staying,
                self.arriving.into_iter().map(Ok),
            );
        }
        let (mut stored, mut users) = (StoredInput::open(&history, day, old)?, BTreeMap::<u64, Filling>::new());
        for block @ UserBlock { shard, .. } in stored.blocks() {
            let of_shard = users.entry(shard).or_default();
            for (bit, _) in stored.entries(block, 0)? {
                if !self.leaving.contains(&Place { shard, bit }) {
                    of_shard.insert(bit);
                }
            }
        }
        for (place, _) in self.arriving {
            users.entry(place.shard).or_default().insert(place.bit);
        }
        write_users(users, writer, pack)
    }
}
