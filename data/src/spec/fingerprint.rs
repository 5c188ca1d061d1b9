//! What a winner was tuned from, in a few characters. A change here makes every committed winner
//! stale, so the tests pin it.

use super::{Line, Spec};
use crate::{ListedFile, read_limited};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;
use toml::de::{DeTable, DeValue};

/// The largest source that is read.
const MAX_SOURCE_BYTES: u64 = 16 << 20;
/// The largest listed file that each build reads whole. A larger one is data, and is sampled.
pub(super) const MAX_LISTED_BYTES: u64 = 128 << 20;
const SAMPLE_COUNT: u64 = 1024;
const SAMPLE_BYTES: usize = 4096;
const BYTE_ORDER_MARK: &[u8] = "\u{FEFF}".as_bytes();

impl Spec {
    /// The contents of one of its sources, without the line ends and mark that Windows gives it, and
    /// with one line end last, whatever an editor left there.
    ///
    /// # Errors
    /// With the spec's line, if the file cannot be read.
    pub fn read_source(&self, source: &Line) -> Result<Vec<u8>, String> {
        let path = self.folder().join(&source.text);
        let bytes = read_regular(&path, MAX_SOURCE_BYTES).map_err(|error| {
            let fix = "name a file, from the spec's folder";
            self.at(source, format!("cannot read {}: {error}; {fix}", path.display()))
        })?;
        Ok(plain_text(&bytes))
    }

    /// The contents of all its sources, in their order.
    ///
    /// # Errors
    /// As [`Spec::read_source`].
    pub fn read_sources(&self) -> Result<Vec<Vec<u8>>, String> {
        let mut contents = Vec::new();
        for source in &self.sources {
            contents.push(self.read_source(source)?);
        }
        Ok(contents)
    }

    /// Of the spec and the `contents` of its sources.
    pub fn fingerprint(&self, contents: &[Vec<u8>]) -> String {
        hash([self.canonical.as_bytes()].into_iter().chain(contents.iter().map(Vec::as_slice)))
    }

    /// What has become of the first of a winner's `files` that is not as it was tuned.
    pub fn changed_file(&self, files: &[ListedFile]) -> Option<String> {
        files.iter().find_map(|ListedFile { path, hash }| {
            match file_hash(&self.folder().join(path)) {
                Ok(now) if now == *hash => None,
                Ok(_) => Some(format!("`{path}` has changed")),
                Err(error) => Some(format!("`{path}` cannot be read: {error}")),
            }
        })
    }

    /// Of `require` alone, whatever its spaces.
    pub fn require_fingerprint(&self) -> String {
        let rules: Vec<String> =
            self.require.iter().map(|rule| rule.text.split_whitespace().collect()).collect();
        hash(rules.iter().map(String::as_bytes))
    }
}

/// What a winner lists of the file at `path`. That of a text is the same in a checkout on Windows.
///
/// # Errors
/// If the file cannot be read.
pub fn file_hash(path: &Path) -> io::Result<String> {
    let length_bytes = path.metadata()?.len();
    if length_bytes > MAX_LISTED_BYTES {
        return sampled_hash(File::open(path)?, length_bytes);
    }
    let bytes = read_regular(path, MAX_LISTED_BYTES)?;
    // Git tells text from data in the same way.
    let is_text = !bytes.contains(&0);
    let contents = if is_text { plain_text(&bytes) } else { bytes };
    Ok(hash([contents.as_slice()].into_iter()))
}

/// Of its length, and of pieces at even steps from its start to its end.
fn sampled_hash(mut file: File, length_bytes: u64) -> io::Result<String> {
    let mut sample = length_bytes.to_le_bytes().to_vec();
    let mut piece = [0; SAMPLE_BYTES];
    for index in 0..SAMPLE_COUNT {
        let offset = (length_bytes - SAMPLE_BYTES as u64) * index / (SAMPLE_COUNT - 1);
        file.seek(SeekFrom::Start(offset))?;
        file.read_exact(&mut piece)?;
        sample.extend(piece);
    }
    Ok(hash([sample.as_slice()].into_iter()))
}

fn read_regular(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    if path.exists() && !path.is_file() {
        return Err(io::Error::other("it is no regular file"));
    }
    read_limited(File::open(path)?, max_bytes)
}

fn plain_text(bytes: &[u8]) -> Vec<u8> {
    let text = bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes);
    let text = [text.trim_ascii_end(), b"\n"].concat();
    let lines = text.split(|&byte| byte == b'\n');
    let lines: Vec<&[u8]> = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line)).collect();
    lines.join(&b'\n')
}

/// The values of `table`, the same however they are spelled and ordered.
pub(crate) fn canonical(table: &DeTable<'_>) -> String {
    let mut entries: Vec<String> = table
        .iter()
        .map(|(key, value)| {
            format!("{}={}", sized(key.get_ref()), canonical_value(value.get_ref()))
        })
        .collect();
    entries.sort_unstable();
    format!("{{{}}}", entries.join(","))
}

fn canonical_value(value: &DeValue<'_>) -> String {
    match value {
        DeValue::String(text) => sized(text),
        DeValue::Integer(integer) => {
            i64::from_str_radix(integer.as_str(), integer.radix()).unwrap_or_default().to_string()
        }
        DeValue::Float(float) => format!("f{:x}", float.as_str().parse().map_or(0, f64::to_bits)),
        DeValue::Boolean(flag) => flag.to_string(),
        DeValue::Datetime(time) => time.to_string(),
        DeValue::Array(items) => {
            let items: Vec<String> =
                items.iter().map(|item| canonical_value(item.get_ref())).collect();
            format!("[{}]", items.join(","))
        }
        DeValue::Table(table) => canonical(table),
    }
}

fn sized(text: &str) -> String {
    format!("{}:{text}", text.len())
}

/// FNV-1a of 64 bits. It only has to notice an edit, and every kernel crate would build a library.
pub(super) fn hash<'a>(parts: impl Iterator<Item = &'a [u8]>) -> String {
    const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const PRIME: u64 = 0x0100_0000_01b3;
    let mut state = OFFSET_BASIS;
    for part in parts {
        for &byte in (part.len() as u64).to_le_bytes().iter().chain(part) {
            state = (state ^ u64::from(byte)).wrapping_mul(PRIME);
        }
    }
    format!("{state:016x}")
}
