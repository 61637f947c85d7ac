//! The Parquet file of `export`. It takes its name only once it is whole.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use chrono::DateTime;
use parquet::basic::{Compression, ZstdLevel};
use parquet::data_type::{
    ByteArray, ByteArrayType, DataType, FixedLenByteArray, FixedLenByteArrayType, Int32Type, Int64Type,
};
use parquet::errors::ParquetError;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use tempfile::TempPath;

use crate::ask::export::Rows;
use crate::model::{Error, Result};

/// One group of rows is held in memory, and it ends at either of these sizes.
const GROUP_ROWS: usize = 1 << 18;
const GROUP_ID_BYTES: usize = 16 << 20;
const CREATED_BY: &str = concat!("bitcohort version ", env!("CARGO_PKG_VERSION"));
/// A decimal of 38 digits takes this many bytes, and holds any 64-bit number with any 18 decimals.
const DECIMAL_BYTES: usize = 16;

pub struct ParquetFile {
    path: PathBuf,
    /// Dropping it deletes what has been written so far.
    unfinished: TempPath,
    writer: SerializedFileWriter<File>,
    /// Those of the `value` column. With none, it holds integers.
    decimals: u8,
    group: Group,
    rows: u64,
}

#[derive(Default)]
struct Group {
    dates: Vec<i32>,
    /// All the ids, one after another, and where each ends.
    ids: Vec<u8>,
    id_ends: Vec<usize>,
    names: Vec<ByteArray>,
    /// For each row, 1 if it has a value and 0 if not, which is how Parquet marks a null.
    has_value: Vec<i16>,
    values: Vec<i128>,
}

/// Refuses a name that is likely to be a slip, since the file of that name would be replaced.
pub fn check_destination(path: &Path) -> Result<()> {
    if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("parquet")) {
        return Err(Error::invalid(format!("the export is Parquet, so {} must end in .parquet", path.display())));
    }
    if path.exists() && !path.is_file() {
        return Err(Error::invalid(format!("{} is not a file", path.display())));
    }
    let existing = File::open(path).ok().and_then(|file| ParquetMetaDataReader::new().parse_and_finish(&file).ok());
    match existing {
        Some(it) if !it.file_metadata().created_by().is_some_and(|program| program.starts_with("bitcohort ")) => {
            Err(Error::invalid(format!(
                "{} is not an earlier export, and may be the only copy of a log. Choose another name, or delete it",
                path.display()
            )))
        }
        _ => Ok(()),
    }
}

impl ParquetFile {
    /// `decimals` are the most that any row will have.
    pub fn create(path: &Path, decimals: u8) -> Result<Self> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        // The file is made in the usual way, so that the user's umask says who may read it.
        let file = tempfile::Builder::new().prefix(".bitcohort-export-").make_in(folder, |it| File::create_new(it));
        let file =
            file.map_err(|error| Error::invalid(format!("cannot write in {}", folder.display())).because(error))?;
        let (file, unfinished) = file.into_parts();

        let value = match decimals {
            0 => "int64 value".into(),
            _ => format!("fixed_len_byte_array({DECIMAL_BYTES}) value (DECIMAL(38, {decimals}))"),
        };
        let schema = format!(
            "message export {{ required int32 date (DATE); required binary user (STRING); \
             required binary name (STRING); optional {value}; }}"
        );
        let settings = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_created_by(CREATED_BY.into());
        let writer = parse_message_type(&schema)
            .and_then(|schema| SerializedFileWriter::new(file, Arc::new(schema), Arc::new(settings.build())))
            .map_err(|error| cannot_write(path, error))?;
        Ok(Self { path: path.into(), unfinished, writer, decimals, group: Group::default(), rows: 0 })
    }

    pub fn add(&mut self, rows: &Rows) -> Result<()> {
        let date = (rows.date.date() - DateTime::UNIX_EPOCH.date_naive()).num_days() as i32;
        let (name, group) = (ByteArray::from(rows.name), &mut self.group);
        let factor = 10i128.pow(self.decimals.saturating_sub(rows.decimals).into());
        for (id, value) in &rows.users {
            group.dates.push(date);
            group.ids.extend(id.as_bytes());
            group.id_ends.push(group.ids.len());
            group.names.push(name.clone());
            group.has_value.push(value.is_some().into());
            group.values.extend(value.map(|value| i128::from(value) * factor));
        }
        self.rows += rows.users.len() as u64;
        if group.dates.len() >= GROUP_ROWS || group.ids.len() >= GROUP_ID_BYTES {
            self.write_group().map_err(|error| cannot_write(&self.path, error))?;
        }
        Ok(())
    }

    /// Gives the file its name, and returns how many rows it has.
    pub fn finish(mut self) -> Result<u64> {
        self.write_group().map_err(|error| cannot_write(&self.path, error))?;
        let file = self.writer.into_inner().map_err(|error| cannot_write(&self.path, error))?;
        file.sync_all().map_err(|error| cannot_write(&self.path, error))?;
        self.unfinished.persist(&self.path).map_err(|error| cannot_write(&self.path, error))?;
        Ok(self.rows)
    }

    fn write_group(&mut self) -> Result<(), ParquetError> {
        let Group { dates, ids, id_ends, names, has_value, values } = std::mem::take(&mut self.group);
        if dates.is_empty() {
            return Ok(());
        }
        let mut group = self.writer.next_row_group()?;
        write_column::<Int32Type>(&mut group, &dates, None)?;
        write_column::<ByteArrayType>(&mut group, &cut(ids, id_ends), None)?;
        write_column::<ByteArrayType>(&mut group, &names, None)?;
        if self.decimals == 0 {
            let values = Vec::from_iter(values.into_iter().map(|value| value as i64));
            write_column::<Int64Type>(&mut group, &values, Some(&has_value))?;
        } else {
            let ends = (1..=values.len()).map(|count| count * DECIMAL_BYTES);
            let values = cut(values.into_iter().flat_map(i128::to_be_bytes).collect(), ends);
            let values = Vec::from_iter(values.into_iter().map(FixedLenByteArray::from));
            write_column::<FixedLenByteArrayType>(&mut group, &values, Some(&has_value))?;
        }
        group.close().map(drop)
    }
}

/// Cuts `bytes` into cells that share one allocation.
fn cut(bytes: Vec<u8>, ends: impl IntoIterator<Item = usize>) -> Vec<ByteArray> {
    let (bytes, mut start) = (Bytes::from(bytes), 0);
    ends.into_iter().map(|end| bytes.slice(std::mem::replace(&mut start, end)..end).into()).collect()
}

fn write_column<T: DataType>(
    group: &mut SerializedRowGroupWriter<File>,
    cells: &[T::T],
    has_value: Option<&[i16]>,
) -> Result<(), ParquetError> {
    let mut column = group.next_column()?.ok_or_else(|| ParquetError::General("the schema lacks a column".into()))?;
    column.typed::<T>().write_batch(cells, has_value, None)?;
    column.close()
}

fn cannot_write(path: &Path, cause: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::failed(format!("cannot write {}", path.display())).because(cause)
}
