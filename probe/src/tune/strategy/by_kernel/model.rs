//! Which kernels each parameter touches, and from that the time of configurations that never ran.

use super::super::Point;
use std::collections::{BTreeMap, BTreeSet};

/// A parameter touches a kernel if it changes its time by this share. Runs repeat within 0.2%, and
/// what one kernel leaves in L2 can move the next by about 1%.
const MIN_CHANGE_OF_KERNEL: f64 = 0.015;
/// And by this share of all kernels, as the times of tiny ones scatter more.
const MIN_CHANGE_OF_TOTAL: f64 = 0.001;

/// Microseconds by the kernel's name, which is without the arguments of its template.
pub type KernelMicros = BTreeMap<String, f64>;

pub struct Model {
    timings: Vec<(Point, KernelMicros)>,
    kernels: BTreeSet<String>,
    /// For each parameter, the kernels that it was seen to touch.
    touched: Vec<BTreeSet<String>>,
    /// The inverse of [`Self::kernels_of`].
    may_depend_on: BTreeMap<String, Vec<usize>>,
}

impl Model {
    pub fn new(parameters: usize) -> Self {
        Self {
            timings: Vec::new(),
            kernels: BTreeSet::new(),
            touched: vec![BTreeSet::new(); parameters],
            may_depend_on: BTreeMap::new(),
        }
    }

    /// It learns from two configurations that differ in one parameter alone.
    pub fn add(&mut self, point: &Point, times: KernelMicros) {
        self.kernels.extend(times.keys().cloned());
        let total: f64 = times.values().sum();
        for (other, other_times) in &self.timings {
            let [axis] = differences(point, other)[..] else { continue };
            let has_changed = |kernel: &&String| {
                let [a, b] = [&times, other_times].map(|times| time_of(times, kernel));
                (a - b).abs() > (MIN_CHANGE_OF_KERNEL * a.min(b)).max(MIN_CHANGE_OF_TOTAL * total)
            };
            self.touched[axis].extend(self.kernels.iter().filter(has_changed).cloned());
        }
        self.timings.push((point.clone(), times));
        let axes = |kernel: &String| {
            (0..point.len()).filter(|&axis| self.kernels_of(axis).contains(kernel)).collect()
        };
        self.may_depend_on =
            self.kernels.iter().map(|kernel| (kernel.clone(), axes(kernel))).collect();
    }

    pub fn points(&self) -> impl Iterator<Item = &Point> {
        self.timings.iter().map(|(point, _)| point)
    }

    pub fn knows(&self, axis: usize) -> bool {
        !self.touched[axis].is_empty()
    }

    /// A parameter that was not seen to touch any kernel may touch them all.
    pub fn kernels_of(&self, axis: usize) -> &BTreeSet<String> {
        if self.knows(axis) { &self.touched[axis] } else { &self.kernels }
    }

    /// Of the first timing, the share of the kernels that no parameter is known to touch.
    pub fn untouched_share(&self) -> f64 {
        let Some((_, times)) = self.timings.first() else { return 1.0 };
        let untouched = times.iter().filter(|(kernel, _)| self.axes_of(kernel).is_empty());
        untouched.map(|(_, micros)| micros).sum::<f64>() / times.values().sum::<f64>()
    }

    /// The parameters that `kernel` is known to depend on.
    pub fn axes_of(&self, kernel: &str) -> Vec<usize> {
        (0..self.touched.len()).filter(|&axis| self.touched[axis].contains(kernel)).collect()
    }

    /// Whether `kernel` is the same in both.
    pub fn agree_on(&self, kernel: &str, a: &Point, b: &Point) -> bool {
        self.may_depend_on.get(kernel).into_iter().flatten().all(|&axis| a[axis] == b[axis])
    }

    /// The time of `kernels` in `point`, if each has run as it would there.
    pub fn micros<'k>(
        &self,
        kernels: impl IntoIterator<Item = &'k String>,
        point: &Point,
    ) -> Option<f64> {
        let mean = |kernel: &String| {
            let axes = self.may_depend_on.get(kernel)?;
            let alike = self
                .timings
                .iter()
                .filter(|(other, _)| axes.iter().all(|&axis| point[axis] == other[axis]));
            let micros: Vec<f64> = alike.map(|(_, times)| time_of(times, kernel)).collect();
            (!micros.is_empty()).then(|| micros.iter().sum::<f64>() / micros.len() as f64)
        };
        kernels.into_iter().map(mean).sum()
    }
}

/// A parameter may choose between kernels, so that one does not run.
fn time_of(times: &KernelMicros, kernel: &str) -> f64 {
    times.get(kernel).copied().unwrap_or(0.0)
}

pub fn differences(a: &Point, b: &Point) -> Vec<usize> {
    (0..a.len()).filter(|&axis| a[axis] != b[axis]).collect()
}
