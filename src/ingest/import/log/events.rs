//! Turns the cells of a row, from any format, into an event or into the reason why it is none.
//!
//! Most rows go straight to `Delivery`. One with a date or an amount that could be read in two ways waits in
//! `undecided` until the rest of the log has settled which, and one with only an anonymous id waits in `Visitors`.

use std::rc::Rc;

use super::amount::Amounts;
use super::choice::{CellParts, Choice, FolderValues};
use super::content::Log;
use super::delivery::Delivery;
use super::filter::RowFilter;
use super::log_state::{self, LogState, Time};
use super::row_file::{RowFile, RowPlace};
use super::spans::Ending;
use super::time::Moment;
use super::totals::{Note, Totals};
use super::visitors::Visitors;
use super::{Labels, Reading, Refusal, Row, RowKind, Take, quoted, user};
use crate::model::{Error, Result};

/// The event that `--signup` makes.
const SIGNUP: &[u8] = b"signup";

pub struct EventMaker<'a, T> {
    reading: &'a Reading,
    delivery: Delivery<T>,
    current: LogState,
    /// The logs that have been read, after the empty state that `current` starts as.
    earlier: Vec<LogState>,
    /// Whether the current log's rows have nothing but an id, a time and labels.
    is_plain: bool,
    folder_values: Option<Rc<FolderValues>>,
    /// Room for a row's cells with the folder's values among them.
    merged_cells: Vec<Vec<u8>>,
    row_filter: RowFilter<'a>,
    amounts: Amounts,
    undecided: RowFile,
    visitors: Visitors,
}

impl<'a, T: Take> EventMaker<'a, T> {
    pub fn new(reading: &'a Reading, totals: Totals, take: T) -> Self {
        Self {
            reading,
            delivery: Delivery::new(take, totals, &reading.columns),
            current: LogState::before_any(reading),
            earlier: Vec::new(),
            is_plain: true,
            folder_values: None,
            merged_cells: Vec::new(),
            row_filter: RowFilter::new(&reading.columns.filters),
            amounts: Amounts::new(reading),
            undecided: RowFile::default(),
            visitors: Visitors::new(reading),
        }
    }

    /// Gets ready for the rows of the next log.
    pub fn begin(&mut self, log: &Log, choice: &Choice) -> Result<()> {
        let next = LogState::of(log, choice, self.reading, self.earlier.len() + 1, &mut self.delivery.totals)?;
        let mut finished = std::mem::replace(&mut self.current, next);
        finished.times.clear_caches();
        self.earlier.push(finished);
        self.folder_values = choice.folder_values().map(Rc::new);
        self.is_plain = self.folder_values.is_none() && choice.cells.len() == choice.parts.labels.len();
        self.delivery.has_guessed_end |= choice.has_guessed_end;
        Ok(())
    }

    pub fn log_name(&self) -> &str {
        &self.current.name
    }

    /// Takes a row. `cells` has one for each of `Choice::cells`.
    #[inline(always)]
    pub fn take(&mut self, line: u64, user: &[u8], time: Time, cells: &Labels) -> Result<(), Refusal> {
        if !self.is_plain {
            return self.take_with_folder_values(line, user, time, cells);
        }
        // This is only a fast path: `take_activity` would do the same.
        let Some(id) = self.id(user, time)? else { return Ok(()) };
        match self.current.moment(line, time)? {
            Some(moment) => self.delivery.activity(&Row::new(RowKind::Activity, moment, id, cells)),
            None => self.set_aside(line, user, time, cells),
        }
    }

    fn take_with_folder_values(&mut self, line: u64, user: &[u8], time: Time, cells: &Labels) -> Result<(), Refusal> {
        let Some(folder) = self.folder_values.clone() else { return self.take_any(line, user, time, cells) };
        let user = match &folder.user {
            Some(id) if user::is_blank(user) => id.as_bytes(),
            _ => user,
        };
        let time = match (&folder.time, time) {
            (Some(date), Time::Text(text)) if user::is_blank(text) => Time::Text(date.as_bytes()),
            _ => time,
        };
        let mut merged = std::mem::take(&mut self.merged_cells);
        merged.resize_with(cells.len(), Vec::new);
        for ((merged, cell), value) in merged.iter_mut().zip(cells).zip(&folder.cells) {
            merged.clear();
            merged.extend_from_slice(value.as_ref().map_or(cell, |value| value.as_bytes()));
        }
        let taken = self.take_any(line, user, time, &merged);
        self.merged_cells = merged;
        taken
    }

    #[inline]
    fn take_any(&mut self, line: u64, user: &[u8], time: Time, cells: &Labels) -> Result<(), Refusal> {
        match self.current.is_table_of_users {
            true => self.take_user(line, user, cells),
            false => self.take_activity(line, user, time, cells),
        }
    }

    fn take_activity(&mut self, line: u64, user: &[u8], time: Time, cells: &Labels) -> Result<(), Refusal> {
        let CellParts { labels, amounts, times, ids, currency, filters } = self.current.parts.clone();
        let (labels, amounts, ids) = (&cells[labels], &cells[amounts], &cells[ids]);
        // The filters come first, so that a row that does not count need not have a good id or time.
        if !self.row_filter.keeps(&cells[filters]) {
            self.amounts.glance(amounts, &mut self.current.marks);
            let moment = match self.current.moment(line, time) {
                Ok(None) => return self.set_aside(line, user, time, cells),
                moment => moment.ok().flatten(),
            };
            // A row such as Segment's `identify` still says whose an anonymous id is.
            if ids.iter().filter(|id| !user::is_blank(id)).count() > 1 {
                self.visitors.link(ids, moment.unwrap_or(Moment::date(self.reading.latest)));
            }
            self.delivery.totals.note_filtered_row(moment.map(Moment::day), user);
            return Ok(());
        }
        let Some(id) = self.id(user, time)? else {
            self.amounts.glance(amounts, &mut self.current.marks);
            return Ok(());
        };
        let moment = self.current.moment(line, time)?;
        let ending = cells[times].first().map_or(Ok(Some(Ending::None)), |end| self.current.ending(line, end))?;
        let are_amounts_decided = self.amounts.read(amounts, &cells[currency], &mut self.current.marks)?;
        let (Some(moment), Some(ending), true, false) = (moment, ending, are_amounts_decided, self.must_queue()) else {
            return self.set_aside(line, user, time, cells);
        };
        ending.check_follows(moment)?;
        let row = Row { amounts: &self.amounts.of_row, ..Row::new(RowKind::Activity, moment, id, labels) };
        self.visitors.link(ids, moment);
        match self.visitors.hold(RowPlace { log: self.current.number, line }, &row, ending, ids) {
            Ok(true) => Ok(()),
            Ok(false) => self.delivery.activity_until(&row, ending),
            Err(error) => Err(Refusal::Stop(error)),
        }
    }

    fn take_user(&mut self, line: u64, user: &[u8], cells: &Labels) -> Result<(), Refusal> {
        let no_time = Time::Text(&[]);
        let Some(id) = self.id(user, no_time)? else { return Ok(()) };
        let [changed, signup] = &cells[self.current.parts.times.clone()] else {
            return Err(Refusal::Stop(Error::bug("a table of users lacks the cells of its times")));
        };
        let (changed, signup) = (self.current.moment_if_any(line, changed)?, self.current.moment_if_any(line, signup)?);
        let (Some(changed), Some(signup), false) = (changed, signup, self.must_queue()) else {
            return self.set_aside(line, user, no_time, cells);
        };
        let labels = &cells[self.current.parts.labels.clone()];
        self.delivery.of_user(&match changed {
            Some(moment) => Row::new(RowKind::UserChange, moment, id, labels),
            None => Row::new(RowKind::User, Moment::FIRST, id, labels),
        })?;
        signup.map_or(Ok(()), |moment| self.delivery.of_user(&Row::new(RowKind::Signup, moment, id, &[SIGNUP.into()])))
    }

    /// Returns `None` for a blank id, and counts its row.
    #[inline(always)]
    fn id<'r>(&mut self, user: &'r [u8], time: Time) -> Result<Option<&'r [u8]>, Refusal> {
        let Some(id) = user::id(user).map_err(Refusal::Row)? else {
            self.delivery.totals.blank_ids += 1;
            self.current.note_date_order(time);
            return Ok(None);
        };
        if self.reading.encoding.is_some() {
            check_decoded(id)?;
        }
        Ok(Some(id))
    }

    /// Of two values of a property with the same time, the later row's carries on. So no row may overtake another.
    #[inline]
    fn must_queue(&self) -> bool {
        !self.undecided.is_empty() && !self.reading.columns.properties.is_empty()
    }

    fn set_aside(&mut self, line: u64, user: &[u8], time: Time, cells: &Labels) -> Result<(), Refusal> {
        let place = RowPlace { log: self.current.number, line };
        let pushed = match time {
            Time::Text(text) => self.undecided.push(place, &[user, text], cells),
            Time::Typed(written) => self.undecided.push(place, &[user, written.to_exact_text().as_bytes()], cells),
        };
        pushed.map_err(Refusal::Stop)
    }

    /// Counts a bad row if such rows are skipped, and otherwise turns the refusal into an error that names its place.
    #[cold]
    pub fn refuse(&mut self, line: u64, refusal: Refusal) -> Result<()> {
        self.current.refuse(line, refusal, self.reading, &mut self.delivery.totals)
    }

    pub fn finish(mut self) -> Result<Totals> {
        let (reading, mut logs) = (self.reading, std::mem::take(&mut self.earlier));
        logs.push(self.current.clone());
        log_state::settle(&mut logs, &self.amounts, &mut self.delivery.totals)?;
        self.take_undecided(&mut logs)?;

        let Self { mut delivery, visitors, row_filter, amounts, .. } = self;
        delivery.totals.links = visitors.release(|RowPlace { log, line }, row, ending| {
            let delivered = delivery.activity_until(row, ending);
            delivered.or_else(|refusal| logs[log].refuse(line, refusal, reading, &mut delivery.totals))
        })?;
        let mut totals = delivery.finish(reading.until)?;

        let is_later_import = reading.columns.remembered_user.is_some();
        if totals.events + totals.filtered_rows > 0 {
            let warnings = row_filter.check(&totals, is_later_import)?;
            totals.notes.extend(warnings);
        }
        // A log with no rows says nothing about the flags.
        if totals.events > 0 {
            totals.notes.extend(amounts.check(is_later_import)?.into_iter().map(Note::Warning));
        }
        if totals.events + totals.user_rows > 0 {
            log_state::check_times(&logs, &reading.times, &mut totals)?;
        }
        Ok(totals)
    }

    fn take_undecided(&mut self, logs: &mut [LogState]) -> Result<()> {
        std::mem::take(&mut self.undecided).drain(|RowPlace { log, line }, row| {
            if self.current.number != log || !self.current.is_settled {
                self.current = logs[log].clone();
            }
            let taken = self.take_any(line, &row[0], Time::Text(&row[1]), &row[2..]);
            logs[log].clues = self.current.clues;
            taken.or_else(|refusal| self.refuse(line, refusal))
        })?;
        match self.undecided.is_empty() {
            true => Ok(()),
            false => Err(Error::bug("a row could still be read in two ways at the log's end")),
        }
    }
}

/// Refuses an id with bytes that could not be decoded, since ids that differ only in those would become one user.
fn check_decoded(id: &[u8]) -> Result<(), Refusal> {
    match memchr::memmem::find(id, "\u{fffd}".as_bytes()) {
        Some(_) => Err(Refusal::Row(format!("the id {} is not in the encoding that --encoding names", quoted(id)))),
        None => Ok(()),
    }
}
