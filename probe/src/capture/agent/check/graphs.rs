//! The copies in graphs, which are read after each launch. Each signature is that of cuda.h.

use super::copies::Copy3d;
use super::rows::Rows;
use super::{is_capturing, pinned, report_unseen, wait_for};
use crate::cupti::ApiCall;
use crate::driver::{Handle, Result};
use crate::launch::Call;
use crate::link::locked;
use crate::protocol::Origin;
use std::collections::{BTreeMap, BTreeSet};
use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::Mutex;

pub const NODE_KERNEL: u32 = 0;
const NODE_COPY: u32 = 1;
const NODE_HOST: u32 = 3;
pub const NODE_GRAPH: u32 = 4;
const NODE_CONDITIONAL: u32 = 13;
/// In `CUgraphNodeParams`: where the parameters of its kind start, and where a copy's own do.
const OWN_PARAMETERS_BYTES: usize = 16;
const COPY_PARAMETERS_BYTES: usize = 32;

/// `CUDA_KERNEL_NODE_PARAMS_v1`, with which the later ones start.
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    pub parameters: *const *const u8,
    pub extra: *const [usize; 2],
}

/// A node of an executable graph, with all that is nested in it.
#[derive(Default)]
struct Node {
    handle: usize,
    results: Vec<Rows>,
    calls_the_host: bool,
    is_disabled: bool,
}

static EXECUTABLES: Mutex<BTreeMap<usize, Vec<Node>>> = Mutex::new(BTreeMap::new());

/// The graph that this call makes executable, or puts into an executable one.
pub fn graph_to_compile(api: &ApiCall) -> Option<Handle> {
    // SAFETY: these are the parameters of each call.
    unsafe {
        match api.name {
            name if is_instantiation(name) || is_update(name) => Some(api.parameter(1)),
            "cuGraphExecChildGraphNodeSetParams" => Some(api.parameter(2)),
            "cuGraphExecNodeSetParams" => {
                let parameters =
                    api.parameter::<Option<&u32>>(2).filter(|&&kind| kind == NODE_GRAPH);
                parameters
                    .map(|_| *api.parameter::<*const Handle>(2).byte_add(OWN_PARAMETERS_BYTES))
            }
            _ => None,
        }
    }
}

fn is_instantiation(name: &str) -> bool {
    name.starts_with("cuGraphInstantiate")
}

fn is_update(name: &str) -> bool {
    name.starts_with("cuGraphExecUpdate")
}

/// Of a call that has succeeded.
pub fn on_exit(api: &ApiCall) {
    // SAFETY: the call has succeeded, and not returned.
    if let Err(reason) = unsafe { follow(api) } {
        report_unseen(&format!("one of its graphs cannot be read, as {reason}"));
    }
}

/// # Safety
/// `api` must have succeeded.
unsafe fn follow(api: &ApiCall) -> Result<()> {
    // SAFETY: these are the parameters of each call. All but the first kind start with the
    // executable graph, and those for one node go on with that.
    unsafe {
        let change = |change: &dyn Fn(&mut Node)| {
            let mut executables = locked(&EXECUTABLES);
            let mut nodes = executables.get_mut(&api.parameter(0)).into_iter().flatten();
            nodes.find(|node| node.handle == api.parameter(1)).map(change);
        };
        let set_copy = |copy: &Copy3d| change(&|node| node.results = Vec::from_iter(copy.result()));
        if let Some(graph) = graph_to_compile(api) {
            let nodes = read(graph)?;
            if is_instantiation(api.name) {
                locked(&EXECUTABLES).insert(*api.parameter::<*const usize>(0), nodes);
            } else if is_update(api.name) {
                update(api.parameter(0), nodes);
            } else {
                change(&|node| node.nest(&nodes));
            }
            return Ok(());
        }
        match api.name {
            "cuGraphLaunch" => report_copies(api.parameter(0), api.stream(api.parameter(1))),
            "cuGraphExecDestroy" => drop(locked(&EXECUTABLES).remove(&api.parameter(0))),
            "cuGraphNodeSetEnabled" => {
                change(&|node| node.is_disabled = api.parameter::<u32>(2) == 0)
            }
            "cuGraphExecMemcpyNodeSetParams" => set_copy(api.parameter(2)),
            "cuGraphExecKernelNodeSetParams" | "cuGraphExecKernelNodeSetParams_v2" => {
                api.parameter::<&KernelNode>(2).look_at_arguments();
            }
            "cuGraphExecNodeSetParams" => {
                let parameters: *const u32 = api.parameter(2);
                match *parameters {
                    NODE_COPY => set_copy(&*parameters.byte_add(COPY_PARAMETERS_BYTES).cast()),
                    NODE_KERNEL => {
                        (*parameters.byte_add(OWN_PARAMETERS_BYTES).cast::<KernelNode>())
                            .look_at_arguments()
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }
    Ok(())
}

/// The program goes on naming a node by its handle in the first graph, and it stays disabled.
fn update(executable: usize, mut nodes: Vec<Node>) {
    let mut executables = locked(&EXECUTABLES);
    let old_nodes = executables.entry(executable).or_default();
    for (new, old) in nodes.iter_mut().zip(&*old_nodes) {
        (new.handle, new.is_disabled) = (old.handle, old.is_disabled);
    }
    *old_nodes = nodes;
}

fn report_copies(executable: usize, stream: Handle) {
    let mut all = Node::default();
    all.nest(locked(&EXECUTABLES).get(&executable).map_or(&[], Vec::as_slice));
    if all.results.is_empty() || is_capturing(stream) || !wait_for(stream) {
        return;
    }
    let starts: BTreeSet<u64> = all.results.iter().map(|rows| rows.start).collect();
    if all.calls_the_host && starts.len() < all.results.len() {
        report_unseen("one of its graphs copies to the same place twice, and calls the host");
    }
    // SAFETY: the driver has just written them.
    all.results.iter().for_each(|rows| unsafe { rows.report(Origin::Copy) });
}

/// Each node with its kind, in the order in which they were added.
pub fn nodes(graph: Handle) -> Result<Vec<(Handle, u32)>> {
    let mut count = 0;
    // SAFETY: the driver checks the handles, and writes at most `count` nodes.
    unsafe {
        cuda!(c"cuGraphGetNodes", graph => Handle, null_mut() => *mut Handle, &mut count => *mut usize)?;
        let mut nodes = vec![null_mut(); count];
        if count > 0 {
            cuda!(c"cuGraphGetNodes", graph => Handle, nodes.as_mut_ptr() => *mut Handle, &mut count => *mut usize)?;
        }
        let with_kind = |node| {
            let mut kind = 0;
            cuda!(c"cuGraphNodeGetType", node => Handle, &mut kind => *mut u32)
                .map(|()| (node, kind))
        };
        nodes.into_iter().map(with_kind).collect()
    }
}

pub fn child_graph(node: Handle) -> Result<Handle> {
    let mut graph = null_mut();
    // SAFETY: the driver checks the handle, and the output outlives the call.
    unsafe { cuda!(c"cuGraphChildGraphNodeGetGraph", node => Handle, &mut graph => *mut Handle) }?;
    Ok(graph)
}

fn read(graph: Handle) -> Result<Vec<Node>> {
    nodes(graph)?.into_iter().map(|(handle, kind)| Node::read(handle, kind)).collect()
}

impl Node {
    fn read(handle: Handle, kind: u32) -> Result<Self> {
        let mut node = Self { handle: handle as usize, ..Self::default() };
        match kind {
            NODE_COPY => {
                let mut copy = MaybeUninit::<Copy3d>::zeroed();
                // SAFETY: the driver checks the handle, and zeros are a valid copy.
                let copy = unsafe {
                    cuda!(c"cuGraphMemcpyNodeGetParams", handle => Handle, copy.as_mut_ptr() => *mut Copy3d)?;
                    copy.assume_init()
                };
                node.results.extend(copy.result());
            }
            NODE_KERNEL => {
                let mut kernel = MaybeUninit::<KernelNode>::zeroed();
                // SAFETY: the driver checks the handle, and the node keeps its arguments.
                unsafe {
                    match cuda!(c"cuGraphKernelNodeGetParams", handle => Handle, kernel.as_mut_ptr() => *mut KernelNode)
                    {
                        Ok(()) => kernel.assume_init().look_at_arguments(),
                        Err(_) => pinned::assume_hidden_users(),
                    }
                }
            }
            NODE_GRAPH => node.nest(&read(child_graph(handle)?)?),
            NODE_HOST => node.calls_the_host = true,
            // Its body cannot be read, but reaches the host only through pinned memory.
            NODE_CONDITIONAL => pinned::assume_hidden_users(),
            _ => {}
        }
        Ok(node)
    }

    fn nest(&mut self, nodes: &[Node]) {
        let enabled = || nodes.iter().filter(|node| !node.is_disabled);
        self.results = enabled().flat_map(|node| &node.results).copied().collect();
        self.calls_the_host = enabled().any(|node| node.calls_the_host);
    }
}

impl KernelNode {
    /// # Safety
    /// Its arguments must still be there.
    unsafe fn look_at_arguments(&self) {
        let Self { function, parameters, extra, .. } = *self;
        if function.is_null() {
            return pinned::assume_hidden_users();
        }
        let (stream, has_carve_out, has_access_policy) = (null_mut(), false, false);
        let call = Call { function, parameters, extra, stream, has_carve_out, has_access_policy };
        // SAFETY: the caller vouches for it.
        unsafe { pinned::look_at_arguments(&call) };
    }
}
