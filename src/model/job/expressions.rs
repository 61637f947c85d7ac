//! The parts of a job file that are sets: `[segments]` and `[metrics.custom]`.

use serde::Deserialize;

use super::language::Purpose;
use super::reader::{Checked, Complaint, Field, ListOrTable, Names, Table};
use super::{Family, Job, MAX_NAMED, Segment, Template};
use crate::model::metric::{Custom, Metric};
use crate::model::{Set, Summand};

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
    sum: Option<Field<String>>,
}

/// The job file's sets as they were typed. They are read again once history has shown what their names stand for.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Definitions {
    /// Each segment's name and set. A set names only the segments before it.
    pub(super) segments: Vec<(String, String)>,
    pub(super) custom: Vec<CustomDefinition>,
    /// The names that the file does not define, and that were taken for events.
    pub(super) presumed_events: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct CustomDefinition {
    pub name: String,
    pub users: String,
    pub of: Option<String>,
    pub sum: Option<String>,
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
                    Ok(set) => {
                        self.definitions.segments.push((name.clone(), text.to_string()));
                        self.segments.push(Segment { name, key: Vec::new(), set });
                    }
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
        if set.looks_ahead() {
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
            let (users, of, sum) = match entry {
                ListOrTable::Table(table) => {
                    (table.require(&table.users, "users", "\"purchase[0..6]\"")?, table.of.as_ref(), table.sum.as_ref())
                }
                ListOrTable::List(list) => match list.items() {
                    [users] => (users, None, None),
                    _ => return Err(list.complaint("expected text in quotes, found a TOML array")),
                },
            };
            self.definitions.custom.push(CustomDefinition {
                name: name.to_string(),
                users: users.to_string(),
                of: of.map(|of| of.to_string()),
                sum: sum.map(|sum| sum.to_string()),
            });
            let sum = sum.map(|sum| self.define_summand(sum).map_err(|mistake| sum.complaint(mistake))).transpose()?;
            let of = of.map(|of| self.expression(of, Purpose::CustomMetric, &[])).transpose()?;
            let users = self.expression(users, Purpose::CustomMetric, &[])?;
            self.metrics.custom.push(Custom::new(&name, users, of, sum.map(Summand::on_the_date)));
        }
        let without_keys = self.events.iter().filter(|event| event.key.is_empty());
        self.definitions.presumed_events = without_keys.map(|event| event.name.clone()).collect();
        Ok(())
    }

    fn expression(&mut self, text: &Field<String>, purpose: Purpose, segment_names: &[String]) -> Checked<Set> {
        let set = self.define(text, purpose, segment_names).map_err(|mistake| text.complaint(mistake))?;
        if has_first(&set) {
            return Err(text.complaint(
                "first(X) reads every day from `since`, which is too much for each night. Ask for it when you need it, \
                 as in `bitcohort report JOB --cohort 'first(X)'` or `bitcohort query JOB 'first(X)'`",
            ));
        }
        if set.work(self.since) > MAX_WORK {
            return Err(text.complaint("is too much work for each night: nest fewer or shorter runs of days"));
        }
        if purpose == Purpose::CustomMetric && set.names_a_date() {
            return Err(text.complaint("names a segment of fixed dates, and a custom metric's days must be offsets"));
        }
        Ok(set)
    }
}

fn has_first(set: &Set) -> bool {
    matches!(set, Set::First(..)) || set.parts().any(has_first)
}
