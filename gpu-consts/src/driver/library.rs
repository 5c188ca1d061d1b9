//! The driver's library and its few query calls: all of this crate's `unsafe`.
//! See <https://docs.nvidia.com/cuda/cuda-driver-api/group__CUDA__DEVICE.html>.

use super::Error;
use crate::__private::call;
use libloading::Library;
use std::error::Error as _;
use std::format;
use std::prelude::rust_2024::*;
use std::sync::OnceLock;

/// The versioned name comes first, as the bare one may be the toolkit's stub. WSL and Jetson keep
/// the driver in folders that a container's loader may not search.
const LIBRARY_NAMES: &[&str] = if cfg!(windows) {
    &["nvcuda.dll"]
} else {
    &[
        "libcuda.so.1",
        "/usr/lib/wsl/lib/libcuda.so.1",
        "/usr/lib/aarch64-linux-gnu/nvidia/libcuda.so.1",
        "/usr/lib/aarch64-linux-gnu/tegra/libcuda.so.1",
        "libcuda.so",
    ]
};

const ERROR_INVALID_VALUE: i32 = 1;
const ERROR_STUB_LIBRARY: i32 = 34;
const ERROR_NO_DEVICE: i32 = 100;

/// The loaded and initialised driver. It stays loaded until the process ends.
pub struct Driver(Library);

/// Calls the function `name` of a library of NVIDIA's, with each argument as the C type that follows
/// it. `library` has a method like [`Driver::call`], which says what becomes of the status.
#[doc(hidden)]
#[macro_export]
macro_rules! __call {
    ($library:expr, $name:expr $(, $argument:expr => $kind:ty)*) => {
        $library.call($name, |function: unsafe extern "system" fn($($kind),*) -> i32| {
            function($($argument),*)
        })
    };
}

impl Driver {
    /// Loads and initialises the driver once. A failure is tried again on the next call.
    pub fn get() -> Result<&'static Driver, Error> {
        static DRIVER: OnceLock<Driver> = OnceLock::new();
        if let Some(driver) = DRIVER.get() {
            return Ok(driver);
        }
        // SAFETY: loading runs only the initialisers of NVIDIA's driver.
        let open = |name: &&str| unsafe { Library::new(*name) };
        let library = open(&LIBRARY_NAMES[0])
            .or_else(|error| {
                LIBRARY_NAMES[1..].iter().find_map(|name| open(name).ok()).ok_or(error)
            })
            .map_err(|error| Error::NoDriver(error.source().unwrap_or(&error).to_string()))?;
        // A driver whose start failed may still have threads running, so never unload it.
        let driver = std::mem::ManuallyDrop::new(Driver(library));
        // SAFETY: the signature is that of cuda.h, and the flags must be 0.
        unsafe { call!(driver, "cuInit", 0 => u32) }?;
        Ok(DRIVER.get_or_init(|| std::mem::ManuallyDrop::into_inner(driver)))
    }

    /// Gives the function `name` to `invoke`, and turns its `CUresult` into an error.
    ///
    /// # Safety
    /// `F` must be its type, as cuda.h declares it.
    pub unsafe fn call<F: Copy>(
        &self,
        name: &'static str,
        invoke: impl FnOnce(F) -> i32,
    ) -> Result<(), Error> {
        // SAFETY: the caller vouches for `F`, and the library is never unloaded.
        let function = unsafe { self.0.get::<F>(name) }
            .map_err(|_| Error::NoDriver(format!("the library lacks {name}")))?;
        match invoke(*function) {
            0 => Ok(()),
            ERROR_STUB_LIBRARY => Err(Error::Stub),
            ERROR_NO_DEVICE => Err(Error::NoDevice),
            code => Err(Error::Call { function: name, code }),
        }
    }

    /// At least 1.
    pub fn device_count(&self) -> Result<usize, Error> {
        let mut count = 0;
        // SAFETY: the signature is that of cuda.h, and `count` outlives the call.
        unsafe { call!(self, "cuDeviceGetCount", &mut count => *mut i32) }?;
        usize::try_from(count).ok().filter(|&count| count > 0).ok_or(Error::NoDevice)
    }

    /// The `CUdevice` with this ordinal.
    pub fn device(&self, ordinal: usize) -> Result<i32, Error> {
        let (count, mut handle) = (self.device_count()?, 0);
        if ordinal >= count {
            return Err(Error::NoSuchDevice { ordinal, count });
        }
        // SAFETY: the signature is that of cuda.h, and `handle` outlives the call.
        unsafe { call!(self, "cuDeviceGet", &mut handle => *mut i32, ordinal as i32 => i32) }?;
        Ok(handle)
    }

    /// `None` if this driver is older than the attribute.
    pub fn attribute(&self, device: i32, number: i32) -> Result<Option<i32>, Error> {
        let mut value = 0;
        // SAFETY: the signature is that of cuda.h, and `value` outlives the call.
        let status = unsafe {
            call!(self, "cuDeviceGetAttribute", &mut value => *mut i32, number => i32, device => i32)
        };
        match status {
            Err(Error::Call { code: ERROR_INVALID_VALUE, .. }) => Ok(None),
            status => status.map(|()| Some(value)),
        }
    }

    pub(super) fn name(&self, device: i32) -> Result<String, Error> {
        let mut name = [0u8; 256];
        // SAFETY: the signature is that of cuda.h, and the driver writes at most the given length.
        unsafe {
            call!(self, "cuDeviceGetName", name.as_mut_ptr() => *mut u8, name.len() as i32 => i32, device => i32)
        }?;
        let text = name.split(|&byte| byte == 0).next().unwrap_or_default();
        Ok(String::from_utf8_lossy(text).trim().to_owned())
    }

    /// No verdict depends on it, so a failure is no error.
    pub(super) fn memory_bytes(&self, device: i32) -> Option<u64> {
        let mut bytes = 0;
        // SAFETY: the signature is that of cuda.h, and `bytes` outlives the call.
        unsafe { call!(self, "cuDeviceTotalMem_v2", &mut bytes => *mut usize, device => i32) }
            .ok()?;
        Some(bytes as u64)
    }
}
