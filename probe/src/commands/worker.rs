//! `probe worker`

use crate::gpu::{CountGpus, FindAllocationUnits, Measure, Query};
use crate::host::{self, Call};
use crate::tune;
use crate::tune::command::run::RunCommand;
use crate::tune::cuda::runner::{StartRunner, StopRunner, TimeBatch};
use crate::tune::program::runner::{CompareRun, RecordRun, StartSession, TimeRun};
use anyhow::Result;
use clap::ValueEnum;

#[derive(Clone, Copy, ValueEnum)]
pub enum Role {
    Compile,
    Time,
    Host,
}

pub fn run(role: Role) -> Result<()> {
    match role {
        Role::Compile => tune::cuda::serve_compiler(),
        Role::Time => tune::cuda::serve_gpu(),
        Role::Host => serve_host(),
    }
}

fn serve_host() -> Result<()> {
    let (mut kernels, mut program, mut has_warned) = (None, None, false);
    host::serve(|request| match &*request.name {
        CountGpus::NAME => request.run::<CountGpus>(&mut ()),
        Query::NAME => request.run::<Query>(&mut ()),
        Measure::NAME => request.run::<Measure>(&mut ()),
        FindAllocationUnits::NAME => request.run::<FindAllocationUnits>(&mut ()),
        StartRunner::NAME => request.run::<StartRunner>(&mut kernels),
        TimeBatch::NAME => request.run::<TimeBatch>(&mut kernels),
        StopRunner::NAME => request.run::<StopRunner>(&mut kernels),
        StartSession::NAME => request.run::<StartSession>(&mut program),
        TimeRun::NAME => request.run::<TimeRun>(&mut program),
        RecordRun::NAME => request.run::<RecordRun>(&mut program),
        CompareRun::NAME => request.run::<CompareRun>(&mut program),
        RunCommand::NAME => request.run::<RunCommand>(&mut has_warned),
        _ => request.refuse(),
    })
}
