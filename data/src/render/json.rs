//! One JSON object, with `null` for the unknown.

use super::{indented, literal};
use crate::expression::Expression;
use crate::spec::Tuning;
use crate::{Assembly, Branch, Constant, RowTiles, Scalar, Winners};

const CONDITIONAL_RULE: &str = "WINNER_CONDITIONAL_RULE";

/// The object, one constant a line.
pub fn object(constants: &[Constant]) -> String {
    braced(members(constants)) + "\n"
}

/// The object of the profile, with an object for each spec under `TUNINGS`.
pub fn with_tunings(assembly: &Assembly) -> String {
    let of_spec = |tuning: &Tuning| {
        let defines = format!("\"DEFINES\": {}", texts(&assembly.defines(tuning)));
        format!("{}: {}", quote(&tuning.name), braced(members(tuning.constants()).chain([defines])))
    };
    let tunings = format!("\"TUNINGS\": {}", braced(assembly.tunings.iter().map(of_spec)));
    braced(members(&assembly.table).chain([tunings])) + "\n"
}

fn members(constants: &[Constant]) -> impl Iterator<Item = String> {
    constants.iter().map(|constant| match &constant.winners {
        Some(winners) => by_size(winners),
        None => {
            let text = constant.rows.as_ref().map_or_else(|| value_of(constant), tiles);
            format!("\"{}\": {text}", constant.name)
        }
    })
}

/// The members `WINNERS`, `WINNER_SIZES` and `WINNER_RULE`, which has only the lines without a
/// condition. If there are others, [`CONDITIONAL_RULE`] has all lines up to the last of those.
fn by_size(winners: &Winners) -> String {
    let inline = |members: Vec<String>| format!("{{{}}}", members.join(", "));
    let winner = |configuration: &Vec<Constant>| {
        let member = |one: &Constant| format!("\"{}\": {}", one.name.to_lowercase(), value_of(one));
        inline(configuration.iter().map(member).collect())
    };
    let branch = |Branch { up_to, require, winner }: &Branch| {
        let up_to =
            inline(up_to.iter().map(|(size, most)| format!("\"{size}\": {most}")).collect());
        let require = require.as_ref().map_or(String::new(), |condition| {
            let tree = tree(&condition.expression, &winners.sizes);
            format!("\"require\": \"{condition}\", \"tree\": {tree}, ")
        });
        format!("{{\"up_to\": {up_to}, {require}\"winner\": {winner}}}")
    };
    let list = |items: Vec<String>| format!("[\n{}\n]", indented(&items.join(",\n"), "  "));
    let mut members = format!(
        "\"WINNERS\": {},\n\"WINNER_SIZES\": {},\n\"WINNER_RULE\": {}",
        list(winners.configurations.iter().map(winner).collect()),
        texts(&winners.sizes),
        list(winners.rule.iter().filter(|line| line.require.is_none()).map(branch).collect())
    );
    // A parameter keeps its name.
    let is_free = winners.configurations[0].iter().all(|one| one.name != CONDITIONAL_RULE);
    if is_free && let Some(last) = winners.rule.iter().rposition(|line| line.require.is_some()) {
        let lines = list(winners.rule[..=last].iter().map(branch).collect());
        members += &format!(",\n\"{CONDITIONAL_RULE}\": {lines}");
    }
    members
}

/// `k % 32` as `["%", "k", 32]`, so that a reader needs no parser.
fn tree(expression: &Expression, sizes: &[String]) -> String {
    match expression {
        Expression::Binary(operator, sides) => {
            let [left, right] = sides.each_ref().map(|side| tree(side, sizes));
            format!("[\"{}\", {left}, {right}]", Expression::spelling(*operator))
        }
        Expression::Size(place) => quote(&sizes[*place]),
        number => number.text(sizes),
    }
}

fn braced(members: impl Iterator<Item = String>) -> String {
    format!("{{\n{}\n}}", indented(&members.collect::<Vec<_>>().join(",\n"), "  "))
}

/// A list of strings that Python reads alike.
pub(super) fn texts(texts: &[String]) -> String {
    format!("[{}]", texts.iter().map(|text| quote(text)).collect::<Vec<_>>().join(", "))
}

/// An object for each tile. Its `most_rows` lists the end of each span of rows that it is for.
pub fn tiles(rows: &RowTiles) -> String {
    let object = |(index, layout): (usize, &Vec<(&str, Scalar)>)| {
        let members =
            layout.iter().map(|(key, part)| format!("\"{key}\": {}, ", value(Some(part))));
        let spans = rows.spans.iter().filter(|span| span.tile == index);
        let ends: Vec<usize> = spans.map(|span| span.most_rows).collect();
        format!("  {{{}\"most_rows\": {ends:?}}}", members.collect::<String>())
    };
    let objects: Vec<String> = rows.layouts().iter().enumerate().map(object).collect();
    format!("[\n{}\n]", objects.join(",\n"))
}

fn value_of(constant: &Constant) -> String {
    constant.options.as_deref().map_or_else(|| value(constant.value.as_ref()), texts)
}

/// One value.
pub fn value(scalar: Option<&Scalar>) -> String {
    scalar.map_or("null".to_owned(), |scalar| literal(scalar, ["false", "true"], quote))
}

/// A string that Python reads alike. serde_json would do, but every kernel crate would build it.
pub(super) fn quote(text: &str) -> String {
    let escape = |character: char| match character {
        '\\' | '"' => format!("\\{character}"),
        _ if character.is_control() || character == '<' => {
            format!("\\u{:04x}", u32::from(character))
        }
        _ => character.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
