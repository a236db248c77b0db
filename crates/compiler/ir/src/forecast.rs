//! Foresees which registers and words of the stack hold constants, such as a callee's address or the stack pointer.
//!
//! It follows lifted code along one way to each block, as if all lanes were active there. So what it foresees may be
//! false: whoever relies on it adds a [`Kind::Claim`], which the passes must then prove.

use crate::{Access, Action, Function, Input, Kind, Op, Reg, Space, Type, Value, eval};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// Any would do, since code addresses are offsets from it.
const CODE_BASE: u64 = 1 << 40;

/// What each lane holds, if that is foreseen. With one entry, all lanes hold that.
#[derive(Clone)]
struct Lanes(Rc<[Option<u64>]>);

impl Lanes {
    fn all(bits: Option<u64>) -> Self {
        Self(Rc::new([bits]))
    }

    fn each(count: usize, of_lane: impl Fn(usize) -> Option<u64>) -> Self {
        let lanes: Rc<[_]> = (0..count).map(of_lane).collect();
        if lanes.iter().all(|&lane| lane == lanes[0]) { Self::all(lanes[0]) } else { Self(lanes) }
    }

    fn get(&self, lane: usize) -> Option<u64> {
        self.0[lane % self.0.len()]
    }

    fn common(&self) -> Option<u64> {
        self.0[0].filter(|_| self.0.len() == 1)
    }
}

/// What is foreseen of a wave at one point of its code.
#[derive(Clone, Default)]
pub struct Forecast {
    registers: FxHashMap<Reg, Lanes>,
    /// By their private addresses.
    words: FxHashMap<u32, Lanes>,
}

impl Forecast {
    pub fn register(&self, reg: Reg) -> Option<u64> {
        self.registers.get(&reg)?.common()
    }
}

/// What is foreseen of the values of one function, which may still be growing.
#[derive(Default)]
pub struct Forecaster(FxHashMap<Value, Lanes>);

impl Forecaster {
    /// Takes a forecast past a value. The values of a block must come in their order.
    pub fn follow(&mut self, function: &Function, value: Value, forecast: &mut Forecast) {
        let inst = &function[value];
        match inst.kind {
            Kind::Read(Reg::Exec) => _ = self.0.insert(value, Lanes::all(Some(inst.ty.all_ones()))),
            Kind::Read(reg) => self.0.extend(forecast.registers.get(&reg).map(|held| (value, held.clone()))),
            Kind::Write(reg) => _ = forecast.registers.insert(reg, self.lanes(function, inst.args[0])),
            Kind::Access(access) if access.action == Action::Store => self.store(function, value, &access, forecast),
            Kind::Extract(element) => {
                let Kind::Access(access) = function[inst.args[0]].kind else { return };
                let read = self.load(function, inst.args[0], &access, element, forecast);
                self.0.extend(read.map(|read| (value, read)));
            }
            _ => {}
        }
    }

    /// What all lanes of a value hold.
    pub fn constant(&mut self, function: &Function, value: Value) -> Option<u64> {
        self.lanes(function, value).common()
    }

    /// The private address that all lanes of an access go to, as the lifter makes it.
    pub fn private_address(&mut self, function: &Function, value: Value) -> Option<u32> {
        let Kind::Access(access) = function[value].kind else { return None };
        let args = access.split(&function[value].args);
        let address = self.constant(function, args.index).filter(|_| self.constant(function, args.mask) != Some(0))?;
        let is_in_aperture = address >> 32 == Space::PRIVATE_APERTURE.into();
        (access.space == Space::Private || access.space == Space::Flat && is_in_aperture).then_some(address as u32)
    }

    fn load(
        &mut self,
        function: &Function,
        load: Value,
        access: &Access,
        element: u8,
        forecast: &Forecast,
    ) -> Option<Lanes> {
        let address = self.private_address(function, load)?.wrapping_add(u32::from(element * access.size));
        let word = |further: u32| forecast.words.get(&address.wrapping_add(further)).cloned();
        match access.size {
            4 => word(0),
            8 => Some(apply(Op::Pack, Type::I32, &[word(0)?, word(4)?])),
            _ => None,
        }
    }

    fn store(&mut self, function: &Function, store: Value, access: &Access, forecast: &mut Forecast) {
        let Some(mut address) = self.private_address(function, store) else { return };
        for &data in access.split(&function[store].args).data {
            let data = [self.lanes(function, data)];
            let words = match access.size {
                4 => data.to_vec(),
                8 => vec![apply(Op::Low, Type::I64, &data), apply(Op::High, Type::I64, &data)],
                _ => vec![Lanes::all(None)],
            };
            forecast
                .words
                .extend(words.into_iter().zip(0..).map(|(word, at)| (address.wrapping_add(4 * at) & !3, word)));
            address = address.wrapping_add(access.size.into());
        }
    }

    fn lanes(&mut self, function: &Function, value: Value) -> Lanes {
        if let Some(known) = self.0.get(&value) {
            return known.clone();
        }
        let inst = &function[value];
        let count = function.header.lanes as usize;
        let is_pure = !inst.kind.is_pinned() && !matches!(inst.kind, Kind::Extract(_));
        let args: Vec<_> = inst.args.iter().filter(|_| is_pure).map(|&arg| self.lanes(function, arg)).collect();
        let lanes = match (inst.kind, &args[..]) {
            (Kind::Const(bits), _) => Lanes::all(Some(bits)),
            (Kind::Input(Input::CodeBase), _) => Lanes::all(Some(CODE_BASE)),
            (Kind::Table(id), _) => Lanes::each(count, |lane| Some(function.table(id)[lane])),
            (Kind::Op(op), args) => apply(op, function.operand_type(value), args),
            (Kind::LaneBit, [mask]) => Lanes::each(count, |lane| Some(mask.common()? >> lane & 1)),
            (Kind::ReadLane, [from, lane]) => Lanes::all(lane.common().and_then(|lane| from.get(lane as usize))),
            (Kind::Ballot, [condition, mask]) => {
                let bits: Option<u64> = (0..count).map(|lane| Some(condition.get(lane)? << lane)).sum();
                Lanes::all(bits.zip(mask.common()).map(|(bits, mask)| bits & mask))
            }
            _ => Lanes::all(None),
        };
        self.0.entry(value).or_insert(lanes).clone()
    }
}

fn apply(op: Op, ty: Type, args: &[Lanes]) -> Lanes {
    let count = args.iter().map(|arg| arg.0.len()).max().unwrap_or(1);
    Lanes::each(count, |lane| {
        let operand = |at: usize| args.get(at).map_or(Some(0), |arg| arg.get(lane));
        match op {
            Op::Select => operand(if operand(0)? != 0 { 1 } else { 2 }),
            _ => Some(eval(op, ty, [operand(0)?, operand(1)?, operand(2)?])),
        }
    })
}
