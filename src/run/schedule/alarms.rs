//! Wakes each job at the instant that its timetable names, by means of tokio-cron-scheduler.
//!
//! That crate's cron jobs keep the UTC offset that they were made with, so they are an hour off once the clocks change.
//! Each firing is therefore a one-shot job, set for an instant that was worked out in the job's own zone.

use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::sync::mpsc;
use tokio_cron_scheduler::{Job as OneShot, JobScheduler, JobSchedulerError};

use crate::model::{Error, Result};

/// The crate stops working if one of its queues overflows, as it could when every job fires in the same second.
const QUEUE_SLOTS_A_JOB: usize = 16;

pub struct Alarms(JobScheduler);

impl Alarms {
    /// Each of `jobs` may wait for one alarm at a time.
    pub async fn start(jobs: usize) -> Result<Self> {
        let scheduler = JobScheduler::new_with_channel_size(jobs * QUEUE_SLOTS_A_JOB).await.map_err(failure)?;
        scheduler.start().await.map_err(failure)?;
        Ok(Self(scheduler))
    }

    /// Returns once the system clock has reached `instant`.
    ///
    /// The crate compares its alarms with that clock, so one that came due while the machine was suspended, or that
    /// the clock was stepped past, rings at once.
    pub async fn wait_until(&self, instant: DateTime<Utc>) -> Result<()> {
        let (ring, mut rung) = mpsc::unbounded_channel();
        let delay = whole_seconds_until(instant, Utc::now());
        let alarm = OneShot::new_one_shot(delay, move |_, _| _ = ring.send(())).map_err(failure)?;
        self.0.add(alarm).await.map_err(failure)?;
        rung.recv().await;
        Ok(())
    }
}

/// The crate adds a delay to the current whole second. This is the shortest delay that does not end before `instant`.
fn whole_seconds_until(instant: DateTime<Utc>, now: DateTime<Utc>) -> Duration {
    if instant <= now {
        return Duration::ZERO;
    }
    let second = instant.timestamp() + i64::from(instant.timestamp_subsec_nanos() > 0);
    Duration::from_secs(second.abs_diff(now.timestamp()))
}

fn failure(error: JobSchedulerError) -> Error {
    Error::failed("cannot set the scheduler's timer").because(error)
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;
    use futures_util::future::try_join_all;

    use super::*;

    #[tokio::test]
    async fn a_thousand_alarms_for_one_instant_all_ring_and_none_early() {
        let alarms = Alarms::start(1000).await.unwrap();
        let instant = Utc::now() + TimeDelta::milliseconds(1100);
        let wait = || async { alarms.wait_until(instant).await.map(|()| assert!(Utc::now() >= instant)) };
        try_join_all((0..1000).map(|_| wait())).await.unwrap();
    }

    #[tokio::test]
    async fn an_alarm_for_a_past_instant_rings_each_time_that_it_is_set() {
        let alarms = Alarms::start(1).await.unwrap();
        for _ in 0..3 {
            assert!(alarms.wait_until(Utc::now() - TimeDelta::days(10)).await.is_ok());
        }
    }

    #[test]
    fn a_delay_ends_at_the_first_whole_second_that_is_not_early() {
        let at = |seconds: &str| format!("2025-06-01T00:00:{seconds}Z").parse().unwrap();
        for (instant, now, delay) in [("10", "07.9", 3), ("10.1", "07.9", 4), ("07.95", "07.9", 1), ("05", "07.9", 0)] {
            assert_eq!(whole_seconds_until(at(instant), at(now)), Duration::from_secs(delay), "{instant}");
        }
    }
}
