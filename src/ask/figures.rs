//! The job's own figures for a segment that it does not have: `report --where` and `--by`.

use super::bitmaps::{Bitmaps, Status as RowStatus, Support};
use super::groups::{Grouping, Reach};
use super::row::MAX_WORK;
use crate::model::{Day, Error, Figure, Filter, Job, Label, Result, Segment, Span, Status, grouped};

pub const MAX_FIGURES: usize = 1_000_000;

/// The figures of a report that is within the limits, before they have been worked out.
pub struct GroupedFigures<'a> {
    filter: &'a Filter,
    days: Span,
    segments: Vec<Segment>,
}

impl Grouping {
    /// The figures that pass `filter`, if there are no more than `most`.
    pub fn figures<'a>(&self, bitmaps: &mut Bitmaps, filter: &'a Filter, most: usize) -> Result<GroupedFigures<'a>> {
        if !filter.segment.is_empty() {
            return Err(Error::invalid("--segment does not go with --where or --by: name the segment in --where"));
        }
        let days = Span::new(filter.dates().first.max(bitmaps.job.since), bitmaps.last_readable);
        let mut reach = Reach::new();
        for day in days.days().filter(|_| self.by.is_some()) {
            for recipe in wanted(bitmaps.job, filter, day).filter_map(|label| bitmaps.job.recipe(&label, day)) {
                reach.add_measure(bitmaps, &recipe.measure);
            }
        }
        let mut segments = Vec::new();
        for group in self.groups(bitmaps, &reach)? {
            segments.extend(group.segment.map(|set| Segment { name: group.name, key: Vec::new(), set }));
        }
        if segments.iter().any(|segment| segment.set.last_day(Day::MAX) > Some(Day::MAX)) {
            return Err(Error::invalid("--where: in a report it cannot read later days than the one that it is for"));
        }
        let each = days.days().flat_map(|day| wanted(bitmaps.job, filter, day)).take(most + 1).count();
        let work = segments.iter().fold(0u64, |work, it| work.saturating_add(it.set.work(days.last)));
        if each * segments.len() > most || work.saturating_mul(each as u64) > MAX_WORK {
            return Err(Error::invalid(format!(
                "a report is worked out for at most {} figures, and fewer for a long --where: narrow it with --from or --metric",
                grouped(most as u64)
            )));
        }
        Ok(GroupedFigures { filter, days, segments })
    }
}

impl GroupedFigures<'_> {
    /// Hands the figures over as they are worked out, a day after another. Each is as a run would publish it now.
    pub fn for_each(&self, bitmaps: &mut Bitmaps, mut emit: impl FnMut(Figure) -> Result<()>) -> Result<()> {
        let job = bitmaps.job;
        let of_day = |day| {
            let labels = Vec::from_iter(wanted(job, self.filter, day));
            self.segments.iter().flat_map(move |segment| job.segment_recipes(segment, labels.clone(), day))
        };
        let recipes = self.days.days().flat_map(of_day);
        let measures = recipes.map(|recipe| ((recipe.label, recipe.measure.date), recipe.measure));
        bitmaps.count_each(measures, |bitmaps, (label, date), count| {
            if count.support != Support::All {
                return Ok(());
            }
            // Fixed dates in `--where` can be later than the figure's own days.
            let is_final = [bitmaps.status_on(label.last_day(date)), count.status] == [RowStatus::Final; 2];
            let status = if is_final { Status::Final } else { Status::Provisional };
            emit(Figure { label, date, value: count.value, status, caveat: count.caveat })
        })
    }
}

/// The labels of the figures whose last day is `day`, and that pass `filter`.
fn wanted(job: &Job, filter: &Filter, day: Day) -> impl Iterator<Item = Label> {
    job.labels(day).filter(move |label| filter.keeps_label(label, label.date(day)))
}
