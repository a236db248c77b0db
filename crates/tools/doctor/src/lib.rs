//! `rukh doctor`: tells whether a program will run on a real card, and if not, why. Private to rukh.
//!
//! It gathers facts from files alone (`sysfs` or `rocminfo`, `rocm`, `program`), and then judges them (`judge`).
//! The JSON of its report is released: add fields, and keep the ones that are here.

mod chips;
mod hardware;
mod judge;
mod on_rukh;
mod program;
mod rocm;
mod rocminfo;
mod sysfs;
mod text;

use hardware::Hardware;
use judge::{Diagnosis, Severity};
use on_rukh::OnRukh;
use program::Program;
use rocm::Rocm;
use rukh_settings::request::Doctor;
use serde::Serialize;
use std::path::Path;

/// What rukh itself would use on this machine.
#[derive(Serialize)]
pub struct Own {
    pub version: &'static str,
    pub llvm: Option<String>,
    pub simd: Option<&'static str>,
    pub vector_bits: Option<u32>,
    /// Why kernels would only be interpreted.
    pub no_jit: Option<String>,
    pub cache: Option<String>,
}

#[derive(Serialize)]
struct Report {
    /// No diagnosis is an error.
    ok: bool,
    #[serde(flatten)]
    hardware: Hardware,
    rocm: Option<Rocm>,
    program: Option<Program>,
    diagnoses: Vec<Diagnosis>,
    rukh: Own,
    on_rukh: Option<OnRukh>,
}

/// Prints the report, and tells whether it is free of errors. `libraries` is the directory of rukh's.
pub fn answer(request: &Doctor, own: Own, libraries: &Path) -> Result<bool, String> {
    let hardware = Hardware::read(request)?;
    let rocm = Rocm::find(request.rocm.as_deref())?;
    let program = request.program.as_deref().map(|name| Program::read(name, rocm.as_ref())).transpose()?;
    let diagnoses = judge::all(&hardware, rocm.as_ref(), program.as_ref());
    let ok = diagnoses.iter().all(|diagnosis| diagnosis.severity != Severity::Error);
    let on_rukh = program.as_ref().map(|program| OnRukh::of(program, libraries));
    let report = Report { ok, hardware, rocm, program, diagnoses, rukh: own, on_rukh };
    let text = match request.json {
        true => serde_json::to_string_pretty(&report).map_err(|error| error.to_string())? + "\n",
        false => text::render(&report, rukh_report::terminal::Paint::of(&std::io::stdout())),
    };
    rukh_report::terminal::print(text).map(|()| ok).map_err(|error| format!("cannot print: {error}"))
}

/// Serialises a value as its text.
fn as_text<S: serde::Serializer>(value: &Option<impl ToString>, serializer: S) -> Result<S::Ok, S::Error> {
    value.as_ref().map(ToString::to_string).serialize(serializer)
}
