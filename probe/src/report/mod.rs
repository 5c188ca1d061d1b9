//! The curves of a record, and the winners of its profile, as one self-contained HTML page.

mod learned;
mod plot;
mod winners;

use crate::curves::{Curve, Curves, Pass};
use crate::interpret::shapes::folded;
use crate::interpret::{Results, interpret, value_of};
use crate::units;
use anyhow::{Context, Result};
use gpu_consts::Field;
use gpu_consts_core::internal::Unit;
use gpu_consts_data::{Measurement, ProfileFile};
use html_escape::encode_safe;
use plot::{Plot, Scale};

const CYCLES: &str = "cycles a load";

/// It needs `curves` or a `file`.
pub fn page(curves: Option<&Curves>, file: Option<&ProfileFile>) -> Result<String> {
    let name = curves.map(|curves| &curves.device_name).or(file.map(|file| &file.device_name));
    let device = encode_safe(name.context("there is nothing to plot")?);
    let winners = file.map(winners::sections).transpose()?.unwrap_or_default();
    let measurements = curves.map(measurements).transpose()?.unwrap_or_default();
    Ok(format!(
        "{}<title>{device}</title>\n<h1>{device}</h1>\n{measurements}{winners}</html>\n",
        include_str!("page.html")
    ))
}

fn measurements(curves: &Curves) -> Result<String> {
    let (pass, results) = (last_pass(curves)?, interpret(curves));
    let mut page = format!(
        "<p>Measured by <code>probe record</code> on {} with a driver for \
         CUDA {}. The plots show the last of {} passes, and the <a href=\"#values\">values</a> are medians.</p>\n",
        encode_safe(&curves.date),
        encode_safe(&curves.driver),
        curves.passes.len()
    );
    for (title, reading, plot) in figures(curves, pass, &results) {
        let svg = plot.svg()?.unwrap_or("<p>This was not measured.</p>".to_owned());
        page += &format!("<h2>{title}</h2>\n<p>{reading}</p>\n{svg}\n");
    }
    page += "<h2 id=\"values\">Values</h2>\n<table>\n<tr><th>Name<th>Value<th>For a kernel\n";
    for (&field, result) in &results {
        let advice = field.row().measured.map_or("", |measured| measured.advice);
        let (value, remark) = match result {
            Ok(value @ Measurement::Value { spread_percent, .. }) => (
                format!(
                    "{}<br><small>spread {spread_percent}%</small>",
                    units::measurement(field, *value)
                ),
                advice,
            ),
            Ok(bound) => (units::measurement(field, *bound), advice),
            Err(reason) => ("inconclusive".to_owned(), &**reason),
        };
        let (key, meaning) = (field.key(), field.meaning().replace('`', ""));
        page += &format!(
            "<tr><td><code>{key}</code><br><small>{meaning}</small><td>{value}<td>{remark}\n"
        );
    }
    Ok(page + "</table>\n")
}

pub fn latency_plot(curves: &Curves) -> Result<String> {
    latency(curves, last_pass(curves)?, &interpret(curves))
        .svg()?
        .context("the curves hold no latencies")
}

fn last_pass(curves: &Curves) -> Result<&Pass> {
    curves.passes.last().context("the file holds no pass; record again")
}

/// A mark for each of `fields` that has a value.
fn marks(results: &Results, fields: &[(Field, &str)]) -> Vec<(u64, String)> {
    let mark = |&(field, label): &(Field, &str)| {
        let value = value_of(results, field)?;
        let bytes = if field.row().unit == Unit::Mib { value << 20 } else { value };
        Some((bytes, format!("{label} {}", units::bytes(bytes))))
    };
    fields.iter().filter_map(mark).collect()
}

fn l2_marks(curves: &Curves, results: &Results, first: &[(Field, &str)]) -> Vec<(u64, String)> {
    let whole = (curves.l2_cache_bytes, format!("L2 {}", units::bytes(curves.l2_cache_bytes)));
    [marks(results, first), marks(results, &[(Field::L2SegmentBytes, "near L2")]), vec![whole]]
        .concat()
}

fn latency<'a>(curves: &Curves, pass: &Pass, results: &Results) -> Plot<'a> {
    let series = vec![
        ("through L1", pass.l1.by_footprint.clone()),
        ("through L2 alone", pass.l2.by_footprint.clone()),
    ];
    let marks = l2_marks(curves, results, &[(Field::L1CacheBytes, "L1")]);
    Plot { x_label: "footprint", y_label: CYCLES, scale: Scale::Bytes, series, marks }
}

/// Each plot with its title and how to read it.
fn figures<'a>(
    curves: &Curves,
    pass: &Pass,
    results: &Results,
) -> Vec<(&'a str, &'a str, Plot<'a>)> {
    let by_size = |x_label: &'a str,
                   y_label: &'a str,
                   series: Vec<(&'a str, Curve)>,
                   fields: &[(Field, &str)]| Plot {
        x_label,
        y_label,
        scale: Scale::Bytes,
        series,
        marks: marks(results, fields),
    };
    let in_gb_per_s = |curve: &Curve| {
        vec![("", curve.iter().map(|&(x, mb_per_s)| (x, mb_per_s / 1e3)).collect())]
    };
    let alone = |curve: &Curve| vec![("", curve.clone())];
    let paths =
        [("texture", &pass.texture), ("read-only", &pass.read_only), ("constant", &pass.constant)];
    let strides = [
        ("L1", &pass.l1),
        ("L2", &pass.l2),
        ("texture", &pass.texture),
        ("constant", &pass.constant),
    ];
    let cold =
        vec![("into L1", folded(&pass.cold_l1_steps)), ("into L2", folded(&pass.cold_l2_steps))];
    vec![
        (
            "Latency against footprint",
            "One thread follows a ring of pointers. Each plateau is a level of the hierarchy, and it ends where the ring no longer fits.",
            latency(curves, pass, results),
        ),
        (
            "Bandwidth against footprint",
            "All SMs read the same buffer again and again. The rate falls from L2's to DRAM's as the buffer grows.",
            Plot {
                marks: l2_marks(curves, results, &[]),
                ..by_size("footprint", "GB/s", in_gb_per_s(&pass.read_by_footprint), &[])
            },
        ),
        (
            "Line: latency against stride",
            "A ring half again as large as the cache misses while it touches every line. The last slow stride is the line.",
            by_size(
                "stride",
                CYCLES,
                strides.map(|(name, cache)| (name, cache.by_stride.clone())).into(),
                &[(Field::CacheLineBytes, "line")],
            ),
        ),
        (
            "Sector and fetch",
            "Consecutive 8-byte loads of cold data. Each slow one starts a sector of L1, or a fetch from DRAM into L2.",
            Plot { scale: Scale::Linear, ..by_size("offset in bytes", CYCLES, cold, &[]) },
        ),
        (
            "Shared-memory banks",
            "A warp reads words a stride apart. Each doubling puts twice as many lanes on one bank, until all share it.",
            by_size("stride", CYCLES, alone(&pass.shared_by_stride), &[]),
        ),
        (
            "Texture, read-only and constant paths",
            "The same ring through the other load paths.",
            by_size(
                "footprint",
                CYCLES,
                paths.map(|(name, cache)| (name, cache.by_footprint.clone())).into(),
                &[],
            ),
        ),
        (
            "Bytes in flight",
            "DRAM's read rate rises with the bytes that each SM has asked for and not yet received.",
            by_size(
                "in flight per SM",
                "GB/s",
                in_gb_per_s(&pass.read_by_in_flight),
                &[(Field::InFlightPerSmBytes, "95% at")],
            ),
        ),
        (
            "TLB",
            "The same lines, all in L2, spread over more and more memory. A step begins at the reach of a TLB, and its height is the cost of a miss.",
            by_size(
                "span",
                CYCLES,
                alone(&pass.tlb_by_span),
                &[(Field::TlbL1ReachMib, "reach"), (Field::TlbL2ReachMib, "reach")],
            ),
        ),
    ]
}
