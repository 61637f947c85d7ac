//! Runs the job's commands as an operator would.

use std::ops::RangeInclusive;

use super::logs::Log;
use super::outage::{self, Outage};
use super::setup::{DayNumber, date_of, instant_of};
use super::state::{Simulation, Verdict};
use super::traffic::Visits;
use crate::model::{Error, Kind, Result};
use crate::run::{self, Backfill, Context, Outcome, Part, Request, history};

#[derive(Debug, Clone)]
pub enum Command {
    Run,
    Backfill { days: RangeInclusive<DayNumber>, force: bool },
    Restore,
    Forget { user: u32 },
    Import(Log),
}

/// A command with its flags.
#[derive(Debug, Clone)]
pub struct Invocation {
    pub command: Command,
    pub accept_change: bool,
    /// How many processes a run or a backfill is divided among.
    pub parts: u32,
}

impl From<Command> for Invocation {
    fn from(command: Command) -> Self {
        Self { command, accept_change: false, parts: 1 }
    }
}

impl Simulation {
    /// Runs the command once. Only a run or a backfill has anything in its outcome.
    pub fn attempt(&mut self, invocation: &Invocation, outage: &Outage) -> Result<Outcome> {
        self.tell(format_args!("{invocation:?}"));
        let mut deployment = self.deployment(outage);
        deployment.tuning.batch_days = self.random.choice([2, 7, 96, 96]).unwrap();
        let mut request = Request::at(instant_of(self.now));
        request.accept_change = invocation.accept_change;
        if let Command::Backfill { days, force } = &invocation.command {
            let [from, to] = [days.start(), days.end()].map(|day| date_of(*day).into());
            request.backfill = Some(Backfill { from, to: Some(to), force: *force });
        }
        let mut published = Outcome::default();
        for index in 0..invocation.parts {
            let share = format!("{index}/{}", invocation.parts).parse().unwrap();
            request.part = (invocation.parts > 1).then_some(Part { share, run_id: None, as_of: None });
            let context = Context { deployment: &deployment, request: &request, progress: &|_, _| {} };
            match &invocation.command {
                Command::Run | Command::Backfill { .. } => {
                    let outcome = run::run(context)?;
                    if !outcome.days.is_empty() {
                        published = outcome;
                    }
                }
                Command::Import(log) => log.import(context)?,
                Command::Restore => drop(history::restore(context)?),
                Command::Forget { user } => {
                    drop(history::forget(std::slice::from_ref(&deployment), &request, &[user.to_string()])?)
                }
            }
        }
        Ok(published)
    }

    /// Runs the command with a store that fails at some call. It may also end before that call.
    pub fn interrupt(&mut self, invocation: &Invocation) -> Verdict {
        let call = self.random.u64(..self.usual_calls * u64::from(invocation.parts) * 5 / 4);
        let outage = if self.chance(0.7) { Outage::killing_at(call) } else { Outage::failing_only(call) };
        self.tell(format_args!("the next command meets {outage:?}"));
        let ended = self.attempt(invocation, &outage);
        self.stores.let_leases_expire();
        match ended {
            Err(error) if !outage.has_struck() || error.kind != Kind::Failed => {
                Err(format!("{invocation:?} took {} for something else: {}", outage::MESSAGE, in_words(&error)))
            }
            _ => Ok(()),
        }
    }

    /// Runs the command to its end, sometimes after attempts that do not get there.
    pub fn complete(&mut self, invocation: impl Into<Invocation>) -> Verdict<Outcome> {
        let invocation = invocation.into();
        self.restore_if_needed(&invocation)?;
        if matches!(invocation.command, Command::Run | Command::Backfill { .. }) {
            self.import_closed_days()?;
        }
        self.before_reading_keys();
        while self.chance(0.15) {
            self.interrupt(&invocation)?;
        }
        let outage = Outage::default();
        let outcome = self.attempt(&invocation, &outage);
        let outcome = outcome.map_err(|error| format!("{invocation:?} failed: {}", in_words(&error)))?;
        match invocation.command {
            Command::Run => {
                self.note_run();
                self.usual_calls = outage.calls() / u64::from(invocation.parts);
            }
            Command::Backfill { days, force } => self.note_backfill(days, force),
            Command::Restore | Command::Forget { .. } | Command::Import(_) => {}
        }
        Ok(outcome)
    }

    /// This is what feeds a job with no Redis.
    fn import_closed_days(&mut self) -> Verdict {
        let (today, rows) = (self.today(), std::mem::take(&mut self.unimported.0));
        let (closed, open) = rows.into_iter().partition(|((_, day), _)| *day < today);
        self.unimported.0 = open;
        let log = Log(Visits(closed));
        if log.0.0.is_empty() { Ok(()) } else { self.complete(Command::Import(log)).map(drop) }
    }

    /// The command must exit 2 with these words, and change nothing.
    pub fn expect_refusal(&mut self, invocation: impl Into<Invocation>, words: &str) -> Verdict {
        let (invocation, before) = (invocation.into(), self.stores.contents());
        match self.attempt(&invocation, &Outage::default()) {
            Err(error) if error.exit_code() == 2 && error.to_string().contains(words) => {}
            Err(error) => return Err(format!("{invocation:?} should say {words:?}: {}", in_words(&error))),
            Ok(_) => return Err(format!("{invocation:?} should have been refused with {words:?}")),
        }
        let after = self.stores.contents();
        match before.keys().chain(after.keys()).find(|name| before.get(*name) != after.get(*name)) {
            Some(name) => Err(format!("{invocation:?} was refused with {words:?}, and still changed {name}")),
            None => Ok(()),
        }
    }

    /// Follows the runbook for a server that has lost the job's keys.
    pub fn restore_if_needed(&mut self, next: &Invocation) -> Verdict {
        if std::mem::take(&mut self.needs_restore) {
            let accept_change = self.random.bool();
            self.expect_refusal(Invocation { accept_change, ..next.clone() }, "history restore")?;
            self.complete(Command::Restore)?;
        }
        Ok(())
    }
}

fn in_words(error: &Error) -> String {
    format!("exit {}, {error}", error.exit_code())
}
