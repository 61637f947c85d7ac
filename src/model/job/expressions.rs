//! The parts of a job file that are sets: `[segments]` and `[metrics.custom]`.

use super::language::Purpose;
use super::table::{Checked, Field, Table};
use super::{Family, Job, Segment, limited, source};
use crate::model::metric::{Custom, Metric};
use crate::model::{Day, Set};

/// In `Set::work`'s steps: thirty times what a window of ten years takes.
const MAX_WORK: u64 = 200_000;

impl Job {
    pub(super) fn read_segments(&mut self, table: &Table) -> Checked<()> {
        let mut waiting = Vec::new();
        for (name, field) in limited(table)? {
            if let Some(table) = field.table(&["where"])? {
                waiting.push((name, table.required("where", "\"country=DE and plan=pro\"")?));
                continue;
            }
            self.source.check_companion(&field)?;
            let key = source::templates(&field, Some(self.source.shards))?;
            self.segments.push(Segment { name, set: self.set_of(Family::Segment(self.segments.len()), &key), key });
        }
        // One expression may name another, in any order.
        let names: Vec<String> = waiting.iter().map(|(name, _)| name.clone()).collect();
        while !waiting.is_empty() {
            let (before, mut complaints) = (waiting.len(), Vec::new());
            waiting.retain(|(name, field)| match self.segment_set(field, &names) {
                Ok(set) => {
                    self.segments.push(Segment { name: name.clone(), key: Vec::new(), set });
                    false
                }
                Err(complaint) => {
                    complaints.push(complaint);
                    true
                }
            });
            if waiting.len() == before {
                // Rather the mistake itself than a segment that waits for the one that has it.
                let waits =
                    |message: &str| waiting.iter().any(|(name, _)| message.contains(&format!("{name:?} is not")));
                let first = complaints.iter().position(|complaint| !waits(&complaint.message)).unwrap_or(0);
                return Err(complaints.swap_remove(first));
            }
        }
        Ok(())
    }

    fn segment_set(&mut self, field: &Field, segment_names: &[String]) -> Checked<Set> {
        let set = self.expression(field, Purpose::Segment, segment_names)?;
        match set.last_day(Day::MAX) > Some(Day::MAX) {
            true => Err(field.complaint("a segment cannot read later days than the one that it is worked out for")),
            false => Ok(set),
        }
    }

    pub(super) fn read_custom_metrics(&mut self, table: &Table) -> Checked<()> {
        for (name, field) in limited(table)? {
            if !name.parse().is_ok_and(|metric: Metric| metric.is_custom()) {
                return Err(field.complaint("this name is built in; choose another"));
            }
            if name.contains(',') {
                return Err(field.complaint("a metric's name cannot hold a comma, which separates those of --metric"));
            }
            let (users, of) = match field.table(&["users", "of"])? {
                Some(table) => (table.required("users", "\"purchase[0..6]\"")?, table.get("of")),
                None => (field, None),
            };
            let of = of.map(|of| self.expression(&of, Purpose::CustomMetric, &[])).transpose()?;
            let users = self.expression(&users, Purpose::CustomMetric, &[])?;
            self.metrics.custom.push(Custom::new(&name, users, of));
        }
        Ok(())
    }

    fn expression(&mut self, field: &Field, purpose: Purpose, segment_names: &[String]) -> Checked<Set> {
        let set = self.define(field.text()?, purpose, segment_names).map_err(|mistake| field.complaint(mistake))?;
        match set.work(self.since) {
            ..=MAX_WORK if purpose == Purpose::CustomMetric && set.names_a_date() => {
                Err(field.complaint("names a segment of fixed dates, and a custom metric's days must be offsets"))
            }
            ..=MAX_WORK => Ok(set),
            _ => Err(field.complaint("is too much work for each night: nest fewer or shorter runs of days")),
        }
    }
}
