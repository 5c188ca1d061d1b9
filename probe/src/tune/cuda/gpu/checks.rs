//! The kernels of kernels/check.cu, each checked to stay within its buffers.

use crate::cuda::{Address, Buffer, Context, FunctionAttribute, Geometry, Module};
use crate::tune::cuda::element::{Kind, Type};
use anyhow::{Result, ensure};
use gpu_consts::{Device, Field};
use std::ffi::{CStr, CString};
use std::ops::Range;

/// The top of this is a NaN in every float type, and an unlikely integer of 32 or 64 bits.
const POISON: u64 = 0xFFF5_FFF5_FFF5_FFF5;
/// What shared memory holds before a checked launch. The first is a NaN in every float type. A maximum
/// or a minimum would drop that, so the others are huge, and of either sign.
pub const SHARED_POISONS: [u32; 3] = [0xFFF7_FFF7, 0x7B7B_7B7B, 0xFB7B_FB7B];
/// A block that poisons stays for about 5 us, so that the next goes to another SM or beside it.
const POISONING_CYCLES: u32 = 10_000;
/// There are this many times the blocks that fill every SM, in case the GPU deals them out unevenly.
const POISONING_WAVES: u32 = 2;
pub const WORD_BYTES: u64 = 4;
const THREADS: u32 = 256;
const BLOCKS_PER_SM: u32 = 8;
/// Each thread's census is read back, so there are few.
const CENSUS_BLOCKS: u32 = 64;
const CENSUS_FIELDS: usize = 4;
const DIFFERENCES_FIELDS: usize = 5;

/// Elements within a buffer. It is laid out as in kernels/check.cu.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Array<'a> {
    base: Address<'a>,
    count: u64,
    kind: Kind,
    element_bytes: u16,
    is_signed: bool,
}

/// How far an element may be from its reference. It is laid out as in kernels/check.cu.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Allowance {
    /// Floats may differ by this x (their magnitude + `scale`).
    pub tolerance: f64,
    pub scale: f64,
    /// Integers may differ by this.
    pub within: u64,
    /// 1 if anything passes where the reference is not finite.
    pub skips_not_finite: u64,
}

/// Of the elements that differ by more than is allowed.
pub struct Differences {
    pub count: u64,
    pub first_index: u64,
    /// Between two finite ones. For floats, these are the bits of an `f64`.
    pub largest: u64,
    /// The least that would accept all floats.
    pub needed_tolerance: f64,
    /// Whether both arrays have the very same elements.
    pub is_permutation: bool,
}

/// What the elements of an array are.
#[derive(Default)]
pub struct Census {
    pub unwritten: u64,
    pub not_finite: u64,
    pub zeros: u64,
    /// The bits of some thousands of the others.
    pub sample: Vec<u64>,
}

#[repr(C)]
struct Parameters<A, B, C = (), D = ()>(A, B, C, D);

pub struct Checks<'c> {
    pub context: &'c Context,
    module: Module<'c>,
    geometry: Geometry,
    /// Its blocks take all the shared memory of an SM between them.
    poisoning: Geometry,
    results: Buffer<'c>,
}

/// The bits that an unwritten element has.
pub fn poison_of(element: Type) -> u64 {
    POISON >> (u64::BITS - 8 * element.bytes)
}

impl<'a> Array<'a> {
    /// `count` elements from `offset_bytes` into `buffer`.
    pub fn within(
        buffer: &'a Buffer<'_>,
        offset_bytes: u64,
        count: u64,
        Type { kind, bytes, is_signed }: Type,
    ) -> Result<Self> {
        let base = buffer.start() + offset_bytes;
        let array = Self { base, count, kind, element_bytes: bytes as u16, is_signed };
        ensure!(buffer.contains(array.base, array.bytes()), "an array exceeds its buffer");
        Ok(array)
    }

    pub fn start(self) -> Address<'a> {
        self.base
    }

    pub fn bytes(self) -> u64 {
        self.count * u64::from(self.element_bytes)
    }

    /// An `index` past the end gives the last.
    pub fn element(self, index: u64) -> Self {
        let offset_bytes = index.min(self.count - 1) * u64::from(self.element_bytes);
        Self { base: self.base + offset_bytes, count: 1, ..self }
    }

    /// The address of an array that a kernel walks beside this one.
    fn beside(self, other: Array<'_>) -> Result<u64> {
        ensure!(self.bytes() == other.bytes(), "a copy has another size than its buffer");
        Ok(other.base.number())
    }
}

impl<'c> Checks<'c> {
    pub fn new(context: &'c Context, device: &Device) -> Result<Self> {
        let value = |field: Field| device.get(field).unwrap_or(0) as u32;
        let (sms, sm_bytes) = (value(Field::SmCount), value(Field::SharedPerSmBytes));
        let most_bytes = value(Field::SharedOptInBytes).max(value(Field::SharedStaticBytes));
        let reserve_bytes = value(Field::SharedReservedBytes);
        let blocks = sm_bytes.div_ceil((most_bytes + reserve_bytes).max(1)).max(1);
        let dynamic_shared_bytes = (sm_bytes / blocks).saturating_sub(reserve_bytes);
        let module =
            context.load_ptx(&CString::new(include_str!("../../../../kernels/check.ptx"))?)?;
        if dynamic_shared_bytes > value(Field::SharedStaticBytes) {
            let kernel = module.function(c"poison_shared")?;
            kernel.set_attribute(FunctionAttribute::MaxDynamicSharedBytes, dynamic_shared_bytes)?;
        }
        Ok(Self {
            context,
            module,
            geometry: Geometry::flat(sms * BLOCKS_PER_SM, THREADS),
            poisoning: Geometry {
                dynamic_shared_bytes,
                ..Geometry::flat(sms * blocks * POISONING_WAVES, THREADS)
            },
            results: context.allocate(
                u64::from(CENSUS_BLOCKS * THREADS) * (CENSUS_FIELDS * size_of::<u64>()) as u64,
            )?,
        })
    }

    pub fn copy(&self, to: Array<'_>, from: Array<'_>) -> Result<()> {
        to.beside(from)?;
        Ok(self.context.copy(to.base, from.base, to.bytes())?)
    }

    pub fn fill_constant(&self, array: Array<'_>, bits: u64) -> Result<()> {
        // SAFETY: these are the kernel's parameters, and it writes the array alone.
        unsafe { self.launch(c"fill_constant", &Parameters(array, bits, (), ())) }
    }

    pub fn fill_random(&self, array: Array<'_>, low: f64, span: f64, seed: u64) -> Result<()> {
        // SAFETY: these are the kernel's parameters, and it writes the array alone.
        unsafe { self.launch(c"fill_random", &Parameters(array, low, span, seed)) }
    }

    pub fn fill_all_bits(&self, array: Array<'_>, seed: u64) -> Result<()> {
        // SAFETY: these are the kernel's parameters, and it writes the array alone.
        unsafe { self.launch(c"fill_all_bits", &Parameters(array, seed, (), ())) }
    }

    /// Reads `buffer` from the start of `offsets` up to the word that holds their end, and adds a
    /// checksum of that to the result `slot`.
    pub fn add_checksum(&self, buffer: &Buffer<'_>, offsets: Range<u64>, slot: u64) -> Result<()> {
        let (first_word, end_word) = (offsets.start / WORD_BYTES, offsets.end / WORD_BYTES);
        let (base, words) = (buffer.start() + first_word * WORD_BYTES, end_word - first_word);
        let first_mask = u64::from(u32::MAX << (8 * (offsets.start % WORD_BYTES)));
        let sum = self.results.start() + slot * WORD_BYTES;
        ensure!(
            buffer.contains(base, words * WORD_BYTES) && self.results.contains(sum, WORD_BYTES),
            "a checksum exceeds its buffer"
        );
        // SAFETY: these are the kernel's parameters. It reads those words and adds to that sum.
        unsafe { self.launch(c"checksum", &Parameters(base, words, first_mask, sum)) }
    }

    /// The checksums that `add` puts into the first `count` slots.
    pub fn checksums(&self, count: usize, add: impl FnOnce() -> Result<()>) -> Result<Vec<u32>> {
        self.context.fill_words(self.results.start(), 0, count)?;
        add()?;
        Ok(self.context.read_words(self.results.start(), count)?)
    }

    pub fn compare(
        &self,
        array: Array<'_>,
        reference: Array<'_>,
        allowance: Allowance,
    ) -> Result<Option<Differences>> {
        self.context.fill_words(self.results.start(), 0, 2 * DIFFERENCES_FIELDS)?;
        let parameters =
            Parameters(array, array.beside(reference)?, allowance, self.results.start());
        // SAFETY: these are the kernel's parameters. It reads both arrays, and writes those fields.
        unsafe { self.launch(c"compare", &parameters) }?;
        let fields = self.read_pairs(DIFFERENCES_FIELDS)?;
        Ok((fields[0] > 0).then(|| Differences {
            count: fields[0],
            first_index: !fields[1],
            largest: fields[2],
            needed_tolerance: f64::from_bits(fields[3]),
            is_permutation: fields[4] == 0,
        }))
    }

    /// An element that is as in `start` counts as unwritten.
    pub fn take_census(&self, array: Array<'_>, start: Option<Array<'_>>) -> Result<Census> {
        let blocks = array.count.div_ceil(THREADS.into()).min(CENSUS_BLOCKS.into()) as u32;
        let start = start.map_or(Ok(0), |start| array.beside(start))?;
        let parameters = Parameters(array, start, self.results.start(), ());
        let kernel = self.module.function(c"take_census")?;
        // SAFETY: these are the kernel's parameters, and the results have room for each thread's.
        unsafe { kernel.launch(Geometry::flat(blocks, THREADS), &parameters) }?;
        let fields = self.read_pairs((blocks * THREADS) as usize * CENSUS_FIELDS)?;
        let mut census = Census::default();
        for &[unwritten, not_finite, zeros, sample] in fields.as_chunks::<CENSUS_FIELDS>().0 {
            census.unwritten += unwritten;
            census.not_finite += not_finite;
            census.zeros += zeros;
            census.sample.extend((sample != 0).then_some(sample));
        }
        Ok(census)
    }

    /// Makes `array` the `reference`, but with 0 for each finite element that is not as in `start`.
    pub fn zero_results(
        &self,
        array: Array<'_>,
        reference: Array<'_>,
        start: Option<Array<'_>>,
    ) -> Result<()> {
        let start = start.map_or(Ok(0), |start| array.beside(start))?;
        let parameters = Parameters(array, array.beside(reference)?, start, ());
        // SAFETY: these are the kernel's parameters. It writes one array, and reads the others.
        unsafe { self.launch(c"zero_results", &parameters) }
    }

    /// Poisons each element of `array` where `result` has other bits than `unwritten`. An integer
    /// then differs from that result in every byte.
    pub fn poison_written(
        &self,
        array: Array<'_>,
        result: Array<'_>,
        unwritten: u64,
    ) -> Result<()> {
        let parameters = Parameters(array, array.beside(result)?, unwritten, ());
        // SAFETY: these are the kernel's parameters. It reads one array, and writes the other.
        unsafe { self.launch(c"poison_written", &parameters) }
    }

    pub fn read(&self, array: Array<'_>) -> Result<Vec<u8>> {
        Ok(self.context.read(array.base, array.bytes() as usize)?)
    }

    /// Fills the shared memory of every SM. The next kernel finds `word` wherever it has not written.
    pub fn poison_shared(&self, word: u32) -> Result<()> {
        let words = self.poisoning.dynamic_shared_bytes / WORD_BYTES as u32;
        let parameters = [word, words, POISONING_CYCLES];
        // SAFETY: these are the kernel's parameters, and it writes only the shared memory of its launch.
        Ok(unsafe { self.module.function(c"poison_shared")?.launch(self.poisoning, &parameters) }?)
    }

    /// Keeps every SM busy.
    pub fn hold(&self, cycles: u32) -> Result<()> {
        let geometry = Geometry::flat(self.geometry.grid[0] / BLOCKS_PER_SM, THREADS);
        // SAFETY: this is the kernel's parameter, and it touches no memory.
        Ok(unsafe { self.module.function(c"hold")?.launch(geometry, &cycles) }?)
    }

    /// # Safety
    /// As for a launch of the kernel `name` with any geometry.
    unsafe fn launch<P>(&self, name: &CStr, parameters: &P) -> Result<()> {
        // SAFETY: the caller vouches for it.
        Ok(unsafe { self.module.function(name)?.launch(self.geometry, parameters) }?)
    }

    fn read_pairs(&self, count: usize) -> Result<Vec<u64>> {
        let words = self.context.read_words(self.results.start(), 2 * count)?;
        Ok(words.chunks(2).map(|pair| u64::from(pair[0]) | u64::from(pair[1]) << 32).collect())
    }
}
