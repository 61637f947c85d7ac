//! Finds out whether history can be written, without changing it.

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::Objects;
use crate::model::{Error, Result};

/// The name is always the same, so a probe removes whatever one that was killed left behind.
const PROBE: &str = "write-probe";

impl Objects {
    /// Succeeds if objects can be written and deleted. It leaves nothing behind, and creates no folder.
    pub fn probe_write(&self) -> Result<()> {
        let Some(root) = self.folder() else { return self.probe_bucket() };
        let folders = folders_written(root).map_err(|error| self.failure("list", error))?;
        folders.iter().try_for_each(|folder| {
            probe_folder(folder).map_err(|error| {
                let message = format!("cannot write the history at {}", self.location);
                let cause = format!("{}: {error}", folder.display());
                match error.kind() {
                    ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem => Error::invalid(message),
                    _ => Error::failed(message),
                }
                .because(cause)
            })
        })
    }

    fn probe_bucket(&self) -> Result<()> {
        // S3 checks the right to delete even where there is no object. Asking first means that nothing is written
        // which could not be removed again.
        self.delete([PROBE.to_owned()])?;
        let written = self.put(PROBE, Vec::new());
        // A write whose reply was lost may have happened all the same.
        let deleted = self.delete([PROBE.to_owned()]);
        written.and(deleted)
    }
}

/// The history's folder and those directly in it, which a run by another user may have come to own. For a history that
/// does not exist yet, it is the folder in which a run would start creating it.
fn folders_written(root: &Path) -> io::Result<Vec<PathBuf>> {
    let root = std::path::absolute(root)?;
    if !root.try_exists()? {
        return Ok(root.ancestors().find(|folder| folder.exists()).map(Path::to_owned).into_iter().collect());
    }
    let mut folders = vec![root.clone()];
    for entry in root.read_dir()? {
        let entry = entry?;
        // A volume has folders of its own at its top, such as `.snapshot`.
        let is_the_volumes =
            entry.file_name() == "lost+found" || entry.file_name().as_encoded_bytes().starts_with(b".");
        if entry.path().is_dir() && !is_the_volumes {
            folders.push(entry.path());
        }
    }
    Ok(folders)
}

/// Creating a file and deleting one take the same rights. This file has no name, so even a kill leaves no trace of it.
fn probe_folder(folder: &Path) -> io::Result<()> {
    tempfile::tempfile_in(folder)?.write_all(PROBE.as_bytes())
}
