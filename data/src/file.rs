//! What a profile file holds.

use crate::{Branch, Scalar};
use gpu_consts_core::{ComputeCapability, Field};
use std::collections::BTreeMap;

/// The newest format that this release reads.
pub const FORMAT: u64 = 4;

/// A profile file, with its values grouped by origin.
#[derive(Clone, Debug, PartialEq)]
pub struct ProfileFile {
    /// The profile's own name.
    pub name: String,
    /// What the driver calls the device.
    pub device_name: String,
    /// The number of its architecture.
    pub compute_capability: ComputeCapability,
    /// Whether its limits stand without the table of architectures, which lacked or contradicted
    /// them when it was recorded.
    pub standalone: bool,
    /// Where the queried values were read, if not from the driver by `probe record`.
    pub source: Option<String>,
    /// The driver's answers.
    pub queried: BTreeMap<Field, u64>,
    /// What the driver or a paste lacked, from the table of architectures.
    pub architecture: BTreeMap<Field, u64>,
    /// What follows from the driver's occupancy answers.
    pub derived: BTreeMap<Field, u64>,
    /// What `probe record` measured.
    pub measured: BTreeMap<Field, Measurement>,
    /// What it tried to measure, with the reason why it could not.
    pub inconclusive: BTreeMap<Field, String>,
    /// The conditions of the measurement.
    pub conditions: Conditions,
    /// The conditions of measured values that a later record could not measure again.
    pub kept: BTreeMap<Field, Conditions>,
    /// Figures from documents.
    pub published: BTreeMap<Field, Published<u64>>,
    /// The kind of DRAM, which no driver reports.
    pub memory_type: Option<Published<String>>,
    /// The user's own values.
    pub constants: BTreeMap<String, Scalar>,
    /// What `probe tune` found, by the name of the spec.
    pub tuned: BTreeMap<String, Winner>,
}

/// The fastest configuration of one kernel.
#[derive(Clone, Debug, PartialEq)]
pub struct Winner {
    /// Each parameter's value.
    pub best: BTreeMap<String, Scalar>,
    /// Its time, as the geometric mean over the spec's sizes.
    pub micros: f64,
    /// The same for the spec's default.
    pub default_micros: f64,
    /// Of the spec and its sources.
    pub fingerprint: String,
    /// Of `require` alone, which tells whether a stale winner is still allowed.
    pub require_fingerprint: String,
    /// Of the sizes and what the spec asks of them, where a build cannot tell without it whether a
    /// stale winner is still valid.
    pub sizes_fingerprint: Option<String>,
    /// The user's files that the tuning read. Empty if those are only the spec's sources.
    pub files: Vec<ListedFile>,
    /// When and how it was timed.
    pub conditions: Conditions,
    /// What compiled it, unless a command did.
    pub compiler: Option<String>,
    /// If its spec has the key `winners`.
    pub by_size: Option<BySize>,
    /// Of a whole program, the kernels with the most time. Only `probe report` reads them.
    pub kernels: Vec<KernelTimes>,
    /// The time against each parameter. Only `probe report` reads them.
    pub sweeps: Vec<Sweep>,
}

/// One kernel of a program. A time is 0 where it did not run.
#[derive(Clone, Debug, PartialEq)]
pub struct KernelTimes {
    /// Without the arguments of its template.
    pub name: String,
    /// With the winner.
    pub micros: f64,
    /// With the spec's default.
    pub default_micros: f64,
}

/// What a search saw of one parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct Sweep {
    /// Its name.
    pub parameter: String,
    /// Those that were timed.
    pub values: Vec<Scalar>,
    /// For each value, the least time of a right configuration that has it.
    pub micros: Vec<f64>,
    /// The values that failed in every configuration that was tried with them.
    pub failed: Vec<Scalar>,
    /// The kernels of a program whose time that is. If there are none, it is the whole time.
    pub kernels: Vec<String>,
}

/// A file whose change makes a winner stale.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedFile {
    /// From the spec's folder, with `/` between its parts.
    pub path: String,
    /// Of its contents when the winner was tuned.
    pub hash: String,
}

impl Winner {
    /// The oldest format that has all its keys.
    fn format(&self) -> u64 {
        let mut rule = self.by_size.iter().flat_map(|by_size| &by_size.rule);
        let has_conditions =
            self.sizes_fingerprint.is_some() || rule.any(|line| line.require.is_some());
        let has_plots = !self.kernels.is_empty() || !self.sweeps.is_empty();
        if has_conditions || has_plots || !self.files.is_empty() {
            return 4;
        }
        if self.by_size.is_some() { 3 } else { 2 }
    }
}

/// Several winners, and the sizes that each is for.
#[derive(Clone, Debug, PartialEq)]
pub struct BySize {
    /// Each one's parameters. The first is [`Winner::best`].
    pub winners: Vec<BTreeMap<String, Scalar>>,
    /// The first branch that holds decides, and the last always holds.
    pub rule: Vec<Branch>,
    /// Along each size, for a plot.
    pub times: Vec<TimedSize>,
}

/// What the winners and the default took at one set of sizes.
#[derive(Clone, Debug, PartialEq)]
pub struct TimedSize {
    /// The name and the value of each size that has more than one.
    pub at: Vec<(String, i64)>,
    /// One for each winner, which is 0 where that is not valid.
    pub micros: Vec<f64>,
    /// Of the spec's default.
    pub default_micros: f64,
}

/// The result of measuring one field.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measurement {
    /// A number.
    Value {
        /// The median of the passes.
        value: u64,
        /// Their range, as a share of the median.
        spread_percent: f64,
    },
    /// The limit was not reached: this is the most that was tried.
    AtLeast(u64),
}

/// A figure from a document.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Published<T> {
    /// The figure.
    pub value: T,
    /// The document.
    pub source: String,
}

/// When and how a measurement was made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conditions {
    /// The day, in UTC.
    pub date: Option<String>,
    /// The CUDA version that the driver supports.
    pub driver: Option<String>,
    /// The SM clock.
    pub clock_khz: Option<u64>,
}

impl ProfileFile {
    /// A file with nothing but its header.
    pub fn new(name: &str, device_name: &str, compute_capability: ComputeCapability) -> Self {
        Self {
            name: name.to_owned(),
            device_name: device_name.to_owned(),
            compute_capability,
            standalone: false,
            source: None,
            queried: BTreeMap::new(),
            architecture: BTreeMap::new(),
            derived: BTreeMap::new(),
            measured: BTreeMap::new(),
            inconclusive: BTreeMap::new(),
            conditions: Conditions::default(),
            kept: BTreeMap::new(),
            published: BTreeMap::new(),
            memory_type: None,
            constants: BTreeMap::new(),
            tuned: BTreeMap::new(),
        }
    }

    /// The oldest format that holds all of this, so that as many releases as possible read it.
    pub fn format(&self) -> u64 {
        let holds = |field: &&Field| {
            self.queried.contains_key(field)
                || self.measured.contains_key(field)
                || self.inconclusive.contains_key(field)
                || self.published.contains_key(field)
        };
        let of_fields = Field::ALL.iter().filter(holds).map(|field| field.row().format);
        let without_winners = of_fields.fold(if self.kept.is_empty() { 1 } else { 2 }, u64::max);
        self.tuned.values().map(Winner::format).fold(without_winners, u64::max)
    }

    /// When and how `field` was measured.
    pub fn conditions_of(&self, field: Field) -> &Conditions {
        self.kept.get(&field).unwrap_or(&self.conditions)
    }
}

impl Measurement {
    /// The number, unless this is only a bound.
    pub fn value(self) -> Option<u64> {
        match self {
            Measurement::Value { value, .. } => Some(value),
            Measurement::AtLeast(_) => None,
        }
    }
}
