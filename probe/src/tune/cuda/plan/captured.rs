//! What the kernel gets from a spec's `capture` and `[replace]`.

use super::number::Number;
use super::outputs::{self, Output};
use super::source::{Case, Shape, Source};
use crate::capture::file::{Holder, Launch};
use crate::capture::layout::Layout;
use crate::capture::place::{self, Place};
use crate::capture::signature::Signature;
use crate::tune::cuda::element::Type;
use crate::tune::cuda::protocol::{
    Argument, BufferPlan, CaptureFile, Code, Global, GlobalValue, Pointer,
};
use crate::tune::cuda::unsupported;
use crate::tune::space::Space;
use crate::tune::workload::Workload;
use anyhow::{Context, Result, bail, ensure};
use gpu_consts_data::spec::{Cuda, Line};

pub struct Captured {
    outputs: Vec<Output>,
    replacements: Vec<Replacement>,
    /// One for each workload, once they are opened.
    captures: Vec<Opened>,
}

/// One line of `[replace]`.
struct Replacement {
    place: Place,
    line: Line,
    element: Type,
    number: Number,
}

struct Opened {
    /// As the spec names it.
    line: Line,
    file: CaptureFile,
    launch: Launch,
    buffers: Vec<BufferPlan>,
    /// With the captured values.
    arguments: Vec<Argument>,
    globals: Vec<Global>,
}

impl Captured {
    /// This needs no file.
    pub fn parse(space: &Space<'_>, form: &Cuda) -> Result<Self> {
        let outputs = form.outputs.iter().map(|output| Output::parse(space.spec, output));
        let replacements =
            form.replacements.iter().map(|(name, line)| Replacement::parse(space, name, line));
        Ok(Self {
            outputs: outputs.collect::<Result<_>>()?,
            replacements: replacements.collect::<Result<_>>()?,
            captures: Vec::new(),
        })
    }

    pub fn open(mut self, space: &Space<'_>) -> Result<Self> {
        let captures =
            space.spec.captures().iter().map(|line| Opened::new(space, line, &self.outputs));
        self.captures = captures.collect::<Result<_>>()?;
        Ok(self)
    }

    fn at(&self, workload: &Workload) -> &Opened {
        &self.captures[workload.capture.unwrap_or_default()]
    }
}

impl Source for Captured {
    fn shared_buffers(&self, default: Case<'_>) -> Result<Vec<BufferPlan>> {
        Ok(self.at(default.workload).buffers.clone())
    }

    fn scratch(&self, _: Case<'_>) -> Result<Vec<BufferPlan>> {
        Ok(Vec::new())
    }

    fn of_launch(&self, _: usize, case: Case<'_>) -> Result<Vec<Argument>> {
        let capture = self.at(case.workload);
        let mut arguments = capture.arguments.clone();
        for Replacement { place, line, element, number } in &self.replacements {
            let bytes = number.bytes(*element, case.space, case.point, &case.workload.sizes)?;
            let context = || case.space.spec.at(line, format!("in {}", capture.line.text));
            let offsets = place.offsets(&capture.launch, bytes.len()).with_context(context)?;
            ensure!(
                offsets.len() == bytes.len(),
                "{}: `{place}` has {} bytes, and `{}` {}; use a type of its size",
                context(),
                offsets.len(),
                line.text,
                bytes.len()
            );
            arguments[place.argument].bytes[offsets].copy_from_slice(&bytes);
        }
        Ok(arguments)
    }

    fn globals(&self, _: &Code, case: Case<'_>) -> Result<Vec<Global>> {
        Ok(self.at(case.workload).globals.clone())
    }

    fn capture(&self, workload: &Workload) -> Option<CaptureFile> {
        Some(self.at(workload).file.clone())
    }

    fn admit(&self, default: Case<'_>, Shape { geometry, cluster }: &Shape) -> Result<()> {
        let Opened { line, launch, .. } = self.at(default.workload);
        let mut differences = String::new();
        let mut compare = |name: &str, own: &[u64], captured: &[u64]| {
            if own != captured {
                differences += &format!("\n  {name} is {own:?}, and was captured as {captured:?}");
            }
        };
        compare("`block`", &geometry.block.map(u64::from), &launch.block);
        compare("`grid`", &geometry.grid.map(u64::from), &launch.grid);
        let cluster = cluster.unwrap_or([1; 3]).map(u64::from);
        compare("`cluster`", &cluster, &launch.cluster.unwrap_or([1; 3]));
        compare("`shared_bytes`", &[geometry.dynamic_shared_bytes.into()], &[launch.shared_bytes]);
        let arguments = self.of_launch(0, default)?;
        for Replacement { place, element, .. } in &self.replacements {
            let offsets = place.offsets(launch, element.bytes as usize)?;
            let own = place::bits(&arguments[place.argument].bytes[offsets.clone()]);
            let captured = place::bits(&launch.arguments[place.argument][offsets]);
            compare(&format!("`{place}`"), &[own], &[captured]);
        }
        if differences.is_empty() {
            return Ok(());
        }
        let message = format!(
            "the default, {}, is not the launch in {}; mend the expressions, or put your program's values first in [space]{differences}",
            default.space.describe(default.point),
            line.text
        );
        bail!(default.space.spec.at(line, message))
    }
}

impl Replacement {
    fn parse(space: &Space<'_>, name: &str, line: &Line) -> Result<Self> {
        let context = || space.spec.at(line, format!("in `{name}`"));
        let (place, (element, number)) = Place::named(name)
            .zip(line.text.trim().split_once(' '))
            .context("write an argument or a field with a scalar, as in `arg2 = \"i32 THREADS\"`")
            .with_context(context)?;
        let number = Line { text: number.trim().to_owned(), number: line.number };
        Ok(Self {
            place,
            line: line.clone(),
            element: Type::named(element).with_context(context)?,
            number: Number::parse(space, &number)?,
        })
    }
}

impl Opened {
    fn new(space: &Space<'_>, line: &Line, outputs: &[Output]) -> Result<Self> {
        let spec = space.spec;
        let capture = place::open(spec, line)?;
        if capture.launch.is_cooperative {
            let refusal = unsupported::refusal(unsupported::COOPERATIVE_LAUNCHES);
            bail!(spec.at(line, format!("the launch in {} was cooperative; {refusal}", line.text)));
        }
        let buffers = outputs::plans(spec, line, &Layout::of(&capture)?, outputs)?;
        let launch = capture.launch;
        let firsts: Vec<usize> =
            (0..buffers.len()).filter(|&number| !buffers[number].continues_a_region()).collect();

        let argument = |(index, bytes): (usize, &Vec<u8>)| {
            let own =
                launch.pointers.iter().filter(|pointer| pointer.holder == Holder::Argument(index));
            let pointers = own.map(|pointer| Pointer {
                offset_bytes: pointer.holder_offset as usize,
                buffer: firsts[pointer.region],
                beyond_bytes: pointer.region_offset,
            });
            let text = format!("arg{index} of {}", line.text);
            Argument { text, bytes: bytes.clone(), pointers: pointers.collect() }
        };
        let globals = launch.regions.iter().zip(&firsts).filter_map(|(region, &first)| {
            let (symbol, value) = (region.symbol.clone()?, GlobalValue::Elements(first));
            Some(Global { symbol, value, is_captured: true })
        });
        Ok(Self {
            line: line.clone(),
            file: CaptureFile {
                path: std::fs::canonicalize(spec.folder().join(&line.text))?,
                hash: capture.hash,
                advice: advice(line, &launch),
            },
            arguments: launch.arguments.iter().enumerate().map(argument).collect(),
            globals: globals.collect(),
            buffers,
            launch,
        })
    }
}

fn advice(line: &Line, launch: &Launch) -> String {
    let mut advice = format!(
        "\nnote: it must replay {}, a launch of {} on {}; see whether `source`, `kernel`, `options` and the first values \
         in [space] are your program's, and whether [outputs] has each output's type",
        line.text,
        Signature::of(&launch.symbol).shown_name(),
        launch.gpu_name.replace(char::is_control, " ")
    );
    advice.extend(launch.doubts.iter().map(|doubt| format!("\nnote: {doubt}")));
    advice
}
