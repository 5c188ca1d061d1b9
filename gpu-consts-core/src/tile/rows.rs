//! A few tiles for a matrix product whose rows are known only at run time.
//!
//! The best tiles at a sample of sizes form a pool. The one that is missed least leaves it, until
//! few are left. Then each stretch of rows gets the best of those.

use super::kernel::Problem;
use super::layout::MMA_ROWS;
use super::machine::Machine;
use super::placement::{Placed, Planner};
use super::search::Offers;
use super::{Request, Tile, TileError, plan};
use crate::Profile;
use crate::math::{max, min, or};

/// Each tile is compiled, so there are no more than this.
const MOST_TILES: usize = 8;
/// A tile that saves less than this share of the time, over the whole range, is not worth compiling.
const LEAST_TILE_GAIN: f64 = 0.001;
/// A stretch keeps the tile of the next larger one unless another is faster by this share.
const LEAST_SWITCH_GAIN: f64 = 0.005;
/// Stretches between one power of two and the next, unless that makes them shorter than an
/// instruction. Waves fill and empty within an octave, so that the best tile comes and goes.
const STRETCHES_PER_OCTAVE: usize = 32;
/// Up to 2^31 rows give fewer than this.
const MOST_STRETCHES: usize = 32 * STRETCHES_PER_OCTAVE;
/// Stretches at which every candidate is estimated. They take most of the time.
const MOST_SAMPLES: usize = 48;
/// A tile is tried with every split if its first takes less than this many times the best so far.
const PROMISING_FACTOR: f64 = 1.15;

/// The least cycles so far at one sample, and the tile that has them.
type Winner = (u64, Option<Placed>);

/// The rows up to `most_rows`, from the end of the span before, use the tile of this index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    /// Its last number of rows.
    pub most_rows: usize,
    /// An index into [`RowPlan::tiles`].
    pub tile: usize,
}

/// The result of [`plan_rows`].
#[derive(Debug)]
pub struct RowPlan {
    tiles: [Tile; MOST_TILES],
    tile_count: usize,
    spans: [Span; MOST_STRETCHES],
    span_count: usize,
}

impl RowPlan {
    /// Distinct tiles, in the order of their first spans. They have no grid and no estimate.
    pub const fn tiles(&self) -> &[Tile] {
        self.tiles.split_at(self.tile_count).0
    }

    /// Rising, and at least one. The last has the tile that [`plan`] gives for the most rows.
    pub const fn spans(&self) -> &[Span] {
        self.spans.split_at(self.span_count).0
    }

    const fn push(&mut self, most_rows: usize, tile: &Tile) {
        let mut index = 0;
        while index < self.tile_count && !is_same(&self.tiles[index], tile) {
            index += 1;
        }
        self.tiles[index] = Tile { grid_blocks: None, ..*tile };
        self.tile_count = max(self.tile_count, index + 1);
        if self.span_count == 0 || self.spans[self.span_count - 1].tile != index {
            self.span_count += 1;
        }
        self.spans[self.span_count - 1] = Span { most_rows, tile: index };
    }
}

/// Tiles for the range of rows in `request`, which is for a matrix product.
///
/// # Errors
/// As [`plan`].
pub const fn plan_rows(profile: &Profile, request: &Request) -> Result<RowPlan, TileError> {
    let mut planner = match (plan(profile, request), Planner::new(profile, request)) {
        (Ok(_), Ok(planner)) => planner,
        (Err(error), _) | (_, Err(error)) => return Err(error),
    };
    let most_rows = request.shape[0];
    let stretches = Stretches::new(or(request.least_rows, most_rows), most_rows);
    let mut pool = Pool::new(&mut planner, &stretches);
    while pool.drop_least_missed(&stretches) {}
    Ok(pool.assign(&stretches))
}

/// The range in pieces, each of which is estimated at its end.
struct Stretches {
    ends: [usize; MOST_STRETCHES],
    /// About the logarithm of a piece's end over its start, as a share of the whole range's.
    weights: [f64; MOST_STRETCHES],
    count: usize,
}

impl Stretches {
    const fn new(least_rows: usize, most_rows: usize) -> Self {
        let mut all = Self { ends: [0; MOST_STRETCHES], weights: [0.0; MOST_STRETCHES], count: 0 };
        let (mut done, mut total_weight) = (least_rows - 1, 0.0);
        while done < most_rows {
            let octave = 1 << max(done, 1).ilog2();
            let length = max(octave / STRETCHES_PER_OCTAVE, min(octave, MMA_ROWS));
            let end = min(done - done % length + length, most_rows);
            all.ends[all.count] = end;
            all.weights[all.count] = 2.0 * (end - done) as f64 / (end as f64 + done as f64 + 1.0);
            total_weight += all.weights[all.count];
            (done, all.count) = (end, all.count + 1);
        }
        let mut index = 0;
        while index < all.count {
            all.weights[index] /= total_weight;
            index += 1;
        }
        all
    }

    /// The last one's end, then ends at even steps of weight below it. Gives how many there are.
    const fn sample(&self, rows: &mut [usize; MOST_SAMPLES]) -> usize {
        let (mut index, mut count, mut weight) = (self.count, 0, 0.0);
        while index > 0 && count < MOST_SAMPLES {
            index -= 1;
            weight += self.weights[index];
            if weight * (MOST_SAMPLES - 1) as f64 >= count as f64 {
                rows[count] = self.ends[index];
                count += 1;
            }
        }
        count
    }
}

/// Distinct tiles with their cycles in each stretch. The first is the best for the most rows.
struct Pool {
    tiles: [Tile; MOST_SAMPLES],
    cycles: [[f32; MOST_STRETCHES]; MOST_SAMPLES],
    count: usize,
}

impl Pool {
    const fn new(planner: &mut Planner<'_>, stretches: &Stretches) -> Self {
        let mut rows = [0; MOST_SAMPLES];
        let samples = stretches.sample(&mut rows);
        let mut winners: [Winner; MOST_SAMPLES] = [(u64::MAX, None); MOST_SAMPLES];
        let mut offers = Offers::new(planner);
        while let Some(placed) = offers.next(planner) {
            let mut sample = 0;
            while sample < samples {
                let (placed, problem) = with_rows(planner, &placed, rows[sample]);
                // The most rows must get the tile of `plan`, which tries every split.
                if sample == 0 || may_win(&planner.machine, &problem, &placed, &winners[sample]) {
                    let (placed, cycles) = placed.fastest(&planner.machine, &problem);
                    if cycles < winners[sample].0 || winners[sample].1.is_none() {
                        winners[sample] = (cycles, Some(placed));
                    }
                }
                sample += 1;
            }
        }
        let (tiles, cycles) = ([Tile::BLANK; MOST_SAMPLES], [[0.0; MOST_STRETCHES]; MOST_SAMPLES]);
        let (mut pool, mut rest) = (Self { tiles, cycles, count: 0 }, winners.as_slice());
        while let [(_, Some(winner)), others @ ..] = rest {
            pool.add(planner, winner, stretches);
            rest = others;
        }
        pool
    }

    const fn add(&mut self, planner: &Planner<'_>, placed: &Placed, stretches: &Stretches) {
        let mut index = 0;
        while index < self.count {
            if is_same(&self.tiles[index], &placed.tile) {
                return;
            }
            index += 1;
        }
        let mut stretch = 0;
        while stretch < stretches.count {
            let (placed, problem) = with_rows(planner, placed, stretches.ends[stretch]);
            self.cycles[index][stretch] = placed.cycles(&planner.machine, &problem) as f32;
            stretch += 1;
        }
        (self.tiles[index], self.count) = (placed.tile, index + 1);
    }

    /// The best tile of a stretch, and the share of its time that the second best takes longer.
    const fn best(&self, stretch: usize) -> (usize, f64) {
        let (mut best, mut second_cycles, mut index) = (0, f32::INFINITY, 1);
        while index < self.count {
            let (cycles, best_cycles) = (self.cycles[index][stretch], self.cycles[best][stretch]);
            if cycles < best_cycles {
                (best, second_cycles) = (index, best_cycles);
            } else if cycles < second_cycles {
                second_cycles = cycles;
            }
            index += 1;
        }
        (best, (second_cycles / self.cycles[best][stretch]) as f64 - 1.0)
    }

    /// False once every tile is worth keeping, and there are few enough.
    const fn drop_least_missed(&mut self, stretches: &Stretches) -> bool {
        let (mut gains, mut stretch) = ([0.0; MOST_SAMPLES], 0);
        while stretch < stretches.count {
            let (best, lead) = self.best(stretch);
            gains[best] += lead * stretches.weights[stretch];
            stretch += 1;
        }
        let (mut least, mut index) = (1, 2);
        while index < self.count {
            least = if gains[index] < gains[least] { index } else { least };
            index += 1;
        }
        if self.count == 1 || (self.count <= MOST_TILES && gains[least] >= LEAST_TILE_GAIN) {
            return false;
        }
        self.count -= 1;
        (self.tiles[least], self.cycles[least]) = (self.tiles[self.count], self.cycles[self.count]);
        true
    }

    const fn assign(&self, stretches: &Stretches) -> RowPlan {
        // From the top down, since the most rows have their own tile.
        let (mut chosen, mut stretch) = ([0; MOST_STRETCHES], stretches.count - 1);
        while stretch > 0 {
            let (held, best) = (chosen[stretch], self.best(stretch - 1).0);
            stretch -= 1;
            let gain = (self.cycles[held][stretch] / self.cycles[best][stretch]) as f64 - 1.0;
            chosen[stretch] = if gain > LEAST_SWITCH_GAIN { best } else { held };
        }
        let mut plan = RowPlan {
            tiles: [Tile::BLANK; MOST_TILES],
            tile_count: 0,
            spans: [Span { most_rows: 0, tile: 0 }; MOST_STRETCHES],
            span_count: 0,
        };
        while stretch < stretches.count {
            plan.push(stretches.ends[stretch], &self.tiles[chosen[stretch]]);
            stretch += 1;
        }
        plan
    }
}

/// Trying every split of every tile would take several times as long. So a tile first gets one try,
/// with about as many blocks as the `winner` so far.
const fn may_win(machine: &Machine, problem: &Problem, placed: &Placed, winner: &Winner) -> bool {
    let most_splits = placed.most_splits(machine, problem);
    let (least_cycles, Some(winner)) = winner else { return true };
    if most_splits <= 1 {
        return true;
    }
    let winner_blocks = winner.tiles * winner.tile.splits as u64;
    let splits = min(most_splits, (winner_blocks / placed.tiles) as usize);
    let cycles = match splits {
        0 | 1 => placed.cycles(machine, problem),
        _ => placed.split(splits).cycles(machine, problem),
    };
    cycles < PROMISING_FACTOR * *least_cycles as f64
}

const fn with_rows(planner: &Planner<'_>, placed: &Placed, rows: usize) -> (Placed, Problem) {
    let [_, columns, depth] = planner.problem.shape;
    let problem = Problem { shape: [rows, columns, depth], ..planner.problem };
    let mut placed = *placed;
    placed.tiles = problem.tiles_of(&placed.tile);
    (placed, problem)
}

const fn is_same(a: &Tile, b: &Tile) -> bool {
    a.m == b.m
        && a.n == b.n
        && a.k == b.k
        && a.triton_stages == b.triton_stages
        && a.warps == b.warps
        && a.splits == b.splits
}
