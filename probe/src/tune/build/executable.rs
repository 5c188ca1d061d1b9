//! What a built program is made of.

use crate::tune::hash::hash_bytes;
use object::elf::ELFMAG;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection, ObjectSymbol, SymbolKind};
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// Two builds of one source differ elsewhere, as nvcc puts its temporary files' names among the symbols.
const CODE_SECTIONS: [&str; 4] = [".text", ".rodata", ".data", ".nv_fatbin"];

/// `None` unless `path` is an executable in ELF.
pub fn code_hash(path: &Path) -> Option<String> {
    let bytes = read_elf(path)?;
    let file = ElfFile64::<Endianness>::parse(&*bytes).ok()?;
    let sections = CODE_SECTIONS.iter().filter_map(|name| file.section_by_name(name)?.data().ok());
    Some(sections.map(hash_bytes).collect())
}

/// `None` for any other file, of which only the start is read.
pub fn read_elf(path: &Path) -> Option<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path).ok()?, vec![0; ELFMAG.len()]);
    file.read_exact(&mut bytes).ok().filter(|()| bytes == ELFMAG)?;
    file.read_to_end(&mut bytes).ok().map(|_| bytes)
}

/// For each source that went into an ELF file, its name up to the first dot.
pub fn source_stems(bytes: &[u8]) -> Vec<String> {
    let Ok(file) = ElfFile64::<Endianness>::parse(bytes) else { return Vec::new() };
    let sources = file.symbols().filter(|symbol| symbol.kind() == SymbolKind::File);
    sources.filter_map(|symbol| Some(source_stem(symbol.name().ok()?).to_owned())).collect()
}

/// The `k` of `src/k.cu`, `k.o` and `k.cu.o`.
pub fn first_word(path: &Path) -> &str {
    path.file_name().and_then(OsStr::to_str).and_then(|name| name.split('.').next()).unwrap_or("")
}

/// nvcc gives its host compiler `k.cu` as `tmpxft_00001f2e_00000000-6_k.cudafe1.cpp`.
fn source_stem(name: &str) -> &str {
    let of_nvcc = name.strip_prefix("tmpxft_").and_then(|rest| rest.splitn(3, '_').nth(2));
    first_word(Path::new(of_nvcc.unwrap_or(name)))
}

#[cfg(test)]
mod tests {
    use super::source_stem;

    #[test]
    fn a_source_is_known_by_the_name_that_each_compiler_gives_it() {
        for name in
            ["my_k.cpp", "src/my_k.c", "tmpxft_00001f2e_00000000-7_my_k.compute_90.cudafe1.cpp"]
        {
            assert_eq!(source_stem(name), "my_k");
        }
    }
}
