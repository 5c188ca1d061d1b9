//! One graph: a kernel and then a copy. The agent reads it, and adds its poison.

use crate::activity::Kernel;
use crate::gpu::{gpu, later};
use crate::{cupti, launch};
use std::sync::Mutex;

const GRAPH: u64 = 0x60;
const EXECUTABLE: u64 = 0xE0;
const KERNEL_NODE: u64 = 1;
const COPY_NODE: u64 = 2;
const POISON_NODE: u64 = 3;
const NOT_SUPPORTED: i32 = 801;

/// `CUDA_MEMCPY3D`, as words.
pub type Copy3d = [u64; 25];

struct Graph {
    copy: Copy3d,
    poison: Option<u32>,
    poison_comes_first: bool,
}

static BUILT: Mutex<Graph> =
    Mutex::new(Graph { copy: [0; 25], poison: None, poison_comes_first: false });

pub struct Executable {
    poison: Option<u32>,
}

/// Between two addresses of which only the driver knows where they are.
pub fn flat_copy(to: u64, from: u64, bytes: u64) -> Copy3d {
    const UNIFIED: u64 = 4;
    let mut copy = [0; 25];
    (copy[4], copy[6], copy[15], copy[17]) = (UNIFIED, from, UNIFIED, to);
    copy[22..].copy_from_slice(&[bytes, 1, 1]);
    copy
}

impl Executable {
    pub fn new(copy: Copy3d) -> Self {
        BUILT.lock().unwrap().copy = copy;
        let (handle, mut poison) = (EXECUTABLE, None);
        cupti::call("cuGraphInstantiateWithFlags", &[&raw const handle as u64, GRAPH, 0], || {
            let graph = BUILT.lock().unwrap();
            poison = graph.poison.filter(|_| graph.poison_comes_first);
        });
        assert_eq!(BUILT.lock().unwrap().poison, None, "the program's graph was changed");
        Self { poison }
    }

    pub fn set_copy(&self, copy: Copy3d) {
        cupti::call(
            "cuGraphExecMemcpyNodeSetParams",
            &[EXECUTABLE, COPY_NODE, copy.as_ptr() as u64],
            || {},
        );
    }

    pub fn disable_copy(&self) {
        cupti::call("cuGraphNodeSetEnabled", &[EXECUTABLE, COPY_NODE, 0], || {});
    }

    /// `copy` gets what the kernel found in shared memory, once somebody waits.
    pub fn launch(&self, kernel: Kernel, copy: impl FnOnce(u32) + Send + 'static) {
        cupti::call("cuGraphLaunch", &[EXECUTABLE, 0], || {
            if let Some(word) = self.poison {
                launch::run_poison(word);
            }
            launch::run(kernel);
            let found = gpu().found_shared_word;
            later(move || copy(found));
        });
    }
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphGetNodes(_: u64, nodes: Option<&mut [u64; 2]>, count: &mut usize) -> i32 {
    if let Some(nodes) = nodes {
        *nodes = [KERNEL_NODE, COPY_NODE];
    }
    *count = 2;
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphNodeGetType(node: u64, kind: &mut u32) -> i32 {
    *kind = u32::from(node == COPY_NODE);
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphMemcpyNodeGetParams(_: u64, copy: &mut Copy3d) -> i32 {
    *copy = BUILT.lock().unwrap().copy;
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphKernelNodeGetParams(_: u64, _: usize) -> i32 {
    NOT_SUPPORTED
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphNodeGetDependencies(_: u64, _: usize, count: &mut usize) -> i32 {
    *count = 0;
    0
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cuGraphAddKernelNode(
    node: &mut u64,
    _: u64,
    _: usize,
    _: usize,
    kernel: &[u64; 7],
) -> i32 {
    // SAFETY: that word of `CUDA_KERNEL_NODE_PARAMS` leads to the arguments, of which the poison is the first.
    BUILT.lock().unwrap().poison = Some(unsafe { **(kernel[5] as *const *const u32) });
    *node = POISON_NODE;
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphAddDependencies(_: u64, from: &u64, to: &u64, _: usize) -> i32 {
    BUILT.lock().unwrap().poison_comes_first = (*from, *to) == (POISON_NODE, KERNEL_NODE);
    0
}

#[unsafe(no_mangle)]
extern "C" fn cuGraphDestroyNode(_: u64) -> i32 {
    BUILT.lock().unwrap().poison = None;
    0
}
