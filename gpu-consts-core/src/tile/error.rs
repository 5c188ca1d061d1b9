//! Why there is no tile.

use crate::text::Message;
use core::fmt;

/// What a [`TileError`] is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// The kernel's own argument, such as its radius.
    Kernel,
    /// The problem's size.
    Shape,
    /// The number of resident blocks.
    BlocksPerSm,
    /// Tensor cores that the GPU lacks.
    Math,
    /// A candidate whose numbers make no tile of this kernel.
    Candidate,
    /// The arguments are sound, but the tile does not fit the GPU.
    NoFit,
    /// A type of data that the GPU lacks.
    Element,
    /// Tensor descriptors that the GPU or the kernel lacks.
    Loads,
    /// A causal mask on another kernel than attention.
    Causal,
    /// The number of parts of k, or a split of another kernel than a matrix product.
    Splits,
}

/// Why there is no tile, and what to change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TileError {
    cause: Cause,
    message: Message,
}

impl TileError {
    pub(super) const fn new(cause: Cause, message: Message) -> Self {
        Self { cause, message }
    }

    /// Which argument is at fault.
    pub const fn cause(&self) -> Cause {
        self.cause
    }

    /// The explanation, which a `const` can pass to `panic!("{}", ..)`.
    pub const fn message(&self) -> &str {
        self.message.as_str()
    }
}

impl fmt::Display for TileError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.message())
    }
}

impl core::error::Error for TileError {}
