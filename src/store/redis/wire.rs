//! One connection. The client library reads replies 8 KiB at a time through a general parser, which takes
//! more of a run's time than all its counting. So on plain TCP, strings, integers and arrays are read here.

use std::io::{self, BufRead, BufReader, Read, Write};

use redis::{Cmd, FromRedisValue, RedisResult, Value};

use super::socket::{Socket, Stream};

const BUFFER_BYTES: usize = 64 << 10;
const MAX_LINE_BYTES: u64 = 64 << 10;
const MAX_DEPTH: usize = 16;
/// A length is only a claim until the bytes arrive.
const MAX_RESERVED_BYTES: usize = 1 << 20;

pub struct Wire {
    pub peer: String,
    stream: BufReader<Box<dyn Stream>>,
    line: Vec<u8>,
}

impl Wire {
    pub fn over(Socket { stream, peer }: Socket) -> Self {
        Self { peer, stream: BufReader::with_capacity(BUFFER_BYTES, stream), line: Vec::new() }
    }

    pub fn call<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        self.send(&command.get_packed_command())?;
        Ok(T::from_redis_value(self.receive()?.extract_error()?)?)
    }

    pub fn send(&mut self, commands: &[u8]) -> RedisResult<()> {
        if commands.is_empty() {
            return Ok(());
        }
        let stream = self.stream.get_mut();
        Ok(stream.write_all(commands).and_then(|()| stream.flush())?)
    }

    /// Whether the next reply is known to have begun arriving.
    pub fn has_reply(&self) -> bool {
        !self.stream.buffer().is_empty()
    }

    pub fn receive(&mut self) -> RedisResult<Value> {
        read_value(&mut self.stream, &mut self.line, MAX_DEPTH)
    }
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
