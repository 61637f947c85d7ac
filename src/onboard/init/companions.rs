//! Finds the events, dimensions and segments among the bitmaps beside a job's activity.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::layout::{Kind, Layout, has_word, names_scratch};
use super::naming::{Naming, names_a_dimension};
use super::search::Search;
use super::text::{Text, key_value, list, quoted};
use crate::model::{Day, FieldType, Job, Result, Template, counted};
use crate::onboard::inspect::{Key, Numbers, Probe, not_bitmaps};

/// If one part of a key's name has more variants than this, they are users or items and not the values of a dimension.
const MOST_VALUES: usize = 300;
const MOST_EVENTS: usize = 200;
/// Few segments are written, because each one repeats every figure that a run publishes.
const MOST_SEGMENTS: usize = 10;
const MOST_LISTED: usize = 30;
/// Keys with these words in their names can hold any bytes, which cannot be told from a bitmap, so they are skipped.
const OPAQUE_WORDS: [&str; 8] = ["cache", "session", "sessions", "lock", "token", "bloom", "celery", "blob"];
const BUILT_IN: [&str; 7] = ["active", "new", "seen", "shard", "and", "or", "not"];

/// The keys of one template.
struct Candidate {
    templates: Vec<String>,
    /// `None` if the keys have no date.
    kind: Option<Kind>,
    /// The names of the keys, by day and shard.
    keys: BTreeMap<(Option<Day>, u64), String>,
}

/// Candidates whose names differ only in a part that may be a dimension's value. A candidate with no such part is a
/// group of its own.
struct Group {
    /// The name and template that the group would have as a dimension.
    dimension: Option<(String, String)>,
    members: Vec<(String, Candidate)>,
}

#[derive(Default)]
pub struct Companions {
    events: Vec<(String, String)>,
    dimensions: Vec<(String, String)>,
    segments: Vec<(String, String)>,
    /// The name and the key of each family that holds numbers. They are only suggested, since their type is a guess.
    amounts: Vec<(String, String, Numbers)>,
    /// The bitmaps that are left out of the job file, each with the reason.
    left_out: Vec<(String, String)>,
    /// The first template of each family that is dealt with here.
    pub covered: BTreeSet<String>,
    names: BTreeSet<String>,
}

impl Companions {
    /// `job` is the text of the job file so far, against which each candidate is tried.
    pub fn find(search: &Search, job: &str, probe: &mut Probe) -> Result<Self> {
        let (main, mut found) = (&search.found[0], Self::default());
        found.names.extend(BUILT_IN.map(String::from));
        probe.encoding = main.encoding;
        let fits = |table: &str, key: &str| Job::parse(&format!("{job}\n[{table}]\nit = {key}"), "".as_ref()).is_ok();
        let (mut singles, own_name) = (Vec::new(), Naming::of(main.title(), main.title()).name());
        let bitmaps = found.without_numbers(dated(search).chain(undated(search)), main, probe)?;
        for Group { dimension, members } in groups(bitmaps.into_iter(), main.title()) {
            let (first, title) = (&members[0].1, &members[0].1.templates[0]);
            let specimens = specimens(probe, &members)?;
            let key = key_value(&first.templates);
            if specimens.is_empty() || members.len() == 1 && not_bitmaps(&specimens).is_some() {
                continue;
            }
            let are_bitmaps = not_bitmaps(&specimens).is_none();
            if !fits("segments", &key) {
                // Only undated keys are noted as left out here. Dated ones are listed at the end of the file as other
                // jobs.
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
            // Libraries such as bitmapist also keep each event by the hour, and those keys add nothing to the daily
            // ones.
            if single.kind == Some(Kind::Hourly) && (name == own_name || found.names.contains(&name)) {
                found.covered.insert(single.templates[0].clone());
            } else if holds_bitmaps(probe, &single)? {
                found.add_single(&name, single);
            }
        }
        Ok(found)
    }

    /// Takes the dated candidates that hold a number for each user for amounts, and returns the others.
    fn without_numbers(
        &mut self,
        candidates: impl Iterator<Item = Candidate>,
        main: &Layout,
        probe: &mut Probe,
    ) -> Result<Vec<Candidate>> {
        let activity = probe.specimens(main.keys.iter().rev().map(|key| &key.name))?;
        let activity_bytes = activity.iter().map(|key| key.len).max().filter(|_| main.kind != Kind::Calendars);
        let mut others = Vec::new();
        for (at, candidate) in candidates.enumerate() {
            let is_looked_at = candidate.kind.is_some() && at < MOST_EVENTS + MOST_VALUES;
            let keys = if is_looked_at { probe.specimens(candidate.keys.values().rev())? } else { Vec::new() };
            let is_sharded_alike = candidate.templates[0].contains("{shard") == main.title().contains("{shard");
            match Numbers::find(probe, &keys, activity_bytes.filter(|_| is_sharded_alike))?
                .filter(|_| not_bitmaps(&keys).is_none())
            {
                Some(numbers) => {
                    let name = self.unused(&Naming::of(&candidate.templates[0], main.title()).name());
                    self.amounts.push((name, key_value(&candidate.templates), numbers));
                    self.covered.extend(candidate.templates.into_iter().take(1));
                }
                None => others.push(candidate),
            }
        }
        Ok(others)
    }

    fn write_amounts(&self, text: &mut Text) {
        if !self.amounts.is_empty() {
            text.line("");
            text.comment(
                "These keys seem to hold a number for each user. To sum them, remove the # signs, and give each the type \
                 of the writer's BITFIELD. For cents, add decimals = 2.",
            );
            text.line("# [amounts]");
        }
        for (name, key, numbers) in self.amounts.iter().take(MOST_LISTED) {
            let field_type = match numbers {
                Numbers::Of(FieldType { bits, is_signed: true, .. }) => format!("bits = {bits}, signed = true"),
                Numbers::Of(FieldType { bits, .. }) => format!("bits = {bits}"),
                Numbers::TooLong => "bits = ?".into(),
            };
            text.line(format_args!("# {} = {{ key = {key}, {field_type} }}", as_toml_key(name)));
        }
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
        // If the template also matches keys that are not values, a run would take them for values. So the real ones are
        // then listed.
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

    /// Returns text such as "2 events, 1 dimension", which is empty if nothing was found.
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
                text.value(&as_toml_key(name), key);
            }
        }
        self.write_amounts(text);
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

fn as_toml_key(name: &str) -> String {
    let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if is_bare { name.into() } else { quoted(name) }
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
        // The template must give the name back. It does not if the name has text that looks like a placeholder, such as
        // the hash tag `{date}`.
        let names_it = |it: Template| it.patterns(Day::MIN).iter().any(|pattern| pattern.key(shard) == name);
        if !names_scratch(name) && !has_word(name, &OPAQUE_WORDS) && template.parse().is_ok_and(names_it) {
            families.entry(template).or_default().insert((None, shard), name.to_owned());
        }
    }
    families.into_iter().map(|(template, keys)| Candidate { templates: vec![template], kind: None, keys })
}

/// Replaces the last number in `name` with the shard's placeholder. Returns the template and that number.
fn with_shard(name: &str, placeholder: &str) -> Option<(String, u64)> {
    let end = name.rfind(|c: char| c.is_ascii_digit())? + 1;
    let before = name[..end].trim_end_matches(|c: char| c.is_ascii_digit());
    Some((format!("{before}{placeholder}{}", &name[end..]), name[before.len()..end].parse().ok()?))
}

/// Sorts the candidates into groups. Those with daily keys come first, so that they get the names without a numeric
/// suffix.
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

/// Whether the members have no user in common, as the values of a dimension usually do. It looks at the start of their
/// keys for the newest day and shard that the first member shares with another, and returns false if there is none.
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
