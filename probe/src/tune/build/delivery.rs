//! Gets a run of the user's program to the machine that has the GPU.
//!
//! What was built in `{dir}` travels. Anything else must be there under the same path, and is held
//! against this machine's files before each run, so that an old copy is never timed.

use super::Invocation;
use crate::gpu::{Gpu, visible_name};
use anyhow::{Result, bail, ensure};
use object::{Architecture, Object};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs, thread};
use twox_hash::XxHash3_128;

/// A network's file system can show a new file this late.
const SETTLING_TIME: Duration = Duration::from_secs(3);
const SETTLING_PAUSE: Duration = Duration::from_millis(200);

/// A run, with what it needs of the files.
pub struct ProgramRun {
    pub invocation: Invocation,
    /// The folder that `{dir}` stands for.
    pub dir: PathBuf,
    /// Whether all that was built lies there.
    pub is_built_in_dir: bool,
    pub header: HeaderPath,
    pub sources: Vec<PathBuf>,
}

pub enum HeaderPath {
    /// It lies in the spec's folder.
    Users(PathBuf),
    Private(PathBuf),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Delivery {
    invocation: Invocation,
    ordinal: usize,
    /// `None` if the GPU is here.
    prerequisites: Option<Prerequisites>,
}

/// What another machine must have.
#[derive(Clone, Serialize, Deserialize)]
struct Prerequisites {
    files: Vec<SameFile>,
    /// Where the program runs if the spec's folder is not there.
    other_folder: Option<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
struct SameFile {
    path: PathBuf,
    hash: String,
    /// A source is compared only where there is one, in case the program reads it.
    may_be_missing: bool,
}

impl ProgramRun {
    pub fn deliver(&self, gpu: &Gpu) -> Result<Delivery> {
        let (host, mut invocation) = (&gpu.host, self.invocation.clone());
        if host.via().is_none() {
            return Ok(Delivery { invocation, ordinal: gpu.ordinal, prerequisites: None });
        }
        let mut needed = Vec::new();
        let mut travelling = vec![&self.dir];
        match &self.header {
            HeaderPath::Users(path) if !self.is_built_in_dir => needed.push(path.clone()),
            HeaderPath::Private(path) => {
                // All configurations may share its path.
                host.forget(path)?;
                travelling.push(path);
            }
            HeaderPath::Users(_) => {}
        }
        // One such as /bin/sh is that machine's own.
        let is_users =
            |file: &PathBuf| file.starts_with(&invocation.folder) && !file.starts_with(&self.dir);
        needed.extend(invocation.file().filter(is_users));
        for path in travelling {
            let here = path.to_string_lossy();
            for word in invocation.words.iter_mut().filter(|word| word.contains(&*here)) {
                *word = word.replace(&*here, &host.send(path)?.to_string_lossy());
            }
        }
        let needed = needed.iter().map(|path| (path, false));
        let files = needed.chain(self.sources.iter().map(|path| (path, true))).filter_map(
            |(path, may_be_missing)| {
                Some(SameFile { path: path.clone(), hash: hash_of(path)?, may_be_missing })
            },
        );
        let prerequisites = Prerequisites {
            files: files.collect(),
            other_folder: self.is_built_in_dir.then(|| host.send(&self.dir)).transpose()?,
        };
        Ok(Delivery { invocation, ordinal: gpu.ordinal, prerequisites: Some(prerequisites) })
    }
}

impl Delivery {
    pub fn program(&self) -> &str {
        &self.invocation.words[0]
    }

    /// On the machine that has the GPU.
    pub fn command(&self) -> Result<Command> {
        let mut invocation = self.invocation.clone();
        if let Some(prerequisites) = &self.prerequisites {
            invocation.folder = prerequisites.folder(&invocation.folder)?.to_owned();
            prerequisites.files.iter().try_for_each(SameFile::confirm)?;
            invocation.file().iter().try_for_each(|file| refuse_another_processor(file))?;
        }
        let mut command = invocation.command();
        if self.ordinal > 0 {
            // The program's first GPU must be the one whose profile gets the winner.
            command.env("CUDA_VISIBLE_DEVICES", visible_name(self.ordinal));
        }
        Ok(command)
    }
}

impl Prerequisites {
    fn folder<'a>(&'a self, of_spec: &'a Path) -> Result<&'a Path> {
        match &self.other_folder {
            _ if of_spec.is_dir() => Ok(of_spec),
            Some(other) => Ok(other),
            None => bail!(
                "that machine has no folder {}; have `build` write the program into {{dir}}, which is sent there, \
                 or mount the spec's folder there under the same path",
                of_spec.display()
            ),
        }
    }
}

impl SameFile {
    fn confirm(&self) -> Result<()> {
        let start = Instant::now();
        loop {
            let state = match hash_of(&self.path) {
                Some(hash) if hash == self.hash => return Ok(()),
                None if self.may_be_missing => return Ok(()),
                Some(_) => "is not the same on that machine",
                None => "is missing on that machine",
            };
            ensure!(
                start.elapsed() < SETTLING_TIME,
                "{} {state}, so nothing was written; share the folder or copy the file there, or have `build` \
                 write the program into {{dir}}, which is sent there",
                self.path.display()
            );
            thread::sleep(SETTLING_PAUSE);
        }
    }
}

fn hash_of(path: &Path) -> Option<String> {
    Some(format!("{:032x}", XxHash3_128::oneshot(&fs::read(path).ok()?)))
}

fn refuse_another_processor(program: &Path) -> Result<()> {
    let bytes = fs::read(program).unwrap_or_default();
    let built_for = match object::File::parse(&*bytes).map(|file| file.architecture()) {
        Ok(Architecture::X86_64) => "x86_64",
        Ok(Architecture::Aarch64) => "aarch64",
        _ => return Ok(()),
    };
    let own = env::consts::ARCH;
    ensure!(
        built_for == own,
        "the program is built for {built_for}, and that machine is {own}; have `build` cross-compile it, as with \
         `nvcc -ccbin {own}-linux-gnu-g++` or `cargo build --target {own}-unknown-linux-gnu`"
    );
    Ok(())
}
