//! Builds the files that `rukh` carries inside itself, since `cargo install` copies only executables.
#![allow(clippy::print_stdout, reason = "a build script talks to cargo on its standard output")]

mod list;
mod shims;
mod table;

use anyhow::{Context, Result, ensure};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() -> Result<()> {
    let out = PathBuf::from(env::var_os("OUT_DIR").context("no OUT_DIR")?);
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    ensure!(env::var("CARGO_CFG_TARGET_OS")? == "linux", "rukh runs on Linux only");
    build_library(&crates, &out)?;
    watch(&crates.join("support/settings/src/soname.rs"));
    build_small(&crates, &out, "audit", &["-Clink-arg=-nostartfiles"])?;
    build_small(&crates, &out, "view", &[])?;
    shims::executable(&out, "rukh-llvm-helper", "rukh_llvm_helper_main")?;
    shims::executable(&out, "rukh-chooser", "rukh_chooser_main")?;

    // Each with the name that `--system` knows it by. rukh's own have none.
    let own = ["librukh.so", "librukh-audit.so", "rukh-llvm-helper", "rukh-chooser"];
    let mut files = own.map(|path| ("", path.to_owned())).to_vec();
    files.push((table::HSA.name, "librukh-view.so".to_owned()));
    let mut aliases = Vec::new();
    let exports = shims::exports(&out)?;
    let with_symbols = |library| Ok((library, read_symbols(&crates, library)?));
    let libraries = table::LIBRARIES.iter().map(with_symbols).collect::<Result<Vec<_>>>()?;
    shims::require_listed(&libraries, &exports)?;
    for (library, symbols) in libraries {
        let shared = if library.is_fallback { "fallback/" } else { "" };
        let path = format!("{shared}{}", library.soname);
        shims::library(&out, &path, library, &symbols, &exports)?;
        files.push((library.name, path));
        for alias in library.aliases {
            aliases.push((library.name, format!("{shared}{alias}"), library.soname.to_owned()));
        }
        if !library.is_fallback && !library.is_exclusive {
            for name in library.aliases.iter().chain([&library.soname]) {
                aliases.push((library.name, format!("optional/{name}"), format!("../{name}")));
            }
        }
    }
    for program in table::PROGRAMS {
        let path = format!("bin/{}", program.name);
        shims::executable(&out, &path, program.main)?;
        files.push((program.name, path));
    }

    let mut hasher = DefaultHasher::new();
    let mut list = String::new();
    for (name, path) in files {
        fs::read(out.join(&path))?.hash(&mut hasher);
        list += &format!("({name:?}, {path:?}, include_bytes!({:?})),", out.join(&path));
    }
    aliases.hash(&mut hasher);
    let source = [
        format!("static FILES: &[(&str, &str, &[u8])] = &[{list}];\n"),
        format!("static ALIASES: &[(&str, &str, &str)] = &{aliases:?};\n"),
        format!("const BUILD: &str = \"{:016x}\";\n", hasher.finish()),
    ];
    Ok(fs::write(out.join("files.rs"), source.concat())?)
}

fn read_symbols(crates: &Path, library: &table::Library) -> Result<String> {
    let lists = library.symbols.iter().map(|list| crates.join("faces/librukh/symbols").join(list));
    Ok(lists.inspect(|list| watch(list)).map(fs::read_to_string).collect::<Result<_, _>>()?)
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn run(command: &mut Command) -> Result<()> {
    let status = command
        .stdout(std::io::stderr())
        .status()
        .with_context(|| format!("cannot run {:?}", command.get_program()))?;
    ensure!(status.success(), "{command:?} failed");
    Ok(())
}

/// By a cargo of its own, since a package cannot depend on a `cdylib`.
fn build_library(crates: &Path, out: &Path) -> Result<()> {
    // The outer build holds the lock of its directory. One beside it serves all profiles.
    let directory = out.ancestors().nth(4).context("OUT_DIR is too shallow")?.join("carried");
    let target = env::var("TARGET")?;
    let mut cargo = Command::new(env::var_os("CARGO").context("no CARGO")?);
    cargo.args(["build", "--profile", "runtime", "--package", "librukh", "--target", &target]);
    cargo.arg("--manifest-path").arg(crates.join("faces/librukh/Cargo.toml")).arg("--target-dir").arg(&directory);
    run(cargo
        .env("CARGO_BUILD_BUILD_DIR", &directory)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CLIPPY_ARGS"))?;

    let built = directory.join(target).join("runtime");
    fs::copy(built.join("librukh.so"), out.join("librukh.so"))?;
    let rule = fs::read_to_string(built.join("librukh.d"))?.replace("\\ ", "\0");
    let sources = rule.split_once(": ").context("librukh.d has no rule")?.1.split_whitespace();
    sources.for_each(|source| watch(Path::new(&source.replace('\0', " "))));
    ["../Cargo.toml", "../Cargo.lock"].into_iter().for_each(|file| watch(&crates.join(file)));
    Ok(())
}

/// A library in `support` that enters every process, and so has no `std`. rustc itself builds it, since one package
/// of a workspace cannot choose how it panics.
fn build_small(crates: &Path, out: &Path, name: &str, flags: &[&str]) -> Result<()> {
    let sources = crates.join(format!("support/{name}/src"));
    watch(&sources);
    let mut rustc = Command::new(env::var_os("RUSTC").context("no RUSTC")?);
    rustc.args(["--edition=2024", "--crate-type=cdylib", "--target", &env::var("TARGET")?]);
    rustc.args(["-Copt-level=2", "-Cpanic=abort", "-Cstrip=symbols", "-Clink-arg=-Wl,--no-undefined"]);
    rustc.arg(format!("--crate-name=rukh_{name}")).args(flags);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    run(rustc.arg(sources.join("lib.rs")).arg("-o").arg(out.join(format!("librukh-{name}.so"))))
}
