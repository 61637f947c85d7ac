//! Stored blocks of first days, and the directory that shows when one has been lost.

use std::collections::BTreeMap;

use super::RedisRecords;
use crate::compute::StoredBlocks;
use crate::model::{BlockId, Error, Result, first_days};
use crate::results::records::{block_name, parse_block_name};
use crate::results::stored_text::damaged;
use crate::store::Write;

pub(super) const DIRECTORY: &str = "first";
const BLOCKS_A_CHECK: usize = 64;

impl RedisRecords {
    fn block_key(&self, block: BlockId) -> String {
        self.key(format_args!("{DIRECTORY}:{}", block_name(block)))
    }

    /// `None` for each block that is absent or damaged.
    fn blocks(&self, blocks: &[(BlockId, usize)]) -> Result<impl Iterator<Item = Option<Vec<u8>>>> {
        let keys: Vec<_> = blocks.iter().map(|(block, size)| (self.block_key(*block), *size)).collect();
        Ok(self.store.values(&keys)?.into_iter().map(|bytes| bytes.filter(|bytes| first_days::decode(bytes).is_some())))
    }

    pub(super) fn write_blocks(&self, blocks: Vec<(BlockId, Vec<u8>)>) -> Vec<Write> {
        let sizes = blocks.iter().map(|(block, bytes)| (block_name(*block), bytes.len().to_string())).collect();
        let values = blocks.into_iter().map(|(block, bytes)| Write::SetValue(self.block_key(block), bytes));
        values.chain([Write::SetFields(self.key(DIRECTORY), sizes)]).collect()
    }

    /// The blocks that the directory lists and that cannot be read.
    pub(super) fn unreadable_blocks(&self) -> Result<Vec<BlockId>> {
        let mut lost = Vec::new();
        for blocks in Vec::from_iter(self.list()?).chunks(BLOCKS_A_CHECK) {
            let absent = blocks.iter().zip(self.blocks(blocks)?).filter(|(_, bytes)| bytes.is_none());
            lost.extend(absent.map(|((block, _), _)| *block));
        }
        Ok(lost)
    }

    pub(in crate::results) fn write_off_blocks(&self, blocks: &[BlockId]) -> Vec<Write> {
        let names = blocks.iter().map(|block| block_name(*block)).collect();
        let values = blocks.iter().map(|block| Write::Delete(self.block_key(*block)));
        [Write::RemoveFields(self.key(DIRECTORY), names)].into_iter().chain(values).collect()
    }

    /// Going on would count old users as new.
    pub(super) fn lost_block(&self, block: Option<BlockId>) -> Error {
        let key = block.map_or_else(|| self.key(DIRECTORY), |block| self.block_key(block));
        Error::invalid(format!(
            "{key:?}, which records users' first days, was evicted, deleted or damaged. Restore it, or run once \
             with --accept-change to rebuild it from the keys that remain; users seen only in expired keys will \
             then count as new when they return"
        ))
    }
}

impl StoredBlocks for RedisRecords {
    fn list(&self) -> Result<BTreeMap<BlockId, usize>> {
        let key = self.key(DIRECTORY);
        let entry = |field: &str, size: &str| Some((parse_block_name(field)?, size.parse::<u32>().ok()? as usize));
        let fields = self.store.large_hash(&key)?;
        fields.iter().map(|(field, size)| entry(field, size).ok_or_else(|| damaged(&key, field))).collect()
    }

    fn read(&self, blocks: &[(BlockId, usize)]) -> Result<Vec<Vec<u8>>> {
        let found = blocks.iter().zip(self.blocks(blocks)?);
        found.map(|((block, _), bytes)| bytes.ok_or_else(|| self.lost_block(Some(*block)))).collect()
    }
}
