//! The parameters of a launch, decoded. The layouts are those of cuda.h and generated_cuda_meta.h.

use crate::cupti::ApiCall;
use crate::driver::Handle;
use crate::protocol::Launch;
use std::ptr::null;
use std::slice;

const PLAIN: &str = "cuLaunchKernel";
const COOPERATIVE: &str = "cuLaunchCooperativeKernel";
const WITH_ATTRIBUTES: &str = "cuLaunchKernelEx";
const ATTRIBUTE_ACCESS_POLICY: u32 = 1;
const ATTRIBUTE_COOPERATIVE: u32 = 2;
const ATTRIBUTE_CLUSTER: u32 = 4;
const ATTRIBUTE_CARVE_OUT: u32 = 14;
/// The keys of a launch's `extra`.
const PARAM_END: usize = 0;
const PARAM_BUFFER_POINTER: usize = 1;

/// A kernel and its arguments, as the program has given them to a launch.
pub struct Call {
    pub function: Handle,
    pub parameters: *const *const u8,
    pub extra: *const [usize; 2],
    pub stream: Handle,
    /// Among the launch's own attributes.
    pub has_carve_out: bool,
    pub has_access_policy: bool,
}

#[repr(C)]
struct Shape {
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    stream: Handle,
}

/// A cooperative launch's parameters end before `extra`.
#[repr(C)]
struct LaunchParameters {
    function: Handle,
    shape: Shape,
    parameters: *const *const u8,
    extra: *const [usize; 2],
}

#[repr(C)]
struct LaunchExParameters {
    config: *const Config,
    function: Handle,
    parameters: *const *const u8,
    extra: *const [usize; 2],
}

#[repr(C)]
struct Config {
    shape: Shape,
    attributes: *const Attribute,
    attribute_count: u32,
}

#[repr(C)]
struct Attribute {
    id: u32,
    padding: u32,
    value: [u32; 3],
    rest: [u32; 13],
}

pub fn is_launch(name: &str) -> bool {
    [PLAIN, COOPERATIVE, WITH_ATTRIBUTES].contains(&name)
}

/// `None` for any other call.
pub fn decode(api: &ApiCall) -> Option<(Launch, Call)> {
    // SAFETY: the name tells the parameters, and only fields that they have are read.
    let (shape, attributes, function, parameters, extra) = unsafe {
        match api.name {
            WITH_ATTRIBUTES => {
                let LaunchExParameters { config, function, parameters, extra } = api.parameter(0);
                let config = config.as_ref()?;
                let attributes = match config.attributes.is_null() {
                    true => &[],
                    false => {
                        slice::from_raw_parts(config.attributes, config.attribute_count as usize)
                    }
                };
                (&config.shape, attributes, function, parameters, extra)
            }
            PLAIN | COOPERATIVE => {
                let all = api.parameters().cast::<LaunchParameters>();
                let extra = if api.name == PLAIN { (*all).extra } else { null() };
                (&(*all).shape, &[][..], (*all).function, (*all).parameters, extra)
            }
            _ => return None,
        }
    };
    let attribute = |id| attributes.iter().find(|known| known.id == id);
    let value = |id| attribute(id).map_or([0; 3], |known| known.value);
    let launch = Launch {
        symbol: api.symbol().unwrap_or_default(),
        grid: shape.grid.map(u64::from),
        block: shape.block.map(u64::from),
        cluster: value(ATTRIBUTE_CLUSTER).map(u64::from),
        shared_bytes: shape.shared_bytes.into(),
        is_cooperative: api.name == COOPERATIVE || value(ATTRIBUTE_COOPERATIVE)[0] != 0,
        is_in_graph: false,
    };
    let call = Call {
        function,
        parameters,
        extra,
        stream: api.stream(shape.stream),
        has_carve_out: attribute(ATTRIBUTE_CARVE_OUT).is_some(),
        has_access_policy: attribute(ATTRIBUTE_ACCESS_POLICY).is_some(),
    };
    Some((launch, call))
}

impl Call {
    /// A launch has a pointer to each argument, or one buffer with all of them among its `extra`.
    ///
    /// # Safety
    /// The launch must not have returned, and its kernel must have this parameter.
    pub unsafe fn argument(&self, index: usize, offset: usize) -> Option<*const u8> {
        // SAFETY: these are the layouts that cuLaunchKernel documents. After the last key of
        // `extra` there is no value, so a key is read by itself.
        unsafe {
            if !self.parameters.is_null() {
                return Some(*self.parameters.add(index)).filter(|start| !start.is_null());
            }
            let mut pair = self.extra;
            while !pair.is_null() && (*pair)[0] != PARAM_END {
                if (*pair)[0] == PARAM_BUFFER_POINTER {
                    return Some(((*pair)[1] + offset) as *const u8);
                }
                pair = pair.add(1);
            }
            None
        }
    }
}
