//! The command line: a file a command.

mod analyze;
mod asking;
mod backfill;
mod changes;
mod check;
mod completions;
mod demo;
mod drivers;
mod estimate;
mod event_log;
mod explain;
mod export;
mod forget;
mod funnel;
mod history;
mod import;
mod init;
mod inquiry;
mod logging;
mod output;
mod presence;
mod query;
mod report;
mod run;
mod schedule;
mod serve;
mod status;
mod track;
mod user;
mod users;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::model::{Error, Kind, Result};

const AFTER_HELP: &str = "\
Example:
  bitcohort run job.toml && bitcohort report job.toml

Exit codes:
  0  done, or nothing was due
  1  failed, and trying again may help
  2  bad arguments, job file, credentials, key type, input file or history
  3  did what it could, but some input was missing, lost, damaged or over a limit
  4  another run holds the job's lease
  5  outside the off-peak window";

/// Exact actives, retention and growth figures from Redis activity bitmaps, without BITOP
#[derive(Parser)]
#[command(name = "bitcohort", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    logging: logging::Arguments,
}

/// A command is the `Arguments` of its file, which have an `execute`.
macro_rules! commands {
    ($($name:ident: $file:ident),*) => {
        #[derive(Subcommand)]
        enum Command { $($name(Box<$file::Arguments>)),* }

        fn execute(command: Command) -> Result<()> {
            match command { $(Command::$name(arguments) => arguments.execute()),* }
        }
    };
}

commands! {
    Demo: demo, Init: init, Check: check,
    Run: run, Backfill: backfill,
    Report: report, Query: query, Funnel: funnel, Drivers: drivers, Changes: changes, Explain: explain,
    Status: status, History: history, Serve: serve,
    Import: import, Export: export, Analyze: analyze, Estimate: estimate, Schedule: schedule,
    Track: track, User: user, Presence: presence,
    Completions: completions
}

/// Runs the `bitcohort` command with this process's arguments.
pub fn main() -> ExitCode {
    let Cli { command, logging } = Cli::parse();
    logging.start();
    #[cfg(target_os = "linux")]
    limit_huge_pages(&command);
    match execute(command) {
        Ok(()) | Err(Error { kind: Kind::OutputClosed, .. }) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            error.exit_code().into()
        }
    }
}

/// The allocator asks for huge pages. They spare a short command thousands of page faults, which are a sixth of its time.
/// A command that gathers a log or keeps running would gain little, and hold up to half as much memory again.
#[cfg(target_os = "linux")]
fn limit_huge_pages(command: &Command) {
    use Command::{Backfill, Funnel, Query, Report, Run};
    if !matches!(command, Run(_) | Backfill(_) | Report(_) | Query(_) | Funnel(_)) {
        _ = rustix::thread::disable_transparent_huge_pages(true);
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_has_an_example_of_itself() {
        for command in super::Cli::command().get_subcommands() {
            let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(examples.contains(&format!("bitcohort {}", command.get_name())), "{}", command.get_name());
        }
    }
}
