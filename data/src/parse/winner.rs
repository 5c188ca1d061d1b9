//! `[tuned.NAME]` of a profile.

use super::Reader;
use super::by_size::FIX;
use super::values::{Entry, entries};
use crate::spec::is_kernel_name;
use crate::{ListedFile, Winner};

pub(super) const KEYS: [&str; 14] = [
    "best",
    "micros",
    "default_micros",
    "fingerprint",
    "require_fingerprint",
    "conditions",
    "compiler",
    "winners",
    "rule",
    "times",
    "files",
    "sizes_fingerprint",
    "kernels",
    "sweeps",
];

impl Reader<'_> {
    pub(super) fn read_winners(&mut self, entry: Entry<'_>) -> Option<()> {
        for entry in entries(self.faults.table(entry, "[tuned.NAME]")?) {
            if let Some(winner) = self.winner(entry) {
                self.file.tuned.insert(entry.key.to_owned(), winner);
            }
        }
        Some(())
    }

    fn winner(&mut self, entry: Entry<'_>) -> Option<Winner> {
        if !is_kernel_name(entry.key) {
            return self.faults.refuse(entry, "is no spec's name; remove its table");
        }
        let table = self.faults.table(entry, "[tuned.NAME]")?;
        let parts = self.parts(entry, table, KEYS);
        let [
            Some(best),
            Some(micros),
            Some(default_micros),
            Some(fingerprint),
            Some(require),
            conditions,
            compiler,
            winners,
            rule,
            times,
            files,
            sizes_fingerprint,
            kernels,
            sweeps,
        ] = parts
        else {
            let missing = KEYS[parts.iter().position(Option::is_none)?];
            return self.faults.refuse(entry, &format!("lacks `{missing}`; {FIX}"));
        };
        let best = self.named_scalars(best, "{ VEC = 4 }")?;
        let by_size = match (winners, rule) {
            (Some(winners), Some(rule)) => Some(self.by_size(&best, [winners, rule], times)?),
            (None, None) if times.is_none() => None,
            _ => {
                return self
                    .faults
                    .refuse(entry, &format!("needs both `winners` and `rule`, or neither; {FIX}"));
            }
        };
        Some(Winner {
            best,
            by_size,
            files: self.each_if_any(files, Self::listed_file)?,
            kernels: self.each_if_any(kernels, Self::kernel_times)?,
            sweeps: self.each_if_any(sweeps, Self::sweep)?,
            micros: self.faults.positive(micros)?,
            default_micros: self.faults.positive(default_micros)?,
            fingerprint: self.faults.text(fingerprint)?,
            require_fingerprint: self.faults.text(require)?,
            sizes_fingerprint: sizes_fingerprint.and_then(|entry| self.faults.text(entry)),
            conditions: conditions.and_then(|entry| self.conditions(entry)).unwrap_or_default(),
            compiler: compiler.and_then(|entry| self.faults.text(entry)),
        })
    }

    fn listed_file(&mut self, entry: Entry<'_>) -> Option<ListedFile> {
        let table = self.faults.table(entry, "{ path = \"op.cuh\", hash = \"...\" }")?;
        let [Some(path), Some(hash)] = self.parts(entry, table, ["path", "hash"]) else {
            return self
                .faults
                .refuse(entry, &format!("has a line without `path` or `hash`; {FIX}"));
        };
        let file = ListedFile { path: self.faults.text(path)?, hash: self.faults.text(hash)? };
        // A build script prints the path, and cargo would take a further line for an instruction.
        if file.path.contains(char::is_control) {
            return self.faults.refuse(path, &format!("has a control character; {FIX}"));
        }
        Some(file)
    }
}
