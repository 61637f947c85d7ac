//! Random sets, each with its text and its users as plain sets give them.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use chrono::{NaiveDate, TimeDelta};
use fastrand::Rng;

use super::{LAST_DAY, Shop, USERS};
use crate::oracle::{Segment, Users};
use crate::support::{Activity, day, days};

const NAMES: [&str; 10] =
    ["active", "active", "new", "seen", "signup", "ios", "paid", "country=DE", "country=BR,\"São Tomé\"", "plan=pro"];

pub enum Set {
    Name(&'static str),
    Pair(Box<Set>, &'static str, Box<Set>),
    /// The first and last offset, the last being `None` for "on or after", and the least number of days.
    Over(Box<Set>, i64, Option<i64>, usize),
}

impl Set {
    /// It reads no later day than its date unless it `looks_ahead`.
    pub fn random(random: &mut Rng, depth: u32, looks_ahead: bool) -> Self {
        let mut part = || Box::new(Self::random(&mut random.fork(), depth - 1, looks_ahead));
        match (depth, depth.checked_sub(1).map(|_| (part(), part()))) {
            (_, None) => Self::Name(NAMES[random.usize(..NAMES.len())]),
            (_, Some((a, b))) if random.bool() => Self::Pair(a, ["and", "or", "and not"][random.usize(..3)], b),
            (_, Some((set, _))) => {
                let (last, length) = (random.i64(-2..=if looks_ahead { 3 } else { 0 }), random.i64(0..6));
                let is_open = looks_ahead && depth == 1 && random.u8(..6) == 0;
                let least = if random.bool() { 1 } else { random.usize(1..=length as usize + 2) };
                Self::Over(set, last - length, (!is_open).then_some(last), least)
            }
        }
    }

    /// Whether it names something that users do, outside any `not`.
    fn has_activity(&self) -> bool {
        match self {
            Self::Name(name) => ["active", "new", "signup"].contains(name),
            Self::Pair(a, "and not", _) | Self::Over(a, ..) => a.has_activity(),
            Self::Pair(a, _, b) => a.has_activity() || b.has_activity(),
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Name(name) => (*name).into(),
            Self::Pair(a, operator, b) => format!("({}) {operator} ({})", a.text(), b.text()),
            Self::Over(set, first, last, least) => {
                format!("({})[{first}..{}] >= {least}", set.text(), last.map_or(String::new(), |it| it.to_string()))
            }
        }
    }
}

/// A bit for each of the shop's few users.
pub type Mask = u128;
pub const EVERYONE: Mask = (1 << USERS) - 1;

pub fn members(mask: Mask) -> impl Iterator<Item = u64> {
    (0..USERS).filter(move |user| mask >> user & 1 == 1)
}

pub type Filter<'a> = &'a dyn Fn(NaiveDate) -> Mask;

/// Works sets out, and notes whether that read a known day, an unknown one, or one that has not closed.
pub struct Reader<'a> {
    shop: &'a Shop,
    names: RefCell<HashMap<(String, NaiveDate), Mask>>,
    pub known: Cell<bool>,
    pub unknown: Cell<bool>,
    pub unclosed: Cell<bool>,
}

impl<'a> Reader<'a> {
    pub fn new(shop: &'a Shop) -> Self {
        Self { shop, names: RefCell::default(), known: false.into(), unknown: false.into(), unclosed: false.into() }
    }

    pub fn users(&self, set: &Set, date: NaiveDate) -> Mask {
        self.picked(set, date, None)
    }

    /// The users of a subject whom a filter picks.
    pub fn picked(&self, set: &Set, date: NaiveDate, filter: Option<Filter>) -> Mask {
        if let Some(filter) = filter.filter(|_| !set.has_activity()) {
            return self.users(set, date) & filter(date);
        }
        match set {
            Set::Name(name) => self.name(name, date) & filter.map_or(EVERYONE, |filter| filter(date)),
            Set::Pair(a, operator, b) => {
                let filters = match *operator {
                    "or" => [filter; 2],
                    _ if a.has_activity() => [filter, None],
                    _ => [None, filter],
                };
                let (a, b) = (self.picked(a, date, filters[0]), self.picked(b, date, filters[1]));
                match *operator {
                    "and" => a & b,
                    "or" => a | b,
                    _ => a & !b,
                }
            }
            Set::Over(set, first, last, least) => {
                let (first, last) = (date + TimeDelta::days(*first), last.map(|last| date + TimeDelta::days(last)));
                let daily: Vec<_> =
                    days(first, last.unwrap_or(day(LAST_DAY))).map(|it| self.picked(set, it, filter)).collect();
                if daily.is_empty() {
                    self.picked(set, first, filter);
                }
                // Those who were in it at least so many times.
                let mut times = [vec![EVERYONE], vec![0; *least]].concat();
                for users in daily {
                    (1..times.len()).rev().for_each(|at| times[at] |= times[at - 1] & users);
                }
                times[*least]
            }
        }
    }

    pub fn name(&self, name: &str, date: NaiveDate) -> Mask {
        if name != "paid" && !name.starts_with("country") {
            if self.shop.world.activity.contains_key(&date) { &self.known } else { &self.unknown }.set(true);
            self.unclosed.set(self.unclosed.get() || date > day(LAST_DAY));
        }
        let mask = || self.plain_set(name, date).iter().map(|user| 1 << user).sum();
        *self.names.borrow_mut().entry((name.into(), date)).or_insert_with(mask)
    }

    fn plain_set(&self, name: &str, date: NaiveDate) -> Users {
        let Shop { world, countries, plans } = self.shop;
        let seen_by = |last| world.activity.range(..=last).flat_map(|(_, users)| users).copied().collect::<Users>();
        let daily = |days: &Activity| world.activity.get(&date).and(days.get(&date)).cloned().unwrap_or_default();
        let users = match (name.split_once('='), world.segments.get(name)) {
            (Some(("country", values)), _) => {
                values.split(',').flat_map(|it| countries[it.trim_matches('"')].clone()).collect()
            }
            (Some((_, plan)), _) => daily(&plans[plan]),
            (_, Some(Segment::Undated(users))) => users.clone(),
            (_, Some(Segment::Dated(days))) => daily(days),
            _ if name == "active" => daily(&world.activity),
            _ if name == "new" => &daily(&world.activity) - &seen_by(date - TimeDelta::days(1)),
            _ if name == "seen" => seen_by(date),
            _ => daily(&world.cohorts[name]),
        };
        &users - &world.exclude
    }
}
