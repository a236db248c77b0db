//! What a program holds and needs, together with the libraries that the loader would give it.

use crate::rocm::{Rocm, parse_release};
use rukh_inspect::scan::{File, is_of_rocm};
use rukh_object::Target;
use rukh_settings::HipVersion;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

/// The code objects of these libraries are helpers that they pick among, or compile.
const RUNTIME: [&str; 6] = ["amdhip", "hsa-", "comgr", "hiprtc", "roctracer", "rocprof"];
const ABI_VERSION_AT: usize = 8;

/// Code that is used together: that of a file, or the loose code objects of a directory.
#[derive(Default, Serialize)]
pub struct Part {
    pub file: String,
    /// It belongs to the installed ROCm.
    pub of_rocm: bool,
    pub targets: BTreeSet<String>,
    /// Of its first code object. A compiler gives all the same one.
    #[serde(skip)]
    pub version: Option<u8>,
    /// The distinct lists of targets. A card needs code from each.
    #[serde(skip)]
    bundles: Vec<Vec<Target>>,
    /// Those of code objects that stand alone, among which the program chooses.
    #[serde(skip)]
    loose: Vec<Target>,
}

#[derive(Default, Serialize)]
pub struct Program {
    pub name: String,
    pub targets: BTreeSet<String>,
    /// The sonames of ROCm's libraries.
    pub needs: BTreeSet<String>,
    /// Those that neither it nor the installed ROCm has.
    pub missing: BTreeSet<String>,
    /// Those that it brings.
    #[serde(skip)]
    pub own: BTreeSet<String>,
    /// The newest of HIP's symbol versions that it imports.
    #[serde(skip)]
    pub newest_hip: Option<HipVersion>,
    pub parts: Vec<Part>,
    /// Its own files that link a library of ROCm.
    #[serde(skip)]
    pub clients: Vec<PathBuf>,
}

impl Part {
    fn lists(&self) -> impl Iterator<Item = &Vec<Target>> {
        self.bundles.iter().chain(Some(&self.loose).filter(|loose| !loose.is_empty()))
    }

    pub fn all_targets(&self) -> impl Iterator<Item = &Target> {
        self.lists().flatten()
    }

    pub fn has_some_code_for(&self, card: &Target) -> bool {
        self.all_targets().any(|code| code.runs_on(card))
    }

    pub fn has_all_code_for(&self, card: &Target) -> bool {
        self.lists().all(|list| list.iter().any(|code| code.runs_on(card)))
    }

    fn add(&mut self, targets: Vec<Target>, is_bundle: bool) {
        self.targets.extend(targets.iter().map(Target::to_string));
        if !is_bundle {
            self.loose.retain(|known| !targets.contains(known));
            self.loose.extend(targets);
        } else if !self.bundles.contains(&targets) {
            self.bundles.push(targets);
        }
    }
}

impl Program {
    pub fn read(name: &Path, rocm: Option<&Rocm>) -> Result<Self, String> {
        let mut program = Self { name: name.display().to_string(), ..Self::default() };
        let mut parts = BTreeMap::new();
        let mut wanted = Vec::new();
        let mut round = rukh_inspect::scan::locate(name)?;
        let mut seen = BTreeSet::new();
        let mut of_rocm = false;
        let mut chosen = rukh_settings::paths("LD_LIBRARY_PATH");
        // Inside `rukh run`, that list starts with rukh's own libraries.
        chosen.retain(|it| !it.join("librukh.so").exists());
        let installed = rocm.map_or(&[][..], |rocm| &rocm.directories);
        loop {
            rukh_inspect::scan::visit(&round, &mut |file| {
                let links = file.links();
                let names = links.soname.into_iter().chain(file.path.file_name().map(|it| it.to_string_lossy().into()));
                program.own.extend(names.filter(|_| !of_rocm));
                let versions = links.versions.iter().filter_map(|it| parse_release(it.strip_prefix("hip_")?));
                program.newest_hip = program.newest_hip.max(versions.max().filter(|_| !of_rocm));
                let is_client = !of_rocm && links.needed.iter().any(|name| is_of_rocm(name));
                program.clients.extend(is_client.then(|| file.path.to_owned()));
                wanted.extend(links.needed.into_iter().map(|needed| (needed, links.directories.clone())));
                add_code(&mut parts, &file, of_rocm)
            })?;
            (round, of_rocm) = loop {
                let Some((soname, own_directories)) = wanted.pop() else { return Ok(program.with(parts)) };
                let is_rocms = is_of_rocm(&soname);
                program.needs.extend(is_rocms.then(|| soname.clone()));
                if program.own.contains(&soname) || !seen.insert(soname.clone()) {
                    continue;
                }
                let directories = own_directories.iter().chain(&chosen).chain(installed.iter().filter(|_| is_rocms));
                match directories.map(|directory| directory.join(&soname)).find(|path| path.is_file()) {
                    Some(path) if is_rocms && is_within(&path, installed) => {
                        if !RUNTIME.iter().any(|it| soname.contains(it)) {
                            break (vec![path], true);
                        }
                    }
                    Some(path) => break (vec![path], false),
                    None => program.missing.extend(is_rocms.then_some(soname)),
                }
            };
        }
    }

    fn with(mut self, parts: BTreeMap<PathBuf, Part>) -> Self {
        self.parts = parts.into_values().collect();
        self.targets = self.parts.iter().filter(|part| !part.of_rocm).flat_map(|part| part.targets.clone()).collect();
        self
    }
}

fn is_within(path: &Path, directories: &[PathBuf]) -> bool {
    let parent = path.parent().and_then(|parent| parent.canonicalize().ok());
    directories.iter().any(|directory| directory.canonicalize().ok() == parent)
}

fn add_code(parts: &mut BTreeMap<PathBuf, Part>, file: &File<'_>, of_rocm: bool) -> Result<(), String> {
    for embedded in file.code()? {
        let targets: Vec<_> = embedded.entries.iter().flatten().map(|entry| entry.target.clone()).collect();
        // Libraries keep a file of kernels for each processor, some of them wrapped in a bundle.
        let is_alone = embedded.offset == 0 && targets.len() == 1;
        let directory = file.path.parent().filter(|parent| is_alone && !parent.as_os_str().is_empty());
        let place = directory.unwrap_or(file.path);
        let new = || Part { file: place.display().to_string(), of_rocm, ..Part::default() };
        let part = parts.entry(place.to_owned()).or_insert_with(new);
        part.add(targets, embedded.is_bundle && !is_alone);
        // The ELF header's version of the ABI counts from 0, and code objects from 2.
        let version = || embedded.entries.iter().flatten().next()?.bytes().ok()?.get(ABI_VERSION_AT)?.checked_add(2);
        part.version = part.version.or_else(version);
    }
    Ok(())
}
