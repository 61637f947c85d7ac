//! Whether history can be reached and is up to date, and what it saves.

use super::{Exam, Level};
use crate::compute::{Knowledge, Listing, Slice, Source};
use crate::model::{
    Day, Input, Job, Label, Metric, Period, Result, Span, Stop, byte_size, command, counted, grouped, list_days,
};
use crate::onboard::inspect::{Inventory, RANGE_BYTES};
use crate::run::reach::longest_lifetime_needed;
use crate::store::history::{Access, History, HistorySource};

impl Exam<'_> {
    /// `recount` is the number of published days to count again from their copies.
    pub(super) fn history(&mut self, recount: Option<u16>) -> Result<()> {
        let Some(history) = History::open(self.job, Access::Read, self.tuning, &Stop::default())? else {
            return Ok(());
        };
        let (days, location) = (&history.catalog().days, history.location());
        match days.keys().next().zip(history.newest_day()) {
            None => self.findings.ok("history", format!("the next run starts it at {location}")),
            Some((_, newest)) if newest < self.today - 2 => self.findings.add(
                Level::Warning,
                "history",
                format!("its newest day is {newest}"),
                "Run the job before the keys of later days expire.",
            ),
            Some((oldest, newest)) => {
                let days = counted(days.len(), "day");
                self.findings.ok("history", format!("{days} at {location}, {}", Span::new(*oldest, newest)));
            }
        }
        if self.results.is_some() && self.ledger.days.is_empty() && !history.catalog().records.is_empty() {
            let advice = format!("Run `{}`.", command("history restore", self.job_file));
            self.findings.add(Level::Problem, "history", "it has the job's records, and the server has none", advice);
        }
        // The last day of a key's life is slack, which a copy does not need.
        let reach = longest_lifetime_needed(&Job { history: None, ..self.job.clone() }) - 1;
        if let Some(kept) = history.settings.keep_days.filter(|kept| i32::from(*kept) < reach) {
            self.findings.add(
                Level::Warning,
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
            self.findings.add(
                Level::Note,
                "history",
                format!("a TTL of {needed} days is now enough, which frees {} of Redis's memory", byte_size(spare)),
                "Shorten it once a run has copied those days. Each further day lets one more night be missed.",
            );
        }
    }

    fn recount_copies(&mut self, history: History, most: u16) -> Result<()> {
        let Some(results) = self.results.clone() else { return Ok(()) };
        let mut days = Vec::from_iter(history.catalog().days.keys().copied());
        fastrand::shuffle(&mut days);
        days.truncate(most.into());
        days.sort_unstable();
        let (mut copies, mut agreeing) = (HistorySource::new(self.job, history), Vec::new());
        for (day, published) in days.iter().zip(results.published(&days)?) {
            let Some(active) = published.values.get(&Label::new(Metric::ACTIVE, Period::DAY)) else { continue };
            match count(&mut copies, *day)? {
                Some(users) if users == active.users => agreeing.push(*day),
                users => self.findings.add(
                    Level::Warning,
                    "recount",
                    format!(
                        "{day} was published with {} active, and its copy in history {}",
                        grouped(active.users),
                        users.map_or("cannot be read".into(), |users| format!("holds {}", grouped(users)))
                    ),
                    format!(
                        "That is right if users were forgotten or excluded since. If not, run `{}`.",
                        command("history verify", self.job_file)
                    ),
                ),
            }
        }
        if !agreeing.is_empty() {
            let days = counted(agreeing.len(), "day");
            self.findings
                .ok("recount", format!("history gives the published actives on {days}: {}", list_days(agreeing)));
        }
        Ok(())
    }
}

/// With none of the engine's code.
fn count(copies: &mut HistorySource, day: Day) -> Result<Option<u64>> {
    let listings = copies.survey(&[Input::activity(day), Input::EXCLUDE])?;
    let [Listing { pieces, copied: Some(Knowledge::Known | Knowledge::Shrunk), .. }, excluded] = &listings[..] else {
        return Ok(None);
    };
    let mut users = 0;
    for (piece, offset) in pieces.iter().flat_map(|it| (0..it.len).step_by(RANGE_BYTES as usize).map(|at| (*it, at))) {
        let active =
            Slice { input: Input::activity(day), piece, offset, len: RANGE_BYTES.min(piece.len - offset) as usize };
        let excluded =
            excluded.shard(piece.shard).iter().map(|&piece| Slice { input: Input::EXCLUDE, piece, ..active });
        let chunks = copies.read(&Vec::from_iter([active].into_iter().chain(excluded)))?;
        let excluded = chunks.get(1).into_iter().flatten().chain(std::iter::repeat(&0));
        users += chunks[0]
            .iter()
            .zip(excluded)
            .map(|(active, excluded)| u64::from((active & !excluded).count_ones()))
            .sum::<u64>();
    }
    Ok(Some(users))
}
