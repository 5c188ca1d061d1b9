//! From one profile or several to constants that are safe on all of them.

use crate::constants::WORKSPACE_NAME;
#[cfg(feature = "probe")]
use crate::constants::tile_constants;
use crate::{Constant, ProfileFile, RowTiles, Scalar, constants};
use gpu_consts_core::internal::{Safe, next_splits, plan_if_wanted, plan_rows};
use gpu_consts_core::tile::{Candidate, Cause, Request, Tile, TileError, evaluate, shortlist};
use gpu_consts_core::{ComputeCapability, Field, Math, Profile, fit};
use std::fmt;

/// Of each member's own best tiles, this many are tried on the others.
const TILES_OF_A_MEMBER: usize = 512;

/// Why there is no tile.
#[derive(Clone, Debug)]
pub struct PlanError {
    /// Which argument is at fault.
    pub cause: Cause,
    message: String,
}

/// Profiles that share one kernel, and what is asked of that kernel.
pub struct Fleet<'a> {
    profiles: &'a [Profile],
    request: Request,
}

/// One tile, as each member lays it out.
pub struct FleetTile {
    layouts: Vec<Tile>,
    /// On the member where it does worst, its speed as a share of that member's own best tile.
    pub worst_share: f64,
}

/// Every constant of `members`, of which there is at least one, with the tile of `request`.
///
/// # Errors
/// If an argument is impossible or no tile fits, with the member that causes it.
pub(crate) fn planned_constants(
    members: &[ProfileFile],
    profiles: &[Profile],
    request: &Request,
) -> Result<Vec<Constant>, PlanError> {
    let fleet = Fleet::new(profiles, request);
    let request = fleet.request;
    let tiles: Vec<Option<Tile>> = if profiles.len() > 1 && request.wants_tile() {
        let best = fleet.tiles(&[])?.swap_remove(0);
        best.layouts.iter().copied().map(Some).collect()
    } else {
        on_each(profiles, |profile| plan_if_wanted(profile, &request).map_err(Box::new))?
    };
    let table = |((file, profile), tile): (_, Option<Tile>)| {
        constants(file, profile, &request, tile.as_ref())
    };
    let mut table = merged(members.iter().zip(profiles).zip(tiles).map(table));
    if request.has_row_range() && request.wants_tile() {
        let rows = row_tiles(profiles, &request)?;
        if let Some(workspace) = table.iter_mut().find(|constant| constant.name == WORKSPACE_NAME) {
            workspace.value = Some(Scalar::Unsigned(rows.workspace_bytes()));
        }
        table.push(Constant::tiles(rows));
    }
    Ok(table)
}

/// The tiles for the range of rows in `request`.
///
/// # Errors
/// If an argument is impossible or no tile fits, and for a fleet.
pub fn row_tiles(profiles: &[Profile], request: &Request) -> Result<RowTiles, PlanError> {
    let [profile] = profiles else {
        let message = "a range of rows is for one GPU; plan for each, and choose with `select!`";
        return Err(PlanError { cause: Cause::Shape, message: message.to_owned() });
    };
    let plan = plan_rows(profile, request);
    let plan = plan.map_err(|error| PlanError::new(profiles, profile, error.cause(), error))?;
    Ok(RowTiles::new(&plan, request))
}

impl<'a> Fleet<'a> {
    /// One kernel uses tensor cores by default only if every member has them.
    pub fn new(profiles: &'a [Profile], request: &Request) -> Self {
        let is_plain = |profile: &Profile| request.math_on(profile) == Math::Simt;
        let is_mixed = profiles.iter().any(is_plain) && !profiles.iter().all(is_plain);
        Self { profiles, request: if is_mixed { request.math(Math::Simt) } else { *request } }
    }

    /// The tiles that fit every member, by their worst case, best first. There is at least
    /// one. They are among `candidates`, or if there are none, among the planner's own.
    ///
    /// # Errors
    /// If an argument is impossible or no tile fits, with the member that causes it.
    pub fn tiles(&self, candidates: &[Candidate]) -> Result<Vec<FleetTile>, PlanError> {
        let Self { profiles, request } = self;
        let shortlists = on_each(profiles, |profile| {
            let tiles = shortlist::<TILES_OF_A_MEMBER>(profile, request).map_err(Box::new)?;
            Ok(tiles.into_iter().flatten().collect::<Vec<Tile>>())
        })?;
        let mut sizes = Vec::new();
        for tile in shortlists.iter().flatten() {
            let size = (tile.m, tile.n, tile.k, tile.stages, tile.threads);
            if let Err(place) = sizes.binary_search(&size) {
                sizes.insert(place, size);
            }
        }
        let own = sizes
            .into_iter()
            .map(|(m, n, k, stages, threads)| Candidate::new(m, n, k, stages, threads));
        let are_own = candidates.is_empty();
        let candidates: Vec<Candidate> = if are_own { own.collect() } else { candidates.to_vec() };

        let (mut tiles, mut first_error) = (Vec::<FleetTile>::new(), None);
        for candidate in candidates {
            let lay_out = if are_own { Self::lay_out_for_triton_too } else { Self::lay_out };
            let with_splits = |splits: usize| {
                Ok(FleetTile::new(lay_out(self, candidate.with_splits(splits))?, &shortlists))
            };
            match with_splits(1) {
                Ok(mut best) => {
                    for splits in self.disputed_splits(candidate) {
                        match with_splits(splits) {
                            Ok(split) if split.worst_share > best.worst_share => best = split,
                            _ => {}
                        }
                    }
                    let place = tiles.partition_point(|tile| tile.worst_share >= best.worst_share);
                    tiles.insert(place, best);
                }
                Err(error) => _ = first_error.get_or_insert(error),
            }
        }
        match first_error {
            Some(error) if tiles.is_empty() => Err(error),
            _ => Ok(tiles),
        }
    }

    /// The splits of k from the fewest to the most parts that a member would choose for `candidate`,
    /// apart from 1.
    fn disputed_splits(&self, candidate: Candidate) -> Vec<usize> {
        if !self.request.has_splits() {
            return Vec::new();
        }
        let (mut splits, mut most) = (usize::MAX, 1);
        for profile in self.profiles {
            let own = evaluate(profile, &self.request, candidate).map_or(1, |tile| tile.splits);
            (splits, most) = (splits.min(own).max(2), most.max(own));
        }
        let mut disputed = Vec::new();
        while splits <= most {
            disputed.push(splits);
            splits = next_splits(splits);
        }
        disputed
    }

    /// Each member's layout of `candidate`. A launch has one size of shared memory, so each must have
    /// room for the largest.
    ///
    /// # Errors
    /// If an argument is impossible or no tile fits, with the member that causes it.
    pub fn lay_out(&self, candidate: Candidate) -> Result<Vec<Tile>, PlanError> {
        let Self { profiles, request } = self;
        let mut layouts =
            on_each(profiles, |profile| evaluate(profile, request, candidate).map_err(Box::new))?;
        let shared_bytes = layouts.iter().map(|tile| tile.shared_bytes).max().unwrap_or(0);
        for (profile, tile) in profiles.iter().zip(&mut layouts) {
            tile.shared_bytes = shared_bytes;
            let resident = fit(profile, &request.launch_of(tile));
            let resident = resident
                .map_err(|misfit| PlanError::new(profiles, profile, Cause::NoFit, misfit))?;
            tile.blocks_per_sm = resident.blocks_per_sm;
        }
        Ok(layouts)
    }

    /// As [`Self::lay_out`], with room for what Triton takes on each, as the planner's own tiles have.
    fn lay_out_for_triton_too(&self, candidate: Candidate) -> Result<Vec<Tile>, PlanError> {
        let layouts = self.lay_out(candidate)?;
        let Tile { m, n, k, warps, shared_bytes, splits, math, .. } = layouts[0];
        if math == Math::Simt {
            return Ok(layouts);
        }
        let stages = layouts.iter().map(|tile| tile.triton_stages).min().unwrap_or(1);
        let in_triton =
            self.lay_out(Candidate::triton(m, n, k, stages, warps).with_splits(splits))?;
        match in_triton[0].shared_bytes {
            bytes if bytes > shared_bytes => self.lay_out(candidate.shared_bytes(bytes)),
            _ => Ok(layouts),
        }
    }
}

/// A profile with the values of a fleet's `table`, on which only what fits every member fits.
pub fn common_profile(table: &[Constant], oldest: ComputeCapability) -> Profile {
    let value = |field: Field| {
        let constant =
            table.iter().find(|constant| constant.name.eq_ignore_ascii_case(field.key()))?;
        constant.value.as_ref().and_then(magnitude)
    };
    let known = Field::ALL.iter().filter_map(|&field| Some((field, value(field)?)));
    known.fold(Profile::new("fleet", "fleet", oldest), |profile, (field, value)| {
        profile.with(field, value)
    })
}

impl FleetTile {
    /// `shortlists` are each member's own tiles, best first.
    fn new(layouts: Vec<Tile>, shortlists: &[Vec<Tile>]) -> Self {
        let share = |(own, tile): (&Vec<Tile>, &Tile)| {
            own[0].estimated_cycles.max(1) as f64 / tile.estimated_cycles.max(1) as f64
        };
        let worst_share = shortlists.iter().zip(&layouts).map(share).fold(f64::MAX, f64::min);
        Self { layouts, worst_share }
    }

    /// Its `TILE_*` constants under `request`.
    #[cfg(feature = "probe")]
    pub fn constants(&self, request: &Request) -> Vec<Constant> {
        merged(self.layouts.iter().map(|tile| tile_constants(tile, request)))
    }

    /// The model's time on the slowest member.
    #[cfg(feature = "probe")]
    pub fn estimated_cycles(&self) -> u64 {
        self.layouts.iter().map(|tile| tile.estimated_cycles).max().unwrap_or(0)
    }
}

fn on_each<T>(
    profiles: &[Profile],
    work: impl Fn(&Profile) -> Result<T, Box<TileError>>,
) -> Result<Vec<T>, PlanError> {
    let mut results = Vec::new();
    for profile in profiles {
        match work(profile) {
            Ok(result) => results.push(result),
            Err(error) => return Err(PlanError::new(profiles, profile, error.cause(), error)),
        }
    }
    Ok(results)
}

fn merged(mut tables: impl Iterator<Item = Vec<Constant>>) -> Vec<Constant> {
    let mut table = tables.next().unwrap_or_default();
    for other in tables {
        for constant in &mut table {
            let twin = other.iter().find(|twin| twin.name == constant.name);
            constant.merge(twin);
        }
    }
    table
}

fn magnitude(value: &Scalar) -> Option<u64> {
    match *value {
        Scalar::Unsigned(number) => Some(number),
        Scalar::Flag(flag) => Some(flag.into()),
        Scalar::Negative(_) | Scalar::Float(_) | Scalar::Text(_) => None,
    }
}

impl Constant {
    /// Makes this true of the member that has `twin` too.
    fn merge(&mut self, twin: Option<&Constant>) {
        let theirs = twin.and_then(|twin| twin.value.clone());
        if self.value == theirs {
            if self.value.is_some() && twin.is_some_and(|twin| twin.origin != self.origin) {
                self.origin = "every member".to_owned();
            }
            return;
        }
        self.value = match (self.value.take(), theirs, self.safe) {
            (Some(own), Some(theirs), Some(safe)) => {
                let is_lower = magnitude(&own) <= magnitude(&theirs);
                Some(if is_lower == (safe == Safe::Lower) { own } else { theirs })
            }
            _ => None,
        };
        let origin = if self.value.is_some() {
            "the safe side of the members"
        } else {
            "unknown, as the members differ"
        };
        self.origin = origin.to_owned();
    }
}

impl PlanError {
    fn new(profiles: &[Profile], member: &Profile, cause: Cause, error: impl fmt::Display) -> Self {
        let place =
            if profiles.len() > 1 { format!("on `{}`, ", member.name()) } else { String::new() };
        Self { cause, message: format!("{place}{error}") }
    }
}

impl fmt::Display for PlanError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for PlanError {}
