//! Leaves out the rows of forgotten users as a log is read, before their ids can reach a key or the id map.

use rustc_hash::FxHashMap;

use super::events::Numbering;
use super::log::{Note, integer};
use crate::model::{Day, Ids, counted};
use crate::results::ForgottenIds;

/// Looking an id up takes a SHA-256, so the answers for up to this many ids are kept.
const ANSWERS_KEPT: usize = 200_000;

pub struct ForgottenRows<'a> {
    forgotten: &'a ForgottenIds,
    has_integer_ids: bool,
    /// Each id has the last day on which its rows are left out, if there is one.
    answers: FxHashMap<Box<[u8]>, Option<Day>>,
    count: u64,
}

impl<'a> ForgottenRows<'a> {
    pub fn new(forgotten: &'a ForgottenIds, numbering: Numbering) -> Self {
        let has_integer_ids = matches!(numbering, Numbering::Given(_) | Numbering::Calendars(_, Ids::Integer));
        Self { forgotten, has_integer_ids, answers: FxHashMap::default(), count: 0 }
    }

    #[inline]
    pub fn leaves_out(&mut self, day: Day, id: &[u8], written_id: &[u8]) -> bool {
        let is_left_out = !self.forgotten.is_empty()
            && (self.forgotten_through(id) >= Some(day)
                || written_id != id && self.forgotten_through(written_id) >= Some(day));
        self.count += u64::from(is_left_out);
        is_left_out
    }

    fn forgotten_through(&mut self, id: &[u8]) -> Option<Day> {
        // One integer can be spelled in several ways, so it is looked up by its value.
        if self.has_integer_ids {
            return self.forgotten.through_integer(integer(id).ok()?);
        }
        if let Some(answer) = self.answers.get(id) {
            return *answer;
        }
        if self.answers.len() == ANSWERS_KEPT {
            self.answers.clear();
        }
        *self.answers.entry(id.into()).or_insert(self.forgotten.through(id))
    }

    pub fn note(&self) -> Option<Note> {
        (self.count > 0).then(|| Note::Chosen(format!("left out {} of forgotten users", counted(self.count, "row"))))
    }
}
