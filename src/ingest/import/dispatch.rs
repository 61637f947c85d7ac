//! Gives a log's users their places, and sends each bitmap on: to its key at once, or to a spool for history.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::bitmap::Bitmap;
use super::gather::{Bitmaps, Cell, Gathered, Grid};
use super::gathered_log::GatheredLog;
use super::keys::{KeyWriter, check_ids_are_dense, key};
use super::numbers::Numbers;
use super::roster::Roster;
use super::routes::{Destination, Route, Routes, Series, renamed_event};
use super::rows::Rows;
use super::spool::Spool;
use super::tags::{Crowded, Grain};
use super::undated::LatestValues;
use crate::model::{Day, Error, Ids, Place, Result, Sharding};
use crate::store::Deployment;

/// Bitmaps whose users have been given other numbers are written to keys when they take this much memory.
const RENUMBERED_BYTES: usize = 64 << 20;

/// The bitmaps that are to go to history.
#[derive(Default)]
pub struct ForHistory {
    /// Each item has an index into `series`, and a shard.
    pub days: Spool<Day, (usize, u64, Bitmap)>,
    pub series: Vec<Series>,
    indexes: BTreeMap<Series, usize>,
    bytes_held: usize,
}

impl ForHistory {
    fn add(&mut self, series: &Series, (hour, shard): Cell, bitmap: Bitmap) {
        let index = self.indexes.get(series).copied().unwrap_or_else(|| {
            self.indexes.insert(series.clone(), self.series.len());
            self.series.push(series.clone());
            self.series.len() - 1
        });
        self.bytes_held += bitmap.bytes_held();
        self.days.add(hour.day(), (index, shard, bitmap));
    }

    fn spill(&mut self) -> Result<()> {
        self.bytes_held = 0;
        self.days.spill()
    }
}

pub struct Dispatcher<'a> {
    deployment: &'a Deployment,
    routes: &'a Routes,
    /// This is `None` for a job with no keys, and for one in memory, whose keys an import cannot write.
    keys: Option<KeyWriter<'a>>,
    /// The key is an index into the job's dimensions.
    latest: BTreeMap<usize, LatestValues>,
    renamed_events: BTreeSet<String>,
    pub numbers: Option<Numbers>,
    pub for_history: ForHistory,
    /// The log's rows, with their users in their places.
    pub rows: Rows,
}

impl<'a> Dispatcher<'a> {
    pub fn new(deployment: &'a Deployment, routes: &'a Routes, numbers: Option<Numbers>) -> Result<Self> {
        let has_server = deployment.job.has_keys() && !deployment.is_temporary();
        let keys = has_server.then(|| KeyWriter::new(deployment, routes.today)).transpose()?;
        let (latest, renamed_events, for_history) = Default::default();
        let rows = Rows::new(routes.layout, deployment.tuning.import_bytes);
        Ok(Self { deployment, routes, keys, latest, renamed_events, numbers, for_history, rows })
    }

    /// Undated values from `new_from` on replace those in the keys.
    pub fn dispatch(&mut self, log: &mut GatheredLog, new_from: Day) -> Result<()> {
        for part in log.parts.keys() {
            self.deployment.stop.check()?;
            log.parts.drain(part, |gathered| {
                let places = self.dispatch_part(gathered, &log.crowded)?;
                log.rows.move_part(part, places.as_deref(), &mut self.rows)
            })?;
            if log.is_in_parts() {
                self.for_history.spill()?;
                self.numbers.iter_mut().try_for_each(Numbers::spill)?;
            }
        }
        for (dimension, values) in std::mem::take(&mut self.latest) {
            values.write(self.deployment, dimension, new_from, self.keys()?)?;
        }
        for name in &self.renamed_events {
            let renamed = renamed_event(name).unwrap_or_default();
            tracing::warn!("the name {name:?} is built in, so the log's event of that name is {renamed:?}");
        }
        Ok(())
    }

    pub fn bits_added_to_keys(&self) -> u64 {
        self.keys.as_ref().map_or(0, |keys| keys.bits_added)
    }

    fn keys(&mut self) -> Result<&mut KeyWriter<'a>> {
        self.keys.as_mut().ok_or_else(|| Error::invalid("a job in memory can import only the days that go to history"))
    }

    /// Returns the place of each listed id, or `None` if every bit was in its place already.
    fn dispatch_part(
        &mut self,
        Gathered { activity, tagged, roster, events }: Gathered,
        crowded: &Crowded,
    ) -> Result<Option<Vec<Place>>> {
        let (routes, source) = (self.routes, &self.routes.job.source);
        if source.ids == Ids::Integer && routes.writes_history() {
            let to_history = activity
                .iter()
                .filter(|((hour, _), _)| routes.destination_of_activity(hour.day()) == Destination::History);
            check_ids_are_dense(&to_history.map(|(_, bitmap)| bitmap.len() as u64).collect_vec(), events)?;
        }
        let mut families = vec![(routes.of_activity(), activity)];
        for (tag, mut bitmaps) in tagged {
            let Some(route) = routes.of_tag(&tag) else { continue };
            if renamed_event(&tag.value)
                .is_some_and(|name| route.series == Series::Event(name) && route.template.is_none())
            {
                self.renamed_events.insert(tag.value);
            }
            bitmaps.retain(|(hour, _), _| !crowded.contains(&(tag.origin, tag.grain.limited_day(*hour))));
            families.push((route, bitmaps));
        }
        if let Some(calendars) = source.calendars {
            let ids: Vec<_> = roster.ids().map(String::from_utf8_lossy).collect();
            for (template, bitmaps) in families.iter().filter_map(|(route, it)| Some((route.template.as_ref()?, it))) {
                self.keys()?.write_calendars(template, bitmaps, &ids, calendars)?;
            }
            return Ok(None);
        }
        self.refuse_foreign_bits(&families)?;
        let places = self.places(roster)?;
        for (route, bitmaps) in families {
            let grain = routes.grain(&route);
            for (cell, bitmap) in bitmaps {
                match &places {
                    Some(places) => self.send_renumbered(&route, grain, cell, &bitmap, places, events)?,
                    None => self.send(&route, grain, cell, bitmap)?,
                }
            }
        }
        self.keys.as_mut().map_or(Ok(()), |keys| keys.flush(events))?;
        Ok(places)
    }

    /// The place of each listed id, or `None` if every bit is in its place already.
    fn places(&mut self, roster: Roster) -> Result<Option<Vec<Place>>> {
        let Some(numbers) = self.numbers.as_mut().filter(|_| roster.len() > 0) else { return Ok(None) };
        let sharding = Sharding::of(&self.routes.job.source)?;
        let numbers = numbers.assign(&roster)?;
        drop(roster);
        let places: Vec<_> =
            numbers.into_iter().map(|number| sharding.place(number)).try_collect().map_err(Error::invalid)?;
        let is_as_listed = places.iter().zip(0..).all(|(place, bit)| *place == Place { shard: 0, bit });
        Ok((!is_as_listed).then_some(places))
    }

    fn send_renumbered(
        &mut self,
        route: &Route,
        grain: Grain,
        (hour, _): Cell,
        listed: &Bitmap,
        places: &[Place],
        events: u64,
    ) -> Result<()> {
        let mut renumbered = Grid::default();
        listed.ones().for_each(|listed| renumbered.insert(hour, places[listed as usize]));
        renumbered.finish().into_iter().try_for_each(|(cell, bitmap)| self.send(route, grain, cell, bitmap))?;
        // Spread among all of the job's users, the log's may take far more memory than they did side by side.
        if self.for_history.bytes_held > self.deployment.tuning.import_bytes {
            self.for_history.spill()?;
        }
        self.keys.as_mut().filter(|keys| keys.bytes_held > RENUMBERED_BYTES).map_or(Ok(()), |keys| keys.flush(events))
    }

    fn send(&mut self, route: &Route, grain: Grain, cell: Cell, bitmap: Bitmap) -> Result<()> {
        let (day, shard) = (cell.0.day(), cell.1);
        if let (Grain::Latest, Series::Value(dimension, value)) = (grain, &route.series) {
            // A table of users that gives no times says what holds now.
            let day = if day == Day::MIN { self.routes.today } else { day };
            self.latest.entry(*dimension).or_default().note(value, day, shard, &bitmap);
            return Ok(());
        }
        match (self.routes.destination(route.template.as_ref(), day), &route.template) {
            (Destination::Keys, Some(template)) => self.keys()?.add(template, cell, bitmap),
            (Destination::History, _) => self.for_history.add(&route.series, cell, bitmap),
            (Destination::Skipped, _) | (Destination::Keys, None) => {}
        }
        Ok(())
    }

    /// An empty id map would hand out bits that already stand for other users.
    fn refuse_foreign_bits(&mut self, families: &[(Route, Bitmaps)]) -> Result<()> {
        let (Some(numbers), Some(keys)) = (&mut self.numbers, &mut self.keys) else { return Ok(()) };
        let keyed = families.iter().filter_map(|(route, bitmaps)| Some((route.template.as_ref()?, bitmaps)));
        let names = keyed.flat_map(|(template, bitmaps)| bitmaps.keys().map(|cell| key(template, *cell))).collect_vec();
        // The map is read last, since another writer fills it before it sets any bit.
        match keys.first_with_bits(&names)? {
            Some(key) if numbers.is_empty()? => Err(Error::invalid(format!(
                "{key:?} already has bits, but the id map {:?} is empty, so it did not number them: check source.ids \
                 and source.id_map, or import under another source.key",
                self.routes.job.source.id_map
            ))),
            _ => Ok(()),
        }
    }
}
