//! One day's figures, and the fields that they are stored as, in Redis and in history alike.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use itertools::Itertools;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::stored_text::{damaged, parsed};
use crate::model::{Caveat, Day, Figure, Label, Metric, Moments, Result, Span, Status, Value};
use crate::store::Fields;

pub(super) const FINAL: &str = "final";
/// Days whose figures are asked for in one call.
const DAYS_A_READ: usize = 64;
const BASE: &str = ":base";
const SUM: &str = ":sum";
const SQUARES: &str = ":squares";
const PARTIAL: &str = ":partial";
const CAVEAT: &str = ":caveat";
const AHEAD: &str = ":ahead";
const SEPARATORS: &AsciiSet = &CONTROLS.add(b'%').add(b':').add(b'@');

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Published {
    pub is_final: bool,
    pub values: BTreeMap<Label, Value>,
    pub caveats: BTreeMap<Label, Caveat>,
}

/// The figures filed under those of the `filed` days that are in `last_days`, which are the last days that they read.
/// They are read a few days at a time.
pub fn figures_under(
    filed: Option<Span>,
    last_days: Span,
    read: impl Fn(&[Day]) -> Result<Vec<Published>>,
) -> impl Iterator<Item = Result<Figure>> {
    let days = filed.into_iter().flat_map(Span::days).filter(move |day| last_days.contains(*day));
    let turns = days.batching(|days| Some(days.take(DAYS_A_READ).collect_vec()).filter(|days| !days.is_empty()));
    let read = move |days: Vec<Day>| Ok(read(&days)?.into_iter().zip(days).flat_map(|(it, day)| it.into_figures(day)));
    turns.map(read).flatten_ok()
}

impl Published {
    pub fn into_figures(self, last_day: Day) -> Vec<Figure> {
        let status = if self.is_final { Status::Final } else { Status::Provisional };
        let figure = |(label, value): (Label, Value)| {
            let caveat = self.caveats.get(&label).copied();
            Figure { date: label.date(last_day), label, value, status, caveat, spending: None }
        };
        self.values.into_iter().map(figure).collect()
    }

    pub fn set(&mut self, label: &Label, value: Value, caveat: Option<Caveat>) {
        self.values.insert(label.clone(), value);
        match caveat {
            Some(caveat) => self.caveats.insert(label.clone(), caveat),
            None => self.caveats.remove(label),
        };
    }

    pub(super) fn encode(&self) -> Fields {
        let mut fields = Fields::from([(FINAL.to_owned(), u8::from(self.is_final).to_string())]);
        for (label, value) in &self.values {
            let field = field_name(label);
            fields.extend(value.base.map(|base| (format!("{field}{BASE}"), base.to_string())));
            if let Some(Moments { sum, sum_of_squares }) = value.sum {
                fields.insert(format!("{field}{SUM}"), sum.to_string());
                fields.insert(format!("{field}{SQUARES}"), sum_of_squares.to_string());
            }
            fields.extend(value.partial.then(|| (format!("{field}{PARTIAL}"), "1".into())));
            fields.extend(self.caveats.get(label).map(|caveat| (format!("{field}{CAVEAT}"), caveat.name().into())));
            if let Metric::Custom { days_ahead, .. } = label.metric {
                fields.insert(format!("{field}{AHEAD}"), days_ahead.to_string());
            }
            fields.insert(field, value.users.to_string());
        }
        fields
    }

    /// `key` names the place of the fields in an error.
    pub(super) fn decode(key: &str, fields: &Fields) -> Result<Self> {
        let number = |field: &str| parsed::<u64>(key, field, fields.get(field));
        let (mut values, mut caveats) = (BTreeMap::new(), BTreeMap::new());
        for (field, mut label) in fields.keys().filter_map(|field| Some((field, label(field)?))) {
            if let Metric::Custom { days_ahead, .. } = &mut label.metric {
                // Without it, this is no figure's field.
                let Some(days) = number(&format!("{field}{AHEAD}"))? else { continue };
                *days_ahead = days.try_into().map_err(|_| damaged(key, field))?;
            }
            let (base, partial) = (number(&format!("{field}{BASE}"))?, number(&format!("{field}{PARTIAL}"))?);
            if let Some((field, name)) = fields.get_key_value(&format!("{field}{CAVEAT}")) {
                let caveat = Caveat::ALL.into_iter().find(|caveat| caveat.name() == name);
                caveats.insert(label.clone(), caveat.ok_or_else(|| damaged(key, field))?);
            }
            let sum = if label.metric.is_custom() { moments(key, field, fields)? } else { None };
            values.insert(label, Value { users: number(field)?.unwrap_or(0), base, sum, partial: partial == Some(1) });
        }
        Ok(Self { is_final: number(FINAL)? == Some(1), values, caveats })
    }
}

/// The sum that is stored beside a figure's `field`, if it has one.
fn moments(key: &str, field: &str, fields: &Fields) -> Result<Option<Moments>> {
    let [sum, squares] = [SUM, SQUARES].map(|suffix| format!("{field}{suffix}"));
    let sum_of_squares = parsed(key, &squares, fields.get(&squares))?.unwrap_or(0.0);
    Ok(parsed(key, &sum, fields.get(&sum))?.map(|sum| Moments { sum, sum_of_squares }))
}

/// `metric:period[:cohort][:offset][@segment]`.
pub fn field_name(label: &Label) -> String {
    let mut field = format!("{}:{}", utf8_percent_encode(label.metric.name(), SEPARATORS), label.period);
    // Writing to a string cannot fail.
    if let Some(cohort) = &label.cohort {
        _ = write!(field, ":{}", utf8_percent_encode(cohort, SEPARATORS));
    }
    if let Some(offset) = label.offset {
        _ = write!(field, ":{offset}");
    }
    if let Some(segment) = &label.segment {
        _ = write!(field, "@{}", utf8_percent_encode(segment, SEPARATORS));
    }
    field
}

/// `None` for any field but a figure's own.
fn label(field: &str) -> Option<Label> {
    if [BASE, SUM, SQUARES, PARTIAL, CAVEAT, AHEAD].iter().any(|suffix| field.ends_with(suffix)) {
        return None;
    }
    let name = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (figure, segment) =
        field.split_once('@').map_or((field, None), |(figure, segment)| (figure, Some(name(segment))));
    let mut parts = figure.split(':');
    let (metric, period) = (name(parts.next()?).parse().ok()?, parts.next()?.parse().ok()?);
    let offset = parts.next_back().map(str::parse).transpose().ok()?;
    let cohort = parts.next().map(name);
    parts.next().is_none().then_some(Label { segment, metric, period, cohort, offset })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Period;

    #[test]
    fn names_with_separators_stay_names() {
        let retention = Label {
            segment: Some("a@b:base".into()),
            cohort: Some("100%:partial".into()),
            offset: "8-14".parse().ok(),
            ..Label::new(Metric::RETENTION, Period::DAY)
        };
        assert_eq!(field_name(&retention), "retention:day:100%25%3Apartial:8-14@a%40b%3Abase");
        assert_eq!(label(&field_name(&retention)), Some(retention));
    }
}
