//! The `[presence]` table: a bitmap of small fields, one a user.

use std::collections::HashSet;

use super::source::Shards;
use super::table::{Checked, Field, Table};
use super::template::Template;

const MAX_STATES: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PresenceSettings {
    pub key: Template,
    /// By field value. The first is the zero of every user never seen.
    pub states: Vec<String>,
    /// The width of one user's field, 1 to 8.
    pub bits: u32,
}

impl PresenceSettings {
    pub(super) fn read(table: &Table, shards: Shards) -> Checked<Self> {
        let key_field = table.required("key", "\"online:all\"")?;
        let key: Template = key_field.text()?.parse().map_err(|error| key_field.complaint(error))?;
        if key.is_dated() || key.is_per_user() {
            return Err(key_field.complaint("cannot have {date} or {user}: it holds everyone's present state"));
        }
        if key.is_sharded() && shards == Shards::Unsharded {
            return Err(key_field.complaint("has {shard}, but source.key has none"));
        }
        let states = states(&table.required("states", "[\"offline\", \"online\"]")?)?;
        let fewest = states.len().next_power_of_two().ilog2();
        let bits = table.optional("bits", |field| field.number(fewest..=u8::BITS))?.unwrap_or(fewest);
        Ok(Self { key, states, bits })
    }
}

fn states(field: &Field) -> Checked<Vec<String>> {
    // A list drops repeats, which here would renumber the states after them.
    let mut seen = HashSet::new();
    let states = field.list(|item| {
        let name = super::check_name(item.text()?, item)?;
        if seen.insert(name.to_lowercase()) {
            Ok(name)
        } else {
            Err(item.complaint(format!("{name:?} is given twice")))
        }
    })?;
    if !(2..=MAX_STATES).contains(&states.len()) {
        return Err(field.complaint(format!("takes 2 to {MAX_STATES} names, the first for users never seen")));
    }
    Ok(states)
}
