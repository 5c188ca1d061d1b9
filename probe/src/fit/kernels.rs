//! The kernels of all inputs, each with its code for every target.

use super::names::{demangle, is_demangled};
use super::target::Target;
use gpu_consts::ComputeCapability;
use std::collections::{BTreeSet, HashMap};
use std::thread;

/// These take some 20 ms to demangle, far more than a thread takes to start.
const LEAST_KERNELS_FOR_A_THREAD: usize = 1000;

/// The threads of a block, as far as the kernel itself fixes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bound {
    /// `__launch_bounds__`
    AtMost(usize),
    /// `.reqntid` in PTX
    Exactly(usize),
}

/// What a kernel's machine code needs. `None` is what the input does not tell.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Figures {
    pub registers: usize,
    /// Static, and without the driver's reserve.
    pub shared_bytes: usize,
    /// A thread's stack, with its spills.
    pub local_bytes: Option<usize>,
    /// The spill stores, as ptxas counts them.
    pub spill_bytes: Option<usize>,
    pub barriers: Option<usize>,
    pub bound: Option<Bound>,
    /// The blocks of a cluster that the kernel requires, and 1 if it leaves that to the launch.
    pub cluster_blocks: Option<usize>,
    pub tensor_memory_columns: Option<usize>,
    /// What `cuda_occupancy.h` counts for tensor memory. ptxas gives a kernel that allocates any all
    /// those of an SM.
    pub virtual_resources: Option<usize>,
    /// Only then does the lack of a `bound` or of `virtual_resources` mean that it has none.
    pub is_from_cubin: bool,
    /// The dynamic shared memory with which Triton launches it.
    pub triton_shared_bytes: Option<usize>,
    /// Compiled with `-rdc` and not yet linked, so the functions that it calls are not counted.
    pub is_unlinked: bool,
}

impl Figures {
    /// For an input that does not tell spills: they live on the stack, so without one there are none.
    pub fn with_stack(self, local_bytes: Option<usize>) -> Self {
        Self { local_bytes, spill_bytes: local_bytes.filter(|&bytes| bytes == 0), ..self }
    }

    /// For a linked kernel, whose shared memory is given with the driver's reserve.
    pub fn without_reserve(self, target: Target) -> Self {
        Self { shared_bytes: target.without_reserve(self.shared_bytes), ..self }
    }

    /// Both as one, if they can describe the same code. So a log adds its spills to a cubin.
    fn merged(self, other: Self) -> Option<Self> {
        let fill = |known: Self, more: Self| Self {
            local_bytes: known.local_bytes.or(more.local_bytes),
            spill_bytes: known.spill_bytes.or(more.spill_bytes),
            barriers: known.barriers.or(more.barriers),
            bound: known.bound.or(more.bound),
            cluster_blocks: known.cluster_blocks.or(more.cluster_blocks),
            tensor_memory_columns: known.tensor_memory_columns.or(more.tensor_memory_columns),
            virtual_resources: known.virtual_resources.or(more.virtual_resources),
            is_from_cubin: known.is_from_cubin || more.is_from_cubin,
            triton_shared_bytes: known.triton_shared_bytes.or(more.triton_shared_bytes),
            is_unlinked: known.is_unlinked || more.is_unlinked,
            ..known
        };
        Some(fill(self, other)).filter(|&both| both == fill(other, self))
    }
}

/// A kernel, compiled for one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code {
    pub target: Target,
    /// PTX has none, nor has a kernel that only a warning names.
    pub figures: Option<Figures>,
    /// The cluster that PTX requires.
    ptx_cluster_blocks: Option<usize>,
}

impl Code {
    fn machine(target: Target, figures: Option<Figures>) -> Self {
        Self { target, figures, ptx_cluster_blocks: None }
    }

    pub fn cluster_blocks(&self) -> Option<usize> {
        self.figures.and_then(|figures| figures.cluster_blocks).or(self.ptx_cluster_blocks)
    }
}

/// The figures of an input that does not name its target.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Untargeted {
    /// As ptxas gives them.
    Compiled(Figures),
    /// With the driver's reserve of shared memory, if the target has one.
    Linked(Figures),
}

impl Untargeted {
    pub fn on(self, target: Target) -> Figures {
        match self {
            Untargeted::Compiled(figures) => figures,
            Untargeted::Linked(figures) => figures.without_reserve(target),
        }
    }
}

#[derive(Default)]
pub struct Kernel {
    pub symbol: String,
    pub name: String,
    pub codes: Vec<Code>,
    untargeted: BTreeSet<Untargeted>,
    /// The most that `--warn-on-spills` gives. Its warnings name no target.
    pub warned_spill_bytes: Option<usize>,
}

impl Kernel {
    /// The code that the driver would run. There are several where one name was compiled in
    /// different ways, as Triton does for each tile.
    pub fn code_for(&self, device: ComputeCapability) -> Vec<Code> {
        let Some(target) = self.target_for(device) else { return Vec::new() };
        let mut chosen: Vec<Code> =
            self.codes.iter().copied().filter(|code| code.target == target).collect();
        if target.is_ptx {
            return chosen;
        }
        for figures in &self.untargeted {
            join(&mut chosen, target, figures.on(target));
        }
        if chosen.is_empty() {
            chosen.push(Code::machine(target, None));
        }
        let is_linked = |code: &Code| code.figures.is_some_and(|figures| !figures.is_unlinked);
        if chosen.iter().any(is_linked) {
            chosen.retain(is_linked);
        }
        // A log does not tell clusters, but the PTX of its target does.
        let ptx = self.codes.iter().find(|code| code.target == target.as_ptx());
        for code in &mut chosen {
            code.ptx_cluster_blocks = ptx.and_then(Code::cluster_blocks);
            if let Some(figures) = &mut code.figures {
                figures.spill_bytes = figures.spill_bytes.or(self.warned_spill_bytes);
            }
        }
        chosen
    }

    /// Whether there is machine code, and no input says what for.
    pub fn lacks_target(&self) -> bool {
        let has_machine_code = !self.untargeted.is_empty() || self.warned_spill_bytes.is_some();
        has_machine_code && self.codes.iter().all(|code| code.target.is_ptx)
    }

    fn target_for(&self, device: ComputeCapability) -> Option<Target> {
        if self.lacks_target() {
            return Some(Target::of(device));
        }
        let targets = self.codes.iter().map(|code| code.target);
        targets.filter(|target| target.runs_on(device)).max_by_key(|target| target.preference())
    }

    /// Takes over `other` if that is this kernel, from an input that went through a demangler.
    fn absorb(&mut self, other: &mut Kernel) -> bool {
        if self.name != other.name || !is_demangled(&other.symbol) {
            return false;
        }
        for code in other.codes.drain(..) {
            match code.figures {
                Some(figures) => join(&mut self.codes, code.target, figures),
                None => self.codes.push(code),
            }
        }
        self.untargeted.append(&mut other.untargeted);
        self.warned_spill_bytes = self.warned_spill_bytes.max(other.warned_spill_bytes);
        true
    }
}

/// Adds `figures` to the code that they can describe, or else as another variant.
fn join(codes: &mut Vec<Code>, target: Target, figures: Figures) {
    for known in codes.iter_mut().filter(|code| code.target == target) {
        if let Some(both) = known.figures.and_then(|known| known.merged(figures)) {
            known.figures = Some(both);
            return;
        }
    }
    codes.push(Code::machine(target, Some(figures)));
}

/// What an input says beside its figures.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Warning {
    pub text: String,
    /// The kernel or device function that it names.
    pub symbol: Option<String>,
}

#[derive(Default)]
pub struct Kernels {
    by_symbol: HashMap<String, Kernel>,
    pub warnings: BTreeSet<Warning>,
    /// Counts repeats and warnings too.
    pub entries_read: usize,
}

impl Kernels {
    pub fn add(&mut self, symbol: &str, target: Target, figures: Figures) {
        join(&mut self.kernel(symbol).codes, target, figures);
    }

    pub fn add_untargeted(&mut self, symbol: &str, figures: Untargeted) {
        self.kernel(symbol).untargeted.insert(figures);
    }

    pub fn add_ptx(&mut self, symbol: &str, target: Target, cluster_blocks: Option<usize>) {
        let code =
            Code { target: target.as_ptx(), figures: None, ptx_cluster_blocks: cluster_blocks };
        let codes = &mut self.kernel(symbol).codes;
        // A listing tells less of the same PTX.
        let is_same = |known: &&mut Code| {
            let sizes = known.ptx_cluster_blocks.zip(cluster_blocks);
            known.target == code.target && sizes.is_none_or(|(known, new)| known == new)
        };
        match codes.iter_mut().find(is_same) {
            Some(known) => known.ptx_cluster_blocks = known.ptx_cluster_blocks.or(cluster_blocks),
            None => codes.push(code),
        }
    }

    pub fn add_warned_spills(&mut self, symbol: &str, spill_bytes: usize) {
        let most = &mut self.kernel(symbol).warned_spill_bytes;
        *most = Some(spill_bytes).max(*most);
    }

    pub fn warn(&mut self, text: &str, symbol: Option<&str>) {
        self.entries_read += 1;
        self.warnings.insert(Warning { text: text.to_owned(), symbol: symbol.map(str::to_owned) });
    }

    fn kernel(&mut self, symbol: &str) -> &mut Kernel {
        self.entries_read += 1;
        self.by_symbol.entry(symbol.to_owned()).or_default()
    }

    /// Demangled, and in an order that does not depend on that of the inputs.
    pub fn into_sorted(self) -> Vec<Kernel> {
        let with_symbol = |(symbol, kernel): (String, Kernel)| Kernel { symbol, ..kernel };
        let mut kernels: Vec<Kernel> = self.by_symbol.into_iter().map(with_symbol).collect();
        name_all(&mut kernels);
        let spelling = |kernel: &Kernel| is_demangled(&kernel.symbol);
        kernels.sort_by(|a, b| {
            let by_spelling = || (spelling(a), &a.symbol).cmp(&(spelling(b), &b.symbol));
            a.name.cmp(&b.name).then_with(by_spelling)
        });
        kernels.dedup_by(|later, earlier| earlier.absorb(later));
        for kernel in &mut kernels {
            kernel.codes.sort_by(|a, b| {
                let by_needs =
                    || (&a.figures, a.cluster_blocks()).cmp(&(&b.figures, b.cluster_blocks()));
                a.target.preference().cmp(&b.target.preference()).then_with(by_needs)
            });
        }
        kernels
    }
}

/// On all cores, since for a library this is half of the work.
fn name_all(kernels: &mut [Kernel]) {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let share = kernels.len().div_ceil(cores).max(LEAST_KERNELS_FOR_A_THREAD);
    let name = |part: &mut [Kernel]| {
        part.iter_mut().for_each(|kernel| kernel.name = demangle(&kernel.symbol));
    };
    let (own, others) = kernels.split_at_mut(share.min(kernels.len()));
    thread::scope(|scope| {
        for part in others.chunks_mut(share) {
            scope.spawn(move || name(part));
        }
        name(own);
    });
}
