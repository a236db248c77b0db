//! The flags of a run, and the environment that carries them to the program.

use crate::{carried, checking, rocm_path, sysfs};
use anyhow::{Context, Result, anyhow};
use clap::Args;
use rukh_settings::{Card, DEFAULT_PROCESSOR, EngineChoice, Model, Slot, variable};
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

const FINDINGS_STATUS: u8 = 99;
/// `rocm_agent_enumerator` reads the file that this names, and `hipcc` asks it what to build for.
const TARGET_LIST: &str = "ROCM_TARGET_LST";
const VIEW_LIBRARY: &str = "librukh-view.so";
/// What a shell searches when there is no `PATH`.
const SHELLS_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// Checks a value and keeps its text, which the library reads again. An empty one, as of an empty variable, is none.
pub fn checked<T: 'static>(parse: fn(&str) -> Result<T, String>) -> impl Fn(&str) -> Result<String, String> + Clone {
    move |text| if text.is_empty() { Ok(String::new()) } else { parse(text).map(|_| text.to_owned()) }
}

/// The variables whose flags have a value.
pub fn given<const N: usize>(flags: [(&'static str, &Option<String>); N]) -> Vec<(&'static str, OsString)> {
    flags.into_iter().filter_map(|(name, text)| Some((name, text.as_ref()?.into()))).collect()
}

fn parse_status(text: &str) -> Result<u8, String> {
    if text.is_empty() {
        Ok(FINDINGS_STATUS)
    } else {
        text.trim().parse().map_err(|_| "expected a number from 0 to 255".to_owned())
    }
}

#[derive(Args)]
pub struct Options {
    /// The devices to present, by processor or by model [default: one that the program has code for]
    #[arg(long, env = variable::GPU, value_name = "GPU,...", value_parser = checked(rukh_settings::parse_gpus))]
    gpu: Option<String>,
    /// The memory of each device, such as 8G [default: the model's, and at most half of the host's in all]
    #[arg(long, env = variable::MEMORY, value_name = "SIZE", value_parser = checked(rukh_settings::parse_size))]
    memory: Option<String>,
    /// How many threads run kernels [default: one for each core]
    #[arg(long, env = variable::THREADS, value_name = "N", value_parser = checked(rukh_settings::parse_threads))]
    threads: Option<String>,
    /// `auto` interprets at once and compiles what is hot, `interp` never compiles, `jit` compiles first,
    /// `vulkan` runs kernels on a Vulkan device where it can [default: auto]
    #[arg(
        long,
        env = variable::ENGINE,
        value_name = "auto|interp|jit|vulkan",
        value_parser = checked(str::parse::<EngineChoice>)
    )]
    pub engine: Option<String>,
    /// The device for `--engine vulkan`, by its number in `rukh gpus` or a part of its name [default: the best]
    #[arg(long, env = variable::VULKAN_DEVICE, value_name = "DEVICE")]
    vulkan_device: Option<String>,
    /// `flush` runs a kernel that keeps denormals on a Vulkan device that does not; `keep` uses the CPU [default: keep]
    #[arg(
        long,
        env = variable::VULKAN_DENORMALS,
        value_name = "CHOICE",
        value_parser = checked(str::parse::<rukh_settings::Denormals>)
    )]
    vulkan_denormals: Option<String>,
    /// The widest vectors that compiled kernels and the libraries use; 256 keeps to AVX2 [default: the CPU's]
    #[arg(
        long,
        env = variable::VECTOR_BITS,
        value_name = "256|512",
        value_parser = checked(rukh_settings::parse_vector_bits)
    )]
    vector_bits: Option<String>,
    /// Leaves these libraries and programs as AMD's, such as amdhip64
    #[arg(long, env = variable::SYSTEM, value_name = "LIB,...", value_parser = checked(carried::parse_names))]
    system: Option<String>,
    /// Prints each call of HIP, HSA and the libraries, with its arguments and its result
    #[arg(long, env = variable::LOG, value_name = "api", value_parser = checked(rukh_settings::parse_log))]
    log: Option<String>,
    /// Writes each finding to this file as a line of JSON, or as SARIF if its name ends in .sarif
    #[arg(long, env = variable::REPORT, value_name = "FILE")]
    report: Option<OsString>,
    /// The exit status if there was a finding; 0 keeps the program's
    #[arg(
        long,
        env = variable::ERROR_EXITCODE,
        value_name = "N",
        default_value_t = FINDINGS_STATUS,
        value_parser = parse_status
    )]
    pub error_exitcode: u8,
    #[command(flatten)]
    checking: checking::Flags,
}

impl Options {
    pub fn engine(&self) -> EngineChoice {
        self.engine.as_deref().and_then(|name| name.parse().ok()).unwrap_or(EngineChoice::Auto)
    }

    /// Absolute, since the program may change its directory.
    pub fn report(&self) -> Result<Option<PathBuf>> {
        self.report
            .as_ref()
            .filter(|path| !path.is_empty())
            .map(std::path::absolute)
            .transpose()
            .context("cannot find the report's directory")
    }

    /// That of each device. `usual` is the one device's if the user chose none.
    pub fn models(&self, usual: &str) -> Vec<&'static Model> {
        rukh_settings::parse_gpus(self.gpu.as_deref().filter(|names| !names.is_empty()).unwrap_or(usual))
            .unwrap_or_default()
    }

    /// The variables that show the devices in `/sys`, and the folder of the programs that belong to that view.
    fn view(&self, library: &Path, carried: &Path) -> Result<(Vec<(&'static str, OsString)>, PathBuf)> {
        let models = self.models(DEFAULT_PROCESSOR);
        let host_bytes = rukh_memory::host_memory();
        let chosen = self.memory.as_deref().and_then(|size| rukh_settings::parse_size(size).ok());
        let card = |(slot, &model)| {
            let memory_bytes = chosen.unwrap_or(Card::usual_memory(model, &models, host_bytes));
            Card { slot: Slot(slot), model, memory_bytes }
        };
        let root = sysfs::prepare(carried, &Vec::from_iter(models.iter().enumerate().map(card)), host_bytes)?;
        // The loader splits this list at spaces too. It finds a bare name on the library path.
        let has_space = library.as_os_str().as_encoded_bytes().contains(&b' ');
        let preload = put_first("LD_PRELOAD", if has_space { VIEW_LIBRARY.as_ref() } else { library }, carried);
        Ok((vec![preload, (variable::VIEW, root.clone().into())], root.join("bin")))
    }

    pub fn environment(&self, program: Option<&Path>) -> Result<Vec<(&'static str, OsString)>> {
        if self.engine() == EngineChoice::Jit {
            rukh_llvm::Llvm::find().map_err(|error| anyhow!("--engine jit needs LLVM, but {error}"))?;
        }
        let carried = carried::lay_out()?;
        let system =
            carried::parse_names(self.system.as_deref().unwrap_or_default()).map_err(|error| anyhow!(error))?;
        let chosen = carried::without(&carried, &system)?;
        // AMD's HSA needs the real driver, so the view goes when that is left as it is.
        let view_library = Some(chosen.join(VIEW_LIBRARY)).filter(|library| library.exists());
        let (of_view, view_programs) = view_library.map(|library| self.view(&library, &carried)).transpose()?.unzip();
        let own_programs = env::join_paths([chosen.join("bin")].into_iter().chain(view_programs))?;
        // An enclosing run may have chosen otherwise.
        let (_, mut programs) = put_first("PATH", own_programs.as_ref(), &carried);
        if env::var_os("PATH").is_none() {
            programs.extend([":", SHELLS_PATH].map(OsStr::new));
        }
        // At the end, so that the system's own come first.
        programs.extend([":".as_ref(), carried::links_to_self(&carried, &crate::OTHER_NAMES)?.as_os_str()]);
        let mut all = vec![
            put_first("LD_LIBRARY_PATH", &chosen, &carried),
            put_first("LD_AUDIT", &chosen.join("librukh-audit.so"), &carried),
            ("PATH", programs),
        ];
        if rukh_settings::path(TARGET_LIST).is_none_or(|list| list.starts_with(&carried)) {
            let lines = self.models(DEFAULT_PROCESSOR).into_iter().flat_map(|model| [model.processor, "\n"]);
            all.push((TARGET_LIST, carried::text_file(&carried, "targets", &String::from_iter(lines))?.into()));
        }
        all.extend(of_view.unwrap_or_else(|| vec![(variable::VIEW, OsString::new())]));
        all.extend(rocm_path::prepare(program, &chosen, carried.parent().unwrap_or(&carried))?);
        let texts = [
            (variable::GPU, &self.gpu),
            (variable::MEMORY, &self.memory),
            (variable::THREADS, &self.threads),
            (variable::VECTOR_BITS, &self.vector_bits),
            (variable::ENGINE, &self.engine),
            (variable::VULKAN_DEVICE, &self.vulkan_device),
            (variable::VULKAN_DENORMALS, &self.vulkan_denormals),
            (variable::SYSTEM, &self.system),
            (variable::LOG, &self.log),
        ];
        all.extend(given(texts));
        all.extend(self.checking.environment()?);
        all.extend(self.report()?.map(|path| (variable::REPORT, path.into())));
        Ok(all)
    }
}

/// A variable that lists paths, with `first` at its head, and without the others that lie under `replaced`.
pub fn put_first(name: &'static str, first: &Path, replaced: &Path) -> (&'static str, OsString) {
    let mut list = first.as_os_str().to_owned();
    let old = env::var_os(name).unwrap_or_default();
    for other in env::split_paths(&old).filter(|other| !other.starts_with(replaced) && !old.is_empty()) {
        list.extend([":".as_ref(), other.as_os_str()]);
    }
    (name, list)
}
