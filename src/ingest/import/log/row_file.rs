//! Rows that wait in a temporary file until the rest of the log has shown how to read them.

use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

use tempfile::SpooledTempFile;

use crate::model::{Error, Result};

const BUFFER_BYTES: usize = 256 << 10;
const BYTES_IN_MEMORY: usize = 8 << 20;

/// All but a few rows are kept on disk, since nothing says how many there will be and a pipe cannot be read again.
#[derive(Default)]
pub struct RowFile(Option<BufWriter<SpooledTempFile>>);

/// Where a row came from.
#[derive(Debug, Clone, Copy, Default)]
pub struct RowPlace {
    /// The number of its log.
    pub log: usize,
    pub line: u64,
}

impl RowFile {
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Adds a row whose cells are those of `head` followed by those of `rest`.
    pub fn push(&mut self, place: RowPlace, head: &[&[u8]], rest: &[Vec<u8>]) -> Result<()> {
        self.write(place, head, rest).map_err(no_room)
    }

    fn write(&mut self, place: RowPlace, head: &[&[u8]], rest: &[Vec<u8>]) -> io::Result<()> {
        let file = match &mut self.0 {
            Some(file) => file,
            none @ None => none.insert(BufWriter::with_capacity(BUFFER_BYTES, SpooledTempFile::new(BYTES_IN_MEMORY))),
        };
        file.write_all(&(place.log as u32).to_le_bytes())?;
        file.write_all(&place.line.to_le_bytes())?;
        file.write_all(&((head.len() + rest.len()) as u16).to_le_bytes())?;
        for cell in head.iter().copied().chain(rest.iter().map(Vec::as_slice)) {
            file.write_all(&(cell.len() as u32).to_le_bytes())?;
            file.write_all(cell)?;
        }
        Ok(())
    }

    /// Gives each row to `take`, in the order in which they were pushed.
    pub fn drain(self, mut take: impl FnMut(RowPlace, &[Vec<u8>]) -> Result<()>) -> Result<()> {
        let Some(file) = self.0 else { return Ok(()) };
        let mut file = file.into_inner().map_err(|error| no_room(error.into_error()))?;
        file.rewind().map_err(no_room)?;
        let (mut file, mut cells) = (BufReader::with_capacity(BUFFER_BYTES, file), Vec::new());
        while !file.fill_buf().map_err(no_room)?.is_empty() {
            let place = read_row(&mut file, &mut cells).map_err(no_room)?;
            take(place, &cells)?;
        }
        Ok(())
    }
}

fn read_row(file: &mut impl Read, cells: &mut Vec<Vec<u8>>) -> io::Result<RowPlace> {
    let place = RowPlace { log: u32::from_le_bytes(bytes(file)?) as usize, line: u64::from_le_bytes(bytes(file)?) };
    cells.resize_with(u16::from_le_bytes(bytes(file)?).into(), Vec::new);
    for cell in cells {
        cell.resize(u32::from_le_bytes(bytes(file)?) as usize, 0);
        file.read_exact(cell)?;
    }
    Ok(place)
}

fn bytes<const LEN: usize>(file: &mut impl Read) -> io::Result<[u8; LEN]> {
    let mut bytes = [0; LEN];
    file.read_exact(&mut bytes).map(|()| bytes)
}

fn no_room(error: io::Error) -> Error {
    Error::failed("cannot keep rows in a temporary file until the log's end; TMPDIR says where").because(error)
}
