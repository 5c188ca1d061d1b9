//! Finds the memory that a launch can reach. Any aligned word that holds the address of an
//! allocation counts as a pointer.

use crate::capture::agent::protocol::{ADDRESSES, Allocation, Home, Request, Span};
use crate::capture::file::{Holder, POINTER_BYTES, Pointer, Region};
use crate::capture::session::Peer;
use crate::capture::signature::Signature;
use anyhow::{Result, bail};
use std::collections::{BTreeMap, BTreeSet};

/// Memory is searched in windows: from where a pointer leads, and on while there are pointers.
/// So a table may have any length, while a large array costs little and is not taken for one.
const WINDOW_BYTES: u64 = 16 << 10;

#[derive(Default)]
pub struct Reach {
    /// Without their contents.
    pub regions: Vec<Region>,
    pub pointers: Vec<Pointer>,
    pub doubts: BTreeSet<String>,
    by_address: BTreeMap<u64, usize>,
    /// Each window is a region's index and an offset.
    known_windows: BTreeSet<(usize, u64)>,
    waiting_windows: Vec<(usize, u64)>,
}

impl Reach {
    pub fn find(
        arguments: &[Vec<u8>],
        signature: &Signature,
        variables: Vec<(String, Span)>,
        peer: &mut Peer,
    ) -> Result<Self> {
        let mut reach = Self::default();
        for (symbol, span) in variables {
            reach.add_region(Some(symbol), span);
        }
        (0..reach.regions.len()).for_each(|index| reach.search_from(index, 0));
        // All first, so that a pointer to the end of a later argument's memory is one too.
        for (index, argument) in arguments.iter().enumerate() {
            for home in reach.discover(argument, peer)? {
                // Two integers can look like an address.
                let has_other_type =
                    signature.parameters.get(index).is_some_and(|kind| !kind.contains('*'));
                if argument.len() as u64 == POINTER_BYTES && !has_other_type {
                    bail!("arg{index} points to {}", foreign(home));
                }
                reach.doubts.insert(format!("arg{index} may hold a pointer to {}", foreign(home)));
            }
        }
        for (index, argument) in arguments.iter().enumerate() {
            reach.add_pointers(Holder::Argument(index), 0, argument);
        }
        while let Some((index, offset)) = reach.waiting_windows.pop() {
            let region = &reach.regions[index];
            let bytes = WINDOW_BYTES.min(region.bytes - offset);
            let span = Span { address: region.address + offset, bytes };
            let window: Vec<u8> = peer.ask(&Request::Read { span })?;
            for home in reach.discover(&window, peer)? {
                reach
                    .doubts
                    .insert(format!("the GPU's memory may hold a pointer to {}", foreign(home)));
            }
            if reach.add_pointers(Holder::Region(index), offset, &window) > 0 {
                reach.add_window(index, offset + WINDOW_BYTES);
            }
        }
        Ok(reach)
    }

    /// Adds the regions that `bytes` point into, and gives the home of each that cannot be saved.
    fn discover(&mut self, bytes: &[u8], peer: &mut Peer) -> Result<Vec<Home>> {
        let is_inside = |&(index, offset): &(usize, u64)| offset < self.regions[index].bytes;
        let addresses: Vec<u64> = addresses(bytes)
            .map(|(_, address)| address)
            .filter(|&address| self.position(address).filter(is_inside).is_none())
            .collect();
        let mut foreign_homes = Vec::new();
        for Allocation { span, home } in peer.ask::<Vec<_>>(&Request::Locate { addresses })? {
            match home {
                Home::ThisGpu => self.add_region(None, span),
                Home::OtherGpu | Home::Host => foreign_homes.push(home),
            }
        }
        Ok(foreign_homes)
    }

    fn add_region(&mut self, symbol: Option<String>, Span { address, bytes }: Span) {
        self.by_address.entry(address).or_insert_with(|| {
            self.regions.push(Region {
                symbol,
                address,
                bytes,
                before: Vec::new(),
                after: Vec::new(),
            });
            self.regions.len() - 1
        });
    }

    /// Those in `bytes`, which lie at `start` of their holder. It gives their count.
    fn add_pointers(&mut self, holder: Holder, start: u64, bytes: &[u8]) -> usize {
        let known = self.pointers.len();
        for (offset, address) in addresses(bytes) {
            if let Some((region, region_offset)) = self.position(address) {
                self.pointers.push(Pointer {
                    holder,
                    holder_offset: start + offset,
                    region,
                    region_offset,
                });
                self.search_from(region, region_offset);
            }
        }
        self.pointers.len() - known
    }

    /// The region's index and the offset in it, which may be that of its end.
    fn position(&self, address: u64) -> Option<(usize, u64)> {
        let (start, &index) = self.by_address.range(..=address).next_back()?;
        Some((index, address - start)).filter(|&(_, offset)| offset <= self.regions[index].bytes)
    }

    /// At least one window's length.
    fn search_from(&mut self, index: usize, offset: u64) {
        self.add_window(index, offset - offset % WINDOW_BYTES);
        self.add_window(index, offset.next_multiple_of(WINDOW_BYTES));
    }

    fn add_window(&mut self, index: usize, offset: u64) {
        if offset < self.regions[index].bytes && self.known_windows.insert((index, offset)) {
            self.waiting_windows.push((index, offset));
        }
    }
}

/// Each aligned word with its offset.
pub fn words(bytes: &[u8]) -> impl Iterator<Item = (u64, u64)> {
    let words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
    (0..).step_by(POINTER_BYTES as usize).zip(words)
}

fn addresses(bytes: &[u8]) -> impl Iterator<Item = (u64, u64)> {
    words(bytes).filter(|(_, word)| ADDRESSES.contains(word))
}

fn foreign(home: Home) -> String {
    let whose = if home == Home::Host { "the host's" } else { "another GPU's" };
    format!("{whose} memory, which cannot be replayed; give the kernel a copy on its own GPU")
}
