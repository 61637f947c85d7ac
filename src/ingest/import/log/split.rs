//! Cuts one row of delimited text into fields.
//!
//! The `csv` crate is not used, because it lets a stray quote swallow the rows after it with no error, and here that
//! would be a silently low count.

use std::borrow::Cow;

use memchr::{memchr, memchr_iter, memchr2_iter, memchr3};
use wide::u8x16;

use super::window::{Extent, past_line_end, trimmed};

/// This many bytes are searched at once, each for one bit of a mask.
const SPAN_BYTES: usize = 64;

#[derive(Debug, Clone, Copy)]
struct Field {
    start: usize,
    end: usize,
    doubled_quotes: bool,
}

/// Holds the fields of the row that was split last, as positions in its text.
#[derive(Debug)]
pub struct Splitter {
    separator: u8,
    /// How many fields a row should have, once that is known.
    width: Option<usize>,
    fields: Vec<Field>,
    /// A quote was never closed, or text followed its end. The row then ends with the line on which it opened.
    pub stray_quote: bool,
}

impl Splitter {
    pub fn new(separator: u8) -> Self {
        Self { separator, width: None, fields: Vec::new(), stray_quote: false }
    }

    pub fn of_width(separator: u8, width: usize) -> Self {
        Self { width: Some(width), ..Self::new(separator) }
    }

    /// Splits the row that `text` starts with.
    #[inline]
    pub fn split(&mut self, text: &[u8]) -> Extent {
        self.split_unquoted(text).unwrap_or_else(|| self.split_any(text))
    }

    /// This is only a fast path: `split_any` would do the same. Returns `None` for a row that has a quote, and for one
    /// at the very end of the text.
    #[inline(always)]
    fn split_unquoted(&mut self, text: &[u8]) -> Option<Extent> {
        self.fields.clear();
        self.stray_quote = false;
        let mut start = 0;
        for (offset, span) in (0..).step_by(SPAN_BYTES).zip(text.as_chunks().0) {
            let stops = positions(span, *b"\n\r\"");
            let before_first_stop = stops.wrapping_sub(1) & !stops;
            let mut separators = positions(span, [self.separator]) & before_first_stop;
            while separators != 0 {
                let end = offset + separators.trailing_zeros() as usize;
                self.fields.push(Field { start, end, doubled_quotes: false });
                (start, separators) = (end + 1, separators & (separators - 1));
            }
            if stops != 0 {
                let end = offset + stops.trailing_zeros() as usize;
                self.fields.push(Field { start, end, doubled_quotes: false });
                return (text[end] != b'"').then(|| Extent { bytes: past_line_end(text, end), lines: 1 });
            }
        }
        None
    }

    fn split_any(&mut self, text: &[u8]) -> Extent {
        let extent = self.split_fields(text, true);
        if self.separator == b'\t' && self.quotes_are_only_text(text, extent) {
            return self.split_fields(text, false);
        }
        extent
    }

    /// Many writers of tab-separated text never quote. A field there can start with a quote, as `"Dune` does, and a
    /// later one can end with one, as `27"` does, and all that is between them then looks like one quoted field.
    /// That has happened if the supposed row starts and ends with lines that are whole rows in themselves.
    #[inline]
    fn quotes_are_only_text(&self, text: &[u8], row: Extent) -> bool {
        let Some(width) = self.width.filter(|width| row.lines > 1 || self.count() < *width) else { return false };
        let is_whole_row = |line: &[u8]| memchr_iter(b'\t', line).count() + 1 >= width;
        let mut lines = text[..row.bytes].split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
        lines.next().is_some_and(is_whole_row) && lines.next_back().is_none_or(is_whole_row)
    }

    #[inline(always)]
    fn split_fields(&mut self, text: &[u8], reads_quotes: bool) -> Extent {
        self.fields.clear();
        self.stray_quote = false;
        let (mut at, mut lines) = (0, 1);
        loop {
            at = past_spaces(text, at);
            let opens = reads_quotes && text.get(at) == Some(&b'"');
            let field = match opens.then(|| self.quoted(text, at + 1)).flatten() {
                Some(field) => {
                    lines += line_breaks(&text[field.start..field.end]);
                    at = past_spaces(text, field.end + 1);
                    field
                }
                // In tab-separated text, a quote that is not closed is just a character.
                None if opens && self.separator != b'\t' => {
                    self.stray_quote = true;
                    break;
                }
                None => {
                    let start = at;
                    at = memchr3(self.separator, b'\n', b'\r', &text[at..]).map_or(text.len(), |end| at + end);
                    Field { start, end: at, doubled_quotes: false }
                }
            };
            self.fields.push(field);
            if text.get(at) != Some(&self.separator) {
                break;
            }
            at += 1;
        }
        Extent { bytes: past_line_end(text, at), lines }
    }

    /// The quoted field whose text begins at `start`, or `None` if it is not closed just before a separator or a line end.
    fn quoted(&self, text: &[u8], start: usize) -> Option<Field> {
        let mut field = Field { start, end: start, doubled_quotes: false };
        loop {
            field.end += memchr(b'"', &text[field.end..])?;
            if text.get(field.end + 1) != Some(&b'"') {
                let next = text.get(past_spaces(text, field.end + 1));
                return next.is_none_or(|next| [self.separator, b'\n', b'\r'].contains(next)).then_some(field);
            }
            field.doubled_quotes = true;
            field.end += 2;
        }
    }

    pub fn count(&self) -> usize {
        self.fields.len()
    }

    /// A field's trimmed value. It is empty if the row has no such field.
    #[inline(always)]
    pub fn field<'a>(&self, text: &'a [u8], at: usize) -> Cow<'a, [u8]> {
        let Some(field) = self.fields.get(at) else { return Cow::Borrowed(&[]) };
        let value = trimmed(&text[field.start..field.end]);
        if field.doubled_quotes { undoubled(value).into() } else { value.into() }
    }

    /// Makes `value` what `field` gives.
    #[inline(always)]
    pub fn copy_field(&self, text: &[u8], at: usize, value: &mut Vec<u8>) {
        const SHORT_BYTES: usize = 16;
        value.clear();
        // Copying a fixed length and then cutting it is several times quicker than copying a varying one.
        if let Some(&Field { start, end, doubled_quotes: false }) = self.fields.get(at)
            && let Some(bytes) = text[start..].first_chunk::<SHORT_BYTES>()
            && let Some([b'!'..=b'~', ..]) = bytes.get(..end - start)
            && let [.., b'!'..=b'~'] = bytes[..end - start]
        {
            value.extend_from_slice(bytes);
            return value.truncate(end - start);
        }
        value.extend_from_slice(&self.field(text, at));
    }

    pub fn is_quoted(&self, text: &[u8], at: usize) -> bool {
        self.fields.get(at).is_some_and(|field| text[..field.start].ends_with(b"\""))
    }

    /// Whether the fields from this one on are all empty.
    pub fn is_empty_from(&self, text: &[u8], first: usize) -> bool {
        (first..self.count()).all(|at| self.field(text, at).is_empty())
    }
}

/// A mask of the bytes that are any of the `wanted`, with the first byte in its lowest bit.
#[inline(always)]
fn positions<const COUNT: usize>(span: &[u8; SPAN_BYTES], wanted: [u8; COUNT]) -> u64 {
    let mut mask = 0;
    for (at, bytes) in span.as_chunks().0.iter().enumerate() {
        let mut found = u8x16::splat(0);
        for byte in wanted {
            found |= u8x16::new(*bytes).simd_eq(u8x16::splat(byte));
        }
        mask |= u64::from(found.to_bitmask()) << (16 * at);
    }
    mask
}

/// Counts line breaks, of which a CRLF is one.
fn line_breaks(text: &[u8]) -> u64 {
    memchr2_iter(b'\n', b'\r', text).filter(|at| !text[*at..].starts_with(b"\r\n")).count() as u64
}

/// Turns each `""` into one quote.
fn undoubled(value: &[u8]) -> Vec<u8> {
    let mut quotes = 0;
    let kept = |byte: &u8| {
        quotes += usize::from(*byte == b'"');
        *byte != b'"' || quotes % 2 == 1
    };
    value.iter().copied().filter(kept).collect()
}

#[inline]
fn past_spaces(text: &[u8], at: usize) -> usize {
    at + text[at..].iter().take_while(|byte| **byte == b' ').count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(separator: u8, mut text: &[u8]) -> Vec<Option<Vec<Vec<u8>>>> {
        let (mut splitter, mut rows) = (Splitter::new(separator), Vec::new());
        while !text.is_empty() {
            let row = splitter.split(text);
            let fields = (0..splitter.count()).map(|at| splitter.field(text, at).into_owned());
            rows.push((!splitter.stray_quote).then(|| fields.collect()));
            text = &text[row.bytes..];
        }
        rows
    }

    #[test]
    fn what_the_csv_crate_writes_is_read_back_and_noise_never_panics() {
        let mut random = fastrand::Rng::with_seed(6);
        for _ in 0..2000 {
            let separator = *random.choice(b",;\t|").unwrap();
            let terminator = if random.bool() { csv::Terminator::CRLF } else { csv::Terminator::Any(b'\n') };
            let mut noise = || (0..random.usize(..9)).map(|_| *random.choice(b"ab\"\",;\t \r\n").unwrap()).collect();
            let table: [[Vec<u8>; 3]; 4] = std::array::from_fn(|_| std::array::from_fn(|_| noise()));
            let mut writer = csv::WriterBuilder::new().delimiter(separator).terminator(terminator).from_writer(vec![]);
            table.iter().for_each(|row| writer.write_record(row).unwrap());
            let expected = table.clone().map(|row| Some(row.map(|field| field.trim_ascii().to_vec()).to_vec()));
            assert_eq!(rows(separator, &writer.into_inner().unwrap()), expected);
            rows(separator, &table.concat().concat());
        }
    }

    #[test]
    fn the_fast_path_splits_as_the_general_one_does() {
        let (mut random, mut compared) = (fastrand::Rng::with_seed(7), 0);
        for _ in 0..3000 {
            let (separator, rare) = (*random.choice(b",\t").unwrap(), random.u8(2..120));
            let mut byte = |_| match random.u8(..rare) {
                0 => *random.choice(b"\"\r\n\n").unwrap(),
                _ => *random.choice(b"abcd\xff ,\t").unwrap(),
            };
            let text = Vec::from_iter((0..300).map(&mut byte));
            let [mut fast, mut general] = [(); 2].map(|()| Splitter::of_width(separator, 9));
            let Some(extent) = fast.split_unquoted(&text) else { continue };
            assert_eq!(extent, general.split_any(&text));
            let fields = |it: &Splitter| Vec::from_iter((0..it.count()).map(|at| it.field(&text, at)));
            assert_eq!(fields(&fast), fields(&general));
            for (at, field) in fields(&general).into_iter().enumerate() {
                let mut copy = vec![7];
                fast.copy_field(&text, at, &mut copy);
                assert_eq!(copy, *field);
            }
            compared += 1;
        }
        assert!(compared > 1000);
    }

    #[test]
    fn a_stray_quote_spoils_only_its_own_row() {
        let good = |a: &str, b: &str| Some(vec![a.into(), b.into()]);
        assert_eq!(rows(b',', b"1,\"oops\n2,x\n3, \"y,\" \n"), [None, good("2", "x"), good("3", "y,")]);
        assert_eq!(rows(b'\t', b"1\t\"Hi\" there\n2\t\"x"), [good("1", "\"Hi\" there"), good("2", "\"x")]);
    }

    #[test]
    fn line_breaks_inside_quotes_are_counted() {
        assert_eq!(Splitter::new(b',').split(b"1,\"a\r\nb\nc\"\r\n2,d"), Extent { bytes: 12, lines: 3 });
    }
}
