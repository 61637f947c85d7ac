//! The dates that a question is worked out for.

use super::Bitmaps;
use crate::model::{Day, Error, Measure, Need, Result, Set, Span, check_order};

impl Bitmaps<'_> {
    /// Keys expire and history drops old days, so what is known may begin long after the job does.
    pub(super) fn first_known_day(&mut self) -> Result<Day> {
        let days = Span::new(self.job.since, self.last_readable);
        let survey = self.survey(&[Measure::new(days.first, Set::ACTIVE.during(days), None)])?;
        let is_known = |day: &Day| survey.is_partial(&Need::activity(Span::day(*day))).is_some();
        Ok(days.days().find(is_known).unwrap_or(days.first))
    }

    /// The dates to work `set` out for. Those whose days have not all closed are left out, unless they were
    /// named as the end of a range that is counted `as_one`.
    pub(super) fn dates(&mut self, from: Option<Day>, to: Option<Day>, set: &Set, as_one: bool) -> Result<Span> {
        check_order(from, to)?;
        self.allow_today(&[from, to], set);
        let (since, last) = (self.job.since, self.last_readable);
        let has_closed = |date: &Day| set.last_day(*date) <= Some(last);
        let newest = Span::new(since, to.or(from.filter(|from| *from == last)).unwrap_or(self.today - 1).min(last))
            .days()
            .rev()
            .find(has_closed);
        let Some(from) = from else {
            let none =
                || Error::invalid(format!("the set reads days after {last}, whichever date since {since} it is for"));
            return newest.map(Span::day).ok_or_else(none);
        };
        let asked = Span::new(from, to.unwrap_or(last).min(last));
        let closed = Span::new(from, newest.unwrap_or(from - 1));
        if as_one && (to.is_some() || closed.len() == 0) && asked.len() > 0 {
            if closed != asked {
                self.warn(format!(
                    "the newest dates read days after {last}, which have not closed, so the answer is partial"
                ));
            }
            return Ok(asked);
        }
        let open = Span::new(from.max(closed.last + 1), to.unwrap_or(from));
        if open.len() > 0 {
            self.warn(format!("no row for {open}: the days that it reads have not all closed, or are before {since}"));
        }
        Ok(closed)
    }
}
