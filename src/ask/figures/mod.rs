//! Figures that are worked out on the spot: those of `--where` and `--by`, and those that the job does not publish.

mod labels;
mod sentence;
mod spending;

use std::collections::BTreeMap;

use itertools::Itertools;

use self::sentence::Wording;
use self::spending::RunningTotals;
use super::bitmaps::{Bitmaps, Status as RowStatus, Support};
use super::groups::{Grouping, Reach, parse};
use super::remarks::remark_on_rows_of_sum;
use super::row::MAX_WORK;
use crate::model::{
    Audience, Cohort, Day, Error, Family, Figure, Filter, Job, Label, Measure, Metric, Offset, Result, Set, Span,
    Status, Sum, Summand, Value, grouped,
};

pub const MAX_FIGURES: usize = 1_000_000;

/// A report to work out.
#[derive(Clone, Copy)]
pub struct ReportRequest<'a> {
    pub filter: &'a Filter,
    pub grouping: &'a Grouping,
    /// False if a table with sums will show only those. Its cells then count the whole cohort as their users, which
    /// spares reading who came back.
    pub shows_returns: bool,
    /// Whether to give each cohort's size too, as a retention figure with no offset.
    pub shows_sizes: bool,
    pub most_figures: usize,
}

/// The figures of a report that is within the limits, before they have been worked out.
pub struct WorkedOut {
    /// With its names spelled as the job spells them.
    pub filter: Filter,
    /// What is counted, in words.
    pub sentence: String,
    /// The last days of the figures.
    days: Span,
    /// What is counted on each of those days, in this order.
    tasks: Vec<(Task, Label)>,
    cohorts: BTreeMap<String, Cohort>,
    quantity: Option<Family>,
    shows_returns: bool,
    populations: Vec<Population>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Task {
    /// What a cohort spent in one period.
    Spending,
    /// The size of a cohort.
    Size,
    Figure,
}

/// The users whom the figures with one `segment` are about.
enum Population {
    Everyone,
    Segment(String, Set),
    Group(String, Set),
}

impl Population {
    fn name(&self) -> Option<&String> {
        match self {
            Self::Everyone => None,
            Self::Segment(name, _) | Self::Group(name, _) => Some(name),
        }
    }

    fn audience(&self) -> Audience<'_> {
        match self {
            Self::Everyone => Audience::Everyone,
            Self::Segment(_, set) => Audience::Segment(set),
            Self::Group(_, filter) => Audience::PickedBy(filter),
        }
    }
}

impl ReportRequest<'_> {
    pub fn prepare(&self, bitmaps: &mut Bitmaps) -> Result<WorkedOut> {
        let (job, filter) = (bitmaps.job, self.checked_filter(bitmaps.job)?);
        let days = Span::new(filter.dates().first.max(job.since), bitmaps.last_readable);
        let labels = labels::wanted(job, &filter, days.len());
        let looks_ahead = self.grouping.filter(bitmaps)?.is_some_and(|filter| filter.looks_ahead());
        if looks_ahead && labels.iter().any(|label| label.metric != Metric::RETENTION && !label.metric.is_custom()) {
            return Err(Error::invalid(
                "--where: a filter that reads later days can only pick a cohort, so add --metric retention",
            ));
        }
        let (cohorts, shows_returns) =
            (cohorts(bitmaps, &filter, &labels)?, self.shows_returns || filter.sum.is_none());
        let wording = Wording {
            filter: &filter,
            grouping: self.grouping,
            labels: &labels,
            cohorts: &cohorts,
            shows_returns,
            looks_ahead,
        };
        let mut report = WorkedOut {
            sentence: wording.sentence(),
            cohorts,
            quantity: filter.sum.as_deref().map(|text| quantity(bitmaps, text)).transpose()?,
            tasks: self.tasks(labels),
            shows_returns,
            populations: Vec::new(),
            days,
            filter,
        };
        // This is checked before the values of `--by` are looked for, which can take a while.
        self.check_size(&report, job, 1)?;
        report.populations = self.populations(bitmaps, &report)?;
        self.check_size(&report, job, report.populations.len())?;
        if let Some(quantity) = report.quantity.filter(|_| report.filter.sums_active_users())
            && let Some(remark) = remark_on_rows_of_sum(job, quantity, self.grouping.filter(bitmaps)?.iter())
        {
            bitmaps.warn(remark);
        }
        Ok(report)
    }

    fn checked_filter(&self, job: &Job) -> Result<Filter> {
        let Filter { cohort, metric, segment, period, returns, n, .. } = self.filter;
        if !segment.is_empty() && !self.grouping.is_empty() {
            return Err(Error::invalid("--segment does not go with --where or --by: name the segment in --where"));
        }
        let is_about_cohorts = metric.iter().all(|metric| *metric == Metric::RETENTION)
            && period.is_none_or(|period| period.is_calendar());
        // The cohort may be any set, so it is checked when it is parsed.
        let filter = Filter { cohort: None, ..self.filter.clone() }.checked(job, [])?;
        if returns.is_some() && !is_about_cohorts {
            return Err(Error::invalid("--return is only for --metric retention, by day, week or month"));
        }
        if filter.sums_active_users() && (cohort.is_some() || n.is_some()) {
            return Err(Error::invalid("--sum: active users have no --cohort or -n; --metric retention has them"));
        }
        if filter.sum.is_some() && !is_about_cohorts && !filter.sums_active_users() {
            return Err(Error::invalid(
                "--sum is for --metric active alone, or for --metric retention by day, week or month",
            ));
        }
        Ok(Filter { cohort: cohort.clone(), ..filter }.with_known_cohort(job))
    }

    /// A day's sums come before its figures, which need them. They also stand together, so that the engine adds up each
    /// user's total for the period once and every cohort shares it.
    fn tasks(&self, labels: Vec<Label>) -> Vec<(Task, Label)> {
        let mut last_offsets = BTreeMap::new();
        for label in labels.iter().filter(|label| label.metric == Metric::RETENTION) {
            let last = last_offsets.entry(label.without_offset()).or_insert(0);
            *last = label.offset.map_or(0, Offset::last).max(*last);
        }
        let mut tasks = Vec::new();
        for (table, last) in last_offsets {
            if self.filter.sum.is_some() {
                tasks.extend((0..=last).map(|n| (Task::Spending, table.clone().with_n(n))));
            }
            tasks.extend(self.shows_sizes.then_some((Task::Size, table)));
        }
        tasks.extend(labels.into_iter().map(|label| (Task::Figure, label)));
        tasks
    }

    fn populations(&self, bitmaps: &mut Bitmaps, report: &WorkedOut) -> Result<Vec<Population>> {
        let (job, named) = (bitmaps.job, &report.filter.segment);
        if self.grouping.is_empty() {
            let everyone = (named.is_empty() || named.contains(&String::new())).then_some(Population::Everyone);
            let segments = job.segments.iter().filter(|segment| named.contains(&segment.name));
            let segments = segments.map(|segment| Population::Segment(segment.name.clone(), segment.set.clone()));
            return Ok(everyone.into_iter().chain(segments).collect());
        }
        let mut reach = Reach::new();
        for day in report.days.days().filter(|_| self.grouping.by.is_some()) {
            for (task, label) in report.tasks_of(job, day).filter(|(task, _)| *task == Task::Figure) {
                let measure = report.measure(job, *task, label.clone(), day, Audience::PickedBy(&Reach::GROUP));
                measure.inspect(|measure| reach.add_picked(bitmaps, measure));
            }
        }
        let groups = self.grouping.groups(bitmaps, &reach)?.into_iter();
        Ok(groups.filter_map(|group| Some(Population::Group(group.name, group.segment?))).collect())
    }

    fn check_size(&self, report: &WorkedOut, job: &Job, populations: usize) -> Result<()> {
        let tasks = report.days.days().flat_map(|day| report.tasks_of(job, day));
        let figures = tasks.filter(|(task, _)| *task == Task::Figure).take(self.most_figures + 1).count();
        let work_of = |set: &Set| set.work(report.days.last);
        let of_cohort = report.cohorts.values().map(|it| work_of(&it.start).max(work_of(&it.returns))).max();
        let of_filters = report.populations.iter().filter_map(|it| it.audience().set()).map(work_of);
        let work = of_filters.chain(of_cohort).fold(0, u64::saturating_add);
        if figures * populations > self.most_figures || work.saturating_mul(figures as u64) > MAX_WORK {
            return Err(Error::invalid(format!(
                "a report is worked out for at most {} figures, and fewer for long sets: narrow it with --from, \
                 --period or --metric",
                grouped(self.most_figures as u64)
            )));
        }
        Ok(())
    }
}

/// The cohorts that `labels` name.
fn cohorts(bitmaps: &Bitmaps, filter: &Filter, labels: &[Label]) -> Result<BTreeMap<String, Cohort>> {
    let returns = filter.returns.as_deref().map_or(Ok(Set::ACTIVE), |text| parse(bitmaps, "--return", text))?;
    let cohort = |name: &String| {
        let start = bitmaps.job.cohort_named(name).map_or_else(|| parse(bitmaps, "--cohort", name), Ok)?;
        Ok((name.clone(), Cohort { start: start.among_users(), returns: returns.clone() }))
    };
    labels.iter().filter_map(|label| label.cohort.as_ref()).chain(&filter.cohort).unique().map(cohort).collect()
}

fn quantity(bitmaps: &Bitmaps, text: &str) -> Result<Family> {
    let summand = bitmaps.job.summand(text, bitmaps.today).map_err(|it| Error::invalid(format!("--sum: {it}")))?;
    match summand.days {
        None => Ok(summand.quantity),
        Some(_) => Err(Error::invalid("--sum: each cell adds up its own period, so leave out the days in brackets")),
    }
}

impl WorkedOut {
    /// Hands the figures over as they are worked out, a day after another. Each is as a run would publish it now.
    pub fn for_each(&self, bitmaps: &mut Bitmaps, mut emit: impl FnMut(Figure) -> Result<()>) -> Result<()> {
        let (job, mut totals) = (bitmaps.job, RunningTotals::default());
        let of_day = |day| {
            let tasks = Vec::from_iter(self.tasks_of(job, day));
            self.populations.iter().cartesian_product(tasks).filter_map(move |(population, (task, label))| {
                let label = Label { segment: population.name().cloned(), ..label.clone() };
                let measure = self.measure(job, *task, label.clone(), day, population.audience())?;
                Some(((*task, label, measure.date), measure))
            })
        };
        bitmaps.count_each(self.days.days().flat_map(of_day), |bitmaps, (task, label, date), count| {
            if task == Task::Spending {
                return totals.add(label, date, count);
            }
            if count.support != Support::All {
                return Ok(());
            }
            // The sets that were typed can read later days than the figure's own.
            let is_final = [bitmaps.status_on(label.last_day(date)), count.status] == [RowStatus::Final; 2];
            let status = if is_final { Status::Final } else { Status::Provisional };
            let (spending, is_spending_partial) = totals.of(&label, date)?.unzip();
            let value = Value { partial: count.value.partial || is_spending_partial == Some(true), ..count.value };
            emit(Figure { label, date, value, status, caveat: count.caveat, spending: spending.map(Box::new) })
        })
    }

    /// The tasks whose last day is `day`.
    fn tasks_of(&self, job: &Job, day: Day) -> impl Iterator<Item = &(Task, Label)> {
        let of_periods = self.tasks.chunk_by(|(_, one), (_, next)| one.period == next.period);
        let ending = of_periods.filter(move |tasks| tasks[0].1.period.ends_on(day, job.metrics.week_start));
        ending.flatten().filter(move |(_, label)| {
            job.is_filed_under(label, day) && {
                let date = label.date(day);
                let is_before_the_data = label.cohort.is_some() && label.period.days(date, 0).last < job.since;
                self.filter.dates().contains(date) && !is_before_the_data
            }
        })
    }

    /// `None` if it reads days that have not closed.
    fn measure(&self, job: &Job, task: Task, label: Label, day: Day, audience: Audience) -> Option<Measure> {
        let date = label.date(day);
        let measure = match label.cohort.as_ref().and_then(|name| self.cohorts.get(name)) {
            None => {
                // Each day adds for those who are active in the audience on it, so that days add up to their month.
                let (active, period) = (audience.pick(&Set::ACTIVE), label.period.days(date, 0));
                let sum = self.quantity.map(|quantity| Summand { quantity, days: None }.in_total(&active, period));
                let measure = job.recipe_for(label, day, audience)?.measure;
                if sum.is_some() { measure.summing(sum) } else { measure }
            }
            Some(cohort) => {
                let period = label.period.days(date, label.periods_ahead());
                let retention = job.metrics.recipe(label, date, audience, Some(cohort))?.measure;
                match task {
                    Task::Figure if self.shows_returns => retention,
                    Task::Figure => Measure::new(date, retention.base.clone()?, retention.base),
                    Task::Size => Measure::new(date, retention.base?, None),
                    Task::Spending => {
                        let sum = audience.narrow(Sum { is_by_user: false, ..Sum::new(self.quantity?, period) });
                        Measure::new(date, retention.base?, None).summing(Some(sum))
                    }
                }
            }
        };
        (measure.last_day() <= Some(self.days.last)).then_some(measure)
    }
}
