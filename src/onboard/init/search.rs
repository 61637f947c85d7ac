//! Scans a server, and keeps the layouts whose keys hold bitmaps.

use super::infer;
use super::layout::{Kind, Layout, names_scratch};
use super::sample::Sample;
use super::top_shard::sharded_like;
use crate::model::{Day, Error, KeyEncoding, Result, counted};
use crate::onboard::inspect::{Key, Numbers, Probe, not_bitmaps};

const SAMPLE_NAMES: usize = 10_000;
const UNDATED_NAMES: usize = 4000;
/// Layouts are looked at likeliest first, so these limits drop only the least likely.
const MAX_FOUND: usize = 20;
const MAX_SKIPPED: usize = 2000;
const NEIGHBOURING_KEYS: usize = 4;
/// A leap year counted from bit 1 takes 46 bytes. Some writers round that up.
const MAX_CALENDAR_BYTES: u64 = 64;
/// How much a family's number of users adds to its score. Of two with equally likely names, the one with more users
/// wins.
const WEIGHT_OF_USERS: f64 = 0.3;

#[derive(Debug)]
pub struct Search {
    /// The layouts whose keys hold bitmaps, the likeliest first.
    pub found: Vec<Layout>,
    /// Every layout that the names suggest, whatever its keys hold.
    pub layouts: Vec<Layout>,
    pub undated: Sample,
    /// The templates that were skipped, each with the reason.
    pub skipped: Vec<(String, String)>,
    /// Whether the layouts may have keys that they do not list.
    pub is_sampled: bool,
    keys_seen: u64,
}

impl Search {
    /// Scans the keys that match `glob`. Fails if it finds no bitmaps.
    pub fn run(probe: &mut Probe, glob: &str, today: Day) -> Result<Self> {
        let (found, layouts, skipped) = Default::default();
        let undated = Sample::undated(UNDATED_NAMES);
        let mut search = Self { found, layouts, undated, skipped, is_sampled: false, keys_seen: 0 };
        for encoding in [KeyEncoding::Plain, KeyEncoding::Java] {
            // A second scan for Java-serialized names is needless if the glob starts with a star, which already matches
            // their header.
            if search.found.is_empty() && (encoding == KeyEncoding::Plain || !glob.starts_with('*')) {
                let mut sample = Sample::new(SAMPLE_NAMES);
                probe.client.scan(&encoding.glob(glob), |keys| {
                    search.keys_seen += keys.len() as u64;
                    for key in &keys {
                        sample.add(key);
                        search.undated.add(key);
                    }
                })?;
                search.is_sampled = sample.is_thinned();
                search.vet(probe, infer::layouts(&sample, today), glob, today)?;
            }
        }
        if search.found.is_empty() { Err(search.nothing_found(glob)) } else { Ok(search) }
    }

    fn vet(&mut self, probe: &mut Probe, layouts: Vec<Layout>, glob: &str, today: Day) -> Result<()> {
        let (newest, mut found) = (infer::newest_day(&layouts, today), Vec::new());
        let days: Vec<_> = layouts.iter().filter(|it| matches!(it.kind, Kind::Daily | Kind::Hourly)).collect();
        for layout in &layouts {
            if found.len() >= MAX_FOUND || self.skipped.len() >= MAX_SKIPPED {
                break;
            }
            let is_rollup = || days.iter().take(MAX_SKIPPED).any(|daily| infer::is_rollup(layout, daily));
            if !layout.can_be_written() || (layout.kind == Kind::Calendars && is_rollup()) {
                continue;
            }
            if names_scratch(layout.title()) && !names_scratch(glob) {
                self.skipped.push((layout.title().into(), "scratch keys, by their name".into()));
                continue;
            }
            probe.encoding = layout.encoding;
            let keys = probe.specimens(layout.keys.iter().rev().map(|key| &key.name))?;
            let too_long = keys.iter().filter(|key| key.len > MAX_CALENDAR_BYTES).count();
            if let Some(key) = not_bitmaps(&keys) {
                self.skipped.push((layout.title().into(), format!("each holds {}", key.content)));
            } else if layout.kind == Kind::Calendars && 2 * too_long > keys.len() {
                self.skipped.push((layout.title().into(), "named by month or year, and too long for calendars".into()));
            } else if layout.kind != Kind::Calendars
                && let Some(numbers) = numbers_in(probe, layout)?
            {
                self.skipped.push((layout.title().into(), format!("each holds {numbers}")));
            } else if !keys.is_empty() {
                let users = if layout.kind == Kind::Calendars { 0 } else { users_seen(probe, &keys)? };
                found.push((layout.likelihood(newest) + WEIGHT_OF_USERS * (users as f64).ln_1p(), layout));
            }
        }
        found.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        self.found = prefer_calendars(found.into_iter().map(|(_, layout)| layout.clone()).collect());
        self.layouts = layouts;
        if let Some((activity, others)) = self.found.split_first_mut() {
            for layout in others.iter_mut().chain(&mut self.layouts) {
                if let Some(sharded) = sharded_like(activity, layout) {
                    *layout = sharded;
                }
            }
        }
        Ok(())
    }

    /// The names that were sampled and are undated or in a layout.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let dated = self.layouts.iter().flat_map(|layout| &layout.keys).map(|key| key.name.as_str());
        self.undated.names(self.found[0].encoding).into_iter().chain(dated)
    }

    fn nothing_found(&self, glob: &str) -> Error {
        let matching = if glob == "*" { String::new() } else { format!(" matching {glob:?}") };
        let mut lines = vec![format!("found no activity bitmaps in {}{matching}", counted(self.keys_seen, "key"))];
        lines.extend(self.skipped.iter().take(10).map(|(template, why)| format!("  skipped {template:?}: {why}")));
        lines.push(match self.keys_seen {
            0 if glob != "*" => "--match takes a glob for whole keys, such as '*active*'.".into(),
            0 => "If the keys are in another database, end the URL with its number, as in /1.".into(),
            _ => "A family is recognised by a year, month and day in digits, or a year or month beside a user. For \
                  other names, write source.key by hand."
                .into(),
        });
        lines.push("With only an event log, use `bitcohort analyze` or `bitcohort import`.".into());
        Error::invalid(lines.join("\n"))
    }
}

/// A name such as `sign:2025:1001` is read both as a day and as a calendar. This drops the daily layout if the calendar
/// one is still there, which means that its values are short enough for calendars.
fn prefer_calendars(mut layouts: Vec<Layout>) -> Vec<Layout> {
    for daily in layouts.clone().iter().filter(|layout| layout.kind == Kind::DailyOrCalendars) {
        let has_its_keys = |layout: &Layout| layout.keys.iter().any(|key| key.name == daily.keys[0].name);
        let Some(calendars) = layouts.iter_mut().find(|it| it.kind == Kind::Calendars && has_its_keys(it)) else {
            continue;
        };
        if calendars.keys.len() == daily.keys.len() {
            calendars.doubts.push(format!("Every user could be a day too. If so, the key is {}.", daily.key_value()));
        }
        layouts.retain(|layout| layout.templates != daily.templates);
    }
    layouts
}

/// It looks at neighbouring keys, since those that lie evenly apart could all be of one hour or one shard.
fn numbers_in(probe: &mut Probe, layout: &Layout) -> Result<Option<Numbers>> {
    let newest = probe.specimens(layout.keys.iter().rev().take(NEIGHBOURING_KEYS).map(|key| &key.name))?;
    Numbers::find(probe, &newest, None)
}

/// Returns the highest number of users in the first range of any of a few keys, as a rough measure of a family's size.
fn users_seen(probe: &mut Probe, keys: &[Key]) -> Result<u32> {
    let mut most = 0;
    for key in keys.iter().filter(|key| !key.content.is_refused()).take(3) {
        most = probe.range(key, 0)?.iter().map(|byte| byte.count_ones()).sum::<u32>().max(most);
    }
    Ok(most)
}
