//! Starts a program with the agent in it, and listens to each of its processes until it ends.

mod cupti;
mod peer;
mod timeline;

pub use peer::Peer;
pub use timeline::Timeline;

use super::agent::protocol::{Event, SOCKET_VARIABLE, Task};
use crate::scratch::Scratch;
use anyhow::{Context, Result, bail, ensure};
use std::net::Shutdown;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::{env, fs, io, thread};

const AGENT: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent.so"));
const INJECTION_VARIABLE: &str = "CUDA_INJECTION64_PATH";
const OTHER_FOLDER: &str = "set TMPDIR to a folder with a short path, from which programs may run";
const CUT_SHORT: &str = "a process ended without its exit handlers, as by a signal or `_exit`";

pub struct Agent {
    cupti: PathBuf,
}

/// What any task tells of a program.
#[derive(Default)]
pub struct Seen {
    pub has_started_cuda: bool,
    pub timeline: Timeline,
    /// Why some kernels have no time.
    pub untimed: Option<String>,
    /// Why some mapped allocations were never read.
    pub unread: Option<String>,
    cupti_failure: Option<String>,
}

/// Takes the events that belong to one task. Each link has a number, and a thread of its own.
pub trait Listener: Sync {
    fn hear(&self, event: Event, peer: &mut Peer, link: usize) -> Result<()>;
}

/// For a task that has no events of its own.
impl Listener for () {
    fn hear(&self, _: Event, _: &mut Peer, _: usize) -> Result<()> {
        Ok(())
    }
}

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Agent {
    /// Refuses all that it can before a program runs.
    pub fn find() -> Result<Self> {
        ensure!(
            env::var_os(INJECTION_VARIABLE).is_none_or(|path| path.is_empty()),
            "{INJECTION_VARIABLE} is set, as by a profiler, and the driver loads only one such library; unset it"
        );
        ensure!(
            !AGENT.is_empty(),
            "this probe was built for a target that had no linker for shared libraries; run `cargo install` on this machine"
        );
        Ok(Self { cupti: cupti::find()? })
    }

    /// `run` starts the command, and returns when the program has ended.
    pub fn watch<T>(
        &self,
        mut command: Command,
        task: Task,
        listener: &impl Listener,
        run: impl FnOnce(Command) -> Result<T>,
    ) -> Result<(T, Seen)> {
        // It is private, as whoever can reach the socket can speak for the program.
        let folder = Scratch::new()?;
        let path = std::path::absolute(folder.path().join("socket"))?;
        let socket = UnixListener::bind(&path)
            .with_context(|| format!("cannot listen at {}; {OTHER_FOLDER}", path.display()))?;
        command.env(INJECTION_VARIABLE, unpack_agent(&path.with_file_name("agent.so"))?);
        command.env(SOCKET_VARIABLE, &path);

        let seen = Mutex::new(Seen::default());
        let outcome = thread::scope(|scope| {
            scope.spawn(|| {
                let (mut streams, seen) = (Vec::new(), &seen);
                let incoming = socket.incoming().map_while(io::Result::ok).map(Arc::new);
                for (link, stream) in incoming.enumerate() {
                    streams.push(Arc::downgrade(&stream));
                    scope.spawn(move || self.listen(Peer::new(stream), link, task, listener, seen));
                }
                // A process that outlives the program must not keep us. What it has sent is still read.
                streams.iter().filter_map(Weak::upgrade).for_each(|stream: Arc<UnixStream>| {
                    let _ = stream.shutdown(Shutdown::Both);
                });
            });
            let outcome = run(command);
            // This ends `incoming`, after the connections that wait.
            let _ = rustix::net::shutdown(&socket, rustix::net::Shutdown::Read);
            outcome
        });
        Ok((outcome?, seen.into_inner().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Until the link ends, however that is.
    fn listen(
        &self,
        mut peer: Peer,
        link: usize,
        task: Task,
        listener: &impl Listener,
        seen: &Mutex<Seen>,
    ) {
        let (mut has_context, mut has_pinned_memory, mut has_ended) = (false, false, false);
        let mut hear_one = || {
            match peer.receive()? {
                Event::Hello => {
                    locked(seen).has_started_cuda = true;
                    peer.send(&self.cupti.as_os_str().as_bytes().to_vec())?;
                    peer.send(&task)?;
                }
                Event::CannotWatch { reason } => locked(seen).cupti_failure = Some(reason),
                Event::Ran { kernel, stream, nanos } => {
                    locked(seen).timeline.add(kernel, (link, stream), &nanos)
                }
                Event::Untimed { reason } => locked(seen).untimed = Some(reason),
                Event::ContextCreated => has_context = true,
                Event::PinnedMemory => has_pinned_memory = true,
                Event::Ended => has_ended = true,
                event => listener.hear(event, &mut peer, link)?,
            }
            anyhow::Ok(())
        };
        while hear_one().is_ok() {}
        if has_context && !has_ended {
            locked(seen).untimed = Some(CUT_SHORT.to_owned());
        }
        if has_pinned_memory && !has_ended {
            locked(seen).unread = Some(format!("it has pinned memory, and {CUT_SHORT}"));
        }
    }
}

impl Seen {
    /// Why all kernels may be missing.
    pub fn gap(&self) -> Option<&'static str> {
        (!self.has_started_cuda).then_some(
            "the program never started CUDA, or did so in a container or with a cleared environment; run `probe capture` in there",
        )
    }

    /// An error if the agent could not watch a process.
    pub fn check_complete(&self) -> Result<()> {
        match &self.cupti_failure {
            Some(reason) => bail!("CUPTI cannot watch the program: {reason}"),
            None => Ok(()),
        }
    }
}

fn unpack_agent(path: &Path) -> Result<&Path> {
    fs::write(path, AGENT)
        .with_context(|| format!("cannot write {}; {OTHER_FOLDER}", path.display()))?;
    // The driver would say nothing if it could not load it.
    // SAFETY: the agent does nothing until the driver calls it.
    unsafe { libloading::Library::new(path) }
        .with_context(|| format!("cannot load {}; {OTHER_FOLDER}", path.display()))?;
    Ok(path)
}
