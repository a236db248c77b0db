//! Lays out the libraries that this executable carries, where programs can load them.

use anyhow::{Context, Result, ensure};
use std::fs::{self, DirBuilder, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

include!(concat!(env!("OUT_DIR"), "/files.rs"));

const LINKS: [(&str, &str); 1] = [("libamdhip64.so", "libamdhip64.so.5")];

/// Each build has a directory of its own. It is not in the cache, which a user may clear while programs run.
pub fn lay_out() -> Result<PathBuf> {
    let own = rukh_settings::user_directory("XDG_DATA_HOME", ".local/share").and_then(|root| lay_out_in(&root).ok());
    own.map_or_else(
        || {
            let root = std::path::absolute(std::env::temp_dir())?.join(format!("rukh-{}", user()));
            lay_out_in(&root)
                .with_context(|| format!("cannot put rukh's libraries in the home directory, nor in {root:?}"))
        },
        Ok,
    )
}

#[allow(unsafe_code, reason = "std has no way to ask for the user")]
fn user() -> u32 {
    // SAFETY: geteuid only reads.
    unsafe { libc::geteuid() }
}

fn lay_out_in(root: &Path) -> Result<PathBuf> {
    ensure!(
        !root.as_os_str().as_encoded_bytes().iter().any(|byte| b":;$".contains(byte)),
        "the loader cannot take a path with `:`, `;` or `$`"
    );
    let directory = root.join(BUILD);
    DirBuilder::new().recursive(true).mode(0o700).create(&directory)?;
    let is_private = |metadata: fs::Metadata| metadata.uid() == user() && metadata.mode() & 0o022 == 0;
    ensure!(root.symlink_metadata()?.uid() == user() && is_private(root.metadata()?), "others can write to it");

    for (name, bytes) in FILES {
        let path = directory.join(name);
        if !path.metadata().is_ok_and(|file| file.len() == bytes.len() as u64) {
            // Other runs may be doing the same, and must never see half of a file.
            let mut file = tempfile::NamedTempFile::new_in(&directory)?;
            file.write_all(bytes)?;
            file.as_file().set_permissions(Permissions::from_mode(0o755))?;
            file.into_temp_path().persist(path)?;
        }
    }
    for (name, target) in LINKS {
        symlink(target, directory.join(name))
            .or_else(|error| if directory.join(name).exists() { Ok(()) } else { Err(error) })?;
    }
    Ok(directory)
}
