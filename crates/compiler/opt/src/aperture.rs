//! Turns the flat accesses that are known to go to LDS into accesses of LDS. Compilers leave all volatile ones flat.
//!
//! **Needs** addresses that `addresses` has not split yet.
//!
//! **Sound because** the high half of the address is the constant that stands for LDS. One thread runs all of a
//! workgroup, so the access need not be coherent. Its `Poll` goes too, which is only a hint for the scheduler.
//!
//! Unoptimised code adds an index to such an address, and a carry could leave the aperture. Then each lane's high half
//! decides, and the flat access stays for the lanes that have left.
//!
//! **Gives up on** any other address.

use crate::rebuild::rebuild;
use rukh_ir::{Access, Flow, Function, Kind, Op, Space, Value};

const DEEPEST_SUM: u32 = 4;

pub(crate) fn resolve(function: &Function) -> Option<Function> {
    function.values().any(|value| goes_to_lds(function, value) || starts_in_lds(function, value)).then_some(())?;
    Some(rebuild(function, |rebuild| {
        rebuild.run(&Flow::new(function), |rebuild, value| match function[value].kind {
            Kind::Access(access) if goes_to_lds(function, value) => {
                let mut args = rebuild.args(value);
                args[2] = args[2].low();
                // No other thread runs the workgroup, so there is nothing to be coherent with or to poll.
                let access = Access { space: Space::Lds, coherent: false, ..access };
                Some(rebuild.make(value, Kind::Access(access), &args))
            }
            Kind::Access(access) if starts_in_lds(function, value) => {
                let builder = rebuild.builder;
                let mut args = rebuild.args(value);
                let [mask, _, address] = [args[0], args[1], args[2]];
                let is_inside = address.high().equals(u64::from(Space::LDS_APERTURE));
                args[0] = (!is_inside).ballot(mask);
                let outside = builder.access(access, &args);
                args[0] = is_inside.ballot(mask);
                args[2] = address.low();
                let inside = builder.access(Access { space: Space::Lds, coherent: false, ..access }, &args);
                let elements =
                    inside.into_iter().zip(outside).map(|(inside, outside)| is_inside.select(inside, outside));
                Some(rebuild.set_elements(value, elements.collect()))
            }
            Kind::Poll => {
                let next = function.values().skip(value.index() + 1).find(|&next| function[next].kind.is_pinned())?;
                let is_its_own = matches!(function[next].kind, Kind::Access(access) if access.coherent);
                (is_its_own && goes_to_lds(function, next)).then(|| rebuild.builder.word(0))
            }
            _ => None,
        });
    }))
}

fn flat_address(function: &Function, value: Value) -> Option<Value> {
    let Kind::Access(access @ Access { space: Space::Flat, scale: 1, .. }) = function[value].kind else { return None };
    let args = access.split(&function[value].args);
    (function.constant(args.base) == Some(0)).then_some(args.index)
}

fn is_in_lds(function: &Function, address: Value) -> bool {
    let aperture = match function.args_of(address, Kind::Op(Op::Pack)) {
        Some([_, high]) => function.constant(high),
        None => function.constant(address).map(|address| address >> 32),
    };
    aperture == Some(Space::LDS_APERTURE.into())
}

fn goes_to_lds(function: &Function, value: Value) -> bool {
    flat_address(function, value).is_some_and(|address| is_in_lds(function, address))
}

/// Whether the address is a sum, and one of its parts lies in LDS.
fn starts_in_lds(function: &Function, value: Value) -> bool {
    fn has_part(function: &Function, sum: Value, depth: u32) -> bool {
        let parts = function.args_of::<2>(sum, Kind::Op(Op::Add)).filter(|_| depth > 0);
        parts.into_iter().flatten().any(|part| is_in_lds(function, part) || has_part(function, part, depth - 1))
    }
    flat_address(function, value).is_some_and(|address| has_part(function, address, DEEPEST_SUM))
}
