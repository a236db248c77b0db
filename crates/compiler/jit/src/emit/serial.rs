//! Writes a [`LaneLoop`] once more, as scalar code inside a loop over the lanes.
//!
//! It is tried first. Since it only reads, it can give up at any time and leave all to the loop of vectors, which knows
//! how to fault, to learn a site and to yield.

use super::access::Bounds;
use super::values::variable;
use super::{Emitter, label};
use rukh_ir::{Access, BlockId, Kind, Op, Value};
use rukh_llvm::writer::{BOOL, I32, I64, Operand, Ty, assign, put};
use rukh_plan::lane_loop::{LaneLoop, next_round};
use rukh_plan::storage::Home;
use rustc_hash::FxHashMap;

/// It gives up after so many rounds of all lanes together.
const MOST_ROUNDS: u32 = 1 << 17;
const BYTES_AHEAD: u32 = 1024;

pub(super) fn entrance(block: BlockId) -> String {
    format!("{block}.by.lanes")
}

/// Where the code for one lane finds a value.
#[derive(Clone)]
enum Place {
    Scalar(Operand),
    /// The stack, which has it for every lane.
    Spilled(Operand, Ty),
}

struct Lane<'l> {
    shape: &'l LaneLoop,
    number: Operand,
    values: FxHashMap<Value, Operand>,
    /// Where each load that moves steadily reads in this round.
    pointers: FxHashMap<Value, Operand>,
}

impl Emitter<'_> {
    pub(super) fn lane_by_lane(&mut self, shape: &LaneLoop) {
        let function = self.function;
        self.out.start(&entrance(shape.block));
        let is_made_here = |value: &Value| {
            shape.body.contains(value) && (function[*value].kind.is_pinned() || !function[*value].args.is_empty())
        };
        let (phis, rest): (Vec<Value>, Vec<Value>) =
            shape.body.iter().copied().filter(is_made_here).partition(|&value| function[value].kind.is_phi());

        let mut spilled = 0;
        let starts: Vec<Place> = phis
            .iter()
            .map(|&phi| {
                let start = self.out.load(self.ty(phi), &variable(phi, true));
                self.place(start, &mut spilled)
            })
            .collect();
        let mut outer: Vec<Value> = rest
            .iter()
            .flat_map(|&value| operands(&function[value]))
            .chain(phis.iter().filter_map(|&phi| next_round(function, phi)))
            .collect();
        outer.retain(|value| !is_made_here(value));
        outer.sort();
        outer.dedup();
        let outer: Vec<_> = outer
            .into_iter()
            .map(|value| {
                let is_kept = self.storage.homes[value.index()] != Home::Nowhere;
                let operand = if is_kept { self.get(value) } else { self.get_afresh(value) };
                (value, self.place(operand, &mut spilled))
            })
            .collect();
        let loads = rest.iter().filter_map(|value| Some((*value, *self.site_of.get(value)?))).collect::<Vec<_>>();
        let sites: FxHashMap<Value, Bounds> = loads.into_iter().map(|(value, site)| (value, self.site(site))).collect();
        let entered = self.out.load(self.ty(shape.exec), &variable(shape.exec, true));

        let [lanes, round, left, done] = ["lanes", "round", "left", "done"].map(|hint| self.out.fresh(hint));
        let [rest_name, spent_name, latch] = ["%rest", "%spent", "latch"].map(|hint| self.out.fresh(hint));
        let any = self.out.with_constant("icmp ne", &entered, 0);
        self.out.continue_if(&any, &label(shape.block), true);
        let before = self.out.current.clone();
        self.out.jump(&lanes);
        self.out.start(&lanes);
        let waiting =
            assign!(self.out, entered.ty, "phi {} [{}, %{before}], [{rest_name}, %{left}]", entered.ty, entered.name);
        let earlier = assign!(self.out, I64, "phi i64 [0, %{before}], [{spent_name}, %{left}]");
        let number = self.out.count_zeros("cttz", &waiting);
        let mut lane = Lane { shape, number, values: FxHashMap::default(), pointers: FxHashMap::default() };
        for (value, place) in &outer {
            let operand = self.fetch(&lane, place);
            lane.values.insert(*value, operand);
        }
        let firsts: Vec<Operand> = phis
            .iter()
            .zip(&starts)
            .map(|(phi, start)| {
                let first = self.fetch(&lane, start);
                if shape.masks.contains(phi) { self.own_bit(&lane, &first) } else { first }
            })
            .collect();

        // A load that moves steadily needs no check in each round, only a limit on their number.
        let mut limit = self.out.binary("sub", &Operand::new(I64, MOST_ROUNDS), &earlier);
        let mut steady = Vec::new();
        for &load in rest.iter().filter(|value| sites.contains_key(value)) {
            if let Some((base, step)) = shape.steady_step(function, load) {
                let first = &firsts[phis.iter().position(|&phi| phi == base).expect("it is one of the loop's phis")];
                let Kind::Access(access) = function[load].kind else { unreachable!("only an access has a site") };
                let address = self.address(&access, first, &lane.values[&function[load].args[2]]);
                let rounds = self.rounds_within(&address, step, &sites[&load]);
                steady.push((load, self.out.convert("inttoptr", &address, "ptr"), step));
                limit = self.out.math("umin", &[&limit, &rounds]);
            }
        }
        self.out.jump(&round);
        self.out.start(&round);
        let names: Vec<String> = phis.iter().map(|_| self.out.fresh("%next")).collect();
        let rounds_name = self.out.fresh("%rounds");
        let spent = assign!(self.out, I64, "phi i64 [0, %{lanes}], [{rounds_name}, %{latch}]");
        for ((&phi, first), name) in phis.iter().zip(&firsts).zip(&names) {
            let merged = assign!(self.out, first.ty, "phi {} [{}, %{lanes}], [{name}, %{latch}]", first.ty, first.name);
            lane.values.insert(phi, if phi == shape.exec { Operand::new(BOOL, "true") } else { merged });
        }
        put!(self.out, "{rounds_name} = add {spent}, 1");
        let is_short = self.out.binary("icmp ult", &spent, &limit);
        self.out.continue_if(&is_short, &label(shape.block), true);
        for (load, first, step) in steady {
            let way = self.out.with_constant("mul", &spent, step);
            lane.pointers.insert(load, self.out.index(&first, Ty::integer(8), &way));
        }
        rest.iter().for_each(|&value| self.compute(&mut lane, value, &sites));
        self.out.jump(&latch);
        self.out.start(&latch);
        for (&phi, name) in phis.iter().zip(&names) {
            let next = next_round(function, phi).expect("the block is a loop");
            let next = if shape.masks.contains(&phi) { self.bit_of(&lane, next) } else { lane.values[&next].clone() };
            put!(self.out, "{name} = bitcast {next} to {}", next.ty);
        }
        put!(self.out, "br {}, label %{round}, label %{left}", lane.values[&shape.staying]);

        self.out.start(&left);
        put!(self.out, "{spent_name} = add {earlier}, {rounds_name}");
        let room_of =
            |phi: Value| phis.iter().zip(&starts).find(|(own, _)| **own == phi).map(|(_, start)| start.clone());
        let rooms: Vec<_> = shape
            .results
            .iter()
            .filter_map(|&(phi, value)| match room_of(phi)? {
                Place::Spilled(room, ty) => Some((value, room, ty)),
                Place::Scalar(_) => None,
            })
            .collect();
        for (value, room, ty) in &rooms {
            let result = self.out.cast("zext", &lane.values[value], ty.in_memory());
            let pointer = self.out.index(room, ty.in_memory(), &lane.number);
            self.out.store(&result, &pointer);
        }
        let below = self.out.with_constant("sub", &waiting, 1);
        put!(self.out, "{rest_name} = and {waiting}, {}", below.name);
        let has_more = self.out.with_constant("icmp ne", &Operand::new(waiting.ty, &rest_name), 0);
        put!(self.out, "br {has_more}, label %{lanes}, label %{done}");

        self.out.start(&done);
        let spent = self.out.cast("trunc", &Operand::new(I64, &spent_name), I32);
        let cost = self.out.with_constant("udiv", &spent, self.out.lanes);
        self.spend(&cost);
        for (value, room, ty) in rooms {
            let all = self.out.load(ty.in_memory().times(self.out.lanes), &room);
            let all = self.out.convert("trunc", &all, ty.element);
            self.define(value, all);
        }
        self.edge(shape.block, shape.exit);
    }

    /// How many rounds a load stays within its site. It also asks for what lies further on, where the next lanes' often
    /// are.
    fn rounds_within(&mut self, address: &Operand, step: u64, bounds: &Bounds) -> Operand {
        let ahead = self.out.with_constant("add", address, BYTES_AHEAD);
        self.prefetch(&ahead);
        let distance = self.out.binary("sub", address, &bounds.lowest);
        let room = self.out.math("usub.sat", &[&bounds.count, &distance]);
        let room = self.out.with_constant("add", &room, step - 1);
        self.out.with_constant("udiv", &room, step)
    }

    /// `spilled` counts the vectors that are on the stack.
    fn place(&mut self, operand: Operand, spilled: &mut usize) -> Place {
        if operand.ty.lanes.is_none() {
            return Place::Scalar(operand);
        }
        Place::Spilled(self.put_on_stack(&operand, spilled), operand.ty.one())
    }

    fn fetch(&mut self, lane: &Lane<'_>, place: &Place) -> Operand {
        match place {
            Place::Scalar(operand) => operand.clone(),
            Place::Spilled(room, ty) => {
                let wide = self.out.load_element(ty.in_memory(), room, &lane.number);
                self.out.cast("trunc", &wide, *ty)
            }
        }
    }

    fn own_bit(&mut self, lane: &Lane<'_>, mask: &Operand) -> Operand {
        let shifted = self.out.binary("lshr", mask, &lane.number);
        self.out.cast("trunc", &shifted, BOOL)
    }

    fn bit_of(&mut self, lane: &Lane<'_>, mask: Value) -> Operand {
        if lane.shape.masks.contains(&mask) {
            lane.values[&mask].clone()
        } else {
            self.own_bit(lane, &lane.values[&mask])
        }
    }

    fn compute(&mut self, lane: &mut Lane<'_>, value: Value, sites: &FxHashMap<Value, Bounds>) {
        let inst = &self.function[value];
        let result = match (inst.kind, &inst.args[..]) {
            (Kind::Access(access), args) => return self.load_for(lane, value, &access, args, &sites[&value]),
            (Kind::Extract(_) | Kind::Marker(_), _) => return,
            (Kind::LaneBit, &[mask]) => self.bit_of(lane, mask),
            (Kind::Ballot, &[condition, mask]) => {
                let is_within = self.bit_of(lane, mask);
                self.out.binary("and", &lane.values[&condition], &is_within)
            }
            (Kind::Op(op @ (Op::And | Op::Or | Op::Xor)), &[a, b]) if lane.shape.masks.contains(&value) => {
                let bits = [a, b].map(|mask| self.bit_of(lane, mask));
                self.operation(op, rukh_ir::Type::Bool, &bits)
            }
            (Kind::Op(op), args) => {
                let args: Vec<_> = args.iter().map(|arg| lane.values[arg].clone()).collect();
                self.operation(op, self.function.operand_type(value), &args)
            }
            (kind, _) => unreachable!("{kind:?} is not lanewise"),
        };
        lane.values.insert(value, result);
    }

    fn load_for(&mut self, lane: &mut Lane<'_>, value: Value, access: &Access, args: &[Value], bounds: &Bounds) {
        let pointer = lane.pointers.get(&value).cloned().unwrap_or_else(|| {
            // The base seldom changes, and then this subtraction is hoisted.
            let start = self.out.binary("sub", &lane.values[&args[1]], &bounds.lowest);
            let distance = self.address(access, &start, &lane.values[&args[2]]);
            let is_inside = self.out.binary("icmp ult", &distance, &bounds.count);
            self.out.continue_if(&is_inside, &label(lane.shape.block), true);
            let lowest = self.out.convert("inttoptr", &bounds.lowest, "ptr");
            self.out.index(&lowest, Ty::integer(8), &distance)
        });
        for &element in &lane.shape.body {
            if let (Kind::Extract(at), true) = (self.function[element].kind, self.function[element].args[..] == [value])
            {
                let read = self.out.load_at(Ty::integer(8 * u32::from(access.size)), &pointer, at * access.size);
                lane.values.insert(element, self.out.cast("zext", &read, super::llvm_type(access.element_type())));
            }
        }
    }
}

/// Those that a lane's own computation reads.
fn operands(inst: &rukh_ir::Inst) -> impl Iterator<Item = Value> {
    let range = if matches!(inst.kind, Kind::Access(_)) { 1..3 } else { 0..inst.args.len() };
    inst.args[range].iter().copied()
}
