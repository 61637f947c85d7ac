//! One row of delimited text, cut into fields.
//!
//! The `csv` crate lets a stray quote swallow the rows after it without a word, which here would be a
//! silently low count.

use std::borrow::Cow;

use memchr::{memchr, memchr2_iter, memchr3};

use super::window::{Extent, past_line_end, trimmed};

#[derive(Debug, Clone, Copy)]
struct Field {
    start: usize,
    end: usize,
    doubled_quotes: bool,
}

/// The fields of the row last split, as places in its text.
#[derive(Debug)]
pub struct Splitter {
    separator: u8,
    fields: Vec<Field>,
    /// A quote was never closed, or text followed it. The row then ends with the line where it opened.
    pub stray_quote: bool,
}

impl Splitter {
    pub fn new(separator: u8) -> Self {
        Self { separator, fields: Vec::new(), stray_quote: false }
    }

    /// Splits the row that `text` starts with.
    #[inline]
    pub fn split(&mut self, text: &[u8]) -> Extent {
        self.fields.clear();
        self.stray_quote = false;
        let (mut at, mut lines) = (0, 1);
        loop {
            at = past_spaces(text, at);
            let opens = text.get(at) == Some(&b'"');
            let field = match opens.then(|| self.quoted(text, at + 1)).flatten() {
                Some(field) => {
                    let breaks = memchr2_iter(b'\n', b'\r', &text[..field.end][field.start..]);
                    lines += breaks.filter(|at| !text[field.start + at..].starts_with(b"\r\n")).count() as u64;
                    at = past_spaces(text, field.end + 1);
                    field
                }
                // Many writers of tab-separated text never quote, so there a quote can be just a character.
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

    /// A field's value, trimmed; empty past the last field.
    #[inline(always)]
    pub fn field<'a>(&self, text: &'a [u8], at: usize) -> Cow<'a, [u8]> {
        let Some(field) = self.fields.get(at) else { return Cow::Borrowed(&[]) };
        let value = trimmed(&text[field.start..field.end]);
        if field.doubled_quotes { undoubled(value).into() } else { value.into() }
    }

    /// Whether the fields from this one on are all empty.
    pub fn is_empty_from(&self, text: &[u8], first: usize) -> bool {
        (first..self.count()).all(|at| self.field(text, at).is_empty())
    }
}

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
