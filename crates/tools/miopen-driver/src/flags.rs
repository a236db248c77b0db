//! The command line, with MIOpen's names and defaults.

use anyhow::{Context, Result, bail, ensure};

/// The long name, the short one, the default and the meaning. A flag whose default is a number takes one.
#[rustfmt::skip]
const FLAGS: &[(&str, char, &str, &str)] = &[
    ("batchsize", 'n', "100", "images"),
    ("in_channels", 'c', "3", "input channels"),
    ("out_channels", 'k', "32", "output channels"),
    ("group_count", 'g', "1", "groups"),
    ("spatial_dim", '_', "2", "spatial dimensions: 2 or 3"),
    ("in_d", '!', "32", "input depth"),
    ("in_h", 'H', "32", "input height"),
    ("in_w", 'W', "32", "input width"),
    ("fil_d", '@', "3", "filter depth"),
    ("fil_h", 'y', "3", "filter height"),
    ("fil_w", 'x', "3", "filter width"),
    ("pad_d", '$', "0", "padding along the depth"),
    ("pad_h", 'p', "0", "padding along the height"),
    ("pad_w", 'q', "0", "padding along the width"),
    ("conv_stride_d", '#', "1", "stride along the depth"),
    ("conv_stride_h", 'u', "1", "stride along the height"),
    ("conv_stride_w", 'v', "1", "stride along the width"),
    ("dilation_d", '^', "1", "dilation along the depth"),
    ("dilation_h", 'l', "1", "dilation along the height"),
    ("dilation_w", 'j', "1", "dilation along the width"),
    ("trans_output_pad_d", '%', "0", "what a transposed convolution adds to its output's depth"),
    ("trans_output_pad_h", 'Y', "0", "the same for the height"),
    ("trans_output_pad_w", 'X', "0", "the same for the width"),
    ("mode", 'm', "conv", "conv, or trans for a transposed convolution"),
    ("pad_mode", 'z', "default", "default, same or valid"),
    ("in_layout", 'I', "", "NCHW, NHWC, CHWN, NCDHW or NDHWC; channels first unless given"),
    ("fil_layout", 'f', "", "the same for the filter"),
    ("out_layout", 'O', "", "the same for the output"),
    ("bias", 'b', "0", "1 adds a bias, and finds its gradient"),
    ("forw", 'F', "0", "the sum of 1 for forward, 2 for data and 4 for weights; 0 for all"),
    ("iter", 'i', "10", "how many times to run it"),
    ("verify", 'V', "1", "1 checks the results against a reference in doubles"),
    ("time", 't', "0", "1 prints times"),
    ("wall", 'w', "0", "1 also prints the time that the caller waited"),
    ("search", 's', "0", "1 makes Find try harder"),
    ("solution", 'S', "", "immediate mode: 0 for the first solution, or an id or a name; Find unless given"),
    ("in_data", 'd', "", "a file with the input, as it lies in memory"),
    ("weights", 'e', "", "the same for the filter"),
    ("in_bias", 'a', "", "the same for the bias"),
    ("dout_data", 'D', "", "the same for the output's gradient"),
    ("dump_output", 'o', "0", "1 writes the tensors to dump_*.bin"),
    ("verification_cache", 'C', "", "changes nothing"),
    ("printconv", 'P', "1", "changes nothing"),
    ("pad_val", 'r', "0", "changes nothing"),
    ("gpualloc", 'G', "0", "changes nothing"),
    ("tensor_vect", 'Z', "0", "only the default is supported"),
    ("vector_length", 'L', "1", "only the default is supported"),
    ("in_cast_type", 'U', "-1", "only the default is supported"),
    ("wei_cast_type", 'R', "-1", "only the default is supported"),
    ("out_cast_type", 'T', "-1", "only the default is supported"),
];

const FIXED: [&str; 5] = ["tensor_vect", "vector_length", "in_cast_type", "wei_cast_type", "out_cast_type"];

/// A value for each of [`FLAGS`].
pub struct Flags<'a>(Vec<&'a str>);

pub fn help() -> String {
    let line = |(long, short, default, meaning): &(&str, char, &str, &str)| {
        let default = if default.is_empty() { String::new() } else { format!(" [{default}]") };
        format!("  -{short}, --{long:<20}{meaning}{default}")
    };
    FLAGS.iter().map(line).collect::<Vec<_>>().join("\n")
}

impl<'a> Flags<'a> {
    pub fn parse(words: &[&'a str]) -> Result<Self> {
        let mut values: Vec<&str> = FLAGS.iter().map(|flag| flag.2).collect();
        let mut words = words.iter().copied();
        while let Some(word) = words.next() {
            let (flag, attached) = word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value)));
            let is_it = |(long, short, ..): &(&str, char, &str, &str)| {
                flag == format!("--{long}") || flag == format!("-{short}")
            };
            let Some(at) = FLAGS.iter().position(is_it) else { bail!("{flag:?} is not a flag; --help lists them") };
            let (long, _, default, _) = FLAGS[at];
            let value = attached.or_else(|| words.next()).with_context(|| format!("{flag} needs a value"))?;
            ensure!(value == default || !FIXED.contains(&long), "{flag} {value:?} is not supported");
            ensure!(
                default.parse::<i32>().is_err() || value.parse::<i32>().is_ok(),
                "{flag} takes a whole number below 2³¹, not {value:?}"
            );
            values[at] = value;
        }
        Ok(Self(values))
    }

    pub fn text(&self, name: &str) -> &'a str {
        self.0[FLAGS.iter().position(|flag| flag.0 == name).expect("it is a flag")]
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.text(name).parse() != Ok(0)
    }

    pub fn at_least(&self, name: &str, least: usize) -> Result<usize> {
        let text = self.text(name);
        text.parse()
            .ok()
            .filter(|&value| value >= least)
            .with_context(|| format!("--{name} is {text}, and must be at least {least}"))
    }
}
