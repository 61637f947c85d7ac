//! One connection. The client library reads replies 8 KiB at a time through a general parser, which takes
//! more of a run's time than all its counting. So on plain TCP, strings, integers and arrays are read here.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use redis::{Cmd, ConnectionAddr, FromRedisValue, RedisResult, Value};

const BUFFER_BYTES: usize = 64 << 10;
const MAX_LINE_BYTES: u64 = 64 << 10;
const MAX_DEPTH: usize = 16;
/// A length is only a claim until the bytes arrive.
const MAX_RESERVED_BYTES: usize = 1 << 20;

pub enum Wire {
    Plain {
        socket: BufReader<TcpStream>,
        line: Vec<u8>,
    },
    /// TLS or a unix socket.
    Library(Box<redis::Connection>),
}

#[derive(Clone, Copy)]
pub struct Timeouts {
    pub connect: Duration,
    pub reply: Duration,
}

impl Wire {
    /// Connects and logs in.
    pub fn open(client: &redis::Client, timeouts: Timeouts) -> RedisResult<Self> {
        let info = client.get_connection_info();
        let ConnectionAddr::Tcp(host, port) = info.addr() else {
            let connection = client.get_connection_with_timeout(timeouts.connect)?;
            connection.set_read_timeout(Some(timeouts.reply))?;
            connection.set_write_timeout(Some(timeouts.reply))?;
            return Ok(Self::Library(connection.into()));
        };
        let socket = BufReader::with_capacity(BUFFER_BYTES, connect(host, *port, timeouts)?);
        let mut wire = Self::Plain { socket, line: Vec::new() };
        if let Some(password) = info.redis_settings().password() {
            wire.call::<()>(redis::cmd("AUTH").arg(info.redis_settings().username()).arg(password))?;
        }
        Ok(wire)
    }

    pub fn call<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        self.send(&command.get_packed_command())?;
        Ok(T::from_redis_value(self.receive()?.extract_error()?)?)
    }

    pub fn send(&mut self, commands: &[u8]) -> RedisResult<()> {
        match self {
            Self::Plain { socket, .. } => Ok(socket.get_mut().write_all(commands)?),
            Self::Library(connection) => connection.send_packed_command(commands),
        }
    }

    /// Whether the next reply is known to have begun arriving.
    pub fn has_reply(&self) -> bool {
        matches!(self, Self::Plain { socket, .. } if !socket.buffer().is_empty())
    }

    pub fn receive(&mut self) -> RedisResult<Value> {
        match self {
            Self::Plain { socket, line } => read_value(socket, line, MAX_DEPTH),
            Self::Library(connection) => connection.recv_response(),
        }
    }
}

fn connect(host: &str, port: u16, timeouts: Timeouts) -> io::Result<TcpStream> {
    let mut attempt = Err(io::ErrorKind::AddrNotAvailable.into());
    for address in (host, port).to_socket_addrs()? {
        attempt = attempt.or_else(|_| TcpStream::connect_timeout(&address, timeouts.connect));
    }
    let socket = attempt?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(timeouts.reply))?;
    socket.set_write_timeout(Some(timeouts.reply))?;
    Ok(socket)
}

fn read_value(socket: &mut impl BufRead, line: &mut Vec<u8>, depth_left: usize) -> RedisResult<Value> {
    line.clear();
    socket.take(MAX_LINE_BYTES).read_until(b'\n', line)?;
    let Some((&kind, text)) = line.strip_suffix(b"\r\n").and_then(<[u8]>::split_first) else {
        return Err(if line.is_empty() { closed() } else { not_redis() }.into());
    };
    if matches!(kind, b'+' | b'-') {
        return redis::parse_redis_value(line);
    }
    let number: i64 = str::from_utf8(text).ok().and_then(|text| text.parse().ok()).ok_or_else(not_redis)?;
    match (kind, usize::try_from(number)) {
        (b':', _) => Ok(Value::Int(number)),
        (b'$' | b'*', Err(_)) => Ok(Value::Nil),
        (b'$', Ok(len)) => Ok(Value::BulkString(read_string(socket, len)?)),
        (b'*', Ok(len)) if depth_left > 0 => {
            (0..len).map(|_| read_value(socket, line, depth_left - 1)).collect::<Result<_, _>>().map(Value::Array)
        }
        _ => Err(not_redis().into()),
    }
}

fn read_string(socket: &mut impl BufRead, len: usize) -> io::Result<Vec<u8>> {
    let (mut bytes, mut end) = (Vec::with_capacity(len.min(MAX_RESERVED_BYTES)), [0; 2]);
    socket.take(len as u64).read_to_end(&mut bytes)?;
    socket.read_exact(&mut end)?;
    if end == *b"\r\n" { Ok(bytes) } else { Err(not_redis()) }
}

fn closed() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "it closed the connection")
}

fn not_redis() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "its reply is not in the Redis protocol")
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPLIES: [&[u8]; 8] = [
        b"+OK\r\n",
        b"-MOVED 1 host:2\r\n",
        b":-2\r\n",
        b"$-1\r\n",
        b"$0\r\n\r\n",
        b"$5\r\n\r\n\xff\r\n\r\n",
        b"*-1\r\n",
        b"*3\r\n$1\r\n0\r\n*0\r\n*2\r\n$-1\r\n-ERR no\r\n",
    ];

    fn read(bytes: &[u8]) -> RedisResult<Value> {
        read_value(&mut BufReader::with_capacity(3, bytes), &mut Vec::new(), MAX_DEPTH)
    }

    #[test]
    fn replies_read_as_the_library_reads_them() {
        for reply in REPLIES {
            assert_eq!(read(reply).unwrap(), redis::parse_redis_value(reply).unwrap());
        }
    }

    #[test]
    fn a_reply_cut_short_is_an_error() {
        for reply in REPLIES {
            (0..reply.len()).for_each(|len| assert!(read(&reply[..len]).is_err(), "{:?}", &reply[..len]));
        }
    }

    #[test]
    fn other_protocols_and_wild_lengths_are_errors() {
        let nested = "*1\r\n".repeat(100_000);
        let wild = ["HTTP/1.1 400\r\n", "$9223372036854775807\r\n", "*9223372036854775807\r\n", "$1\r\nabc", &nested];
        wild.iter().for_each(|reply| assert!(read(reply.as_bytes()).is_err(), "{reply:.30}"));
    }
}
