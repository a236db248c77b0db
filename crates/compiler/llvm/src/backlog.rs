//! The modules that still wait for LLVM when a program ends. A helper compiles them for the cache, so that the next
//! run finds them there.
//!
//! It gives way to all other work, only one runs for each cache, and it starts no compile after its deadline.

use crate::protocol::Request;
use crate::server::{Session, WATCH_INTERVAL};
use crate::{Failure, Llvm, Module, cache, connection, system};
use std::fs::{File, TryLockError};
use std::io::{self, BufReader, BufWriter, Seek};
use std::path::Path;
use std::time::{Duration, Instant};

const DEADLINE: Duration = Duration::from_secs(30);

/// The most wanted module comes first. It does not wait for any compile.
pub fn leave<'m>(modules: impl Iterator<Item = &'m Module>, helper: &Path, llvm: &Llvm) -> io::Result<()> {
    let mut modules = modules.filter(|module| module.cache_entry.is_some()).peekable();
    if modules.peek().is_none() {
        return Ok(());
    }
    let mut writer = BufWriter::new(tempfile::tempfile()?);
    modules.try_for_each(|module| module.request().send(&mut writer))?;
    let mut file = writer.into_inner()?;
    file.rewind()?;
    connection::start_helper(helper, llvm, file.into())
}

pub(crate) fn work_off(file: File) -> io::Result<()> {
    system::give_way();
    let deadline = Instant::now() + DEADLINE;
    let mut reader = BufReader::new(file);
    let mut turn = None;
    while let Some(request) = Request::receive(&mut reader)?.filter(|_| Instant::now() < deadline) {
        let entry = request.cache_entry().ok_or(io::ErrorKind::InvalidInput)?.to_owned();
        let (_, session) = match &mut turn {
            Some(turn) => turn,
            None => turn.insert((lock(cache::make_directory_of(&entry)?, deadline)?, Session::start()?)),
        };
        // Another run may have wanted the same.
        if !entry.exists() && matches!(session.compile(request, || true), None | Some(Err(Failure::OverLimit(_)))) {
            break;
        }
    }
    Ok(())
}

fn lock(directory: &Path, deadline: Instant) -> io::Result<File> {
    let directory = File::open(directory)?;
    loop {
        match directory.try_lock() {
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => std::thread::sleep(WATCH_INTERVAL),
            outcome => return Ok(outcome.map(|()| directory)?),
        }
    }
}
