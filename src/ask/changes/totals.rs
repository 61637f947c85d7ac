//! The daily total of each amount. No run publishes it, so it is added up from history whenever changes are looked for.

use itertools::Itertools;
use rust_decimal::Decimal;

use crate::ask::Bitmaps;
use crate::ask::bitmaps::Support;
use crate::model::{Audience, Figure, Label, Metric, Period, Result, Span, Status};

/// What an amount comes to over some days.
#[derive(Debug, Clone)]
pub struct Total {
    pub amount: String,
    pub sum: Decimal,
    /// How many days it adds up. Those that are missing or partial are left out.
    pub whole_days: usize,
}

/// The totals of those of `days` that are known.
pub fn daily_totals(bitmaps: &mut Bitmaps, days: Span) -> Result<Vec<Figure>> {
    let job = bitmaps.job;
    let labels = job.amounts.iter().map(|amount| Label::new(Metric::Total(amount.name.as_str().into()), Period::DAY));
    let days = days.within(Span::new(job.since, bitmaps.last_readable)).days();
    let recipes =
        days.cartesian_product(labels).filter_map(|(day, label)| job.recipe_for(label, day, Audience::Everyone));
    let measures = recipes.map(|recipe| ((recipe.label, recipe.measure.date), recipe.measure));
    let mut totals = Vec::new();
    bitmaps.count_each(measures, |_, (label, date), count| {
        // Only the value matters for finding changes.
        let figure = Figure { label, date, value: count.value, status: Status::Final, caveat: None, spending: None };
        totals.extend((count.support == Support::All).then_some(figure));
        Ok(())
    })?;
    Ok(totals)
}
