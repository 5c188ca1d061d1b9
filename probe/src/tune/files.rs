//! Which of the files that a tuning read its winner lists: those that a clone of the user's
//! repository has too.

use crate::init::find::relative;
use crate::output;
use crate::profiles::load_profile;
use anyhow::{Context, Result, ensure};
use gpu_consts_data::ListedFile;
use gpu_consts_data::render::c::is_generated;
use gpu_consts_data::spec::{SUFFIX, Spec, file_hash};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::SystemTime;

/// So many paths fit on a command line, even on Windows.
const PATHS_PER_CALL: usize = 100;
/// More than the first line of a generated file.
const BANNER_BYTES: u64 = 256;
/// Where pip puts a toolkit, often in a folder of the project.
const PACKAGES_FOLDER: &str = "site-packages";

/// The user's files among those `read`, which start at the spec's folder. None if they are only the
/// spec's sources, which its fingerprint covers. The tuning began at `start`.
pub fn listed(spec: &Spec, read: &[PathBuf], start: SystemTime) -> Result<Vec<ListedFile>> {
    let folder = fs::canonicalize(spec.folder())?;
    let sources: BTreeSet<PathBuf> =
        spec.sources.iter().flat_map(|source| real_paths(&folder.join(&source.text))).collect();
    let mut paths = sources.clone();
    paths.extend(read.iter().flat_map(|path| real_paths(&folder.join(path))));
    paths.retain(|path| !path.iter().any(|part| part == PACKAGES_FOLDER));

    let mut own = match in_repository(spec, &folder, &paths) {
        Some(own) => own,
        None => {
            warn_of_files_outside(&folder, read, &sources);
            paths.into_iter().filter(|path| path.starts_with(&folder)).collect()
        }
    };
    own.retain(|path| !starts_with_banner(path) && !is_spec_or_profile(path));
    if own.is_subset(&sources) {
        return Ok(Vec::new());
    }
    let mut hashes = BTreeMap::new();
    for path in own {
        refuse_edit(&path, start)?;
        let name = listed_name(&path, &folder).with_context(|| {
            format!("a profile cannot hold the name of {path:?}, which the tuning read; rename it")
        })?;
        let hash = file_hash(&path).with_context(|| format!("cannot read {}", path.display()))?;
        hashes.insert(name, hash);
    }
    Ok(hashes.into_iter().map(|(path, hash)| ListedFile { path, hash }).collect())
}

/// Whether the file at `path` was written between `start` and now. A later time is that of a
/// server whose clock is ahead.
pub fn is_written_since(path: &Path, start: SystemTime) -> bool {
    let written = fs::metadata(path).and_then(|file| file.modified());
    written.is_ok_and(|time| start <= time && time <= SystemTime::now())
}

/// What was timed since `start` may be of either version of a file that has changed since.
pub fn refuse_edit(path: &Path, start: SystemTime) -> Result<()> {
    ensure!(
        !is_written_since(path, start),
        "{} was edited meanwhile, so nothing was written; tune again",
        path.display()
    );
    Ok(())
}

/// The file itself, and if `path` is a link, that too: either can be changed.
fn real_paths(path: &Path) -> Vec<PathBuf> {
    let parent = path.parent().and_then(|parent| fs::canonicalize(parent).ok());
    let link = parent.zip(path.file_name()).map(|(parent, name)| parent.join(name));
    link.into_iter().chain(fs::canonicalize(path)).filter(|path| path.is_file()).collect()
}

/// Those of `paths` that git tracks, also in a submodule, or would add. `None` without git, or if it ignores the spec.
fn in_repository(
    spec: &Spec,
    folder: &Path,
    paths: &BTreeSet<PathBuf>,
) -> Option<BTreeSet<PathBuf>> {
    let git = |from: &Path, arguments: &[&str], paths: &[&Path]| {
        let mut command = Command::new("git");
        command.current_dir(from).args(arguments).args(paths).stdin(Stdio::null());
        let output = command.output().ok().filter(|output| output.status.success())?;
        Some(String::from_utf8_lossy(&output.stdout).into_owned())
    };
    let way_up = git(folder, &["rev-parse", "--show-cdup"], &[])?;
    let root = fs::canonicalize(folder.join(way_up.trim_end())).ok()?;
    let own_file = folder.join(spec.path.file_name()?);
    let inside = paths.iter().chain([&own_file]).filter_map(|path| path.strip_prefix(&root).ok());
    let mut known = BTreeSet::new();
    for some in inside.collect::<Vec<_>>().chunks(PATHS_PER_CALL) {
        // Git cannot list both kinds at once.
        for kind in [["--cached", "--recurse-submodules"], ["--others", "--exclude-standard"]] {
            let list = [&["--literal-pathspecs", "ls-files", "-z"], &kind[..], &["--"]].concat();
            known.extend(
                git(&root, &list, some)?.split_terminator('\0').map(|name| root.join(name)),
            );
        }
    }
    known.contains(&own_file).then(|| &known & paths)
}

/// Without a repository, a header such as `../common.cuh` is probably the user's, and yet not listed.
fn warn_of_files_outside(folder: &Path, read: &[PathBuf], sources: &BTreeSet<PathBuf>) {
    for path in read.iter().map(|path| folder.join(path)).filter(|path| path.starts_with(folder)) {
        let Ok(real) = fs::canonicalize(&path) else { continue };
        if !real.starts_with(folder) && !sources.contains(&real) {
            output::warn(&format!(
                "{} is outside the spec's folder and git does not track the spec, so an edit of it will not make the winner \
                 stale; add it to `sources = [...]`",
                real.display()
            ));
            return;
        }
    }
}

/// A command may be given either. The winner's own arrival must not make it stale, nor must a comment.
fn is_spec_or_profile(path: &Path) -> bool {
    let name = path.to_string_lossy();
    name.ends_with(SUFFIX) || name.ends_with(".toml") && load_profile(&name).is_ok()
}

/// A header that we generated holds the winner, so it changes with each.
pub fn starts_with_banner(path: &Path) -> bool {
    let mut start = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(BANNER_BYTES).read_to_end(&mut start));
    is_generated(&String::from_utf8_lossy(&start))
}

/// The way from `folder` to `path`, which are both real, if it can be written on a line.
fn listed_name(path: &Path, folder: &Path) -> Option<String> {
    let way = relative(path, folder);
    let parts = way.iter().map(|part| part.to_str());
    Some(parts.collect::<Option<Vec<_>>>()?.join("/"))
        .filter(|name| !name.contains(char::is_control))
}
