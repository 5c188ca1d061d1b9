//! What the agent reports in a checked run.

use super::FailedCall;
use super::results::{Item, Results};
use crate::capture::agent::protocol::{Event, Executed, POISON_KERNEL, RESULT_CHUNK_BYTES};
use crate::capture::session::{Listener, Peer, Timeline, locked};
use crate::capture::signature::Signature;
use crate::capture::variables;
use anyhow::Result;
use std::collections::BTreeSet;
use std::sync::Mutex;
use twox_hash::XxHash3_128;

pub struct Checked<'a> {
    pub results: Results,
    /// What it has is not stored again.
    reference: Option<&'a Results>,
    /// In the order in which each first failed.
    pub failed_calls: Vec<FailedCall>,
    pub unseen: Option<String>,
    pub poison_failure: Option<String>,
    pub disk_failure: Option<anyhow::Error>,
    code_hashes: BTreeSet<u128>,
}

impl<'a> Checked<'a> {
    pub fn new(results: Results, reference: Option<&'a Results>) -> Self {
        Self {
            results,
            reference,
            failed_calls: Vec::new(),
            unseen: None,
            poison_failure: None,
            disk_failure: None,
            code_hashes: BTreeSet::new(),
        }
    }

    /// Symbols are left out, as that of a private kernel may differ in each build.
    pub fn work_digest(&self, timeline: &Timeline) -> String {
        let is_own =
            |(launch, _): &(&Executed, u64)| launch.symbol.as_bytes() != POISON_KERNEL.to_bytes();
        let sizes = |(launch, count): (&Executed, u64)| {
            (
                launch.grid,
                launch.block,
                launch.static_shared_bytes,
                launch.dynamic_shared_bytes,
                count,
            )
        };
        let mut launches: Vec<_> = timeline.launches().filter(is_own).map(sizes).collect();
        launches.sort_unstable();
        let work = format!("{:?} {launches:?}", self.code_hashes);
        format!("{:032x}", XxHash3_128::oneshot(work.as_bytes()))
    }

    fn add_module(&mut self, cubin: &[u8]) {
        let is_poison = |symbol: &String| symbol.as_bytes() == POISON_KERNEL.to_bytes();
        if variables::names(cubin).is_some_and(|names| names.functions.iter().any(is_poison)) {
            return;
        }
        self.code_hashes.extend(variables::contents(cubin).into_iter().map(XxHash3_128::oneshot));
        if variables::has_managed(cubin) {
            self.unseen = Some("it uses managed memory, in a `__managed__` variable".to_owned());
        }
    }

    fn add_failure(&mut self, call: FailedCall) {
        match self.failed_calls.iter_mut().find(|known| known.is_like(&call)) {
            Some(known) => known.count += call.count,
            None => self.failed_calls.push(call),
        }
    }

    fn add_chunk(&mut self, hash: u128, chunk: &[u8]) {
        if self.disk_failure.is_none() && !self.reference.is_some_and(|known| known.has(hash)) {
            self.disk_failure = self.results.store(hash, chunk).err();
        }
    }
}

impl Listener for Mutex<Checked<'_>> {
    fn hear(&self, event: Event, peer: &mut Peer, link: usize) -> Result<()> {
        match event {
            Event::Module { cubin } => {
                locked(self).add_module(&cubin);
                peer.send(&true)?;
            }
            Event::Failed { function, error, symbol } => {
                let kernel = symbol.map(|symbol| Signature::of(&symbol).short_name().to_owned());
                locked(self).add_failure(FailedCall { function, error, kernel, count: 1 });
            }
            Event::Result { origin, thread, bytes } => {
                let mut hashes = Vec::new();
                for _ in 0..bytes.div_ceil(RESULT_CHUNK_BYTES as u64) {
                    let chunk: Vec<u8> = peer.receive()?;
                    let hash = XxHash3_128::oneshot(&chunk);
                    locked(self).add_chunk(hash, &chunk);
                    hashes.push(hash);
                }
                let item = Item { origin, thread: (link, thread), bytes, hashes: hashes.into() };
                locked(self).results.items.push(item);
            }
            Event::Unseen { reason } => _ = locked(self).unseen.get_or_insert(reason),
            Event::CannotPoison { reason } => _ = locked(self).poison_failure.get_or_insert(reason),
            _ => {}
        }
        Ok(())
    }
}
