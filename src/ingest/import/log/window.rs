//! A log's text, decoded and seen through a window that always holds a whole row.

use std::io::{self, Read};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;

pub const MAX_ROW_BYTES: usize = 1 << 20;
const WINDOW_BYTES: usize = 4 * MAX_ROW_BYTES;

pub struct Window<'a> {
    text: Box<dyn Read + 'a>,
    buffer: Vec<u8>,
    at: usize,
    filled: usize,
    ended: bool,
    /// The line that the window starts on.
    pub line: u64,
}

/// The extent of one row, with its line end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Extent {
    pub bytes: usize,
    pub lines: u64,
}

impl<'a> Window<'a> {
    pub fn open(bytes: impl Read + 'a, encoding: Option<&'static Encoding>) -> Self {
        let mut decoding = DecodeReaderBytesBuilder::new();
        decoding.encoding(encoding).bom_override(true).utf8_passthru(encoding.is_none()).strip_bom(true);
        let text = Box::new(decoding.build(bytes));
        Self { text, buffer: vec![0; WINDOW_BYTES], at: 0, filled: 0, ended: false, line: 1 }
    }

    /// The first bytes of the text. This reads less than `ahead` does.
    pub fn head(&mut self, bytes: usize) -> io::Result<&[u8]> {
        self.refill(bytes)?;
        Ok(&self.buffer[..self.filled])
    }

    /// All the text that is left, or more of it than the longest row. It is empty at the end.
    #[inline]
    pub fn ahead(&mut self) -> io::Result<&[u8]> {
        if self.filled - self.at <= MAX_ROW_BYTES + 1 && !self.ended {
            self.refill(WINDOW_BYTES)?;
        }
        Ok(&self.buffer[self.at..self.filled])
    }

    #[inline]
    pub fn pass(&mut self, row: Extent) {
        self.at += row.bytes;
        self.line += row.lines;
    }

    fn refill(&mut self, bytes: usize) -> io::Result<()> {
        self.buffer.copy_within(self.at..self.filled, 0);
        (self.filled, self.at) = (self.filled - self.at, 0);
        while self.filled < bytes && !self.ended {
            match self.text.read(&mut self.buffer[self.filled..bytes]) {
                Ok(0) => self.ended = true,
                Ok(bytes) => self.filled += bytes,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}

/// The position just after the LF, CRLF or CR that ends the line which holds `at`.
#[inline]
pub fn past_line_end(text: &[u8], at: usize) -> usize {
    match &text[at..] {
        [b'\n', ..] => at + 1,
        [b'\r', b'\n', ..] => at + 2,
        rest => match memchr::memchr2(b'\n', b'\r', rest) {
            Some(end) if rest[end..].starts_with(b"\r\n") => at + end + 2,
            Some(end) => at + end + 1,
            None => text.len(),
        },
    }
}

/// Drops white space from both ends of `text`, including no-break and zero-width spaces.
#[inline]
pub fn trimmed(text: &[u8]) -> &[u8] {
    match text {
        [b'!'..=b'~', .., b'!'..=b'~'] | [b'!'..=b'~'] | [] => text,
        _ => str::from_utf8(text).map_or(text.trim_ascii(), |text| {
            text.trim_matches(|c: char| c.is_whitespace() || c == '\u{feff}' || c == '\u{200b}').as_bytes()
        }),
    }
}
