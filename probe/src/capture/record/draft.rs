//! A file that has no name until it is whole, so that not even a kill leaves the program's memory behind.

use crate::interrupt;
use rustix::fs::{AtFlags, CWD};
use std::fs::{File, Permissions};
use std::io::{self, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use tempfile::NamedTempFile;

const OWNER_ALONE: u32 = 0o600;

pub struct Draft(pub File);

impl Draft {
    pub fn new_in(folder: &Path) -> io::Result<Self> {
        let file = tempfile::tempfile_in(folder)?;
        // Some file systems have no modes.
        let _ = file.set_permissions(Permissions::from_mode(OWNER_ALONE));
        Ok(Self(file))
    }

    /// Takes the place of `path` in one step.
    pub fn keep(mut self, path: &Path) -> io::Result<()> {
        self.0.sync_all()?;
        let folder = path.parent().unwrap_or(path);
        let own_path = format!("/proc/self/fd/{}", self.0.as_raw_fd());
        let link = |name: &Path| {
            Ok(rustix::fs::linkat(CWD, &own_path, CWD, name, AtFlags::SYMLINK_FOLLOW)?)
        };
        interrupt::postponed(|| {
            if let Ok(named) = tempfile::Builder::new().make_in(folder, link) {
                return Ok(named.persist(path)?);
            }
            // NFS and some others cannot give a file its first name.
            let mut named = NamedTempFile::new_in(folder)?;
            self.0.rewind()?;
            io::copy(&mut self.0, named.as_file_mut())?;
            named.as_file().sync_all()?;
            Ok(named.persist(path).map(drop)?)
        })
    }
}
