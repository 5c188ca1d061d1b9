//! Memory of the device and pinned memory of the host, and copies between them.

use super::{Context, Handle, Result, call};
use std::marker::PhantomData;
use std::ops::Add;
use std::ptr::null_mut;

/// A place in device memory or mapped memory that is allocated for `'a`. A kernel takes it as a pointer.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
#[repr(transparent)]
pub struct Address<'a>(pub(super) u64, pub(super) PhantomData<&'a ()>);

pub struct Buffer<'c> {
    context: &'c Context,
    address: u64,
    bytes: u64,
}

/// Pinned host memory, which only the driver touches.
pub struct Pinned<'c> {
    context: &'c Context,
    pointer: Handle,
    bytes: usize,
}

/// Pinned host memory that kernels read and write in place.
pub struct Mapped<'c> {
    pinned: Pinned<'c>,
    address: u64,
}

/// A texture of 32-bit integers over the start of a buffer.
pub struct Texture<'b> {
    buffer: &'b Buffer<'b>,
    handle: u64,
}

/// `CUDA_RESOURCE_DESC` for linear memory.
#[repr(C)]
#[derive(Default)]
struct LinearResource {
    kind: u32,
    address: u64,
    format: u32,
    channels: u32,
    bytes: u64,
    reserved_and_flags: [u64; 14],
}

impl Address<'_> {
    /// As a pointer holds it.
    pub fn number(self) -> u64 {
        self.0
    }
}

impl Add<u64> for Address<'_> {
    type Output = Self;

    fn add(self, bytes: u64) -> Self {
        Self(self.0 + bytes, PhantomData)
    }
}

impl Context {
    pub fn free_bytes(&self) -> Result<u64> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the signature is that of cuda.h, and both numbers outlive the call.
        unsafe {
            call!(self.driver, "cuMemGetInfo_v2", &mut free => *mut usize, &mut total => *mut usize)
        }?;
        Ok(free as u64)
    }

    pub fn allocate(&self, bytes: u64) -> Result<Buffer<'_>> {
        let mut address = 0;
        // SAFETY: the signature is that of cuda.h, and `address` outlives the call.
        unsafe {
            call!(self.driver, "cuMemAlloc_v2", &mut address => *mut u64, bytes as usize => usize)
        }?;
        Ok(Buffer { context: self, address, bytes })
    }

    pub fn allocate_pinned(&self, bytes: usize) -> Result<Pinned<'_>> {
        let mut pointer = null_mut();
        // SAFETY: the signature is that of cuda.h, and `pointer` outlives the call.
        unsafe {
            call!(self.driver, "cuMemAllocHost_v2", &mut pointer => *mut Handle, bytes => usize)
        }?;
        Ok(Pinned { context: self, pointer, bytes })
    }

    pub fn allocate_mapped(&self, bytes: usize) -> Result<Mapped<'_>> {
        let (pinned, mut address) = (self.allocate_pinned(bytes)?, 0);
        // SAFETY: the signature is that of cuda.h, and `address` outlives the call.
        unsafe {
            call!(self.driver, "cuMemHostGetDevicePointer_v2", &mut address => *mut u64, pinned.pointer => Handle, 0 => u32)
        }?;
        Ok(Mapped { pinned, address })
    }

    pub fn fill_words(&self, to: Address<'_>, word: u32, count: usize) -> Result<()> {
        // SAFETY: the signature is that of cuda.h.
        unsafe { call!(self.driver, "cuMemsetD32_v2", to.0 => u64, word => u32, count => usize) }
    }

    pub fn copy(&self, to: Address<'_>, from: Address<'_>, bytes: u64) -> Result<()> {
        // SAFETY: the signature is that of cuda.h.
        unsafe {
            call!(self.driver, "cuMemcpyDtoD_v2", to.0 => u64, from.0 => u64, bytes as usize => usize)
        }
    }

    pub fn write(&self, to: Address<'_>, bytes: &[u8]) -> Result<()> {
        // SAFETY: the signature is that of cuda.h, and the driver is done with `bytes` when it returns.
        unsafe {
            call!(self.driver, "cuMemcpyHtoD_v2", to.0 => u64, bytes.as_ptr() => *const u8, bytes.len() => usize)
        }
    }

    /// Waits for all earlier work, then reads.
    pub fn read(&self, from: Address<'_>, count: usize) -> Result<Vec<u8>> {
        let mut bytes = vec![0u8; count];
        // SAFETY: the signature is that of cuda.h, and `bytes` has room.
        self.waiting(|| unsafe {
            call!(self.driver, "cuMemcpyDtoH_v2", bytes.as_mut_ptr() => *mut u8, from.0 => u64, count => usize)
        })?;
        Ok(bytes)
    }

    pub fn read_words(&self, from: Address<'_>, count: usize) -> Result<Vec<u32>> {
        let bytes = self.read(from, count * size_of::<u32>())?;
        Ok(bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect())
    }
}

impl Buffer<'_> {
    pub fn start(&self) -> Address<'_> {
        Address(self.address, PhantomData)
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn contains(&self, start: Address<'_>, bytes: u64) -> bool {
        self.start() <= start && start + bytes <= self.start() + self.bytes
    }

    pub fn texture(&self, most_bytes: u64) -> Result<Texture<'_>> {
        const LINEAR: u32 = 2;
        const UNSIGNED_INT32: u32 = 3;
        const READ_AS_INTEGER: u32 = 1;
        let resource = LinearResource {
            kind: LINEAR,
            address: self.address,
            format: UNSIGNED_INT32,
            channels: 1,
            bytes: self.bytes.min(most_bytes),
            ..Default::default()
        };
        // `CUDA_TEXTURE_DESC` is 26 words, of which the fifth holds the flags.
        let (mut sampling, mut handle) = ([0u32; 26], 0);
        sampling[4] = READ_AS_INTEGER;
        // SAFETY: the signature and both layouts are those of cuda.h, and the view may be null.
        unsafe {
            call!(self.context.driver, "cuTexObjectCreate", &mut handle => *mut u64, &resource => *const LinearResource,
                sampling.as_ptr() => *const u32, null_mut() => Handle)
        }?;
        Ok(Texture { buffer: self, handle })
    }
}

impl Pinned<'_> {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Starts a copy of all of it on the default stream.
    pub fn upload(&self, to: Address<'_>) -> Result<()> {
        // SAFETY: the signature is that of cuda.h. The allocation has this size, and freeing it
        // waits for the copy.
        unsafe {
            call!(self.context.driver, "cuMemcpyHtoDAsync_v2", to.0 => u64, self.pointer => Handle, self.bytes => usize, null_mut() => Handle)
        }
    }

    /// Starts a copy into all of it on the default stream.
    pub fn download(&self, from: Address<'_>) -> Result<()> {
        // SAFETY: as in `upload`.
        unsafe {
            call!(self.context.driver, "cuMemcpyDtoHAsync_v2", self.pointer => Handle, from.0 => u64, self.bytes => usize, null_mut() => Handle)
        }
    }
}

impl Mapped<'_> {
    pub fn start(&self) -> Address<'_> {
        Address(self.address, PhantomData)
    }

    pub fn bytes(&self) -> u64 {
        self.pinned.bytes as u64
    }

    pub fn contains(&self, start: Address<'_>, bytes: u64) -> bool {
        self.start() <= start && start + bytes <= self.start() + self.bytes()
    }
}

impl Texture<'_> {
    /// What a kernel takes as `cudaTextureObject_t`.
    pub fn handle(&self) -> u64 {
        self.handle
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: the signature is that of cuda.h, no address of the buffer is left, and the driver
        // first waits for the kernels that have one.
        let _ = unsafe { call!(self.context.driver, "cuMemFree_v2", self.address => u64) };
    }
}

impl Drop for Pinned<'_> {
    fn drop(&mut self) {
        // SAFETY: the signature is that of cuda.h, and the driver first waits for its copies.
        let _ = unsafe { call!(self.context.driver, "cuMemFreeHost", self.pointer => Handle) };
    }
}

impl Drop for Texture<'_> {
    fn drop(&mut self) {
        // SAFETY: the signature is that of cuda.h, and nothing uses the texture afterwards.
        let _ =
            unsafe { call!(self.buffer.context.driver, "cuTexObjectDestroy", self.handle => u64) };
    }
}
