//! The memory that large replies may hold together while their clients take them.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::problem::Problem;

const MOST_BYTES: u32 = 64 << 20;
/// Those that wait hold their first rows already.
const MOST_WAITING: usize = 16;
const LONGEST_WAIT: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Allowance {
    bytes: Arc<Semaphore>,
    waiting: Arc<Semaphore>,
}

/// Given back when dropped.
pub type Held = OwnedSemaphorePermit;

impl Default for Allowance {
    fn default() -> Self {
        Self { bytes: Semaphore::new(MOST_BYTES as usize).into(), waiting: Semaphore::new(MOST_WAITING).into() }
    }
}

#[derive(derive_more::AsRef)]
struct HeldText {
    #[as_ref([u8])]
    text: Vec<u8>,
    _held: Held,
}

impl Allowance {
    /// A body that keeps its share until the client has taken it.
    pub fn hold(&self, text: Vec<u8>) -> Result<Bytes, Problem> {
        Ok(Bytes::from_owner(HeldText { _held: self.take(text.len())?, text }))
    }

    /// A reply that is larger than the whole allowance is sent alone.
    pub fn take(&self, bytes: usize) -> Result<Held, Problem> {
        let taken = self.bytes.clone().try_acquire_many_owned(bytes.min(MOST_BYTES as usize) as u32);
        taken.map_err(|_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "too many large replies are under way"))
    }

    /// As `take`, but a crowd of prompt readers take turns.
    pub async fn wait_for(&self, bytes: usize) -> Result<Held, Problem> {
        if let Ok(_place) = self.waiting.try_acquire() {
            let turn = self.bytes.clone().acquire_many_owned(bytes.min(MOST_BYTES as usize) as u32);
            if let Ok(Ok(held)) = tokio::time::timeout(LONGEST_WAIT, turn).await {
                return Ok(held);
            }
        }
        self.take(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_reply_waits_for_room_unless_many_do() {
        let allowance = Allowance::default();
        let all = allowance.take(usize::MAX).ok();
        let mut waiting = Vec::from_iter((0..MOST_WAITING).map(|_| Box::pin(allowance.wait_for(1))));
        assert!(waiting.iter_mut().all(|reply| futures_util::FutureExt::now_or_never(reply).is_none()));
        assert!(allowance.wait_for(1).await.is_err());
        drop(all);
        for reply in waiting {
            assert!(reply.await.is_ok());
        }
    }
}
