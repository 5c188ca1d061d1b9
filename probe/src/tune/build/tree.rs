//! The user's own tree while trials change it: its header, and what is built in it.

use super::header::Original;
use super::recipe::{Place, Recipe};
use crate::interrupt::Undo;
use crate::output::{self, Lock};
use crate::tune::store::Store;
use anyhow::Result;
use std::time::Duration;
use std::{fs, thread};

/// A build that was killed has stopped writing after this long.
const DYING_TIME: Duration = Duration::from_millis(50);

pub struct Tree {
    /// It comes first, so that the next tuning finds the header as it was.
    undo: Option<Undo>,
    original: Option<Original>,
    /// How to get rid of a trial's values, if the builds are in the tree.
    rebuild_advice: Option<String>,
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
        let rebuild_advice = is_built_in.then(|| recipe.rebuild_advice());
        Ok(Self { undo: None, original, rebuild_advice, _turn: turn })
    }

    /// From now on, an error or a signal puts the header back and tells the user to build again.
    pub fn begin_changes(&mut self) {
        let (original, advice) = (self.original.clone(), self.rebuild_advice.clone());
        self.undo.get_or_insert_with(|| Undo::new(move || undo(original, advice)));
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

fn undo(original: Option<Original>, rebuild_advice: Option<String>) {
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
    if let Some(advice) = rebuild_advice {
        output::warn(&format!("what was built last may have a trial's values; {advice}"));
    }
}
