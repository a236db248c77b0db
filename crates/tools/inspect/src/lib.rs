//! `rukh inspect`, `rukh isa` and `rukh gpus`: describes code objects, instruction sets and models. Private to rukh.

mod code;
mod describe;
mod disassemble;
mod extract;
pub mod gpus;
pub mod isa;
mod occupancy;
pub mod scan;
mod selection;
mod text;

use rukh_report::terminal::Paint;
use rukh_settings::request::Inspect;
use selection::Selection;
use serde::Serialize;

pub fn answer(request: &Inspect) -> Result<(), String> {
    let selection = Selection::new(request)?;
    if request.disassemble {
        return disassemble::print(&selection);
    }
    if let Some(directory) = &request.extract {
        let paths = extract::write(&selection, directory)?;
        let lines = paths.iter().map(|path| rukh_report::terminal::printable(path) + "\n");
        return if request.json { print_json(&paths) } else { print(&lines.collect::<String>()) };
    }
    let description = describe::all(&selection)?;
    if request.json { print_json(&description) } else { print(&text::render(&description, request, paint())) }
}

fn paint() -> Paint {
    Paint::of(&std::io::stdout())
}

fn cannot_print(error: std::io::Error) -> String {
    format!("cannot print: {error}")
}

fn print(text: &str) -> Result<(), String> {
    rukh_report::terminal::print(text).map_err(cannot_print)
}

fn print_json(value: &impl Serialize) -> Result<(), String> {
    let write = |out: &mut dyn std::io::Write| {
        serde_json::to_writer_pretty(&mut *out, value)?;
        writeln!(out)
    };
    rukh_report::terminal::print_with(write).map_err(cannot_print)
}
