//! The JSON Schema of a profile, from the same tables as the loader. It cannot see contradictions.

use gpu_consts::{Field, MAX_NAME_BYTES};
use gpu_consts_data::{FORMAT, Section};
use serde_json::{Map, Value, json};

pub fn schema() -> Value {
    let name = json!({"type": "string", "minLength": 1, "maxLength": MAX_NAME_BYTES});
    let scalar = json!({"type": ["number", "boolean", "string"]});
    let whole = json!({"type": "integer", "minimum": 0});
    let sizes = json!({"type": "object", "additionalProperties": whole});
    let list = |items: Value| json!({"type": "array", "items": items});
    let time = json!({"type": "number", "exclusiveMinimum": 0});
    let time_or_0 = json!({"type": "number", "minimum": 0});
    let kernel = closed(
        json!({"name": text(), "micros": time_or_0, "default_micros": time_or_0}),
        &["name", "micros", "default_micros"],
    );
    let scalars = list(scalar.clone());
    let sweep = closed(
        json!({"parameter": text(), "values": scalars, "micros": list(time_or_0.clone()), "failed": scalars, "kernels": list(text())}),
        &["parameter", "values", "micros"],
    );
    let mut properties = json!({
        "format": {"type": "integer", "minimum": 1, "maximum": FORMAT},
        "name": name,
        "device_name": name,
        "compute_capability": {"type": ["string", "number"], "description": "Such as \"8.7\"."},
        "standalone": {"type": "boolean", "description": "Whether the limits stand without the table of architectures."},
        "source": {"type": "string", "description": "Where the queried values were read."},
        "conditions": conditions(),
        "constants": {
            "type": "object",
            "description": "Your own values, which become USER_ constants.",
            "propertyNames": {"pattern": "^[A-Za-z_][A-Za-z0-9_]*$"},
            "additionalProperties": scalar,
        },
        "tuned": {
            "type": "object",
            "description": "What `probe tune` found, by the name of the spec.",
            "additionalProperties": closed(
                json!({
                    "best": {"type": "object", "additionalProperties": scalar},
                    "winners": list(json!({"type": "object", "additionalProperties": scalar})),
                    "rule": list(closed(json!({"up_to": sizes, "require": text(), "winner": whole}), &["winner"])),
                    "times": list(closed(
                        json!({"at": sizes, "micros": list(time_or_0.clone()), "default_micros": time}),
                        &["at", "micros", "default_micros"],
                    )),
                    "micros": time,
                    "default_micros": time,
                    "conditions": conditions(),
                    "compiler": text(),
                    "fingerprint": text(),
                    "require_fingerprint": text(),
                    "sizes_fingerprint": text(),
                    "files": list(closed(json!({"path": text(), "hash": text()}), &["path", "hash"])),
                    "kernels": list(kernel),
                    "sweeps": list(sweep),
                }),
                &["best", "micros", "default_micros", "fingerprint", "require_fingerprint"],
            ),
        },
    });
    for section in Section::ALL {
        let held = Field::ALL.iter().filter(|&&field| section.holds(field));
        let mut entries: Map<String, Value> =
            held.map(|&field| (field.key().to_owned(), entry(section, field))).collect();
        if section == Section::Published {
            entries.insert("memory_type".to_owned(), sourced(text()));
        }
        properties[section.key()] = closed(entries.into(), &[]);
    }
    let mut schema = closed(properties, &["format", "name", "device_name", "compute_capability"]);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("gpu-consts profile");
    schema
}

fn entry(section: Section, field: Field) -> Value {
    let mut entry = match section {
        Section::Kept => return json!({"$ref": "#/properties/conditions"}),
        Section::Inconclusive => text(),
        Section::Published => sourced(number(field)),
        Section::Measured => json!({"oneOf": [
            number(field),
            closed(json!({"value": number(field), "spread_percent": {"type": "number", "minimum": 0}}), &["value"]),
            closed(json!({"at_least": number(field)}), &["at_least"]),
        ]}),
        _ => number(field),
    };
    entry["description"] = json!(field.meaning());
    entry
}

fn number(field: Field) -> Value {
    let (minimum, maximum) = field.plausible_range();
    if field.is_flag() {
        json!({"type": "boolean"})
    } else {
        json!({"type": "integer", "minimum": minimum, "maximum": maximum})
    }
}

fn conditions() -> Value {
    closed(json!({"date": text(), "driver": text(), "clock_khz": number(Field::ClockKhz)}), &[])
}

fn text() -> Value {
    json!({"type": "string", "minLength": 1})
}

fn sourced(value: Value) -> Value {
    closed(json!({"value": value, "source": text()}), &["value", "source"])
}

fn closed(properties: Value, required: &[&str]) -> Value {
    json!({"type": "object", "required": required, "additionalProperties": false, "properties": properties})
}
