//! Changes history. No object is ever replaced, so nothing rests on conditional puts.
//!
//! A writer first claims a generation above any that it can list, and then shows that it still has the lease.
//! Whoever has the lease later sees that claim, so a writer that was paused past its lease can add only
//! catalogs that lose. It deletes nothing until it has shown, after writing a catalog, that it still had the
//! lease: every later writer then starts from that catalog, and never needs what it leaves out.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use serde::Serialize;

use super::catalog::{self, Catalog, Entry, Found, Version};
use super::objects::{Objects, Puts, Upload};
use super::pack::{self, Extent, OBJECT_BYTES};
use super::{History, to_json};
use crate::model::Result;

/// With the one being filled, these are all the objects in memory.
const UPLOADS: usize = 4;
/// A pack of up to this size grows as it needs to. Room for a whole object would cost it a huge page.
const SMALL_PACK_BYTES: u64 = 256 << 10;
const CLAIM: &str = "claim";

/// The lease, as a writer needs it.
pub trait Fence: Sync {
    /// Succeeds only if the caller has had the lease without a break.
    fn confirm(&self) -> Result<()>;
}

pub struct Writer<'a> {
    pub(super) objects: Arc<Objects>,
    /// History as of this writer's last commit, or as the writer found it.
    committed: History,
    /// As it will be committed.
    pub catalog: Catalog,
    fence: &'a dyn Fence,
    version: Version,
    /// Those that were needed when this writer began, and those that it has made.
    packs: BTreeSet<String>,
    uploads: VecDeque<Upload>,
    /// The commit that is under way, or the reason why the last one failed.
    unfinished_commit: Option<Result<Puts>>,
    /// Whether `tidy` looks at every object, and not only at those that this writer has dropped.
    pub sweeps: bool,
}

/// A pack that is being written.
pub struct Pack {
    pub(super) name: String,
    pub(super) len: u64,
    unsent: Vec<u8>,
}

impl History {
    /// The caller has had the lease since before it read this catalog.
    pub fn writer(self, fence: &dyn Fence) -> Result<Writer<'_>> {
        let found = &self.found;
        let newest = found.names.iter().filter_map(|name| Version::of(name)).max().unwrap_or_default();
        let mut writer = Writer {
            objects: self.objects.clone(),
            fence,
            version: Version { generation: newest.generation + 1, commit: 0 },
            packs: found.catalog.packs(),
            uploads: VecDeque::new(),
            unfinished_commit: None,
            sweeps: found.has_leftovers(),
            catalog: found.catalog.clone(),
            committed: self.clone(),
        };
        writer.claim()?;
        fence.confirm()?;
        // Packs without a catalog are taken for damage, so a new history gets an empty one first.
        if found.version.is_none() {
            writer.commit()?;
        }
        Ok(writer)
    }
}

impl Writer<'_> {
    pub fn committed(&self) -> &History {
        &self.committed
    }

    /// History as it would be after a commit, so that what this writer has just written can be read back.
    pub fn written(&self) -> History {
        let objects = self.committed.objects.with_uploads(&self.uploads).into();
        let found = Found { catalog: self.catalog.clone(), version: self.committed.version(), names: Vec::new() };
        History { objects, found: found.into(), ..self.committed.clone() }
    }

    /// Until it is removed, the claim also tells the next writer to look for leftovers.
    pub fn claim(&self) -> Result<()> {
        self.objects.put(&Version { commit: 0, ..self.version }.name(CLAIM), Vec::new())
    }

    pub fn pack(&mut self, label: &str) -> Pack {
        self.pack_under("", label)
    }

    /// A pack that history can do without.
    pub(super) fn cached_pack(&mut self, label: &str) -> Pack {
        self.pack_under(&format!("{}/", pack::CACHE), label)
    }

    fn pack_under(&mut self, prefix: &str, label: &str) -> Pack {
        let name = format!("{prefix}{:010}/{label}-{}", self.version.generation, self.packs.len());
        self.packs.insert(name.clone());
        Pack { name, len: 0, unsent: Vec::new() }
    }

    pub(super) fn append(&mut self, pack: &mut Pack, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let (now, later) = bytes.split_at(bytes.len().min(OBJECT_BYTES as usize - pack.unsent.len()));
            // Pages that are never touched cost nothing, and growing would copy.
            if pack.len + now.len() as u64 > SMALL_PACK_BYTES {
                pack.unsent.reserve_exact(OBJECT_BYTES as usize - pack.unsent.len());
            }
            pack.unsent.extend_from_slice(now);
            (pack.len, bytes) = (pack.len + now.len() as u64, later);
            if pack.len.is_multiple_of(OBJECT_BYTES) {
                self.send(pack)?;
            }
        }
        Ok(())
    }

    pub fn add(&mut self, pack: &mut Pack, bytes: &[u8]) -> Result<Extent> {
        let extent = Extent {
            pack: pack.name.clone(),
            offset: pack.len,
            bytes: bytes.len() as u64,
            crc32: crc32fast::hash(bytes),
        };
        self.append(pack, bytes).map(|()| extent)
    }

    /// Removes the end of a pack from `offset` on, unless some of that has been stored already. Says whether it did.
    pub fn take_back(&mut self, pack: &mut Pack, offset: u64) -> bool {
        let Some(kept) = (pack.unsent.len() as u64).checked_sub(pack.len - offset) else { return false };
        pack.unsent.truncate(kept as usize);
        pack.len = offset;
        true
    }

    /// Ends a pack with a record, which may also refer to `others`.
    pub fn close<'b>(
        &mut self,
        mut pack: Pack,
        record: &impl Serialize,
        others: impl IntoIterator<Item = &'b Extent>,
    ) -> Result<Entry> {
        let record = self.add(&mut pack, &to_json(record))?;
        self.send(&mut pack)?;
        let packs = others.into_iter().map(|extent| extent.pack.clone()).chain([pack.name]).collect();
        Ok(Entry { record, packs, activity: None })
    }

    /// Starts to store the bytes that a pack has in memory. Unless they fill an object, they are its last.
    pub(super) fn send(&mut self, pack: &mut Pack) -> Result<()> {
        if !pack.unsent.is_empty() {
            self.wait_for_uploads(UPLOADS - 1)?;
            let name = pack::object_name(&pack.name, (pack.len - 1) / OBJECT_BYTES);
            self.uploads.push_back(self.objects.start_put(&name, std::mem::take(&mut pack.unsent)));
        }
        Ok(())
    }

    pub(super) fn wait_for_uploads(&mut self, left: usize) -> Result<()> {
        let done = self.uploads.len().saturating_sub(left);
        self.uploads.drain(..done).try_for_each(|upload| self.objects.finish(upload.put))
    }

    /// Once this succeeds, what the catalog names is durable, and every later writer builds on it.
    pub fn commit(&mut self) -> Result<()> {
        self.start_commit()?;
        self.finish_commit().map(drop)
    }

    /// As `commit`, but the store does its part while the caller goes on. `committed` can be read at once.
    pub fn start_commit(&mut self) -> Result<()> {
        self.finish_commit()?;
        self.version.commit += 1;
        self.catalog.drop_outdated_unions();
        let (names, bytes) = self.catalog.as_objects(self.version);
        let objects = self.objects.with_uploads(&self.uploads);
        let commit = self.objects.start_puts_after(self.uploads.drain(..).collect(), &names, bytes);
        let found = Found { catalog: self.catalog.clone(), version: Some(self.version), names: Vec::new() };
        (self.committed.objects, self.committed.found) = (objects.into(), found.into());
        self.unfinished_commit = Some(Ok(commit));
        Ok(())
    }

    /// Returns whether a commit was under way. If it fails so does every later one, which would name what it did not store.
    pub fn finish_commit(&mut self) -> Result<bool> {
        let Some(commit) = self.unfinished_commit.take() else { return Ok(false) };
        let finished = commit.and_then(|commit| self.objects.finish(commit)).and_then(|()| self.fence.confirm());
        match &finished {
            Ok(()) => self.committed.objects = self.objects.clone(),
            Err(error) => self.unfinished_commit = Some(Err(error.clone())),
        }
        finished.map(|()| true)
    }

    /// Deletes what the last commit does not need. If this fails, the claim stays and the next writer tries again.
    pub fn tidy(mut self) -> Result<()> {
        self.finish_commit()?;
        if self.version.commit == 0 {
            // Only a writer that has committed knows that no later one builds on an older catalog.
            self.catalog = self.committed.catalog().clone();
            self.commit()?;
        }
        self.wait_for_uploads(0)?;
        let (needed, own) = (self.committed.catalog().packs(), self.version);
        let generation = |name: &str| name.split_once('/').and_then(|(number, _)| number.parse::<u64>().ok());
        let is_over = |name: &str| generation(name).is_some_and(|generation| generation <= own.generation);
        let is_older = |name: &str| Version::of(name).is_some_and(|version| version < own);
        let mut names = Vec::new();
        if self.sweeps {
            self.objects.clear_unfinished_puts(pack::FOLDER, &is_over);
            self.objects.clear_unfinished_puts(catalog::FOLDER, &is_older);
            names = self.objects.list(pack::FOLDER)?;
        } else {
            for number in BTreeSet::from_iter(self.packs.difference(&needed).filter_map(|pack| generation(pack))) {
                let listed = self.objects.list(&format!("{}/{number:010}", pack::FOLDER))?;
                names.extend(listed.into_iter().map(|name| format!("{number:010}/{name}")));
            }
        }
        names.retain(|name| is_over(name) && name.rsplit_once('.').is_some_and(|(pack, _)| !needed.contains(pack)));
        self.objects.delete(names.iter().map(|name| format!("{}/{name}", pack::FOLDER)))?;

        if self.sweeps || self.packs.difference(&needed).any(|pack| pack::is_cached(pack)) {
            self.objects.clear_unfinished_puts(pack::CACHE, &is_over);
            let is_needed = |name: &String| name.rsplit_once('.').is_none_or(|(pack, _)| needed.contains(pack));
            let names = self.objects.list(pack::CACHE)?.into_iter().filter(|name| is_over(name));
            self.objects.delete(names.map(|name| format!("{}/{name}", pack::CACHE)).filter(|name| !is_needed(name)))?;
        }

        // The claim goes last, so that it stays if anything else does.
        let older = self.objects.list(catalog::FOLDER)?.into_iter().filter(|name| is_older(name));
        let (claims, catalogs): (Vec<_>, Vec<_>) = older.partition(|name| name.ends_with(CLAIM));
        for names in [catalogs, claims] {
            self.objects.delete(names.iter().map(|name| format!("{}/{name}", catalog::FOLDER)))?;
        }
        Ok(())
    }
}
