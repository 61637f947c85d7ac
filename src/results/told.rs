//! What messages have said, so that none says it again.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Results, from_json, to_json};
use crate::model::{Day, Result};
use crate::store::{Guard, Transaction, Write};

const KEY: &str = "told";
const FIELD: &str = "record";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Told {
    /// The first day whose changes may still be news.
    pub from: Option<Day>,
    /// Each piece of news, with the day that it was about.
    pub news: BTreeMap<String, Day>,
    /// Tells a writer its own record from a rival's.
    pub writer: u32,
}

impl Results {
    pub fn told(&self) -> Result<Option<Told>> {
        self.hash(KEY)?.get(FIELD).map(|text| from_json(&self.key(KEY), FIELD, text)).transpose()
    }

    /// Says whether the record was still `old`. Messages go after the lease has ended, so this is their guard.
    pub fn replace_told(&self, old: Option<&Told>, new: &Told) -> Result<bool> {
        let guards = vec![Guard { key: self.key(KEY), field: FIELD.into(), value: old.map(to_json) }];
        let writes = vec![Write::set_field(self.key(KEY), FIELD, to_json(new))];
        // If the first reply was lost, the repeat finds the record replaced: by this writer.
        Ok(self.store.apply(&[Transaction { guards, writes }])? || self.told()?.as_ref() == Some(new))
    }
}
