//! One GPU, here or on another machine, and what can be asked of it without a user's code.

use crate::cuda::{self, Version};
use crate::curves::Curves;
use crate::host::{Call, Host, Via};
use crate::interrupt::Undo;
use crate::output::Lock;
use crate::save::merge;
use crate::{measure, sharing};
use anyhow::{Result, anyhow};
use gpu_consts::{ComputeCapability, Device, Field};
use serde::{Deserialize, Serialize};
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::{env, fs};

/// The options that name a GPU.
#[derive(clap::Args)]
pub struct GpuOptions {
    /// The GPU's ordinal
    #[arg(long, default_value_t = 0, value_name = "N")]
    device: usize,
    #[command(flatten)]
    via: Via,
    /// One connection serves all specs, since each may wait in a queue.
    #[arg(skip)]
    opened: OnceCell<Gpu>,
}

#[derive(Clone)]
pub struct Gpu {
    pub host: Host,
    pub ordinal: usize,
    pub device: Device,
    /// The CUDA version that the driver supports.
    pub driver: Version,
    /// Why its answers may not be those of the whole product.
    pub sharing: Option<String>,
}

/// While this lives, no other `probe` of this user times on the GPU.
pub struct Turn {
    /// Of its folder, while that is still locked. The next to have a turn makes it again.
    _removal: Undo,
    _lock: Option<Lock>,
}

#[derive(Serialize, Deserialize)]
pub struct CountGpus;

#[derive(Serialize, Deserialize)]
pub struct Query(usize);

#[derive(Serialize, Deserialize)]
pub struct Measure(usize);

#[derive(Serialize, Deserialize)]
pub struct FindAllocationUnits(usize);

/// What a driver says.
#[derive(Serialize, Deserialize)]
pub struct Answers {
    name: String,
    compute_capability: (usize, usize),
    values: KeyedValues,
    driver: Version,
    sharing: Option<String>,
}

/// By the key of each field.
type KeyedValues = BTreeMap<String, u64>;

impl GpuOptions {
    pub fn open(&self) -> Result<Gpu> {
        if let Some(gpu) = self.opened.get() {
            return Ok(gpu.clone());
        }
        let gpu = Gpu::open(self.via.connect()?, self.device)?;
        Ok(self.opened.get_or_init(|| gpu).clone())
    }
}

impl Gpu {
    pub fn count(host: &Host) -> Result<usize> {
        host.call(CountGpus, &mut ()).map_err(|error| with_fix(host, error))
    }

    pub fn open(host: Host, ordinal: usize) -> Result<Self> {
        let answers = host.call(Query(ordinal), &mut ()).map_err(|error| with_fix(&host, error))?;
        let Answers { name, compute_capability: (major, minor), values, driver, sharing } = answers;
        let unknown = Device::new(&name, ComputeCapability::new(major, minor), 0);
        let device =
            by_field(&values).fold(unknown, |device, (field, value)| device.with(field, value));
        Ok(Self { host, ordinal, device, driver, sharing })
    }

    pub fn measure(&self) -> Result<Curves> {
        self.host.call(Measure(self.ordinal), &mut ())
    }

    /// For an architecture that the table lacks.
    pub fn allocation_units(&self) -> Result<BTreeMap<Field, u64>> {
        Ok(by_field(&self.host.call(FindAllocationUnits(self.ordinal), &mut ())?).collect())
    }
}

impl Turn {
    /// Waits for the GPU that this process knows as `ordinal`. If no lock can be made, another `probe`
    /// shows as any busy process does.
    pub fn wait(ordinal: usize) -> Self {
        let mut hasher = DefaultHasher::new();
        visible_name(ordinal).hash(&mut hasher);
        // The cache stands for the user. The lock is not in it, as a cluster's machines share their homes.
        ["XDG_CACHE_HOME", "HOME"].iter().find_map(env::var_os).hash(&mut hasher);
        let folder = env::temp_dir().join(format!("gpu-consts-gpu-{:016x}", hasher.finish()));
        let lock = Lock::of_folder(&folder, "the GPU").ok();
        Self { _removal: Undo::new(|| _ = fs::remove_dir(folder)), _lock: lock }
    }
}

impl Call for CountGpus {
    const NAME: &'static str = "count GPUs";
    type State = ();
    type Reply = usize;

    fn run(self, (): &mut ()) -> Result<usize> {
        Ok(gpu_consts::device_count()?)
    }
}

impl Call for Query {
    const NAME: &'static str = "query";
    type State = ();
    type Reply = Answers;

    fn run(self, (): &mut ()) -> Result<Answers> {
        let device = gpu_consts::query(self.0)?;
        let ComputeCapability { major, minor, .. } = device.compute_capability();
        Ok(Answers {
            name: device.name().to_owned(),
            compute_capability: (major, minor),
            values: by_key(
                Field::ALL.iter().filter_map(|&field| Some((field, device.get(field)?))),
            ),
            driver: cuda::driver_version()?,
            sharing: sharing::of_live(self.0, &device)?,
        })
    }
}

impl Call for Measure {
    const NAME: &'static str = "measure";
    type State = ();
    type Reply = Curves;

    fn run(self, (): &mut ()) -> Result<Curves> {
        let _turn = Turn::wait(self.0);
        measure::measure(self.0, gpu_consts::query(self.0)?)
    }
}

impl Call for FindAllocationUnits {
    const NAME: &'static str = "find allocation units";
    type State = ();
    type Reply = KeyedValues;

    fn run(self, (): &mut ()) -> Result<KeyedValues> {
        let known = merge::queried(&gpu_consts::query(self.0)?).profile();
        Ok(by_key(measure::allocation_units(self.0, &known)?))
    }
}

/// The entry of `CUDA_VISIBLE_DEVICES` for the GPU that this process knows as `ordinal`.
pub fn visible_name(ordinal: usize) -> String {
    let visible = env::var("CUDA_VISIBLE_DEVICES").unwrap_or_default();
    let chosen = visible.split(',').nth(ordinal).filter(|name| !name.is_empty());
    chosen.map_or(ordinal.to_string(), str::to_owned)
}

fn by_key(values: impl IntoIterator<Item = (Field, u64)>) -> KeyedValues {
    values.into_iter().map(|(field, value)| (field.key().to_owned(), value)).collect()
}

fn by_field(values: &KeyedValues) -> impl Iterator<Item = (Field, u64)> {
    Field::ALL.iter().filter_map(|&field| Some((field, *values.get(field.key())?)))
}

fn with_fix(host: &Host, error: anyhow::Error) -> anyhow::Error {
    match host {
        Host::Here => error,
        Host::There(_) => anyhow!(
            "{error:#}\nif --via reaches no GPU, name a machine that has one, or ask for one, as with `srun --gpus=1`"
        ),
    }
}
