use super::*;
use fastrand::Rng;

const VALUES: [f64; 5] = [256.0, 512.0, 128.0, 1024.0, 64.0];
/// The parameters of each of six kernels.
const APART: [&[usize]; 6] = [&[0, 1], &[2, 3], &[4, 5], &[6, 7], &[8], &[9]];
const SHARING: [&[usize]; 6] = [&[0, 1], &[0, 2], &[3, 4, 5], &[6, 7], &[0, 8], &[9]];
const SEEDS: u64 = 5;

/// Each kernel's time is a bowl over the doublings of its parameters, with a term for their product.
struct Program {
    kernels: [&'static [usize]; 6],
    weights: Vec<f64>,
    optima: Vec<f64>,
    /// A parameter and the index of its value.
    wrong: Vec<(usize, usize)>,
    /// The share by which a time scatters.
    noise: f64,
}

impl Program {
    fn new(kernels: [&'static [usize]; 6], wrong_values: usize, rng: &mut Rng) -> Self {
        Self {
            kernels,
            noise: 0.004,
            weights: kernels.map(|_| 10.0 + 90.0 * rng.f64()).into(),
            optima: (0..10).map(|_| 6.0 + 4.0 * rng.f64()).collect(),
            wrong: (0..wrong_values).map(|_| (rng.usize(..10), rng.usize(1..5))).collect(),
        }
    }

    fn kernel_micros(&self, kernel: usize, point: &Point) -> f64 {
        let offsets = || {
            self.kernels[kernel].iter().map(|&axis| VALUES[point[axis]].log2() - self.optima[axis])
        };
        let bowl: f64 = offsets().map(|offset| offset * offset).sum();
        self.weights[kernel] * (1.0 + 0.08 * bowl + 0.06 * offsets().sum::<f64>().powi(2))
    }

    fn micros(&self, point: &Point) -> f64 {
        let is_wrong = self.wrong.iter().any(|&(axis, value)| point[axis] == value);
        if is_wrong {
            f64::INFINITY
        } else {
            (0..6).map(|kernel| self.kernel_micros(kernel, point)).sum()
        }
    }

    /// Exhaustive: for each value of parameter 0, the kernels are independent.
    fn best_micros(&self) -> f64 {
        let best_with = |first: usize| {
            let mut point = vec![0; 10];
            point[0] = first;
            for own in self.kernels {
                let axes = Vec::from_iter(own.iter().copied().filter(|&axis| axis != 0));
                let variant = |code: usize| {
                    let mut variant = point.clone();
                    axes.iter()
                        .zip(0..)
                        .for_each(|(&axis, digit)| variant[axis] = code / 5usize.pow(digit) % 5);
                    variant
                };
                let variants = (0..5usize.pow(axes.len() as u32)).map(variant);
                point = variants.min_by(|a, b| self.micros(a).total_cmp(&self.micros(b))).unwrap();
            }
            self.micros(&point)
        };
        (0..5).map(best_with).fold(f64::INFINITY, f64::min)
    }

    /// All that is built, with `at_once` builds side by side.
    fn search(&self, at_once: usize, allows: &dyn Fn(&Point) -> bool, rng: &mut Rng) -> Vec<Point> {
        let mut strategy =
            ByKernel::new(&Vec::from_iter((0..10).map(|_| Axis::Numbers(VALUES.into()))), allows);
        let (mut built, mut reported) = (Vec::new(), 0);
        loop {
            built.extend(
                std::iter::from_fn(|| strategy.propose()).take(at_once + reported - built.len()),
            );
            let Some(point) = built.get(reported) else { return built };
            let time = |kernel| {
                (
                    format!("k{kernel}"),
                    self.kernel_micros(kernel, point) * (1.0 + self.noise * rng.f64()),
                )
            };
            strategy
                .report(point, self.micros(point).is_finite().then(|| (0..6).map(time).collect()));
            reported += 1;
        }
    }

    fn loss(&self, built: &[Point]) -> f64 {
        built.iter().map(|point| self.micros(point)).fold(f64::INFINITY, f64::min)
            / self.best_micros()
            - 1.0
    }
}

#[test]
fn ten_parameters_of_six_kernels_come_within_two_percent_in_45_builds() {
    for (kernels, at_once) in [(APART, 1), (SHARING, 1), (APART, 16), (SHARING, 16)] {
        for mut rng in (0..SEEDS).map(Rng::with_seed) {
            let program = Program::new(kernels, 0, &mut rng);
            let built = program.search(at_once, &|_| true, &mut rng);
            let loss = program.loss(&built);
            assert!(loss <= 0.02, "{kernels:?}, {at_once} at once: {loss}");
            assert!(built.len() <= 45, "{kernels:?}: {} builds", built.len());
        }
    }
}

#[test]
fn a_wrong_value_costs_no_other_kernel_its_gain() {
    for mut rng in (0..SEEDS).map(Rng::with_seed) {
        let program = Program::new(APART, 6, &mut rng);
        let built = program.search(1, &|_| true, &mut rng);
        assert!(program.loss(&built) <= 0.02);
        assert_eq!(BTreeSet::from_iter(&built).len(), built.len());
    }
}

#[test]
fn parameters_that_must_be_equal_move_together() {
    let mut rng = Rng::with_seed(0);
    let mut program = Program::new(APART, 0, &mut rng);
    program.optima[..2].fill(10.0);
    let built = program.search(1, &|point| point[0] == point[1], &mut rng);
    assert!(built.iter().all(|point| point[0] == point[1]));
    assert!(program.loss(&built) <= 0.02);
}

#[test]
fn the_builds_stay_few_where_every_parameter_seems_to_touch_every_kernel() {
    let mut rng = Rng::with_seed(0);
    let program = Program { noise: 0.05, ..Program::new(APART, 0, &mut rng) };
    assert!(program.search(1, &|_| true, &mut rng).len() <= 45);
}

#[test]
fn the_dearest_kernel_gets_its_values_before_the_others_are_probed() {
    let mut rng = Rng::with_seed(0);
    let mut program = Program::new(APART, 0, &mut rng);
    program.weights[0] = 1e5;
    let built = program.search(1, &|_| true, &mut rng);
    assert!(built[..9].iter().all(|point| point[2..] == [0; 8]), "{built:?}");
}
