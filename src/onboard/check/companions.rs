//! Checks a job's companions: the events, segments, dimensions and exclusions beside its activity.

use std::collections::HashSet;

use super::Exam;
use crate::model::{Evidence, Family, Need, Result, Span, counted, list_days, quoted};
use crate::onboard::inspect::{Inventory, Names, Probe};

/// Companions are checked over only this many of the newest days, because a job may have hundreds of them.
const DAYS: u16 = 62;
/// Dimension values that were found by their keys are checked over even fewer days, because there may be thousands.
const DAYS_OF_A_VALUE: u16 = 2;
const MOST_SHOWN_VALUES: usize = 8;

impl Exam<'_> {
    /// Returns the companions that are ordinary bitmaps, leaving out those that have a key for each user.
    pub(super) fn companions(&self) -> Vec<Family> {
        let is_bitmap = |family: &Family| self.job.templates(*family).first().is_some_and(|first| !first.is_per_user());
        self.job.named_families().chain([Family::Exclude, Family::Existing]).filter(is_bitmap).collect()
    }

    pub(super) fn companion_days(&self, family: Family) -> Span {
        Span::ending(self.today, if self.was_found(family) { DAYS_OF_A_VALUE } else { DAYS })
    }

    fn was_found(&self, family: Family) -> bool {
        matches!(family, Family::Value(at) if at >= self.values_in_file)
    }

    /// `activity_bytes` is the length of the activity's longest key, if it has daily keys.
    pub(super) fn examine_companions(
        &mut self,
        probe: &mut Probe,
        names: &Names,
        activity_bytes: Option<u64>,
    ) -> Result<()> {
        let mut keyless = HashSet::new();
        for family in self.companions() {
            let inventory = Inventory::take(probe, names, family, self.companion_days(family))?;
            let is_dated = self.job.input(family, self.today).day.is_some();
            self.contents(probe, family, &inventory, activity_bytes.filter(|_| is_dated))?;
            match family {
                _ if self.was_found(family) => {}
                _ if inventory.days.is_empty() => {
                    keyless.insert(family);
                    self.no_key(family);
                }
                Family::Event(_) => self.quiet_days(family, &inventory),
                _ => {}
            }
        }
        self.dimensions(&keyless);
        self.expressions(&keyless);
        Ok(())
    }

    fn no_key(&mut self, family: Family) {
        self.findings.warning(
            if matches!(family, Family::Value(_)) { "dimensions" } else { "keys" },
            format!("{} matches no key such as {:?}", self.job.family_name(family), self.example(family)),
            "It counts as empty. Compare its template with the names on the server.",
        );
    }

    fn quiet_days(&mut self, family: Family, inventory: &Inventory) {
        let is_dated = self.job.input(family, self.today).day.is_some();
        let Some(oldest) = inventory.days.keys().next().filter(|_| is_dated) else { return };
        let (name, days) = (self.job.family_name(family), Span::new(*oldest, self.today - 1));
        match Vec::from_iter(days.days().filter(|day| !inventory.days.contains_key(day))) {
            quiet if quiet.is_empty() => {
                self.findings.ok("events", format!("{name} has keys on each day since {oldest}"))
            }
            quiet => self.findings.note(
                "events",
                format!("{name} has no key on {}", list_days(quiet)),
                "That is fine if nobody did it then. If not, see that the writer still writes these names.",
            ),
        }
    }

    fn dimensions(&mut self, keyless: &HashSet<Family>) {
        let job = self.job;
        for (at, dimension) in job.dimensions.iter().enumerate() {
            let values = job.values.iter().enumerate();
            let values =
                values.filter(|(place, value)| value.dimension == at && !keyless.contains(&Family::Value(*place)));
            let (name, values) = (&dimension.name, Vec::from_iter(values.map(|(_, value)| quoted(&value.text))));
            if values.is_empty() {
                let message = format!("dimensions.{name} has no values: no key matches {}", dimension.key[0]);
                let advice = "Compare its template with the names on the server. Without SCAN, list its `values`.";
                self.findings.warning("dimensions", message, advice);
                continue;
            }
            let shown = values[..values.len().min(MOST_SHOWN_VALUES)].join(", ");
            let more = if values.len() > MOST_SHOWN_VALUES { ", ..." } else { "" };
            self.findings.ok("dimensions", format!("{name} has {}: {shown}{more}", counted(values.len(), "value")));
        }
    }

    /// Warns of segments whose `where` reads a name that has no key. A job file accepts any dimension value, so only
    /// the keys can reveal a misspelled one.
    fn expressions(&mut self, keyless: &HashSet<Family>) {
        let job = self.job;
        let segments = job.segments.iter().filter(|segment| segment.key.is_empty());
        for (name, set) in segments.map(|segment| (&segment.name, &segment.set)) {
            let read = Need::of([set], self.today - 1).into_iter().filter_map(|need| match need.evidence {
                Evidence::Daily(family) | Evidence::Undated(family) => Some(family),
                _ => None,
            });
            match read.into_iter().find(|family| keyless.contains(family)) {
                None => self.findings.ok("segments", format!("{name} is worked out from names that have keys")),
                Some(family) => self.findings.warning(
                    "segments",
                    format!("segments.{name} reads {}, which has no key", job.family_name(family)),
                    "Its figures take that for nobody. Correct the spelling in its `where`, letter case included.",
                ),
            }
        }
    }
}
