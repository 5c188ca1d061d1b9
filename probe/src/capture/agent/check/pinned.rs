//! Memory of the host that a kernel can write. It is a result when it is freed or the program ends.
//!
//! All pinned memory is mapped, whatever its flags. Only a staging buffer is left out: one that
//! copies went through, and of which nothing shows that a kernel got it.

use super::report_unseen;
use super::rows::Rows;
use crate::cupti::ApiCall;
use crate::driver::{Handle, Kernel, Pointer, device_attribute};
use crate::launch::{self, Call};
use crate::link::{is_readable, locked, report};
use crate::protocol::{ADDRESSES, Event, Origin};
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

/// Of both `cuMemHostAlloc` and `cuMemHostRegister`.
const FLAG_DEVICE_MAP: u32 = 2;
const DEVICE_PAGEABLE_MEMORY_ACCESS: i32 = 88;

struct Pinned {
    addresses: Range<u64>,
    context: usize,
    was_in_a_copy: bool,
    is_meant_for_kernels: bool,
}

/// In the order of their allocation, which repeats where addresses do not.
static PINNED: Mutex<Vec<Pinned>> = Mutex::new(Vec::new());
static HAS_HIDDEN_USERS: AtomicBool = AtomicBool::new(false);

pub fn on_entry(api: &ApiCall) {
    if let "cuMemFreeHost" | "cuMemHostUnregister" = api.name {
        // SAFETY: its one parameter is the address.
        let start: u64 = unsafe { api.parameter(0) };
        report_and_forget(|pinned| pinned.addresses.start == start);
    }
}

/// Of a call that has succeeded.
pub fn on_exit(api: &ApiCall) {
    let add = |start: u64, bytes: u64, flags: u32| {
        report(&Event::PinnedMemory);
        locked(&PINNED).push(Pinned {
            addresses: start..start + bytes,
            context: api.context() as usize,
            was_in_a_copy: false,
            is_meant_for_kernels: flags & FLAG_DEVICE_MAP != 0,
        });
    };
    // SAFETY: these are the parameters of each call, and a launch's arguments last until it returns.
    unsafe {
        let new_address = || *api.parameter::<*const u64>(0);
        match api.name {
            "cuMemAllocHost_v2" => add(new_address(), api.parameter(1), 0),
            "cuMemHostAlloc" => add(new_address(), api.parameter(1), api.parameter(2)),
            "cuMemHostRegister_v2" => add(api.parameter(0), api.parameter(1), api.parameter(2)),
            "cuMemHostGetDevicePointer_v2" => mark_for_kernels(api.parameter(1)),
            _ => launch::decode(api).iter().for_each(|(_, call)| look_at_arguments(call)),
        }
    }
}

pub fn mark_as_staging(address: u64) {
    change(address, |pinned| pinned.was_in_a_copy = true);
}

/// Some kernels' arguments cannot be seen, so from now on no buffer counts as mere staging.
pub fn assume_hidden_users() {
    HAS_HIDDEN_USERS.store(true, Ordering::Relaxed);
}

/// # Safety
/// The arguments of `call` must still be there.
pub unsafe fn look_at_arguments(call: &Call) {
    let reaches_pageable = device_attribute(DEVICE_PAGEABLE_MEMORY_ACCESS) == Ok(1);
    if !reaches_pageable && locked(&PINNED).is_empty() {
        return;
    }
    // SAFETY: the caller vouches for it.
    let Ok(arguments) = Kernel::of(call).and_then(|kernel| unsafe { kernel.arguments(call) })
    else {
        return assume_hidden_users();
    };
    for argument in arguments {
        let words = argument.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        for address in words.filter(|word| ADDRESSES.contains(word)) {
            mark_for_kernels(address);
            // Within a struct, an address of the host is often leftover padding.
            let is_whole = argument.len() == size_of::<u64>();
            if reaches_pageable
                && is_whole
                && Pointer::at(address).is_none()
                && is_readable(address)
            {
                report_unseen("it gives a kernel memory that CUDA did not allocate");
            }
        }
    }
}

/// Reports the allocations of these contexts, which are about to go.
pub fn report_where(is_ending: impl Fn(Handle) -> bool) {
    report_and_forget(|pinned| is_ending(pinned.context as Handle));
}

fn mark_for_kernels(address: u64) {
    change(address, |pinned| pinned.is_meant_for_kernels = true);
}

fn change(address: u64, change: impl FnOnce(&mut Pinned)) {
    locked(&PINNED).iter_mut().find(|pinned| pinned.addresses.contains(&address)).map(change);
}

fn report_and_forget(is_going: impl Fn(&Pinned) -> bool) {
    let going: Vec<Pinned> = locked(&PINNED).extract_if(.., |pinned| is_going(pinned)).collect();
    let has_hidden_users = HAS_HIDDEN_USERS.load(Ordering::Relaxed);
    for Pinned { addresses, was_in_a_copy, is_meant_for_kernels, .. } in going {
        let is_staging = was_in_a_copy && !is_meant_for_kernels && !has_hidden_users;
        if is_staging || addresses.is_empty() {
            continue;
        }
        if is_readable(addresses.start) && is_readable(addresses.end - 1) {
            // SAFETY: it is one allocation, of which both ends are still there.
            unsafe {
                Rows::flat(addresses.start, addresses.end - addresses.start).report(Origin::Mapped)
            };
        } else {
            report_unseen("it frees registered memory without unregistering it");
        }
    }
}
