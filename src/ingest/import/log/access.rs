//! The access logs of web servers, in the Common Log Format or its "combined" extension.

use std::net::IpAddr;

use memchr::{memchr, memchr2};

use super::choice::Choice;
use super::columns::{Column, SAMPLED_ROWS};
use super::events::EventMaker;
use super::log_state::Time;
use super::time::TimeReader;
use super::window::{Extent, past_line_end};
use super::{Format, Refusal, Take, user};

/// The names that nginx gives to these fields, where it has one.
const NAMES: [&str; 10] = [
    "remote_addr",
    "remote_ident",
    "remote_user",
    "time_local",
    "request_method",
    "uri",
    "status",
    "body_bytes_sent",
    "http_referer",
    "http_user_agent",
];
const TIME: usize = 3;

type Fields<'a> = [&'a [u8]; NAMES.len()];

/// Splits a line such as `192.0.2.1 - ann [03/Mar/2025:10:00:00 +0000] "GET /a HTTP/1.1" 200 12 "-" "curl"`.
fn split(line: &[u8]) -> Option<Fields<'_>> {
    let mut rest = line.trim_ascii();
    let (address, ident) = client(&mut rest)?;
    // A user's name may hold spaces.
    let (name, mut rest) = rest.split_at(memchr(b'[', rest)?);
    let time = next_enclosed(&mut rest, b'[', b']')?;
    let mut request = next_enclosed(&mut rest, b'"', b'"')?;
    let (method, target) = (next_word(&mut request), next_word(&mut request));
    let path = &target[..memchr(b'?', target).unwrap_or(target.len())];
    let (status, size) = (next_word(&mut rest), next_word(&mut rest));
    let referer = next_enclosed(&mut rest, b'"', b'"').unwrap_or_default();
    let agent = next_enclosed(&mut rest, b'"', b'"').unwrap_or_default();
    let fields = [address, ident, name.trim_ascii(), time, method, path, status, size, referer, agent];
    (!name.is_empty()).then_some(fields)
}

/// Takes the client's address, and the field after it, which is nearly always `-`.
///
/// Apache's `vhost_combined` and syslog put other words first, and behind a proxy the address may be a list that starts
/// with the client's. Taking the first word there would count the whole site as one user.
fn client<'a>(rest: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let (mut word, mut next) = (next_word(rest), next_word(rest));
    if next == b"-" {
        return Some((word, next));
    }
    while !is_ip_address(without_comma(word)) {
        if next.is_empty() || next == b"-" {
            return None;
        }
        (word, next) = (next, next_word(rest));
    }
    let address = without_comma(word);
    while word.ends_with(b",") {
        (word, next) = (next, next_word(rest));
    }
    Some((address, next))
}

fn without_comma(word: &[u8]) -> &[u8] {
    word.strip_suffix(b",").unwrap_or(word)
}

fn is_ip_address(word: &[u8]) -> bool {
    str::from_utf8(word).is_ok_and(|word| word.parse::<IpAddr>().is_ok())
}

fn next_word<'a>(rest: &mut &'a [u8]) -> &'a [u8] {
    let (word, after) = rest.split_at(memchr(b' ', rest).unwrap_or(rest.len()));
    *rest = after.trim_ascii_start();
    word
}

/// Takes a field in brackets or quotes, inside which a backslash escapes the next byte.
fn next_enclosed<'a>(rest: &mut &'a [u8], open: u8, close: u8) -> Option<&'a [u8]> {
    let inside = rest.strip_prefix(&[open])?;
    let mut end = memchr2(close, b'\\', inside)?;
    while inside[end] != close {
        end += 2 + memchr2(close, b'\\', inside.get(end + 2..)?)?;
    }
    *rest = inside[end + 1..].trim_ascii_start();
    Some(&inside[..end])
}

/// Advice for text that comes from a web server, but cannot be read as it is.
pub fn hint(text: &[u8]) -> Option<&'static str> {
    text.split(|byte| *byte == b'\n').take(5).find_map(|line| {
        if line.starts_with(b"#Fields:") {
            Some(
                "This is a W3C extended log, as IIS and CloudFront write: drop its # lines, separate its fields with \
                 tabs, and give --user and --time by number",
            )
        } else {
            split(line).map(|_| "If this is an access log, remove what stands above its first request")
        }
    })
}

/// The columns of this text, or `None` if it is no access log.
pub fn sample(text: &[u8], times: &TimeReader) -> Option<Vec<Column>> {
    let lines = text.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.trim_ascii().is_empty());
    let mut rows = lines.take(SAMPLED_ROWS).map(split).peekable();
    rows.peek()?.filter(|first| times.is_time(first[TIME]))?;

    let mut columns: Vec<_> = NAMES.iter().enumerate().map(|(at, name)| Column::new(name, at)).collect();
    for fields in rows.flatten() {
        for (column, field) in columns.iter_mut().zip(fields) {
            column.rows += 1;
            column.sample(field, times);
        }
    }
    Some(columns)
}

pub struct AccessLog<'a> {
    choice: &'a Choice,
    cells: Vec<Vec<u8>>,
}

impl<'a> AccessLog<'a> {
    pub fn new(choice: &'a Choice) -> Self {
        Self { choice, cells: vec![Vec::new(); choice.cells.len()] }
    }

    fn line(&mut self, text: &[u8], line: u64, events: &mut EventMaker<impl Take>) -> Result<(), Refusal> {
        if text.trim_ascii().is_empty() {
            return Ok(());
        }
        let fields = split(text).ok_or_else(|| Refusal::Row("the line is not in the Common Log Format".into()))?;
        let first_filled = |columns: &[Column]| {
            columns.iter().map(|column| fields[column.at]).find(|field| !user::is_blank(field)).unwrap_or_default()
        };
        for (cell, column) in self.cells.iter_mut().zip(&self.choice.cells) {
            cell.clear();
            cell.extend_from_slice(column.as_ref().map_or(&[], |column| fields[column.at]));
        }
        events.take(line, first_filled(&self.choice.users), Time::Text(first_filled(&self.choice.times)), &self.cells)
    }
}

impl Format for AccessLog<'_> {
    fn row(&mut self, text: &[u8], line: u64, events: &mut EventMaker<impl Take>) -> (Extent, Result<(), Refusal>) {
        let bytes = past_line_end(text, 0);
        (Extent { bytes, lines: 1 }, self.line(&text[..bytes], line, events))
    }
}
