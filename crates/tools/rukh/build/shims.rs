//! Tiny files that only jump into `librukh.so`. They give it other names, and symbol versions, which a Rust library
//! cannot define.

use crate::run;
use crate::table::Library;
use anyhow::{Context, Result, bail, ensure};
use object::Object;
use object::read::elf::ElfFile64;
use std::collections::HashSet;
use std::fmt::Write;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// The assembly for a function that goes to `target`, with the address of `text` as its argument if there is one.
fn jump(name: &str, target: &str, text: Option<&str>) -> Result<String> {
    let (load, branch) = match env::var("CARGO_CFG_TARGET_ARCH")?.as_str() {
        "x86_64" => ("lea 1f(%rip), %rdi", format!("jmp {target}@PLT")),
        "aarch64" => ("adr x0, 1f", format!("b {target}")),
        other => bail!("rukh does not run on {other}"),
    };
    let body = text.map_or(branch.clone(), |text| format!("{load}\n{branch}\n1: .asciz \"{text}\""));
    Ok(format!(".text\n.balign 16\n.globl {name}\n.type {name}, %function\n{name}:\n{body}\n"))
}

/// `path` is relative to `out`, where `librukh.so` is, and at most one directory down.
fn link(out: &Path, path: &str, assembly: &str, flags: &[&str]) -> Result<()> {
    let source = format!("{path}.s");
    let origin = if path.contains('/') { "$ORIGIN/.." } else { "$ORIGIN" };
    write(&out.join(&source), &format!("{assembly}.section .note.GNU-stack, \"\", %progbits\n"))?;
    let mut cc = Command::new(env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into()));
    cc.current_dir(out).args(flags).args([&source, "-o", path, "-s", "-L.", "-lrukh"]);
    run(cc.arg(format!("-Wl,-rpath,{origin}")))
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::create_dir_all(path.parent().context("a shim has no directory")?)?;
    Ok(fs::write(path, text)?)
}

pub fn exports(out: &Path) -> Result<HashSet<String>> {
    let library = fs::read(out.join("librukh.so"))?;
    let exports = ElfFile64::<object::Endianness>::parse(&*library)?.exports()?;
    Ok(exports.iter().map(|export| String::from_utf8_lossy(export.name()).into_owned()).collect())
}

/// The lines of a list of symbols, without its comments.
fn entries(symbols: &str) -> impl Iterator<Item = &str> {
    symbols.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// Fails if a face has a function that no program could reach. Each library comes with its list of symbols.
pub fn require_listed(libraries: &[(&Library, String)], exports: &HashSet<String>) -> Result<()> {
    let mut listed = HashSet::new();
    for (library, symbols) in libraries {
        for name in entries(symbols).map(|line| line.trim_start_matches('-')).chain([library.missing]) {
            listed.extend(library.prefixes.iter().map(|prefix| format!("{prefix}{name}")));
        }
    }
    let prefixes: Vec<_> = libraries.iter().flat_map(|(library, _)| library.prefixes).collect();
    let is_of_a_face = |name: &&String| prefixes.iter().any(|&prefix| name.starts_with(prefix));
    let unlisted: Vec<_> = exports.difference(&listed).filter(is_of_a_face).collect();
    ensure!(unlisted.is_empty(), "no list of symbols has {unlisted:?}");
    Ok(())
}

pub fn library(out: &Path, path: &str, library: &Library, symbols: &str, exports: &HashSet<String>) -> Result<()> {
    let Library { soname, prefixes, missing, last_version, .. } = *library;
    let missing = format!("{}{missing}", prefixes.last().context("a library has no prefix")?);
    let mut assembly = String::new();
    let mut script = String::new();
    let mut version = None;
    for line in entries(symbols).filter(|line| !line.starts_with('-')) {
        if let Some(next) = line.strip_suffix(':') {
            if version.is_some() && version == last_version {
                break;
            }
            writeln!(script, "{}{next} {{", if version.replace(next).is_some() { "};\n" } else { "" })?;
            continue;
        }
        if version.is_some() {
            writeln!(script, "  {line};")?;
        }
        assembly += &match prefixes.iter().map(|prefix| format!("{prefix}{line}")).find(|name| exports.contains(name)) {
            Some(target) => jump(line, &target, None)?,
            None if exports.contains(&missing) => jump(line, &missing, Some(line))?,
            None => bail!("librukh.so has neither {line} of {soname}, nor {missing}"),
        };
    }
    // Its threads outlive any `dlclose`.
    let mut options = format!("-Wl,-soname,{soname},-z,nodelete");
    if version.is_some() {
        write(&out.join(format!("{path}.map")), &(script + "};\n"))?;
        write!(options, ",--version-script,{path}.map")?;
    }
    link(out, path, &assembly, &["-shared", "-nostdlib", &options])
}

pub fn executable(out: &Path, path: &str, main: &str) -> Result<()> {
    link(out, path, &jump("main", main, None)?, &[])
}
