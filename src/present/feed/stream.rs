//! Rows as a body that is read and written out as the client takes it, so a slow client holds few of them.

use std::collections::VecDeque;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use axum::body::Body;
use parking_lot::Mutex;

use super::allowance::Held;
use super::reader::{Reader, SharedReader};
use crate::model::{Day, Error, Figure, Filter, Result};
use crate::present::report::{FigureRows, SumColumns};

const ROWS_A_PIECE: usize = 256;
/// Days are read whole, so up to a day's more are held.
pub const ROWS_AHEAD: usize = 2000;

/// The figures of a reply that have yet to be sent.
pub struct Selection {
    pub reader: SharedReader,
    pub filter: Arc<Filter>,
    pub unread: VecDeque<Day>,
    pub ahead: VecDeque<Arc<Figure>>,
    pub held: Option<Held>,
}

impl Selection {
    /// Reads on until there are `ROWS_AHEAD` rows, or no more days.
    pub async fn read_ahead(&mut self) -> Result<()> {
        while self.ahead.len() < ROWS_AHEAD && !self.unread.is_empty() {
            let (mut days, filter) = (std::mem::take(&mut self.unread), self.filter.clone());
            let wanted = ROWS_AHEAD - self.ahead.len();
            let turn = move |reader: &mut Reader| Ok((reader.turn(&mut days, wanted, |it| filter.keeps(it))?, days));
            let (figures, unread) = self.reader.read(turn).await?;
            self.ahead.extend(figures);
            self.unread = unread;
        }
        Ok(())
    }

    /// An error breaks the connection off, so that a part is never taken for the whole.
    pub fn into_body(self, as_csv: bool, sums: SumColumns) -> Result<Body> {
        let text = Pending::default();
        let rows = FigureRows::new(BufWriter::new(text.clone()), as_csv, sums)?;
        Ok(Body::from_stream(futures_util::stream::try_unfold(Some((self, rows, text)), |unfinished| async {
            let Some((mut selection, mut rows, text)) = unfinished else { return Ok::<_, Error>(None) };
            if selection.ahead.is_empty() {
                selection.read_ahead().await?;
            }
            let piece = ROWS_A_PIECE.min(selection.ahead.len());
            selection.ahead.drain(..piece).try_for_each(|figure| rows.push(&figure))?;
            let unfinished = match selection.ahead.is_empty() && selection.unread.is_empty() {
                true => rows.finish([]).map(|()| None)?,
                false => Some((selection, rows, text.clone())),
            };
            let piece = std::mem::take(&mut *text.0.lock());
            Ok(Some((piece, unfinished)))
        })))
    }
}

/// Text that has been written and not yet sent.
#[derive(Clone, Default)]
struct Pending(Arc<Mutex<Vec<u8>>>);

impl Write for Pending {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
