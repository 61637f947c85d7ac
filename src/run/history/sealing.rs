//! Which days' keys a run looks for, and what becomes of a copy when they are found or not. Nothing is read here.

use std::collections::BTreeSet;

use crate::compute::Knowledge;
use crate::model::{Day, Family, Input, Job, Span};
use crate::results::Reading;
use crate::store::history::{Bitmap, Catalog, Progress, dimension_of, name_of};

/// All that a job reads.
pub fn families(job: &Job) -> impl Iterator<Item = Family> {
    [Family::Activity, Family::Exclude, Family::Existing]
        .into_iter()
        .chain(job.named_families())
        .filter(|it| !job.templates(*it).is_empty())
}

/// The days that have been gone through with the family's present templates.
fn sealed_days(job: &Job, catalog: &Catalog, family: Family) -> Option<Span> {
    if let Some(own) = catalog.families.get(&name_of(job, family)) {
        return own.sealed.filter(|_| own.templates == job.spell_templates(family));
    }
    // SCAN would have found the value on any day that its dimension was copied.
    let dimension = dimension_of(job, family).filter(|dimension| !dimension.is_listed)?;
    let values = catalog.families.values().filter(|it| it.value.as_ref().is_some_and(|(of, _)| *of == dimension.name));
    values.filter_map(|value| value.sealed).max_by_key(|sealed| sealed.last)
}

/// The undated inputs, and those of the `kept` days that are not sealed or are to be copied `again`.
pub fn wanted(job: &Job, catalog: &Catalog, kept: Span, again: impl Fn(Day) -> bool) -> BTreeSet<Input> {
    let of_family = |family| {
        let (sealed, again) = (sealed_days(job, catalog, family), &again);
        let days = kept.days().filter(move |day| again(*day) || !sealed.is_some_and(|sealed| sealed.contains(*day)));
        let undated = Some(job.input(family, kept.last)).filter(|input| input.day.is_none());
        days.take_while(move |_| undated.is_none()).map(move |day| Input { family, day: Some(day) }).chain(undated)
    };
    families(job).flat_map(of_family).collect()
}

/// Notes that every family has been gone through for the `kept` days.
pub fn advance(job: &Job, catalog: &mut Catalog, kept: Span) {
    let now = Span::new(kept.first, kept.last - i32::from(job.lookback_days));
    for family in families(job) {
        // A run as of an earlier day unseals nothing.
        let before = sealed_days(job, catalog, family).filter(|before| before.first <= now.last + 1);
        let sealed = Span::new(now.first, before.map_or(now.last, |before| before.last.max(now.last)));
        let sealed = Some(sealed).filter(|days| days.len() > 0 && job.input(family, kept.last).day.is_some());
        let value = match family {
            Family::Value(at) => dimension_of(job, family).map(|it| (it.name.clone(), job.values[at].text.clone())),
            _ => None,
        };
        catalog
            .families
            .insert(name_of(job, family), Progress { templates: job.spell_templates(family), value, sealed });
    }
}

/// An input's keys, as a run finds them.
#[derive(Debug, Clone, Copy)]
pub struct Sighting<'a> {
    pub templates: &'a str,
    pub keys: u64,
    /// They are all there, as far as their names and number can show.
    pub is_known: bool,
    /// How far the day is past the lookback. At 0 it is due to be sealed.
    pub days_late: i32,
    pub force: bool,
}

impl Sighting<'_> {
    pub fn seals(self) -> bool {
        self.days_late >= 0
    }

    pub fn has_lost_keys(self, old: &Bitmap) -> bool {
        old.templates == self.templates && self.keys < old.keys
    }

    /// Whether keys that hold `users` may take the place of `old`.
    pub fn may_replace(self, old: &Bitmap, users: u64) -> bool {
        // Other templates may hold the same users in fewer keys.
        let keys = if old.templates == self.templates { old.keys } else { old.keys.min(1) };
        let has_shrunk = Reading { keys: self.keys, users }.has_shrunk_from(Reading { keys, users: old.most_users });
        self.is_known && self.keys > 0 && (self.force || !has_shrunk)
    }

    /// `old`, when it is not replaced. A copy from inside the lookback may lack writes that came after it.
    pub fn keep(self, old: &Bitmap) -> Bitmap {
        let never_had_keys = old.keys == 0 && self.keys == 0 && (self.is_known || self.days_late <= 0);
        let knowledge = match old.knowledge {
            Knowledge::Shrunk if self.force => Knowledge::Known,
            Knowledge::Known if !(old.sealed || self.force || never_had_keys) => Knowledge::Shrunk,
            knowledge => knowledge,
        };
        Bitmap { knowledge, sealed: old.sealed || self.seals(), ..old.clone() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn job(key: &str) -> Job {
        let text = format!("name = 'a'\nsince = 2025-01-01\nsource.key = '{key}'\nsource.exclude = 'staff'");
        Job::parse(&text, "".as_ref()).unwrap()
    }

    #[test]
    fn a_night_wants_the_days_that_are_not_sealed() {
        let (first, mut catalog) = (job("a:{date}"), Catalog::default());
        let days = |job: &Job, catalog: &Catalog, from: i32, to: i32| -> Vec<i32> {
            let wanted = wanted(job, catalog, Span::new(job.since + from, job.since + to), |day| day == job.since + 3);
            assert!(wanted.contains(&Input::EXCLUDE));
            wanted.iter().filter_map(|input| Some(input.day? - job.since)).collect()
        };
        assert_eq!(days(&first, &catalog, 1, 4), [1, 2, 3, 4]);
        advance(&first, &mut catalog, Span::new(first.since + 1, first.since + 7));
        advance(&first, &mut catalog, Span::new(first.since + 1, first.since + 4));
        assert_eq!(days(&first, &catalog, 1, 8), [3, 6, 7, 8]);
        assert_eq!(days(&first, &catalog, 0, 6), [0, 3, 6]);
        assert_eq!(days(&job("b:{date}"), &catalog, 1, 5), [1, 2, 3, 4, 5]);
    }

    #[test]
    fn a_copy_gives_way_only_to_one_as_full_and_says_when_it_may_be_short() {
        let old = |sealed: bool, keys: u64| -> Bitmap {
            let index = serde_json::json!({"pack": "", "offset": 0, "bytes": 0, "crc32": 0});
            serde_json::from_value(serde_json::json!({"knowledge": "known", "sealed": sealed, "templates": "a",
                "keys": keys, "most_users": 500 * keys, "users": 0, "offset": 0, "index": index}))
            .unwrap()
        };
        let seen = Sighting { templates: "a", keys: 2, is_known: true, days_late: 0, force: false };
        let gone = Sighting { keys: 0, is_known: false, ..seen };
        for (sighting, users, replaces) in [
            (seen, 990, true),
            (seen, 989, false),
            (Sighting { force: true, ..seen }, 1, true),
            (Sighting { keys: 1, ..seen }, 1000, false),
            (Sighting { keys: 1, templates: "b", ..seen }, 1000, true),
            (Sighting { force: true, is_known: true, ..gone }, 0, false),
        ] {
            assert_eq!(sighting.may_replace(&old(true, 2), users), replaces, "{sighting:?} {users}");
        }
        for (sighting, old, knowledge) in [
            (gone, old(true, 2), Knowledge::Known),
            (gone, old(false, 2), Knowledge::Shrunk),
            (Sighting { force: true, ..gone }, old(false, 2), Knowledge::Known),
            (gone, old(false, 0), Knowledge::Known),
            (Sighting { days_late: 1, ..gone }, old(false, 0), Knowledge::Shrunk),
        ] {
            assert_eq!(sighting.keep(&old).knowledge, knowledge, "{sighting:?} {old:?}");
        }
    }
}
