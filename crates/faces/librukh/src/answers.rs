//! The commands of `rukh` that this library carries out for it.

use rukh_doctor::Own;
use rukh_jit::Simd;
use rukh_settings::request::{Answer, BAD_INPUT, Request};

const _: Answer = rukh_answer;

#[unsafe(no_mangle)]
fn rukh_answer(request: &Request) -> u8 {
    let status = match request {
        Request::Doctor(request) => {
            let libraries = rukh_runtime::host::own_directory().unwrap_or_default();
            own().and_then(|own| rukh_doctor::answer(request, own, &libraries)).map(|is_well| u8::from(!is_well))
        }
        Request::Inspect(request) => rukh_inspect::answer(request).map(|()| 0),
        Request::Gpus { json, vulkan } => rukh_inspect::gpus::answer(*json, *vulkan).map(|()| 0),
        Request::Isa(request) => rukh_inspect::isa::answer(request).map(|()| 0),
        Request::Present(recording) => rukh_profile::present(recording).map(|()| 0),
    };
    status.inspect_err(|reason| rukh_report::terminal::complain(reason)).unwrap_or(BAD_INPUT)
}

fn own() -> Result<Own, String> {
    let llvm = rukh_llvm::Llvm::find();
    let simd = Simd::of_host(rukh_settings::vector_bits()?);
    let (name, vector_bits) =
        simd.ok().map(|it| if it == Simd::Avx512 { ("AVX-512", 512) } else { ("AVX2", 256) }).unzip();
    Ok(Own {
        version: env!("CARGO_PKG_VERSION"),
        llvm: llvm.as_ref().ok().map(|llvm| llvm.path().display().to_string()),
        simd: name,
        vector_bits,
        no_jit: simd.err().map(str::to_owned).or(llvm.err().map(|error| error.to_string())),
        cache: rukh_settings::cache_directory().map(|path| path.display().to_string()),
    })
}
