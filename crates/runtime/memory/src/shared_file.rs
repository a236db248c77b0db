//! Memory that several processes can map. It is a file with no name in any directory, so none is ever left behind.
//!
//! Another process opens it through its holder's `/proc/PID/fd`, which Linux allows only to the same user.

use rustix::fs::{MemfdFlags, Mode, OFlags, SealFlags};
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;

/// How another process finds a [`SharedFile`], for as long as its holder has it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct SharedName {
    pub process: u32,
    descriptor: RawFd,
    /// Random, since the numbers of processes and descriptors are used again.
    token: u64,
}

pub struct SharedFile {
    pub(crate) file: File,
    token: u64,
    pub size: u64,
}

fn token_of(link: &str) -> io::Result<u64> {
    let target = std::fs::read_link(link)?;
    let digits = target.to_str().and_then(|target| target.strip_prefix("/memfd:rukh-")?.split(' ').next());
    digits.and_then(|digits| digits.parse().ok()).ok_or_else(|| io::ErrorKind::NotFound.into())
}

fn link_to(descriptor: RawFd) -> String {
    format!("/proc/self/fd/{descriptor}")
}

impl SharedFile {
    /// It holds zeros.
    pub fn create(size: u64) -> io::Result<Self> {
        let token = RandomState::new().hash_one(std::process::id());
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let file = File::from(rustix::fs::memfd_create(format!("rukh-{token}"), flags)?);
        file.set_len(size)?;
        // A process that touched a page beyond its end would be killed.
        rustix::fs::fcntl_add_seals(&file, SealFlags::SHRINK)?;
        Ok(Self { file, token, size })
    }

    pub fn name(&self) -> SharedName {
        SharedName { process: std::process::id(), descriptor: self.file.as_raw_fd(), token: self.token }
    }

    pub fn open(name: SharedName) -> io::Result<Self> {
        let opened = Self::through(&format!("/proc/{}/fd/{}", name.process, name.descriptor))?;
        if opened.token == name.token { Ok(opened) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    /// A descriptor that is the program's to pass on and to close.
    pub fn export(&self) -> io::Result<OwnedFd> {
        Ok(self.file.try_clone()?.into())
    }

    /// From a descriptor that stays the program's.
    pub fn import(descriptor: RawFd) -> io::Result<Self> {
        Self::through(&link_to(descriptor))
    }

    fn through(link: &str) -> io::Result<Self> {
        // Nothing else may be opened, and the descriptor may have been closed and used again by the time that it is.
        token_of(link)?;
        let flags = OFlags::RDWR | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
        let file = File::from(rustix::fs::open(link, flags, Mode::empty())?);
        let token = token_of(&link_to(file.as_raw_fd()))?;
        let metadata = file.metadata()?;
        if metadata.uid() != rustix::process::geteuid().as_raw() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok(Self { file, token, size: metadata.len() })
    }
}
