//! Checks the keys of a job's amounts: that they have the stated type, and that their fields are wide enough.

use super::Exam;
use crate::model::{Day, Family, FieldType, Result, Span, counted, grouped, list_days};
use crate::onboard::inspect::{Inventory, Key, Names, Numbers, Probe};
use crate::store::{KeyRange, for_each_field};

/// Saturated fields are looked for in this many of the newest days, until this much has been read.
const DAYS: u16 = 8;
const MOST_BYTES: u64 = 64 << 20;
const RANGE_BYTES: u64 = 64 << 10;
const RANGES_A_CALL: usize = 16;

/// The fields that were read, of those that are not zero.
#[derive(Default)]
struct Tally {
    fields: u64,
    saturated: u64,
    /// The first key that has a saturated field.
    example: Option<String>,
}

impl Exam<'_> {
    pub(super) fn examine_amounts(&mut self, probe: &mut Probe, names: &Names) -> Result<()> {
        for family in self.job.amounts_with_keys() {
            let Some(field_type) = self.job.field_type(family) else { continue };
            let (name, inventory) =
                (self.job.family_name(family), Inventory::take(probe, names, family, self.companion_days(family))?);
            self.strays(&inventory);
            if let Some(key) = &inventory.refused.first {
                self.findings.problem(
                    "type",
                    format!(
                        "{name} names keys that have no fields: {}, which holds {}",
                        inventory.refused, key.content
                    ),
                    format!("Point {name} at keys written with BITFIELD."),
                );
            } else if let Some(newest) = inventory.days.keys().next_back() {
                self.field_type(probe, &name, field_type, &inventory.specimens)?;
                self.days_without_amounts(&name, &inventory);
                let keys = self.newest_keys(probe, names, family, *newest)?;
                self.saturation(&name, field_type, &keys)?;
            } else {
                self.findings.warning(
                    "amounts",
                    format!("{name} matches no key such as {:?}", self.example(family)),
                    "Its sums are unknown. Compare its template with the names on the server.",
                );
            }
        }
        Ok(())
    }

    fn days_without_amounts(&mut self, name: &str, inventory: &Inventory) {
        let Some(oldest) = inventory.days.keys().next() else { return };
        let days = Span::new(self.job.since.max(*oldest), self.today - 1).days();
        let keyless: Vec<_> = days.filter(|day| !inventory.days.contains_key(day)).collect();
        if !keyless.is_empty() {
            self.findings.warning(
                "amounts",
                format!("{name} has no key on {}", list_days(keyless)),
                "That is fine if nobody had any then, or if history has a final copy. Otherwise sums over those days \
                 are partial, and a run exits 3: restore the keys and backfill.",
            );
        }
    }

    fn field_type(&mut self, probe: &mut Probe, name: &str, stated: FieldType, keys: &[Key]) -> Result<()> {
        // BITFIELD lengthens a key only as far as the byte in which a field ends.
        let misfit = keys.iter().find(|key| 8 * key.len % u64::from(stated.bits) >= 8);
        let evidence = match (Numbers::find(probe, keys, None)?, misfit) {
            (_, Some(key)) => format!("{:?} ends in the middle of such a field", key.name),
            (Some(found @ Numbers::Of(FieldType { bits, .. })), _) if bits != stated.bits => {
                format!("its keys seem to hold {found}")
            }
            _ => return Ok(()),
        };
        self.findings.warning(
            "amounts",
            format!("{name} is read as {stated}, but {evidence}"),
            "With another type than the writer's BITFIELD has, every sum is wrong. Compare `bits` and `signed` with it.",
        );
        Ok(())
    }

    fn newest_keys(&self, probe: &mut Probe, names: &Names, family: Family, newest: Day) -> Result<Vec<Key>> {
        let mut keys = Vec::new();
        for day in Span::ending(newest, DAYS).days().rev() {
            let of_day = names.of(self.job.input(family, day)).into_iter().filter(|(shard, _)| names.is_read(*shard));
            keys.extend(probe.keys(&Vec::from_iter(of_day.map(|(_, name)| name)))?.into_iter().flatten());
        }
        Ok(keys)
    }

    fn saturation(&mut self, name: &str, field_type: FieldType, keys: &[Key]) -> Result<()> {
        let Tally { fields, saturated, example } = self.tally(field_type, keys)?;
        match example {
            // A single bit says only whether there was any.
            Some(key) if field_type.bits > 1 => self.findings.warning(
                "amounts",
                format!(
                    "{name} has saturated: {} of the newest {} at the limit of {field_type}, as in {key:?}",
                    grouped(saturated),
                    counted(fields, "amount")
                ),
                "Their true amounts may be beyond it, and then sums are off. Have the writer use wider fields in new \
                 keys, and change `key` and `bits` to match.",
            ),
            _ => self
                .findings
                .ok("amounts", format!("{name}: {field_type} holds the newest {}", counted(fields, "amount"))),
        }
        Ok(())
    }

    fn tally(&self, field_type: FieldType, keys: &[Key]) -> Result<Tally> {
        let highest = i64::MAX >> (63 - field_type.bits + u8::from(field_type.is_signed));
        let step = RANGE_BYTES / u64::from(field_type.bits) * u64::from(field_type.bits);
        let mut budget = MOST_BYTES;
        let ranges = keys.iter().flat_map(|key| {
            (0..key.len).step_by(step as usize).map(|offset| KeyRange {
                key: key.name.clone(),
                offset,
                len: step.min(key.len - offset) as usize,
                whole: false,
            })
        });
        let ranges: Vec<_> = ranges
            .take_while(|range| budget.checked_sub(range.len as u64).map(|left| budget = left).is_some())
            .collect();
        let (mut keyspace, mut tally) = (self.deployment.keyspace(1)?, Tally::default());
        for ranges in ranges.chunks(RANGES_A_CALL) {
            for (range, bytes) in ranges.iter().zip(keyspace.ranges(ranges)?) {
                for_each_field(field_type, &bytes, |_, value| {
                    tally.fields += 1;
                    if value == highest || value == !highest {
                        tally.saturated += 1;
                        tally.example.get_or_insert_with(|| range.key.clone());
                    }
                });
            }
        }
        Ok(tally)
    }
}
