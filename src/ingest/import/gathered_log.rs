//! A log that has been read to its end and turned into bitmaps. Nothing of the job has been written yet.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use roaring::RoaringBitmap;

use super::digests::Digests;
use super::gather::{Gathered, Gathering};
use super::intake::{Intake, Selection, Taken};
use super::log::Totals;
use super::log_days::{Bounds, LogDays};
use super::missing_days::missing_days;
use super::routes::Routes;
use super::rows::Rows;
use super::spool::Spool;
use super::tags::{Crowded, Keep, Tag};
use crate::model::{Day, Job, Missing, Result};
use crate::results::ForgottenIds;

pub struct GatheredLog {
    /// A log that outgrows memory is in several parts, numbered from 0. Each part lists its own ids.
    pub parts: Spool<usize, Gathered>,
    /// What the bitmaps cannot keep, in the same parts.
    pub rows: Rows,
    /// The events and values that the rows name by number.
    pub tags: Arc<Vec<Tag>>,
    pub digests: Digests,
    /// This has the days with rows, each with at least as many users as it has. A user may be in several parts.
    pub most_users: BTreeMap<Day, u64>,
    /// This is `None` for an empty log, and for a table of users alone.
    pub days: Option<LogDays>,
    pub crowded: Crowded,
    pub totals: Totals,
    /// The rows of these users have been left out.
    pub forgotten: ForgottenIds,
    /// Whether some user has rows on two days, or in two hours of hourly keys.
    has_repeat: bool,
    part_count: usize,
}

impl GatheredLog {
    /// Each part takes about `most_bytes` of memory.
    pub fn read(
        intake: &Intake,
        routes: &Routes,
        bounds: Bounds,
        forgotten: ForgottenIds,
        most_bytes: usize,
    ) -> Result<Self> {
        let (mut log, mut gathering) = (Self::empty(Rows::new(routes.layout, most_bytes)), Gathering::default());
        let grain = routes.grain(&routes.of_activity());
        let selection = Selection {
            numbering: routes.numbering()?,
            keep: Keep {
                grain: &|origin, value| routes.keep(origin, value),
                rows_of: &|_| true,
                limit: routes.limit(),
                ignored: &[],
            },
            forgotten: &forgotten,
            days: bounds.span(),
            needs_digests: routes.writes_history(),
        };
        let Taken { totals, crowded, tags, digests } = intake.read(selection, |events| {
            if gathering.bytes_held() > most_bytes {
                log.add(std::mem::take(&mut gathering).finish());
                log.parts.spill()?;
            }
            log.rows.add(events, &gathering.add(events, grain))
        })?;
        log.add(gathering.finish());
        // The last part would otherwise stay in memory while each of the others is read back.
        if log.is_in_parts() {
            log.parts.spill()?;
            log.rows.spill()?;
        }
        Ok(Self { days: bounds.days_of(&totals, routes.today), crowded, totals, tags, digests, forgotten, ..log })
    }

    pub fn of_one_part(part: Gathered, rows: Rows, days: LogDays, taken: Taken) -> Self {
        let mut log = Self { days: Some(days), totals: taken.totals, tags: taken.tags, ..Self::empty(rows) };
        log.add(part);
        log
    }

    /// The days that the log spans and yet does not speak for, since they should have had rows.
    pub fn missing_days(&self, job: &Job) -> BTreeSet<Day> {
        let (Some(days), Missing::Unknown) = (self.days, job.source.missing_day) else { return BTreeSet::new() };
        // The rows that a filter has left out show just as well which days the log has, and how busy it is.
        let mut users = self.most_users.clone();
        for (day, bits) in &self.totals.filtered_users {
            let users = users.entry(*day).or_default();
            *users = u64::from(bits.count_ones()).max(*users);
        }
        missing_days(&users).into_iter().filter(|day| days.span.contains(*day)).collect()
    }

    pub fn is_in_parts(&self) -> bool {
        self.part_count > 1
    }

    /// Whether no user has two rows, as in a table of users. Rows in different parts are not compared.
    pub fn has_each_user_once(&self) -> bool {
        !self.has_repeat && self.most_users.values().sum::<u64>() == self.totals.events
    }

    fn empty(rows: Rows) -> Self {
        let (parts, tags, digests, most_users, days, crowded, totals, forgotten) = Default::default();
        let (has_repeat, part_count) = (false, 0);
        Self { parts, rows, tags, digests, most_users, days, crowded, totals, forgotten, has_repeat, part_count }
    }

    fn add(&mut self, part: Gathered) {
        for ((hour, _), bitmap) in &part.activity {
            *self.most_users.entry(hour.day()).or_default() += bitmap.count();
        }
        // A log of activity soon shows a repeat, which ends the search.
        let mut seen = BTreeMap::<u64, RoaringBitmap>::new();
        self.has_repeat = self.has_repeat
            || part.activity.iter().any(|((_, shard), bitmap)| {
                let seen = seen.entry(*shard).or_default();
                bitmap.ones().any(|bit| !seen.insert(bit))
            });
        self.parts.add(self.part_count, part);
        self.rows.end_part();
        self.part_count += 1;
    }
}
