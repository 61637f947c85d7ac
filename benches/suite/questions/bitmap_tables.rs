//! The job's bitmaps as ClickHouse's Roaring columns, and the questions in its SQL.

use std::fs::File;
use std::io::Write;

use roaring::RoaringBitmap;
use tempfile::TempDir;

use crate::clickhouse::{Question, Race};

const COLUMNS: &str = "part UInt16, i UInt16, users AggregateFunction(groupBitmap, UInt32)";
const QUESTIONS: [Question; 3] = [
    (
        "month",
        &[
            "SELECT 59, 0, sum(bitmapAndCardinality(bitmapAnd(ios.users, paid.users), seen))
             FROM (SELECT part, groupBitmapOrState(users) AS seen FROM active WHERE i >= 30 GROUP BY part) AS a
             JOIN ios ON a.part = ios.part JOIN paid ON a.part = paid.part",
            "SELECT 59, 0, sum(n) FROM (SELECT groupBitmapAnd(users) AS n FROM (
                 SELECT part, groupBitmapOrState(users) AS users FROM active WHERE i >= 30 GROUP BY part
                 UNION ALL SELECT part, users FROM ios UNION ALL SELECT part, users FROM paid) GROUP BY part)",
        ],
    ),
    (
        "retention",
        &[
            "SELECT first, n, sum(bitmapAndCardinality(members, later.users))
             FROM (SELECT a.part AS part, a.i AS first, bitmapAnd(a.users, c.users) AS members
                   FROM active AS a JOIN (SELECT * FROM country WHERE i = 0) AS c ON a.part = c.part
                   WHERE a.i < 30) AS cohorts
             ARRAY JOIN range(1, 31) AS n
             JOIN active AS later ON later.part = cohorts.part AND later.i = toUInt16(first + n) GROUP BY ALL",
            "WITH within AS (SELECT a.part AS part, a.i AS i, bitmapAnd(a.users, c.users) AS users
                   FROM active AS a JOIN (SELECT * FROM country WHERE i = 0) AS c ON a.part = c.part)
             SELECT cohorts.i, n, sum(bitmapAndCardinality(cohorts.users, later.users))
             FROM (SELECT * FROM within WHERE i < 30) AS cohorts ARRAY JOIN range(1, 31) AS n
             JOIN within AS later ON later.part = cohorts.part AND later.i = toUInt16(cohorts.i + n) GROUP BY ALL",
        ],
    ),
    (
        "countries",
        &[
            "SELECT a.i, c.i, sum(bitmapAndCardinality(a.users, c.users))
             FROM active AS a JOIN country AS c ON a.part = c.part WHERE a.i >= 30 GROUP BY ALL",
            "SELECT a.i, c.i, sum(bitmapAndCardinality(c.users, a.users))
             FROM country AS c JOIN (SELECT * FROM active WHERE i >= 30) AS a ON a.part = c.part GROUP BY ALL",
        ],
    ),
];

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

    pub fn race(self) -> Race {
        let mut setup = Vec::new();
        for path in self.0.path().read_dir().unwrap().map(|file| file.unwrap().path()) {
            let (table, path) = (path.file_stem().unwrap().display(), path.display());
            setup.push(format!("CREATE TABLE IF NOT EXISTS {table} ({COLUMNS}) ENGINE = Memory"));
            setup.push(format!("INSERT INTO {table} SELECT * FROM file('{path}', 'RowBinary', '{COLUMNS}')"));
        }
        Race::start(&setup, &QUESTIONS)
    }
}
