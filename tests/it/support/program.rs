//! Runs the built binary.

use std::ffi::OsStr;
use std::fmt;
use std::fs;
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::{Rows, wait_for};

/// `bitcohort(&["demo"]).env("NO_COLOR", "1").run().success().stdout`
pub fn bitcohort(arguments: &[&str]) -> Program {
    let mut command = Command::new(env!("CARGO_BIN_EXE_bitcohort"));
    for name in ["COLUMNS", "NO_COLOR", "CLICOLOR", "CLICOLOR_FORCE"] {
        command.env_remove(name);
    }
    // No test may write to the cache folder of whoever runs it.
    command.env("BITCOHORT_CACHE_BYTES", "0").args(arguments);
    command.into()
}

#[must_use]
pub struct Program {
    pub command: Command,
    stdin: Vec<u8>,
}

impl From<Command> for Program {
    fn from(command: Command) -> Self {
        Self { command, stdin: Vec::new() }
    }
}

impl Program {
    pub fn args(mut self, arguments: &[&str]) -> Self {
        self.command.args(arguments);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    pub fn run(self) -> Outcome {
        self.spawn().wait()
    }

    /// Output goes to files, so that it can be read while the program runs and never fills a pipe.
    pub fn spawn(mut self) -> Running {
        let folder = TempDir::new().unwrap();
        let output = |name| Stdio::from(fs::File::create(folder.path().join(name)).unwrap());
        fs::write(folder.path().join("stdin"), &self.stdin).unwrap();
        let stdin = fs::File::open(folder.path().join("stdin")).unwrap();
        let process = self.command.stdin(stdin).stdout(output("stdout")).stderr(output("stderr")).spawn().unwrap();
        Running { process, folder }
    }
}

/// Killed when dropped.
pub struct Running {
    process: Child,
    folder: TempDir,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.path().join(name)).unwrap()).into_owned()
    }

    pub fn has_ended(&mut self) -> bool {
        self.process.try_wait().unwrap().is_some()
    }

    /// The first whole line of standard error that holds `text`, once there is one.
    #[track_caller]
    pub fn wait_for_log(&mut self, text: &str) -> String {
        wait_for(text, || {
            let (ended, log) = (self.has_ended(), self.stderr());
            let line = log.split_inclusive('\n').find(|line| line.contains(text) && line.ends_with('\n'));
            assert!(line.is_some() || !ended, "the program ended without logging {text:?}:\n{log}");
            line.map(|line| line.trim_end().to_owned())
        })
    }

    /// Sends `TERM`, `INT`, `KILL`, `STOP` or `CONT`, unless the program has ended.
    pub fn signal(&mut self, name: &str) {
        if !self.has_ended() {
            let kill = format!("kill -s {name} {}", self.pid());
            assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        }
    }

    pub fn wait(mut self) -> Outcome {
        let status = wait_for("the program to end", || self.process.try_wait().unwrap());
        Outcome { code: status.code().unwrap_or(-1), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

pub struct Outcome {
    /// -1 if a signal killed the program.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "{self}");
        self
    }

    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    /// Asserts that standard error holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "expected {text:?} on standard error; {self}");
        self
    }

    /// Asserts that standard output holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "expected {text:?} on standard output; {self}");
        self
    }

    /// Asserts that neither stream holds `text`.
    #[track_caller]
    pub fn never_shows(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "{text:?} was shown; {self}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("not JSON: {error}; {self}"))
    }

    /// The figures that `--format json` printed.
    #[track_caller]
    pub fn rows(&self) -> Rows {
        Rows::from_json(&self.stdout)
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "exit code {}\n--- stdout\n{:.8000}\n--- stderr\n{:.8000}", self.code, self.stdout, self.stderr)
    }
}
