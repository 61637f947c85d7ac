//! A cache on this machine of what questions have read from a bucket.
//!
//! Each pack is a sparse file, which has the ranges that have been read at their own offsets. Nothing records which
//! those are. Every reader checks a checksum anyway, and a range that is absent, half written or damaged fails it, and
//! is then read from the bucket. So any file can be deleted at any time, and no failure here is an error.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use itertools::Itertools;
use parking_lot::RwLock;
use xxhash_rust::xxh3::xxh3_64;

use crate::model::{Error, Location, Result};

const CATALOG: &str = "catalog.json";
/// This has the catalog's name in the bucket, and is touched each time that the bucket lists it as its newest.
const CATALOG_NAME: &str = "catalog.name";
/// History changes about once a night, so a catalog that was the newest this recently nearly always still is.
const RECENT: Duration = Duration::from_secs(600);
/// The unit of a file's size on disk, as `stat` gives it.
const STAT_BLOCK_BYTES: u64 = 512;
/// A range may begin and end in the middle of a page of the disk.
const PAGE_BYTES: u64 = 4096;

pub struct Mirror {
    folder: PathBuf,
    most_bytes: u64,
    used_bytes: AtomicU64,
    /// The packs that it may keep.
    packs: RwLock<BTreeSet<String>>,
}

impl Mirror {
    /// `None` for a history in a folder, and on a machine that has no place for a cache.
    pub(super) fn of(location: &Location, most_bytes: u64) -> Option<Self> {
        let folder = folder_for(location).filter(|_| most_bytes > 0)?;
        DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
        Some(Self { folder, most_bytes, used_bytes: 0.into(), packs: RwLock::default() })
    }

    /// Deletes what this machine has of a history.
    pub fn delete(location: &Location) -> Result<()> {
        let Some(folder) = folder_for(location).filter(|folder| folder.exists()) else { return Ok(()) };
        fs::remove_dir_all(&folder).or_else(|error| match error.kind() {
            ErrorKind::NotFound => Ok(()),
            _ => Err(Error::failed(format!("cannot delete the cache at {}", folder.display())).because(error)),
        })
    }

    /// Deletes every other pack, which is how a changed day or a forgotten user leaves the mirror. If what remains
    /// nearly fills it, the files that were written first go too, to make room for today's questions.
    pub fn keep_only(&self, packs: BTreeSet<String>) {
        let names: BTreeSet<_> =
            packs.iter().map(String::as_str).chain([CATALOG, CATALOG_NAME]).map(|it| self.path(it)).collect();
        let files = self.folder.read_dir().into_iter().flatten().flatten();
        let files = files.filter_map(|file| Some((file.path(), file.metadata().ok()?)));
        let mut used_bytes = 0;
        for (path, metadata) in files.sorted_by_key(|(_, metadata)| metadata.modified().ok()).rev() {
            let bytes = metadata.blocks() * STAT_BLOCK_BYTES;
            if names.contains(&path) && used_bytes + bytes <= self.most_bytes - self.most_bytes / 8 {
                used_bytes += bytes;
            } else {
                _ = fs::remove_file(path);
            }
        }
        self.used_bytes.store(used_bytes, Ordering::Relaxed);
        *self.packs.write() = packs;
    }

    pub(super) fn takes(&self, pack: &str) -> bool {
        self.packs.read().contains(pack)
    }

    pub(super) fn path(&self, pack: &str) -> PathBuf {
        self.folder.join(pack.replace('/', "+"))
    }

    pub fn write(&self, pack: &str, offset: u64, bytes: &[u8]) {
        let size = bytes.len() as u64 + 2 * PAGE_BYTES;
        if self.used_bytes.fetch_add(size, Ordering::Relaxed) + size <= self.most_bytes {
            let file = File::options().write(true).create(true).truncate(false).open(self.path(pack));
            _ = file.and_then(|file| file.write_all_at(bytes, offset));
        }
    }

    /// The catalog that was read last. The caller must check that it is the one wanted.
    pub fn catalog(&self) -> Option<Vec<u8>> {
        fs::read(self.path(CATALOG)).ok()
    }

    pub fn set_catalog(&self, bytes: &[u8]) {
        _ = fs::write(self.path(CATALOG), bytes);
    }

    /// The name of the catalog that was the newest a short while ago. The caller must check that it still is.
    pub fn recent_catalog_name(&self) -> Option<String> {
        let age = fs::metadata(self.path(CATALOG_NAME)).ok()?.modified().ok()?.elapsed().ok()?;
        fs::read_to_string(self.path(CATALOG_NAME)).ok().filter(|_| age < RECENT)
    }

    pub fn note_newest_catalog(&self, name: &str) {
        // Rewriting a file makes some file systems wait for the disk, and touching it does not.
        let path = self.path(CATALOG_NAME);
        _ = match fs::read(&path).is_ok_and(|known| known == name.as_bytes()) {
            true => File::open(path).and_then(|file| file.set_modified(SystemTime::now())),
            false => fs::write(path, name),
        };
    }
}

fn folder_for(location: &Location) -> Option<PathBuf> {
    let chosen = std::env::var_os("BITCOHORT_CACHE_DIR").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let root = chosen.or_else(|| Some(dirs::cache_dir()?.join("bitcohort")))?;
    let name = format!("{:016x}", xxh3_64(location.to_string().as_bytes()));
    matches!(location, Location::S3 { .. }).then(|| root.join(name))
}
