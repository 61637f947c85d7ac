//! One day's hash of figures.

use std::collections::BTreeMap;
use std::fmt::Write as _;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::{Results, damaged, parsed};
use crate::model::{Caveat, Day, Figure, Label, Metric, Result, Span, Status, Value};
use crate::store::{Fields, Write};

pub(super) const FINAL: &str = "final";
pub(super) const IN_HISTORY: &str = "in_history";
const BASE: &str = ":base";
const PARTIAL: &str = ":partial";
const CAVEAT: &str = ":caveat";
const AHEAD: &str = ":ahead";
const SEPARATORS: &AsciiSet = &CONTROLS.add(b'%').add(b':').add(b'@');

#[derive(Debug, Clone, Default)]
pub struct Published {
    pub is_final: bool,
    pub values: BTreeMap<Label, Value>,
    pub caveats: BTreeMap<Label, Caveat>,
    /// The whole hash, if it is in history. A write to the day brings it back.
    pub moved: Option<Fields>,
}

/// A figure to be filed under a day.
pub type Entry<'a> = (&'a Label, Value, Option<Caveat>);

impl Published {
    pub fn into_figures(self, last_day: Day) -> Vec<Figure> {
        let status = if self.is_final { Status::Final } else { Status::Provisional };
        let figure = |(label, value): (Label, Value)| {
            let caveat = self.caveats.get(&label).copied();
            Figure { date: label.date(last_day), label, value, status, caveat }
        };
        self.values.into_iter().map(figure).collect()
    }

    fn decode(key: &str, fields: &Fields) -> Result<Self> {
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
            values.insert(label, Value { users: number(field)?.unwrap_or(0), base, partial: partial == Some(1) });
        }
        Ok(Self { is_final: number(FINAL)? == Some(1), values, caveats, moved: None })
    }
}

impl Results {
    pub fn published(&self, days: &[Day]) -> Result<Vec<Published>> {
        let keys: Vec<_> = days.iter().map(|day| self.key(day)).collect();
        let decode = |(key, fields): (&String, Fields)| {
            let moved = self.moved_figures(key, &fields)?;
            Published::decode(key, moved.as_ref().unwrap_or(&fields)).map(|published| Published { moved, ..published })
        };
        keys.iter().zip(self.store.hashes(&keys)?).map(decode).collect()
    }

    /// The status of each day in `span` that has been processed.
    pub fn statuses(&self, span: Span) -> Result<BTreeMap<Day, Status>> {
        let keys: Vec<_> = span.days().map(|day| self.key(day)).collect();
        let status = |flag: String| if flag == "1" { Status::Final } else { Status::Provisional };
        let flags = span.days().zip(self.store.field(&keys, FINAL)?);
        Ok(flags.filter_map(|(day, flag)| Some((day, status(flag?)))).collect())
    }

    /// Sets these figures and the day's status, and leaves its other figures as they are.
    pub fn write_day(&self, day: Day, before: &Published, is_final: bool, entries: &[Entry]) -> [Write; 2] {
        let mut set = vec![(FINAL.to_owned(), u8::from(is_final).to_string())];
        let mut cleared = Vec::new();
        for (label, value, caveat) in entries {
            let field = field_name(label);
            set.extend(value.base.map(|base| (format!("{field}{BASE}"), base.to_string())));
            if let Metric::Custom { days_ahead, .. } = label.metric {
                set.push((format!("{field}{AHEAD}"), days_ahead.to_string()));
            }
            if value.partial {
                set.push((format!("{field}{PARTIAL}"), "1".into()));
            } else if before.values.get(label).is_some_and(|old| old.partial) {
                cleared.push(format!("{field}{PARTIAL}"));
            }
            if let Some(caveat) = caveat {
                set.push((format!("{field}{CAVEAT}"), caveat.name().into()));
            } else if before.caveats.contains_key(label) {
                cleared.push(format!("{field}{CAVEAT}"));
            }
            set.push((field, value.users.to_string()));
        }
        if let Some(moved) = &before.moved {
            set = moved.clone().into_iter().chain(set).collect::<Fields>().into_iter().collect();
            cleared.push(IN_HISTORY.into());
        }
        [Write::SetFields(self.key(day), set), Write::RemoveFields(self.key(day), cleared)]
    }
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
    if [BASE, PARTIAL, CAVEAT, AHEAD].iter().any(|suffix| field.ends_with(suffix)) {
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
