//! Tiny files that only jump into `librukh.so`. They give it other names, and symbol versions, which a Rust library
//! cannot define.

use crate::run;
use anyhow::{Result, bail};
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

fn link(out: &Path, name: &str, assembly: &str, flags: &[&str]) -> Result<()> {
    fs::write(out.join(format!("{name}.s")), format!("{assembly}.section .note.GNU-stack, \"\", %progbits\n"))?;
    let mut cc = Command::new(env::var_os("RUSTC_LINKER").unwrap_or_else(|| "cc".into()));
    run(cc.current_dir(out).args(flags).args([
        &format!("{name}.s"),
        "-o",
        name,
        "-s",
        "-L.",
        "-lrukh",
        "-Wl,-rpath,$ORIGIN",
    ]))
}

/// `symbols` has a line `VERSION:` before the names of each version. A name goes to itself with `prefix` before it,
/// or else to `missing` with that prefix.
pub fn library(out: &Path, soname: &str, prefix: &str, symbols: &str) -> Result<()> {
    let library = fs::read(out.join("librukh.so"))?;
    let exports = ElfFile64::<object::Endianness>::parse(&*library)?.exports()?;
    let mut unused: HashSet<_> =
        exports.iter().filter_map(|export| str::from_utf8(export.name()).ok()?.strip_prefix(prefix)).collect();
    unused.remove("missing");

    let (mut assembly, mut script) = (String::new(), String::new());
    for line in symbols.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(version) = line.strip_suffix(':') {
            writeln!(script, "{}{version} {{", if script.is_empty() { "" } else { "};\n" })?;
            continue;
        }
        writeln!(script, "  {line};")?;
        assembly += &match unused.remove(line) {
            true => jump(line, &format!("{prefix}{line}"), None)?,
            false => jump(line, &format!("{prefix}missing"), Some(line))?,
        };
    }
    if !unused.is_empty() {
        bail!("the list for {soname} lacks {unused:?}");
    }
    fs::write(out.join(format!("{soname}.map")), script + "};\n")?;
    // Its threads outlive any `dlclose`.
    link(
        out,
        soname,
        &assembly,
        &["-shared", "-nostdlib", &format!("-Wl,-soname,{soname},--version-script,{soname}.map,-z,nodelete")],
    )
}

pub fn executable(out: &Path, name: &str, main: &str) -> Result<()> {
    link(out, name, &jump("main", main, None)?, &[])
}
