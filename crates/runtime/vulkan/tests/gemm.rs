//! Holds products of matrices, as the machine's best Vulkan device makes them, against loops on the host.

use half::{bf16, f16};
use rukh_exec::{Accelerator, Float, Gemm, Scope};
use rukh_memory::{AddressSpace, Bytes};
use rukh_vulkan::Vulkan;

const MEMBERS: usize = 3;

fn encode(float: Float, number: f64) -> Vec<u8> {
    match float {
        Float::Half => f16::from_f64(number).to_le_bytes().into(),
        Float::Brain => bf16::from_f64(number).to_le_bytes().into(),
        Float::Single => (number as f32).to_le_bytes().into(),
        Float::Double => number.to_le_bytes().into(),
    }
}

/// A batch of matrices with gaps between their rows or columns.
struct Batch {
    /// In elements.
    strides: [usize; 3],
    numbers: Vec<f64>,
    float: Float,
    memory: Bytes,
}

impl Batch {
    /// Its numbers are small and whole, so that their sums are exact.
    fn new(space: &AddressSpace, random: &mut fastrand::Rng, float: Float, [rows, columns]: [usize; 2]) -> Self {
        let between_members = (rows + 3) * (columns + 3);
        let strides = if random.bool() { [between_members, 1, rows + 3] } else { [between_members, columns + 1, 1] };
        let numbers: Vec<_> = (0..MEMBERS * between_members).map(|_| random.i32(-4..5).into()).collect();
        let length = numbers.len() * encode(float, 0.0).len();
        let allocation = space.allocate_for_runtime(length as u64).expect("memory");
        let memory = Bytes::within(allocation.clone(), allocation.record.start, length).expect("it holds itself");
        let batch = Self { strides, numbers, float, memory };
        batch.memory.write(0, &batch.bytes());
        batch
    }

    fn bytes(&self) -> Vec<u8> {
        self.numbers.iter().flat_map(|&number| encode(self.float, number)).collect()
    }

    fn index(&self, place: [usize; 3]) -> usize {
        place.iter().zip(self.strides).map(|(at, stride)| at * stride).sum()
    }

    fn offset(&self, place: [usize; 3]) -> u64 {
        (self.index(place) * encode(self.float, 0.0).len()) as u64
    }
}

#[test]
fn products_agree_with_the_hosts_and_touch_nothing_else() {
    use Float::*;
    let vulkan = Vulkan::open(None).expect("a Vulkan device; Debian's mesa-vulkan-drivers has one that needs no GPU");
    let random = &mut fastrand::Rng::with_seed(4);
    for [input, output] in [[Single, Single], [Double, Double], [Half, Half], [Half, Single], [Brain, Brain]] {
        for ([m, n, k], beta) in [([1, 1, 1], 0.5), ([64, 64, 16], 0.0), ([70, 131, 37], -2.0), ([129, 3, 100], 0.0)] {
            let space = &AddressSpace::default();
            let [a, b, mut c] = [(input, [m, k]), (input, [k, n]), (output, [m, n])]
                .map(|(float, lens)| Batch::new(space, random, float, lens));
            if beta == 0.0 {
                // The old result is not read then.
                c.numbers.fill(f64::NAN);
                c.memory.write(0, &c.bytes());
            }
            let all = [&a, &b, &c];
            let member = |member| all.map(|batch| batch.memory.range().start + batch.offset([member, 0, 0]));
            let gemm = Gemm {
                lens: [m, n, k].map(|len| len as u32),
                factors: [3.0, beta],
                input,
                output,
                strides: all.map(|batch| [batch.offset([0, 1, 0]), batch.offset([0, 0, 1])]),
                members: (0..MEMBERS).rev().map(member).collect(),
            };
            vulkan.multiply(&Scope { space, reach: 0, is_halted: &|| false }, &gemm).expect("it runs");

            for place @ [member, row, column] in (0..MEMBERS * m * n).map(|at| [at / m / n, at / n % m, at % n]) {
                let term = |at| a.numbers[a.index([member, row, at])] * b.numbers[b.index([member, at, column])];
                let index = c.index(place);
                let old = if beta == 0.0 { 0.0 } else { beta * c.numbers[index] };
                c.numbers[index] = 3.0 * (0..k).map(term).sum::<f64>() + old;
            }
            let mut got = vec![0; c.memory.length()];
            c.memory.read(0, &mut got);
            assert!(got == c.bytes(), "{input:?} to {output:?}, {m} by {n} by {k}");
        }
    }
}
