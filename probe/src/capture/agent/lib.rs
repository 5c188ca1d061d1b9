//! The agent: the library that the driver loads into a program that `probe` watches.
//!
//! It decides nothing and writes no file. It reports over a socket what its task asks for, and reads
//! the GPU's memory when `probe` asks. `build.rs` compiles it with rustc alone, so it has no
//! dependencies. If `probe` has gone, each send fails, and the program goes on as if it were alone.
#![cfg(target_os = "linux")]

#[macro_use]
mod loader;
mod activity;
mod check;
mod cupti;
mod driver;
mod launch;
mod link;
mod protocol;
mod reporter;
mod wire;

use link::Link;
use protocol::{Event, Task};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;

unsafe extern "C" {
    safe fn atexit(handler: extern "C" fn()) -> i32;
}

/// The driver calls this as it starts, in the library that `CUDA_INJECTION64_PATH` names.
#[unsafe(no_mangle)]
extern "C" fn InitializeInjection() -> i32 {
    // Without `probe` there is nobody to tell, and the program must start all the same.
    let _ = start();
    1
}

fn start() -> io::Result<()> {
    let mut link = Link::connect()?;
    link.send(&Event::Hello)?;
    let (cupti_path, task): (Vec<u8>, Task) = (link.receive()?, link.receive()?);
    link::keep_for_reports(link);
    match task {
        Task::List | Task::Save => reporter::start(Link::connect()?),
        Task::Check { checks } => check::start(checks),
        Task::Time { .. } => {}
    }
    if let Err(reason) = cupti::subscribe(OsStr::from_bytes(&cupti_path).as_ref(), task) {
        link::report(&Event::CannotWatch { reason });
        return Ok(());
    }
    match activity::start(task) {
        Ok(()) => {}
        Err(reason) if matches!(task, Task::Time { .. }) => {
            link::report(&Event::CannotWatch { reason })
        }
        Err(reason) => link::report(&Event::Untimed { reason }),
    }
    atexit(finish);
    Ok(())
}

extern "C" fn finish() {
    if link::is_forked() {
        return;
    }
    cupti::unwatched(|| {
        activity::finish();
        check::finish();
    });
    link::report(&Event::Ended);
}
