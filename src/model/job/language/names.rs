//! What the names in a set stand for.

use itertools::Itertools;

use crate::model::job::{Breakdown, Family, Job, MAX_NAMED, Named, SHARD, Shards, quoted};
use crate::model::words::{choose, nearest};
use crate::model::{Name, Set};

const BUILT_IN: [(&str, Set); 3] = [("active", Set::ACTIVE), ("new", Set::NEW), ("seen", Set::SEEN)];

/// Looks up the names in a set.
pub enum Names<'a> {
    /// A question may use only the names and values that the job already has.
    Known(&'a Job),
    /// A set in the job file is read before any data is, so it declares the dimension values that it uses. In a job
    /// with history, it also declares the events, amounts and dimensions that imports are to bring.
    Declaring {
        job: &'a mut Job,
        /// The file's segments. One that has not been read yet must not be mistaken for an event.
        segment_names: &'a [String],
    },
}

impl Names<'_> {
    pub fn job(&self) -> &Job {
        match self {
            Self::Known(job) => job,
            Self::Declaring { job, .. } => job,
        }
    }

    /// Looks up a name that has no `=`: a built-in name, an event, an amount or a segment.
    pub fn plain(&mut self, name: &str) -> Result<Set, String> {
        if let Ok(set) = choose(name, &BUILT_IN) {
            return Ok(set);
        }
        if let Self::Declaring { job, segment_names } = self
            && job.history.is_some()
            && !(job.has_keys() && has_other_meaning(job, name))
            && !name.is_empty()
            && !job.amounts.iter().any(|amount| amount.name.eq_ignore_ascii_case(name))
            && !job.segment_names().any(|segment| segment.eq_ignore_ascii_case(name))
            && !segment_names.iter().any(|segment| segment.eq_ignore_ascii_case(name))
        {
            let event = job.add_event(name.into());
            check_count(job.events.len(), "events")?;
            return Ok(Set::Name(Name::Daily(event)));
        }
        event_or_segment(self.job(), name)
    }

    /// Makes `name` an amount if the job file may leave it to imports, and does not define it as anything else.
    pub fn declare_amount(&mut self, name: &str) -> Result<Option<Family>, String> {
        let Self::Declaring { job, segment_names } = self else { return Ok(None) };
        let events = job.events.iter().filter(|event| !event.key.is_empty()).map(|event| event.name.as_str());
        let segments = job.segment_names().chain(segment_names.iter().map(String::as_str));
        let is_defined =
            events.chain(segments).chain(BUILT_IN.map(|(name, _)| name)).any(|it| it.eq_ignore_ascii_case(name));
        if job.history.is_none() || is_defined { Ok(None) } else { self.amount(name).map(Some) }
    }

    /// Looks up the name of what is summed.
    pub fn amount(&mut self, name: &str) -> Result<Family, String> {
        let job = self.job();
        // An event that another set of the job file has declared may yet turn out to be an amount.
        let is_certain = |event: &&Named| !event.key.is_empty() || matches!(self, Self::Known(_));
        let amounts = job.amounts.iter().enumerate().map(|(at, amount)| (amount.name.as_str(), Family::Amount(at)));
        let problem = match choose(name, &Vec::from_iter(amounts)) {
            Ok(amount) => return Ok(amount),
            Err(_) if job.history.is_none() => return Err("amounts need [history] in the job file".into()),
            Err(_) if job.events.iter().filter(is_certain).any(|event| event.name.eq_ignore_ascii_case(name)) => {
                return Err(format!("{name:?} is an event; count({}) sums its rows", quoted(name)));
            }
            Err(_) if job.amounts.is_empty() => {
                format!(
                    "{name:?} is unknown, since the job has no amounts. A log has them with --amount COLUMN, and keys \
                     under [amounts]"
                )
            }
            Err(problem) => problem,
        };
        match self {
            Self::Declaring { job, .. } if !name.is_empty() => {
                let amount = job.add_amount(name, 0);
                check_count(job.amounts.len(), "amounts").map(|()| amount)
            }
            _ => Err(problem),
        }
    }

    /// Looks up the name before an `=`.
    pub fn dimension(&mut self, name: &str) -> Result<Breakdown, String> {
        let is_defined = self.job().has_keys() && self.job().breakdown(name).is_ok();
        let may_be_imported = !is_defined && !name.is_empty() && !name.eq_ignore_ascii_case(SHARD);
        match self {
            Self::Declaring { job, .. } if job.history.is_some() && may_be_imported => {
                let dimension = job.add_dimension(name.into());
                check_count(job.dimensions.len(), "dimensions")?;
                Ok(Breakdown::Dimension(dimension))
            }
            _ => self.job().breakdown(name),
        }
    }

    /// Looks up a value after an `=`.
    pub fn value(&mut self, of: Breakdown, text: &str) -> Result<Set, String> {
        let Breakdown::Dimension(dimension) = of else {
            return shard(self.job(), text);
        };
        if text.is_empty() {
            return self.no_value(dimension);
        }
        if let Self::Declaring { job, .. } = self
            && !job.dimensions[dimension].is_listed
            && !job.values_of(dimension).any(|(known, _)| known == text)
        {
            job.add_value(dimension, text.into());
        }
        let job = self.job();
        let values: Vec<_> = job.values_of(dimension).collect();
        let dimension = &job.dimensions[dimension];
        choose(text, &values).map_err(|_| match nearest(text, values.iter().map(|(value, _)| *value)) {
            Some(value) if quoted(value) != value => {
                let name = &dimension.name;
                format!(
                    "{name} has no value {text:?}; did you mean {}={}, with its quotes?",
                    quoted(name),
                    quoted(value)
                )
            }
            Some(value) => format!("{} has no value {text:?}; did you mean {value:?}?", dimension.name),
            None => job.why_no_values(dimension),
        })
    }

    /// The users who have no value of a dimension, which `--by` calls `""`.
    fn no_value(&self, dimension: usize) -> Result<Set, String> {
        let job = self.job();
        if matches!(self, Self::Declaring { .. }) && !job.dimensions[dimension].is_listed {
            return Err("in a job file, \"\" needs the dimension's `values` to be listed".into());
        }
        // A balanced tree stays shallow however many values there are.
        match job.values_of(dimension).map(|(_, users)| users).tree_reduce(Set::or) {
            Some(with_a_value) => Ok(Set::EVERYONE.and_not(with_a_value)),
            None => Err(job.why_no_values(&job.dimensions[dimension])),
        }
    }
}

/// Whether a plain name is one of the job's events, dimensions or values.
fn has_other_meaning(job: &Job, name: &str) -> bool {
    let events = job.events.iter().map(|event| &event.name);
    let mut names = events.chain(job.values.iter().map(|value| &value.text));
    names.any(|known| known.eq_ignore_ascii_case(name)) || job.breakdown(name).is_ok()
}

fn check_count(count: usize, what: &str) -> Result<(), String> {
    if count > MAX_NAMED {
        return Err(format!("a job file names at most {MAX_NAMED} {what}"));
    }
    Ok(())
}

fn event_or_segment(job: &Job, name: &str) -> Result<Set, String> {
    let events = job.events.iter().enumerate();
    let events = events.map(|(at, event)| (event.name.as_str(), Set::Name(Name::Daily(Family::Event(at)))));
    let segments = job.segments.iter().map(|segment| (segment.name.as_str(), segment.set.clone()));
    let amounts = job.amounts.iter().enumerate();
    let amounts = amounts.map(|(at, amount)| (amount.name.as_str(), Set::Name(Name::Daily(Family::Amount(at)))));
    // A log may have an event and a column of one name. As a set it is the event, and `--sum` still finds the amount.
    let amounts = amounts.filter(|(name, _)| job.events.iter().all(|event| event.name != *name));
    let defined: Vec<_> = events.chain(segments).chain(amounts).collect();
    if defined.iter().filter(|(defined, _)| *defined == name).count() > 1 {
        return Err(format!("{name:?} is both a segment and an event or amount; rename one in the job file"));
    }
    choose(name, &defined).map_err(|_| why_unknown(job, name))
}

/// Says what was probably meant by a name that is neither an event nor a segment.
fn why_unknown(job: &Job, name: &str) -> String {
    if job.breakdown(name).is_ok() {
        return format!("{name:?} is a dimension, so it takes a value: {}=VALUE", quoted(name));
    }
    if let Some(value) = job.values.iter().find(|value| value.text.eq_ignore_ascii_case(name)) {
        return format!("{name:?} is a value; did you mean {}?", job.spell_value(value));
    }
    let events = job.events.iter().map(|event| event.name.as_str());
    let dimensions = job.dimensions.iter().map(|dimension| dimension.name.as_str());
    let amounts = job.amounts.iter().map(|amount| amount.name.as_str());
    let names =
        events.chain(amounts).chain(job.segment_names()).chain(BUILT_IN.map(|(name, _)| name)).chain(dimensions);
    format!("{name:?} is not an event or a segment; did you mean {:?}?", nearest(name, names).unwrap_or_default())
}

fn shard(job: &Job, text: &str) -> Result<Set, String> {
    let shard: u64 = text.parse().map_err(|_| "a shard is a whole number")?;
    match job.source.shards {
        Shards::Declared(shards) if shard >= shards => Err(format!("the job's shards are 0 to {}", shards - 1)),
        _ => Ok(Set::Name(Name::Shard(shard))),
    }
}
