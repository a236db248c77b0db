//! Keeps the words of a kernel's stack in registers. Unoptimised code has every variable there.
//!
//! [`to_registers`] turns each access whose private address is foreseen into reads and writes of further registers,
//! and claims that address. `promote` and the other passes then treat those like any register. [`conclude`] accepts the
//! result, and puts the words back where control leaves the function.
//!
//! **Needs** a lifted function that starts a kernel, whose code gets the aperture of private memory as a constant.
//!
//! **Sound because** the new function does what the old one does until a claim fails or another access reaches the
//! stack. The passes prove that no claim fails. No other private access may remain, and no flat one can reach the
//! stack, since the aperture goes into no remaining address and no remaining store.
//!
//! **Gives up on** the whole function if it has an array that is indexed at run time, an atomic on the stack, or an
//! element that lies across two words.

use crate::rebuild::{Terms, rebuild};
use rukh_ir::{Access, Action, Flow, Forecast, Forecaster, Function, Kind, Op, Reg, Space, Term, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// The register of the stack's first word. No wave has so many of its own.
const FIRST_REGISTER: u16 = 1 << 10;
const MOST_WORDS: u32 = 1 << 14;
/// Each word that has been written takes a store at each exit, and more than this would make the code too long.
const MOST_STORES_AT_EXITS: usize = 2000;

pub(crate) fn to_registers(lifted: &Function) -> Option<Function> {
    let flow = Flow::new(lifted);
    let addresses = foresee(lifted, &flow)?;
    Some(rebuild(lifted, |rebuild| {
        rebuild.run(&flow, |rebuild, value| {
            let (Kind::Access(access), Some(&address)) = (lifted[value].kind, addresses.get(&value)) else {
                return None;
            };
            let args = rebuild.args(value);
            let args = access.split(&args);
            let aperture = if access.space == Space::Flat { u64::from(Space::PRIVATE_APERTURE) << 32 } else { 0 };
            let goes_elsewhere = !args.index.equals(aperture | u64::from(address));
            rebuild.builder.effect(Kind::Claim, &[goes_elsewhere.ballot(args.mask).equals(0)]);
            let addresses = (address..).step_by(access.size.into()).take(access.count.into());
            let read = match access.action {
                Action::Load => addresses.map(|address| read(args.mask, address, access.size)).collect(),
                _ => {
                    addresses.zip(args.data).for_each(|(address, &data)| write(args.mask, address, access.size, data));
                    Terms::new()
                }
            };
            Some(rebuild.set_elements(value, read))
        });
    }))
}

/// The address of each access of the stack. `None` if one of them cannot become registers.
fn foresee(lifted: &Function, flow: &Flow) -> Option<FxHashMap<Value, u32>> {
    let mut bodies = vec![Vec::new(); lifted.block_count()];
    lifted.values().for_each(|value| bodies[lifted[value].block.index()].push(value));
    let mut forecaster = Forecaster::default();
    let mut at_end: Vec<Option<Forecast>> = vec![None; lifted.block_count()];
    let mut addresses = FxHashMap::default();
    for &block in &flow.order {
        let earlier = lifted[block].predecessors.iter().find_map(|from| at_end[from.index()].clone());
        let mut forecast = earlier.unwrap_or_default();
        for &value in &bodies[block.index()] {
            forecaster.follow(lifted, value, &mut forecast);
            let access = match lifted[value].kind {
                Kind::Access(access) => access,
                // `promote` would leave the stack's registers, which come after those.
                Kind::ReadIndexed(Reg::Vector(_)) | Kind::WriteIndexed(Reg::Vector(_)) => return None,
                _ => continue,
            };
            let has_lanes = forecaster.constant(lifted, lifted[value].args[0]) != Some(0);
            match forecaster.private_address(lifted, value) {
                Some(address) if fits(lifted, &access, address) => _ = addresses.insert(value, address),
                None if access.space != Space::Private || !has_lanes => {}
                _ => return None,
            }
        }
        at_end[block.index()] = Some(forecast);
    }
    Some(addresses)
}

fn fits(function: &Function, access: &Access, address: u32) -> bool {
    let end = u64::from(address) + access.bytes();
    let is_inside = end <= function.header.private_bytes.min(4 * MOST_WORDS).into();
    is_inside && address.is_multiple_of(access.size.min(4).into()) && !matches!(access.action, Action::Atomic(_))
}

fn register(address: u32) -> Reg {
    Reg::Vector(FIRST_REGISTER + (address / 4) as u16)
}

fn address_of(reg: Reg) -> Option<u32> {
    let Reg::Vector(number) = reg else { return None };
    Some(4 * u32::from(number.checked_sub(FIRST_REGISTER)?))
}

fn read(mask: Term<'_>, address: u32, size: u8) -> Term<'_> {
    let word = mask.builder().read(register(address));
    match size {
        8 => word.pack(read(mask, address + 4, 4)),
        _ => (word >> u64::from(address % 4 * 8)).keep_low(8 * u32::from(size), false),
    }
}

fn write<'b>(mask: Term<'b>, address: u32, size: u8, data: Term<'b>) {
    if size == 8 {
        write(mask, address, 4, data.low());
        return write(mask, address + 4, 4, data.high());
    }
    let builder = mask.builder();
    let old = builder.read(register(address));
    let shift = u64::from(address % 4 * 8);
    let field = ((1 << (8 * size)) - 1) << shift;
    let new = old & !field | data << shift & field;
    builder.write(register(address), mask.lane_bit().select(new, old));
}

/// For what the passes have made of [`to_registers`]' result. `None` if it must not run.
pub(crate) fn conclude(function: &Function) -> Option<Function> {
    let flow = Flow::new(function);
    let live = flow.live_values(function);
    let mut stores_at_exits = 0;
    let mut exposed = Vec::new();
    for inst in function.values().filter(|value| live[value.index()]).map(|value| &function[value]) {
        match inst.kind {
            Kind::Claim | Kind::Access(Access { space: Space::Private, .. }) => return None,
            Kind::Write(reg) => stores_at_exits += usize::from(address_of(reg).is_some()),
            Kind::Access(access) => {
                let args = access.split(&inst.args);
                exposed.extend(args.data.iter().chain((access.space == Space::Flat).then_some(&args.index)));
            }
            _ => {}
        }
    }
    if stores_at_exits > MOST_STORES_AT_EXITS || may_hold_aperture(function, exposed) {
        return None;
    }
    let mut concluded = rebuild(function, |rebuild| {
        rebuild.run(&flow, |rebuild, value| {
            let builder = rebuild.builder;
            match function[value].kind {
                // A word that the kernel has not written may hold anything.
                Kind::Read(reg) => address_of(reg).map(|_| builder.word(0)),
                Kind::Write(reg) => {
                    let store = Access::new(Space::Private, Action::Store, 4, 1, 0);
                    let address = builder.word(address_of(reg)?);
                    let args = [builder.all_lanes(), builder.constant(Type::I64, 0), address, rebuild.args(value)[0]];
                    Some(rebuild.make(value, Kind::Access(store), &args))
                }
                _ => None,
            }
        });
    });
    if stores_at_exits == 0 {
        concluded.header.private_bytes = 0;
    }
    Some(concluded)
}

/// Whether the high half of a pointer to the stack may go into one of these values. A pointer just below the stack has
/// one less.
fn may_hold_aperture(function: &Function, mut pending: Vec<Value>) -> bool {
    let is_aperture = |word: u64| (Space::PRIVATE_APERTURE - 1..=Space::PRIVATE_APERTURE).contains(&(word as u32));
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop() {
        let inst = &function[value];
        let high_word = |bits: u64| if inst.ty == Type::I64 { bits >> 32 } else { bits };
        let is_found = match inst.kind {
            _ if inst.ty == Type::Bool || !seen.insert(value) => false,
            Kind::Const(bits) => is_aperture(high_word(bits)),
            Kind::Table(id) => function.table(id).iter().any(|&bits| is_aperture(high_word(bits))),
            // What was in memory came from a store, and an offset is no pointer.
            Kind::Extract(_) | Kind::Op(Op::ZeroExtend | Op::SignExtend) => false,
            kind => {
                pending.extend(&inst.args[usize::from(kind == Kind::Op(Op::Pack))..]);
                false
            }
        };
        if is_found {
            return true;
        }
    }
    false
}
