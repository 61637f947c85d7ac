//! Forwards bytes, as a load balancer does. Unlike `Proxy` it lets commands run ahead of their replies, and it
//! holds those until the server falls silent, which shows how much a client had asked for at once.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use crate::support::Server;

const SILENCE: Duration = Duration::from_millis(2);

pub struct Relay {
    port: u16,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    upstream: AtomicU16,
    held: AtomicUsize,
    most_held: AtomicUsize,
}

impl Relay {
    pub fn to(server: &Server) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        relay.point_at(server);
        let state = relay.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = state.clone();
                thread::spawn(move || {
                    _ = forward(&client, &state);
                    client.shutdown(Shutdown::Both)
                });
            }
        });
        relay
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// For new connections only.
    pub fn point_at(&self, server: &Server) {
        self.state.upstream.store(server.port(), SeqCst);
    }

    /// The most bytes of replies that have waited at once, over all connections. A slow machine can only lower it.
    pub fn most_held(&self) -> usize {
        self.state.most_held.load(SeqCst)
    }
}

fn forward(mut client: &TcpStream, state: &State) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", state.upstream.load(SeqCst)))?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    server.set_read_timeout(Some(SILENCE))?;
    let (mut commands, mut upstream) = (client.try_clone()?, server.try_clone()?);
    thread::spawn(move || {
        _ = io::copy(&mut commands, &mut upstream);
        upstream.shutdown(Shutdown::Both)
    });
    let (mut buffer, mut held) = (vec![0; 1 << 20], Vec::new());
    loop {
        match server.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(len) => {
                held.extend_from_slice(&buffer[..len]);
                state.most_held.fetch_max(state.held.fetch_add(len, SeqCst) + len, SeqCst);
            }
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                state.held.fetch_sub(held.len(), SeqCst);
                client.write_all(&std::mem::take(&mut held))?;
            }
            Err(error) => return Err(error),
        }
    }
}
