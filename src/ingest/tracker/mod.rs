//! The library's public face: recording and looking up single users.

mod attendance;
mod check_in;
mod presence;
mod users;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use chrono::{NaiveDate, Utc};
use derive_more::Display;

pub use self::attendance::Attendance;
pub(crate) use self::attendance::UserReport;
pub(crate) use self::check_in::{CheckInReport, check_day};
pub(crate) use self::presence::Counts;
use self::presence::Presence;
pub(crate) use self::users::check_id;
use crate::compute::Tuning;
use crate::model::{Day, Error as Cause, Job, Kind, Span, Stop};
use crate::store::redis::{Client, Pool};

/// Somebody is waiting for these calls, so they give up sooner than a run does.
const LONGEST_REPLY: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(2);

/// Records and looks up users in the keys that a job file describes, daily bitmaps or per-user calendars.
///
/// Make one and clone it: clones share a pool of connections, which are opened as they are needed. Every
/// call blocks, so in async code make it from a blocking task.
///
/// ```
/// # let folder = tempfile::tempdir()?;
/// # let socket = folder.path().join("redis.sock");
/// # struct Server(std::process::Child);
/// # impl Drop for Server { fn drop(&mut self) { _ = self.0.kill(); _ = self.0.wait(); } }
/// # let program = std::env::var("BITCOHORT_TEST_SERVER").unwrap_or("redis-server".into());
/// # let mut command = std::process::Command::new(program);
/// # command.args(["--port", "0", "--save", "", "--unixsocket"]).arg(&socket).current_dir(&folder);
/// # let mut server = Server(command.stdout(std::process::Stdio::null()).spawn()?);
/// # while std::os::unix::net::UnixStream::connect(&socket).is_err() && server.0.try_wait()?.is_none() {
/// #     std::thread::sleep(std::time::Duration::from_millis(5));
/// # }
/// # let url = format!("unix://{}", socket.display());
/// let tracker = bitcohort::Tracker::from_toml(&format!(
///     r#"
///     name = "check-ins"
///     since = "2024-01-01"
///     [source]
///     url = "{url}"
///     key = "user:sign:{{date:%Y}}:{{user}}"
///     first_bit = 0
///     "#
/// ))?;
///
/// let (eve, new_year) = ("2024-12-31".parse()?, "2025-01-01".parse()?);
/// assert!(tracker.check_in("1001", eve)?);
/// assert!(tracker.check_in("1001", new_year)?);
/// assert!(!tracker.check_in("1001", new_year)?, "only a day's first check-in earns its reward");
///
/// let attendance = tracker.look_up("1001", new_year)?;
/// assert_eq!((attendance.streak, attendance.month_days), (2, 1));
/// assert_eq!(attendance.calendar, [new_year]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, derive_more::Debug)]
#[debug("Tracker {{ job: {:?}, .. }}", _0.job.name)]
pub struct Tracker(Arc<Inner>);

// A client is out of its pool while it works, so a panic leaves none half used.
impl std::panic::UnwindSafe for Tracker {}
impl std::panic::RefUnwindSafe for Tracker {}

struct Inner {
    job: Job,
    pool: Pool,
    /// For counting presence, which keeps to `max_read_rate` and gives way to other clients.
    bulk: Pool,
}

impl Tracker {
    /// Reads a job file. Nothing connects yet.
    pub fn open(job_file: impl AsRef<Path>) -> Result<Self, Error> {
        Job::load(job_file.as_ref()).and_then(Self::of).map_err(Error)
    }

    /// As [`open`](Self::open), from a job file's text. Relative paths in it start from the working directory.
    pub fn from_toml(text: &str) -> Result<Self, Error> {
        Job::parse(text, Path::new("")).and_then(Self::of).map_err(Error)
    }

    pub(crate) fn of(job: Job) -> Result<Self, Cause> {
        let mut tuning = Tuning::from_environment()?;
        tuning.timeout = tuning.timeout.min(LONGEST_REPLY);
        tuning.retry = tuning.retry.min(LONGEST_RETRY);
        Self::tuned(job, &tuning)
    }

    pub(crate) fn tuned(job: Job, tuning: &Tuning) -> Result<Self, Cause> {
        if !job.has_keys() {
            return Err(Cause::invalid(format!(
                "the job {:?} has no Redis (its file has no source.key), so it cannot check users in, look them up or \
                 keep their presence. `bitcohort import` feeds it, and `bitcohort query --ids` lists its users",
                job.name
            )));
        }
        let client = || Client::of_source(&job, tuning, &Stop::default());
        let (pool, bulk) = (Pool::new(client()?), Pool::new(client()?.paced(job.source.max_read_rate, 1)));
        Ok(Self(Arc::new(Inner { job, pool, bulk })))
    }

    /// The date now, in the job's time zone.
    pub fn today(&self) -> NaiveDate {
        Day::at(Utc::now(), self.0.job.timezone).date()
    }

    /// Marks a user active on `date`, and says whether this was their first check-in that day. Of any
    /// number of concurrent calls, one says so. A date after today is refused.
    pub fn check_in(&self, user: &str, date: NaiveDate) -> Result<bool, Error> {
        only(self.check_in_many(&[user], date)?)
    }

    /// [`check_in`](Self::check_in) for each user, in one pipeline. If any id is refused, nobody is marked.
    pub fn check_in_many(&self, users: &[impl AsRef<str>], date: NaiveDate) -> Result<Vec<bool>, Error> {
        let now = self.0.job.timezone.local(Utc::now()).naive_local();
        self.with_client(|job, client| check_in::record(job, client, &texts(users), day(date)?, now))
    }

    /// A user's activity as of `date`. A user never seen has none.
    pub fn look_up(&self, user: &str, date: NaiveDate) -> Result<Attendance, Error> {
        only(self.look_up_many(&[user], date)?)
    }

    /// [`look_up`](Self::look_up) for each user, in one pipeline.
    pub fn look_up_many(&self, users: &[impl AsRef<str>], date: NaiveDate) -> Result<Vec<Attendance>, Error> {
        self.with_client(|job, client| attendance::look_up(job, client, &texts(users), day(date)?))
    }

    /// Puts a user in one of the job's `presence.states`.
    pub fn set_presence(&self, user: &str, state: &str) -> Result<(), Error> {
        self.with_client(|job, client| Presence::of(job)?.set(client, user, state))
    }

    /// A user's state. A stored value that the job has no name for is given as its number.
    pub fn presence(&self, user: &str) -> Result<String, Error> {
        only(self.presence_many(&[user])?)
    }

    /// [`presence`](Self::presence) for each user, in one pipeline.
    pub fn presence_many(&self, users: &[impl AsRef<str>]) -> Result<Vec<String>, Error> {
        self.with_client(|job, client| Presence::of(job)?.get(client, &texts(users)))
    }

    /// How many users are in each state but the first, in the job's order. It reads the whole bitmap, in
    /// small chunks, so keep the answer for a while.
    pub fn presence_counts(&self) -> Result<Vec<(String, u64)>, Error> {
        self.0.bulk.with_client(|client| Presence::of(&self.0.job)?.count(client)).map_err(Error)
    }

    fn with_client<T>(&self, work: impl FnOnce(&Job, &mut Client) -> Result<T, Cause>) -> Result<T, Error> {
        self.0.pool.with_client(|client| work(&self.0.job, client)).map_err(Error)
    }
}

fn texts(users: &[impl AsRef<str>]) -> Vec<&str> {
    users.iter().map(AsRef::as_ref).collect()
}

fn only<T>(mut answers: Vec<T>) -> Result<T, Error> {
    answers.pop().ok_or_else(|| Error(Cause::bug("a user had no answer")))
}

fn day(date: NaiveDate) -> Result<Day, Cause> {
    let outside = || Cause::invalid(format!("{date} is outside {}", Span::ALL));
    Some(Day::from(date)).filter(|day| Span::ALL.contains(*day)).ok_or_else(outside)
}

/// Why a call failed. Its text names the cause, and never holds a password.
#[derive(Debug, Clone, Display, derive_more::Error)]
pub struct Error(#[error(not(source))] Cause);

// An error is never changed once it is made.
impl std::panic::UnwindSafe for Error {}
impl std::panic::RefUnwindSafe for Error {}

impl Error {
    /// Whether trying again may help, as when the server is away. It will not for a bad id, date, job
    /// file, password or key type.
    pub fn is_transient(&self) -> bool {
        matches!(self.0.kind, Kind::Failed | Kind::SourceChanged)
    }

    pub(crate) fn into_cause(self) -> Cause {
        self.0
    }
}
