//! The agent's end of the socket.

use crate::protocol::{Event, SOCKET_VARIABLE};
use crate::wire::Wire;
use std::ffi::c_int;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process;
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

/// If `probe` has gone, a plain write would end the program with SIGPIPE.
const MSG_NOSIGNAL: c_int = 0x4000;

/// Read once, as the program may change its environment.
static SOCKET: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::var_os(SOCKET_VARIABLE).unwrap_or_default().into());

/// The link for events that have no answer, and the process that it belongs to.
static REPORTS: OnceLock<(Mutex<Link>, u32)> = OnceLock::new();

unsafe extern "C" {
    fn send(socket: c_int, start: *const u8, bytes: usize, flags: c_int) -> isize;
}

pub struct Link(UnixStream);

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn keep_for_reports(link: Link) {
    REPORTS.get_or_init(|| (Mutex::new(link), process::id()));
}

/// A forked child has its parent's links and locks, but cannot use its CUDA.
pub fn is_forked() -> bool {
    REPORTS.get().is_some_and(|&(_, owner)| owner != process::id())
}

pub fn report(event: &Event) {
    report_with(|link| link.send(event));
}

/// No other thread's report comes between the parts that `send` sends.
pub fn report_with(send: impl FnOnce(&mut Link) -> io::Result<()>) {
    if let Some((link, _)) = REPORTS.get() {
        let _ = send(&mut locked(link));
    }
}

impl Link {
    pub fn connect() -> io::Result<Self> {
        UnixStream::connect(&*SOCKET).map(Self)
    }

    pub fn send(&mut self, value: &impl Wire) -> io::Result<()> {
        self.write_all(&value.encoded())
    }

    pub fn receive<T: Wire>(&mut self) -> io::Result<T> {
        T::take(&mut self.0)
    }
}

/// Whether this process may read the byte at `address`. The kernel tries it, so nothing crashes.
pub fn is_readable(address: u64) -> bool {
    UnixStream::pair().is_ok_and(|(socket, _other_end)| {
        // SAFETY: the socket is open, and the kernel checks the address.
        unsafe { send(socket.as_raw_fd(), address as *const u8, 1, MSG_NOSIGNAL) == 1 }
    })
}

impl Write for Link {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SAFETY: the socket is open, and the slice outlives the call.
        let sent = unsafe { send(self.0.as_raw_fd(), bytes.as_ptr(), bytes.len(), MSG_NOSIGNAL) };
        usize::try_from(sent).map_err(|_| io::Error::last_os_error())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
