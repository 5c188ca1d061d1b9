//! Fills shared memory before each kernel, and each new allocation. Each signature is that of cuda.h.

use super::graphs::{self, KernelNode, NODE_GRAPH, NODE_KERNEL};
use super::{beside_captures, is_capturing};
use crate::cupti::ApiCall;
use crate::driver::{Handle, Kernel, Result, device_attribute};
use crate::launch::Call;
use crate::link::{locked, report};
use crate::loader;
use crate::protocol::{Event, POISON_KERNEL};
use std::collections::BTreeMap;
use std::ffi::c_char;
use std::ptr::{self, null, null_mut};
use std::sync::Mutex;

const PTX: &str = concat!(include_str!("../../../../kernels/check.ptx"), "\0");
const DEVICE_SHARED_STATIC_BYTES: i32 = 8;
const DEVICE_SM_COUNT: i32 = 16;
const DEVICE_SHARED_PER_SM_BYTES: i32 = 81;
const DEVICE_SHARED_OPT_IN_BYTES: i32 = 97;
const DEVICE_SHARED_RESERVED_BYTES: i32 = 111;
const FUNCTION_MAX_DYNAMIC_SHARED_BYTES: i32 = 8;
const THREADS: u32 = 256;
/// A block stays for about 10 us, so that the next goes to another SM or beside it, and the
/// program's kernel is in the queue before the last ends.
const STAY_CYCLES: u32 = 20_000;
/// There are this many times the blocks that fill every SM, in case the GPU deals them out unevenly.
const WAVES: u32 = 2;
const WORD_BYTES: u64 = 4;
const STREAM_NON_BLOCKING: u32 = 1;

/// The kernel in one context. Its blocks take all the shared memory of each SM between them.
#[derive(Clone, Copy)]
struct Poisoner {
    function: usize,
    blocks: u32,
    shared_bytes: u32,
}

static POISONERS: Mutex<BTreeMap<usize, Poisoner>> = Mutex::new(BTreeMap::new());
/// The nodes that stand in a graph of the program during one call, each with its thread.
static ADDED_NODES: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());

unsafe extern "C" {
    safe fn pthread_self() -> usize;
}

/// A launch into a graph gets its poison when the graph is made executable.
pub fn before_launch(context: Handle, call: &Call, word: u32) {
    if !is_capturing(call.stream) {
        attempt(|| {
            // Else the launch loads it after the poison, and another process may get the idle GPU.
            Kernel::of(call)?.load();
            Poisoner::of(context)?.launch(call.stream, word)
        });
    }
}

/// Puts a node of poison before each kernel. They are gone when this call returns, so the program
/// finds its graph as it built it.
pub fn add_nodes(context: Handle, graph: Handle, word: u32) {
    attempt(|| Poisoner::of(context)?.add_nodes(graph, word));
}

pub fn remove_nodes() {
    let is_own = |&mut (thread, _): &mut (usize, usize)| thread == pthread_self();
    let own: Vec<_> = locked(&ADDED_NODES).extract_if(.., is_own).collect();
    for (_, node) in own {
        // SAFETY: the node is ours. A graph that allocates lets none go, and runs as well with it.
        let _ = unsafe { cuda!(c"cuGraphDestroyNode", node => usize) };
    }
}

/// Of a call that has succeeded.
pub fn after_allocation(api: &ApiCall, word: u32) {
    // SAFETY: these are the parameters of each call, and the program has not got the memory yet.
    unsafe {
        let behind = |index| *api.parameter::<*const u64>(index);
        let in_stream = |index| Some(api.stream(api.parameter(index)));
        let (bytes, stream) = match api.name {
            "cuMemAlloc_v2" => (api.parameter(1), None),
            "cuMemAllocPitch_v2" => (behind(1) * api.parameter::<u64>(3), None),
            "cuMemAllocAsync" => (api.parameter(1), in_stream(2)),
            "cuMemAllocFromPoolAsync" => (api.parameter(1), in_stream(3)),
            "cuMemHostAlloc" | "cuMemAllocHost_v2" => {
                let words = api.parameter::<u64>(1) / WORD_BYTES;
                return (0..words as usize)
                    .for_each(|index| (behind(0) as *mut u32).add(index).write(word));
            }
            _ => return,
        };
        if bytes >= WORD_BYTES && !stream.is_some_and(is_capturing) {
            attempt(|| fill(behind(0), bytes, word, stream));
        }
    }
}

pub fn forget(context: Handle) {
    locked(&POISONERS).remove(&(context as usize));
}

/// After a fault of the program all calls fail, and `probe` then names that fault instead.
fn attempt(work: impl FnOnce() -> Result<()>) {
    if let Err(reason) = beside_captures(work) {
        report(&Event::CannotPoison { reason });
    }
}

/// Without a `stream`, any may use the memory next, so it is filled before this returns.
fn fill(address: u64, bytes: u64, word: u32, stream: Option<Handle>) -> Result<()> {
    let fill_in = |stream| {
        // SAFETY: the memory is new, and has that length.
        unsafe {
            cuda!(c"cuMemsetD32Async", address => u64, word => u32, bytes / WORD_BYTES => u64, stream => Handle)
        }
    };
    if let Some(stream) = stream {
        return fill_in(stream);
    }
    let mut own = null_mut();
    // SAFETY: the stream is ours, and the output outlives the call.
    unsafe {
        cuda!(c"cuStreamCreate", &mut own => *mut Handle, STREAM_NON_BLOCKING => u32)?;
        let filled = fill_in(own).and_then(|()| cuda!(c"cuStreamSynchronize", own => Handle));
        filled.and(cuda!(c"cuStreamDestroy_v2", own => Handle))
    }
}

impl Poisoner {
    fn of(context: Handle) -> Result<Self> {
        if let Some(&known) = locked(&POISONERS).get(&(context as usize)) {
            return Ok(known);
        }
        let sm_bytes = device_attribute(DEVICE_SHARED_PER_SM_BYTES)?;
        let static_bytes = device_attribute(DEVICE_SHARED_STATIC_BYTES)?;
        let most_bytes = device_attribute(DEVICE_SHARED_OPT_IN_BYTES)?.max(static_bytes);
        let reserved_bytes = device_attribute(DEVICE_SHARED_RESERVED_BYTES)?;
        let blocks_per_sm = sm_bytes.div_ceil((most_bytes + reserved_bytes).max(1)).max(1);
        let shared_bytes = (sm_bytes / blocks_per_sm).saturating_sub(reserved_bytes);
        let (mut module, mut function) = (null_mut(), 0);
        // SAFETY: both texts end in a NUL, and the outputs outlive the calls.
        unsafe {
            cuda!(c"cuModuleLoadData", &mut module => *mut Handle, PTX.as_ptr() => *const u8)?;
            cuda!(c"cuModuleGetFunction", &mut function => *mut usize, module => Handle, POISON_KERNEL.as_ptr() => *const c_char)?;
            if shared_bytes > static_bytes {
                cuda!(c"cuFuncSetAttribute", function => usize, FUNCTION_MAX_DYNAMIC_SHARED_BYTES => i32, shared_bytes => u32)?;
            }
        }
        let blocks = device_attribute(DEVICE_SM_COUNT)? * blocks_per_sm * WAVES;
        let poisoner = Self { function, blocks, shared_bytes };
        locked(&POISONERS).insert(context as usize, poisoner);
        Ok(poisoner)
    }

    /// Gives `start` the kernel's launch, whose arguments last only so long.
    fn with_launch(self, word: u32, start: impl FnOnce(&KernelNode) -> Result<()>) -> Result<()> {
        let arguments = [word, self.shared_bytes / WORD_BYTES as u32, STAY_CYCLES];
        let pointers = arguments.each_ref().map(|argument| ptr::from_ref(argument).cast());
        start(&KernelNode {
            function: self.function as Handle,
            grid: [self.blocks, 1, 1],
            block: [THREADS, 1, 1],
            shared_bytes: self.shared_bytes,
            parameters: pointers.as_ptr(),
            extra: null(),
        })
    }

    fn launch(self, stream: Handle, word: u32) -> Result<()> {
        // SAFETY: these are the kernel's parameters, and it writes only its own shared memory.
        self.with_launch(word, |launch| unsafe {
            cuda!(c"cuLaunchKernel", launch.function => Handle, self.blocks => u32, 1 => u32, 1 => u32,
                THREADS => u32, 1 => u32, 1 => u32, self.shared_bytes => u32, stream => Handle,
                launch.parameters => *const *const u8, null() => *const u8)
        })
    }

    fn add_nodes(self, graph: Handle, word: u32) -> Result<()> {
        graphs::nodes(graph)?.into_iter().try_for_each(|(node, kind)| match kind {
            NODE_KERNEL => self.add_node_before(graph, node, word),
            NODE_GRAPH => self.add_nodes(graphs::child_graph(node)?, word),
            _ => Ok(()),
        })
    }

    fn add_node_before(self, graph: Handle, kernel: Handle, word: u32) -> Result<()> {
        let (earlier, mut node) = (dependencies(kernel)?, null_mut());
        let first = earlier.first().map_or(null(), |_| earlier.as_ptr());
        // SAFETY: as for `launch`. The driver checks the handles, and copies the arguments.
        self.with_launch(word, |launch| unsafe {
            cuda!(c"cuGraphAddKernelNode", &mut node => *mut Handle, graph => Handle,
                first => *const Handle, earlier.len() => usize, launch => *const KernelNode)?;
            locked(&ADDED_NODES).push((pthread_self(), node as usize));
            cuda!(c"cuGraphAddDependencies", graph => Handle, &node => *const Handle, &kernel => *const Handle, 1 => usize)
        })
    }
}

fn dependencies(node: Handle) -> Result<Vec<Handle>> {
    // From CUDA 12.3 an edge may have data, and then the first version refuses it.
    let has_edge_data = loader::driver()?.symbol(c"cuGraphNodeGetDependencies_v2").is_ok();
    // SAFETY: the driver checks the handle, and writes at most `count` nodes and edges of 8 bytes.
    let ask = |nodes: *mut Handle, edges: *mut u64, count: &mut usize| unsafe {
        if has_edge_data {
            cuda!(c"cuGraphNodeGetDependencies_v2", node => Handle, nodes => *mut Handle, edges => *mut u64, count => *mut usize)
        } else {
            cuda!(c"cuGraphNodeGetDependencies", node => Handle, nodes => *mut Handle, count => *mut usize)
        }
    };
    let mut count = 0;
    ask(null_mut(), null_mut(), &mut count)?;
    let (mut nodes, mut edges) = (vec![null_mut(); count], vec![0; count]);
    if count > 0 {
        ask(nodes.as_mut_ptr(), edges.as_mut_ptr(), &mut count)?;
    }
    Ok(nodes)
}
