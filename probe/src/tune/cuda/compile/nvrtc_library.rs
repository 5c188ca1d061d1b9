//! NVRTC's few calls, which are the same from CUDA 10.2 to 13. See <https://docs.nvidia.com/cuda/nvrtc/>.
//!
//! cudarc's bindings are fixed to one release when they are built, and panic if a symbol is missing.

use super::protocol::{Order, Output};
use crate::cuda::Version;
use anyhow::{Result, ensure};
use gpu_consts::__private::call;
use libloading::Library;
use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr::{null, null_mut};

type Handle = *mut c_void;

/// It stays loaded until the process ends, as not every release survives being unloaded.
pub struct Nvrtc(ManuallyDrop<Library>);

struct Program<'a> {
    nvrtc: &'a Nvrtc,
    handle: Handle,
}

impl Nvrtc {
    pub fn load(path: &Path) -> Result<Self> {
        // SAFETY: loading runs only the initialisers of NVIDIA's library.
        Ok(Self(ManuallyDrop::new(unsafe { Library::new(path) }?)))
    }

    /// For [`call!`]. It gives the `nvrtcResult` of the function `name`.
    ///
    /// # Safety
    /// `F` must be its type, as nvrtc.h declares it. NVRTC has only 64-bit builds, where the calling
    /// conventions "system" and "C" are one.
    unsafe fn call<F: Copy>(&self, name: &str, invoke: impl FnOnce(F) -> i32) -> Result<i32> {
        // SAFETY: the caller vouches for `F`, and the library is never unloaded.
        let function = unsafe { self.0.get::<F>(name) }?;
        Ok(invoke(*function))
    }

    pub fn version(&self) -> Result<Version> {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: the signature is that of nvrtc.h, and both numbers outlive the call.
        succeed(unsafe {
            call!(self, "nvrtcVersion", &mut major => *mut u32, &mut minor => *mut u32)
        }?)?;
        Ok(Version { major, minor })
    }

    /// Numbers such as 90. `None` before 11.2, which does not say.
    pub fn architectures(&self) -> Option<Vec<u32>> {
        let mut count = 0;
        // SAFETY: the signature is that of nvrtc.h, and `count` outlives the call.
        unsafe { call!(self, "nvrtcGetNumSupportedArchs", &mut count => *mut u32) }.ok()?;
        let mut numbers = vec![0; count as usize];
        // SAFETY: the signature is that of nvrtc.h, and there is room for that count.
        unsafe { call!(self, "nvrtcGetSupportedArchs", numbers.as_mut_ptr() => *mut u32) }.ok()?;
        Some(numbers)
    }

    /// Whether it knows `option`. Beside one that no release knows, nothing is compiled, and the log
    /// names the first of the two that is unknown.
    pub fn takes(&self, option: &str) -> Result<bool> {
        let options = vec![option.to_owned(), "--no-such-option".to_owned()];
        let order =
            Order { options, prelude: String::new(), addresses: Vec::new(), kernel_count: 0 };
        Ok(!self.compile("", "", &order)?.log.contains(option))
    }

    pub fn compile(&self, name: &str, source: &str, order: &Order) -> Result<Output<Vec<u8>>> {
        let texts = |texts: &[String]| -> Result<Vec<CString>> {
            Ok(texts.iter().map(|text| CString::new(&**text)).collect::<Result<_, _>>()?)
        };
        let (name, source) = (CString::new(name)?, CString::new(source)?);
        let (options, expressions) = (texts(&order.options)?, texts(&order.addresses)?);
        let pointers: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = Program { nvrtc: self, handle: null_mut() };
        // SAFETY: the signatures are those of nvrtc.h, and every text ends in a NUL and outlives
        // the program.
        let status = unsafe {
            succeed(
                call!(self, "nvrtcCreateProgram", &mut program.handle => *mut Handle, source.as_ptr() => *const c_char,
                name.as_ptr() => *const c_char, 0 => i32, null() => *const c_void, null() => *const c_void)?,
            )?;
            for expression in &expressions {
                succeed(
                    call!(self, "nvrtcAddNameExpression", program.handle => Handle, expression.as_ptr() => *const c_char)?,
                )?;
            }
            call!(self, "nvrtcCompileProgram", program.handle => Handle, pointers.len() as i32 => i32,
                pointers.as_ptr() => *const *const c_char)?
        };
        let log = String::from_utf8_lossy(&program.bytes("ProgramLog")?).replace('\0', "");
        if status != 0 {
            return Ok(Output::failed(log));
        }
        // There is no cubin before 11.1, nor for a virtual architecture.
        let cubin = program.bytes("CUBIN").ok().filter(|cubin| !cubin.is_empty());
        let code = cubin.map_or_else(|| program.bytes("PTX"), Ok)?;
        let symbols = expressions.iter().map(|name| program.symbol(name)).collect::<Result<_>>()?;
        Ok(Output { code: Some(code), symbols, ..Output::failed(log) })
    }
}

impl Program<'_> {
    /// What `nvrtcGet{what}` gives.
    fn bytes(&self, what: &str) -> Result<Vec<u8>> {
        let mut size = 0;
        // SAFETY: each such pair has these signatures in nvrtc.h, and `size` outlives the call.
        succeed(unsafe {
            call!(self.nvrtc, &*format!("nvrtcGet{what}Size"), self.handle => Handle, &mut size => *mut usize)
        }?)?;
        let mut bytes = vec![0; size];
        // SAFETY: as above, and there is room for that size.
        succeed(unsafe {
            call!(self.nvrtc, &*format!("nvrtcGet{what}"), self.handle => Handle, bytes.as_mut_ptr() => *mut u8)
        }?)?;
        Ok(bytes)
    }

    fn symbol(&self, expression: &CStr) -> Result<String> {
        let mut symbol = null();
        // SAFETY: the signature is that of nvrtc.h. On success the symbol ends in a NUL, and lives
        // as long as the program.
        unsafe {
            succeed(
                call!(self.nvrtc, "nvrtcGetLoweredName", self.handle => Handle, expression.as_ptr() => *const c_char,
                &mut symbol => *mut *const c_char)?,
            )?;
            Ok(CStr::from_ptr(symbol).to_string_lossy().into_owned())
        }
    }
}

impl Drop for Program<'_> {
    fn drop(&mut self) {
        // SAFETY: the signature is that of nvrtc.h, which refuses a null handle.
        let _ =
            unsafe { call!(self.nvrtc, "nvrtcDestroyProgram", &mut self.handle => *mut Handle) };
    }
}

fn succeed(status: i32) -> Result<()> {
    ensure!(status == 0, "NVRTC failed with error {status}");
    Ok(())
}
