//! Lets one `probe` at a time work in a folder.

use anyhow::{Context, Result};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

const PAUSE: Duration = Duration::from_millis(10);
const SILENT_PAUSES: u64 = 100;

/// The system releases it when it is dropped or the process ends, however that happens.
pub struct Lock {
    _file: File,
}

impl Lock {
    /// Creates `folder` if need be, and waits until no other process holds it. `what` it stands for
    /// is named if that takes long.
    pub fn of_folder(folder: &Path, what: &str) -> Result<Self> {
        let cannot_write = || format!("cannot write {}", folder.display());
        let mut pauses = 0;
        loop {
            fs::create_dir_all(folder).with_context(cannot_write)?;
            match open_alone(folder) {
                Ok(Some(file)) => return Ok(Self { _file: file }),
                Ok(None) => {}
                // Its holder has just removed it.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error).with_context(cannot_write),
            }
            pauses += 1;
            if pauses == SILENT_PAUSES && is_first_wait_for(what) {
                super::note(&format!("waiting for another probe, which has {what}"));
            }
            std::thread::sleep(PAUSE);
        }
    }

    /// Whether no process holds `folder`.
    pub fn is_free(folder: &Path) -> bool {
        open_alone(folder).is_ok_and(|file| file.is_some())
    }
}

/// A program's tuning takes a turn at the GPU for each run, and one note is enough.
fn is_first_wait_for(what: &str) -> bool {
    static NAMED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    NAMED.lock().is_ok_and(|mut named| named.insert(what.to_owned()))
}

/// `None` while another has it. The folder itself is locked, since a rename replaces a file, and a
/// lock's own file would stay.
#[cfg(unix)]
fn open_alone(folder: &Path) -> io::Result<Option<File>> {
    use rustix::fs::{FlockOperation, flock};
    let file = File::open(folder)?;
    match flock(&file, FlockOperation::NonBlockingLockExclusive) {
        Err(rustix::io::Errno::WOULDBLOCK) => Ok(None),
        outcome => Ok(outcome.map(|()| Some(file))?),
    }
}

#[cfg(windows)]
fn open_alone(folder: &Path) -> io::Result<Option<File>> {
    use std::os::windows::fs::OpenOptionsExt;
    const FILE_FLAG_DELETE_ON_CLOSE: u32 = 0x0400_0000;
    const ERROR_SHARING_VIOLATION: i32 = 32;
    let mut options = File::options();
    options.write(true).create(true).share_mode(0).custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
    match options.open(folder.join(".gpu-consts.lock")) {
        Err(error) if error.raw_os_error() == Some(ERROR_SHARING_VIOLATION) => Ok(None),
        outcome => outcome.map(Some),
    }
}
