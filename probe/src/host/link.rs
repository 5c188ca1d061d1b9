//! This end of `--via`: the process that the user's words start, and the pipes to it.

use super::Call;
use super::wire::{self, Answer, HEARTBEAT, LONGEST_SILENCE, Order, VERSION};
use crate::output;
use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use walkdir::WalkDir;

/// What follows the user's words. None needs quoting, as ssh passes them through a shell.
const SERVER_WORDS: [&str; 3] = ["probe", "worker", "host"];
/// A file is sent in pieces of this size, and this many orders may wait for the pipe.
const PIECE_BYTES: u64 = 48 << 10;
const WAITING_ORDERS: usize = 256;
/// After this long without an answer, as in a queue, the user is told what is waited for.
const QUIET_START: Duration = Duration::from_secs(5);
/// The other end gets this long to remove its files and end.
const CLOSING_TIME: Duration = Duration::from_secs(10);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// Of the process's error output, this much of the end is kept to find the cause of its end.
const KEPT_ERROR_BYTES: usize = 4096;

pub struct Link {
    /// As the user wrote it.
    pub via: String,
    child: Arc<Mutex<Child>>,
    /// `None` once it is closed.
    orders: Option<SyncSender<Order>>,
    answers: Receiver<Answer>,
    errors: Option<JoinHandle<String>>,
    /// The other end's folder for files.
    folder: PathBuf,
    sent: BTreeSet<PathBuf>,
}

impl Link {
    /// This waits as long as a queue or a password takes.
    pub fn open(via: &str, words: &[String]) -> Result<Self> {
        // It stays in our process group, or it could not ask for a password. It ends when its input does.
        let mut command = Command::new(&words[0]);
        command.args(&words[1..]).args(SERVER_WORDS);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().with_context(|| {
            format!(
                "cannot run `{}` of --via; it must be a program, as there is no shell",
                words[0]
            )
        })?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((input, output), errors) = pipes.context("--via has no pipes")?;
        let child = Arc::new(Mutex::new(child));
        let mut link = Self {
            via: via.to_owned(),
            orders: None,
            answers: read_answers(output, Arc::clone(&child)),
            child,
            errors: Some(thread::spawn(move || pass_on_errors(errors))),
            folder: PathBuf::new(),
            sent: BTreeSet::new(),
        };
        link.greet(input).map(|()| link)
    }

    pub fn call<C: Call>(&mut self, call: &C) -> Result<C::Reply> {
        self.order(Order::Call { name: C::NAME.to_owned(), body: serde_json::to_value(call)? })?;
        match self.answers.recv() {
            Ok(Answer::Reply(body)) => {
                serde_json::from_value(body).map_err(|_| self.another_build())
            }
            Ok(Answer::Error(error)) => bail!("through `{}`: {error}", self.via),
            Ok(_) => Err(self.another_build()),
            Err(_) => Err(self.lost()),
        }
    }

    pub fn place_of(&self, folder: &Path) -> PathBuf {
        self.folder.join(name_of(folder))
    }

    pub fn send(&mut self, path: &Path) -> Result<PathBuf> {
        let place = relative_place(path);
        if self.sent.insert(path.to_owned()) {
            for entry in WalkDir::new(path) {
                let entry = entry?;
                let inner = entry.path().strip_prefix(path)?.components();
                let own_place: PathBuf = place.components().chain(inner).collect();
                self.send_entry(&entry, own_place)?;
            }
        }
        Ok(self.folder.join(place))
    }

    pub fn forget(&mut self, path: &Path) -> Result<()> {
        if self.sent.remove(path) {
            self.order(Order::Remove { path: relative_place(path) })?;
        }
        Ok(())
    }

    fn send_entry(&mut self, entry: &walkdir::DirEntry, path: PathBuf) -> Result<()> {
        let cannot_read = || format!("cannot read {}", entry.path().display());
        if entry.path_is_symlink() && entry.depth() > 0 {
            let target = fs::read_link(entry.path()).with_context(cannot_read)?;
            return self.order(Order::Symlink { path, target });
        }
        let metadata = fs::metadata(entry.path()).with_context(cannot_read)?;
        if metadata.is_dir() {
            return self.order(Order::Folder { path });
        }
        // Reading a pipe or a socket would wait for ever.
        if !metadata.is_file() {
            return Ok(());
        }
        let mut file = File::open(entry.path()).with_context(cannot_read)?;
        self.order(Order::File { path, is_executable: is_executable(&metadata) })?;
        loop {
            let mut piece = Vec::new();
            if (&mut file).take(PIECE_BYTES).read_to_end(&mut piece).with_context(cannot_read)? == 0
            {
                return Ok(());
            }
            self.order(Order::Piece { base64: BASE64_STANDARD.encode(piece) })?;
        }
    }

    /// Nothing is written before the other end has spoken, so that no prompt takes it for a password.
    fn greet(&mut self, input: ChildStdin) -> Result<()> {
        let first = self.answers.recv_timeout(QUIET_START).or_else(|error| {
            if error == RecvTimeoutError::Timeout {
                output::note(&format!("waiting for `{}`", self.via));
            }
            self.answers.recv()
        });
        let Ok(Answer::Version(version)) = first else {
            drop(input);
            return Err(self.never_started());
        };
        self.orders = Some(write_orders(input));
        ensure!(
            version == VERSION,
            "`{}` reaches probe {version}, and this is {VERSION}; install the same version on both machines",
            self.via
        );
        match self.answers.recv() {
            Ok(Answer::Ready(folder)) => self.folder = folder,
            Ok(Answer::Error(error)) => bail!("through `{}`: {error}", self.via),
            Ok(_) => return Err(self.another_build()),
            Err(_) => return Err(self.lost()),
        }
        Ok(())
    }

    fn order(&mut self, order: Order) -> Result<()> {
        let is_sent = self.orders.as_ref().is_some_and(|orders| orders.send(order).is_ok());
        if is_sent { Ok(()) } else { Err(self.lost()) }
    }

    fn never_started(&mut self) -> Error {
        let (status, errors) = self.close();
        let mentions = |signs: &[&str]| {
            let mut about_probe = errors.lines().filter(|line| {
                line.contains("probe") || line.contains("'host'") || line.contains("'worker'")
            });
            about_probe.any(|line| signs.iter().any(|sign| line.to_lowercase().contains(sign)))
        };
        let via = &self.via;
        if mentions(&["not found", "no such file"]) {
            anyhow!(
                "`{via}` finds no `probe`; install it on that machine, in a folder of the PATH that a command gets \
                 there, or add `env PATH=FOLDER:/usr/bin:/bin` to --via"
            )
        } else if mentions(&["exec format error", "cannot execute"]) {
            anyhow!(
                "the `probe` that `{via}` reaches cannot run there; install one for that machine's processor"
            )
        } else if mentions(&["invalid value", "unrecognized subcommand"]) {
            anyhow!("`{via}` reaches an older version of probe; install {VERSION} on both machines")
        } else {
            anyhow!(
                "`{via}` ended ({status}) before `probe` answered; see that `{via} probe --version` works"
            )
        }
    }

    fn another_build(&self) -> Error {
        anyhow!(
            "`{}` reaches another version of probe; install the same on both machines",
            self.via
        )
    }

    fn lost(&mut self) -> Error {
        let (status, _) = self.close();
        anyhow!(
            "the link through `{}` was lost ({status}), so nothing was written; run this again, which goes on from here",
            self.via
        )
    }

    /// Gives the process's exit status, and the end of its error output.
    fn close(&mut self) -> (String, String) {
        self.orders = None;
        let start = Instant::now();
        let status = loop {
            let mut child = self.child.lock().unwrap_or_else(PoisonError::into_inner);
            match child.try_wait() {
                Ok(Some(status)) => break status.to_string(),
                Err(error) => break error.to_string(),
                Ok(None) if start.elapsed() > CLOSING_TIME => _ = child.kill(),
                Ok(None) => {}
            }
            thread::sleep(POLL_INTERVAL);
        };
        // A master connection of ssh outlives it, and keeps that pipe open.
        let start = Instant::now();
        while self.errors.as_ref().is_some_and(|reader| !reader.is_finished())
            && start.elapsed() < HEARTBEAT / 4
        {
            thread::sleep(POLL_INTERVAL);
        }
        let errors = self.errors.take().filter(JoinHandle::is_finished);
        (status, errors.and_then(|reader| reader.join().ok()).unwrap_or_default())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.close();
    }
}

/// The pipe closes when the sender is dropped.
fn write_orders(mut input: ChildStdin) -> SyncSender<Order> {
    let (sender, orders) = mpsc::sync_channel(WAITING_ORDERS);
    thread::spawn(move || {
        loop {
            let order = match orders.recv_timeout(HEARTBEAT) {
                Ok(order) => order,
                Err(RecvTimeoutError::Timeout) => Order::Alive,
                Err(RecvTimeoutError::Disconnected) => return,
            };
            if wire::write(&mut input, &order).is_err() {
                return;
            }
        }
    });
    sender
}

/// The channel closes with the pipe. If the other end falls silent, `child` is killed.
fn read_answers(output: impl Read + Send + 'static, child: Arc<Mutex<Child>>) -> Receiver<Answer> {
    let ((heard, messages), (sender, answers)) = (mpsc::channel(), mpsc::channel());
    thread::spawn(move || {
        let lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
        let mut messages =
            lines.filter_map(|line| wire::parse::<Answer>(&line)).map_while(Result::ok);
        let _ = messages.try_for_each(|message| heard.send(message));
    });
    thread::spawn(move || {
        let mut next = messages.recv().map_err(RecvTimeoutError::from);
        while let Ok(message) = next {
            if !matches!(message, Answer::Alive) {
                // Nobody may be listening any more.
                let _ = sender.send(message);
            }
            next = messages.recv_timeout(LONGEST_SILENCE);
        }
        if matches!(next, Err(RecvTimeoutError::Timeout)) {
            let _ = child.lock().unwrap_or_else(PoisonError::into_inner).kill();
        }
    });
    answers
}

/// Shows what the process says as it comes, since a prompt has no line end. Gives the end of it.
fn pass_on_errors(mut errors: impl Read) -> String {
    let (mut kept, mut piece) = (Vec::new(), [0; KEPT_ERROR_BYTES]);
    while let Ok(count @ 1..) = errors.read(&mut piece) {
        let _ = io::stderr().write_all(&piece[..count]);
        kept.extend(&piece[..count]);
        kept.drain(..kept.len().saturating_sub(KEPT_ERROR_BYTES));
    }
    String::from_utf8_lossy(&kept).into_owned()
}

/// From the other end's folder.
fn relative_place(path: &Path) -> PathBuf {
    Path::new(&name_of(path.parent().unwrap_or(path))).join(path.file_name().unwrap_or_default())
}

/// One name for a whole path.
fn name_of(folder: &Path) -> String {
    let mut hasher = DefaultHasher::new();
    folder.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

#[cfg(unix)]
fn is_executable(metadata: &fs::Metadata) -> bool {
    const BY_ANYONE: u32 = 0o111;
    std::os::unix::fs::PermissionsExt::mode(&metadata.permissions()) & BY_ANYONE != 0
}

#[cfg(not(unix))]
fn is_executable(_: &fs::Metadata) -> bool {
    false
}
