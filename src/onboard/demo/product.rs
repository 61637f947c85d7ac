//! How the made-up users behave. Sign-ups grow and leap at a launch, weekends are quiet, and most people
//! drift away soon, while a few stay for good and a few come back.

use std::ops::Range;

use chrono::{Datelike, Weekday};
use fastrand::Rng;

use crate::compute::bits::set_bit;
use crate::model::calendar::{Day, Span};

pub const DAYS: u16 = 90;
const DAILY_GROWTH: f64 = 1.016;
const LAUNCH_DAY: usize = 52;

/// One shard's keys.
#[derive(Default)]
pub struct Bitmaps {
    pub active: Vec<Vec<u8>>,
    pub mobile: Vec<u8>,
    pub paying: Vec<u8>,
}

pub struct Product {
    /// How many users have signed up by the end of each day. Ids are given out in order.
    signed_up: Vec<u32>,
    /// How much of their usual habit people show on each day.
    appetite: Vec<f64>,
}

impl Product {
    pub fn new(history: Span, users: u32) -> Self {
        let mut random = Rng::with_seed(0);
        let appetite: Vec<_> = history.days().map(|day| weekly_rhythm(day) * (0.97 + 0.06 * random.f64())).collect();
        let sign_ups = appetite.iter().enumerate().map(|(day, appetite)| {
            let buzz = day.checked_sub(LAUNCH_DAY).map_or(0.0, |since| 2.2 * 0.62f64.powi(since as i32));
            DAILY_GROWTH.powi(day as i32) * appetite * (1.0 + buzz)
        });
        let total: f64 = sign_ups.clone().sum();
        let signed_up = sign_ups.scan(0.0, |so_far, today| {
            *so_far += today;
            Some((*so_far / total * f64::from(users)).round() as u32)
        });
        Self { signed_up: signed_up.collect(), appetite }
    }

    pub fn simulate(&self, users: Range<u32>) -> Bitmaps {
        let mut random = Rng::with_seed(users.start.into());
        let mut bitmaps = Bitmaps { active: vec![Vec::new(); self.appetite.len()], ..Bitmaps::default() };
        for (bit, user) in users.enumerate() {
            let joined = self.signed_up.partition_point(|signed_up| *signed_up <= user);
            let (mobile, paying) = (random.f64() < 0.58, random.f64() < 0.06);
            // The launch brought the curious, and the product keeps people better since.
            let patience = match joined.checked_sub(LAUNCH_DAY) {
                None => 1.6,
                Some(0..4) => 0.9,
                Some(_) => 2.3,
            };
            let patience = patience * if paying { 9.0 } else { 1.0 };
            // A Pareto tail: the longer someone has stayed, the less likely they are to leave.
            let lifetime = (patience * (random.f64().powf(-2.2) - 1.0)) as usize;
            let habit = 0.12 + 0.8 * random.f64() + if mobile { 0.1 } else { 0.0 };

            let left = joined + 1 + lifetime.min(DAYS.into());
            let back = left + random.usize(7..60);
            let second_stay = if random.f64() < 0.25 { back..back + random.usize(1..10) } else { 0..0 };
            for day in (joined..left).chain(second_stay).take_while(|day| *day < self.appetite.len()) {
                if day == joined || random.f64() < habit * self.appetite[day] {
                    set_bit(&mut bitmaps.active[day], bit);
                }
            }
            if mobile {
                set_bit(&mut bitmaps.mobile, bit);
            }
            if paying {
                set_bit(&mut bitmaps.paying, bit);
            }
        }
        bitmaps
    }
}

fn weekly_rhythm(day: Day) -> f64 {
    match day.date().weekday() {
        Weekday::Fri => 0.94,
        Weekday::Sat => 0.74,
        Weekday::Sun => 0.8,
        _ => 1.0,
    }
}
