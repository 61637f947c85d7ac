//! Gathered events, laid out in the job's keys.

use std::collections::{BTreeMap, BTreeSet};

use super::bitmap::{Bitmap, Filling};
use super::gather::{Cell, Gathered, Gathering, Numbering};
use super::writer::{Addition, Writer};
use crate::model::calendar::{Day, Span};
use crate::model::error::{Error, Result};
use crate::model::job::{Calendars, Cycle, Ids, Job, Lifetime, Place, Sharding, Template, USE_MAPPED_IDS};
use crate::model::words::{byte_size, counted};
use crate::store::id_map::IdMap;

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

pub struct Target<'a> {
    job: &'a Job,
    /// The job's templates are ORed, so writing to one is enough.
    template: &'a Template,
    layout: Layout,
    today: Day,
    writer: Writer,
    pub written: Written,
}

impl<'a> Target<'a> {
    pub fn new(job: &'a Job, today: Day, writer: Writer) -> Result<Self> {
        let template = job.source.key.first().ok_or_else(|| Error::bug("a job has no key"))?;
        let layout = match job.source.calendars.and_then(|calendars| Some((calendars, calendars.cycle(template)?))) {
            Some((calendars, cycle)) => Layout::PerUser(calendars, cycle),
            None => Layout::Daily(Sharding::of(&job.source)?),
        };
        Ok(Self { job, template, layout, today, writer, written: Written::default() })
    }

    pub fn numbering(&self) -> Numbering {
        match (self.layout, self.job.source.ids) {
            (Layout::Daily(sharding), Ids::Integer) => Numbering::Given(sharding),
            (Layout::Daily(_), Ids::Mapped) => Numbering::Listed,
            (Layout::PerUser(_, cycle), ids) => Numbering::Calendars(cycle, ids),
        }
    }

    pub fn is_hourly(&self) -> bool {
        self.template.patterns(self.job.since).len() > 1
    }

    pub fn write(&mut self, gathered: Gathered) -> Result<()> {
        let days: Vec<_> = gathered.bitmaps.keys().map(|(hour, _)| hour.day()).collect();
        match (self.layout, IdMap::of(&self.job.source)) {
            (Layout::PerUser(calendars, cycle), _) => self.write_calendars(&gathered, calendars, cycle)?,
            (Layout::Daily(sharding), Some(map)) => self.write_mapped(gathered, sharding, map)?,
            (Layout::Daily(_), None) => self.write_daily(gathered)?,
        }
        self.written.days.extend(days);
        Ok(())
    }

    fn key(&self, (hour, shard): Cell) -> String {
        self.template.pattern_at(hour.start()).key(shard)
    }

    fn write_daily(&mut self, Gathered { bitmaps, events, .. }: Gathered) -> Result<()> {
        let addition = |(cell, bitmap): (Cell, Bitmap)| Addition {
            key: self.key(cell),
            bitmap,
            lifetime: self.job.source.ttl_days.map(Lifetime::daily),
        };
        let additions: Vec<_> = bitmaps.into_iter().map(addition).collect();
        let lengths = self.survey(&additions)?;
        let grown = |(addition, len): (&Addition, &usize)| addition.bitmap.len().saturating_sub(*len) as u64;
        let growth: u64 = additions.iter().zip(&lengths).map(grown).sum();
        if self.job.source.ids == Ids::Integer && growth > FREE_GROWTH_BYTES.max(events * GROWTH_BYTES_AN_EVENT) {
            return Err(Error::invalid(format!(
                "{} would inflate the keys by {}, past the limit of 256 MiB or 4 KiB an event, because the ids are \
                 far apart: {USE_MAPPED_IDS}",
                counted(events, "event"),
                byte_size(growth)
            )));
        }
        self.written.bits_added += self.writer.add(&additions, &lengths)?;
        Ok(())
    }

    fn survey(&mut self, additions: &[Addition]) -> Result<Vec<usize>> {
        self.writer.survey(&Vec::from_iter(additions.iter().map(|addition| addition.key.as_str())))
    }

    fn write_mapped(&mut self, gathered: Gathered, sharding: Sharding, mut map: IdMap) -> Result<()> {
        self.refuse_foreign_bits(&gathered, &map)?;
        let Gathered { bitmaps, roster, .. } = gathered;
        let mut places: Vec<Place> = Vec::with_capacity(roster.len() as usize);
        let mut ids = roster.ids().peekable();
        while ids.peek().is_some() {
            for number in map.assign(&mut self.writer.client, &Vec::from_iter(ids.by_ref().take(IDS_A_CALL)))? {
                places.push(sharding.place(number).map_err(Error::invalid)?);
            }
        }
        let mut renumbered = Gathering::default();
        for ((hour, _), bitmap) in bitmaps {
            renumbered.place(bitmap.ones_in(0..bitmap.len()).map(|listed| (hour, places[listed as usize])));
            if renumbered.bytes_held() > RENUMBERED_BYTES {
                self.write_daily(std::mem::take(&mut renumbered).finish())?;
            }
        }
        self.write_daily(renumbered.finish())
    }

    /// An empty map would hand out bits that already stand for other users.
    fn refuse_foreign_bits(&mut self, gathered: &Gathered, map: &IdMap) -> Result<()> {
        let keys: Vec<_> = gathered.bitmaps.keys().map(|cell| self.key(*cell)).collect();
        let lengths = self.writer.survey(&Vec::from_iter(keys.iter().map(String::as_str)))?;
        match keys.iter().zip(lengths).find(|(_, len)| *len > 0) {
            Some((key, _)) if map.count(&mut self.writer.client)? == 0 => Err(Error::invalid(format!(
                "{key:?} already has bits, but the id map {:?} is empty, so it did not number them: check source.ids \
                 and source.id_map, or import under another source.key",
                self.job.source.id_map
            ))),
            _ => Ok(()),
        }
    }

    fn write_calendars(&mut self, gathered: &Gathered, calendars: Calendars, cycle: Cycle) -> Result<()> {
        let in_period = |((hour, _), bitmap): (&Cell, _)| Some((hour.day(), cycle.period_of(hour.day())?, bitmap));
        let days: Vec<(Day, Span, &Bitmap)> = gathered.bitmaps.iter().filter_map(in_period).collect();
        let ids: Vec<_> = gathered.roster.ids().map(String::from_utf8_lossy).collect();
        for days in days.chunk_by(|a, b| a.1 == b.1) {
            let period = days[0].1;
            let pattern = self.template.user_pattern(period.first);
            let lifetime = self
                .job
                .source
                .ttl_days
                .map(|ttl_days| Lifetime::of_calendar(cycle, period.first, self.today, ttl_days));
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
                let lengths = self.survey(&additions)?;
                self.written.bits_added += self.writer.add(&additions, &lengths)?;
            }
        }
        Ok(())
    }
}
