//! Makes a command's calls to its stores fail, from any one of them on.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::{self, BoxStream};
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, PutMultipartOptions,
    PutOptions, PutPayload, PutResult,
};

use crate::model::{Error, Result};
use crate::store::{Fields, KeyRange, Keyspace, SummaryStore, Transaction};

pub const MESSAGE: &str = "a simulated outage";

/// Numbers the calls to all of a command's stores together. Some come from threads side by side, so the call that has a
/// given number can differ a little between two runs of one seed.
#[derive(Debug, Clone, Default)]
pub struct Outage {
    calls: Arc<AtomicU64>,
    failing: Range<u64>,
}

impl Outage {
    /// To its stores, a process that is killed looks just like one whose every later call fails.
    pub fn killing_at(call: u64) -> Self {
        Self { failing: call..u64::MAX, ..Self::default() }
    }

    pub fn failing_only(call: u64) -> Self {
        Self { failing: call..call + 1, ..Self::default() }
    }

    pub fn calls(&self) -> u64 {
        self.calls.load(Ordering::Relaxed)
    }

    pub fn has_struck(&self) -> bool {
        !self.failing.is_empty() && self.calls() > self.failing.start
    }

    fn check(&self) -> Result<()> {
        match self.failing.contains(&self.calls.fetch_add(1, Ordering::Relaxed)) {
            true => Err(Error::failed(MESSAGE)),
            false => Ok(()),
        }
    }

    fn check_object(&self) -> object_store::Result<()> {
        self.check().map_err(|error| object_store::Error::Generic { store: "memory", source: error.into() })
    }
}

#[derive(Debug, derive_more::Display)]
#[display("a store that may fail")]
pub struct Unreliable<Store> {
    pub store: Store,
    pub outage: Outage,
}

impl<Store: Keyspace> Keyspace for Unreliable<Store> {
    fn scan(&mut self, glob: &str, visit: &mut dyn FnMut(&str)) -> Result<()> {
        self.outage.check()?;
        self.store.scan(glob, visit)
    }

    fn lengths(&mut self, keys: &[String]) -> Result<Vec<Option<u64>>> {
        self.outage.check()?;
        self.store.lengths(keys)
    }

    fn ranges(&mut self, ranges: &[KeyRange]) -> Result<Vec<Vec<u8>>> {
        self.outage.check()?;
        self.store.ranges(ranges)
    }

    fn times_to_live(&mut self, keys: &[String]) -> Result<Vec<Option<Duration>>> {
        self.outage.check()?;
        self.store.times_to_live(keys)
    }

    fn digests(&mut self, keys: &[(String, u64)]) -> Result<Option<Vec<u64>>> {
        self.outage.check()?;
        self.store.digests(keys)
    }
}

impl<Store: SummaryStore> SummaryStore for Unreliable<Arc<Store>> {
    fn hashes(&self, keys: &[String]) -> Result<Vec<Fields>> {
        self.outage.check()?;
        self.store.hashes(keys)
    }

    fn large_hash(&self, key: &str) -> Result<Fields> {
        self.outage.check()?;
        self.store.large_hash(key)
    }

    fn field(&self, keys: &[String], field: &str) -> Result<Vec<Option<String>>> {
        self.outage.check()?;
        self.store.field(keys, field)
    }

    fn values(&self, keys: &[(String, usize)]) -> Result<Vec<Option<Vec<u8>>>> {
        self.outage.check()?;
        self.store.values(keys)
    }

    /// Each transaction counts as a call, so that a pipeline can be cut anywhere.
    fn apply(&self, transactions: &[Transaction]) -> Result<bool> {
        let mut have_all_held = true;
        for transaction in transactions {
            self.outage.check()?;
            have_all_held &= self.store.apply(std::slice::from_ref(transaction))?;
        }
        Ok(have_all_held)
    }
}

#[async_trait]
impl<Store: ObjectStore> ObjectStore for Unreliable<Arc<Store>> {
    async fn put_opts(&self, path: &Path, payload: PutPayload, options: PutOptions) -> object_store::Result<PutResult> {
        self.outage.check_object()?;
        self.store.put_opts(path, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        path: &Path,
        options: PutMultipartOptions,
    ) -> object_store::Result<Box<dyn MultipartUpload>> {
        self.outage.check_object()?;
        self.store.put_multipart_opts(path, options).await
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> object_store::Result<GetResult> {
        self.outage.check_object()?;
        self.store.get_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, object_store::Result<Path>>,
    ) -> BoxStream<'static, object_store::Result<Path>> {
        let outage = self.outage.clone();
        self.store.delete_stream(paths.map(move |path| outage.check_object().and(path)).boxed())
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, object_store::Result<ObjectMeta>> {
        match self.outage.check_object() {
            Ok(()) => self.store.list(prefix),
            Err(error) => stream::iter([Err(error)]).boxed(),
        }
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> object_store::Result<ListResult> {
        self.outage.check_object()?;
        self.store.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> object_store::Result<()> {
        self.outage.check_object()?;
        self.store.copy_opts(from, to, options).await
    }
}
