//! The user's own tree while trials change it: its header, and what is built in it.

use super::header::Original;
use super::recipe::{Place, Recipe};
use crate::interrupt::Undo;
use crate::output::{self, Lock};
use crate::tune::store::Store;
use anyhow::Result;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{fs, thread};

/// A build that was killed has stopped writing after this long.
const DYING_TIME: Duration = Duration::from_millis(50);

pub struct Tree {
    /// It comes first, so that the next tuning finds the header as it was.
    undo: Option<Undo>,
    original: Option<Original>,
    /// How to get rid of a trial's values, if the builds are in the tree.
    warning: Option<String>,
    /// Another tuning in this folder would replace our builds, or build with our trials.
    _turn: Option<Lock>,
}

impl Tree {
    pub fn new(recipe: &Recipe<'_>, store: &Store) -> Result<Self> {
        let (spec, is_built_in) = (recipe.spec(), recipe.place == Place::InTree);
        let mut turn = None;
        if is_built_in || spec.build.header.is_some() {
            turn = store.wait_for_folder(&fs::canonicalize(&recipe.folder)?);
        }
        let original =
            spec.build.header.as_ref().map(|header| Original::read(spec, header)).transpose()?;
        let warning = is_built_in.then(|| {
            format!("what was built last may have a trial's values; {}", recipe.rebuild_advice())
        });
        Ok(Self { undo: None, original, warning, _turn: turn })
    }

    /// From now on, an error or a signal puts the header back and tells the user to build again.
    pub fn begin_changes(&mut self) {
        self.undo.get_or_insert_with(|| {
            let (original, warning) = (self.original.clone(), self.warning.clone());
            let watchdog =
                warning.as_ref().and_then(|text| Watchdog::start(text, original.as_ref()));
            Undo::new(move || {
                drop(watchdog);
                undo(original, warning);
            })
        });
    }

    /// From now on, the header is the winner's to keep.
    pub fn keep_header(&mut self) {
        self.keep_all();
        self.original = None;
        self.begin_changes();
    }

    /// The tree holds the winner.
    pub fn keep_all(&mut self) {
        if let Some(undo) = self.undo.take() {
            undo.cancel();
        }
    }
}

fn undo(original: Option<Original>, warning: Option<String>) {
    if let Some(original) = original {
        thread::sleep(DYING_TIME);
        let path = original.path.display();
        match original.restore() {
            Ok(()) => output::note(&format!("{path} is as it was")),
            Err(error) => output::warn(&format!(
                "cannot put {path} back ({error}); write it anew with the `probe emit` at its top"
            )),
        }
    }
    if let Some(warning) = warning {
        output::warn(&warning);
    }
}

/// SIGKILL leaves no chance to undo, and may come when a build has only its linking left. So a shell
/// waits for its input to close, makes the header newer than the dying build's objects, and warns.
struct Watchdog(Child);

impl Watchdog {
    fn start(warning: &str, header: Option<&Original>) -> Option<Self> {
        let script = r#"read -r _; sleep "$1"; [ -z "$2" ] || touch -c "$2"; printf 'warning: %s\n' "$3" >&2"#;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", script, "sh", &DYING_TIME.as_secs_f64().to_string()]);
        shell.arg(header.map_or(Path::new(""), |header| &header.path)).arg(warning);
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut shell, 0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().ok().map(Self)
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
