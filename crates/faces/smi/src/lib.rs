//! ROCm SMI, as `librocm_smi64.so` has it. Private to rukh.
//!
//! As AMD's does, it lists every device, whichever the variables hide from HIP and HSA. A software GPU has no sensors,
//! clocks or firmware. Real cards lack some too, so clients take "not supported" for an answer, and it gets no note.

mod device;
mod status;
mod topology;
