//! Tells built programs apart by their code.

use crate::tune::hash::hash_bytes;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use std::fs;
use std::path::Path;

/// Two builds of one source differ elsewhere, as nvcc puts its temporary files' names among the symbols.
const CODE_SECTIONS: [&str; 4] = [".text", ".rodata", ".data", ".nv_fatbin"];

/// `None` unless `path` is an executable in ELF.
pub fn code_hash(path: &Path) -> Option<String> {
    let bytes = fs::read(path).ok()?;
    let file = ElfFile64::<Endianness>::parse(&*bytes).ok()?;
    let sections = CODE_SECTIONS.iter().filter_map(|name| file.section_by_name(name)?.data().ok());
    Some(sections.map(hash_bytes).collect())
}
