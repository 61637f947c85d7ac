//! Looking users up. One pipeline reads their month, and more follow only for streaks that reach past it.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use chrono::{NaiveDate, Weekday};
use itertools::Itertools;
use serde::Serialize;

use super::users;
use crate::compute::has_bit;
use crate::model::{Calendars, Cycle, Day, Input, Job, KeyPattern, Place, Result, Span, Unit, UserPattern};
use crate::store::redis::{Client, Request};

/// Bounds memory, however many users and days are asked about.
const COMMANDS_A_PIPELINE: usize = 1 << 16;
const FEWEST_DAYS_BACK: i32 = 32;
const MOST_DAYS_BACK: i32 = 512;

/// One user's activity as of a date.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attendance {
    /// Whether they were active on the date.
    pub active: bool,
    /// Their active days from the first of that month to the date.
    pub month_days: u32,
    /// The run of active days that ends on the date: 0 if it is not active.
    pub streak: u32,
    /// The run that ends the day before, which a check-in on the date would extend.
    pub streak_before: u32,
    /// Their active days in the whole of that month, in order.
    pub calendar: Vec<NaiveDate>,
}

/// What `user` and the feed say of a user.
#[derive(Debug, Serialize)]
pub struct UserReport {
    pub user: String,
    pub date: NaiveDate,
    pub active: bool,
    pub month_days: u32,
    pub streak: u32,
    pub streak_before: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calendar: Option<Vec<NaiveDate>>,
}

impl UserReport {
    pub fn list(found: Vec<Attendance>, users: Vec<String>, date: NaiveDate, with_calendars: bool) -> Vec<Self> {
        let report = |(user, Attendance { active, month_days, streak, streak_before, calendar })| Self {
            user,
            date,
            active,
            month_days,
            streak,
            streak_before,
            calendar: with_calendars.then_some(calendar),
        };
        users.into_iter().zip(found).map(report).collect()
    }
}

/// Whether one user was active on each day of a span.
type Days = Vec<bool>;

pub fn look_up(job: &Job, client: &mut Client, ids: &[&str], day: Day) -> Result<Vec<Attendance>> {
    let (source, month) = (&job.source, Unit::Month.period_of(day, Weekday::Mon));
    let Some(calendars) = source.calendars else {
        let places = users::find(source, client, ids)?;
        let seen: Vec<_> = places.iter().flatten().copied().collect();
        let mut found =
            walk(seen, day, month, month.first, |places, span| read_daily(job, client, places, span))?.into_iter();
        return Ok(places.iter().map(|place| place.and_then(|_| found.next()).unwrap_or_default()).collect());
    };
    let ids = ids.iter().map(|id| users::calendar_id(source, id)).collect::<Result<_>>()?;
    // The days before the month come free if the same key holds them.
    let is_monthly = source.key.iter().any(|template| calendars.cycle(template) == Some(Cycle::Month));
    let year = Cycle::Year.period_of(day).filter(|_| !is_monthly).unwrap_or(month);
    walk(ids, day, month, year.first, |ids, span| read_calendars(job, calendars, client, ids, span))
}

/// Reads from `first` to the end of `month`, and then further back for those whose streaks go on.
fn walk<U>(
    mut users: Vec<U>,
    day: Day,
    month: Span,
    first: Day,
    mut read: impl FnMut(&[U], Span) -> Result<Vec<Days>>,
) -> Result<Vec<Attendance>> {
    let mut span = Span::new(first.min(day - 1).max(Day::MIN), month.last);
    let mut found: Vec<_> = read(&users, span)?.iter().map(|days| within(days, span, month, day)).collect();
    let mut unbroken: Vec<_> = (0..users.len()).collect();
    while span.first > Day::MIN {
        let days_read = day - span.first;
        let goes_on = |(at, _): &(usize, U)| found[*at].streak_before == days_read as u32;
        (unbroken, users) = unbroken.into_iter().zip(users).filter(goes_on).unzip();
        if users.is_empty() {
            break;
        }
        let first = span.first - days_read.clamp(FEWEST_DAYS_BACK, MOST_DAYS_BACK);
        span = Span::new(first.max(Day::MIN), span.first - 1);
        for (at, days) in unbroken.iter().zip(read(&users, span)?) {
            found[*at].streak_before += last_run(&days);
        }
    }
    found.iter_mut().filter(|user| user.active).for_each(|user| user.streak = user.streak_before + 1);
    Ok(found)
}

/// As far as the days of `span` show it, and without `streak`.
fn within(days: &[bool], span: Span, month: Span, day: Day) -> Attendance {
    let at = |day: Day| (day - span.first) as usize;
    let active_days = || month.days().filter(|day| days[at(*day)]);
    Attendance {
        active: days[at(day)],
        month_days: active_days().filter(|earlier| *earlier <= day).count() as u32,
        streak: 0,
        streak_before: last_run(&days[..at(day)]),
        calendar: active_days().map(Day::date).collect(),
    }
}

fn last_run(days: &[bool]) -> u32 {
    days.iter().rev().take_while(|active| **active).count() as u32
}

fn read_daily(job: &Job, client: &mut Client, places: &[Place], span: Span) -> Result<Vec<Days>> {
    let of_day = |(at, day)| job.patterns(Input::activity(day)).into_iter().map(move |pattern| (at, pattern));
    let (keys, encoding) = (span.days().enumerate().flat_map(of_day).collect_vec(), job.source.key_encoding);
    let ask = |place: &Place, (_, it): &(_, KeyPattern)| {
        Request::new("GETBIT", encoding.encode(&it.key(place.shard))).arg(place.bit)
    };
    ask_each(client, places, &keys, span, ask, |days, (at, _), is_set: bool| days[*at] |= is_set)
}

fn read_calendars(
    job: &Job,
    calendars: Calendars,
    client: &mut Client,
    ids: &[Cow<str>],
    span: Span,
) -> Result<Vec<Days>> {
    let mut keys = Vec::new();
    for template in &job.source.key {
        for period in calendars.cycle(template).into_iter().flat_map(|cycle| cycle.periods(span)) {
            let held = Span::new(period.first.max(span.first), period.last.min(span.last));
            let bits = calendars.bit(period, held.first)..=calendars.bit(period, held.last);
            keys.push((template.user_pattern(period.first), (held.first - span.first) as usize, bits));
        }
    }
    let ask = |id: &Cow<str>, (pattern, _, bits): &(UserPattern, _, RangeInclusive<usize>)| {
        let (first, last) = (bits.start() / 8, bits.end() / 8);
        Request::range(job.source.key_encoding.encode(&pattern.key(id)), first as u64, last - first + 1)
    };
    ask_each(client, ids, &keys, span, ask, |days, (_, at, bits), bytes: Vec<u8>| {
        let bits_before = bits.start() / 8 * 8;
        days[*at..].iter_mut().zip(bits.clone()).for_each(|(day, bit)| *day |= has_bit(&bytes, bit - bits_before));
    })
}

/// Asks about each of each user's `keys`, and has `note` put the replies into that user's days.
fn ask_each<U, K, R: redis::FromRedisValue>(
    client: &mut Client,
    users: &[U],
    keys: &[K],
    span: Span,
    request: impl Fn(&U, &K) -> Request,
    note: impl Fn(&mut Days, &K, R),
) -> Result<Vec<Days>> {
    let mut found = Vec::with_capacity(users.len());
    for users in users.chunks(COMMANDS_A_PIPELINE.div_ceil(keys.len().max(1))) {
        let requests: Vec<_> = users.iter().flat_map(|user| keys.iter().map(|key| request(user, key))).collect();
        let mut replies = client.query_all(&requests)?.into_iter();
        for _ in users {
            let mut days = vec![false; span.len() as usize];
            keys.iter().zip(replies.by_ref()).for_each(|(key, reply)| note(&mut days, key, reply));
            found.push(days);
        }
    }
    Ok(found)
}
