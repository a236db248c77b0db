//! Holds each operation of the IR, as the machine's best Vulkan device does it, against its meaning.

use rukh_exec::{Accelerator, Offer, Scope};
use rukh_ir::{Access, Action, Builder, End, Function, Header, Input, Kind, Op, Space, Type, eval};
use rukh_memory::AddressSpace;
use rukh_testkit::operands::{is_same, random_operands};
use rukh_vulkan::Vulkan;
use std::process::Command;
use std::sync::atomic::Ordering::Relaxed;

const THREADS: u32 = 4096;
const LANES: u32 = 32;

/// Each thread has four double words: its operands, and its result.
fn kernel(op: Op, ty: Type) -> Function {
    let b = Builder::new(Header { lanes: LANES, max_waves: 1, lds_bytes: Some(0), ..Header::default() });
    let memory = b.push(Kind::Argument(0), Type::I64, &[]);
    let own = (b.input(Input::GroupId(0)) * u64::from(LANES) + b.lane_id()).widen(false) * 32;
    let loaded = b.access(Access::new(Space::Global, Action::Load, 8, 3, 0), &[b.all_lanes(), memory, own]);
    let types = op.signature(ty).0.into_iter().take_while(|&ty| ty != Type::Void);
    let operands =
        loaded.iter().zip(types).map(|(it, ty)| if ty == Type::Bool { it.is_nonzero() } else { it.resize(ty) });
    let result = b.op(op, &Vec::from_iter(operands));
    let result = if result.ty() == Type::Bool { result.to_word() } else { result }.widen(false);
    b.access(Access::new(Space::Global, Action::Store, 8, 1, 0), &[b.all_lanes(), memory, own + 24, result]);
    b.end(End::Finish);
    drop(loaded);
    b.finish()
}

/// Vulkan's roots may be off by a few units, and need not cope with the ends of the range. A NaN may lose its payload.
fn is_close_enough(op: Op, ty: Type, operands: [u64; 3], got: u64) -> bool {
    let bits = operands[0];
    let size = if ty == Type::I64 { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() }.abs();
    match op {
        Op::Sqrt => !(1e-18..1e18).contains(&size) || got.abs_diff(eval(op, ty, operands)) <= 3,
        Op::F32ToF16 => size.is_nan() && u16::try_from(got).is_ok_and(|bits| half::f16::from_bits(bits).is_nan()),
        _ => false,
    }
}

#[test]
fn operations_agree_with_their_meanings() {
    let vulkan = Vulkan::open(None).expect("a Vulkan device; Debian's mesa-vulkan-drivers has one that needs no GPU");
    let space = &AddressSpace::default();
    let memory = space.allocate_for_runtime(32 * u64::from(THREADS)).expect("memory");
    let rows = memory.words().as_chunks::<4>().0;
    let scope = &Scope { space, reach: 0, is_halted: &|| false };
    let [threads, block] = [[THREADS, 1, 1], [LANES, 1, 1]];
    let mut random = fastrand::Rng::with_seed(9);
    let mut complaints = Vec::new();
    for (&op, ty) in Op::ALL.iter().flat_map(|op| [(op, Type::I32), (op, Type::I64)]) {
        let first_operand = op.signature(ty).0[usize::from(op == Op::Select)];
        if first_operand != ty || op.is_named() {
            continue;
        }
        let given: Vec<_> = rows.iter().map(|_| random_operands(&mut random, op, ty)).collect();
        for (row, operands) in rows.iter().zip(&given) {
            row.iter().zip(operands).for_each(|(word, &operand)| word.store(operand, Relaxed));
        }
        let kernel = &vulkan.compile("operation", &kernel(op, ty)).expect("it is fit");
        let offer = Offer { kernel, data: vec![memory.record.start], data_address: 0, code_base: 0, threads, block };
        vulkan.run(scope, &[offer]).expect("it runs");
        complaints.extend(rows.iter().zip(given).find_map(|(row, operands)| {
            let [got, wanted] = [row[3].load(Relaxed), eval(op, ty, operands)];
            let is_right = is_same(op, ty, got, wanted) || is_close_enough(op, ty, operands, got);
            (!is_right).then(|| format!("{op:?} in {ty:?} of {operands:x?} gave {got:#x}, not {wanted:#x}"))
        }));
    }
    assert!(complaints.is_empty(), "{}", complaints.join("\n"));
}

/// On a CPU without vectors that wide, lavapipe then rounds to whole numbers in another way, which is not exact.
#[test]
fn operations_agree_in_subgroups_of_sixteen() {
    let output = Command::new(std::env::current_exe().expect("this test's path"))
        .args(["--exact", "operations_agree_with_their_meanings"])
        .env("LP_NATIVE_VECTOR_WIDTH", "512")
        .output()
        .expect("it starts");
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("ok. 1 passed"), "{report}");
}
