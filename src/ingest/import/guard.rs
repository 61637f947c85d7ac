//! Refuses a file that is probably a table of users, whose `updated_at` column would pass for their activity.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::baseline::Baseline;
use super::gathered_log::GatheredLog;
use super::outcome::DayChange;
use crate::model::{Day, Error, Result, grouped, list_days};

/// A refusal lists this many days at most.
const DAYS_SHOWN: usize = 10;
/// A backlog that adds this much to this many days is sure to have some user twice.
const NOTABLE_GAIN_PERCENT: u64 = 10;
const FEWEST_DAYS: usize = 3;
const FEWEST_ROWS: u64 = 100;

/// `changes_to` works out what the import would do to some days, which takes a look at who their users are.
pub fn check(
    log: &GatheredLog,
    baseline: &Baseline,
    changes_to: impl Fn(&BTreeSet<Day>) -> Result<Vec<DayChange>>,
) -> Result<()> {
    let raised = |is_too_many: &dyn Fn(Day, u64) -> bool| {
        // Most days are cleared by their numbers alone.
        let suspects =
            log.most_users.iter().filter(|(day, users)| is_too_many(**day, baseline.users_on(**day) + *users));
        let mut changes = changes_to(&suspects.map(|(day, _)| *day).collect())?;
        changes.retain(|change| is_too_many(change.day, change.after));
        Ok::<_, Error>(changes)
    };
    let out_of_proportion = raised(&|day, users| baseline.ceiling(day).is_some_and(|ceiling| users >= ceiling))?;
    if !out_of_proportion.is_empty() {
        let most = grouped(baseline.most_recent_users());
        return Err(refusal(log, &out_of_proportion, &format!("where no recent day has more than {most}")));
    }
    if baseline.has_a_week() && log.totals.events >= FEWEST_ROWS && log.has_each_user_once() {
        let is_notable = |before: u64, after: u64| before > 0 && 100 * after > (100 + NOTABLE_GAIN_PERCENT) * before;
        let gaining = raised(&|day, users| is_notable(baseline.users_on(day), users))?;
        if gaining.len() >= FEWEST_DAYS {
            return Err(refusal(log, &gaining, "and has only one row for each user"));
        }
    }
    Ok(())
}

fn refusal(log: &GatheredLog, raised: &[DayChange], reason: &str) -> Error {
    let in_words =
        |change: &DayChange| format!("{} from {} to {}", change.day, grouped(change.before), grouped(change.after));
    let others = raised.iter().skip(DAYS_SHOWN).map(|change| change.day).collect_vec();
    let others = if others.is_empty() { String::new() } else { format!(", and also {}", list_days(others)) };
    Error::invalid(format!(
        "the log would raise the users of {}{others}, {reason}. Its ids are in {:?} and its times in {:?}: check that it \
         is a log of activity, and not a table of users. --force imports it",
        raised.iter().take(DAYS_SHOWN).map(in_words).join(", "),
        log.totals.user_column,
        log.totals.time_column,
    ))
}
