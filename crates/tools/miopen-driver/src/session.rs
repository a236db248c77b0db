//! Makes the tensors, runs each direction, and verifies it.

use crate::api::{Api, Convolution, Solution, Tensor};
use crate::data::{Precision, TensorShape, filled};
use crate::flags::Flags;
use crate::layer::{Direction, Layer};
use crate::output::{general, stats};
use crate::{reference, say};
use anyhow::{Context, Result, ensure};
use std::io::Read;
use std::time::Instant;

/// The bias's position, after those of `[x, w, y]`.
const BIAS: usize = 3;

struct Session<'a> {
    api: &'a Api,
    flags: &'a Flags<'a>,
    layer: Layer,
    convolution: Convolution<'a>,
    layouts: [TensorShape; 4],
    tensors: [Tensor; 4],
}

/// Tells whether all verified.
pub fn run(api: &Api, flags: &Flags<'_>, precision: Precision) -> Result<bool> {
    let layer = Layer::new(flags)?;
    let wanted = flags.at_least("forw", 0)?;
    ensure!(wanted < 8, "--forw is {wanted}, and must be below 8");
    flags.at_least("iter", 1)?;
    let convolution = Convolution::new(api, &layer, flags.is_on("time"))?;
    let layout = |lens: &[usize], flag: &str| {
        TensorShape::new(precision, lens, flags.text(flag)).with_context(|| format!("--{flag}"))
    };
    let x = layout(&layer.x, "in_layout")?;
    let w = layout(&layer.w, "fil_layout")?;
    let y = layout(&convolution.output_lens(api.describe(&x)?, api.describe(&w)?)?, "out_layout")?;
    let bias = TensorShape::new(precision, &[&[1, y.lens[1]], &[1; 3][..layer.pads.len()]].concat(), "")?;
    let layouts = [x, w, y, bias];
    let tensor = |at: usize| {
        anyhow::Ok(Tensor { descriptor: api.describe(&layouts[at])?, address: api.allocate(layouts[at].size())? })
    };
    let tensors = [tensor(0)?, tensor(1)?, tensor(2)?, tensor(BIAS)?];

    let session = Session { api, flags, layer, convolution, layouts, tensors };
    let mut is_right = true;
    for (bit, direction) in [(1, Direction::Forward), (2, Direction::Data), (4, Direction::Weights)] {
        if wanted == 0 || wanted & bit != 0 {
            is_right &= session.run(direction)?;
        }
    }
    if wanted != 1 && flags.is_on("bias") {
        is_right &= session.run_bias_gradient()?;
    }
    Ok(is_right)
}

/// Leaves out the first, which pays for cold caches.
fn average(times: &[f64]) -> f64 {
    let warm = &times[usize::from(times.len() > 1)..];
    warm.iter().sum::<f64>() / warm.len() as f64
}

impl Session<'_> {
    /// Fills a tensor on the device, and returns its values if they are needed to verify.
    fn fill(&self, which: usize) -> Result<Vec<f32>> {
        let (flag, dump) = [("in_data", "in"), ("weights", "wei"), ("dout_data", "dout"), ("in_bias", "bias")][which];
        let layout = &self.layouts[which];
        let bytes = match self.flags.text(flag) {
            "" => {
                // Long sums must stay within the range of a half.
                let [x, w, y, _] = self.layouts.each_ref().map(|layout| &layout.lens);
                let pixels = (self.layouts[0].count() / x[1]).max(self.layouts[2].count() / y[1]);
                let terms = if which == 1 { self.layouts[1].count() / w[0].min(w[1]) } else { pixels };
                let scale = (32.0 / (terms as f32).sqrt()).min(1.0);
                layout.random(which as u64, if which == 1 { -scale / 3.0 } else { 0.0 }, scale / 2.0)?
            }
            path => {
                let mut bytes = filled(0, layout.size())?;
                let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut bytes));
                read.with_context(|| format!("--{flag}: cannot read {} bytes from {path:?}", layout.size()))?;
                bytes
            }
        };
        self.dump(dump, &bytes)?;
        self.api.upload(self.tensors[which].address, &bytes)?;
        if self.flags.is_on("verify") { layout.values(&bytes) } else { Ok(Vec::new()) }
    }

    fn dump(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let path = format!("dump_{name}.bin");
        if self.flags.is_on("dump_output") {
            std::fs::write(&path, bytes).with_context(|| format!("cannot write {path}"))
        } else {
            Ok(())
        }
    }

    /// The one that `--solution` asks for, or `None` for Find.
    fn chosen(&self, direction: Direction, solutions: &[Solution]) -> Option<Solution> {
        let wanted = self.flags.text("solution");
        let id = match wanted.parse::<i64>() {
            Ok(id) => u64::try_from(id).ok()?,
            Err(_) => solutions.iter().find(|solution| solution.name() == wanted)?.id,
        };
        say(&format!("{} Conv solutions available: {}", direction.title(), solutions.len()));
        for Solution { id, algorithm, milliseconds, workspace } in solutions.iter().copied() {
            let name = Solution { algorithm, ..Solution::default() }.name();
            say(&format!(
                "- id: {id} algo: {algorithm}, time: {} ms, ws: {workspace}, name: {name}",
                general(milliseconds.into())
            ));
        }
        let known = solutions.iter().find(|solution| solution.id == id);
        if known.is_none() && id != 0 {
            say(&format!("Warning: Solution id ({id}) is not reported by the library. Using the first one instead."));
        }
        known.or(solutions.first()).copied()
    }

    fn run(&self, direction: Direction) -> Result<bool> {
        let Self { convolution, flags, .. } = self;
        let [first, second, written] = direction.tensors();
        let mut values = [const { Vec::new() }; 3];
        let [tensors @ .., bias] = self.tensors;
        values[first] = self.fill(first)?;
        values[second] = self.fill(second)?;
        let workspace = convolution.workspace(direction, tensors)?;
        let solutions = convolution.solutions(direction, tensors)?;

        let start = Instant::now();
        let immediate = self.chosen(direction, &solutions);
        let solution = immediate.map(Ok).unwrap_or_else(|| {
            let algorithm = convolution.find(direction, tensors, workspace, flags.is_on("search"))?;
            anyhow::Ok(
                *solutions
                    .iter()
                    .find(|solution| solution.algorithm == algorithm)
                    .unwrap_or(&Solution { algorithm, ..Solution::default() }),
            )
        })?;
        let choosing = start.elapsed().as_secs_f64() * 1e3;
        self.api.poison(tensors[written].address, self.layouts[written].size())?;
        let mut kernel = Vec::new();
        let mut wall = Vec::new();
        for _ in 0..flags.at_least("iter", 1)? {
            let start = Instant::now();
            match immediate {
                Some(solution) => convolution.run_immediately(direction, tensors, workspace, solution.id)?,
                None => convolution.run(direction, tensors, workspace, solution.algorithm)?,
            }
            wall.push(start.elapsed().as_secs_f64() * 1e3);
            kernel.push(convolution.milliseconds()?);
        }
        if flags.is_on("time") {
            let title = direction.title();
            let [layouts @ .., _] = &self.layouts;
            if flags.is_on("wall") {
                say(&format!(
                    "Wall-clock Time {title} Conv. Elapsed: {} ms, Auxiliary API calls: {} ms",
                    general(average(&wall)),
                    general(choosing)
                ));
            }
            say(&format!(
                "MIOpen {title} Conv. Algorithm: {}, Solution: {}/{}",
                solution.algorithm,
                solution.id,
                solution.name()
            ));
            say(&format!("GPU Kernel Time {title} Conv. Elapsed: {:.6} ms (average)", average(&kernel)));
            say(&stats(&self.layer, direction, layouts, average(&kernel)));
        }

        let biases = (direction == Direction::Forward && flags.is_on("bias")).then(|| self.fill(BIAS)).transpose()?;
        if biases.is_some() {
            convolution.bias(true, bias, tensors[2])?;
            self.say_time("Forward Conv. Bias")?;
        }
        let dump = ["bwd_din_gpu", "bwd_dwei_gpu", "fwd_out_gpu"][written];
        self.verify(written, dump, direction.subject(), || {
            let lens = [0, 1, 2].map(|at| &self.layouts[at].lens[..]);
            let mut expected = reference::convolve(&self.layer, direction, lens, values.each_ref().map(Vec::as_slice))?;
            for (plane, &bias) in
                expected.chunks_mut(lens[2][2..].iter().product()).zip(biases.iter().flatten().cycle())
            {
                plane.iter_mut().for_each(|value| *value += f64::from(bias));
            }
            Ok(expected)
        })
    }

    fn run_bias_gradient(&self) -> Result<bool> {
        let gradients = self.fill(2)?;
        let lens = &self.layouts[2].lens;
        self.api.poison(self.tensors[BIAS].address, self.layouts[BIAS].size())?;
        self.convolution.bias(false, self.tensors[2], self.tensors[BIAS])?;
        self.say_time("Backward Bias Conv.")?;
        self.verify(BIAS, "bwd_db_gpu", "Backward Convolution Bias", || {
            let mut sums = vec![0.0; lens[1]];
            for (at, plane) in gradients.chunks(lens[2..].iter().product()).enumerate() {
                sums[at % lens[1]] += plane.iter().map(|&value| f64::from(value)).sum::<f64>();
            }
            Ok(sums)
        })
    }

    fn say_time(&self, title: &str) -> Result<()> {
        if self.flags.is_on("time") {
            say(&format!("GPU Kernel Time {title} Elapsed: {:.6} ms", self.convolution.milliseconds()?));
        }
        Ok(())
    }

    fn verify(
        &self,
        which: usize,
        dump: &str,
        subject: &str,
        expected: impl FnOnce() -> Result<Vec<f64>>,
    ) -> Result<bool> {
        let layout = &self.layouts[which];
        let mut bytes = filled(0, self.layouts[which].size())?;
        self.api.download(self.tensors[which].address, &mut bytes)?;
        self.dump(dump, &bytes)?;
        if !self.flags.is_on("verify") {
            return Ok(true);
        }
        let error = reference::error(&expected()?, &layout.values(&bytes)?);
        let tolerance = layout.precision.tolerance() * if which == 1 { 2.0 } else { 1.0 };
        let is_right = error <= tolerance;
        let [error, tolerance] = [error, tolerance].map(general);
        say(&match is_right {
            true => format!("{subject} Verifies OK on CPU reference ({error} < {tolerance})"),
            false => format!("{subject} FAILED: {error} > {tolerance}"),
        });
        Ok(is_right)
    }
}
