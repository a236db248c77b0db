//! `MIOPEN_ENABLE_LOGGING_CMD`: prints each convolution as a command line of MIOpenDriver.

use super::problem::Problem;
use crate::tensor::Descriptor;
use rukh_dnn::conv::Direction;
use rukh_math::Type;
use std::io::Write;
use std::sync::LazyLock;

static IS_ENABLED: LazyLock<bool> = LazyLock::new(|| {
    let value = std::env::var("MIOPEN_ENABLE_LOGGING_CMD").unwrap_or_default().trim().to_lowercase();
    ["1", "on", "yes", "true", "enable", "enabled"].contains(&value.as_str())
});

/// The driver has no flags for other strides than those of these layouts.
fn is_channels_last(tensor: &Descriptor) -> bool {
    tensor.lens[1] > 1
        && (2..tensor.lens.len()).any(|axis| tensor.lens[axis] > 1 && tensor.strides[axis] > tensor.strides[1])
}

impl Problem {
    /// `source` is the word that MIOpen's own line has for the kind of call.
    pub fn log(&self, source: &str, solution: Option<u64>) {
        if *IS_ENABLED {
            let solution = solution.map(|id| format!(" -S {id}")).unwrap_or_default();
            let line = format!("MIOpen(HIP): Command [{source}] ./bin/MIOpenDriver {}{solution}\n", self.arguments());
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    }

    fn arguments(&self) -> String {
        let [x, w, y] = &self.tensors;
        let own = &self.convolution;
        let dimensions = own.pads.len();
        let along = |flags: [&str; 3], values: &[usize], absent: usize| {
            let values = std::iter::repeat_n(absent, 3 - dimensions).chain(values.iter().copied());
            let words = flags.into_iter().zip(values).map(|(flag, value)| format!("{flag} {value}"));
            words.skip((dimensions < 3).into()).collect::<Vec<_>>().join(" ")
        };
        let command = match x.ty {
            Type::F16 => "convfp16",
            Type::Bf16 => "convbfp16",
            Type::E4m3Fnuz => "convfp8",
            Type::E5m2Fnuz => "convbfp8",
            Type::I8 => "convint8",
            _ => "conv",
        };
        let mut words = vec![
            format!("{command} -n {} -c {}", x.lens[0], x.lens[1]),
            along(["--in_d", "-H", "-W"], &x.lens[2..], 1),
            format!("-k {}", y.lens[1]),
            along(["--fil_d", "-y", "-x"], &w.lens[2..], 1),
            along(["--pad_d", "-p", "-q"], &own.pads, 0),
            along(["--conv_stride_d", "-u", "-v"], &own.strides, 1),
            along(["--dilation_d", "-l", "-j"], &own.dilations, 1),
        ];
        if own.is_transposed && own.output_pads.iter().any(|&pad| pad > 0) {
            words.push(along(["--trans_output_pad_d", "-Y", "-X"], &own.output_pads, 0));
        }
        words.extend((dimensions == 3).then(|| "--spatial_dim 3".to_owned()));
        for (flag, _) in
            ["in", "fil", "out"].into_iter().zip(&self.tensors).filter(|(_, tensor)| is_channels_last(tensor))
        {
            words.push(format!("--{flag}_layout {}", if dimensions == 3 { "NDHWC" } else { "NHWC" }));
        }
        let direction = match self.direction {
            Direction::Forward => 1,
            Direction::Data => 2,
            Direction::Weights => 4,
        };
        words.push(format!(
            "-m {} -g {} -F {direction} -t 1",
            if own.is_transposed { "trans" } else { "conv" },
            own.groups
        ));
        words.join(" ")
    }
}
