//! Leaves the user's header and the built program as the winner's, and says how it gets into later builds.

use super::job::Job;
use super::{Builder, Invocation, Place, header};
use crate::output;
use crate::tune::strategy::Point;
use anyhow::{Result, bail};
use gpu_consts_data::spec::{DIR, HEADER, TRIAL_VARIABLE, fill_braces, names_in_braces};
use std::fs;

impl Builder<'_> {
    /// `best` has been saved, and `run_words` are those of `program` or `command`. Gives rows for the
    /// summary.
    pub fn ship(&mut self, best: &Point, run_words: &[String]) -> Result<Vec<[String; 2]>> {
        let spec = self.recipe.spec();
        if !spec.is_built() {
            return Ok(Vec::new());
        }
        self.abandon();
        let reads_profile = self.take_receipts().is_some();
        if !self.recipe.is_parallel() {
            let text = self.recipe.headers().of_winner(&self.recipe.target.saved_file()?);
            header::write(&self.recipe.header_path(best), &text)?;
        }
        self.tree.keep_header();
        if self.recipe.place == Place::InTree {
            self.build_winner(best, reads_profile)?;
        }
        self.tree.keep_all();
        let mut rows =
            vec![["build".to_owned(), self.way_into_builds(best, reads_profile, run_words)]];
        let has_argument = spec.space.iter().any(|own| names_in_braces(run_words, &own.name));
        if has_argument && self.recipe.place != Place::Nowhere {
            let words = self.winners_command(best, run_words).words;
            let run = Invocation::new(&words, &self.recipe.folder).typed();
            rows.push(["run".to_owned(), format!("the winner needs its arguments too:\n{run}")]);
        }
        Ok(rows)
    }

    /// A build that reads a profile must find the winner there by itself, as every later one has to.
    fn build_winner(&mut self, best: &Point, reads_profile: bool) -> Result<()> {
        let (on_trial, spec) = (self.recipe.build(best), self.recipe.spec());
        if reads_profile {
            let mut ordinary = on_trial.clone();
            ordinary.variables.remove(TRIAL_VARIABLE);
            self.build_to_the_end(&ordinary)?;
            let winner = spec.trial_value(best);
            if self.take_receipts().is_none_or(|given| given.lines().any(|line| line == winner)) {
                return Ok(());
            }
            output::warn(&format!(
                "the build takes `{}` from another profile, so only this build has the winner; for later ones, name {} there",
                spec.name,
                self.recipe.target.path().display()
            ));
        }
        self.build_to_the_end(&on_trial)
    }

    fn build_to_the_end(&self, build: &Invocation) -> Result<()> {
        match Job::start(build, self.recipe.workspace.path.join("log"))?.finish()? {
            Ok(_) => Ok(()),
            Err(failure) => bail!(
                "the winner is saved, but its last build failed; mend that, and rebuild\n{}",
                failure.detail
            ),
        }
    }

    /// What the macro, `build::Config` and `probe emit` have given to builds since this was last asked.
    fn take_receipts(&self) -> Option<String> {
        let path = self.recipe.spec().receipts(&self.recipe.workspace.path);
        let receipts = fs::read_to_string(&path).ok()?;
        fs::remove_file(path).ok().map(|()| receipts)
    }

    fn way_into_builds(&self, best: &Point, reads_profile: bool, run_words: &[String]) -> String {
        let (recipe, build) = (&self.recipe, &self.recipe.spec().build);
        let state = match recipe.place {
            Place::InTree => ", and the program is built with it",
            Place::OwnFolder => "; rebuild your program",
            Place::Nowhere => "",
        };
        let words = if build.words.is_empty() { run_words } else { &build.words };
        if let Some(header) = &build.header {
            format!("{} has the winner{state}", header.text)
        } else if reads_profile {
            format!("the winner comes from the profile{state}")
        } else if names_in_braces(words, HEADER) || names_in_braces(run_words, HEADER) {
            let mut emit = vec!["probe".to_owned()];
            emit.extend(recipe.headers().emit_arguments());
            let emit = Invocation::new(&emit, &recipe.folder);
            format!("the winner's header is the output of\n{}", emit.typed())
        } else {
            format!(
                "only this command gives the winner:\n{}",
                self.winners_command(best, words).typed()
            )
        }
    }

    /// With a variable for each parameter that `words` do not name.
    fn winners_command(&self, best: &Point, words: &[String]) -> Invocation {
        let mut variables = self.recipe.values(best, &[]);
        let value = |name: &str| {
            if name == DIR { Some(".".to_owned()) } else { variables.get(name).cloned() }
        };
        let filled = words.iter().map(|word| fill_braces(word, value)).collect();
        variables.retain(|name, _| !names_in_braces(words, name));
        Invocation { words: filled, folder: self.recipe.folder.clone(), variables }
    }
}
