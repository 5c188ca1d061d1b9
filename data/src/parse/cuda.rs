//! The keys of a spec that are for CUDA C.

use super::faults::Faults;
use super::values::{Entry, entries};
use crate::spec::words::mentions;
use crate::spec::{Compiler, Cuda, LAUNCH_KEYS, Launch, Line, Spec, is_key};
use crate::{Scalar, did_you_mean, is_identifier};
use toml::de::DeTable;

const REQUIRED_EXAMPLES: [(&str, &str); 3] = [
    ("block", "[\"THREADS\"]"),
    ("grid", "[\"ceil_div(n, THREADS)\"]"),
    ("arguments", "[\"out f32[n]\", \"in f32[n]\", \"i32 n\"]"),
];
/// The keys that cannot stand beside `capture`, each with the reason.
const NOT_WITH_CAPTURE: [(&str, &str); 5] = [
    ("arguments", "which gives the arguments; [replace] changes a scalar"),
    ("buffers", "which gives the memory"),
    ("globals", "which gives the variables"),
    ("launch", "which holds one launch and what that one wrote; give each kernel its own spec"),
    (
        "winners",
        "whose sizes are fixed, so no rule between them could be timed; give each size its own spec",
    ),
];
/// As many as there may be combinations of sizes.
const MOST_CAPTURES: usize = 64;
const DIMENSIONS: usize = 3;
const MOST_LAUNCHES: usize = 16;
/// Beside letters and digits, what the name of a type may hold, and what that of a kernel may.
const TYPE_SIGNS: &str = "_:<>,* ";
const KERNEL_SIGNS: &str = "_:<>,* ()+-/%&|!=?.";

impl Faults<'_> {
    /// A launch of the kernel that is named like the spec.
    pub(super) fn blank_launch(&self, spec_name: &str, offset: usize) -> Launch {
        Launch {
            kernel: Line { text: spec_name.replace('-', "_"), number: self.line_number(offset) },
            when: None,
            block: Vec::new(),
            grid: Vec::new(),
            cluster: Vec::new(),
            shared_bytes: None,
            arguments: Vec::new(),
        }
    }

    /// `place` says where the keys of a launch belong.
    pub(super) fn require_launch_keys(&mut self, table: &DeTable<'_>, offset: usize, place: &str) {
        let is_given = |key: &str| {
            table.contains_key(key) || key == "arguments" && table.contains_key("capture")
        };
        for (key, example) in REQUIRED_EXAMPLES.iter().filter(|(key, _)| !is_given(key)) {
            self.add(
                offset,
                format!("`{key}` is missing; add a line like `{key} = {example}` {place}"),
            );
        }
    }

    pub(super) fn check_beside_capture(&mut self, document: &DeTable<'_>) {
        let has_capture = document.contains_key("capture");
        for entry in entries(document) {
            let conflict = NOT_WITH_CAPTURE.iter().find(|(key, _)| *key == entry.key);
            match (has_capture, entry.key, conflict) {
                (true, _, Some((_, reason))) => {
                    self.complain(entry, &format!("cannot stand beside `capture`, {reason}"));
                }
                (true, "sizes", _) => {
                    let Some(sizes) = entry.value.as_table() else { continue };
                    for size in entries(sizes).filter(|size| !size.value.is_integer()) {
                        let complaint = "must be one number beside `capture`; a list of captures gives several sizes";
                        self.complain(size, complaint);
                    }
                }
                (false, "outputs" | "replace" | "allow_stricter", _) => {
                    self.complain(
                        entry,
                        "describes a capture; add `capture = \"NAME.capture\"`, or remove it",
                    );
                }
                _ => {}
            }
        }
    }

    // Here and below, `None` means that a fault was noted and the entry is skipped.
    pub(super) fn read_cuda_key(
        &mut self,
        entry: Entry<'_>,
        name: &str,
        cuda: &mut Cuda,
    ) -> Option<()> {
        match entry.key {
            "compiler" => match entry.value.as_str() {
                Some("nvrtc") => cuda.compiler = Compiler::Nvrtc,
                Some("nvcc") => cuda.compiler = Compiler::Nvcc,
                _ => {
                    let complaint = "must be \"nvrtc\" or \"nvcc\"; the variable NVCC gives a path";
                    return self.refuse(entry, complaint);
                }
            },
            "options" if entry.value.is_str() => cuda.options = vec![self.text(entry)?],
            "options" => cuda.options = self.texts(entry, "[\"--use_fast_math\"]")?,
            "macros" => cuda.macros = self.lines(entry, "[\"UNROLL\"]"),
            "tolerance" => cuda.tolerance = self.not_negative(entry),
            "l2" => match entry.value.as_str() {
                Some(state @ ("cold" | "warm")) => cuda.is_warm = state == "warm",
                _ => return self.refuse(entry, "must be \"cold\" or \"warm\""),
            },
            "buffers" => {
                cuda.buffers =
                    self.named_lines(entry, |name| is_identifier(name) && name != "null")?
            }
            "globals" => {
                cuda.globals = self.named_lines(entry, |name| is_plain_code(name, TYPE_SIGNS))?
            }
            "capture" => cuda.captures = self.captures(entry)?,
            "allow_stricter" => cuda.allows_stricter = self.flag(entry)?,
            // Only the capture tells which names there are.
            "outputs" => cuda.outputs = self.named_lines(entry, |_| true)?,
            "replace" => cuda.replacements = self.named_lines(entry, is_identifier)?,
            "launch" => cuda.launches = self.launches(entry, name)?,
            _ => return self.unknown_key(entry),
        }
        Some(())
    }

    pub(super) fn read_launch_key(&mut self, entry: Entry<'_>, launch: &mut Launch) -> Option<()> {
        match entry.key {
            "kernel" => {
                launch.kernel =
                    Line { text: self.text(entry)?, number: self.line_number(entry.offset) }
            }
            "when" => launch.when = self.line(entry),
            "block" => launch.block = self.dimensions(entry)?,
            "grid" => launch.grid = self.dimensions(entry)?,
            "cluster" => launch.cluster = self.dimensions(entry)?,
            "shared_bytes" => launch.shared_bytes = self.line(entry),
            "arguments" => launch.arguments = self.lines(entry, REQUIRED_EXAMPLES[2].1)?,
            key if is_key(key) => return self.refuse_misplaced(entry),
            _ => return self.unknown_key(entry),
        }
        Some(())
    }

    /// With the key `macros`, a kernel's name and the texts in it become tokens of a header, so
    /// they must not be able to end that line or start a comment.
    pub(super) fn check_macros(&mut self, spec: &Spec) {
        let Some((cuda, macros)) = spec.cuda().and_then(|cuda| Some((cuda, cuda.macros.as_ref()?)))
        else {
            return;
        };
        let names = || spec.space.iter().map(|parameter| &parameter.name);
        for name in macros.iter().filter(|name| names().all(|known| *known != name.text)) {
            let advice = did_you_mean(&name.text, names());
            self.add_at_line(
                name.number,
                format!("`macros` names `{}`, which [space] lacks{advice}", name.text),
            );
        }
        for Launch { kernel, .. } in &cuda.launches {
            if !is_plain_code(&kernel.text, KERNEL_SIGNS) {
                let message =
                    "`kernel` must be a C++ name on one line, such as `ops::scale<ITEMS, float>`";
                self.add_at_line(kernel.number, message.to_owned());
            }
        }
        let is_no_type = |value: &Scalar| matches!(value, Scalar::Text(text) if !is_type(text));
        for parameter in
            spec.space.iter().filter(|parameter| parameter.values.iter().any(is_no_type))
        {
            if cuda.launches.iter().any(|launch| mentions(&launch.kernel.text, &parameter.name)) {
                let message = format!(
                    "`{}` is written into `kernel`, so each of its texts must be the name of a C++ type, such as \"unsigned int\"",
                    parameter.name
                );
                self.add_at_line(parameter.line, message);
            }
        }
    }

    fn captures(&mut self, entry: Entry<'_>) -> Option<Vec<Line>> {
        match entry.value.as_array().map(|files| files.len()) {
            None => Some(vec![self.line(entry)?]),
            Some(1..=MOST_CAPTURES) => self.lines(entry, ""),
            Some(_) => self.refuse(entry, &format!("must name from 1 to {MOST_CAPTURES} files")),
        }
    }

    fn launches(&mut self, entry: Entry<'_>, spec_name: &str) -> Option<Vec<Launch>> {
        let tables =
            entry.value.as_array().filter(|tables| (1..=MOST_LAUNCHES).contains(&tables.len()));
        if tables.is_none() {
            let complaint =
                format!("must be from 1 to {MOST_LAUNCHES} tables, each headed `[[launch]]`");
            return self.refuse(entry, &complaint);
        }
        let mut launches = Vec::new();
        for item in self.items(entry, "")? {
            let table = self.table(item, "[[launch]]")?;
            self.require_launch_keys(table, item.offset, "to this [[launch]]");
            let mut launch = self.blank_launch(spec_name, item.offset);
            for entry in entries(table) {
                self.read_launch_key(entry, &mut launch);
            }
            launches.push(launch);
        }
        Some(launches)
    }

    fn named_lines(
        &mut self,
        parent: Entry<'_>,
        is_name: fn(&str) -> bool,
    ) -> Option<Vec<(String, Line)>> {
        let named = |entry: Entry<'_>| {
            if !entry.value.is_str() && is_key(entry.key) {
                return self.refuse_misplaced(entry);
            }
            if !is_name(entry.key) {
                return self.refuse(entry, "is no name; use letters, digits and `_`");
            }
            Some((entry.key.to_owned(), self.line(entry)?))
        };
        let Some(table) = parent.value.as_table() else {
            return self.refuse(parent, &format!("must be a table: `[{}]`", parent.key));
        };
        Some(entries(table).filter_map(named).collect())
    }

    fn dimensions(&mut self, entry: Entry<'_>) -> Option<Vec<Line>> {
        let example = "[\"X\", \"Y\"]";
        if !(1..=DIMENSIONS).contains(&self.items(entry, example)?.len()) {
            return self.refuse(entry, "must have from one to three expressions, for x, y and z");
        }
        self.lines(entry, example)
    }
}

pub(super) fn is_launch_key(key: &str) -> bool {
    LAUNCH_KEYS.contains(&key)
}

fn is_plain_code(text: &str, signs: &str) -> bool {
    text.chars().all(|character| character.is_ascii_alphanumeric() || signs.contains(character))
        && !["//", "/*"].iter().any(|comment| text.contains(comment))
}

fn is_type(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_' || first == ':')
        && is_plain_code(text, TYPE_SIGNS)
        && text.matches('<').count() == text.matches('>').count()
}
