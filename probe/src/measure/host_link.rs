//! The two ways to the host's memory: copies, and a kernel's own loads and stores.

use super::latency::cold_cycles;
use super::rig::Rig;
use super::timing::note;
use crate::curves::Pass;
use crate::statistics::percentile;
use anyhow::Result;
use gpu_consts::Field;
use std::time::{Duration, Instant};

/// For each direction. PCIe 5 makes about 50 timings of a copy in this time.
const TIME_LIMIT: Duration = Duration::from_millis(16);
/// A slow link gets this many, however long they take.
const LEAST_TIMINGS: usize = 5;
const MAPPED_FIELDS: [Field; 3] =
    [Field::MappedWriteMbPerS, Field::MappedReadMbPerS, Field::MappedLatencyCycles];

type Work<'a> = &'a dyn Fn() -> Result<()>;

pub fn copies(rig: &Rig, pass: &mut Pass) -> Result<()> {
    let Some(pinned) = &rig.pinned else { return Ok(()) };
    let rate = |copy: Work<'_>| best_mb_per_s(rig, pinned.bytes() as u64, copy, copy);
    note(pass, Field::DeviceToHostMbPerS, rate(&|| Ok(pinned.download(rig.arena)?))?);
    note(pass, Field::HostToDeviceMbPerS, rate(&|| Ok(pinned.upload(rig.arena)?))?);
    Ok(())
}

/// L2 may keep mapped memory too, so it is emptied first, and a kernel touches each byte once.
pub fn mapped(rig: &Rig, pass: &mut Pass) -> Result<()> {
    let values = match &rig.mapped {
        Some(mapped) if rig.reaches_dram() => {
            let (start, bytes) = (mapped.start(), mapped.bytes());
            let rate = |work: Work<'_>| best_mb_per_s(rig, bytes, &|| rig.evict().map(drop), work);
            [
                rate(&|| rig.write_once(start, bytes))?,
                rate(&|| rig.read_once(start, bytes))?,
                cold_cycles(rig, start)?,
            ]
        }
        _ => [0.0; MAPPED_FIELDS.len()],
    };
    for (field, value) in MAPPED_FIELDS.into_iter().zip(values) {
        note(pass, field, value);
    }
    Ok(())
}

/// The best of several timings, since the host's other work only ever slows one. `lead_in` goes
/// before each, and keeps the GPU busy while the host queues `work`.
fn best_mb_per_s(rig: &Rig, bytes: u64, lead_in: Work<'_>, work: Work<'_>) -> Result<f64> {
    let start = Instant::now();
    let timings = (0..)
        .take_while(|&done| done < LEAST_TIMINGS || start.elapsed() < TIME_LIMIT)
        .map(|_| lead_in().and_then(|()| rig.stopwatch.seconds(work)));
    let seconds = percentile(timings.collect::<Result<Vec<f64>>>()?, 0.0);
    Ok(if seconds > 0.0 { bytes as f64 / seconds / 1e6 } else { 0.0 })
}
