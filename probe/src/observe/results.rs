//! The results of a run. Their bytes are on the disk, each different chunk once.

use super::{Amount, floats};
use crate::capture::agent::protocol::Origin;
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub struct Results {
    /// In the order in which they came.
    pub items: Vec<Item>,
    folder: PathBuf,
    /// It has no name.
    file: File,
    file_bytes: u64,
    offsets: HashMap<u128, Range<u64>>,
}

/// One copy, or one mapped allocation.
pub struct Item {
    pub origin: Origin,
    /// Its process and its thread, by numbers that mean nothing in another run.
    pub thread: (usize, u64),
    pub bytes: u64,
    /// Of each chunk.
    pub hashes: Box<[u128]>,
}

impl Results {
    pub fn new(folder: &Path) -> Result<Self> {
        let file = fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder));
        Ok(Self {
            items: Vec::new(),
            folder: folder.to_owned(),
            file: file.with_context(|| cannot_keep(folder))?,
            file_bytes: 0,
            offsets: HashMap::new(),
        })
    }

    pub fn amount(&self) -> Amount {
        let count = |origin| self.items.iter().filter(|item| item.origin == origin).count() as u64;
        Amount {
            copies: count(Origin::Copy),
            mapped_allocations: count(Origin::Mapped),
            bytes: self.items.iter().map(|item| item.bytes).sum(),
        }
    }

    pub fn has(&self, hash: u128) -> bool {
        self.offsets.contains_key(&hash)
    }

    pub fn store(&mut self, hash: u128, chunk: &[u8]) -> Result<()> {
        if !self.has(hash) {
            let start = self.file_bytes;
            self.file.write_all_at(chunk, start).with_context(|| cannot_keep(&self.folder))?;
            self.file_bytes += chunk.len() as u64;
            self.offsets.insert(hash, start..self.file_bytes);
        }
        Ok(())
    }

    /// A fair part of one of its items.
    pub fn sample(&self, item: &Item) -> io::Result<Vec<u8>> {
        floats::sample(item.bytes, |index| self.chunk(item.hashes[index]))
    }

    pub fn chunk(&self, hash: u128) -> io::Result<Vec<u8>> {
        let offsets = self.offsets.get(&hash).ok_or(io::ErrorKind::NotFound)?;
        let mut chunk = vec![0; (offsets.end - offsets.start) as usize];
        self.file.read_exact_at(&mut chunk, offsets.start).map(|()| chunk)
    }
}

fn cannot_keep(folder: &Path) -> String {
    format!(
        "cannot keep the program's results in {}; make room there, or give the program a smaller input",
        folder.display()
    )
}
