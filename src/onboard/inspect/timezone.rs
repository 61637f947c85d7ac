//! What daily keys show of the time zone in which their writer dates them.
//!
//! A key's name has no zone, but three things depend on it: a day's key cannot exist before that day begins, it is
//! written to until that day ends, and a TTL of whole days ends at about the writer's midnight.

use std::ops::RangeInclusive;
use std::time::Duration;

use chrono::{DateTime, NaiveTime, Utc};
use itertools::Itertools;

use super::{Inventory, Names, Probe};
use crate::model::{DAY_SECONDS, Day, Input, Job, Kind, Result, Zone, counted, grouped};

const MINUTE: i64 = 60;
const HOUR: i64 = 3600;
/// The offsets that clocks have anywhere, in seconds east of UTC.
const OFFSETS: RangeInclusive<i64> = -12 * HOUR..=14 * HOUR;
/// How far from midnight a busy key's first or last write is.
const NEAR_MIDNIGHT: i64 = 5 * MINUTE;
const DAYS_OF_EXPIRIES: usize = 5;
const FEWEST_AGREEING_EXPIRIES: usize = 3;
/// How long yesterday's keys are watched for writes.
const WATCH: Duration = Duration::from_secs(2);
/// A product with this many users in a day has some in every hour.
const BUSY_USERS: u64 = 200;
const MOST_EXAMPLES: usize = 4;
/// The most used come first.
const EXAMPLE_ZONES: &str = "UTC America/Los_Angeles America/New_York America/Chicago America/Denver America/Sao_Paulo \
    Asia/Shanghai Asia/Kolkata Asia/Tokyo Europe/Berlin Europe/London Europe/Moscow Australia/Sydney Europe/Athens \
    Asia/Dubai Asia/Karachi Asia/Dhaka Asia/Jakarta Australia/Brisbane Pacific/Auckland America/Mexico_City \
    America/Bogota America/Halifax America/Anchorage Pacific/Honolulu Asia/Tehran Australia/Adelaide";

/// A reason to think that the job's zone is not the writer's.
#[derive(Debug)]
pub struct ZoneDoubt {
    /// False when a quiet product, or one whose keys are written in a nightly batch, would look the same.
    pub is_likely: bool,
    pub evidence: String,
    /// A sentence on where the writer's zone then lies.
    pub conclusion: String,
}

impl ZoneDoubt {
    /// `inventory` is of the activity up to tomorrow, and has just been taken. `now` may be an earlier instant.
    pub fn find(
        job: &Job,
        probe: &mut Probe,
        names: &Names,
        inventory: &Inventory,
        now: DateTime<Utc>,
    ) -> Result<Option<Self>> {
        let Some(days) = inventory.span() else { return Ok(None) };
        let real_now = Utc::now();
        let mut clues = Clues {
            zone: job.timezone,
            now,
            is_live: (real_now - now).num_seconds() < NEAR_MIDNIGHT,
            newest: days.last,
            daily_expiry: daily_expiry(job, inventory, real_now),
            yesterday: None,
        };
        if clues.is_newest_day_over() && !clues.offsets_on_newest_day().is_empty() {
            clues.yesterday = match Yesterday::watch(probe, names, &clues) {
                // A run does not need BITCOUNT, so it is no problem if the server refuses it.
                Err(error) if error.kind == Kind::Invalid => None,
                yesterday => Some(yesterday?),
            };
        }
        Ok(clues.doubt())
    }
}

/// The users of the newest day with keys, which has ended in the job's zone.
#[derive(Debug, Clone, Copy)]
struct Yesterday {
    users: u64,
    /// How many more it had a moment later.
    gained: u64,
    /// The users of the day before or of the same day a week before, whichever had fewer. It is 0 if neither has keys.
    usual_users: u64,
}

impl Yesterday {
    fn watch(probe: &mut Probe, names: &Names, clues: &Clues) -> Result<Self> {
        let mut users_on = |day: Day| -> Result<u64> {
            let keys = probe.keys(&names.of(Input::activity(day)).into_iter().map(|(_, name)| name).collect_vec())?;
            let bitmaps = keys.into_iter().flatten().filter(|key| !key.content.is_refused());
            bitmaps.map(|key| Ok(probe.counts(&key.name, key.len)?.iter().sum::<u64>())).sum()
        };
        let users = users_on(clues.newest)?;
        let earlier = [users_on(clues.newest - 1)?, users_on(clues.newest - 7)?];
        let mut gained = 0;
        if clues.is_live {
            std::thread::sleep(WATCH);
            gained = users_on(clues.newest)?.saturating_sub(users);
        }
        Ok(Self { users, gained, usual_users: earlier.into_iter().filter(|users| *users > 0).min().unwrap_or(0) })
    }

    fn is_short(self) -> bool {
        self.usual_users >= BUSY_USERS && 10 * self.users < 9 * self.usual_users
    }
}

/// When one day's keys expire, if those of the days around it expire at the same time of day.
#[derive(Debug, Clone, Copy)]
struct DailyExpiry {
    day: Day,
    epoch_seconds: i64,
}

fn daily_expiry(job: &Job, inventory: &Inventory, real_now: DateTime<Utc>) -> Option<DailyExpiry> {
    // These expiries say nothing of the zone: bitcohort's own TTLs count from an import, and those of hourly keys from
    // their hour.
    let is_hourly = job.source.key.iter().any(|template| template.patterns(job.since).len() > 1);
    if is_hourly || job.source.ttl_days.is_some() {
        return None;
    }
    let expiries = inventory.days.iter().rev().take(DAYS_OF_EXPIRIES).filter_map(|(&day, holding)| {
        let left = i64::try_from(holding.first_to_expire.as_ref()?.time_to_live?.as_secs()).ok()?;
        Some(DailyExpiry { day, epoch_seconds: real_now.timestamp().saturating_add(left) })
    });
    let expiries = expiries.collect_vec();
    let lifetime = |expiry: &DailyExpiry| expiry.epoch_seconds - utc_midnight(expiry.day);
    let is_typical = |one: &&DailyExpiry| {
        let agreeing = expiries.iter().filter(|other| (lifetime(other) - lifetime(one)).abs() <= NEAR_MIDNIGHT);
        agreeing.count() >= FEWEST_AGREEING_EXPIRIES
    };
    // Keys that a script has just given whole days to live all expire at the present time of day.
    let is_not_now = |expiry: &DailyExpiry| !is_near_whole_days(expiry.epoch_seconds - real_now.timestamp());
    expiries.iter().find(is_typical).copied().filter(is_not_now)
}

impl DailyExpiry {
    /// Whether it is `time_of_day` in `zone`. The clocks may change between a key's day and its expiry, and which of
    /// the two offsets counts depends on whether the writer uses EXPIRE or EXPIREAT.
    fn is_at(self, time_of_day: i64, zone: Zone) -> bool {
        [utc_midnight(self.day), self.epoch_seconds].into_iter().any(|instant| {
            is_near_whole_days(self.epoch_seconds + i64::from(zone.seconds_east_at(instant)) - time_of_day)
        })
    }
}

fn is_near_whole_days(seconds: i64) -> bool {
    (seconds + NEAR_MIDNIGHT).rem_euclid(DAY_SECONDS) <= 2 * NEAR_MIDNIGHT
}

fn utc_midnight(day: Day) -> i64 {
    day.date().and_time(NaiveTime::MIN).and_utc().timestamp()
}

struct Clues {
    /// The job's zone.
    zone: Zone,
    now: DateTime<Utc>,
    /// False when `now` is in the past. Keys for later days are then no evidence, since those days have really begun.
    is_live: bool,
    /// The newest day with keys.
    newest: Day,
    daily_expiry: Option<DailyExpiry>,
    yesterday: Option<Yesterday>,
}

impl Clues {
    fn is_newest_day_over(&self) -> bool {
        self.newest < Day::at(self.now, self.zone)
    }

    /// The offsets in which it is now the newest day that has keys.
    fn offsets_on_newest_day(&self) -> RangeInclusive<i64> {
        let start = utc_midnight(self.newest) - self.now.timestamp();
        start.max(*OFFSETS.start())..=(start + DAY_SECONDS - 1).min(*OFFSETS.end())
    }

    fn offset_of(&self, zone: Zone) -> i64 {
        zone.seconds_east_at(self.now.timestamp()).into()
    }

    fn doubt(&self) -> Option<ZoneDoubt> {
        let by_newest_day = self.doubt_by_newest_day();
        let Some(by_expiry) = self.doubt_by_expiry() else { return by_newest_day };
        let evidence = by_newest_day.into_iter().map(|doubt| doubt.evidence).chain([by_expiry.evidence]).join("; ");
        Some(ZoneDoubt { evidence, ..by_expiry })
    }

    fn doubt_by_newest_day(&self) -> Option<ZoneDoubt> {
        let Self { zone, newest, .. } = *self;
        let (today, offsets) = (Day::at(self.now, zone), self.offsets_on_newest_day());
        let (is_likely, evidence, unless) = if self.is_live && newest > today {
            let evidence = format!("there are keys for {newest}, which has not begun in {zone}");
            (true, evidence, "Unless keys are made ahead of time")
        } else if self.is_newest_day_over() && !offsets.is_empty() {
            let (is_likely, evidence) = self.signs_of_an_unfinished_day();
            let evidence = format!("it is {} in {zone} and {today} has no key yet{evidence}", self.time_of_day());
            (is_likely, evidence, "Unless nobody has come today, or keys are written a day at a time")
        } else {
            return None;
        };
        let conclusion = if offsets.is_empty() {
            "That day has not begun anywhere, so keys are made ahead of time or the writer's clock is wrong.".into()
        } else {
            let examples = example_zones().filter(|zone| offsets.contains(&self.offset_of(*zone)));
            let [west, east] = [*offsets.start(), *offsets.end()].map(spell_offset);
            format!("{unless}, the writer's zone is between {west} and {east}{}.", such_as(examples))
        };
        Some(ZoneDoubt { is_likely, evidence, conclusion })
    }

    fn time_of_day(&self) -> String {
        self.zone.local(self.now).format("%H:%M").to_string()
    }

    fn signs_of_an_unfinished_day(&self) -> (bool, String) {
        let newest = self.newest;
        match self.yesterday {
            Some(Yesterday { gained: gained @ 1.., .. }) => {
                (true, format!(", while {newest} gained {} as it was watched", counted(gained, "user")))
            }
            Some(yesterday) if yesterday.is_short() => {
                let [users, usual] = [yesterday.users, yesterday.usual_users].map(grouped);
                (true, format!(", while {newest} has only {users} users against {usual} on an earlier day"))
            }
            _ => (false, String::new()),
        }
    }

    fn doubt_by_expiry(&self) -> Option<ZoneDoubt> {
        // An expiry at noon is ignored. It is far more often due to a TTL such as 36 hours than to a writer on the
        // other side of the world.
        let expiry = self.daily_expiry.filter(|it| !it.is_at(0, self.zone) && !it.is_at(12 * HOUR, self.zone))?;
        let fits_newest_day = |zone: &Zone| match self.is_live {
            true => Day::at(self.now, *zone) == self.newest,
            false => Day::at(self.now, *zone) <= self.newest,
        };
        let zones = example_zones().filter(|zone| expiry.is_at(0, *zone)).filter(fits_newest_day).collect_vec();
        let offsets = zones.iter().map(|zone| self.offset_of(*zone)).sorted().dedup().map(spell_offset).join(" or ");
        let time = self.zone.local(DateTime::from_timestamp(expiry.epoch_seconds, 0)?).format("%H:%M");
        (!zones.is_empty()).then(|| ZoneDoubt {
            is_likely: true,
            evidence: format!("each day's keys expire at about {time} in {}, not at midnight", self.zone),
            conclusion: format!(
                "If their TTL is whole days from the writer's midnight, its zone is now at {offsets}{}.",
                such_as(zones.into_iter())
            ),
        })
    }
}

fn example_zones() -> impl Iterator<Item = Zone> {
    EXAMPLE_ZONES.split_whitespace().filter_map(|name| name.parse().ok())
}

fn such_as(zones: impl Iterator<Item = Zone>) -> String {
    let names = zones.take(MOST_EXAMPLES).join(", ");
    if names.is_empty() { names } else { format!(", such as {names}") }
}

fn spell_offset(seconds_east: i64) -> String {
    let (sign, minutes) = (if seconds_east < 0 { '-' } else { '+' }, seconds_east.abs() / MINUTE);
    format!("UTC{sign}{:02}:{:02}", minutes / 60, minutes % 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clues(zone: &str, now: &str, newest: &str, expires: Option<&str>) -> Clues {
        let instant = |text: &str| format!("2025-{text}:00Z").parse::<DateTime<Utc>>().unwrap();
        let newest = format!("2025-{newest}").parse().unwrap();
        let daily_expiry = expires.map(|at| DailyExpiry { day: newest, epoch_seconds: instant(at).timestamp() });
        Clues { zone: zone.parse().unwrap(), now: instant(now), is_live: true, newest, daily_expiry, yesterday: None }
    }

    #[test]
    fn the_newest_day_and_the_time_of_expiry_bound_the_zone() {
        const PACIFIC: &str = "America/Los_Angeles";
        for (zone, now, newest, expires, expected) in [
            ("UTC", "02-03T02:30", "02-03", None, None),
            ("UTC", "02-03T02:30", "02-02", None, Some("between UTC-12:00 and UTC-02:30, such as America/Los_Angeles")),
            ("UTC", "02-03T13:00", "02-02", None, None),
            ("UTC", "02-03T17:00", "02-04", None, Some("between UTC+07:00 and UTC+14:00, such as Asia/Shanghai")),
            ("UTC", "02-03T05:00", "02-04", None, Some("has not begun anywhere")),
            (PACIFIC, "02-03T02:30", "02-02", None, None),
            (PACIFIC, "02-03T02:30", "02-03", None, Some("between UTC-02:30 and UTC+14:00, such as UTC")),
            ("UTC", "02-03T15:00", "02-03", Some("02-10T08:01"), Some("at UTC-08:00, such as America/Los_Angeles.")),
            ("UTC", "02-03T02:30", "02-02", Some("02-10T07:58"), Some("at UTC-08:00, such as America/Los_Angeles.")),
            ("UTC", "02-03T09:00", "02-03", Some("02-10T18:30"), Some("at UTC+05:30, such as Asia/Kolkata.")),
            // It is still the day before in Los Angeles, so the time of expiry has another cause.
            ("UTC", "02-03T02:30", "02-03", Some("02-10T08:00"), None),
            ("UTC", "02-03T15:00", "02-03", Some("02-10T00:02"), None),
            ("UTC", "02-03T15:00", "02-03", Some("02-10T12:00"), None),
            ("UTC", "02-03T15:00", "02-03", Some("02-10T08:17"), None),
            // The clocks change before these keys expire.
            (PACIFIC, "02-03T15:00", "02-03", Some("05-04T08:00"), None),
            (PACIFIC, "02-03T15:00", "02-03", Some("05-04T07:00"), None),
        ] {
            match (clues(zone, now, newest, expires).doubt(), expected) {
                (Some(doubt), Some(words)) => assert!(doubt.conclusion.contains(words), "{doubt:?}"),
                (doubt, _) => assert!(doubt.is_none() && expected.is_none(), "{zone} {now} {expires:?}: {doubt:?}"),
            }
        }
    }

    #[test]
    fn a_missing_today_is_a_likely_sign_only_if_yesterday_looks_unfinished() {
        for (users, gained, usual_users, is_likely) in
            [(1000, 0, 1000, false), (1000, 3, 1000, true), (730, 0, 1000, true), (7, 0, 10, false), (730, 0, 0, false)]
        {
            let yesterday = Some(Yesterday { users, gained, usual_users });
            let doubt = Clues { yesterday, ..clues("UTC", "02-03T02:30", "02-02", None) }.doubt().unwrap();
            assert_eq!(doubt.is_likely, is_likely, "{doubt:?}");
        }
    }
}
