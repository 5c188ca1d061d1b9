//! All that needs the GPU: a run of the program under the agent, with the GPU to itself.
//!
//! Only plain data goes in and out, and a [`Reference`] is only handed back.

use crate::cuda::Context;
use crate::observe::{Compared, Comparison, Observer, Poison, Recorded, Reference, Run, Timed};
use crate::output::Lock;
use crate::tune::build::Invocation;
use crate::tune::store::Store;
use crate::tune::target::Target;
use crate::watch::{Patience, Watch};
use anyhow::Result;
use gpu_consts::__private::Driver;
use std::thread;
use std::time::Duration;

const ATTRIBUTE_COMPUTE_MODE: i32 = 20;
/// In any other, the GPU takes one process at a time.
const COMPUTE_MODE_DEFAULT: i32 = 0;
/// The driver clears the memory of a program that has ended, which looks like another process.
const CLEARING_TIME: Duration = Duration::from_millis(200);

pub struct Runner<'a> {
    observer: Observer,
    target: &'a Target,
    store: &'a Store,
    expect: Option<&'a str>,
    /// Ours, to look for other processes. `None` where there can be none, and it would keep the program out.
    context: Option<Context>,
    patience: Patience,
}

impl<'a> Runner<'a> {
    pub fn new(target: &'a Target, store: &'a Store, expect: Option<&'a str>) -> Result<Self> {
        let observer = Observer::new(store.disk_folder())?;
        let driver = Driver::get()?;
        let mode = driver.attribute(driver.device(target.ordinal)?, ATTRIBUTE_COMPUTE_MODE)?;
        let is_shared = mode.is_none_or(|mode| mode == COMPUTE_MODE_DEFAULT);
        let _turn = store.wait_for_gpu(target.ordinal);
        let context = is_shared.then(|| Context::new(target.ordinal)).transpose()?;
        let patience = Patience::new("and tune again, which goes on from here");
        Ok(Self { observer, target, store, expect, context, patience })
    }

    /// A time counts only if the GPU was quiet before and after it.
    pub fn time(&mut self, program: &Invocation, limit: Duration) -> Result<Timed> {
        let _turn = self.turn();
        loop {
            while let Some(disturbance) = self.look()? {
                self.patience.endure(&disturbance)?;
            }
            let timed = self.observer.time(self.run(program, limit))?;
            match self.look()? {
                Some(disturbance) => self.patience.endure(&disturbance)?,
                None => {
                    self.patience.renew();
                    return Ok(timed);
                }
            }
        }
    }

    pub fn record(
        &self,
        program: &Invocation,
        limit: Duration,
        comparison: Comparison,
    ) -> Result<(Recorded, Reference)> {
        let _turn = self.turn();
        self.observer.record(self.run(program, limit), comparison)
    }

    pub fn compare(
        &self,
        program: &Invocation,
        limit: Duration,
        reference: &Reference,
        poison: Poison,
    ) -> Result<Compared> {
        let _turn = self.turn();
        self.observer.compare(self.run(program, limit), reference, poison)
    }

    /// It is held for one run, so that another tuning has the GPU while this one builds.
    fn turn(&self) -> Option<Lock> {
        self.store.wait_for_gpu(self.target.ordinal)
    }

    fn run(&self, program: &Invocation, limit: Duration) -> Run<'a> {
        Run { command: program.command(), limit, expect: self.expect }
    }

    /// What another process does, if there is one. The watch's memory is freed for the program.
    fn look(&self) -> Result<Option<String>> {
        let Some(context) = &self.context else { return Ok(None) };
        let watch = Watch::new(context, &self.target.device)?;
        if watch.look()?.is_none() {
            return Ok(None);
        }
        thread::sleep(CLEARING_TIME);
        watch.look()
    }
}
