//! Every way to fail, and the exit code of each.

use std::fmt;
use std::sync::Arc;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// Trying again may help.
    Failed,
    /// A key changed while it was being read, so the read must start over.
    SourceChanged,
    Bug,
    /// Bad arguments, job file, credentials, key type or input file.
    Invalid,
    /// What could be published was, but a due day's own keys were missing or had shrunk.
    Incomplete,
    LeaseHeld,
    OutsideWindow,
    /// By this signal.
    Stopped(u8),
    /// The reader of standard output left, as `head` does.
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

    /// The cause is printed after the message.
    pub fn because(self, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self { cause: Some(cause.into().into()), ..self }
    }

    /// A failure to write results.
    pub fn output(error: impl Into<std::io::Error>) -> Self {
        let error = error.into();
        let kind = if error.kind() == std::io::ErrorKind::BrokenPipe { Kind::OutputClosed } else { Kind::Failed };
        Self::new(kind, "cannot write the output").because(error)
    }

    pub fn exit_code(&self) -> u8 {
        match self.kind {
            Kind::OutputClosed => 0,
            Kind::Failed | Kind::SourceChanged | Kind::Bug => 1,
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

/// For matching on how something failed.
pub fn kind_of<T>(result: &Result<T>) -> Option<Kind> {
    result.as_ref().err().map(|error| error.kind)
}

/// Starts `work` over, a few times, when keys change under it. It hears of the change that ended its last try.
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
