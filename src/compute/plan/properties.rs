//! The gates for a property as it stood on a day: its newest bitmap, with the changes since that day undone.

use std::ops::Range;

use super::circuit::{Gate, Node};
use super::sets::{Past, Sets};
use crate::model::{Day, Family, Input, Name, Set};

impl Sets<'_> {
    /// Whether a set is the same on every date of this plan.
    pub(super) fn is_constant(&self, set: &Set) -> bool {
        match set {
            Set::Name(Name::Held(family)) => {
                let present = self.job.undated_input(*family, Day::MAX);
                let reads_keys = present.day.is_some() && self.index_of(present).is_some();
                !reads_keys && self.changes_from(*family, Day::MIN).is_empty()
            }
            Set::And(..) | Set::Or(..) | Set::AndNot(..) => set.parts().all(|part| self.is_constant(part)),
            _ => set.is_undated(),
        }
    }

    /// The indexes of the inputs that hold the changes of a family's property from `day` on.
    fn changes_from(&self, family: Family, day: Day) -> Range<u32> {
        let Some(property) = self.job.property_of(family) else { return 0..0 };
        let before = |day| self.inputs.partition_point(|input| input.family < Family::Changes(property, day)) as u32;
        before(day)..before(Day::MAX + 1).max(before(day))
    }

    /// The users of an undated family on `day`, with those in `exclude`.
    pub(super) fn held(&mut self, family: Family, day: Day) -> Node {
        let present = self.job.undated_input(family, day);
        if present.day.is_some() && self.index_of(present).is_some() {
            return self.input(present);
        }
        let (newest, changes) = (self.input(Input { family, day: None }), self.changes_from(family, day));
        let past = self
            .pasts
            .entry(family)
            .or_insert_with(|| Past { code: self.job.code_in_changes(family), built: vec![(changes.end, newest)] });
        let Some(code) = past.code else { return newest };
        // Flipping is its own inverse, so the nearest bitmap that has been built will do, be it older or newer.
        let after = past.built.partition_point(|(undone_from, _)| *undone_from < changes.start);
        let neighbours = past.built[after.saturating_sub(1)..].iter().take(2);
        let nearest = neighbours.min_by_key(|(undone_from, _)| undone_from.abs_diff(changes.start));
        let Some(&(undone_from, set)) = nearest else { return newest };
        if undone_from == changes.start {
            return set;
        }
        let between = Gate::Changes { first: undone_from.min(changes.start), end: undone_from.max(changes.start) };
        let between = self.circuit.add(between);
        let node = self.circuit.add(Gate::Flip { set, changes: between, code });
        past.built.insert(after, (changes.start, node));
        node
    }
}
