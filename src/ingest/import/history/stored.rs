//! Reads what history has of an input, a block of users at a time.

use std::collections::BTreeMap;

use crate::compute::Knowledge;
use crate::model::{Day, Error, Result};
use crate::store::history::{Bitmap, DayCopy, History, Reader, UserBlock, label};

/// Users of one block, by their bit in its shard, each with a number. They ascend.
pub type Entries = Vec<(u32, i64)>;

/// A user's shard and bit, and a number.
pub type Timed = (u64, u32, i64);

/// One input. If history lacks it, it holds nobody.
pub struct StoredInput {
    history: History,
    day: Option<Day>,
    reader: Option<Reader>,
}

impl StoredInput {
    pub fn open(history: &History, day: Option<Day>, input: Option<&Bitmap>) -> Result<Self> {
        // `forget` leaves this mark where it has deleted a damaged input.
        if input.is_some_and(|input| input.record.knowledge == Knowledge::Gone) {
            return Err(damaged(history, day));
        }
        let input = input.filter(|input| input.blocks.users > 0);
        let reader = input.map(|input| history.reader(input)?.ok_or_else(|| damaged(history, day))).transpose()?;
        Ok(Self { history: history.clone(), day, reader })
    }

    /// The blocks that have users, in ascending order.
    pub fn blocks(&self) -> Vec<UserBlock> {
        self.reader.as_ref().map(Reader::user_blocks).unwrap_or_default()
    }

    /// Each user of a bitmap has the number 0.
    pub fn entries(&mut self, block: UserBlock, decimals: u8) -> Result<Entries> {
        let Some(reader) = &mut self.reader else { return Ok(Vec::new()) };
        reader.entries_of(block, decimals)?.ok_or_else(|| damaged(&self.history, self.day))
    }

    /// The entries of every block, for an input that is known to be small.
    pub fn all(mut self, decimals: u8) -> Result<Vec<Timed>> {
        let mut all = Vec::new();
        for block in self.blocks() {
            all.extend(self.entries(block, decimals)?.into_iter().map(|(bit, number)| (block.shard, bit, number)));
        }
        Ok(all)
    }
}

/// Opens inputs when they are first needed, and keeps them open for the blocks that follow.
pub struct StoredInputs {
    history: History,
    open: BTreeMap<(Option<Day>, String), StoredInput>,
    /// The record that was read last. One may name thousands of inputs, so no more are kept.
    record: Option<(Option<Day>, DayCopy)>,
}

impl StoredInputs {
    pub fn new(history: &History) -> Self {
        Self { history: history.clone(), open: BTreeMap::new(), record: None }
    }

    /// Has an input hold nobody if it is damaged, and says whether it is. It reads all of it.
    pub fn drop_if_damaged(&mut self, day: Day, name: &str) -> Result<bool> {
        let is_damaged = match self.history.day(Some(day))? {
            Some(copy) => !copy.bitmaps.get(name).map_or(Ok(true), |input| is_intact(&self.history, input))?,
            None => true,
        };
        if is_damaged {
            self.open.insert((Some(day), name.into()), StoredInput::open(&self.history, Some(day), None)?);
        }
        Ok(is_damaged)
    }

    /// The names in a day's record.
    pub fn names(&mut self, day: Day) -> Result<Vec<String>> {
        let copy = self.history.day(Some(day))?.ok_or_else(|| damaged(&self.history, Some(day)))?;
        Ok(self.record.insert((Some(day), copy)).1.bitmaps.keys().cloned().collect())
    }

    pub fn input(&mut self, day: Option<Day>, name: &str) -> Result<&mut StoredInput> {
        use std::collections::btree_map::Entry::{Occupied, Vacant};

        let vacant = match self.open.entry((day, name.to_owned())) {
            Occupied(open) => return Ok(open.into_mut()),
            Vacant(vacant) => vacant,
        };
        let copy = match self.record.take() {
            Some((of, copy)) if of == day => copy,
            _ => self.history.day(day)?.ok_or_else(|| damaged(&self.history, day))?,
        };
        let input = StoredInput::open(&self.history, day, copy.bitmaps.get(name))?;
        self.record = Some((day, copy));
        Ok(vacant.insert(input))
    }
}

pub fn is_intact(history: &History, input: &Bitmap) -> Result<bool> {
    let reader = history.reader(input)?.filter(|_| input.record.knowledge != Knowledge::Gone);
    reader.map_or(Ok(false), |mut reader| reader.is_intact())
}

pub fn damaged(history: &History, day: Option<Day>) -> Error {
    match day {
        Some(_) => {
            let cure = ", or import a log of the whole day with --replace";
            history.unreadable(&format!("the bitmaps of {}", label(day)), cure)
        }
        None => history.unreadable("the undated bitmaps", ""),
    }
}
