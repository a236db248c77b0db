//! When AMD's library runs in place of rukh's. "Which library runs" in `docs/libraries.md` says it for users.
//!
//! rukh's is far quicker, and AMD's is whole. The imports of a program tell which it needs only if it imports what it
//! calls. A binding, a framework or a test suite imports all that it might call, and would never get rukh's that way.

use crate::binary::{Binary, Names, stem};
use crate::closure::{Choice, Closure, Process};
use rukh_report::note;
use rukh_settings::{children, how_to_install};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// A file that imports more functions of the maths libraries than this is a binding.
const MOST_CALLED: usize = 32;
/// These take each other's handles, which are rocBLAS's.
const ON_ROCBLAS: [&str; 3] = ["hipblas", "rocsolver", "hipsolver"];

/// Why a library should be AMD's.
enum Reason {
    /// A client imports a function that rukh does not have. The text says which.
    Import(String),
    /// It comes as a set with another library that is AMD's.
    Set,
}

pub struct Decision {
    /// With AMD's libraries where they were chosen.
    pub closure: Closure,
    /// By a library's stem, why it should be AMD's.
    reasons: BTreeMap<String, Reason>,
    /// And why it cannot be.
    obstacles: BTreeMap<String, String>,
}

impl Decision {
    pub fn of(process: &Process<'_>) -> Self {
        let running = process.loaded.iter().filter(|file| is_chosen(process, file));
        let mut chosen: Names = running.map(|file| file.stem().to_owned()).collect();
        let mut reasons = BTreeMap::new();
        let mut obstacles = BTreeMap::new();
        let mut closure = Closure::of(process, &chosen);
        loop {
            let mut open = closure.choices.iter().filter(|choice| !reasons.contains_key(choice.shim.stem()));
            let Some((choice, reason)) = open.find_map(|it| Some((it, reason(process, &closure, it)?))) else {
                return Self { closure, reasons, obstacles };
            };
            let library = choice.shim.stem().to_owned();
            let mut with_it = chosen.clone();
            with_it.insert(library.clone());
            let trial = Closure::of(process, &with_it);
            match obstacle(process, &closure, &trial) {
                Some(obstacle) => _ = obstacles.insert(library.clone(), obstacle),
                None => {
                    chosen = with_it;
                    closure = trial;
                }
            }
            reasons.insert(library, reason);
        }
    }
}

/// The path of AMD's library, if that is to run. It also tells the user what they should know.
pub fn choose(process: &Process<'_>) -> Option<PathBuf> {
    let asked = stem(process.asked);
    let Decision { closure, reasons, obstacles } = Decision::of(process);
    let Some(answer) = &closure.answer else {
        note(&format!("the loader finds no {}; {}", process.asked, how_to_install(asked)));
        return None;
    };
    match (reasons.get(asked), obstacles.get(asked)) {
        (Some(Reason::Import(why)), None) => note(&format!("AMD's lib{asked} runs on the software GPU, since {why}")),
        (Some(Reason::Import(why)), Some(obstacle)) => note(&format!("{why}, and AMD's lib{asked} {obstacle}")),
        _ if answer.is_shim() => {
            if let Some(why) = unbound(&closure, answer) {
                note(&format!("{why}; {}", how_to_install(asked)));
            }
        }
        _ => {}
    }
    (!answer.is_shim()).then(|| answer.path.clone())
}

/// Whether it is AMD's library, in place of one that rukh would have supplied. Those of `--system` are not.
pub fn is_chosen(process: &Process<'_>, file: &Binary) -> bool {
    !file.is_shim() && process.search.is_optional(file.name())
}

fn reason(process: &Process<'_>, closure: &Closure, choice: &Choice) -> Option<Reason> {
    let amds = choice.amds.as_ref()?;
    let library = choice.shim.stem();
    let lacking = choice.shim.lacking();
    let import = closure.clients().filter(|client| !is_chosen(process, client)).find_map(|client| {
        let used = client.imports() & amds.exports();
        let private = closure.undefined(&used - choice.shim.exports());
        let called = || used.intersection(&lacking).next().filter(|_| !is_binding(process, client));
        Some(lacks(client, private.first().or_else(called)?))
    });
    let needs_it = |file: &Binary| file.links.needed.iter().any(|name| stem(name) == library);
    let is_dependency = closure.files.iter().any(|file| is_chosen(process, file) && needs_it(file));
    let has_amds_rocblas = closure.files.iter().any(|file| !file.is_shim() && file.stem() == "rocblas");
    let is_in_set = is_dependency || has_amds_rocblas && ON_ROCBLAS.contains(&library);
    import.map(Reason::Import).or(is_in_set.then_some(Reason::Set))
}

fn lacks(client: &Binary, function: &str) -> String {
    format!("{} imports {function}, which rukh lacks", client.name())
}

/// A Python package spreads its binding over the modules of a folder, so those count together.
fn is_binding(process: &Process<'_>, client: &Binary) -> bool {
    let used = |file: &Binary| {
        let libraries = file.links.needed.iter().filter(|name| process.search.is_optional(name));
        let shims = libraries.filter_map(|name| process.search.replacement(name));
        shims.map(|shim| file.imports().intersection(shim.exports()).count()).sum::<usize>()
    };
    let used_by_package = || {
        let folder = client.real_path.parent().filter(|_| client.is_python_module());
        let modules = folder.into_iter().flat_map(children).filter(|path| path.extension() == Some("so".as_ref()));
        modules.filter_map(|path| Binary::open(&path)).map(|module| used(&module)).sum::<usize>()
    };
    used(client) > MOST_CALLED || used_by_package() > MOST_CALLED
}

/// Why AMD's library, which `trial` has and `before` has not, cannot run.
fn obstacle(process: &Process<'_>, before: &Closure, trial: &Closure) -> Option<String> {
    if let Some(name) = trial.missing.difference(&before.missing).next() {
        return Some(format!("needs {name}, which is not installed"));
    }
    let mut in_use = process.loaded.iter().filter(|file| file.is_shim() && process.search.is_optional(file.name()));
    let library = in_use.find(|shim| unbound(trial, shim).is_some() && unbound(before, shim).is_none())?.stem();
    Some(format!("cannot run on rukh's lib{library}, which is loaded already; use `--system {library}`"))
}

/// Names an import that will not be found, and that by its name belongs to the shim's library.
pub fn unbound(closure: &Closure, shim: &Binary) -> Option<String> {
    let library = shim.stem().to_lowercase();
    closure.clients().find_map(|client| {
        let unknown = client.imports().difference(shim.exports());
        let alike = unknown.filter(|name| name.to_lowercase().contains(&library)).cloned().collect();
        Some(lacks(client, closure.undefined(alike).first()?))
    })
}
