//! The newest changes, with their causes.

use super::page::Page;
use crate::ask::changes::Review;
use crate::model::Job;
use crate::present::changes::{sentences, waiting};
use crate::present::report::published::MOST_CHANGES;

/// The review's newest change must come first.
pub fn newest(page: &mut Page, job: &Job, review: &Review) {
    let (changes, waiting) = (&review.changes, waiting(review));
    if changes.is_empty() && waiting.is_none() {
        return;
    }
    page.heading("Changes");
    for change in changes.iter().take(MOST_CHANGES) {
        let mut sentences = sentences(change, |day| day.to_string()).into_iter();
        sentences.next().inspect(|first| page.text(first));
        sentences.for_each(|sentence| page.note(&sentence));
    }
    waiting.inspect(|sentence| page.note(sentence));
    if let Some(oldest) = changes.last().filter(|_| job.has_file) {
        page.note(&format!("`bitcohort changes JOB --from {}` lists them all.", oldest.row.day));
    }
}
