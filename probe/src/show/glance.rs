//! The answers to what people most often ask of a GPU, each with the fields that it rests on.

use crate::units::{bytes, decimal, gb_per_s, of};
use gpu_consts::{Element, Field, Math, balance_ops_per_byte};
use gpu_consts_data::ProfileFile;

/// A topic, its answer, and the fields whose origins the answer has.
pub type Answer = (&'static str, String, &'static [Field]);

const DRAM_RATES: [(Field, &str); 3] = [
    (Field::DramReadMbPerS, "read"),
    (Field::DramWriteMbPerS, "write"),
    (Field::DramCopyMbPerS, "copy"),
];

/// Beyond this, the two rates differ by less than their measurements do.
const MOST_READS_WORTH_A_COPY: f64 = 20.0;
/// A copy that saves less than a tenth of one read is no faster than measurements can tell.
const LEAST_READS_IN_PLACE: f64 = 0.9;

pub fn answers(file: &ProfileFile) -> Vec<Answer> {
    use Field::*;
    let mut answers: Vec<Answer> = vec![
        ("Cache line", cache_line(file), &[CacheLineBytes, SectorBytes]),
        ("Shared memory", shared_memory(file), &[SharedStaticBytes, SharedOptInBytes]),
        ("L2", l2(file), &[L2CacheBytes, L2SegmentBytes, TextureL2Bytes]),
        ("Peak bandwidth", peak(file), &[PeakBandwidthMbPerS, MemoryDataRateMtPerS, MemoryBusBits]),
    ];
    answers.extend(reached(file).map(|text| ("DRAM reached", text, &[DramReadMbPerS][..])));
    answers.extend(host_memory(file).map(|text| ("Host memory", text, &[MappedReadMbPerS][..])));
    answers.extend(balance(file).map(|text| ("Balance point", text, &[][..])));
    answers
}

/// A sentence for each DRAM rate that is above the peak.
pub fn above_peak(file: &ProfileFile) -> Vec<String> {
    let flag = |(field, kind): (Field, &str)| {
        let (rate, peak) = file.value(field).zip(file.value(Field::PeakBandwidthMbPerS))?;
        (rate > peak).then(|| {
            format!(
                "the {kind} rate of {} is above the peak of {}; one of them is wrong",
                gb_per_s(rate),
                gb_per_s(peak)
            )
        })
    };
    DRAM_RATES.into_iter().filter_map(flag).collect()
}

fn cache_line(file: &ProfileFile) -> String {
    let (line, sector) = (of(file, Field::CacheLineBytes), of(file, Field::SectorBytes));
    match file.compute_capability.major {
        1 => format!("none, as no data is cached; a transaction is from {sector} to {line}"),
        _ => format!("{line}; a transaction is {sector} (one sector) for loads cached in L2 alone"),
    }
}

fn shared_memory(file: &ProfileFile) -> String {
    let [fixed, opt_in] = [Field::SharedStaticBytes, Field::SharedOptInBytes]
        .map(|field| file.value(field).unwrap_or(0));
    if opt_in <= fixed {
        return format!("{} a block ({fixed} B), with nothing to opt in to", bytes(fixed));
    }
    format!(
        "{} a block static ({fixed} B), which is what deviceQuery prints\n\
         {} a block opt-in ({opt_in} B). To opt in, make it dynamic, call\n\
         cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),\n\
         and give the macro shared = \"opt-in\"",
        bytes(fixed),
        bytes(opt_in)
    )
}

fn l2(file: &ProfileFile) -> String {
    let mut text = match file.value(Field::L2CacheBytes) {
        Some(0) => "none for data".to_owned(),
        _ => of(file, Field::L2CacheBytes),
    };
    if let Some(near) = file.value(Field::L2SegmentBytes) {
        text += &format!(", of which an SM has {} near", bytes(near));
    }
    if let Some(texture) = file.value(Field::TextureL2Bytes) {
        text += &format!("; {} of texture L2", bytes(texture));
    }
    text
}

fn peak(file: &ProfileFile) -> String {
    let kind = file.memory_type.as_ref().map_or("memory type unknown", |kind| &kind.value);
    let is_discrete = file.value(Field::Integrated) == Some(0);
    let Some(peak) = file.value(Field::PeakBandwidthMbPerS) else {
        let cause = if is_discrete {
            "the memory's clock or bus is unknown"
        } else {
            "an integrated GPU's driver misreports its memory"
        };
        return format!("unknown: {cause}, and no figure is published");
    };
    let mut text = format!("{}, {kind}", gb_per_s(peak));
    if let Some(sum) = file.peak_sum() {
        let rate = match sum.clock {
            Some((clock_khz, transfers)) => {
                format!("{} MHz x {transfers} transfers", decimal(clock_khz as f64 / 1e3))
            }
            None => format!("{} MT/s", sum.rate_kt_per_s / 1000),
        };
        let verb =
            if peak.abs_diff(sum.mb_per_s()) <= peak / 100 { "" } else { "the sum differs: " };
        text +=
            &format!("\n{verb}{rate} x {} bits / 8 = {}", sum.bus_bits, gb_per_s(sum.mb_per_s()));
    }
    let reported =
        file.queried.get(&Field::MemoryClockKhz).zip(file.queried.get(&Field::MemoryBusBits));
    if let Some((clock_khz, bits)) = reported.filter(|_| !is_discrete)
        && (2 * clock_khz * bits / 8000).abs_diff(peak) > peak / 50
    {
        text += &format!(
            "\nthe driver's {} MHz and {bits} bits are not those of the memory",
            clock_khz / 1000
        );
    }
    text
}

fn reached(file: &ProfileFile) -> Option<String> {
    let share = |rate: u64| {
        file.value(Field::PeakBandwidthMbPerS)
            .map(|peak| format!(" ({}% of the peak)", 100 * rate / peak))
    };
    let line = |(field, kind): (Field, &str)| {
        let rate = file.value(field)?;
        Some(format!("{kind} {}{}", gb_per_s(rate), share(rate).unwrap_or_default()))
    };
    let flags = above_peak(file).into_iter().map(|flag| format!("WARNING: {flag}"));
    let lines: Vec<String> = DRAM_RATES.into_iter().filter_map(line).chain(flags).collect();
    (!lines.is_empty()).then(|| lines.join("\n"))
}

/// Whether to copy, or to use pinned memory in place.
fn host_memory(file: &ProfileFile) -> Option<String> {
    use Field::*;
    let [mapped, copy, dram] =
        [MappedReadMbPerS, HostToDeviceMbPerS, DramReadMbPerS].map(|field| file.value(field));
    let (mapped, copy, dram) = (mapped? as f64, copy? as f64, dram? as f64);
    // A copy pays once the time that the reads save is more than its own.
    let even_reads = (1.0 / copy) / (1.0 / mapped - 1.0 / dram);
    let advice = if mapped >= dram || even_reads > MOST_READS_WORTH_A_COPY {
        "reading in place is about as fast as DRAM, so a copy hardly pays".to_owned()
    } else if even_reads < LEAST_READS_IN_PLACE {
        "a copy pays even for data that a kernel reads once".to_owned()
    } else {
        let reads = even_reads.max(1.0).floor() + 1.0;
        format!("a copy pays for data that kernels read {reads} or more times")
    };
    Some(format!(
        "in place (zero-copy): read {}, write {}, latency {}\ncopied: {} to the GPU, {} back\n{advice}",
        of(file, MappedReadMbPerS),
        of(file, MappedWriteMbPerS),
        of(file, MappedLatencyCycles),
        of(file, HostToDeviceMbPerS),
        of(file, DeviceToHostMbPerS),
    ))
}

fn balance(file: &ProfileFile) -> Option<String> {
    let profile = file.profile();
    let plain = balance_ops_per_byte(&profile, Element::F32, Math::Simt)?;
    let tensor = balance_ops_per_byte(&profile, Element::F16, Math::Tensor);
    let tensor = tensor
        .map(|operations| format!(", or about {operations} in f16 on tensor cores"))
        .unwrap_or_default();
    Some(format!(
        "{plain} f32 operations a byte{tensor}\nrecomputing an f32 pays up to {} operations",
        4 * plain
    ))
}
