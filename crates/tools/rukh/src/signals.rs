//! Passes signals on to a child, and ends by the one that it died of.
#![allow(unsafe_code, reason = "std has no signals")]

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::{io, mem, ptr};

/// Signals are blocked, and taken one at a time.
pub struct Signals {
    blocked: libc::sigset_t,
    original: libc::sigset_t,
}

impl Signals {
    pub fn block() -> Self {
        // SAFETY: a set of signals is plain data, and the process has one thread.
        unsafe {
            let mut signals: Self = mem::zeroed();
            libc::sigfillset(&mut signals.blocked);
            // The terminal stops and continues both processes together.
            [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU]
                .into_iter()
                .for_each(|signal| _ = libc::sigdelset(&mut signals.blocked, signal));
            libc::sigprocmask(libc::SIG_BLOCK, &signals.blocked, &mut signals.original);
            // If this were ignored, the child's status would be lost.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            signals
        }
    }

    pub fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let original = self.original;
        // SAFETY: both calls are safe between fork and exec.
        let prepare = move || unsafe {
            // SIGKILL cannot be forwarded.
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::sigprocmask(libc::SIG_SETMASK, &original, ptr::null_mut());
            Ok(())
        };
        // SAFETY: as above.
        unsafe { command.pre_exec(prepare) }.spawn()
    }

    pub fn forward_to(&self, mut child: Child, on_interrupt: impl Fn()) -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            // SAFETY: the description is plain data. The child has not been collected, so its id is still its own.
            unsafe {
                let mut info: libc::siginfo_t = mem::zeroed();
                let signal = libc::sigwaitinfo(&self.blocked, &mut info);
                if signal == libc::SIGINT {
                    on_interrupt();
                }
                // What the kernel sends for a key has reached the child already. A hang-up may go to the leader alone.
                let is_ours_alone = info.si_code <= 0 && info.si_pid() != child.id() as libc::pid_t
                    || [libc::SIGHUP, libc::SIGALRM].contains(&signal);
                if signal > 0 && signal != libc::SIGCHLD && is_ours_alone {
                    libc::kill(child.id() as libc::pid_t, signal);
                }
            }
        }
    }
}

/// Ends as the child did. If that cannot be, gives the status that a shell would show.
pub fn die_of(signal: i32) -> u8 {
    // SAFETY: the calls change only this process, which has nothing left to do.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        let mut only = mem::zeroed();
        libc::sigaddset(&mut only, signal);
        libc::sigprocmask(libc::SIG_UNBLOCK, &only, ptr::null_mut());
        libc::raise(signal);
    }
    128 + signal as u8
}
