//! The one table of named constants, which every output format renders.

mod features;
mod tile;

pub use features::specific_target;
pub use tile::tile_values;
pub(crate) use tile::{WORKSPACE_NAME, tile_constants};

use crate::rows::TILES_MEANING;
use crate::winners::WINNERS_MEANING;
use crate::{Measurement, Origin, ProfileFile, RowTiles, Winners};
use gpu_consts_core::internal::{Role, Safe};
use gpu_consts_core::tile::{Request, Tile};
use gpu_consts_core::{ARCHITECTURES, Field, Profile, l2_chunk_bytes};

/// A constant's value.
#[derive(Clone, Debug, PartialEq)]
pub enum Scalar {
    /// An integer from 0 up.
    Unsigned(u64),
    /// An integer below 0.
    Negative(i64),
    /// A finite float.
    Float(f64),
    /// Yes or no.
    Flag(bool),
    /// Any text without a NUL.
    Text(String),
}

/// One row of the table.
#[derive(Clone, Debug, PartialEq)]
pub struct Constant {
    /// In capitals, unless a spec spells it otherwise, and without a prefix.
    pub name: String,
    /// `None` if the profile does not know it.
    pub value: Option<Scalar>,
    /// The Rust type of the value.
    pub rust_type: &'static str,
    /// Whether Rust gets an `Option`. An unknown constant that is not optional is left out.
    pub is_optional: bool,
    /// What it means, with its unit, in Markdown.
    pub meaning: &'static str,
    /// Where it comes from. This can hold a profile's own text.
    pub origin: String,
    /// Who named it.
    pub owner: Owner,
    /// The value that a fleet takes when its members differ, if one is safe on all.
    pub safe: Option<Safe>,
    /// What `TILES` has in place of a value.
    pub rows: Option<RowTiles>,
    /// What `WINNERS` has in place of a value.
    pub winners: Option<Winners>,
    /// What `OPTIONS` has in place of a value.
    pub options: Option<Vec<String>>,
    /// How C gets it.
    pub in_c: InC,
}

/// How C gets a constant.
#[derive(Clone, Debug, PartialEq)]
pub enum InC {
    /// In a header and as a `-D` option.
    Define,
    /// In a header alone, and after this start, since its own name would change the source.
    Scoped(String),
    /// Likewise, and a text gives its tokens instead of a string.
    ScopedTokens(String),
}

/// Who named a constant, which decides where it can stand without taking a user's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Owner {
    /// A struct has it, and so has the trait `Gpu`.
    StructAndTrait,
    /// Only the trait has it, as a user's struct may have that name already.
    TraitOnly,
    /// It comes with the user's `[constants]` or `tuned`. Only a struct has it.
    User,
    /// A spec's `[space]`. Only a struct has it, and C gets it under its own name.
    Spec,
}

impl Scalar {
    /// A value of `field`, as yes or no where it is a flag.
    pub fn of_field(field: Field, value: u64) -> Scalar {
        if field.is_flag() { Scalar::Flag(value != 0) } else { Scalar::Unsigned(value) }
    }

    /// Its value, if it is a number.
    pub fn number(&self) -> Option<f64> {
        match *self {
            Scalar::Unsigned(number) => Some(number as f64),
            Scalar::Negative(number) => Some(number as f64),
            Scalar::Float(number) => Some(number),
            Scalar::Flag(_) | Scalar::Text(_) => None,
        }
    }

    /// As `==`, but 2 equals 2.0.
    pub(crate) fn equals(&self, other: &Scalar) -> bool {
        let has_float = matches!(self, Scalar::Float(_)) || matches!(other, Scalar::Float(_));
        if has_float { self.number() == other.number() } else { self == other }
    }

    pub(crate) fn rust_type(&self) -> &'static str {
        match self {
            Scalar::Unsigned(_) => "usize",
            Scalar::Negative(_) => "i64",
            Scalar::Float(_) => "f64",
            Scalar::Flag(_) => "bool",
            Scalar::Text(_) => "&str",
        }
    }
}

impl Constant {
    pub(crate) fn plain(
        name: &str,
        value: Option<Scalar>,
        meaning: &'static str,
        origin: &str,
    ) -> Self {
        let rust_type = value.as_ref().map_or("usize", Scalar::rust_type);
        let origin = if value.is_some() { origin } else { "unknown" }.to_owned();
        Self {
            name: name.to_uppercase(),
            value,
            rust_type,
            is_optional: false,
            meaning,
            origin,
            owner: Owner::StructAndTrait,
            safe: None,
            rows: None,
            winners: None,
            options: None,
            in_c: InC::Define,
        }
    }

    pub(crate) fn tiles(rows: RowTiles) -> Self {
        let constant = Self::plain("TILES", None, TILES_MEANING, "derived");
        Self { owner: Owner::TraitOnly, rows: Some(rows), ..constant }
    }

    pub(crate) fn winners(winners: Winners) -> Self {
        let constant = Self::plain("WINNERS", None, WINNERS_MEANING, "derived");
        Self { owner: Owner::Spec, winners: Some(winners), ..constant }
    }

    fn safe_when_lower(self) -> Self {
        Self { safe: Some(Safe::Lower), ..self }
    }

    fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }
}

/// Every constant of `file`, which resolves to `profile`, with the budget of `request` and the
/// layout of `tile`.
pub fn constants(
    file: &ProfileFile,
    profile: &Profile,
    request: &Request,
    tile: Option<&Tile>,
) -> Vec<Constant> {
    let number = file.compute_capability.number();
    let named = |name: &str, text: &str, meaning: &'static str| {
        Constant::plain(name, Some(Scalar::Text(text.to_owned())), meaning, "the profile")
    };
    let derived = |name: &str, value: Option<usize>, meaning: &'static str| {
        Constant::plain(name, value.map(count), meaning, "derived")
    };

    let mut table = vec![
        named("PROFILE_NAME", &file.name, "The profile's name."),
        named("DEVICE_NAME", &file.device_name, "What the driver calls the device."),
        named("SM_ARCH", &format!("sm_{number}"), "The architecture, as nvcc and NVRTC name it."),
        Constant::plain("COMPUTE_CAPABILITY", Some(count(number)), "87 for 8.7.", "the profile"),
    ];
    table.extend(Field::ALL.iter().map(|&field| field_constant(file, field)));
    table.extend([
        memory_type(file),
        derived(
            "SHARED_BUDGET_BYTES",
            Some(request.shared_budget_bytes(profile)),
            "Shared memory that each resident block may use, tile and extra bytes together.",
        )
        .safe_when_lower(),
        derived(
            "L2_CHUNK_BYTES",
            l2_chunk_bytes(profile),
            "Bytes, inputs and outputs together, that stay in L2 from one kernel to the next.",
        )
        .safe_when_lower()
        .optional(),
        derived(
            "BALANCE_OPS_PER_BYTE",
            request.balance_ops_per_byte(profile),
            "Operations for each byte of DRAM traffic at which a kernel stops being memory-bound.",
        )
        .optional(),
    ]);
    table.extend(features::constants(profile));
    table.extend(tile.map(|tile| tile_constants(tile, request)).unwrap_or_default());
    table.extend(file.constants.iter().map(|(key, value)| {
        let (name, value) = (format!("user_{key}"), Some(value.clone()));
        Constant {
            owner: Owner::User,
            ..Constant::plain(&name, value, "Your own value.", "the profile")
        }
    }));
    table
}

/// The names that an item with `tuned` can have beside its parameters and `USER_*`. Released specs
/// must load, so a later constant has to give way to a parameter instead of joining these.
pub(crate) fn names_beside_parameters() -> Vec<String> {
    let file = ProfileFile::new("", "", ARCHITECTURES[0].compute_capability());
    let others = ["PROFILE", "DEFINES", "C_HEADER", "TUNED", "TUNINGS", "CONSTANTS", "_"];
    let mut names = others.map(String::from).to_vec();
    for constant in constants(&file, &file.profile(), &Request::without_tile(), None) {
        names.push(constant.name);
    }
    for field in Field::ALL.iter().filter(|field| field.row().is_later()) {
        names.retain(|name| !name.eq_ignore_ascii_case(field.key()));
    }
    names
}

fn count(value: usize) -> Scalar {
    Scalar::Unsigned(value as u64)
}

fn field_constant(file: &ProfileFile, field: Field) -> Constant {
    let resolved = file.resolve(field);
    let origin = match (resolved, file.measured.get(&field), file.inconclusive.get(&field)) {
        (Some((_, origin)), ..) => origin.to_string(),
        (None, Some(Measurement::AtLeast(bound)), _) => {
            format!("unknown, but measured to be at least {bound}")
        }
        (None, _, Some(reason)) => format!("unknown: {reason}"),
        _ => "unknown".to_owned(),
    };
    Constant {
        name: field.key().to_uppercase(),
        value: resolved.map(|(value, _)| Scalar::of_field(field, value)),
        rust_type: match field {
            Field::MemoryBytes => "u64",
            _ => Scalar::of_field(field, 0).rust_type(),
        },
        is_optional: field.row().role == Role::Optional,
        meaning: field.meaning(),
        origin,
        owner: if field.row().is_later() { Owner::TraitOnly } else { Owner::StructAndTrait },
        safe: if let Role::Limit(safe) = field.row().role { Some(safe) } else { None },
        rows: None,
        winners: None,
        options: None,
        in_c: InC::Define,
    }
}

fn memory_type(file: &ProfileFile) -> Constant {
    let published = file.memory_type.as_ref();
    let origin =
        published.map(|kind| Origin::Published(&kind.source).to_string()).unwrap_or_default();
    let value = published.map(|kind| Scalar::Text(kind.value.clone()));
    let constant =
        Constant::plain("MEMORY_TYPE", value, "The kind of DRAM, such as `LPDDR5`.", &origin);
    Constant { rust_type: "&str", ..constant.optional() }
}
