//! The list of forgotten users, as history stores it.

use super::History;
use super::pack::Extent;
use super::writer::Writer;
use crate::model::{Error, Result};
use crate::store::tombstone::Forgotten;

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
