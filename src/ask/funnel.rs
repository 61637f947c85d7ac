//! How many users get from each step to the next.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::bitmaps::{Bitmaps, Status, Support};
use super::groups::{Group, Grouping, Reach, parse};
use super::ids::Namer;
use super::remarks::{Remarks, Subject};
use super::row::check_limits;
use super::sentence::FunnelSentence;
use crate::model::{Caveat, Error, MAX_REACH_DAYS, Measure, Order, Result, Set, Span, When};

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
    /// How many of its users count only if events of one day came in an order that is not known.
    pub assumed: u64,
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

/// Whose ids to list.
#[derive(Debug, Clone, Copy)]
pub struct Listed {
    /// The users who reached this step, counting from 1.
    pub step: usize,
    /// Leaves out those who reached the next step too.
    pub dropped: bool,
    /// Accepts a partial row.
    pub force: bool,
}

/// A funnel whose names and dates have been checked.
struct Checked {
    words: String,
    steps: Vec<Set>,
    days: u16,
    starts: Span,
    groups: Vec<Group>,
}

impl Checked {
    /// The users of a group who reached a step, counting from 1. The group narrows only the first step.
    fn reaching(&self, step: usize, group: &Group, order: Order) -> Set {
        let first = self.steps[0].picked_by(group.segment.as_ref());
        let steps = std::iter::once(first).chain(self.steps[1..step].iter().cloned());
        Set::Funnel(steps.collect(), self.days, order).during(self.starts)
    }

    /// A measure for each step, and after each another of the users whose order is certain, if any can be in doubt.
    fn measures_of(&self, group: &Group) -> impl Iterator<Item = Measure> + Clone {
        (1..=self.steps.len()).flat_map(move |step| {
            let users = |step, order| self.reaching(step, group, order);
            let base = (step > 1).then(|| users(step - 1, Order::Possible));
            let certain =
                self.has_order(step).then(|| Measure::new(self.starts.first, users(step, Order::Certain), None));
            std::iter::once(Measure::new(self.starts.first, users(step, Order::Possible), base)).chain(certain)
        })
    }

    /// Whether two of the steps up to this one are events, whose order within a day matters.
    fn has_order(&self, step: usize) -> bool {
        self.steps[..step].iter().filter(|step| step.has_an_event_way()).count() > 1
    }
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
        let checked = self.check(bitmaps)?;
        let measures = checked.groups.iter().flat_map(|group| checked.measures_of(group));
        check_limits(measures.clone())?;
        let subject = Subject { set: &checked.steps[0], dates: checked.starts, has_sum: false };
        let remarks = Remarks::of_grouping(bitmaps, &self.grouping, &checked.groups, &subject)?;
        let mut counts = bitmaps.count(measures.chain(remarks.measures()))?.into_iter();
        let mut first_steps = Vec::new();
        let texts: Vec<Arc<str>> = self.steps.iter().map(|text| text.trim().into()).collect();
        let mut funnels = Vec::new();
        for group in &checked.groups {
            let mut rows = Vec::new();
            for (step, set) in (1..).zip(&texts) {
                let (count, certain) = (counts.next(), checked.has_order(step).then(|| counts.next()).flatten());
                first_steps.extend(count.filter(|_| step == 1));
                let Some(count) = count.filter(|count| count.support > Support::None) else { continue };
                rows.push(Step {
                    step,
                    set: set.clone(),
                    value: group.value.clone(),
                    users: count.value.users,
                    base: count.value.base,
                    rate: count.value.rate(),
                    status: count.status,
                    partial: count.value.partial,
                    assumed: certain.map_or(0, |certain| count.value.users.saturating_sub(certain.value.users)),
                    caveat: count.caveat,
                });
            }
            funnels.push(rows);
        }
        remarks.warn(bitmaps, counts.as_slice(), &first_steps);
        funnels
            .sort_by_key(|steps| steps.first().map(|first| (first.value.as_deref() == Some(""), Reverse(first.users))));
        Ok(Answer { words: checked.words, steps: funnels.concat() })
    }

    /// Gives the id of each user who reached a step.
    pub fn list(
        &self,
        bitmaps: &mut Bitmaps,
        Listed { step, dropped, force }: Listed,
        namer: &mut Namer,
        emit: impl FnMut(&str) -> Result<()> + Send,
    ) -> Result<()> {
        let steps = self.steps.len();
        if !(1..=steps).contains(&step) {
            return Err(Error::invalid(format!("--step: the funnel's steps are 1 to {steps}")));
        }
        if dropped && step == steps {
            return Err(Error::invalid(format!("--dropped: step {step} is the last, so nobody drops out after it")));
        }
        if self.grouping.by.is_some() {
            return Err(Error::invalid("--ids lists the users of one row: give --where for --by"));
        }
        let checked = self.check(bitmaps)?;
        let group = checked.groups.iter().exactly_one();
        let group = group.map_err(|_| Error::invalid("there is no row to list: its days have not closed"))?;
        let reaching = |step| checked.reaching(step, group, Order::Possible);
        let users = if dropped { reaching(step).and_not(reaching(step + 1)) } else { reaching(step) };
        let measure = Measure::new(checked.starts.first, users, None);
        check_limits([measure.clone()])?;
        bitmaps.list_row(measure, force, namer, emit)
    }

    fn check(&self, bitmaps: &mut Bitmaps) -> Result<Checked> {
        if !(2..=MAX_STEPS).contains(&self.steps.len()) || self.days > MAX_REACH_DAYS {
            return Err(Error::invalid(format!(
                "a funnel takes 2 to {MAX_STEPS} steps, within at most {MAX_REACH_DAYS} days"
            )));
        }
        let typed = (1..).zip(&self.steps).map(|(step, text)| parse(bitmaps, &format!("step {step}"), text));
        let (typed, filter): (Vec<_>, _) = (typed.try_collect()?, self.grouping.filter(bitmaps)?);
        let mut steps: Vec<_> = typed.iter().map(Set::as_step).collect();
        steps[0] = typed[0].among_users().as_step();

        for (step, set) in (1..).zip(&typed).skip(1) {
            if let Some(doubt) = doubt_about_later_step(set) {
                bitmaps.warn(format!("step {step} {doubt}"));
            }
        }

        let (from, to) = (self.from.on(bitmaps.today), self.to.map(|to| to.on(bitmaps.today)));
        let mut typical = steps.clone();
        typical[0] = steps[0].picked_by(self.grouping.typical_segment(bitmaps)?.as_ref());
        let starts = bitmaps.dates(Some(from), to, &Set::Funnel(typical.into(), self.days, Order::Possible), true)?;
        let by = self.grouping.by.as_deref();
        let sentence = FunnelSentence { steps: &typed, days: self.days, filter: filter.as_ref(), by, starts };

        let mut reach = Reach::new();
        reach.add_subject(bitmaps, &steps[0], starts);
        let groups = if starts.len() == 0 { Vec::new() } else { self.grouping.groups(bitmaps, &reach)? };
        Ok(Checked { words: sentence.text(bitmaps.job), steps, days: self.days, starts, groups })
    }
}

/// A later step is tried on every day of the window, which gives some sets a meaning that nobody expects.
fn doubt_about_later_step(step: &Set) -> Option<&'static str> {
    match step {
        Set::AndNot(users, _) if users.narrowed_names().iter().all(Option::is_none) => Some(
            "is met on any one day without it, so nearly everyone passes. Those who never took a step are the ones who \
             dropped out before it",
        ),
        _ if step.has_offsets() => {
            Some("counts its days from any day of the window, and not from the first step. For retention, ask a query")
        }
        _ => None,
    }
}
