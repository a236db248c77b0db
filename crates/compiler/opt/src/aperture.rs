//! Turns the flat accesses that are known to go to LDS into accesses of LDS. Compilers leave all volatile ones flat.
//!
//! **Needs** addresses that `addresses` has not split yet.
//!
//! **Sound because** the high half of the address is the constant that stands for LDS. One thread runs all of a
//! workgroup, so the access need not be coherent. Its `Poll` goes too, which is only a hint for the scheduler.
//!
//! **Gives up on** an address that is a sum, since a carry could leave the aperture.

use crate::rebuild::rebuild;
use rukh_ir::{Access, Flow, Function, Kind, Op, Space, Value};

pub(crate) fn resolve(function: &Function) -> Option<Function> {
    function.values().any(|value| goes_to_lds(function, value)).then_some(())?;
    Some(rebuild(function, |rebuild| {
        rebuild.run(&Flow::new(function), |rebuild, value| match function[value].kind {
            Kind::Access(access) if goes_to_lds(function, value) => {
                let mut args = rebuild.args(value);
                args[2] = args[2].low();
                // No other thread runs the workgroup, so there is nothing to be coherent with or to poll.
                let access = Access { space: Space::Lds, coherent: false, ..access };
                Some(rebuild.make(value, Kind::Access(access), &args))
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

fn goes_to_lds(function: &Function, value: Value) -> bool {
    let Kind::Access(access @ Access { space: Space::Flat, scale: 1, .. }) = function[value].kind else { return false };
    let args = access.split(&function[value].args);
    let aperture = match function.args_of(args.index, Kind::Op(Op::Pack)) {
        Some([_, high]) => function.constant(high),
        None => function.constant(args.index).map(|address| address >> 32),
    };
    function.constant(args.base) == Some(0) && aperture == Some(Space::LDS_APERTURE.into())
}
