//! Reads a capture, and checks each chunk as it is read.

use super::{
    CHUNK_BYTES, Chunk, FORMAT, HEADER_BYTES, Holder, Index, Launch, MAGIC, POINTER_BYTES, Pointer,
    Region, TRAILER_BYTES, hash, hexadecimal,
};
use anyhow::{Context, Result, anyhow, ensure};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

const DAMAGED: &str = "it is damaged or cut off; copy it again, or run `probe capture` again";
/// A damaged length must not fill the memory. This holds ten million pointers.
const MAX_INDEX_BYTES: u64 = 1 << 30;

pub struct Capture {
    /// Each number and offset in it is within its bounds.
    pub launch: Launch,
    /// Of the whole file, in hexadecimal.
    pub hash: String,
    path: PathBuf,
    file: File,
    /// Each with its offset in the file.
    chunks: Vec<(u64, Chunk)>,
}

/// Whether the file is a capture of any release, though it may be damaged or cut off.
pub fn starts_as_one(path: &Path) -> bool {
    let mut start = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(MAGIC.len() as u64).read_to_end(&mut start));
    read.is_ok() && MAGIC.starts_with(&start)
}

impl Capture {
    /// Reads and checks the index, but no memory.
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(path).with_context(|| format!("cannot read {}", path.display()))
    }

    fn read(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let file_bytes = file.metadata()?.len();
        let header = bytes_at(&file, 0, HEADER_BYTES.min(file_bytes))?;
        let is_ours = header.iter().zip(MAGIC).all(|(found, wanted)| found == wanted);
        ensure!(is_ours, "it is no capture; `probe capture` makes one");
        let room_bytes = file_bytes.checked_sub(HEADER_BYTES + TRAILER_BYTES).context(DAMAGED)?;
        let format = u32::from_le_bytes(header[MAGIC.len()..].try_into()?);
        ensure!(
            format <= FORMAT,
            "it has format {format}, and this probe reads up to {FORMAT}; install a newer probe"
        );

        let trailer = bytes_at(&file, file_bytes - TRAILER_BYTES, TRAILER_BYTES)?;
        let (length, index_hash) = trailer.split_at(size_of::<u64>());
        let index_bytes = u64::from_le_bytes(length.try_into()?);
        let index_hash = u128::from_le_bytes(index_hash.try_into()?);
        ensure!(format == FORMAT && index_bytes <= room_bytes.min(MAX_INDEX_BYTES), DAMAGED);
        let index_offset = file_bytes - TRAILER_BYTES - index_bytes;
        let index = bytes_at(&file, index_offset, index_bytes)?;
        ensure!(hash(&index) == index_hash, DAMAGED);
        let index: Index = serde_json::from_slice(&index).map_err(|_| anyhow!(DAMAGED))?;
        ensure!(index.is_within_bounds(), DAMAGED);

        let (mut chunks, mut offset) = (Vec::new(), HEADER_BYTES);
        for chunk in index.chunks {
            let end = offset + chunk.bytes;
            chunks.push((offset, chunk));
            offset = end;
        }
        ensure!(offset == index_offset, DAMAGED);
        let (launch, hash) = (index.launch, hexadecimal(index_hash));
        Ok(Self { launch, hash, path: path.to_owned(), file, chunks })
    }

    /// One of a region's `before` or `after`.
    pub fn chunk(&self, number: usize) -> Result<Vec<u8>> {
        let (offset, chunk) = &self.chunks[number];
        let contents = bytes_at(&self.file, *offset, chunk.bytes).and_then(|contents| {
            ensure!(hexadecimal(hash(&contents)) == chunk.hash, DAMAGED);
            Ok(contents)
        });
        contents.with_context(|| format!("cannot read {}", self.path.display()))
    }

    /// Reads all memory.
    pub fn verify(&self) -> Result<()> {
        (0..self.chunks.len()).try_for_each(|number| self.chunk(number).map(drop))
    }

    /// Whether the launch changed a byte at these offsets of `region`.
    pub fn has_changed(&self, region: &Region, offsets: Range<u64>) -> Result<bool> {
        for position in offsets.start / CHUNK_BYTES..offsets.end.div_ceil(CHUNK_BYTES) {
            let (before, after) =
                (region.before[position as usize], region.after[position as usize]);
            if before == after {
                continue;
            }
            let (before, after) = (self.chunk(before)?, self.chunk(after)?);
            let within = |offset: u64| {
                (offset.saturating_sub(position * CHUNK_BYTES) as usize).min(before.len())
            };
            let part = within(offsets.start)..within(offsets.end);
            if before[part.clone()] != after[part] {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

impl Index {
    fn is_within_bounds(&self) -> bool {
        let Launch { arguments, regions, pointers, .. } = &self.launch;
        let fills = |region: &Region, numbers: &[usize]| {
            let wanted = (0..region.bytes).step_by(CHUNK_BYTES as usize);
            let wanted = wanted.map(|offset| Some(CHUNK_BYTES.min(region.bytes - offset)));
            numbers.iter().map(|&number| Some(self.chunks.get(number)?.bytes)).eq(wanted)
        };
        let region_bytes = |index: usize| regions.get(index).map(|region| region.bytes);
        let is_inside = |pointer: &Pointer| {
            let holder_bytes = match pointer.holder {
                Holder::Argument(index) => arguments.get(index).map(|bytes| bytes.len() as u64),
                Holder::Region(index) => region_bytes(index),
            };
            holder_bytes >= Some(pointer.holder_offset.saturating_add(POINTER_BYTES))
                && pointer.holder_offset.is_multiple_of(POINTER_BYTES)
                && region_bytes(pointer.region) >= Some(pointer.region_offset)
        };
        self.chunks.iter().all(|chunk| chunk.bytes <= CHUNK_BYTES)
            && regions
                .iter()
                .all(|region| fills(region, &region.before) && fills(region, &region.after))
            && pointers.iter().all(is_inside)
    }
}

fn bytes_at(mut file: &File, offset: u64, bytes: u64) -> Result<Vec<u8>> {
    let mut contents = vec![0; bytes as usize];
    file.seek(SeekFrom::Start(offset))?;
    file.read_exact(&mut contents)?;
    Ok(contents)
}
