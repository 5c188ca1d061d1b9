//! The user's program. Each of its arguments is a step.

use crate::activity::Kernel;
use crate::cupti;
use crate::driver::{Function, WEIGHTS_BYTES, start};
use crate::gpu::{Allocation, gpu};
use crate::graph::{Executable, flat_copy};
use crate::launch::{self, THREADS, shape, usual};
use crate::results::{self, bring_back};
use std::ffi::{CStr, CString};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, process, ptr, thread};

/// From `nvcc -cubin -arch=sm_87 examples/capture/blend.cu`.
const CUBIN: &[u8] = include_bytes!("../../fixtures/capture/blend.cubin");
/// Likewise, from fixtures/on_cpu/mix.cu.
const MIX_CUBIN: &[u8] = include_bytes!("../../fixtures/capture/mix.cubin");
const INVALID_VALUE: i32 = 1;
const INVALID_CONFIGURATION: i32 = 9;
const NOT_READY: i32 = 600;
const ILLEGAL_ADDRESS: i32 = 700;
/// More than a chunk of a capture, and no multiple of one.
const ARRAY_BYTES: usize = 3 << 19;
const WEIGHTS: [f32; 8] = [2.0, 3.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
const OLD_SUM: f32 = 7.0;

unsafe extern "C" {
    safe fn _exit(status: i32) -> !;
}

#[unsafe(no_mangle)]
extern "C" fn run_steps() {
    start();
    cupti::module_loaded(CUBIN);
    for step in env::args().skip(1) {
        let (name, value) = step.split_once('=').unwrap_or((&step, "1"));
        run_step(name, value);
        println!("did {step}");
    }
}

/// `launch=NAME,BLOCKS,THREADS,MICROS`, a way of `bring_back` with its results, or a step with a number.
fn run_step(name: &str, value: &str) {
    let number = || value.parse::<u64>().unwrap();
    match name {
        "launch" | "beside" => {
            let [symbol, blocks, threads, micros] = value.split(',').collect::<Vec<_>>()[..] else {
                panic!("write {name}=NAME,BLOCKS,THREADS,MICROS");
            };
            let kernel = Kernel {
                symbol: &CString::new(symbol).unwrap(),
                blocks: blocks.parse().unwrap(),
                threads: threads.parse().unwrap(),
                micros: micros.parse().unwrap(),
                is_beside: name == "beside",
            };
            launch::launch(kernel, &[], || {});
        }
        "blend" => blend(number()),
        "scale" => scale(c"scale", number(), array(|_| {})),
        "scale_rows" => scale(c"scale_rows", number(), array(|_| {})),
        "host" => scale(c"scale", 1, array(|array| array.is_host = true)),
        "peer" => scale(c"scale", 1, array(|array| array.device = 1)),
        "gib" => scale(c"scale", 1, array(|array| array.bytes = number() << 30)),
        "pieces" => scale(c"scale", 1, array(|array| array.piece_bytes = 1 << 19) + (1 << 19)),
        "slices" => slices(0),
        "cooperative" => slices(1),
        "carve_out" => gpu().has_carve_out = true,
        "access_policy" => gpu().has_access_policy = true,
        "load_mix" => cupti::module_loaded(MIX_CUBIN),
        "load" => cupti::module_loaded(&std::fs::read(value).unwrap()),
        "mix" => mix(number(), |_| OLD_SUM, false),
        "remix" => mix(number(), mixed, false),
        "add" => mix(number(), |_| OLD_SUM, true),
        "race" => race(),
        "lookalike" => {
            launch(c"_Z6divide5uint2", 1, &[&[array(|array| array.is_host = true)]], || {})
        }
        "texture" => {
            cupti::call("cuTexObjectCreate", &[ptr::from_ref(&number()) as u64], || {});
            launch(c"sample", 1, &[&[number()]], || {});
        }
        "graph" => graph("cuStreamBeginCapture_v2", number()),
        "recapture" => graph("cuStreamBeginRecaptureToGraph_ptsz", number()),
        "node" => Executable::new(flat_copy(0, 0, 0)).launch(usual(c"scale", 1), |_| {}),
        "managed" => results::stand_in_allocate_managed(),
        "query" => cupti::call_for("cuStreamQuery", c"", &[], NOT_READY, || {}),
        "refused" => (0..number())
            .for_each(|_| cupti::call_for("cuFuncSetAttribute", c"", &[], INVALID_VALUE, || {})),
        "misconfigured" => {
            cupti::call_for("cudaLaunchKernel", c"scale", &[], INVALID_CONFIGURATION, || {})
        }
        "fault" => launch(c"scale", 1, &[], || gpu().status = ILLEGAL_ADDRESS),
        "die" => launch(c"scale", 1, &[], || process::exit(9)),
        "exit" => process::exit(number() as i32),
        "vanish" => _exit(0),
        "serve" => {
            println!("serving");
            loop {
                thread::park();
            }
        }
        way => assert!(bring_back(way, &words(value)), "there is no step {way}"),
    }
}

/// Floats, but `7i` is an integer, and `shared` and `new` are what that memory holds unwritten.
/// `2.5*100` repeats one.
fn words(list: &str) -> Vec<u8> {
    let word = |text: &str| match (text, text.strip_suffix('i')) {
        ("shared", _) => results::stand_in_shared_word(),
        ("new", _) => results::stand_in_new_word(),
        (_, Some(integer)) => integer.parse::<i32>().unwrap() as u32,
        (_, None) => text.parse::<f32>().unwrap().to_bits(),
    };
    let repeated = |item: &str| {
        let (text, count) = item.split_once('*').unwrap_or((item, "1"));
        word(text).to_le_bytes().repeat(count.parse().unwrap())
    };
    list.split(',').map(repeated).collect::<Vec<_>>().concat()
}

/// Records `scale` into a graph, and launches that so many times.
fn graph(begin: &str, launches: u64) {
    cupti::call(begin, &[], || gpu().is_capturing = true);
    launch(c"scale", 1, &[], || {});
    cupti::call("cuStreamEndCapture", &[], || gpu().is_capturing = false);
    let graph = Executable::new(flat_copy(0, 0, 0));
    (0..launches).for_each(|_| graph.launch(usual(c"scale", 1), |_| {}));
}

/// `scale` changes nothing. Another thread's launch has begun before it, and changes its memory
/// as soon as `scale` runs, or else after a while.
fn race() {
    let (values, patience) = (array(|_| {}), Duration::from_millis(300));
    let [(begun, has_begun), (runs, is_running), (done, is_done)] =
        [(); 3].map(|()| mpsc::channel());
    let other = thread::spawn(move || {
        launch(c"other", 1, &[], || {
            begun.send(()).unwrap();
            let _ = is_running.recv_timeout(patience);
            invert(values);
            done.send(()).unwrap();
        })
    });
    has_begun.recv().unwrap();
    launch(c"scale", 1, &[&[values]], || {
        let _ = runs.send(());
        is_done.recv().unwrap();
    });
    other.join().unwrap();
}

/// The address of new random bytes.
fn array(adjust: impl FnOnce(&mut Allocation)) -> u64 {
    let mut gpu = gpu();
    let mut contents = vec![0; ARRAY_BYTES];
    fastrand::Rng::with_seed(gpu.allocations.len() as u64).fill(&mut contents);
    let allocation = gpu.allocate(contents);
    adjust(allocation);
    allocation.address
}

fn invert(address: u64) {
    gpu().memory(address, 1).unwrap()[0] ^= u8::MAX;
}

fn launch(symbol: &CStr, blocks: u64, arguments: &[&[u64]], work: impl FnOnce()) {
    launch::launch(usual(symbol, blocks), arguments, work);
}

fn scale(symbol: &CStr, blocks: u64, values: u64) {
    launch(symbol, blocks, &[&[values], &[blocks * THREADS]], || invert(values));
}

/// A struct, a table whose first `repeats` pointers are equal, and a `__constant__`.
fn blend(repeats: u64) {
    let weights = gpu().allocate(vec![1; WEIGHTS_BYTES]).address;
    gpu().weights = Some(weights);
    let mut inputs = vec![array(|_| {}); repeats as usize];
    inputs.push(array(|_| {}));
    let table =
        gpu().allocate(inputs.iter().flat_map(|input| input.to_le_bytes()).collect()).address;
    let sum = array(|_| {});
    let batch = [table, sum, inputs.len() as u64 | 1000 << 32];
    launch(c"_Z5blend5Batch", 4, &[&batch], || invert(sum + ARRAY_BYTES as u64 - 1));
}

fn floats(count: u64, value: impl Fn(u64) -> f32) -> Vec<u8> {
    (0..count).flat_map(|index| value(index).to_le_bytes()).collect()
}

fn input(number: u64, index: u64) -> f32 {
    (index % 10 + number) as f32
}

fn mixed(index: u64) -> f32 {
    WEIGHTS[0] * input(0, index) + WEIGHTS[1] * input(1, index)
}

/// `mix` of fixtures/on_cpu/mix.cu. As in a pool of memory, one allocation has the second input, the
/// sum, and the table of inputs. After the sum lie huge numbers and an old pointer.
fn mix(length: u64, old_sum: fn(u64) -> f32, adds: bool) {
    let weights = gpu().allocate(floats(8, |index| WEIGHTS[index as usize])).address;
    gpu().weights = Some(weights);
    let first = gpu().allocate(floats(length, |index| input(0, index))).address;
    let mut pool = floats(length, |index| input(1, index));
    pool.extend(floats(length, old_sum));
    pool.extend(floats(8, |_| 1e30));
    pool.extend(first.to_le_bytes());
    let table_offset = pool.len() as u64;
    pool.extend([first, 0].map(u64::to_le_bytes).concat());
    let second = gpu().allocate(pool).address;
    let write = |address: u64, bytes: &[u8]| {
        gpu().memory(address, bytes.len()).unwrap().copy_from_slice(bytes)
    };
    let (sum, table) = (second + 4 * length, second + table_offset);
    write(table + 8, &second.to_le_bytes());

    let batch = [table, sum, length | u64::from(adds) << 32];
    let new_sum = |index| if adds { mixed(index) + old_sum(index) } else { mixed(index) };
    let kernel = || write(sum, &floats(length, new_sum));
    launch(c"_Z3mix5Batchl", length.div_ceil(THREADS), &[&batch, &[0]], kernel);
}

/// `split(float*, const float*, double)` on two parts of one allocation, with a cluster and with
/// its arguments in one buffer.
fn slices(cooperative: u64) {
    let input = array(|_| {});
    let arguments = [input + 512, input, 0.5f64.to_bits()];
    let function = Function { parameter_bytes: vec![8; 3], resolved: None };
    let bytes = size_of_val(&arguments);
    let extra = [2, &raw const bytes as u64, 1, arguments.as_ptr() as u64, 0];
    let attributes = [[2, cooperative, 0, 0, 0, 0, 0, 0, 0], [4, 2 | 1 << 32, 1, 0, 0, 0, 0, 0, 0]];
    let kernel = usual(c"_Z5splitPfPKfd", 6);
    let [a, b, c, d] = shape(kernel, 4096);
    let config = [a, b, c, d, 0, attributes.as_ptr() as u64, 2];
    let parameters =
        [config.as_ptr() as u64, ptr::from_ref(&function) as u64, 0, extra.as_ptr() as u64];
    cupti::call_for("cuLaunchKernelEx", kernel.symbol, &parameters, 0, || {
        launch::run(kernel);
        invert(input + 512);
    });
}
