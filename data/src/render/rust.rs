//! Rust constants, for the macro and for `probe emit`.

pub use super::rust_item::{Item, expression};

use super::{DEFAULT_PREFIX, c};
use crate::spec::OPTIONS;
use crate::{Constant, Owner};

/// An item for each constant that Rust gets, then `DEFINES` and `C_HEADER`.
pub fn items(constants: &[Constant]) -> Vec<Item> {
    constants.iter().filter_map(item).chain(for_nvrtc(constants)).collect()
}

/// The items of one kernel's `parameters`, then `DEFINES` and `C_HEADER` with the profile's
/// `constants` too.
pub fn kernel_items(constants: &[Constant], parameters: &[Constant]) -> Vec<Item> {
    parameters.iter().filter_map(item).chain(for_nvrtc(&[constants, parameters].concat())).collect()
}

fn for_nvrtc(constants: &[Constant]) -> [Item; 2] {
    let item = |name: &str, rust_type: &str, value: String, form: &str| Item {
        name: name.to_owned(),
        rust_type: rust_type.to_owned(),
        value,
        doc: format!("All known constants as `{DEFAULT_PREFIX}` macros, in {form}."),
        owner: Owner::StructAndTrait,
    };
    let (defines, header) =
        (c::defines(constants, DEFAULT_PREFIX), c::header(constants, DEFAULT_PREFIX));
    [
        item("DEFINES", "&'static [&'static str]", format!("&{defines:?}"), "`-D` options"),
        item("C_HEADER", "&'static str", format!("{header:?}"), "a C header"),
    ]
}

fn item(constant: &Constant) -> Option<Item> {
    let rust_type = constant.rust_type.replace('&', "&'static ");
    let value = value_of(constant);
    let (rust_type, value) = match (constant.is_optional, value) {
        (false, value) => (rust_type, value?),
        (true, Some(value)) => (format!("Option<{rust_type}>"), format!("Some({value})")),
        (true, None) => (format!("Option<{rust_type}>"), "None".to_owned()),
    };
    let doc = match &*constant.origin {
        "" => constant.meaning.to_owned(),
        origin => format!("{} Origin: {}.", constant.meaning, markdown_text(origin)),
    };
    // A user's struct may have that name already.
    let is_new_name = constant.options.is_some() && constant.name == OPTIONS;
    let owner = if is_new_name { Owner::TraitOnly } else { constant.owner };
    Some(Item { name: constant.name.to_uppercase(), rust_type, value, doc, owner })
}

/// The value of `constant` in Rust, if it has one.
pub(super) fn value_of(constant: &Constant) -> Option<String> {
    match &constant.options {
        Some(options) => Some(format!("&{options:?}")),
        None => constant.value.as_ref().map(expression),
    }
}

/// `text` on one line, with nothing that rustdoc would read as a link, a tag or a test.
fn markdown_text(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '~' | '/' => {
                escaped.extend(['\\', character])
            }
            // Control characters, and those that turn the direction of text, which rustc refuses.
            '\0'..='\u{1F}' | '\u{7F}'..='\u{9F}' | '\u{202A}'..='\u{2069}' => escaped.push(' '),
            _ => escaped.push(character),
        }
    }
    escaped
}
