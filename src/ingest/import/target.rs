//! Gathered events, laid out in the job's keys.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::bitmap::{Bitmap, Filling};
use super::gather::{Bitmaps, Cell, Gathered, Grid, Numbering};
use super::roster::Roster;
use super::routes::Routes;
use super::tags::{Grain, Tag};
use super::writer::{Addition, Writer};
use crate::model::{
    Calendars, Cycle, Day, Error, Ids, Job, Lifetime, Place, Result, Sharding, Span, Template, USE_MAPPED_IDS,
    byte_size, counted,
};
use crate::store::IdMap;

/// Growth past both of these comes from ids that are far apart, such as snowflakes, each in a shard of its own.
const FREE_GROWTH_BYTES: u64 = 256 << 20;
const GROWTH_BYTES_AN_EVENT: u64 = 4096;
const IDS_A_CALL: usize = 1 << 16;
const RENUMBERED_BYTES: usize = 64 << 20;
/// Users whose calendars are built together, in bytes of a day's bitmap.
const CALENDAR_BYTES: usize = 2048;

/// What has been written so far.
#[derive(Debug, Default)]
pub struct Written {
    pub days: BTreeSet<Day>,
    pub bits_added: u64,
}

#[derive(Debug, Clone, Copy)]
enum Layout {
    Daily(Sharding),
    PerUser(Calendars, Cycle),
}

/// Bitmaps, and the keys that they are for.
type Keyed = (Template, Bitmaps);

pub struct Target<'a> {
    job: &'a Job,
    /// The job's templates are ORed, so writing to one is enough.
    template: &'a Template,
    pub routes: &'a Routes<'a>,
    layout: Layout,
    today: Day,
    writer: Writer,
    pub written: Written,
}

impl<'a> Target<'a> {
    pub fn new(job: &'a Job, routes: &'a Routes<'a>, today: Day, writer: Writer) -> Result<Self> {
        let template = job.source.key.first().ok_or_else(|| Error::bug("a job has no key"))?;
        let layout = match job.source.calendars.and_then(|calendars| Some((calendars, calendars.cycle(template)?))) {
            Some((calendars, cycle)) => Layout::PerUser(calendars, cycle),
            None => Layout::Daily(Sharding::of(&job.source)?),
        };
        Ok(Self { job, template, routes, layout, today, writer, written: Written::default() })
    }

    pub fn numbering(&self) -> Numbering {
        match (self.layout, self.job.source.ids) {
            (Layout::Daily(sharding), Ids::Integer) => Numbering::Given(sharding),
            (Layout::Daily(_), Ids::Mapped) => Numbering::Listed,
            (Layout::PerUser(_, cycle), ids) => Numbering::Calendars(cycle, ids),
        }
    }

    pub fn grain(&self) -> Grain {
        self.routes.grain(self.template)
    }

    pub fn write(&mut self, Gathered { activity, tagged, roster, events }: Gathered) -> Result<()> {
        let days: Vec<_> = activity.keys().map(|(hour, _)| hour.day()).collect();
        let mut families = vec![(self.template.clone(), activity)];
        let keyed = |(tag, bitmaps): (Tag, _)| Some((self.routes.template(tag.origin, &tag.value)?, bitmaps));
        families.extend(tagged.into_iter().filter_map(keyed));
        match (self.layout, IdMap::of(&self.job.source)) {
            (Layout::PerUser(calendars, _), _) => {
                let ids: Vec<_> = roster.ids().map(String::from_utf8_lossy).collect();
                families.iter().try_for_each(|family| self.write_calendars(family, &ids, calendars))?
            }
            (Layout::Daily(_), Some(map)) => self.write_mapped(families, &roster, map)?,
            (Layout::Daily(_), None) => self.write_daily(families, events)?,
        }
        self.written.days.extend(days);
        Ok(())
    }

    fn write_daily(&mut self, families: Vec<Keyed>, events: u64) -> Result<()> {
        let of_activity = families.first().filter(|(key, _)| key == self.template).map_or(0, |(_, it)| it.len());
        let mut additions = Vec::new();
        for (template, bitmaps) in families {
            let lifetime = self.job.source.ttl_days.filter(|_| template.is_dated()).map(Lifetime::daily);
            let addition = |(cell, bitmap)| Addition { key: key(&template, cell), bitmap, lifetime };
            additions.extend(bitmaps.into_iter().map(addition));
        }
        let lengths = self.writer.survey(additions.iter().map(|addition| &addition.key))?;
        let grown = |(addition, len): (&Addition, &usize)| addition.bitmap.len().saturating_sub(*len) as u64;
        let growths: Vec<_> = additions.iter().zip(&lengths).map(grown).collect();
        let (activity, tagged) = growths.split_at(of_activity);
        if self.job.source.ids == Ids::Integer {
            check_growth(activity, events, &format!("the ids are far apart: {USE_MAPPED_IDS}"))?;
        }
        let cause = "each event and value has its own: name fewer, or leave {date} out of a dimension";
        check_growth(tagged, events, cause)?;
        self.written.bits_added += self.writer.add(&additions, &lengths)?;
        Ok(())
    }

    fn write_mapped(&mut self, families: Vec<Keyed>, roster: &Roster, mut map: IdMap) -> Result<()> {
        self.refuse_foreign_bits(&families, &map)?;
        let sharding = Sharding::of(&self.job.source)?;
        let mut places: Vec<Place> = Vec::with_capacity(roster.len() as usize);
        for ids in &roster.ids().chunks(IDS_A_CALL) {
            for number in map.assign(&mut self.writer.client, &ids.collect_vec())? {
                places.push(sharding.place(number).map_err(Error::invalid)?);
            }
        }
        let (mut ready, mut bytes, mut events) = (Vec::new(), 0, 0);
        for (template, bitmaps) in families {
            for ((hour, _), bitmap) in bitmaps {
                let mut renumbered = Grid::default();
                for listed in bitmap.ones_in(0..bitmap.len()) {
                    renumbered.insert(hour, places[listed as usize]);
                    events += 1;
                }
                bytes += renumbered.bytes_held();
                match ready.last_mut() {
                    Some((last, bitmaps)) if *last == template => Bitmaps::extend(bitmaps, renumbered.finish()),
                    _ => ready.push((template.clone(), renumbered.finish())),
                }
                if bytes > RENUMBERED_BYTES {
                    self.write_daily(std::mem::take(&mut ready), events)?;
                    (bytes, events) = (0, 0);
                }
            }
        }
        self.write_daily(ready, events)
    }

    /// An empty map would hand out bits that already stand for other users.
    fn refuse_foreign_bits(&mut self, families: &[Keyed], map: &IdMap) -> Result<()> {
        let keys = families.iter().flat_map(|(template, bitmaps)| bitmaps.keys().map(|cell| key(template, *cell)));
        let keys: Vec<_> = keys.collect();
        let lengths = self.writer.survey(&keys)?;
        match keys.iter().zip(lengths).find(|(_, len)| *len > 0) {
            Some((key, _)) if map.count(&mut self.writer.client)? == 0 => Err(Error::invalid(format!(
                "{key:?} already has bits, but the id map {:?} is empty, so it did not number them: check source.ids \
                 and source.id_map, or import under another source.key",
                self.job.source.id_map
            ))),
            _ => Ok(()),
        }
    }

    fn write_calendars(&mut self, (template, bitmaps): &Keyed, ids: &[Cow<str>], calendars: Calendars) -> Result<()> {
        let cycle =
            calendars.cycle(template).ok_or_else(|| Error::bug("a key that is no calendar was written as one"))?;
        let in_period = |((hour, _), bitmap): (&Cell, _)| Some((hour.day(), cycle.period_of(hour.day())?, bitmap));
        let days: Vec<(Day, Span, &Bitmap)> = bitmaps.iter().filter_map(in_period).collect();
        for days in days.chunk_by(|a, b| a.1 == b.1) {
            let period = days[0].1;
            let pattern = template.user_pattern(period.first);
            let lifetime = |ttl_days| Lifetime::of_calendar(cycle, period.first, self.today, ttl_days);
            let lifetime = self.job.source.ttl_days.map(lifetime);
            for start in (0..ids.len().div_ceil(8)).step_by(CALENDAR_BYTES) {
                let mut by_user: BTreeMap<u32, Filling> = BTreeMap::new();
                for (day, _, bitmap) in days {
                    for user in bitmap.ones_in(start..start + CALENDAR_BYTES) {
                        by_user.entry(user).or_default().insert(calendars.bit(period, *day) as u32);
                    }
                }
                let addition = |(user, calendar): (u32, Filling)| Addition {
                    key: pattern.key(&ids[user as usize]),
                    bitmap: calendar.finish(),
                    lifetime,
                };
                let additions: Vec<_> = by_user.into_iter().map(addition).collect();
                let lengths = self.writer.survey(additions.iter().map(|addition| &addition.key))?;
                self.written.bits_added += self.writer.add(&additions, &lengths)?;
            }
        }
        Ok(())
    }
}

fn key(template: &Template, (hour, shard): Cell) -> String {
    template.pattern_at(hour.start()).key(shard)
}

fn check_growth(growths: &[u64], events: u64, cause: &str) -> Result<()> {
    match growths.iter().sum() {
        growth if growth > FREE_GROWTH_BYTES.max(events * GROWTH_BYTES_AN_EVENT) => Err(Error::invalid(format!(
            "{} would inflate the keys by {}, past the limit of 256 MiB or 4 KiB an event, because {cause}",
            counted(events, "event"),
            byte_size(growth)
        ))),
        _ => Ok(()),
    }
}
