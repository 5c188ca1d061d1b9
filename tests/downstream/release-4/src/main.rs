use gpu_consts::*;

#[gpu_profile(path = "../../frozen/format-4.toml", tuned = ["../../frozen/layernorm.tune.toml", "../../frozen/quantise.tune.toml", "../../frozen/stricter.tune.toml", "../../frozen/app.tune.toml"])]
mod kernels {}
#[gpu_profile(path = "../../frozen/format-4.toml", tuned = ["../../frozen/layernorm.tune.toml", "../../frozen/quantise.tune.toml"])]
struct Tuned;
#[gpu_profile("h200", element = f16, splits = 16)]
mod product {}
#[gpu_profile("h200", shared = "opt-in", element = bf16, cold = true, splits = 16, shape = (1..=64, 1024, 4096))]
mod decode {}

fn winners_with_conditions<G: Gpu>() {
    use kernels::layernorm::{winner_for, TUNED, WINNERS};
    const FITS: usize = winner_for(16384, 256);
    assert!(TUNED && (WINNERS[FITS].lanes, WINNERS[FITS].kept) == (32, 1));
    assert_eq!([winner_for(16384, 257), winner_for(16384, 8193), winner_for(usize::MAX, usize::MAX)], [6, 0, 0]);
    assert_eq!(G::TUNINGS.winner_for("layernorm", &[16384, 257]), 6);
    assert!(G::TUNINGS.winner_options("layernorm", FITS).is_empty());
}

fn options_and_programs<G: Gpu>() {
    use kernels::{app, quantise, stricter};
    assert!(quantise::TUNED && stricter::TUNED && app::TUNED && app::THREADS == 128);
    assert_eq!([quantise::OPTIONS, G::TUNINGS.options("quantise")], [["-maxrregcount=64"]; 2]);
}

fn memories<G: Gpu>() {
    let rates: [Option<usize>; 2] = [G::MAPPED_READ_MB_PER_S, G::MAPPED_WRITE_MB_PER_S];
    let latencies: [Option<usize>; 2] = [G::MAPPED_LATENCY_CYCLES, G::CLUSTER_SHARED_LATENCY_CYCLES];
    assert!(rates.iter().all(Option::is_some) && latencies.iter().all(Option::is_some));
    assert_eq!([G::L2_PERSISTING_BYTES, kernels::L2_PERSISTING_BYTES], [Some(39_321_600); 2]);
}

fn splits<G: Gpu>() {
    assert_eq!(include_str!(concat!(env!("OUT_DIR"), "/split.h")), product::C_HEADER);
    assert!((1..=16).contains(&product::TILE_SPLITS) && (G::TILE_SPLITS, G::TILE_WORKSPACE_BYTES) == (1, 0));
    let first = decode::TILES[decode::tile_for(1)];
    assert_eq!(first.splits > 1, decode::TILE_WORKSPACE_BYTES > 0);
}

fn main() {
    winners_with_conditions::<Tuned>();
    options_and_programs::<Tuned>();
    memories::<Tuned>();
    splits::<Tuned>();
    println!("all kept");
}
