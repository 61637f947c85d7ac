//! Parquet, of which only the chosen columns are decoded, a few thousand rows at a time.

use std::cell::Cell;
use std::fs::File;
use std::io::Write;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use parquet::basic::{Compression, ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::ColumnReader;
use parquet::data_type::{ByteArray, FixedLenByteArray, Int96};
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{FileReader, RowGroupReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;
use uuid::Uuid;

use super::choice::{CellKind, Choice};
use super::columns::{Column, SAMPLED_ROWS};
use super::events::EventMaker;
use super::log_state::Time;
use super::time::{Micros, TimeReader, Written};
use super::unpack::check_declared_growth;
use super::window::trimmed;
use super::{Take, amount, quoted, unreadable, user};
use crate::model::{DAY_SECONDS, Result};

/// This many values stay in the processor's cache between being decoded and being used.
const ROWS_AT_ONCE: usize = 2048;

/// Samples the columns that hold at most one value in each row.
pub fn sample(name: &str, file: File, times: &TimeReader, hint: &mut Option<String>) -> Result<Vec<Column>> {
    guarded(name, || {
        let reader = SerializedFileReader::new(file)?;
        let group = (0..reader.num_row_groups()).find(|at| reader.metadata().row_group(*at).num_rows() > 0);
        let group = group.map(|at| reader.get_row_group(at)).transpose()?;
        let mut columns = Vec::new();
        let described = reader.metadata().file_metadata().schema_descr().columns().iter().enumerate();
        for (at, described) in described.filter(|(_, described)| described.max_rep_level() == 0) {
            let mut column = Column::nested(described.path().parts(), at);
            if let Some(group) = &group {
                sample_column(&**group, &mut column, times, hint)?;
            }
            columns.push(column);
        }
        Ok(columns)
    })
}

fn sample_column(
    group: &dyn RowGroupReader,
    column: &mut Column,
    times: &TimeReader,
    hint: &mut Option<String>,
) -> Result<(), ParquetError> {
    let chunk = group.metadata().column(column.at);
    // A column that cannot be decoded is an error only if it is chosen. Until then it is taken to be filled, so that
    // a worse column is not silently chosen in its place.
    if let Err(problem) = check_decodable(chunk) {
        hint.get_or_insert(problem);
        column.rows = 1;
        let is_time = matches!(Meaning::of(chunk.column_descr()), Meaning::Date | Meaning::Timestamp { .. });
        if is_time || chunk.column_type() == Type::INT96 {
            column.sample_time(None)
        } else {
            column.count(b"value")
        }
        return Ok(());
    }
    let (mut cells, mut text) = (Cells::open(group, column.at)?, Vec::new());
    column.rows = SAMPLED_ROWS.min(group.metadata().num_rows() as usize);
    cells.load(column.rows)?;
    for row in 0..column.rows {
        match cells.time(row, &mut text) {
            Time::Text(text) => column.sample(text, times),
            Time::Typed(written) => column.sample_time(Some(written)),
        }
    }
    Ok(())
}

fn check_decodable(chunk: &ColumnChunkMetaData) -> Result<(), String> {
    let problem = |cause: &str| format!("The column {} cannot be read: {cause}", quoted(chunk.column_path().string()));
    if matches!(chunk.compression(), Compression::BROTLI(_) | Compression::LZO) {
        return Err(problem("Brotli and LZO are not read: write it with Snappy or zstd"));
    }
    check_declared_growth(chunk.compressed_size() as u64, chunk.uncompressed_size() as u128)
        .map_err(|error| problem(&error.to_string()))
}

pub fn read(file: File, choice: &Choice, progress: &dyn Fn(u64), events: &mut EventMaker<impl Take>) -> Result<()> {
    let name = &events.log_name().to_owned();
    let reader = guarded(name, || SerializedFileReader::new(file))?;
    let (mut user_text, mut time_text, mut cell_text) = (Vec::new(), Vec::new(), Vec::new());
    let (mut row_cells, kinds) = (vec![Vec::new(); choice.cells.len()], Vec::from_iter(choice.cell_kinds()));
    let mut row_number = 0;
    for group in 0..reader.num_row_groups() {
        let group = guarded(name, || reader.get_row_group(group))?;
        let open = |column: &Column| guarded(name, || Cells::open(&*group, column.at));
        let open_if_there = |column: &Option<Column>| column.as_ref().map(open).transpose();
        let mut users = choice.users.iter().map(open).collect::<Result<Vec<_>>>()?;
        let mut times = choice.times.iter().map(open).collect::<Result<Vec<_>>>()?;
        let mut others = choice.cells.iter().map(open_if_there).collect::<Result<Vec<_>>>()?;
        let mut rows_left = usize::try_from(group.metadata().num_rows()).unwrap_or(0);
        while rows_left > 0 {
            let rows = rows_left.min(ROWS_AT_ONCE);
            for cells in users.iter_mut().chain(&mut times).chain(others.iter_mut().flatten()) {
                guarded(name, || cells.load(rows))?;
            }
            for row in 0..rows {
                row_number += 1;
                for ((cell, cells), kind) in row_cells.iter_mut().zip(&others).zip(&kinds) {
                    cell.clear();
                    cells.iter().for_each(|cells| cells.spell(row, *kind, cell, &mut cell_text));
                }
                let user = match first_filled(&users, row, &mut user_text) {
                    Some(cells) => cells.text(row, &mut user_text),
                    None => &[],
                };
                let time = match first_filled(&times, row, &mut time_text) {
                    Some(cells) => cells.time(row, &mut time_text),
                    None => Time::Text(&[]),
                };
                if let Err(refusal) = events.take(row_number, user, time, &row_cells) {
                    events.refuse(row_number, refusal)?;
                }
            }
            rows_left -= rows;
        }
        let sizes = group.metadata().columns().iter().map(|column| column.compressed_size() as u64);
        progress(sizes.fold(0, u64::saturating_add));
    }
    Ok(())
}

/// The first of these columns that is filled in this row, or else the last of them.
#[inline]
fn first_filled<'a>(columns: &'a [Cells], row: usize, spare: &mut Vec<u8>) -> Option<&'a Cells> {
    let (last, others) = columns.split_last()?;
    let is_filled = |cells: &&Cells| match cells.time(row, spare) {
        Time::Text(text) => !user::is_blank(text),
        Time::Typed(_) => true,
    };
    others.iter().find(is_filled).or(Some(last))
}

/// The `parquet` crate panics on some damaged files. This turns such a panic into an error, and prints no trace.
fn guarded<T>(name: &str, work: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    thread_local!(static IS_GUARDED: Cell<bool> = const { Cell::new(false) });
    static QUIETED: Once = Once::new();
    QUIETED.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                print(panic)
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let worked = panic::catch_unwind(AssertUnwindSafe(work));
    IS_GUARDED.set(was_guarded);
    match worked {
        Ok(result) => result.map_err(|error| unreadable(name, error)),
        Err(_) => Err(unreadable(name, "the file is damaged")),
    }
}

/// What a column's numbers or bytes stand for.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Themselves,
    Unsigned,
    Date,
    Timestamp { per_second: i64, is_utc: bool },
    Decimal { scale: usize },
    Uuid,
}

impl Meaning {
    fn of(column: &ColumnDescriptor) -> Self {
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(stamp)), _) => {
                let per_second = match stamp.unit {
                    TimeUnit::MILLIS => 1_000,
                    TimeUnit::MICROS => 1_000_000,
                    TimeUnit::NANOS => 1_000_000_000,
                };
                Self::Timestamp { per_second, is_utc: stamp.is_adjusted_to_u_t_c }
            }
            (_, ConvertedType::TIMESTAMP_MILLIS) => Self::Timestamp { per_second: 1_000, is_utc: true },
            (_, ConvertedType::TIMESTAMP_MICROS) => Self::Timestamp { per_second: 1_000_000, is_utc: true },
            (_, ConvertedType::DATE) => Self::Date,
            (_, ConvertedType::DECIMAL) => Self::Decimal { scale: column.type_scale().clamp(0, 38) as usize },
            (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Self::Unsigned,
            _ if column.physical_type() == Type::FIXED_LEN_BYTE_ARRAY && column.type_length() == 16 => Self::Uuid,
            _ => Self::Themselves,
        }
    }
}

/// Decoded values, without the nulls. A column uses only the field of its own type.
#[derive(Default)]
struct Values {
    truths: Vec<bool>,
    ints: Vec<i32>,
    longs: Vec<i64>,
    stamps: Vec<Int96>,
    floats: Vec<f32>,
    doubles: Vec<f64>,
    bytes: Vec<ByteArray>,
    fixed: Vec<FixedLenByteArray>,
}

/// Some rows of one column.
struct Cells {
    reader: ColumnReader,
    meaning: Meaning,
    values: Values,
    /// The definition level of a value that is not null.
    filled: i16,
    levels: Vec<i16>,
    /// For each row, the index of its value. This is empty if no row is null.
    places: Vec<Option<u16>>,
}

impl Cells {
    fn open(group: &dyn RowGroupReader, at: usize) -> Result<Self, ParquetError> {
        let chunk = group.metadata().column(at);
        check_decodable(chunk).map_err(ParquetError::General)?;
        let (meaning, filled) = (Meaning::of(chunk.column_descr()), chunk.column_descr().max_def_level());
        let (values, levels, places) = Default::default();
        Ok(Self { reader: group.get_column_reader(at)?, meaning, values, filled, levels, places })
    }

    /// Decodes the next rows in place of the last ones.
    fn load(&mut self, rows: usize) -> Result<(), ParquetError> {
        fn emptied<T>(values: &mut Vec<T>) -> &mut Vec<T> {
            values.clear();
            values
        }
        use ColumnReader::*;
        let (levels, all) = (Some(emptied(&mut self.levels)), &mut self.values);
        let (read, values, _) = match &mut self.reader {
            BoolColumnReader(it) => it.read_records(rows, levels, None, emptied(&mut all.truths)),
            Int32ColumnReader(it) => it.read_records(rows, levels, None, emptied(&mut all.ints)),
            Int64ColumnReader(it) => it.read_records(rows, levels, None, emptied(&mut all.longs)),
            Int96ColumnReader(it) => it.read_records(rows, levels, None, emptied(&mut all.stamps)),
            FloatColumnReader(it) => it.read_records(rows, levels, None, emptied(&mut all.floats)),
            DoubleColumnReader(it) => it.read_records(rows, levels, None, emptied(&mut all.doubles)),
            ByteArrayColumnReader(it) => it.read_records(rows, levels, None, emptied(&mut all.bytes)),
            FixedLenByteArrayColumnReader(it) => it.read_records(rows, levels, None, emptied(&mut all.fixed)),
        }?;
        self.places.clear();
        let mut next = 0..values as u16;
        if values < rows {
            self.places.extend(self.levels.iter().map(|level| (*level == self.filled).then(|| next.next()).flatten()));
        }
        match read == rows && (values == rows || self.places.len() == rows) {
            true => Ok(()),
            false => Err(ParquetError::General("a column has fewer rows than the file says".into())),
        }
    }

    #[inline]
    fn place(&self, row: usize) -> Option<usize> {
        self.places.get(row).map_or(Some(row), |place| place.map(usize::from))
    }

    #[inline]
    fn time<'a>(&'a self, row: usize, spare: &'a mut Vec<u8>) -> Time<'a> {
        match self.place(row).and_then(|at| self.typed_time(at)) {
            Some(written) => Time::Typed(written),
            None => Time::Text(self.text(row, spare)),
        }
    }

    #[inline]
    fn typed_time(&self, at: usize) -> Option<Written> {
        match self.meaning {
            Meaning::Timestamp { per_second, is_utc } => {
                // Each unit has its own arm, because a division by a constant is several times quicker.
                let count = *self.values.longs.get(at)?;
                let (seconds, micros) = match per_second {
                    1_000 => (count.div_euclid(1_000), count.rem_euclid(1_000) as Micros * 1_000),
                    1_000_000 => (count.div_euclid(1_000_000), count.rem_euclid(1_000_000) as Micros),
                    _ => (count.div_euclid(1_000_000_000), count.rem_euclid(1_000_000_000) as Micros / 1_000),
                };
                Some(if is_utc { Written::Instant(seconds, micros) } else { Written::WallTime(seconds, micros) })
            }
            Meaning::Date => Some(Written::Date(i64::from(*self.values.ints.get(at)?) * DAY_SECONDS)),
            // INT96 is UTC from Spark and Hive, but local time from Impala and pyarrow, and the file does not say which.
            _ => {
                let stamp = self.values.stamps.get(at)?;
                Some(Written::Epoch(stamp.to_seconds(), stamp.to_micros().rem_euclid(1_000_000) as Micros))
            }
        }
    }

    /// Writes a value to `cell` with all that its type says of it.
    #[inline]
    fn spell(&self, row: usize, kind: CellKind, cell: &mut Vec<u8>, spare: &mut Vec<u8>) {
        match kind {
            CellKind::Id | CellKind::Label => cell.extend_from_slice(self.text(row, spare)),
            CellKind::Time => match self.time(row, spare) {
                Time::Text(text) => cell.extend_from_slice(text),
                Time::Typed(written) => cell.extend_from_slice(written.to_exact_text().as_bytes()),
            },
            CellKind::Amount => {
                cell.extend_from_slice(self.text(row, spare));
                if !matches!(
                    (&self.reader, self.meaning),
                    (ColumnReader::ByteArrayColumnReader(_), Meaning::Themselves)
                ) {
                    amount::mark_as_typed(cell);
                }
            }
        }
    }

    /// The text that a CSV file would hold.
    #[inline]
    fn text<'a>(&'a self, row: usize, spare: &'a mut Vec<u8>) -> &'a [u8] {
        let Some(at) = self.place(row) else { return &[] };
        spare.clear();
        match (&self.reader, self.meaning) {
            (ColumnReader::ByteArrayColumnReader(_), Meaning::Themselves) => {
                return trimmed(self.values.bytes[at].data());
            }
            (ColumnReader::Int64ColumnReader(_), Meaning::Themselves) => {
                spare.extend_from_slice(itoa::Buffer::new().format(self.values.longs[at]).as_bytes());
            }
            (ColumnReader::Int32ColumnReader(_), Meaning::Themselves) => {
                spare.extend_from_slice(itoa::Buffer::new().format(self.values.ints[at]).as_bytes());
            }
            _ => _ = self.write(at, spare),
        }
        spare
    }

    fn write(&self, at: usize, text: &mut Vec<u8>) -> std::io::Result<()> {
        use ColumnReader::*;
        let all = &self.values;
        if let Some(time) = self.typed_time(at) {
            return text.write_all(time.to_text().as_bytes());
        }
        match (&self.reader, self.meaning) {
            (BoolColumnReader(_), _) => write!(text, "{}", all.truths[at]),
            (FloatColumnReader(_), _) => write_float(text, all.floats[at], f32::MANTISSA_DIGITS),
            (DoubleColumnReader(_), _) => write_float(text, all.doubles[at], f64::MANTISSA_DIGITS),
            (Int32ColumnReader(_), Meaning::Unsigned) => write!(text, "{}", all.ints[at] as u32),
            (Int64ColumnReader(_), Meaning::Unsigned) => write!(text, "{}", all.longs[at] as u64),
            (Int32ColumnReader(_), meaning) => write_bytes(text, &all.ints[at].to_be_bytes(), meaning),
            (Int64ColumnReader(_), meaning) => write_bytes(text, &all.longs[at].to_be_bytes(), meaning),
            (ByteArrayColumnReader(_), meaning) => write_bytes(text, all.bytes[at].data(), meaning),
            (FixedLenByteArrayColumnReader(_), meaning) => write_bytes(text, all.fixed[at].data(), meaning),
            (Int96ColumnReader(_), _) => Ok(()),
        }
    }
}

/// A float that is too large to be exact is written as a spreadsheet would write it, and so is refused as an id.
fn write_float(
    text: &mut Vec<u8>,
    number: impl Into<f64> + std::fmt::Display + Copy,
    bits: u32,
) -> std::io::Result<()> {
    match number.into() {
        wide if wide.abs() > (1u64 << bits) as f64 => text.write_all(format!("{wide:E}").replace('E', "E+").as_bytes()),
        _ => write!(text, "{number}"),
    }
}

fn write_bytes(text: &mut Vec<u8>, bytes: &[u8], meaning: Meaning) -> std::io::Result<()> {
    match (meaning, bytes) {
        (Meaning::Decimal { scale }, [first, rest @ ..]) if rest.len() < 16 => {
            // A decimal is a big-endian integer in two's complement, so its first byte carries the sign.
            let number = rest.iter().fold(i128::from(*first as i8), |number, byte| number << 8 | i128::from(*byte));
            let (unit, sign) = (10u128.pow(scale as u32), if number < 0 { "-" } else { "" });
            match (number.unsigned_abs() / unit, number.unsigned_abs() % unit) {
                (whole, 0) => write!(text, "{sign}{whole}"),
                (whole, fraction) => write!(text, "{sign}{whole}.{fraction:0scale$}"),
            }
        }
        (Meaning::Uuid, _) => {
            let uuid = Uuid::from_slice(bytes).map_err(std::io::Error::other)?;
            text.write_all(uuid.hyphenated().encode_lower(&mut Uuid::encode_buffer()).as_bytes())
        }
        _ => text.write_all(trimmed(bytes)),
    }
}
