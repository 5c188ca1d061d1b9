//! Whether a kernel launches on a profile as the user demands.

use super::cluster;
use super::demands::{Clusters, Demands};
use super::gain::next_block;
use super::kernels::{Code, Figures, Kernel};
use super::residency::{
    Residency, TENSOR_MEMORY, broken_bound, launch, residency, sm_tensor_memory_columns,
};
use super::target::Target;
use gpu_consts::{ComputeCapability, Profile, fit};

const ORIN: ComputeCapability = ComputeCapability::new(8, 7);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Fits,
    Fails(String),
    /// It runs, and the input tells no more. Nothing more was asked.
    Unknown(String),
    /// The input cannot answer what was asked.
    Unanswered(String),
}

pub struct Verdict<'a> {
    pub kernel: &'a Kernel,
    pub profile: &'a Profile,
    pub target: Option<Target>,
    pub figures: Option<Figures>,
    /// These two can be known without the figures.
    pub spill_bytes: Option<usize>,
    pub cluster_blocks: Option<usize>,
    pub residency: Option<Residency>,
    /// The nearest change that gains a block.
    pub gain: Option<String>,
    pub outcome: Outcome,
}

/// One verdict, or one for each way in which the kernel was compiled.
pub fn judge<'a>(kernel: &'a Kernel, profile: &'a Profile, demands: &Demands) -> Vec<Verdict<'a>> {
    let codes = kernel.code_for(profile.compute_capability());
    if codes.is_empty() {
        return vec![Verdict {
            kernel,
            profile,
            target: None,
            figures: None,
            spill_bytes: None,
            cluster_blocks: None,
            residency: None,
            gain: None,
            outcome: Outcome::Fails(no_image(kernel, profile)),
        }];
    }
    codes.into_iter().map(|code| judge_code(kernel, code, profile, demands)).collect()
}

fn judge_code<'a>(
    kernel: &'a Kernel,
    code: Code,
    profile: &'a Profile,
    demands: &Demands,
) -> Verdict<'a> {
    let Code { target, figures, .. } = code;
    let spill_bytes = match figures {
        Some(figures) => figures.spill_bytes,
        None => kernel.warned_spill_bytes.filter(|_| !target.is_ptx),
    };
    let residency = figures.map(|figures| residency(&figures, profile, demands));
    let launched = figures.as_ref().zip(residency.as_ref());
    let cluster_blocks = code.cluster_blocks();
    // Triton launches its kernels itself, and opts in when it must.
    let is_tritons = figures.is_some_and(|figures| figures.triton_shared_bytes.is_some());
    let clusters = if is_tritons { Clusters::OptIn } else { demands.clusters };

    let failures = [
        launched.and_then(|(figures, residency)| no_room(figures, residency, profile, demands)),
        cluster_blocks.and_then(|blocks| cluster::failure(blocks, profile, clusters)),
        spill_bytes.filter(|&bytes| demands.no_spills && bytes > 0).map(|bytes| match figures {
            Some(figures) => format!("it spills {bytes} bytes at {} registers", figures.registers),
            None => format!("it spills {bytes} bytes"),
        }),
    ];
    let failure = failures.into_iter().flatten().reduce(|first, next| format!("{first}; {next}"));
    let outcome = match (failure, &figures) {
        (Some(reason), _) => Outcome::Fails(reason),
        (None, Some(figures)) => doubt(figures, demands)
            .or_else(|| cluster::doubt(cluster_blocks?, profile))
            .map_or(Outcome::Fits, Outcome::Unanswered),
        (None, None) => without_figures(target, profile, demands),
    };
    let gain = launched.and_then(|(figures, residency)| next_block(figures, residency, profile));
    let target = Some(target);
    Verdict {
        kernel,
        profile,
        target,
        figures,
        spill_bytes,
        cluster_blocks,
        residency,
        gain,
        outcome,
    }
}

fn no_image(kernel: &Kernel, profile: &Profile) -> String {
    let device = profile.compute_capability();
    let mut targets: Vec<String> =
        kernel.codes.iter().map(|code| code.target.to_string()).collect();
    targets.dedup();
    let is_tegra = kernel.codes.iter().any(|code| code.target.is_barred_by_tegra(device));
    let tegra = match (is_tegra, device) {
        (false, _) => "",
        (true, ORIN) => {
            ", and Tegra shares machine code with no other architecture (from JetPack 7.2 an Orin \
             is reported to run sm_80 code, but with JetPack 6 it does not)"
        }
        (true, _) => ", and Tegra shares machine code with no other architecture",
    };
    format!(
        "no kernel image: it has only {}{tegra}; add `-gencode arch=compute_{number},code=sm_{number}`, \
         or see whether an `#if` leaves it out",
        targets.join(", "),
        number = device.number()
    )
}

fn without_figures(target: Target, profile: &Profile, demands: &Demands) -> Outcome {
    let reason = if target.is_ptx {
        format!(
            "only PTX would run, so the figures are unknown until the driver compiles it; compile it for sm_{}",
            profile.compute_capability().number()
        )
    } else {
        "the log only warns of its spills; add `-Xptxas -v` for its other figures".to_owned()
    };
    let sizes = demands.threads.or(demands.dynamic_shared_bytes).or(demands.min_blocks);
    if sizes.is_some() || demands.no_spills {
        Outcome::Unanswered(reason)
    } else {
        Outcome::Unknown(reason)
    }
}

/// Why an SM does not hold the blocks that are demanded, or even one.
fn no_room(
    figures: &Figures,
    residency: &Residency,
    profile: &Profile,
    demands: &Demands,
) -> Option<String> {
    let Residency { threads, dynamic_shared_bytes, shared, blocks_per_sm, .. } = *residency;
    let wanted_blocks = demands.min_blocks.filter(|_| knows_threads(figures, demands)).unwrap_or(1);
    let launch =
        launch(figures, threads, dynamic_shared_bytes, shared).blocks_per_sm(wanted_blocks);
    broken_bound(figures, threads).or_else(|| match fit(profile, &launch) {
        Err(misfit) if misfit.fits_with_opt_in => {
            Some(format!("{misfit}; pass `--shared opt-in` if the host opts in"))
        }
        Err(misfit) => Some(misfit.to_string()),
        Ok(_) if blocks_per_sm >= wanted_blocks => None,
        Ok(_) if residency.limited_by == TENSOR_MEMORY => Some(match figures.tensor_memory_columns {
            Some(columns) => format!(
                "it takes {columns} of an SM's {} columns of tensor memory, which leaves room for \
                 {blocks_per_sm} blocks, not {wanted_blocks}",
                sm_tensor_memory_columns(profile)?
            ),
            None => format!(
                "it allocates tensor memory, with which NVIDIA's calculator gives an SM \
                 {blocks_per_sm} of its blocks, not {wanted_blocks}"
            ),
        }),
        Ok(_) => Some(format!(
            "its barriers leave room for {blocks_per_sm} blocks on an SM, not {wanted_blocks}"
        )),
    })
}

fn knows_threads(figures: &Figures, demands: &Demands) -> bool {
    demands.threads.is_some() || figures.bound.is_some()
}

/// A demand that the input cannot answer.
fn doubt(figures: &Figures, demands: &Demands) -> Option<String> {
    if demands.no_spills && figures.spill_bytes.is_none() {
        let size = figures.local_bytes.map_or("unknown size".to_owned(), |n| format!("{n} bytes"));
        return Some(format!(
            "it has a stack of {size}, which may hold spills; only the log of `-Xptxas -v` tells, \
             and with -rdc not for the functions that a kernel calls"
        ));
    }
    let needs_threads = demands.min_blocks.is_some_and(|blocks| blocks > 1);
    (needs_threads && !knows_threads(figures, demands))
        .then(|| "the input tells no launch bounds, so --min-blocks needs --threads".to_owned())
}

impl Outcome {
    pub fn fits(&self) -> Option<bool> {
        match self {
            Outcome::Fits => Some(true),
            Outcome::Fails(_) => Some(false),
            Outcome::Unknown(_) | Outcome::Unanswered(_) => None,
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Outcome::Fits => None,
            Outcome::Fails(reason) | Outcome::Unknown(reason) | Outcome::Unanswered(reason) => {
                Some(reason)
            }
        }
    }
}
