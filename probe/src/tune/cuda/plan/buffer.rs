//! The text of a buffer, such as `in f32[n] from 0..1`.

use super::leeway;
use super::number::Number;
use crate::tune::cuda::element::{Kind, Type, bits_of};
use crate::tune::cuda::npy;
use crate::tune::cuda::protocol::{BufferPlan, Contents, Expected, Leeway, Role};
use crate::tune::expression::Division;
use crate::tune::space::{Formula, Space};
use crate::tune::strategy::Point;
use anyhow::{Result, anyhow, ensure};
use gpu_consts_data::spec::Line;
use regex::Regex;

/// `LEEWAY` stands for those words, which may come before, between or after the others.
const PATTERN: &str = r"^(?<role>in|out|inout|scratch)\s+(?<type>\w+)\s*\[(?<count>[^\]]*)\](?<before>LEEWAY)(\s+from\s+(?<from>.+?))?(?<between>LEEWAY)(\s+equals\s+(?<equals>.+?))?(?<after>LEEWAY)$";
/// Of both signs, so that a lost term shows in a sum.
const FLOATS: Contents = Contents::Random { low: -1.0, span: 2.0 };
const BOOLEANS: Contents = Contents::Random { low: 0.0, span: 2.0 };
/// More than any GPU holds.
const MOST_ELEMENTS: i64 = 1 << 40;

pub struct Buffer {
    line: Line,
    pub role: Role,
    element: Type,
    count: Formula,
    values: Values,
    expectation: Option<Expectation>,
    leeway: Leeway,
}

/// What follows `equals`.
enum Expectation {
    Constant(Number),
    File(String),
}

/// What follows `from`.
enum Values {
    /// Without `from`.
    Usual(Contents),
    Constant(Number),
    /// Without its end.
    Range(Number, Number),
    File(String),
}

impl Buffer {
    /// `None` if `line` does not look like a buffer.
    pub fn parse(space: &Space<'_>, line: &Line) -> Result<Option<Self>> {
        let refuse =
            |message: &str| anyhow!(space.spec.at(line, format!("in `{}`: {message}", line.text)));
        let part = |text: &str| Line { text: text.trim().to_owned(), number: line.number };
        let pattern = Regex::new(&PATTERN.replace("LEEWAY", leeway::PATTERN))?;
        let Some(found) = pattern.captures(line.text.trim()) else { return Ok(None) };
        let role = match &found["role"] {
            "in" => Role::In,
            "out" => Role::Out,
            "scratch" => Role::Scratch,
            _ => Role::InOut,
        };
        let element = Type::named(&found["type"]).map_err(|error| refuse(&error.to_string()))?;
        let values = match found.name("from").map(|from| from.as_str()) {
            None if matches!(role, Role::Out | Role::Scratch) => Values::Usual(Contents::Poison),
            None if &found["type"] == "bool" => Values::Usual(BOOLEANS),
            None if element.kind == Kind::Integer => Values::Usual(Contents::SmallIntegers),
            None => Values::Usual(FLOATS),
            Some(_) if role == Role::Out => {
                return Err(refuse("an output starts as poison; use `inout` for one that is read"));
            }
            Some(path) if path.ends_with(".npy") => Values::File(path.to_owned()),
            Some(list) if list.starts_with(['[', '{']) => {
                return Err(refuse(
                    "`from` takes one value, a range such as `0..9` or a file; save a list with `numpy.save`, and write `from NAME.npy`",
                ));
            }
            Some(numbers) => match numbers.split_once("..") {
                Some((low, high)) => Values::Range(
                    Number::parse(space, &part(low))?,
                    Number::parse(space, &part(high))?,
                ),
                None => Values::Constant(Number::parse(space, &part(numbers))?),
            },
        };
        // A file's name need not end in `.npy`.
        let expectation =
            found.name("equals").map(|text| match Number::parse(space, &part(text.as_str())) {
                Ok(number) if !text.as_str().ends_with(".npy") => Expectation::Constant(number),
                _ => Expectation::File(text.as_str().to_owned()),
            });
        if role == Role::In && expectation.is_some() {
            return Err(refuse("an input has no expected result; use `from` for its values"));
        }
        if role == Role::Scratch && (expectation.is_some() || matches!(values, Values::File(_))) {
            return Err(refuse("scratch takes no file; use `inout` or `out`"));
        }
        let leeway = [&found["before"], &found["between"], &found["after"]].concat();
        let leeway =
            Leeway::parse(&leeway, role, element).map_err(|error| refuse(&error.to_string()))?;
        let count = space.formula(&part(&found["count"]))?;
        let buffer =
            Buffer { line: line.clone(), role, element, count, values, expectation, leeway };
        if role != Role::Scratch && buffer.formulas().any(|formula| formula.expression.reads(None))
        {
            return Err(refuse(
                "all configurations share this buffer, so it can depend on [sizes] alone; only `scratch` follows the parameters",
            ));
        }
        Ok(Some(buffer))
    }

    pub fn plan(&self, space: &Space<'_>, point: &Point, sizes: &[i64]) -> Result<BufferPlan> {
        let count = space.evaluate(&self.count, point, sizes, Division::Truncates)?;
        let in_this_line = |error: anyhow::Error| {
            anyhow!(space.spec.at(&self.line, format!("in `{}`: {error:#}", self.line.text)))
        };
        let count = self.checked_count(count).map_err(in_this_line)?;
        let value = |number: &Number| number.value(self.element, space, point, sizes);
        let file = |name: &String| {
            npy::File::open(&space.spec.folder().join(name), self.element, count)
                .map_err(in_this_line)
        };
        let contents = match &self.values {
            Values::Usual(contents) => contents.clone(),
            Values::File(name) => Contents::File(file(name)?),
            Values::Constant(constant) => self.constant(value(constant)?).map_err(in_this_line)?,
            Values::Range(low, high) => {
                self.range(value(low)?, value(high)?).map_err(in_this_line)?
            }
        };
        let expected = match &self.expectation {
            None => Expected::Baseline,
            Some(Expectation::File(name)) => Expected::File(file(name)?),
            Some(Expectation::Constant(number)) => {
                Expected::Constant(bits_of(&number.bytes(self.element, space, point, sizes)?))
            }
        };
        let Self { role, element, leeway, .. } = *self;
        Ok(BufferPlan {
            text: self.line.text.clone(),
            role,
            element,
            count,
            contents,
            expected,
            leeway,
        })
    }

    /// Messages then say which of several alike it is.
    pub fn named(mut self, name: &str) -> Self {
        self.line.text = format!("{name} = {}", self.line.text);
        self
    }

    fn formulas(&self) -> impl Iterator<Item = &Formula> {
        let mut numbers = match &self.values {
            Values::Constant(value) => vec![value],
            Values::Range(low, high) => vec![low, high],
            Values::Usual(_) | Values::File(_) => Vec::new(),
        };
        if let Some(Expectation::Constant(value)) = &self.expectation {
            numbers.push(value);
        }
        numbers.into_iter().filter_map(Number::formula).chain([&self.count])
    }

    fn checked_count(&self, count: i64) -> Result<u64> {
        // A configuration may need no scratch, and its kernel still takes the pointer.
        let count = if self.role == Role::Scratch && count == 0 { 1 } else { count };
        ensure!(
            (1..=MOST_ELEMENTS).contains(&count),
            "it has {count} elements, and must have from 1 to 2^40"
        );
        self.leeway.admit(count as u64)?;
        Ok(count as u64)
    }

    fn constant(&self, value: f64) -> Result<Contents> {
        self.admit(value)?;
        Ok(Contents::Random { low: value, span: 0.0 })
    }

    fn range(&self, low: f64, end: f64) -> Result<Contents> {
        ensure!(low < end, "the range is empty; its end is not part of it");
        self.admit(low)?;
        self.admit(end - 1.0)?;
        Ok(Contents::Random { low, span: end - low })
    }

    /// An integer must fit its type.
    fn admit(&self, value: f64) -> Result<()> {
        if self.element.kind == Kind::Integer {
            self.element.integer_bytes(value as i64)?;
        }
        Ok(())
    }
}
