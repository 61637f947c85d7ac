//! The peer of `query`: ClickHouse's in-process build, with the bitmaps in Roaring columns in memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::process::Command;

use roaring::RoaringBitmap;
use tempfile::TempDir;

use super::Counts;
use crate::measure;
use crate::support::Program;

/// A row for each range of this many users lets it use every core.
const RANGE_BYTES: usize = (1 << 22) / 8;

/// A RowBinary file for each name and range of users.
pub struct Tables(TempDir);

impl Tables {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// The order of bits in a byte changes no count.
    pub fn add(&mut self, name: &str, index: u16, bytes: &[u8]) {
        for (range, bytes) in (0u16..).zip(bytes.chunks(RANGE_BYTES)) {
            let users = RoaringBitmap::from_lsb0_bytes(0, bytes);
            // 1 marks a Roaring bitmap, and its length follows seven bits at a time.
            let (mut row, mut len) =
                ([&range.to_le_bytes()[..], &index.to_le_bytes(), &[1]].concat(), users.serialized_size());
            while len > 0 {
                row.push(len as u8 & 0x7f | if len > 0x7f { 0x80 } else { 0 });
                len >>= 7;
            }
            users.serialize_into(&mut row).unwrap();
            let path = self.0.path().join(format!("{name}.{range}"));
            File::options().create(true).append(true).open(path).unwrap().write_all(&row).unwrap();
        }
    }

    /// Its version, and each question's best time and counts.
    pub fn answer(self) -> (String, BTreeMap<String, (f64, Counts)>) {
        type Answers = BTreeMap<String, (f64, Vec<(i64, i64, u64)>)>;
        let mut command = Command::new(std::env::var("BITCOHORT_TEST_PYTHON").unwrap_or("python3".into()));
        command.args(["-c", include_str!("clickhouse.py")]).arg(self.0.path());
        let (version, answers): (String, Answers) =
            serde_json::from_str(&measure::process(Program::from(command)).1).unwrap();
        let counts = |rows: Vec<_>| rows.into_iter().map(|(day, other, users)| ((day, other), users)).collect();
        (version, answers.into_iter().map(|(name, (seconds, rows))| (name, (seconds, counts(rows)))).collect())
    }
}
