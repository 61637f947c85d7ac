//! Users who arrive after their day has turned final, as from a backlog or a phone that was offline.
//!
//! Reading every key every night would cost too much. So a final day is read again after 1, 2, 4, 8... more nights,
//! and once more when its keys are about to expire.

use std::collections::BTreeSet;
use std::time::Duration;

use super::coverage::Gain;
use crate::compute::{Piece, Source};
use crate::model::{Day, Family, Input, Job, Result};
use crate::results::{Ledger, Redo};

/// Keys with no longer to live may be gone by the next night's run, even if that starts some hours late.
const ABOUT_TO_EXPIRE: Duration = Duration::from_secs(36 * 3600);
/// One key of each of this many days is asked for its TTL. An older one is taken to live as long as the newest keys do.
const DAYS_OF_OWN_TTLS: i64 = 95;
/// For this long after a day, a backlog is found even if it lands after the day's keys have expired.
const DAYS_OF_STRAGGLERS: i64 = 35;
/// A day that gains less than one user in this many has as good as stopped gaining.
const NOTABLE_GAIN: u64 = 50;

/// The nights that a run stands for. It is more than one if runs were missed.
#[derive(Debug, Clone, Copy)]
pub struct Nights {
    /// The last closed day of the run before.
    pub previous: Day,
    pub last_closed: Day,
}

/// Which of the `final_days` to read again. `key_lifetime_days` is `None` if keys do not expire.
pub fn days_to_recheck(
    job: &Job,
    ledger: &Ledger,
    final_days: &[Day],
    nights: Nights,
    key_lifetime_days: Option<i64>,
    keys: &mut dyn Source,
) -> Result<BTreeSet<Day>> {
    let age = |day: Day| i64::from(nights.last_closed + 1 - day);
    let is_wanted = |day: &Day| {
        let record = ledger.day(*day);
        let is_scheduled = is_recheck_night(*day, job.lookback_days, nights);
        match key_lifetime_days.filter(|lifetime| age(*day) >= *lifetime) {
            None => is_scheduled,
            // A key that appears after the day's own have expired holds stragglers or a backlog, which history takes in.
            // It lives no longer than any other key, so recent days are looked at more often than that.
            Some(lifetime) if job.history.is_some() => {
                let round = |last_closed: Day| i64::from(last_closed - *day) / (lifetime - 2).max(1);
                is_scheduled || age(*day) <= DAYS_OF_STRAGGLERS && round(nights.last_closed) > round(nights.previous)
            }
            Some(_) => is_scheduled && record.sample_key.is_some(),
        }
    };
    let mut days: BTreeSet<_> = final_days.iter().copied().filter(is_wanted).collect();

    let may_expire = |day: &&Day| {
        age(**day) <= DAYS_OF_OWN_TTLS || key_lifetime_days.is_some_and(|lifetime| age(**day).abs_diff(lifetime) <= 3)
    };
    let sample = |day: &Day| {
        let (shard, variant) = ledger.day(*day).sample_key?;
        Some((Input::activity(*day), Piece { shard, variant, len: 0 }))
    };
    let samples: Vec<_> = final_days.iter().filter(may_expire).filter_map(sample).collect();
    for ((input, _), time_to_live) in samples.iter().zip(keys.times_to_live(&samples)?) {
        days.extend(input.day.filter(|_| time_to_live.is_some_and(|left| left <= ABOUT_TO_EXPIRE)));
    }
    Ok(days)
}

/// Whether the number of nights since `day` turned final has reached a power of two.
fn is_recheck_night(day: Day, lookback_days: u16, nights: Nights) -> bool {
    let doublings = |last_closed: Day| (last_closed - day - i32::from(lookback_days)).checked_ilog2();
    doublings(nights.last_closed) > doublings(nights.previous)
}

/// Enters a gain in the ledger. Returns true if it came to a final day that nobody has asked to count again.
pub fn note_gain(ledger: &mut Ledger, gain: Gain, is_final: bool, last_closed: Day) -> bool {
    let record = ledger.day_mut(gain.day);
    let is_notable = gain.family == Family::Activity && (gain.after - gain.before) * NOTABLE_GAIN > gain.before;
    if is_notable && let Some(nights) = &mut record.gained_for {
        // A job that runs several times a day sees the gain before the next night. The day was still unsettled at first.
        *nights = u16::try_from(last_closed - gain.day).unwrap_or(*nights).max(1);
    }
    // Every day after a provisional one is provisional too, and so is counted again anyway.
    let is_late = is_final && matches!(record.redo, None | Some(Redo::Late));
    if is_late {
        ledger.recount_from(gain.day);
    }
    is_late
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_final_day_is_rechecked_at_growing_intervals_even_if_nights_are_missed() {
        let day = Day::MIN;
        let rechecks = |runs: &[i32]| -> Vec<i32> {
            let nights = |pair: &[i32]| Nights { previous: day + pair[0], last_closed: day + pair[1] };
            runs.windows(2).filter(|pair| is_recheck_night(day, 2, nights(pair))).map(|pair| pair[1]).collect()
        };
        assert_eq!(rechecks(&Vec::from_iter(0..70)), [3, 4, 6, 10, 18, 34, 66]);
        assert_eq!(rechecks(&[2, 2, 5, 5, 9, 11, 12]), [5, 9, 11]);
    }
}
