//! Lets a question start from this machine's mirror of a bucket, while the bucket is asked whether history has changed.

use std::thread::JoinHandle;

use super::History;
use super::catalog::{self, Catalog, Found, Version};
use super::objects::Objects;
use crate::model::{Error, HistorySettings, Result};

/// History as this machine saw it a short while ago. Nothing that is read from it may be shown until `confirm` has said
/// that it is still the newest.
pub struct Recalled {
    pub history: History,
    catalog_name: String,
    /// The names in the bucket's folder of catalogs.
    listing: JoinHandle<Result<Vec<String>>>,
}

impl Recalled {
    /// `None` unless the mirror has a recent catalog.
    pub(in crate::store) fn start(objects: Objects, job: &str, settings: &HistorySettings) -> Option<Self> {
        let mirror = objects.mirror.as_ref()?;
        let catalog_name = mirror.recent_catalog_name()?;
        let bytes = mirror.catalog().filter(|bytes| catalog::is_named_for(&catalog_name, bytes))?;
        let bucket = objects.clone();
        let listing = std::thread::Builder::new().spawn(move || bucket.list(catalog::FOLDER)).ok()?;

        let (catalog, version) = (Catalog::parse(&bytes, &objects, job).ok()?, Version::of(&catalog_name));
        let history = History::as_of(Found { catalog, version, names: Vec::new() }, objects, settings);
        Some(Self { history, catalog_name, listing })
    }

    /// Waits for the bucket's answer. Names are compared as well as versions, since a history that was begun again counts
    /// from the start.
    pub fn confirm(self) -> Result<bool> {
        let names = self.listing.join().map_err(|_| Error::bug("a thread panicked"))??;
        let is_newest = catalog::newest_among(&names) == self.history.version() && names.contains(&self.catalog_name);
        if let Some(mirror) = self.history.objects.mirror.as_ref().filter(|_| is_newest) {
            mirror.note_newest_catalog(&self.catalog_name);
        }
        Ok(is_newest)
    }
}
