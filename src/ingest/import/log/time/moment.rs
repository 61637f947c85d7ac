//! When a row happened, on the job's clock.

use std::num::NonZeroU64;

use chrono::{NaiveDateTime, NaiveTime, TimeDelta};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{BadTime, Clock, DAY, HOUR, Micros};
use crate::model::{Day, Zone};

pub const MICROS_A_SECOND: u64 = 1_000_000;

/// An hour on the wall clock, counted from the start of `Day::MIN`. No key covers less than an hour.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Hour(u32);

impl Hour {
    pub const FIRST: Self = Self(0);

    #[inline]
    pub fn at(wall_seconds: i64) -> Result<Self, BadTime> {
        let within = (0..(i64::from(Day::MAX.number()) + 1) * DAY).contains(&wall_seconds);
        within.then_some(Self((wall_seconds / HOUR) as u32)).ok_or(BadTime::OutOfRange)
    }

    pub fn first_of(day: Day) -> Self {
        Self(day.number() as u32 * 24)
    }

    #[inline]
    pub fn number(self) -> usize {
        self.0 as usize
    }

    pub fn day(self) -> Day {
        Day::MIN + (self.0 / 24) as i32
    }

    pub fn midnight(self) -> Self {
        Self(self.0 - self.0 % 24)
    }

    pub fn start(self) -> NaiveDateTime {
        self.day().date().and_time(NaiveTime::MIN) + TimeDelta::hours((self.0 % 24).into())
    }
}

/// A day, with a time in it if the log gives one. Moments sort in order of time, with a date alone first in its day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Moment {
    pub hour: Hour,
    /// This is one more than `micros`, so that having no time takes no extra room.
    time: Option<NonZeroU64>,
}

impl Moment {
    pub const FIRST: Self = Self { hour: Hour::FIRST, time: None };
    pub const BYTES: usize = 12;

    #[inline]
    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        bytes[..4].copy_from_slice(&self.hour.0.to_le_bytes());
        bytes[4..].copy_from_slice(&self.time.map_or(0, NonZeroU64::get).to_le_bytes());
        bytes
    }

    #[inline]
    pub fn from_bytes([a, b, c, d, time @ ..]: [u8; Self::BYTES]) -> Self {
        Self { hour: Hour(u32::from_le_bytes([a, b, c, d])), time: NonZeroU64::new(u64::from_le_bytes(time)) }
    }

    pub fn date(day: Day) -> Self {
        Self { hour: Hour::first_of(day), time: None }
    }

    /// `seconds` are those that have passed since the hour's day began.
    #[inline]
    pub(super) fn timed(hour: Hour, seconds: i64, micros: Micros) -> Self {
        Self { hour, time: NonZeroU64::new(seconds.max(0) as u64 * MICROS_A_SECOND + u64::from(micros) + 1) }
    }

    #[inline]
    pub fn day(self) -> Day {
        self.hour.day()
    }

    /// The microseconds that have passed since the day began, or `None` for a date alone. They keep rising when the
    /// clocks go back, so they can exceed 24 hours.
    #[inline]
    pub fn micros(self) -> Option<u64> {
        self.time.map(|time| time.get() - 1)
    }
}

/// The instants at which a zone's days begin. They are cached because the zone's rules are slow to search.
#[derive(Debug, Clone, Default)]
pub struct DayStarts(FxHashMap<Hour, DayStart>);

#[derive(Debug, Clone, Copy)]
pub struct DayStart {
    /// In seconds since 1970.
    pub instant: i64,
    pub has_clock_change: bool,
}

impl DayStarts {
    #[inline]
    pub fn of(&mut self, hour: Hour, zone: Zone) -> Result<DayStart, BadTime> {
        if let Some(known) = self.0.get(&hour.midnight()) {
            return Ok(*known);
        }
        let midnight = i64::from(hour.day().number()) * DAY;
        let (instant, next) = (Clock::Of(zone).instant(midnight)?, Clock::Of(zone).instant(midnight + DAY)?);
        Ok(*self.0.entry(hour.midnight()).or_insert(DayStart { instant, has_clock_change: next - instant != DAY }))
    }
}
