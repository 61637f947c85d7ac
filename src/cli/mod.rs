//! The command line: a file a command.

mod analyze;
mod asking;
mod backfill;
mod changes;
mod check;
mod completions;
mod demo;
mod estimate;
mod event_log;
mod explain;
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
  2  bad arguments, job file, credentials, key type or input file
  3  published what it could, but a due day's keys were missing or had shrunk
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

#[derive(Subcommand)]
enum Command {
    Demo(demo::Arguments),
    Init(init::Arguments),
    Check(check::Arguments),
    Run(run::Arguments),
    Backfill(backfill::Arguments),
    Report(report::Arguments),
    Query(query::Arguments),
    Funnel(funnel::Arguments),
    Changes(changes::Arguments),
    Explain(explain::Arguments),
    Status(status::Arguments),
    History(history::Arguments),
    Serve(serve::Arguments),
    Import(import::Arguments),
    Analyze(analyze::Arguments),
    Estimate(estimate::Arguments),
    Schedule(schedule::Arguments),
    Track(track::Arguments),
    User(user::Arguments),
    Presence(presence::Arguments),
    Completions(completions::Arguments),
}

impl Command {
    fn execute(self) -> Result<()> {
        match self {
            Self::Demo(arguments) => arguments.execute(),
            Self::Init(arguments) => arguments.execute(),
            Self::Check(arguments) => arguments.execute(),
            Self::Run(arguments) => arguments.execute(None),
            Self::Backfill(arguments) => arguments.execute(),
            Self::Report(arguments) => arguments.execute(),
            Self::Query(arguments) => arguments.execute(),
            Self::Funnel(arguments) => arguments.execute(),
            Self::Changes(arguments) => arguments.execute(),
            Self::Explain(arguments) => arguments.execute(),
            Self::Status(arguments) => arguments.execute(),
            Self::History(arguments) => arguments.execute(),
            Self::Serve(arguments) => arguments.execute(),
            Self::Import(arguments) => arguments.execute(),
            Self::Analyze(arguments) => arguments.execute(),
            Self::Estimate(arguments) => arguments.execute(),
            Self::Schedule(arguments) => arguments.execute(),
            Self::Track(arguments) => arguments.execute(),
            Self::User(arguments) => arguments.execute(),
            Self::Presence(arguments) => arguments.execute(),
            Self::Completions(arguments) => arguments.execute(),
        }
    }
}

/// Runs the `bitcohort` command with this process's arguments.
pub fn main() -> ExitCode {
    let Cli { command, logging } = Cli::parse();
    logging.start();
    match command.execute() {
        Ok(()) | Err(Error { kind: Kind::OutputClosed, .. }) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            error.exit_code().into()
        }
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
