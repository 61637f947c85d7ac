//! The users whom later copies leave out. Only their places are kept, and never a mapped id.

use serde::{Deserialize, Serialize};

use super::History;
use super::pack::Extent;
use super::writer::Writer;
use crate::model::{Day, Error, Input, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ForgottenUser {
    pub shard: u64,
    pub bit: u32,
    /// The day of the request. What they do after it is a new user's.
    pub through: Day,
    /// They have been active since, so the undated bitmaps hold them again.
    pub is_back: bool,
}

/// In ascending order.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Forgotten(pub Vec<ForgottenUser>);

impl Forgotten {
    pub fn add(&mut self, places: &[(u64, u32)], through: Day) {
        self.0.extend(places.iter().map(|&(shard, bit)| ForgottenUser { shard, bit, through, is_back: false }));
        self.0.sort_unstable_by_key(|user| (user.shard, user.bit, std::cmp::Reverse(user.through), user.is_back));
        self.0.dedup_by_key(|user| (user.shard, user.bit));
    }

    /// `places` ascend.
    pub fn welcome_back(&mut self, places: &[(u64, u32)]) {
        self.0.iter_mut().for_each(|user| user.is_back |= places.binary_search(&(user.shard, user.bit)).is_ok());
    }

    pub fn places(&self, test: impl Fn(&ForgottenUser) -> bool) -> Vec<(u64, u32)> {
        self.0.iter().filter(|user| test(user)).map(|user| (user.shard, user.bit)).collect()
    }

    pub fn left_out_of(&self, input: Input) -> Vec<(u64, u32)> {
        self.places(|user| input.day.map_or(!user.is_back || input == Input::EXISTING, |day| day <= user.through))
    }
}

impl History {
    /// `None` for each copy of the list that is damaged.
    fn forgotten_twins(&self) -> impl Iterator<Item = Result<Option<Forgotten>>> {
        let twins = self.catalog().forgotten.iter().flat_map(|entry| entry.packs.iter().map(move |pack| (entry, pack)));
        twins.map(|(entry, pack)| self.objects.read_json(&Extent { pack: pack.clone(), ..entry.record.clone() }))
    }

    pub fn lacks_a_forgotten_twin(&self) -> Result<bool> {
        self.forgotten_twins().try_fold(false, |lacks, twin| Ok(lacks || twin?.is_none()))
    }

    pub fn forgotten(&self) -> Result<Forgotten> {
        let Some(entry) = &self.catalog().forgotten else { return Ok(Forgotten::default()) };
        self.forgotten_twins().find_map(Result::transpose).unwrap_or_else(|| {
            Err(Error::invalid(format!(
                "both copies of the list of forgotten users in the history at {} are damaged or missing, and copying \
                 would bring them back. Restore packs/{}.0 from a backup",
                self.objects.location, entry.record.pack
            )))
        })
    }
}

impl Writer<'_> {
    /// Nothing else could rebuild the list, so it is stored twice.
    pub fn set_forgotten(&mut self, users: &Forgotten) -> Result<()> {
        let (pack, twin) = (self.pack("forgotten"), self.pack("forgotten"));
        let twin = self.close(twin, users, [])?;
        self.catalog.forgotten = Some(self.close(pack, users, [&twin.record])?);
        Ok(())
    }
}
