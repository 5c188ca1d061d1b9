//! What `probe init` tells the user.

use super::MARK;
use super::find::{Constant, Number, Sources, relative};
use super::parameters::{Selection, Withheld};
use super::spec::{Draft, kernel_names};
use super::survey::{Results, Survey};
use crate::observe::Kernel;
use crate::{output, units};
use std::path::Path;

/// PyTorch's names take pages.
const MAX_NAME_CHARACTERS: usize = 60;

/// Those that have a share worth tuning, and the rest in one row.
pub fn kernels(survey: &Survey) -> String {
    let total_micros = survey.kernel_micros();
    let row = |name: String, micros: f64, block: String| {
        [name, units::micros(micros), format!("{:.0}%", 100.0 * micros / total_micros), block]
    };
    let (shown, rest): (Vec<&Kernel>, Vec<&Kernel>) =
        survey.kernels.iter().partition(|kernel| survey.matters(kernel.micros));
    let mut rows = vec![["kernel", "time", "share", "block"].map(String::from)];
    for kernel in shown {
        let block = kernel.shapes[0].block;
        let axes = block.iter().rposition(|&size| size != 1).map_or(1, |last| last + 1);
        let block = Vec::from_iter(block[..axes].iter().map(u32::to_string)).join("x");
        rows.push(row(
            kernel.name.chars().take(MAX_NAME_CHARACTERS).collect(),
            kernel.micros,
            block,
        ));
    }
    if !rest.is_empty() {
        rows.push(row(
            format!("{} more", rest.len()),
            rest.iter().map(|kernel| kernel.micros).sum(),
            String::new(),
        ));
    }
    output::table(rows)
}

pub fn parameters(selection: &Selection<'_>, sources: &Sources, current: &Path) -> String {
    let place = |constant: &Constant<'_>| place(&constant.numbers[0], sources, current);
    let mut rows = vec![["parameter", "values", "from", "of"].map(String::from)];
    for parameter in &selection.parameters {
        let values = Vec::from_iter(parameter.values.iter().map(i64::to_string)).join(" ");
        rows.push([
            parameter.name.clone(),
            values,
            place(&parameter.constant),
            kernel_names(&parameter.constant.kernels()),
        ]);
    }
    let mut text = output::table(rows);
    if !selection.left_out.is_empty() {
        let names = selection
            .left_out
            .iter()
            .map(|constant| format!("{} ({})", constant.label(), place(constant)));
        text += &format!("\nLeft out to save time: {}", Vec::from_iter(names).join(", "));
    }
    text
}

/// Beside the parameters of a patch.
pub fn argument(draft: &Draft<'_>) -> Option<String> {
    let kernel = &draft.survey.kernels[0].short_name;
    draft.argument.as_ref().map(|_| {
        format!(
            "The block of {kernel} is an argument of the program, which is tuned as {}.",
            draft.argument_name()
        )
    })
}

pub fn withheld(withheld: &[Withheld], sources: &Sources, current: &Path) -> Option<String> {
    let line = |Withheld { label, number, values }: &Withheld| {
        let values = Vec::from_iter(values.iter().map(i64::to_string)).join(" ");
        format!("\n  {label} ({}): {values}", place(number, sources, current))
    };
    (!withheld.is_empty()).then(|| {
        format!(
            "These values are left out. A grid or a kernel divides by the constant without rounding up, so they \
             would break sizes that work now. Add them to the spec only if all your sizes allow it.{}",
            String::from_iter(withheld.iter().map(line))
        )
    })
}

fn place(number: &Number, sources: &Sources, current: &Path) -> String {
    let source = &sources.files[number.file];
    format!("{}:{}", relative(&source.path, current).display(), source.line_at(number.bytes.start))
}

pub fn without_patch(draft: &Draft<'_>) -> String {
    let spec = quoted(&draft.settings.spec);
    if draft.argument.is_some() {
        return format!(
            "The block's size is an argument of the program, so it needs no patch. Wrote {spec}. Now:\n  {}",
            tune_command(&spec)
        );
    }
    let cause = if draft.sources.files.is_empty() {
        "No C or C++ file here defines these kernels; if one elsewhere does, name its folder with --in"
    } else {
        "No constant was found that sets a block or a tile of these kernels and can take another value"
    };
    format!("{cause}. So there is no patch. Wrote {spec}; complete it where it says {MARK}.")
}

/// The patch applies in `root`.
pub fn next_steps(draft: &Draft<'_>, root: &Path, current: &Path) -> String {
    let files = draft.files;
    let [spec, header, patch] =
        [files.spec(), files.header(), files.patch()].map(|path| quoted(&relative(&path, current)));
    let elsewhere = if root == current {
        String::new()
    } else {
        format!("-C {} ", quoted(&relative(root, current)))
    };
    let to_do = if draft.settings.build.is_some() { "" } else { " and fill in `build`" };
    format!(
        "Wrote {spec}, {header} and {patch}. Read the patch{to_do}, then:\n  git {elsewhere}apply {}\n  {}",
        quoted(&relative(&files.patch(), root)),
        tune_command(&spec)
    )
}

fn tune_command(spec: &str) -> String {
    format!("probe tune {spec} -o gpus/mine.toml")
}

/// As a shell reads it.
fn quoted(path: &Path) -> String {
    let text = path.display().to_string();
    shlex::try_quote(&text).map_or(text.clone(), String::from)
}

/// Only the user can tell whether a weaker check will do, so those are given as choices.
pub fn results(results: &Results) -> String {
    let unchecked = "`results = \"unchecked\"`, with `expect` set to a text that the program prints only when its own check passes";
    match results {
        Results::Repeat { bytes } => {
            format!(
                "The results repeat, so all {} of them are compared byte for byte.",
                units::bytes(*bytes)
            )
        }
        Results::Close { element } => {
            format!(
                "The results differ between runs in the last digits, so they are compared as {element}, within its usual tolerance."
            )
        }
        Results::Vary(mismatch) => {
            let wider =
                mismatch.accepted_by.iter().map(|keys| format!("\n  - add {keys} to the spec"));
            format!(
                "The results differ between runs: {}. `probe tune` will refuse until you do one of these:\n  \
                 - make them repeat, as with a fixed seed{}\n  - add {unchecked}",
                mismatch.difference,
                String::from_iter(wider)
            )
        }
        Results::Unseen(reason) => format!(
            "The results cannot be compared, as {reason}. `probe tune` will refuse until you copy them back from the GPU, or add {unchecked}."
        ),
    }
}
