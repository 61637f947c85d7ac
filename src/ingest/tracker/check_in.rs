//! Marking users active.

use chrono::{NaiveDateTime, NaiveTime};
use redis::cluster_routing::Slot;
use serde::Serialize;

use super::users;
use crate::model::{Calendars, Day, Error, Input, Job, Lifetime, Result, Template};
use crate::store::redis::{Client, Request};

const SCRIPT: &str = include_str!("check_in.lua");

/// What `track` and the feed say of a check-in.
#[derive(Debug, Serialize)]
pub struct CheckInReport {
    pub user: String,
    pub first: bool,
}

/// A user's bit in one key.
struct Spot {
    key: Vec<u8>,
    bit: usize,
}

/// For each user, the spot to set and then every other that counts for the day.
struct Marks {
    spots: Vec<Vec<Spot>>,
    lifetime: Option<Lifetime>,
}

/// Refuses a day that nobody can check in on.
pub fn check_day(job: &Job, day: Day, today: Day) -> Result<()> {
    let epoch = job.source.calendars.and_then(|calendars| calendars.epoch);
    let problem = match epoch {
        _ if day > today => format!("is in the future: it is {today} in {}", job.timezone),
        Some(epoch) if day < epoch && !job.source.key.iter().any(Template::is_dated) => {
            format!("is before source.epoch, {epoch}, so no calendar has a bit for it")
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("{day} {problem}")))
}

/// Says for each user whether it was their first check-in of `day`. `now` is the job's wall clock.
pub fn record(job: &Job, client: &mut Client, ids: &[&str], day: Day, now: NaiveDateTime) -> Result<Vec<bool>> {
    let today = Day::from(now.date());
    check_day(job, day, today)?;
    let Marks { spots, lifetime } = match job.source.calendars {
        Some(calendars) => in_calendars(job, calendars, ids, day, today)?,
        None => in_daily_keys(job, client, ids, if day == today { now } else { day.date().and_time(NaiveTime::MIN) })?,
    };
    let is_cluster = client.is_cluster()?;
    let (mut requests, mut counts) = (Vec::new(), Vec::new());
    for spots in &spots {
        // One script cannot reach across a cluster's slots, so the keys of others are only read beside it.
        let is_near = |spot: &&Spot| !is_cluster || Slot::for_key(&spot.key) == Slot::for_key(&spots[0].key);
        let (near, far): (Vec<_>, Vec<_>) = spots.iter().partition(is_near);
        requests.extend(far.iter().map(|spot| Request::new("GETBIT", &spot.key).arg(spot.bit)));
        // A repeat would say that the check-in was not the first.
        requests.push(write(&near, lifetime).once());
        counts.push(far.len() + 1);
    }
    let mut were_active = client.query_all::<bool>(&requests)?.into_iter();
    Ok(counts.into_iter().map(|count| were_active.by_ref().take(count).filter(|was| *was).count() == 0).collect())
}

fn write(spots: &[&Spot], lifetime: Option<Lifetime>) -> Request {
    if let ([spot], None) = (spots, lifetime) {
        return Request::new("SETBIT", &spot.key).arg(spot.bit).arg(1);
    }
    let Lifetime { seconds, floor } = lifetime.unwrap_or(Lifetime { seconds: 0, floor: 0 });
    let keys: Vec<_> = spots.iter().map(|spot| &spot.key).collect();
    spots.iter().fold(Request::script(SCRIPT, &keys).arg(seconds).arg(floor), |script, spot| script.arg(spot.bit))
}

fn in_daily_keys(job: &Job, client: &mut Client, ids: &[&str], time: NaiveDateTime) -> Result<Marks> {
    let source = &job.source;
    let mut patterns = job.patterns(Input::activity(time.date().into()));
    let own = source.key.first().map(|template| template.pattern_at(time));
    patterns.sort_by_key(|pattern| Some(pattern) != own.as_ref());
    let places = users::assign(source, client, ids)?;
    let spots = places.iter().map(|place| {
        let keys = patterns.iter().map(|pattern| source.key_encoding.encode(&pattern.key(place.shard)).into_owned());
        keys.map(|key| Spot { key, bit: place.bit as usize }).collect()
    });
    let lifetime = source.ttl_days.map(Lifetime::daily);
    Ok(Marks { spots: spots.collect(), lifetime })
}

fn in_calendars(job: &Job, calendars: Calendars, ids: &[&str], day: Day, today: Day) -> Result<Marks> {
    let source = &job.source;
    let places = source.key.iter().filter_map(|template| {
        let cycle = calendars.cycle(template)?;
        Some((template.user_pattern(day), calendars.bit(cycle.period_of(day)?, day), cycle))
    });
    let places: Vec<_> = places.collect();
    let &(_, _, cycle) = places.first().ok_or_else(|| Error::bug(format!("{day} has no calendar")))?;
    let spots = |id: &&str| {
        let id = users::calendar_id(source, id)?;
        let keys = places.iter().map(|(pattern, bit, _)| (pattern.key(&id), *bit));
        Ok(keys.map(|(key, bit)| Spot { key: source.key_encoding.encode(&key).into_owned(), bit }).collect())
    };
    let lifetime = source.ttl_days.map(|ttl_days| Lifetime::of_calendar(cycle, day, today, ttl_days));
    Ok(Marks { spots: ids.iter().map(spots).collect::<Result<_>>()?, lifetime })
}
