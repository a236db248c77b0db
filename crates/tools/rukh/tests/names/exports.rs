//! The lists of symbols, against Debian's libraries and against the manual.

use crate::support::{finish, libraries, rukh, source};
use rukh_settings::children;
use rukh_testkit::check_tool;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

/// How the public names of ROCm's libraries begin. AMD's export much else by accident.
const PUBLIC: [&str; 8] = ["hip", "__hip", "hsa_", "roc", "rsmi_", "miopen", "nccl", "rccl"];
/// Parts of names that begin so, and are in no header.
const PRIVATE: [&str; 2] = ["_internal", "_sqlite3_"];

pub struct Function {
    pub name: String,
    version: String,
    pub is_built: bool,
}

pub fn functions(library: &Path) -> Vec<Function> {
    let table = String::from_utf8(check_tool(Command::new("objdump").arg("-T").arg(library), b"")).unwrap();
    let parse = |line: &str| match line.split_once(" DF ")?.1.split_whitespace().collect::<Vec<_>>()[..] {
        ["*UND*", ..] => None,
        [section, _, ref version @ .., name] => {
            let version = version.first().unwrap_or(&"Base").to_string();
            Some(Function { name: name.to_owned(), version, is_built: section != ".lacking" })
        }
        _ => None,
    };
    table.lines().filter_map(parse).collect()
}

fn file_name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}

/// Each name under which rukh has a library, with its file.
fn shims() -> BTreeMap<String, PathBuf> {
    let all = children(&libraries()).chain(children(&libraries().join("fallback")));
    let is_shim = |path: &PathBuf| file_name(path).starts_with("lib") && !file_name(path).starts_with("librukh");
    all.filter(is_shim).map(|path| (file_name(&path).to_owned(), path)).collect()
}

/// Holds each of rukh's libraries against its namesake in the root, and gives the sonames that it found there.
pub fn hold_against(root: &Path) -> BTreeSet<String> {
    let mut held = BTreeSet::new();
    let mut absent = Vec::new();
    for (soname, shim) in shims().into_iter().filter(|(name, _)| !name.ends_with(".so")) {
        let amds = root.join("usr/lib/x86_64-linux-gnu").join(&soname);
        if !amds.exists() {
            continue;
        }
        let own: BTreeMap<_, _> = functions(&shim).into_iter().map(|it| (it.name, it.version)).collect();
        let is_public = |name: &str| {
            PUBLIC.iter().any(|start| name.starts_with(start)) && !PRIVATE.iter().any(|part| name.contains(part))
        };
        // HIP has a version script, so even its C++ names are meant.
        let wanted = functions(&amds).into_iter().filter(|it| is_public(&it.name) || soname.contains("amdhip"));
        let is_there = |it: &Function| own.get(&it.name).is_some_and(|own| it.version == "Base" || *own == it.version);
        absent.extend(wanted.filter(|it| !is_there(it)).map(|it| format!("{soname}: {} {}", it.name, it.version)));
        held.insert(soname);
    }
    assert!(absent.is_empty(), "rukh lacks\n{}", absent.join("\n"));
    held
}

#[test]
fn every_name_of_this_machines_rocm_is_exported() {
    let held = hold_against(Path::new("/"));
    assert!(held.contains("libamdhip64.so.5") && held.contains("libhsa-runtime64.so.1"), "{held:?}");
}

#[test]
fn every_soname_loads_alone() {
    let each = "for name; do LD_BIND_NOW=1 LD_PRELOAD=$name /bin/true; done";
    let ran = finish(rukh().args(["run", "sh", "-c", each, "sh"]).args(shims().keys()));
    assert_eq!((ran.status, &*ran.errors), (0, ""));
}

/// JAX's plugin counts on that.
#[test]
fn a_library_brings_in_what_amds_does() {
    for library in ["libhipsolver.so", "librocblas.so.4", "libMIOpen.so.1", "librccl.so.1"] {
        let script = format!("import ctypes; ctypes.CDLL('{library}').hipMalloc");
        let ran = finish(rukh().args(["run", "python3", "-c", &script]));
        assert_eq!(ran.status, 0, "{ran:?}");
    }
}

/// `UPDATE_SNAPSHOTS=1` rewrites the table.
#[test]
fn the_manual_counts_the_functions_of_every_library() {
    const HEAD: &str = "| library | sonames | functions | built |\n|---|---|---|---|\n";
    let mut families = BTreeMap::<_, (Vec<_>, BTreeMap<_, _>)>::new();
    for (name, shim) in shims() {
        let Some((stem, number)) = name.split_once(".so.") else { continue };
        let (numbers, all) = families.entry(stem.to_owned()).or_default();
        numbers.push(number.to_owned());
        let is_fallback = shim.parent().unwrap().ends_with("fallback");
        all.extend(functions(&shim).into_iter().map(|it| (it.name, it.is_built && !is_fallback)));
    }
    let mut table = HEAD.to_owned();
    for (stem, (numbers, all)) in families {
        let built = all.values().filter(|&&is_built| is_built).count();
        writeln!(table, "| `{stem}.so` | {} | {} | {built} |", numbers.join(", "), all.len()).unwrap();
    }

    let path = source("../../../../docs/functions.md");
    let manual = std::fs::read_to_string(&path).unwrap();
    let start = manual.find(HEAD).unwrap();
    let stated = &manual[start..=start + manual[start..].find("\n\n").unwrap()];
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        std::fs::write(path, manual.replace(stated, &table)).unwrap();
    } else {
        assert_eq!(stated, table);
    }
}
