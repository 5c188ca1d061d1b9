//! Which values of a spec a build gets from a profile.

use super::fingerprint::MAX_LISTED_BYTES;
use super::{Choice, Parameter, Spec};
use crate::{Constant, InC, Owner, ProfileFile, Scalar, Winners};
use gpu_consts_core::Profile;
use gpu_consts_core::tile::Request;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{fmt, fs};

/// The constants that a request can change.
const BUDGETS: [&str; 2] = ["GPU_SHARED_BUDGET_BYTES", "GPU_BALANCE_OPS_PER_BYTE"];

/// A kernel's parameters on one profile.
#[derive(Clone, Debug)]
pub struct Tuning {
    /// The spec's name.
    pub name: String,
    /// As [`Spec::scope`].
    pub scope: String,
    /// `None` if the values are a current winner.
    pub staleness: Option<Staleness>,
    /// The files that this was made from and that exist.
    pub inputs: Vec<PathBuf>,
    /// What the spec may not mean as it is read.
    pub warnings: Vec<String>,
    parameters: Vec<Constant>,
}

/// Why a profile has no current winner.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Staleness {
    /// It has none at all.
    Missing,
    /// The spec or a source is not what was tuned.
    Changed,
    /// This has happened to a file that the winner lists.
    File(String),
    /// The winners are from before `winner_for` tested conditions, and may need some.
    Unproven,
    /// A source cannot be read, for this reason.
    Unreadable(String),
}

impl Spec {
    /// For each parameter, the place of the winner's value in its list, or the default's for a new
    /// parameter. `None` if a value has left the space.
    pub(super) fn places_of(&self, values: &BTreeMap<String, Scalar>) -> Option<Vec<usize>> {
        let mut places = Vec::new();
        for parameter in &self.space {
            places.push(match values.get(&parameter.name) {
                Some(best) => parameter.values.iter().position(|value| value.equals(best))?,
                None => 0,
            });
        }
        Some(places)
    }

    /// What its names in C start with, such as `NORM_`.
    pub fn scope(&self) -> String {
        self.name.to_uppercase().replace('-', "_") + "_"
    }

    /// `TUNED`, and the constants of the configuration with these `places`.
    pub fn constants(&self, places: &[usize], is_tuned: bool, origin: &str) -> Vec<Constant> {
        let parameter = |(parameter, &place): (&Parameter, &usize)| {
            let value = Some(parameter.values[place].clone());
            let is_macro = self.cuda().is_none_or(|cuda| cuda.is_macro(parameter));
            Constant {
                name: parameter.name.clone(),
                rust_type: parameter.rust_type,
                owner: Owner::Spec,
                in_c: if is_macro { InC::Define } else { InC::Scoped(self.scope()) },
                ..Constant::plain("", value, "A parameter of the kernel.", origin)
            }
        };
        let kernel = |(name, kernel): (String, String)| {
            let meaning = "The C++ name of the kernel to launch.";
            Constant {
                owner: Owner::Spec,
                in_c: InC::ScopedTokens(self.scope()),
                ..Constant::plain(&name, Some(Scalar::Text(kernel)), meaning, origin)
            }
        };
        let meaning = "Whether the parameters won for this very spec and these very sources.";
        let tuned = Constant::plain("TUNED", Some(Scalar::Flag(is_tuned)), meaning, "derived");
        let mut constants = vec![Constant { owner: Owner::User, ..tuned }];
        constants.extend(self.space.iter().zip(places).map(parameter));
        constants.extend(self.kernel_constants().into_iter().zip(self.kernels(places)).map(kernel));
        constants.extend(self.options_constant(places, origin));
        constants
    }

    /// `KERNEL`, or `KERNEL_0` and so on. Only a spec with the key `macros` has them.
    pub(crate) fn kernel_constants(&self) -> Vec<String> {
        match self.cuda().filter(|cuda| cuda.macros.is_some()).map(|cuda| cuda.launches.len()) {
            None => Vec::new(),
            Some(1) => vec!["KERNEL".to_owned()],
            Some(count) => (0..count).map(|index| format!("KERNEL_{index}")).collect(),
        }
    }
}

impl Tuning {
    /// The winner of `file` if it can still be used, and else the default. In a build that
    /// `probe tune` has started, it is the configuration on trial.
    pub fn new(spec: &Spec, file: &ProfileFile) -> Self {
        Self::with_trial(spec, file, spec.on_trial())
    }

    /// As [`Tuning::new`], but a `trial` with these places is given as a current winner would be.
    pub fn with_trial(spec: &Spec, file: &ProfileFile, trial: Option<Vec<usize>>) -> Self {
        let contents = spec.read_sources();
        let readable = contents.as_deref().unwrap_or_default();
        let warnings = spec.doubts(readable).iter().map(|doubt| doubt.message.clone()).collect();
        let winner = file.tuned.get(&spec.name);
        let is_same_spec = winner
            .zip(contents.as_ref().ok())
            .is_some_and(|(winner, contents)| winner.fingerprint == spec.fingerprint(contents));
        let choice = winner.and_then(|winner| spec.usable_choice(winner, is_same_spec, file));
        let staleness = match (winner, contents) {
            (None, _) => Some(Staleness::Missing),
            (_, Err(reason)) => Some(Staleness::Unreadable(reason)),
            (Some(winner), Ok(_)) => match spec.changed_file(&winner.files) {
                Some(change) => Some(Staleness::File(change)),
                None if is_same_spec && spec.lacks_conditions(winner) => Some(Staleness::Unproven),
                None if is_same_spec && choice.is_some() => None,
                None => Some(Staleness::Changed),
            },
        };
        let (staleness, choice) = match trial {
            Some(places) => (None, Some(Choice::of_one(places))),
            None => (staleness, choice),
        };
        let origin = match (&staleness, &choice) {
            (None, _) => "tuned",
            (Some(_), Some(_)) => "tuned before the spec or a source changed",
            (Some(_), None) => "the default",
        };
        let Choice { places, rule } = choice.unwrap_or(Choice::of_one(vec![0; spec.space.len()]));
        spec.leave_receipt(&places[0]);
        let constants = |places: &Vec<usize>| spec.constants(places, staleness.is_none(), origin);
        let mut parameters = constants(&places[0]);
        if spec.winners.is_some() {
            let without_tuned = |places| {
                let mut own = constants(places);
                own.retain(|one| one.owner == Owner::Spec);
                // A released `Winner` gets no new field unless it needs one.
                own.retain(|one| one.options.is_none() || spec.tunes_options());
                own
            };
            let configurations = places.iter().map(without_tuned).collect();
            parameters.push(Constant::winners(Winners::new(spec, configurations, rule)));
        }
        let mut inputs = Vec::new();
        let listed = winner.iter().flat_map(|winner| &winner.files).map(|file| &file.path);
        for name in spec.sources.iter().map(|source| &source.text).chain(listed) {
            let path = spec.folder().join(name);
            // The macro has the compiler read each input whole.
            if path.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_LISTED_BYTES) {
                inputs.push(path);
            }
        }
        inputs.push(spec.path.clone());
        Self {
            name: spec.name.clone(),
            scope: spec.scope(),
            warnings,
            parameters,
            staleness,
            inputs,
        }
    }

    /// `TUNED`, a constant for each parameter and kernel, `OPTIONS`, and `WINNERS` if the spec asks for them.
    pub fn constants(&self) -> &[Constant] {
        &self.parameters
    }

    /// Tuning compiles with the default budget, so a kernel that reads another is not the one that won.
    pub(crate) fn refuse_another_budget(
        &self,
        profile: &Profile,
        request: &Request,
    ) -> Result<(), String> {
        let tuned = Request::without_tile();
        let changes = [
            request.shared_budget_bytes(profile) != tuned.shared_budget_bytes(profile),
            request.balance_ops_per_byte(profile) != tuned.balance_ops_per_byte(profile),
        ];
        // The last input is the spec, whose expressions are evaluated only while tuning.
        let is_read = |name: &str| {
            let mut texts =
                self.inputs.iter().rev().skip(1).map(|path| fs::read(path).unwrap_or_default());
            texts.any(|bytes| String::from_utf8_lossy(&bytes).contains(name))
        };
        match (0..BUDGETS.len()).find(|&index| changes[index] && is_read(BUDGETS[index])) {
            Some(index) => Err(format!(
                "the kernel mentions {}, which has its default while it is tuned; leave out the \
                 arguments that change it, or read a limit such as GPU_SHARED_OPT_IN_BYTES",
                BUDGETS[index]
            )),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Staleness {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Staleness::Missing => formatter.write_str("the winner is missing"),
            Staleness::Changed => {
                formatter.write_str("the winner is stale, as the spec or a source has changed")
            }
            Staleness::File(change) => write!(formatter, "the winner is stale, as {change}"),
            Staleness::Unproven => formatter.write_str(
                "the winners are stale, as they lack the conditions that they need of the sizes",
            ),
            Staleness::Unreadable(reason) => write!(formatter, "the winner is stale: {reason}"),
        }
    }
}
