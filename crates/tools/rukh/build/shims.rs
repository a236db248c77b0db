//! Tiny files that only jump into `librukh.so`. They give it other names, and symbol versions, which a Rust library
//! cannot define.

use crate::list::{Entry, entries};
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
///
/// Those with a text are the functions that rukh lacks. They have a section of their own, so a shim's file tells which
/// they are.
fn jump(name: &str, target: &str, text: Option<&str>) -> Result<String> {
    let (load, branch) = match env::var("CARGO_CFG_TARGET_ARCH")?.as_str() {
        "x86_64" => ("lea 1f(%rip), %rdi", format!("jmp {target}@PLT")),
        "aarch64" => ("adr x0, 1f", format!("b {target}")),
        other => bail!("rukh does not run on {other}"),
    };
    let body = text.map_or(branch.clone(), |text| format!("{load}\n{branch}\n1: .asciz \"{text}\""));
    let section = if text.is_some() { ".section .lacking, \"ax\"" } else { ".text" };
    Ok(format!("{section}\n.balign 16\n.globl {name}\n.type {name}, %function\n{name}:\n{body}\n"))
}

fn data(name: &str, words: &[String]) -> String {
    let bytes = 8 * words.len();
    let words = words.join(", ");
    format!(".data\n.balign 16\n.globl {name}\n.type {name}, %object\n.size {name}, {bytes}\n{name}:\n.quad {words}\n")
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

/// Fails if a face has a function that no program could reach. Each library comes with its list of symbols.
pub fn require_listed(libraries: &[(&Library, String)], exports: &HashSet<String>) -> Result<()> {
    let mut listed = HashSet::new();
    for (library, symbols) in libraries {
        for name in entries(symbols).flat_map(|entry| entry.targets().to_vec()).chain([library.missing]) {
            listed.extend(library.prefixes.iter().map(|prefix| format!("{prefix}{name}")));
        }
    }
    let prefixes: Vec<_> = libraries.iter().flat_map(|(library, _)| library.prefixes).collect();
    let is_of_a_face = |name: &&String| prefixes.iter().any(|&prefix| name.starts_with(prefix));
    let unlisted: Vec<_> = exports.difference(&listed).filter(is_of_a_face).collect();
    ensure!(unlisted.is_empty(), "no list of symbols has {unlisted:?}");
    Ok(())
}

/// An empty library, which is all that the linker needs to record a dependency on this soname.
fn placeholder(out: &Path, soname: &str) -> Result<String> {
    let path = format!("placeholders/{soname}");
    if !out.join(&path).exists() {
        link(out, &path, "", &["-shared", "-nostdlib", &format!("-Wl,-soname,{soname}")])?;
    }
    Ok(path)
}

pub fn library(out: &Path, path: &str, library: &Library, symbols: &str, exports: &HashSet<String>) -> Result<()> {
    let Library { soname, prefixes, missing, last_version, needs, .. } = *library;
    let missing = format!("{}{missing}", prefixes.last().context("a library has no prefix")?);
    let built = |name: &str| prefixes.iter().map(|prefix| format!("{prefix}{name}")).find(|it| exports.contains(it));
    let word = |word: &&str| match word.parse::<i64>() {
        Ok(number) => Ok(number.to_string()),
        Err(_) => built(word).with_context(|| format!("librukh.so lacks {word}, which data of {soname} points to")),
    };
    let mut assembly = String::new();
    let mut script = String::new();
    let mut version = None;
    for entry in entries(symbols) {
        let name = match entry {
            Entry::Unexported(_) => continue,
            Entry::Version(_) if version.is_some() && version == last_version => break,
            Entry::Version(next) => {
                writeln!(script, "{}{next} {{", if version.replace(next).is_some() { "};\n" } else { "" })?;
                continue;
            }
            Entry::Data { name, words } => {
                assembly += &data(name, &words.iter().map(word).collect::<Result<Vec<_>>>()?);
                name
            }
            Entry::Function { name, target } => {
                assembly += &match built(target) {
                    Some(target) => jump(name, &target, None)?,
                    None if exports.contains(&missing) => jump(name, &missing, Some(target))?,
                    None => bail!("librukh.so has neither {target} of {soname}, nor {missing}"),
                };
                name
            }
        };
        if version.is_some() {
            writeln!(script, "  {name};")?;
        }
    }
    // Its threads outlive any `dlclose`.
    let mut options = format!("-Wl,-soname,{soname},-z,nodelete,--no-as-needed");
    if version.is_some() {
        write(&out.join(format!("{path}.map")), &(script + "};\n"))?;
        write!(options, ",--version-script,{path}.map")?;
    }
    let needed = needs.iter().map(|soname| placeholder(out, soname)).collect::<Result<Vec<_>>>()?;
    let flags = ["-shared", "-nostdlib", &options].into_iter().chain(needed.iter().map(String::as_str));
    link(out, path, &assembly, &Vec::from_iter(flags))
}

pub fn executable(out: &Path, path: &str, main: &str) -> Result<()> {
    link(out, path, &jump("main", main, None)?, &[])
}
