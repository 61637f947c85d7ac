//! The parts of a job file that are sets: `[segments]` and `[metrics.custom]`.

use serde::Deserialize;

use super::language::Purpose;
use super::reader::{Checked, Complaint, Field, ListOrTable, Names, Table};
use super::{Family, Job, MAX_NAMED, Segment, Template};
use crate::model::metric::{Custom, Metric};
use crate::model::{Day, Set};

/// The most work that one set may be, in the steps that `Set::work` counts. It is thirty times what a window of ten
/// years takes.
const MAX_WORK: u64 = 200_000;

/// A segment in the job file is either key templates, or a table that holds a set.
pub(super) type SegmentEntry = ListOrTable<Template, Table<SegmentTable>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SegmentTable {
    #[serde(rename = "where")]
    set: Option<Field<String>>,
}

/// A custom metric in the job file is either the set of its users alone, or a table.
pub(super) type CustomMetricEntry = ListOrTable<String, Table<CustomMetricTable>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct CustomMetricTable {
    users: Option<Field<String>>,
    of: Option<Field<String>>,
}

impl Job {
    pub(super) fn read_segments(&mut self, entries: &Names<SegmentEntry>) -> Checked<()> {
        let mut expressions = Vec::new();
        for (name, entry) in entries.checked(MAX_NAMED)? {
            let name = name.to_string();
            match entry {
                ListOrTable::List(templates) => {
                    let key = self.source.companion_templates(templates)?;
                    let set = self.set_of(Family::Segment(self.segments.len()), &key);
                    self.segments.push(Segment { name, key, set });
                }
                ListOrTable::Table(table) => {
                    expressions.push((name, table.require(&table.set, "where", "\"country=DE and plan=pro\"")?));
                }
            }
        }
        self.read_segment_expressions(expressions)
    }

    /// One expression may name another, in any order. So this goes over them in rounds, and each round reads those
    /// whose names are all known by then.
    fn read_segment_expressions(&mut self, mut waiting: Vec<(String, &Field<String>)>) -> Checked<()> {
        let names: Vec<String> = waiting.iter().map(|(name, _)| name.clone()).collect();
        while !waiting.is_empty() {
            let read_before = self.segments.len();
            let mut complaints = Vec::new();
            for (name, text) in std::mem::take(&mut waiting) {
                match self.segment_set(text, &names) {
                    Ok(set) => self.segments.push(Segment { name, key: Vec::new(), set }),
                    Err(complaint) => {
                        complaints.push(complaint);
                        waiting.push((name, text));
                    }
                }
            }
            if self.segments.len() == read_before {
                // A segment that names a broken one fails too. Report the broken one, since that is what to fix.
                let names_a_broken_segment = |complaint: &Complaint| {
                    waiting.iter().any(|(name, _)| complaint.message.contains(&format!("{name:?} is not")))
                };
                let cause = complaints.iter().position(|complaint| !names_a_broken_segment(complaint)).unwrap_or(0);
                return Err(complaints.swap_remove(cause));
            }
        }
        Ok(())
    }

    fn segment_set(&mut self, text: &Field<String>, segment_names: &[String]) -> Checked<Set> {
        let set = self.expression(text, Purpose::Segment, segment_names)?;
        // No fixed date is later than `Day::MAX`, so only an offset into the future can read past it.
        if set.last_day(Day::MAX) > Some(Day::MAX) {
            return Err(text.complaint("a segment cannot read later days than the one that it is worked out for"));
        }
        Ok(set)
    }

    pub(super) fn read_custom_metrics(&mut self, entries: &Names<CustomMetricEntry>) -> Checked<()> {
        for (name, entry) in entries.checked(MAX_NAMED)? {
            if !name.parse().is_ok_and(|metric: Metric| metric.is_custom()) {
                return Err(name.complaint("this name is built in; choose another"));
            }
            if name.contains(',') {
                return Err(name.complaint("a metric's name cannot hold a comma, which separates those of --metric"));
            }
            let (users, of) = match entry {
                ListOrTable::Table(table) => {
                    (table.require(&table.users, "users", "\"purchase[0..6]\"")?, table.of.as_ref())
                }
                ListOrTable::List(list) => match list.items() {
                    [users] => (users, None),
                    _ => return Err(list.complaint("expected text in quotes, found a TOML array")),
                },
            };
            let of = of.map(|of| self.expression(of, Purpose::CustomMetric, &[])).transpose()?;
            let users = self.expression(users, Purpose::CustomMetric, &[])?;
            self.metrics.custom.push(Custom::new(&name, users, of));
        }
        Ok(())
    }

    fn expression(&mut self, text: &Field<String>, purpose: Purpose, segment_names: &[String]) -> Checked<Set> {
        let set = self.define(text, purpose, segment_names).map_err(|mistake| text.complaint(mistake))?;
        if set.work(self.since) > MAX_WORK {
            return Err(text.complaint("is too much work for each night: nest fewer or shorter runs of days"));
        }
        if purpose == Purpose::CustomMetric && set.names_a_date() {
            return Err(text.complaint("names a segment of fixed dates, and a custom metric's days must be offsets"));
        }
        Ok(set)
    }
}
