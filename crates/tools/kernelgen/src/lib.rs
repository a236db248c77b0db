//! `tf_to_kernel`: compiles a function of TensorFlow's element-wise operations to a host object that holds GPU code.
//! Private to rukh.
//!
//! `parse` reads MLIR into a `Function`. `operations` and `special` say what each operation means for one element, in
//! terms of `scalar`, which writes LLVM IR. `kernel` puts a loop around that, `host` adds TensorFlow's calling
//! convention, and `compile` drives LLVM and lld, each in a process of its own.
#![forbid(unsafe_code)]

mod compile;
mod flags;
mod function;
mod host;
mod kernel;
mod message;
mod operations;
mod parse;
mod scalar;
mod special;
mod tokens;

use flags::Flags;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{fs, panic};

const LARGEST_INPUT: u64 = 16 << 20;

/// The whole program. `arguments` are without its name, and `helper` is LLVM's. Gives the exit status.
pub fn main(arguments: &[OsString], helper: PathBuf) -> u8 {
    let outcome = panic::catch_unwind(|| match Flags::parse(arguments)? {
        Some(flags) => run(&flags, helper),
        None => io::stdout().write_all(flags::HELP.as_bytes()).or(Ok(())),
    });
    let Err(message) = outcome.unwrap_or_else(|_| Err(message::plain("this is a fault of rukh's own"))) else {
        return 0;
    };
    let _ = writeln!(io::stderr(), "{message}");
    1
}

fn run(flags: &Flags, helper: PathBuf) -> Result<(), String> {
    let cannot = |what, path: &Path, error| message::plain(&format!("cannot {what} {}: {error}", path.display()));
    let source = read(&flags.input).map_err(|error| cannot("read", &flags.input, error))?;
    let source = String::from_utf8_lossy(&source);
    let source = source.trim_start_matches('\u{feff}');
    let functions = parse::module(source).map_err(|error| error.within(&flags.input.to_string_lossy(), source))?;
    let object = compile::object(&functions, flags, helper).map_err(|reason| message::plain(&reason))?;
    write(&flags.output, &object).map_err(|error| cannot("write", &flags.output, error))
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if fs::File::open(path)?.take(LARGEST_INPUT + 1).read_to_end(&mut bytes)? as u64 > LARGEST_INPUT {
        return Err(io::Error::other(format!("the limit is {} MiB", LARGEST_INPUT >> 20)));
    }
    Ok(bytes)
}

/// A build must never find half of a file.
fn write(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Renaming would replace a link, or a device such as /dev/null.
    if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
        return fs::write(path, bytes);
    }
    let directory = path.parent().filter(|parent| *parent != Path::new("")).unwrap_or(Path::new("."));
    let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(directory)?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}
