//! A log's rows again, as the typed and compressed Parquet that a warehouse would export.

use std::fs::File;
use std::sync::Arc;

use chrono::DateTime;
use parquet::basic::Compression;
use parquet::data_type::{ByteArray, ByteArrayType, DataType, Int64Type};
use parquet::file::properties::WriterProperties;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::parser::parse_message_type;
use tempfile::NamedTempFile;

use super::log::{Ids, Log};

const GROUP_ROWS: usize = 1 << 20;

pub fn copy_of(log: &Log, ids: Ids) -> NamedTempFile {
    let user = match ids {
        Ids::Integers => "int64 user_id",
        Ids::Uuids => "binary user_id (STRING)",
    };
    let schema = format!(
        "message log {{ optional {user}; optional binary event (STRING); \
         optional int64 timestamp (TIMESTAMP(MICROS, true)); }}"
    );
    let (file, schema) = (NamedTempFile::with_suffix(".parquet").unwrap(), parse_message_type(&schema).unwrap());
    let settings = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = SerializedFileWriter::new(file.reopen().unwrap(), Arc::new(schema), Arc::new(settings)).unwrap();
    let mut records = csv::Reader::from_path(log.path()).unwrap().into_records().map(Result::unwrap).peekable();
    while records.peek().is_some() {
        let rows = Vec::from_iter(records.by_ref().take(GROUP_ROWS));
        let (mut group, column) = (writer.next_row_group().unwrap(), |at| rows.iter().map(move |row| &row[at]));
        match ids {
            Ids::Integers => write::<Int64Type>(&mut group, column(0).map(|id| id.parse().unwrap())),
            Ids::Uuids => write::<ByteArrayType>(&mut group, column(0).map(ByteArray::from)),
        }
        write::<ByteArrayType>(&mut group, column(1).map(ByteArray::from));
        let micros = |time| DateTime::parse_from_rfc3339(time).unwrap().timestamp_micros();
        write::<Int64Type>(&mut group, column(2).map(micros));
        group.close().unwrap();
    }
    writer.close().unwrap();
    file
}

fn write<T: DataType>(group: &mut SerializedRowGroupWriter<File>, values: impl Iterator<Item = T::T>) {
    let (values, mut column) = (Vec::from_iter(values), group.next_column().unwrap().unwrap());
    column.typed::<T>().write_batch(&values, Some(&vec![1; values.len()]), None).unwrap();
    column.close().unwrap();
}
