//! Folders of logs, and the columns that a partitioned dataset keeps in its paths.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use walkdir::{DirEntry, WalkDir};

use super::unreadable;
use crate::model::{Error, Result};

const DOCUMENT_NAMES: [&str; 4] = ["readme", "license", "licence", "changelog"];
const DOCUMENT_ENDINGS: [&str; 9] =
    [".md", ".pdf", ".html", ".docx", ".png", ".jpg", ".crc", "thumbs.db", "desktop.ini"];
/// Spark and Dask write these beside a dataset's parts. They look like Parquet files, but hold no rows.
const PARQUET_SUMMARIES: [&str; 2] = ["_metadata", "_common_metadata"];
/// Hive and Spark give this name to the partition of the rows that have no value.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// The files in a folder and below it that may be logs, in the order of their paths.
pub fn logs_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let name = folder.display().to_string();
    let is_wanted = |entry: &DirEntry| entry.depth() == 0 || !is_ignored(&entry.file_name().to_string_lossy());
    let mut paths = Vec::new();
    for entry in WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let entry = entry.map_err(|error| unreadable(&name, error))?;
        if entry.file_type().is_dir() {
            refuse_versioned_table(entry.path())?;
        } else if entry.file_type().is_file() && !is_document(&entry.file_name().to_string_lossy()) {
            paths.push(entry.into_path());
        }
    }
    if paths.is_empty() {
        return Err(Error::invalid(format!("{name}: the folder holds no log")));
    }
    Ok(paths)
}

/// These formats keep deleted and replaced rows in their folder, so reading every file would count them.
fn refuse_versioned_table(folder: &Path) -> Result<()> {
    let is_iceberg_metadata =
        |entry: std::fs::DirEntry| entry.file_name().to_string_lossy().ends_with(".metadata.json");
    let format = if folder.join("_delta_log").is_dir() {
        "Delta Lake"
    } else if folder.join(".hoodie").is_dir() {
        "Hudi"
    } else if folder.join("metadata").read_dir().is_ok_and(|entries| entries.flatten().any(is_iceberg_metadata)) {
        "Iceberg"
    } else {
        return Ok(());
    };
    Err(Error::invalid(format!(
        "{} is a table of {format}, whose files also hold deleted rows: export it as Parquet or CSV first",
        folder.display()
    )))
}

/// Whether the file at this path inside an archive may be a log.
pub fn may_be_a_log(path: &str) -> bool {
    let mut parts = path.rsplit(['/', '\\']);
    let file = parts.next().unwrap_or_default();
    let is_in_ignored_folder = parts.any(|folder| !matches!(folder, "." | "..") && is_ignored(folder));
    !(file.is_empty() || is_ignored(file) || is_document(file) || is_in_ignored_folder)
}

/// A shell's `dataset/*` names these files along with the parts.
pub fn is_parquet_summary(path: &Path) -> bool {
    path.file_name().is_some_and(|name| PARQUET_SUMMARIES.iter().any(|summary| name == *summary))
}

/// Whether a file or a folder is hidden, or is a tool's own, as `_SUCCESS`, `_temporary` and `__MACOSX` are.
fn is_ignored(name: &str) -> bool {
    name.starts_with(['.', '~']) || (name.starts_with('_') && !name.contains(['.', '=']))
}

/// Whether a file is a README, a picture or the like, which often comes along with a dataset.
fn is_document(file: &str) -> bool {
    let file = file.to_lowercase();
    let stem = file.split('.').next().unwrap_or_default();
    DOCUMENT_NAMES.contains(&stem) || DOCUMENT_ENDINGS.iter().any(|ending| file.ends_with(ending))
}

/// The names and values of the `key=value` folders in a log's name, the innermost first.
pub fn partition_values(log_name: &str) -> Vec<(String, String)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().trim().to_owned();
    let mut values = Vec::new();
    for folder in log_name.rsplit(['/', '\\']).skip(1) {
        // The name of a file in an archive is `ARCHIVE: PATH`.
        let folder = folder.rsplit(": ").next().unwrap_or(folder);
        match folder.split_once('=') {
            Some(("", _)) | None => {}
            Some((key, NULL_PARTITION)) => values.push((decoded(key), String::new())),
            Some((key, value)) => values.push((decoded(key), decoded(value))),
        }
    }
    // Folders such as year=2025/month=1/day=5 together give one more column.
    let part = |name: &str| values.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value);
    if let (Some(year), Some(month), Some(day)) = (part("year"), part("month"), part("day")) {
        let date = format!("{year}-{month}-{day}");
        values.push(("year-month-day".into(), date));
    }
    values
}
