//! The built programs that are kept, so that the finals can take turns without building again.
//!
//! A build in `{dir}` stays as it is. One in the user's tree is replaced by the next, so its
//! executable is copied. That copy is the whole program only if it does the same work on the GPU while
//! another configuration lies in the tree, and it is used only once a run has shown that.

use crate::tune::build::{Builder, Invocation, Place, code_hash};
use crate::tune::strategy::Point;
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

#[derive(Default)]
pub struct Shelf {
    programs: BTreeMap<Point, Program>,
    /// Whether a copy has turned out not to be the whole program.
    pub has_failed: bool,
}

struct Program {
    /// Of its executable, if the spec names one by its path.
    hash: Option<String>,
    copy: Option<PathBuf>,
    /// The builder's count when the copy was last proved.
    proved_at: Option<usize>,
}

/// A copy that can stand in for a build.
pub struct Spare {
    pub path: PathBuf,
    pub is_proved: bool,
}

impl Shelf {
    /// Takes note of the build of `point`, which `invocation` runs and which has just ended.
    pub fn add(&mut self, builder: &Builder<'_>, point: &Point, invocation: &Invocation) {
        let file = invocation.file();
        let hash = file.as_deref().and_then(code_hash);
        let mut copy = None;
        if builder.recipe.place == Place::InTree && hash.is_some() && !self.has_failed {
            // Without a copy, it is only built again.
            copy = file.and_then(|file| {
                let path = builder.recipe.dir(point).join(file.file_name()?);
                fs::copy(file, &path).ok().map(|_| path)
            });
        }
        self.programs.insert(point.clone(), Program { hash, copy, proved_at: None });
    }

    pub fn has(&self, point: &Point) -> bool {
        self.programs.contains_key(point)
    }

    pub fn executable_hash(&self, point: &Point) -> Option<&str> {
        self.programs.get(point)?.hash.as_deref()
    }

    pub fn has_copy(&self, point: &Point) -> bool {
        !self.has_failed && self.programs.get(point).is_some_and(|program| program.copy.is_some())
    }

    /// An executable that is the same for two configurations carries neither.
    pub fn spare(&self, builder: &Builder<'_>, point: &Point) -> Option<Spare> {
        let program = self.programs.get(point)?;
        let carries_values = self.programs.values().any(|other| other.hash != program.hash);
        let path = program.copy.clone().filter(|_| carries_values && !self.has_failed)?;
        Some(Spare { path, is_proved: program.proved_at == Some(builder.count()) })
    }

    pub fn mark_proved(&mut self, builder: &Builder<'_>, point: &Point) {
        if let Some(program) = self.programs.get_mut(point) {
            program.proved_at = Some(builder.count());
        }
    }

    pub fn discard(&mut self, builder: &mut Builder<'_>, point: &Point) {
        self.programs.remove(point);
        builder.discard(point);
    }

    pub fn points(&self) -> impl Iterator<Item = &Point> {
        self.programs.keys()
    }
}
