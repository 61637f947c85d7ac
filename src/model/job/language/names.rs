//! What the names in a set stand for.

use super::Purpose;
use crate::model::job::{Breakdown, Family, Job, Shards, quoted};
use crate::model::words::{choose, nearest};
use crate::model::{Name, Set};

pub struct Names<'a> {
    pub job: &'a Job,
    pub purpose: Purpose,
    /// Values that the job does not have yet, with their dimensions. They are numbered after its own.
    pub trusted: Vec<(usize, String)>,
}

impl<'a> Names<'a> {
    pub fn new(job: &'a Job, purpose: Purpose) -> Self {
        Self { job, purpose, trusted: Vec::new() }
    }

    pub fn plain(&self, name: &str) -> Result<Set, String> {
        let job = self.job;
        let built_in = [("active", Set::ACTIVE), ("new", Set::NEW), ("seen", Set::SEEN)];
        if let Ok(set) = choose(name, &built_in) {
            return Ok(set);
        }
        let events = job.cohorts.iter().enumerate();
        let events = events.map(|(at, event)| (event.name.as_str(), Set::Name(Name::Daily(Family::Cohort(at)))));
        let own: Vec<_> = events.chain(job.segments.iter().map(|it| (it.name.as_str(), it.set.clone()))).collect();
        if own.iter().filter(|(own, _)| *own == name).count() > 1 {
            return Err(format!("{name:?} is both an event and a segment; rename one in the job file"));
        }
        choose(name, &own).map_err(|_| {
            let value = job.values.iter().find(|value| value.text.eq_ignore_ascii_case(name));
            match (job.breakdown(name), value) {
                (Ok(_), _) => format!("{name:?} is a dimension, so it takes a value: {}=VALUE", quoted(name)),
                (_, Some(value)) => format!("{name:?} is a value; did you mean {}?", job.spell_value(value)),
                _ => {
                    let dimensions = job.dimensions.iter().map(|dimension| dimension.name.as_str());
                    let names = own.iter().chain(&built_in).map(|(name, _)| *name).chain(dimensions);
                    format!(
                        "{name:?} is not an event or a segment; did you mean {:?}?",
                        nearest(name, names).unwrap_or("")
                    )
                }
            }
        })
    }

    pub fn value(&mut self, of: Breakdown, text: &str) -> Result<Set, String> {
        let job = self.job;
        let at = match (of, text.parse(), job.source.shards) {
            (Breakdown::Dimension(at), ..) => at,
            (_, Ok(shard), Shards::Declared(shards)) if shard >= shards => {
                return Err(format!("the job's shards are 0 to {}", shards - 1));
            }
            (_, Ok(shard), _) => return Ok(Set::Name(Name::Shard(shard))),
            (_, Err(_), _) => return Err("a shard is a whole number".into()),
        };
        let dimension = &job.dimensions[at];
        let values: Vec<_> = job.values_of(at).collect();
        if !dimension.is_listed && !matches!(self.purpose, Purpose::Question { .. }) {
            let values = job.values.iter().map(|value| (value.dimension, value.text.as_str()));
            let mut values = values.chain(self.trusted.iter().map(|(of, text)| (*of, text.as_str())));
            let place = values.position(|value| value == (at, text)).unwrap_or_else(|| {
                self.trusted.push((at, text.into()));
                job.values.len() + self.trusted.len() - 1
            });
            return Ok(job.set_of(Family::Value(place), &dimension.key));
        }
        choose(text, &values).map_err(|_| match nearest(text, values.iter().map(|(value, _)| *value)) {
            Some(value) => format!("{} has no value {text:?}; did you mean {value:?}?", dimension.name),
            None => job.why_no_values(dimension),
        })
    }
}
