//! Runs the planners' models under trial coefficients, for benchmarks/fit.py.
//!
//! Standard input has a line for each case, an empty line, and then lines of coefficients. Each of
//! those is answered with the cycles of every candidate of every case, as little-endian `f64`.
//! A case is `PROFILE KERNEL ELEMENT MATH warm|cold plain|causal LOADS MOST_SPLITS M N K`, then
//! `M N K STAGES WARPS SPLITS` for each candidate, in Triton's terms on tensor cores.

use gpu_consts_core::internal::Trials;
use gpu_consts_core::tile::{Candidate, Kernel, Loads, Request};
use gpu_consts_core::{Element, Math, Profile, Shared};
use gpu_consts_data::{Lookup, builtin, decode};
use std::error::Error;
use std::io::{BufWriter, Write, stdin, stdout};

/// More than any sweep has.
const MOST_CANDIDATES: usize = 1024;
const WARP_THREADS: usize = 32;

type Fallible<T> = Result<T, Box<dyn Error>>;

struct Case {
    profile: Profile,
    request: Request,
    candidates: Vec<Candidate>,
}

fn main() -> Fallible<()> {
    let mut lines = stdin().lines().map_while(Result::ok);
    let case_lines = lines.by_ref().take_while(|line| !line.is_empty());
    let cases: Vec<_> = case_lines.map(|line| case(&line)).collect::<Fallible<_>>()?;
    let all_trials: Vec<Trials<'_, MOST_CANDIDATES>> = cases
        .iter()
        .map(|case| Ok(Trials::new(&case.profile, &case.request, &case.candidates)?))
        .collect::<Fallible<_>>()?;
    let mut output = BufWriter::with_capacity(1 << 20, stdout().lock());
    for line in lines {
        let values: Vec<f64> = line.split(' ').map(str::parse).collect::<Result<_, _>>()?;
        for trials in &all_trials {
            let estimates = trials.cycles(&values).ok_or("give one value for each coefficient")?;
            for cycles in estimates {
                output.write_all(&cycles.to_le_bytes())?;
            }
        }
        output.flush()?;
    }
    Ok(())
}

fn case(line: &str) -> Fallible<Case> {
    let words: Vec<&str> = line.split(' ').collect();
    let [profile, kernel, element, math, warmth, mask, loads, numbers @ ..] = &words[..] else {
        return Err(format!("{line:?} is no case").into());
    };
    let numbers: Vec<usize> = numbers.iter().map(|word| word.parse()).collect::<Result<_, _>>()?;
    let (&[most_splits, m, n, k], tiles) =
        numbers.split_first_chunk().ok_or("a case needs a shape")?;
    let math = named(Math::ALL, Math::name, math)?;
    let kernel = named(&[Kernel::Gemm, Kernel::Attention { head_dim: k }], Kernel::name, kernel)?;
    let request = Request::new(kernel)
        .shape(m, n, k)
        .shared(Shared::OptIn)
        .element(named(Element::ALL, Element::name, element)?)
        .math(math)
        .cold(*warmth == "cold")
        .causal(*mask == "causal")
        .loads(named(Loads::ALL, Loads::name, loads)?);
    let request = if most_splits > 1 { request.splits(most_splits) } else { request };
    let candidate = |&[m, n, k, stages, warps, splits]: &[usize; 6]| match math {
        Math::Tensor => Candidate::triton(m, n, k, stages, warps).with_splits(splits),
        _ => Candidate::new(m, n, k, stages, warps * WARP_THREADS),
    };
    let is_path = builtin::looks_like_path(profile);
    let lookup =
        if is_path { Lookup::File(profile.into()) } else { Lookup::Builtin((*profile).to_owned()) };
    Ok(Case {
        profile: lookup.load(decode)?.profile(),
        request,
        candidates: tiles.as_chunks().0.iter().map(candidate).collect(),
    })
}

fn named<T: Copy>(all: &[T], name_of: fn(T) -> &'static str, name: &str) -> Fallible<T> {
    let found = all.iter().copied().find(|&value| name_of(value) == name);
    Ok(found.ok_or(format!("{name:?} is unknown"))?)
}
