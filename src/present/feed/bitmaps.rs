//! What the feed's questions read: history, and never the source's keys.

use axum::http::StatusCode;
use chrono::{DateTime, Utc};

use super::problem::Problem;
use super::{Feed, Served};
use crate::ask::{Bitmaps, Opening};
use crate::model::{Day, Kind, Result};
use crate::results::records_in;
use crate::run::Today;
use crate::store::Deployment;
use crate::store::history::Access;

impl Served {
    pub(super) fn answers_questions(&self) -> bool {
        self.job.history.is_some()
    }

    fn now(&self) -> DateTime<Utc> {
        self.as_of.unwrap_or_else(Utc::now)
    }

    pub(super) fn today(&self) -> Day {
        Day::at(self.now(), self.job.timezone)
    }
}

impl Feed {
    /// Puts a question to a job's bitmaps, through the gate. `Kind::Invalid` from it is the caller's mistake.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        served: &Served,
        question: impl FnMut(&mut Bitmaps) -> Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        if !served.answers_questions() {
            let advice = "questions are answered from history, and this job keeps none: add [history] with \
                          url = \"history\" to its file, run it, and start the feed again";
            return Err(Problem::new(StatusCode::CONFLICT, advice));
        }
        let (deployment, now) = (served.deployment.clone(), served.now());
        self.gate.pass(move |stop| answer(&deployment.with_stop(stop), now, question)).await
    }
}

fn answer<T>(
    deployment: &Deployment,
    now: DateTime<Utc>,
    mut question: impl FnMut(&mut Bitmaps) -> Result<T>,
) -> Result<T, Problem> {
    let mut was_asked = false;
    let answer = Opening { deployment, now, today: Today::Unknown, progress: &|_, _| {} }.ask(None, |bitmaps| {
        was_asked = true;
        question(bitmaps)
    });
    match answer {
        Ok(answer) => Ok(answer),
        Err(error) if error.kind != Kind::Invalid => Err(error.into()),
        Err(error) if was_asked => Err(Problem::in_question(&error)),
        Err(error) => match records_in(&deployment.job, &deployment.required_history(Access::Read)?)? {
            None => Err(Problem::new(StatusCode::CONFLICT, error.to_string())),
            Some(_) => Err(error.into()),
        },
    }
}
