//! From a spec's `[outputs]` and a capture's layout to the buffers that the worker places.

use crate::capture::layout::{Layout, Root};
use crate::tune::cuda::element::{Kind, Type};
use crate::tune::cuda::protocol::{BufferPlan, Contents, Expected, Leeway, Role};
use anyhow::{Context, Result, bail, ensure};
use gpu_consts_data::did_you_mean;
use gpu_consts_data::spec::{Line, Spec};

const BYTE: Type = Type { kind: Kind::Integer, bytes: 1, is_signed: false };
/// Each has three checksums after every checked launch, and an allocation 2 MiB of guards.
const MOST_BUFFERS: usize = 10_000;

/// One line of `[outputs]`.
pub struct Output {
    name: String,
    line: Line,
    treatment: Treatment,
}

#[derive(Clone, Copy, PartialEq)]
struct Treatment {
    role: Role,
    element: Type,
    leeway: Leeway,
}

impl Output {
    pub fn parse(spec: &Spec, (name, line): &(String, Line)) -> Result<Self> {
        let treatment = Treatment::parse(&line.text);
        let treatment = treatment.with_context(|| spec.at(line, format!("in `{name}`")))?;
        Ok(Self { name: name.clone(), line: line.clone(), treatment })
    }

    fn root<'l>(&self, spec: &Spec, file: &Line, layout: &'l Layout) -> Result<&'l Root> {
        layout.roots.iter().find(|root| root.name == self.name).with_context(|| {
            let advice = did_you_mean(&self.name, layout.roots.iter().map(|root| &root.name));
            let message =
                format!("`{}` is no pointer or variable of {}{advice}", self.name, file.text);
            spec.at(&self.line, message)
        })
    }
}

impl Treatment {
    fn parse(text: &str) -> Result<Self> {
        let words: Vec<&str> = text.split_whitespace().collect();
        let leeway_start = words.iter().position(|word| ["within", "unordered"].contains(word));
        let (words, leeway) = words.split_at(leeway_start.unwrap_or(words.len()));
        let plain = match words {
            ["scratch"] => Self::exact(Role::Scratch, BYTE),
            ["out", element] => Self::exact(Role::Out, Type::named(element)?),
            ["inout", element] => Self::exact(Role::InOut, Type::named(element)?),
            [element] => Self::of_output(Type::named(element)?),
            _ => bail!(
                "write the type of its elements, as in \"f32\", \"out i32 unordered\", \"i8 within 1\" or \"inout f32\", or \"scratch\""
            ),
        };
        Ok(Self { leeway: Leeway::parse(&leeway.join(" "), plain.role, plain.element)?, ..plain })
    }

    fn exact(role: Role, element: Type) -> Self {
        Self { role, element, leeway: Leeway::default() }
    }

    fn of_input() -> Self {
        Self::exact(Role::In, BYTE)
    }

    /// Integers may be counters or locks, and poison in those would make the kernel fault or hang.
    fn of_output(element: Type) -> Self {
        Self::exact(if element.kind == Kind::Integer { Role::InOut } else { Role::Out }, element)
    }
}

/// They cover the memory of the capture `file`, in its order.
pub fn plans(
    spec: &Spec,
    file: &Line,
    layout: &Layout,
    outputs: &[Output],
) -> Result<Vec<BufferPlan>> {
    let mut plans: Vec<BufferPlan> = Vec::new();
    let treatments = treatments(spec, file, layout, outputs)?;
    for (buffer, (name, Treatment { role, element, leeway })) in
        layout.buffers.iter().zip(treatments)
    {
        let (offset_bytes, element_bytes) = (buffer.offsets.start, u64::from(element.bytes));
        ensure!(
            offset_bytes.is_multiple_of(element_bytes)
                && buffer.bytes().is_multiple_of(element_bytes),
            "{}: `{name}` does not hold whole, aligned elements of {element_bytes} bytes; give it another type in [outputs]",
            spec.at(file, &file.text)
        );
        let count = buffer.bytes() / element_bytes;
        match plans.last_mut() {
            // Such as the rows that a table points to.
            Some(last)
                if offset_bytes > 0
                    && (&*last.text, last.role, last.element) == (name, role, element) =>
            {
                last.count += count;
            }
            _ => plans.push(BufferPlan {
                text: name.to_owned(),
                role,
                element,
                count,
                contents: Contents::Captured { region: buffer.region, offset_bytes },
                expected: Expected::Baseline,
                leeway,
            }),
        }
    }
    for plan in &plans {
        plan.leeway
            .admit(plan.count)
            .with_context(|| spec.at(file, format!("in `{}`", plan.text)))?;
    }
    let refusal = if plans.len() > MOST_BUFFERS {
        format!("has more than {MOST_BUFFERS} buffers; capture a smaller launch")
    } else if plans.iter().all(|plan| !plan.role.is_compared()) {
        "changed no memory that is compared, so no result could be checked; name what the kernel \
         writes in [outputs], as in `arg0 = \"f32\"`"
            .to_owned()
    } else {
        return Ok(plans);
    };
    bail!(spec.at(file, format!("the launch in {} {refusal}", file.text)))
}

/// For each buffer, with its name.
fn treatments<'l>(
    spec: &Spec,
    file: &Line,
    layout: &'l Layout,
    outputs: &[Output],
) -> Result<Vec<(&'l str, Treatment)>> {
    let mut found = vec![None; layout.buffers.len()];
    for output in outputs {
        let root = output.root(spec, file, layout)?;
        for index in layout.outputs(root) {
            // A leftover pointer may lead from one output to another, whose own line then counts.
            if found[index].is_none() || index == root.first {
                found[index] = Some((&*root.name, output.treatment));
            }
        }
    }
    for root in &layout.roots {
        let as_output = Treatment::of_output(root.element.map_or(Ok(BYTE), Type::named)?);
        for &index in &root.buffers {
            let has_changed = layout.buffers[index].has_changed;
            let treatment = if has_changed { as_output } else { Treatment::of_input() };
            found[index].get_or_insert((&*root.name, treatment));
        }
    }
    // No pointer leads to the start of an allocation whose first buffer lies further in.
    let or_unnamed = |(found, has_changed): (Option<_>, bool)| {
        let treatment =
            if has_changed { Treatment::of_output(BYTE) } else { Treatment::of_input() };
        found.unwrap_or(("the rest of an allocation", treatment))
    };
    let changes = layout.buffers.iter().map(|buffer| buffer.has_changed);
    Ok(found.into_iter().zip(changes).map(or_unnamed).collect())
}
