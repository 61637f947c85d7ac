//! How many users get from each step to the next.

use std::cmp::Reverse;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::bitmaps::{Bitmaps, Status, Support};
use super::groups::{Group, Grouping, Reach, parse};
use super::row::check_limits;
use super::words::Wording;
use crate::model::{Caveat, Error, MAX_REACH_DAYS, Measure, Result, Set, Span, When, counted};

const MAX_STEPS: usize = 30;

#[derive(Debug, Clone, clap::Args)]
pub struct Funnel {
    /// The steps, in order
    #[arg(value_name = "SET", required = true, num_args = 2..)]
    pub steps: Vec<String>,
    /// How many days after the first step the last may be; 0 is the same day
    #[arg(long = "within", value_name = "DAYS")]
    pub days: u16,
    /// The first day on which a user may start
    #[arg(long, value_name = "DAY")]
    pub from: When,
    /// The last such day [default: the newest whose days have all closed]
    #[arg(long, value_name = "DAY")]
    pub to: Option<When>,
    #[command(flatten)]
    pub grouping: Grouping,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Step {
    /// From 1.
    pub step: usize,
    /// As it was typed. It may be long, so the groups share it.
    #[serde(serialize_with = "as_text")]
    pub set: Arc<str>,
    pub value: Option<String>,
    pub users: u64,
    /// The step before.
    pub base: Option<u64>,
    pub rate: Option<f64>,
    pub status: Status,
    pub partial: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caveat: Option<Caveat>,
}

fn as_text<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(text)
}

pub struct Answer {
    /// The question in plain words.
    pub words: String,
    /// Each group's steps stand together.
    pub steps: Vec<Step>,
}

impl Funnel {
    /// The days that the flags name.
    pub fn days(&self) -> impl Iterator<Item = When> {
        [self.from].into_iter().chain(self.to)
    }

    /// The texts that may name a dimension.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().map(String::as_str).chain(self.grouping.texts())
    }

    pub fn answer(&self, bitmaps: &mut Bitmaps) -> Result<Answer> {
        if !(2..=MAX_STEPS).contains(&self.steps.len()) || self.days > MAX_REACH_DAYS {
            return Err(Error::invalid(format!(
                "a funnel takes 2 to {MAX_STEPS} steps, within at most {MAX_REACH_DAYS} days"
            )));
        }
        let steps = (1..).zip(&self.steps).map(|(step, text)| parse(bitmaps, &format!("step {step}"), text));
        let (mut steps, filter) = (steps.collect::<Result<Vec<_>>>()?, self.grouping.filter(bitmaps)?);
        steps[0] = steps[0].among_users();
        let reaching = |step: usize| Set::Funnel(steps[..step].into(), self.days, crate::model::Order::Possible);
        let (from, to) = (self.from.on(bitmaps.today), self.to.map(|to| to.on(bitmaps.today)));
        let typical = reaching(steps.len()).within(self.grouping.typical_segment(bitmaps)?.as_ref());
        let starts = bitmaps.dates(Some(from), to, &typical, true)?;
        let words = self.words(bitmaps, &steps, filter.as_ref(), starts);
        if starts.len() == 0 {
            return Ok(Answer { words, steps: Vec::new() });
        }

        let mut reach = Reach::new();
        reach.add(bitmaps, &reaching(steps.len()), starts);
        let groups = self.grouping.groups(bitmaps, &reach)?;
        let measure = |group: &Group, step| {
            let users = |step| reaching(step).within(group.segment.as_ref()).during(starts);
            Measure::new(starts.first, users(step), (step > 1).then(|| users(step - 1)))
        };
        let of_group = |group| (1..=steps.len()).map(move |step| measure(group, step));
        let measures = groups.iter().flat_map(of_group);
        check_limits(measures.clone())?;
        let counts = bitmaps.count(measures)?;
        let texts: Vec<Arc<str>> = self.steps.iter().map(|text| text.trim().into()).collect();
        let mut funnels: Vec<Vec<_>> = Vec::new();
        for (group, counts) in groups.iter().zip(counts.chunks(steps.len())) {
            let known = (1..).zip(&texts).zip(counts).filter(|(_, count)| count.support > Support::None);
            let rows = known.map(|((step, set), count)| Step {
                step,
                set: set.clone(),
                value: group.value.clone(),
                users: count.value.users,
                base: count.value.base,
                rate: count.value.rate(),
                status: count.status,
                partial: count.value.partial,
                caveat: count.caveat,
            });
            funnels.push(rows.collect());
        }
        funnels
            .sort_by_key(|steps| steps.first().map(|first| (first.value.as_deref() == Some(""), Reverse(first.users))));
        Ok(Answer { words, steps: funnels.concat() })
    }

    fn words(&self, bitmaps: &Bitmaps, steps: &[Set], filter: Option<&Set>, starts: Span) -> String {
        let wording = Wording { job: bitmaps.job, segment: None, date: None };
        let question =
            wording.question(&Set::Funnel(steps.into(), self.days, crate::model::Order::Possible), None, filter);
        format!("{question}; starting on {} ({starts})", counted(starts.len(), "day"))
    }
}
