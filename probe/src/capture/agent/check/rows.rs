//! A result in the host's memory, and its way to `probe`.

use crate::link::report_with;
use crate::protocol::{Event, Origin, RESULT_CHUNK_BYTES};
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

static THREADS: AtomicU64 = AtomicU64::new(0);

thread_local! {
    static THREAD: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Layers of rows. What lies between the rows is no part of it.
#[derive(Clone, Copy)]
pub struct Rows {
    pub start: u64,
    pub row_bytes: u64,
    pub rows: u64,
    pub row_pitch_bytes: u64,
    pub layers: u64,
    pub layer_pitch_bytes: u64,
}

impl Rows {
    pub fn flat(start: u64, row_bytes: u64) -> Self {
        Self { start, row_bytes, rows: 1, row_pitch_bytes: 0, layers: 1, layer_pitch_bytes: 0 }
    }

    /// # Safety
    /// The rows must be readable.
    pub unsafe fn report(&self, origin: Origin) {
        let bytes = self.row_bytes * self.rows * self.layers;
        if bytes == 0 {
            return;
        }
        let thread = THREAD.get().unwrap_or_else(|| THREADS.fetch_add(1, Ordering::Relaxed));
        THREAD.set(Some(thread));
        report_with(|link| {
            link.send(&Event::Result { origin, thread, bytes })?;
            let mut chunk = Vec::with_capacity(RESULT_CHUNK_BYTES.min(bytes as usize));
            for index in 0..self.layers * self.rows {
                let offset = index / self.rows * self.layer_pitch_bytes
                    + index % self.rows * self.row_pitch_bytes;
                // SAFETY: the caller vouches for it.
                let mut row = unsafe {
                    std::slice::from_raw_parts(
                        (self.start + offset) as *const u8,
                        self.row_bytes as usize,
                    )
                };
                while !row.is_empty() {
                    let piece;
                    (piece, row) = row.split_at(row.len().min(RESULT_CHUNK_BYTES - chunk.len()));
                    chunk.extend_from_slice(piece);
                    if chunk.len() == RESULT_CHUNK_BYTES {
                        link.send(&chunk)?;
                        chunk.clear();
                    }
                }
            }
            if chunk.is_empty() { Ok(()) } else { link.send(&chunk) }
        });
    }
}
