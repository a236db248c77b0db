//! Removes the directories of other builds, and of runs that were killed, once nothing has used them for long.
//!
//! A process of `rukh` holds a shared lock on each directory that it uses. A program that was set up by `rukh env` has
//! no such process, so the library also marks its own file as read when it starts.

use rukh_settings::{LIBRARY_NAME, children};
use std::fs::File;
use std::io;
use std::path::Path;
use std::time::{Duration, SystemTime};

const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// Keeps the directory from being removed until this process ends.
pub fn claim(directory: &Path) -> io::Result<()> {
    let handle = File::open(directory)?;
    // A file system without locks still has the times to go by.
    if handle.lock_shared().is_ok() {
        std::mem::forget(handle);
    }
    Ok(())
}

/// Among the directories in `parent` whose names are chosen. What cannot be removed is left for a later run.
pub fn remove_unused(parent: &Path, is_chosen: impl Fn(&str) -> bool) {
    for directory in children(parent) {
        let name = directory.file_name().unwrap_or_default().to_string_lossy();
        if is_chosen(&name) && is_old(&directory) {
            let _ = remove_unless_claimed(&directory);
        }
    }
}

fn is_old(directory: &Path) -> bool {
    let Some(changed) = directory.symlink_metadata().ok().filter(|it| it.is_dir()).and_then(|it| it.modified().ok())
    else {
        return false;
    };
    let loaded = directory.join(LIBRARY_NAME).metadata().and_then(|library| library.accessed());
    let last_use = changed.max(loaded.unwrap_or(SystemTime::UNIX_EPOCH));
    last_use.elapsed().is_ok_and(|age| age > KEPT_FOR)
}

fn remove_unless_claimed(directory: &Path) -> io::Result<()> {
    let handle = File::open(directory)?;
    if !matches!(handle.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
        std::fs::remove_dir_all(directory)?;
    }
    Ok(())
}
