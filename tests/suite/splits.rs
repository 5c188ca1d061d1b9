//! A split of k: when it is chosen, and how each kind of request gets it.

use crate::harness::{Folder, builtin, probe, run};
use gpu_consts::tile::{Candidate, Cause, Kernel, Request, evaluate, plan, rank, shortlist};
use gpu_consts::*;
use gpu_consts_data::{Fleet, builtin::names, row_tiles};

#[gpu_profile("h200", shared = "opt-in", element = bf16, cold = true, splits = 16, shape = (1..=16384, 1024, 4096))]
mod served {}

const LAYER: Request =
    Request::new(Kernel::Gemm).element(Element::Bf16).shared(Shared::OptIn).cold(true);
const OPTIONS: &str = "h200 --shared opt-in --element bf16 --cold";
const RANGE: &str = "--splits 16 --shape 1..=16384x1024x4096";
const SUM_BYTES: usize = 4;

fn splits(profile: &str, most: usize, [m, n, k]: [usize; 3]) -> usize {
    plan(&builtin(profile), &LAYER.splits(most).shape(m, n, k)).unwrap().splits
}

#[test]
fn k_is_split_only_where_tiles_are_few_and_deep() {
    assert!(splits("h200", 16, [16, 256, 7168]) >= 8);
    assert_eq!(splits("h200", 5, [16, 256, 7168]), 4);
    assert_eq!(splits("h200", 16, [16, 256, 256]), 1);
    assert_eq!(splits("h200", 16, [4096, 4096, 4096]), 1);
    // The same columns fill 8 SMs, and fewer do not.
    assert_eq!(splits("orin-nano", 16, [16, 1024, 8192]), 1);
    assert!(splits("orin-nano", 16, [16, 32, 8192]) > 1);
}

#[test]
fn one_part_is_the_same_as_no_split() {
    let (profile, request) = (builtin("h200"), LAYER.shape(16, 256, 7168));
    assert_eq!(shortlist::<50>(&profile, &request), shortlist::<50>(&profile, &request.splits(1)));
    let without = probe(&format!("emit {OPTIONS} --shape 1..=64x256x7168 --lang python"));
    assert!(!without.is(0, &["TILES"]).stdout.to_lowercase().contains("split"));
}

#[test]
fn a_split_tile_launches_on_every_profile_and_is_never_slower() {
    for name in names() {
        let profile = builtin(&name);
        for (element, blocks) in [(Element::F16, 1), (Element::F32, 2)] {
            let whole = Request::new(Kernel::Gemm).element(element).blocks_per_sm(blocks);
            let whole = whole.shape(40, 100, 9000);
            let [unsplit, tile] =
                [whole, whole.splits(32)].map(|one| plan(&profile, &one).unwrap());
            let launch = Launch::new(tile.threads).registers(tile.registers);
            let launch = launch.shared_bytes(tile.shared_bytes).blocks_per_sm(tile.blocks_per_sm);
            assert!(fit(&profile, &launch).is_ok() && tile.blocks_per_sm >= blocks, "{name}");
            let tiles = 40usize.div_ceil(tile.m) * 100usize.div_ceil(tile.n);
            assert_eq!(tile.grid_blocks, Some(tiles * tile.splits), "{name}");
            assert!(tile.estimated_cycles <= unsplit.estimated_cycles, "{name}");
        }
    }
}

#[test]
fn each_own_candidate_gets_its_best_split() {
    let own = [Candidate::triton(16, 256, 64, 4, 4), Candidate::new(16, 32, 128, 4, 128)];
    let request = LAYER.splits(64).shape(8, 2048, 16384);
    let ranking = rank::<3>(&builtin("h200"), &request, &own).unwrap();
    let splits_of = |n: usize| ranking.iter().flatten().find(|tile| tile.n == n).unwrap().splits;
    assert!(ranking[2].is_none() && splits_of(256) > splits_of(32) && splits_of(32) > 1);
}

#[test]
fn a_tile_whose_sums_would_outgrow_its_shared_memory_does_not_split() {
    let splits = |num_stages: usize| {
        let candidate = Candidate::triton(128, 256, 32, num_stages, 8);
        evaluate(&builtin("h200"), &LAYER.splits(16).shape(128, 256, 32768), candidate)
            .unwrap()
            .splits
    };
    assert!(splits(2) == 1 && splits(6) > 1);
}

#[test]
fn a_fleet_shares_one_split() {
    let members = ["h200", "orin"].map(builtin);
    let request = LAYER.splits(16).shape(16, 256, 8192);
    let best_share = |request| Fleet::new(&members, &request).tiles(&[]).unwrap()[0].worst_share;
    assert!(best_share(request) > 0.8);

    #[gpu_profile(all = ["h200", "orin"], shared = "opt-in", element = bf16, cold = true, splits = 16, shape = (16, 256, 8192))]
    mod fleet {}
    assert!((2..=16).contains(&fleet::TILE_SPLITS));
    assert_eq!(fleet::TILE_WORKSPACE_BYTES, fleet::TILE_SPLITS * 16 * 256 * SUM_BYTES);
    assert_eq!(fleet::TILE_GRID_BLOCKS, 256 / fleet::TILE_N * fleet::TILE_SPLITS);
}

#[test]
fn a_range_is_within_2_percent_of_planning_each_size() {
    const SIZES: i32 = 56;
    let cases = [
        ("h200", [16384, 4096, 4096]),
        ("h200", [16384, 1024, 4096]),
        ("h200", [256, 256, 7168]),
        ("h100-sxm", [8192, 512, 512]),
        ("rtx-4090", [4096, 1280, 8192]),
        ("orin-nano", [1024, 64, 4096]),
    ];
    for (name, [most, n, k]) in cases {
        let (profile, request) = (builtin(name), LAYER.splits(16));
        let rows = row_tiles(&[profile], &request.shape(most, n, k).least_rows(1)).unwrap();
        let loss = |step: i32| {
            let m = (most as f64).powf(f64::from(step) / f64::from(SIZES)).round() as usize;
            let tile = rows.tiles[rows.spans.iter().find(|span| m <= span.most_rows).unwrap().tile];
            let candidate =
                Candidate::triton(tile.m, tile.n, tile.k, tile.triton_stages, tile.warps);
            let request = request.shape(m, n, k);
            let ours = evaluate(&profile, &request, candidate.with_splits(tile.splits));
            let [ours, best] =
                [ours, plan(&profile, &request)].map(|tile| tile.unwrap().estimated_cycles);
            (ours as f64 / best as f64).ln()
        };
        let mean = ((0..=SIZES).map(loss).sum::<f64>() / f64::from(SIZES + 1)).exp();
        assert!(mean < 1.02 && loss(SIZES) == 0.0, "{name} {n}x{k}: {mean}");
    }
}

#[test]
fn the_workspace_serves_all_rows_of_a_range() {
    use served::*;
    let needed = |m: usize| match TILES[tile_for(m)].splits {
        1 => 0,
        splits => splits * m * 1024 * SUM_BYTES,
    };
    assert_eq!((1..=16384).map(needed).max(), Some(TILE_WORKSPACE_BYTES));
    assert!(needed(1) > 0 && needed(16384) == 0 && TILE_SPLITS == TILES[tile_for(16384)].splits);
}

#[test]
fn generic_code_sees_no_split_unless_one_was_asked_for() {
    #[gpu_profile("h200", element = f64, splits = 8, shape = (16, 64, 65536))]
    struct Split;
    #[gpu_profile("h200", shape = (16, 64, 65536))]
    struct Whole;
    fn of<G: Gpu>() -> (usize, usize) {
        (G::TILE_SPLITS, G::TILE_WORKSPACE_BYTES)
    }
    assert_eq!((of::<Split>(), of::<Whole>()), ((8, 8 * 16 * 64 * 8), (1, 0)));
}

#[test]
fn every_language_has_both_constants() {
    let options = format!("{OPTIONS} --splits 4 --shape 16x256x7168");
    for language in ["rust", "c", "cmake", "python", "json", "defines"] {
        probe(&format!("emit {options} --lang {language}"))
            .is(0, &["TILE_SPLITS", "TILE_WORKSPACE_BYTES", "65536"]);
    }
    let first = &probe(&format!("tile {options} --json")).json()[0];
    assert_eq!((&first["splits"], &first["workspace_bytes"]), (&4.into(), &65536.into()));
    probe(&format!("tile {OPTIONS} {RANGE}")).is(0, &["splits"]);
    probe(&format!("emit {OPTIONS} {RANGE} --lang c")).is(0, &["GPU_TILES_SPLITS {"]);
    let tiles = &probe(&format!("emit {OPTIONS} {RANGE} --lang json")).json()["TILES"];
    assert_eq!(tiles[0]["splits"], served::TILES[0].splits);
}

#[test]
fn a_wrong_split_is_refused_with_the_fix() {
    for (options, advice) in [
        ("--splits 0", "from 1 to 65535"),
        ("--splits 65536", "from 1 to 65535"),
        ("--splits 4 --kernel transpose", "gemm alone"),
        ("--splits 4 --kernel none", "gemm alone"),
    ] {
        probe(&format!("emit h200 --lang c {options}")).is(2, &[advice]);
    }
    assert_eq!(plan(&builtin("h200"), &LAYER.splits(0)).unwrap_err().cause(), Cause::Splits);
    probe("tile h200 --splits 65535 --shape 1..=512x1x2147483647").is(0, &["splits"]);
}

mod toolchains {
    use super::*;

    #[test]
    #[ignore = "needs Python"]
    fn tritons_arguments_have_the_splits() {
        let folder = Folder::new();
        folder.probe(&format!("emit {OPTIONS} {RANGE} --lang python -o gpu.py")).is(0, &[]);
        let script = "import gpu\nfor m in range(999): print(gpu.triton_arguments(m)['SPLITS'])";
        let expected: String =
            (0..999).map(|m| format!("{}\n", served::TILES[served::tile_for(m)].splits)).collect();
        assert_eq!(run(folder.command("python3").args(["-c", script])).is(0, &[]).stdout, expected);
    }
}
