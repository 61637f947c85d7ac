//! Writes and reads an input that has entries. It is stored as a bitmap is, in checksummed blocks with an index, but
//! each block holds the sections of its users.

use super::block::{self, PLAIN_BYTES};
use super::index::{Blocks, Index};
use super::reader::Reader;
use super::to_json;
use super::user_blocks::UserBlock;
use super::writer::{Pack, Writer};
use crate::compute::entries::{Entry, SECTION_USERS, sections, write_section};
use crate::compute::set_bits;
use crate::model::{Error, Place, Result};

const USERS_A_BLOCK: u32 = 8 * PLAIN_BYTES as u32;

/// Writes one input's entries as they come, holding no more than one block of them.
pub struct EntryWriter {
    decimals: u8,
    offset: u64,
    index: Index,
    users: u64,
    latest: Option<Place>,
    /// The entries of the latest user's section, and the sections before it in their block.
    section: Vec<Entry>,
    block: Vec<u8>,
}

impl EntryWriter {
    /// Values will be in units of the last of `decimals`. Nothing else may be added to `pack` until `finish`.
    pub fn new(pack: &Pack, decimals: u8) -> Self {
        let index = Index { has_entries: true, ..Index::default() };
        Self { decimals, offset: pack.len, index, users: 0, latest: None, section: Vec::new(), block: Vec::new() }
    }

    /// Users must ascend by shard and bit. One user may have several entries, and the times of an event ascend too.
    #[inline]
    pub fn push(&mut self, writer: &mut Writer, pack: &mut Pack, place: Place, value: i64) -> Result<()> {
        if let Some(latest) = self.latest {
            if (place.shard, place.bit) < (latest.shard, latest.bit) {
                return Err(Error::bug("entries do not ascend"));
            }
            let is_in_another = |users: u32| (place.shard, place.bit / users) != (latest.shard, latest.bit / users);
            if is_in_another(SECTION_USERS) {
                self.end_section(latest);
            }
            if is_in_another(USERS_A_BLOCK) {
                self.end_block(writer, pack, latest)?;
            }
        }
        self.users += u64::from(self.latest != Some(place));
        self.latest = Some(place);
        self.section.push(Entry { user: (place.bit % SECTION_USERS) as u16, value });
        Ok(())
    }

    pub fn finish(mut self, writer: &mut Writer, pack: &mut Pack) -> Result<Blocks> {
        if let Some(latest) = self.latest {
            self.end_section(latest);
            self.end_block(writer, pack, latest)?;
        }
        Ok(Blocks { users: self.users, offset: self.offset, index: writer.add(pack, &to_json(&self.index))? })
    }

    fn end_section(&mut self, latest: Place) {
        write_section(&mut self.block, latest.bit / SECTION_USERS, self.decimals, &self.section);
        self.section.clear();
    }

    fn end_block(&mut self, writer: &mut Writer, pack: &mut Pack, latest: Place) -> Result<()> {
        let bytes = u32::try_from(self.block.len())
            .map_err(|_| Error::invalid("history cannot hold over 4 GiB of one day's rows for half a million users"))?;
        writer.append(pack, &self.block)?;
        self.index.blocks.push((latest.shard, latest.bit / USERS_A_BLOCK, bytes, crc32fast::hash(&self.block)));
        self.block.clear();
        self.index.shards.pop_if(|(shard, _)| *shard == latest.shard);
        self.index.shards.push((latest.shard, u64::from(latest.bit / 8) + 1));
        Ok(())
    }
}

impl Writer<'_> {
    /// Writes entries that are all at hand, as `EntryWriter` takes them.
    pub fn add_entries(
        &mut self,
        pack: &mut Pack,
        decimals: u8,
        entries: impl IntoIterator<Item = (Place, i64)>,
    ) -> Result<Blocks> {
        let mut entry_writer = EntryWriter::new(pack, decimals);
        entries.into_iter().try_for_each(|(place, value)| entry_writer.push(self, pack, place, value))?;
        entry_writer.finish(self, pack)
    }
}

impl Reader {
    /// Each entry of a block, as the user's bit and a value in units of the last of `decimals`. The users of a bitmap
    /// have the value 0. Returns `None` if the block is damaged.
    pub fn entries_of(&mut self, users: UserBlock, decimals: u8) -> Result<Option<Vec<(u32, i64)>>> {
        let Some(bytes) = self.block_of(users)? else { return Ok(None) };
        let mut entries = Vec::new();
        if !self.has_entries && !bytes.is_empty() {
            let (first_bit, mut plain) = (users.first_bit(), Vec::new());
            let decoded = block::decode(&bytes, u64::from(first_bit / 8), PLAIN_BYTES, &mut plain);
            return Ok(decoded.map(|()| set_bits(&plain).map(|bit| (first_bit + bit as u32, 0)).collect()));
        }
        let mut overflows = false;
        for section in sections(&bytes) {
            let (factor, first_bit) = (section.factor_for(decimals), section.block.wrapping_mul(SECTION_USERS));
            section.for_each(|entry| match factor.and_then(|factor| entry.value.checked_mul(factor)) {
                Some(value) => entries.push((first_bit + u32::from(entry.user), value)),
                None => overflows = true,
            });
        }
        if overflows {
            return Err(Error::invalid(format!("a stored number overflows: it does not fit with {decimals} decimals")));
        }
        Ok(Some(entries))
    }
}
