//! The code objects and kernels that a request asks about.

use rukh_object::{CodeObject, Target, demangle};
use rukh_settings::Model;
use rukh_settings::request::Inspect;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub struct Selection<'r> {
    request: &'r Inspect,
    paths: Vec<PathBuf>,
    device: Option<Target>,
}

pub struct Found<'a> {
    pub file: &'a Path,
    /// Of its bundle, in the file.
    pub offset: usize,
    pub target: &'a Target,
    pub is_compressed: bool,
    pub bytes: &'a [u8],
    pub object: Result<&'a CodeObject, &'a rukh_object::Error>,
}

/// A target id, or the name of a model.
pub fn parse_target(name: &str) -> Option<Target> {
    Model::find(name).map(|model| Target::plain(model.processor)).or_else(|| Target::parse(&name.to_ascii_lowercase()))
}

impl<'r> Selection<'r> {
    pub fn new(request: &'r Inspect) -> Result<Self, String> {
        let parse = |name| parse_target(name).ok_or_else(|| format!("{name:?} is no target; `rukh gpus` lists them"));
        let device = request.target.as_deref().map(parse).transpose()?;
        Ok(Self { request, paths: crate::scan::locate(&request.file)?, device })
    }

    /// By its name in the code, or as it was written.
    pub fn wants(&self, function: &str) -> bool {
        self.request.kernel.as_ref().is_none_or(|text| function.contains(text) || demangle(function).contains(text))
    }

    /// Gives the libraries that the files need. It is an error if nothing is selected.
    pub fn each(&self, mut visit: impl FnMut(Found<'_>) -> Result<(), String>) -> Result<BTreeSet<String>, String> {
        let mut held = BTreeSet::new();
        let mut needed = BTreeSet::new();
        let mut has_target = false;
        let mut has_kernel = false;
        crate::scan::visit(&self.paths, &mut |file| {
            needed.extend(file.links().needed);
            for embedded in file.code()? {
                for entry in embedded.entries.iter().flatten() {
                    let target = &entry.target;
                    let offset = embedded.offset;
                    let is_compressed = entry.is_compressed();
                    held.insert(target.to_string());
                    if self.device.as_ref().is_some_and(|device| !target.runs_on(device)) {
                        continue;
                    }
                    has_target = true;
                    let bytes = entry.bytes().map_err(|error| format!("cannot read {:?}: {error}", file.path))?;
                    let object = CodeObject::parse(&bytes);
                    let has_wanted = |object: &CodeObject| object.functions().any(|(name, _)| self.wants(name));
                    if self.request.kernel.is_none() || object.as_ref().is_ok_and(has_wanted) {
                        has_kernel = true;
                        let object = object.as_ref();
                        visit(Found { file: file.path, offset, target, is_compressed, bytes: &bytes, object })?;
                    }
                }
            }
            Ok(())
        })?;
        let file = &self.request.file;
        let held = Vec::from_iter(held).join(", ");
        match (&self.device, &self.request.kernel) {
            _ if held.is_empty() => Err(format!("{file:?} holds no code for AMD GPUs")),
            (Some(device), _) if !has_target => Err(format!("{file:?} has no code for {device}, only for {held}")),
            (_, Some(text)) if !has_kernel => Err(format!("{file:?} has no kernel with {text:?} in its name")),
            _ => Ok(needed),
        }
    }
}
