//! Rows such as those of 01/02/2025, set aside until some other row shows whether the day comes first.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};

/// The rows are kept on disk, since nothing says how many there will be and a pipe cannot be read again.
#[derive(Default)]
pub struct Undecided(Option<BufWriter<File>>);

pub struct Row {
    pub log: usize,
    pub line: u64,
    pub cells: Vec<Vec<u8>>,
}

impl Undecided {
    pub fn push<'a>(&mut self, log: usize, line: u64, cells: impl Iterator<Item = &'a [u8]>) -> io::Result<()> {
        let file = match &mut self.0 {
            Some(file) => file,
            none @ None => none.insert(BufWriter::new(tempfile::tempfile()?)),
        };
        file.write_all(&(log as u32).to_le_bytes())?;
        file.write_all(&line.to_le_bytes())?;
        for cell in cells {
            file.write_all(&(cell.len() as u32).to_le_bytes())?;
            file.write_all(cell)?;
        }
        Ok(())
    }

    pub fn into_reader(self) -> io::Result<Option<Reader>> {
        let Some(file) = self.0 else { return Ok(None) };
        let mut file = file.into_inner()?;
        file.rewind()?;
        Ok(Some(Reader(BufReader::new(file))))
    }
}

pub struct Reader(BufReader<File>);

impl Reader {
    /// Fills a row that has as many cells as each pushed one had. Returns whether there was another.
    pub fn next(&mut self, row: &mut Row) -> io::Result<bool> {
        if self.0.fill_buf()?.is_empty() {
            return Ok(false);
        }
        row.log = u32::from_le_bytes(self.bytes()?) as usize;
        row.line = u64::from_le_bytes(self.bytes()?);
        for cell in &mut row.cells {
            cell.resize(u32::from_le_bytes(self.bytes()?) as usize, 0);
            self.0.read_exact(cell)?;
        }
        Ok(true)
    }

    fn bytes<const LEN: usize>(&mut self) -> io::Result<[u8; LEN]> {
        let mut bytes = [0; LEN];
        self.0.read_exact(&mut bytes).map(|()| bytes)
    }
}
