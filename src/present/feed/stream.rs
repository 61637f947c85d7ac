//! Rows as a body whose text is made as the client takes it, so a slow client holds only a pointer a row.

use std::io::{self, BufWriter, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::Body;

use crate::model::error::{Error, Result};
use crate::model::figure::Figure;
use crate::present::report::{CsvRows, JsonRows, Rows};

const ROWS_A_PIECE: usize = 256;

pub fn json(figures: Vec<Arc<Figure>>) -> Body {
    let text = Pending::default();
    body(JsonRows::new(BufWriter::new(text.clone())), text, figures)
}

pub fn csv(figures: Vec<Arc<Figure>>) -> Result<Body> {
    let text = Pending::default();
    Ok(body(CsvRows::new(text.clone()).map_err(Error::output)?, text, figures))
}

/// `rows` writes to `text`.
fn body(rows: impl Rows + Send + 'static, text: Pending, figures: Vec<Arc<Figure>>) -> Body {
    let (mut unfinished, mut figures) = (Some(rows), figures.into_iter());
    let pieces = std::iter::from_fn(move || {
        let mut rows = unfinished.take()?;
        let mut written = figures.by_ref().take(ROWS_A_PIECE).try_for_each(|figure| rows.push(&figure));
        if figures.as_slice().is_empty() {
            written = written.and_then(|()| rows.finish());
        } else {
            unfinished = Some(rows);
        }
        Some(written.map(|()| std::mem::take(&mut *text.bytes())))
    });
    Body::from_stream(futures_util::stream::iter(pieces))
}

/// Text that has been written and not yet sent.
#[derive(Clone, Default)]
struct Pending(Arc<Mutex<Vec<u8>>>);

impl Pending {
    fn bytes(&self) -> MutexGuard<'_, Vec<u8>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Write for Pending {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
