//! The tiles for a range of rows, which each output format writes as `TILES` and `tile_for`.

use crate::{Scalar, tile_values};
use gpu_consts_core::internal::{RowPlan, Span};
use gpu_consts_core::tile::{Request, Tile};

/// What `TILES` means.
pub const TILES_MEANING: &str = "A few distinct tiles for the range of rows, without a grid.";
/// What `tile_for` means.
pub const TILE_FOR_MEANING: &str =
    "The index in `TILES` for `m` rows. Beyond the range, it is that of the nearer end.";

/// A few tiles, and the rows that each is for.
#[derive(Clone, Debug, PartialEq)]
pub struct RowTiles {
    /// At least one.
    pub tiles: Vec<Tile>,
    /// Rising, and at least one.
    pub spans: Vec<Span>,
    /// What they were planned for.
    pub request: Request,
}

impl RowTiles {
    pub(crate) fn new(plan: &RowPlan, request: &Request) -> Self {
        Self { tiles: plan.tiles().to_vec(), spans: plan.spans().to_vec(), request: *request }
    }

    /// The largest workspace that any rows of the range need.
    pub(crate) fn workspace_bytes(&self) -> u64 {
        let of_span = |span: &Span| {
            self.request.workspace_bytes(&self.tiles[span.tile], Some(span.most_rows))
        };
        self.spans.iter().map(of_span).max().unwrap_or(0)
    }

    /// Each tile's keys and values.
    pub fn layouts(&self) -> Vec<Vec<(&'static str, Scalar)>> {
        let known = |(key, value, _): (_, Option<Scalar>, _)| Some((key, value?));
        let layout =
            |tile| tile_values(tile, &self.request).into_iter().filter_map(known).collect();
        self.tiles.iter().map(layout).collect()
    }

    /// The spans that end where another starts, and the tile for all larger sizes.
    pub fn steps(&self) -> (&[Span], usize) {
        let (last, others) = self.spans.split_last().expect("a plan has a span");
        (others, last.tile)
    }
}
