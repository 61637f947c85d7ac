//! Writes the job file for the likeliest layout.

use chrono::{DateTime, Utc};

use super::companions::Companions;
use super::connection::{Connection, PASSWORD_VARIABLE};
use super::existing::Existing;
use super::job_name;
use super::layout::Layout;
use super::search::Search;
use super::sizing;
use super::study::Study;
use super::text::{Text, quoted};
use crate::model::{Day, Error, Job, KeyEncoding, Result, Shards, Zone};
use crate::onboard::inspect::Probe;
use crate::run::reach::longest_lifetime_needed;

const MOST_LISTED_SKIPS: usize = 10;

pub struct Wishes<'a> {
    pub connection: &'a Connection,
    pub glob: &'a str,
    pub name: Option<&'a str>,
    pub timezone: Zone,
    pub now: DateTime<Utc>,
}

pub struct Draft {
    pub text: String,
    /// What was found, in words.
    pub summary: String,
    /// Notes on what the user should check before trusting the job. They are also written in `text`.
    pub doubts: Vec<String>,
}

impl Draft {
    pub fn write(probe: &mut Probe, wishes: &Wishes) -> Result<Self> {
        let today = Day::at(wishes.now, wishes.timezone);
        probe.client.ensure_synced()?;
        let search = Search::run(probe, wishes.glob, today)?;
        let layout = &search.found[0];
        let mut study = Study::of(&search, probe, wishes.timezone, wishes.now)?;
        let is_sibling = |other: &&Layout| layout.has_as_shard(other) || other.has_as_shard(layout);
        if let Some(other) = search.found[1..].iter().find(is_sibling) {
            study.doubts.push(format!(
                "{} looks like more of the same keys, and is not counted: a shard is a decimal number.",
                other.key_value()
            ));
        }
        if wishes.connection.hides_password() {
            study.doubts.push(format!("The password is left out. Put it in the environment as {PASSWORD_VARIABLE}."));
        }
        if probe.client.is_replica()? {
            study.doubts.push(
                "This server is a replica, which cannot store results. Add [summary] with a primary's url.".into(),
            );
        }
        let (name, name_doubt) = job_name::choose(wishes.name, &study.job, layout, probe);
        study.job.name = name;
        study.doubts.extend(name_doubt);
        let mut text = compose(&study, &search, wishes, probe.client.is_cluster()?);
        let (job, companions) = (text.clone(), Companions::find(&search, text.as_str(), probe)?);
        companions.write(&mut text);
        list_others(&search, &companions, job.as_str(), &mut text);
        Job::parse(text.as_str(), "".as_ref())
            .map_err(|error| Error::invalid("cannot write the job").because(error))?;
        let beside = Some(companions.summary()).filter(|it| !it.is_empty()).map(|it| format!("; beside it {it}"));
        let summary = format!("{}: {}{}", quoted(layout.title()), study.summary, beside.unwrap_or_default());
        Ok(Self { text: text.as_str().into(), summary, doubts: study.doubts })
    }
}

fn compose(study: &Study, search: &Search, wishes: &Wishes, is_cluster: bool) -> Text {
    let (layout, mut text) = (&search.found[0], Text::default());
    let job = study.lifetime_days.map_or(study.job.clone(), |days| sizing::fitted(&study.job, days));
    text.comment("Written by `bitcohort init`. Next: `bitcohort check`, `run` and `report`, each with this file.");
    for doubt in &study.doubts {
        text.comment(&format!("Note: {doubt}"));
    }
    text.line("");
    text.comment("Results are kept under bitcohort:{NAME}:, so each job needs a name of its own.");
    text.string("name", &job.name);
    text.comment("The first day that counts.");
    text.string("since", &job.since.to_string());
    text.comment("The zone in which the writer dates its keys. It decides when a day has closed.");
    text.string("timezone", job.timezone.name());
    text.comment("The newest closed days are read again, for late writes.");
    text.value("lookback_days", job.lookback_days);

    text.table("source");
    wishes.connection.write(&mut text);
    if is_cluster {
        text.value("cluster", true);
    }
    text.comment(&format!("Found {}.", study.summary));
    text.value("key", layout.key_value());
    if layout.encoding == KeyEncoding::Java {
        text.comment("The names are Java-serialized, as Spring's RedisTemplate writes them by default.");
        text.string("key_encoding", layout.encoding.into());
    }
    text.append(&study.source);
    write_existing(study.existing, &job, &mut text);

    text.table("history");
    text.comment("A folder, from this file's own, or s3://bucket/prefix. Each run keeps a copy of the bitmaps there.");
    let lifetime = study.lifetime_days.map(|days| format!(" They live about {days} days.")).unwrap_or_default();
    let (with, without) = (job.lookback_days + 2, longest_lifetime_needed(&job));
    text.comment(&format!("Keys then need to live {with} days, and without it {without}.{lifetime}"));
    let folder: String = job.name.chars().map(|c| if c.is_alphanumeric() { c } else { '-' }).collect();
    text.string("url", &format!("history/{folder}"));

    text.table("metrics");
    sizing::write(&job, &mut text);
    text
}

fn write_existing(existing: Option<Existing>, job: &Job, text: &mut Text) {
    if let Some(Existing::Below { id, .. }) = existing {
        text.comment(&format!(
            "Ids count up, and the sign-ups of {} start at about this one. Lower ids never count as new, so remove \
             this if a new user can get one.",
            job.since
        ));
        return text.value("existing_below", id);
    }
    text.comment("If there were users before `since`, name them by their ids or by a bitmap, or they count as new:");
    text.line("# existing_below = 1200000");
    let place = match (job.source.calendars, job.source.shards) {
        (Some(_), _) => ":{user}",
        (None, Shards::Unsharded) => "",
        (None, _) => ":{shard}",
    };
    text.line(format_args!("# existing = \"users_before{place}\""));
}

fn list_others(search: &Search, companions: &Companions, job: &str, text: &mut Text) {
    let main = &search.found[0];
    let fits = |other: &&Layout| {
        let with_it = format!("{job}\n[segments]\nother = {}", other.key_value());
        other.encoding == main.encoding && Job::parse(&with_it, "".as_ref()).is_ok()
    };
    let others = search.found[1..].iter().filter(|other| !companions.covered.contains(other.title()));
    let (fitting, apart): (Vec<_>, Vec<_>) = others.partition(fits);
    for (layouts, advice) in [
        (fitting, "One with the same users can also go under [events] or [segments]."),
        (apart, "They are not sharded or named as source.key is, so this job cannot read them."),
    ] {
        if !layouts.is_empty() {
            text.line("");
            text.comment(&format!(
                "Other bitmaps. For a job on one of them, run `bitcohort init` with --match. {advice}"
            ));
        }
        for layout in layouts {
            text.line(format_args!("#   {}: {}", layout.key_value(), layout.summary()));
        }
    }
    if !search.skipped.is_empty() {
        text.line("");
        text.comment("Skipped:");
    }
    for (template, why) in search.skipped.iter().take(MOST_LISTED_SKIPS) {
        text.line(format_args!("#   {}: {why}", quoted(template)));
    }
}
