//! What the agent asks the driver about kernels and memory. Each signature is that of cuda.h.

use crate::launch::Call;
use crate::loader::{self, text};
use crate::protocol::{Allocation, Home, Span, Stopped};
use std::ffi::{CString, c_char, c_void};
use std::ops::Range;
use std::ptr::null_mut;

pub type Handle = *mut c_void;
pub type Result<T> = std::result::Result<T, String>;

const ERROR_NOT_FOUND: i32 = 500;
const DEVICE_INTEGRATED: i32 = 18;
const COMPUTE_CAPABILITY_MAJOR: i32 = 75;
const COMPUTE_CAPABILITY_MINOR: i32 = 76;
const FUNCTION_CARVE_OUT: i32 = 9;
const NO_CARVE_OUT: i32 = -1;
const STREAM_ACCESS_POLICY: i32 = 1;
const POINTER_MEMORY_TYPE: i32 = 2;
const POINTER_IS_MANAGED: i32 = 8;
const POINTER_DEVICE_ORDINAL: i32 = 9;
const POINTER_RANGE_START: i32 = 11;
const POINTER_RANGE_SIZE: i32 = 12;
pub const MEMORY_TYPE_HOST: u32 = 1;

/// What the driver knows of an address.
pub struct Pointer {
    pub is_pinned: bool,
    pub is_managed: bool,
    device: i32,
    reserved: Range<u64>,
}

/// A kernel in the current context.
pub struct Kernel {
    device: i32,
    function: Handle,
}

pub fn wait() -> Result<()> {
    // SAFETY: it has no arguments.
    unsafe { cuda!(c"cuCtxSynchronize") }
}

fn device() -> Result<i32> {
    let mut device = 0;
    // SAFETY: the output outlives the call.
    unsafe { cuda!(c"cuCtxGetDevice", &mut device => *mut i32) }.map(|()| device)
}

/// Of the current context's GPU.
pub fn device_attribute(number: i32) -> Result<u32> {
    let (device, mut value) = (device()?, 0);
    // SAFETY: the output outlives the call.
    unsafe {
        cuda!(c"cuDeviceGetAttribute", &mut value => *mut u32, number => i32, device => i32)
    }?;
    Ok(value)
}

pub fn read(span: Span) -> Result<Vec<u8>> {
    let mut bytes = vec![0; span.bytes as usize];
    // SAFETY: the driver checks the source, and the destination has that length.
    unsafe {
        cuda!(c"cuMemcpyDtoH_v2", bytes.as_mut_ptr() => *mut u8, span.address => u64, bytes.len() => usize)
    }?;
    Ok(bytes)
}

fn mapping(address: u64) -> Option<Span> {
    let mut span = Span { address: 0, bytes: 0 };
    // SAFETY: the outputs outlive the call.
    let outcome = unsafe {
        cuda!(c"cuMemGetAddressRange_v2", &mut span.address => *mut u64, &mut span.bytes => *mut u64, address => u64)
    };
    (outcome.is_ok() && span.bytes > 0).then_some(span)
}

impl Pointer {
    pub fn at(address: u64) -> Option<Self> {
        let attributes = [
            POINTER_MEMORY_TYPE,
            POINTER_IS_MANAGED,
            POINTER_DEVICE_ORDINAL,
            POINTER_RANGE_START,
            POINTER_RANGE_SIZE,
        ];
        // The smaller attributes fill the low bytes.
        let mut values = attributes.map(|_| 0u64);
        let outputs = values.each_mut().map(std::ptr::from_mut);
        // SAFETY: there is an output of enough bytes for each attribute.
        let outcome = unsafe {
            cuda!(c"cuPointerGetAttributes", outputs.len() as u32 => u32,
                attributes.as_ptr() => *const i32, outputs.as_ptr() => *const *mut u64, address => u64)
        };
        let [memory_type, is_managed, device, start, bytes] = values;
        (outcome.is_ok() && memory_type != 0).then(|| Self {
            is_pinned: memory_type == u64::from(MEMORY_TYPE_HOST) && is_managed == 0,
            is_managed: is_managed != 0,
            device: device as i32,
            reserved: start..start.saturating_add(bytes),
        })
    }
}

impl Kernel {
    pub fn of(call: &Call) -> Result<Self> {
        let mut kernel = Self { device: device()?, function: call.function };
        // The runtime launches a `CUkernel`, which the calls for a `CUfunction` refuse.
        if kernel.parameter(0).is_none() {
            let mut resolved = null_mut();
            // SAFETY: the driver checks the handle, and the output outlives the call.
            let outcome = unsafe {
                cuda!(c"cuKernelGetFunction", &mut resolved => *mut Handle, call.function => Handle)
            };
            kernel.function = outcome.map_or(call.function, |()| resolved);
        }
        Ok(kernel)
    }

    /// # Safety
    /// The launch of `call` must not have returned.
    pub unsafe fn describe(&self, call: &Call, textures: Vec<u64>) -> Result<Stopped> {
        wait()?;
        let mut name = [0 as c_char; 256];
        // SAFETY: the driver writes at most the given length, which leaves the last NUL.
        let gpu_name = unsafe {
            cuda!(c"cuDeviceGetName", name.as_mut_ptr() => *mut c_char, 255 => i32, self.device => i32)?;
            text(name.as_ptr())
        };
        let architecture = 10 * device_attribute(COMPUTE_CAPABILITY_MAJOR)?
            + device_attribute(COMPUTE_CAPABILITY_MINOR)?;
        Ok(Stopped {
            gpu_name,
            architecture: architecture.into(),
            // SAFETY: the caller vouches for it.
            arguments: unsafe { self.arguments(call) }?,
            textures,
            has_carve_out: call.has_carve_out || self.has_carve_out(),
            has_access_policy: call.has_access_policy || has_access_policy(call.stream),
        })
    }

    /// It needs a driver for CUDA 12.4.
    ///
    /// # Safety
    /// The arguments of `call` must still be there.
    pub unsafe fn arguments(&self, call: &Call) -> Result<Vec<Vec<u8>>> {
        loader::driver()?.symbol(c"cuFuncGetParamInfo")?;
        let mut arguments = Vec::new();
        while let Some((offset, bytes)) = self.parameter(arguments.len()) {
            // SAFETY: the launch reads the same bytes.
            arguments.push(unsafe {
                let start = call.argument(arguments.len(), offset);
                std::slice::from_raw_parts(start.ok_or("the launch lacks an argument")?, bytes)
                    .into()
            });
        }
        Ok(arguments)
    }

    /// A driver before CUDA 12.4 cannot be asked to.
    pub fn load(&self) {
        // SAFETY: the driver checks the handle.
        let _ = unsafe { cuda!(c"cuFuncLoad", self.function => Handle) };
    }

    /// Its offset and its bytes.
    fn parameter(&self, index: usize) -> Option<(usize, usize)> {
        let (mut offset, mut bytes) = (0, 0);
        // SAFETY: the driver checks the handle, and the outputs outlive the call.
        let outcome = unsafe {
            cuda!(c"cuFuncGetParamInfo", self.function => Handle, index => usize,
                &mut offset => *mut usize, &mut bytes => *mut usize)
        };
        outcome.ok().map(|()| (offset, bytes))
    }

    fn has_carve_out(&self) -> bool {
        let mut percent = NO_CARVE_OUT;
        // SAFETY: the driver checks the handle, and the output outlives the call.
        let _ = unsafe {
            cuda!(c"cuFuncGetAttribute", &mut percent => *mut i32, FUNCTION_CARVE_OUT => i32, self.function => Handle)
        };
        percent != NO_CARVE_OUT
    }

    pub fn variable(&self, symbol: String) -> Result<Span> {
        let symbol = CString::new(symbol).map_err(|error| error.to_string())?;
        let (mut module, mut span) = (null_mut(), Span { address: 0, bytes: 0 });
        // SAFETY: the driver checks the handles, and the name and the outputs outlive the calls.
        let status = unsafe {
            cuda!(c"cuFuncGetModule", &mut module => *mut Handle, self.function => Handle)?;
            status!(loader::driver()?, c"cuModuleGetGlobal_v2", &mut span.address => *mut u64,
                &mut span.bytes => *mut u64, module => Handle, symbol.as_ptr() => *const c_char)?
        };
        match status {
            0 => Ok(span),
            ERROR_NOT_FOUND => Ok(Span { address: 0, bytes: 0 }),
            _ => Err(format!("cuModuleGetGlobal gave error {status} for {symbol:?}")),
        }
    }

    pub fn locate(&self, address: u64) -> Option<Allocation> {
        let Pointer { is_pinned, is_managed, device, reserved } = Pointer::at(address)?;
        let foreign = |home| Some(Allocation { span: Span { address, bytes: 1 }, home });
        if is_pinned {
            // On a Jetson it is the GPU's own memory, and as fast as any.
            if device_attribute(DEVICE_INTEGRATED) != Ok(1) || !reserved.contains(&address) {
                return foreign(Home::Host);
            }
            let span = Span { address: reserved.start, bytes: reserved.end - reserved.start };
            return Some(Allocation { span, home: Home::ThisGpu });
        }
        if device != self.device && !is_managed {
            return foreign(Home::OtherGpu);
        }
        // An allocator that maps memory itself spreads one buffer over adjacent mappings.
        let neighbour = |address| reserved.contains(&address).then(|| mapping(address))?;
        let mut span = mapping(address)?;
        while let Some(next) = neighbour(span.address + span.bytes) {
            span.bytes += next.bytes;
        }
        while let Some(previous) = neighbour(span.address - 1) {
            span = Span { address: previous.address, bytes: previous.bytes + span.bytes };
        }
        Some(Allocation { span, home: Home::ThisGpu })
    }
}

fn has_access_policy(stream: Handle) -> bool {
    let mut value = [0u64; 8];
    // SAFETY: the driver checks the handle, and the output is as large as `CUstreamAttrValue`.
    let _ = unsafe {
        cuda!(c"cuStreamGetAttribute", stream => Handle, STREAM_ACCESS_POLICY => i32, &mut value => *mut [u64; 8])
    };
    let [_, window_bytes, ..] = value;
    window_bytes > 0
}
