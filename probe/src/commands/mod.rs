//! One file for each command: its options, and what it does.

pub mod capture;
pub mod check;
pub mod detect;
pub mod diff;
pub mod emit;
pub mod fit;
pub mod import;
pub mod init;
pub mod list;
pub mod occupancy;
pub mod record;
pub mod report;
pub mod show;
pub mod tile;
pub mod tune;
pub mod verify;
pub mod worker;

/// The exit status of a command that could be done.
pub enum Answer {
    Yes,
    No,
}

impl From<bool> for Answer {
    fn from(is_yes: bool) -> Self {
        if is_yes { Answer::Yes } else { Answer::No }
    }
}
