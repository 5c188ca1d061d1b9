//! What a test's program in Rust can do on the stand-in driver. stand_in.h says what each does.
#![allow(dead_code)]

use std::ffi::{CStr, CString, c_char, c_void};

const RTLD_NOW: i32 = 2;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: i32) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

fn function<F>(name: &CStr) -> F {
    // SAFETY: each caller gives the type of its function.
    unsafe {
        let address = dlsym(dlopen(c"libcupti.so.13".as_ptr(), RTLD_NOW), name.as_ptr());
        assert!(!address.is_null(), "the stand-in is not on the loader's path");
        std::mem::transmute_copy(&address)
    }
}

pub fn launch(name: &str, blocks: u32, threads: u32, micros: f64) -> i32 {
    let launch: extern "C" fn(*const c_char, u32, u32, f64) -> i32 = function(c"stand_in_launch");
    launch(CString::new(name).unwrap().as_ptr(), blocks, threads, micros)
}

pub fn copy_back<T>(results: &[T]) {
    let copy: extern "C" fn(*const c_void, usize) = function(c"stand_in_copy_back");
    copy(results.as_ptr().cast(), size_of_val(results));
}

pub fn shared_word() -> u32 {
    function::<extern "C" fn() -> u32>(c"stand_in_shared_word")()
}

pub fn new_word() -> u32 {
    function::<extern "C" fn() -> u32>(c"stand_in_new_word")()
}

pub fn allocate_managed() {
    function::<extern "C" fn()>(c"stand_in_allocate_managed")()
}
