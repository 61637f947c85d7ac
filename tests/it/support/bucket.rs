//! A real S3 server of the test's own, and a gate before it that counts requests and can fail them.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::ops::Deref;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, RwLock};
use std::thread;

use tempfile::TempDir;

use super::{Fate, Program, wait_for};

/// With these and an endpoint set, the program looks nowhere else for credentials.
const KEYS: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "tester"), ("AWS_SECRET_ACCESS_KEY", "a-secret-for-tests")];

/// Each has two ports in a row.
const LISTENERS: [&str; 4] = ["s3", "master", "volume", "filer"];
/// How far the filer's port is from the first.
const FILER: u16 = 6;

type Rule = Arc<dyn Fn(usize, &str) -> Fate + Send + Sync>;

/// Runs `BITCOHORT_TEST_S3`, or else SeaweedFS's `weed`, with the bucket `data`, until it is dropped.
pub struct Bucket {
    process: Child,
    _folder: TempDir,
    filer_port: u16,
    gate: Arc<Gate>,
}

/// Stands where the program expects the S3 server.
pub struct Gate {
    port: u16,
    rule: RwLock<Rule>,
    /// The first line of each request.
    requests: Mutex<Vec<String>>,
}

impl Gate {
    /// A gate with no server behind it, for requests that are all answered by a rule or never sent.
    pub fn alone() -> Arc<Self> {
        Self::open(None)
    }

    fn open(server_port: Option<u16>) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let gate = Arc::new(Self { port, rule: RwLock::new(Arc::new(|_, _| Fate::Pass)), requests: Mutex::default() });
        let shared = gate.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let gate = shared.clone();
                thread::spawn(move || (relay(&client, server_port, &gate), client.shutdown(Shutdown::Both)));
            }
        });
        gate
    }

    pub fn address(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Points a program at this server.
    pub fn serving(&self, mut program: Program) -> Program {
        for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"AWS_")) {
            program.command.env_remove(name);
        }
        program.command.envs(KEYS).env("NO_PROXY", "127.0.0.1");
        program.env("AWS_ENDPOINT", format!("http://{}", self.address()))
    }

    /// The rule gets each request's number, counted from now, and its first line. It may take its time.
    pub fn rule(&self, rule: impl Fn(usize, &str) -> Fate + Send + Sync + 'static) {
        self.requests.lock().unwrap().clear();
        *self.rule.write().unwrap() = Arc::new(rule);
    }

    pub fn heal(&self) {
        self.rule(|_, _| Fate::Pass);
    }

    /// Since the rule was last set.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

impl Deref for Bucket {
    type Target = Gate;

    fn deref(&self) -> &Gate {
        &self.gate
    }
}

impl Bucket {
    pub fn start() -> Self {
        let (process, folder, port) = wait_for("the S3 server", launch);
        Self { process, _folder: folder, filer_port: port + FILER, gate: Gate::open(Some(port)) }
    }

    /// The paths of the objects under a prefix, from the server's own filer.
    pub fn objects(&self, prefix: &str) -> Vec<String> {
        let url = format!("http://127.0.0.1:{}/buckets/data/{prefix}/?limit=1000", self.filer_port);
        let text = match agent().get(url).header("Accept", "application/json").call() {
            // The server removes empty folders in the background, perhaps just after their parent was listed.
            Err(ureq::Error::StatusCode(404)) => return Vec::new(),
            reply => reply.unwrap().body_mut().read_to_string(),
        };
        let listing: serde_json::Value = serde_json::from_str(&text.unwrap()).unwrap();
        let within = |entry: &serde_json::Value| {
            let path = entry["FullPath"].as_str().unwrap().trim_start_matches("/buckets/data/");
            if entry["Mode"].as_u64().unwrap() >> 31 == 1 { self.objects(path) } else { vec![path.into()] }
        };
        listing["Entries"].as_array().into_iter().flatten().flat_map(within).collect()
    }

    /// Leaves one byte of the object under a prefix whose path holds `text`.
    pub fn truncate(&self, prefix: &str, text: &str) {
        let path = self.objects(prefix).into_iter().find(|path| path.contains(text)).unwrap();
        agent().put(format!("http://127.0.0.1:{}/buckets/data/{path}", self.filer_port)).send(".").unwrap();
    }
}

impl Drop for Bucket {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        // No flag moves these into its folder.
        for (name, port) in LISTENERS.into_iter().zip((self.filer_port - FILER + 1..).step_by(2)) {
            let _ = std::fs::remove_file(format!("/tmp/seaweedfs-{name}-grpc-{port}.sock"));
        }
    }
}

fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).build().into()
}

/// `None` if a port was taken.
fn launch() -> Option<(Child, TempDir, u16)> {
    let (program, folder) = (std::env::var("BITCOHORT_TEST_S3").unwrap_or("weed".into()), TempDir::new().unwrap());
    let (port, log) = (fastrand::u16(9_000..11_000), File::create(folder.path().join("log")).unwrap());
    let listeners = LISTENERS.into_iter().flat_map(|it| [format!("{it}.port"), format!("{it}.port.grpc")]);
    let mut command = Command::new(&program);
    command.args(["server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-dir=.", "-s3.port.iceberg=0"]);
    command.args([
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=100",
        "-volume.minFreeSpace=0",
    ]);
    command.args(["-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"]);
    command.args(listeners.zip(port..).map(|(name, port)| format!("-{name}={port}"))).envs(KEYS);
    command.current_dir(folder.path()).stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
    let mut process = command.spawn().unwrap_or_else(|error| panic!("{program}: {error}; tests/run.sh installs it"));
    // To the filer a bucket is a folder, which a first file makes.
    let is_ready = || {
        agent().get(format!("http://127.0.0.1:{port}/status")).call()?;
        agent().put(format!("http://127.0.0.1:{}/buckets/data/ready", port + FILER)).send(".")
    };
    let is_up = wait_for("the S3 server to start", || match process.try_wait().unwrap() {
        Some(_) => Some(false),
        None => is_ready().ok().map(|_| true),
    });
    let log = std::fs::read_to_string(folder.path().join("log")).unwrap();
    assert!(is_up || log.contains("already in use"), "{program} did not start:\n{log}");
    is_up.then_some((process, folder, port))
}

fn relay(mut client: &TcpStream, server_port: Option<u16>, gate: &Gate) -> io::Result<()> {
    let mut reader = BufReader::new(client);
    let (head, length) = read_head(&mut reader)?;
    let mut body = vec![0; length.unwrap_or(0)];
    reader.read_exact(&mut body)?;
    let line = head.lines().next().unwrap_or_default();
    let number = {
        let mut requests = gate.requests.lock().unwrap();
        requests.push(line.into());
        requests.len() - 1
    };
    let rule = gate.rule.read().unwrap().clone();
    match rule(number, line) {
        Fate::Cut => Ok(()),
        Fate::Hang => io::copy(&mut reader, &mut io::sink()).map(drop),
        Fate::Refuse(status) => write!(client, "HTTP/1.1 {status}\r\ncontent-length: 0\r\nconnection: close\r\n\r\n"),
        // The reply is a status, a line break and a body.
        Fate::Answer(reply) => {
            let (status, body) = reply.split_once('\n').unwrap();
            write!(client, "HTTP/1.1 {status}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n{body}", body.len())
        }
        fate => {
            let port = server_port.ok_or(io::ErrorKind::NotConnected)?;
            let mut server = BufReader::new(TcpStream::connect(("127.0.0.1", port))?);
            let closing = |head: &str| format!("{}\r\nconnection: close\r\n\r\n", head.trim_end()).into_bytes();
            server.get_mut().write_all(&[closing(&head), body].concat())?;
            let (head, length) = read_head(&mut server)?;
            let mut reply = closing(&head);
            let has_no_body = line.starts_with("HEAD") || head.starts_with("HTTP/1.1 204");
            let length = if has_no_body { 0 } else { length.map_or(u64::MAX, |length| length as u64) };
            server.take(length).read_to_end(&mut reply)?;
            if fate == Fate::LoseReply { Ok(()) } else { client.write_all(&reply) }
        }
    }
}

/// With the length of the body, if it is stated.
fn read_head(stream: &mut impl BufRead) -> io::Result<(String, Option<usize>)> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if stream.read_line(&mut head)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = head.to_lowercase().lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    Ok((head, length))
}
