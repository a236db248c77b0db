//! Tries out what Vulkan leaves open about floats, with the first kernel that the card runs.

use crate::launch::Session;
use rukh_exec::Offer;
use rukh_ir::{Access, Action, Builder, End, Header, Kind, Op, Space, Type, eval};
use rukh_memory::{AddressSpace, PAGE};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy)]
pub(crate) struct Behaviour {
    pub fuses: bool,
    pub keeps_denormals: bool,
}

/// For singles, and then for doubles: a product whose rounding would lose all that the sum leaves, and a denormal sum.
fn questions() -> [(Op, Type, [u64; 3]); 4] {
    let single = |number: f32| u64::from(number.to_bits());
    let [near, nearer] = [1.0 + 2f64.powi(-13), 1.0 + 2f64.powi(-30)];
    [
        (Op::Fma, Type::I32, [near, near, 1.0 - 2.0 * near].map(|number| single(number as f32))),
        (Op::FAdd, Type::I32, [1, 2, 0]),
        (Op::Fma, Type::I64, [nearer, nearer, 1.0 - 2.0 * nearer].map(f64::to_bits)),
        (Op::FAdd, Type::I64, [1, 2, 0]),
    ]
}

/// For singles and doubles.
pub(crate) fn floats(session: &Arc<Session>) -> Result<[Behaviour; 2], String> {
    let space = &AddressSpace::default();
    let answers = space.allocate_for_runtime(PAGE).map_err(|_| "there is no memory left")?;
    let mut data = vec![answers.record.start];
    let b = Builder::new(Header { lanes: 32, max_waves: 1, lds_bytes: Some(0), ..Header::default() });
    for ((op, ty, operands), place) in questions().into_iter().zip((0..).step_by(8)) {
        let argument = |&operand: &u64| {
            data.push(operand);
            b.push(Kind::Argument(8 * (data.len() as u32 - 1)), ty, &[])
        };
        let answer = b.op(op, &Vec::from_iter(operands[..op.float_operands()].iter().map(argument)));
        let store = Access::new(Space::Global, Action::Store, 8, 1, 0);
        b.access(store, &[b.word(1), b.push(Kind::Argument(0), Type::I64, &[]), b.word(place), answer.widen(false)]);
    }
    b.end(End::Finish);
    let offer = Offer {
        space,
        reach: 0,
        data: &data,
        data_address: 0,
        code_base: 0,
        threads: [1; 3],
        block: [1; 3],
        is_halted: &|| false,
    };
    let complain =
        |cause: &dyn std::fmt::Debug| format!("the Vulkan device {} runs no kernel: {cause:?}", session.name());
    let kernel = session.compile(&b.finish(), [true; 2]).map_err(|refusal| complain(&refusal))?;
    kernel.run(&offer).map_err(|setback| complain(&setback))?;
    let is_right = |number: usize| {
        let (op, ty, operands) = questions()[number];
        answers.words()[number].load(Relaxed) == eval(op, ty, operands)
    };
    let behaviour = |width: usize| Behaviour {
        fuses: is_right(2 * width),
        keeps_denormals: session.target().floats[width].can_keep_denormals || is_right(2 * width + 1),
    };
    Ok([0, 1].map(behaviour))
}
