//! Going through candidates, and keeping the best.

use super::kernel::planner;
use super::layout::Space;
use super::placement::{Placed, Planner};
use super::{Candidate, Cause, Kernel, Request, Tile, TileError};
use crate::occupancy::WARP_THREADS;
use crate::text::message;
use crate::{Launch, Profile, fit};

/// The best tile for `request` that launches on `profile`.
///
/// # Errors
/// If an argument is impossible, or no tile fits.
pub const fn plan(profile: &Profile, request: &Request) -> Result<Tile, TileError> {
    match shortlist::<1>(profile, request) {
        Ok([tile]) => Ok(tile.expect("a shortlist is never empty")),
        Err(error) => Err(error),
    }
}

/// As [`plan`], but a request without a kernel gives `None` if its extra bytes fit the budget.
///
/// # Errors
/// As [`plan`].
pub const fn plan_if_wanted(
    profile: &Profile,
    request: &Request,
) -> Result<Option<Tile>, TileError> {
    if request.wants_tile() {
        return match plan(profile, request) {
            Ok(tile) => Ok(Some(tile)),
            Err(error) => Err(error),
        };
    }
    if let Err(error) = request.check_against(profile) {
        return Err(error);
    }
    let one_warp = Launch::new(WARP_THREADS).shared_bytes(request.extra_shared_bytes);
    match fit(profile, &one_warp.shared(request.shared).blocks_per_sm(request.blocks_per_sm)) {
        Ok(_) => Ok(None),
        Err(misfit) => Err(TileError::new(Cause::NoFit, message!((misfit.message())))),
    }
}

/// The `N` best tiles, best first, to seed an autotuner. Each has its best split of k. If fewer fit,
/// the rest are `None`.
///
/// # Errors
/// As [`plan`].
pub const fn shortlist<const N: usize>(
    profile: &Profile,
    request: &Request,
) -> Result<[Option<Tile>; N], TileError> {
    let mut search = match Search::new(profile, request) {
        Ok(search) => search,
        Err(error) => return Err(error),
    };
    let mut offers = Offers::new(&search.planner);
    while let Some(placed) = offers.next(&mut search.planner) {
        search.insert(&placed);
    }
    search.finish()
}

/// The `N` best of your own `candidates`, best first, each with its best split of k. Those that do
/// not launch are left out.
///
/// # Errors
/// If an argument is impossible, or no candidate fits.
pub const fn rank<const N: usize>(
    profile: &Profile,
    request: &Request,
    mut candidates: &[Candidate],
) -> Result<[Option<Tile>; N], TileError> {
    let mut search = match Search::new(profile, request) {
        Ok(search) => search,
        Err(error) => return Err(error),
    };
    while let [candidate, rest @ ..] = candidates {
        if let Some(placed) = search.planner.place(candidate) {
            search.insert(&placed);
        }
        candidates = rest;
    }
    search.finish()
}

/// The layout of one candidate.
///
/// # Errors
/// If an argument is impossible, or the candidate does not fit, with what would.
pub const fn evaluate(
    profile: &Profile,
    request: &Request,
    candidate: Candidate,
) -> Result<Tile, TileError> {
    match rank::<1>(profile, request, &[candidate]) {
        Ok([tile]) => Ok(tile.expect("a ranking is never empty")),
        Err(error) => Err(error),
    }
}

/// The planner's own tiles that launch: the usual ones, or small ones if none of those does.
pub(super) struct Offers {
    spaces: [Space; 2],
    is_tight: bool,
    index: usize,
    found: bool,
}

impl Offers {
    pub const fn new(planner: &Planner<'_>) -> Self {
        let spaces = planner!(planner.problem.kernel, spaces(&planner.machine));
        Self { spaces, is_tight: false, index: 0, found: false }
    }

    pub const fn next(&mut self, planner: &mut Planner<'_>) -> Option<Placed> {
        let space = &self.spaces[self.is_tight as usize];
        while let Some(candidate) = space.candidate(self.index, planner.machine.element_bytes) {
            self.index += 1;
            let (machine, problem) = (&planner.machine, &planner.problem);
            if (self.is_tight || planner!(problem.kernel, is_usual(machine, problem, &candidate)))
                && let Some(placed) = planner.place(&candidate)
                && (self.is_tight || planner.has_register_margin(&placed))
            {
                self.found = true;
                return Some(placed);
            }
        }
        if self.found || self.is_tight {
            return None;
        }
        (self.is_tight, self.index) = (true, 0);
        self.next(planner)
    }
}

struct Search<'a, const N: usize> {
    planner: Planner<'a>,
    best: [Option<Tile>; N],
    found: bool,
}

impl<'a, const N: usize> Search<'a, N> {
    const fn new(profile: &'a Profile, request: &'a Request) -> Result<Self, TileError> {
        match Planner::new(profile, request) {
            Ok(planner) => Ok(Self { planner, best: [None; N], found: false }),
            Err(error) => Err(error),
        }
    }

    /// Puts a tile with its best split behind those that are at least as fast, and moves the others down.
    const fn insert(&mut self, placed: &Placed) {
        self.found = true;
        let (placed, estimated_cycles) =
            placed.fastest(&self.planner.machine, &self.planner.problem);
        let mut place = 0;
        while place < N
            && let Some(held) = &self.best[place]
            && held.estimated_cycles <= estimated_cycles
        {
            place += 1;
        }
        let mut carried = Some(Tile { estimated_cycles, ..placed.tile });
        while place < N && carried.is_some() {
            core::mem::swap(&mut carried, &mut self.best[place]);
            place += 1;
        }
    }

    const fn finish(self) -> Result<[Option<Tile>; N], TileError> {
        if self.found { Ok(self.best) } else { Err(self.planner.why_nothing_fits()) }
    }
}
