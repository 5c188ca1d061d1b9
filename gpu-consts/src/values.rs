//! The user's own values by name, for code that is generic over [`Gpu`](crate::Gpu).

use gpu_consts_core::internal::{Operator, panic_with};

/// Named values: a profile's `[constants]`, or one kernel's tuned parameters.
///
/// Letter case makes no difference in a name. Each getter panics if there is no such value of its
/// type, so call it in a `const { }` block, where that fails the build.
#[derive(Clone, Copy, Debug)]
pub struct Values(#[doc(hidden)] pub &'static [(&'static str, Value)]);

/// The parameters of each kernel that `tuned = ...` names. Its methods panic as those of
/// [`Values`] do. Generic code reads `const { G::TUNINGS.get("softmax", "VEC") }`.
#[derive(Clone, Copy, Debug)]
pub struct Tunings(#[doc(hidden)] pub &'static [Tuning]);

#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub enum Value {
    Integer(i64),
    Float(f64),
    Flag(bool),
    Text(&'static str),
}

#[derive(Debug)]
#[doc(hidden)]
pub struct Tuning {
    pub name: &'static str,
    pub is_tuned: bool,
    pub best: Configuration,
    /// Empty unless the spec has the key `winners`.
    pub winners: &'static [Configuration],
    /// The largest value of each size, what must hold within those, and the winner if it does.
    pub rule: &'static [(&'static [u64], Term, usize)],
}

/// A winner's condition, or a part of it. It is data, as a `const fn` can call no pointer.
#[derive(Debug)]
#[doc(hidden)]
pub enum Term {
    Number(i64),
    Size(usize),
    Binary(Operator, &'static [Term; 2]),
}

/// The parameters, the defines and the options.
type Configuration = (Values, &'static [&'static str], &'static [&'static str]);

impl Values {
    /// An integer from 0 up.
    #[track_caller]
    pub const fn get(&self, name: &str) -> usize {
        match self.find(name) {
            Value::Integer(integer) if integer >= 0 && integer as u64 <= usize::MAX as u64 => {
                integer as usize
            }
            _ => panic_with(&["`", name, "` is no usize; use the getter of its type"]),
        }
    }

    /// Any integer.
    #[track_caller]
    pub const fn get_i64(&self, name: &str) -> i64 {
        match self.find(name) {
            Value::Integer(integer) => integer,
            _ => panic_with(&["`", name, "` is no integer; use the getter of its type"]),
        }
    }

    /// Any number.
    #[track_caller]
    pub const fn get_f64(&self, name: &str) -> f64 {
        match self.find(name) {
            Value::Float(float) => float,
            Value::Integer(integer) => integer as f64,
            _ => panic_with(&["`", name, "` is no number; use the getter of its type"]),
        }
    }

    /// `true` or `false`.
    #[track_caller]
    pub const fn get_bool(&self, name: &str) -> bool {
        match self.find(name) {
            Value::Flag(flag) => flag,
            _ => panic_with(&["`", name, "` is no boolean; use the getter of its type"]),
        }
    }

    /// A text.
    #[track_caller]
    pub const fn get_str(&self, name: &str) -> &'static str {
        match self.find(name) {
            Value::Text(text) => text,
            _ => panic_with(&["`", name, "` is no text; use the getter of its type"]),
        }
    }

    #[track_caller]
    const fn find(&self, name: &str) -> Value {
        let mut values = self.0;
        while let [(key, value), rest @ ..] = values {
            if is_same_name(key, name) {
                return *value;
            }
            values = rest;
        }
        panic_with(&[
            "there is no value `",
            name,
            "`; see the spec's [space] or the profile's [constants]",
        ])
    }
}

impl Tunings {
    /// A parameter that is an integer from 0 up. [`Tunings::values`] has those of other types.
    #[track_caller]
    pub const fn get(&self, kernel: &str, parameter: &str) -> usize {
        self.values(kernel).get(parameter)
    }

    /// All parameters of `kernel`.
    #[track_caller]
    pub const fn values(&self, kernel: &str) -> Values {
        self.find(kernel).best.0
    }

    /// The `DEFINES` of `kernel`: the profile's constants, and its parameters.
    #[track_caller]
    pub const fn defines(&self, kernel: &str) -> &'static [&'static str] {
        self.find(kernel).best.1
    }

    /// The `OPTIONS` of `kernel`: those of its spec's `options` that have a parameter.
    #[track_caller]
    pub const fn options(&self, kernel: &str) -> &'static [&'static str] {
        self.find(kernel).best.2
    }

    /// The `TUNED` of `kernel`: whether its parameters are a current winner.
    #[track_caller]
    pub const fn is_tuned(&self, kernel: &str) -> bool {
        self.find(kernel).is_tuned
    }

    /// The index of the winner for `sizes`: each size of the spec that has more than one value, in
    /// the spec's order. A value outside its range or list counts as the nearest, but no winner
    /// is given where it breaks `require` and the default does not.
    #[track_caller]
    pub const fn winner_for(&self, kernel: &str, sizes: &[usize]) -> usize {
        let mut rule = self.by_size(kernel).rule;
        while let [(largest, condition, winner), rest @ ..] = rule {
            if largest.len() != sizes.len() {
                panic_with(&[
                    "give `",
                    kernel,
                    "` each size of its spec that has more than one value",
                ]);
            }
            let mut index = 0;
            while index < sizes.len() && sizes[index] as u64 <= largest[index] {
                index += 1;
            }
            if index == sizes.len() && matches!(condition.value(sizes), Some(1)) {
                return *winner;
            }
            rule = rest;
        }
        0
    }

    /// The length of the `WINNERS` of `kernel`.
    #[track_caller]
    pub const fn winner_count(&self, kernel: &str) -> usize {
        self.by_size(kernel).winners.len()
    }

    /// As [`Tunings::values`], of the winner with this `index`.
    #[track_caller]
    pub const fn winner_values(&self, kernel: &str, index: usize) -> Values {
        self.by_size(kernel).winners[index].0
    }

    /// As [`Tunings::defines`], of the winner with this `index`.
    #[track_caller]
    pub const fn winner_defines(&self, kernel: &str, index: usize) -> &'static [&'static str] {
        self.by_size(kernel).winners[index].1
    }

    /// As [`Tunings::options`], of the winner with this `index`.
    #[track_caller]
    pub const fn winner_options(&self, kernel: &str, index: usize) -> &'static [&'static str] {
        self.by_size(kernel).winners[index].2
    }

    #[track_caller]
    const fn by_size(&self, kernel: &str) -> &'static Tuning {
        let tuning = self.find(kernel);
        if tuning.winners.is_empty() {
            panic_with(&[
                "`",
                kernel,
                "` has one winner for all sizes; add `winners = 4` to its spec",
            ]);
        }
        tuning
    }

    #[track_caller]
    const fn find(&self, kernel: &str) -> &'static Tuning {
        let mut tunings = self.0;
        while let [tuning, rest @ ..] = tunings {
            if is_same_name(tuning.name, kernel) {
                return tuning;
            }
            tunings = rest;
        }
        panic_with(&["there is no kernel `", kernel, "`; add its spec to `tuned = [...]`"])
    }
}

impl Term {
    const fn value(&self, sizes: &[usize]) -> Option<i64> {
        let (operator, [left, right]) = match self {
            Term::Number(number) => return Some(*number),
            Term::Size(place) => return Some(sizes[*place] as i64),
            Term::Binary(operator, sides) => (*operator, sides),
        };
        let Some(a) = left.value(sizes) else { return None };
        if let Some(result) = operator.short_circuit(a) {
            return Some(result);
        }
        let Some(b) = right.value(sizes) else { return None };
        operator.apply(a, b)
    }
}

/// `str::eq_ignore_ascii_case` is no `const fn` in Rust 1.88.
const fn is_same_name(a: &str, b: &str) -> bool {
    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    while let ([x, a_rest @ ..], [y, b_rest @ ..]) = (a, b)
        && x.eq_ignore_ascii_case(y)
    {
        (a, b) = (a_rest, b_rest);
    }
    a.is_empty() && b.is_empty()
}
