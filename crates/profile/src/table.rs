//! The profile as a person reads it.

use crate::totals::Totals;
use rukh_terminal::{Paint, Style, Table, duration};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

pub fn render(all: &BTreeMap<String, Totals>, paint: Paint) -> String {
    let title = format!("rukh: {}:", paint.apply(Style::Note, "profile"));
    if all.is_empty() {
        return format!("{title} no kernel ran\n");
    }
    let mut kernels = Vec::from_iter(all);
    kernels.sort_by_key(|(_, totals)| Reverse(totals.time));
    format!("{title} times are this CPU's, and say little of a real GPU's\n{}", times(&kernels).render("  ", paint))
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

fn percent(part: f64, whole: f64) -> String {
    if whole > 0.0 { format!("{:.1}%", 100.0 * part / whole) } else { "-".to_owned() }
}
