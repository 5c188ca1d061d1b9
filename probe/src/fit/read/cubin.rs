//! A cubin: an ELF file with the machine code for one target.

use super::nv_info::{self, Attribute};
use super::triton;
use crate::fit::Kernels;
use crate::fit::kernels::{Bound, Figures};
use crate::fit::target::{Features, Target};
use anyhow::{Context, Result, bail};
use gpu_consts::ComputeCapability;
use object::read::elf::{ElfFile64, ElfSection64};
use object::{LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, elf};
use std::collections::HashMap;

/// Where an ELF header names its machine.
const MACHINE_OFFSET: usize = 18;
/// The bit of `st_other` that marks a kernel, as opposed to a device function.
const SYMBOL_IS_KERNEL: u8 = 0x10;
/// The stack size of a kernel that recurses.
const UNKNOWN_STACK_BYTES: usize = u32::MAX as usize;
/// Up to ELF ABI 7, a kernel's barriers are these bits of its code's `sh_flags`.
const BARRIER_FLAGS_SHIFT: u32 = 20;
const BARRIER_FLAGS_MASK: u64 = 0x7f;

pub fn is_one(header: &[u8]) -> bool {
    let machine = header.get(MACHINE_OFFSET..MACHINE_OFFSET + 2);
    header.starts_with(&elf::ELFMAG) && machine == Some(&elf::EM_CUDA.0.to_le_bytes())
}

pub fn read(bytes: &[u8], launch: Option<triton::Launch>, kernels: &mut Kernels) -> Result<()> {
    add_kernels(bytes, launch, kernels)
        .context("the cubin is cut off, damaged or of an unknown kind; compile it again")
}

fn add_kernels(bytes: &[u8], launch: Option<triton::Launch>, kernels: &mut Kernels) -> Result<()> {
    let elf = ElfFile64::parse(bytes)?;
    let cubin = Cubin::new(&elf)?;
    let target = cubin.target()?;
    for symbol in elf.symbols() {
        if symbol.elf_symbol().st_other.0 & SYMBOL_IS_KERNEL != 0 && !symbol.is_undefined() {
            let figures = cubin.figures(symbol.name()?, symbol.index().0, target)?;
            let figures = launch.map_or(figures, |launch| launch.applied_to(figures));
            kernels.add(symbol.name()?, target, figures);
        }
    }
    Ok(())
}

struct Cubin<'a> {
    elf: &'a ElfFile64<'a, LittleEndian>,
    /// There are several for each kernel, so a search by name would take quadratic time.
    sections: HashMap<&'a str, ElfSection64<'a, 'a, LittleEndian>>,
    /// The figures of `.nv.info`, by their kind and their symbol's index.
    by_symbol: HashMap<(u8, usize), usize>,
}

impl<'a> Cubin<'a> {
    fn new(elf: &'a ElfFile64<'a, LittleEndian>) -> Result<Self> {
        let sections = elf.sections().map(|section| Ok((section.name()?, section)));
        let sections = sections.collect::<Result<_>>()?;
        let mut cubin = Self { elf, sections, by_symbol: HashMap::new() };
        for Attribute { kind, values } in cubin.attributes(".nv.info")? {
            if let [symbol, figure] = values[..] {
                cubin.by_symbol.insert((kind, symbol), figure);
            }
        }
        Ok(cubin)
    }

    /// Empty if there is no such section.
    fn data(&self, section: &str) -> Result<&'a [u8]> {
        Ok(self.sections.get(section).map(ObjectSection::data).transpose()?.unwrap_or_default())
    }

    fn attributes(&self, section: &str) -> Result<Vec<Attribute>> {
        nv_info::attributes(self.data(section)?)
    }

    fn target(&self) -> Result<Target> {
        let header = self.elf.elf_header();
        let flags = header.e_flags.get(LittleEndian).0;
        // ABI 8 came with Blackwell, and CUDA 13 uses it for every target.
        let (number, specific_flag) = match header.e_ident.abi_version {
            ..=7 => (flags & 0xff, 0x800),
            8 => (flags >> 8 & 0xff, 0x8),
            newer => bail!("its ELF ABI is {newer}; give `cuobjdump -res-usage` of its fatbin"),
        };
        let capability =
            ComputeCapability::parse(&number.to_string()).context("it has no target")?;
        let compatibility = self.attributes(".nv.compat")?;
        let is_specific = flags & specific_flag != 0
            || nv_info::find(&compatibility, nv_info::ACCELERATOR_TARGET) == Some(&[1]);
        // Only the compiler's note of its own options tells `sm_100f` from `sm_100`.
        let options = String::from_utf8_lossy(self.data(".note.nv.tkinfo")?);
        let features = if is_specific {
            Features::Specific
        } else if options.contains(&format!("sm_{number}f")) {
            Features::Family
        } else {
            Features::Portable
        };
        Ok(Target { capability, features, is_ptx: false })
    }

    fn figures(&self, symbol: &str, index: usize, target: Target) -> Result<Figures> {
        let section = |kind: &str| self.sections.get(format!("{kind}.{symbol}").as_str());
        let size = |kind: &str| u32::try_from(section(kind).map_or(0, ObjectSection::size));
        let (shared_bytes, fixed_local_bytes) = (size(".nv.shared")?, size(".nv.local")?);
        let code = section(".text").with_context(|| format!("{symbol} has no code"))?;
        let code = code.elf_section_header();

        let figure = |kind: u8| self.by_symbol.get(&(kind, index)).copied();
        // Older compilers give the registers only in the top byte of the code's `sh_info`.
        let registers = figure(nv_info::REGCOUNT)
            .or(Some(code.sh_info.get(LittleEndian) as usize >> 24).filter(|&count| count > 0))
            .with_context(|| format!("{symbol} has no count of registers"))?;
        let stack_bytes = figure(nv_info::MIN_STACK_SIZE).filter(|&n| n != UNKNOWN_STACK_BYTES);

        let own = self.attributes(&format!(".nv.info.{symbol}"))?;
        let product = |kind: u8| {
            let sizes = nv_info::find(&own, kind)?;
            Some(sizes.iter().fold(1, |product: usize, &size| product.saturating_mul(size)))
        };
        let required = product(nv_info::REQNTID).map(Bound::Exactly);
        let barriers_in_flags =
            code.sh_flags.get(LittleEndian).0 >> BARRIER_FLAGS_SHIFT & BARRIER_FLAGS_MASK;

        let is_unlinked = self.elf.kind() == ObjectKind::Relocatable;
        let figures = Figures {
            registers,
            shared_bytes: shared_bytes as usize,
            barriers: product(nv_info::NUM_BARRIERS).or(Some(barriers_in_flags as usize)),
            bound: required.or(product(nv_info::MAX_THREADS).map(Bound::AtMost)),
            cluster_blocks: product(nv_info::CTA_PER_CLUSTER).or(Some(1)),
            virtual_resources: product(nv_info::VRC_CTA_INIT_COUNT),
            is_from_cubin: true,
            is_unlinked,
            ..Figures::default()
        };
        let figures = if is_unlinked { figures } else { figures.without_reserve(target) };
        Ok(figures.with_stack(stack_bytes.map(|bytes| bytes + fixed_local_bytes as usize)))
    }
}
