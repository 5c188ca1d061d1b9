//! The search and the choice together, on a bench whose times are made up.

use super::Incumbent;
use crate::tune::bench::{Bench, Effort, FinalsSize, Trial};
use crate::tune::evaluator::Evaluator;
use crate::tune::limits::Limits;
use crate::tune::outcome::{Failure, FailureKind, Measurement};
use crate::tune::rules::Rules;
use crate::tune::sources::Sources;
use crate::tune::space::{CapturedNumbers, Space};
use crate::tune::store::Store;
use crate::tune::strategy::Point;
use crate::tune::workload::Workload;
use crate::tune::{Entrants, find_winners};
use anyhow::Result;
use gpu_consts_data::spec::{Choice, Spec};
use gpu_consts_data::{builtin, decode, winner_by_rule};
use std::cell::RefCell;
use std::time::Instant;

const RANGE: &str = "[sizes]\nn = { from = 1, to = 16384 }\n";

/// One trial, of the parameter `A` at the size `n`.
#[derive(Clone, Copy)]
struct Run {
    a: i64,
    n: i64,
    is_final: bool,
}

/// The microseconds of a run, or `None` for a wrong result.
type Model<'a> = &'a dyn Fn(Run) -> Option<f64>;

struct FakeBench<'a> {
    space: &'a Space<'a>,
    model: Model<'a>,
    /// What runs for `A` at `n`.
    code: fn(i64, i64) -> i64,
}

struct Tuning<'a> {
    spec: String,
    model: Model<'a>,
    code: fn(i64, i64) -> i64,
    incumbent: Option<Choice>,
}

#[derive(Debug, PartialEq)]
struct Found {
    /// The value of `A` of each winner.
    winners: Vec<i64>,
    choice: Choice,
}

impl FakeBench<'_> {
    fn values(&self, point: &Point, workload: &Workload) -> (i64, i64) {
        (self.space.integers(point)[0], workload.sizes.first().copied().unwrap_or(0))
    }
}

impl Bench for FakeBench<'_> {
    fn circumstances(&self) -> String {
        String::new()
    }

    fn finals(&self) -> FinalsSize {
        FinalsSize { contenders: 3, rounds: 5 }
    }

    fn identity(&self, point: &Point, workload: &Workload) -> Result<String> {
        let (a, n) = self.values(point, workload);
        Ok(format!("{} {n}", (self.code)(a, n)))
    }

    fn time(
        &mut self,
        trials: &[Trial<'_>],
        _: Option<f64>,
        _: Option<Instant>,
    ) -> Result<Vec<Result<Measurement, Failure>>> {
        let time = |trial: &Trial<'_>| {
            let (a, n) = self.values(trial.point, trial.workload);
            let micros =
                (self.model)(Run { a, n, is_final: matches!(trial.effort, Effort::Final) });
            let micros = micros.ok_or(FailureKind::WrongResult.with("it differs"))?;
            Ok(Measurement { micros, ..Measurement::default() })
        };
        Ok(trials.iter().map(time).collect())
    }
}

impl<'a> Tuning<'a> {
    fn new(keys: &str, values: &[i64], model: Model<'a>) -> Self {
        let spec = format!("command = [\"none\"]\n{keys}[space]\nA = {values:?}\n");
        Self { spec, model, code: |a, _| a, incumbent: None }
    }

    fn run(self) -> Found {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("k.tune.toml");
        std::fs::write(&path, &self.spec).unwrap();
        let spec = Spec::load(&path, decode).unwrap();
        let space = Space::new(&spec, &[], CapturedNumbers::default()).unwrap();
        let rules = Rules::new(&space, &builtin::load("h200").unwrap().profile(), &|_, _| Ok(None))
            .unwrap();
        let sources = Sources::read(&spec).unwrap();
        let store = Store::at(Ok::<_, String>(folder.path().to_owned()), true).unwrap();
        let bench = Box::new(FakeBench { space: &space, model: self.model, code: self.code });
        let mut evaluator = Evaluator::new(&rules, &sources, bench, &store, &"gpu").unwrap();
        let limits = Limits { start: Instant::now(), budget: None, evaluations: None, seed: 0 };
        let incumbent = self.incumbent.map(|choice| Incumbent { choice, is_current: true });
        let listing = rules.list(&limits).unwrap();
        let entrants = Entrants { listing, incumbent, favourites: Vec::new(), others: &[], limits };
        let (selection, _) = find_winners(&mut evaluator, entrants).unwrap();
        let points = selection.rule.winners.iter().map(|&column| evaluator.point(column));
        Found {
            winners: points.clone().map(|point| space.integers(point)[0]).collect(),
            choice: Choice { places: points.cloned().collect(), rule: selection.rule.branches },
        }
    }
}

impl Found {
    fn at(&self, n: i64) -> i64 {
        self.winners[winner_by_rule(&self.choice.rule, |_| Some(n))]
    }
}

/// Factors around 1, nearly normal, with this standard `deviation`.
fn noise(seed: u64, deviation: f64) -> impl Fn() -> f64 {
    let rng = RefCell::new(fastrand::Rng::with_seed(seed));
    move || 1.0 + deviation * ((0..12).map(|_| rng.borrow_mut().f64()).sum::<f64>() - 6.0)
}

#[test]
fn the_default_stays_unless_it_is_beaten_by_two_percent() {
    let winner = |keys: &str, rival: i64| {
        Tuning::new(keys, &[1000, rival], &|run| Some(run.a as f64)).run().winners
    };
    for keys in ["", RANGE, &format!("winners = 4\n{RANGE}")] {
        assert_eq!([winner(keys, 985), winner(keys, 970)], [[1000], [970]], "{keys}");
    }
}

#[test]
fn what_is_only_lucky_or_wrong_only_with_every_check_gives_way_to_the_next() {
    let model = |run: Run| match run.a {
        100 if run.is_final => None,
        500.. if !run.is_final => Some(run.a as f64 / 100.0),
        a => Some(a as f64),
    };
    let winner = |keys: &str, lucky: i64| {
        let values = Vec::from_iter([300, 100, 200].into_iter().chain(500..500 + lucky));
        Tuning::new(keys, &values, &model).run().winners[0]
    };
    assert_eq!([winner("", 30), winner(RANGE, 3)], [200, 200]);
    // So many are taken for noise, but none of them wins.
    assert!(winner(RANGE, 30) <= 300);
}

#[test]
fn with_noise_and_near_neighbours_tuning_again_keeps_the_winners() {
    let values = [1030, 1020, 1010, 1000, 1005, 1015, 1025];
    for (keys, seeds) in [(String::new(), 200), (format!("winners = 4\n{RANGE}"), 12)] {
        let changes = |&seed: &u64| {
            let noise = noise(seed, [0.005, 0.01, 0.02, 0.04][seed as usize % 4]);
            let model = |run: Run| Some(run.a as f64 * noise());
            let first = Tuning::new(&keys, &values, &model).run();
            let incumbent = Some(first.choice.clone());
            first != Tuning { incumbent, ..Tuning::new(&keys, &values, &model) }.run()
        };
        let changed: Vec<u64> = (0..seeds).filter(changes).collect();
        assert!(changed.len() as u64 <= seeds / 100, "{changed:?}");
    }
}

#[test]
fn a_clear_gain_replaces_current_winners_despite_noise() {
    for seed in 0..40 {
        let noise = noise(seed, 0.02);
        let model = |run: Run| Some(run.a as f64 * noise());
        let incumbent = Some(Choice::of_one(vec![1]));
        let found = Tuning { incumbent, ..Tuning::new("", &[200, 115, 100], &model) }.run();
        assert_eq!(found.winners, [100], "seed {seed}");
    }
}

#[test]
fn borders_lie_where_the_best_one_changes() {
    let model = |Run { a, n, .. }| Some(if (a == 1) == (n <= 768) { 10.0 } else { 20.0 });
    let found = Tuning::new(&format!("winners = 2\n{RANGE}"), &[1, 2], &model).run();
    assert_eq!([1, 768, 769, 16384].map(|n| found.at(n)), [1, 1, 2, 2]);
}

#[test]
fn what_is_wrong_at_one_remainder_or_beside_its_own_parameter_is_no_winner() {
    let flaws: Vec<Box<dyn Fn(i64) -> bool>> = (0..16)
        .map(|remainder| {
            Box::new(move |n: i64| n > 20 && n % 16 == remainder) as Box<dyn Fn(i64) -> bool>
        })
        .chain(
            [299, 300, 301]
                .map(|size| Box::new(move |n: i64| n == size) as Box<dyn Fn(i64) -> bool>),
        )
        .collect();
    for is_wrong in flaws {
        let model = |Run { a, n, .. }| (a == 1 || !is_wrong(n)).then_some(1000.0 / a as f64);
        assert_eq!(Tuning::new(RANGE, &[1, 300], &model).run().winners, [1]);
    }
}

#[test]
fn a_threshold_is_tuned_although_its_values_run_alike_at_the_sizes_of_the_search() {
    // The small kernel is the faster one up to 393.
    let model = |Run { a, n, .. }| {
        Some(if n <= a { n as f64 / 10.0 + 1.0 } else { n as f64 / 1000.0 + 40.0 })
    };
    for values in [[32, 64, 128, 384, 512], [32, 512, 448, 384, 256]] {
        let keys = format!("require = [\"A > 0 || n > 0\"]\n{RANGE}");
        let tuning = Tuning { code: |a, n| (n <= a).into(), ..Tuning::new(&keys, &values, &model) };
        assert_eq!(tuning.run().winners, [384]);
    }
}

#[test]
fn what_is_valid_at_some_sizes_wins_there_and_nowhere_else() {
    let keys = format!("winners = 4\nrequire = [\"A == 0 || n <= 256 * A\"]\n{RANGE}");
    let model = |Run { a, n, .. }| {
        assert!(a == 0 || n <= 256 * a);
        Some(if a == 0 { 100.0 } else { 40.0 + a as f64 / 2.0 })
    };
    let found = Tuning::new(&keys, &[0, 4, 16, 32], &model).run();
    let sizes = [1, 1024, 1025, 4096, 4097, 8192, 8193, 99999];
    assert_eq!(sizes.map(|n| found.at(n)), [4, 4, 16, 16, 32, 32, 0, 0]);
    assert_eq!(found.winners[0], 0);

    let alone = keys.replace("winners = 4\n", "");
    assert_eq!(Tuning::new(&alone, &[0, 4, 16, 32, 64], &model).run().winners, [64]);
}

#[test]
fn a_vector_path_serves_only_its_multiples_and_only_where_it_gains() {
    let keys = format!("winners = 4\nrequire = [\"n % A == 0\"]\n{RANGE}");
    let model = |Run { a, n, .. }| Some(if n <= 256 { 10.0 + a as f64 } else { 100.0 / a as f64 });
    let found = Tuning::new(&keys, &[1, 2, 8], &model).run();
    assert_eq!([64, 256, 264, 1000, 1002, 1001].map(|n| found.at(n)), [1, 1, 8, 8, 2, 1]);
}

#[test]
fn a_kernel_for_one_exact_size_competes_and_a_wrong_result_bars_it_everywhere() {
    let keys =
        format!("winners = 4\nrequire = [\"A < 9 || n == A\", \"A != 8 || n % 8 == 0\"]\n{RANGE}");
    let model =
        |Run { a, n, .. }| (a != 8 || n % 16 == 0).then_some(if a == 1 { 9.0 } else { 3.0 });
    let found = Tuning::new(&keys, &[1, 8, 3000, 4096], &model).run();
    assert_eq!([64, 3000, 4096, 4097].map(|n| found.at(n)), [1, 3000, 4096, 1]);
}

#[test]
fn one_winner_for_a_range_meets_its_conditions_between_all_samples() {
    let keys =
        "require = [\"A == 1 || n < 16897 || n > 16928\"]\n[sizes]\nn = { from = 1, to = 99999 }\n";
    assert_eq!(Tuning::new(keys, &[1, 2], &|run| Some(10.0 / run.a as f64)).run().winners, [1]);
}
