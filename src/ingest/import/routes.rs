//! Which of a job's keys the values of `--event` and `--property` go to.

use super::log::{Wanted, plain_name};
use super::tags::{Grain, Origin};
use crate::model::{Error, Job, Result, Template};

pub struct Routes<'a> {
    job: &'a Job,
    /// For each property, an index into the job's dimensions.
    dimensions: Vec<usize>,
}

impl<'a> Routes<'a> {
    pub fn new(job: &'a Job, wanted: &Wanted) -> Result<Self> {
        let shard = if job.source.key.iter().any(Template::is_sharded) { ":{shard}" } else { "" };
        let ending =
            if job.source.calendars.is_some() { "{user}:{date:%Y%m}".into() } else { format!("{{date}}{shard}") };
        if wanted.event.is_some() && job.events.is_empty() {
            return Err(Error::invalid(format!(
                "--event: the job has no [events]. Name there each one to keep, as in purchase = \"purchase:{ending}\""
            )));
        }
        let dimension = |property: &String| {
            let names = || job.dimensions.iter().map(|dimension| dimension.name.as_str());
            let leaf = property.rsplit('.').next().unwrap_or(property);
            position_among(names(), property).or_else(|| position_among(names(), leaf)).ok_or_else(|| {
                Error::invalid(format!(
                    "--property: the job has no dimension {leaf:?}. Add under [dimensions] a line such as {leaf:?} = {:?}",
                    format!("{}:{{value}}:{ending}", String::from_iter(plain_name(leaf)))
                ))
            })
        };
        let routes = Self { job, dimensions: wanted.properties.iter().map(dimension).collect::<Result<_>>()? };
        let events = job.events.iter().filter(|_| wanted.event.is_some()).map(|event| (&event.name, &event.key));
        let dimensions = routes.dimensions.iter().map(|at| (&job.dimensions[*at].name, &job.dimensions[*at].key));
        let is_no_calendar = |key: &Template| job.source.calendars.is_some_and(|it| it.cycle(key).is_none());
        match events.chain(dimensions).find(|(_, key)| key.first().is_some_and(is_no_calendar)) {
            Some((name, _)) => Err(Error::invalid(format!(
                "in a job of per-user calendars import writes only calendars, and {name:?} is none: its key needs \
                 {{user}} and a date"
            ))),
            None => Ok(routes),
        }
    }

    /// A list of templates is ORed, so writing to the first is enough.
    pub fn template(&self, origin: Origin, value: &str) -> Option<Template> {
        match origin {
            Origin::Event => {
                let at = position_among(self.job.events.iter().map(|event| event.name.as_str()), value)?;
                self.job.events[at].key.first().cloned()
            }
            Origin::Property(at) => {
                let (at, job) = (self.dimensions[at], self.job);
                let listed = || job.values.iter().filter(|it| it.dimension == at).map(|it| it.text.as_str());
                let as_listed =
                    || listed().find(|it| *it == value).or(listed().find(|it| it.eq_ignore_ascii_case(value)));
                let value = if job.dimensions[at].is_listed { as_listed()? } else { value };
                job.dimensions[at].key.first().map(|key| key.of_value(value))
            }
        }
    }

    pub fn keep(&self, origin: Origin, value: &str) -> Option<Grain> {
        self.template(origin, value).map(|template| self.grain(&template))
    }

    pub fn grain(&self, template: &Template) -> Grain {
        match template.patterns(self.job.since).len() {
            2.. => Grain::Hour,
            _ if template.is_dated() || template.is_per_user() => Grain::Day,
            _ => Grain::Ever,
        }
    }
}

/// The name itself, or else the only one that differs from it just in letter case, spaces and punctuation.
fn position_among<'a>(names: impl Iterator<Item = &'a str> + Clone, name: &str) -> Option<usize> {
    let is_alike =
        |(_, other): &(usize, &str)| plain_name(name).next().is_some() && plain_name(other).eq(plain_name(name));
    let mut alike = names.clone().enumerate().filter(is_alike).map(|(at, _)| at);
    names.into_iter().position(|other| other == name).or_else(|| alike.next().filter(|_| alike.next().is_none()))
}
