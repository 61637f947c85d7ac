//! The memory that large replies may hold together while their clients take them.

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::StatusCode;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::problem::Problem;

const MOST_BYTES: u32 = 64 << 20;

#[derive(Clone)]
pub struct Allowance(Arc<Semaphore>);

/// Given back when dropped.
pub type Held = OwnedSemaphorePermit;

impl Default for Allowance {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(MOST_BYTES as usize)))
    }
}

struct HeldText {
    text: Vec<u8>,
    _held: Held,
}

impl AsRef<[u8]> for HeldText {
    fn as_ref(&self) -> &[u8] {
        &self.text
    }
}

impl Allowance {
    /// A body that keeps its share until the client has taken it.
    pub fn hold(&self, text: Vec<u8>) -> Result<Bytes, Problem> {
        Ok(Bytes::from_owner(HeldText { _held: self.take(text.len())?, text }))
    }

    /// A reply that is larger than the whole allowance is sent alone.
    pub fn take(&self, bytes: usize) -> Result<Held, Problem> {
        let taken = self.0.clone().try_acquire_many_owned(bytes.min(MOST_BYTES as usize) as u32);
        taken.map_err(|_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "too many large replies are under way"))
    }
}
