//! How the made-up users behave. Sign-ups grow and leap at a launch, weekends are quiet, and most people
//! drift away soon, while a few stay for good and a few come back. Some of them shop, and one day an app breaks.
//!
//! Inviting three friends in the first week keeps some users for longer. Searching does nothing of the kind, but those
//! who come often also search more, so it is the decoy for `drivers`.

use std::ops::Range;

use chrono::{Datelike, Weekday};
use fastrand::Rng;

use crate::compute::set_bit;
use crate::model::{Day, Span};

pub const DAYS: u16 = 90;
const DAILY_GROWTH: f64 = 1.016;
const LAUNCH_DAY: usize = 52;
/// The day on which the Android app would not start in Brazil.
pub const INCIDENT_DAY: usize = 85;

const FIRST_WEEK: usize = 7;
/// Of the users who send this many invitations in their first week, this share stay a month or more because of them.
const FRIENDS_THAT_KEEP: u32 = 3;
const KEPT_BY_FRIENDS: f64 = 0.2;

/// The countries, each with its share of the users.
pub const COUNTRIES: [(&str, f64); 6] =
    [("BR", 0.26), ("US", 0.3), ("IN", 0.16), ("DE", 0.13), ("GB", 0.09), ("JP", 0.06)];
/// The prices in each of those countries, as a percentage of the list price.
pub const PRICE_LEVELS: [i64; COUNTRIES.len()] = [50, 100, 30, 100, 90, 120];
pub const PLATFORMS: [&str; 3] = ["android", "ios", "web"];
/// An experiment's groups, each with the share of its carts that are paid for.
pub const CHECKOUTS: [(&str, f64); 2] = [("control", 0.30), ("one_page", 0.34)];
const BRAZIL: usize = 0;
const ANDROID: usize = 0;
const WEB: usize = 2;

/// One shard's keys.
#[derive(Default)]
pub struct ShardKeys {
    pub active: Vec<Vec<u8>>,
    pub cart: Vec<Vec<u8>>,
    pub purchase: Vec<Vec<u8>>,
    pub invite: Vec<Vec<u8>>,
    pub search: Vec<Vec<u8>>,
    pub country: [Vec<u8>; COUNTRIES.len()],
    pub platform: [Vec<u8>; PLATFORMS.len()],
    pub checkout: [Vec<u8>; CHECKOUTS.len()],
    pub paying: Vec<u8>,
}

impl ShardKeys {
    /// The bitmaps of each event, by day.
    pub fn events(&self) -> [(&'static str, &[Vec<u8>]); 4] {
        [("cart", &self.cart), ("purchase", &self.purchase), ("invite", &self.invite), ("search", &self.search)]
    }
}

/// How many invitations a user sends on a day on which they send any. It needs no state, so the day's rows can be made
/// later from its bitmaps.
pub fn invitations(user: u32, day: usize) -> u32 {
    Rng::with_seed(u64::from(user) * u64::from(DAYS) + day as u64).u32(1..=4)
}

pub struct Product {
    /// How many users have signed up by the end of each day. Ids are given out in order.
    signed_up: Vec<u32>,
    /// For each day, a factor on every user's chance of being active.
    appetite: Vec<f64>,
}

impl Product {
    pub fn new(history: Span, users: u32) -> Self {
        let mut random = Rng::with_seed(0);
        let appetite: Vec<_> = history.days().map(|day| weekly_rhythm(day) * (0.99 + 0.02 * random.f64())).collect();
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

    pub fn simulate(&self, users: Range<u32>) -> ShardKeys {
        let mut random = Rng::with_seed(users.start.into());
        let days = || vec![Vec::new(); self.appetite.len()];
        let mut bitmaps = ShardKeys {
            active: days(),
            cart: days(),
            purchase: days(),
            invite: days(),
            search: days(),
            ..ShardKeys::default()
        };
        for (bit, user) in users.enumerate() {
            let joined = self.signed_up.partition_point(|signed_up| *signed_up <= user);
            let country = pick(&mut random, COUNTRIES.map(|(_, share)| share));
            let platform = pick(&mut random, if country == BRAZIL { [0.7, 0.1, 0.2] } else { [0.3, 0.3, 0.4] });
            let (checkout, paying) = (random.usize(..CHECKOUTS.len()), random.f64() < 0.06);
            // Users who came in the first days of the launch leave sooner, and those who came after it stay longer.
            let patience = match joined.checked_sub(LAUNCH_DAY) {
                None => 1.6,
                Some(0..4) => 0.9,
                Some(_) => 2.3,
            };
            let patience = patience * if paying { 9.0 } else { 1.0 };
            // Lifetimes follow a Pareto distribution, so the longer someone has stayed, the less likely they are to
            // leave.
            let lifetime = (patience * (random.f64().powf(-2.2) - 1.0)) as usize;
            let habit = 0.12 + 0.8 * random.f64() + if platform == WEB { 0.0 } else { 0.1 };

            let user = User { id: user, bit, joined, country, platform, checkout, paying, habit };

            let (mut left, second_week) = (joined + 1 + lifetime.min(DAYS.into()), joined + FIRST_WEEK);
            let invited = self.stay(&user, joined..left.min(second_week), &mut random, &mut bitmaps);
            if invited >= FRIENDS_THAT_KEEP && random.f64() < KEPT_BY_FRIENDS {
                left = left.max(joined + random.usize(30..90));
            }
            self.stay(&user, second_week..left, &mut random, &mut bitmaps);
            if random.f64() < 0.25 {
                let back = left + random.usize(7..60);
                self.stay(&user, back..back + random.usize(1..10), &mut random, &mut bitmaps);
            }
            set_bit(&mut bitmaps.country[country], bit);
            set_bit(&mut bitmaps.platform[platform], bit);
            set_bit(&mut bitmaps.checkout[checkout], bit);
            if paying {
                set_bit(&mut bitmaps.paying, bit);
            }
        }
        bitmaps
    }

    /// Has a user come on some of `days`, and returns how many invitations they sent.
    fn stay(&self, user: &User, days: Range<usize>, random: &mut Rng, bitmaps: &mut ShardKeys) -> u32 {
        let mut invited = 0;
        for day in days.take_while(|day| *day < self.appetite.len()) {
            let is_broken = (day, user.country, user.platform) == (INCIDENT_DAY, BRAZIL, ANDROID);
            let chance = user.habit * self.appetite[day] * if is_broken { 0.05 } else { 1.0 };
            if day != user.joined && random.f64() >= chance {
                continue;
            }
            set_bit(&mut bitmaps.active[day], user.bit);
            // Paying users shop more once their free week is over.
            let reluctance = random.f64() / if user.paying && day >= user.joined + FIRST_WEEK { 0.4 } else { 0.15 };
            if reluctance < 1.0 {
                set_bit(&mut bitmaps.cart[day], user.bit);
            }
            if reluctance < CHECKOUTS[user.checkout].1 {
                set_bit(&mut bitmaps.purchase[day], user.bit);
            }
            if random.f64() < 0.3 {
                set_bit(&mut bitmaps.search[day], user.bit);
            }
            if random.f64() < 0.08 {
                set_bit(&mut bitmaps.invite[day], user.bit);
                invited += invitations(user.id, day);
            }
        }
        invited
    }
}

struct User {
    id: u32,
    bit: usize,
    joined: usize,
    country: usize,
    platform: usize,
    checkout: usize,
    paying: bool,
    /// The chance of coming on a day, for as long as they stay.
    habit: f64,
}

/// Picks an index at random, with the probabilities in `shares`, which add up to 1.
fn pick<const N: usize>(random: &mut Rng, shares: [f64; N]) -> usize {
    let mut left = random.f64();
    let is_reached = |share: &f64| {
        left -= share;
        left < 0.0
    };
    shares.iter().position(is_reached).unwrap_or(N - 1)
}

fn weekly_rhythm(day: Day) -> f64 {
    match day.date().weekday() {
        Weekday::Fri => 0.94,
        Weekday::Sat => 0.74,
        Weekday::Sun => 0.8,
        _ => 1.0,
    }
}
