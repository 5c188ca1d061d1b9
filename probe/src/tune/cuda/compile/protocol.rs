//! What a compiler is asked for, and what it gives.

use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub options: Vec<String>,
    /// For nvcc, what stands before the source.
    pub prelude: String,
    /// In C++, each kernel and then the address of each variable whose symbol is wanted.
    pub addresses: Vec<String>,
    pub kernel_count: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Output<C> {
    /// A cubin, or PTX from a compiler that makes none. `None` if it did not compile.
    pub code: Option<C>,
    /// One for each of the order's addresses.
    pub symbols: Vec<String>,
    pub log: String,
    /// The files that the compiler read, if it says so here.
    pub headers: Option<Vec<PathBuf>>,
}

impl<C> Output<C> {
    pub fn failed(log: String) -> Self {
        Self { code: None, symbols: Vec::new(), log, headers: None }
    }
}
