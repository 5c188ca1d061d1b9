//! A configuration's compiled code, loaded and launched.

use super::blame::refusal;
use super::buffer::GuardedBuffer;
use crate::capture::variables::{self, plain_name};
use crate::cuda::{Address, Context, Function, FunctionAttribute, Module};
use crate::fit::demangle;
use crate::tune::cuda::protocol::{
    Argument, Global, GlobalValue, Job, KernelLaunch, POINTER_BYTES, Role,
};
use crate::tune::cuda::unsupported;
use crate::tune::outcome::{Failure, FailureKind, Resources};
use crate::units;
use anyhow::{Context as _, Result};
use gpu_consts::{Device, Field};
use std::collections::BTreeMap;
use std::ffi::CString;
use std::path::Path;

/// The first architecture with clusters.
const CLUSTERS_MAJOR: usize = 9;

/// What keeps a configuration from running is an error that holds a [`Failure`].
pub struct Program<'c, 'j> {
    context: &'c Context,
    module: Module<'c>,
    pub job: &'j Job,
    /// Those of the job that this code has, with its own symbols.
    globals: Vec<Global>,
    /// One for each launch.
    pub resources: Vec<Resources>,
}

impl<'c, 'j> Program<'c, 'j> {
    pub fn load(context: &'c Context, device: &Device, store: &Path, job: &'j Job) -> Result<Self> {
        let path = store.join(&job.code);
        let code =
            std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        // SAFETY: a compiler wrote this file, and its hash was checked before it was ordered.
        let module = unsafe { context.load_code(&code) }.map_err(|error| refusal(&error))?;
        let globals = own_globals(&job.globals, &code);
        let mut program = Self { context, module, job, globals, resources: Vec::new() };
        program.resources = job
            .launches
            .iter()
            .map(|launch| program.prepare(device, launch))
            .collect::<Result<_>>()?;
        Ok(program)
    }

    /// Gives each variable its first value. Call it after the buffers have theirs.
    pub fn set_globals(&self, buffers: &[&GuardedBuffer<'_>]) -> Result<()> {
        for global in &self.globals {
            match &global.value {
                GlobalValue::Bytes(argument) => {
                    let address =
                        self.global(global, argument.bytes.len() as u64, &argument.text)?;
                    self.context.write(address, &with_addresses(argument, buffers))?;
                }
                GlobalValue::Elements(number) => {
                    let GuardedBuffer { plan, .. } = buffers[*number];
                    let address = self.global(global, plan.bytes(), &plan.text)?;
                    self.context.copy(address, buffers[*number].address(), plan.bytes())?;
                }
            }
        }
        Ok(())
    }

    /// Copies each array among the variables to the buffer that stands for it, where it is checked.
    pub fn fetch_globals(&self, buffers: &[&GuardedBuffer<'_>]) -> Result<()> {
        for global in &self.globals {
            if let GlobalValue::Elements(number) = global.value
                && let GuardedBuffer { plan, .. } = buffers[number]
                && plan.role != Role::Scratch
            {
                let address = self.global(global, plan.bytes(), &plan.text)?;
                self.context.copy(buffers[number].address(), address, plan.bytes())?;
            }
        }
        Ok(())
    }

    /// Starts each launch, after `before`.
    pub fn start(
        &self,
        buffers: &[&GuardedBuffer<'_>],
        before: impl Fn() -> Result<()>,
    ) -> Result<()> {
        for launch in &self.job.launches {
            let arguments: Vec<Vec<u8>> =
                launch.arguments.iter().map(|argument| with_addresses(argument, buffers)).collect();
            let function = self.function(launch)?;
            before()?;
            // SAFETY: nobody can vouch for a user's kernel, nor for its arguments if the driver does
            // not tell their sizes. That is why it runs in a process of its own, which holds nothing
            // that a wild access could spoil, and is replaced after a fault.
            unsafe { function.launch_each(launch.geometry, launch.cluster, &arguments) }
                .map_err(|error| refusal(&error))?;
        }
        Ok(())
    }

    fn function(&self, launch: &KernelLaunch) -> Result<Function<'_>> {
        Ok(self
            .module
            .function(&CString::new(&*launch.symbol)?)
            .map_err(|error| refusal(&error))?)
    }

    fn global(&self, global: &Global, bytes: u64, text: &str) -> Result<Address<'_>> {
        let (address, room) =
            self.module.global(&CString::new(&*global.symbol)?).map_err(|error| refusal(&error))?;
        if bytes > room {
            let (name, room, bytes) =
                (demangle(&global.symbol), units::bytes(room), units::bytes(bytes));
            let fix = if global.is_captured {
                "it needs room for what was captured"
            } else {
                "make them agree, or for a pointer put the buffer in braces"
            };
            return Err(cannot_launch(format!(
                "the variable {name} has {room}, and `{text}` {bytes}; {fix}"
            )));
        }
        Ok(address)
    }

    /// Checks `launch`, and opts in to what it needs.
    fn prepare(&self, device: &Device, launch: &KernelLaunch) -> Result<Resources> {
        let function = self.function(launch)?;
        check_arguments(function, launch)?;
        let (threads, registers) = (
            launch.geometry.block.iter().product(),
            function.attribute(FunctionAttribute::Registers)?,
        );
        let most_threads = function.attribute(FunctionAttribute::MaxThreadsPerBlock)?;
        if threads > most_threads {
            return Err(cannot_launch(format!(
                "a block has {threads} threads, and its {registers} registers a thread, or its launch bounds, allow {most_threads}"
            )));
        }
        let static_bytes = function.attribute(FunctionAttribute::StaticSharedBytes)?;
        let of_kernel = self.job.launches.iter().filter(|other| other.symbol == launch.symbol);
        let most_dynamic_bytes =
            of_kernel.map(|other| other.geometry.dynamic_shared_bytes).max().unwrap_or(0);
        let most_bytes = u64::from(most_dynamic_bytes) + u64::from(static_bytes);
        if Some(most_bytes) > device.get(Field::SharedStaticBytes) {
            function
                .set_attribute(FunctionAttribute::MaxDynamicSharedBytes, most_dynamic_bytes)
                .map_err(|_| {
                    cannot_launch(format!(
                        "a block cannot have {most_bytes} bytes of static and dynamic shared memory"
                    ))
                })?;
        }
        if device.compute_capability().major >= CLUSTERS_MAJOR {
            // The source can ask for a cluster too. If this GPU has none so large, the launch says so.
            let _ = function.set_attribute(FunctionAttribute::NonPortableClusterSizeAllowed, 1);
        }
        Ok(Resources {
            threads,
            registers,
            shared_bytes: static_bytes + launch.geometry.dynamic_shared_bytes,
            local_bytes: function.attribute(FunctionAttribute::LocalBytes)?,
            spill_bytes: launch.spill_bytes,
        })
    }
}

fn own_globals(globals: &[Global], code: &[u8]) -> Vec<Global> {
    let (captured, mut own): (Vec<_>, Vec<_>) =
        globals.iter().cloned().partition(|global| global.is_captured);
    if !captured.is_empty() {
        let symbols = variables::names(code).into_iter().flat_map(|names| names.variables);
        let by_name: BTreeMap<_, _> = symbols.map(|symbol| (plain_name(&symbol), symbol)).collect();
        own.extend(captured.into_iter().filter_map(|global| {
            Some(Global { symbol: by_name.get(&plain_name(&global.symbol))?.clone(), ..global })
        }));
    }
    own
}

fn with_addresses(argument: &Argument, buffers: &[&GuardedBuffer<'_>]) -> Vec<u8> {
    let mut bytes = argument.bytes.clone();
    for pointer in &argument.pointers {
        let address = buffers[pointer.buffer].address() + pointer.beyond_bytes;
        bytes[pointer.offset_bytes..][..POINTER_BYTES]
            .copy_from_slice(&address.number().to_le_bytes());
    }
    bytes
}

fn check_arguments(function: Function<'_>, launch: &KernelLaunch) -> Result<()> {
    let given: Vec<usize> = launch.arguments.iter().map(|argument| argument.bytes.len()).collect();
    let Some(taken) = function.parameter_sizes().filter(|taken| *taken != given) else {
        return Ok(());
    };
    let cell = |bytes: Option<&usize>| bytes.map_or("-".to_owned(), usize::to_string);
    let row = |index: usize| {
        let text = launch.arguments.get(index).map_or("", |argument| &argument.text);
        let sign = if taken.get(index) == given.get(index) { ' ' } else { '!' };
        format!("\n{sign} {:>6} {:>6}  {text}", cell(taken.get(index)), cell(given.get(index)))
    };
    let name = demangle(&launch.symbol);
    let mut hints: String =
        unsupported::mentioned_in(&name).map(|hint| format!("\nnote: {hint}")).collect();
    let is_short_struct = |(argument, &bytes): (&Argument, &usize)| {
        argument.text.contains('{') && argument.bytes.len() < bytes
    };
    if launch.arguments.iter().zip(&taken).any(is_short_struct) {
        hints += "\nnote: a struct with an alignment of its own, such as `int2`, is written `aligned 8 { ... }`";
    }
    Err(cannot_launch(format!(
        "error: the spec's arguments do not match the parameters of {name}; make their bytes agree\n  kernel   spec{}{hints}",
        (0..taken.len().max(given.len())).map(row).collect::<String>()
    )))
}

fn cannot_launch(detail: String) -> anyhow::Error {
    Failure::into(FailureKind::Launch.with(detail))
}
