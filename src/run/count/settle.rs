//! Decides, figure by figure, between what is published and what was just computed.

use rustc_hash::FxHashSet;

use crate::model::{Caveat, Day, Label, Span, Value};
use crate::results::{Change, Changes, Published, field_name};

const EXAMPLES: usize = 5;

/// Why a published figure is worth more than what was just computed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kept {
    /// Input that it reads has gone or shrunk.
    InputLost,
    /// It knew first days that the job no longer has.
    FirstDaysLost,
    /// Its keys have gone, and first days alone still count a user whose bit was cleared.
    OnlyRemembered,
    /// It reads an undated bitmap that has changed since, and nobody has asked to apply that to the past.
    SegmentChanged,
    /// It is whole, and the new one is not.
    WasWhole,
}

/// A figure as this batch finds it.
pub struct Computed<'a> {
    pub label: &'a Label,
    /// `None` when its input is not there to count.
    pub value: Option<Value>,
    pub caveat: Option<Caveat>,
    /// What may speak for keeping a published value.
    pub doubt: Option<Kept>,
}

/// One day's published figures, about to be written again.
pub struct Settlement<'a> {
    pub day: Day,
    pub published: &'a Published,
    /// The day's status from now on.
    pub is_final: bool,
    /// Whether the server lost data while the day was open or provisional.
    pub is_interrupted: bool,
    /// Whether a figure reads anything that has changed since the day was last settled.
    pub has_changed: &'a dyn Fn(&Label) -> bool,
}

impl Settlement<'_> {
    /// The day's figures from now on. Lost input never damages a published one, and one that falls behind says so.
    pub fn settle<'c>(&self, computed: impl IntoIterator<Item = Computed<'c>>, changes: &mut Changes) -> Published {
        let mut settled = Published { is_final: self.is_final, ..self.published.clone() };
        let mut current = FxHashSet::default();
        for Computed { label, value, caveat, doubt } in computed {
            match (self.published.values.get(label), value) {
                (None, None) => {}
                (None, Some(new)) => {
                    changes.added += 1;
                    settled.set(label, new, caveat);
                }
                (Some(old), Some(new)) if self.why_kept(label, *old, new, doubt).is_none() => {
                    current.insert(label);
                    self.replace(&mut settled, label, (new, caveat), changes);
                }
                (Some(_), _) => changes.kept += 1,
            }
        }
        // Those whose metric or segment has left the job are kept too.
        for (label, value) in self.published.values.iter().filter(|(label, _)| !current.contains(label)) {
            self.replace(&mut settled, label, self.marked(label, *value), changes);
        }
        settled
    }

    fn why_kept(&self, label: &Label, old: Value, new: Value, doubt: Option<Kept>) -> Option<Kept> {
        // First days that moved earlier can only have made it smaller.
        let is_behind = || !self.published.is_final || new.users <= old.users && (self.has_changed)(label);
        let doubt = doubt.filter(|doubt| *doubt != Kept::OnlyRemembered || !is_behind());
        // A provisional figure whose input has changed was never whole.
        let was_whole = || !old.partial && (self.published.is_final || !(self.has_changed)(label));
        doubt.or((new.partial && was_whole()).then_some(Kept::WasWhole))
    }

    /// A kept figure. If it is behind and its day will get no more users, it was never whole.
    fn marked(&self, label: &Label, value: Value) -> (Value, Option<Caveat>) {
        let caveat = self.published.caveats.get(label).copied();
        let is_stale = caveat == Some(Caveat::Stale) || (self.has_changed)(label);
        match (is_stale, !self.published.is_final && (self.is_final || self.is_interrupted)) {
            (false, _) => (value, caveat),
            (true, false) => (value, Some(Caveat::Stale)),
            (true, true) => (Value { partial: true, ..value }, caveat.filter(|caveat| *caveat != Caveat::Stale)),
        }
    }

    fn replace(&self, settled: &mut Published, label: &Label, new: (Value, Option<Caveat>), changes: &mut Changes) {
        let (day, old) = (self.day, (self.published.values[label], self.published.caveats.get(label).copied()));
        if old == new {
            return;
        }
        settled.set(label, new.0, new.1);
        changes.changed += 1;
        match changes.changed_days.last_mut() {
            Some(run) if run.last == day || run.last + 1 == day => run.last = day,
            _ => changes.changed_days.push(Span::day(day)),
        }
        if changes.examples.len() < EXAMPLES {
            changes.examples.push(Change { day, field: field_name(label), old: in_words(old), new: in_words(new) });
        }
    }
}

fn in_words((value, caveat): (Value, Option<Caveat>)) -> String {
    caveat.map_or(value.to_string(), |caveat| format!("{value} ({})", caveat.name()))
}

#[cfg(test)]
mod tests {
    use super::Kept::{FirstDaysLost, InputLost, OnlyRemembered};
    use super::*;
    use crate::model::{Metric, Period};

    const STAYS_OPEN: [bool; 2] = [false, false];
    const TURNS_FINAL: [bool; 2] = [false, true];
    const WAS_FINAL: [bool; 2] = [true, true];

    fn figure(text: &str) -> (Value, Option<Caveat>) {
        let users = text[..1].parse().unwrap();
        let caveat = Caveat::ALL.into_iter().find(|caveat| text.contains(caveat.name()));
        (Value { partial: text.contains("partial"), ..Value::count(users) }, caveat)
    }

    #[test]
    fn a_figure_is_replaced_by_one_that_knows_as_much_and_is_otherwise_kept_and_marked() {
        let label = Label::new(Metric::NEW, Period::DAY);
        for (old, new, doubt, [was_final, is_final], has_changed, expected) in [
            ("5", Some("7"), None, WAS_FINAL, true, "7"),
            ("5 (stale)", Some("5"), None, WAS_FINAL, false, "5"),
            ("5 (older_users)", Some("3"), None, WAS_FINAL, true, "3"),
            ("5 (partial)", Some("7 (partial)"), None, TURNS_FINAL, true, "7 (partial)"),
            ("5", Some("7 (partial)"), None, WAS_FINAL, false, "5"),
            ("5", Some("7 (partial)"), None, STAYS_OPEN, false, "5"),
            ("5", Some("7 (partial)"), None, STAYS_OPEN, true, "7 (partial)"),
            ("5", Some("3 (partial)"), Some(InputLost), TURNS_FINAL, false, "5"),
            ("5", Some("3 (partial)"), Some(InputLost), TURNS_FINAL, true, "5 (partial)"),
            ("5", Some("3 (partial)"), Some(InputLost), STAYS_OPEN, true, "5 (stale)"),
            ("5", Some("3 (partial)"), Some(InputLost), WAS_FINAL, true, "5 (stale)"),
            ("5 (stale)", None, None, TURNS_FINAL, false, "5 (partial)"),
            ("5 (stale)", None, None, WAS_FINAL, false, "5 (stale)"),
            ("5 (older_users)", None, None, TURNS_FINAL, true, "5 (partial) (older_users)"),
            ("5", Some("7"), Some(FirstDaysLost), WAS_FINAL, false, "5"),
            ("5", Some("7"), Some(OnlyRemembered), STAYS_OPEN, false, "7"),
            ("5", Some("3"), Some(OnlyRemembered), WAS_FINAL, false, "5"),
            ("5", Some("3"), Some(OnlyRemembered), WAS_FINAL, true, "3"),
            ("5", Some("7"), Some(OnlyRemembered), WAS_FINAL, true, "5 (stale)"),
        ] {
            let (value, caveat) = figure(old);
            let caveats = caveat.map(|caveat| (label.clone(), caveat)).into_iter().collect();
            let published = Published { is_final: was_final, values: [(label.clone(), value)].into(), caveats };
            let settlement = Settlement {
                day: Day::MIN,
                published: &published,
                is_final,
                is_interrupted: false,
                has_changed: &|_| has_changed,
            };
            let computed =
                new.map(figure).map(|(value, caveat)| Computed { label: &label, value: Some(value), caveat, doubt });
            let settled = settlement.settle(computed, &mut Changes::default());
            let result = in_words((settled.values[&label], settled.caveats.get(&label).copied()));
            assert_eq!(result, expected, "{old} against {new:?}, {doubt:?}, {was_final} {is_final} {has_changed}");
        }
    }
}
