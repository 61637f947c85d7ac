//! What the rows of every answer have in common, and how much one may ask.

use super::bitmaps::{Bitmaps, Count, Status, Support};
use super::ids::Namer;
use crate::model::{Day, Error, Measure, Result, Set, grouped};

pub const MAX_ROWS: usize = 200_000;
/// In `Set::work`'s steps. A year of monthly actives in each of 200 countries takes about ten million.
pub const MAX_WORK: u64 = 30_000_000;

impl Bitmaps<'_> {
    pub(super) fn status(&self, measure: &Measure) -> Status {
        match measure.last_day().unwrap_or(measure.date) {
            last_day if last_day > self.last_readable && self.last_readable < self.today => Status::Provisional,
            last_day => self.status_on(last_day),
        }
    }

    pub(super) fn status_on(&self, last_day: Day) -> Status {
        // Where the bitmaps end early, their last days were copied before late activity had stopped. A job with
        // no keys copies nothing, and its days turn final by the clock, as its published figures do.
        let today = if self.job.has_keys() { self.today.min(self.last_readable + 1) } else { self.today };
        match today - last_day {
            ..=0 => Status::Open,
            age if age <= i32::from(self.job.lookback_days) => Status::Provisional,
            _ => Status::Final,
        }
    }

    /// Gives the id of each user of one row. `force` accepts a partial row.
    pub(super) fn list_row(
        &mut self,
        measure: Measure,
        force: bool,
        namer: &mut Namer,
        emit: impl FnMut(&str) -> Result<()> + Send,
    ) -> Result<()> {
        let confirm = |count: Count| {
            match (count.support, count.value.partial) {
                (Support::None, _) => return Err(Error::invalid("there is no row to list: none of its days is known")),
                (_, true) if !force => {
                    return Err(Error::invalid(
                        "the row is partial: some of its days are unknown. --force lists it anyway",
                    ));
                }
                (_, true) => tracing::warn!("the row is partial: the list knows nothing of the days that are unknown"),
                (_, false) => {}
            }
            if let Some(caveat) = count.caveat {
                tracing::warn!("the row has a caveat: {}", caveat.meaning());
            }
            Ok(())
        };
        self.count_and_list(measure, confirm, namer, emit)
    }

    /// Lets today be read if it is among the days that were `asked` for, or the sets name it.
    pub(super) fn allow_today(&mut self, asked: &[Option<Day>], set: &Set) {
        // For a date this long ago, only the set's own dates can be recent.
        let is_asked = asked.contains(&Some(self.today)) || set.last_day(Day::MIN - 1_000_000) == Some(self.today);
        self.last_readable = if is_asked { self.today } else { self.last_readable.min(self.today - 1) };
    }
}

/// Goes through measures until they are past a limit, so that too large a question is refused at once.
pub fn check_limits(measures: impl IntoIterator<Item = Measure>) -> Result<()> {
    let mut work = 0u64;
    for (row, measure) in measures.into_iter().enumerate() {
        work = measure.sets().fold(work, |work, set| work.saturating_add(set.work(measure.date)));
        if work > MAX_WORK || row == MAX_ROWS {
            let limit = match work > MAX_WORK {
                true => format!("{} operations on bitmaps", grouped(MAX_WORK)),
                false => format!("{} rows", grouped(MAX_ROWS as u64)),
            };
            return Err(Error::invalid(format!(
                "the question is past the limit of {limit}: ask for fewer dates, fewer values or shorter runs of days"
            )));
        }
    }
    Ok(())
}

/// The 95% Wilson interval of a share.
pub fn interval(users: u64, base: u64) -> Option<(f64, f64)> {
    const Z: f64 = 1.959_963_984_540_054;
    let (successes, trials) = (users as f64, base as f64);
    let (centre, spread) =
        (successes + Z * Z / 2.0, Z * (successes * (trials - successes) / trials + Z * Z / 4.0).sqrt());
    let end = |sign: f64| (centre + sign * spread) / (trials + Z * Z);
    // Rounding would leave the ends a hair inside a share of none or all.
    (base > 0).then(|| (if users == 0 { 0.0 } else { end(-1.0) }, if users == base { 1.0 } else { end(1.0) }))
}

#[cfg(test)]
mod tests {
    use super::interval;

    #[test]
    fn wilson_intervals() {
        let rounded = |users, base| interval(users, base).map(|(low, high)| format!("{low:.3} {high:.3}"));
        assert_eq!(rounded(412, 1000).unwrap(), "0.382 0.443");
        assert_eq!(rounded(0, 10).unwrap(), "0.000 0.278");
        assert_eq!(rounded(0, 0), None);
    }
}
