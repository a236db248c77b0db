//! Holds each recipe against the IR's own meaning, on the host.

use super::{Dish, Recipe};
use rukh_ir::{Action, Atomic, Kind, Op, Type, eval};
use rukh_testkit::operands::{is_same, random_operands};

const ROUNDS: usize = 30_000;

fn cook(recipe: &Recipe, operands: [u64; 3]) -> u64 {
    let function = &recipe.function;
    let mut results: Vec<u64> = Vec::new();
    for value in function.values() {
        let argument = |number: usize| function[value].args.get(number).map_or(0, |arg| results[arg.index()]);
        results.push(match function[value].kind {
            Kind::Argument(number) => operands[number as usize],
            Kind::Const(bits) => bits,
            Kind::Op(op) => eval(op, function.operand_type(value), [0, 1, 2].map(argument)),
            kind => panic!("a recipe has a {kind:?}"),
        });
    }
    results[recipe.result.index()]
}

#[test]
fn operations_agree_with_their_meanings() {
    let mut random = fastrand::Rng::with_seed(5);
    for (&op, ty) in Op::ALL.iter().flat_map(|op| [(op, Type::I32), (op, Type::I64)]) {
        let Some(recipe) = Recipe::new(Dish::Op(op), ty) else { continue };
        for _ in 0..ROUNDS {
            let operands = random_operands(&mut random, op, ty);
            let [got, wanted] = [cook(&recipe, operands), eval(op, ty, operands)];
            assert!(is_same(op, ty, got, wanted), "{op:?} of {operands:#x?} gave {got:#x}, not {wanted:#x}");
        }
    }
}

#[test]
fn updates_agree_with_their_meanings() {
    let mut random = fastrand::Rng::with_seed(6);
    for (action, ty) in Action::FIXED.into_iter().flat_map(|action| [(action, Type::I32), (action, Type::I64)]) {
        let Action::Atomic(atomic) = action else { continue };
        let is_packed = matches!(atomic, Atomic::AddHalves | Atomic::AddBrainFloats);
        if is_packed && ty == Type::I64 {
            continue;
        }
        let recipe = Recipe::new(Dish::Update(atomic), ty).expect("each atomic has one");
        for _ in 0..ROUNDS {
            // Halves with this bit clear are no NaNs, whose payloads are not defined.
            let allowed = if is_packed { 0xbfff_bfff } else { u64::MAX };
            let [old, data, second] = random_operands(&mut random, Op::Fma, ty).map(|operand| operand & allowed);
            let wanted = atomic.apply(ty, old, [data, second]);
            assert_eq!(cook(&recipe, [old, data, second]), wanted, "{atomic:?} of {old:#x}, {data:#x}, {second:#x}");
        }
    }
}

#[test]
fn quotients_are_the_hosts() {
    let mut random = fastrand::Rng::with_seed(7);
    for ty in [Type::I32, Type::I64] {
        let [are_ordinary, ordinary, any] = [Dish::AreOrdinary, Dish::OrdinaryQuotient, Dish::AnyQuotient]
            .map(|dish| Recipe::new(dish, ty).expect("a division has recipes"));
        let mut ordinary_rounds = 0;
        for _ in 0..ROUNDS {
            let operands = random_operands(&mut random, Op::FDiv, ty);
            let is_right = |recipe| is_same(Op::FDiv, ty, cook(recipe, operands), eval(Op::FDiv, ty, operands));
            let is_ordinary = cook(&are_ordinary, operands) != 0;
            assert!(is_right(&any) && (!is_ordinary || is_right(&ordinary)), "{operands:#x?}");
            ordinary_rounds += usize::from(is_ordinary);
        }
        assert!(ordinary_rounds > ROUNDS / 20);
    }
}
