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

    pub(super) fn now(&self) -> DateTime<Utc> {
        self.as_of.unwrap_or_else(Utc::now)
    }

    pub(super) fn today(&self) -> Day {
        Day::at(self.now(), self.job.timezone)
    }
}

impl Feed {
    /// Puts a question to a job's bitmaps, through the gate. If the question fails with `Kind::Invalid`, that is the
    /// caller's mistake. It gets the values of the dimensions that `texts` name, or those of all if that is `None`.
    pub(super) async fn ask<T: Send + 'static>(
        &self,
        served: &Served,
        texts: Option<Vec<String>>,
        question: impl FnMut(&mut Bitmaps) -> Result<T> + Send + 'static,
    ) -> Result<T, Problem> {
        if !served.answers_questions() {
            let advice = "questions are answered from history, and this job keeps none: add [history] with \
                          url = \"history\" to its file, run it, and start the feed again";
            return Err(Problem::new(StatusCode::CONFLICT, advice));
        }
        let (deployment, now) = (served.deployment.clone(), served.now());
        self.gate.pass(move |stop| answer(&deployment.with_stop(stop), now, texts, question)).await
    }
}

fn answer<T>(
    deployment: &Deployment,
    now: DateTime<Utc>,
    texts: Option<Vec<String>>,
    mut question: impl FnMut(&mut Bitmaps) -> Result<T>,
) -> Result<T, Problem> {
    let mut was_asked = false;
    let texts: Option<Vec<_>> = texts.as_ref().map(|texts| texts.iter().map(String::as_str).collect());
    let opening = Opening { deployment, now, today: Today::Unknown, progress: &|_, _| {} };
    let answer = opening.ask(texts.as_deref(), |bitmaps| {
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
