//! The constants of a tile's layout.

use super::{Constant, Scalar, count};
use gpu_consts_core::internal::Safe;
use gpu_consts_core::tile::{Request, Tile};

pub(crate) const WORKSPACE_NAME: &str = "TILE_WORKSPACE_BYTES";
const WORKSPACE_MEANING: &str =
    "With `splits`: global memory for the sums of all parts, at any rows of a range.";

pub(crate) fn tile_constants(tile: &Tile, request: &Request) -> Vec<Constant> {
    let constant = |(key, value, meaning): (&str, Option<Scalar>, &'static str)| {
        let safe = match key {
            "shared_bytes" | "needs_opt_in" => Some(Safe::Higher),
            // Only a stream's grid differs between GPUs, and any grid serves its loop.
            "triton_stages" | "registers" | "blocks_per_sm" | "grid_blocks" => Some(Safe::Lower),
            _ => None,
        };
        Constant { safe, ..Constant::plain(&format!("tile_{key}"), value, meaning, "derived") }
    };
    let mut constants: Vec<Constant> =
        tile_values(tile, request).into_iter().map(constant).collect();
    if request.has_splits() {
        let bytes = Scalar::Unsigned(request.workspace_bytes(tile, None));
        constants.push(Constant::plain(WORKSPACE_NAME, Some(bytes), WORKSPACE_MEANING, "derived"));
    }
    constants
}

/// The key, value and meaning of each part of a layout. `TILE_` and the key name its constant.
pub fn tile_values(
    tile: &Tile,
    request: &Request,
) -> Vec<(&'static str, Option<Scalar>, &'static str)> {
    let counts = [
        ("m", tile.m, "Rows that a block produces."),
        ("n", tile.n, "Columns that a block produces; for attention, keys in one step."),
        ("k", tile.k, "Depth of one step; for attention, the head size as a power of two."),
        ("stages", tile.stages, "Buffers in shared memory."),
        ("triton_stages", tile.triton_stages, "Triton's `num_stages` for that many buffers."),
        ("threads", tile.threads, "Threads of a block."),
        ("warps", tile.warps, "Warps of a block."),
        ("shared_bytes", tile.shared_bytes, "Shared memory of the tile, without the extra bytes."),
        ("padding", tile.padding, "Elements added to each row in shared memory."),
        ("halo", tile.halo, "Elements around the tile on each side."),
        ("warp_m", tile.warp_m, "Rows of a warp's share."),
        ("warp_n", tile.warp_n, "Columns of a warp's share."),
        ("thread_m", tile.thread_m, "Rows of a thread's share."),
        ("thread_n", tile.thread_n, "Columns of a thread's share."),
        ("items_per_thread", tile.items_per_thread, "Elements in a thread's share."),
        ("vector_width", tile.vector_width, "Elements in one load from global memory."),
        ("registers", tile.registers, "Registers that a thread is expected to use."),
        ("blocks_per_sm", tile.blocks_per_sm, "Blocks resident on an SM, for `__launch_bounds__`."),
    ];
    let others = [
        ("grid_blocks", tile.grid_blocks.map(count), "Blocks to launch for the shape."),
        ("needs_opt_in", Some(Scalar::Flag(tile.needs_opt_in)), "Whether the launch must opt in."),
        ("math", Some(Scalar::Text(tile.math.name().to_owned())), "`simt` or `tensor`."),
    ];
    let mut values = Vec::new();
    for (key, value, meaning) in counts {
        values.push((key, Some(count(value)), meaning));
    }
    values.extend(others);
    if request.has_splits() {
        let meaning = "With `splits`: parts of k, each with a block of its own.";
        values.push(("splits", Some(count(tile.splits)), meaning));
    }
    values
}
