//! Which launch is saved, and why none was.

use super::draft::Draft;
use super::listing::{Kernel, Listing};
use super::save::Target;
use crate::capture::agent::protocol::{Launch, Request, Verdict};
use crate::capture::session::{Peer, Seen, locked};
use crate::capture::signature::Signature;
use crate::capture::variables;
use crate::output;
use anyhow::{Result, anyhow};
use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

/// How a kernel's name has the user's text.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Likeness {
    #[default]
    None,
    Part,
    Whole,
}

pub struct Selection {
    text: String,
    skip: u64,
    target: Target,
    /// For each symbol, the variables of all modules that have it. The driver tells which are its own.
    variables: Mutex<HashMap<String, BTreeSet<String>>>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    launches: HashMap<String, u64>,
    /// Of the kernel that was taken. `gemm_split` is taken for `gemm` only until a `gemm` comes.
    likeness: Likeness,
    outcome: Option<Result<Taken>>,
}

enum Taken {
    ForNow(Draft),
    ForGood,
}

impl Selection {
    pub fn new(text: String, skip: u64, target: Target) -> Self {
        Self { text, skip, target, variables: Mutex::default(), progress: Mutex::default() }
    }

    fn likeness(&self, symbol: &str) -> Likeness {
        let signature = Signature::of(symbol);
        if symbol == self.text || signature.is_called(&self.text) {
            Likeness::Whole
        } else if signature.name.contains(&self.text) {
            Likeness::Part
        } else {
            Likeness::None
        }
    }

    pub(super) fn add_module(&self, cubin: &[u8]) {
        let Some(names) = variables::names(cubin) else { return };
        let mut variables = locked(&self.variables);
        for symbol in names.functions {
            variables.entry(symbol).or_default().extend(names.variables.iter().cloned());
        }
    }

    /// Gives the agent its verdict, and saves the launch if it is the one.
    pub(super) fn consider(&self, launch: &Launch, peer: &mut Peer) -> Result<()> {
        let likeness = self.likeness(&launch.symbol);
        let mut progress = locked(&self.progress);
        if likeness <= progress.likeness {
            return peer.send(&Verdict::NeverAsk);
        }
        let launches = progress.launches.entry(launch.symbol.clone()).or_default();
        *launches += u64::from(!launch.is_in_graph);
        if *launches <= self.skip {
            return peer.send(&Verdict::AskAgain);
        }

        progress.likeness = likeness;
        // This process may wait for a kernel of another, whose launches must go on meanwhile.
        drop(progress);
        peer.send(&Verdict::Stop)?;
        // A lookup, as the driver may load the module only once the agent asks about the kernel.
        let variables = || locked(&self.variables).get(&launch.symbol).cloned();
        let draft = self.target.save(launch, variables, peer);
        let released = peer.send(&Request::Release);
        let outcome = draft.and_then(|draft| match likeness {
            Likeness::Whole => self.target.keep(draft).map(|()| Taken::ForGood),
            _ => Ok(Taken::ForNow(draft)),
        });
        let name = Signature::of(&launch.symbol).short_name().to_owned();
        output::note(&match &outcome {
            Ok(_) => {
                format!("probe: captured {name}; the program goes on, and Ctrl-C keeps the capture")
            }
            Err(_) => {
                format!("probe: cannot capture {name}; the reason follows when the program ends")
            }
        });
        let mut progress = locked(&self.progress);
        if progress.likeness == likeness {
            progress.outcome = Some(outcome);
        }
        released
    }

    /// After the program's end: puts the capture in its place, or says why there is none.
    pub fn finish(self, listing: &Listing, seen: &Seen) -> Result<()> {
        let Progress { outcome, likeness, .. } = std::mem::take(&mut *locked(&self.progress));
        // The kernel that is meant may have been passed over, or have run only in a graph.
        let is_likelier = |kernel: &Kernel| self.likeness(&kernel.symbol) > likeness;
        let Some(outcome) = outcome.filter(|_| !listing.kernels().iter().any(is_likelier)) else {
            seen.check_complete()?;
            return Err(self.absence(listing, seen));
        };
        match outcome? {
            Taken::ForNow(draft) => self.target.keep(draft),
            Taken::ForGood => Ok(()),
        }
    }

    fn absence(&self, listing: &Listing, seen: &Seen) -> anyhow::Error {
        let rank = |kernel: &&Kernel| (self.likeness(&kernel.symbol), kernel.launches);
        let likeliest = listing.kernels().iter().max_by_key(rank);
        match likeliest.filter(|kernel| self.likeness(&kernel.symbol) > Likeness::None) {
            Some(kernel) if kernel.launches == 0 => anyhow!(
                "{} was launched only into a CUDA graph, where it does not run at once; turn the program's graphs off, or launch it once outside them",
                kernel.signature.shown_name()
            ),
            Some(kernel) => anyhow!(
                "--skip {} passes over every launch of {}; give at most {}",
                self.skip,
                kernel.signature.shown_name(),
                kernel.launches - 1
            ),
            None => {
                let mut lines = vec![format!(
                    "the program launched no kernel with `{}` in its name",
                    self.text
                )];
                if !listing.kernels().is_empty() {
                    lines[0] +=
                        "; `probe capture -- PROGRAM` lists all, and these are the nearest:";
                }
                lines.extend(listing.near(&self.text).iter().map(|name| format!("  {name}")));
                lines.extend(seen.gap().map(str::to_owned));
                anyhow!(lines.join("\n"))
            }
        }
    }
}
