//! Runs the experiments on a GPU, and yields curves. `interpret` turns those into values.

mod cluster;
mod compute;
mod host_link;
mod kernels;
mod latency;
mod rig;
mod ring;
#[cfg(test)]
mod simulator;
mod slices;
mod sweep;
#[cfg(test)]
mod tests;
mod throughput;
mod timing;
mod tlb;
mod units;

pub use units::allocation_units;

use crate::cuda::{self, Context, OLDEST_MAJOR};
use crate::curves::{CURVES_FORMAT, Curves, Pass};
use crate::interpret::l1_bytes;
use crate::watch::{Patience, Watch};
use anyhow::{Result, ensure};
use gpu_consts::{Architecture, Device};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rig::{Rig, Tools};
use ring::Path;
use std::collections::BTreeMap;
use std::time::Instant;

/// Each value is the median of this many, and most of them must agree.
const PASSES: usize = 3;

/// Those that run once, after the passes.
const SINGLE_STAGES: usize = 2;
/// Ends the sentence that asks to stop the other process.
const WITHOUT_AN_IDLE_GPU: &str = "or choose an idle GPU with --device N.\n\
    These work on a busy GPU:\n  \
    probe record --query-only -o FILE   writes its limits, which is all that occupancy and `probe fit` need\n  \
    probe detect                        names a built-in profile that matches it, if there is one";

type Stage<'a> = (&'static str, &'a dyn Fn(&Rig<'_>, &mut Pass) -> Result<()>);

/// Measures the GPU with this ordinal, which `device` describes.
pub fn measure(ordinal: usize, device: Device) -> Result<Curves> {
    ensure!(
        device.compute_capability().major >= OLDEST_MAJOR,
        "measuring needs compute capability {OLDEST_MAJOR}.0 or newer, and this is {device}; \
         `probe record --query-only` still writes its limits"
    );
    let progress = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    progress.set_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?);
    progress.set_message("starting");
    let start = Instant::now();
    let context = Context::new(ordinal)?;
    // Keep this order. It decides which pages the arena gets, and with them L2's edge moves by 7%.
    let tools = Tools::load(&context)?;
    let arena = rig::allocate_arena(&context, &device)?;
    let rig = Rig::new(&context, device, tools, &arena)?;
    let watch = Watch::new(&context, &device)?;
    if rig.is_cramped() {
        let mib = rig.arena_bytes >> 20;
        let warning = format!(
            "there was room for only {mib} MiB, so values of DRAM and L2 may be bounds or inconclusive"
        );
        progress.suspend(|| crate::output::warn(&warning));
    }
    throughput::fill_with_noise(&rig)?;
    compute::raise_clock(&rig)?;

    // A look for other processes follows each stage, so short experiments share one.
    let stages: [Stage<'_>; 6] = [
        ("L2", &|rig, pass| sweep::l2(rig, pass)),
        ("L1, texture and constant caches", &|rig, pass| {
            l1(rig, pass)?;
            side_paths(rig, pass)
        }),
        ("TLB, latency by SM, banks and FP32", &|rig, pass| {
            tlb::sweep(rig, pass)?;
            latency::spreads(rig, pass)?;
            latency::banks(rig, pass)?;
            cluster::latency(rig, pass)?;
            compute::fp32(rig, pass)
        }),
        ("DRAM bandwidth", &throughput::dram),
        ("bytes in flight", &throughput::in_flight),
        ("cache bandwidth and host link", &|rig, pass| {
            throughput::caches(rig, pass)?;
            host_link::copies(rig, pass)?;
            host_link::mapped(rig, pass)
        }),
    ];
    progress.set_length((PASSES * stages.len() + SINGLE_STAGES) as u64);
    let stage_seconds = BTreeMap::from([("set-up".to_owned(), start.elapsed().as_secs_f64())]);
    let mut runner = Runner {
        rig: &rig,
        watch,
        patience: Patience::new(WITHOUT_AN_IDLE_GPU),
        progress,
        stage_seconds,
        is_quiet: false,
    };

    let mut passes = vec![Pass::default(); PASSES];
    for pass in &mut passes {
        for (name, stage) in stages {
            *pass = runner.undisturbed(name, || {
                let mut attempt = pass.clone();
                stage(&rig, &mut attempt).map(|()| attempt)
            })?;
        }
    }
    passes[PASSES - 1].read_by_footprint =
        runner.undisturbed("bandwidth by footprint", || throughput::by_footprint(&rig))?;
    let slice_timings = runner.undisturbed("L2 slices", || slices::timings(&rig))?;
    Ok(Curves {
        format: CURVES_FORMAT,
        device_name: device.name().to_owned(),
        date: today(),
        driver: cuda::driver_version()?.to_string(),
        l2_cache_bytes: rig.l2_cache_bytes(),
        arena_bytes: rig.arena_bytes,
        passes,
        slice_timings,
        slices: Default::default(),
        stage_seconds: runner.stage_seconds,
        longest_wait_seconds: context.longest_wait().as_secs_f64(),
    })
}

/// In UTC.
pub fn today() -> String {
    jiff::Timestamp::now().strftime("%Y-%m-%d").to_string()
}

fn l1(rig: &Rig, pass: &mut Pass) -> Result<()> {
    pass.l1 = sweep::first_level(rig, Path::L1)?;
    let architecture = Architecture::find(rig.device.compute_capability());
    let carveouts_kib = architecture.map_or(&[][..], Architecture::carveouts_kib);
    if let (Some(&most_kib), Some(_)) = (carveouts_kib.last(), l1_bytes(pass)) {
        for &kib in carveouts_kib {
            // The driver rounds a share up to the next carve-out.
            let percent = (kib * 100 / most_kib) as u32;
            pass.l1_at_carveout.insert(kib, sweep::at_carveout(rig, &pass.l1, percent)?);
        }
    }
    Ok(())
}

fn side_paths(rig: &Rig, pass: &mut Pass) -> Result<()> {
    pass.texture = sweep::first_level(rig, Path::Texture)?;
    pass.read_only = sweep::first_level(rig, Path::ReadOnly)?;
    pass.constant = sweep::constant(rig)?;
    let intrusion = |bytes: u64| latency::intrusion(rig, bytes, sweep::stride_for(&pass.l1));
    pass.intrusion = l1_bytes(pass).map(intrusion).transpose()?;
    Ok(())
}

struct Runner<'a> {
    rig: &'a Rig<'a>,
    watch: Watch<'a>,
    patience: Patience,
    progress: ProgressBar,
    stage_seconds: BTreeMap<String, f64>,
    /// Whether the last watch saw no other process.
    is_quiet: bool,
}

impl Runner<'_> {
    /// The result of a run of `stage` with a quiet GPU both before and after it.
    fn undisturbed<T>(&mut self, name: &str, stage: impl Fn() -> Result<T>) -> Result<T> {
        self.progress.set_message(name.to_owned());
        let start = Instant::now();
        self.patience.renew();
        loop {
            while !self.is_quiet {
                self.look()?;
            }
            let outcome = stage()?;
            self.look()?;
            if self.is_quiet {
                *self.stage_seconds.entry(name.to_owned()).or_default() +=
                    start.elapsed().as_secs_f64();
                self.progress.inc(1);
                return Ok(outcome);
            }
        }
    }

    /// Looks for another process. If there is one, pauses or gives up.
    fn look(&mut self) -> Result<()> {
        let disturbance = self.watch.look()?;
        self.is_quiet = disturbance.is_none();
        let Some(disturbance) = disturbance else { return Ok(()) };
        self.progress.set_message("another process is active; measuring again");
        self.patience.endure(&disturbance)?;
        compute::raise_clock(self.rig)
    }
}
