//! Writes a profile as TOML. Over an older text it changes only the values that differ, so that
//! comments and spelling stay.

use anyhow::{Context, Result};
use gpu_consts::Field;
use gpu_consts_data::{
    Branch, Conditions, KernelTimes, ListedFile, Measurement, ProfileFile, Scalar, Sweep,
    TimedSize, Winner,
};
use std::collections::BTreeMap;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value};

/// A table's name, or nothing for the top level, and its entries in order.
type Group = (&'static str, Vec<(String, Value)>);

/// `file` as TOML. `older` is what an earlier text holds, and that text.
pub fn write(file: &ProfileFile, older: Option<(&ProfileFile, &str)>) -> Result<String> {
    let mut document: DocumentMut = older.map_or("", |(_, text)| text).parse()?;
    let old_groups = older.map(|(file, _)| groups(file)).unwrap_or_default();
    let mut orphaned_comments = String::new();
    let mut has_new_table = false;
    let new_groups = groups(file);

    for (index, (name, entries)) in new_groups.iter().enumerate() {
        let old_entries = old_groups.get(index).map_or(&[][..], |(_, entries)| entries);
        if entries.is_empty() && old_entries.is_empty() {
            continue;
        }
        let item = match *name {
            "" => document.as_item_mut(),
            name => document.entry(name).or_insert_with(|| {
                has_new_table = true;
                Item::Table(Table::new())
            }),
        };
        let table = item.as_table_like_mut().context("a section is no table")?;
        let has_new_key = update(table, old_entries, entries, &mut orphaned_comments);
        if let Some(table) = item.as_table_mut().filter(|_| has_new_key) {
            let places: BTreeMap<&str, usize> =
                entries.iter().map(|(key, _)| &**key).zip(0..).collect();
            table.sort_values_by(|a, _, b, _| places.get(a.get()).cmp(&places.get(b.get())));
        }
    }
    if has_new_table {
        for (position, (name, _)) in (1..).zip(&new_groups) {
            if let Some(table) = document.get_mut(name).and_then(Item::as_table_mut) {
                table.set_position(Some(position));
            }
        }
    }
    write_winners(&mut document, file, older.map(|(file, _)| file), &mut orphaned_comments)?;
    Ok(format!("{document}{orphaned_comments}"))
}

/// Each has a table of its own, and they come last.
fn write_winners(
    document: &mut DocumentMut,
    file: &ProfileFile,
    old: Option<&ProfileFile>,
    orphans: &mut String,
) -> Result<()> {
    const NAME: &str = "tuned";
    if file.tuned.is_empty() {
        remove(document.as_table_mut(), NAME, orphans);
        return Ok(());
    }
    let mut parent = Table::new();
    parent.set_implicit(true);
    let parent = document.entry(NAME).or_insert(Item::Table(parent));
    let parent = parent.as_table_like_mut().context("`tuned` is no table")?;
    for (name, new) in &file.tuned {
        let old_entries = old.and_then(|old| old.tuned.get(name)).map(winner).unwrap_or_default();
        if !parent.contains_key(name) {
            parent.insert(name, Item::Table(Table::new()));
        }
        let item = parent.get_mut(name).context("a winner is missing")?;
        if let Some(table) = item.as_table_mut() {
            table.set_position(Some(isize::MAX));
        }
        update(
            item.as_table_like_mut().context("a winner is no table")?,
            &old_entries,
            &winner(new),
            orphans,
        );
    }
    Ok(())
}

/// Says whether a key was added.
fn update(
    table: &mut dyn TableLike,
    old: &[(String, Value)],
    new: &[(String, Value)],
    orphans: &mut String,
) -> bool {
    let mut stale: BTreeMap<&str, String> =
        old.iter().map(|(key, value)| (&**key, value.to_string())).collect();
    let mut has_new_key = false;
    for (key, value) in new {
        if stale.remove(&**key) == Some(value.to_string()) {
            continue;
        }
        match table.get_mut(key) {
            Some(Item::Value(held)) => {
                let decor = held.decor().clone();
                *held = value.clone();
                *held.decor_mut() = decor;
            }
            _ => {
                remove(table, key, orphans);
                table.insert(key, Item::Value(value.clone()));
                has_new_key = true;
            }
        }
    }
    stale.into_keys().for_each(|key| remove(table, key, orphans));
    has_new_key
}

/// Takes out an entry, and keeps its comments for the end of the file.
fn remove(table: &mut dyn TableLike, key: &str, orphans: &mut String) {
    let comments = comments_of(table, key);
    if !comments.is_empty() {
        *orphans += &format!("\n# On {key}:\n{comments}");
    }
    table.remove(key);
}

fn comments_of(table: &dyn TableLike, key: &str) -> String {
    let Some((key, item)) = table.get_key_value(key) else { return String::new() };
    let decors = [
        Some(key.leaf_decor()),
        item.as_value().map(Value::decor),
        item.as_table().map(Table::decor),
    ];
    let texts = decors
        .into_iter()
        .flatten()
        .flat_map(|decor| [decor.prefix(), decor.suffix()])
        .filter_map(|raw| raw?.as_str());
    let own = texts
        .flat_map(str::lines)
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .map(|line| format!("{line}\n"));
    let inner = item
        .as_table_like()
        .into_iter()
        .flat_map(|table| table.iter().map(move |(key, _)| comments_of(table, key)));
    own.chain(inner).collect()
}

fn groups(file: &ProfileFile) -> Vec<Group> {
    let text = |text: &String| Value::from(text);
    let header = present(vec![
        ("format", Some(integer(file.format()))),
        ("name", Some(text(&file.name))),
        ("device_name", Some(text(&file.device_name))),
        ("compute_capability", Some(file.compute_capability.to_string().into())),
        ("standalone", file.standalone.then_some(true.into())),
        ("source", file.source.as_ref().map(text)),
    ]);
    let sourced =
        |value: Value, source: &String| inline([("value", value), ("source", text(source))]);
    let memory_type =
        file.memory_type.as_ref().map(|kind| sourced(text(&kind.value), &kind.source));
    let mut published = present(vec![("memory_type", memory_type)]);
    published.extend(fields(&file.published, |field, figure| {
        sourced(number(field, &figure.value), &figure.source)
    }));
    vec![
        ("", header),
        ("queried", fields(&file.queried, number)),
        ("architecture", fields(&file.architecture, number)),
        ("derived", fields(&file.derived, number)),
        ("conditions", conditions(&file.conditions)),
        ("measured", fields(&file.measured, measurement)),
        ("kept", fields(&file.kept, |_, kept| InlineTable::from_iter(conditions(kept)).into())),
        ("inconclusive", fields(&file.inconclusive, |_, reason| text(reason))),
        ("published", published),
        (
            "constants",
            file.constants.iter().map(|(key, value)| (key.clone(), scalar(value))).collect(),
        ),
    ]
}

fn present(entries: Vec<(&str, Option<Value>)>) -> Vec<(String, Value)> {
    entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

fn conditions(conditions: &Conditions) -> Vec<(String, Value)> {
    present(vec![
        ("date", conditions.date.as_ref().map(Value::from)),
        ("driver", conditions.driver.as_ref().map(Value::from)),
        ("clock_khz", conditions.clock_khz.map(integer)),
    ])
}

fn winner(winner: &Winner) -> Vec<(String, Value)> {
    let parameters = |values: &BTreeMap<String, Scalar>| {
        Value::from(InlineTable::from_iter(
            values.iter().map(|(name, value)| (name, scalar(value))),
        ))
    };
    let sizes =
        |sizes: &[(String, i64)]| Value::from(InlineTable::from_iter(sizes.iter().cloned()));
    let branch = |Branch { up_to, require, winner }: &Branch| {
        let parts = [
            ("up_to", (!up_to.is_empty()).then(|| sizes(up_to))),
            ("require", require.as_ref().map(|condition| condition.to_string().into())),
            ("winner", Some((*winner as i64).into())),
        ];
        InlineTable::from_iter(present(parts.into())).into()
    };
    let timed = |TimedSize { at, micros, default_micros }: &TimedSize| {
        inline([
            ("at", sizes(at)),
            ("micros", micros.iter().copied().collect()),
            ("default_micros", (*default_micros).into()),
        ])
    };
    let listed = |ListedFile { path, hash }: &ListedFile| {
        inline([("path", path.into()), ("hash", hash.into())])
    };
    let by_size = winner.by_size.as_ref();
    present(vec![
        ("best", Some(parameters(&winner.best))),
        ("winners", by_size.map(|stored| one_a_line(stored.winners.iter().map(parameters)))),
        ("rule", by_size.map(|stored| one_a_line(stored.rule.iter().map(branch)))),
        ("micros", Some(winner.micros.into())),
        ("default_micros", Some(winner.default_micros.into())),
        ("conditions", Some(InlineTable::from_iter(conditions(&winner.conditions)).into())),
        ("compiler", winner.compiler.as_ref().map(Value::from)),
        ("fingerprint", Some((&winner.fingerprint).into())),
        ("require_fingerprint", Some((&winner.require_fingerprint).into())),
        ("sizes_fingerprint", winner.sizes_fingerprint.as_ref().map(Value::from)),
        ("files", unless_empty(&winner.files, listed)),
        ("kernels", unless_empty(&winner.kernels, kernel_times)),
        ("sweeps", unless_empty(&winner.sweeps, sweep)),
        ("times", by_size.map(|stored| one_a_line(stored.times.iter().map(timed)))),
    ])
}

fn kernel_times(KernelTimes { name, micros, default_micros }: &KernelTimes) -> Value {
    inline([
        ("name", name.into()),
        ("micros", (*micros).into()),
        ("default_micros", (*default_micros).into()),
    ])
}

fn sweep(Sweep { parameter, values, micros, failed, kernels }: &Sweep) -> Value {
    let parts = [
        ("parameter", Some(parameter.into())),
        ("values", Some(values.iter().map(scalar).collect())),
        ("micros", Some(micros.iter().copied().collect())),
        ("failed", (!failed.is_empty()).then(|| failed.iter().map(scalar).collect())),
        ("kernels", (!kernels.is_empty()).then(|| kernels.iter().collect())),
    ];
    InlineTable::from_iter(present(parts.into())).into()
}

fn unless_empty<T>(items: &[T], write: impl Fn(&T) -> Value) -> Option<Value> {
    (!items.is_empty()).then(|| one_a_line(items.iter().map(write)))
}

/// So that a diff shows which item has changed.
fn one_a_line(items: impl Iterator<Item = Value>) -> Value {
    let mut array = Array::new();
    items.for_each(|item| array.push_formatted(item.decorated("\n    ", "")));
    array.set_trailing_comma(true);
    array.set_trailing("\n");
    array.into()
}

fn fields<T>(
    values: &BTreeMap<Field, T>,
    write: impl Fn(Field, &T) -> Value,
) -> Vec<(String, Value)> {
    values.iter().map(|(&field, value)| (field.key().to_owned(), write(field, value))).collect()
}

fn measurement(field: Field, measurement: &Measurement) -> Value {
    match measurement {
        Measurement::Value { value, spread_percent } => {
            inline([("value", number(field, value)), ("spread_percent", (*spread_percent).into())])
        }
        Measurement::AtLeast(bound) => inline([("at_least", number(field, bound))]),
    }
}

fn number(field: Field, value: &u64) -> Value {
    scalar(&Scalar::of_field(field, *value))
}

fn scalar(scalar: &Scalar) -> Value {
    match scalar {
        Scalar::Unsigned(number) => integer(*number),
        Scalar::Negative(number) => (*number).into(),
        Scalar::Float(number) => (*number).into(),
        Scalar::Flag(flag) => (*flag).into(),
        Scalar::Text(text) => text.into(),
    }
}

/// Every value was either read from TOML or is within its field's range, so it fits.
fn integer(number: u64) -> Value {
    (number as i64).into()
}

fn inline<const N: usize>(entries: [(&str, Value); N]) -> Value {
    InlineTable::from_iter(entries).into()
}
