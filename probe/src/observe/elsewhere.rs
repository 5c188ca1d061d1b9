//! Only Linux can load the agent into a program.

use super::{Compared, Comparison, Poison, Recorded, Run, Timed};
use anyhow::{Result, bail};
use std::path::Path;

pub enum Observer {}
pub struct Reference;

impl Reference {
    pub fn looks_like(&self, _: &str) -> Result<bool> {
        Ok(false)
    }
}

impl Observer {
    pub fn new(_: &Path) -> Result<Self> {
        bail!(
            "watching a program loads a library into it, which probe can do only on Linux; run it \
             there or in WSL, or let the program print its own time as a `command`"
        )
    }

    pub fn time<'a>(
        &self,
        _: impl Fn() -> Result<Run<'a>>,
        _: Option<&Reference>,
    ) -> Result<Timed> {
        match *self {}
    }

    pub fn record(&self, _: Run, _: Comparison) -> Result<(Recorded, Reference)> {
        match *self {}
    }

    pub fn compare(&self, _: Run, _: &Reference, _: Poison) -> Result<Compared> {
        match *self {}
    }
}
