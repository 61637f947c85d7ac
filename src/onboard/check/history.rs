//! Checks that history can be reached and written and is up to date, and says how much memory it saves.

use super::Exam;
use super::recount::count_without;
use crate::compute::{Knowledge, Listing, Slice, Source};
use crate::model::{Day, Input, Job, Result, Span, byte_size, command, counted, grouped};
use crate::onboard::inspect::{Inventory, RANGE_BYTES};
use crate::run::reach::longest_lifetime_needed;
use crate::store::history::{Access, History, HistorySource};

impl Exam<'_> {
    /// `recount` is the number of published days to count again from their copies.
    pub(super) fn history(&mut self, recount: Option<u16>) -> Result<()> {
        let Some(history) = self.deployment.history(Access::Read)? else { return Ok(()) };
        let advice = "A run must be able to write there and delete from there. Put that right, and check again.";
        self.findings.attempt("history", advice, history.probe_write());
        let (days, location) = (&history.catalog().days, history.location());
        match Span::over(days.keys().copied()) {
            // `stored_results` has already reported why this history cannot be used.
            None if self.records.is_none() && self.has_summary_server => {}
            None if !self.job.has_keys() => {}
            None => self.findings.ok("history", format!("the next run starts it at {location}")),
            Some(Span { last: newest, .. }) if newest < self.today - 2 => self.findings.warning(
                "history",
                format!("its newest day is {newest}"),
                if self.job.has_keys() {
                    "Run the job before the keys of later days expire."
                } else {
                    "Import the later days."
                },
            ),
            Some(span) => self.findings.ok("history", format!("{} at {location}, {span}", counted(days.len(), "day"))),
        }
        if let Some(problem) = self.job.name_never_imported(&history.catalog().imported()) {
            let advice = "Correct the name, or import a log that has it.";
            match self.job.has_keys() {
                true => self.findings.problem("names", problem, advice),
                false if !days.is_empty() => self.findings.warning("names", problem, advice),
                false => {}
            }
        }
        // A key needs one spare day so that it outlives the last run that reads it. A copy does not.
        let reach = longest_lifetime_needed(&Job { history: None, ..self.job.clone() }) - 1;
        if let Some(kept) = history.settings.keep_days.filter(|kept| i32::from(*kept) < reach) {
            self.findings.warning(
                "history",
                format!("keep_days = {kept}, and the metrics reach back {reach} days"),
                "Older days are read from their keys, and figures are partial if those have gone. Raise keep_days.",
            );
        }
        recount.map_or(Ok(()), |most| self.recount_copies(history, most))
    }

    pub(super) fn saving(&mut self, inventory: &Inventory) {
        let needed = longest_lifetime_needed(self.job);
        let spare: u64 = inventory.days.range(..=self.today - needed).map(|(_, holding)| holding.bytes).sum();
        if self.job.history.is_some() && spare > 0 {
            self.findings.note(
                "history",
                format!("a TTL of {needed} days is now enough, which frees {} of Redis's memory", byte_size(spare)),
                "Shorten it once a run has copied those days. Each further day lets one more night be missed.",
            );
        }
    }

    fn recount_copies(&mut self, history: History, most: u16) -> Result<()> {
        let drawn = self.draw(history.catalog().days.keys().copied(), most)?;
        let (mut copies, mut agreeing) =
            (HistorySource::new(self.deployment.reading(&history).job, history), Vec::new());
        for (day, active, _) in drawn {
            match count(&mut copies, day)? {
                Some(users) if users == active => agreeing.push(day),
                users => self.findings.warning(
                    "recount",
                    format!(
                        "{day} was published with {} active, and its copy in history {}",
                        grouped(active),
                        users.map_or("cannot be read".into(), |users| format!("holds {}", grouped(users)))
                    ),
                    format!(
                        "That is right if users were forgotten or excluded since. If not, run `{}`.",
                        command("history verify", self.job_file)
                    ),
                ),
            }
        }
        self.agreement("history gives", agreeing);
        Ok(())
    }
}

/// Counts a day's active users in its copy without the engine, so that the result is an independent check.
fn count(copies: &mut HistorySource, day: Day) -> Result<Option<u64>> {
    let listings = copies.survey(&[Input::activity(day), Input::EXCLUDE])?;
    let [Listing { pieces, recorded: Some(Knowledge::Known | Knowledge::Partial | Knowledge::Shrunk), .. }, excluded] =
        &listings[..]
    else {
        return Ok(None);
    };
    let mut users = 0;
    for active in pieces.iter().flat_map(|piece| piece.slices(Input::activity(day), RANGE_BYTES)) {
        let excluded = excluded.shard(active.piece.shard).iter();
        let excluded = excluded.map(|&piece| Slice { input: Input::EXCLUDE, piece, ..active });
        let chunks = copies.read(&Vec::from_iter([active].into_iter().chain(excluded)))?;
        users += count_without(&chunks[0], chunks.get(1).map_or(&[], Vec::as_slice));
    }
    Ok(Some(users))
}
