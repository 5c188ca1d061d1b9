//! Whether winners that were tuned for another version of a spec are still valid at its sizes.
//!
//! A build runs no search for a proof. It relies on the proof of `probe tune` while all that went
//! into it is unchanged, and otherwise on what the spans of the sizes show at once.

use super::fingerprint::hash;
use super::words::mentions;
use super::{Choice, Line, SizeConditions, Spec};
use crate::expression::{Expression, Operator};
use crate::render::DEFAULT_PREFIX;
use crate::{Branch, ProfileFile, Scalar, Winner, constants};
use gpu_consts_core::tile::Request;

impl Spec {
    /// Of the sizes and all that is asked of them, if a build needs it to trust a winner with this `rule`.
    pub fn sizes_fingerprint(&self, rule: &[Branch]) -> Option<String> {
        let has_conditions = rule.iter().any(|branch| branch.require.is_some());
        (has_conditions || self.constrains_arguments()).then(|| self.hash_of_conditions())
    }

    /// Whether `winner` is from before `winner_for` tested conditions, and may need some.
    pub(super) fn lacks_conditions(&self, winner: &Winner) -> bool {
        self.winners.is_some() && winner.sizes_fingerprint.is_none() && self.constrains_arguments()
    }

    /// What a build may use of `winner`, which is in `file`. It `is_same_spec` if it was tuned for
    /// this very spec and these sources.
    pub(super) fn usable_choice(
        &self,
        winner: &Winner,
        is_same_spec: bool,
        file: &ProfileFile,
    ) -> Option<Choice> {
        if winner.require_fingerprint != self.require_fingerprint() || self.lacks_conditions(winner)
        {
            return None;
        }
        let choice = self.choice_of(winner)?;
        let is_valid = match &winner.sizes_fingerprint {
            _ if is_same_spec => true,
            Some(stored) => *stored == self.hash_of_conditions(),
            None if self.sizes_fingerprint(&choice.rule).is_some() => false,
            None => self.plainly_allows(&choice.places, file),
        };
        is_valid.then_some(choice)
    }

    /// Whether a `require` or a `/` in a grid reads an argument of `winner_for`, or a captured one.
    fn constrains_arguments(&self) -> bool {
        let launches = self.cuda().map_or(&[][..], |cuda| &cuda.launches);
        let is_captured = self.cuda().is_some_and(|cuda| !cuda.captures.is_empty());
        let is_argument = |name: &str| match self.sizes.iter().find(|size| size.name == name) {
            Some(size) => self.winners.is_some() && size.values.len() > 1,
            None => {
                is_captured
                    && self.parameter_place(name).is_none()
                    && !name.starts_with(DEFAULT_PREFIX)
            }
        };
        let parsed = |line: &Line| {
            let mut named = |name: &str| {
                Ok(if is_argument(name) { Expression::Size(0) } else { Expression::TRUE })
            };
            Expression::parse(&line.text, &mut named).unwrap_or(Expression::TRUE)
        };
        let divides_one = |part: &Expression| part.is_of(Operator::Divide) && part.reads_sizes();
        self.require.iter().any(|rule| parsed(rule).reads_sizes())
            || launches
                .iter()
                .flat_map(|launch| &launch.grid)
                .any(|side| parsed(side).contains(&divides_one))
    }

    /// A change here gives every stale winner that has it the default.
    fn hash_of_conditions(&self) -> String {
        let mut lists: Vec<&[Line]> = vec![&self.require];
        let mut parts = Vec::new();
        if let Some(cuda) = self.cuda() {
            for launch in &cuda.launches {
                lists.extend([
                    launch.when.as_slice(),
                    &launch.block,
                    &launch.grid,
                    &launch.cluster,
                ]);
                lists.push(launch.shared_bytes.as_slice());
            }
            parts.push(cuda.allows_stricter.to_string());
        }
        let mut lines = String::new();
        for list in lists {
            for line in list {
                lines.extend(line.text.split_whitespace().chain([","]));
            }
            lines.push(';');
        }
        // A winner is held against the default.
        for parameter in self.space.iter().filter(|parameter| mentions(&lines, &parameter.name)) {
            parts.push(format!(
                "{}={}",
                parameter.name,
                parameter.values[0].integer().unwrap_or(0)
            ));
        }
        for size in &self.sizes {
            parts.push(format!("{}={:?}/{}", size.name, size.values, size.step.unwrap_or(0)));
        }
        parts.push(lines);
        hash(parts.iter().map(String::as_bytes))
    }

    /// Whether each condition of each of `configurations` plainly holds at all sizes, or is one that
    /// the default has too.
    fn plainly_allows(&self, configurations: &[Vec<usize>], file: &ProfileFile) -> bool {
        let profile = file.profile();
        let of_gpu = constants(file, &profile, &Request::without_tile(), None);
        let named = |name: &str| {
            let constant = || {
                let name = name.strip_prefix(DEFAULT_PREFIX)?;
                of_gpu.iter().find(|constant| constant.name == name)?.value.as_ref()?.integer()
            };
            let size = self.sizes.iter().position(|size| size.name == name).map(Expression::Size);
            let known = size.or(self.parameter_place(name).map(Expression::Parameter));
            known.or_else(|| constant().map(Expression::Number)).ok_or_else(String::new)
        };
        // A line with a captured argument or a mistake counts as 1, which asks nothing.
        let parse = |line: &Line| {
            Ok(Expression::parse(&line.text, &mut &named).unwrap_or(Expression::TRUE))
        };
        let conditions = SizeConditions::of(self, &profile, &[], &parse).unwrap_or_default();
        let default = self.integers(&vec![0; self.space.len()]);
        self.size_spans().iter().all(|sizes| {
            let of_default = conditions.filled_in(&default, sizes);
            let is_shared = |condition: &Expression| {
                *condition != Expression::FALSE && of_default.all().any(|own| own == condition)
            };
            configurations.iter().all(|places| {
                conditions.filled_in(&self.integers(places), sizes).all().all(is_shared)
            })
        })
    }

    fn parameter_place(&self, name: &str) -> Option<usize> {
        self.space.iter().position(|parameter| parameter.name == name)
    }

    /// The parameters with these `places` as expressions read them. A float or a text is 0.
    pub fn integers(&self, places: &[usize]) -> Vec<i64> {
        let values =
            self.space.iter().zip(places).map(|(parameter, &place)| &parameter.values[place]);
        values.map(|value| value.integer().unwrap_or(0)).collect()
    }
}

impl Scalar {
    /// As an expression reads it.
    pub fn integer(&self) -> Option<i64> {
        match *self {
            Scalar::Unsigned(number) => number.try_into().ok(),
            Scalar::Negative(number) => Some(number),
            Scalar::Flag(flag) => Some(flag.into()),
            Scalar::Float(_) | Scalar::Text(_) => None,
        }
    }
}
