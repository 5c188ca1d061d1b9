//! The seam between a launch and where its arguments come from.

use crate::cuda::Geometry;
use crate::tune::cuda::protocol::{Argument, BufferPlan, CaptureFile, Code, Global};
use crate::tune::space::Space;
use crate::tune::strategy::Point;
use crate::tune::workload::Workload;
use anyhow::Result;

/// A configuration on one workload.
#[derive(Clone, Copy)]
pub struct Case<'a> {
    pub space: &'a Space<'a>,
    pub point: &'a Point,
    pub workload: &'a Workload,
}

pub struct Shape {
    pub geometry: Geometry,
    pub cluster: Option<[u32; 3]>,
}

pub trait Source {
    /// The buffers that all configurations share.
    fn shared_buffers(&self, default: Case<'_>) -> Result<Vec<BufferPlan>>;

    fn scratch(&self, case: Case<'_>) -> Result<Vec<BufferPlan>>;

    /// Those of the launch with this `index`.
    fn of_launch(&self, index: usize, case: Case<'_>) -> Result<Vec<Argument>>;

    fn globals(&self, code: &Code, case: Case<'_>) -> Result<Vec<Global>>;

    /// The one that the shared buffers are filled from.
    fn capture(&self, _workload: &Workload) -> Option<CaptureFile> {
        None
    }

    /// Refuses a default that is not the launch which the arguments were made for.
    fn admit(&self, _default: Case<'_>, _shape: &Shape) -> Result<()> {
        Ok(())
    }
}
