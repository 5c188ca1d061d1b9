//! What the kernels get: a spec's `arguments`, `[buffers]` and `[globals]`.

use super::buffer::Buffer;
use super::number::Number;
use super::source::{Case, Source};
use super::value::{MOST_ALIGNMENT_BYTES, Value};
use crate::tune::cuda::element::Type;
use crate::tune::cuda::protocol::{
    Argument, BufferPlan, Code, Global, GlobalValue, POINTER_BYTES, Pointer, Role,
};
use crate::tune::cuda::unsupported;
use crate::tune::space::Space;
use anyhow::{Result, anyhow, ensure};
use gpu_consts_data::spec::{Cuda, Line};
use gpu_consts_data::{did_you_mean, is_identifier};
use regex::Regex;

const USAGE: &str = "write a buffer as `in f32[n]`, `out f32[n]` or `inout f32[n]`, a scalar as `i32 n`, \
    a struct as `{ in f32[n], i32 n }`, or `null`; `from 0..9`, `equals 0`, `within 1` and `unordered` may follow a buffer";
const MOST_NESTING: usize = 16;
const ALIGNED: &str = r"(?s)^aligned\s+(?<bytes>[^\s{]+)\s*(?<rest>.*)$";

pub struct Arguments {
    /// The named ones first.
    buffers: Vec<Buffer>,
    names: Vec<String>,
    /// For each launch, its arguments with their texts.
    launches: Vec<Vec<(Value, String)>>,
    globals: Vec<(Value, String)>,
}

impl Arguments {
    pub fn parse(space: &Space<'_>, form: &Cuda) -> Result<Self> {
        let mut all = Self {
            buffers: Vec::new(),
            names: Vec::new(),
            launches: Vec::new(),
            globals: Vec::new(),
        };
        for (name, line) in &form.buffers {
            let usage = || {
                refusal(
                    space,
                    line,
                    "write a buffer as `in f32[n]`, `out f32[n]` or `scratch f32[n]`",
                )
            };
            all.buffers.push(Buffer::parse(space, line)?.ok_or_else(usage)?.named(name));
            all.names.push(name.clone());
        }
        for launch in &form.launches {
            let values = launch
                .arguments
                .iter()
                .map(|line| Ok((all.value(space, line, 0)?, line.text.clone())));
            let values = values.collect::<Result<_>>()?;
            all.launches.push(values);
        }
        for (name, line) in &form.globals {
            let value = all.value(space, line, 0)?;
            all.globals.push((value, format!("{name} = {}", line.text)));
        }
        ensure!(
            all.buffers.iter().any(|buffer| buffer.role.is_compared()),
            "{}: no argument is `out` or `inout`, so no result could be checked; mark what the kernel writes",
            space.spec.path.display()
        );
        Ok(all)
    }

    /// A warning for each line whose struct would be laid out otherwise if it held a vector of CUDA's.
    pub fn doubts(&self, space: &Space<'_>, form: &Cuda) -> Vec<String> {
        let arguments = form.launches.iter().flat_map(|launch| &launch.arguments);
        let lines = arguments.chain(form.globals.iter().map(|(_, line)| line));
        let values = self.launches.iter().flatten().chain(&self.globals);
        let doubtful =
            values.zip(lines).filter(|((value, _), _)| value.may_hold_a_shifted_vector());
        let advice = "an inner struct looks like a vector such as `int2`, which lies elsewhere than two `int`s; give its \
            alignment, as in `aligned 8 { i32 640, i32 480 }`, or for an array or a plain struct that of its fields";
        doubtful.map(|(_, line)| refusal(space, line, advice).to_string()).collect()
    }

    fn plans(&self, case: Case<'_>, are_scratch: bool) -> Result<Vec<BufferPlan>> {
        let buffers =
            self.buffers.iter().filter(|buffer| (buffer.role == Role::Scratch) == are_scratch);
        buffers.map(|buffer| buffer.plan(case.space, case.point, &case.workload.sizes)).collect()
    }

    /// The worker numbers the shared buffers first.
    fn number_of(&self, place: usize) -> usize {
        let rank = |place: usize| (self.buffers[place].role == Role::Scratch, place);
        (0..self.buffers.len()).filter(|&other| rank(other) < rank(place)).count()
    }

    fn value(&mut self, space: &Space<'_>, line: &Line, depth: usize) -> Result<Value> {
        let part = |text: &str| Line { text: text.trim().to_owned(), number: line.number };
        let text = line.text.trim();
        if let Some(inside) = text.strip_prefix('{') {
            let fields = inside.strip_suffix('}').and_then(fields).filter(|_| depth < MOST_NESTING);
            let fields = fields.ok_or_else(|| {
                refusal(space, line, "its brackets do not match, or nest too deeply")
            })?;
            let fields = fields.into_iter().map(|field| self.value(space, &part(field), depth + 1));
            return Ok(Value::Struct(fields.collect::<Result<_>>()?, None));
        }
        if let Some(found) = Regex::new(ALIGNED)?.captures(text) {
            let is_struct = found["rest"].starts_with('{');
            let value = is_struct.then(|| self.value(space, &part(&found["rest"]), depth));
            let value =
                value.transpose()?.and_then(|value| value.aligned(found["bytes"].parse().ok()?));
            let usage = format!(
                "`aligned` takes a power of two, from its largest field's alignment up to {MOST_ALIGNMENT_BYTES}, and a \
                 struct, as in `aligned 8 {{ i32 640, i32 480 }}`"
            );
            return value.ok_or_else(|| refusal(space, line, &usage));
        }
        if let Some(buffer) = Buffer::parse(space, line)? {
            self.buffers.push(buffer);
            return Ok(Value::Buffer(self.buffers.len() - 1));
        }
        if let Some(place) = self.names.iter().position(|name| name == text) {
            return Ok(Value::Buffer(place));
        }
        let Some((element, number)) = text.split_once(' ').filter(|_| !text.contains('[')) else {
            let advice = match unsupported::mentioned_in(text).next() {
                _ if text == "null" => return Ok(Value::Null),
                Some(refusal) => refusal,
                None if is_identifier(text) && !self.names.is_empty() => {
                    format!("[buffers] has no such name{}", did_you_mean(text, &self.names))
                }
                None => USAGE.to_owned(),
            };
            return Err(refusal(space, line, &advice));
        };
        let element = Type::named(element)
            .map_err(|error| refusal(space, line, &format!("{error}; {USAGE}")))?;
        Ok(Value::Scalar(element, Number::parse(space, &part(number))?))
    }

    fn argument(&self, value: &Value, text: &str, case: Case<'_>) -> Result<Argument> {
        let mut argument = Argument { text: text.to_owned(), ..Argument::default() };
        self.append(value, case, &mut argument)?;
        Ok(argument)
    }

    /// Lays `value` out as C does.
    fn append(&self, value: &Value, case: Case<'_>, to: &mut Argument) -> Result<()> {
        let align = |to: &mut Argument| {
            to.bytes.resize(to.bytes.len().next_multiple_of(value.alignment()), 0)
        };
        align(to);
        match value {
            Value::Null => to.bytes.extend([0; POINTER_BYTES]),
            Value::Buffer(place) => {
                to.pointers.push(Pointer {
                    offset_bytes: to.bytes.len(),
                    buffer: self.number_of(*place),
                    beyond_bytes: 0,
                });
                to.bytes.extend([0; POINTER_BYTES]);
            }
            Value::Scalar(element, number) => to.bytes.extend(number.bytes(
                *element,
                case.space,
                case.point,
                &case.workload.sizes,
            )?),
            // In C++, an empty struct takes a byte.
            Value::Struct(fields, _) if fields.is_empty() => to.bytes.push(0),
            Value::Struct(fields, _) => {
                fields.iter().try_for_each(|field| self.append(field, case, to))?
            }
        }
        align(to);
        Ok(())
    }
}

impl Source for Arguments {
    fn shared_buffers(&self, default: Case<'_>) -> Result<Vec<BufferPlan>> {
        self.plans(default, false)
    }

    fn scratch(&self, case: Case<'_>) -> Result<Vec<BufferPlan>> {
        self.plans(case, true)
    }

    fn of_launch(&self, index: usize, case: Case<'_>) -> Result<Vec<Argument>> {
        self.launches[index].iter().map(|(value, text)| self.argument(value, text, case)).collect()
    }

    fn globals(&self, code: &Code, case: Case<'_>) -> Result<Vec<Global>> {
        let global = |(symbol, (value, text)): (&String, &(Value, String))| {
            let value = match value {
                Value::Buffer(place) => GlobalValue::Elements(self.number_of(*place)),
                _ => GlobalValue::Bytes(self.argument(value, text, case)?),
            };
            Ok(Global { symbol: symbol.clone(), value, is_captured: false })
        };
        code.globals.iter().zip(&self.globals).map(global).collect()
    }
}

fn refusal(space: &Space<'_>, line: &Line, message: &str) -> anyhow::Error {
    anyhow!(space.spec.at(line, format!("in `{}`: {message}", line.text)))
}

/// The parts between the commas that stand in no brackets. `None` if the brackets do not match.
fn fields(text: &str) -> Option<Vec<&str>> {
    let (mut fields, mut start, mut depth) = (Vec::new(), 0, 0usize);
    for (offset, character) in text.char_indices() {
        match character {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth = depth.checked_sub(1)?,
            ',' if depth == 0 => {
                fields.push(&text[start..offset]);
                start = offset + 1;
            }
            _ => {}
        }
    }
    fields.extend(Some(&text[start..]).filter(|last| !last.trim().is_empty()));
    (depth == 0).then_some(fields)
}
