//! Every way to fail, and the exit code of each.

use std::fmt;
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Something outside the program failed, such as a server. Trying again may help.
    Failed,
    /// A key changed while it was being read, so the read must start over.
    SourceChanged,
    /// An internal check failed.
    /// A writer replaced the part of history that was being read, so the read must start from the newer catalog.
    Superseded,
    Bug,
    /// The user must fix something: the arguments, the job file, credentials, a key's type or an input file.
    Invalid,
    /// The run published what it could, but the keys of a day that it had to count were missing or had lost users.
    Incomplete,
    /// Another process holds the job's lease.
    LeaseHeld,
    /// The time is outside the hours that `schedule.window` allows.
    OutsideWindow,
    /// The process was asked to stop by the signal with this number.
    Stopped(u8),
    /// The program that was reading standard output closed it early, as `head` does.
    OutputClosed,
}

#[derive(Debug, Clone)]
pub struct Error {
    pub kind: Kind,
    message: String,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), cause: None }
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Kind::Failed, message)
    }

    pub fn source_changed(message: impl Into<String>) -> Self {
        Self::new(Kind::SourceChanged, message)
    }

    pub fn bug(message: impl Into<String>) -> Self {
        Self::new(Kind::Bug, message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Kind::Invalid, message)
    }

    pub fn incomplete(message: impl Into<String>) -> Self {
        Self::new(Kind::Incomplete, message)
    }

    pub fn lease_held(message: impl Into<String>) -> Self {
        Self::new(Kind::LeaseHeld, message)
    }

    /// Attaches the underlying error, which is printed after the message.
    pub fn because(self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { cause: Some(cause.into().into()), ..self }
    }

    /// The error for a failure to write a command's output.
    pub fn output(error: impl Into<std::io::Error>) -> Self {
        let error = error.into();
        let kind = if error.kind() == std::io::ErrorKind::BrokenPipe { Kind::OutputClosed } else { Kind::Failed };
        Self::new(kind, "cannot write the output").because(error)
    }

    pub fn exit_code(&self) -> u8 {
        match self.kind {
            Kind::OutputClosed => 0,
            Kind::Failed | Kind::SourceChanged | Kind::Superseded | Kind::Bug => 1,
            Kind::Invalid => 2,
            Kind::Incomplete => 3,
            Kind::LeaseHeld => 4,
            Kind::OutsideWindow => 5,
            Kind::Stopped(signal) => 128 + signal,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        if let Some(cause) = &self.cause {
            write!(f, ": {cause}")?;
        }
        f.write_str(if self.kind == Kind::Bug { ". This is a bug in bitcohort: please report it" } else { "" })
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}

/// The kind of error in `result`, or `None` if it succeeded.
pub fn kind_of<T>(result: &Result<T>) -> Option<Kind> {
    result.as_ref().err().map(|error| error.kind)
}

/// Runs `work`, and retries it a few times if keys change while it reads them. On a retry, `work` is given the error
/// that ended the previous attempt.
pub fn despite_changes<T>(mut work: impl FnMut(Option<Error>) -> Result<T>) -> Result<T> {
    const ATTEMPTS: usize = 4;
    let mut change = None;
    for _ in 1..ATTEMPTS {
        match work(change) {
            Err(error) if error.kind == Kind::SourceChanged => change = Some(error),
            ended => return ended,
        }
    }
    work(change)
}

/// Starts `work` over, a few times, when a writer replaces the history that it reads. It must open history afresh.
pub fn despite_newer_history<T>(mut work: impl FnMut() -> Result<T>) -> Result<T> {
    const ATTEMPTS: usize = 8;
    for _ in 1..ATTEMPTS {
        match work() {
            Err(error) if error.kind == Kind::Superseded => {}
            ended => return ended,
        }
    }
    work()
}
