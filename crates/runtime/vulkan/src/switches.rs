//! What rukh's own tests and benchmarks can ask for, as words in `_RUKH_VULKAN`.

use std::fmt::Arguments;
use std::io::Write;
use std::sync::LazyLock;

pub(crate) struct Switches {
    /// Device memory goes to the card, though that could as well work in the host's.
    pub moves: bool,
    /// Shaders rely on nothing that Vulkan does not promise.
    pub plain: bool,
    /// For a driver with no card behind it. It is taken to have every native operation, and the CPU runs the kernels.
    pub only_compiles: bool,
    /// The IR of each kernel is printed.
    pub prints: bool,
    /// Each compile, batch, product and move is printed.
    tells: bool,
}

pub(crate) static SWITCHES: LazyLock<Switches> = LazyLock::new(|| {
    let words = std::env::var("_RUKH_VULKAN").unwrap_or_default();
    let has = |wanted| words.split(',').any(|word| word == wanted);
    Switches {
        moves: has("moves"),
        plain: has("plain"),
        only_compiles: has("only-compiles"),
        prints: has("prints"),
        tells: has("tells"),
    }
});

pub(crate) fn tell(news: Arguments<'_>) {
    if SWITCHES.tells {
        let _ = writeln!(std::io::stderr(), "rukh: vulkan: {news}");
    }
}
