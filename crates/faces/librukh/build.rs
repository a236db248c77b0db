//! The library's build id is part of the key of all compiled code, and not every linker makes one unasked.
#![allow(clippy::print_stdout, reason = "a build script talks to cargo on its standard output")]

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-link-arg-cdylib=-Wl,--build-id=sha1");
}
