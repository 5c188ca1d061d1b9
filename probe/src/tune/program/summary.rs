//! What the summary says of a program's wall time and of its check.

use super::{ProgramBench, input, judge};
use crate::observe::{Amount, Poison};
use crate::statistics::{geometric_mean, median};
use crate::tune::strategy::Point;
use crate::units;
use gpu_consts_data::spec::{Results, fill_braces};

/// Of the inputs at which it was checked, this many are named.
const MOST_NAMED_INPUTS: usize = 4;

impl ProgramBench<'_> {
    pub(super) fn summary_rows(&self, best: &Point) -> Vec<[String; 2]> {
        let mut rows = Vec::new();
        if let Some((own, default)) =
            self.wall_seconds(best).zip(self.wall_seconds(&self.space.default_point()))
        {
            rows.push([
                "wall time".to_owned(),
                format!("{own:.2} s, and {default:.2} s with the default"),
            ]);
        }
        let lines = [self.what_was_compared(best), self.poison(), self.blind_spots()];
        rows.push(["checked".to_owned(), lines.join("\n")]);
        rows
    }

    /// The geometric mean over the inputs of the search.
    fn wall_seconds(&self, point: &Point) -> Option<f64> {
        let on = |workload| {
            Some(median(
                self.history.get(point, &input(self.space, workload))?.wall_seconds.iter().copied(),
            ))
        };
        self.space.workloads.iter().map(on).collect::<Option<Vec<f64>>>().map(geometric_mean)
    }

    fn what_was_compared(&self, best: &Point) -> String {
        let (mut total, mut commands) = (Amount::default(), Vec::new());
        for (input, baseline) in
            self.baselines.iter().filter(|(input, _)| self.history.get(best, input).is_some())
        {
            total.copies += baseline.amount.copies;
            total.mapped_allocations += baseline.amount.mapped_allocations;
            total.bytes += baseline.amount.bytes;
            commands.push(self.command_at(input));
        }
        let more = commands.len().saturating_sub(MOST_NAMED_INPUTS);
        commands.truncate(MOST_NAMED_INPUTS);
        commands.extend((more > 0).then(|| format!("and {more} more")));
        let manner = match (self.program.results, self.program.tolerance) {
            (Results::Unchecked, _) => {
                return format!(
                    "only the exit status, CUDA's errors and `expect`, for {}",
                    commands.join(", ")
                );
            }
            (Results::Exact, _) => "byte for byte".to_owned(),
            (Results::Floats(name), Some(tolerance)) => format!("as {name} within {tolerance:e}"),
            (Results::Floats(name), None) => format!("as {name} within its usual tolerance"),
        };
        format!("{} from the GPU, {manner}, for {}", amount(total), commands.join(", "))
    }

    fn command_at(&self, input: &[i64]) -> String {
        let sizes = self.space.named_sizes(input);
        let size =
            |name: &str| sizes.iter().find(|(own, _)| *own == name).map(|(_, value)| value.clone());
        let word = |word: &String| {
            let filled = fill_braces(word, size);
            match shlex::try_quote(&filled) {
                Ok(quoted) if word.contains(' ') => quoted.into_owned(),
                _ => filled.clone(),
            }
        };
        let unnamed = sizes
            .iter()
            .filter(|(name, _)| !gpu_consts_data::spec::names_in_braces(&self.program.words, name));
        let words = unnamed
            .map(|(name, value)| format!("{name}={value}"))
            .chain(self.program.words.iter().map(word));
        format!("`{}`", words.collect::<Vec<_>>().join(" "))
    }

    fn poison(&self) -> String {
        let fills_allocations =
            self.baselines.values().all(|baseline| baseline.bears_filled_allocations);
        let memory =
            judge::poisoned_memory(Poison::for_finals(fills_allocations)[0]).unwrap_or_default();
        let gap = if fills_allocations {
            ""
        } else {
            ", but not new allocations, which the default reads"
        };
        format!("also with {memory} poisoned{gap}")
    }

    fn blind_spots(&self) -> String {
        let own = match self.program.results {
            Results::Exact => "in results that stay on the GPU, or that the default has too",
            Results::Floats(_) => {
                "in results that stay on the GPU, in integers that look like floats, or that the default has too"
            }
            Results::Unchecked => "or any that the program does not notice",
        };
        format!("this cannot show errors at other inputs, {own}")
    }
}

fn amount(Amount { copies, mapped_allocations, bytes }: Amount) -> String {
    let counts = [
        (copies, "copy", "copies"),
        (mapped_allocations, "mapped allocation", "mapped allocations"),
    ];
    let phrase = |(count, one, several): (u64, &str, &str)| match count {
        0 => None,
        1 => Some(format!("1 {one}")),
        _ => Some(format!("{count} {several}")),
    };
    format!(
        "{} ({})",
        counts.into_iter().filter_map(phrase).collect::<Vec<_>>().join(" and "),
        units::bytes(bytes)
    )
}
