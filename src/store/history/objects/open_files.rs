//! Keeps a folder's objects open while one reader goes over them. Opening a file for each block would take a third of the
//! time of reading it.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock};

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use rustix::process::{Resource, getrlimit};

/// This is enough for a year of days, or for five months of a billion users.
const MOST_FILES: u64 = 512;

/// How many more files this process may keep open. Most of its limit is left for connections.
static ROOM: LazyLock<AtomicUsize> = LazyLock::new(|| {
    let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
    AtomicUsize::new((limit / 4).min(MOST_FILES) as usize)
});

#[derive(Default)]
pub struct OpenFiles(RwLock<FxHashMap<String, Arc<File>>>);

impl OpenFiles {
    /// Makes Linux's table of open files large enough. Call it before any thread is started, since from then on each
    /// doubling of the table waits for several milliseconds.
    pub fn prepare() {
        _ = rustix::io::fcntl_dupfd_cloexec(io::stderr(), 2 * ROOM.load(Ordering::Relaxed) as i32 - 1);
    }

    pub fn open(&self, name: &str, path: impl FnOnce() -> PathBuf) -> io::Result<Arc<File>> {
        if let Some(file) = self.0.read().get(name) {
            return Ok(file.clone());
        }
        let file = Arc::new(File::open(path())?);
        let has_room = ROOM.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |room| room.checked_sub(1)).is_ok();
        if has_room && self.0.write().insert(name.into(), file.clone()).is_some() {
            // Another thread has opened it at the same time.
            ROOM.fetch_add(1, Ordering::Relaxed);
        }
        Ok(file)
    }

    pub fn close_all(&self) {
        let closed = std::mem::take(&mut *self.0.write()).len();
        ROOM.fetch_add(closed, Ordering::Relaxed);
    }
}

impl Drop for OpenFiles {
    fn drop(&mut self) {
        self.close_all();
    }
}
