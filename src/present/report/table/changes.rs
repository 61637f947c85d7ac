//! The newest changes, with the causes that published figures give.

use super::page::Page;
use crate::ask::changes::Headlines;
use crate::model::{Day, Job, Span};
use crate::present::changes::{sentences, waiting};
use crate::present::report::series::Series;

const DAYS: u16 = 28;
const MOST_SHOWN: usize = 3;

pub fn newest(page: &mut Page, job: &Job, series: &[Series], newest_day: Day, still_gaining_from: Option<Day>) {
    let figures = series.iter().flat_map(Series::figures);
    let mut review = Headlines::among(job, figures, still_gaining_from).review(Span::ending(newest_day, DAYS));
    review.changes.sort_by_key(|change| std::cmp::Reverse(change.row.day));
    let (changes, waiting) = (&review.changes, waiting(&review));
    if changes.is_empty() && waiting.is_none() {
        return;
    }
    page.heading("Changes");
    for change in changes.iter().take(MOST_SHOWN) {
        let mut sentences = sentences(change, |day| day.to_string()).into_iter();
        sentences.next().inspect(|first| page.text(first));
        sentences.for_each(|sentence| page.note(&sentence));
    }
    waiting.inspect(|sentence| page.note(sentence));
    if let Some(oldest) = changes.last().filter(|_| job.has_file) {
        page.note(&format!("`bitcohort changes JOB --from {}` lists all, and searches every slice.", oldest.row.day));
    }
}
