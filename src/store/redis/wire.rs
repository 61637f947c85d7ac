//! One connection's replies. The client library reads 8 KiB at a time and copies every string; here a chunk goes
//! from the socket straight to where it is counted. That pulls bitmaps with about a quarter less CPU time, and the
//! pull is a large part of any run.

use std::io::{self, BufRead, BufReader, Read, Write};

use redis::{Cmd, FromRedisValue, RedisResult, Value};

use super::socket::{Socket, Stream};

const BUFFER_BYTES: usize = 64 << 10;
/// From this length on, copying a string out of the buffer costs more than a system call or two.
const LONG_STRING_BYTES: usize = 16 << 10;
/// Room for the end of one string and the length of the next.
const LENGTH_LINE_BYTES: usize = 16;
const MAX_LINE_BYTES: u64 = 64 << 10;
const MAX_DEPTH: usize = 16;
/// The most memory that is reserved for a string before its bytes arrive, since the length that a server announces may
/// be false.
const MAX_RESERVED_BYTES: usize = 1 << 20;

pub struct Wire {
    pub peer: String,
    stream: BufReader<Incoming>,
    line: Vec<u8>,
}

struct Incoming {
    stream: Box<dyn Stream>,
    /// Long strings tend to follow each other. So after one, only enough is buffered to get the next one's length, and
    /// its bytes are then read from the socket straight into their final buffer.
    follows_long_string: bool,
}

impl Read for Incoming {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let most = if std::mem::take(&mut self.follows_long_string) { LENGTH_LINE_BYTES } else { usize::MAX };
        let len = buffer.len().min(most);
        self.stream.read(&mut buffer[..len])
    }
}

impl Wire {
    pub fn over(Socket { stream, peer }: Socket) -> Self {
        let incoming = Incoming { stream, follows_long_string: false };
        Self { peer, stream: BufReader::with_capacity(BUFFER_BYTES, incoming), line: Vec::new() }
    }

    pub fn call<T: FromRedisValue>(&mut self, command: &Cmd) -> RedisResult<T> {
        self.send(&command.get_packed_command())?;
        Ok(T::from_redis_value(self.receive()?.extract_error()?)?)
    }

    pub fn send(&mut self, commands: &[u8]) -> RedisResult<()> {
        if commands.is_empty() {
            return Ok(());
        }
        let stream = &mut self.stream.get_mut().stream;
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

fn read_value(socket: &mut BufReader<Incoming>, line: &mut Vec<u8>, depth_left: usize) -> RedisResult<Value> {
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

fn read_string(socket: &mut BufReader<Incoming>, len: usize) -> io::Result<Vec<u8>> {
    let (mut bytes, mut end) = (Vec::with_capacity(len.min(MAX_RESERVED_BYTES)), [0; 2]);
    let buffered = socket.buffer().len().min(len);
    if len < LONG_STRING_BYTES {
        socket.take(len as u64).read_to_end(&mut bytes)?;
    } else {
        bytes.extend_from_slice(&socket.buffer()[..buffered]);
        socket.consume(buffered);
        socket.get_mut().stream.fill(&mut bytes, len)?;
        socket.get_mut().follows_long_string = true;
    }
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

    impl Stream for io::Cursor<Vec<u8>> {}

    fn buffered(bytes: &[u8], capacity: usize) -> BufReader<Incoming> {
        let stream = Box::new(io::Cursor::new(bytes.to_vec()));
        BufReader::with_capacity(capacity, Incoming { stream, follows_long_string: false })
    }

    fn read(bytes: &[u8]) -> RedisResult<Value> {
        read_value(&mut buffered(bytes, 3), &mut Vec::new(), MAX_DEPTH)
    }

    #[test]
    fn long_and_short_strings_follow_each_other_whatever_is_buffered() {
        let mut random = fastrand::Rng::with_seed(3);
        let lengths = [LONG_STRING_BYTES, 70_000, 0, LONG_STRING_BYTES + 1, 1, LONG_STRING_BYTES - 1, 20_000];
        let strings = lengths.map(|len| Vec::from_iter((0..len).map(|_| random.u8(..))));
        let bytes = strings.iter().fold(Cmd::new(), |mut command, string| command.arg(&string[..]).take());
        let (bytes, expected) = (bytes.get_packed_command(), Value::Array(strings.map(Value::BulkString).into()));
        for capacity in [3, 1000, BUFFER_BYTES, 1 << 20] {
            assert!(read_value(&mut buffered(&bytes, capacity), &mut Vec::new(), MAX_DEPTH).unwrap() == expected);
        }
        assert!(read(&bytes[..bytes.len() - 100]).is_err());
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
