//! What several surveys found, so that a measure which none of them saw whole can still be judged.

use roaring::RoaringBitmap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ask::bitmaps::Survey;
use crate::model::{Day, Evidence, Measure, Need, Span};

/// The days that were not whole. Where two surveys disagree, the worse finding stands.
#[derive(Default)]
pub struct Doubts(FxHashMap<Evidence, DoubtfulDays>);

#[derive(Default)]
struct DoubtfulDays {
    /// The unknown days are among these.
    partial: RoaringBitmap,
    unknown: RoaringBitmap,
}

impl Doubts {
    /// `survey` has been counted, so it knows which days have shrunk.
    pub fn note<'a>(&mut self, survey: &Survey, measures: impl IntoIterator<Item = &'a Measure>) {
        let needs = measures.into_iter().flat_map(|measure| &measure.needs);
        let needs: FxHashSet<_> = needs.filter(|need| !need.is_interim()).collect();
        for need in needs {
            for day in days_to_judge(need).days() {
                let is_partial = survey.is_partial(&Need { span: Span::day(day), ..*need });
                if is_partial != Some(false) {
                    let days = self.0.entry(need.evidence).or_default();
                    days.partial.insert(number(day));
                    days.unknown.extend(is_partial.is_none().then_some(number(day)));
                }
            }
        }
    }

    /// As `Survey::is_partial`, for a need whose days have all been noted.
    pub fn is_partial(&self, need: &Need) -> Option<bool> {
        let Some(doubtful) = self.0.get(&need.evidence) else { return Some(false) };
        let mut days = days_to_judge(need).days().map(number);
        let has_known_day = days.clone().any(|day| !doubtful.unknown.contains(day));
        has_known_day.then(|| days.any(|day| doubtful.partial.contains(day)))
    }
}

/// An undated bitmap is known least on its first day, so that one stands for them all.
fn days_to_judge(need: &Need) -> Span {
    if matches!(need.evidence, Evidence::Undated(_)) { Span::day(need.span.first) } else { need.span }
}

fn number(day: Day) -> u32 {
    day.number().cast_unsigned()
}
