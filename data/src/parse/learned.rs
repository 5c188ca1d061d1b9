//! The keys `kernels` and `sweeps` of a profile's `[tuned.NAME]`.

use super::Reader;
use super::by_size::FIX;
use super::values::Entry;
use crate::{KernelTimes, Sweep};

// `None` means that a fault was noted.
impl Reader<'_> {
    pub(super) fn kernel_times(&mut self, entry: Entry<'_>) -> Option<KernelTimes> {
        let table =
            self.faults.table(entry, "{ name = \"scale\", micros = 2.5, default_micros = 3.0 }")?;
        let [Some(name), Some(micros), Some(default_micros)] =
            self.parts(entry, table, ["name", "micros", "default_micros"])
        else {
            return self.faults.refuse(
                entry,
                &format!("has a line without `name`, `micros` or `default_micros`; {FIX}"),
            );
        };
        Some(KernelTimes {
            name: self.faults.text(name)?,
            micros: self.faults.not_negative(micros)?,
            default_micros: self.faults.not_negative(default_micros)?,
        })
    }

    pub(super) fn sweep(&mut self, entry: Entry<'_>) -> Option<Sweep> {
        let table =
            self.faults.table(entry, "{ parameter = \"VEC\", values = [4], micros = [2.5] }")?;
        let [Some(parameter), Some(values), Some(micros), failed, kernels] =
            self.parts(entry, table, ["parameter", "values", "micros", "failed", "kernels"])
        else {
            return self.faults.refuse(
                entry,
                &format!("has a line without `parameter`, `values` or `micros`; {FIX}"),
            );
        };
        let scalar = |reader: &mut Self, item: Entry<'_>| reader.faults.scalar(item);
        let sweep = Sweep {
            parameter: self.faults.text(parameter)?,
            values: self.each(values, scalar)?,
            micros: self.each(micros, |reader, item| reader.faults.not_negative(item))?,
            failed: self.each_if_any(failed, scalar)?,
            kernels: self.each_if_any(kernels, |reader, item| reader.faults.text(item))?,
        };
        if sweep.micros.len() != sweep.values.len() {
            return self.faults.refuse(micros, &format!("must have a time for each value; {FIX}"));
        }
        Some(sweep)
    }

    /// A list that is left out is empty.
    pub(super) fn each_if_any<T>(
        &mut self,
        list: Option<Entry<'_>>,
        read: impl Fn(&mut Self, Entry<'_>) -> Option<T>,
    ) -> Option<Vec<T>> {
        list.map_or(Some(Vec::new()), |list| self.each(list, read))
    }
}
