//! Reads hashes a page at a time. HGETALL would make the server buffer all of one, however large it is.

use std::collections::VecDeque;

use super::client::Client;
use super::request::Request;
use crate::compute::MAX_CHUNK_BYTES;
use crate::model::{Error, Result};
use crate::store::Fields;

/// The size of the first page of a day's figures. With the longest names that a job may have, a field takes 2.5 KB, so
/// this many are sure to fit in the bytes in flight.
const FIGURES_A_FIRST_PAGE: usize = 400;
/// The first page of any other hash is small, since the size of its values grows with the job.
const RECORDS_A_FIRST_PAGE: usize = 8;
/// A page of this many fields takes the server well under a millisecond.
const MOST_FIELDS_A_PAGE: usize = 1000;
/// The least size that is assumed for a field. It is several times the usual, to allow for longer fields that have not
/// been seen yet.
const LEAST_FIELD_BYTES: usize = 256;
/// The protocol's bytes around a field and its value.
const FRAMING_BYTES: usize = 16;
const MOST_WALKS: usize = 20;

/// Returns each hash as it was at one instant. A hash that takes several pages may be rewritten between them, so it is
/// read until two readings in a row agree.
pub fn each_at_one_instant(client: &mut Client, keys: &[String]) -> Result<Vec<Fields>> {
    let mut pager = Pager { client, first_page: FIGURES_A_FIRST_PAGE, longest_field: None };
    let (mut hashes, mut unsettled) = (vec![None; keys.len()], Vec::from_iter(0..keys.len()));
    for _ in 0..MOST_WALKS {
        let walks = pager.walk(&Vec::from_iter(unsettled.iter().map(|at| keys[*at].as_str())))?;
        for (at, Walk { fields, pages, .. }) in std::mem::take(&mut unsettled).into_iter().zip(walks) {
            if pages > 1 && hashes[at].as_ref() != Some(&fields) {
                unsettled.push(at);
            }
            hashes[at] = Some(fields);
        }
        if unsettled.is_empty() {
            return Ok(hashes.into_iter().flatten().collect());
        }
    }
    Err(Error::failed(format!("{:?} kept changing while it was being read", keys[unsettled[0]])))
}

/// Returns every field that the hash had throughout the reading. Their values may be from different instants.
pub fn every_field(client: &mut Client, key: &str) -> Result<Fields> {
    let mut pager = Pager { client, first_page: RECORDS_A_FIRST_PAGE, longest_field: None };
    let mut fields = Fields::new();
    loop {
        fields.extend(pager.walk(&[key])?.into_iter().flat_map(|walk| walk.fields));
        // A cursor that was used across a failover may have skipped fields, so the reading is repeated if it has fewer
        // than the hash.
        if pager.client.query::<usize>(Request::new("HLEN", key))? <= fields.len() {
            return Ok(fields);
        }
    }
}

#[derive(Clone, Default)]
struct Walk {
    fields: Fields,
    cursor: u64,
    pages: usize,
}

struct Pager<'a> {
    client: &'a mut Client,
    first_page: usize,
    longest_field: Option<usize>,
}

impl Pager<'_> {
    fn walk(&mut self, keys: &[&str]) -> Result<Vec<Walk>> {
        let (mut walks, mut unfinished) = (vec![Walk::default(); keys.len()], VecDeque::from_iter(0..keys.len()));
        while !unfinished.is_empty() {
            // Segments and metrics come and go over time, so the longest field may be at either end of a run of days.
            // Both ends are read first, to size the pages of the rest.
            let next: Vec<_> = match self.longest_field {
                None => [unfinished.pop_front(), unfinished.pop_back()].into_iter().flatten().collect(),
                Some(_) => unfinished.drain(..).collect(),
            };
            let requests: Vec<_> = next.iter().map(|at| self.page(keys[*at], walks[*at].cursor)).collect();
            let pages: Vec<(u64, Vec<(String, String)>)> = self.client.query_all(&requests)?;
            for (at, (cursor, fields)) in next.into_iter().zip(pages) {
                let longest = fields.iter().map(|(field, value)| field.len() + value.len() + FRAMING_BYTES).max();
                self.longest_field = self.longest_field.max(longest);
                let walk = &mut walks[at];
                walk.fields.extend(fields);
                (walk.cursor, walk.pages) = (cursor, walk.pages + 1);
                unfinished.extend((cursor != 0).then_some(at));
            }
        }
        Ok(walks)
    }

    fn page(&self, key: &str, cursor: u64) -> Request {
        let page = Request::new("HSCAN", key).arg(cursor).arg("COUNT");
        let Some(longest) = self.longest_field else { return page.arg(self.first_page) };
        // A quarter is added because a server returns a few more fields than it is asked for.
        let field_bytes = (longest + longest / 4).max(LEAST_FIELD_BYTES);
        let fields = (MAX_CHUNK_BYTES.min(self.client.bytes_in_flight()) / field_bytes).clamp(1, MOST_FIELDS_A_PAGE);
        page.arg(fields).expecting(fields * field_bytes)
    }
}
