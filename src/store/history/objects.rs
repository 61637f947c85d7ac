//! A folder or a bucket, behind blocking calls.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::{ClientConfigKey, ObjectStore, ObjectStoreExt, RetryConfig};
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;

use crate::compute::Tuning;
use crate::model::{Error, Location, Result, Stop};

/// Requests to a bucket that are under way at once.
const REQUESTS: usize = 16;
const STOP_POLL: Duration = Duration::from_millis(50);
/// A request carries megabytes, so it has this many times as long as a Redis reply.
const TIMEOUTS_A_REQUEST: u32 = 6;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().expect("threads can be started")
});

/// These mostly wait, so there are more of them than cores.
static WAITERS: LazyLock<ThreadPool> =
    LazyLock::new(|| ThreadPoolBuilder::new().num_threads(REQUESTS).build().expect("threads can be started"));

pub struct Upload(JoinHandle<object_store::Result<object_store::PutResult>>);

#[derive(Clone)]
pub struct Objects {
    store: Arc<dyn ObjectStore>,
    prefix: Path,
    pub location: Location,
    stop: Stop,
}

impl Objects {
    /// A folder that does not exist reads as empty, unless it is to be written.
    pub fn open(location: &Location, writes: bool, tuning: &Tuning, stop: &Stop) -> Result<Self> {
        let unusable = || format!("cannot open the history at {location}");
        let (store, prefix): (Arc<dyn ObjectStore>, _) = match location {
            Location::Folder(folder) if !writes && matches!(folder.try_exists(), Ok(false)) => {
                (Arc::new(InMemory::new()), Path::default())
            }
            Location::Folder(folder) => {
                std::fs::create_dir_all(folder).map_err(|error| Error::failed(unusable()).because(error))?;
                let store = LocalFileSystem::new_with_prefix(folder);
                let store = store.map_err(|error| Error::failed(unusable()).because(error))?;
                (Arc::new(store.with_fsync(true).with_automatic_cleanup(true)), Path::default())
            }
            Location::S3 { bucket, prefix } => {
                let store = s3(bucket, tuning).build().map_err(|error| Error::invalid(unusable()).because(error))?;
                (Arc::new(store), Path::parse(prefix).map_err(|error| Error::invalid(unusable()).because(error))?)
            }
        };
        Ok(Self { store, prefix, location: location.clone(), stop: stop.clone() })
    }

    fn path(&self, name: &str) -> Path {
        self.prefix.parts().chain(Path::from(name).parts()).collect()
    }

    fn folder(&self) -> Option<&PathBuf> {
        if let Location::Folder(folder) = &self.location { Some(folder) } else { None }
    }

    pub fn is_remote(&self) -> bool {
        self.folder().is_none()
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

    fn failure(&self, verb: &str, error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        let (message, error) = (format!("cannot {verb} the history at {}", self.location), error.into());
        // A listing that is refused has no variant of its own.
        let is_refused = self.is_remote()
            && ["401 Unauthorized", "403 Forbidden", "NoSuchBucket"].iter().any(|it| error.to_string().contains(it));
        if is_refused { Error::invalid(message) } else { Error::failed(message) }.because(error)
    }

    /// The names under a folder of the store, without that folder's.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        let folder = self.path(folder);
        let name = |path: Path| Some(Path::from_iter(path.prefix_match(&folder)?).to_string());
        let names = self.store.list(Some(&folder)).map_ok(|object| name(object.location)).try_collect::<Vec<_>>();
        Ok(self.wait(names)?.map_err(|error| self.failure("list", error))?.into_iter().flatten().collect())
    }

    /// `None` if there is no such object.
    pub fn get(&self, name: &str) -> Result<Option<Vec<u8>>> {
        match self.wait(async { self.store.get(&self.path(name)).await?.bytes().await })? {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(self.failure("read", error)),
        }
    }

    /// Fills `into` with an object's bytes from `offset`, and says how many of them exist.
    pub fn read(&self, name: &str, offset: u64, into: &mut [u8]) -> Result<usize> {
        if let Some(folder) = self.folder() {
            // Straight into the caller's buffer, on the thread whose cache is to decode it.
            let read = File::open(folder.join(Path::from(name).as_ref())).and_then(|file| {
                let mut filled = 0;
                while filled < into.len()
                    && let count @ 1.. = file.read_at(&mut into[filled..], offset + filled as u64)?
                {
                    filled += count;
                }
                Ok(filled)
            });
            return read
                .or_else(|it| if it.kind() == ErrorKind::NotFound { Ok(0) } else { Err(self.failure("read", it)) });
        }
        let path = self.path(name);
        match self.wait(self.store.get_range(&path, offset..offset + into.len() as u64))? {
            Ok(bytes) => (&bytes[..]).read(into).map_err(|error| self.failure("read", error)),
            Err(object_store::Error::NotFound { .. }) => Ok(0),
            // A range that starts past the end fails like any other request.
            Err(_) if self.wait(self.store.head(&path))?.is_ok_and(|object| object.size <= offset) => Ok(0),
            Err(error) => Err(self.failure("read", error)),
        }
    }

    pub fn start_put(&self, name: &str, bytes: Vec<u8>) -> Upload {
        let (store, path) = (self.store.clone(), self.path(name));
        Upload(RUNTIME.spawn(async move { store.put(&path, bytes.into()).await }))
    }

    /// Once this succeeds, the object is durable.
    pub fn finish(&self, Upload(task): Upload) -> Result<()> {
        let put = self.wait(task)?.map_err(|_| Error::bug("an upload panicked"))?;
        put.map(drop).map_err(|error| self.failure("write", error))
    }

    pub fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.finish(self.start_put(name, bytes))
    }

    pub fn delete(&self, names: impl IntoIterator<Item = String>) -> Result<()> {
        let paths: Vec<_> = names.into_iter().map(|name| Ok(self.path(&name))).collect();
        let deleted = self.wait(self.store.delete_stream(stream::iter(paths).boxed()).collect::<Vec<_>>())?;
        deleted.into_iter().try_for_each(|deleted| match deleted {
            Ok(_) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(self.failure("tidy", error)),
        })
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

fn s3(bucket: &str, tuning: &Tuning) -> AmazonS3Builder {
    #[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with only a C compiler")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let millis = |duration: Duration| format!("{}ms", duration.as_millis());
    let retry = RetryConfig { retry_timeout: tuning.retry, ..RetryConfig::default() };
    AmazonS3Builder::from_env()
        .with_bucket_name(bucket)
        .with_retry(retry)
        .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), millis(TIMEOUTS_A_REQUEST * tuning.timeout))
        // Only an endpoint that the user wrote with http:// is reached without TLS.
        .with_allow_http(true)
}
