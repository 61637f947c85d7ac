//! When a job starts. Pure: every instant is an argument.

use std::time::Duration;

use chrono::{DateTime, SecondsFormat, Utc};

use crate::model::{Cron, Day, Job, Kind, OffPeak, Result, Zone, kind_of};

/// The wait before a retry doubles this often, and then stays.
const DOUBLINGS: u32 = 5;
/// Stands for the next firing of a `cron` that has none left.
const NEVER: DateTime<Utc> = DateTime::<Utc>::MAX_UTC;

#[derive(Debug, Clone)]
pub struct Timetable {
    cron: Cron,
    zone: Zone,
    window: Option<OffPeak>,
    first_retry: Duration,
    failures: u32,
    /// A start is owed from this instant until it has been made, so downtime or a closed window only delays it.
    owed_from: DateTime<Utc>,
}

impl Timetable {
    /// `None` for a job without a `cron`.
    pub fn new(job: &Job, now: DateTime<Utc>, first_retry: Duration) -> Option<Self> {
        let cron = job.cron.clone()?;
        let mut timetable =
            Self { cron, zone: job.timezone, window: job.window, first_retry, failures: 0, owed_from: now };
        timetable.owed_from = timetable.firing_after(now);
        Some(timetable)
    }

    /// On the job's wall clock.
    pub fn owed_from(&self) -> String {
        self.zone.local(self.owed_from).to_rfc3339_opts(SecondsFormat::Secs, true)
    }

    pub fn is_due(&self, now: DateTime<Utc>) -> bool {
        self.owed_from <= now && self.window.is_none_or(|window| window.is_open(now, self.zone))
    }

    /// The first instant from `now` on at which the job is due.
    pub fn next_start(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let earliest = (self.owed_from != NEVER).then(|| self.owed_from.max(now))?;
        self.window.map_or(Some(earliest), |window| window.next_open(earliest, self.zone))
    }

    /// What comes next, in words.
    pub fn outlook(&self, now: DateTime<Utc>) -> String {
        let next = self.owed_from.max(now);
        match self.window.filter(|window| !window.is_open(next, self.zone)) {
            Some(window) => format!("next run: due at {}, and waits for the window, {window}", self.owed_from()),
            None => format!("next run: due at {}", self.owed_from()),
        }
    }

    /// Owes the latest firing before `now`, unless a run since has published the day that had closed by then.
    pub fn catch_up(&mut self, now: DateTime<Utc>, last_success: Option<DateTime<Utc>>, newest_day: Option<Day>) {
        let Some(firing) = self.cron.latest_by(now, self.zone) else { return };
        if last_success < Some(firing) || newest_day < Some(Day::at(firing, self.zone) - 1) {
            self.owed_from = self.owed_from.min(firing);
        }
    }

    /// Firings during a run become one more run after it.
    pub fn record(&mut self, started: DateTime<Utc>, ended: DateTime<Utc>, outcome: &Result<()>) {
        let next_firing = self.firing_after(started);
        (self.owed_from, self.failures) = match kind_of(outcome) {
            Some(Kind::Failed | Kind::SourceChanged | Kind::LeaseHeld) => {
                let wait = self.first_retry * (1 << self.failures.min(DOUBLINGS));
                (next_firing.min(ended + wait), self.failures.saturating_add(1))
            }
            Some(Kind::OutsideWindow) => (ended, 0),
            _ => (next_firing, 0),
        };
    }

    fn firing_after(&self, instant: DateTime<Utc>) -> DateTime<Utc> {
        self.cron.next_after(instant, self.zone).unwrap_or(NEVER)
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;
    use crate::model::Error;

    const NIGHTLY: &str = "cron = '30 2 * * *'\nwindow = '01:00-03:00'";

    fn at(utc: &str) -> DateTime<Utc> {
        format!("2025-{utc}:00Z").parse().unwrap()
    }

    fn timetable(zone: &str, schedule: &str, now: &str) -> Timetable {
        let text =
            format!("name = 'a'\nsince = 2025-01-01\ntimezone = '{zone}'\nsource.key = '{{date}}'\n[schedule]\n");
        let job = Job::parse(&(text + schedule), "".as_ref()).unwrap();
        Timetable::new(&job, at(now), Duration::from_secs(60)).unwrap()
    }

    /// Goes from each start to the next, as the scheduler's alarms do. Runs take no time.
    fn starts(mut timetable: Timetable, from: &str, hours: i64, outcome: Result<()>) -> Vec<String> {
        let (mut now, end) = (at(from), at(from) + TimeDelta::hours(hours));
        let mut starts = Vec::new();
        while let Some(start) = timetable.next_start(now).filter(|start| *start < end) {
            assert!(timetable.is_due(start), "{start}");
            starts.push(timetable.zone.local(start).format("%d %R%:z").to_string());
            timetable.record(start, start, &outcome);
            now = start;
        }
        starts
    }

    fn three_nights(zone: &str, cron: &str, from: &str) -> Vec<String> {
        starts(timetable(zone, &format!("cron = '{cron}'"), from), from, 72, Ok(()))
    }

    #[test]
    fn a_time_that_spring_skips_fires_once_at_the_change() {
        let berlin = three_nights("Europe/Berlin", "30 2 * * *", "03-28T12:00");
        assert_eq!(berlin, ["29 02:30+01:00", "30 03:00+02:00", "31 02:30+02:00"]);
        let santiago = three_nights("America/Santiago", "15 0 * * *", "09-05T12:00");
        assert_eq!(santiago, ["06 00:15-04:00", "07 01:00-03:00", "08 00:15-03:00"]);
    }

    #[test]
    fn a_time_that_autumn_repeats_fires_once() {
        let new_york = three_nights("America/New_York", "30 1 * * *", "10-31T12:00");
        assert_eq!(new_york, ["01 01:30-04:00", "02 01:30-04:00", "03 01:30-05:00"]);
        let twice_a_day = three_nights("Europe/Berlin", "30 2,14 26 * *", "10-25T12:00");
        assert_eq!(twice_a_day, ["26 02:30+02:00", "26 14:30+01:00"]);
    }

    #[test]
    fn a_restart_in_the_repeated_hour_does_not_fire_again() {
        let restart = "10-26T01:45";
        let mut timetable = timetable("Europe/Berlin", "cron = '30 2 * * *'", restart);
        timetable.catch_up(at(restart), Some(at("10-26T00:31")), "2025-10-25".parse().ok());
        assert_eq!(starts(timetable, restart, 30, Ok(())), ["27 02:30+01:00"]);
    }

    #[test]
    fn a_missed_firing_is_made_up_once_when_the_window_opens() {
        let after_restart = |last_success: &str, newest_day: &str| {
            let mut timetable = timetable("UTC", NIGHTLY, "06-11T12:00");
            timetable.catch_up(at("06-11T12:00"), Some(at(last_success)), newest_day.parse().ok());
            starts(timetable, "06-11T12:00", 24, Ok(()))
        };
        assert_eq!(after_restart("06-11T02:31", "2025-06-10"), ["12 02:30+00:00"]);
        assert_eq!(after_restart("06-01T02:31", "2025-05-31"), ["12 01:00+00:00", "12 02:30+00:00"]);
        assert_eq!(after_restart("06-11T02:31", "2025-05-31"), ["12 01:00+00:00", "12 02:30+00:00"]);
    }

    #[test]
    fn retries_back_off_and_stay_inside_the_window() {
        let tried = |error| starts(timetable("UTC", NIGHTLY, "06-01T00:00"), "06-01T00:00", 26, Err(error));
        let times = ["01 02:30", "01 02:31", "01 02:33", "01 02:37", "01 02:45", "02 01:00", "02 01:32"];
        assert_eq!(tried(Error::failed(String::new())), times.map(|time| format!("{time}+00:00")));
        assert_eq!(tried(Error::lease_held(String::new())).len(), times.len());
        for hopeless in [Error::invalid(String::new()), Error::incomplete(String::new())] {
            assert_eq!(tried(hopeless), ["01 02:30+00:00"]);
        }
    }

    #[test]
    fn a_run_that_the_window_cut_short_goes_on_when_it_reopens() {
        let mut timetable = timetable("UTC", "cron = '30 2 * * sun'\nwindow = '01:00-03:00'", "06-01T00:00");
        timetable.record(at("06-01T02:30"), at("06-01T03:00"), &Err(Error::new(Kind::OutsideWindow, "")));
        assert_eq!(starts(timetable, "06-01T03:00", 72, Ok(())), ["02 01:00+00:00"]);
    }

    #[test]
    fn firings_during_a_run_become_one() {
        let mut timetable = timetable("UTC", "cron = '0 * * * *'", "06-01T00:30");
        timetable.record(at("06-01T01:00"), at("06-01T04:10"), &Ok(()));
        assert_eq!(starts(timetable, "06-01T04:10", 1, Ok(())), ["01 04:10+00:00", "01 05:00+00:00"]);
    }
}
