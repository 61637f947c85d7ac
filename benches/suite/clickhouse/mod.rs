//! The peer of questions: ClickHouse's in-process build, with its tables in memory.

use std::collections::BTreeMap;
use std::process::Command;

use crate::bench::Bench;
use crate::measure::{self, Usage};
use crate::support::Program;

const MOST_MB: f64 = 256.0;

/// A question's name, and the ways of asking it that were worth trying. The fastest counts.
pub type Question<'a> = (&'a str, &'a [&'a str]);

/// Rows of whole numbers.
pub type Rows = Vec<Vec<i64>>;

/// Each question's best time, and its rows.
type Answers = BTreeMap<String, (f64, Rows)>;

/// ClickHouse's answers, and how much faster the program has been so far.
pub struct Race {
    /// The statements and the questions, as `ask.py` takes them.
    work: String,
    version: String,
    answers: Answers,
    ratios: Vec<f64>,
}

impl Race {
    /// Runs the `setup` statements, which are not timed, and then the questions.
    pub fn start(setup: &[String], questions: &[Question]) -> Self {
        let work = serde_json::to_string(&(setup, BTreeMap::from_iter(questions.iter().copied()))).unwrap();
        let (version, answers) = ask(&work);
        Self { work, version, answers, ratios: Vec::new() }
    }

    /// Gives ClickHouse another turn, and keeps its best time for each question.
    pub fn run_again(&mut self) {
        for (name, (seconds, _)) in ask(&self.work).1 {
            self.answers.entry(name).and_modify(|(best, _)| *best = seconds.min(*best));
        }
    }

    /// Reports one question, to which both must have given the same rows.
    pub fn compare(&mut self, bench: &mut Bench, name: &str, title: &str, (ours, mut rows): (Usage, Rows)) {
        let (seconds, mut expected) = self.answers.remove(name).unwrap();
        rows.sort();
        expected.sort();
        assert!(!rows.is_empty());
        assert_eq!(rows, expected, "{title}");
        let faster = seconds / ours.seconds;
        self.ratios.push(faster);
        let measured = format!(
            "{:.3} s in {:.0} MB; ClickHouse {} {seconds:.3} s: **{faster:.2}x**",
            ours.seconds, ours.peak_mb, self.version
        );
        bench.check(title, measured, "faster, 256 MB", faster > 1.0 && ours.peak_mb <= MOST_MB);
    }

    pub fn finish(self, bench: &mut Bench, target: f64) {
        let mean = self.ratios.iter().product::<f64>().powf(1.0 / self.ratios.len() as f64);
        bench.check("those three, geometric mean", format!("**{mean:.1}x**"), &format!("{target}x"), mean >= target);
    }
}

/// Also returns ClickHouse's version.
fn ask(work: &str) -> (String, Answers) {
    let mut command = Command::new(std::env::var("BITCOHORT_TEST_PYTHON").unwrap_or("python3".into()));
    command.args(["-c", include_str!("ask.py"), work]);
    serde_json::from_str(&measure::process(Program::from(command)).1).unwrap()
}
