//! Compiles on all cores, each in a process of its own, so that a crash or a hang costs one
//! configuration.

use super::compiler::Compiler;
use super::protocol::{Order, Output};
use super::worker::Program;
use crate::toolkit::LIBRARY_PATH;
use crate::tune::process::{Silence, Worker};
use anyhow::{Context, Result, anyhow};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{env, thread};

/// Far longer than a kernel takes that anyone would want to tune.
pub const TIME_LIMIT: Duration = Duration::from_secs(900);

/// With the other lines that the worker printed.
pub type Answer = Result<(Output<String>, Vec<String>), Silence>;

pub struct Pool {
    /// Each has a key, which its answer repeats.
    orders: Option<Sender<(String, Order)>>,
    answers: Receiver<(String, Result<Answer>)>,
    threads: Vec<thread::JoinHandle<()>>,
    shared: Arc<Shared>,
}

struct Shared {
    program: Program,
    /// Where relative paths in the options start.
    folder: PathBuf,
    orders: Mutex<Receiver<(String, Order)>>,
    is_stopped: AtomicBool,
}

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from)
}

impl Pool {
    /// A process starts only when there is work for it.
    pub fn new(program: Program, folder: PathBuf) -> Self {
        let ((orders, waiting), (finished, answers)) = (mpsc::channel(), mpsc::channel());
        let shared = Arc::new(Shared {
            program,
            folder,
            orders: Mutex::new(waiting),
            is_stopped: AtomicBool::new(false),
        });
        let start = |_| {
            let (shared, finished) = (Arc::clone(&shared), finished.clone());
            thread::spawn(move || {
                let mut worker = None;
                while let Some((key, order)) = shared.next_order() {
                    let _ = finished.send((key, shared.compile(&mut worker, &order)));
                }
            })
        };
        let threads = (0..cores()).map(start).collect();
        Self { orders: Some(orders), answers, threads, shared }
    }

    /// After [`Pool::stop`], this starts it again.
    pub fn order(&mut self, key: String, order: Order) -> Result<()> {
        if self.orders.is_none() {
            *self = Self::new(self.shared.program.clone(), self.shared.folder.clone());
        }
        self.orders
            .as_ref()
            .and_then(|orders| orders.send((key, order)).ok())
            .context("the compilers have stopped")
    }

    /// What has ended, or ends within `patience`.
    pub fn collect(&self, patience: Duration) -> Vec<(String, Result<Answer>)> {
        self.answers.recv_timeout(patience).into_iter().chain(self.answers.try_iter()).collect()
    }

    /// Kills the processes, and abandons their work.
    pub fn stop(&mut self) {
        self.shared.is_stopped.store(true, Ordering::Relaxed);
        self.orders = None;
        self.threads.drain(..).for_each(|thread| _ = thread.join());
        self.answers.try_iter().for_each(drop);
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Shared {
    fn next_order(&self) -> Option<(String, Order)> {
        let order = self.orders.lock().unwrap_or_else(PoisonError::into_inner).recv().ok();
        order.filter(|_| !self.is_stopped.load(Ordering::Relaxed))
    }

    fn start_worker(&self) -> Result<Worker> {
        let mut command = Worker::command("compile")?;
        // So that a compiler that is killed leaves no files.
        command
            .current_dir(&self.folder)
            .envs(["TMPDIR", "TMP"].map(|name| (name, &self.program.store)));
        if let Compiler::Nvrtc(nvrtc) = &self.program.compiler {
            // NVRTC loads its library of built-ins by name.
            let inherited = env::var_os(LIBRARY_PATH);
            let own = nvrtc.library.parent().map(PathBuf::from);
            let folders = own.into_iter().chain(inherited.iter().flat_map(env::split_paths));
            command.env(LIBRARY_PATH, env::join_paths(folders)?);
        }
        let mut worker = Worker::start(command)?;
        worker.send(&self.program)?;
        Ok(worker)
    }

    fn compile(&self, slot: &mut Option<Worker>, order: &Order) -> Result<Answer> {
        let mut worker = slot.take().map_or_else(|| self.start_worker(), Ok)?;
        worker.send(order)?;
        match worker.receive::<Result<Output<String>, String>>(TIME_LIMIT, &self.is_stopped) {
            Ok((reply, remarks)) => {
                *slot = Some(worker);
                reply.map(|output| Ok((output, remarks))).map_err(|error| anyhow!(error))
            }
            Err(silence) => Ok(Err(silence)),
        }
    }
}
