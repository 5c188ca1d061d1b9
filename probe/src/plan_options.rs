//! The macro's arguments as options, with the same defaults.

use crate::output;
use anyhow::{Context, Result, bail, ensure};
use clap::builder::{PossibleValue, TypedValueParser};
use clap::{Arg, Args, Command};
use gpu_consts::tile::{Cause, Kernel, Loads, Request};
use gpu_consts::{Element, Math, Profile, Shared};
use gpu_consts_core::internal::{Kind, is_compute_bound_stencil};
use gpu_consts_data::{
    Assembly, AssemblyError, NO_KERNEL, ProfileFile, decode, did_you_mean, full_shape,
    kernel_names, kind_named,
};
use std::ffi::OsStr;
use std::path::PathBuf;

pub fn kernel_help() -> String {
    format!("What the tile is for: {}", kernel_names().join(", "))
}

#[derive(Args)]
#[command(next_help_heading = "Budget")]
pub struct BudgetOptions {
    /// Which shared-memory limit may be used
    #[arg(long, default_value = "static", value_parser = one_of(Shared::ALL, Shared::name))]
    pub shared: Shared,
    /// Blocks that must be resident together on an SM
    #[arg(long, default_value_t = 1, value_name = "N")]
    pub blocks_per_sm: usize,
}

#[derive(Args)]
#[command(next_help_heading = "Tile")]
pub struct PlanOptions {
    /// What the kernel keeps in shared memory beside its tile
    #[arg(long, default_value_t = 0, value_name = "BYTES")]
    extra_shared_bytes: usize,
    /// The type of the data
    #[arg(long, default_value = "f32", value_parser = one_of(Element::ALL, Element::name))]
    element: Element,
    /// The arithmetic units [default: tensor for 16 bits or fewer where the GPU has it, else simt]
    #[arg(long, value_parser = one_of(Math::ALL, Math::name))]
    math: Option<Math>,
    /// The problem's size: MxNxK for gemm, heads x sequence x head size for attention, MxN for transpose and stencil, N for stream. The M of gemm can be a range, as in 1..=16384x4096x4096 [default: 4096 each way]
    #[arg(long, value_name = "MxNxK")]
    shape: Option<String>,
    /// The operands come from DRAM, as a model's weights do
    #[arg(long)]
    cold: bool,
    /// How a gemm on tensor cores copies its operands
    #[arg(long, default_value = "threads", value_parser = one_of(Loads::ALL, Loads::name))]
    loads: Loads,
    /// A gemm can split k into up to this many parts [default: no split]
    #[arg(long, value_name = "N")]
    splits: Option<usize>,
    /// For attention: batch x heads [default: 32]
    #[arg(long, value_name = "H", conflicts_with = "shape")]
    heads: Option<usize>,
    /// For attention: the sequence length [default: 4096]
    #[arg(long, value_name = "S", conflicts_with = "shape")]
    seq: Option<usize>,
    /// For attention: elements of one head
    #[arg(long, value_name = "D")]
    head_dim: Option<usize>,
    /// For attention: it has a causal mask
    #[arg(long)]
    causal: bool,
    /// For stencil: neighbours on each side
    #[arg(long, value_name = "R")]
    radius: Option<usize>,
    #[command(flatten)]
    budget: BudgetOptions,
}

pub fn one_of<T: Copy + Send + Sync>(
    all: &'static [T],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    OneOf { all, name }
}

/// Lists the choices as clap's own parser does, and suggests as the macro does. Clap would offer
/// `i64` for `i4`.
#[derive(Clone)]
struct OneOf<T: 'static> {
    all: &'static [T],
    name: fn(T) -> &'static str,
}

impl<T: Copy + Send + Sync> TypedValueParser for OneOf<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &Command,
        argument: Option<&Arg>,
        typed: &OsStr,
    ) -> Result<T, clap::Error> {
        let Self { all, name } = *self;
        let find = move |typed: &str| {
            let names: Vec<&str> = all.iter().map(|&value| name(value)).collect();
            let found = all.iter().copied().find(|&value| name(value) == typed);
            found.ok_or(format!("use one of {}{}", names.join(", "), did_you_mean(typed, &names)))
        };
        find.parse_ref(command, argument, typed)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new(self.all.iter().map(|&value| PossibleValue::new((self.name)(value)))))
    }
}

/// The numbers of `128x64x32`.
pub fn dimensions(text: &str) -> Result<Vec<usize>> {
    let numbers: Result<Vec<usize>, _> =
        text.split(['x', 'X', '×']).map(|part| part.trim().parse()).collect();
    numbers.ok().with_context(|| {
        format!("{text:?} is no size; write whole numbers below 2^31, as in 4096x4096x1024")
    })
}

/// The `1` of `1..=16384x4096x4096` if there is a range, and the rest.
fn range_start(shape: &str) -> Result<(Option<usize>, &str)> {
    let Some((start, rest)) = shape.split_once("..") else { return Ok((None, shape)) };
    let range = start.trim().parse().ok().zip(rest.strip_prefix('='));
    let (least_rows, sizes) = range.with_context(|| {
        format!("{shape:?} is no shape; only the rows can be a range, with both ends, as in 1..=16384x4096x4096")
    })?;
    Ok((Some(least_rows), sizes))
}

/// Warns if the tile for `request` comes from a model that does not hold for it.
pub fn warn_beyond_the_model(profiles: &[Profile], request: &Request) {
    if let Some(profile) =
        profiles.iter().find(|profile| is_compute_bound_stencil(profile, request))
    {
        output::warn(&format!(
            "with this radius a stencil is compute-bound on `{}`, and tiles are ranked by their traffic in DRAM; time your kernel with `probe tune`",
            profile.name()
        ));
    }
}

/// [`Assembly::new`], with fixes in the words of the command line.
pub fn assemble(files: &[ProfileFile], request: &Request, specs: &[PathBuf]) -> Result<Assembly> {
    match Assembly::new(files, request, specs, decode) {
        Err(AssemblyError::Plan(error)) if error.cause == Cause::NoFit && request.wants_tile() => {
            bail!("{error}; `--kernel {NO_KERNEL}` gives the budget alone")
        }
        Err(AssemblyError::TunedTile) => {
            bail!("--tuned takes the place of a tile; remove --kernel")
        }
        Err(AssemblyError::TunedFleet) => bail!(
            "each GPU has its own winner, so --tuned takes no --also; emit each profile, and choose with `select!`"
        ),
        outcome => Ok(outcome?),
    }
}

impl PlanOptions {
    /// `kernel` is a name, or the macro's form such as `stencil(radius = 2)`.
    pub fn request(&self, kernel: &str) -> Result<Request> {
        let text = kernel.replace(' ', "");
        let (name, inner) =
            text.strip_suffix(')').and_then(|call| call.split_once('(')).unwrap_or((&text, ""));
        let kind = kind_named(name);
        ensure!(
            kind.is_some() || text == NO_KERNEL,
            "there is no kernel {text:?}; use one of {}",
            kernel_names().join(", ")
        );
        let has_attention_options = self.heads.or(self.seq).or(self.head_dim).is_some();
        ensure!(
            name == "attention" || !has_attention_options,
            "--heads, --seq and --head-dim are for attention, not {name}"
        );
        ensure!(name == "stencil" || self.radius.is_none(), "--radius is for stencil, not {name}");

        let mut request = Request::without_tile();
        if let Some(kind) = kind {
            let kernel = self.kernel(kind, inner)?;
            let [m, n, k] = kernel.default_shape();
            request = Request::new(kernel).shape(self.heads.unwrap_or(m), self.seq.unwrap_or(n), k);
        }
        if let Some(shape) = &self.shape {
            let (least_rows, sizes) = range_start(shape)?;
            let [m, n, k] = full_shape(kind, &dimensions(sizes)?).map_err(anyhow::Error::msg)?;
            request = request.shape(m, n, k);
            request = least_rows.map_or(request, |rows| request.least_rows(rows));
        }
        let request = request
            .element(self.element)
            .cold(self.cold)
            .causal(self.causal)
            .loads(self.loads)
            .shared(self.budget.shared)
            .blocks_per_sm(self.budget.blocks_per_sm)
            .extra_shared_bytes(self.extra_shared_bytes);
        let request = self.splits.map_or(request, |splits| request.splits(splits));
        Ok(self.math.map_or(request, |math| request.math(math)))
    }

    /// `inner` is what stood in brackets after the kernel's name.
    fn kernel(&self, kind: &Kind, inner: &str) -> Result<Kernel> {
        let name = kind.name;
        let Some(parameter) = &kind.parameter else {
            ensure!(inner.is_empty(), "{name} takes no arguments");
            return Ok((kind.new)(0));
        };
        let flag = format!("--{}", parameter.key.replace('_', "-"));
        let written =
            inner.strip_prefix(parameter.key).and_then(|rest| rest.strip_prefix('=')?.parse().ok());
        let value = self.head_dim.or(self.radius).or(written);
        let value = value.with_context(|| format!("{name} needs {flag} N"))?;
        ensure!(
            inner.is_empty() || written == Some(value),
            "`{name}({inner})` contradicts {flag} {value}; remove one"
        );
        Ok((kind.new)(value))
    }
}
