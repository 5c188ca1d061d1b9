//! A spec's sources, as they were when tuning began.

use anyhow::{Error, Result, ensure};
use gpu_consts_data::spec::Spec;

pub struct Sources<'s> {
    spec: &'s Spec,
    pub contents: Vec<Vec<u8>>,
}

impl<'s> Sources<'s> {
    pub fn read(spec: &'s Spec) -> Result<Self> {
        Ok(Self { spec, contents: spec.read_sources().map_err(Error::msg)? })
    }

    /// A compiler or a command reads files by itself, so after an edit its result is not the one that
    /// the cache's key and the fingerprint describe.
    pub fn refuse_edits(&self) -> Result<()> {
        let is_unedited = self.spec.read_sources().is_ok_and(|now| now == self.contents);
        ensure!(is_unedited, "a source was edited meanwhile, so nothing was written; tune again");
        Ok(())
    }
}
