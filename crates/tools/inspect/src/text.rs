//! A description as a person reads it.

use crate::describe::{Argument, Description, Kernel, Object};
use rukh_report::terminal::{Paint, Style, Table, counted, printable, size};
use rukh_settings::request::Inspect;
use std::collections::BTreeSet;

/// Beyond this many, kernels are listed only on request.
const MOST_LISTED: usize = 200;

pub fn render(description: &Description, request: &Inspect, paint: Paint) -> String {
    let objects = |target| description.objects_for(target);
    let mut summary = Table::new(&["target", ">code objects", "format", ">kernels", ">size"]);
    let mut remarks = String::new();
    for target in &description.targets {
        let format = |it: &Object| Some(format!("v{}{}", it.version?, if it.compressed { " compressed" } else { "" }));
        summary.row([
            target.clone(),
            objects(target).count().to_string(),
            joined(objects(target).filter_map(format)),
            objects(target).map(|object| object.kernels.len()).sum::<usize>().to_string(),
            size(objects(target).map(|object| object.bytes as u64).sum()),
        ]);
        let lacking = joined(objects(target).flat_map(|object| object.unsupported_opcodes.iter().cloned()));
        let lacking = (!lacking.is_empty()).then(|| format!("rukh lacks {lacking}"));
        let problems: BTreeSet<_> = objects(target).filter_map(|object| object.problem.clone()).collect();
        for remark in problems.into_iter().chain(lacking) {
            remarks +=
                &format!("{}: {}\n", paint.apply(Style::Warning, "warning"), printable(&format!("{target}: {remark}")));
        }
    }
    let mut text = summary.render("", paint);
    let needs = joined(description.needs.iter().filter(|name| crate::scan::is_of_rocm(name)).cloned());
    if !needs.is_empty() {
        text += &format!("\nneeds {}\n", printable(&needs));
    }
    let count: usize = description.code_objects.iter().map(|object| object.kernels.len()).sum();
    if count > MOST_LISTED && !request.all {
        text += &format!(
            "\n{} are not listed; choose with --target and --kernel, or give --all\n",
            counted(count, "kernel")
        );
    } else {
        for target in &description.targets {
            let kernels: Vec<_> = objects(target).flat_map(|object| &object.kernels).collect();
            if !kernels.is_empty() {
                text += &format!("\n{}\n{}", paint.apply(Style::Note, target), resources(&kernels).render("  ", paint));
            }
        }
        text += &arguments(description, paint);
    }
    let all_clear = || paint.apply(Style::Good, "rukh has a meaning for every opcode in this code.") + "\n";
    text + "\n" + &if remarks.is_empty() { all_clear() } else { remarks }
}

fn joined(items: impl Iterator<Item = String>) -> String {
    Vec::from_iter(items.collect::<BTreeSet<_>>()).join(", ")
}

fn resources(kernels: &[&Kernel]) -> Table {
    let mut table = Table::new(&[
        ">VGPRs",
        ">AGPRs",
        ">SGPRs",
        ">spills v/s",
        ">LDS",
        ">scratch",
        ">wave",
        "occupancy",
        ">instructions",
        "kernel",
    ]);
    for kernel in kernels {
        let occupancy = kernel.occupancy.as_ref().map_or(String::new(), |it| {
            let limit = it.limited_by.map(|limit| format!(" ({limit})")).unwrap_or_default();
            format!("{}/{}{limit}", it.waves_per_simd, it.most_waves_per_simd)
        });
        table.row([
            kernel.vgprs.to_string(),
            kernel.agprs.to_string(),
            kernel.sgprs.to_string(),
            format!("{}/{}", kernel.vgpr_spills, kernel.sgpr_spills),
            kernel.lds_bytes.to_string(),
            format!("{}{}", kernel.scratch_bytes, if kernel.dynamic_stack { "+" } else { "" }),
            kernel.wave_size.to_string(),
            occupancy,
            kernel.instructions.to_string(),
            kernel.name.clone() + if kernel.unsupported_opcodes.is_empty() { "" } else { "  [unsupported]" },
        ]);
    }
    table
}

/// Once for each kernel, since they are the same on every target.
fn arguments(description: &Description, paint: Paint) -> String {
    let mut seen = BTreeSet::new();
    let mut text = String::new();
    let describe = |Argument { name, kind, offset, size, .. }: &Argument| {
        let kind = match &**kind {
            "global_buffer" => "pointer",
            "by_value" => "value",
            other => other,
        };
        format!("{}{kind}@{offset}:{size}", name.as_ref().map(|name| format!("{name} ")).unwrap_or_default())
    };
    for kernel in description.code_objects.iter().flat_map(|object| &object.kernels) {
        if seen.insert(&kernel.symbol) {
            let list: Vec<_> = kernel.arguments.iter().filter(|argument| !argument.hidden).map(describe).collect();
            let list = if list.is_empty() { "none".to_owned() } else { list.join(", ") };
            text += &format!("  {}\n      {}\n", printable(&kernel.name), printable(&list));
        }
    }
    if text.is_empty() {
        text
    } else {
        format!("\n{}\n{text}", paint.apply(Style::Note, "arguments (kind@offset:bytes)"))
    }
}
