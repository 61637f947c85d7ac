//! What a job's history needs of its results.

use std::sync::Arc;

use super::meta::META;
use super::{Results, parsed};
use crate::model::{Day, Result};
use crate::store::{SummaryStore, Write};

const HISTORY_THROUGH: &str = "history_through";

impl Results {
    pub fn store(&self) -> &Arc<dyn SummaryStore> {
        &self.store
    }

    /// The same results, reached through `store`.
    pub fn through(&self, store: Arc<dyn SummaryStore>) -> Self {
        Self { store, ..self.clone() }
    }

    /// Holds only a second lease, by which the parts of a run take turns to copy.
    pub fn copying(&self) -> Self {
        Self { scope: "copying:", ..self.clone() }
    }

    pub fn meta_key(&self) -> String {
        self.key(META)
    }

    /// The newest day in history, when a run last brought all of it up to date.
    pub(super) fn history_through(&self) -> Result<Option<Day>> {
        if !self.keeps_history {
            return Ok(None);
        }
        let text = self.store.field(&[self.meta_key()], HISTORY_THROUGH)?.pop().flatten();
        parsed(&self.meta_key(), HISTORY_THROUGH, text.as_ref())
    }

    pub fn write_history_through(&self, day: Day) -> Write {
        Write::set_field(self.meta_key(), HISTORY_THROUGH, day)
    }
}
