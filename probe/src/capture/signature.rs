//! A kernel's name and the types of its parameters, as far as its symbol tells them.

use crate::fit::demangle;

/// PyTorch's names take pages. JSON has them whole.
const MAX_SHOWN_NAME_CHARACTERS: usize = 160;
/// As the demangler spells them, on 64-bit Linux.
const ELEMENTS: [(&str, &str); 23] = [
    ("double", "f64"),
    ("float", "f32"),
    ("__half", "f16"),
    ("__half2", "f16"),
    ("c10::Half", "f16"),
    ("__nv_bfloat16", "bf16"),
    ("__nv_bfloat162", "bf16"),
    ("c10::BFloat16", "bf16"),
    ("__nv_fp8_e4m3", "f8e4m3"),
    ("__nv_fp8_e5m2", "f8e5m2"),
    ("c10::Float8_e4m3fn", "f8e4m3"),
    ("c10::Float8_e5m2", "f8e5m2"),
    ("float2", "f32"),
    ("float4", "f32"),
    ("bool", "u8"),
    ("short", "i16"),
    ("unsigned short", "u16"),
    ("int", "i32"),
    ("unsigned int", "u32"),
    ("long", "i64"),
    ("unsigned long", "u64"),
    ("long long", "i64"),
    ("unsigned long long", "u64"),
];

pub struct Signature {
    /// With its namespace and its template's arguments.
    pub name: String,
    /// Empty for a kernel that is `extern "C"`.
    pub parameters: Vec<String>,
}

impl Signature {
    pub fn of(symbol: &str) -> Self {
        let whole = demangle(symbol);
        let whole = whole.strip_prefix("void ").unwrap_or(&whole);
        let Some(inside) = whole.strip_suffix(')') else {
            return Self { name: whole.to_owned(), parameters: Vec::new() };
        };
        // From the end, since a name may have brackets of any kind.
        let (mut parameters, mut depth, mut end) = (Vec::new(), 0, inside.len());
        for (offset, character) in inside.char_indices().rev() {
            match character {
                ',' | '(' if depth == 0 => {
                    parameters.insert(0, inside[offset + 1..end].trim().to_owned());
                    end = offset;
                    if character == '(' {
                        parameters.retain(|parameter| !parameter.is_empty());
                        return Self { name: inside[..offset].to_owned(), parameters };
                    }
                }
                ')' | '>' => depth += 1,
                '(' | '<' => depth -= 1,
                _ => {}
            }
        }
        Self { name: whole.to_owned(), parameters: Vec::new() }
    }

    /// Whether a user who writes `text` means this kernel and no other.
    pub fn is_called(&self, text: &str) -> bool {
        self.name == text || self.short_name() == text
    }

    pub fn shown_name(&self) -> String {
        match self.name.char_indices().nth(MAX_SHOWN_NAME_CHARACTERS) {
            Some((end, _)) => format!("{}...", &self.name[..end]),
            None => self.name.clone(),
        }
    }

    /// Without its namespace and its template's arguments.
    pub fn short_name(&self) -> &str {
        let plain = self.name.split('<').next().unwrap_or_default();
        plain.rsplit("::").next().unwrap_or_default()
    }
}

/// A spec's name for the type of a scalar, or of what a pointer leads to. `char` has none, as it
/// often stands for any bytes.
pub fn element(parameter: &str) -> Option<&'static str> {
    let words = parameter.split([' ', '*']);
    let words = words.filter(|word| !["", "const", "volatile", "restrict"].contains(word));
    let plain = words.collect::<Vec<_>>().join(" ");
    ELEMENTS.iter().find(|(name, _)| *name == plain).map(|(_, element)| *element)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_symbol_gives_its_name_and_its_parameters() {
        let cases: [(&str, &str, &[&str]); 5] = [
            ("conv2d", "conv2d", &[]),
            ("_Z4idlev", "idle", &[]),
            ("_Z5blend5Batch", "blend", &["Batch"]),
            (
                "_ZN2ns4normILi256EfEEvPT0_PKS1_i",
                "ns::norm<256, float>",
                &["float*", "float const*", "int"],
            ),
            (
                "_ZN12_GLOBAL__N_11kE4PairIifEPFviiE",
                "(anonymous namespace)::k",
                &["Pair<int, float>", "void (*)(int, int)"],
            ),
        ];
        for (symbol, name, parameters) in cases {
            let signature = Signature::of(symbol);
            assert_eq!(signature.name, name);
            assert_eq!(signature.parameters, parameters);
        }
    }

    #[test]
    fn an_element_is_found_behind_pointers() {
        assert_eq!(element("__half const* const*"), Some("f16"));
        assert_eq!(element("unsigned int"), Some("u32"));
        assert_eq!(element("void*"), None);
    }
}
