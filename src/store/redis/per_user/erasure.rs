//! What it takes to forget users of calendars: their places, and the list of users without their names.

use std::collections::{BTreeMap, BTreeSet};

use super::census::User;
use super::places::UserPlaces;
use crate::compute::Tuning;
use crate::model::{Day, Error, Family, Job, Result, Span, Stop, check_calendar_id};
use crate::store::erased::erased_id;
use crate::store::redis::{Client, RedisKeys};
use crate::store::{Keyspace, UserList};

pub struct Erasure {
    /// One for each id, or `None` for a user who has none.
    pub places: Vec<Option<(u64, u32)>>,
    /// The pages that change, by number.
    pub pages: Vec<(usize, String)>,
    /// The listed users whose ids are not numbers, with their bits.
    names: BTreeMap<String, u32>,
}

impl Erasure {
    pub fn of(list: &dyn UserList, ids: &[String]) -> Result<Self> {
        let (mut known, mut places, mut names) = (UserPlaces::read(list)?, Vec::new(), BTreeMap::new());
        for id in ids {
            check_calendar_id(id).map_err(Error::invalid)?;
            let user = known.names.user(id);
            let place = known.place(user);
            names.extend(place.filter(|_| matches!(user, User::Name(_))).map(|(_, bit)| (id.clone(), bit)));
            places.push(place);
        }
        let (mut pages, mut number) = (Vec::new(), 0);
        list.user_pages(0, &mut |page| {
            let line = |line: &str| names.get(line).map_or(line.into(), |bit| erased_id((*bit).into())) + "\n";
            let erased: String = page.split_terminator('\n').map(line).collect();
            pages.extend((erased != page).then_some((number, erased)));
            number += 1;
            true
        })?;
        Ok(Self { places, pages, names })
    }

    /// The next run would list a name again that is still in some key's.
    pub fn check_keys_are_gone(&self, job: &Job, today: Day, tuning: &Tuning, stop: &Stop) -> Result<()> {
        let templates = [Family::Activity, Family::Exclude].into_iter().chain(job.named_families());
        let templates = templates.flat_map(|family| job.templates(family)).filter(|template| template.is_per_user());
        let patterns: BTreeSet<_> = templates
            .flat_map(|template| Span::new(job.since, today).days().map(|day| template.user_pattern(day)))
            .collect();
        let keys: Vec<_> = self.names.keys().flat_map(|id| patterns.iter().map(|pattern| pattern.key(id))).collect();
        let client = Client::of_source(job, tuning, stop)?;
        let lengths = RedisKeys::new(client, job.source.key_encoding).lengths(&keys)?;
        let left: Vec<_> = keys.iter().zip(lengths).filter(|(_, len)| len.is_some()).map(|(key, _)| key).collect();
        match left.is_empty() {
            true => Ok(()),
            false => Err(Error::invalid(format!(
                "delete these keys first, or the next run finds their users again: {left:?}"
            ))),
        }
    }
}
