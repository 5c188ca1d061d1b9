//! Saves a launch that waits, into a draft that takes the capture's place once it is whole.

use super::copy::{Eager, copy};
use super::draft::Draft;
use super::reach::{Reach, words};
use crate::capture::agent::protocol::{self, Request, Span, Stopped};
use crate::capture::file::{self, EXTENSION, Holder, Launch, POINTER_BYTES, Writer};
use crate::capture::session::Peer;
use crate::capture::signature::Signature;
use crate::cuda::{self, Version};
use crate::units;
use anyhow::{Context, Result, ensure};
use gpu_consts_data::spec::is_kernel_name;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// It has `cuFuncGetParamInfo`, without which the size of an argument is unknown.
const OLDEST_DRIVER: Version = Version { major: 12, minor: 4 };
/// What `cudaTextureObject_t` and `cudaSurfaceObject_t` stand for.
const TEXTURE_TYPE: &str = "unsigned long long";
const SMALLER: &str = "run the program on a smaller input. A whole allocation is saved, so with \
    PyTorch set PYTORCH_NO_CUDA_MEMORY_CACHING=1";

pub struct Target {
    /// Behind any links.
    path: PathBuf,
    max_bytes: u64,
}

impl Target {
    /// Refuses all that it can before the program runs.
    pub fn new(path: &Path, max_bytes: u64) -> Result<Self> {
        let has_name = path.file_stem().is_some_and(|name| is_kernel_name(&name.to_string_lossy()));
        ensure!(
            has_name && path.extension().is_some_and(|extension| extension == EXTENSION),
            "{} is no capture's name; write NAME.{EXTENSION}, with letters, digits, `_` and `-` in NAME",
            path.display()
        );
        let driver = cuda::driver_version()?;
        ensure!(
            driver >= OLDEST_DRIVER,
            "saving a launch needs a driver for CUDA {OLDEST_DRIVER} or later, and this one is for {driver}; \
             update it, or write the spec's `arguments` yourself"
        );
        let is_replaceable = |old: fs::Metadata| old.is_file() && !old.permissions().readonly();
        ensure!(
            fs::metadata(path).map_or(true, is_replaceable),
            "{} is read-only or no file; choose another name",
            path.display()
        );
        ensure!(
            !path.exists() || file::starts_as_one(path),
            "{} is no capture, so it is not replaced; remove it, or choose another name",
            path.display()
        );
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let target = Self { path, max_bytes };
        fs::create_dir_all(target.folder())
            .and_then(|()| Draft::new_in(target.folder()))
            .with_context(|| target.cannot_write())?;
        Ok(target)
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn cannot_write(&self) -> String {
        format!("cannot write {}; make room there, or choose another folder", self.path.display())
    }

    /// `variables` gives the names that the kernel's module may have, if the module was seen.
    pub(super) fn save(
        &self,
        launch: &protocol::Launch,
        variables: impl FnOnce() -> Option<BTreeSet<String>>,
        peer: &mut Peer,
    ) -> Result<Draft> {
        let stopped: Stopped = peer.ask(&Request::Describe)?;
        let signature = Signature::of(&launch.symbol);
        let mut doubts = check_textures(&stopped, &signature)?;
        doubts.extend(dropped_settings(&stopped));
        let symbols = variables().unwrap_or_else(|| {
            doubts.push(
                "the kernel's module could not be read, so its variables are not saved".to_owned(),
            );
            BTreeSet::new()
        });
        let mut variables = Vec::new();
        for symbol in symbols {
            let span: Span = peer.ask(&Request::Variable { symbol: symbol.clone() })?;
            variables.extend((span.bytes > 0).then_some((symbol, span)));
        }
        let reach = Reach::find(&stopped.arguments, &signature, variables, peer)?;
        doubts.extend(reach.doubts);
        let mut launch = Launch {
            symbol: launch.symbol.clone(),
            gpu_name: stopped.gpu_name,
            architecture: stopped.architecture,
            grid: launch.grid,
            block: launch.block,
            cluster: Some(launch.cluster).filter(|cluster| *cluster != [0; 3]),
            shared_bytes: launch.shared_bytes,
            is_cooperative: launch.is_cooperative,
            arguments: stopped.arguments,
            regions: reach.regions,
            pointers: reach.pointers,
            doubts,
        };
        launch.doubts.extend(stray_pointers(&launch, &signature));
        self.check_room(launch.memory_bytes())?;

        self.write(launch, peer)
    }

    /// Lets the launch run, between two copies of its memory.
    fn write(&self, mut launch: Launch, peer: &mut Peer) -> Result<Draft> {
        let cannot_write = || self.cannot_write();
        let draft = Draft::new_in(self.folder()).with_context(cannot_write)?;
        let mut writer = Writer::new(Eager(&draft.0)).with_context(cannot_write)?;
        let before = copy(&launch.regions, peer, &mut writer)?.with_context(cannot_write)?;
        peer.ask::<()>(&Request::Run)?;
        let after = copy(&launch.regions, peer, &mut writer)?.with_context(cannot_write)?;
        for (region, contents) in launch.regions.iter_mut().zip(before.into_iter().zip(after)) {
            (region.before, region.after) = contents;
        }
        writer.finish(launch).with_context(cannot_write)?;
        Ok(draft)
    }

    fn check_room(&self, bytes: u64) -> Result<()> {
        let reaches = format!("the launch can reach {}", units::bytes(bytes));
        let limit = units::bytes(self.max_bytes);
        ensure!(
            bytes <= self.max_bytes,
            "{reaches}, and the limit is {limit}; raise --max-gib, or {SMALLER}"
        );
        let disk = rustix::fs::statvfs(self.folder()).with_context(|| self.cannot_write())?;
        let free_bytes = disk.f_bavail.saturating_mul(disk.f_frsize);
        ensure!(
            bytes <= free_bytes,
            "{reaches}, and the disk of {} has {} free; choose another folder, or {SMALLER}",
            self.folder().display(),
            units::bytes(free_bytes)
        );
        Ok(())
    }

    pub(super) fn keep(&self, draft: Draft) -> Result<()> {
        draft.keep(&self.path).with_context(|| self.cannot_write())
    }
}

/// A texture's handle is a small number, so only a whole argument of its type is sure to be one.
/// It gives the doubts about the others.
fn check_textures(stopped: &Stopped, signature: &Signature) -> Result<Vec<String>> {
    let fix =
        "a texture or a surface, which cannot be replayed; give the kernel a pointer in its place";
    let mut doubts = Vec::new();
    for (index, argument) in stopped.arguments.iter().enumerate() {
        if !words(argument).any(|(_, word)| stopped.textures.contains(&word)) {
            continue;
        }
        if argument.len() as u64 > POINTER_BYTES {
            doubts.push(format!("arg{index} may hold {fix}"));
        } else {
            let has_other_type =
                signature.parameters.get(index).is_some_and(|kind| kind != TEXTURE_TYPE);
            ensure!(has_other_type, "arg{index} is {fix}");
        }
    }
    Ok(doubts)
}

/// What the program asks for beside its launch, and a replay does not.
fn dropped_settings(stopped: &Stopped) -> impl Iterator<Item = String> {
    let settings = [
        (stopped.has_carve_out, "a carve-out of shared memory"),
        (stopped.has_access_policy, "an access policy for L2"),
    ];
    settings.into_iter().filter(|&(is_set, _)| is_set).map(|(_, setting)| {
        format!("the launch has {setting}, which is not replayed, so its times may differ; tune it through `program` to keep that")
    })
}

/// Pointers by their type that lead to nothing that the driver knows. The kernel may never use them.
fn stray_pointers(launch: &Launch, signature: &Signature) -> Vec<String> {
    let arguments = launch.arguments.iter().zip(&signature.parameters).enumerate();
    let stray = arguments.filter(|&(index, (bytes, kind))| {
        let is_found =
            launch.pointers.iter().any(|pointer| pointer.holder == Holder::Argument(index));
        kind.ends_with('*') && !is_found && bytes.iter().any(|&byte| byte != 0)
    });
    stray
        .map(|(index, _)| {
            format!("arg{index} points to no memory of the GPU, so nothing is saved for it")
        })
        .collect()
}
