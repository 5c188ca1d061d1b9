//! Tells `probe capture` of each launch, and serves it while one waits.

use crate::cupti::ApiCall;
use crate::driver::{self, Kernel};
use crate::launch::{self, Call};
use crate::link::{Link, locked};
use crate::protocol::{Event, Launch, Request, Verdict};
use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::Duration;
use std::{io, ptr, thread};

/// How the names start of the calls, other than launches, that change the GPU's memory.
const OTHER_WORK: [&str; 3] = ["cuGraphLaunch", "cuMemcpy", "cuMemset"];
/// There are many ways to begin recording a graph, and each release adds some.
const BEGIN_GRAPH: &str = "cuStreamBegin";
const END_GRAPH: &str = "cuStreamEnd";
/// Surfaces count as textures.
const CREATE_TEXTURE: [&str; 2] = ["cuTexObjectCreate", "cuSurfObjectCreate"];
const DESTROY_TEXTURE: [&str; 2] = ["cuTexObjectDestroy", "cuSurfObjectDestroy"];
const SUBMISSION_POLL: Duration = Duration::from_micros(100);

struct Reporter {
    link: Link,
    /// The kernels that `probe` does not want to be asked about.
    settled: BTreeSet<String>,
    open_graphs: usize,
}

/// A pause holds this lock, so that no other thread starts work or a graph meanwhile.
static REPORTER: OnceLock<Mutex<Reporter>> = OnceLock::new();
/// The calls that have passed that lock, and may not have given their work to the GPU yet.
static SUBMITTING: AtomicUsize = AtomicUsize::new(0);
static TEXTURES: Mutex<Vec<u64>> = Mutex::new(Vec::new());

thread_local! {
    /// From the entry of a launch to its exit. A plain pointer lasts while a thread ends.
    static PAUSE: Cell<*mut Pause> = const { Cell::new(ptr::null_mut()) };
}

fn reporter() -> Option<MutexGuard<'static, Reporter>> {
    REPORTER.get().map(locked)
}

pub fn start(link: Link) {
    REPORTER
        .get_or_init(|| Mutex::new(Reporter { link, settled: BTreeSet::new(), open_graphs: 0 }));
}

fn is_work(name: &str) -> bool {
    launch::is_launch(name) || OTHER_WORK.iter().any(|start| name.starts_with(start))
}

pub fn watches(name: &str) -> bool {
    let is_graph = name.starts_with(BEGIN_GRAPH) || name.starts_with(END_GRAPH);
    is_work(name) || is_graph || CREATE_TEXTURE.contains(&name) || DESTROY_TEXTURE.contains(&name)
}

pub fn on_entry(api: &ApiCall) {
    if is_work(api.name) {
        if let Some(pause) = enter_work(api) {
            PAUSE.set(Box::into_raw(Box::new(pause)));
        }
    } else if api.name.starts_with(BEGIN_GRAPH) {
        count_open_graphs(1);
    } else if DESTROY_TEXTURE.contains(&api.name) {
        // SAFETY: its one parameter is the handle.
        let handle: u64 = unsafe { api.parameter(0) };
        let mut textures = locked(&TEXTURES);
        // A texture and a surface may have the same number.
        let index = textures.iter().position(|&known| known == handle);
        index.map(|index| textures.swap_remove(index));
    }
}

pub fn on_exit(api: &ApiCall, status: i32) {
    if is_work(api.name) {
        let pause = PAUSE.replace(ptr::null_mut());
        if !pause.is_null() {
            // SAFETY: this call's entry has made the box, and nothing else has it.
            unsafe { Box::from_raw(pause) }.finish(status);
        }
        SUBMITTING.fetch_sub(1, Ordering::SeqCst);
    } else if api.name.starts_with(END_GRAPH) || (api.name.starts_with(BEGIN_GRAPH) && status != 0)
    {
        count_open_graphs(-1);
    } else if CREATE_TEXTURE.contains(&api.name) && status == 0 {
        // SAFETY: its first parameter points to the new handle.
        locked(&TEXTURES).push(unsafe { *api.parameter::<*const u64>(0) });
    }
}

/// On a link of its own: the driver may load a module in the middle of a pause.
pub fn module(cubin: &[u8]) {
    let _ = Link::connect().and_then(|mut link| {
        link.send(&Event::Module { cubin: cubin.into() })?;
        link.receive::<bool>()
    });
}

fn count_open_graphs(change: isize) {
    if let Some(mut reporter) = reporter() {
        reporter.open_graphs = reporter.open_graphs.saturating_add_signed(change);
    }
}

/// Gives a pause if `probe` wants to see the end of this launch.
fn enter_work(api: &ApiCall) -> Option<Pause> {
    let mut reporter = reporter()?;
    SUBMITTING.fetch_add(1, Ordering::SeqCst);
    let (launch, call) = launch::decode(api).filter(|(launch, _)| !launch.symbol.is_empty())?;
    let launch = Launch { is_in_graph: reporter.open_graphs > 0, ..launch };
    let unsettled = (!reporter.settled.contains(&launch.symbol)).then(|| launch.symbol.clone());
    reporter.link.send(&Event::Launch { launch, asks: unsettled.is_some() }).ok()?;
    let symbol = unsettled?;
    match reporter.link.receive().ok()? {
        Verdict::AskAgain => None,
        Verdict::NeverAsk => {
            reporter.settled.insert(symbol);
            None
        }
        Verdict::Stop => {
            // Waiting for the GPU covers only the work that it has been given.
            while SUBMITTING.load(Ordering::SeqCst) > 1 {
                thread::sleep(SUBMISSION_POLL);
            }
            let mut pause = Pause { reporter, kernel: Kernel::of(&call) };
            matches!(pause.serve(Some(&call)), Ok(Request::Run)).then_some(pause)
        }
    }
}

struct Pause {
    reporter: MutexGuard<'static, Reporter>,
    kernel: driver::Result<Kernel>,
}

impl Pause {
    /// Answers `Request::Run`, once the launch has given `status`.
    fn finish(mut self, status: i32) {
        let outcome = match status {
            0 => driver::wait(),
            _ => Err(format!("the launch gave error {status}")),
        };
        let _ = self.reporter.link.send(&outcome).and_then(|()| self.serve(None));
    }

    /// Until a request that lets the program go on. `call` is there only before its launch.
    fn serve(&mut self, call: Option<&Call>) -> io::Result<Request> {
        let link = &mut self.reporter.link;
        loop {
            let kernel = self.kernel.as_ref().map_err(String::clone);
            match link.receive()? {
                Request::Describe => {
                    let (call, textures) =
                        (call.ok_or(io::ErrorKind::InvalidInput)?, locked(&TEXTURES).clone());
                    // SAFETY: with a `call`, its launch has not returned.
                    link.send(&kernel.and_then(|kernel| unsafe { kernel.describe(call, textures) }))
                }
                Request::Variable { symbol } => {
                    link.send(&kernel.and_then(|kernel| kernel.variable(symbol)))
                }
                Request::Locate { addresses } => link.send(&kernel.map(|kernel| {
                    addresses
                        .iter()
                        .filter_map(|&address| kernel.locate(address))
                        .collect::<Vec<_>>()
                })),
                Request::Read { span } => link.send(&driver::read(span)),
                last @ (Request::Run | Request::Release) => return Ok(last),
            }?;
        }
    }
}
