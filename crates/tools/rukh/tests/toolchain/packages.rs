//! Each way of installing rukh, far from the checkout.

use crate::support::{finish, source};
use crate::{assert_has, square};
use rukh_testkit::check_tool;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::tempdir;

fn run(command: &mut Command) -> String {
    String::from_utf8(check_tool(command, b"")).unwrap()
}

/// Packs the executable, installs both packages below `root`, and gives their executables.
fn install_packages(rukh: &Path, root: &Path) -> [PathBuf; 2] {
    let made =
        run(Command::new(source("../../../../scripts/package")).arg("--binary").arg(rukh).arg("--output").arg(root));
    let [wheel, tarball] = made.lines().collect::<Vec<_>>()[..] else { panic!("{made}") };
    run(Command::new("python3").args(["-m", "venv"]).arg(root.join("python")));
    run(Command::new(root.join("python/bin/pip")).args(["install", "--no-index", wheel]));
    run(Command::new("tar").args(["-xzf", tarball, "--strip-components=1", "-C"]).arg(root));
    ["python/bin/rukh", "bin/rukh"].map(|path| root.join(path))
}

/// With no variable but `HOME`, so with no Rust either.
fn assert_works(rukh: &Path) {
    let home = tempdir().unwrap();
    let run = |arguments: &[&str]| {
        let ran = finish(Command::new(rukh).args(arguments).env_clear().env("HOME", home.path()).current_dir(&home));
        assert_eq!(ran.status, 0, "{rukh:?}: {ran:#?}");
        ran.output + &ran.errors
    };
    assert_has(
        &run(&["run", "--engine", "jit", "--profile", square().to_str().unwrap()]),
        &["squares are right", " jit "],
    );
    assert_has(&run(&["run", "MIOpenDriver", "conv", "-F", "1", "-i", "1"]), &["Verifies OK"]);
    assert_has(&run(&["demo"]), &["engine   JIT"]);
}

#[test]
#[ignore = "it builds the last commit afresh"]
fn cargo_install_the_wheel_and_the_tarball_need_no_checkout() {
    let directory = tempdir().unwrap();
    let [clone, root, packages] = ["clone", "root", "packages"].map(|name| directory.path().join(name));
    run(Command::new("git").args(["clone", "-q"]).arg(source("../../../..")).arg(&clone));
    let address = format!("file://{}", clone.display());
    run(Command::new(env!("CARGO")).args(["install", "--locked", "--git", &address, "--root"]).arg(&root));
    std::fs::remove_dir_all(clone).unwrap();
    let installed = root.join("bin/rukh");
    assert_works(&installed);
    let others = install_packages(&installed, &packages);
    std::fs::remove_dir_all(root).unwrap();
    others.iter().for_each(|rukh| assert_works(rukh));
}
