//! An attribute reads only the winners that it names, and gets what the whole profile would give.

use crate::harness::Folder;
use gpu_consts_data::{LoadError, Lookup, ProfileFile, decode};

const PROFILE: &str = include_str!("../frozen/format-3.toml");
const WINNER: &str = "best = { VEC = 4 }\nmicros = 1.0\ndefault_micros = 2.0\nfingerprint = \"a\"\n\
                      require_fingerprint = \"b\"\n";

/// What an attribute that names only `mine` reads of `tables` after the profile, and what all of it is.
fn load(tables: &str) -> [Result<ProfileFile, LoadError>; 2] {
    let folder = Folder::new();
    folder.write("gpu.toml", format!("{PROFILE}\n{tables}"));
    let lookup = Lookup::File(folder.path("gpu.toml"));
    [lookup.load_for(&["kernels/mine.tune.toml".into()], decode), lookup.load(decode)]
}

#[test]
fn only_the_named_winner_is_read() {
    let tables = format!("[tuned.mine2]\n{WINNER}[tuned.mine]\n{WINNER}[tuned.last]\n{WINNER}");
    for tables in [tables.replace('\n', "\r\n"), tables] {
        let [own, mut whole] = load(&tables).map(Result::unwrap);
        assert!(whole.tuned.values().any(|winner| winner.by_size.is_some()));
        whole.tuned.retain(|name, _| name == "mine");
        assert_eq!((own.tuned.len(), own), (1, whole));
    }
}

#[test]
fn any_other_spelling_gives_the_same_winner() {
    let other = format!("[tuned.other]\n{WINNER}");
    let (best, rest) = WINNER.split_once('\n').unwrap();
    for tables in [
        format!("{other}  [ tuned.\"mine\" ] # By hand.\n{WINNER}"),
        format!("{other}[tuned.mine]\n{rest}[tuned.mine.best]\nVEC = 4\n"),
        format!("[tuned.other]\n{rest}[tuned.other.best]\nVEC = 1\n[tuned.mine]\n{WINNER}"),
        format!("[tuned.mine]\n{rest}compiler = '''\n[tuned.other]\n[end]'''\n{best}\n"),
        format!("{other}compiler = \"\"\"\n[tuned.mine]\n{WINNER}[tuned.x]\n#\"\"\"\n"),
    ] {
        let [own, whole] = load(&tables).map(|file| file.unwrap().tuned.remove("mine"));
        assert_eq!(own, whole, "{tables}");
    }
}

#[test]
fn a_fault_that_could_touch_the_winner_is_reported_at_its_line() {
    let other = format!("[tuned.other]\n{WINNER}");
    for tables in [
        format!("{other}[tuned.mine]\n{}", WINNER.replace("1.0", "-1.0")),
        format!("{other}\u{A0}[tuned.mine]\n{WINNER}"),
        format!("{other}tuned.mine]\n{WINNER}"),
        format!("{other}<<<<<<< HEAD\n[tuned.mine]\n{WINNER}"),
    ] {
        let [own, whole] = load(&tables).map(|file| file.unwrap_err().to_string());
        assert_eq!(own, whole);
    }
}
