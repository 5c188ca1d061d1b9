//! The process that has the GPU, as `probe tune` sees it. A fault or a hang ends it, and the next
//! request gets a new one.

use super::protocol::{Reply, Request, Setup};
use crate::tune::outcome::{Failure, FailureKind};
use crate::tune::process::{Silence, Worker};
use anyhow::{Result, bail};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

pub struct GpuWorker {
    setup: Setup,
    process: Option<Worker>,
}

impl GpuWorker {
    pub fn start(setup: Setup) -> Result<Self> {
        let mut worker = Self { setup, process: None };
        worker.process()?;
        Ok(worker)
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    /// A process that dies, or gives no reply within the limit, has [`Reply::Failed`].
    pub fn ask(&mut self, request: &Request, limit_seconds: f64) -> Result<Reply> {
        let process = self.process()?;
        process.send(request)?;
        let limit = Duration::from_secs_f64(limit_seconds);
        let reply = match process.receive(limit, &AtomicBool::new(false)) {
            Ok((Reply::Broken(error), _)) => bail!(error),
            Ok((reply, _)) => reply,
            Err(Silence::TimedOut) => Reply::Failed(Failure::timeout(limit_seconds)),
            Err(Silence::Died(words, was_killed)) => {
                let failure =
                    FailureKind::Fault.with(format!("the process that ran it ended: {words}"));
                Reply::Failed(failure.passing_if(was_killed))
            }
        };
        // After a fault a context is of no more use, and only a new process gets rid of a hang.
        if let Reply::Failed(Failure { kind: FailureKind::Fault | FailureKind::Timeout, .. }) =
            reply
        {
            self.stop();
        }
        Ok(reply)
    }

    fn process(&mut self) -> Result<&mut Worker> {
        let process = match self.process.take() {
            Some(process) => process,
            None => {
                let mut process = Worker::start(Worker::command("time")?)?;
                process.send(&self.setup)?;
                process
            }
        };
        Ok(self.process.insert(process))
    }
}
