//! Hands rows over to the caller of `read`, and keeps count of them.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::rhythm::Rhythm;
use super::spans::{Ending, Spans};
use super::totals::{Note, Totals};
use super::{Labels, NAME_THE_ENCODING, Refusal, Row, RowKind, Take, Wanted};
use crate::model::{Day, Error, Result, Span};

/// It takes rows that start on this many days to show how often rows start.
const FEWEST_START_DAYS: usize = 28;
/// A silence after the last start is too long for chance if it is this many times the longest before, and over a month.
const TIMES_THE_LONGEST_SILENCE: i32 = 5;
const MONTH_DAYS: i32 = 31;

pub struct Delivery<T> {
    take: T,
    pub totals: Totals,
    rhythm: Rhythm,
    /// This is made by the first row that has an end.
    spans: Option<Spans>,
    /// Whether some log has an end that no flag named.
    pub has_guessed_end: bool,
    /// The latest end of any row.
    last_end: Option<Day>,
    /// The days on which rows that have an end start.
    start_days: BTreeSet<Day>,
    /// How many rows have an end, blank or not, and how many of those last less than a day by the clock.
    rows_with_end: u64,
    short_rows: u64,
    /// How many of a row's labels are events: one or none.
    event_labels: usize,
}

impl<T: Take> Delivery<T> {
    pub fn new(take: T, totals: Totals, wanted: &Wanted) -> Self {
        Self {
            take,
            totals: Totals { amount_decimals: vec![0; wanted.amounts.len()], ..totals },
            rhythm: Rhythm::default(),
            spans: None,
            has_guessed_end: false,
            last_end: None,
            start_days: BTreeSet::new(),
            rows_with_end: 0,
            short_rows: 0,
            event_labels: wanted.has_events().into(),
        }
    }

    /// Hands over a row of the table of users.
    pub fn of_user(&mut self, row: &Row) -> Result<(), Refusal> {
        (self.take)(row).map_err(|refusal| explained(refusal, row.id, row.labels))?;
        self.totals.user_rows += u64::from(row.kind != RowKind::Signup);
        Ok(())
    }

    #[inline(always)]
    pub fn activity(&mut self, row: &Row) -> Result<(), Refusal> {
        (self.take)(row).map_err(|refusal| explained(refusal, row.id, row.labels))?;
        let day = row.moment.day();
        let span = self.totals.span.get_or_insert(Span::day(day));
        *span = Span::new(span.first.min(day), span.last.max(day));
        self.rhythm.note(row.moment, row.written_id);
        self.totals.events += 1;
        self.totals.has_times |= row.moment.micros() > Some(0);
        for (decimals, amount) in self.totals.amount_decimals.iter_mut().zip(row.amounts) {
            *decimals = amount.map_or(0, |amount| amount.scale()).max(*decimals);
        }
        Ok(())
    }

    /// Hands over the first day of a row that may have an end. Its other days follow in `finish`.
    #[inline]
    pub fn activity_until(&mut self, row: &Row, ending: Ending) -> Result<(), Refusal> {
        self.activity(row)?;
        let last = match ending {
            Ending::None => return Ok(()),
            Ending::Open => None,
            Ending::At(end) => {
                let has_clock = row.moment.micros() > Some(0) || end.micros() > Some(0);
                self.short_rows += u64::from(has_clock && end.hour.number() < row.moment.hour.number() + 24);
                Some(end.day())
            }
            Ending::Later { today } => Some(today),
        };
        self.rows_with_end += 1;
        self.start_days.insert(row.moment.day());
        self.last_end = self.last_end.max(last);
        self.spans.get_or_insert_default().add(row, self.event_labels, last);
        Ok(())
    }

    /// Whether rows stop starting long before `last_end`, as they do in an export of contracts that have yet to run out.
    fn has_stopped_long_before(&self, last_end: Day) -> bool {
        let silences = self.start_days.iter().tuple_windows().map(|(one, next)| *next - *one);
        let longest = silences.max().filter(|_| self.start_days.len() >= FEWEST_START_DAYS);
        longest.zip(self.start_days.last()).is_some_and(|(longest, last_start)| {
            last_end - *last_start > MONTH_DAYS.max(TIMES_THE_LONGEST_SILENCE * longest)
        })
    }

    /// Hands over the further days of the rows that have an end. One whose end is blank runs to the log's end, or to
    /// `until` if that is later.
    pub fn finish(mut self, until: Option<Day>) -> Result<Totals> {
        let Some(starts) = self.totals.span else { return Ok(self.totals) };
        let mut last = self.last_end.map_or(starts.last, |end| end.max(starts.last));
        if until.is_none() && self.has_stopped_long_before(last) && self.start_days.last() == Some(&starts.last) {
            self.totals.note(Note::Warning(format!(
                "no row starts after {}, so the log is taken to end there, and its later ends to be agreed in advance. \
                 If it is whole up to {last}, say so with --until {last}",
                starts.last
            )));
            last = starts.last;
        }
        // The times at which subscriptions start say nothing of who is active on a day, but those of sessions do.
        let are_sessions = 2 * self.short_rows > self.rows_with_end;
        if self.totals.has_times && (self.spans.is_none() || are_sessions) {
            self.totals.cut_days = self.rhythm.cut_days(starts);
            // Such a day has only the sessions that ran past midnight.
            self.totals.cut_days.extend((last > starts.last).then_some(last));
        }
        let Some(spans) = self.spans else { return Ok(self.totals) };
        if !are_sessions && !self.totals.amount_decimals.is_empty() {
            let text = "an amount counts once, on its row's first day, so its sums are new bookings. For recurring \
                        revenue, name the price as a --property, and multiply the active users of each price by it";
            self.totals.note(Note::Warning(text.into()));
        }
        let open_until = if are_sessions && self.has_guessed_end {
            let text = "most rows last less than a day, so one with a blank end counts on its first day only; --end \
                        has it run to the log's end";
            self.totals.note(Note::Chosen(text.into()));
            None
        } else {
            last = until.map_or(last, |until| until.max(last));
            Some(last)
        };
        self.totals.span = Some(Span::new(starts.first, last));
        match spans.continue_all(open_until, last, &mut self.take) {
            Ok(()) => Ok(self.totals),
            Err(Refusal::Row(problem) | Refusal::File(problem)) => Err(Error::invalid(problem)),
            Err(Refusal::Stop(error)) => Err(error),
        }
    }
}

/// Adds advice about `--encoding` if that may be why a row was refused.
#[cold]
fn explained(refusal: Refusal, id: &[u8], labels: &Labels) -> Refusal {
    let mut cells = labels.iter().map(Vec::as_slice).chain([id]);
    match refusal {
        Refusal::Row(problem) if cells.any(|cell| str::from_utf8(cell).is_err()) => {
            Refusal::Row(format!("{problem}: {NAME_THE_ENCODING}"))
        }
        other => other,
    }
}
