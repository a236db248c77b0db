//! What a device says that it is. That is settled when the program first asks, or first loads code.

use crate::choice;
use rukh_object::Target;
use rukh_settings::Model;

/// Gives the targets of each binary that the program is known to have.
pub type Binaries = fn() -> Vec<Vec<Target>>;

#[derive(Clone)]
pub struct Identity {
    pub model: &'static Model,
    /// The processor whose code it runs, which may be a sibling of the model's.
    pub target: Target,
}

pub(crate) struct Presentation {
    /// As the user chose them.
    model: Option<&'static Model>,
    processor: Option<Target>,
    binaries: Binaries,
    settled: Option<Identity>,
    has_loaded_code: bool,
}

impl Presentation {
    pub fn new(model: Option<&'static Model>, processor: Option<Target>, binaries: Binaries) -> Self {
        let model = model.or_else(|| Model::find(&processor.as_ref()?.processor));
        Self { model, processor, binaries, settled: None, has_loaded_code: false }
    }

    /// The model that it would have if it were settled now.
    pub fn likely_model(&self) -> &'static Model {
        self.model.unwrap_or_else(|| choice::default_model(&(self.binaries)()))
    }

    /// `loading` is code that the program is about to load.
    pub fn identity(&mut self, loading: Option<&[Target]>) -> Identity {
        let settle = || {
            let binaries: Vec<_> = (self.binaries)().into_iter().chain(loading.map(<[Target]>::to_vec)).collect();
            let model = self.model.unwrap_or_else(|| choice::default_model(&binaries));
            let own = self.processor.clone().unwrap_or_else(|| Target::plain(model.processor));
            let target = sibling(&binaries, &own).unwrap_or(own);
            let code = binaries.iter().find_map(|held| Some(&held[choice::best_match(held, &target)?]));
            Identity { model, target: choice::with_features(&target, code) }
        };
        let identity = self.settled.clone().unwrap_or_else(settle);
        self.settled.insert(identity).clone()
    }

    /// Which of a binary's code the device runs. One that has loaded none yet can still become a sibling.
    pub fn choose(&mut self, held: &[Target]) -> Option<usize> {
        let Identity { model, target } = self.identity(Some(held));
        // rukh runs code the same whichever features it was built for.
        let own = Target::plain(&target.processor);
        let chosen = choice::best_match(held, &target).or_else(|| choice::best_match(held, &own)).or_else(|| {
            let sibling = sibling(&[held.to_vec()], &own)?;
            let at = choice::best_match(held, &sibling)?;
            if !self.has_loaded_code {
                self.settled = Some(Identity { model, target: choice::with_features(&sibling, Some(&held[at])) });
            }
            Some(at)
        });
        self.has_loaded_code |= chosen.is_some();
        chosen
    }
}

fn sibling(binaries: &[Vec<Target>], device: &Target) -> Option<Target> {
    let sibling = choice::better_sibling(binaries, device)?;
    let [major, minor, stepping] = sibling.version()?;
    rukh_report::note(&format!(
        "the program has no code for {0}, so its {1} code runs, which uses the same instructions. \
         A real {0} card needs {2}={major}.{minor}.{stepping}",
        device.processor,
        sibling.processor,
        choice::OVERRIDE
    ));
    Some(sibling)
}
