//! Stored blocks of first days, and the directory that shows when one has been lost.

use std::collections::BTreeMap;

use super::{Results, damaged};
use crate::compute::StoredBlocks;
use crate::model::{BlockId, Error, Result, first_days};
use crate::store::Write;

pub(super) const DIRECTORY: &str = "first";
const BLOCKS_A_CHECK: usize = 64;

fn name(block: BlockId) -> String {
    format!("{}:{}", block.shard, block.index)
}

impl Results {
    pub fn directory_key(&self) -> String {
        self.key(DIRECTORY)
    }

    pub fn block_key(&self, block: BlockId) -> String {
        self.key(format_args!("{DIRECTORY}:{}", name(block)))
    }

    /// `None` for each block that is absent or damaged.
    fn blocks(&self, blocks: &[(BlockId, usize)]) -> Result<impl Iterator<Item = Option<Vec<u8>>>> {
        let keys: Vec<_> = blocks.iter().map(|(block, size)| (self.block_key(*block), *size)).collect();
        Ok(self.store.values(&keys)?.into_iter().map(|bytes| bytes.filter(|bytes| first_days::decode(bytes).is_some())))
    }

    pub fn write_blocks(&self, blocks: Vec<(BlockId, Vec<u8>)>) -> Vec<Write> {
        let sizes = blocks.iter().map(|(block, bytes)| (name(*block), bytes.len().to_string())).collect();
        let values = blocks.into_iter().map(|(block, bytes)| Write::SetValue(self.block_key(block), bytes));
        values.chain([Write::SetFields(self.key(DIRECTORY), sizes)]).collect()
    }

    /// What strikes the lost blocks from the directory, if there are any.
    pub fn write_off_lost_blocks(&self) -> Result<Option<Write>> {
        let mut lost = Vec::new();
        for blocks in Vec::from_iter(self.list()?).chunks(BLOCKS_A_CHECK) {
            let absent = blocks.iter().zip(self.blocks(blocks)?).filter(|(_, bytes)| bytes.is_none());
            lost.extend(absent.map(|((block, _), _)| name(*block)));
        }
        Ok((!lost.is_empty()).then(|| Write::RemoveFields(self.key(DIRECTORY), lost)))
    }

    /// Going on would count old users as new.
    pub fn first_days_lost(&self, block: Option<BlockId>) -> Error {
        let key = block.map_or_else(|| self.key(DIRECTORY), |block| self.block_key(block));
        Error::invalid(format!(
            "{key:?}, which records users' first days, was evicted, deleted or damaged. Restore it, or run once \
             with --accept-change to rebuild it from the keys that remain; users seen only in expired keys will \
             then count as new when they return"
        ))
    }
}

impl StoredBlocks for Results {
    fn list(&self) -> Result<BTreeMap<BlockId, usize>> {
        let key = self.key(DIRECTORY);
        let entry = |field: &str, size: &str| {
            let (shard, index) = field.split_once(':')?;
            // A string holds at most 2^32 bits, which is 2^17 blocks.
            let index = index.parse().ok().filter(|index| *index < 1 << 20)?;
            Some((BlockId { shard: shard.parse().ok()?, index }, size.parse::<u32>().ok()? as usize))
        };
        let fields = self.store.large_hash(&key)?;
        fields.iter().map(|(field, size)| entry(field, size).ok_or_else(|| damaged(&key, field))).collect()
    }

    fn read(&self, blocks: &[(BlockId, usize)]) -> Result<Vec<Vec<u8>>> {
        let found = blocks.iter().zip(self.blocks(blocks)?);
        found.map(|((block, _), bytes)| bytes.ok_or_else(|| self.first_days_lost(Some(*block)))).collect()
    }
}
