//! Lays gathered bitmaps out in the job's keys.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::bitmap::{Bitmap, Filling};
use super::gather::{Bitmaps, Cell};
use super::writer::{Addition, Writer};
use crate::model::{
    Calendars, Day, Error, Ids, Job, Lifetime, Result, Span, Template, USE_MAPPED_IDS, byte_size, counted,
};
use crate::store::Deployment;

/// Growth past both of these comes from ids that are far apart, such as snowflakes, each in a shard of its own.
const FREE_GROWTH_BYTES: u64 = 256 << 20;
const GROWTH_BYTES_AN_EVENT: u64 = 4096;
/// The calendars of the users in this many bytes of a day's bitmap are built together.
const CALENDAR_BYTES: usize = 2048;

pub struct KeyWriter<'a> {
    job: &'a Job,
    today: Day,
    writer: Writer,
    /// These are waiting for `flush`. The activity's are apart, since its growth has another cause.
    activity: Vec<Addition>,
    others: Vec<Addition>,
    /// This is the memory that the waiting bitmaps take.
    pub bytes_held: usize,
    /// This counts the bits that were not set before.
    pub bits_added: u64,
}

impl<'a> KeyWriter<'a> {
    pub fn new(deployment: &'a Deployment, today: Day) -> Result<Self> {
        let job = &*deployment.job;
        let writer = Writer { client: deployment.source_client(1)?, encoding: job.source.key_encoding };
        Ok(Self { job, today, writer, activity: Vec::new(), others: Vec::new(), bytes_held: 0, bits_added: 0 })
    }

    /// Has the next `flush` add a bitmap to a key that holds all the users of a shard.
    pub fn add(&mut self, template: &Template, cell: Cell, bitmap: Bitmap) {
        self.add_to_key(template, key(template, cell), bitmap);
    }

    /// As `add`, for a key of `template` whose name is known.
    pub fn add_to_key(&mut self, template: &Template, key: String, bitmap: Bitmap) {
        let source = &self.job.source;
        let lifetime = source.ttl_days.filter(|_| template.is_dated()).map(Lifetime::daily);
        let waiting = if source.key.contains(template) { &mut self.activity } else { &mut self.others };
        self.bytes_held += bitmap.bytes_held();
        waiting.push(Addition { key, bitmap, lifetime });
    }

    /// Writes what is waiting, unless it would inflate the keys out of proportion to the log's `events`.
    pub fn flush(&mut self, events: u64) -> Result<()> {
        let of_activity = self.activity.len();
        let additions: Vec<_> = self.activity.drain(..).chain(self.others.drain(..)).collect();
        self.bytes_held = 0;
        let lengths = self.writer.survey(additions.iter().map(|addition| &addition.key))?;
        let grown = |(addition, len): (&Addition, &usize)| addition.bitmap.len().saturating_sub(*len) as u64;
        let growths: Vec<_> = additions.iter().zip(&lengths).map(grown).collect();
        let (activity, others) = growths.split_at(of_activity);
        if self.job.source.ids == Ids::Integer {
            check_ids_are_dense(activity, events)?;
        }
        check_growth(
            others,
            events,
            "each event and value has its own: name fewer, or leave {date} out of a dimension",
        )?;
        self.bits_added += self.writer.add(&additions, &lengths)?;
        Ok(())
    }

    /// The first of these keys that holds anything.
    pub fn first_with_bits<'k>(&mut self, keys: &'k [String]) -> Result<Option<&'k String>> {
        Ok(keys.iter().zip(self.writer.survey(keys)?).find(|(_, len)| *len > 0).map(|(key, _)| key))
    }

    pub fn clear_bits(&mut self, key: &str, bits: &[u32]) -> Result<()> {
        self.writer.clear(key, bits)
    }

    /// Turns bitmaps of days into a calendar for each user. `ids` has the id of each bit.
    pub fn write_calendars(
        &mut self,
        template: &Template,
        bitmaps: &Bitmaps,
        ids: &[Cow<str>],
        calendars: Calendars,
    ) -> Result<()> {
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
                self.bits_added += self.writer.add(&additions, &lengths)?;
            }
        }
        Ok(())
    }
}

pub fn key(template: &Template, (hour, shard): Cell) -> String {
    template.pattern_at(hour.start()).key(shard)
}

/// Refuses activity that would take far more room than its events, as ids that are far apart do.
pub fn check_ids_are_dense(growths: &[u64], events: u64) -> Result<()> {
    check_growth(growths, events, &format!("the ids are far apart: {USE_MAPPED_IDS}"))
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
