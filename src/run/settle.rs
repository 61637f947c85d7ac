//! Decides, figure by figure, between what is published and what was just computed.

use super::worksheet::Computed;
use crate::model::calendar::{Day, Span};
use crate::model::figure::{Caveat, Label, Value};
use crate::results::{Change, Changes, Published, field_name};

const EXAMPLES: usize = 5;

/// The figures to write for `day`. Lost input never damages a published one.
pub fn settle<'a>(
    day: Day,
    published: &Published,
    knew_more_first_days: bool,
    computed: impl Iterator<Item = Computed<'a>>,
    changes: &mut Changes,
) -> Vec<(&'a Label, Value, Option<Caveat>)> {
    let mut writes = Vec::new();
    for Computed { label, value, damaged, remembered, reads_first_days } in computed {
        let knows_less = damaged || (remembered && published.is_final) || (reads_first_days && knew_more_first_days);
        match (published.values.get(label), value) {
            (None, None) => {}
            (None, Some(new)) => {
                changes.added += 1;
                writes.push((label, new, None));
            }
            (Some(old), Some(new)) if !knows_less && (old.partial || !new.partial) => {
                if *old != new {
                    note_change(changes, day, label, *old, new);
                    writes.push((label, new, None));
                }
            }
            (Some(_), _) => changes.kept += 1,
        }
    }
    writes
}

fn note_change(changes: &mut Changes, day: Day, label: &Label, old: Value, new: Value) {
    changes.changed += 1;
    match changes.changed_days.last_mut() {
        Some(run) if run.last == day || run.last + 1 == day => run.last = day,
        _ => changes.changed_days.push(Span::day(day)),
    }
    if changes.examples.len() < EXAMPLES {
        changes.examples.push(Change { day, field: field_name(label), old: old.to_string(), new: new.to_string() });
    }
}
