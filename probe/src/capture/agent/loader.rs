//! The dynamic loader, as the agent has no dependencies.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

const RTLD_LAZY: c_int = 1;
const RTLD_NOLOAD: c_int = 4;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
    fn dlerror() -> *const c_char;
}

/// Calls the function `name` of a library, with each argument as the C type that follows it.
/// It gives the status, or an error if there is no such function.
macro_rules! status {
    ($library:expr, $name:literal $(, $argument:expr => $kind:ty)*) => {
        $library.symbol($name).map(|address| {
            type Function = unsafe extern "C" fn($($kind),*) -> i32;
            std::mem::transmute::<*mut std::ffi::c_void, Function>(address)($($argument),*)
        })
    };
}

/// Like `status`, with an error for any but 0.
macro_rules! call {
    ($library:expr, $name:literal $($rest:tt)*) => {
        status!($library, $name $($rest)*).and_then(|status| match status {
            0 => Ok(()),
            _ => Err(format!("{} gave error {status}", $name.to_string_lossy())),
        })
    };
}

/// `call` for a function of the driver.
macro_rules! cuda {
    ($($all:tt)*) => {
        $crate::loader::driver().and_then(|driver| call!(driver, $($all)*))
    };
}

/// It is never unloaded.
pub struct Library(*mut c_void);

// SAFETY: any thread may use a handle of dlopen.
unsafe impl Send for Library {}
// SAFETY: likewise.
unsafe impl Sync for Library {}

pub fn driver() -> Result<&'static Library, String> {
    static DRIVER: OnceLock<Result<Library, String>> = OnceLock::new();
    DRIVER.get_or_init(|| Library::open(Path::new("libcuda.so.1"))).as_ref().map_err(String::clone)
}

impl Library {
    /// The library of this file name that the program has loaded, else the one at `path`.
    /// PyTorch brings a CUPTI of its own, and a process must not have two.
    pub fn open(path: &Path) -> Result<Self, String> {
        let name = Path::new(path.file_name().unwrap_or_default());
        Self::with_flags(name, RTLD_LAZY | RTLD_NOLOAD)
            .or_else(|_| Self::with_flags(path, RTLD_LAZY))
    }

    fn with_flags(path: &Path, flags: c_int) -> Result<Self, String> {
        let path = CString::new(path.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: the path ends in a NUL, and loading runs only NVIDIA's initialisers.
        let handle = unsafe { dlopen(path.as_ptr(), flags) };
        // SAFETY: dlerror gives null, or a text that lasts until this thread's next call.
        if handle.is_null() { Err(unsafe { text(dlerror()) }) } else { Ok(Self(handle)) }
    }

    pub fn symbol(&self, name: &CStr) -> Result<*mut c_void, String> {
        // SAFETY: the handle is from dlopen, and the name ends in a NUL.
        let address = unsafe { dlsym(self.0, name.as_ptr()) };
        if address.is_null() { Err(format!("there is no function {name:?}")) } else { Ok(address) }
    }
}

/// # Safety
/// `start` must be null, or point to a text that ends in a NUL.
pub unsafe fn text(start: *const c_char) -> String {
    if start.is_null() {
        return String::new();
    }
    // SAFETY: the caller vouches for it.
    unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned()
}
