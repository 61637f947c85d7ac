//! The size of any set, on each of some dates.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;

use super::bitmaps::{Bitmaps, Count, Status, Support};
use super::comparison::{self, Against, Comparison};
use super::groups::{Group, Grouping, Reach, parse};
use super::ids::Namer;
use super::row::{check_limits, interval};
use super::words::Wording;
use crate::model::{Caveat, Day, Error, Measure, Result, Set, Span, When, check_order, list_days};

/// All of a query but its set and its grouping.
#[derive(Debug, Clone, Default, clap::Args)]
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
    #[arg(long, value_name = "DAY", requires = "from")]
    pub to: Option<When>,
    /// One row for all the dates, with each user once
    #[arg(long, requires = "from")]
    pub total: bool,
    /// Set each rate against that of this value of --by, and say whether chance could explain the difference
    #[arg(long, value_name = "VALUE", requires_all = ["of", "by"])]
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
    pub comparison: Option<Comparison>,
}

pub struct Answer {
    /// The question in plain words.
    pub words: String,
    /// `Some` for a total.
    pub total_of: Option<Span>,
    /// What `--by` was given.
    pub by: Option<String>,
    pub against: Option<Against>,
    pub rows: Vec<Row>,
}

/// A query whose names and dates have been checked.
struct Checked {
    words: String,
    total_of: Option<Span>,
    groups: Vec<Group>,
    /// Each has a row for each group.
    dates: Span,
    users: Set,
    base: Option<Set>,
}

impl Checked {
    fn measure(&self, date: Day, group: &Group) -> Measure {
        let within = |set: &Set| {
            let set = set.within(group.segment.as_ref());
            self.total_of.map_or(set.clone(), |dates| set.during(dates))
        };
        Measure::new(date, within(&self.users), self.base.as_ref().map(within))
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
        [&self.set].into_iter().chain(&self.scope.of).map(String::as_str).chain(self.grouping.texts())
    }

    pub fn answer(&self, bitmaps: &mut Bitmaps) -> Result<Answer> {
        let checked = self.check(bitmaps)?;
        let groups = &checked.groups;
        let mut against = self.scope.against.as_deref().map(|value| Against::among(groups, value)).transpose()?;
        let control = against.as_ref().map(|against| checked.measure(checked.dates.first, &groups[against.at]));
        let shared = control.iter().flat_map(|control| checked.measures().map(|it| comparison::shared(it, control)));
        let measures = checked.measures().chain(shared);
        check_limits(measures.clone())?;
        let counts = bitmaps.count(measures)?;
        let mut shared = counts[checked.rows()..].chunks(groups.len());
        let (mut rows, mut unknown) = (Vec::with_capacity(checked.rows()), Vec::new());
        for (date, counts) in checked.dates.days().zip(counts.chunks(groups.len())) {
            let compared = against.as_mut().zip(shared.next()).map(|(it, shared)| it.compare(groups, counts, shared));
            let row = |at: usize| Row {
                comparison: compared.as_ref().map(|compared| compared[at]),
                ..row(date, &groups[at], &counts[at])
            };
            let mut of_date: Vec<_> =
                (0..groups.len()).filter(|at| counts[*at].support > Support::None).map(row).collect();
            of_date.sort_by_key(|row| (row.value.as_deref() == Some(""), Reverse((row.users, row.base))));
            unknown.extend(of_date.is_empty().then_some(date));
            rows.extend(of_date);
        }
        if !unknown.is_empty() {
            tracing::warn!("no row for {}: none of the days that it reads is known", list_days(unknown));
        }
        comparison::judge(rows.iter_mut().filter_map(|row| row.comparison.as_mut()));
        let Checked { words, total_of, .. } = checked;
        Ok(Answer { words, total_of, by: self.grouping.by.clone(), against, rows })
    }

    /// Gives the id of each user of the one row. `force` accepts a partial one.
    pub fn list(
        &self,
        bitmaps: &mut Bitmaps,
        force: bool,
        namer: &mut Namer,
        emit: impl FnMut(&str) -> Result<()> + Send,
    ) -> Result<()> {
        let checked = self.check(bitmaps)?;
        check_limits(checked.measures())?;
        let Ok(measure) = checked.measures().exactly_one() else {
            return Err(Error::invalid(format!(
                "--ids lists the users of one row, and this question has {}: give --date or --total, and --where for --by",
                checked.rows()
            )));
        };
        let confirm = |count: Count| {
            match (count.support, count.value.partial) {
                (Support::None, _) => return Err(Error::invalid("there is no row to list: none of its days is known")),
                (_, true) if !force => {
                    return Err(Error::invalid(
                        "the row is partial: some of its days are unknown. --force lists it anyway",
                    ));
                }
                (_, true) => tracing::warn!("the row is partial: the list knows nothing of the days that are unknown"),
                (_, false) => {}
            }
            if let Some(caveat) = count.caveat {
                tracing::warn!("the row has a caveat: {}", caveat.meaning());
            }
            Ok(())
        };
        bitmaps.count_and_list(measure, confirm, namer, emit)
    }

    fn check(&self, bitmaps: &mut Bitmaps) -> Result<Checked> {
        let Scope { of, date, from, to, total, against } = &self.scope;
        if against.is_some() && (of.is_none() || self.grouping.by.is_none()) {
            return Err(Error::invalid("--against compares groups' rates, so it needs --by and --of"));
        }
        let (set, filter) = (parse(bitmaps, "the set", &self.set)?, self.grouping.filter(bitmaps)?);
        let of = of.as_deref().map(|text| parse(bitmaps, "--of", text)).transpose()?;
        let base = of.as_ref().map(Set::among_users);
        let users = base.clone().map_or_else(|| set.among_users(), |base| base.and(set.clone()));

        let [from, to] = [date.or(*from), date.or(*to)].map(|when| when.map(|when| when.on(bitmaps.today)));
        let typical = users.within(self.grouping.typical_segment(bitmaps)?.as_ref());
        let mut dates = bitmaps.dates(from, to, &typical, *total)?;
        let (first, total_of) = (dates.first, total.then_some(dates));
        let wording = Wording { job: bitmaps.job, segment: None, date: (dates.len() == 1).then_some(first) };
        let words = wording.question(&set, of.as_ref(), filter.as_ref());
        let mut reach = Reach::new();
        reach.required_value = against.as_deref();
        reach.add(bitmaps, &users, dates);
        let groups = self.grouping.groups(bitmaps, &reach)?;
        if *total {
            dates.last = dates.last.min(first);
        }
        Ok(Checked { words, total_of, groups, dates, users, base })
    }
}

impl Bitmaps<'_> {
    /// The dates to work `set` out for. Those whose days have not all closed are left out, unless they were
    /// named as the end of a range that is counted `as_one`.
    pub(super) fn dates(&mut self, from: Option<Day>, to: Option<Day>, set: &Set, as_one: bool) -> Result<Span> {
        check_order(from, to)?;
        self.allow_today(&[from, to], set);
        let (since, last) = (self.job.since, self.last_readable);
        let has_closed = |date: &Day| set.last_day(*date) <= Some(last);
        let newest = Span::new(since, to.or(from.filter(|from| *from == last)).unwrap_or(self.today - 1).min(last))
            .days()
            .rev()
            .find(has_closed);
        let Some(from) = from else {
            let none =
                || Error::invalid(format!("the set reads days after {last}, whichever date since {since} it is for"));
            return newest.map(Span::day).ok_or_else(none);
        };
        let asked = Span::new(from, to.unwrap_or(last).min(last));
        let closed = Span::new(from, newest.unwrap_or(from - 1));
        if as_one && (to.is_some() || closed.len() == 0) && asked.len() > 0 {
            if closed != asked {
                tracing::warn!(
                    "the newest dates read days after {last}, which have not closed, so the answer is partial"
                );
            }
            return Ok(asked);
        }
        let open = Span::new(from.max(closed.last + 1), to.unwrap_or(from));
        if open.len() > 0 {
            tracing::warn!("no row for {open}: the days that it reads have not all closed, or are before {since}");
        }
        Ok(closed)
    }
}

fn row(date: Day, group: &Group, Count { value, status, caveat, .. }: &Count) -> Row {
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
        comparison: None,
        caveat: *caveat,
    }
}
