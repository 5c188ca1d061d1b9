//! Inputs and expected outputs in NumPy's `.npy` files.

use super::element::Type;
use crate::tune::hash::{hash, hash_bytes};
use anyhow::{Context, Result, bail, ensure};
use npyz::{DType, NpyHeader, Order};
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

/// A file is read in pieces of this size, so that it takes no more of the host's memory.
const PIECE_BYTES: u64 = 8 << 20;

/// An array whose type and size are those of its buffer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct File {
    pub path: PathBuf,
    start: u64,
    bytes: u64,
    /// Of the data, so that other data has other timings in the cache.
    hash: String,
}

impl File {
    pub fn open(path: &Path, element: Type, count: u64) -> Result<Self> {
        let name = path.display();
        ensure!(path.is_file(), "{name} is no file; its path starts at the spec's folder");
        let mut reader =
            BufReader::new(fs::File::open(path).with_context(|| format!("cannot read {name}"))?);
        let header = NpyHeader::from_reader(&mut reader)
            .with_context(|| format!("{name} is not what `numpy.save` writes"))?;
        let wanted = element.numpy_code();
        let found = match header.dtype() {
            DType::Plain(code) => code.to_string(),
            other => other.descr(),
        };
        if found.trim_start_matches(['<', '|']) != wanted {
            bail!(
                "{name} holds `{found}`, and the buffer `{wanted}`; save `array.astype('<{wanted}')`, or for a float that NumPy lacks, its bits"
            );
        }
        let elements =
            header.shape().iter().fold(1u64, |product, &size| product.saturating_mul(size));
        ensure!(
            elements == count,
            "{name} has {elements} elements, and the buffer {count}; one file serves one set of sizes"
        );
        ensure!(
            header.order() == Order::C,
            "{name} is in Fortran order; save `numpy.ascontiguousarray(array)`"
        );
        let (start, bytes) = (reader.stream_position()?, count * u64::from(element.bytes));
        let mut file = Self { path: fs::canonicalize(path)?, start, bytes, hash: String::new() };
        let mut hashes = Vec::new();
        file.read(|_, piece| {
            hashes.push(hash_bytes(piece));
            Ok(())
        })?;
        file.hash = hash(&hashes)?;
        Ok(file)
    }

    /// Gives `take` each piece of the data with its offset.
    pub fn read(&self, mut take: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let mut file = fs::File::open(&self.path)?;
        file.seek(SeekFrom::Start(self.start))?;
        for offset in (0..self.bytes).step_by(PIECE_BYTES as usize) {
            let mut piece = vec![0; PIECE_BYTES.min(self.bytes - offset) as usize];
            file.read_exact(&mut piece)
                .with_context(|| format!("{} is cut short; save it again", self.path.display()))?;
            take(offset, &piece)?;
        }
        Ok(())
    }
}
