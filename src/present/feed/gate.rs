//! The one way in for work that reads bitmaps. It keeps questions few and short, and off everyone else's threads.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tracing::subscriber::NoSubscriber;

use super::problem::Problem;
use crate::model::{Error, Stop};

const AT_WORK: usize = 2;
/// The dashboard asks for all of its views at once.
const WAITING: usize = 16;

#[derive(Clone)]
pub struct Gate {
    admitted: Arc<Semaphore>,
    at_work: Arc<Semaphore>,
    /// For the work. The wait for a turn may take a third as long again.
    time: Duration,
}

/// A request's future is dropped when its caller leaves.
struct StopOnDrop(Stop);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.request();
    }
}

impl Gate {
    pub fn new(time: Duration) -> Self {
        Self { admitted: Semaphore::new(AT_WORK + WAITING).into(), at_work: Semaphore::new(AT_WORK).into(), time }
    }

    pub async fn pass<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Stop) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let busy =
            || Problem::new(StatusCode::TOO_MANY_REQUESTS, "too many questions are under way; ask again shortly");
        let admitted = self.admitted.clone().try_acquire_owned().map_err(|_| busy())?;
        let turn = timeout(self.time / 3, self.at_work.clone().acquire_owned()).await.map_err(|_| busy())?;
        let stop = StopOnDrop(Stop::default());
        let heeded = stop.0.clone();
        let task = tokio::task::spawn_blocking(move || {
            // Held until the work has really ended, or callers who leave could pile it up.
            let _place = (admitted, turn);
            // A command's warnings are for whoever asked, and would only fill the feed's log.
            own_threads()?.install(|| tracing::subscriber::with_default(NoSubscriber::new(), || work(&heeded)))
        });
        let too_long = format!(
            "the question is past the limit of {:?}: ask for fewer dates or values, or use the command",
            self.time
        );
        let ended = timeout(self.time, task).await.map_err(|_| Problem::new(StatusCode::BAD_REQUEST, too_long))?;
        ended.map_err(|error| Error::bug(error.to_string()))?
    }
}

/// In rayon's shared pool, a scheduled run's blocks would queue behind a question's.
fn own_threads() -> Result<rayon::ThreadPool, Error> {
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get).div_ceil(AT_WORK);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "question".into()).build();
    pool.map_err(|error| Error::failed("cannot start threads").because(error))
}

#[cfg(test)]
mod tests {
    use axum::response::IntoResponse;
    use futures_util::FutureExt;
    use rayon::prelude::*;
    use tokio::sync::mpsc::unbounded_channel;

    use super::*;

    const AGES: Duration = Duration::from_secs(3600);

    fn status(ended: Result<(), Problem>) -> u16 {
        ended.into_response().status().as_u16()
    }

    #[tokio::test]
    async fn a_crowd_is_refused_at_once_holds_up_no_other_work_and_is_stopped_when_it_leaves() {
        let (gate, (started, mut starts)) = (Gate::new(AGES), unbounded_channel());
        let endless = |_| {
            let started = started.clone();
            let fill_every_thread = move |stop: &Stop| {
                started.send(()).unwrap();
                Ok((0..1000).into_par_iter().try_for_each(|_| stop.sleep(AGES))?)
            };
            let mut question = Box::pin(gate.pass(fill_every_thread));
            assert!(question.as_mut().now_or_never().is_none());
            question
        };
        let crowd: Vec<_> = (0..AT_WORK + WAITING).map(endless).collect();
        for _ in 0..AT_WORK {
            starts.recv().await;
        }
        assert_eq!(status(gate.pass(|_| Ok(())).now_or_never().unwrap()), 429);
        assert_eq!((0..100).into_par_iter().sum::<u32>(), 4950);

        drop(crowd);
        assert!(gate.at_work.acquire_many(AT_WORK as u32).await.is_ok());
        assert!(starts.try_recv().is_err(), "those who waited never began");
        assert_eq!(status(gate.pass(|_| Ok(())).await), 200);
    }

    #[tokio::test]
    async fn a_slow_question_is_refused_and_stopped() {
        let gate = Gate::new(Duration::from_millis(30));
        assert_eq!(status(gate.pass(|stop| Ok(stop.sleep(AGES)?)).await), 400);
        let _all = gate.at_work.acquire_many(AT_WORK as u32).await.unwrap();
        assert_eq!(status(gate.pass(|_| Ok(())).await), 429, "nobody waits long for a turn");
    }
}
