//! The process in which LLVM runs.

fn main() -> std::io::Result<()> {
    rukh_llvm::serve()
}
