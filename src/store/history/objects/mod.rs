//! A folder or a bucket, behind blocking calls.

mod mirror;
mod open_files;
mod probe;
mod s3;

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::try_join_all;
use futures_util::{FutureExt, StreamExt, TryStreamExt, stream};
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, PutPayload};
use rayon::{ThreadPool, ThreadPoolBuilder};
use rustix::buffer::spare_capacity;
use tokio::runtime::{Handle, Runtime};
use tokio::task::JoinHandle;

pub use self::mirror::Mirror;
pub use self::open_files::OpenFiles;
use self::s3::despite_timeouts;
use crate::compute::Tuning;
use crate::model::{Error, Kind, Location, Result, Stop};

/// The folder of the packs that are stored only for speed. Their names begin with it.
pub const CACHE: &str = "cache";
/// Requests to a bucket that are under way at once.
const REQUESTS: usize = 16;
const STOP_POLL: Duration = Duration::from_millis(50);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().expect("threads can be started")
});

/// These mostly wait, so there are more of them than cores.
static WAITERS: LazyLock<ThreadPool> =
    LazyLock::new(|| ThreadPoolBuilder::new().num_threads(REQUESTS).build().expect("threads can be started"));

/// Whether a pack, or one of its objects, is stored only for speed.
pub fn is_cached(name: &str) -> bool {
    name.starts_with(CACHE)
}

/// One or more puts that are under way.
pub struct Puts(JoinHandle<object_store::Result<()>>);

/// An object that is being put, and can be read from memory meanwhile.
pub struct Upload {
    name: String,
    bytes: Bytes,
    pub put: Puts,
}

#[derive(Clone)]
pub struct Objects {
    store: Arc<dyn ObjectStore>,
    /// The same place, for objects that need not outlast a power cut.
    cache_store: Arc<dyn ObjectStore>,
    prefix: Path,
    pub location: Location,
    /// Whether `location` only names it in messages.
    is_in_memory: bool,
    /// How long a failing request is tried again.
    retry: Duration,
    stop: Stop,
    pub(super) mirror: Option<Arc<Mirror>>,
    /// Only a reader that lasts for one count has these, so that a file which is put back from a backup is soon seen.
    pub(super) open_files: Option<Arc<OpenFiles>>,
    /// The objects that may not have arrived yet, which are read from here.
    being_put: Option<Arc<HashMap<String, Bytes>>>,
}

impl Objects {
    /// A folder that does not exist reads as empty, unless it is to be written.
    pub fn open(location: &Location, writes: bool, tuning: &Tuning, stop: &Stop) -> Result<Self> {
        let unusable = || format!("cannot open the history at {location}");
        let mut without_fsync = None;
        let (store, prefix): (Arc<dyn ObjectStore>, _) = match location {
            Location::Folder(folder) if !writes && matches!(folder.try_exists(), Ok(false)) => {
                (Arc::new(InMemory::new()), Path::default())
            }
            Location::Folder(folder) => {
                std::fs::create_dir_all(folder).map_err(|error| Error::failed(unusable()).because(error))?;
                let store = LocalFileSystem::new_with_prefix(folder);
                let store = store.map_err(|error| Error::failed(unusable()).because(error))?;
                without_fsync = Some(Arc::new(store.clone()) as _);
                (Arc::new(store.with_fsync(true).with_automatic_cleanup(true)), Path::default())
            }
            Location::S3 { bucket, prefix } => {
                let store = s3::client(bucket, tuning).map_err(|error| Error::invalid(unusable()).because(error))?;
                (Arc::new(store), Path::parse(prefix).map_err(|error| Error::invalid(unusable()).because(error))?)
            }
        };
        Ok(Self {
            cache_store: without_fsync.unwrap_or_else(|| store.clone()),
            store,
            prefix,
            location: location.clone(),
            is_in_memory: false,
            retry: tuning.retry,
            stop: stop.clone(),
            being_put: None,
            mirror: None,
            open_files: None,
        })
    }

    /// An empty store that lasts as long as any of its clones.
    pub fn in_memory() -> Self {
        Self::held_in(Arc::new(InMemory::new()))
    }

    /// The objects of a store that lives in this process.
    pub fn held_in(store: Arc<dyn ObjectStore>) -> Self {
        Self {
            cache_store: store.clone(),
            store,
            prefix: Path::default(),
            location: Location::Folder("(memory)".into()),
            is_in_memory: true,
            retry: Duration::ZERO,
            stop: Stop::default(),
            being_put: None,
            mirror: None,
            open_files: None,
        }
    }

    /// The same store, for cleaning up after a request to stop.
    pub fn unstoppable(&self) -> Self {
        Self { stop: Stop::default(), ..self.clone() }
    }

    /// The same store, read through this machine's mirror if it is a bucket.
    pub fn mirrored(self, tuning: &Tuning) -> Self {
        Self { mirror: Mirror::of(&self.location, tuning.mirror_bytes).map(Arc::new), ..self }
    }

    pub(super) fn mirror_of(&self, pack: &str) -> Option<&Mirror> {
        self.mirror.as_deref().filter(|mirror| mirror.takes(pack))
    }

    fn path(&self, name: &str) -> Path {
        self.prefix.parts().chain(Path::from(name).parts()).collect()
    }

    fn folder(&self) -> Option<&PathBuf> {
        match &self.location {
            Location::Folder(folder) if !self.is_in_memory => Some(folder),
            _ => None,
        }
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.location, Location::S3 { .. })
    }

    /// Runs `work`, whose parallel iterators read objects, on as many threads as suit the store.
    pub fn in_parallel<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        if self.is_remote() { WAITERS.install(work) } else { work() }
    }

    fn wait<T>(&self, call: impl Future<Output = T>) -> Result<T> {
        RUNTIME.block_on(async {
            let mut call = std::pin::pin!(call);
            loop {
                match tokio::time::timeout(STOP_POLL, &mut call).await {
                    Ok(answer) => return Ok(answer),
                    Err(_) => self.stop.check()?,
                }
            }
        })
    }

    /// The outer error is a request to stop, and the inner one is the store's.
    fn request<T, Reply>(&self, send: impl Fn() -> Reply) -> Result<object_store::Result<T>>
    where
        Reply: Future<Output = object_store::Result<T>>,
    {
        // Outside a runtime a folder answers on the calling thread, which spares a question the start of three others.
        let answers_at_once = self.folder().is_some() && Handle::try_current().is_err();
        match answers_at_once.then(|| send().now_or_never()).flatten() {
            Some(answer) => Ok(answer),
            None => self.wait(despite_timeouts(self.retry, send)),
        }
    }

    fn failure(&self, verb: &str, error: impl std::error::Error + Send + Sync + 'static) -> Error {
        let message = format!("cannot {verb} the history at {}", self.location);
        if self.is_remote() { s3::failure(message, &error.to_string()) } else { Error::failed(message).because(error) }
    }

    /// The names under a folder of the store, without that folder's.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        Ok(self.list_with_details(folder)?.into_iter().map(|(name, _)| name).collect())
    }

    /// As `list`, with each object's size and the time at which it was written, by the store's clock.
    pub fn list_with_details(&self, folder: &str) -> Result<Vec<(String, ObjectMeta)>> {
        let folder = self.path(folder);
        let name = |path: &Path| Some(Path::from_iter(path.prefix_match(&folder)?).to_string());
        let names = || {
            self.store
                .list(Some(&folder))
                .map_ok(|object| Some((name(&object.location)?, object)))
                .try_collect::<Vec<_>>()
        };
        Ok(self.request(names)?.map_err(|error| self.failure("list", error))?.into_iter().flatten().collect())
    }

    /// `None` if there is no such object.
    pub fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match self.request(|| async { self.store.get(&self.path(name)).await?.bytes().await })? {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.failure("read", error)),
        }
    }

    /// As much of a range of an object as exists, from its start.
    pub fn read(&self, name: &str, range: Range<u64>) -> Result<Vec<u8>> {
        if let Some(bytes) = self.being_put.as_ref().and_then(|objects| objects.get(name)) {
            let [start, end] = [range.start, range.end].map(|at| bytes.len().min(at as usize));
            return Ok(bytes[start..end].to_vec());
        }
        if let Some(folder) = self.folder() {
            return match self.read_file(name, || folder.join(Path::from(name).as_ref()), range) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
                read => read.map_err(|error| self.failure("read", error)),
            };
        }
        let path = self.path(name);
        match self.request(|| self.store.get_range(&path, range.clone()))? {
            Ok(bytes) => Ok(bytes[..bytes.len().min((range.end - range.start) as usize)].to_vec()),
            Err(object_store::Error::NotFound { .. }) => Ok(Vec::new()),
            // A range that starts past the end fails like any other request.
            Err(_) if self.request(|| self.store.head(&path))?.is_ok_and(|it| it.size <= range.start) => Ok(Vec::new()),
            Err(error) => Err(self.failure("read", error)),
        }
    }

    /// What this machine's mirror has in a range of a pack, if its file reaches that far. The caller must check it.
    pub(super) fn read_mirrored(&self, pack: &str, range: Range<u64>) -> Option<Vec<u8>> {
        let (mirror, len) = (self.mirror_of(pack)?, range.end - range.start);
        self.read_file(pack, || mirror.path(pack), range).ok().filter(|bytes| bytes.len() as u64 == len)
    }

    /// Reads on the calling thread, whose cache is to decode the bytes, into memory that need not be cleared first.
    fn read_file(&self, name: &str, path: impl FnOnce() -> PathBuf, range: Range<u64>) -> io::Result<Vec<u8>> {
        let file = match &self.open_files {
            Some(files) => files.open(name, path)?,
            None => Arc::new(File::open(path())?),
        };
        let len = (range.end - range.start) as usize;
        let mut bytes = Vec::with_capacity(len);
        while bytes.len() < len {
            let offset = range.start + bytes.len() as u64;
            if rustix::io::pread(&file, spare_capacity(&mut bytes), offset)? == 0 {
                break;
            }
        }
        bytes.truncate(len);
        Ok(bytes)
    }

    pub fn start_put(&self, name: &str, bytes: Vec<u8>) -> Upload {
        let bytes = Bytes::from(bytes);
        Upload { put: Puts(RUNTIME.spawn(self.putting(name, bytes.clone()))), name: name.into(), bytes }
    }

    /// Puts the same bytes under each of `names`, but only once all of `earlier` have succeeded.
    pub fn start_puts_after(&self, earlier: Vec<Upload>, names: &[String], bytes: Vec<u8>) -> Puts {
        let bytes = Bytes::from(bytes);
        let puts: Vec<_> = names.iter().map(|name| self.putting(name, bytes.clone())).collect();
        Puts(RUNTIME.spawn(async move {
            for upload in earlier {
                upload.put.0.await??;
            }
            try_join_all(puts).await.map(drop)
        }))
    }

    /// A view of the store in which these objects can be read already.
    pub fn with_uploads<'a>(&self, uploads: impl IntoIterator<Item = &'a Upload>) -> Self {
        let mut being_put = self.being_put.as_deref().cloned().unwrap_or_default();
        being_put.extend(uploads.into_iter().map(|upload| (upload.name.clone(), upload.bytes.clone())));
        Self { being_put: Some(Arc::new(being_put)), ..self.clone() }
    }

    /// Whether this is such a view.
    pub fn awaits_puts(&self) -> bool {
        self.being_put.is_some()
    }

    fn store_for(&self, name: &str) -> &Arc<dyn ObjectStore> {
        if is_cached(name) { &self.cache_store } else { &self.store }
    }

    fn putting(&self, name: &str, bytes: Bytes) -> impl Future<Output = object_store::Result<()>> + use<> {
        let store = self.store_for(name).clone();
        let (path, retry, payload) = (self.path(name), self.retry, PutPayload::from(bytes));
        async move { despite_timeouts(retry, || store.put(&path, payload.clone())).await.map(drop) }
    }

    /// Once this succeeds, the objects are durable, unless they are in a folder's cache.
    pub fn finish(&self, Puts(task): Puts) -> Result<()> {
        let put = self.wait(task)?.map_err(|_| Error::bug("an upload panicked"))?;
        put.map_err(|error| self.failure("write", error))
    }

    pub fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let (path, payload) = (self.path(name), PutPayload::from(bytes));
        let put = self.request(|| self.store_for(name).put(&path, payload.clone()))?;
        put.map(drop).map_err(|error| self.failure("write", error))
    }

    /// An object that may not be deleted does not keep the others from going. One that is absent is no error.
    pub fn delete(&self, names: impl IntoIterator<Item = String>) -> Result<()> {
        let paths = names.into_iter().map(|name| self.path(&name));
        let deletions: Box<dyn Iterator<Item = Result<_>>> = if self.is_remote() {
            let delete = |path: Path| async move { despite_timeouts(self.retry, || self.store.delete(&path)).await };
            let mut deletions = stream::iter(paths).map(delete).buffer_unordered(REQUESTS);
            Box::new(std::iter::from_fn(move || self.wait(deletions.next()).transpose()))
        } else {
            // In a folder, a deletion also removes the parents that it leaves empty, which would trip up another one there.
            Box::new(paths.map(|path| self.request(|| self.store.delete(&path))))
        };
        let mut outcome = Ok(());
        for deletion in deletions {
            let error = match deletion? {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => continue,
                Err(error) => self.failure("delete from", error),
            };
            // The server is failing, and each further object would wait for its own retries to end.
            if self.is_remote() && error.kind == Kind::Failed {
                return Err(error);
            }
            outcome = outcome.and(Err(error));
        }
        outcome
    }

    /// A put that was killed leaves `NAME#1` in a folder, which the store neither lists nor deletes.
    pub fn clear_unfinished_puts(&self, folder: &str, is_over: &dyn Fn(&str) -> bool) {
        fn clear(folder: &std::path::Path, within: &str, is_over: &dyn Fn(&str) -> bool) {
            for entry in folder.read_dir().into_iter().flatten().flatten() {
                let name = format!("{within}{}", entry.file_name().to_string_lossy());
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    clear(&entry.path(), &format!("{name}/"), is_over);
                } else if name.contains('#') && is_over(&name) {
                    _ = std::fs::remove_file(entry.path());
                }
            }
        }
        self.folder().inspect(|root| clear(&root.join(folder), "", is_over));
    }
}
