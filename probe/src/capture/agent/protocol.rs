//! What the agent and `probe` say to each other. Both compile this file.
//!
//! The agent reports `Event`s. Once a launch is answered with `Verdict::Stop`, the program waits
//! in that launch, and the agent answers each `Request` with a `Result<_, String>`.

use super::wire::{Wire, wire};

/// The variable that gives the agent the path of `probe`'s socket.
pub const SOCKET_VARIABLE: &str = "GPU_CONSTS_CAPTURE_SOCKET";
/// Of each chunk of a result but its last.
pub const RESULT_CHUNK_BYTES: usize = 1 << 20;
/// No GPU's memory lies below 4 GiB, or beyond the 57 bits of the widest page tables.
pub const ADDRESSES: std::ops::Range<u64> = 1 << 32..1 << 57;
/// The kernel of kernels/check.cu that the agent launches.
pub const POISON_KERNEL: &std::ffi::CStr = c"poison_shared";

wire! {
    /// With each of them, the agent reports the kernels that ran.
    #[derive(Clone, Copy, PartialEq)]
    pub enum Task {
        /// No call is watched, so that none is slower. Serial tracing runs one kernel at a time.
        Time { is_serial: bool },
        /// Reports each launch as it is made.
        List,
        /// And each module.
        Save,
        /// Reports modules and failed calls.
        Check { checks: Checks },
    }
}

wire! {
    #[derive(Clone, Copy, PartialEq)]
    pub struct Checks {
        pub reads_results: bool,
        /// The 32 bits that fill shared memory before each launch.
        pub shared_poison: Option<u64>,
        /// The 32 bits that fill each new allocation.
        pub allocation_poison: Option<u64>,
    }
}

wire! {
    /// All of one process go over its first link, but for modules and launches.
    pub enum Event {
        /// Answered with the bytes of CUPTI's path, and then a `Task`.
        Hello,
        CannotWatch { reason: String },
        /// From now on the process can run kernels.
        ContextCreated,
        /// Answered with `true`, so that `probe` knows a module before any launch from it.
        Module { cubin: Vec<u8> },
        /// Answered with a `Verdict` if the agent asks.
        Launch { launch: Launch, asks: bool },
        /// The nanoseconds are pairs of a start and an end, on a clock that all processes share.
        Ran { kernel: Executed, stream: u64, nanos: Vec<u64> },
        /// Some kernels have no time.
        Untimed { reason: String },
        Failed { function: String, error: String, symbol: Option<String> },
        /// Its chunks follow, each as a `Vec<u8>`.
        Result { origin: Origin, thread: u64, bytes: u64 },
        /// There may be results that are read only as the process ends.
        PinnedMemory,
        /// The program gets results in a way that the agent cannot follow.
        Unseen { reason: String },
        CannotPoison { reason: String },
        /// All has been reported. A process that is killed or calls `_exit` never says so.
        Ended,
    }
}

wire! {
    #[derive(Clone, Copy, PartialEq)]
    pub enum Origin {
        Copy,
        Mapped,
    }
}

wire! {
    /// A launch as the GPU ran it.
    #[derive(PartialEq, Eq, PartialOrd, Ord)]
    pub struct Executed {
        pub symbol: String,
        pub grid: [u64; 3],
        pub block: [u64; 3],
        pub static_shared_bytes: u64,
        pub dynamic_shared_bytes: u64,
        pub registers: u64,
    }
}

wire! {
    pub struct Launch {
        pub symbol: String,
        pub grid: [u64; 3],
        pub block: [u64; 3],
        /// Zeros without one.
        pub cluster: [u64; 3],
        pub shared_bytes: u64,
        pub is_cooperative: bool,
        /// A graph is being recorded, which any wait for the GPU would spoil.
        pub is_in_graph: bool,
    }
}

wire! {
    pub enum Verdict {
        Stop,
        AskAgain,
        /// About any launch of this kernel.
        NeverAsk,
    }
}

wire! {
    pub enum Request {
        /// Waits for the GPU, and gives a `Stopped`.
        Describe,
        /// Gives a `Span`, of 0 bytes if the kernel's module has no such variable.
        Variable { symbol: String },
        /// Gives an `Allocation` for each address that the driver knows.
        Locate { addresses: Vec<u64> },
        /// Gives the bytes.
        Read { span: Span },
        /// Lets the launch go, and waits for its end.
        Run,
        /// Lets the program go on. It has no answer.
        Release,
    }
}

wire! {
    pub struct Stopped {
        pub gpu_name: String,
        /// Such as 90.
        pub architecture: u64,
        pub arguments: Vec<Vec<u8>>,
        /// The handles of all texture and surface objects that exist.
        pub textures: Vec<u64>,
        /// Whether the launch or its kernel asks for a share of L1 as shared memory.
        pub has_carve_out: bool,
        /// Whether the launch or its stream asks to keep some memory in L2.
        pub has_access_policy: bool,
    }
}

wire! {
    #[derive(Clone, Copy)]
    pub struct Span {
        pub address: u64,
        pub bytes: u64,
    }
}

wire! {
    pub struct Allocation {
        pub span: Span,
        pub home: Home,
    }
}

wire! {
    #[derive(Clone, Copy, PartialEq)]
    pub enum Home {
        ThisGpu,
        OtherGpu,
        Host,
    }
}
