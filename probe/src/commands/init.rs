//! `probe init`

use super::Answer;
use crate::init::{Settings, init};
use anyhow::{Context, Result, ensure};
use clap::Args;
use std::path::PathBuf;

/// A build with one of these words needs a shell.
const SHELL_WORDS: [&str; 5] = ["&&", "||", "|", ">", "2>&1"];

#[derive(Args)]
pub struct Options {
    /// The NAME.tune.toml to write; NAME.patch and NAME.tuned.h go beside it
    spec: PathBuf,
    /// The command that builds the program, in the spec's folder
    #[arg(long, value_name = "WORDS")]
    build: Option<String>,
    /// Search the sources here; it can be repeated [default: the spec's folder]
    #[arg(long = "in", value_name = "FOLDER")]
    folders: Vec<PathBuf>,
    /// The program and its arguments, in the spec's folder
    #[arg(last = true, required = true)]
    program: Vec<String>,
}

impl Options {
    pub fn run(self) -> Result<Answer> {
        let Self { spec, build, folders, program } = self;
        let build = build.as_deref().map(words).transpose()?;
        init(&Settings { spec, build, folders, program }).map(|()| Answer::Yes)
    }
}

/// As a shell splits them. A spec's build runs without one, so what needs one gets `sh`.
fn words(text: &str) -> Result<Vec<String>> {
    let words = shlex::split(text).context("--build has a quote that is not closed")?;
    ensure!(
        !words.is_empty(),
        "--build is empty; give the command that builds the program, such as \"make -B\""
    );
    let needs_shell = words[0].contains('=')
        || text.contains(['$', '*', '`', ';'])
        || words.iter().any(|word| SHELL_WORDS.contains(&word.as_str()));
    let has_shell = words.get(1).is_some_and(|word| word == "-c") && words[0].ends_with("sh");
    Ok(if needs_shell && !has_shell { ["sh", "-c", text].map(String::from).into() } else { words })
}
