//! What a tuning learned: each kernel before and after, and the time against each parameter.

use crate::units;
use gpu_consts_data::render::rust::expression;
use gpu_consts_data::{KernelTimes, Sweep, Winner};
use html_escape::encode_safe;

/// The colours of the plots.
const CHOSEN: &str = "#0072b2";
const OTHER: &str = "#b4b4b4";
const BAR_PIXELS: usize = 14;

/// One line of a bar chart. Its texts are HTML.
struct Row {
    label: String,
    /// Microseconds, each with its colour.
    bars: Vec<(f64, &'static str)>,
    remark: String,
}

pub fn section(winner: &Winner) -> String {
    let whole = KernelTimes {
        name: "in all".to_owned(),
        micros: winner.micros,
        default_micros: winner.default_micros,
    };
    let mut text =
        "<h3>Before and after</h3>\n<p>The default is grey, and the winner blue.</p>\n".to_owned();
    text += &chart(winner.kernels.iter().chain([&whole]).map(before_and_after).collect());
    if winner.sweeps.is_empty() {
        return text;
    }
    text += "<h3>Time against each parameter</h3>\n<p>Each bar is the fastest right configuration \
             that was timed with this value, so the other parameters may differ between bars.</p>\n";
    winner.sweeps.iter().fold(text, |text, sweep| text + &against_parameter(winner, sweep))
}

fn before_and_after(kernel: &KernelTimes) -> Row {
    let (before, after) = (kernel.default_micros, kernel.micros);
    // A parameter may choose between kernels, so that one has no time.
    let ratio = if before > 0.0 && after > 0.0 {
        format!(", {:.2} times as fast", before / after)
    } else {
        String::new()
    };
    Row {
        label: encode_safe(&kernel.name).into_owned(),
        bars: vec![(before, OTHER), (after, CHOSEN)],
        remark: format!("{} to {}{ratio}", units::micros(before), units::micros(after)),
    }
}

fn against_parameter(winner: &Winner, sweep: &Sweep) -> String {
    let best = winner.best.get(&sweep.parameter);
    let row = |(value, &micros)| {
        let is_best = Some(value) == best;
        Row {
            label: encode_safe(&expression(value)).into_owned(),
            bars: vec![(micros, if is_best { CHOSEN } else { OTHER })],
            remark: units::micros(micros) + if is_best { ", the winner's" } else { "" },
        }
    };
    let mut text = format!("<h4>{}</h4>\n", encode_safe(&sweep.parameter));
    if !sweep.kernels.is_empty() {
        text += &format!("<p>The time of {}.</p>\n", encode_safe(&sweep.kernels.join(", ")));
    }
    text += &chart(sweep.values.iter().zip(&sweep.micros).map(row).collect());
    if !sweep.failed.is_empty() {
        let values = Vec::from_iter(sweep.failed.iter().map(expression)).join(", ");
        text += &format!("<p>Failed wherever tried: {}.</p>\n", encode_safe(&values));
    }
    text
}

/// A table, so that the browser wraps a long name.
fn chart(rows: Vec<Row>) -> String {
    let longest =
        rows.iter().flat_map(|row| &row.bars).map(|bar| bar.0).fold(f64::MIN_POSITIVE, f64::max);
    let rectangle = |(index, &(micros, colour)): (usize, &(f64, &str))| {
        let (top, percent) = (index * BAR_PIXELS, 100.0 * micros / longest);
        format!(
            "<rect y=\"{top}\" width=\"{percent:.1}%\" height=\"{BAR_PIXELS}\" fill=\"{colour}\"/>"
        )
    };
    let line = |Row { label, bars, remark }: &Row| {
        let (pixels, bars) =
            (bars.len() * BAR_PIXELS, String::from_iter(bars.iter().enumerate().map(rectangle)));
        format!(
            "<tr><td>{label}<td><svg width=\"100%\" style=\"height: {pixels}px\">{bars}</svg><td>{remark}\n"
        )
    };
    format!("<table class=\"bars\">\n{}</table>\n", String::from_iter(rows.iter().map(line)))
}
