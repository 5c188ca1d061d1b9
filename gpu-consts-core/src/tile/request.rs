//! What a tile is wanted for.

use super::gemm::split::workspace_bytes;
use super::kernel::{DEFAULT_DIMENSION, Problem, planner};
use super::layout::REGISTER_BYTES;
use super::{Cause, Kernel, Tile, TileError};
use crate::element::multiply_adds_per_cycle;
use crate::math::{max, or};
use crate::text::message;
use crate::{Element, Field, Launch, Math, Profile, Shared};

/// A kernel indexes a dimension with an `int`.
pub(super) const MAX_DIMENSION: usize = i32::MAX as usize;
/// More elements than any GPU holds in one array.
const MAX_ELEMENTS: u128 = 1 << 40;
/// TMA takes only rows whose length in bytes is a multiple of this (`cuTensorMapEncodeTiled`).
const TMA_ROW_UNIT_BYTES: usize = 16;
/// The parts of k are a grid's second dimension, which has at most this many blocks.
const MAX_SPLITS: usize = 65535;

/// How a kernel copies its operands into shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Loads {
    /// Each thread copies its part, as Triton's `tl.load` does.
    Threads,
    /// Whole tiles go through tensor descriptors, and so does the result.
    Tma,
}

impl Loads {
    /// Every choice.
    pub const ALL: &[Loads] = &[Loads::Threads, Loads::Tma];

    /// Its spelling in the macro and on the command line.
    pub const fn name(self) -> &'static str {
        match self {
            Loads::Threads => "threads",
            Loads::Tma => "tma",
        }
    }
}

/// The arguments of a planner, with the macro's defaults.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// `None` asks for the budget alone.
    kernel: Option<Kernel>,
    pub(super) shared: Shared,
    pub(super) blocks_per_sm: usize,
    pub(super) extra_shared_bytes: usize,
    pub(super) element: Element,
    math: Option<Math>,
    pub(super) shape: [usize; 3],
    /// With a range of rows, its start. It ends at the shape's rows.
    pub(super) least_rows: Option<usize>,
    pub(super) is_cold: bool,
    pub(super) is_causal: bool,
    pub(super) loads: Loads,
    pub(super) most_splits: Option<usize>,
}

impl Request {
    /// `f32`, the static limit, one block on an SM, and [`Kernel::default_shape`].
    pub const fn new(kernel: Kernel) -> Self {
        Self { kernel: Some(kernel), shape: kernel.default_shape(), ..Self::without_tile() }
    }

    /// The macro's `kernel = none`: a budget of shared memory, and no tile.
    pub const fn without_tile() -> Self {
        Self {
            kernel: None,
            shared: Shared::Static,
            blocks_per_sm: 1,
            extra_shared_bytes: 0,
            element: Element::F32,
            math: None,
            shape: [DEFAULT_DIMENSION; 3],
            least_rows: None,
            is_cold: false,
            is_causal: false,
            loads: Loads::Threads,
            most_splits: None,
        }
    }

    /// Which shared-memory limit the tile may use.
    #[must_use]
    pub const fn shared(self, shared: Shared) -> Self {
        Self { shared, ..self }
    }

    /// Blocks that must be resident together on an SM.
    #[must_use]
    pub const fn blocks_per_sm(self, blocks_per_sm: usize) -> Self {
        Self { blocks_per_sm, ..self }
    }

    /// What the kernel keeps in shared memory beside its tile.
    #[must_use]
    pub const fn extra_shared_bytes(self, extra_shared_bytes: usize) -> Self {
        Self { extra_shared_bytes, ..self }
    }

    /// The type of the data.
    #[must_use]
    pub const fn element(self, element: Element) -> Self {
        Self { element, ..self }
    }

    /// Plain arithmetic or tensor cores, in place of [`Math::default_for`].
    #[must_use]
    pub const fn math(self, math: Math) -> Self {
        Self { math: Some(math), ..self }
    }

    /// The problem's size; each [`Kernel`] says what the three numbers mean.
    #[must_use]
    pub const fn shape(self, m: usize, n: usize, k: usize) -> Self {
        Self { shape: [m, n, k], ..self }
    }

    /// A matrix product's rows are known only at run time, and are from `least_rows` to those of
    /// the shape. The constants then include `TILES`; [`plan`](super::plan) is for the most rows.
    #[must_use]
    pub const fn least_rows(self, least_rows: usize) -> Self {
        Self { least_rows: Some(least_rows), ..self }
    }

    /// Whether the operands come from DRAM, as a model's weights do. If not, they stay in L2 from
    /// one launch to the next as far as they fit.
    #[must_use]
    pub const fn cold(self, is_cold: bool) -> Self {
        Self { is_cold, ..self }
    }

    /// Whether attention has a causal mask, with which a query meets no later key.
    #[must_use]
    pub const fn causal(self, is_causal: bool) -> Self {
        Self { is_causal, ..self }
    }

    /// How a matrix product on tensor cores copies its operands.
    #[must_use]
    pub const fn loads(self, loads: Loads) -> Self {
        Self { loads, ..self }
    }

    /// A matrix product can split k into up to this many parts, each with a block of its own.
    /// [`Tile::splits`] says how many to use.
    #[must_use]
    pub const fn splits(self, most_splits: usize) -> Self {
        Self { most_splits: Some(most_splits), ..self }
    }

    /// The shared memory that each block may use, for its tile and its extra bytes together.
    pub const fn shared_budget_bytes(&self, profile: &Profile) -> usize {
        crate::shared_budget_bytes(profile, self.shared, self.blocks_per_sm)
    }

    /// [`balance_ops_per_byte`](crate::balance_ops_per_byte) for this element, on the units that the
    /// tile is planned for.
    pub const fn balance_ops_per_byte(&self, profile: &Profile) -> Option<usize> {
        crate::balance_ops_per_byte(profile, self.element, self.math_on(profile))
    }

    /// For the other crates of gpu-consts.
    #[doc(hidden)]
    pub const fn has_row_range(&self) -> bool {
        self.least_rows.is_some()
    }

    /// For the other crates of gpu-consts.
    #[doc(hidden)]
    pub const fn has_splits(&self) -> bool {
        self.most_splits.is_some()
    }

    /// For the other crates of gpu-consts. `rows` take the place of the shape's.
    #[doc(hidden)]
    pub const fn workspace_bytes(&self, tile: &Tile, rows: Option<usize>) -> u64 {
        let [m, n, k] = self.shape;
        workspace_bytes([or(rows, m), n, k], tile.splits, self.sum_bytes())
    }

    /// For the other crates of gpu-consts.
    #[doc(hidden)]
    pub const fn wants_tile(&self) -> bool {
        self.kernel.is_some()
    }

    /// For the other crates of gpu-consts.
    #[doc(hidden)]
    pub const fn launch_of(&self, tile: &Tile) -> Launch {
        Launch::new(tile.threads)
            .registers(tile.registers)
            .shared_bytes(tile.shared_bytes.saturating_add(self.extra_shared_bytes))
            .shared(self.shared)
            .blocks_per_sm(self.blocks_per_sm)
    }

    /// For the other crates of gpu-consts.
    #[doc(hidden)]
    pub const fn math_on(&self, profile: &Profile) -> Math {
        match self.kernel {
            Some(kernel) if !kernel.kind().uses_tensor_cores => Math::Simt,
            _ => or(self.math, Math::default_for(profile, self.element)),
        }
    }

    /// Sums have at least 32 bits.
    pub(super) const fn sum_bytes(&self) -> usize {
        max(self.element.bytes(), REGISTER_BYTES)
    }

    /// What a planner gets. After this, no product of the arguments overflows.
    pub(super) const fn problem(&self) -> Result<Problem, TileError> {
        let Some(kernel) = self.kernel else {
            let message = message!("the kernel `none` has no tile; name a kernel");
            return Err(TileError::new(Cause::Kernel, message));
        };
        let problem = Problem { kernel, parameter: kernel.parameter(), shape: self.shape };
        let [m, n, k] = self.shape;
        let (cause, message) = match &kernel.kind().parameter {
            Some(parameter) if problem.parameter == 0 || problem.parameter > parameter.highest => (
                Cause::Kernel,
                message!((parameter.key), " must be from 1 to ", [parameter.highest]),
            ),
            Some(parameter) if parameter.ends_shape && problem.parameter != k => {
                let (name, sizes) = (kernel.name(), kernel.kind().sizes_text);
                let fix = message!("), so it must end in ", [problem.parameter]);
                (Cause::Shape, message!(name, "'s shape is (", sizes, (fix.as_str())))
            }
            _ if !(is_dimension(m) && is_dimension(n) && is_dimension(k)) => {
                (Cause::Shape, message!("each dimension must be from 1 to ", [MAX_DIMENSION]))
            }
            _ if self.has_row_range() && !matches!(kernel, Kernel::Gemm) => {
                (Cause::Shape, message!("a range of rows is for gemm alone; give the usual size"))
            }
            _ if matches!(self.least_rows, Some(least) if least == 0 || least > m) => {
                (Cause::Shape, message!("a range of rows must start from 1 to its end, ", [m]))
            }
            _ if planner!(kernel, largest_array_elements(self.shape)) > MAX_ELEMENTS => (
                Cause::Shape,
                message!(
                    "the shape has an array of over 2^40 elements; give the size of one launch"
                ),
            ),
            _ => return Ok(problem),
        };
        Err(TileError::new(cause, message))
    }

    /// Refuses an option that `profile` or the kernel lacks.
    pub(super) const fn check_against(&self, profile: &Profile) -> Result<(), TileError> {
        let most_blocks = profile.limit(Field::MaxBlocksPerSm);
        let lacks_tensor = multiply_adds_per_cycle(profile, self.element, Math::Tensor).is_none();
        let lacks_f64 = matches!(profile.architecture(), Some(row) if !row.has_f64);
        let (cause, message) = if self.blocks_per_sm == 0 || self.blocks_per_sm > most_blocks {
            let message =
                message!("blocks per SM must be from 1 to ", [most_blocks], " on this GPU");
            (Cause::BlocksPerSm, message)
        } else if self.is_causal && !matches!(self.kernel, Some(Kernel::Attention { .. })) {
            (
                Cause::Causal,
                message!("causal is for attention alone; remove it, or name that kernel"),
            )
        } else if self.has_splits() && !matches!(self.kernel, Some(Kernel::Gemm)) {
            (Cause::Splits, message!("splits is for gemm alone; remove it, or name that kernel"))
        } else if !matches!(self.most_splits, None | Some(1..=MAX_SPLITS)) {
            (Cause::Splits, message!("splits must be from 1 to ", [MAX_SPLITS], "; 16 is usual"))
        } else if lacks_f64 && matches!(self.element, Element::F64) {
            (Cause::Element, message!("this GPU has no f64, which came with 1.3; use f32"))
        } else if lacks_tensor && matches!(self.math, Some(Math::Tensor)) {
            let (element, fix) = (self.element.name(), "; use math \"simt\"");
            (Cause::Math, message!("this GPU has no known tensor cores for ", element, fix))
        } else if matches!(self.loads, Loads::Tma)
            && let Some(obstacle) = self.obstacle_to_tma(profile)
        {
            (Cause::Loads, message!(obstacle, ", or use loads \"threads\""))
        } else {
            return Ok(());
        };
        Err(TileError::new(cause, message))
    }

    const fn obstacle_to_tma(&self, profile: &Profile) -> Option<&'static str> {
        let row_unit = TMA_ROW_UNIT_BYTES / self.element.bytes();
        if matches!(profile.architecture(), Some(row) if !row.has_tma) {
            Some("this GPU has no TMA; choose one from 9.0 on")
        } else if !matches!(self.kernel, Some(Kernel::Gemm)) {
            Some("TMA is planned for gemm alone; give your kernel to `probe tune`")
        } else if matches!(self.math_on(profile), Math::Simt) {
            Some("TMA is planned for tensor cores alone; ask for math \"tensor\"")
        } else if !self.shape[2].is_multiple_of(row_unit) {
            Some("TMA needs rows of a multiple of 16 bytes; pad k")
        } else {
            None
        }
    }
}

const fn is_dimension(size: usize) -> bool {
    size >= 1 && size <= MAX_DIMENSION
}
