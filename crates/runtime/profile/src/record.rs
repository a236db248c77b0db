//! Takes note of each job of a device, inside the program.

use crate::timeline::{self, Span, Track};
use crate::totals::{self, Totals};
use rukh_device::{Done, Subject};
use serde_json::json;

pub fn is_wanted() -> bool {
    totals::is_wanted() || timeline::is_wanted()
}

pub fn watch(Done { subject, stream, start }: Done<'_>) {
    let time = start.elapsed();
    let (name, category, details) = match subject {
        Subject::Kernel { kernel, groups, block, was_interpreted, was_compiled, offload } => {
            let engines = [("interp", was_interpreted), ("jit", was_compiled), ("vulkan", offload == Some(Ok(())))];
            let mut launch = Totals::of_one(time, engines.into_iter().filter(|it| it.1).map(|it| it.0));
            launch.refusals.extend(offload.and_then(Result::err).map(|refusal| (refusal.to_owned(), 1)));
            let details = json!({"grid": groups, "block": block, "engine": launch.engine()});
            totals::add(kernel.name(), launch);
            (kernel.name(), "kernel", details)
        }
        Subject::Library(call) => {
            totals::add(call, Totals::of_one(time, ["library"]));
            (call, "library", json!({}))
        }
        Subject::Transfer { bytes, is_fill } => {
            (if is_fill { "fill" } else { "copy" }, "transfer", json!({"bytes": bytes}))
        }
    };
    let track = Track::Stream { device: stream.device.index, id: (!stream.is_null()).then_some(stream.id) };
    timeline::add(|| Span::new(name, category, track, start, time, details));
}
