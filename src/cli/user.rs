use chrono::{Datelike, NaiveDate, Weekday};

use super::users::UsersOnADay;
use crate::ingest::tracker::{Error, Tracker, UserReport};
use crate::model::{Day, Job, Result, Unit, counted};

/// Show users' activity on a day, their active days that month, and their streaks
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  bitcohort user job.toml 42 --calendar\n  bitcohort user job.toml 42 43 --date 2025-01-31 --format json"
)]
pub struct Arguments {
    #[command(flatten)]
    users: UsersOnADay,
    /// Show the active days of the whole month too
    #[arg(long)]
    calendar: bool,
}

impl Arguments {
    pub fn execute(self) -> Result<()> {
        let job = Job::load(&self.users.job)?;
        let week_start = job.metrics.week_start;
        let tracker = Tracker::of(job)?;
        let date = self.users.date(&tracker);
        let found = tracker.look_up_many(&self.users.ids, date).map_err(Error::into_cause)?;
        let reports = UserReport::list(found, self.users.ids, date, self.calendar);
        self.users.format.print(&reports, |reports| reports.iter().map(|report| in_words(report, week_start)).collect())
    }
}

fn in_words(report: &UserReport, week_start: Weekday) -> String {
    let UserReport { user, date, month_days, streak, streak_before, .. } = report;
    let state = match report.active {
        true => format!("active on {date}, a streak of {}", counted(*streak, "day")),
        false => format!("not active on {date}, after a streak of {}", counted(*streak_before, "day")),
    };
    let month = report.calendar.as_ref().map(|active| month_grid(*date, active, week_start)).unwrap_or_default();
    format!("{user}: {state}; {} in {} so far\n{month}", counted(*month_days, "active day"), date.format("%B"))
}

/// A row a week, with a dot for each day that is not active.
fn month_grid(date: NaiveDate, active: &[NaiveDate], week_start: Weekday) -> String {
    let month = Unit::Month.period_of(date.into(), week_start);
    let weekdays = std::iter::successors(Some(week_start), |day| Some(day.succ())).take(7).map(|day| day.to_string());
    let blanks = (0..month.first.date().weekday().days_since(week_start)).map(|_| String::new());
    let days =
        month.days().map(Day::date).map(|day| if active.contains(&day) { day.day().to_string() } else { ".".into() });
    let cells: Vec<_> = weekdays.chain(blanks).chain(days).map(|cell| format!("{cell:>5}")).collect();
    cells.chunks(7).map(|week| week.concat() + "\n").collect::<String>() + "\n"
}
