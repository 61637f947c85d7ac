//! Works out which families of keys a sample of names could belong to, and ranks them by how likely each is the
//! activity.

use std::collections::BTreeMap;

use itertools::Itertools;
use strum::VariantArray;

use super::dates::{DAY_ORDERS, Name};
use super::layout::{Layout, names_scratch};
use super::sample::Sample;
use super::{daily, per_user};
use crate::model::{Day, KeyEncoding};

/// Weekly and monthly bitmaps, such as `active:2025-W52`, look like the calendars of up to this many users.
const WEEKS_A_YEAR: usize = 53;

pub fn layouts(sample: &Sample, today: Day) -> Vec<Layout> {
    let mut layouts: Vec<_> =
        KeyEncoding::VARIANTS.iter().flat_map(|&encoding| infer(&sample.names(encoding), encoding, today)).collect();
    let newest = newest_day(&layouts, today);
    layouts.sort_by_cached_key(|layout| {
        let unlikelihood = (-100.0 * layout.likelihood(newest)) as i64;
        (unlikelihood, layout.title().len(), layout.title().to_owned())
    });
    layouts
}

pub fn newest_day(layouts: &[Layout], today: Day) -> Day {
    let lasting = layouts.iter().filter(|layout| !names_scratch(layout.title()));
    lasting.map(|layout| layout.span().last).max().unwrap_or(today).min(today)
}

fn infer(names: &[&str], encoding: KeyEncoding, today: Day) -> Vec<Layout> {
    let names: Vec<_> = names.iter().map(|text| Name::new(text)).collect();
    let (mut layouts, mut left) = (Vec::new(), Vec::new());
    for names in by_skeleton(&names).filter(|names| !names.iter().all(|name| has_two_dates(name, today))) {
        let (found, rest) = daily::infer(names, encoding, today);
        let glued = if found.is_empty() { among_other_digits(&rest, encoding, today) } else { Vec::new() };
        layouts.extend(found.into_iter().chain(glued));
        left.extend(rest);
    }
    layouts.extend(per_user::infer(&left, 2, encoding, today));
    layouts
}

fn by_skeleton<'a>(names: &'a [Name<'a>]) -> impl Iterator<Item = Vec<&'a Name<'a>>> {
    let groups = names.iter().into_group_map_by(|name| name.skeleton());
    groups.into_iter().collect::<BTreeMap<_, _>>().into_values()
}

/// Finds the layouts of names in which the date touches other digits. Ids and timestamps can contain a date by chance,
/// so nearly all of the names must have one, and the same other digits must occur on more than one day.
fn among_other_digits(names: &[&Name], encoding: KeyEncoding, today: Day) -> Vec<Layout> {
    let cut: Vec<_> = names.iter().filter_map(|name| name.with_date_cut_out(today)).collect();
    let mut layouts: Vec<_> = by_skeleton(&cut).flat_map(|names| daily::infer(names, encoding, today).0).collect();
    layouts.retain(|layout| layout.days().len() > 1);
    if 10 * layouts.iter().map(|layout| layout.keys.len()).sum::<usize>() < 9 * names.len() {
        return Vec::new();
    }
    if layouts.len() > 1 {
        let doubt = "Other keys differ from these only in the digits beside the date, and are not counted. If those \
                     digits are a shard, write {shard} for them, or {shard:2} if they are padded to two.";
        layouts.iter_mut().for_each(|layout| layout.doubts.push(doubt.into()));
    }
    layouts
}

/// Whether `layout` is better explained as the weeks or months of a family of days.
pub fn is_rollup(layout: &Layout, daily: &Layout) -> bool {
    let stem = |layout: &Layout| layout.title().split('{').next().unwrap_or_default().to_owned();
    let most_in_a_period = layout.keys.chunk_by(|a, b| a.day == b.day).map(<[_]>::len).max();
    most_in_a_period <= Some(WEEKS_A_YEAR)
        && (stem(layout).starts_with(&stem(daily)) || stem(daily).starts_with(&stem(layout)))
}

/// Whether a name has two dates. Such a key holds something that was computed from those days, and not one day's
/// activity.
fn has_two_dates(name: &Name, today: Day) -> bool {
    (0..name.numbers.len()).filter(|first| name.read(*first, DAY_ORDERS[0], today).is_some()).count() > 1
}
