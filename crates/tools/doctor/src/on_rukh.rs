//! Whether a program will run on rukh itself.

use crate::program::Program;
use rukh_chooser::Forecast;
use rukh_object::Target;
use rukh_settings::MODELS;
use serde::Serialize;
use std::path::Path;

#[derive(Serialize)]
pub struct OnRukh {
    /// Nothing is in its way.
    pub ok: bool,
    #[serde(flatten)]
    pub forecast: Forecast,
}

impl OnRukh {
    /// `libraries` is the directory of rukh's.
    pub fn of(program: &Program, libraries: &Path) -> Self {
        let mut forecast = Forecast::of(libraries, &program.clients, &program.missing);
        let is_modelled = |code: &Target| MODELS.iter().any(|model| code.runs_on(&Target::plain(model.processor)));
        let strange = program.parts.iter().filter(|part| !part.all_targets().any(is_modelled));
        forecast.obstacles.extend(strange.map(|part| format!("{} has code for none of rukh's devices", part.file)));
        Self { ok: forecast.obstacles.is_empty(), forecast }
    }
}
