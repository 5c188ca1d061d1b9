//! Ctrl-C ends the process and its children at once, but never in the middle of a write.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// The process groups that must not outlive us. Whoever holds the lock keeps a signal waiting.
static GROUPS: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());

/// What each [`Undo`] has to do, by its number.
static UNDOS: Mutex<BTreeMap<usize, Work>> = Mutex::new(BTreeMap::new());

type Work = Box<dyn FnOnce() + Send>;

/// Work that is done once: when this is dropped, or when a signal has ended the children.
pub struct Undo(usize);

impl Undo {
    /// Signals wait while `work` runs, so it must not call [`postponed`].
    pub fn new(work: impl FnOnce() + Send + 'static) -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        undos().insert(number, Box::new(work));
        Self(number)
    }

    pub fn cancel(self) {
        undos().remove(&self.0);
    }
}

impl Drop for Undo {
    fn drop(&mut self) {
        postponed(|| undos().remove(&self.0).map(|work| work()));
    }
}

fn undos() -> MutexGuard<'static, BTreeMap<usize, Work>> {
    UNDOS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn groups() -> MutexGuard<'static, BTreeSet<u32>> {
    GROUPS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` to its end, even if a signal comes meanwhile.
pub fn postponed<T>(work: impl FnOnce() -> T) -> T {
    let _groups = groups();
    work()
}

/// Starts `command` in a process group of its own, so that all that it starts can be killed too.
pub fn spawn_group(command: &mut Command) -> io::Result<Child> {
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let mut groups = groups();
    command.spawn().inspect(|child| _ = groups.insert(child.id()))
}

pub fn kill_group(leader: &mut Child) {
    groups().remove(&leader.id());
    #[cfg(unix)]
    unix::kill(leader.id());
    let _ = leader.kill();
}

/// Runs the user's own program to its end. From now on a signal is for that program alone, so
/// that what it leaves is still reported.
#[cfg(target_os = "linux")]
pub fn run_in_foreground(command: &mut Command) -> io::Result<std::process::ExitStatus> {
    let mut child = postponed(|| {
        command.spawn().inspect(|child| unix::set_foreground(unix::Foreground::Running(child.id())))
    })?;
    let status = child.wait();
    unix::set_foreground(unix::Foreground::Ended);
    status
}

/// Ends the process as a signal would, with its children and after each [`Undo`].
pub fn exit() -> ! {
    let _signals_wait = clean_up(groups());
    std::process::exit(0)
}

/// It gives the lock back, so that no further child or write starts before the process has ended.
fn clean_up(groups: MutexGuard<'static, BTreeSet<u32>>) -> MutexGuard<'static, BTreeSet<u32>> {
    #[cfg(unix)]
    groups.iter().copied().for_each(unix::kill);
    std::mem::take(&mut *undos()).into_values().for_each(|work| work());
    groups
}

pub fn install() {
    #[cfg(unix)]
    unix::install();
}

#[cfg(unix)]
mod unix {
    use rustix::process::{Pid, Signal, kill_process, kill_process_group};
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithRawSiginfo;
    use std::sync::{Mutex, PoisonError};

    #[derive(Clone, Copy)]
    pub enum Foreground {
        Probe,
        Running(u32),
        Ended,
    }

    static FOREGROUND: Mutex<Foreground> = Mutex::new(Foreground::Probe);

    pub fn set_foreground(foreground: Foreground) {
        *FOREGROUND.lock().unwrap_or_else(PoisonError::into_inner) = foreground;
    }

    /// The terminal sends its Ctrl-C to the program too, and many servers quit at once on a second.
    fn pass_on(signal: &libc::siginfo_t, program: u32) {
        let is_from_terminal = signal.si_signo == SIGINT && signal.si_code > 0;
        let both = Pid::from_raw(program as i32).zip(Signal::from_named_raw(signal.si_signo));
        if let Some((program, signal)) = both.filter(|_| !is_from_terminal) {
            // It may have ended already.
            let _ = kill_process(program, signal);
        }
    }

    pub fn kill(group: u32) {
        if let Some(group) = Pid::from_raw(group as i32) {
            // It may have ended already.
            let _ = kill_process_group(group, Signal::KILL);
        }
    }

    pub fn install() {
        // SAFETY: no other thread runs yet, and no handler is there to be lost. It gives the old
        // disposition, which shows whether `nohup` has asked to go on after a hang-up.
        let ignores_hang_up = unsafe { libc::signal(SIGHUP, libc::SIG_IGN) } == libc::SIG_IGN;
        let hang_up = (!ignores_hang_up).then_some(SIGHUP);
        let wanted = [SIGINT, SIGTERM].into_iter().chain(hang_up);
        // Without the handler a signal still ends the process, only less tidily.
        let Ok(mut signals) = SignalsInfo::<WithRawSiginfo>::new(wanted) else { return };
        std::thread::spawn(move || {
            for signal in signals.forever() {
                let groups = super::groups();
                match *FOREGROUND.lock().unwrap_or_else(PoisonError::into_inner) {
                    Foreground::Probe => {
                        let _signals_wait = super::clean_up(groups);
                        let _ = signal_hook::low_level::emulate_default_handler(signal.si_signo);
                    }
                    Foreground::Running(program) => pass_on(&signal, program),
                    Foreground::Ended => {}
                }
            }
        });
    }
}
