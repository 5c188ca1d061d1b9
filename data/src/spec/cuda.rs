//! The part of a spec that is for CUDA C, and its texts with a configuration filled in.

use super::words::replace_words;
use super::{Form, Line, Parameter, Spec};
use crate::Scalar;
use crate::render::rust::expression;

/// How to compile, launch and check a kernel in CUDA C.
#[derive(Clone, Debug, Default)]
pub struct Cuda {
    /// What builds the first of the sources.
    pub compiler: Compiler,
    /// For that compiler.
    pub options: Vec<String>,
    /// The parameters that the source takes as macros, unless it takes all.
    pub macros: Option<Vec<Line>>,
    /// At least one, in the order in which they run.
    pub launches: Vec<Launch>,
    /// The name and the description of each buffer that launches share.
    pub buffers: Vec<(String, Line)>,
    /// The name and the value of each `__constant__` or `__device__` variable.
    pub globals: Vec<(String, Line)>,
    /// The files of `probe capture` that give the arguments, each as one set of sizes.
    pub captures: Vec<Line>,
    /// The name and the type of each captured buffer that the kernel writes.
    pub outputs: Vec<(String, Line)>,
    /// The name and the value of each captured scalar that follows the parameters.
    pub replacements: Vec<(String, Line)>,
    /// Whether a winner may ask more of the captured arguments than the default does.
    pub allows_stricter: bool,
    /// How far a float may be from the reference.
    pub tolerance: Option<f64>,
    /// Whether a timed launch finds in L2 what the last one left.
    pub is_warm: bool,
}

/// The key `compiler`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compiler {
    /// It takes device code alone.
    #[default]
    Nvrtc,
    /// It takes what a build does.
    Nvcc,
}

/// One launch of one kernel.
#[derive(Clone, Debug)]
pub struct Launch {
    /// Any C++ name of it, such as `ops::scale<ITEMS>`.
    pub kernel: Line,
    /// The condition under which it runs.
    pub when: Option<Line>,
    /// From one to three expressions.
    pub block: Vec<Line>,
    /// From one to three expressions.
    pub grid: Vec<Line>,
    /// Up to three expressions.
    pub cluster: Vec<Line>,
    /// An expression for the dynamic shared memory.
    pub shared_bytes: Option<Line>,
    /// One for each of the kernel's parameters.
    pub arguments: Vec<Line>,
}

impl Launch {
    /// Every text that holds expressions.
    pub fn expressions(&self) -> Vec<&Line> {
        let mut lines = Vec::new();
        for list in [&self.block, &self.grid, &self.cluster, &self.arguments] {
            lines.extend(list);
        }
        lines.extend(self.shared_bytes.as_slice());
        lines.extend(self.when.as_slice());
        lines
    }
}

impl Cuda {
    /// Whether the source gets `parameter` as a macro.
    pub fn is_macro(&self, parameter: &Parameter) -> bool {
        self.macros
            .as_ref()
            .is_none_or(|names| names.iter().any(|name| name.text == parameter.name))
    }
}

impl Spec {
    /// The part for CUDA C, if it has a `source`.
    pub fn cuda(&self) -> Option<&Cuda> {
        match &self.form {
            Form::Cuda(cuda) => Some(cuda),
            Form::Command(_) | Form::Program => None,
        }
    }

    /// The files that its key `capture` names.
    #[cfg(feature = "probe")]
    pub fn captures(&self) -> &[Line] {
        self.cuda().map_or(&[], |cuda| &cuda.captures)
    }

    /// The kernel of each launch, for the configuration with these `places`. Without the key
    /// `macros`, the preprocessor fills the parameters in.
    pub fn kernels(&self, places: &[usize]) -> Vec<String> {
        let Some(cuda) = self.cuda() else { return Vec::new() };
        let value = |word: &str| cuda.macros.as_ref().and(self.as_it_stands(word, places));
        cuda.launches.iter().map(|launch| replace_words(&launch.kernel.text, value)).collect()
    }

    pub(super) fn as_it_stands(&self, name: &str, places: &[usize]) -> Option<String> {
        let index = self.space.iter().position(|parameter| parameter.name == name)?;
        Some(match &self.space[index].values[places[index]] {
            Scalar::Text(text) => text.clone(),
            Scalar::Float(float) => format!("{float:?}"),
            other => expression(other),
        })
    }
}
