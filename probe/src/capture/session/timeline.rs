//! When each kernel ran, in all the processes of a program.

use crate::capture::agent::protocol::Executed;
use crate::capture::signature::Signature;
use crate::observe::{Kernel, Shape};
use std::collections::{BTreeMap, BTreeSet};

const NANOS_PER_MICRO: f64 = 1e3;

#[derive(Default)]
pub struct Timeline {
    totals: BTreeMap<Executed, Total>,
    /// The start and the end of each launch, in nanoseconds.
    spans: Vec<[u64; 2]>,
    /// Each is a process's link, and a number in that process.
    streams: BTreeSet<(usize, u64)>,
}

#[derive(Default)]
struct Total {
    launches: u64,
    nanos: u64,
}

impl Timeline {
    /// `nanos` has pairs of a start and an end.
    pub fn add(&mut self, kernel: Executed, stream: (usize, u64), nanos: &[u64]) {
        self.streams.insert(stream);
        let total = self.totals.entry(kernel).or_default();
        for &[start, end] in nanos.as_chunks().0 {
            total.launches += 1;
            total.nanos += end - start;
            self.spans.push([start, end]);
        }
    }

    /// The time during which any kernel ran.
    pub fn busy_micros(&mut self) -> f64 {
        self.spans.sort_unstable();
        let (mut nanos, mut counted_until) = (0, 0);
        for &[start, end] in &self.spans {
            nanos += end.saturating_sub(start.max(counted_until));
            counted_until = counted_until.max(end);
        }
        nanos as f64 / NANOS_PER_MICRO
    }

    pub fn has_one_stream(&self) -> bool {
        self.streams.len() <= 1
    }

    /// Of a launch. `None` if there is none, or if any two overlap or could.
    pub fn mean_micros_in_a_row(&mut self) -> Option<f64> {
        let micros = self.busy_micros();
        let is_in_a_row = self.spans.is_sorted_by(|[_, end], [start, _]| end <= start);
        (self.has_one_stream() && is_in_a_row && micros > 0.0)
            .then(|| micros / self.spans.len() as f64)
    }

    /// Each different launch with its count, in an order that repeats.
    pub fn launches(&self) -> impl Iterator<Item = (&Executed, u64)> {
        self.totals.iter().map(|(kernel, total)| (kernel, total.launches))
    }

    /// The one with the most time comes first.
    pub fn kernels(&self) -> Vec<Kernel> {
        let totals = Vec::from_iter(&self.totals);
        let mut kernels: Vec<Kernel> =
            totals.chunk_by(|(a, _), (b, _)| a.symbol == b.symbol).map(kernel).collect();
        kernels.sort_by(|a, b| b.micros.total_cmp(&a.micros));
        kernels
    }
}

/// All of `totals` have one symbol.
fn kernel(totals: &[(&Executed, &Total)]) -> Kernel {
    let shape = |(launch, total): &(&Executed, &Total)| Shape {
        grid: launch.grid.map(|size| size as u32),
        block: launch.block.map(|size| size as u32),
        dynamic_shared_bytes: launch.dynamic_shared_bytes as u32,
        launches: total.launches,
        micros: total.nanos as f64 / NANOS_PER_MICRO,
    };
    let mut shapes: Vec<Shape> = totals.iter().map(shape).collect();
    shapes.sort_by(|a, b| b.micros.total_cmp(&a.micros));
    let (first, _) = totals[0];
    let signature = Signature::of(&first.symbol);
    Kernel {
        short_name: signature.short_name().to_owned(),
        name: signature.name,
        symbol: first.symbol.clone(),
        micros: totals.iter().map(|(_, total)| total.nanos).sum::<u64>() as f64 / NANOS_PER_MICRO,
        launches: shapes.iter().map(|shape| shape.launches).sum(),
        registers: first.registers as u32,
        static_shared_bytes: first.static_shared_bytes as u32,
        shapes,
    }
}
