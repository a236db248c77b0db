//! `rukh inspect --disassemble`, in the syntax of LLVM's assembler.

use crate::code::{self, Function};
use crate::selection::{Found, Selection};
use rukh_object::{CodeObject, Frame, demangle};
use rukh_report::terminal::{Paint, Style, printable};
use std::io::{self, Write};

pub fn print(selection: &Selection<'_>) -> Result<(), String> {
    let paint = crate::paint();
    let mut outcome = Ok(());
    let printed = rukh_report::terminal::print_with(|out| {
        let mut written = Ok(());
        outcome = selection
            .each(|found| {
                written = object(out, &found, selection, paint);
                written.as_ref().map_err(ToString::to_string).copied()
            })
            .map(drop);
        written.inspect_err(|_| outcome = Ok(()))
    });
    printed.map_err(crate::cannot_print).and(outcome)
}

fn object(out: &mut dyn Write, found: &Found<'_>, selection: &Selection<'_>, paint: Paint) -> io::Result<()> {
    let Found { file, target, offset, .. } = found;
    writeln!(out, "{}\n", paint.apply(Style::Note, &format!("; {target}, at {offset:#x} in {}", file.display())))?;
    let object = match found.object {
        Ok(object) => object,
        Err(error) => return writeln!(out, "; {}\n", printable(&error.to_string())),
    };
    for function in code::functions(object).iter().filter(|function| selection.wants(function.name)) {
        let name = Some(demangle(function.name)).filter(|name| name != function.name);
        let comment = name.map(|name| format!("  ; {name}")).unwrap_or_default();
        writeln!(out, "{}", paint.apply(Style::Heading, &format!("{}:{comment}", function.name)))?;
        if function.machine().is_none() {
            writeln!(out, "; rukh does not decode {} code", printable(&target.processor))?;
        }
        instructions(out, object, function, paint)?;
        writeln!(out)?;
    }
    Ok(())
}

fn instructions(out: &mut dyn Write, object: &CodeObject, function: &Function<'_>, paint: Paint) -> io::Result<()> {
    let mut last_place = None;
    for (address, bytes, decoded) in function.instructions() {
        let place = Frame::of_user(&object.frames(address)).map(|frame| (frame.file.clone(), frame.line));
        if let Some((file, line)) = place.as_ref().filter(|place| place.1 > 0 && Some(*place) != last_place.as_ref()) {
            writeln!(out, "{}", paint.apply(Style::Faint, &format!("; {file}:{line}")))?;
            last_place = place;
        }
        let words: Vec<_> =
            bytes.as_chunks().0.iter().map(|word| format!("{:08x}", u32::from_le_bytes(*word))).collect();
        let text = decoded.as_ref().map_or_else(|_| format!(".long 0x{}", words.concat()), ToString::to_string);
        // A branch counts words from the next instruction.
        let is_branch = ["s_branch", "s_cbranch"].iter().any(|name| text.starts_with(name));
        let distance = bytes.first_chunk().filter(|_| is_branch).map(|low| 4 + 4 * i64::from(i16::from_le_bytes(*low)));
        let goal = distance.map(|it| format!(" -> {:06x}", address.wrapping_add_signed(it))).unwrap_or_default();
        writeln!(
            out,
            "  {text:<58} {}",
            paint.apply(Style::Faint, &format!("; {address:06x}: {}{goal}", words.join(" ")))
        )?;
    }
    Ok(())
}
