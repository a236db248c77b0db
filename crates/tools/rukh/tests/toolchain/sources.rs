//! From CUDA or HIP source to a run.

use crate::support::{finish, rukh, source};
use crate::{assert_fails, assert_has, put};
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use tempfile::tempdir;

const RIGHT: &str = "cudaMemcpy brought the right squares from";

/// In this directory, and with the cache below it.
fn in_directory(directory: &Path, arguments: &[&str]) -> Command {
    let mut command = rukh();
    command.args(arguments).current_dir(directory).env("RUKH_CACHE_DIR", directory.join("cache"));
    command
}

#[test]
fn a_shell_has_hipify_perl_and_a_hipcc_that_builds_for_the_devices() {
    let directory = tempdir().unwrap();
    std::fs::copy(source("clients/square.cu"), directory.path().join("square.cu")).unwrap();
    let script = "hipify-perl square.cu > square.cpp; hipcc square.cpp; ./a.out; HIP_VISIBLE_DEVICES=1 ./a.out";
    let ran = finish(&mut in_directory(directory.path(), &["run", "--gpu", "gfx902,gfx803", "bash", "-ec", script]));
    assert_eq!((ran.status, ran.output.matches(RIGHT).count()), (0, 2), "{ran:#?}");
    assert_has(&ran.output, &["Raven", "RX 580"]);
}

#[test]
fn cuda_source_is_built_once_and_a_finding_names_its_own_line() {
    let directory = tempdir().unwrap();
    let name = "it's $a file.cu";
    std::fs::copy(source("clients/square.cu"), directory.path().join(name)).unwrap();
    let run = |arguments: &[&str]| finish(&mut in_directory(directory.path(), arguments));
    let ran = run(&["run", name]);
    assert!(ran.status == 0 && ran.output.contains(RIGHT) && ran.errors.is_empty(), "{ran:#?}");
    assert_fails(&run(&["run", name, "--", "fault"]), 99, "it's $a file.cu:8:");

    let programs = || run(&["cache"]).output.split_once("built programs").unwrap().1.trim_start()[..2].to_owned();
    assert_eq!(programs(), "1 ");
    let foreign = put(directory.path(), "cache/notes.txt", "");
    assert_has(&run(&["cache", "clear"]).output, &["removed"]);
    assert!(programs() == "0 " && foreign.exists());
}

#[test]
fn converted_votes_keep_their_masks() {
    let directory = tempdir().unwrap();
    let text = std::fs::read_to_string(source("clients/votes.cu")).unwrap();
    put(directory.path(), "named.cu", &text);
    put(directory.path(), "fixed.cu", text.replace("  seen.warp_size =", "const int warpSize = 32; seen.warp_size ="));
    for (file, gpu) in [("named.cu", "gfx1030"), ("named.cu", "gfx90a"), ("fixed.cu", "gfx90a")] {
        let ran = finish(&mut in_directory(directory.path(), &["run", "--gpu", gpu, file]));
        assert_eq!(ran.status, 0, "{file} on {gpu}: {ran:#?}");
    }
}

#[test]
fn groups_and_textures_work_in_either_size_of_wave_and_the_wider_gets_a_warning_on_every_run() {
    let directory = tempdir().unwrap();
    let file = source("clients/groups_and_textures.cu");
    for (flags, warnings) in [(&[][..], 0), (&["--gpu", "gfx900"], 1), (&["--gpu", "gfx900"], 1)] {
        let ran = finish(in_directory(directory.path(), &["run"]).args(flags).arg(&file));
        assert_eq!((ran.status, &*ran.output), (0, "right\n"), "{ran:?}");
        assert_eq!(ran.errors.matches("groups_and_textures.cu:8: this line takes a warp to have 32").count(), warnings);
    }
}

#[test]
fn a_changed_header_is_noticed_and_a_mistake_is_the_compilers_to_name() {
    let directory = tempdir().unwrap();
    put(directory.path(), "main.hip", "#include <status.h>\nint other();\nint main() { return STATUS + other(); }");
    put(directory.path(), "other.cpp", "int other() { return MORE; }");
    let run = |header: &str| {
        put(directory.path(), "headers/status.h", header);
        finish(&mut in_directory(directory.path(), &["run", "-I", "headers", "-DMORE=2", "main.hip", "other.cpp"]))
    };
    assert_eq!(run("#define STATUS 40").status, 42);
    assert_fails(&run("#error not today"), 125, "status.h:1:2: error: not today");
}

#[test]
fn without_hipcc_clang_builds_and_without_that_the_package_is_named() {
    let directory = tempdir().unwrap();
    let run = || {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rukh"));
        command.arg("run").arg(source("clients/square.cu")).env_clear();
        finish(command.env("PATH", directory.path()).env("HOME", directory.path()))
    };
    assert_fails(&run(), 125, "install the package hipcc");
    for tool in ["clang++-15", "ld"] {
        symlink(Path::new("/usr/bin").join(tool), directory.path().join(tool)).unwrap();
    }
    let ran = run();
    assert!(ran.status == 0 && ran.output.contains(RIGHT), "{ran:#?}");
}

#[test]
fn hipconfig_answers_as_the_systems_does_and_stands_in_for_it() {
    for flag in ["--platform", "--compiler", "--runtime", "--path"] {
        let ours = finish(rukh().args(["hipconfig", flag]));
        let theirs = finish(Command::new("hipconfig").arg(flag));
        assert_eq!(ours.output, theirs.output, "{flag}");
    }
    let ran = finish(rukh().args(["run", "sh", "-c", "PATH=${PATH##*:} hipconfig --version"]));
    assert_eq!(ran.output, finish(Command::new("hipconfig").arg("--version")).output.split('-').next().unwrap());
}
