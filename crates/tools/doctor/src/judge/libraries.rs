//! Whether the installed ROCm has the libraries that a program was built for.

use super::{Diagnosis, Severity, list};
use crate::hardware::Hardware;
use crate::program::Program;
use crate::rocm::{HIP, Rocm};

/// ROCm went from 7 to 10, and its HIP stayed at 7.
fn hip_major(rocm: u32) -> u32 {
    if rocm == 10 { 7 } else { rocm }
}

pub fn lacking(program: &Program, rocm: Option<&Rocm>, hardware: &Hardware) -> Vec<Diagnosis> {
    let name = &program.name;
    if program.parts.is_empty() && program.needs.is_empty() {
        let message = format!("{name} has no code for AMD GPUs, and links none of ROCm's libraries");
        let remedy =
            "if it loads them as it runs, as Python does, name the library or the package that has the kernels";
        return vec![Diagnosis::new(Severity::Note, "no-gpu-code", message, remedy)];
    }
    let major_of = |soname: &String| soname.strip_prefix(HIP)?.strip_prefix('.')?.parse::<u32>().ok();
    let built_for = program.missing.iter().find_map(major_of);
    let Some(rocm) = rocm else {
        // What another machine has installed is not known.
        let severity = if hardware.is_local { Severity::Error } else { Severity::Note };
        let message = format!("found no ROCm on this machine, and {name} needs {}", list(&program.missing));
        let release = built_for.map(|major| format!(" {major}")).unwrap_or_default();
        let remedy = format!("install ROCm{release} where the card is, or say where it is with --rocm");
        return Vec::from_iter(
            (!program.missing.is_empty()).then(|| Diagnosis::new(severity, "no-rocm", message, remedy)),
        );
    };
    let Some((major, minor)) = rocm.release() else { return Vec::new() };
    let instead = "or build it again with the installed hipcc; `rukh run` has every version of HIP";
    if let Some(built_for) = built_for.filter(|&built_for| built_for != hip_major(major)) {
        let message =
            format!("{name} is built for HIP {built_for} ({HIP}.{built_for}), and ROCm {major}.{minor} is installed");
        let diagnosis =
            Diagnosis::new(Severity::Error, "hip-abi", message, format!("install ROCm {built_for}, {instead}"));
        return vec![
            diagnosis.note("a link from one soname to the other is not safe: structures and constants differ"),
        ];
    }
    let mut found = Vec::new();
    let uses_installed = !program.own.iter().any(|name| name.starts_with(HIP));
    if let Some((needed, step)) = program.newest_hip.filter(|&newest| uses_installed && newest > (major, minor)) {
        let message = format!("{name} calls functions of HIP {needed}.{step}, and ROCm {major}.{minor} is installed");
        found.push(Diagnosis::new(
            Severity::Error,
            "hip-abi",
            message,
            format!("install ROCm {needed}.{step}, {instead}"),
        ));
    }
    // The libraries of a ROCm that is only supposed are not known, and this machine's need not be those beside the
    // card.
    if rocm.path.is_some() && !program.missing.is_empty() {
        let severity = if hardware.is_local { Severity::Error } else { Severity::Note };
        let message = format!("{name} needs {}, which this machine's ROCm lacks", list(&program.missing));
        let remedy = "install those libraries from the same release, or add their directory to LD_LIBRARY_PATH";
        found.push(Diagnosis::new(severity, "missing-library", message, remedy));
    }
    found
}
