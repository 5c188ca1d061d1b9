//! The attributes in a cubin's sections `.nv.info*` and `.nv.compat`.
//!
//! NVIDIA does not publish the layout. The numbers and names are those that `cuobjdump -elf` shows.

use anyhow::{Context, Result};

/// In `.nv.info`: a symbol's index, then its figure.
pub const MIN_STACK_SIZE: u8 = 0x12;
pub const REGCOUNT: u8 = 0x2f;
/// In a kernel's own section: x, y and z.
pub const MAX_THREADS: u8 = 0x05;
pub const REQNTID: u8 = 0x10;
pub const CTA_PER_CLUSTER: u8 = 0x3d;
/// In a kernel's own section, from ELF ABI 8 on.
pub const NUM_BARRIERS: u8 = 0x4c;
/// In a kernel's own section: the virtual resources with which a block starts.
pub const VRC_CTA_INIT_COUNT: u8 = 0x4a;
/// In `.nv.compat`, from CUDA 13 on: 1 for an `a` target.
pub const ACCELERATOR_TARGET: u8 = 0x09;

/// With this format the 16 bits after the kind are the length of what follows, and not the value.
const FORMAT_SIZED: u8 = 4;

pub struct Attribute {
    pub kind: u8,
    pub values: Vec<usize>,
}

pub fn attributes(mut section: &[u8]) -> Result<Vec<Attribute>> {
    let mut found = Vec::new();
    while let [format, kind, low, high, rest @ ..] = section {
        let short = usize::from(u16::from_le_bytes([*low, *high]));
        let (values, after) = if *format == FORMAT_SIZED {
            let (data, after) = rest.split_at_checked(short).context("an attribute is cut off")?;
            let (words, _) = data.as_chunks();
            (words.iter().map(|&word| u32::from_le_bytes(word) as usize).collect(), after)
        } else {
            (vec![short], rest)
        };
        found.push(Attribute { kind: *kind, values });
        section = after;
    }
    Ok(found)
}

/// The values of the first attribute of a kind.
pub fn find(attributes: &[Attribute], kind: u8) -> Option<&[usize]> {
    attributes.iter().find(|attribute| attribute.kind == kind).map(|found| found.values.as_slice())
}
