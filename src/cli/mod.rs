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
#[cfg(target_os = "linux")]
mod memory;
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

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::model::{Error, Kind, Result};
use crate::store::history::OpenFiles;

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
        #[command(defer = true)]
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
    let Cli { command, logging } = parse_arguments();
    logging.start();
    OpenFiles::prepare();
    #[cfg(target_os = "linux")]
    memory::prepare(&command);
    match execute(command) {
        Ok(()) | Err(Error { kind: Kind::OutputClosed, .. }) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!("{error}");
            error.exit_code().into()
        }
    }
}

/// Building the flags of every command would take a tenth of a short question's time, so only those of the named one
/// are built. Help and errors list the others too, and get all of them.
fn parse_arguments() -> Cli {
    Cli::try_parse().unwrap_or_else(|_| {
        let mut commands = Cli::command();
        commands.build();
        Cli::from_arg_matches(&commands.get_matches()).unwrap_or_else(|error| error.exit())
    })
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn every_command_has_an_example_of_itself() {
        let mut commands = super::Cli::command().disable_help_subcommand(true);
        commands.build();
        for command in commands.get_subcommands() {
            let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            assert!(examples.contains(&format!("bitcohort {}", command.get_name())), "{}", command.get_name());
        }
    }
}
