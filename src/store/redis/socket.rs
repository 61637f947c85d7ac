//! A stream of bytes to one server: TCP, TLS or a unix socket, with a limit on every wait.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};

use crate::model::Stop;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// The timeout once the process has been told to stop. It is long enough for a healthy server to take the run's last
/// writes, and short enough that a silent one cannot use up the half minute for which a supervisor waits.
const TIMEOUT_WHEN_STOPPING: Duration = Duration::from_secs(3);
const STOP_POLL: Duration = Duration::from_millis(200);

pub trait Stream: Read + Write + Send {
    /// Reads until `bytes` is `len` long or the stream ends.
    fn fill(&mut self, bytes: &mut Vec<u8>, len: usize) -> io::Result<()> {
        self.take((len - bytes.len()) as u64).read_to_end(bytes).map(drop)
    }
}

impl Stream for StreamOwned<ClientConnection, Box<dyn Stream>> {}

impl<S: Read + Write + Send> Stream for Timed<S> {
    /// This reads from the inner socket directly, since only the standard library's own sockets can read into memory
    /// that has not been zeroed.
    fn fill(&mut self, bytes: &mut Vec<u8>, len: usize) -> io::Result<()> {
        self.wait(|socket| socket.take((len - bytes.len()) as u64).read_to_end(bytes)).map(drop)
    }
}

pub struct Socket {
    pub stream: Box<dyn Stream>,
    /// The server's resolved address, which is the same however its name was spelled.
    pub peer: String,
}

impl Socket {
    pub fn tcp(host: &str, port: u16, timeout: Duration) -> io::Result<Self> {
        let mut attempt = Err(ErrorKind::AddrNotAvailable.into());
        for address in (host, port).to_socket_addrs()? {
            attempt = attempt.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT.min(timeout)));
        }
        let socket = attempt?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(STOP_POLL.min(timeout)))?;
        socket.set_write_timeout(Some(STOP_POLL.min(timeout)))?;
        Ok(Self { peer: socket.peer_addr()?.to_string(), stream: Box::new(Timed { socket, timeout }) })
    }

    pub fn unix(path: &Path, timeout: Duration) -> io::Result<Self> {
        let socket = UnixStream::connect(path)?;
        socket.set_read_timeout(Some(STOP_POLL.min(timeout)))?;
        socket.set_write_timeout(Some(STOP_POLL.min(timeout)))?;
        Ok(Self { peer: path.display().to_string(), stream: Box::new(Timed { socket, timeout }) })
    }

    /// Starts TLS with a server whose certificate must be for `name`.
    pub fn secured(mut self, config: &Arc<ClientConfig>, name: &str) -> io::Result<Self> {
        let name = ServerName::try_from(name.to_owned()).map_err(io::Error::other)?;
        let mut tls = ClientConnection::new(config.clone(), name).map_err(io::Error::other)?;
        tls.complete_io(&mut self.stream)?;
        Ok(Self { stream: Box::new(StreamOwned::new(tls, self.stream)), peer: self.peer })
    }
}

/// A socket that wakes often, to see whether the process has been asked to stop.
struct Timed<S> {
    socket: S,
    timeout: Duration,
}

impl<S> Timed<S> {
    fn wait<T>(&mut self, mut call: impl FnMut(&mut S) -> io::Result<T>) -> io::Result<T> {
        let started = Instant::now();
        loop {
            match call(&mut self.socket) {
                Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
                done => return done,
            }
            let waited = started.elapsed();
            if waited >= self.timeout || waited >= TIMEOUT_WHEN_STOPPING && Stop::of_process().check().is_err() {
                return Err(ErrorKind::TimedOut.into());
            }
        }
    }
}

impl<S: Read> Read for Timed<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.wait(|socket| socket.read(buffer))
    }
}

impl<S: Write> Write for Timed<S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.wait(|socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
