//! Which series of figures a job has, which dates each is due on, and why a figure that is due may be absent.
//!
//! A reason is given for every date, whether or not its figure exists. So an outline does not depend on the segment or
//! the filter, and the page looks a reason up only where it finds no figure.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use crate::model::{Day, Evidence, Job, Label, Metric, Need, Offset, Period, Span, Unit};
use crate::results::JobStatus;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
enum Reason {
    Gap,
    Early,
    Nobody,
    Expired,
    Retired,
    LeftOut,
    Uncomputed,
}

/// Each reason's name, and what follows it after a colon.
const WORDINGS: [(Reason, &str, &str); 7] = [
    (Reason::Gap, "No data", "a day that it needs has no data. This is not a zero."),
    (Reason::Early, "Too early", "it would read days from before the job’s first."),
    (Reason::Nobody, "No users", "nobody was active in its period."),
    (Reason::Expired, "No longer kept", "it reads days that are older than history.keep_days."),
    (Reason::Retired, "No longer computed", "the job file does not ask for it any more."),
    (Reason::LeftOut, "Not in this report", "the report was made for other dates."),
    (
        Reason::Uncomputed,
        "Not computed",
        "it was added later, or its keys had expired. A backfill fills in what it can.",
    ),
];

#[derive(Debug, Serialize)]
pub struct Outline {
    series: Vec<Series>,
    reasons: BTreeMap<Reason, Wording>,
}

#[derive(Debug, Serialize)]
struct Wording {
    name: &'static str,
    meaning: &'static str,
}

#[derive(Debug, Serialize)]
struct Series {
    metric: String,
    period: String,
    cohort: Option<String>,
    n: Option<u16>,
    through: Option<u16>,
    /// How many periods after its own a figure reads. It is due once the last of them has closed.
    periods_ahead: i32,
    /// The date of the newest figure that is due.
    newest: Day,
    /// Whether the job has stopped computing it.
    retired: bool,
    /// In ascending order, up to `newest`.
    if_absent: Vec<Stretch>,
}

/// The dates after those of the stretch before, up to and including `until`.
#[derive(Debug, Serialize)]
struct Stretch {
    until: Day,
    reason: Reason,
}

/// The date of the newest figure that has been found for each label, in any segment.
#[derive(Debug, Default)]
pub struct Found(BTreeMap<Label, Day>);

impl Found {
    pub fn add(&mut self, label: &Label, date: Day) {
        let newest = self.0.entry(Label { segment: None, ..label.clone() }).or_insert(date);
        *newest = date.max(*newest);
    }

    /// The last day that any of the figures reads.
    pub fn last_day(&self) -> Option<Day> {
        self.0.iter().map(|(label, date)| label.last_day(*date)).max()
    }
}

/// What is known of a job's days, from which each reason follows.
pub struct Circumstances<'a> {
    job: &'a Job,
    /// `None` before the first run.
    newest_day: Option<Day>,
    /// The runs of days that have no data, in ascending order. The first is all that comes before the job's `since`.
    unknown: Vec<Span>,
    /// The dates that figures were asked for.
    dates: Span,
    /// Figures that are worked out on request cannot have been missed by a run, so no backfill would bring one.
    is_on_request: bool,
}

impl<'a> Circumstances<'a> {
    pub fn new(job: &'a Job, status: &JobStatus, dates: Span, is_on_request: bool) -> Self {
        let gaps = status.gaps.iter().chain(&status.shrunk).copied();
        let mut unknown = Span::runs(gaps.chain([job.since - 1]).sorted_unstable().dedup());
        unknown[0].first = Day::MIN;
        Self { job, newest_day: status.newest_day, unknown, dates, is_on_request }
    }

    /// The series that the job file asks for, and any others that have been `found`.
    pub fn of_job(&self, found: &Found) -> Outline {
        let asked_for: BTreeSet<_> = self.job.metrics.labels().collect();
        // A custom metric that now looks further ahead is still the same series.
        let is_redefined = |label: &Label| {
            label.metric.is_custom() && asked_for.iter().any(|it| it.metric.name() == label.metric.name())
        };
        let others = found.0.iter().filter(|(label, _)| !asked_for.contains(label) && !is_redefined(label));
        let others = others.filter_map(|(label, date)| self.series(label, Some(*date)));
        Outline::of(asked_for.iter().filter_map(|label| self.series(label, None)).chain(others))
    }

    /// Only the series that have been `found`, as in a report.
    pub fn of_found(&self, found: &Found) -> Outline {
        let asked_for: BTreeSet<_> = self.job.metrics.labels().collect();
        let series = found.0.iter().filter_map(|(label, date)| {
            let is_wanted = self.is_on_request || asked_for.contains(label);
            self.series(label, (!is_wanted).then_some(*date))
        });
        Outline::of(series)
    }

    /// The columns of a cohort table for any start and return, from `n = 0` as far as the data goes. Every such table
    /// reads the same days, so that of active users stands for all.
    pub fn of_cohort_table(&self, unit: Unit) -> Outline {
        let label = |n| Label {
            cohort: Some("active".into()),
            offset: Some(Offset::single(n)),
            ..Label::new(Metric::RETENTION, Period::Calendar(unit))
        };
        let columns = (0..=u16::MAX).map_while(|n| self.series(&label(n), None));
        Outline::of(columns.take_while(|series| series.newest >= self.dates.first))
    }

    /// `last_figure` is the date of the newest figure of a series that the job file does not ask for. Returns `None`
    /// if no figure of the series could exist yet.
    fn series(&self, label: &Label, last_figure: Option<Day>) -> Option<Series> {
        let week_start = self.job.metrics.week_start;
        let last_day =
            Span::new(self.job.since, self.newest_day?).days().rfind(|day| label.period.ends_on(*day, week_start))?;
        let newest = label.date(last_day);
        let has_begun = |date: &Day| label.period.days(*date, 0).last >= self.job.since;
        if !has_begun(&newest) {
            return None;
        }
        // A series that is still being published belongs to a job file that has changed since it was read.
        let retired_after = last_figure.filter(|date| *date < newest);
        let dates = std::iter::successors(Some(newest), |date| Some(label.period.step(*date, -1)));
        let dates = dates.take_while(|date| has_begun(date) && *date >= self.dates.first).collect_vec();

        let before_all = label.period.step(*dates.last().unwrap_or(&newest), -1);
        let first_reason = if has_begun(&before_all) { Reason::LeftOut } else { Reason::Early };
        let mut if_absent = vec![Stretch { until: before_all, reason: first_reason }];
        let newest_needs = self.needs(label, newest);
        for date in dates.into_iter().rev() {
            let reason = match label.period {
                _ if date > self.dates.last => Reason::LeftOut,
                _ if retired_after.is_some_and(|last| date > last) => Reason::Retired,
                // Months differ in length. Any other figure reads the same days as the newest, moved back.
                Period::Calendar(Unit::Month) => self.reason(label, date, &self.needs(label, date), 0),
                _ => self.reason(label, date, &newest_needs, date - newest),
            };
            let reason = if reason == Reason::Uncomputed && retired_after.is_some() { Reason::Retired } else { reason };
            match if_absent.last_mut() {
                Some(stretch) if stretch.reason == reason => stretch.until = date,
                _ => if_absent.push(Stretch { until: date, reason }),
            }
        }
        if let [Stretch { reason: Reason::Early, .. }] = if_absent[..] {
            return None;
        }
        Some(Series {
            metric: label.metric.name().into(),
            period: label.period.to_string(),
            cohort: label.cohort.clone(),
            n: label.offset.map(|offset| offset.n),
            through: label.offset.and_then(|offset| offset.through),
            periods_ahead: label.periods_ahead(),
            newest,
            retired: retired_after.is_some(),
            if_absent,
        })
    }

    /// The runs of days that must each have a known day for the figure to exist.
    fn needs(&self, label: &Label, date: Day) -> Vec<Need> {
        match self.job.recipe(label, label.last_day(date)) {
            Some(recipe) => recipe.measure.needs,
            // The job does not define it, so all that is known is what its label says.
            None => [0, label.periods_ahead()].map(|ahead| Need::activity(label.period.days(date, ahead))).into(),
        }
    }

    /// The figure's needs are `needs` moved by `shift` days.
    fn reason(&self, label: &Label, date: Day, needs: &[Need], shift: i32) -> Reason {
        let dated = needs.iter().filter(|need| !matches!(need.evidence, Evidence::Undated(_)));
        let spans = dated.map(|need| Span::new(need.span.first + shift, need.span.last + shift));
        let oldest_kept = self.job.history.as_ref().zip(self.newest_day).map(|(it, newest)| it.oldest_kept(newest));
        if spans.clone().any(|span| span.last < self.job.since) {
            Reason::Early
        } else if spans.clone().any(|span| self.is_unknown(span)) {
            Reason::Gap
        } else if self.job.metrics.is_of_nobody(label, label.last_day(date)) {
            Reason::Nobody
        } else if spans.clone().any(|span| Some(span.last) < oldest_kept) {
            Reason::Expired
        } else if self.is_on_request {
            Reason::Gap
        } else {
            Reason::Uncomputed
        }
    }

    /// Whether none of these days has data.
    fn is_unknown(&self, days: Span) -> bool {
        let run = self.unknown.get(self.unknown.partition_point(|run| run.last < days.last));
        run.is_some_and(|run| run.first <= days.first.max(Day::MIN))
    }
}

impl Outline {
    fn of(series: impl Iterator<Item = Series>) -> Self {
        let reasons = WORDINGS.map(|(reason, name, meaning)| (reason, Wording { name, meaning })).into();
        Self { series: series.collect(), reasons }
    }
}
