//! The lines that scripts read, as MIOpen's own driver has them, down to the order of the columns.

use crate::api::Solution;
use crate::data::TensorShape;
use crate::layer::{Direction, Layer};

impl Direction {
    /// As in `GPU Kernel Time Forward Conv.`
    pub fn title(self) -> &'static str {
        match self {
            Self::Forward => "Forward",
            Self::Data => "Backward Data",
            Self::Weights => "Backward Weights",
        }
    }

    /// As in `Forward Convolution Verifies`.
    pub fn subject(self) -> &'static str {
        match self {
            Self::Forward => "Forward Convolution",
            Self::Data => "Backward Convolution Data",
            Self::Weights => "Backward Convolution Weights",
        }
    }
}

impl Solution {
    pub fn name(&self) -> &'static str {
        ["Gemm", "Direct", "FFT", "Winograd", "Gemm", "ImplicitGemm"].get(self.algorithm as usize).unwrap_or(&"UNKNOWN")
    }
}

/// As C++ streams print a double: six digits, without the zeros at their end.
pub fn general(value: f64) -> String {
    let trimmed = |digits: &str| {
        if digits.contains('.') { digits.trim_end_matches('0').trim_end_matches('.') } else { digits }.to_owned()
    };
    let scientific = format!("{value:.5e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((_, exponent @ -4..6)) => trimmed(&format!("{value:.*}", (5 - exponent) as usize)),
        Some((digits, exponent)) => format!("{}e{exponent:+03}", trimmed(digits)),
        None => scientific.to_lowercase(),
    }
}

/// The two `stats:` lines. MIOpen's bytes for the gradients are odd, and are kept so that old and new logs compare.
pub fn stats(layer: &Layer, direction: Direction, [x, w, y]: &[TensorShape; 3], milliseconds: f64) -> String {
    let n = x.lens[0];
    let c = x.lens[1];
    let k = y.lens[1];
    let filter = &w.lens[2..];
    let output = &y.lens[2..];
    let operations = [2, n, c, k].iter().chain(filter).chain(output).map(|&len| len as u128).product::<u128>()
        / layer.groups as u128;
    let (name, columns, read, written) = match direction {
        Direction::Forward => ("fwd", [output, filter, &[k]].concat(), x.size() + w.size(), y.size()),
        Direction::Data => {
            ("bwdd", [filter, &[k], output].concat(), n * c * k * x.precision.size() + w.size(), y.size())
        }
        Direction::Weights => ("bwdw", [output, filter, &[k]].concat(), 0, 0),
    };
    let heading = match (filter.len(), direction) {
        (2, _) => "name, n, c, ho, wo, x, y, k",
        (_, Direction::Forward) => "name  , n, c, do, ho, wo, z, y, x, k",
        _ => "name, n, c, do, ho, wo, z, x, y, k",
    };
    let joined = |values: &[usize], by: &str| values.iter().map(usize::to_string).collect::<Vec<_>>().join(by);
    let rates = [operations as f64, (read + written) as f64].map(|amount| amount / milliseconds / 1e6);
    format!(
        "stats: {heading}, flopCnt, bytesRead, bytesWritten, GFLOPs, GB/s, timeMs\n\
         stats: {name}-conv{}u{}, {n}, {c}, {},  {operations}, {read}, {written}, {:.0}, {:.0}, {milliseconds:.6}",
        joined(filter, "x"),
        layer.strides[0],
        joined(&columns, ", "),
        rates[0],
        rates[1]
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn numbers_are_printed_as_by_percent_g() {
        let printed = [1.5e-6, 0.0082, 0.0, 1.234_567_8e-8, 123_456.7, 1e6, f64::NAN].map(super::general);
        assert_eq!(printed, ["1.5e-06", "0.0082", "0", "1.23457e-08", "123457", "1e+06", "nan"]);
    }
}
