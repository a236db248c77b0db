//! The profile as a person reads it.

use crate::counts::Counts;
use crate::totals::Totals;
use rukh_report::terminal::{Paint, Style, Table, duration};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

pub fn render(all: &BTreeMap<String, Totals>, paint: Paint) -> String {
    let title = format!("rukh: {}:", paint.apply(Style::Note, "profile"));
    if all.is_empty() {
        return format!("{title} no kernel ran to its end\n");
    }
    let mut kernels = Vec::from_iter(all);
    kernels.sort_by_key(|(_, totals)| Reverse(totals.time));
    let mut text = format!("{title} times are this CPU's, and say little of a real GPU's\n");
    text += &times(&kernels).render("  ", paint);
    if kernels.iter().any(|(_, totals)| !totals.refusals.is_empty()) {
        text += &format!("\n{}", refusals(&kernels).render("  ", paint));
    }
    for (name, totals) in kernels.into_iter().filter(|(_, totals)| !totals.counts.is_empty()) {
        text += &format!("\n  {}\n{}", paint.apply(Style::Note, name), counters(totals).render("  ", paint));
    }
    text
}

fn times(kernels: &[(&String, &Totals)]) -> Table {
    let whole: Duration = kernels.iter().map(|(_, totals)| totals.time).sum();
    let mut table = Table::new(&[">time", ">share", ">launches", ">mean", ">shortest", ">longest", "engine", "kernel"]);
    for &(name, totals) in kernels {
        table.row([
            duration(totals.time),
            percent(totals.time.as_secs_f64(), whole.as_secs_f64()),
            totals.launches.to_string(),
            duration(totals.time.div_f64(totals.launches.max(1) as f64)),
            duration(totals.shortest.unwrap_or_default()),
            duration(totals.longest),
            totals.engine(),
            name.clone(),
        ]);
    }
    table
}

fn refusals(kernels: &[(&String, &Totals)]) -> Table {
    let mut table = Table::new(&[">launches", "on the CPU because", "kernel"]);
    for &(name, totals) in kernels {
        totals.refusals.iter().for_each(|(reason, count)| table.row([count.to_string(), reason.clone(), name.clone()]));
    }
    table
}

fn counters(totals: &Totals) -> Table {
    let titles = ">instructions,>VALU,>SALU,>VMEM,>SMEM,>LDS,>lane use,>uncoalesced,>bank conflicts,line";
    let mut table = Table::new(&Vec::from_iter(titles.split(',')));
    let mut whole = Counts::default();
    let here = std::env::current_dir().unwrap_or_default();
    let has_lines = totals.counts.keys().any(|it| !it.is_empty());
    for (file, lines) in &totals.counts {
        let file = Path::new(file).strip_prefix(&here).unwrap_or(Path::new(file));
        for (&line, &counts) in lines {
            whole += counts;
            match line {
                0 if has_lines => table.row(row(counts, "(no line)".to_owned())),
                0 => {}
                _ => table.row(row(counts, format!("{}:{line}", file.display()))),
            }
        }
    }
    table.row(row(whole, if has_lines { "total" } else { "total; build with -g to see lines" }.to_owned()));
    table
}

fn row(counts: Counts, label: String) -> impl Iterator<Item = String> {
    let instructions = [counts.instructions.iter().sum()].into_iter().chain(counts.instructions);
    let lane_use = percent(counts.active_lanes as f64, counts.lanes as f64);
    let others = [lane_use, counts.uncoalesced.to_string(), counts.bank_conflicts.to_string(), label];
    instructions.map(|count: u64| count.to_string()).chain(others)
}

fn percent(part: f64, whole: f64) -> String {
    if whole > 0.0 { format!("{:.1}%", 100.0 * part / whole) } else { "-".to_owned() }
}
