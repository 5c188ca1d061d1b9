//! The GPU's own time for a piece of work.

use super::{Context, Handle, Result, call};
use std::ptr::null_mut;

pub struct Stopwatch<'c> {
    start: Event<'c>,
    end: Event<'c>,
}

struct Event<'c> {
    context: &'c Context,
    handle: Handle,
}

impl<'c> Stopwatch<'c> {
    pub fn new(context: &'c Context) -> Result<Self> {
        Ok(Self { start: Event::new(context)?, end: Event::new(context)? })
    }

    /// Waits for what `work` starts on the default stream, and gives its time.
    pub fn seconds(&self, work: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<f64> {
        self.start.record()?;
        work()?;
        self.end.record()?;
        let (context, start, end) = (self.end.context, self.start.handle, self.end.handle);
        let mut milliseconds = 0.0;
        // SAFETY: the signatures are those of cuda.h, and `milliseconds` outlives the call.
        unsafe {
            context.waiting(|| call!(context.driver, "cuEventSynchronize", end => Handle))?;
            call!(context.driver, "cuEventElapsedTime", &mut milliseconds => *mut f32, start => Handle, end => Handle)
        }?;
        Ok(f64::from(milliseconds) / 1e3)
    }
}

impl<'c> Event<'c> {
    fn new(context: &'c Context) -> Result<Self> {
        let mut handle = null_mut();
        // SAFETY: the signature is that of cuda.h, and `handle` outlives the call.
        unsafe { call!(context.driver, "cuEventCreate", &mut handle => *mut Handle, 0 => u32) }?;
        Ok(Self { context, handle })
    }

    fn record(&self) -> Result<()> {
        // SAFETY: the signature is that of cuda.h, and null is the default stream.
        unsafe {
            call!(self.context.driver, "cuEventRecord", self.handle => Handle, null_mut() => Handle)
        }
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        // SAFETY: the signature is that of cuda.h, and nothing uses the event afterwards.
        let _ = unsafe { call!(self.context.driver, "cuEventDestroy_v2", self.handle => Handle) };
    }
}
