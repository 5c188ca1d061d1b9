//! The names in a cubin. The driver finds a variable by its name, but cannot list them.

use crate::fit::demangle;
use object::read::elf::{ElfFile64, ElfSymbol64};
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, SymbolKind};

/// Of `__constant__` variables, and of `__device__` ones without and with a first value.
const VARIABLE_SECTIONS: [&str; 3] = [".nv.constant3", ".nv.global", ".nv.global.init"];
const CODE_SECTION_PREFIX: &str = ".text.";
const EFFECTIVE_SECTION_PREFIXES: [&str; 3] =
    [CODE_SECTION_PREFIX, ".nv.constant", ".nv.global.init"];
/// The bit of a symbol's `st_other` that nvcc sets for `__managed__`.
const OTHER_MANAGED: u8 = 4;
/// The compiler's own texts, which it numbers anew in each build.
const LITERAL_PREFIXES: [&str; 2] = ["$", "__unnamed_"];
/// libcu++ leaves dozens of empty objects in the namespace that is private to a file.
const PRIVATE_NAMESPACE: &str = "_INTERNAL_";
const EMPTY_OBJECT_BYTES: u64 = 1;
/// How they start. The demangler spells an anonymous one in either way.
const UNNAMED_NAMESPACES: [&str; 3] = [PRIVATE_NAMESPACE, "_GLOBAL__N_", "(anonymous namespace)"];

pub struct Names {
    pub functions: Vec<String>,
    pub variables: Vec<String>,
}

pub fn names(cubin: &[u8]) -> Option<Names> {
    let elf = ElfFile64::<LittleEndian>::parse(cubin).ok()?;
    let functions =
        elf.sections().filter_map(|section| section.name().ok()?.strip_prefix(CODE_SECTION_PREFIX));
    let variables = elf.symbols().filter_map(|symbol| {
        let section = elf.section_by_index(symbol.section_index()?).ok()?;
        let name = symbol.name().ok()?;
        let is_literal = LITERAL_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        let is_empty = symbol.size() == 0
            || symbol.size() == EMPTY_OBJECT_BYTES && name.contains(PRIVATE_NAMESPACE);
        let is_variable = VARIABLE_SECTIONS.contains(&section.name().ok()?);
        (is_variable && !is_literal && !is_empty).then_some(name)
    });
    Some(Names {
        functions: functions.map(str::to_owned).collect(),
        variables: variables.map(str::to_owned).collect(),
    })
}

/// Whether the cubin has a `__managed__` variable.
pub fn has_managed(cubin: &[u8]) -> bool {
    let is_managed = |symbol: ElfSymbol64<LittleEndian>| {
        symbol.kind() == SymbolKind::Data && symbol.elf_symbol().st_other.0 & OTHER_MANAGED != 0
    };
    ElfFile64::parse(cubin).is_ok_and(|elf| elf.symbols().any(is_managed))
}

/// The cubin's code and first values, without the names, some of which differ in each build.
pub fn contents(cubin: &[u8]) -> Vec<&[u8]> {
    let Ok(elf) = ElfFile64::<LittleEndian>::parse(cubin) else { return vec![cubin] };
    let has_effect =
        |name: &str| EFFECTIVE_SECTION_PREFIXES.iter().any(|start| name.starts_with(start));
    let sections = elf.sections().filter(|section| section.name().is_ok_and(has_effect));
    sections.filter_map(|section| section.data().ok()).collect()
}

/// As the source has it. The symbol of a variable that is private to its file differs in each build.
pub fn plain_name(symbol: &str) -> String {
    let is_named = |part: &&str| !UNNAMED_NAMESPACES.iter().any(|start| part.starts_with(start));
    demangle(symbol).split("::").filter(is_named).collect::<Vec<_>>().join("::")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_users_own_variables_are_named() {
        let names = super::names(include_bytes!("../../testdata/variables.cubin")).unwrap();
        assert_eq!(names.functions, ["count"]);
        let mut variables = names.variables;
        variables.sort();
        assert_eq!(variables, ["_ZN6filter4tapsE", "counter", "flag", "table"]);
    }

    #[test]
    fn a_private_variable_has_its_name_in_the_source() {
        for symbol in
            ["_ZN3ops4tapsE", "_ZN14_INTERNAL_1a2b3opsL4tapsE", "_ZN15_GLOBAL__N__1a23ops4tapsE"]
        {
            assert_eq!(super::plain_name(symbol), "ops::taps");
        }
    }
}
