//! `probe report`

use super::Answer;
use crate::curves::Curves;
use crate::{output, report};
use anyhow::{Result, ensure};
use clap::Args;
use gpu_consts_data::{Lookup, decode};
use std::path::PathBuf;

#[derive(Args)]
pub struct Options {
    /// A recorded or tuned profile, or the .curves.json beside it
    file: PathBuf,
    /// The page to write; a name that ends in .svg gets the latency plot alone [default: standard output]
    #[arg(short, long, value_name = "REPORT.html")]
    output: Option<PathBuf>,
}

impl Options {
    pub fn run(self) -> Result<Answer> {
        let ends_in = |path: &PathBuf, wanted: &str| {
            path.extension().is_some_and(|extension| extension == wanted)
        };
        let path = if ends_in(&self.file, "json") {
            self.file.clone()
        } else {
            Curves::path_beside(&self.file)
        };
        // The curves stand alone, so a profile that is missing or broken does not matter.
        let file = Lookup::File(self.file.clone()).load(decode).ok();
        let wants_plot = self.output.as_ref().is_some_and(|path| ends_in(path, "svg"));
        // Tuning through `command` measures nothing, and its winners are still worth a plot.
        let has_winners = file.as_ref().is_some_and(|file| !file.tuned.is_empty());
        let curves = (path.exists() || wants_plot || !has_winners)
            .then(|| Curves::read(&path))
            .transpose()?;
        if let Some((curves, file)) = curves.as_ref().zip(file.as_ref()) {
            ensure!(
                curves.belong_to(file),
                "{} holds the curves of an earlier profile, of {}; `probe record -o {}` measures \
                 this one, and `probe report {0}` plots those all the same",
                path.display(),
                curves.device_name,
                self.file.display()
            );
        }
        let text = match &curves {
            Some(curves) if wants_plot => report::latency_plot(curves)?,
            _ => report::page(curves.as_ref(), file.as_ref())?,
        };
        output::deliver(self.output.as_deref(), &text).map(|()| Answer::Yes)
    }
}
