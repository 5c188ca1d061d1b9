//! `TUNINGS` and `CONSTANTS`: the user's own values, in a form that a trait can hold.

use gpu_consts_data::expression::Expression;
use gpu_consts_data::render::rust::{Item, expression};
use gpu_consts_data::render::{DEFAULT_PREFIX, c, winners};
use gpu_consts_data::spec::{Tuning, options};
use gpu_consts_data::{Assembly, Branch, Condition, Constant, Owner, ProfileFile, Scalar, Winners};

pub fn tunings(assembly: &Assembly) -> Item {
    let entry = |tuning: &Tuning| {
        let table = [&assembly.table, tuning.constants()].concat();
        let by_size = winners(&table)
            .next()
            .map_or("&[], rule: &[]".to_owned(), |winners| by_size(winners, &table));
        format!(
            "::gpu_consts::__private::Tuning {{ name: {:?}, is_tuned: {}, best: {}, winners: {by_size} }},",
            tuning.name,
            tuning.staleness.is_none(),
            configuration(&table),
        )
    };
    let value = format!(
        "::gpu_consts::Tunings(&[{}])",
        assembly.tunings.iter().map(entry).collect::<String>()
    );
    item("TUNINGS", "Tunings", value, "The parameters of each kernel that `tuned` names.")
}

/// The value of the field `winners`, and the field `rule`.
fn by_size(winners: &Winners, table: &[Constant]) -> String {
    let winner = |index: usize| configuration(&winners.constants(index, table)) + ",";
    let always = Expression::TRUE;
    let branch = |branch: &Branch| {
        let most = |size: &String| match branch.up_to.iter().find(|(asked, _)| asked == size) {
            Some((_, most)) => format!("{most},"),
            None => "u64::MAX,".to_owned(),
        };
        let largest: String = winners.sizes.iter().map(most).collect();
        let condition = branch.require.as_ref().map_or(&always, Condition::expression);
        format!("(&[{largest}], {}, {}),", term(condition), branch.winner)
    };
    let list: String = (0..winners.configurations.len()).map(winner).collect();
    format!("&[{list}], rule: &[{}]", winners.rule.iter().map(branch).collect::<String>())
}

fn term(expression: &Expression) -> String {
    const ROOT: &str = "::gpu_consts::__private";
    match expression {
        Expression::Binary(operator, sides) => {
            let [left, right] = sides.each_ref().map(term);
            format!("{ROOT}::Term::Binary({ROOT}::Operator::{operator:?}, &[{left}, {right}])")
        }
        leaf => format!("{ROOT}::Term::{leaf:?}"),
    }
}

/// The parameters in `table`, its defines and its options.
fn configuration(table: &[Constant]) -> String {
    let parameters = table.iter().filter(|constant| constant.owner == Owner::Spec);
    let named = parameters.filter_map(|constant| Some((&constant.name, constant.value.as_ref()?)));
    let (defines, options) =
        (c::defines(table, DEFAULT_PREFIX), options(table).unwrap_or_default());
    format!("({}, &{defines:?}, &{options:?})", values(named))
}

pub fn constants(file: &ProfileFile) -> Item {
    item(
        "CONSTANTS",
        "Values",
        values(file.constants.iter()),
        "The profile's `[constants]`, by key.",
    )
}

fn item(name: &str, type_name: &str, value: String, doc: &str) -> Item {
    let rust_type = format!("::gpu_consts::{type_name}");
    Item { name: name.to_owned(), rust_type, value, doc: doc.to_owned(), owner: Owner::TraitOnly }
}

fn values<'a>(named: impl Iterator<Item = (&'a String, &'a Scalar)>) -> String {
    let entry = |(name, value): (&String, &Scalar)| {
        let variant = match value {
            Scalar::Unsigned(_) | Scalar::Negative(_) => "Integer",
            Scalar::Float(_) => "Float",
            Scalar::Flag(_) => "Flag",
            Scalar::Text(_) => "Text",
        };
        format!("({name:?}, ::gpu_consts::__private::Value::{variant}({})),", expression(value))
    };
    format!("::gpu_consts::Values(&[{}])", named.map(entry).collect::<String>())
}
