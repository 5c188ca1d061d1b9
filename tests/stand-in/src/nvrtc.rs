//! An NVRTC that compiles nothing. A copy of this library named `libnvrtc.so.12` gives the same code
//! for any source, in which `in_rust` then finds a kernel by its name.

use std::ffi::{CStr, c_char};

const CODE: &CStr = c"// compiled by the stand-in";

macro_rules! nvrtc {
    ($($name:ident($($argument:tt: $kind:ty),*) $body:block)+) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        unsafe extern "C" fn $name($($argument: $kind),*) -> i32 {
            // SAFETY: the caller passes valid pointers, as it must to the real NVRTC.
            unsafe { $body };
            0
        }
    )+};
}

nvrtc! {
    nvrtcVersion(major: *mut u32, minor: *mut u32) { (*major, *minor) = (12, 0) }
    nvrtcCreateProgram(program: *mut usize) { *program = 1 }
    nvrtcAddNameExpression() {}
    nvrtcCompileProgram() {}
    nvrtcGetProgramLogSize(_: usize, bytes: *mut usize) { *bytes = 0 }
    nvrtcGetProgramLog() {}
    nvrtcGetPTXSize(_: usize, bytes: *mut usize) { *bytes = CODE.count_bytes() + 1 }
    nvrtcGetPTX(_: usize, code: *mut c_char) { code.copy_from(CODE.as_ptr(), CODE.count_bytes() + 1) }
    nvrtcGetLoweredName(_: usize, expression: *const c_char, symbol: *mut *const c_char) {
        *symbol = if *expression == b'&' as c_char { expression.add(1) } else { expression }
    }
    nvrtcDestroyProgram() {}
}
