//! A made-up event log, in time order.

use std::fs::File;
use std::io::{BufWriter, Write};

use tempfile::NamedTempFile;

use crate::support::day;

pub const FIRST_DAY: &str = "2025-01-01";
pub const DAYS: u64 = 90;
const ROWS_A_USER: u64 = 10;

#[derive(Clone, Copy)]
pub enum Ids {
    Integers,
    Uuids,
}

impl Ids {
    pub const ALL: [Self; 2] = [Self::Integers, Self::Uuids];

    pub fn name(self) -> &'static str {
        match self {
            Self::Integers => "integer ids",
            Self::Uuids => "UUIDs",
        }
    }

    fn of(self, user: u64) -> String {
        match self {
            Self::Integers => user.to_string(),
            Self::Uuids => {
                let mut text = format!("{:032x}", fastrand::Rng::with_seed(user).u128(..));
                [20, 16, 12, 8].into_iter().for_each(|at| text.insert(at, '-'));
                text
            }
        }
    }
}

pub struct Log {
    file: NamedTempFile,
    /// The distinct users of each day.
    pub actives: Vec<u64>,
}

impl Log {
    /// Users join steadily, and newer ones are the more active.
    pub fn write(rows: u64, ids: Ids) -> Self {
        Self::with_columns(rows, ids, "", |_, _| String::new())
    }

    /// The log with further columns. `header` and what `cells` gives for a user each start with a comma.
    pub fn with_columns(rows: u64, ids: Ids, header: &str, cells: fn(u64, &mut fastrand::Rng) -> String) -> Self {
        let (file, mut random) = (NamedTempFile::with_suffix(".csv").unwrap(), fastrand::Rng::with_seed(6));
        let mut out = BufWriter::new(File::create(&file).unwrap());
        writeln!(out, "user_id,event,timestamp{header}").unwrap();
        let (users, mut actives) = (rows / ROWS_A_USER, Vec::new());
        for (at, date) in (0..DAYS).zip(day(FIRST_DAY).iter_days().map(|date| date.to_string())) {
            let joined = users / 10 + (users - users / 10) * (at + 1) / DAYS;
            let (mut seen, rows) = (vec![false; joined as usize], rows * (at + 1) / DAYS - rows * at / DAYS);
            for row in 0..rows {
                let user = (joined as f64 * random.f64().sqrt()) as u64;
                seen[user as usize] = true;
                let (event, second) = (random.choice(["open", "search", "purchase"]).unwrap(), row * 86_400 / rows);
                let (hour, minute, second) = (second / 3600, second / 60 % 60, second % 60);
                let (id, cells) = (ids.of(user), cells(user, &mut random));
                writeln!(out, "{id},{event},{date}T{hour:02}:{minute:02}:{second:02}Z{cells}").unwrap();
            }
            actives.push(seen.into_iter().filter(|seen| *seen).count() as u64);
        }
        out.flush().unwrap();
        Self { file, actives }
    }

    pub fn path(&self) -> &str {
        self.file.path().to_str().unwrap()
    }
}
