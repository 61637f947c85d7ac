//! The findings of `check`, and how they are printed.

use std::fmt;

use console::{Term, style};
use serde::Serialize;

use crate::model::{Error, Result, counted};

const INDENT: usize = 9;
const WIDEST_LINE: usize = 110;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Ok,
    /// Worth knowing, and often as intended.
    Note,
    /// Figures may be partial or absent, or the server may suffer.
    Warning,
    /// A run would fail, or give wrong figures.
    Problem,
}

#[derive(Debug, Serialize)]
struct Finding {
    level: Level,
    topic: &'static str,
    message: String,
    /// What to do about it. Only a finding of level `Ok` has none.
    advice: Option<String>,
}

/// All findings, the least serious first, so that the worst are printed last and are seen.
#[derive(Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Findings {
    all: Vec<Finding>,
    #[serde(skip)]
    is_worth_retrying: bool,
}

impl Findings {
    pub fn ok(&mut self, topic: &'static str, message: impl Into<String>) {
        self.insert(Finding { level: Level::Ok, topic, message: message.into(), advice: None });
    }

    pub fn add(&mut self, level: Level, topic: &'static str, message: impl Into<String>, advice: impl Into<String>) {
        self.insert(Finding { level, topic, message: message.into(), advice: Some(advice.into()) });
    }

    pub fn note(&mut self, topic: &'static str, message: impl Into<String>, advice: impl Into<String>) {
        self.add(Level::Note, topic, message, advice);
    }

    pub fn warning(&mut self, topic: &'static str, message: impl Into<String>, advice: impl Into<String>) {
        self.add(Level::Warning, topic, message, advice);
    }

    pub fn problem(&mut self, topic: &'static str, message: impl Into<String>, advice: impl Into<String>) {
        self.add(Level::Problem, topic, message, advice);
    }

    fn insert(&mut self, finding: Finding) {
        self.all.insert(self.all.partition_point(|other| other.level <= finding.level), finding);
    }

    /// Returns the result of a step of the check, or records its error as a problem.
    pub fn attempt<T>(&mut self, topic: &'static str, advice: &str, result: Result<T>) -> Option<T> {
        let record = |error: &Error| {
            self.is_worth_retrying |= error.exit_code() == 1;
            self.add(Level::Problem, topic, error.to_string(), advice);
        };
        result.inspect_err(record).ok()
    }

    pub fn count(&self, level: Level) -> usize {
        self.all.iter().filter(|finding| finding.level == level).count()
    }

    pub fn verdict(&self) -> Result<()> {
        let found = format!("found {}", counted(self.count(Level::Problem), "problem"));
        match self.count(Level::Problem) {
            0 => Ok(()),
            _ if self.is_worth_retrying => Err(Error::failed(found)),
            _ => Err(Error::invalid(found)),
        }
    }
}

impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Lines are not wrapped in a pipe, so that grep finds each finding whole.
        let width = Term::stdout().size_checked().map_or(usize::MAX, |(_, columns)| WIDEST_LINE.min(columns.into()));
        let margin = " ".repeat(INDENT);
        let options = textwrap::Options::new(width).initial_indent(&margin).subsequent_indent(&margin);
        let options = options.word_splitter(textwrap::WordSplitter::NoHyphenation);
        for Finding { level, topic, message, advice } in &self.all {
            let label = match level {
                Level::Ok => style("ok").green(),
                Level::Note => style("note").cyan(),
                Level::Warning => style("warning").yellow().bold(),
                Level::Problem => style("problem").red().bold(),
            };
            writeln!(f, "{label:<INDENT$}{}", textwrap::fill(&format!("{topic}: {message}"), &options).trim_start())?;
            if let Some(advice) = advice {
                let (arrow, hanging) = (format!("{margin}-> "), format!("{margin}   "));
                let options = options.clone().initial_indent(&arrow).subsequent_indent(&hanging);
                writeln!(f, "{}", textwrap::fill(advice, options))?;
            }
        }
        let [problems, warnings] = [Level::Problem, Level::Warning].map(|level| self.count(level));
        writeln!(f, "\n{}, {}", counted(problems, "problem"), counted(warnings, "warning"))
    }
}
