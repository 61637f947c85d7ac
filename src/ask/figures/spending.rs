//! What each cohort has spent, period after period.

use rust_decimal::Decimal;
use rustc_hash::FxHashMap;

use crate::ask::bitmaps::Count;
use crate::model::{Day, Error, Label, Result, Spending};

/// A cohort's total at the end of one of its periods.
#[derive(Clone, Copy, Default)]
struct RunningTotal {
    sum: Decimal,
    /// Whether that period or any before it is partial.
    is_partial: bool,
}

/// The running totals of each cohort from `n = 0`, by its label without an offset and by its date.
#[derive(Default)]
pub struct RunningTotals(FxHashMap<(Label, Day), Vec<RunningTotal>>);

impl RunningTotals {
    /// Adds what a cohort spent in its next period.
    pub fn add(&mut self, label: Label, date: Day, count: Count) -> Result<()> {
        let totals = self.0.entry((Label { offset: None, ..label }, date)).or_default();
        let before = totals.last().copied().unwrap_or_default();
        let sum = add_exactly(before.sum, count.value.sum.unwrap_or_default().sum)?;
        totals.push(RunningTotal { sum, is_partial: before.is_partial || count.value.partial });
        Ok(())
    }

    /// The spending of one cell and whether it is partial, once all of its periods have been added.
    pub fn of(&self, label: &Label, date: Day) -> Result<Option<(Spending, bool)>> {
        let totals = self.0.get(&(label.without_offset(), date));
        let Some((totals, offset)) = totals.zip(label.offset) else { return Ok(None) };
        let Some(end) = totals.get(usize::from(offset.last())) else { return Ok(None) };
        let start = offset.n.checked_sub(1).map_or(Decimal::ZERO, |n| totals[usize::from(n)].sum);
        let in_period = add_exactly(end.sum, -start)?;
        Ok(Some((Spending { in_period, to_date: end.sum }, end.is_partial)))
    }
}

/// Adds two sums, and keeps all of their decimals. `Decimal` would round a result that has too many digits.
fn add_exactly(a: Decimal, b: Decimal) -> Result<Decimal> {
    let decimals = a.scale().max(b.scale());
    let units = |number: Decimal| number.mantissa().checked_mul(10i128.pow(decimals - number.scale()));
    let total = units(a).zip(units(b)).and_then(|(a, b)| a.checked_add(b));
    let total = total.and_then(|units| Decimal::try_from_i128_with_scale(units, decimals).ok());
    total.ok_or_else(|| Error::invalid("a sum overflows: it has more than 28 digits"))
}
