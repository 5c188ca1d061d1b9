//! What one row of the table of fields says.

use super::sizes::MAX_32_BITS;
use super::tolerance::Tolerance;
use super::usual::Usual;

/// All that is known of a field, apart from how to measure it.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// Its key in a profile file.
    pub key: &'static str,
    /// One sentence with its meaning and unit.
    pub meaning: &'static str,
    /// What its number counts.
    pub unit: Unit,
    /// What depends on it.
    pub role: Role,
    /// The `CUdevice_attribute` that reports it.
    pub attribute: Option<i32>,
    /// The lowest and highest value that loads. Released files must open, so it never narrows.
    pub range: (u64, u64),
    /// Whether only a power of two loads.
    pub is_power_of_two: bool,
    /// What real GPUs have. A value outside it loads, and `probe verify` warns.
    pub usual: Option<Usual>,
    /// `None` if `probe record` does not measure it.
    pub measured: Option<Measured>,
    /// The first format of a profile file that has it.
    pub format: u64,
}

/// What a field's number counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the suffix of its keys")]
pub enum Unit {
    Count,
    Flag,
    Bits,
    Bytes,
    Mib,
    Cycles,
    Khz,
    MbPerS,
    MtPerS,
    GflopPerS,
}

/// What depends on a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Launches do. Every profile has it, and the runtime check compares it.
    Limit(Safe),
    /// It tells devices of one architecture apart, and the runtime check compares it.
    Identity,
    /// Every tabled architecture has it, so its constant is no `Option`.
    Basic,
    /// Its constant is `None` until someone measures or publishes it.
    Optional,
}

/// Of two values of a limit, the one that a kernel may assume and still launch under both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Safe {
    /// It is something that the GPU has.
    Lower,
    /// It is something that the GPU takes, as a reserve or by rounding up.
    Higher,
}

/// What goes with a field that `probe record` measures.
#[derive(Clone, Copy, Debug)]
pub struct Measured {
    /// How far two measurements may differ.
    pub tolerance: Tolerance,
    /// What the value means for a kernel, for `probe report`.
    pub advice: &'static str,
}

/// The start of a row: an optional field that is never 0, unless it is a flag.
pub(super) const fn of(unit: Unit) -> Row {
    Row {
        key: "",
        meaning: "",
        unit,
        role: Role::Optional,
        attribute: None,
        range: if matches!(unit, Unit::Flag) { (0, 1) } else { (1, MAX_32_BITS) },
        is_power_of_two: false,
        usual: None,
        measured: None,
        format: 1,
    }
}

impl Row {
    /// Whether it came after the first release, so that a user may have its constant's name.
    pub const fn is_later(&self) -> bool {
        self.format > 1
    }

    pub(super) const fn since_format(self, format: u64) -> Self {
        Self { format, ..self }
    }

    pub(super) const fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub(super) const fn limit(self, safe: Safe) -> Self {
        self.role(Role::Limit(safe))
    }

    pub(super) const fn attribute(self, number: i32) -> Self {
        Self { attribute: Some(number), ..self }
    }

    pub(super) const fn range(self, lowest: u64, highest: u64) -> Self {
        Self { range: (lowest, highest), ..self }
    }

    pub(super) const fn power_of_two(self) -> Self {
        Self { is_power_of_two: true, ..self }
    }

    pub(super) const fn usually(self, usual: Usual) -> Self {
        Self { usual: Some(usual), ..self }
    }

    pub(super) const fn measured(self, tolerance: Tolerance, advice: &'static str) -> Self {
        Self { measured: Some(Measured { tolerance, advice }), ..self }
    }
}
