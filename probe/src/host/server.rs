//! The other end of `--via`. It lasts as long as its input, and leaves nothing behind.

use super::Call;
use super::wire::{self, Answer, HEARTBEAT, LONGEST_SILENCE, Order, VERSION};
use crate::interrupt;
use crate::scratch::Scratch;
use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use std::fs::{self, File};
use std::io::{self, BufRead, IsTerminal, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread;

/// This many orders may wait for the disk.
const WAITING_ORDERS: usize = 64;
const UNKNOWN_CALL: &str = "probe has another version here; install the same on both machines";

/// A call whose type is not known yet.
pub struct Request {
    pub name: String,
    body: Value,
}

/// Writes the files that are sent.
struct Files {
    folder: PathBuf,
    /// The one that pieces go to.
    open: Option<File>,
}

impl Request {
    pub fn run<C: Call>(self, state: &mut C::State) -> Result<Value> {
        let call: C = serde_json::from_value(self.body).ok().context(UNKNOWN_CALL)?;
        Ok(serde_json::to_value(call.run(state)?)?)
    }

    pub fn refuse(self) -> Result<Value> {
        bail!(UNKNOWN_CALL)
    }
}

/// `dispatch` runs each request.
pub fn serve(mut dispatch: impl FnMut(Request) -> Result<Value>) -> Result<()> {
    say(&Answer::Version(VERSION.to_owned()))?;
    let scratch = match prepare() {
        Ok(scratch) => scratch,
        Err(error) => return say(&Answer::Error(format!("{error:#}"))),
    };
    say(&Answer::Ready(scratch.path().to_owned()))?;
    thread::spawn(|| {
        while say(&Answer::Alive).is_ok() {
            thread::sleep(HEARTBEAT);
        }
    });
    let (sender, requests) = mpsc::channel();
    let files = Files { folder: scratch.path().to_owned(), open: None };
    thread::spawn(move || {
        take_orders(&read_orders(), files, &sender);
        // A call may be under way, and nobody waits for it any more.
        interrupt::exit();
    });
    for request in requests {
        let reply = request.and_then(&mut dispatch);
        say(&reply.map_or_else(|error| Answer::Error(format!("{error:#}")), Answer::Reply))?;
    }
    Ok(())
}

fn prepare() -> Result<Scratch> {
    ensure!(
        !io::stdin().is_terminal(),
        "probe got a terminal, which garbles what is sent; leave `-t` or `--pty` out of --via"
    );
    Scratch::new()
}

fn say(answer: &Answer) -> Result<()> {
    Ok(wire::write(&mut io::stdout().lock(), answer)?)
}

fn read_orders() -> Receiver<serde_json::Result<Order>> {
    let (sender, orders) = mpsc::sync_channel(WAITING_ORDERS);
    thread::spawn(move || {
        let lines = io::stdin().lock().split(b'\n').map_while(Result::ok);
        let _ =
            lines.filter_map(|line| wire::parse(&line)).try_for_each(|order| sender.send(order));
    });
    orders
}

/// Until the input ends or falls silent. An order that fails has no answer, so the next call fails for it.
fn take_orders(
    orders: &Receiver<serde_json::Result<Order>>,
    mut files: Files,
    requests: &Sender<Result<Request>>,
) {
    let mut so_far = Ok(());
    while let Ok(order) = orders.recv_timeout(LONGEST_SILENCE) {
        match order {
            Ok(Order::Call { name, body }) => {
                // A program cannot start while its file is open for writing.
                files.open = None;
                let earlier = std::mem::replace(&mut so_far, Ok(()));
                let _ = requests.send(earlier.map(|()| Request { name, body }));
            }
            // Nothing is written once a signal has removed the folder.
            Ok(order) => so_far = so_far.and_then(|()| interrupt::postponed(|| files.take(order))),
            Err(_) => so_far = so_far.and_then(|()| bail!(UNKNOWN_CALL)),
        }
    }
}

impl Files {
    fn take(&mut self, order: Order) -> Result<()> {
        let written = match order {
            Order::Folder { path } => fs::create_dir_all(self.place(&path)?),
            Order::Symlink { path, target } => symlink(&target, &self.place(&path)?),
            Order::File { path, is_executable } => {
                create(&self.place(&path)?, is_executable).map(|file| self.open = Some(file))
            }
            Order::Piece { base64 } => {
                let file = self.open.as_mut().context(UNKNOWN_CALL)?;
                file.write_all(&BASE64_STANDARD.decode(base64)?)
            }
            Order::Remove { path } => {
                let path = self.place(&path)?;
                if path.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) }
            }
            Order::Call { .. } | Order::Alive => Ok(()),
        };
        written.with_context(|| {
            format!(
                "cannot write to {}; make room, or add `env TMPDIR=FOLDER` to --via",
                self.folder.display()
            )
        })
    }

    fn place(&self, path: &Path) -> Result<PathBuf> {
        ensure!(path.components().all(|part| matches!(part, Component::Normal(_))), UNKNOWN_CALL);
        Ok(self.folder.join(path))
    }
}

fn create(path: &Path, is_executable: bool) -> io::Result<File> {
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(
        &mut options,
        if is_executable { 0o700 } else { 0o600 },
    );
    #[cfg(not(unix))]
    let _ = is_executable;
    options.write(true).create(true).truncate(true).open(path)
}

#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
