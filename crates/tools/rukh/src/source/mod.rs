//! `rukh run app.cu`: builds a program from source, once.
//!
//! The compiler sees the converted text under the original names, through clang's overlay of the file system. So
//! includes are found as they were, and messages and findings name the user's own files and lines.

pub mod compiler;
mod cuda_headers;
pub mod includes;

use crate::options::Options;
use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use compiler::Installation;
use includes::Source;
use rukh_hipify::{Converted, Warning, convert};
use rukh_llvm::cache;
use rukh_report::terminal::{Style, say};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::{self, DirBuilder, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Its waves have 32 lanes, as CUDA source expects.
const USUAL_PROCESSOR: &str = "gfx1030";
pub const SUFFIX: &str = "rukh-program";
pub const MOST_BYTES: u64 = 256 << 20;
const SCRATCH_PREFIX: &str = "rukh-build-";
/// No compiler is let run for so long.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 60 * 60);
const SOURCE_SUFFIXES: [&str; 6] = ["cu", "hip", "cpp", "cc", "cxx", "c"];
/// What nvcc allows without a word, and what makes hipBLAS 2 take CUDA's types.
const FOR_CUDA: &str =
    "-include hip/hip_runtime.h -Wno-c++11-narrowing -Wno-register -Wno-deprecated-declarations -DHIPBLAS_V2";

#[derive(Args)]
#[group(id = "source")]
#[command(next_help_heading = "For source files")]
pub struct Flags {
    /// A directory of headers
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
    /// A macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// More flags for the compiler, split as a shell would
    #[arg(long, env = "RUKH_CFLAGS", value_name = "FLAGS", allow_hyphen_values = true)]
    cflags: Option<String>,
}

pub fn report_warnings(path: &Path, warnings: &[Warning]) {
    warnings.iter().for_each(|Warning { line, message }| {
        say(Style::Warning, "warning", &format!("{}:{line}: {message}", path.display()))
    });
}

fn has_suffix(path: &Path, suffixes: &[&str]) -> bool {
    path.extension().is_some_and(|suffix| suffixes.iter().any(|it| suffix == *it))
}

fn is_source(argument: &OsString) -> bool {
    let path = Path::new(argument);
    let mut start = [0; 2];
    let mut is_program = || {
        File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && [b"\x7fE", b"#!"].contains(&&start)
    };
    has_suffix(path, &SOURCE_SUFFIXES) && path.is_file() && !is_program()
}

/// The command line, with a built program in place of the source files that it starts with.
pub fn built(mut program: Vec<OsString>, flags: &Flags, options: &Options) -> Result<Vec<OsString>> {
    let count = program.iter().take_while(|argument| is_source(argument)).count();
    if count > 0 {
        let sources: Vec<PathBuf> = program[..count].iter().map(PathBuf::from).collect();
        let end = count + usize::from(program.get(count).is_some_and(|next| next == "--"));
        program.splice(..end, [build(&sources, flags, options)?.into()]);
    }
    Ok(program)
}

impl Flags {
    fn all(&self) -> Result<Vec<OsString>> {
        let text = self.cflags.as_deref().unwrap_or_default();
        let words = shlex::split(text).ok_or_else(|| anyhow!("--cflags has an open quote: {text}"))?;
        let includes = self.include.iter().map(|directory| OsString::from_iter(["-I".as_ref(), directory.as_os_str()]));
        let others = self.define.iter().map(|definition| format!("-D{definition}")).chain(words);
        Ok(includes.chain(others.map(OsString::from)).collect())
    }
}

/// By a file's suffix, or because they include CUDA's headers and none of HIP's.
fn is_cuda(files: &[Source]) -> bool {
    let headers: Vec<_> = files.iter().flat_map(|file| rukh_hipify::includes(&file.text)).map(|it| it.0).collect();
    let is_hip = headers.iter().any(|header| header.starts_with("hip/"));
    files.iter().any(|file| file.is_named && has_suffix(&file.path, &["cu"]))
        || !is_hip && headers.iter().any(|header| header.starts_with("cu") && rukh_hipify::hip_header(header).is_some())
}

fn warn_of_32_lanes(file: &Source, processor: &str) {
    if let Some(line) = rukh_hipify::line_that_assumes_32_lanes(&file.text) {
        let message = format!(
            "this line takes a warp to have 32 lanes, but the waves of {processor} have 64; those of \
             {USUAL_PROCESSOR} have 32"
        );
        report_warnings(&file.shown, &[Warning { line, message }]);
    }
}

fn build(sources: &[PathBuf], flags: &Flags, options: &Options) -> Result<PathBuf> {
    let given = flags.all()?;
    let files = includes::closure(sources, &includes::directories(&given))?;
    let is_cuda = is_cuda(&files);
    let level = if rukh_settings::path(rukh_settings::variable::DEBUGGER).is_some() { "-O0" } else { "-O2" };
    let mut arguments: Vec<OsString> =
        ["-std=c++17", level, "-g", "-Wno-unused-result", "-Qunused-arguments"].map(OsString::from).into();
    let models = options.models(USUAL_PROCESSOR);
    if let Some(wide) = models.iter().find(|model| is_cuda && model.wave_size() == 64) {
        files.iter().for_each(|file| warn_of_32_lanes(file, wide.processor));
    }
    let processors = BTreeSet::from_iter(models.into_iter().map(|model| model.processor));
    arguments.extend(processors.iter().map(|it| format!("--offload-arch={it}").into()));
    arguments.extend(FOR_CUDA.split(' ').filter(|_| is_cuda).map(OsString::from));

    let installation = Installation::find();
    let mut key = blake3::Hasher::new();
    let build = std::env::current_exe().and_then(|own| own.metadata()?.modified()).ok();
    // An object or a library among the flags may have changed too.
    let stamps: Vec<_> = given.iter().map(|it| fs::metadata(it).and_then(|it| it.modified()).ok()).collect();
    let place = std::env::current_dir().ok();
    key.update(
        format!("{build:?} {:?} {arguments:?} {given:?} {stamps:?} {sources:?} {place:?}", installation.stamp())
            .as_bytes(),
    );
    files
        .iter()
        .for_each(|file| _ = key.update(format!("{:?} {}", file.path, file.text.len()).as_bytes()).update(&file.text));

    let directory = directory()?;
    // The program sees this name as its own, and so does a trace.
    let stem: String = sources[0].file_stem().unwrap_or_default().to_string_lossy().chars().take(40).collect();
    let program = directory.join(format!("{stem}-{}.{SUFFIX}", &key.finalize().to_hex()[..40]));
    if let Ok(file) = File::open(&program)
        && file.metadata().is_ok_and(|it| cache::is_private(&it) && it.len() > 0)
    {
        // The oldest entries go first, so one that is used must look new.
        let _ = file.set_modified(SystemTime::now());
        return Ok(program);
    }

    remove_abandoned_scratch(&directory);
    let scratch = tempfile::Builder::new().prefix(SCRATCH_PREFIX).tempdir_in(&directory)?;
    let texts = if is_cuda {
        overlay(&files, scratch.path(), &mut arguments)?
    } else {
        files.into_iter().map(|it| it.text).collect()
    };
    let headers = texts.iter().flat_map(|text| rukh_hipify::includes(text));
    let libraries: BTreeSet<_> = headers.filter_map(|(header, _)| rukh_hipify::library_of(&header)).collect();
    // A library may be named only in a branch for another platform.
    let libraries =
        libraries.into_iter().filter(|name| installation.has_library(name)).map(|name| format!("-l{name}").into());
    let output = scratch.path().join("program");
    installation.compile(&arguments, sources, &Vec::from_iter(given.into_iter().chain(libraries)), &output)?;
    ensure!(output.is_file(), "the compiler made no program");
    fs::set_permissions(&output, fs::Permissions::from_mode(0o700))?;
    let _ = cache::trim(&directory, SUFFIX, MOST_BYTES.saturating_sub(output.metadata()?.len()));
    fs::rename(output, &program).with_context(|| format!("cannot write {program:?}"))?;
    Ok(program)
}

/// A build that is killed leaves its directory behind.
fn remove_abandoned_scratch(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let is_scratch = entry.file_name().as_bytes().starts_with(SCRATCH_PREFIX.as_bytes());
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if is_scratch && age().is_some_and(|age| age > ABANDONED_AFTER) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// The cache, or where there is none that can be written, the place of rukh's libraries.
fn directory() -> Result<PathBuf> {
    let is_usable = |directory: &PathBuf| {
        DirBuilder::new().recursive(true).mode(0o700).create(directory).is_ok()
            && tempfile::tempfile_in(directory).is_ok()
    };
    let cache = rukh_settings::cache_directory().and_then(|directory| std::path::absolute(directory).ok());
    cache.filter(is_usable).map_or_else(crate::carried::lay_out, Ok)
}

/// Converts the files into `scratch`, and adds the flag that shows them to clang. Gives their new texts.
fn overlay(files: &[Source], scratch: &Path, arguments: &mut Vec<OsString>) -> Result<Vec<Vec<u8>>> {
    let headers = files.iter().filter(|file| !file.is_named);
    let own_names = headers.flat_map(|file| rukh_hipify::declared_names(&file.text)).collect();
    let options = rukh_hipify::Options { own_names, supplied_headers: cuda_headers::names(), ..Default::default() };
    let mut included = files.iter().flat_map(|file| rukh_hipify::includes(&file.text));
    if included.any(|(header, _)| options.supplied_headers.contains(&header)) {
        arguments.extend(cuda_headers::write_to(&scratch.join("include"))?);
    }
    let quoted = |path: &Path| {
        let pieces: Vec<_> = path.as_os_str().as_bytes().split(|&byte| byte == b'\'').collect();
        [b"'", &pieces.join(&b"''"[..])[..], b"'"].concat()
    };
    let mut list = b"{'version': 0, 'use-external-names': false, 'roots': [\n".to_vec();
    let mut texts = Vec::new();
    for (number, file) in files.iter().enumerate() {
        let Converted { text, warnings, .. } = convert(&file.text, &options);
        // A shared header names much that a program never uses, and the compiler refuses what it does use.
        report_warnings(&file.shown, if file.is_named { &warnings } else { &[] });
        if text != file.text {
            let copy = scratch.join(number.to_string());
            fs::write(&copy, &text)?;
            let row: [&[u8]; 5] = [
                b"{'type': 'file', 'name': ",
                &quoted(&file.path),
                b", 'external-contents': ",
                &quoted(&copy),
                b"},\n",
            ];
            list.extend(row.concat());
        }
        texts.push(text);
    }
    let path = scratch.join("overlay.yaml");
    fs::write(&path, [&list[..], b"]}\n"].concat())?;
    arguments.push(OsString::from_iter(["-ivfsoverlay".as_ref(), path.as_os_str()]));
    Ok(texts)
}
