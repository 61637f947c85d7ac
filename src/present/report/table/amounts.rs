//! What each amount came to lately, and how to ask for more of it.

use super::page::Page;
use crate::ask::changes::{Review, Total};
use crate::model::{Filter, counted, grouped_decimal};

pub fn totals(page: &mut Page, review: &Review) {
    let Some(first) = review.totals.first() else { return };
    page.heading(&format!("Amounts: {}", review.days));
    for Total { amount, sum, whole_days } in &review.totals {
        page.text(&format!("{amount}: {} in {}", grouped_decimal(*sum), counted(*whole_days, "whole day")));
    }
    page.note(&format!("`{}` gives each month's.", Filter::flags_to_add_up(&first.amount, None)));
}
