//! Learns from a layout's keys what their names do not say: the first day, the shards, the TTL and the first bit.

use chrono::{DateTime, SecondsFormat, Utc, Weekday};

use super::existing::Existing;
use super::layout::{Kind, Layout};
use super::search::Search;
use super::text::Text;
use crate::compute::set_bits;
use crate::model::{A_DAY, Calendars, Day, Error, Family, Job, Result, Shards, Span, Unit, Zone, counted, list_days};
use crate::onboard::inspect::{CalendarSample, FirstBit, Inventory, Names, Probe, ZoneDoubt, in_seconds_by_mistake};
use crate::run::reach::lifetime_days;

/// If a day or two lie this far before all the others, they are taken to come from a wrong clock or a test.
const STRAY_GAP_DAYS: i32 = 60;
const MOST_STRAY_DAYS: usize = 2;
/// A sample may miss the oldest keys, so this many days before its oldest day are searched too.
const DAYS_BEFORE_SAMPLE: i32 = 400;

pub struct Study {
    /// The job as far as it is known, with the default metrics.
    pub job: Job,
    /// The lines of `[source]` that follow `key`.
    pub source: Text,
    pub existing: Option<Existing>,
    pub lifetime_days: Option<i64>,
    pub summary: String,
    pub doubts: Vec<String>,
}

impl Study {
    /// Studies the likeliest of the layouts that were found.
    pub fn of(search: &Search, probe: &mut Probe, timezone: Zone, now: DateTime<Utc>) -> Result<Self> {
        let layout = &search.found[0];
        let mut study = Self::from_names(layout, timezone)?;
        probe.encoding = layout.encoding;
        match study.job.source.calendars {
            Some(calendars) => study.calendars(probe, calendars, Day::at(now, timezone))?,
            None => study.days(probe, search.is_sampled, now)?,
        }
        Ok(study)
    }

    fn from_names(layout: &Layout, timezone: Zone) -> Result<Self> {
        let mut text = Text::default();
        text.string("name", "draft");
        text.value("since", without_strays(layout));
        text.string("timezone", timezone.name());
        text.value("source.key", layout.key_value());
        if layout.kind == Kind::Calendars {
            text.value("source.first_bit", 0);
        }
        let job = Job::parse(text.as_str(), "".as_ref()).map_err(|error| {
            Error::invalid(format!("no job can read the likeliest keys ({error}). Choose others with --match"))
        })?;
        let mut doubts = layout.doubts.clone();
        if job.since > layout.span().first {
            doubts.push(format!("Keys from {} lie long before the rest, and are left out.", layout.span().first));
        }
        Ok(Self {
            job,
            source: Text::default(),
            existing: None,
            lifetime_days: None,
            summary: layout.summary(),
            doubts,
        })
    }

    fn days(&mut self, probe: &mut Probe, is_sampled: bool, now: DateTime<Utc>) -> Result<()> {
        let (job, today) = (&self.job, Day::at(now, self.job.timezone));
        let first = (job.since - if is_sampled { DAYS_BEFORE_SAMPLE } else { 0 }).max(Day::MIN);
        let span = Span::new(first, (today + 1).max(job.since));
        let names = Names::scan(job, probe, &[(Family::Activity, span)])?;
        let inventory = Inventory::take(probe, &names, Family::Activity, span)?;
        let days =
            inventory.span().ok_or_else(|| Error::failed("the keys went away while they were being looked at"))?;
        self.summary = format!("{}, {days}", counted(inventory.keys(), "key"));
        let zone_doubt = ZoneDoubt::find(job, probe, &names, &inventory, now)?;
        let since = first_lasting_day(&inventory).unwrap_or(days.first);
        self.existing = Existing::find(since, job, probe, &names, &inventory)?;
        self.job.since = since;
        if let Some(ZoneDoubt { evidence, conclusion, .. }) = zone_doubt {
            self.doubts.push(format!(
                "timezone = \"{}\" may be wrong: {evidence}. {conclusion} Give the writer's zone with --timezone.",
                self.job.timezone
            ));
        }
        if let Some(Existing::BelowPlace { shard, bit }) = self.existing {
            let id = if shard == 0 { bit.to_string() } else { format!("{shard} * shard_size + {bit}") };
            self.doubts.push(format!(
                "Ids count up, but the keys do not show how many a shard holds. Under [source], set shard_size, and \
                 existing_below to {id}, or users from before {since} count as new."
            ));
        }
        self.note_shards(&inventory);
        self.note_lifetime(&inventory, now);
        self.note_faults(&inventory, days.last, today);
        Ok(())
    }

    fn note_shards(&mut self, inventory: &Inventory) {
        if self.job.source.shards == Shards::Unsharded {
            return;
        }
        let found =
            format!("{} found, the highest {}", counted(inventory.widths.len(), "shard"), inventory.highest_shard);
        self.source.comment(&format!("{found}. Each run looks for them with SCAN, so new ones count too."));
        if inventory.highest_shard < 2 * inventory.widths.len() as u64 {
            self.source.comment("If there will never be more, saying so saves that SCAN:");
            self.source.line(format_args!("# shards = {}", inventory.highest_shard + 1));
        }
        if let Some(Existing::Below { shard_size: Some(size), .. }) = self.existing {
            self.source
                .comment("Ids fill one shard after another, and the full ones end here. See that the writer agrees.");
            self.source.value("shard_size", size);
        } else {
            self.source.comment("To write or look up users, add shard_size = N, or shard_by = \"modulo\" with shards.");
        }
    }

    fn note_lifetime(&mut self, inventory: &Inventory, now: DateTime<Utc>) {
        let Some((day, key)) = inventory.newest_expiring(Day::at(now, self.job.timezone)) else { return };
        let lifetime = lifetime_days(&self.job, day, now, key.time_to_live.unwrap_or_default());
        if let Some(mistake) = in_seconds_by_mistake(key) {
            self.doubts.push(format!("{mistake}."));
        } else if lifetime < 2 {
            self.doubts.push("Keys expire before a run can read their day whole. Give them a longer TTL.".into());
        } else {
            self.lifetime_days = Some(lifetime);
        }
    }

    fn note_faults(&mut self, inventory: &Inventory, newest: Day, today: Day) {
        let closed = Span::new(self.job.since, newest.min(today - 1));
        let missing: Vec<_> = closed.days().filter(|day| !inventory.days.contains_key(day)).collect();
        if closed.len() == 0 {
            self.doubts.push(format!("No day has closed yet. The first figures come when {} has.", closed.first));
        } else if !missing.is_empty() {
            self.doubts.push(format!(
                "There are no keys for {}, so the first run will publish the rest and exit 3. If nobody was active \
                 then, set missing_day = \"zero\" under [source].",
                list_days(missing)
            ));
        }
        if newest < today - 1 {
            let noon = (newest + 1).date().and_hms_opt(12, 0, 0);
            let noon = noon.and_then(|noon| self.job.timezone.instant(noon)).map(|it| self.job.timezone.local(it));
            self.doubts.push(format!(
                "The keys end on {newest}, so a run will find later days missing and exit 3. To stop there, give it \
                 --now {}.",
                noon.map_or_else(String::new, |noon| noon.to_rfc3339_opts(SecondsFormat::Secs, true))
            ));
        }
        if inventory.refused.count > 0 {
            self.doubts.push(format!("A run will stop at keys that are not bitmaps: {}.", inventory.refused));
        }
    }

    fn calendars(&mut self, probe: &mut Probe, calendars: Calendars, today: Day) -> Result<()> {
        let days = Span::new((self.job.since - DAYS_BEFORE_SAMPLE).max(Day::MIN), today.max(self.job.since));
        let sample = CalendarSample::take(&self.job, calendars, probe, days)?;
        let evidence = sample.evidence(today);
        let first_bit = evidence.best_guess();
        self.source.comment(&format!("The bit of a calendar's first day. {}.", evidence.facts()));
        self.source.value("first_bit", first_bit);
        if !matches!(evidence.verdict(), FirstBit::Proved(_)) {
            self.doubts.push(format!(
                "first_bit = {first_bit} is a guess, and a wrong one moves every figure by a day. See whether the \
                 writer's SETBIT subtracts 1 from the day."
            ));
        }
        if sample.has_text_users {
            self.source.comment("Users are not integers.");
            self.source.string("ids", "mapped");
        }
        if let Some(oldest) = sample.periods.iter().find(|period| period.keys > 0) {
            let first_bits = oldest.sample.iter().filter_map(|key| set_bits(&key.head).next());
            let offset = first_bits.min().unwrap_or(0).saturating_sub(first_bit.into());
            let first = (oldest.span.first + offset as i32).min(oldest.span.last);
            // Calendars outside the sample may start a little earlier.
            let is_exact = oldest.sample.len() as u64 == oldest.keys;
            self.job.since = if is_exact { first } else { Unit::Month.period_of(first, Weekday::Mon).first };
        }
        let keys: u64 = sample.periods.iter().map(|period| period.keys).sum();
        self.summary = format!("{}, from {}", counted(keys, "per-user calendar"), self.job.since);
        Ok(())
    }
}

fn without_strays(layout: &Layout) -> Day {
    let days = Vec::from_iter(layout.days());
    let gap = if layout.kind == Kind::Calendars { 366 + STRAY_GAP_DAYS } else { STRAY_GAP_DAYS };
    let mut early_gaps = days.windows(2).take(MOST_STRAY_DAYS).filter(|pair| pair[1] - pair[0] > gap);
    early_gaps.next_back().map_or(layout.span().first, |pair| pair[1])
}

/// Returns the first day whose keys will live for at least another day. An older day may have lost some keys already,
/// and would be published too low.
fn first_lasting_day(inventory: &Inventory) -> Option<Day> {
    let mut time_left =
        inventory.days.iter().map(|(day, it)| (*day, it.first_to_expire.as_ref().and_then(|key| key.time_to_live)));
    time_left.find(|(_, left)| left.is_none_or(|left| left > A_DAY)).map(|(day, _)| day)
}
