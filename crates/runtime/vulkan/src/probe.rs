//! Finds the operations for which a card's own instruction will do, with the first kernel that it runs.
//!
//! Vulkan leaves their corners open. The kernel tries each on all pairs of corner cases, and on ordinary numbers.

use crate::kernel::Kernel;
use crate::stage::Stage;
use rukh_exec::{Accelerated, Offer, Scope};
use rukh_ir::{Access, Action, Builder, End, Function, Header, Input, Kind, Op, Space, Type, eval};
use rukh_memory::AddressSpace;
use rukh_spirv::{Natives, Target};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const LANES: u32 = 32;
const SAMPLES: usize = 1024;
/// A sample is three operands and a result.
type Sample = [AtomicU64; 4];

pub(crate) struct Findings {
    pub natives: Natives,
    /// For singles and for doubles.
    pub keeps_denormals: [bool; 2],
}

fn number(ty: Type, bits: u64) -> f64 {
    if ty == Type::I64 { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() }
}

fn bits(ty: Type, number: f64) -> u64 {
    if ty == Type::I64 { number.to_bits() } else { (number as f32).to_bits().into() }
}

fn is_denormal(ty: Type, bits: u64) -> bool {
    eval(Op::Flush, ty, [bits, 0, 0]) != bits
}

/// Any half, as a single.
fn half(random: &mut fastrand::Rng) -> u64 {
    eval(Op::F16ToF32, Type::I32, [random.u64(..1 << 16), 0, 0])
}

/// A named function's own operand comes second.
fn operands(op: Op, ty: Type, sample: usize) -> [u64; 3] {
    let infinity = bits(ty, f64::INFINITY);
    let numbers = [0.0, 0.5, 1.0, 2.5, 3.0, 2f64.powi(31), 2f64.powi(32), 1e30, f64::NAN].map(|it| bits(ty, it));
    // The last is a NaN that signals.
    let corners = [&numbers[..], &[3, infinity - 1, infinity, infinity + 1]].concat();
    let corner = |at: usize| corners.get(at / 2).map(|bits| bits | (ty.sign_bit() * (at as u64 % 2)));
    let mut random = fastrand::Rng::with_seed(sample as u64);
    let mut ordinary = || bits(ty, (random.f64() - 0.25) * 64.0);
    let [a, b] = match corner(sample % (2 * corners.len())).zip(corner(sample / (2 * corners.len()))) {
        Some(pair) => pair.into(),
        None => [ordinary(), ordinary()],
    };
    match op {
        // Only a fused sum has what the product's rounding loses.
        Op::Fma => [a, b, eval(Op::FMul, ty, [a, b, 0]) ^ ty.sign_bit()],
        Op::Scale => [a, [i32::MIN, -1100, -150, -1, 0, 7, 150, 1100, i32::MAX][sample % 9] as u32 as u64, 0],
        Op::F16ToF32 => [random.u64(..1 << 16), 0, 0],
        // Every other sample lies at a half, or halfway between two, or just beside that.
        Op::F32ToF16 if sample % 2 == 1 => [half(&mut random) + [0, 0xfff, 0x1000, 0x1001][random.usize(..4)], 0, 0],
        Op::NamedHalfFma => {
            let [a, b] = [(); 2].map(|()| half(&mut random));
            let product = eval(Op::F32ToF16, ty, [eval(Op::FMul, ty, [a, b, 0]), 0, 0]);
            [0, a | b << 32, eval(Op::F16ToF32, ty, [product, 0, 0]) ^ ty.sign_bit()]
        }
        Op::NamedSignedDot | Op::NamedUnsignedDot => [0, random.u32(..).into(), random.u32(..).into()],
        _ if op.is_named() => [0, a, 0],
        _ => [a, b, 0],
    }
}

/// Without denormals, a card is excused from the samples that have one.
fn is_right(op: Op, ty: Type, sample: &Sample, keeps_denormals: bool) -> bool {
    let [a, b, c, got] = sample.each_ref().map(|word| word.load(Relaxed));
    let dot = |widen: fn(u8) -> i32| {
        let pairs = (b as u32).to_le_bytes().into_iter().zip((c as u32).to_le_bytes());
        u64::from(pairs.map(|(left, right)| widen(left) * widen(right)).sum::<i32>() as u32)
    };
    let is_half_of = |single: u64| {
        let is_nan = number(ty, single).is_nan() && number(ty, eval(Op::F16ToF32, ty, [got, 0, 0])).is_nan();
        is_nan || got == eval(Op::F32ToF16, ty, [single, 0, 0])
    };
    let x = number(ty, b);
    let wanted = match op {
        Op::NamedSignedDot => return got == dot(|byte| (byte as i8).into()),
        Op::NamedUnsignedDot => return got == dot(i32::from),
        Op::FloatToSigned | Op::FloatToUnsigned => return got == eval(op, ty, [a, b, c]),
        Op::F32ToF16 => return is_half_of(a),
        // The sum is what the product's rounding has lost, which a single holds exactly.
        Op::NamedHalfFma => return is_half_of(eval(Op::Fma, ty, [b & ty.all_ones(), b >> 32, c])),
        Op::NamedReciprocal => bits(ty, x.recip()),
        Op::NamedReciprocalRoot => bits(ty, x.sqrt().recip()),
        Op::NamedExp2 => bits(ty, x.exp2()),
        Op::NamedLog2 => bits(ty, x.log2()),
        _ => eval(op, ty, [a, b, c]),
    };
    let floats = if op.is_named() { &[b][..] } else { &[a, b, c][..op.float_operands()] };
    let has_denormal = floats.iter().chain([&wanted]).any(|&bits| is_denormal(ty, bits));
    // The manual allows AMD's approximations one unit in the last place, and they drop denormals.
    got.abs_diff(wanted) <= op.is_named().into()
        || [got, wanted].iter().all(|&bits| number(ty, bits).is_nan())
        || has_denormal && (op.is_named() || !keeps_denormals)
}

/// Each thread does one sample of each operation.
fn kernel(tried: &[(Op, Type)]) -> Function {
    let b =
        Builder::new(Header { lanes: LANES, max_waves: 1, lds_bytes: Some(0), is_for_card: true, ..Header::default() });
    let memory = b.push(Kind::Argument(0), Type::I64, &[]);
    let thread = (b.input(Input::GroupId(0)) * u64::from(LANES) + b.lane_id()).widen(false);
    for (&(op, ty), first) in tried.iter().zip((0..).step_by(SAMPLES)) {
        let own = (thread + first) << 5;
        let loaded = b.access(Access::new(Space::Global, Action::Load, 8, 3, 0), &[b.all_lanes(), memory, own]);
        let types = op.signature(ty).0.into_iter().take_while(|&ty| ty != Type::Void);
        let result = b.op(op, &Vec::from_iter(loaded.iter().zip(types).map(|(operand, ty)| operand.resize(ty))));
        let result = if op == Op::NamedHalfFma { result.unary(Op::F32ToF16) } else { result };
        let store = Access::new(Space::Global, Action::Store, 8, 1, 0);
        b.access(store, &[b.all_lanes(), memory, own + 24, result.widen(false)]);
    }
    b.end(End::Finish);
    b.finish()
}

pub(crate) fn examine(stage: &mut Stage, candidates: &[(Op, Type)]) -> Result<Findings, String> {
    let sums = [(Op::FAdd, Type::I32), (Op::FAdd, Type::I64)];
    let tried = [&sums, candidates].concat();
    let space = &AddressSpace::default();
    let memory = space.allocate_for_runtime((tried.len() * SAMPLES * size_of::<Sample>()) as u64);
    let memory = memory.map_err(|_| "there is no memory left")?;
    let sheets: Vec<_> = tried.iter().copied().zip(memory.words().as_chunks::<4>().0.chunks(SAMPLES)).collect();
    for &((op, ty), samples) in &sheets {
        for (number, sample) in samples.iter().enumerate() {
            sample.iter().zip(operands(op, ty, number)).for_each(|(word, operand)| word.store(operand, Relaxed));
        }
    }

    let mut target: Target = stage.card.candidate.target;
    target.natives.extend(candidates.iter().copied());
    let offer = Offer {
        kernel: &(Box::new(Kernel::compile(stage.card, target, &kernel(&tried))?) as Accelerated),
        data: vec![memory.record.start],
        data_address: 0,
        code_base: 0,
        threads: [SAMPLES as u32, 1, 1],
        block: [LANES, 1, 1],
    };
    stage.run(&Scope { space, reach: 0, is_halted: &|| false }, &[offer]).map_err(|(_, it)| format!("{it:?}"))?;

    let passes = |&((op, ty), samples): &((Op, Type), &[Sample]), keeps_denormals| {
        samples.iter().all(|sample| is_right(op, ty, sample, keeps_denormals))
    };
    let keeps_denormals = [0, 1].map(|width| passes(&sheets[width], true));
    let good =
        sheets[sums.len()..].iter().filter(|sheet| passes(sheet, keeps_denormals[usize::from(sheet.0.1 == Type::I64)]));
    let mut natives = Natives::default();
    natives.extend(good.map(|sheet| sheet.0));
    Ok(Findings { natives, keeps_denormals })
}
