//! The spec that a user starts from: all that a capture tells, and marks for the rest.

use super::file::{Capture, Holder, POINTER_BYTES};
use super::layout::{Layout, Root};
use super::place::{self, FIELD_BYTES, Place};
use super::signature::{Signature, element};
use crate::init::find::{self, Definition};
use crate::units;
use anyhow::Result;
use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use toml_edit::{Key, Value};

pub use crate::init::MARK;

/// A struct can have 32 KiB, which nobody reads as a list.
const MAX_LISTED_FIELDS: usize = 64;
/// Larger integers are rare in a struct, while the bits of every usual float are larger.
const MAX_LIKELY_INTEGER: u32 = 1 << 29;

/// For the capture at `path`, beside which it goes. The kernel is looked for under the current folder.
pub fn spec(capture: &Capture, path: &Path) -> Result<String> {
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let launch = &capture.launch;
    let signature = Signature::of(&launch.symbol);
    let kernel = signature.name.replace("(anonymous namespace)::", "");
    let definition = find::definition(Path::new("."), &signature);
    let source = match &definition {
        Some(Definition { path: source, .. }) => {
            let way = find::relative(source, &fs::canonicalize(path.with_file_name("."))?);
            format!("source = {}", Value::from(way.to_string_lossy().as_ref()))
        }
        None => format!("source = \"\" # {MARK}: the file that has the kernel"),
    };
    let names = definition.map(|own| own.parameter_names).unwrap_or_default();
    let mut lines = vec![
        comment(&format!("A launch on {} (sm_{}).", launch.gpu_name, launch.architecture)),
        source,
        "compiler = \"nvcc\" # or \"nvrtc\", if your program compiles it as it runs".to_owned(),
        "options = [] # what your build gives that compiler, such as \"-Iinclude\"".to_owned(),
        format!("kernel = {}", Value::from(kernel)),
        format!("capture = {}", Value::from(format!("{name}.capture"))),
        String::new(),
        format!(
            "# {MARK}: write these with your parameters and the names below, as in \"ceil_div(argN, THREADS)\"."
        ),
        "# With the first value of each parameter, they must stay what they are.".to_owned(),
        format!("block = {}", dimensions(launch.block)),
        format!("grid = {}", dimensions(launch.grid)),
    ];
    lines.extend(launch.cluster.map(|cluster| format!("cluster = {}", dimensions(cluster))));
    if launch.is_cooperative {
        lines.push("# The launch was cooperative, so `probe tune` cannot replay it.".to_owned());
    }
    if launch.shared_bytes > 0 {
        lines.push(format!("shared_bytes = \"{}\"", launch.shared_bytes));
    }

    lines.push("\n# The arguments. argN_atM is the field at byte M of a struct.".to_owned());
    for index in 0..launch.arguments.len() {
        let name =
            names.get(index).filter(|name| !name.is_empty()).map(|name| format!(" ({name})"));
        lines.extend(argument(capture, &signature, index, &name.unwrap_or_default()));
    }

    lines.push("\n[outputs] # What is compared, with the type of its elements".to_owned());
    let layout = Layout::of(capture)?;
    if !layout.roots.iter().any(|root| layout.has_changed(root)) {
        lines.push(format!(
            "# {MARK}: this launch wrote only what was there already, so name its outputs."
        ));
    }
    lines.extend(layout.roots.iter().map(|root| output(&layout, root)));

    lines.extend([
        "\n# [replace] # Scalar arguments that follow a parameter".to_owned(),
        "# argN = \"i32 THREADS\"".to_owned(),
        format!("\n[space] # {MARK}: each parameter's values, starting with your program's"),
        format!("# THREADS = [{}, ...]\n", launch.block[0]),
    ]);
    Ok(lines.join("\n"))
}

/// The program chose these texts, so none may end the comment.
fn comment(text: &str) -> String {
    format!("# {}", text.replace(char::is_control, " "))
}

fn dimensions(sizes: [u64; 3]) -> Value {
    let count = sizes.iter().rposition(|&size| size != 1).map_or(1, |last| last + 1);
    sizes[..count].iter().map(u64::to_string).collect()
}

/// Comments with its type, its `name` in the source, and its value or those of its fields.
fn argument(capture: &Capture, signature: &Signature, index: usize, name: &str) -> Vec<String> {
    let bytes = &capture.launch.arguments[index];
    let own =
        capture.launch.pointers.iter().filter(|pointer| pointer.holder == Holder::Argument(index));
    let pointer_offsets: BTreeSet<usize> =
        own.map(|pointer| pointer.holder_offset as usize).collect();
    let parameter = signature.parameters.get(index);
    let kind = parameter.cloned().unwrap_or_else(|| format!("{} bytes", bytes.len()));
    let title = comment(&format!("  arg{index}{name}: {kind}"));
    if bytes.len() as u64 <= POINTER_BYTES {
        let scalar = parameter.filter(|kind| !kind.contains('*')).and_then(|kind| element(kind));
        let value =
            if pointer_offsets.is_empty() { number(bytes, scalar) } else { "a pointer".to_owned() };
        return vec![format!("{title} = {value}")];
    }
    let fields = bytes.chunks(FIELD_BYTES).enumerate().filter_map(|(position, field)| {
        let offset = position * FIELD_BYTES;
        let value = match offset - offset % POINTER_BYTES as usize {
            word if !pointer_offsets.contains(&word) => number(field, None),
            word if word == offset => "a pointer".to_owned(),
            _ => return None,
        };
        Some(format!("#     {} = {value}", Place::at(&capture.launch, index, offset)))
    });
    let mut lines: Vec<String> = [title].into_iter().chain(fields).collect();
    if lines.len() > MAX_LISTED_FIELDS {
        lines.truncate(MAX_LISTED_FIELDS);
        lines.push("#     and so on".to_owned());
    }
    lines
}

/// Of up to 8 bytes.
fn number(bytes: &[u8], element: Option<&str>) -> String {
    let (bits, signed) = (place::bits(bytes), place::signed(bytes));
    let float = f32::from_bits(bits as u32);
    match element {
        Some("f32") => format!("{float:?}"),
        Some("f64") => format!("{:?}", f64::from_bits(bits)),
        Some("f16" | "bf16") => format!("{bits:#06x}"),
        Some(name) if name.starts_with('u') => bits.to_string(),
        None if bytes.len() == FIELD_BYTES && signed.unsigned_abs() > MAX_LIKELY_INTEGER.into() => {
            format!("{signed}, or the f32 {float:?}")
        }
        _ => signed.to_string(),
    }
}

fn output(layout: &Layout, root: &Root) -> String {
    let (key, size) = (Key::new(&root.name), units::bytes(layout.bytes(root)));
    match (layout.has_changed(root), root.element) {
        (true, Some(element)) => format!("{key} = \"{element}\" # {size}, changed"),
        (true, None) => {
            format!("{key} = \"\" # {size}, changed. {MARK}: its type, such as \"f32\"")
        }
        (false, element) => {
            comment(&format!("{key} = \"{}\" # {size}, unchanged", element.unwrap_or("")))
        }
    }
}
