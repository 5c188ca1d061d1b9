//! `probe detect`

use super::Answer;
use crate::gpu::Gpu;
use crate::host::Via;
use crate::output;
use anyhow::Result;
use gpu_consts::{Architecture, Device, Field, Profile, Verdict, compare, matching_builtins};

pub fn run(via: &Via) -> Result<Answer> {
    let host = via.connect()?;
    let mut failure = None;
    for ordinal in 0..Gpu::count(&host)? {
        // One broken GPU does not hide the others.
        match Gpu::open(host.clone(), ordinal) {
            Ok(Gpu { device, .. }) => {
                output::print(&format!("{ordinal}: {device}: {}", profiles_of(&device)))?
            }
            Err(error) => failure = Some(error.context(format!("device {ordinal}"))),
        }
    }
    failure.map_or(Ok(Answer::Yes), Err)
}

fn profiles_of(device: &Device) -> String {
    // A large Jetson in a low power mode has the SMs of a small one, but not its memory.
    let is_integrated = device.get(Field::Integrated) == Some(1);
    let can_be_meant = |profile: &&Profile| !is_integrated || device.has_memory_of(profile);
    let names: Vec<&str> =
        matching_builtins(device).into_iter().filter(can_be_meant).map(Profile::name).collect();
    let architecture = Architecture::find(device.compute_capability()).map(Architecture::profile);
    let record = "`probe record -o FILE` writes its own";
    match (
        &*names,
        architecture.filter(|profile| compare(profile, device).verdict() == Verdict::Match),
    ) {
        ([only], _) => format!("profile {only}"),
        ([best, others @ ..], _) => format!("profile {best} (also matches {})", others.join(", ")),
        ([], Some(architecture)) => {
            format!("profile {}, its architecture; {record}", architecture.name())
        }
        ([], None) => format!("no built-in profile; {record}"),
    }
}
