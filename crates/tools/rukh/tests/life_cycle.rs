//! What a process's surroundings can do to the runtime. Forks, exits and destructors are among the `programs`.

mod support;

use std::io::{BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use support::{build, finish, rukh, source};

fn three_kernels() -> PathBuf {
    build(&source("clients/three_kernels.hip"), "gfx900", &[])
}

fn compiling(cache: &Path) -> Command {
    let mut command = rukh();
    command.args(["run", "--engine", "jit"]).arg(three_kernels()).env("RUKH_CACHE_DIR", cache).stdin(Stdio::null());
    command
}

#[test]
fn a_library_can_be_closed_while_its_kernel_runs_and_be_opened_again() {
    let plugin = build(&source("clients/plugin.hip"), "gfx900", &["-shared", "-fPIC"]);
    let host = build(&source("clients/plugin_host.hip"), "gfx900", &[]);
    let ran = finish(rukh().args(["run", "--gpu", "gfx900", "--memory", "128M"]).arg(host).arg(plugin));
    assert_eq!((ran.status, &*ran.output, &*ran.errors), (0, "each library started afresh\n", ""));
}

#[test]
fn processes_share_a_cache() {
    let cache = tempfile::tempdir().unwrap();
    three_kernels();
    std::thread::scope(|scope| {
        let runs = [(); 4].map(|()| scope.spawn(|| finish(&mut compiling(cache.path()))));
        for ran in runs.map(|run| run.join().unwrap()) {
            assert_eq!((ran.status, &*ran.output, &*ran.errors), (0, "1\n2\n3\n", ""));
        }
    });
    assert_eq!(cache.path().read_dir().unwrap().count(), 3);
}

#[test]
fn a_cached_kernel_is_compiled_code_from_its_first_launch() {
    let cache = tempfile::tempdir().unwrap();
    let engines = || {
        let mut command = rukh();
        command.args(["run", "--profile"]).arg(build(&source("clients/hot_kernels.hip"), "gfx900", &[]));
        let table = finish(command.env("RUKH_CACHE_DIR", cache.path())).errors;
        ["interp", "jit"].map(|engine| table.matches(engine).count())
    };
    assert_eq!(engines()[0], 5);
    // A compile may end after its program has.
    assert!((0..20).any(|_| engines() == [0, 5]));
}

#[test]
fn a_cache_that_cannot_be_written_only_costs_time() {
    for cache in ["/dev/null/cache", "/proc/cache", "/proc"] {
        let ran = finish(&mut compiling(Path::new(cache)));
        assert_eq!((ran.status, &*ran.output, &*ran.errors), (0, "1\n2\n3\n", ""), "{cache}");
    }
}

/// A limit on the size of files makes each write fail part of the way, as a full disk does.
#[test]
fn a_full_cache_only_costs_time_and_keeps_no_half_entry() {
    let cache = tempfile::tempdir().unwrap();
    let mut command = rukh();
    command.args(["run", "--engine", "jit", "prlimit", "--fsize=100"]).arg(three_kernels());
    let ran = finish(command.env("RUKH_CACHE_DIR", cache.path()).stdin(Stdio::null()));
    assert_eq!((ran.status, &*ran.output, &*ran.errors), (0, "1\n2\n3\n", ""));
    assert_eq!(cache.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_killed_helper_is_replaced() {
    // The libraries are laid out for this run alone, so its helper is known by its path.
    let own = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let mut command = compiling(&own.path().join("cache"));
    command.env("XDG_DATA_HOME", own.path()).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut killed = 0;
    for expected in ["1", "2", "3"] {
        writeln!(input).unwrap();
        assert_eq!(output.next().unwrap().unwrap(), expected);
        let processes = std::fs::read_dir("/proc").unwrap().flatten();
        for helper in
            processes.filter(|it| it.path().join("exe").read_link().is_ok_and(|exe| exe.starts_with(own.path())))
        {
            killed += usize::from(
                Command::new("sh").args(["-c", "kill -KILL $0"]).arg(helper.file_name()).status().unwrap().success(),
            );
        }
    }
    let mut errors = String::new();
    child.stderr.take().unwrap().read_to_string(&mut errors).unwrap();
    assert!(child.wait().unwrap().success() && errors.is_empty() && killed >= 2, "{killed} killed: {errors}");
    assert_eq!(own.path().join("cache").read_dir().unwrap().count(), 3);
}

#[test]
fn under_a_limit_on_address_space_the_program_keeps_room() {
    let program = build(&source("clients/fill_the_device.hip"), "gfx900", &[]);
    for (mebibytes, engine) in [(300, "auto"), (300, "jit"), (2000, "jit")] {
        let limit = format!("--as={}", mebibytes << 20);
        let ran = finish(rukh().args(["run", "--engine", engine, "prlimit", &limit]).arg(&program));
        assert_eq!((ran.status, &*ran.output), (0, "still working\n"), "{mebibytes} MiB on {engine}: {}", ran.errors);
    }
}

#[test]
fn builds_that_nothing_has_used_for_long_are_removed() {
    let home = tempfile::tempdir().expect("a directory");
    let long_ago = std::time::SystemTime::now() - std::time::Duration::from_secs(40 * 24 * 60 * 60);
    let old_times = std::fs::FileTimes::new().set_accessed(long_ago).set_modified(long_ago);
    let make_old = |path: &std::path::Path| std::fs::File::open(path).and_then(|file| file.set_times(old_times));
    let build = |name: &str, was_loaded_lately: bool| {
        let directory = home.path().join("rukh").join(name);
        std::fs::create_dir_all(&directory).expect("a directory");
        std::fs::write(directory.join("librukh.so"), "").expect("a file");
        if !was_loaded_lately {
            make_old(&directory.join("librukh.so")).expect("the file is ours");
        }
        make_old(&directory).expect("the directory is ours");
        directory
    };
    let unused = build("0000000000000001", false);
    let loaded_lately = build("0000000000000002", true);
    let running = build("0000000000000003", false);
    let not_a_build = build("notes", false);
    let claim = std::fs::File::open(&running).expect("it exists");
    claim.lock_shared().expect("a lock");

    assert_eq!(finish(rukh().env("XDG_DATA_HOME", home.path()).args(["run", "true"])).status, 0);
    let exists = [unused, loaded_lately, running, not_a_build].map(|directory| directory.exists());
    assert_eq!(exists, [false, true, true, true]);
}
