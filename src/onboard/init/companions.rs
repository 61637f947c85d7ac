//! The events, dimensions and segments among the bitmaps beside a job's activity.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::layout::{Kind, Layout, has_word, names_scratch};
use super::naming::{Naming, names_a_dimension};
use super::search::Search;
use super::text::{Text, key_value, list, quoted};
use crate::model::{Day, Job, Result, Template, counted};
use crate::onboard::inspect::{Key, Probe, not_bitmaps};

/// More names than this in one place are users or items, and no values.
const MOST_VALUES: usize = 300;
const MOST_EVENTS: usize = 200;
/// Each multiplies the figures that a night publishes.
const MOST_SEGMENTS: usize = 10;
const MOST_LISTED: usize = 30;
/// Their values can be any bytes, which nothing tells from a bitmap.
const OPAQUE_WORDS: [&str; 8] = ["cache", "session", "sessions", "lock", "token", "bloom", "celery", "blob"];
const BUILT_IN: [&str; 7] = ["active", "new", "seen", "shard", "and", "or", "not"];

/// The keys of one template.
struct Candidate {
    templates: Vec<String>,
    /// `None` without a date.
    kind: Option<Kind>,
    /// By day and shard.
    keys: BTreeMap<(Option<Day>, u64), String>,
}

/// Candidates that differ only in what may be a value, or one alone.
struct Group {
    /// Its name and template, as a dimension.
    dimension: Option<(String, String)>,
    members: Vec<(String, Candidate)>,
}

#[derive(Default)]
pub struct Companions {
    events: Vec<(String, String)>,
    dimensions: Vec<(String, String)>,
    segments: Vec<(String, String)>,
    /// Bitmaps that are not written, each with why.
    left_out: Vec<(String, String)>,
    /// The first template of each family that is dealt with here.
    pub covered: BTreeSet<String>,
    names: BTreeSet<String>,
}

impl Companions {
    /// `job` is the job's text so far.
    pub fn find(search: &Search, job: &str, probe: &mut Probe) -> Result<Self> {
        let (main, mut found) = (&search.found[0], Self::default());
        found.names.extend(BUILT_IN.map(String::from));
        probe.encoding = main.encoding;
        let fits = |table: &str, key: &str| Job::parse(&format!("{job}\n[{table}]\nit = {key}"), "".as_ref()).is_ok();
        let (mut singles, own_name) = (Vec::new(), Naming::of(main.title(), main.title()).name());
        for Group { dimension, members } in groups(dated(search).chain(undated(search)), main.title()) {
            let (first, title) = (&members[0].1, &members[0].1.templates[0]);
            let specimens = specimens(probe, &members)?;
            let key = key_value(&first.templates);
            if specimens.is_empty() || members.len() == 1 && not_bitmaps(&specimens).is_some() {
                continue;
            }
            let are_bitmaps = not_bitmaps(&specimens).is_none();
            if !fits("segments", &key) {
                // The dated ones are listed as other jobs.
                let key = dimension
                    .map_or(key, |(_, template)| if members.len() > 1 { quoted(&template) } else { quoted(title) });
                found.left_out.extend(
                    (first.kind.is_none() && are_bitmaps).then(|| (key, "not sharded as source.key is".into())),
                );
                continue;
            }
            match dimension.filter(|(_, template)| fits("dimensions", &quoted(template))) {
                Some((_, template)) if members.len() > MOST_VALUES => {
                    let why = format!("{} or more, too many for a dimension", counted(members.len(), "name"));
                    found.left_out.extend(are_bitmaps.then(|| (quoted(&template), why)));
                }
                Some((name, template))
                    if are_bitmaps && (names_a_dimension(&name) || are_disjoint(probe, &members)?) =>
                {
                    found.add_dimension(search, &name, &template, &members, probe)?;
                }
                _ => singles.extend(members.into_iter().map(|(_, candidate)| candidate)),
            }
        }
        singles.sort_by_key(|single| single.kind == Some(Kind::Hourly));
        for single in singles {
            let name = Naming::of(&single.templates[0], main.title()).name();
            // Writers such as bitmapist keep the same event by the hour too.
            if single.kind == Some(Kind::Hourly) && (name == own_name || found.names.contains(&name)) {
                found.covered.insert(single.templates[0].clone());
            } else if holds_bitmaps(probe, &single)? {
                found.add_single(&name, single);
            }
        }
        Ok(found)
    }

    fn add_dimension(
        &mut self,
        search: &Search,
        name: &str,
        template: &str,
        members: &[(String, Candidate)],
        probe: &mut Probe,
    ) -> Result<()> {
        self.covered.extend(members.iter().map(|(_, member)| member.templates[0].clone()));
        if members[0].1.kind == Some(Kind::Hourly) && self.names.contains(name) {
            return Ok(());
        }
        let mut values = BTreeSet::new();
        for (value, member) in members {
            values.extend(holds_bitmaps(probe, member)?.then_some(value.as_str()));
        }
        // A run would take any other key that the template matches for a value.
        let parsed = template.parse::<Template>().ok().and_then(|template| template.with_value().ok());
        let matched = search.names().filter_map(|key| parsed.as_ref()?.value_in(key));
        let key = match matched.into_iter().all(|value| values.contains(value)) {
            true => format!("{}  # {}", quoted(template), counted(values.len(), "value")),
            false => format!("{{ key = {}, values = {} }}", quoted(template), list(values.iter().map(|it| quoted(it)))),
        };
        if !values.is_empty() {
            let name = self.unused(if BUILT_IN.contains(&name) { "group" } else { name });
            self.dimensions.push((name, key));
        }
        Ok(())
    }

    fn add_single(&mut self, name: &str, Candidate { templates, kind, .. }: Candidate) {
        let (name, key) = (self.unused(name), key_value(&templates));
        match kind {
            Some(_) if self.events.len() < MOST_EVENTS => self.events.push((name, key)),
            None if self.segments.len() < MOST_SEGMENTS => self.segments.push((name, key)),
            Some(_) => self.left_out.push((key, "one more for [events]".into())),
            None => self.left_out.push((key, "one more for [segments]".into())),
        }
        self.covered.extend(templates.into_iter().take(1));
    }

    fn unused(&mut self, name: &str) -> String {
        let name: String = if name.is_empty() { "other".into() } else { name.chars().take(60).collect() };
        let (mut unused, mut number) = (name.clone(), 1);
        while !self.names.insert(unused.to_lowercase()) {
            number += 1;
            unused = format!("{name}_{number}");
        }
        unused
    }

    /// Such as "2 events, 1 dimension". Empty if there are none.
    pub fn summary(&self) -> String {
        let kinds = [(&self.events, "event"), (&self.dimensions, "dimension"), (&self.segments, "segment")];
        let mut found =
            kinds.iter().filter(|(lines, _)| !lines.is_empty()).map(|(lines, noun)| counted(lines.len(), noun));
        found.join(", ")
    }

    pub fn write(&self, text: &mut Text) {
        for (table, lines, advice) in [
            (
                "events",
                &self.events,
                "For `bitcohort query` and `funnel`. Remove any whose bits are not the same users.",
            ),
            ("dimensions", &self.dimensions, "For --where and --by."),
            ("segments", &self.segments, "Every figure is published for each. Bots and staff go in source.exclude."),
        ] {
            if !lines.is_empty() {
                text.table(table);
                text.comment(advice);
            }
            for (name, key) in lines {
                let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
                text.value(&if is_bare { name.clone() } else { quoted(name) }, key);
            }
        }
        if !self.left_out.is_empty() {
            text.line("");
            text.comment("Bitmaps that are left out:");
        }
        for (key, why) in self.left_out.iter().take(MOST_LISTED) {
            text.line(format_args!("#   {key}: {why}"));
        }
        if self.left_out.len() > MOST_LISTED {
            text.line(format_args!("#   and {} more", self.left_out.len() - MOST_LISTED));
        }
    }
}

fn dated(search: &Search) -> impl Iterator<Item = Candidate> {
    let main = &search.found[0];
    let is_companion = move |layout: &&Layout| {
        let is_alike = matches!(layout.kind, Kind::Daily | Kind::Hourly) && layout.encoding == main.encoding;
        is_alike && layout.templates != main.templates && !names_scratch(layout.title()) && layout.can_be_written()
    };
    search.layouts.iter().filter(is_companion).map(|layout| Candidate {
        templates: layout.templates.clone(),
        kind: Some(layout.kind),
        keys: layout.keys.iter().map(|key| ((Some(key.day), key.shard.unwrap_or(0)), key.name.clone())).collect(),
    })
}

fn undated(search: &Search) -> impl Iterator<Item = Candidate> {
    let main = &search.found[0];
    let placeholder = main.title().find("{shard").and_then(|at| main.title()[at..].split_inclusive('}').next());
    let mut families = BTreeMap::<_, BTreeMap<_, _>>::new();
    for name in search.undated.names(main.encoding) {
        let (template, shard) = placeholder.and_then(|it| with_shard(name, it)).unwrap_or((name.into(), 0));
        // Text such as a hash tag `{date}` would be taken for a placeholder.
        let names_it = |it: Template| it.patterns(Day::MIN).iter().any(|pattern| pattern.key(shard) == name);
        if !names_scratch(name) && !has_word(name, &OPAQUE_WORDS) && template.parse().is_ok_and(names_it) {
            families.entry(template).or_default().insert((None, shard), name.to_owned());
        }
    }
    families.into_iter().map(|(template, keys)| Candidate { templates: vec![template], kind: None, keys })
}

/// `name` with its last number as the shard.
fn with_shard(name: &str, placeholder: &str) -> Option<(String, u64)> {
    let end = name.rfind(|c: char| c.is_ascii_digit())? + 1;
    let before = name[..end].trim_end_matches(|c: char| c.is_ascii_digit());
    Some((format!("{before}{placeholder}{}", &name[end..]), name[before.len()..end].parse().ok()?))
}

/// Daily keys come first, so that they get the plain names.
fn groups(candidates: impl Iterator<Item = Candidate>, activity: &str) -> Vec<Group> {
    let mut groups = BTreeMap::new();
    for candidate in candidates {
        let title = &candidate.templates[0];
        let cut = Naming::of(title, activity).cut().filter(|_| candidate.templates.len() == 1);
        let place = (candidate.kind != Some(Kind::Daily), cut.as_ref().map_or(title, |cut| &cut.template).clone());
        let (dimension, value) = cut.map(|cut| ((cut.dimension, cut.template), cut.value)).unzip();
        let group = groups.entry(place).or_insert(Group { dimension, members: Vec::new() });
        group.members.push((value.unwrap_or_default(), candidate));
    }
    groups.into_values().collect()
}

fn specimens(probe: &mut Probe, members: &[(String, Candidate)]) -> Result<Vec<Key>> {
    probe.specimens(members.iter().flat_map(|(_, member)| member.keys.values()))
}

fn holds_bitmaps(probe: &mut Probe, candidate: &Candidate) -> Result<bool> {
    let keys = probe.specimens(candidate.keys.values())?;
    Ok(!keys.is_empty() && not_bitmaps(&keys).is_none() && !keys.iter().any(|key| key.content.is_refused()))
}

/// Whether there are several, and no user has two of them, where the first has its newest key.
fn are_disjoint(probe: &mut Probe, members: &[(String, Candidate)]) -> Result<bool> {
    let is_shared = |place: &&(Option<Day>, u64)| members.iter().skip(1).any(|(_, it)| it.keys.contains_key(place));
    let Some(place) = members[0].1.keys.keys().rev().find(is_shared) else { return Ok(false) };
    let mut taken = Vec::new();
    for key in probe.specimens(members.iter().filter_map(|(_, member)| member.keys.get(place)))? {
        let bytes = if key.content.is_refused() { Vec::new() } else { probe.range(&key, 0)? };
        taken.resize(taken.len().max(bytes.len()), 0);
        for (taken, byte) in taken.iter_mut().zip(bytes) {
            if *taken & byte != 0 {
                return Ok(false);
            }
            *taken |= byte;
        }
    }
    Ok(true)
}
