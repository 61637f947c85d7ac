//! Rows that have an end as well as a start, such as subscriptions. Their further days are made once the log's own end
//! is known.

use std::collections::HashMap;

use itertools::Itertools;

use super::time::Moment;
use super::{Labels, Refusal, Row, RowKind, Take, user};
use crate::ingest::import::roster::Roster;
use crate::model::Day;

/// What the cell of `--end` says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    /// The log has no such column.
    None,
    /// The row runs to the log's end.
    Open,
    At(Moment),
    /// The end is still to come.
    Later {
        today: Day,
    },
}

impl Ending {
    #[inline]
    pub fn check_follows(self, start: Moment) -> Result<(), Refusal> {
        match self {
            Self::At(end) if end.day() < start.day() => {
                Err(Refusal::Row(format!("the row ends on {}, before it starts on {}", end.day(), start.day())))
            }
            _ => Ok(()),
        }
    }

    pub fn to_bytes(self) -> [u8; 1 + Moment::BYTES] {
        let (kind, moment) = match self {
            Self::None => (0, Moment::FIRST),
            Self::Open => (1, Moment::FIRST),
            Self::At(moment) => (2, moment),
            Self::Later { today } => (3, Moment::date(today)),
        };
        let mut bytes = [kind; 1 + Moment::BYTES];
        bytes[1..].copy_from_slice(&moment.to_bytes());
        bytes
    }

    pub fn from_bytes([kind, moment @ ..]: [u8; 1 + Moment::BYTES]) -> Self {
        match kind {
            0 => Self::None,
            1 => Self::Open,
            2 => Self::At(Moment::from_bytes(moment)),
            _ => Self::Later { today: Moment::from_bytes(moment).day() },
        }
    }
}

/// Whether a cell says that its row has not ended: by a blank, a word, or a date that no row will reach.
pub fn means_no_end(cell: &[u8]) -> bool {
    let words = ["infinity", "present", "current", "ongoing", "active", "open"];
    let is_far_year = |year: &[u8]| year == b"9999" || year == b"2999";
    user::is_blank_time(cell)
        || words.iter().any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
        || cell.split(|byte| b"-/. ".contains(byte)).take(3).any(is_far_year)
        || cell == b"99991231"
}

#[derive(Debug, Clone, Copy)]
struct SpanRow {
    user: u32,
    /// An index into `Spans::label_sets`.
    labels: u32,
    first: Day,
    /// This is `None` if the row has not ended.
    last: Option<Day>,
}

#[derive(Default)]
pub struct Spans {
    users: Roster,
    rows: Vec<SpanRow>,
    /// Each distinct set of labels is kept once, with a blank for the event.
    label_sets: Vec<Vec<Vec<u8>>>,
    label_numbers: HashMap<Vec<Vec<u8>>, u32>,
}

impl Spans {
    /// The first `events` of the row's labels happen on its first day only. The others are its properties.
    pub fn add(&mut self, row: &Row, events: usize, last: Option<Day>) {
        let (first, properties) = (row.moment.day(), &row.labels[events..]);
        // A row of one day matters only if its properties interrupt those of a longer one.
        if last == Some(first) && properties.is_empty() {
            return;
        }
        let labels = self.label_numbers.get(properties).copied().unwrap_or_else(|| {
            self.label_numbers.insert(properties.into(), self.label_sets.len() as u32);
            self.label_sets.push([&vec![Vec::new(); events], properties].concat());
            self.label_sets.len() as u32 - 1
        });
        self.rows.push(SpanRow { user: self.users.number_one(row.id), labels, first, last });
    }

    /// Gives `take` every day of every row but its first, up to `last`. Rows that have not ended run to `open_until`,
    /// if it is given.
    pub fn continue_all(mut self, open_until: Option<Day>, last: Day, take: &mut impl Take) -> Result<(), Refusal> {
        for row in &mut self.rows {
            row.last = row.last.or(open_until).min(Some(last)).max(Some(row.first));
        }
        self.rows.sort_by_key(|row| (row.user, row.first));
        for (rows, id) in self.rows.chunk_by(|a, b| a.user == b.user).zip(self.users.ids()) {
            self.continue_user(rows, &mut |day, labels| {
                take(&Row::new(RowKind::Continued, Moment::date(day), id, labels))
            })?;
        }
        Ok(())
    }

    /// A property holds until it changes, so it is repeated only where several rows cover a day or the day before.
    fn continue_user(
        &self,
        mut later: &[SpanRow],
        take: &mut impl FnMut(Day, &Labels) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let (mut running, mut day, mut had_several) = (Vec::<SpanRow>::new(), Day::MIN, false);
        loop {
            running.retain(|row| row.last >= Some(day));
            match later.first() {
                Some(next) if running.is_empty() => day = next.first,
                None if running.is_empty() => return Ok(()),
                _ => {}
            }
            let (starting, rest) = later.split_at(later.iter().take_while(|row| row.first == day).count());
            let has_several = !running.iter().chain(starting).map(|row| row.labels).all_equal();
            if has_several || had_several {
                running.iter().try_for_each(|row| take(day, &self.label_sets[row.labels as usize]))?;
            } else if starting.is_empty() {
                take(day, &[])?;
            }
            for row in starting {
                // Rows that say the same are joined, which bounds the work for a user with thousands of them.
                let same = running.iter().position(|other| other.labels == row.labels).map(|at| running.remove(at));
                running.push(SpanRow { last: row.last.max(same.and_then(|same| same.last)), ..*row });
            }
            (later, day, had_several) = (rest, day + 1, has_several);
        }
    }
}
