//! Which early actions go with a later target, such as coming back. This file checks the question and has its sets
//! counted, and `evidence` judges the counts.

mod actions;
mod evidence;
mod keenness;
#[cfg(test)]
mod simulation;
mod tally;
mod window;

use itertools::Itertools;
use rust_decimal::Decimal;
use serde::Serialize;

use self::actions::Action;
use self::evidence::Finding;
pub use self::evidence::Verdict;
use self::tally::{Split, Tally};
pub use self::window::EarlyDays;
use self::window::Window;
use super::bitmaps::{Bitmaps, Count, Status};
use super::groups::parse;
use super::row::MAX_ROWS;
use super::sentence::QuerySentence;
use crate::model::{
    Caveat, Day, Error, Evidence, Measure, Need, Result, Set, Span, Times, When, check_order, grouped, list_some,
    serialize_exact,
};

pub const DEFAULT_TARGET: &str = "active[21..27]";
pub const DEFAULT_SUBJECT: &str = "new";

#[derive(Debug, Clone, clap::Args)]
#[group(skip)]
pub struct Drivers {
    /// What users should go on to do, in days from their first date
    #[arg(long, value_name = "SET", default_value = DEFAULT_TARGET)]
    pub target: String,
    /// The users to follow, each from their first date in this set
    #[arg(long, value_name = "SET", default_value = DEFAULT_SUBJECT)]
    pub of: String,
    /// The days on which an action counts as early
    #[arg(long, value_name = "RANGE", default_value_t = EarlyDays::FIRST_WEEK, allow_hyphen_values = true)]
    pub days: EarlyDays,
    /// The first start date [default: the first that is known]
    #[arg(long, value_name = "DAY")]
    pub from: Option<When>,
    /// The last start date [default: the newest whose days have all closed]
    #[arg(long, value_name = "DAY")]
    pub to: Option<When>,
    /// Only the users of --of who are in this set, such as country=DE
    #[arg(long = "where", value_name = "SET")]
    pub filter: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Row {
    pub name: String,
    #[serde(serialize_with = "serialize_exact")]
    pub at_least: Decimal,
    pub set: String,
    pub users: u64,
    pub base: u64,
    pub rate_with: Option<f64>,
    pub rate_without: Option<f64>,
    pub adjusted: Option<f64>,
    pub adjusted_low: Option<f64>,
    pub adjusted_high: Option<f64>,
    pub verdict: Verdict,
    /// The set and the verdict in words.
    pub action: String,
    pub conclusion: &'static str,
    pub status: Status,
    pub partial: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub caveat: Option<Caveat>,
}

pub struct Answer {
    /// The question in plain words.
    pub words: String,
    /// How many users were followed.
    pub users: u64,
    /// Whether the target is just to be active again, so that a rate can be said to have come back.
    pub is_about_coming_back: bool,
    pub rows: Vec<Row>,
}

impl Drivers {
    /// The days that the flags name.
    pub fn days(&self) -> impl Iterator<Item = When> {
        self.from.into_iter().chain(self.to)
    }

    /// The texts that may name a dimension.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        [&self.target, &self.of].into_iter().chain(&self.filter).map(String::as_str)
    }

    pub fn answer(&self, bitmaps: &mut Bitmaps) -> Result<Answer> {
        let (target, of) = (parse(bitmaps, "--target", &self.target)?, parse(bitmaps, "--of", &self.of)?);
        let filter = self.filter.as_deref().map(|text| parse(bitmaps, "--where", text)).transpose()?;
        if bitmaps.job.events.is_empty() && bitmaps.job.amounts.is_empty() {
            return Err(Error::invalid(
                "drivers compares events and amounts, and the job has neither. A job file names them under [events], and a \
                 log has them with --event COLUMN or --amount COLUMN",
            ));
        }
        self.check_target_comes_later(bitmaps, &target, bitmaps.job.since)?;
        let subject = of.among_users().picked_by(filter.as_ref());
        let window = Window { dates: self.dates(bitmaps, &subject, &target)?, subject, days: self.days };
        // A target that names a date comes closer to the early days with each later start date.
        self.check_target_comes_later(bitmaps, &target, window.dates.last)?;

        let (actions, unspellable): (Vec<_>, Vec<_>) =
            Action::all(bitmaps, &window)?.into_iter().partition(|action| action.can_be_spelled(bitmaps));
        if !unspellable.is_empty() {
            let names = list_some(unspellable.iter().map(|action| format!("{:?}", action.name)));
            bitmaps.warn(format!("no row for {names}, since a set takes that name for something else"));
        }
        let (everyone, rows) = count_and_rank(bitmaps, &window, &target, &actions)?;
        if rows.iter().all(|row| row.verdict == Verdict::TooFew) {
            bitmaps.warn(format!(
                "there are too few users to compare: {} in all, and {} in the target. It takes some hundreds on each \
                 side of an action, and of the target",
                grouped(everyone.users),
                grouped(everyone.in_target)
            ));
        }
        if rows.iter().any(|row| row.partial) {
            bitmaps.warn(
                "some days are unknown or partial, and whoever acted only then counts as not having done so: --from \
                 and --to can leave those days out",
            );
        }
        let sentence = QuerySentence {
            subject: &of,
            measured: Some(&target),
            summand: None,
            filter: filter.as_ref(),
            by: None,
            dates: window.dates,
            is_total: true,
        };
        let words = format!("{}; by what they did on {}", sentence.text(bitmaps.job), self.days.in_words());
        let is_about_coming_back = matches!(&target, Set::Over(set, ..) if **set == Set::ACTIVE);
        Ok(Answer { words, users: everyone.users, is_about_coming_back, rows })
    }

    /// An action on a day that the target reads would be its own outcome.
    fn check_target_comes_later(&self, bitmaps: &Bitmaps, target: &Set, date: Day) -> Result<()> {
        let EarlyDays { last, .. } = self.days;
        let is_too_early = |need: &Need| match need.evidence {
            // Without history an undated bitmap is as it is now, whichever day it is read for.
            Evidence::Undated(_) if bitmaps.history.is_none() => false,
            _ => need.span.first <= date + last,
        };
        // No action changes who has been seen, and a target of leaving needs that: `seen and not active[21..27]`.
        let mut needs = Need::all_of([target], date);
        needs.retain(|need| need.evidence != Evidence::FirstDays);
        if needs.is_empty() || needs.iter().any(is_too_early) {
            return Err(Error::invalid(format!(
                "--target overlaps --days {}, or comes before them, so an action would be its own outcome. The target \
                 may read only later days, as active[{}..{}] does",
                self.days,
                last + 1,
                last + 7
            )));
        }
        Ok(())
    }

    /// The start dates whose early days and target have all closed.
    fn dates(&self, bitmaps: &mut Bitmaps, subject: &Set, target: &Set) -> Result<Span> {
        let [from, to] = [self.from, self.to].map(|when| when.map(|when| when.on(bitmaps.today)));
        check_order(from, to)?;
        bitmaps.last_readable = bitmaps.last_readable.min(bitmaps.today - 1);
        let all_that_is_read =
            subject.clone().and(target.clone()).and(Set::ACTIVE.over(self.days.offsets(), Times::ANY));
        let last = bitmaps.last_readable;
        let first = match from {
            Some(from) => from.max(bitmaps.job.since),
            None => bitmaps.first_date(&all_that_is_read)?,
        };
        if all_that_is_read.last_day(first).max(Some(first)) > Some(last) || to.is_some_and(|to| to < first) {
            return Err(Error::invalid(format!(
                "there are too few dates: users who start on {first} have not had all the days of the target by {last}, \
                 where the data ends. Ask for an earlier --target, with --days before it, or for earlier dates"
            )));
        }
        bitmaps.dates(Some(first), to.map(|to| to.min(last)), &all_that_is_read, true)
    }
}

/// Counts every level, alone and at each threshold of each action. Returns the tally of all users, and the rows.
fn count_and_rank(
    bitmaps: &mut Bitmaps,
    window: &Window,
    target: &Set,
    actions: &[Action],
) -> Result<(Tally, Vec<Row>)> {
    let in_target = window.subject.total_who_are(target, window.dates);
    let levels = window.levels().into_iter().map(|level| (level.clone().and(in_target.clone()), level)).collect_vec();
    if levels.len() * actions.iter().map(|action| action.thresholds.len()).sum::<usize>() > MAX_ROWS {
        return Err(Error::invalid(format!(
            "the question is past the limit of {} counts: ask for fewer --days",
            grouped(MAX_ROWS as u64)
        )));
    }
    let date = window.dates.first;
    let of_everyone = levels.iter().map(|(users, base)| Measure::new(date, users.clone(), Some(base.clone())));
    let doers = actions.iter().flat_map(|action| action.thresholds.iter().map(|least| action.users(window, *least)));
    let of_doers = doers.cartesian_product(&levels).map(|(doers, (in_target, level))| {
        Measure::new(date, doers.clone().and(in_target.clone()), Some(doers.and(level.clone())))
    });
    let counts = bitmaps.count(of_everyone.chain(of_doers))?;

    let tally = |count: &Count| Tally { users: count.value.base.unwrap_or(0), in_target: count.value.users };
    let mut by_split = counts.chunks(levels.len());
    let everyone = by_split.next().unwrap_or_default().iter().map(tally).collect_vec();
    let by_action = actions.iter().map(|it| by_split.by_ref().take(it.thresholds.len()).collect_vec()).collect_vec();
    let splits_of = |(action, counts): (&Action, &Vec<&[Count]>)| {
        let split = |(least, counts): (&Decimal, &&[Count])| Split {
            threshold: least.as_f64(),
            levels: counts.iter().map(tally).collect(),
        };
        action.thresholds.iter().zip(counts).map(split).collect()
    };
    let findings = evidence::rank(&everyone, &actions.iter().zip(&by_action).map(splits_of).collect_vec());
    let everyone = Tally::total(&everyone);
    // The counts of one action all read the same days, so any of them says how far those can be trusted.
    let row = |it: &Finding| row(&actions[it.action], window.days, it, everyone, &by_action[it.action][0][0]);
    Ok((everyone, findings.iter().map(row).collect()))
}

fn row(action: &Action, days: EarlyDays, finding: &Finding, everyone: Tally, count: &Count) -> Row {
    let Finding { users, rate_with, rate_without, adjusted, verdict, .. } = *finding;
    let least = action.thresholds[finding.split];
    Row {
        name: action.name.clone(),
        at_least: least,
        set: action.spell(days, least),
        users,
        base: everyone.users,
        rate_with,
        rate_without,
        adjusted: adjusted.map(|difference| difference.estimate),
        adjusted_low: adjusted.map(|difference| difference.low),
        adjusted_high: adjusted.map(|difference| difference.high),
        verdict,
        action: action.in_words(least),
        conclusion: match verdict {
            Verdict::Real if adjusted.is_some_and(|difference| difference.estimate < 0.0) => "goes with a lower rate",
            Verdict::Real => "goes with a higher rate",
            Verdict::Chance => "chance could explain it",
            Verdict::TooSmall => "keenness could explain it",
            Verdict::TooFew => "too few users to compare",
        },
        status: count.status,
        partial: count.value.partial,
        caveat: count.caveat,
    }
}
