//! The dates that a question is worked out for.

use super::Bitmaps;
use crate::model::{Day, Error, Evidence, Measure, Need, Result, Set, Span, check_order};

impl Bitmaps<'_> {
    /// Keys expire and history drops old days, so what is known may begin long after the job does.
    pub(super) fn first_known_day(&mut self) -> Result<Day> {
        let days = Span::new(self.job.since, self.last_readable);
        let survey = self.survey(&[Measure::new(days.first, Set::ACTIVE.during(days), None)])?;
        let is_known = |day: &Day| survey.is_partial(&Need::activity(Span::day(*day))).is_some();
        Ok(days.days().find(is_known).unwrap_or(days.first))
    }

    /// Whether an imported log began or ended in the middle of `day`. No night will complete such a day.
    fn is_cut_short(&mut self, day: Day) -> Result<bool> {
        if self.job.has_keys() {
            return Ok(false);
        }
        let survey = self.survey(&[Measure::new(day, Set::ACTIVE, None)])?;
        Ok(survey.is_partial(&Need::activity(Span::day(day))) == Some(true))
    }

    /// The first date for which `set` reads no day before the data, for a question that names no start.
    pub(super) fn first_date(&mut self, set: &Set) -> Result<Day> {
        let known = self.first_known_day()?;
        let first = known + i32::from(known < self.last_readable && self.is_cut_short(known)?);
        let has_its_days = |date: &Day| {
            let needs = Need::all_of([set], *date);
            needs.iter().all(|need| !matches!(need.evidence, Evidence::Daily(_)) || need.span.first >= first)
        };
        // A set that names a date before the data is partial wherever it starts.
        Ok(Span::new(first, self.last_readable).days().find(has_its_days).unwrap_or(first))
    }

    /// The dates to work `set` out for. Those whose days have not all closed are left out, since their users would
    /// count as lost. If they are counted `as_one` and none has had its days, the answer is a partial one instead.
    pub(super) fn dates(&mut self, from: Option<Day>, to: Option<Day>, set: &Set, as_one: bool) -> Result<Span> {
        check_order(from, to)?;
        self.allow_today(&[from, to], set);
        let (since, last) = (self.job.since, self.last_readable);
        let candidates = Span::new(since, to.or(from.filter(|from| *from == last)).unwrap_or(self.today - 1).min(last));
        let newest_by =
            |last: Day| candidates.days().rev().find(|date| set.last_day(*date).max(Some(*date)) <= Some(last));
        let mut newest = newest_by(last);

        // A day that is cut short would make the one row of the answer partial, so it is read only if it is asked for.
        let is_one_row = from.is_none() || as_one && (to.is_none() || newest < Some(last));
        if let Some(whole) =
            newest_by(last - 1).filter(|whole| is_one_row && Some(*whole) >= from && Some(*whole) < newest)
            && self.is_cut_short(last)?
        {
            self.warn(format!("{last} is cut short, so the last date is {whole}, which does not read it"));
            newest = Some(whole);
        }

        let Some(from) = from else {
            let none =
                || Error::invalid(format!("the set reads days after {last}, whichever date since {since} it is for"));
            return newest.map(Span::day).ok_or_else(none);
        };
        let (asked, closed) =
            (Span::new(from, to.unwrap_or(last).min(last)), Span::new(from, newest.unwrap_or(from - 1)));
        if as_one && closed.len() == 0 && asked.len() > 0 {
            self.warn(format!("every date reads days after {last}, where the data ends, so the answer is partial"));
            return Ok(asked);
        }
        let open = Span::new(from.max(closed.last + 1), to.unwrap_or(from));
        if as_one && open.len() > 0 && closed.len() > 0 {
            self.warn(format!(
                "the dates after {} are left out, since the data lacks the days that they read",
                closed.last
            ));
        } else if open.len() > 0 {
            self.warn(format!("no row for {open}: it reads days outside the data, which is from {since} to {last}"));
        }
        Ok(closed)
    }
}
