//! Rewrites a set that is too large for one plan. Its large parts are worked out first and stored as interim
//! bitmaps, and their names take the parts' places.

use itertools::Itertools;

use super::Splitter;
use crate::model::{Day, Days, Order, Point, Result, Set, Span, Sum, Times};

/// If fewer days than this fit a plan, a bitmap is stored for each day instead of one for a run of days. That takes
/// more room, but then every measure can use it.
const SHORTEST_RUN: i32 = 16;
/// A funnel's step that takes more operations than this for one day is stored, so that it is read as one bitmap.
const MOST_WORK_A_STEP: u64 = 16;

impl Splitter<'_, '_> {
    /// A set that has the same users as `set` on `date`, and that fits a plan if anything can.
    pub(super) fn shrink(&mut self, set: &Set, date: Day) -> Result<Set> {
        match set {
            _ if self.fits(set, date) => Ok(set.clone()),
            Set::Name(_) => Ok(set.clone()),
            Set::And(..) | Set::Or(..) | Set::AndNot(..) => self.shrink_pair(set, date),
            Set::Over(daily, days, times) => self.shrink_days(daily, *days, *times, date),
            Set::Funnel(steps, days, order) => {
                self.shrink_funnel(steps, Span::new(date, date + i32::from(*days)), *order)
            }
            Set::First(set, span) => {
                let on_the_date = Set::clone(set).during(Span::day(date).within(*span));
                let earlier = Set::clone(set).during(Span::new(span.first, date - 1).within(*span));
                self.shrink(&on_the_date.and_not(earlier), date)
            }
            Set::Reaches(sum, least) => Ok(Set::Reaches(self.shrink_sum(sum, date)?, *least)),
            Set::Occurring(set, _) => self.shrink(set, date),
        }
    }

    /// All the days of a sum are read in one plan, so only the users for whom they add can be worked out first.
    pub(super) fn shrink_sum(&mut self, sum: &Sum, date: Day) -> Result<Sum> {
        Ok(Sum { among: self.store(&sum.among, sum.days.on(date))?.into(), ..*sum })
    }

    fn shrink_pair(&mut self, set: &Set, date: Day) -> Result<Set> {
        let mut parts: Vec<_> = set.parts().map(|part| self.shrink(part, date)).try_collect()?;
        let largest_first = if parts[0].work(date) >= parts[1].work(date) { [0, 1] } else { [1, 0] };
        for at in largest_first {
            if !self.fits(&set.with_parts(&parts), date) {
                parts[at] = self.store(&parts[at], Span::day(date))?;
            }
        }
        Ok(set.with_parts(&parts))
    }

    /// "On any day" and "on every day" can be put together from runs of days. A number of days cannot.
    fn shrink_days(&mut self, daily: &Set, days: Days, times: Times, date: Day) -> Result<Set> {
        let span = days.on(date);
        let can_be_cut = matches!(times, Times::ANY | Times::Every) && daily.holds_only_users();
        let Some(run_days) = can_be_cut.then(|| self.days_a_run(daily, span)).flatten() else {
            return Ok(self.store(daily, span)?.over(days, times));
        };
        // Runs start at multiples of their length, so that neighbouring dates use the same ones.
        let first_start = span.first + (-span.first.number()).rem_euclid(run_days);
        let end = first_start + (span.last + 1 - first_start) / run_days * run_days;
        let mut parts = Vec::new();
        for start in Span::new(first_start, end - 1).days().step_by(run_days as usize) {
            let run = daily.clone().over(Span::new(start, start + (run_days - 1)), times);
            parts.push(self.store_on(&run, start)?);
        }
        let before = Days { last: Point::Date(first_start - 1), ..days };
        let after = Days { first: Point::Date(end), ..days };
        let ends = [before, after].into_iter().filter(|days| days.on(date).len() > 0);
        parts.extend(ends.map(|days| daily.clone().over(days, times)));
        let whole = parts.into_iter().tree_reduce(if times == Times::Every { Set::and } else { Set::or });
        self.shrink(&whole.expect("a span holds a whole run of half its length"), date)
    }

    /// The longest run of which four fit a plan, so that the two ends of a span leave room for more.
    fn days_a_run(&self, daily: &Set, span: Span) -> Option<i32> {
        let lengths = std::iter::successors(Some(SHORTEST_RUN), |days| Some(2 * days));
        let fits = |days: &i32| {
            let four_runs = Span::new(span.last - 4 * days + 1, span.last);
            2 * days <= span.len() && self.fits(&daily.clone().during(four_runs), span.last)
        };
        lengths.take_while(fits).last()
    }

    /// Follows the users through as many days as fit, stores who has reached each step, and goes on from there.
    fn shrink_funnel(&mut self, steps: &[Set], mut days: Span, order: Order) -> Result<Set> {
        let mut steps = steps.to_vec();
        for (at, step) in steps.iter_mut().enumerate() {
            if days.len() == 1 || step.work(days.first) > MOST_WORK_A_STEP {
                *step = self.store_step(step, if at == 0 { Span::day(days.first) } else { days })?;
            }
        }
        let funnel = |steps: &[Set], days: i32| Set::Funnel(steps.into(), (days - 1) as u16, order);
        let mut resumed = steps.clone();
        loop {
            let mut fitting = days.len();
            while fitting > 1 && !self.fits(&funnel(&resumed, fitting), days.first) {
                fitting /= 2;
            }
            if fitting == days.len() {
                return Ok(funnel(&resumed, fitting).during(Span::day(days.first)));
            }
            let reaching: Vec<_> = (1..=steps.len()).map(|step| funnel(&resumed[..step], fitting)).collect();
            let reached = self.store_together(&reaching, Span::day(days.first))?;
            // Whoever has reached a step is taken to be in it again on the later days. Nobody else can start.
            for (at, reached) in reached.into_iter().enumerate() {
                let reached = reached.during(Span::day(days.first));
                resumed[at] = if at == 0 { reached } else { steps[at].clone().or(reached) };
            }
            days.first = days.first + fitting;
        }
    }

    /// As `store`, but each way to take the step keeps its event.
    fn store_step(&mut self, step: &Set, dates: Span) -> Result<Set> {
        if !step.has_an_event_way() {
            return self.store(step, dates);
        }
        let parts: Vec<_> = step.parts().map(|part| self.store_step(part, dates)).try_collect()?;
        Ok(step.with_parts(&parts))
    }

    /// A set that has, on every date, the users that `set` has on `date`.
    fn store_on(&mut self, set: &Set, date: Day) -> Result<Set> {
        Ok(self.store(set, Span::day(date))?.during(Span::day(date)))
    }

    /// A small set that has the same users as `set` on each of `dates`.
    pub(super) fn store(&mut self, set: &Set, dates: Span) -> Result<Set> {
        if set.is_interim() || dates.len() == 0 {
            return Ok(set.clone());
        }
        if set.holds_only_users() {
            return Ok(self.store_together(std::slice::from_ref(set), dates)?.remove(0));
        }
        // A whole shard has no end, whereas a stored bitmap ends with the inputs that it was worked out from.
        let parts: Vec<_> = set.parts_on(dates).map(|(part, dates)| self.store(part, dates)).try_collect()?;
        Ok(set.with_parts(&parts))
    }
}
