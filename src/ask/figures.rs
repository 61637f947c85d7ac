//! The job's own figures for a segment that it does not have: `report --where` and `--by`.

use itertools::Itertools;

use super::bitmaps::{Bitmaps, Support};
use super::groups::Grouping;
use super::row::{MAX_WORK, Status as RowStatus};
use crate::model::{Day, Error, Figure, Filter, Result, Segment, Span, Status, grouped};

pub const MAX_FIGURES: usize = 1_000_000;
/// Worked out together, which bounds the memory of their trees.
const FIGURES_A_TURN: usize = 50_000;

impl Grouping {
    /// The figures that pass `filter`, a day after another. Each is as a run would publish it now.
    pub fn figures(&self, bitmaps: &mut Bitmaps, filter: &Filter, most: usize) -> Result<Vec<Figure>> {
        if !filter.segment.is_empty() {
            return Err(Error::invalid("--segment does not go with --where or --by: name the segment in --where"));
        }
        let days = Span::new(filter.dates().first.max(bitmaps.job.since), bitmaps.last_readable);
        let mut segments = Vec::new();
        for group in self.groups(bitmaps, days)? {
            segments.extend(group.segment.map(|set| Segment { name: group.name, key: Vec::new(), set }));
        }
        if segments.iter().any(|segment| segment.set.last_day(Day::MAX) > Some(Day::MAX)) {
            return Err(Error::invalid("--where: in a report it cannot read later days than the one that it is for"));
        }
        let job = bitmaps.job;
        let wanted = |day| job.labels(day).filter(move |label| filter.keeps_label(label, label.date(day)));
        let each = days.days().flat_map(wanted).take(most + 1).count();
        let work = segments.iter().fold(0u64, |work, it| work.saturating_add(it.set.work(days.last)));
        if each * segments.len() > most || work.saturating_mul(each as u64) > MAX_WORK {
            return Err(Error::invalid(format!(
                "a report is worked out for at most {} figures, and fewer for a long --where: narrow it with --from or --metric",
                grouped(most as u64)
            )));
        }

        let of_day = |day| {
            let labels = Vec::from_iter(wanted(day));
            segments.iter().flat_map(move |segment| job.segment_recipes(segment, labels.clone(), day))
        };
        let mut figures = Vec::new();
        for turn in &days.days().flat_map(of_day).chunks(FIGURES_A_TURN) {
            let (labels, measures): (Vec<_>, Vec<_>) = turn.map(|recipe| (recipe.label, recipe.measure)).unzip();
            for ((label, measure), count) in labels.into_iter().zip(&measures).zip(bitmaps.count(&measures)?) {
                // Fixed dates in `--where` can be later than the figure's own days.
                let statuses = [bitmaps.status_on(label.last_day(measure.date)), bitmaps.status(measure)];
                let is_final = statuses == [RowStatus::Final; 2];
                let status = if is_final { Status::Final } else { Status::Provisional };
                let figure = Figure { label, date: measure.date, value: count.value, status, caveat: count.caveat };
                figures.extend((count.support == Support::All).then_some(figure));
            }
        }
        Ok(figures)
    }
}
