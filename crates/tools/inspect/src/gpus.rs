//! `rukh gpus`.

use rukh_report::terminal::Table;
use rukh_settings::{MODELS, Model};
use serde_json::json;

pub fn answer(as_json: bool) -> Result<(), String> {
    if as_json {
        return crate::print_json(&MODELS.iter().map(to_json).collect::<Vec<_>>());
    }
    let mut table = Table::new(&["processor", "model", "card", ">CUs", ">wave", ">clock", ">memory", ">bus"]);
    for model in MODELS {
        table.row([
            model.processor,
            model.id,
            model.card,
            &model.compute_units.to_string(),
            &model.wave_size().to_string(),
            &format!("{} MHz", model.clock_mhz),
            &format!("{} GiB", model.memory_gib),
            &format!("{} bit", model.bus_bits),
        ]);
    }
    crate::print(
        &(table.render("", crate::paint()) + "\n--gpu takes either name; a processor stands for its first model.\n"),
    )
}

fn to_json(model: &Model) -> serde_json::Value {
    json!({
        "processor": model.processor,
        "model": model.id,
        "card": model.card,
        "compute_units": model.compute_units,
        "wave_size": model.wave_size(),
        "clock_mhz": model.clock_mhz,
        "memory_bytes": model.memory_gib << 30,
        "bus_bits": model.bus_bits,
        "integrated": model.is_integrated,
    })
}
