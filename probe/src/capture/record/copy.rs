//! Streams regions from the GPU into a capture's file. Reading, writing and the disk work at once.

use crate::capture::agent::protocol::{Request, Span};
use crate::capture::file::{CHUNK_BYTES, Region, Writer};
use crate::capture::session::Peer;
use anyhow::Result;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::sync::mpsc;
use std::thread;

/// This bounds the host's memory.
const MAX_WAITING_CHUNKS: usize = 8;

/// A file that goes to the disk as it is written, which leaves little for the last wait.
pub struct Eager<'a>(pub &'a File);

impl Write for Eager<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.0.write(bytes)?;
        // SAFETY: the file is open. It is only a hint, so its result does not matter.
        unsafe { libc::sync_file_range(self.0.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// The numbers of each region's chunks. The outer error is the program's, and the inner the file's.
pub fn copy(
    regions: &[Region],
    peer: &mut Peer,
    writer: &mut Writer<Eager>,
) -> Result<io::Result<Vec<Vec<usize>>>> {
    thread::scope(|scope| {
        let (sender, chunks) = mpsc::sync_channel::<(usize, Vec<u8>)>(MAX_WAITING_CHUNKS);
        let writing = scope.spawn(|| {
            let mut numbers = vec![Vec::new(); regions.len()];
            for (index, chunk) in chunks {
                numbers[index].push(writer.add(&chunk)?);
            }
            Ok(numbers)
        });
        'reading: for (index, region) in regions.iter().enumerate() {
            for offset in (0..region.bytes).step_by(CHUNK_BYTES as usize) {
                let bytes = CHUNK_BYTES.min(region.bytes - offset);
                let span = Span { address: region.address + offset, bytes };
                let has_writer = sender.send((index, peer.ask(&Request::Read { span })?)).is_ok();
                if !has_writer {
                    break 'reading;
                }
            }
        }
        drop(sender);
        Ok(writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
