//! Stands between the program and a server, and lets a test act before each command.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, RwLock, Weak};
use std::thread;

use super::{Server, wait_for, wait_until};

/// What becomes of one command.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    Pass,
    /// The connection closes before the server sees the command.
    Cut,
    /// The server carries the command out, and the connection closes before its reply.
    LoseReply,
    /// Neither the command nor any reply arrives, and the connection stays open.
    Hang,
    /// The command gets this error, such as `LOADING Redis is loading`, in place of the server's reply.
    Refuse(&'static str),
    /// The command gets this reply, in RESP, in place of the server's.
    Answer(&'static str),
}

type Rule = Arc<dyn Fn(&[String]) -> Fate + Send + Sync>;

/// Passes commands on one at a time, so a rule sees the server as the commands before left it.
pub struct Proxy {
    port: u16,
    rule: Arc<RwLock<Rule>>,
    connections: Arc<AtomicUsize>,
}

/// One command, kept from the server until the test has done what it must.
pub struct Hold {
    arrived: Receiver<()>,
    fate: Sender<Fate>,
}

impl Hold {
    #[track_caller]
    pub fn wait(&self) {
        wait_for("the command to hold", || self.arrived.try_recv().ok());
    }

    pub fn release(self, fate: Fate) {
        self.fate.send(fate).unwrap();
    }
}

impl Proxy {
    pub fn before(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let rule: Rule = Arc::new(|_| Fate::Pass);
        let (port, connections) = (listener.local_addr().unwrap().port(), Arc::new(AtomicUsize::new(0)));
        let proxy = Self { port, rule: Arc::new(RwLock::new(rule)), connections: connections.clone() };
        let (rule, upstream) = (Arc::downgrade(&proxy.rule), server.port());
        thread::spawn(move || {
            for client in listener.incoming().flatten().take_while(|_| rule.strong_count() > 0) {
                let (rule, connections) = (rule.clone(), connections.clone());
                connections.fetch_add(1, SeqCst);
                thread::spawn(move || {
                    let _ = relay(&client, upstream, &rule);
                    connections.fetch_sub(1, SeqCst);
                });
            }
        });
        proxy
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// The rule gets each command's words, and may take as long as it likes.
    pub fn rule(&self, rule: impl Fn(&[String]) -> Fate + Send + Sync + 'static) {
        *self.rule.write().unwrap() = Arc::new(rule);
    }

    /// Replaces the rule by one that holds the first command that is `wanted`, and passes all others.
    pub fn hold(&self, wanted: impl Fn(&[String]) -> bool + Send + Sync + 'static) -> Hold {
        let ((arrive, arrived), (fate, decided)) = (channel(), channel());
        let decided = Mutex::new(Some(decided));
        self.rule(move |command| {
            let Some(decided) = decided.lock().unwrap().take_if(|_| wanted(command)) else { return Fate::Pass };
            let _ = arrive.send(());
            decided.recv().unwrap_or(Fate::Cut)
        });
        Hold { arrived, fate }
    }

    /// Returns once whatever a dead program had sent has reached the server.
    pub fn drain(&self) {
        wait_until("the proxy's connections to close", || self.connections.load(SeqCst) == 0);
    }

    pub fn heal(&self) {
        self.rule(|_| Fate::Pass);
    }
}

impl Drop for Proxy {
    /// Wakes the listener, which then finds the rule gone.
    fn drop(&mut self) {
        self.rule = Arc::new(RwLock::new(Arc::new(|_| Fate::Cut)));
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn relay(mut client: &TcpStream, upstream: u16, rule: &Weak<RwLock<Rule>>) -> io::Result<()> {
    let mut server = &TcpStream::connect(("127.0.0.1", upstream))?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let (mut commands, mut replies) = (BufReader::new(client), BufReader::new(server));
    loop {
        let command = frame(&mut commands)?;
        let Some(rule) = rule.upgrade().map(|rule| rule.read().unwrap().clone()) else { return Ok(()) };
        match rule(&words(&command)) {
            Fate::Cut => return Ok(()),
            Fate::Hang => return io::copy(&mut commands, &mut io::sink()).map(drop),
            Fate::Answer(reply) => client.write_all(reply.as_bytes())?,
            Fate::Refuse(error) => client.write_all(format!("-{error}\r\n").as_bytes())?,
            fate => {
                server.write_all(&command)?;
                let reply = frame(&mut replies)?;
                if fate == Fate::LoseReply {
                    return Ok(());
                }
                client.write_all(&reply)?;
            }
        }
    }
}

fn words(command: &[u8]) -> Vec<String> {
    let words: Vec<Vec<u8>> = redis::from_redis_value(redis::parse_redis_value(command).unwrap()).unwrap();
    words.iter().map(|word| String::from_utf8_lossy(word).into_owned()).collect()
}

/// The bytes of one RESP2 value.
fn frame(stream: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut bytes, mut values_left) = (Vec::new(), 1);
    while values_left > 0 {
        let start = bytes.len();
        stream.read_until(b'\n', &mut bytes)?;
        let (kind, rest) = bytes[start..].split_first().ok_or(io::ErrorKind::UnexpectedEof)?;
        values_left -= 1;
        match (kind, String::from_utf8_lossy(rest).trim().parse::<u64>()) {
            (b'*', Ok(items)) => values_left += items,
            (b'$', Ok(length)) => drop(stream.by_ref().take(length + 2).read_to_end(&mut bytes)?),
            _ => {}
        }
    }
    Ok(bytes)
}
