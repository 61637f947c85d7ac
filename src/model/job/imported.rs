//! The names in a job file's sets that have no keys, and that only imports can bring.
//!
//! The file is read before history is, so a plain name that it does not define is taken for an event at first.

use std::collections::BTreeSet;

use super::expressions::CustomDefinition;
use super::language::Purpose;
use super::{Job, Named, Segment};
use crate::model::Summand;
use crate::model::metric::Custom;
use crate::model::words::{choose_name, nearest};

/// The names that imports have brought to a job's history.
pub struct Imported<'a> {
    pub events: Vec<&'a str>,
    pub dimensions: Vec<&'a str>,
    pub amounts: Vec<&'a str>,
}

impl Job {
    /// Reads the job file's sets again if some of the events that they name have turned out to be amounts.
    pub fn bind_names(&mut self, imported: &Imported) {
        let amount_meant_by = |name: &str| choose_name(name, imported.amounts.iter().copied()).ok();
        for amount in self.amounts.iter_mut().filter(|amount| amount.key.is_empty()) {
            if let Some(name) = amount_meant_by(&amount.name) {
                amount.name = name.into();
            }
        }
        let is_unknown = |event: &Named| {
            self.definitions.presumed_events.contains(&event.name) && !imported.events.contains(&event.name.as_str())
        };
        let amount_taken_for = |event: &Named| amount_meant_by(&event.name).filter(|_| is_unknown(event));
        let amounts: Vec<_> = self.events.iter().filter_map(amount_taken_for).collect();
        if amounts.is_empty() {
            return;
        }
        let mut bound = self.clone();
        bound.events.retain(|event| amount_taken_for(event).is_none());
        amounts.iter().for_each(|name| _ = bound.add_amount(name, 0));
        match bound.read_definitions_again() {
            Ok(()) => *self = bound,
            Err(mistake) => tracing::warn!("a set in the job file takes an amount for an event: {mistake}"),
        }
    }

    /// Reads the job file's sets again if some of their dimensions have turned out to have bitmaps for each day.
    pub fn set_daily_properties(&mut self, names: BTreeSet<String>) {
        if self.daily_properties != names {
            self.daily_properties = names;
            let mut bound = self.clone();
            if bound.read_definitions_again().is_ok() {
                *self = bound;
            }
        }
    }

    fn read_definitions_again(&mut self) -> Result<(), String> {
        let definitions = self.definitions.clone();
        self.segments.retain(|segment| !segment.key.is_empty());
        for (name, text) in definitions.segments {
            let set = self.define(&text, Purpose::Segment, &[])?;
            self.segments.push(Segment { name, key: Vec::new(), set });
        }
        self.metrics.custom.clear();
        for CustomDefinition { name, users, of, sum } in definitions.custom {
            let sum = sum.map(|sum| self.define_summand(&sum)).transpose()?;
            let of = of.map(|of| self.define(&of, Purpose::CustomMetric, &[])).transpose()?;
            let users = self.define(&users, Purpose::CustomMetric, &[])?;
            self.metrics.custom.push(Custom::new(&name, users, of, sum.map(Summand::on_the_date)));
        }
        Ok(())
    }

    /// Describes the first name in the job file's sets that has no keys and that no import has brought, if there is
    /// one. It may be a typing mistake, or its log may be still to come.
    pub fn name_never_imported(&self, imported: &Imported) -> Option<String> {
        let mut job = self.clone();
        job.bind_names(imported);
        let events = job.events.iter().map(|event| (&event.name, &event.key, &imported.events));
        let dimensions = job.dimensions.iter().map(|dimension| (&dimension.name, &dimension.key, &imported.dimensions));
        let amounts = job.amounts.iter().map(|amount| (&amount.name, &amount.key, &imported.amounts));
        let names = events.chain(dimensions).chain(amounts);
        let (name, ..) =
            names.clone().find(|(name, key, brought)| key.is_empty() && !brought.contains(&name.as_str()))?;

        let with_keys = names.filter(|(_, key, _)| !key.is_empty()).map(|(name, ..)| name.as_str());
        let brought = [&imported.events, &imported.dimensions, &imported.amounts].into_iter().flatten().copied();
        let known = with_keys.chain(brought).chain(job.segment_names()).chain(["active", "new", "seen"]);
        let advice = match nearest(name, known) {
            Some(other) if other == name => "it is the name of another kind of thing".into(),
            other => format!("did you mean {:?}?", other.unwrap_or_default()),
        };
        Some(format!(
            "the job file uses {name:?}, which it does not define and no import has brought: either it is a \
             typing mistake ({advice}), or it has not been imported yet"
        ))
    }
}
