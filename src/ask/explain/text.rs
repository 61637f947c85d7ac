//! An explanation, for people.

use std::fmt;

use super::{Explanation, InputState, PlaceInRedis, Subject};
use crate::compute::Knowledge;
use crate::model::{Figure, Period, Shown, counted, grouped, grouped_decimal, list_days, shell_word};

/// `retention, week of 2025-01-06, cohort new, n = 1, segment ios`.
impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (label, date) = (&self.recipe.label, self.date);
        let when = match label.period {
            Period::DAY => date.to_string(),
            Period::Calendar(unit) => format!("{} of {date}", unit.name()),
            Period::Rolling(days) => format!("{} to {date}", counted(days, "day")),
        };
        let mut parts = vec![label.metric.name().to_owned(), when];
        parts.extend(label.cohort.as_ref().map(|cohort| format!("cohort {cohort}")));
        parts.extend(label.offset.map(|offset| format!("n = {offset}")));
        parts.extend(label.segment.as_ref().map(|segment| format!("segment {segment}")));
        f.write_str(&parts.join(", "))
    }
}

impl Explanation {
    /// Labels and their lines. An empty label goes on from the one above.
    pub fn lines(&self) -> Vec<(&'static str, String)> {
        let unpublished = "no: its last day has not been processed, or days that it needs were unknown";
        let mut lines = vec![
            ("figure", self.name.clone()),
            ("published", self.figure.as_ref().map_or(unpublished.into(), value)),
            ("counts", self.users.clone()),
        ];
        lines.extend(self.base.clone().map(|base| ("out of", base)));
        lines.extend(self.notes.iter().map(|note| ("", note.clone())));
        let place = match &self.in_redis {
            None => "in history".into(),
            Some(PlaceInRedis { has_moved: true, .. }) => {
                "in history, since its day is older than figures_in_redis_days".into()
            }
            Some(PlaceInRedis { hash, field, .. }) => format!("HGET {} {}", shell_word(hash), shell_word(field)),
        };
        lines.extend(self.figure.as_ref().map(|_| ("stored at", place)));
        let alike = |a: &InputState, b: &InputState| {
            (&a.setting, a.state, a.day.map(|day| day + 1)) == (&b.setting, b.state, b.day)
        };
        let keys = self.inputs.chunk_by(alike).filter_map(|run| keys(run).or_else(|| imported(run)));
        lines.extend(keys.enumerate().map(|(at, line)| (if at == 0 { "reads" } else { "" }, line)));
        lines
    }
}

fn value(Figure { label, value, status, caveat, .. }: &Figure) -> String {
    let share = match (value.base.map(grouped), value.rate()) {
        (None, _) => String::new(),
        (Some(base), Some(ratio)) if label.metric.shown() == Shown::Ratio => format!(" to {base} ({ratio:.2})"),
        (Some(base), Some(rate)) => format!(" of {base} ({:.1}%)", 100.0 * rate),
        (Some(base), None) => format!(" of {base}"),
    };
    let sum = value.sum.map(|moments| format!(", sum {}", grouped_decimal(moments.sum))).unwrap_or_default();
    let partial = if value.partial { ", partial: some of its days were unknown or had shrunk" } else { "" };
    let caveat = caveat.map(|caveat| format!("; {}", caveat.meaning())).unwrap_or_default();
    format!("{}{share}{sum}, {status}{partial}{caveat}", grouped(value.users))
}

/// Describes one setting's keys over a run of days that are in the same state. Returns `None` if it has no keys.
fn keys(run: &[InputState]) -> Option<String> {
    let (first, last) = (run.first()?, run.last()?);
    let names = match (&first.keys.as_ref()?.patterns[..], &last.keys.as_ref()?.patterns[..]) {
        (few, _) if run.len() == 1 && few.len() <= 4 => few.join(", "),
        (from @ [_, _, ..], to) if from.len() <= 4 => format!("{} to {}", from.join(", "), to.join(", ")),
        (from, to) => format!("{} to {}", from.first()?, to.last()?),
    };
    let found = counted(run.iter().flat_map(|input| &input.keys).map(|keys| keys.keys_now).sum::<u64>(), "key");
    let state = match first.state {
        (Knowledge::Known, true) => found,
        (Knowledge::Known, false) => "no keys, which counts as nobody".into(),
        (Knowledge::Unknown, _) => format!("{found}, so unknown"),
        (Knowledge::Partial, _) => format!("{found}, which may lack some users"),
        (Knowledge::Shrunk, _) => format!("{found}, fewer than were read"),
        (Knowledge::Gone, _) => format!("{found}: keys that were read have gone"),
    };
    Some(format!("{}: {names} ({state})", first.setting))
}

/// Describes a run of days of something that only imports bring.
fn imported(run: &[InputState]) -> Option<String> {
    let first = run.first()?;
    let state = match first.state {
        (Knowledge::Known, true) => "imported",
        (Knowledge::Known, false) => "no rows, which counts as nobody",
        (Knowledge::Unknown, _) => "not imported, so unknown",
        (Knowledge::Partial, _) => "imported, and may lack some users",
        (Knowledge::Shrunk, _) => "fewer users than were counted",
        (Knowledge::Gone, _) => "no longer in history",
    };
    Some(format!("{}: {} ({state})", first.setting, list_days(run.iter().filter_map(|input| input.day))))
}
