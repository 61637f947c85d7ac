//! The `[presence]` table: a key that holds each user's present state in a small bit field.

use std::collections::HashSet;

use serde::Deserialize;

use super::reader::{Checked, Field, List, Number, Table, check_name};
use super::source::Shards;
use super::template::Template;

const MAX_STATES: usize = 256;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PresenceTable {
    key: Option<Field<Template>>,
    states: Option<List<String>>,
    bits: Option<Field<Number>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PresenceSettings {
    pub key: Template,
    /// The names of the states, indexed by the field's value. Users who were never seen have 0, and so the first state.
    pub states: Vec<String>,
    /// The width of one user's field, 1 to 8.
    pub bits: u32,
}

impl PresenceSettings {
    pub(super) fn read(table: &Field<Table<PresenceTable>>, shards: Shards) -> Checked<Self> {
        let key = table.require(&table.key, "key", "\"online:all\"")?;
        if key.is_dated() || key.is_per_user() {
            return Err(key.complaint("cannot have {date} or {user}: it holds everyone's present state"));
        }
        if key.is_sharded() && shards == Shards::Unsharded {
            return Err(key.complaint("has {shard}, but source.key has none"));
        }
        let states = states(table.require(&table.states, "states", "[\"offline\", \"online\"]")?)?;
        let fewest_bits = states.len().next_power_of_two().ilog2();
        let bits = match &table.bits {
            Some(bits) => bits.within(fewest_bits..=u8::BITS)?,
            None => fewest_bits,
        };
        Ok(Self { key: Template::clone(key), states, bits })
    }
}

fn states(list: &List<String>) -> Checked<Vec<String>> {
    let mut states = Vec::new();
    let mut seen = HashSet::new();
    for name in list.items() {
        check_name(name).map_err(|problem| name.complaint(problem))?;
        // Other lists drop a repeated item, but here that would renumber the states that follow it.
        if !seen.insert(name.to_lowercase()) {
            return Err(name.complaint(format!("{:?} is given twice", name.as_str())));
        }
        states.push(name.to_string());
    }
    if !(2..=MAX_STATES).contains(&states.len()) {
        return Err(list.complaint(format!("takes 2 to {MAX_STATES} names, the first for users never seen")));
    }
    Ok(states)
}
