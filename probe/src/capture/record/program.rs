//! Runs the program in the foreground, and hears of its launches.

use super::{Listing, Selection};
use crate::capture::agent::protocol::{Event, Task, Verdict};
use crate::capture::session::{Agent, Listener, Peer, Seen, locked};
use crate::interrupt;
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::mem;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::Mutex;

struct Launches<'a> {
    listing: Mutex<Listing>,
    selection: Option<&'a Selection>,
}

pub fn run(
    words: &[OsString],
    stdout: Stdio,
    selection: Option<&Selection>,
) -> Result<(ExitStatus, Listing, Seen)> {
    let (program, arguments) = words.split_first().context("name the program after `--`")?;
    let mut command = Command::new(program);
    command.args(arguments).stdout(stdout);
    let task = if selection.is_some() { Task::Save } else { Task::List };
    let launches = Launches { listing: Mutex::default(), selection };
    let (status, seen) = Agent::find()?.watch(command, task, &launches, |mut command| {
        interrupt::run_in_foreground(&mut command)
            .with_context(|| format!("cannot run {}; check its path", program.display()))
    })?;
    let mut listing = mem::take(&mut *locked(&launches.listing));
    listing.add_times(seen.timeline.kernels());
    Ok((status, listing, seen))
}

impl Listener for Launches<'_> {
    fn hear(&self, event: Event, peer: &mut Peer, _: usize) -> Result<()> {
        match event {
            Event::Module { cubin } => {
                self.selection.inspect(|selection| selection.add_module(&cubin));
                peer.send(&true)
            }
            Event::Launch { launch, asks } => {
                locked(&self.listing).add(&launch);
                match self.selection {
                    _ if !asks => Ok(()),
                    Some(selection) => selection.consider(&launch, peer),
                    None => peer.send(&Verdict::NeverAsk),
                }
            }
            _ => Ok(()),
        }
    }
}
