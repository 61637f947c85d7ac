//! Random questions about random logs, against an oracle that works from the raw rows. The logs have properties that
//! change, visitors who sign in, refunds, equal times and rows in no order.

mod defaults;
mod funnels;
mod log;
mod messages;
mod queries;
mod sets;

use fastrand::Rng;
use serde_json::Value;

use self::log::{DAYS, Log, date};
use crate::support::{Job, Program, bitcohort, cases, night_after};

const COLUMNS: [&str; 4] = ["--event=event", "--property=plan", "--property=platform", "--amount=revenue"];

/// The places where a log can be asked about, all of which must give the same answers.
struct Places {
    /// It has no Redis, and got the log in two imports.
    job: Job,
    whole_file: String,
}

impl Places {
    fn of(log: &Log, random: &mut Rng) -> Self {
        let job = Job::from_text(&format!("name = 'shop'\nsince = {}\n[history]\nurl = 'history'", date(0)));
        let cut = random.i32(2..DAYS - 2);
        let mut halves = [0..cut, cut..DAYS];
        random.shuffle(&mut halves);
        for days in halves {
            let span = [format!("--since={}", date(days.start)), format!("--until={}", date(days.end - 1))];
            let import = job.command("import", &[&job.file("part.csv", log.csv(days, random))]).args(&COLUMNS);
            import.args(&[&span[0], &span[1], "--force", "--now", &night_after(date(DAYS - 1))]).run().success();
        }
        Self { whole_file: job.file("whole.csv", log.csv(0..DAYS, random)), job }
    }

    /// The rows of `query` or `funnel`. `sets` are its positional arguments.
    #[track_caller]
    fn rows(&self, command: &str, sets: &[String], flags: &[String]) -> Vec<Value> {
        let [sets, flags] = [sets, flags].map(|texts| Vec::from_iter(texts.iter().map(String::as_str)));
        let rows = |program: Program| program.args(&flags).args(&["--format=json"]).run().success().json();
        let of_job = || self.job.command(command, &sets).args(&["--now", &night_after(date(DAYS - 1))]);
        let from_job = rows(of_job());
        assert_eq!(rows(of_job().env("BITCOHORT_PLAN_INPUTS", "12")), from_job, "in small plans: {sets:?} {flags:?}");

        let span = [format!("--since={}", date(0)), format!("--until={}", date(DAYS - 1))];
        let analyze = bitcohort(&["analyze", &self.whole_file, &span[0], &span[1]]).args(&COLUMNS);
        let analyzed = rows(analyze.args(&[&format!("--{command}")]).args(&sets));
        // Under `analyze` every day is final.
        let without_status = |rows: Value| {
            let mut rows: Vec<Value> = serde_json::from_value(rows).unwrap();
            rows.iter_mut().for_each(|row| _ = row.as_object_mut().unwrap().remove("status"));
            rows
        };
        let rows = without_status(from_job);
        assert_eq!(without_status(analyzed), rows, "under analyze: {sets:?} {flags:?}");
        rows
    }
}

fn each_log(mut test: impl FnMut(&Log, &Places, &mut Rng)) {
    for seed in 0..cases(3) {
        let random = &mut Rng::with_seed(seed);
        let log = Log::random(random);
        test(&log, &Places::of(&log, random), random);
    }
}
