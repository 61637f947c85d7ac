//! Holds back the rows that have only an anonymous id, until the whole log has shown whose they are.

use rust_decimal::Decimal;

use super::links::{EarlierLinks, Links, NewLink};
use super::row_file::{RowFile, RowPlace};
use super::spans::Ending;
use super::time::Moment;
use super::{Labels, Reading, Row, RowKind, user};
use crate::model::{Error, Result};

const DECIMAL_BYTES: usize = 16;
/// No number has this many decimals, so these bytes can stand for a blank.
const BLANK_AMOUNT: [u8; DECIMAL_BYTES] = [u8::MAX; DECIMAL_BYTES];

pub struct Visitors {
    /// This is made by the first row that needs it.
    links: Option<Links>,
    earlier: Option<EarlierLinks>,
    waiting: RowFile,
    /// Of two values of a property with the same time, the later row's carries on. So no row may overtake another.
    keeps_order: bool,
    /// Room for a row's time, ending and amounts as bytes.
    numbers: Vec<u8>,
}

impl Visitors {
    pub fn new(reading: &Reading) -> Self {
        Self {
            links: None,
            earlier: reading.earlier_links.clone(),
            waiting: RowFile::default(),
            keeps_order: !reading.columns.properties.is_empty(),
            numbers: Vec::new(),
        }
    }

    /// Notes that a row has these ids, of which the first is the signed-in one. Any of them may be blank.
    #[inline]
    pub fn link(&mut self, ids: &Labels, moment: Moment) {
        let mut filled = ids.iter().enumerate().filter_map(|(at, cell)| Some((at, user::linkable_id(cell)?)));
        let Some((at, first)) = filled.next() else { return };
        if at > 0 && self.earlier.is_some() {
            self.links.get_or_insert_default().note_visitor(first);
        }
        for (_, later) in filled.filter(|(_, later)| *later != first) {
            self.links.get_or_insert_default().note(later, first, at == 0, Some(moment));
        }
    }

    /// Keeps the row for `release` if it cannot be delivered yet, and says whether it did.
    #[inline]
    pub fn hold(&mut self, place: RowPlace, row: &Row, ending: Ending, ids: &Labels) -> Result<bool> {
        let is_anonymous = ids.first().is_some_and(|signed_in| user::is_blank(signed_in));
        if !is_anonymous && (self.waiting.is_empty() || !self.keeps_order) {
            return Ok(false);
        }
        self.numbers.clear();
        self.numbers.push(is_anonymous.into());
        self.numbers.extend(row.moment.to_bytes());
        self.numbers.extend(ending.to_bytes());
        self.numbers.extend(row.amounts.iter().flat_map(|amount| amount.map_or(BLANK_AMOUNT, |it| it.serialize())));
        self.waiting.push(place, &[row.id, &self.numbers], row.labels).map(|()| true)
    }

    /// Gives `deliver` the rows that were held, each with the id of the user whose it is. Returns the links that a job
    /// should keep for its later imports.
    pub fn release(self, mut deliver: impl FnMut(RowPlace, &Row, Ending) -> Result<()>) -> Result<Vec<NewLink>> {
        let people = self.links.map(|links| links.settle(self.earlier.as_ref())).transpose()?;
        let mut amounts = Vec::new();
        self.waiting.drain(|place, cells| {
            let (written_id, labels) = (&cells[0][..], &cells[2..]);
            let numbers = read_numbers(&cells[1], &mut amounts);
            let (is_anonymous, moment, ending) = numbers.ok_or_else(|| Error::bug("a held row was cut short"))?;
            let user = people.as_ref().filter(|_| is_anonymous).and_then(|people| people.user_of(written_id));
            let id = user.unwrap_or(written_id);
            deliver(place, &Row { kind: RowKind::Activity, moment, id, written_id, labels, amounts: &amounts }, ending)
        })?;
        Ok(people.iter().filter(|_| self.earlier.is_some()).flat_map(|people| people.new_links()).collect())
    }
}

fn read_numbers(bytes: &[u8], amounts: &mut Vec<Option<Decimal>>) -> Option<(bool, Moment, Ending)> {
    let (is_anonymous, bytes) = bytes.split_first()?;
    let (moment, bytes) = bytes.split_first_chunk()?;
    let (ending, bytes) = bytes.split_first_chunk()?;
    amounts.clear();
    amounts.extend(bytes.as_chunks().0.iter().map(|it| (*it != BLANK_AMOUNT).then(|| Decimal::deserialize(*it))));
    Some((*is_anonymous != 0, Moment::from_bytes(*moment), Ending::from_bytes(*ending)))
}
