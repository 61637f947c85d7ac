//! Finds the logs in a file or a pipe, through compression, archives and workbooks.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use flate2::read::MultiGzDecoder;
use tempfile::SpooledTempFile;
use zip::ZipArchive;

use super::content::{Content, Log};
use super::window::Window;
use super::{folder, sheet, unreadable};
use crate::model::{Error, Result};

/// Any input may expand to this size, however small it is.
const FREE_BYTES: u64 = 64 << 20;
/// Real logs shrink 5 to 50 times. A stream may expand as much as gzip can at its very best.
const MAX_STREAM_GROWTH: u64 = 1000;
const MAX_ARCHIVE_GROWTH: u64 = 200;
const MAX_LAYERS: usize = 4;
const MAGIC_BYTES: u64 = 8;
const REPLAYED_IN_MEMORY: usize = 8 << 20;

type Visit<'a> = &'a mut dyn FnMut(Log) -> Result<()>;

/// Something that the command was given to read.
pub struct LogFile<'a> {
    name: String,
    /// Whether it was found in a folder, and was not itself named.
    is_member: bool,
    origin: Origin<'a>,
}

enum Origin<'a> {
    File(PathBuf),
    /// A pipe comes with a copy of the bytes that the preview took from it.
    Pipe(Box<dyn Read + 'a>, SpooledTempFile),
}

impl<'a> LogFile<'a> {
    /// The file or the named pipe at `path`, or the files in the folder there.
    pub fn all_at(path: &Path) -> Result<Vec<Self>> {
        let file =
            |path: PathBuf, is_member| Self { name: path.display().to_string(), is_member, origin: Origin::File(path) };
        if path.is_dir() {
            Ok(folder::logs_in(path)?.into_iter().map(|path| file(path, true)).collect())
        } else if !path.is_file() {
            let name = path.display().to_string();
            Ok(vec![Self::pipe(&name, File::open(path).map_err(|error| unreadable(&name, error))?)])
        } else if folder::is_parquet_summary(path) {
            Ok(Vec::new())
        } else {
            Ok(vec![file(path.into(), false)])
        }
    }

    /// The size of what `all_at` would give, or `None` for a pipe. This opens no file, since opening a named pipe
    /// would use it up.
    pub fn size_at(path: &Path) -> Result<Option<u64>> {
        let metadata = |path: &Path| path.metadata().map_err(|error| unreadable(&path.display().to_string(), error));
        let found = metadata(path)?;
        if !found.is_dir() {
            return Ok(found.is_file().then_some(found.len()));
        }
        folder::logs_in(path)?.iter().map(|file| Ok(Some(metadata(file)?.len()))).sum()
    }

    pub fn pipe(name: &str, bytes: impl Read + 'a) -> Self {
        let origin = Origin::Pipe(Box::new(bytes), SpooledTempFile::new(REPLAYED_IN_MEMORY));
        Self { name: name.into(), is_member: false, origin }
    }

    /// Visits each log, and leaves them all to be read from their start.
    pub fn preview(&mut self, encoding: Option<&'static Encoding>, visit: Visit) -> Result<()> {
        let meter = Meter::new(&|_| {});
        let mut unpacker = Unpacker { encoding, meter: &meter, is_preview: true, visit };
        match &mut self.origin {
            Origin::File(path) => unpacker.file(&self.name, path, self.is_member),
            Origin::Pipe(pipe, seen) => unpacker.pipe(&self.name, Watched(pipe, |bytes: &[u8]| seen.write_all(bytes))),
        }
    }

    pub fn read(self, encoding: Option<&'static Encoding>, progress: &dyn Fn(u64), visit: Visit) -> Result<()> {
        let mut unpacker = Unpacker { encoding, meter: &Meter::new(progress), is_preview: false, visit };
        match self.origin {
            Origin::File(path) => unpacker.file(&self.name, &path, self.is_member),
            Origin::Pipe(pipe, mut seen) => {
                seen.rewind().map_err(|error| unreadable(&self.name, error))?;
                unpacker.pipe(&self.name, seen.chain(pipe))
            }
        }
    }
}

/// How many of one input's bytes have been read, and how many have come out of them.
struct Meter<'a> {
    packed: Cell<u64>,
    unpacked: Cell<u64>,
    progress: &'a dyn Fn(u64),
}

impl<'a> Meter<'a> {
    fn new(progress: &'a dyn Fn(u64)) -> Self {
        Self { packed: Cell::new(0), unpacked: Cell::new(0), progress }
    }

    fn packed<R>(&self, bytes: R, counts: bool) -> Watched<R, impl FnMut(&[u8]) -> io::Result<()>> {
        Watched(bytes, move |bytes: &[u8]| {
            if counts {
                self.packed.set(self.packed.get() + bytes.len() as u64);
                (self.progress)(bytes.len() as u64);
            }
            Ok(())
        })
    }

    fn unpacked(&self, bytes: impl Read) -> impl Read {
        Watched(bytes, |bytes: &[u8]| {
            self.unpacked.set(self.unpacked.get() + bytes.len() as u64);
            check_growth(self.packed.get(), self.unpacked.get().into(), MAX_STREAM_GROWTH)
        })
    }
}

fn check_growth(packed: u64, unpacked: u128, most: u64) -> io::Result<()> {
    match unpacked <= FREE_BYTES.max(packed.saturating_mul(most)).into() {
        true => Ok(()),
        false => Err(io::Error::other(format!(
            "it expands past the limit of 64 MiB and {most} times its size. If it is a log, unpack it first"
        ))),
    }
}

/// Checks the expansion of a format that declares its size in advance.
pub fn check_declared_growth(packed: u64, unpacked: u128) -> io::Result<()> {
    check_growth(packed, unpacked, MAX_ARCHIVE_GROWTH)
}

/// A reader that shows each run of bytes to a function, which may fail the read.
struct Watched<R, F>(R, F);

impl<R: Read, F: FnMut(&[u8]) -> io::Result<()>> Read for Watched<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1(&buffer[..count]).map(|()| count)
    }
}

impl<R: Seek, F> Seek for Watched<R, F> {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

/// Where a stream is among the layers of packing.
#[derive(Clone, Copy)]
struct Depth<'a> {
    name: &'a str,
    is_member: bool,
    layers: usize,
}

struct Unpacker<'a, 'b> {
    encoding: Option<&'static Encoding>,
    meter: &'a Meter<'a>,
    is_preview: bool,
    visit: Visit<'b>,
}

impl Unpacker<'_, '_> {
    fn file(&mut self, name: &str, path: &Path, is_member: bool) -> Result<()> {
        let (file, meter) = (File::open(path).map_err(|error| unreadable(name, error))?, self.meter);
        self.stream(Depth { name, is_member, layers: 0 }, &mut meter.packed(&file, true), Some(&file))
    }

    fn pipe(&mut self, name: &str, bytes: impl Read) -> Result<()> {
        let meter = self.meter;
        self.stream(Depth { name, is_member: false, layers: 0 }, &mut meter.packed(bytes, true), None)
    }

    /// `whole` is the file that has just these bytes, if there is one.
    fn stream(&mut self, depth: Depth, bytes: &mut dyn Read, whole: Option<&File>) -> Result<()> {
        let (Depth { name, is_member, layers }, meter) = (depth, self.meter);
        let failed = |error| unreadable(name, error);
        if layers > MAX_LAYERS {
            return Err(Error::invalid(format!("{name} is packed more than {MAX_LAYERS} times over")));
        }
        let mut magic = Vec::new();
        bytes.take(MAGIC_BYTES).read_to_end(&mut magic).map_err(failed)?;
        let (mut bytes, inner) = (magic.as_slice().chain(bytes), Depth { layers: layers + 1, ..depth });
        let content = match magic[..] {
            [0x1f, 0x8b, ..] => return self.stream(inner, &mut meter.unpacked(MultiGzDecoder::new(bytes)), None),
            // The second pattern is a skippable frame, which is how pzstd starts its files.
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                return self.stream(inner, &mut meter.unpacked(zstd::Decoder::new(bytes).map_err(failed)?), None);
            }
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => {
                return self.archive(inner, seekable(&mut bytes, whole).map_err(failed)?, whole.is_some());
            }
            [b'P', b'A', b'R', b'1', ..] => {
                let progress = if whole.is_some() { meter.progress } else { &|_| {} };
                Content::Parquet { file: seekable(&mut bytes, whole).map_err(failed)?, progress }
            }
            _ => Content::Text(Window::open(bytes, self.encoding)),
        };
        (self.visit)(Log { name: name.into(), is_member, content })
    }

    fn archive(&mut self, depth: Depth, file: File, is_input: bool) -> Result<()> {
        let (name, meter) = (depth.name, self.meter);
        let size =
            if is_input { file.metadata().map_err(|error| unreadable(name, error))?.len() } else { meter.packed.get() };
        let bytes = BufReader::new(meter.packed(file, is_input));
        let mut archive = ZipArchive::new(bytes).map_err(|error| unreadable(name, error))?;
        let mut entries = Vec::new();
        for at in 0..archive.len() {
            let entry = archive.by_index_raw(at).map_err(|error| unreadable(name, error))?;
            let path = entry.name().map_err(|error| unreadable(name, error))?.replace(char::is_control, " ");
            entries.push((at, path, entry.size()));
        }
        let declared = entries.iter().map(|(_, _, size)| u128::from(*size)).sum();
        check_declared_growth(size, declared).map_err(|error| unreadable(name, error))?;
        if archive.index_for_name("xl/workbook.xml").is_some() {
            if self.is_preview {
                check_sizes(&mut archive).map_err(|error| unreadable(name, error))?;
            }
            return sheet::each(name, archive.into_inner(), self.visit);
        }
        entries.retain(|(_, path, _)| folder::may_be_a_log(path));
        if entries.is_empty() && !depth.is_member {
            return Err(Error::invalid(format!("{name}: the archive holds no log")));
        }
        for (at, path, _) in entries {
            let name = &format!("{name}: {path}");
            let entry = archive.by_index(at).map_err(|error| unreadable(name, error))?;
            self.stream(Depth { name, is_member: true, ..depth }, &mut meter.unpacked(entry), None)?;
        }
        Ok(())
    }
}

/// Checks that no entry is larger than it declares, because the reader of workbooks trusts those sizes and holds a
/// workbook's strings in memory.
fn check_sizes(archive: &mut ZipArchive<impl Read + Seek>) -> io::Result<()> {
    for at in 0..archive.len() {
        let entry = archive.by_index(at)?;
        let declared = entry.size();
        if io::copy(&mut entry.take(declared.saturating_add(1)), &mut io::sink())? > declared {
            return Err(io::Error::other("it expands past the size that it declares"));
        }
    }
    Ok(())
}

/// Zip and Parquet keep their index at the end, so bytes that are not already a file are copied to a temporary one.
fn seekable(bytes: &mut impl Read, whole: Option<&File>) -> io::Result<File> {
    let mut file = whole.map_or_else(tempfile::tempfile, File::try_clone)?;
    if whole.is_none() {
        io::copy(bytes, &mut file)?;
    }
    file.rewind()?;
    Ok(file)
}
