//! Loaded code, its kernels, and launching them.

use super::{Address, Context, Handle, Result, call};
use serde::{Deserialize, Serialize};
use std::ffi::{CStr, c_char, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};

/// The answer for a parameter past the last.
const ERROR_INVALID_VALUE: i32 = 1;

pub struct Module<'c> {
    context: &'c Context,
    handle: Handle,
}

#[derive(Clone, Copy)]
pub struct Function<'m> {
    module: &'m Module<'m>,
    handle: Handle,
}

/// `CUfunction_attribute`.
#[derive(Clone, Copy)]
pub enum FunctionAttribute {
    MaxThreadsPerBlock = 0,
    StaticSharedBytes = 1,
    LocalBytes = 3,
    Registers = 4,
    MaxDynamicSharedBytes = 8,
    PreferredCarveoutPercent = 9,
    NonPortableClusterSizeAllowed = 14,
}

/// The shape of a launch.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[repr(C)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
}

/// `CUlaunchConfig`.
#[repr(C)]
struct LaunchConfig {
    geometry: Geometry,
    stream: Handle,
    attributes: *const ClusterAttribute,
    attribute_count: u32,
}

/// `CUlaunchAttribute` with the dimensions of a cluster.
#[repr(C, align(8))]
struct ClusterAttribute {
    id: [u32; 2],
    dimensions: [u32; 3],
    rest_of_union: [u32; 13],
}

impl Geometry {
    pub fn flat(blocks: u32, threads: u32) -> Self {
        Self { grid: [blocks, 1, 1], block: [threads, 1, 1], dynamic_shared_bytes: 0 }
    }
}

impl Context {
    pub fn load_ptx(&self, ptx: &CStr) -> Result<Module<'_>> {
        // SAFETY: it is text, and ends in a NUL.
        unsafe { self.load_code(ptx.to_bytes_with_nul()) }
    }

    /// # Safety
    /// `code` must be a whole cubin, or PTX with its NUL, since the driver is not told its size.
    pub unsafe fn load_code(&self, code: &[u8]) -> Result<Module<'_>> {
        let mut handle = null_mut();
        // SAFETY: the signature is that of cuda.h, and the caller vouches for the code.
        unsafe {
            call!(self.driver, "cuModuleLoadData", &mut handle => *mut Handle, code.as_ptr() => *const u8)
        }?;
        Ok(Module { context: self, handle })
    }
}

impl Module<'_> {
    pub fn function(&self, name: &CStr) -> Result<Function<'_>> {
        let mut handle = null_mut();
        // SAFETY: the signature is that of cuda.h, and `name` ends in a NUL.
        unsafe {
            call!(self.context.driver, "cuModuleGetFunction", &mut handle => *mut Handle, self.handle => Handle, name.as_ptr() => *const c_char)
        }?;
        Ok(Function { module: self, handle })
    }

    /// The address and the bytes of a `__constant__` or `__device__` variable.
    pub fn global(&self, name: &CStr) -> Result<(Address<'_>, u64)> {
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the signature is that of cuda.h, `name` ends in a NUL, and both numbers outlive the call.
        unsafe {
            call!(self.context.driver, "cuModuleGetGlobal_v2", &mut address => *mut u64, &mut bytes => *mut usize,
                self.handle => Handle, name.as_ptr() => *const c_char)
        }?;
        Ok((Address(address, PhantomData), bytes as u64))
    }
}

impl Drop for Module<'_> {
    fn drop(&mut self) {
        // SAFETY: the signature is that of cuda.h, no function of the module is left, and the driver
        // first waits for those that run.
        let _ = unsafe { call!(self.context.driver, "cuModuleUnload", self.handle => Handle) };
    }
}

impl Function<'_> {
    pub fn attribute(self, attribute: FunctionAttribute) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the signature is that of cuda.h, and `value` outlives the call.
        unsafe {
            call!(self.module.context.driver, "cuFuncGetAttribute", &mut value => *mut u32, attribute as i32 => i32, self.handle => Handle)
        }?;
        Ok(value)
    }

    /// This changes one loaded kernel, and no setting of the GPU.
    pub fn set_attribute(self, attribute: FunctionAttribute, value: u32) -> Result<()> {
        // SAFETY: the signature is that of cuda.h.
        unsafe {
            call!(self.module.context.driver, "cuFuncSetAttribute", self.handle => Handle, attribute as i32 => i32, value => u32)
        }
    }

    /// The bytes of each parameter. `None` before CUDA 12.4, which does not say.
    pub fn parameter_sizes(self) -> Option<Vec<usize>> {
        let mut sizes = Vec::new();
        loop {
            let (mut offset, mut size) = (0, 0);
            // SAFETY: the signature is that of cuda.h, and both numbers outlive the call.
            let status = unsafe {
                call!(self.module.context.driver, "cuFuncGetParamInfo", self.handle => Handle, sizes.len() => usize,
                    &mut offset => *mut usize, &mut size => *mut usize)
            };
            match status {
                Ok(()) => sizes.push(size),
                Err(gpu_consts::Error::Call { code: ERROR_INVALID_VALUE, .. }) => {
                    return Some(sizes);
                }
                Err(_) => return None,
            }
        }
    }

    pub fn blocks_per_sm(self, threads: u32, dynamic_shared_bytes: usize) -> Result<u32> {
        let mut blocks = 0;
        // SAFETY: the signature is that of cuda.h, and `blocks` outlives the call.
        unsafe {
            call!(self.module.context.driver, "cuOccupancyMaxActiveBlocksPerMultiprocessor", &mut blocks => *mut u32,
                self.handle => Handle, threads => u32, dynamic_shared_bytes => usize)
        }?;
        Ok(blocks)
    }

    /// Starts the kernel on the default stream.
    ///
    /// # Safety
    /// `arguments` must be laid out as the kernel's parameters are, as a `#[repr(C)]` struct with no
    /// padding at its end is. With them and `geometry`, the kernel must touch only memory that is
    /// allocated on the device.
    pub unsafe fn launch<A: ?Sized>(self, geometry: Geometry, arguments: &A) -> Result<()> {
        const BUFFER_POINTER: usize = 1;
        const BUFFER_SIZE: usize = 2;
        const END: usize = 0;
        let (pointer, size) =
            (std::ptr::from_ref(arguments).cast::<c_void>(), size_of_val(arguments));
        let extra = [BUFFER_POINTER, pointer as usize, BUFFER_SIZE, &raw const size as usize, END];
        let Geometry { grid, block, dynamic_shared_bytes } = geometry;
        // SAFETY: the signature is that of cuda.h, the driver copies the arguments before it returns,
        // and the caller vouches for what the kernel does with them.
        unsafe {
            call!(self.module.context.driver, "cuLaunchKernel", self.handle => Handle,
                grid[0] => u32, grid[1] => u32, grid[2] => u32, block[0] => u32, block[1] => u32, block[2] => u32,
                dynamic_shared_bytes => u32, null_mut() => Handle, null_mut() => Handle, extra.as_ptr() => *const usize)
        }
    }

    /// Starts the kernel on the default stream with `arguments` that the driver lays out. A `cluster`
    /// needs CUDA 11.8.
    ///
    /// # Safety
    /// There must be an argument for each parameter, with at least its bytes. With them and
    /// `geometry`, the kernel must touch only memory that is allocated on the device.
    pub unsafe fn launch_each(
        self,
        geometry: Geometry,
        cluster: Option<[u32; 3]>,
        arguments: &[Vec<u8>],
    ) -> Result<()> {
        const CLUSTER_DIMENSION: u32 = 4;
        // A driver that counts more parameters than there are arguments meets the null.
        let pointers: Vec<*const u8> =
            arguments.iter().map(|bytes| bytes.as_ptr()).chain([null()]).collect();
        let (context, Geometry { grid, block, dynamic_shared_bytes }) =
            (self.module.context, geometry);
        let Some(dimensions) = cluster else {
            // SAFETY: the signature is that of cuda.h, the driver copies the arguments before it
            // returns, and the caller vouches for the rest.
            return unsafe {
                call!(context.driver, "cuLaunchKernel", self.handle => Handle,
                    grid[0] => u32, grid[1] => u32, grid[2] => u32, block[0] => u32, block[1] => u32, block[2] => u32,
                    dynamic_shared_bytes => u32, null_mut() => Handle, pointers.as_ptr() => *const *const u8, null_mut() => Handle)
            };
        };
        let attribute =
            ClusterAttribute { id: [CLUSTER_DIMENSION, 0], dimensions, rest_of_union: [0; 13] };
        let config = LaunchConfig {
            geometry,
            stream: null_mut(),
            attributes: &attribute,
            attribute_count: 1,
        };
        // SAFETY: as above, and both layouts are those of cuda.h.
        unsafe {
            call!(context.driver, "cuLaunchKernelEx", &config => *const LaunchConfig, self.handle => Handle,
                pointers.as_ptr() => *const *const u8, null_mut() => Handle)
        }
    }
}
