//! Reads files and standard input on one thread, and groups their events on another.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use super::digests::Digests;
use super::events::{Events, Numbering};
use super::forgotten_rows::ForgottenRows;
use super::log::{self, LogFile, Note, Reading, Refusal, Row, RowKind, Totals};
use super::tags::{Crowded, Keep, Tag, Tags};
use crate::model::{Error, Result, Span, counted};
use crate::results::ForgottenIds;

/// This lets the reader go on while the other thread writes to its temporary file, or makes room for more ids.
const QUEUED_SENDS: usize = 24;

/// The logs to read, and how.
pub struct Intake<'a> {
    /// Each is a file, a folder, or `-` for standard input.
    pub files: &'a [PathBuf],
    pub reading: Reading,
    /// This is told how many of the files' bytes have been read, and of how many if that is known.
    pub progress: &'a dyn Fn(u64, Option<u64>),
}

/// Which rows are taken, and what is kept of them.
#[derive(Clone, Copy)]
pub struct Selection<'a> {
    pub numbering: Numbering,
    pub keep: Keep<'a>,
    /// The rows of these users are left out.
    pub forgotten: &'a ForgottenIds,
    /// So is activity on other days than these.
    pub days: Span,
    /// Whether a later import may have to recognise these rows.
    pub needs_digests: bool,
}

/// What is known of a log once it has been read to its end.
pub struct Taken {
    pub totals: Totals,
    pub crowded: Crowded,
    pub tags: Arc<Vec<Tag>>,
    pub digests: Digests,
}

fn is_standard_input(path: &Path) -> bool {
    path == Path::new("-")
}

fn log_files(paths: &[PathBuf]) -> Result<Vec<LogFile<'static>>> {
    let mut files = Vec::new();
    for path in paths {
        match is_standard_input(path) {
            true => files.push(LogFile::pipe("standard input", std::io::stdin())),
            false => files.extend(LogFile::all_at(path)?),
        }
    }
    Ok(files)
}

impl Intake<'_> {
    /// The size of all the files, or `None` if one is a pipe.
    fn size(&self) -> Result<Option<u64>> {
        let mut size = Some(0);
        for path in self.files.iter().chain(&self.reading.columns.users) {
            let of_path = if is_standard_input(path) { None } else { LogFile::size_at(path)? };
            size = size.zip(of_path).map(|(size, of_path)| size + of_path);
        }
        Ok(size)
    }

    /// Reads every file through, handing its events to `group`.
    pub fn read(&self, selection: Selection, mut group: impl FnMut(&Events) -> Result<()> + Send) -> Result<Taken> {
        let (sender, queue) = mpsc::sync_channel::<Events>(QUEUED_SENDS);
        std::thread::scope(|scope| {
            let grouping = scope.spawn(move || queue.iter().try_for_each(|events| group(&events)));
            let taken = self.read_events(selection, move |events| {
                sender.send(events).map_err(|_| Error::bug("events were read after grouping had ended"))
            });
            // The reader only notices that grouping has failed, so the cause comes first.
            grouping.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            taken
        })
    }

    fn read_events(&self, selection: Selection, send: impl Fn(Events) -> Result<()>) -> Result<Taken> {
        let Selection { numbering, keep, forgotten, days, needs_digests } = selection;
        let (done, size) = (Cell::new(0u64), self.size()?);
        let progress = |bytes| {
            done.set(done.get().saturating_add(bytes));
            (self.progress)(done.get().min(size.unwrap_or(u64::MAX)), size);
        };
        let (mut events, mut tags) = (Events::new(numbering), Tags::new(&self.reading.columns, keep));
        let send = |mut events: Events, tags: &Tags| {
            events.tags = tags.all.clone();
            send(events)
        };
        let mut forgotten_rows = ForgottenRows::new(forgotten, numbering);
        let (mut digests, mut on_other_days) = (Digests::new(&self.reading.columns), 0);
        let take = |row: &Row| {
            let &Row { kind, moment, id, written_id, labels, amounts } = row;
            if kind.is_activity() && !days.contains(moment.day()) {
                on_other_days += u64::from(kind == RowKind::Activity);
                return Ok(());
            }
            if !forgotten_rows.leaves_out(moment.day(), id, written_id) {
                let has_labels = !labels.is_empty() && kind != RowKind::Signup;
                tags.note(moment.hour, if has_labels { labels } else { &[] })?;
                if !kind.is_activity() {
                    tags.check_row_of_table()?;
                }
                events.push(moment, kind, id).map_err(Refusal::Row)?;
                events.tag(&tags.of_row);
                events.add_amounts(amounts);
            }
            if needs_digests {
                digests.note(row);
            }
            if events.is_full() {
                let next = events.next_batch();
                send(std::mem::replace(&mut events, next), &tags).map_err(Refusal::Stop)?;
            }
            Ok(())
        };
        let (logs, user_files) = (log_files(self.files)?, log_files(self.reading.columns.users.as_slice())?);
        let mut totals = log::read(logs, user_files, &self.reading, &progress, take)?;
        send(events, &tags)?;
        totals.notes.extend(tags.notes().filter(|_| totals.events + totals.user_rows > 0));
        totals.notes.extend(forgotten_rows.note());
        totals.check_any_taken()?;
        if on_other_days > 0 {
            totals.events -= on_other_days;
            totals.span = totals.span.map(|span| span.within(days)).filter(|span| span.len() > 0);
            totals.notes.push(Note::Chosen(format!("--since and --until left out {}", counted(on_other_days, "row"))));
        }
        if !totals.has_times {
            digests.forget_times();
        }
        Ok(Taken { totals, crowded: tags.crowded(), tags: tags.all, digests })
    }
}
