//! `probe tile`

use super::Answer;
use crate::output;
use crate::plan_options::{PlanOptions, dimensions, kernel_help, warn_beyond_the_model};
use crate::profiles::FleetOptions;
use anyhow::{Context, Result, ensure};
use clap::Args;
use gpu_consts::Profile;
use gpu_consts::tile::{Candidate, Cause, Request, Tile, rank, shortlist};
use gpu_consts_data::render::json;
use gpu_consts_data::{Fleet, FleetTile, row_tiles, tile_values};
use serde_json::{Map, Value};

/// More than any planner has candidates.
const MOST_TILES: usize = 512;
/// Both lists start with this many sizes, which the splits follow.
const SIZE_KEYS: usize = 3;
const SHOWN_KEYS_OF_A_RANGE: &[&str] =
    &["m", "n", "k", "stages", "threads", "shared_bytes", "most_rows"];
const SHOWN_KEYS: &[&str] = &[
    "m",
    "n",
    "k",
    "stages",
    "threads",
    "shared_bytes",
    "padding",
    "items_per_thread",
    "blocks_per_sm",
    "grid_blocks",
    "needs_opt_in",
];

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    fleet: FleetOptions,
    #[arg(default_value = "gemm", help = kernel_help())]
    kernel: String,
    /// How many tiles to print, at most 512
    #[arg(long, default_value_t = 5, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    top: u32,
    /// Rank these tiles, which your kernel supports, in place of the planner's own. Each can end in :SHARED_BYTES or :SHARED_BYTES:REGISTERS of your own
    #[arg(long, value_name = "MxNxK:STAGES:THREADS", value_delimiter = ',')]
    candidates: Vec<String>,
    /// Read each candidate as MxNxK:NUM_STAGES:NUM_WARPS of a triton.Config
    #[arg(long, requires = "candidates")]
    triton: bool,
    /// Print JSON, with the whole layout
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    plan: PlanOptions,
}

impl Options {
    pub fn run(self) -> Result<Answer> {
        let (profiles, request) = (self.fleet.profiles()?, self.plan.request(&self.kernel)?);
        let candidates: Vec<Candidate> =
            self.candidates.iter().map(|text| self.candidate(text)).collect::<Result<_>>()?;
        warn_beyond_the_model(&profiles, &request);
        let layouts = match &profiles[..] {
            profiles if request.has_row_range() => self.row_layouts(profiles, &request)?,
            [profile] => self.layouts(profile, &request, &candidates)?,
            profiles => self.fleet_layouts(profiles, &request, &candidates)?,
        };
        for (text, candidate) in
            self.candidates.iter().zip(candidates).filter(|_| !layouts.is_empty())
        {
            if let Err(error) = Fleet::new(&profiles, &request).lay_out(candidate) {
                output::warn(&format!("{text} is left out: {error}"));
            }
        }
        let has_tiles = !layouts.is_empty();
        if self.json {
            output::json(&layouts.into())?;
        } else if !layouts.is_empty() {
            let keys = if request.has_row_range() { SHOWN_KEYS_OF_A_RANGE } else { SHOWN_KEYS };
            let split_keys: &[&str] = if request.has_splits() { &["splits"] } else { &[] };
            let (sizes, others) = keys.split_at(SIZE_KEYS);
            let keys = [sizes, split_keys, others].concat();
            let cells = |layout: &Value| keys.iter().map(|key| layout[key].to_string()).collect();
            let header: Vec<String> = keys.iter().map(|&key| key.to_owned()).collect();
            output::print(&output::table([header].into_iter().chain(layouts.iter().map(cells))))?;
        }
        Ok(has_tiles.into())
    }

    fn layouts(
        &self,
        profile: &Profile,
        request: &Request,
        candidates: &[Candidate],
    ) -> Result<Vec<Value>> {
        let ranking = match candidates {
            [] => shortlist::<MOST_TILES>(profile, request),
            candidates => rank(profile, request, candidates),
        };
        match ranking {
            Ok(tiles) => {
                let shown = tiles.iter().flatten().take(self.top as usize);
                shown.map(|tile| layout(tile, request)).collect()
            }
            Err(error) => no_tiles(error.cause(), error.into()),
        }
    }

    fn row_layouts(&self, profiles: &[Profile], request: &Request) -> Result<Vec<Value>> {
        ensure!(
            self.candidates.is_empty(),
            "--candidates are ranked for one size; give one number of rows"
        );
        match row_tiles(profiles, request) {
            Ok(rows) => Ok(serde_json::from_str(&json::tiles(&rows))?),
            Err(error) => no_tiles(error.cause, error.into()),
        }
    }

    fn fleet_layouts(
        &self,
        profiles: &[Profile],
        request: &Request,
        candidates: &[Candidate],
    ) -> Result<Vec<Value>> {
        match Fleet::new(profiles, request).tiles(candidates) {
            Ok(tiles) => tiles
                .iter()
                .take(self.top as usize)
                .map(|tile| fleet_layout(tile, request))
                .collect(),
            Err(error) => no_tiles(error.cause, error.into()),
        }
    }

    fn candidate(&self, text: &str) -> Result<Candidate> {
        let new = if self.triton { Candidate::triton } else { Candidate::new };
        let parts: Vec<Vec<usize>> = text.split(':').map(dimensions).collect::<Result<_>>()?;
        let parts: Vec<&[usize]> = parts.iter().map(Vec::as_slice).collect();
        let (usual, own) = parts.split_at(parts.len().min(3));
        let candidate = match *usual {
            [&[m, n, k], &[stages], &[threads]] => Some(new(m, n, k, stages, threads)),
            [&[m, n], &[stages], &[threads]] if self.kernel != "gemm" => {
                Some(new(m, n, 1, stages, threads))
            }
            _ => None,
        };
        let candidate = candidate.and_then(|candidate| match *own {
            [] => Some(candidate),
            [&[bytes]] => Some(candidate.shared_bytes(bytes)),
            [&[bytes], &[registers]] => Some(candidate.shared_bytes(bytes).registers(registers)),
            _ => None,
        });
        candidate.with_context(|| {
            format!("{text:?} is no candidate; write MxNxK:STAGES:THREADS, as in 128x64x32:3:256")
        })
    }
}

fn layout(tile: &Tile, request: &Request) -> Result<Value> {
    let mut layout = Map::new();
    for (key, value, _) in tile_values(tile, request) {
        layout.insert(key.to_owned(), json::value(value.as_ref()).parse()?);
    }
    if request.has_splits() {
        layout.insert("workspace_bytes".to_owned(), request.workspace_bytes(tile, None).into());
    }
    layout.insert("estimated_cycles".to_owned(), tile.estimated_cycles.into());
    Ok(layout.into())
}

fn fleet_layout(tile: &FleetTile, request: &Request) -> Result<Value> {
    let mut layout = Map::new();
    for constant in tile.constants(request) {
        let key = constant.name.trim_start_matches("TILE_").to_lowercase();
        layout.insert(key, json::value(constant.value.as_ref()).parse()?);
    }
    layout.insert("estimated_cycles".to_owned(), tile.estimated_cycles().into());
    layout.insert("worst_share".to_owned(), tile.worst_share.into());
    Ok(layout.into())
}

/// That nothing fits is an answer, and any other cause an error.
fn no_tiles(cause: Cause, error: anyhow::Error) -> Result<Vec<Value>> {
    if cause != Cause::NoFit {
        return Err(error);
    }
    output::note(&error.to_string());
    Ok(Vec::new())
}
