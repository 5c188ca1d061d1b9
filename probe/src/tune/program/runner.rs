//! All that needs the GPU: a run of the program under the agent, with the GPU to itself.

use crate::cuda::Context;
use crate::gpu::{Gpu, Turn};
use crate::host::{Call, Host};
use crate::observe::{self, Compared, Comparison, Observer, Poison, Recorded, Run, Timed};
use crate::tune::build::{Delivery, ProgramRun};
use crate::tune::store::Store;
use crate::watch::{Patience, Watch};
use anyhow::{Context as _, Result};
use gpu_consts::__private::Driver;
use gpu_consts::Device;
use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, thread};

const ATTRIBUTE_COMPUTE_MODE: i32 = 20;
/// In any other, the GPU takes one process at a time.
const COMPUTE_MODE_DEFAULT: i32 = 0;
/// The driver clears the memory of a program that has ended, which looks like another process.
const CLEARING_TIME: Duration = Duration::from_millis(200);
const NOT_STARTED: &str = "the observer has not started";

/// Has the runs done where the GPU is.
pub struct Runner<'a> {
    gpu: &'a Gpu,
    /// If the GPU is here.
    session: RefCell<Option<Session>>,
}

/// Stands for the default's results, which stay where the program runs.
#[derive(Serialize, Deserialize, Clone, Copy)]
pub struct Reference(usize);

/// What lasts from run to run on that machine. It takes a turn on the GPU for each, so that another
/// tuning has the GPU while this one builds.
pub struct Session {
    observer: Observer,
    ordinal: usize,
    device: Device,
    expect: Option<String>,
    references: Vec<observe::Reference>,
    /// Ours, to look for other processes. `None` where there can be none, and it would keep the program out.
    context: Option<Context>,
    patience: Patience,
}

#[derive(Serialize, Deserialize)]
pub struct StartSession {
    ordinal: usize,
    expect: Option<String>,
    /// Where results are kept, if not in the temporary folder.
    folder: Option<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub struct TimeRun(Delivery, Duration, Reference);

#[derive(Serialize, Deserialize)]
pub struct RecordRun(Delivery, Duration, Comparison);

#[derive(Serialize, Deserialize)]
pub struct CompareRun(Delivery, Duration, Reference, Poison);

impl<'a> Runner<'a> {
    pub fn new(gpu: &'a Gpu, store: &Store, expect: Option<&str>) -> Result<Self> {
        let runner = Self { gpu, session: RefCell::new(None) };
        let folder = matches!(gpu.host, Host::Here).then(|| store.disk_folder().to_owned());
        runner.call(StartSession {
            ordinal: gpu.ordinal,
            expect: expect.map(str::to_owned),
            folder,
        })?;
        Ok(runner)
    }

    pub fn time(
        &self,
        program: &ProgramRun,
        limit: Duration,
        reference: &Reference,
    ) -> Result<Timed> {
        self.call(TimeRun(program.deliver(self.gpu)?, limit, *reference))
    }

    pub fn record(
        &self,
        program: &ProgramRun,
        limit: Duration,
        comparison: Comparison,
    ) -> Result<(Recorded, Reference)> {
        self.call(RecordRun(program.deliver(self.gpu)?, limit, comparison))
    }

    pub fn compare(
        &self,
        program: &ProgramRun,
        limit: Duration,
        reference: &Reference,
        poison: Poison,
    ) -> Result<Compared> {
        self.call(CompareRun(program.deliver(self.gpu)?, limit, *reference, poison))
    }

    fn call<C: Call<State = Option<Session>>>(&self, call: C) -> Result<C::Reply> {
        self.gpu.host.call(call, &mut self.session.borrow_mut())
    }
}

impl Call for StartSession {
    const NAME: &'static str = "start program";
    type State = Option<Session>;
    type Reply = ();

    fn run(self, session: &mut Option<Session>) -> Result<()> {
        let Self { ordinal, expect, folder } = self;
        *session = None;
        let observer = Observer::new(&folder.unwrap_or_else(env::temp_dir))?;
        let driver = Driver::get()?;
        let mode = driver.attribute(driver.device(ordinal)?, ATTRIBUTE_COMPUTE_MODE)?;
        let is_shared = mode.is_none_or(|mode| mode == COMPUTE_MODE_DEFAULT);
        let _turn = Turn::wait(ordinal);
        *session = Some(Session {
            observer,
            ordinal,
            device: gpu_consts::query(ordinal)?,
            expect,
            references: Vec::new(),
            context: is_shared.then(|| Context::new(ordinal)).transpose()?,
            patience: Patience::new("and tune again, which goes on from here"),
        });
        Ok(())
    }
}

impl Call for TimeRun {
    const NAME: &'static str = "time program";
    type State = Option<Session>;
    type Reply = Timed;

    /// A time counts only if the GPU was quiet before and after it.
    fn run(self, session: &mut Option<Session>) -> Result<Timed> {
        let Self(program, limit, Reference(index)) = self;
        let session = session.as_mut().context(NOT_STARTED)?;
        let _turn = Turn::wait(session.ordinal);
        loop {
            while let Some(disturbance) = session.look()? {
                session.patience.endure(&disturbance)?;
            }
            let run = || session.run(&program, limit);
            let timed = session.observer.time(run, session.references.get(index))?;
            match session.look()? {
                Some(disturbance) => session.patience.endure(&disturbance)?,
                None => {
                    session.patience.renew();
                    return Ok(timed);
                }
            }
        }
    }
}

impl Call for RecordRun {
    const NAME: &'static str = "record program";
    type State = Option<Session>;
    type Reply = (Recorded, Reference);

    fn run(self, session: &mut Option<Session>) -> Result<Self::Reply> {
        let (Self(program, limit, comparison), session) =
            (self, session.as_mut().context(NOT_STARTED)?);
        let _turn = Turn::wait(session.ordinal);
        let (recorded, results) =
            session.observer.record(session.run(&program, limit)?, comparison)?;
        session.references.push(results);
        Ok((recorded, Reference(session.references.len() - 1)))
    }
}

impl Call for CompareRun {
    const NAME: &'static str = "compare program";
    type State = Option<Session>;
    type Reply = Compared;

    fn run(self, session: &mut Option<Session>) -> Result<Compared> {
        let Self(program, limit, Reference(index), poison) = self;
        let session = session.as_ref().context(NOT_STARTED)?;
        let results = session.references.get(index).context("the default has not run")?;
        let _turn = Turn::wait(session.ordinal);
        session.observer.compare(session.run(&program, limit)?, results, poison)
    }
}

impl Session {
    fn run(&self, program: &Delivery, limit: Duration) -> Result<Run<'_>> {
        Ok(Run { command: program.command()?, limit, expect: self.expect.as_deref() })
    }

    /// What another process does, if there is one. The watch's memory is freed for the program.
    fn look(&self) -> Result<Option<String>> {
        let Some(context) = &self.context else { return Ok(None) };
        let watch = Watch::new(context, &self.device)?;
        if watch.look()?.is_none() {
            return Ok(None);
        }
        thread::sleep(CLEARING_TIME);
        watch.look()
    }
}
