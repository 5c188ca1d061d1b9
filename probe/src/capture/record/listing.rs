//! The kernels that a program has launched.

use crate::capture::agent::protocol::Launch;
use crate::capture::signature::Signature;
use crate::{observe, output, units};
use serde_json::{Value, json};
use std::collections::HashMap;

const MAX_NEAR_KERNELS: usize = 5;
/// Of all kernels' time. Those with less share one row of the table.
const LEAST_LISTED_SHARE: f64 = 0.01;

#[derive(Default)]
pub struct Listing {
    kernels: Vec<Kernel>,
    by_symbol: HashMap<String, usize>,
}

pub struct Kernel {
    pub symbol: String,
    pub signature: Signature,
    pub launches: u64,
    /// Those that were made while a graph was recorded, which are not among `launches`.
    pub graph_launches: u64,
    /// How often it ran and was timed, alone or in a graph.
    runs: u64,
    micros: f64,
    /// Of the first launch.
    grid: [u64; 3],
    block: [u64; 3],
    /// Whether a later launch had another grid or block.
    varies: bool,
}

impl Listing {
    pub fn add(&mut self, launch: &Launch) {
        let kernel = self.kernel(&launch.symbol, launch.grid, launch.block);
        if launch.is_in_graph {
            kernel.graph_launches += 1;
        } else {
            kernel.launches += 1;
        }
    }

    /// Call it last. It puts the kernel with the most time first.
    pub fn add_times(&mut self, timed: Vec<observe::Kernel>) {
        for observe::Kernel { symbol, shapes, .. } in timed {
            for shape in shapes {
                let kernel =
                    self.kernel(&symbol, shape.grid.map(u64::from), shape.block.map(u64::from));
                kernel.runs += shape.launches;
                kernel.micros += shape.micros;
            }
        }
        self.by_symbol.clear();
        self.kernels.sort_by(|a, b| b.micros.total_cmp(&a.micros));
    }

    fn kernel(&mut self, symbol: &str, grid: [u64; 3], block: [u64; 3]) -> &mut Kernel {
        let index = *self.by_symbol.entry(symbol.to_owned()).or_insert_with(|| {
            self.kernels.push(Kernel {
                symbol: symbol.to_owned(),
                signature: Signature::of(symbol),
                launches: 0,
                graph_launches: 0,
                runs: 0,
                micros: 0.0,
                grid,
                block,
                varies: false,
            });
            self.kernels.len() - 1
        });
        let kernel = &mut self.kernels[index];
        kernel.varies |= (kernel.grid, kernel.block) != (grid, block);
        kernel
    }

    pub fn kernels(&self) -> &[Kernel] {
        &self.kernels
    }

    /// The names that are most like `text`.
    pub fn near(&self, text: &str) -> Vec<String> {
        let likeness = |kernel: &Kernel| strsim::jaro_winkler(text, kernel.signature.short_name());
        let mut kernels: Vec<&Kernel> = self.kernels.iter().collect();
        kernels.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
        kernels.iter().take(MAX_NEAR_KERNELS).map(|kernel| kernel.signature.shown_name()).collect()
    }

    /// A kernel is folded only if its time is known in full.
    pub fn table(&self) -> String {
        let all_micros: f64 = self.kernels.iter().map(|kernel| kernel.micros).sum();
        let (folded, listed): (Vec<&Kernel>, Vec<&Kernel>) =
            self.kernels.iter().partition(|kernel| {
                kernel.runs >= kernel.launches && kernel.micros < LEAST_LISTED_SHARE * all_micros
            });
        let share = |micros: f64| format!("{:.1}%", 100.0 * micros / all_micros);
        let header = ["time", "share", "launches", "mean", "grid", "block", "kernel"];
        let mut rows = vec![header.map(String::from)];
        for kernel in listed {
            let [time, share, mean] = match kernel.runs {
                0 => ["-"; 3].map(String::from),
                runs => [
                    duration(kernel.micros),
                    share(kernel.micros),
                    duration(kernel.micros / runs as f64),
                ],
            };
            let size = |[x, y, z]: [u64; 3]| format!("{x}x{y}x{z}");
            let grid = size(kernel.grid) + if kernel.varies { " and others" } else { "" };
            let name = kernel.signature.shown_name();
            rows.push([time, share, kernel.shown_launches(), mean, grid, size(kernel.block), name]);
        }
        if !folded.is_empty() {
            let micros = folded.iter().map(|kernel| kernel.micros).sum();
            let runs = folded.iter().map(|kernel| kernel.runs).sum::<u64>().to_string();
            let names = format!("{} more under 1% each, which --json lists", folded.len());
            let blank = String::new;
            rows.push([duration(micros), share(micros), runs, blank(), blank(), blank(), names]);
        }
        output::table(rows)
    }

    pub fn json(&self) -> Value {
        let one = |kernel: &Kernel| {
            json!({
                "name": kernel.signature.name,
                "symbol": kernel.symbol,
                "launches": kernel.launches,
                "graph_launches": kernel.graph_launches,
                "grid": kernel.grid,
                "block": kernel.block,
                "varies": kernel.varies,
                "micros": kernel.micros,
            })
        };
        self.kernels.iter().map(one).collect()
    }
}

impl Kernel {
    fn shown_launches(&self) -> String {
        match self.runs.saturating_sub(self.launches) {
            0 => self.launches.to_string(),
            in_graphs => format!("{} + {in_graphs} in graphs", self.launches),
        }
    }
}

fn duration(micros: f64) -> String {
    match micros {
        1e6.. => format!("{} s", units::decimal(micros / 1e6)),
        1e3.. => format!("{} ms", units::decimal(micros / 1e3)),
        _ => units::micros(micros),
    }
}
