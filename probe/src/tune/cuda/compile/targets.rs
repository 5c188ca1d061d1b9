//! The code that a build's targets give, and which of it the driver would run.

use crate::fit::target::{Features, Target};
use anyhow::{Context, Result, ensure};
use gpu_consts::ComputeCapability;

/// What a build says with `-arch`, `-code` and `-gencode`.
#[derive(Default)]
pub struct Targets {
    /// The last one counts.
    pub architecture: Option<String>,
    pub codes: Vec<String>,
    pub generated: Vec<String>,
}

/// One piece of a fat binary.
#[derive(Clone, Copy)]
struct Image {
    /// What the source is compiled for, and so its `__CUDA_ARCH__`.
    virtual_target: Target,
    code: Target,
}

impl Targets {
    /// The option that compiles what a `gpu` would run of this build, or `None` if the build names no
    /// target. `known` are all that nvcc compiles for.
    pub fn option_for(
        &self,
        gpu: ComputeCapability,
        known: &[ComputeCapability],
    ) -> Result<Option<String>> {
        let images = self.images(gpu, known)?;
        if images.is_empty() {
            return Ok(None);
        }
        let running = images.iter().filter(|image| image.code.runs_on(gpu));
        let chosen = running
            .max_by_key(|image| (image.code.preference(), image.virtual_target.preference()));
        let Image { virtual_target, code } = *chosen.with_context(|| {
            let codes: Vec<String> = images.iter().map(|image| image.code.to_string()).collect();
            format!(
                "this GPU runs none of the targets {}; add `-gencode=arch=compute_{1},code=sm_{1}` to the build and to `options`",
                codes.join(", "),
                gpu.number()
            )
        })?;
        // The driver compiles PTX for the very GPU.
        let capability = if code.is_ptx { gpu } else { code.capability };
        let code = Target { capability, is_ptx: false, ..code };
        Ok(Some(format!("-gencode=arch={virtual_target},code={code}")))
    }

    fn images(&self, gpu: ComputeCapability, known: &[ComputeCapability]) -> Result<Vec<Image>> {
        let mut images = match self.architecture.as_deref() {
            None => Vec::new(),
            Some("native") => vec![Image::of(Target::of(gpu))],
            Some("all") => every_image(known, |_| true),
            Some("all-major") => every_image(known, |capability| capability.minor == 0),
            Some(name) if self.codes.is_empty() => shorthand(target(name)?),
            Some(name) => with_codes(name, &self.codes.join(","))?,
        };
        for text in &self.generated {
            let parts: Vec<&str> = names(text).collect();
            let place = parts.iter().position(|part| *part == "arch");
            let name = place.and_then(|place| parts.get(place + 1));
            let name =
                name.with_context(|| format!("`-gencode {text}` lacks `arch=compute_NN`"))?;
            images.extend(with_codes(name, &text.replacen(&format!("arch={name}"), "", 1))?);
        }
        Ok(images)
    }
}

impl Image {
    fn of(code: Target) -> Self {
        Self { virtual_target: code.as_ptx(), code }
    }
}

/// `-arch=sm_90a` alone gives that machine code, its PTX, and the PTX that every later GPU takes.
fn shorthand(target: Target) -> Vec<Image> {
    let portable = Target { features: Features::Portable, ..target.as_ptx() };
    [target, target.as_ptx(), portable].map(Image::of).into()
}

/// Machine code for the oldest and each that `is_wanted`, and PTX for the newest major version.
fn every_image(
    known: &[ComputeCapability],
    is_wanted: fn(&ComputeCapability) -> bool,
) -> Vec<Image> {
    let codes = known.iter().copied().filter(is_wanted).chain(known.iter().copied().min());
    let newest = known.iter().max().map(|newest| ComputeCapability::new(newest.major, 0));
    codes
        .map(Target::of)
        .chain(newest.map(|newest| Target::of(newest).as_ptx()))
        .map(Image::of)
        .collect()
}

fn with_codes(virtual_name: &str, codes: &str) -> Result<Vec<Image>> {
    let virtual_target = target(virtual_name)?.as_ptx();
    let image = |name: &str| {
        let code = target(name)?;
        let features = code.features.max(virtual_target.features);
        Ok(Image { virtual_target, code: Target { features, ..code } })
    };
    names(codes).filter(|name| *name != "code").map(image).collect()
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    gpu_consts_data::spec::words::words(text)
}

fn target(name: &str) -> Result<Target> {
    ensure!(!name.starts_with("lto_"), super::build_line::link_time_refusal(name));
    let parsed = match name.strip_prefix("compute_") {
        Some(number) => Target::parse(&format!("sm_{number}")).map(Target::as_ptx),
        None => Target::parse(name),
    };
    parsed.with_context(|| format!("`{name}` is no target; write one such as `sm_90`"))
}
