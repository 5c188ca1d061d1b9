//! `probe tune` on several specs, and what a `command` depends on.

use crate::harness::{Folder, H100, run};
use serde_json::json;

fn spec(command: &str) -> String {
    format!("command = {command}\n[space]\nA = [1, 2, 3]\n")
}

#[test]
fn specs_and_folders_of_them_are_tuned_and_checked_in_one_call() {
    let folder = Folder::with_driver(H100);
    folder.write("k/a.tune.toml", spec(r#"["sh", "-c", "echo $((10 - A))"]"#));
    folder.write("k/deep/b.tune.toml", spec(r#"["sh", "-c", "echo $A"]"#));
    folder.write("broken.tune.toml", spec(r#"["false"]"#));
    let results = folder.probe("tune broken.tune.toml k k/a.tune.toml -o gpu.toml --json");
    let results = results.is(2, &["broken.tune.toml", "1 of 3 specs"]).json();
    assert_eq!(
        [&results["a"]["best"], &results["b"]["best"]],
        [&json!({"A": 3}), &json!({"A": 1})]
    );

    folder
        .probe("tune k --check gpu.toml")
        .is(0, &["k/a.tune.toml: gpu.toml: the winner is current"]);
    folder
        .probe("tune . --check gpu.toml")
        .is(1, &["b.tune.toml", "missing", "probe tune ./broken"]);
    folder.write("other/a.tune.toml", spec(r#"["false"]"#));
    folder.probe("tune k other -o gpu.toml").is(2, &["both named `a`"]);
    folder.write("empty/gpu.toml", "");
    folder.probe("tune empty --check gpu.toml").is(2, &["holds no specs"]);
}

#[test]
fn a_commands_scripts_inputs_and_environment_count_and_its_outputs_do_not() {
    let folder = Folder::with_driver(H100);
    folder.write(
        "k.tune.toml",
        spec(r#"["sh", "run.sh", "bench.sh", "--best=best.txt", "log.txt"]"#),
    );
    folder.write("run.sh", "echo $$ >> $3; sh $1");
    folder.write("bench.sh", "B=${BEST:-$(cat best.txt)}; echo $((10 + 10 * (A - B) * (A - B)))");
    folder.write("best.txt", "1");
    let tune = |name: &str, value: &str| {
        run(folder.probe_command("tune k.tune.toml -o gpu.toml --json").env(name, value))
    };
    assert_eq!(tune("SHLVL", "1").json()["best"]["A"], 1);
    tune("SHLVL", "2").is(0, &["3 came from the cache", "nothing changed"]);
    assert!(!folder.read("gpu.toml").contains("log.txt"));
    assert!(!tune("BEST", "3").is(0, &["\"A\": 3"]).stderr.contains("cache"));

    folder.write(
        "given.tune.toml",
        spec(r#"["sh", "-c", "echo $A", "gpu.toml", "given.tune.toml"]"#),
    );
    folder.probe("tune given.tune.toml -o gpu.toml").is(0, &[]);
    folder.probe("tune given.tune.toml --check gpu.toml").is(0, &[]);

    for name in ["run.sh", "best.txt", "bench.sh"] {
        folder.write(name, folder.read(name).replace("1", "2") + "\n\t");
        folder
            .probe("tune k.tune.toml --check gpu.toml")
            .is(1, &[&format!("`{name}` has changed")]);
    }
}
