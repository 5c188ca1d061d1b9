//! What the two ends of `--via` tell each other. Each message is a line of text, since `srun` passes
//! on whole lines, and has a mark, since a login can print anything.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

/// Both ends must be of one release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Each end says this often that it is alive, and gives up on the other after this silence. A cable
/// that is pulled closes no pipe.
pub const HEARTBEAT: Duration = Duration::from_secs(2);
pub const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const MARK: &[u8] = b"\x01probe ";

/// To the machine that has the GPU. Only a call has an answer, so the others cost no round trip.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Call {
        name: String,
        body: Value,
    },
    /// Paths start at the folder of [`Answer::Ready`].
    Folder {
        path: PathBuf,
    },
    Symlink {
        path: PathBuf,
        target: PathBuf,
    },
    /// The pieces that follow are its contents.
    File {
        path: PathBuf,
        is_executable: bool,
    },
    Piece {
        base64: String,
    },
    Remove {
        path: PathBuf,
    },
    Alive,
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    /// The first message. Every release must keep it as it is.
    Version(String),
    /// With the folder that gets the files.
    Ready(PathBuf),
    Reply(Value),
    Error(String),
    Alive,
}

pub fn write(pipe: &mut impl Write, message: &impl Serialize) -> io::Result<()> {
    // A prompt may have left its line open.
    pipe.write_all(&[&b"\n"[..], MARK, &serde_json::to_vec(message)?, b"\n"].concat())?;
    pipe.flush()
}

/// `None` for a line of another program. `srun --label` puts the task's number before each.
pub fn parse<T: DeserializeOwned>(line: &[u8]) -> Option<serde_json::Result<T>> {
    let start = line.windows(MARK.len()).position(|window| window == MARK)?;
    Some(serde_json::from_slice(&line[start + MARK.len()..]))
}
