//! `rukh gpus`.

use rukh_report::terminal::Table;
use rukh_settings::{MODELS, Model};
use rukh_vulkan::Description;
use serde_json::json;

pub fn answer(as_json: bool, only_vulkan: bool) -> Result<(), String> {
    match (as_json, only_vulkan) {
        (true, true) => crate::print_json(&rukh_vulkan::devices()?),
        (true, false) => crate::print_json(&MODELS.iter().map(to_json).collect::<Vec<_>>()),
        (false, true) => crate::print(&vulkan_devices(rukh_vulkan::devices()?)),
        (false, false) => {
            let devices = rukh_vulkan::devices().ok().filter(|devices| !devices.is_empty());
            crate::print(
                &(models() + &devices.map_or(String::new(), |devices| format!("\n{}", vulkan_devices(devices)))),
            )
        }
    }
}

fn vulkan_devices(devices: Vec<Description>) -> String {
    let mut table = Table::new(&[">number", "Vulkan device", "kind", ">subgroup", "lacks"]);
    for Description { number, name, kind, subgroup_size, lacks } in devices {
        table.row([number.to_string(), name, kind.to_owned(), subgroup_size.to_string(), lacks.join(", ")]);
    }
    table.render("", crate::paint()) + "\nWith --engine vulkan, --vulkan-device takes a number or a part of a name.\n"
}

fn models() -> String {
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
    table.render("", crate::paint()) + "\n--gpu takes either name; a processor stands for its first model.\n"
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
