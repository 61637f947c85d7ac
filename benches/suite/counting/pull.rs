//! The limit of any client: bytes come off a raw socket and are dropped unparsed.

use std::io::{Read, Write};
use std::net::TcpStream;

use super::data::Data;
use crate::measure;

const BYTES_IN_FLIGHT: usize = 1 << 20;
/// With shorter replies than this, the commands in flight are what is bounded.
const LEAST_COST: usize = 256;

/// The seconds that the faster of two chunk sizes takes to pull every key.
pub fn at_its_best(data: &Data) -> f64 {
    let with_chunks_of = |chunk_bytes| {
        let rounds = rounds(data, chunk_bytes);
        measure::least(5, || measure::seconds(|| pull(data.server.port(), &rounds)))
    };
    with_chunks_of(64 << 10).min(with_chunks_of(256 << 10))
}

/// The least CPU time, of this process and the server together, that pulling every key takes.
pub fn cpu_seconds(data: &Data) -> f64 {
    let both = || measure::own_cpu_seconds() + measure::cpu_seconds(&data.server);
    let with_chunks_of = |chunk_bytes| {
        let rounds = rounds(data, chunk_bytes);
        measure::least(5, || {
            let before = both();
            pull(data.server.port(), &rounds);
            both() - before
        })
    };
    with_chunks_of(64 << 10).min(with_chunks_of(256 << 10))
}

/// Commands that fill a quarter of the window, and the size of their replies.
#[derive(Default)]
struct Round {
    commands: Vec<u8>,
    reply_bytes: usize,
    cost: usize,
}

fn rounds(data: &Data, chunk_bytes: usize) -> Vec<Round> {
    let (mut rounds, mut round) = (Vec::new(), Round::default());
    for (key, len) in &data.keys {
        for offset in (0..*len).step_by(chunk_bytes) {
            let bytes = chunk_bytes.min(len - offset);
            let command = match bytes == *len {
                true => redis::cmd("GET").arg(key).take(),
                false => redis::cmd("GETRANGE").arg(key).arg(offset).arg(offset + bytes - 1).take(),
            };
            command.write_packed_command(&mut round.commands);
            round.reply_bytes += format!("${bytes}\r\n\r\n").len() + bytes;
            round.cost += bytes.max(LEAST_COST);
            if round.cost >= BYTES_IN_FLIGHT / 4 {
                rounds.push(std::mem::take(&mut round));
            }
        }
    }
    rounds.push(round);
    rounds
}

fn pull(port: u16, rounds: &[Round]) {
    let mut socket = TcpStream::connect(("127.0.0.1", port)).unwrap();
    socket.set_nodelay(true).unwrap();
    let (mut unsent, mut buffer) = (rounds.iter(), vec![0; BYTES_IN_FLIGHT]);
    unsent.by_ref().take(4).for_each(|round| socket.write_all(&round.commands).unwrap());
    for round in rounds {
        socket.read_exact(&mut buffer[..round.reply_bytes]).unwrap();
        if let Some(next) = unsent.next() {
            socket.write_all(&next.commands).unwrap();
        }
    }
}
