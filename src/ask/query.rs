//! The size of any set on each of some dates, and what its users add up to.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;

use super::bitmaps::{Bitmaps, Count, Status, Support};
use super::comparison::{self, Against, Comparison};
use super::counting::Counting;
use super::groups::{Group, Grouping, Reach, parse};
use super::ids::Namer;
use super::means::{Mean, MeanComparison, Sample};
use super::remarks::{Asked, Remarks, Subject};
use super::row::{check_limits, interval};
use super::sentence::QuerySentence;
use super::verdict;
use crate::model::{Caveat, Day, Error, Measure, Need, Result, Set, Span, Summand, When, list_days};

/// All of a query but its set and its grouping.
#[derive(Debug, Clone, Default, clap::Args)]
#[command(group = clap::ArgGroup::new("start").args(["from", "total"]).multiple(true))]
pub struct Scope {
    /// Count those of this set who are in SET, and give their share of it
    #[arg(long, value_name = "SET")]
    pub of: Option<String>,
    /// One date, or today or yesterday [default: the newest whose days have all closed]
    #[arg(long, value_name = "DAY", conflicts_with_all = ["from", "to", "total"])]
    pub date: Option<When>,
    /// A row for each date from this one
    #[arg(long, value_name = "DAY")]
    pub from: Option<When>,
    /// The last date [default: the newest whose days have all closed]
    #[arg(long, value_name = "DAY", requires = "start")]
    pub to: Option<When>,
    /// One row for all the dates, with each user once; offsets count from a user's first date [default --from: where the data starts]
    #[arg(long)]
    pub total: bool,
    /// Add up an amount or a count over each row's users, as in 'revenue[0..27]', and give its mean
    #[arg(long, value_name = "AMOUNT")]
    pub sum: Option<String>,
    /// Set each rate or mean against that of this value of --by, and say whether chance could explain the difference
    #[arg(long, value_name = "VALUE", requires = "by")]
    pub against: Option<String>,
}

#[derive(Debug, Clone)]
pub struct Query {
    pub set: String,
    pub scope: Scope,
    pub grouping: Grouping,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Row {
    /// The first of the dates, for a total.
    pub date: Day,
    pub value: Option<String>,
    pub users: u64,
    pub base: Option<u64>,
    pub rate: Option<f64>,
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub status: Status,
    pub partial: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caveat: Option<Caveat>,
    #[serde(flatten)]
    pub mean: Option<Mean>,
    #[serde(flatten)]
    pub comparison: Option<Comparison>,
    #[serde(flatten)]
    pub mean_comparison: Option<MeanComparison>,
}

pub struct Answer {
    /// The question in plain words.
    pub words: String,
    /// `Some` for a total.
    pub total_of: Option<Span>,
    /// What `--by` was given.
    pub by: Option<String>,
    /// What `--sum` was given.
    pub sum: Option<String>,
    pub against: Option<Against>,
    pub rows: Vec<Row>,
}

/// A query whose names and dates have been checked.
struct Checked {
    words: String,
    counting: Counting,
    groups: Vec<Group>,
    /// Each has a row for each group.
    dates: Span,
}

impl Checked {
    fn measure(&self, date: Day, group: &Group) -> Measure {
        self.counting.measure(date, group.segment.as_ref())
    }

    /// For each date, one for each group.
    fn measures(&self) -> impl Iterator<Item = Measure> + Clone {
        self.dates.days().flat_map(move |date| self.groups.iter().map(move |group| self.measure(date, group)))
    }

    fn rows(&self) -> usize {
        self.dates.len() as usize * self.groups.len()
    }
}

impl Query {
    /// The days that the flags name.
    pub fn days(&self) -> impl Iterator<Item = When> {
        [self.scope.date, self.scope.from, self.scope.to].into_iter().flatten()
    }

    /// The texts that may name a dimension.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        let own = [&self.set].into_iter().chain(&self.scope.of).chain(&self.scope.sum);
        own.map(String::as_str).chain(self.grouping.texts())
    }

    pub fn answer(&self, bitmaps: &mut Bitmaps) -> Result<Answer> {
        let checked = self.check(bitmaps)?;
        let groups = &checked.groups;
        let mut against = self.scope.against.as_deref().map(|value| Against::among(groups, value)).transpose()?;
        let control = against.as_ref().map(|against| checked.measure(checked.dates.first, &groups[against.at]));
        let shared = control.iter().flat_map(|control| checked.measures().map(|it| comparison::shared(it, control)));
        let measures = checked.measures().chain(shared);
        check_limits(measures.clone())?;
        let remarks = self.remarks(bitmaps, &checked)?;
        let mut counts = bitmaps.count(measures.chain(remarks.measures()))?;
        let for_remarks = counts.split_off(counts.len() - remarks.measures().count());
        remarks.warn(bitmaps, &for_remarks, &counts[checked.rows().saturating_sub(groups.len())..checked.rows()]);
        let mut shared = counts[checked.rows()..].chunks(groups.len());
        let (mut rows, mut unknown) = (Vec::with_capacity(checked.rows()), Vec::new());
        for (date, counts) in checked.dates.days().zip(counts.chunks(groups.len())) {
            let compared = against.as_mut().zip(shared.next()).map(|(it, shared)| it.compare(groups, counts, shared));
            let row = |at: usize| Row {
                comparison: compared.as_ref().map(|compared| compared[at].0),
                mean_comparison: compared.as_ref().and_then(|compared| compared[at].1),
                ..row(date, &groups[at], &counts[at])
            };
            let mut of_date: Vec<_> =
                (0..groups.len()).filter(|at| counts[*at].support > Support::None).map(row).collect();
            of_date.sort_by_key(|row| (row.value.as_deref() == Some(""), Reverse((row.users, row.base))));
            unknown.extend(of_date.is_empty().then_some(date));
            rows.extend(of_date);
        }
        if !unknown.is_empty() {
            let reason = match checked.measures().take(1).any(|it| it.needs.iter().any(Need::is_of_numbers)) {
                true => {
                    "the amount or count is unknown on every day that it reads. Counts come only from imported logs"
                }
                false => "none of the days that it reads is known",
            };
            bitmaps.warn(format!("no row for {}: {reason}", list_days(unknown)));
        }
        let rates = rows.iter_mut().filter_map(|row| row.comparison.as_mut());
        verdict::judge(rates.map(|it| (it.p, &mut it.verdict)));
        let means = rows.iter_mut().filter_map(|row| row.mean_comparison.as_mut());
        verdict::judge(means.map(|it| (it.judged_p, &mut it.mean_verdict)));
        let Checked { words, counting: Counting { total_of, .. }, .. } = checked;
        Ok(Answer { words, total_of, by: self.grouping.by.clone(), sum: self.scope.sum.clone(), against, rows })
    }

    /// They are about the total, or else about the last date.
    fn remarks(&self, bitmaps: &Bitmaps, checked: &Checked) -> Result<Remarks> {
        let Checked { groups, counting, dates, .. } = checked;
        if dates.len() == 0 {
            return Ok(Remarks::default());
        }
        let (date, filter) = (dates.last, self.grouping.filter(bitmaps)?);
        let dates = counting.total_of.unwrap_or(Span::day(date));
        let subject = Subject { set: &counting.subject, dates, has_sum: counting.summand.is_some() };
        let mut remarks = Remarks::of_grouping(bitmaps, &self.grouping, groups, &subject)?;
        let (job, filter, sum) = (bitmaps.job, filter.as_ref(), self.scope.sum.as_deref());
        remarks.check_readings(&Asked { job, counting, filter, date, sum, compares: self.scope.against.is_some() });
        Ok(remarks)
    }

    /// Gives the id of each user of the one row. `force` accepts a partial one.
    pub fn list(
        &self,
        bitmaps: &mut Bitmaps,
        force: bool,
        namer: &mut Namer,
        emit: impl FnMut(&str) -> Result<()> + Send,
    ) -> Result<()> {
        if self.scope.sum.is_some() {
            return Err(Error::invalid("--sum would have no effect on a list of ids"));
        }
        let checked = self.check(bitmaps)?;
        check_limits(checked.measures())?;
        let Ok(measure) = checked.measures().exactly_one() else {
            return Err(Error::invalid(format!(
                "--ids lists the users of one row, and this question has {}: give --date or --total, and --where for --by",
                checked.rows()
            )));
        };
        bitmaps.list_row(measure, force, namer, emit)
    }

    fn check(&self, bitmaps: &mut Bitmaps) -> Result<Checked> {
        let Scope { of, date, from, to, total, sum, against } = &self.scope;
        if against.is_some() && (of.is_none() && sum.is_none() || self.grouping.by.is_none()) {
            return Err(Error::invalid(
                "--against compares groups' rates or means, so it needs --by, and --of or --sum",
            ));
        }
        // With `--of`, a bare `not` has users to leave some out of. In a total it would be met on any one of a user's dates,
        // unless it has offsets, which count from their first.
        let negated = of.as_ref().and_then(|_| bitmaps.job.question_among_others(&self.set, bitmaps.as_of()).ok());
        let set = match negated.filter(|set| !total || set.has_offsets()) {
            Some(set) => set,
            None => parse(bitmaps, "the set", &self.set)?,
        };
        let filter = self.grouping.filter(bitmaps)?;
        let (subject, measured) = match of {
            Some(text) => (parse(bitmaps, "--of", text)?, Some(set)),
            None => (set, None),
        };
        let summand = sum.as_deref().map(|text| bitmaps.job.summand(text, bitmaps.as_of())).transpose();
        let summand = summand.map_err(|mistake| Error::invalid(format!("--sum: {mistake}")))?;

        let [from, to] = [date.or(*from), date.or(*to)].map(|when| when.map(|when| when.on(bitmaps.today)));
        let typical_subject = subject.among_users().picked_by(self.grouping.typical_segment(bitmaps)?.as_ref());
        let also_read = measured.iter().cloned().chain(summand.map(Summand::days_read));
        let all_that_is_read = also_read.fold(typical_subject, Set::and);
        let from = if from.is_none() && *total { Some(bitmaps.first_date(&all_that_is_read)?) } else { from };
        let mut dates = bitmaps.dates(from, to, &all_that_is_read, *total)?;
        let sentence = QuerySentence {
            subject: &subject,
            measured: measured.as_ref(),
            summand,
            filter: filter.as_ref(),
            by: self.grouping.by.as_deref(),
            dates,
            is_total: *total,
        };
        let (words, subject) = (sentence.text(bitmaps.job), subject.among_users());

        let mut reach = Reach::new();
        reach.required_value = against.as_deref();
        reach.add_subject(bitmaps, &subject, dates);
        let groups = self.grouping.groups(bitmaps, &reach)?;
        let total_of = total.then_some(dates);
        if *total {
            dates.last = dates.last.min(dates.first);
        }
        Ok(Checked { words, counting: Counting { subject, measured, summand, total_of }, groups, dates })
    }
}

fn row(date: Day, group: &Group, count: &Count) -> Row {
    let Count { value, status, caveat, .. } = count;
    let (low, high) = value.base.and_then(|base| interval(value.users, base)).unzip();
    Row {
        date,
        value: group.value.clone(),
        users: value.users,
        base: value.base,
        rate: value.rate(),
        low,
        high,
        status: *status,
        partial: value.partial,
        mean: Sample::of(count).map(Mean::of),
        comparison: None,
        mean_comparison: None,
        caveat: *caveat,
    }
}
