//! Standard output, for answers that may be long.

use std::io::{self, BufWriter, Seek, Write};

use tempfile::SpooledTempFile;

use crate::ask::Bitmaps;
use crate::model::{Error, Result};

const BUFFER_BYTES: usize = 1 << 16;
/// An answer that is held back goes to a temporary file once it is longer than this.
const MOST_HELD_IN_MEMORY: usize = 16 << 20;

pub fn stdout() -> impl Write + Send {
    BufWriter::with_capacity(BUFFER_BYTES, io::stdout())
}

/// Prints an answer that `write` produces while it reads `bitmaps`.
///
/// If a run replaces the history under a question, the question is asked again from its start. So an answer from
/// history is held back until it is whole, or its beginning would be printed twice. This also keeps a slow reader of
/// the output from prolonging the time in which a run can do that.
pub fn print_once<T>(
    bitmaps: &mut Bitmaps,
    write: impl FnOnce(&mut Bitmaps, &mut (dyn Write + Send)) -> Result<T>,
) -> Result<T> {
    if bitmaps.history.is_none() || bitmaps.deployment.is_temporary() {
        return write(bitmaps, &mut stdout());
    }
    let mut held = BufWriter::with_capacity(BUFFER_BYTES, SpooledTempFile::new(MOST_HELD_IN_MEMORY));
    let written = write(bitmaps, &mut held)?;
    let mut held = held.into_inner().map_err(|error| Error::output(error.into_error()))?;
    let mut out = stdout();
    held.rewind().and_then(|()| io::copy(&mut held, &mut out)).and_then(|_| out.flush()).map_err(Error::output)?;
    Ok(written)
}
