//! What a set reads, which says whether it is whole and how long keys must live.

use super::{Name, Point, Set, Sum, Times};
use crate::model::{Day, Family, Input, Span};

/// This many days of a sum take about as much memory as one gate.
const TERMS_A_GATE: u64 = 4;

/// Where a set learns about a day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Evidence {
    /// The day's bitmap of this family. It is known only if the day's activity is.
    Daily(Family),
    /// An undated bitmap, and with history its changes since the day.
    Undated(Family),
    /// The times of the event with this index. Nothing is missing without them: its order is then unknown.
    Order(usize),
    /// The job's own record of first days, which outlives the keys.
    FirstDays,
}

/// A span that must have a known day for a figure to exist, and no unknown one for it to be whole.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Need {
    pub evidence: Evidence,
    pub span: Span,
}

impl Need {
    pub fn activity(span: Span) -> Self {
        Self { evidence: Evidence::Daily(Family::Activity), span }
    }

    /// What these sets need between them for `date`, each need once.
    pub fn of<'a>(sets: impl IntoIterator<Item = &'a Set>, date: Day) -> Vec<Self> {
        let needs = Self::all_of(sets, date);
        // First days are known wherever activity is.
        let is_implied =
            |need: &Self| need.evidence == Evidence::FirstDays && needs.contains(&Self::activity(need.span));
        needs.iter().copied().filter(|need| !is_implied(need)).collect()
    }

    /// As `of`, with the needs that others imply.
    pub fn all_of<'a>(sets: impl IntoIterator<Item = &'a Set>, date: Day) -> Vec<Self> {
        let mut needs = Vec::new();
        sets.into_iter().for_each(|set| set.add_needs(Span::day(date), &mut needs));
        needs
    }

    /// Whether it is for an amount or a count.
    pub fn is_of_numbers(&self) -> bool {
        matches!(self.evidence, Evidence::Daily(family) if family.has_entries())
    }

    /// What a sum needs of its amount or count for `date`.
    pub fn of_quantity(sum: &Sum, date: Day) -> Option<Self> {
        Some(Self { evidence: Evidence::Daily(sum.quantity), span: sum.days.on(date) }).filter(|it| it.span.len() > 0)
    }

    fn add_to(self, needs: &mut Vec<Self>) {
        // A day at a time, there are many needs and none repeats a distant one.
        if self.span.len() > 0 && !needs.iter().rev().take(64).any(|known| *known == self) {
            needs.push(self);
        }
    }

    /// Whether an earlier plan meets it, and not the job's source.
    pub fn is_interim(&self) -> bool {
        matches!(self.evidence, Evidence::Daily(Family::Interim(_)) | Evidence::Undated(Family::Interim(_)))
    }

    /// The bitmaps of earlier plans that it reads.
    pub fn interim_inputs(&self) -> Vec<Input> {
        match self.evidence {
            Evidence::Daily(family) if self.is_interim() => {
                self.span.days().map(|day| Input { family, day: Some(day) }).collect()
            }
            Evidence::Undated(family) if self.is_interim() => vec![Input { family, day: None }],
            _ => Vec::new(),
        }
    }
}

impl Set {
    fn add_needs(&self, dates: Span, needs: &mut Vec<Need>) {
        match self {
            _ if dates.len() == 0 => {}
            Self::Name(name) => {
                let evidence = match *name {
                    Name::Daily(family) => Evidence::Daily(family),
                    Name::Undated(family) | Name::Held(family) => Evidence::Undated(family),
                    Name::New | Name::Seen => Evidence::FirstDays,
                    Name::Shard(_) | Name::Everyone => return,
                };
                Need { evidence, span: dates }.add_to(needs);
            }
            Self::Reaches(sum, _) => {
                Need { evidence: Evidence::Daily(sum.quantity), span: sum.days.on_any(dates) }.add_to(needs);
                sum.among.add_needs(sum.days.on_any(dates), needs);
            }
            Self::Occurring(set, event) => {
                Need { evidence: Evidence::Order(*event), span: dates }.add_to(needs);
                set.add_needs(dates, needs);
            }
            // The dates themselves must be known, whatever is known of the days before them.
            Self::First(set, span) => {
                set.add_needs(dates.within(*span), needs);
                self.parts_on(dates).for_each(|(part, dates)| part.add_needs(dates, needs));
            }
            // One unknown day would make it nobody.
            Self::Over(set, days, Times::Every) => {
                days.on_any(dates).days().for_each(|day| set.add_needs(Span::day(day), needs))
            }
            _ => self.parts_on(dates).for_each(|(part, dates)| part.add_needs(dates, needs)),
        }
    }

    /// Each part, with the dates that it is worked out for when the whole is worked out for `dates`.
    pub fn parts_on(&self, dates: Span) -> impl Iterator<Item = (&Self, Span)> {
        self.parts().enumerate().map(move |(at, part)| match self {
            Self::Over(_, days, _) | Self::Reaches(Sum { days, .. }, _) => (part, days.on_any(dates)),
            Self::First(_, span) => (part, Span::new(span.first, dates.last.min(span.last))),
            Self::Funnel(_, days, _) if at > 0 => (part, Span::new(dates.first, dates.last + i32::from(*days))),
            _ => (part, dates),
        })
    }

    /// The days on which it tells new users from old ones, when it is worked out for `dates`.
    pub fn arrivals(&self, dates: Span) -> Option<Span> {
        match self {
            Self::Name(Name::New) => Some(dates),
            // Those who were not seen by a day are new from the next.
            Self::Name(Name::Seen) => Some(Span::day(dates.last + 1)),
            _ => self.parts_on(dates).filter_map(|(part, dates)| part.arrivals(dates)).reduce(Span::hull),
        }
    }

    /// The most operations on bitmaps that it takes for `date`, were nothing shared.
    pub fn work(&self, date: Day) -> u64 {
        self.work_on_any(Span::day(date))
    }

    fn work_on_any(&self, dates: Span) -> u64 {
        let days = match self {
            Self::Over(_, days, _) | Self::Reaches(Sum { days, .. }, _) => {
                days.on(dates.first).len().max(days.on(dates.last).len())
            }
            Self::Funnel(_, days, _) => i32::from(*days) + 1,
            // Each date adds its own day to those before it.
            Self::First(..) => 2,
            _ => 1,
        };
        let once = self.parts_on(dates).fold(1u64, |work, (part, dates)| work.saturating_add(part.work_on_any(dates)));
        once.saturating_mul(days.max(1) as u64)
    }

    /// Roughly the most gates that a plan needs to work it out for all of `dates`. Unlike `work`, this allows for
    /// what neighbouring dates share.
    pub fn gates(&self, dates: Span) -> u64 {
        // An undated set is built once, whatever the dates.
        let dates = if self.is_undated() { Span::day(dates.first) } else { dates };
        let count = dates.len() as u64;
        let own = match self {
            Self::Over(_, days, Times::ANY | Times::Every) => 2 * (count + days.on_any(dates).len() as u64),
            Self::Over(_, days, _) => {
                let is_fixed = matches!((days.first, days.last), (Point::Date(_), Point::Date(_)));
                let width = days.on(dates.first).len().max(days.on(dates.last).len()).max(1) as u64;
                // Adding a day to a counter takes three gates for each of its bits.
                let one_counter = width * 3 * u64::from(width.ilog2() + 1);
                if is_fixed { one_counter } else { count * one_counter }
            }
            Self::Funnel(steps, days, _) => {
                // Any run of the steps that are events may fall on one day.
                let events = steps.iter().filter(|step| step.has_an_event_way()).count() as u64;
                count * steps.len() as u64 * (u64::from(*days) + 1) * events.max(2)
            }
            Self::First(_, span) => 2 * (count + Span::new(span.first, dates.last).within(*span).len() as u64),
            Self::Reaches(sum, _) => count * (2 + sum.days.on(dates.first).len() as u64 / TERMS_A_GATE),
            _ => 2 * count,
        };
        self.parts_on(dates).fold(own, |gates, (part, dates)| gates.saturating_add(part.gates(dates)))
    }

    /// Whether it reads later days than the one that it is worked out for.
    pub fn looks_ahead(&self) -> bool {
        // No fixed date is later than `Day::MAX`, so only an offset into the future can read past it.
        self.last_day(Day::MAX) > Some(Day::MAX)
    }

    /// The last day that must have closed for it to be worked out for `date`, if any must.
    pub fn last_day(&self, date: Day) -> Option<Day> {
        match self {
            Self::Name(_) => (!self.is_undated()).then_some(date),
            Self::Reaches(sum, _) => sum.last_day(date),
            // Days that run up to a date which comes before their start have not begun.
            _ => self.parts_on(Span::day(date)).filter_map(|(part, on)| part.last_day(on.last.max(on.first))).max(),
        }
    }
}

impl Sum {
    /// As `Set::last_day`.
    pub fn last_day(&self, date: Day) -> Option<Day> {
        let days = self.days.on(date);
        let last = days.last.max(days.first);
        self.among.last_day(last).max(Some(last))
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Days, Order};
    use super::*;

    #[test]
    fn needs_follow_from_the_tree() {
        let date = Day::MIN + 100;
        let span = |first, last| Span::new(date + first, date + last);
        let over = |set: Set, first, last, times| {
            set.over(Days { first: Point::Offset(first), last: Point::Offset(last) }, times)
        };
        let (active, need) =
            (|first, last| Need::activity(span(first, last)), |evidence, span| Need { evidence, span });
        let ios = Set::Name(Name::Undated(Family::Segment(0)));
        let week = over(Set::ACTIVE, -6, 0, Times::ANY);
        for (set, needs, last) in [
            (Set::ACTIVE.and_not(week.clone()), vec![active(0, 0), active(-6, 0)], Some(0)),
            (over(week.clone(), 1, 7, Times::AtLeast(2)), vec![active(-5, 7)], Some(7)),
            (over(Set::ACTIVE, -2, -1, Times::Every), vec![active(-2, -2), active(-1, -1)], Some(-1)),
            (over(Set::ACTIVE, 7, 3, Times::ANY), vec![], Some(7)),
            (Set::ACTIVE.and(Set::NEW), vec![active(0, 0)], Some(0)),
            (week.clone().and(Set::NEW), vec![active(-6, 0), need(Evidence::FirstDays, span(0, 0))], Some(0)),
            (
                Set::Funnel([Set::ACTIVE, Set::ACTIVE].into(), 3, Order::Possible),
                vec![active(0, 0), active(0, 3)],
                Some(3),
            ),
            (ios.clone(), vec![need(Evidence::Undated(Family::Segment(0)), span(0, 0))], None),
            (Set::Name(Name::Shard(1)), vec![], None),
        ] {
            assert_eq!(Need::of([&set], date), needs, "{set:?}");
            assert_eq!(set.last_day(date), last.map(|last| date + last), "{set:?}");
        }
    }
}
