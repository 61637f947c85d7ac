//! The only way to open a history for writing, so that no command can write to one without reconciling it first.

use super::reconcile::reconcile;
use super::sharing::register;
use crate::model::{Day, Result};
use crate::results::history::{HistoryHome, Site};
use crate::results::lock::Lock;

impl Site {
    /// Opens the history for writing, and erases any forgotten user whom a backup has brought back. The caller has had
    /// `lock` since before `inspect`.
    pub fn open(self, lock: &Lock, today: Day) -> Result<HistoryHome<'_>> {
        let home = self.open_as_it_is(lock, today)?;
        let history_id = home.writer().catalog.id.clone();
        register(&self.deployment, lock, history_id, self.linked_history_id())?;
        reconcile(&self.deployment, lock, &home)?;
        Ok(home)
    }
}
