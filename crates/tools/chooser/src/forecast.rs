//! What the chooser would do for a program that is not running, which `rukh doctor` reports.

use crate::binary::{Binary, Names, stem};
use crate::closure::Process;
use crate::rule::{self, Decision};
use crate::search::Search;
use rukh_settings::how_to_install;
use serde::Serialize;
use std::path::{Path, PathBuf};

#[derive(Default, Serialize)]
pub struct Forecast {
    /// What keeps it from loading.
    pub obstacles: Names,
    /// The sonames of the libraries for which AMD's would run in place of rukh's.
    pub amds: Names,
    /// Those that are not installed, and of which rukh has only the names.
    pub names_only: Names,
}

impl Forecast {
    /// `directory` is that of rukh's libraries. `clients` are the program's files that link ROCm, and `not_installed`
    /// the sonames that it needs and the machine lacks.
    pub fn of(directory: &Path, clients: &[PathBuf], not_installed: &Names) -> Self {
        let library_path = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let search = Search::new(directory, &library_path);
        let mut forecast = Self::default();
        for name in not_installed.iter().filter(|name| search.replacement(name).is_none()) {
            match search.fallback(name) {
                Some(_) => forecast.names_only.insert(name.clone()),
                None => forecast.obstacles.insert(format!("there is no {name}; {}", how_to_install(stem(name)))),
            };
        }
        // A member of a wheel cannot be opened, so only its sonames count.
        for client in clients.iter().filter_map(|path| Binary::open(path)) {
            let Some(asked) = client.real_path.to_str() else { continue };
            let process = Process { search: &search, loaded: Vec::new(), asked, asker: None };
            let closure = Decision::of(&process).closure;
            let amds = closure.files.iter().filter(|file| rule::is_chosen(&process, file));
            forecast.amds.extend(amds.map(|file| file.name().to_owned()));
            let shims = closure.files.iter().filter(|file| file.is_shim());
            forecast.obstacles.extend(shims.filter_map(|shim| rule::unbound(&closure, shim)));
        }
        forecast
    }
}
