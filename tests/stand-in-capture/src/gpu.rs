//! The state of the GPU.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

/// Where the host has no memory.
const FIRST_ADDRESS: u64 = 0x7000_0000_0000;
/// Between any two allocations.
const GAP_BYTES: u64 = 1 << 20;

pub struct Allocation {
    pub address: u64,
    pub bytes: u64,
    /// Empty for one that is too large to be read.
    pub contents: Vec<u8>,
    /// The size of each of its mappings.
    pub piece_bytes: u64,
    pub is_host: bool,
    pub device: u32,
}

pub struct Gpu {
    pub allocations: Vec<Allocation>,
    /// The address of the variable `weights`.
    pub weights: Option<u64>,
    /// What waiting gives.
    pub status: i32,
    /// What all shared memory holds, and what the last kernel found there.
    pub shared_word: u32,
    pub found_shared_word: u32,
    pub is_capturing: bool,
    pub has_carve_out: bool,
    pub has_access_policy: bool,
    /// Of the host's own memory.
    pub pinned: Vec<Range<u64>>,
}

type Work = Box<dyn FnOnce() + Send>;

/// What is done only when somebody waits for it.
static QUEUE: Mutex<Vec<Work>> = Mutex::new(Vec::new());

pub fn later(work: impl FnOnce() + Send + 'static) {
    QUEUE.lock().unwrap().push(Box::new(work));
}

pub fn wait() -> i32 {
    QUEUE.lock().unwrap().drain(..).for_each(|work| work());
    gpu().status
}

pub fn gpu() -> MutexGuard<'static, Gpu> {
    static GPU: Mutex<Gpu> = Mutex::new(Gpu {
        allocations: Vec::new(),
        weights: None,
        status: 0,
        shared_word: 0,
        found_shared_word: 0,
        is_capturing: false,
        has_carve_out: false,
        has_access_policy: false,
        pinned: Vec::new(),
    });
    GPU.lock().unwrap()
}

impl Gpu {
    pub fn allocate(&mut self, contents: Vec<u8>) -> &mut Allocation {
        let end = self.allocations.last().map_or(FIRST_ADDRESS, |last| last.address + last.bytes);
        let (address, bytes) = (end.next_multiple_of(GAP_BYTES) + GAP_BYTES, contents.len() as u64);
        let piece_bytes = u64::MAX;
        self.allocations.push(Allocation {
            address,
            bytes,
            contents,
            piece_bytes,
            is_host: false,
            device: 0,
        });
        self.allocations.last_mut().unwrap()
    }

    pub fn pin(&mut self, address: u64, bytes: u64) {
        self.pinned.push(address..address + bytes);
    }

    pub fn find(&mut self, address: u64) -> Option<&mut Allocation> {
        let holds = |known: &&mut Allocation| {
            (known.address..known.address + known.bytes).contains(&address)
        };
        self.allocations.iter_mut().find(holds)
    }

    pub fn memory(&mut self, address: u64, bytes: usize) -> Option<&mut [u8]> {
        let allocation = self.find(address)?;
        allocation.contents.get_mut((address - allocation.address) as usize..)?.get_mut(..bytes)
    }
}
