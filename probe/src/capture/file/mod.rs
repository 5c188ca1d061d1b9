//! The format of a capture, which every later release must read.
//!
//! | Bytes | Are |
//! |---|---|
//! | 16 | `MAGIC` |
//! | 4 | `FORMAT` |
//! | | The chunks of memory, each distinct one once, with no gaps |
//! | | `Index`, as JSON |
//! | 8 | The index's length |
//! | 16 | The index's hash |
//!
//! Numbers are little-endian, and a hash is XXH3 of 128 bits. The index has the hash of each
//! chunk, so its own hash stands for the whole file.

mod read;
#[cfg(all(test, target_os = "linux"))]
mod tests;
#[cfg(target_os = "linux")]
mod write;

pub use read::Capture;
#[cfg(target_os = "linux")]
pub use read::starts_as_one;
#[cfg(target_os = "linux")]
pub use write::Writer;

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

pub const EXTENSION: &str = "capture";
/// Of each chunk of a region but its last.
pub const CHUNK_BYTES: u64 = 1 << 20;
pub const POINTER_BYTES: u64 = 8;
const MAGIC: &[u8; 16] = b"gpu-consts capt\n";
const FORMAT: u32 = 1;
const HEADER_BYTES: u64 = 20;
const TRAILER_BYTES: u64 = 24;

#[derive(Serialize, Deserialize)]
struct Index {
    launch: Launch,
    chunks: Vec<Chunk>,
}

#[derive(Serialize, Deserialize)]
struct Chunk {
    bytes: u64,
    /// In hexadecimal, as JSON's numbers are too short.
    hash: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    /// Mangled, as the driver has it.
    pub symbol: String,
    pub gpu_name: String,
    /// Such as 90.
    pub architecture: u64,
    pub grid: [u64; 3],
    pub block: [u64; 3],
    /// As the launch gave it. A cluster that the kernel's source fixes is not here.
    pub cluster: Option<[u64; 3]>,
    /// The dynamic shared memory.
    pub shared_bytes: u64,
    pub is_cooperative: bool,
    pub arguments: Vec<Vec<u8>>,
    pub regions: Vec<Region>,
    pub pointers: Vec<Pointer>,
    /// What may keep a replay from giving the same outputs, in words for the user.
    pub doubts: Vec<String>,
}

/// A whole allocation, or a `__constant__` or `__device__` variable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Region {
    /// A variable's symbol.
    pub symbol: Option<String>,
    /// In the program.
    pub address: u64,
    pub bytes: u64,
    /// The number of the chunk at each `CHUNK_BYTES`. Equal contents have equal numbers.
    pub before: Vec<usize>,
    pub after: Vec<usize>,
}

/// A word that held an address in a region, or just past its end, before the launch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pointer {
    pub holder: Holder,
    pub holder_offset: u64,
    pub region: usize,
    pub region_offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Holder {
    Argument(usize),
    Region(usize),
}

impl Launch {
    pub fn memory_bytes(&self) -> u64 {
        self.regions.iter().map(|region| region.bytes).sum()
    }
}

fn hash(bytes: &[u8]) -> u128 {
    XxHash3_128::oneshot(bytes)
}

fn hexadecimal(hash: u128) -> String {
    format!("{hash:032x}")
}
