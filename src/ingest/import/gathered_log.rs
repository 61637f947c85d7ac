//! A log that has been read to its end and turned into bitmaps. Nothing of the job has been written yet.

use std::collections::BTreeMap;

use roaring::RoaringBitmap;

use super::gather::{Gathered, Gathering};
use super::intake::Intake;
use super::log::Totals;
use super::routes::Routes;
use super::spool::Spool;
use super::tags::{Crowded, Keep};
use crate::model::{Day, Result, Span};
use crate::results::ForgottenIds;

pub struct GatheredLog {
    /// A log that outgrows memory is in several parts, numbered from 0. Each part lists its own ids.
    pub parts: Spool<usize, Gathered>,
    /// This has the days with rows, each with at least as many users as it has. A user may be in several parts.
    pub most_users: BTreeMap<Day, u64>,
    /// These are the days that the log speaks for, with or without rows.
    pub span: Option<Span>,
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
    pub fn read(intake: &Intake, routes: &Routes, forgotten: ForgottenIds, most_bytes: usize) -> Result<Self> {
        let (mut log, mut gathering) = (Self::empty(), Gathering::default());
        let grain = routes.grain(&routes.of_activity());
        let keep = Keep { grain: &|origin, value| routes.keep(origin, value), limit: routes.limit() };
        let (totals, crowded) = intake.read(routes.numbering()?, keep, &forgotten, |events| {
            if gathering.bytes_held() > most_bytes {
                log.add(std::mem::take(&mut gathering).finish());
                log.parts.spill()?;
            }
            gathering.add(events, grain);
            Ok(())
        })?;
        log.add(gathering.finish());
        // The last part would otherwise stay in memory while each of the others is read back.
        if log.is_in_parts() {
            log.parts.spill()?;
        }
        Ok(Self { span: totals.span, crowded, totals, forgotten, ..log })
    }

    pub fn of_one_part(part: Gathered, span: Span, totals: Totals) -> Self {
        let mut log = Self { span: Some(span), totals, ..Self::empty() };
        log.add(part);
        log
    }

    pub fn is_in_parts(&self) -> bool {
        self.part_count > 1
    }

    /// Whether no user has two rows, as in a table of users. Rows in different parts are not compared.
    pub fn has_each_user_once(&self) -> bool {
        !self.has_repeat && self.most_users.values().sum::<u64>() == self.totals.events
    }

    fn empty() -> Self {
        let (parts, most_users, crowded, totals, forgotten) = Default::default();
        Self { parts, most_users, span: None, crowded, totals, forgotten, has_repeat: false, part_count: 0 }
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
        self.part_count += 1;
    }
}
