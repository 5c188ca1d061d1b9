//! All that a build gets. The macro, `build::Config` and `probe emit` only differ in how they print it.

use crate::fleet::planned_constants;
use crate::render::{DEFAULT_PREFIX, c};
use crate::spec::{Spec, Tuning};
use crate::{Constant, Decode, InC, LoadError, PlanError, ProfileFile};
use gpu_consts_core::Profile;
use gpu_consts_core::tile::Request;
use std::fmt;
use std::path::PathBuf;

/// The constants of one profile or a fleet, and the parameters of each spec.
#[derive(Clone, Debug)]
pub struct Assembly {
    /// One for each member.
    pub profiles: Vec<Profile>,
    /// The constants that are safe on all members, with the tile.
    pub table: Vec<Constant>,
    /// One for each spec.
    pub tunings: Vec<Tuning>,
}

/// Why there is no [`Assembly`].
#[derive(Debug)]
pub enum AssemblyError {
    /// The request is impossible.
    Plan(PlanError),
    /// There are specs and several members.
    TunedFleet,
    /// There are specs, and the request wants a tile.
    TunedTile,
    /// The spec with this index does not load.
    Unloadable(usize, LoadError),
    /// The spec with this index does not go with the rest, for this reason.
    Unsuitable(usize, String),
}

impl Assembly {
    /// `members` are at least one.
    pub fn new(
        members: &[ProfileFile],
        request: &Request,
        specs: &[PathBuf],
        decode: Decode,
    ) -> Result<Self, AssemblyError> {
        if !specs.is_empty() && members.len() > 1 {
            return Err(AssemblyError::TunedFleet);
        }
        if !specs.is_empty() && request.wants_tile() {
            return Err(AssemblyError::TunedTile);
        }
        let profiles: Vec<Profile> = members.iter().map(ProfileFile::profile).collect();
        let mut table =
            planned_constants(members, &profiles, request).map_err(AssemblyError::Plan)?;
        let folded = |name: &str| name.to_lowercase().replace('-', "_");
        let mut tunings: Vec<Tuning> = Vec::new();
        for (index, path) in specs.iter().enumerate() {
            let unsuitable = |reason: String| AssemblyError::Unsuitable(index, reason);
            let spec = Spec::load(path, decode)
                .map_err(|error| AssemblyError::Unloadable(index, error))?;
            if tunings.iter().any(|earlier| folded(&earlier.name) == folded(&spec.name)) {
                return Err(unsuitable(format!("two specs are named `{}`; rename one", spec.name)));
            }
            let tuning = Tuning::new(&spec, &members[0]);
            tuning.refuse_another_budget(&profiles[0], request).map_err(unsuitable)?;
            tunings.push(tuning);
        }
        // A released spec may have the name of a later constant, and a lone one shares its namespace.
        if let [only] = &tunings[..] {
            let is_taken =
                |name: &str| only.constants().iter().any(|own| own.name.eq_ignore_ascii_case(name));
            table.retain(|constant| !is_taken(&constant.name));
        }
        Ok(Self { profiles, table, tunings })
    }

    /// The table, with the parameters of the spec if there is exactly one.
    pub fn constants(&self) -> Vec<Constant> {
        match &self.tunings[..] {
            [only] => [&self.table, only.constants()].concat(),
            _ => self.table.clone(),
        }
    }

    /// The table, with the constants of every spec after that spec's name, for a language with one
    /// namespace.
    ///
    /// # Errors
    /// If two would get one name.
    pub fn scoped_constants(&self) -> Result<Vec<Constant>, String> {
        let (mut constants, mut names) = (self.table.clone(), Vec::new());
        for (tuning, constant) in self
            .tunings
            .iter()
            .flat_map(|tuning| tuning.constants().iter().map(move |one| (tuning, one)))
            .filter(|(_, constant)| constant.options.is_none())
        {
            let name = tuning.scope.clone() + &constant.name.to_uppercase();
            if names.contains(&name) {
                return Err(format!(
                    "two specs would both define {name}; rename one, or its parameter"
                ));
            }
            names.push(name);
            let in_c = match &constant.in_c {
                InC::Define => InC::Scoped(tuning.scope.clone()),
                scoped => scoped.clone(),
            };
            constants.push(Constant { in_c, ..constant.clone() });
        }
        Ok(constants)
    }

    /// The `-D` options with which the kernel of `tuning` is built.
    pub fn defines(&self, tuning: &Tuning) -> Vec<String> {
        c::defines(&[&self.table, tuning.constants()].concat(), DEFAULT_PREFIX)
    }

    /// What the specs may not mean as it is read.
    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.tunings.iter().flat_map(|tuning| &tuning.warnings)
    }
}

impl fmt::Display for AssemblyError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Plan(error) => error.fmt(formatter),
            Self::TunedFleet => formatter.write_str(
                "each GPU has its own winner, so a fleet takes no `tuned`; load each profile, and choose with `select!`",
            ),
            Self::TunedTile => formatter
                .write_str("`tuned` takes the place of a tile; start from `Request::without_tile()`"),
            Self::Unloadable(_, error) => error.fmt(formatter),
            Self::Unsuitable(_, reason) => formatter.write_str(reason),
        }
    }
}

impl std::error::Error for AssemblyError {}
