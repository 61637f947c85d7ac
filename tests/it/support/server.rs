//! A real server of the test's own.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use redis::{Connection, FromRedisValue, Value};
use tempfile::TempDir;

use super::wait_for;

/// Runs `BITCOHORT_TEST_SERVER`, or else `redis-server`, until it is dropped.
pub struct Server {
    program: String,
    process: Child,
    port: u16,
    arguments: Vec<String>,
    folder: TempDir,
}

/// A loopback port that was free a moment ago.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).unwrap().port()
}

impl Server {
    pub fn start() -> Self {
        Self::start_with(&[])
    }

    /// With more arguments, such as `["--maxmemory", "32mb"]`.
    pub fn start_with(extra: &[&str]) -> Self {
        Self::start_program(&chosen_program(), extra)
    }

    /// A Redis that has the newest commands, such as DIGEST.
    pub fn start_newest() -> Self {
        let program =
            std::env::var("BITCOHORT_TEST_NEWEST_REDIS").expect("tests/run.sh installs Redis 8.8, and names it");
        Self::start_program(&program, &[])
    }

    pub fn start_program(program: &str, extra: &[&str]) -> Self {
        Self::launch_program(program, |port, _| {
            let port = port.to_string();
            let usual = ["--port", &port, "--bind", "127.0.0.1", "--save", ""];
            usual.iter().chain(extra).map(|argument| argument.to_string()).collect()
        })
    }

    /// With all the arguments made from a port and the server's folder, as TLS or a sentinel needs.
    /// They are made again if another process takes a port first.
    pub fn launch(arguments: impl Fn(u16, &Path) -> Vec<String>) -> Self {
        Self::launch_program(&chosen_program(), arguments)
    }

    pub fn launch_program(program: &str, arguments: impl Fn(u16, &Path) -> Vec<String>) -> Self {
        for _ in 0..20 {
            // Below the ports of outgoing connections, also with the 10000 that a cluster's bus adds.
            let (port, folder) = (fastrand::u16(12_000..22_000), TempDir::new().unwrap());
            let arguments = arguments(port, folder.path());
            if let Some(process) = listen(program, &arguments, folder.path()) {
                return Self { program: program.into(), process, port, arguments, folder };
            }
        }
        panic!("every port was taken before the server could bind it");
    }

    /// Kills the server, as a crash would.
    pub fn stop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }

    /// Starts again on the same port, with whatever `SAVE` left in its folder.
    pub fn restart(&mut self) {
        self.stop();
        self.process = wait_for("the server's port", || listen(&self.program, &self.arguments, self.folder.path()));
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Logged in, if the server was started with `--requirepass`.
    pub fn connection(&self) -> Connection {
        let mut connection = redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        if let Some(pair) = self.arguments.windows(2).find(|pair| pair[0] == "--requirepass") {
            redis::cmd("AUTH").arg(&pair[1]).exec(&mut connection).unwrap();
        }
        connection
    }

    /// The reply to one command, such as `["HGET", key, field]`.
    #[track_caller]
    pub fn query<T: FromRedisValue>(&self, command: &[&str]) -> T {
        redis::Cmd::new().arg(command).query(&mut self.connection()).unwrap()
    }

    /// Runs commands, one a line, with their arguments split at spaces.
    #[track_caller]
    pub fn exec(&self, script: &str) {
        let mut pipeline = redis::pipe();
        for line in script.lines().filter(|line| !line.trim().is_empty()) {
            pipeline.add_command(redis::Cmd::new()).arg(line.split_whitespace().collect::<Vec<_>>());
        }
        pipeline.exec(&mut self.connection()).unwrap();
    }

    /// Sets bits in one key, keeping those that it has.
    pub fn set_bits(&self, key: &str, bits: impl IntoIterator<Item = u64>) {
        let mut pipeline = redis::pipe();
        for bit in bits {
            pipeline.cmd("SETBIT").arg(key).arg(bit).arg(1);
        }
        pipeline.exec(&mut self.connection()).unwrap();
    }

    /// Sorted.
    pub fn keys(&self, glob: &str) -> Vec<String> {
        let mut keys: Vec<String> = self.query(&["KEYS", glob]);
        keys.sort();
        keys
    }

    /// Deletes the keys that match, as expiry would. There must be some.
    #[track_caller]
    pub fn delete(&self, glob: &str) {
        redis::cmd("DEL").arg(self.keys(glob)).exec(&mut self.connection()).unwrap();
    }

    /// Every key that matches with its content, to show that a command changed nothing.
    pub fn snapshot(&self, glob: &str) -> BTreeMap<String, Value> {
        let mut connection = self.connection();
        let content = |key: String| {
            let value = redis::cmd("DUMP").arg(&key).query(&mut connection).unwrap();
            (key, value)
        };
        self.keys(glob).into_iter().map(content).collect()
    }

    /// How often clients have called `command`, in lower case, since the start or `CONFIG RESETSTAT`.
    pub fn calls(&self, command: &str) -> u64 {
        let stats: String = self.query(&["INFO", "commandstats"]);
        let after = stats.split_once(&format!("cmdstat_{command}:calls="));
        after.map_or(0, |(_, rest)| rest.split(',').next().unwrap().parse().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

fn chosen_program() -> String {
    std::env::var("BITCOHORT_TEST_SERVER").unwrap_or("redis-server".into())
}

/// `None` if a port was taken. Readiness is read from the log, since a PING could reach whoever took it.
fn listen(program: &str, arguments: &[String], folder: &Path) -> Option<Child> {
    let log_path = folder.join("server.log");
    let log = File::create(&log_path).unwrap();
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder).stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
    let mut process = command.spawn().unwrap_or_else(|error| panic!("{program}: {error}; tests/run.sh installs it"));
    let listening = wait_for("the server to start", || {
        let ended = process.try_wait().unwrap().is_some();
        let log = fs::read_to_string(&log_path).unwrap_or_default();
        if ended {
            assert!(log.contains("already in use"), "{program} {arguments:?} did not start:\n{log}");
            return Some(false);
        }
        (log.contains("eady to accept connections") || log.contains("Sentinel ID is")).then_some(true)
    });
    listening.then_some(process)
}
