//! A look at every input that a count will read, before it writes anything.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::compute::Source;
use crate::model::{Day, Error, Family, Input, Job, KeyPattern, Result, Shards};
use crate::results::Ledger;
use crate::run::batch::Batch;
use crate::run::coverage::{Coverage, Listings, Sightings, check_exclusions};

#[derive(Default)]
pub struct Preflight<'a> {
    /// What the count will read. A key that two batches need counts twice.
    pub keys: u64,
    pub bytes: u64,
    /// The due days that have nothing to count.
    pub missing_days: Vec<Day>,
    /// The first batch's, which is fresh enough to use.
    pub coverage: Option<Coverage<'a>>,
    pub sighted: Sightings,
    /// The newest day of activity that has a key, if any has.
    pub newest: Listings,
}

impl<'a> Preflight<'a> {
    /// The source has been told to `discover` these batches.
    pub fn take(job: &'a Job, source: &mut dyn Source, ledger: &Ledger, batches: &[Batch]) -> Result<Self> {
        let mut preflight = Self::default();
        let (mut sought, mut found) = (BTreeSet::new(), BTreeSet::new());
        for batch in batches {
            let coverage = Coverage::survey(job, source, ledger, batch)?;
            check_exclusions(job, &coverage.listings, ledger)?;
            preflight.add(batch, &coverage);
            sought.extend(batch.inputs.iter().map(|input| input.family));
            found.extend(
                coverage.listings.iter().filter(|(_, listing)| listing.keys > 0).map(|(input, _)| input.family),
            );
            preflight.coverage.get_or_insert(coverage);
        }
        let due: Vec<_> = batches.iter().flat_map(|batch| &batch.due).copied().collect();
        report_unmatched(job, ledger, sought.difference(&found).copied(), &due)?;
        Ok(preflight)
    }

    fn add(&mut self, batch: &Batch, coverage: &Coverage) {
        coverage.note_keys(&mut self.sighted);
        let readable = coverage.readable();
        for (input, listing) in readable.iter().map(|input| (input, &coverage.listings[input])) {
            self.keys += listing.keys;
            self.bytes += listing.bytes();
            let is_newer = self.newest.keys().all(|newest| newest < input);
            if input.family == Family::Activity && listing.keys > 0 && is_newer {
                self.newest = [(*input, listing.clone())].into();
            }
        }
        let is_missing = |day: &&Day| readable.binary_search(&Input::activity(**day)).is_err();
        self.missing_days.extend(batch.due.iter().filter(is_missing));
    }
}

/// Warns of the families that have no key for the `due` days. For activity that never had one, that is an error.
pub fn report_unmatched(job: &Job, ledger: &Ledger, families: impl Iterator<Item = Family>, due: &[Day]) -> Result<()> {
    let Some((first, last)) = due.first().zip(due.last()) else { return Ok(()) };
    for family in families.filter(|family| !job.templates(*family).is_empty()) {
        let nothing =
            format!("{} matches no key. Tried {}", job.family_name(family), tried(job, family, [*first, *last]));
        if family == Family::Activity && !ledger.has_read_keys() {
            return Err(Error::invalid(format!(
                "{nothing}. Check `since` and the template: `bitcohort init` shows the bitmaps that a server has"
            )));
        }
        tracing::warn!("{nothing}");
    }
    Ok(())
}

/// A few of the keys that were looked for, in words.
fn tried(job: &Job, family: Family, days: [Day; 2]) -> String {
    let names = days.into_iter().flat_map(|day| job.patterns(job.input(family, day)).into_iter().take(3));
    let name = |pattern: KeyPattern| match job.source.shards {
        Shards::Declared(count @ 2..) => format!("{:?} to {:?}", pattern.key(0), pattern.key(count - 1)),
        Shards::Declared(_) => format!("{:?}", pattern.key(0)),
        _ => format!("{:?}", job.spell(&pattern)),
    };
    let names = names.map(name).sorted().dedup().join(", ");
    if days[1] - days[0] > 1 && job.input(family, days[0]).day.is_some() {
        format!("{names} and the days between")
    } else {
        names
    }
}
