//! All that a process will have loaded, once the loader has done what it is doing.

use crate::binary::{Binary, Names, stem};
use crate::search::Search;
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

/// A process at the moment when its loader searches for a library.
pub struct Process<'a> {
    pub search: &'a Search,
    pub loaded: Vec<Rc<Binary>>,
    /// A soname or a path.
    pub asked: &'a str,
    /// The library that needs it or opens it. `None` for the program.
    pub asker: Option<Rc<Binary>>,
}

/// A library of rukh's that is not loaded yet, and may give way to AMD's.
pub struct Choice {
    pub shim: Rc<Binary>,
    /// `None` if it is not installed.
    pub amds: Option<Rc<Binary>>,
}

#[derive(Default)]
pub struct Closure {
    /// Those that are loaded, and then those that will be.
    pub files: Vec<Rc<Binary>>,
    /// What the name that was asked for leads to.
    pub answer: Option<Rc<Binary>>,
    pub choices: Vec<Choice>,
    /// The names that lead nowhere.
    pub missing: Names,
}

impl Closure {
    /// `chosen` has the stems of the libraries that are to be AMD's.
    pub fn of(process: &Process<'_>, chosen: &Names) -> Self {
        let needs = |file: &Rc<Binary>| Vec::from_iter(file.links.needed.iter().map(|it| (it.clone(), file.clone())));
        let mut closure = Self { files: process.loaded.clone(), ..Self::default() };
        // The loader does not say whether the program or one of the others named it.
        let needs_it = |file: &&Rc<Binary>| file.links.needed.iter().any(|name| name == process.asked);
        let asker = process.asker.as_ref().or_else(|| process.loaded.iter().find(needs_it));
        closure.answer = closure.find(process, chosen, process.asked, asker.map(|it| &**it));
        closure.answer.clone().inspect(|file| _ = closure.add(file));

        let mut known: BTreeSet<_> = closure.files.iter().map(|file| file.name().to_owned()).collect();
        known.insert(process.asked.to_owned());
        let mut waiting: VecDeque<_> = closure.files.iter().flat_map(needs).collect();
        while let Some((name, asker)) = waiting.pop_front() {
            if known.insert(name.clone())
                && let Some(file) = closure.find(process, chosen, &name, Some(&asker))
                && closure.add(&file)
            {
                waiting.extend(needs(&file));
            }
        }
        closure
    }

    fn has(&self, file: &Binary) -> bool {
        self.files.iter().any(|known| known.real_path == file.real_path)
    }

    /// Tells whether it is new.
    fn add(&mut self, file: &Rc<Binary>) -> bool {
        let is_new = !self.has(file);
        self.files.extend(is_new.then(|| file.clone()));
        is_new
    }

    fn find(
        &mut self,
        process: &Process<'_>,
        chosen: &Names,
        name: &str,
        asker: Option<&Binary>,
    ) -> Option<Rc<Binary>> {
        let search = process.search;
        let installed = || search.installed(name, asker, &self.files);
        let found = match search.replacement(name) {
            None => installed().or_else(|| search.fallback(name)),
            Some(shim) if !search.is_optional(name) => Some(shim),
            Some(shim) if chosen.contains(stem(name)) => installed().or(Some(shim)),
            Some(shim) => {
                if !process.loaded.iter().any(|file| file.is_shim() && file.stem() == shim.stem()) {
                    let amds = installed();
                    self.choices.push(Choice { shim: shim.clone(), amds });
                }
                Some(shim)
            }
        };
        self.missing.extend(found.is_none().then(|| name.to_owned()));
        found
    }

    pub fn clients(&self) -> impl Iterator<Item = &Binary> {
        self.files.iter().map(|file| &**file).filter(|file| file.is_client())
    }

    /// Those of the names that none of its files exports.
    pub fn undefined(&self, mut names: Names) -> Names {
        for file in &self.files {
            if !names.is_empty() {
                names = &names - &file.exports_among(&names);
            }
        }
        names
    }
}
