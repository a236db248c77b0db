//! `rukh gpus`.

use rukh_settings::{MODELS, Model};

pub fn table() -> String {
    let row = |[processor, id, card, units, wave, clock, memory, bus]: [&str; 8]| {
        format!("{processor:<10}{id:<12}{card:<31}{units:>5}{wave:>6}{clock:>10}{memory:>9}{bus:>10}\n")
    };
    let describe = |model: &Model| {
        let (units, wave) = (model.compute_units.to_string(), model.wave_size().to_string());
        let (clock, memory, bus) = (
            format!("{} MHz", model.clock_mhz),
            format!("{} GiB", model.memory_gib),
            format!("{} bit", model.bus_bits),
        );
        row([model.processor, model.id, model.card, &units, &wave, &clock, &memory, &bus])
    };
    let header = row(["processor", "model", "card", "CUs", "wave", "clock", "memory", "bus"]);
    header
        + &MODELS.iter().map(describe).collect::<String>()
        + "\n--gpu takes either name; a processor stands for its first model.\n"
}
