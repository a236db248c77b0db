//! Runs one instruction's IR ahead of the engine, lane by lane, to see where its doubts go.

use super::Wave;
use super::doubt::{self, Cell, Doubt};
use super::memory::{Memory, Place};
use crate::moment::Moment;
use crate::registers::Register;
use rukh_exec::{Matrices, lanes_of, locate, register_offset};
use rukh_ir::{Access, Action, Arithmetic, Atomic, BlockId, Function, Kind, Product, Reg, Space, Value};

/// What a doubt has come to decide.
#[derive(Clone, Copy)]
pub(super) enum Outcome {
    Branch,
    Address,
    Value,
}

pub(super) struct Misuse {
    pub doubt: Doubt,
    pub outcome: Outcome,
    pub lane: Option<usize>,
}

/// One cell if the value is uniform, and else one for each lane. What an access reads has its doubts, and the bits 0.
type Cells = Vec<Cell>;

pub(super) struct Trace<'a, 'm> {
    pub meaning: &'a Function,
    pub wave: &'a mut Wave,
    pub memory: &'a mut Memory,
    pub now: &'a mut Moment<'m>,
    /// The number of the wave's list of calls.
    pub calls: u32,
    pub values: Vec<Cells>,
    pub elements: Vec<Vec<Cells>>,
    pub misuse: Option<Misuse>,
}

impl Trace<'_, '_> {
    /// Gives the first misuse.
    pub fn run(mut self) -> Option<Misuse> {
        self.elements.resize(self.meaning.values().len(), Vec::new());
        for value in self.meaning.values() {
            let cells = self.step(value);
            self.values.push(cells);
        }
        if let Some(target) = self.meaning[BlockId::ENTRY].end.operand() {
            self.decide(self.cell(target, 0).doubt, Outcome::Branch, None);
        }
        self.misuse
    }

    fn decide(&mut self, doubt: Doubt, outcome: Outcome, lane: Option<usize>) {
        if doubt.is_any() {
            self.misuse.get_or_insert(Misuse { doubt, outcome, lane });
        }
    }

    fn lanes(&self) -> usize {
        self.meaning.header.lanes as usize
    }

    /// Lane numbers wrap.
    fn cell(&self, value: Value, lane: usize) -> Cell {
        let cells = &self.values[value.index()];
        cells[lane & (cells.len() - 1)]
    }

    fn step(&mut self, value: Value) -> Cells {
        let inst = &self.meaning[value];
        let lanes = self.lanes();
        let each = |cell: &dyn Fn(usize) -> Cell| (0..if inst.varying { lanes } else { 1 }).map(cell).collect();
        match (inst.kind, &inst.args[..]) {
            (Kind::Const(bits), _) => vec![Cell::sure(bits)],
            (Kind::Table(id), _) => each(&|lane| Cell::sure(self.meaning.table(id)[lane])),
            (Kind::Input(input), _) => vec![Cell::sure(self.now.shared.inputs.get(input, self.now.wave.index))],
            (Kind::Op(op), args) => each(&|lane| {
                let operands = [0, 1, 2].map(|at| args.get(at).map_or(Cell::default(), |&arg| self.cell(arg, lane)));
                doubt::apply(op, self.meaning.operand_type(value), operands)
            }),
            (Kind::LaneBit, &[mask]) => each(&|lane| {
                let Cell { bits, doubt } = self.cell(mask, 0);
                Cell { bits: bits >> lane & 1, doubt: doubt.moved(doubt.bits >> lane & 1) }
            }),
            (Kind::Ballot, &[condition, mask]) => vec![self.ballot(condition, self.cell(mask, 0))],
            (Kind::ReadLane | Kind::Shuffle, &[from, source]) => each(&|lane| {
                let source = self.cell(source, lane);
                let cell = self.cell(from, source.bits as usize);
                let unknown = source.doubt.moved(source.doubt.bits % lanes as u64).deciding(inst.ty.all_ones());
                Cell { doubt: unknown.or(cell.doubt), ..cell }
            }),
            (Kind::Scatter, &[from, target, mask]) => {
                let mut cells = vec![Cell::default(); lanes];
                for lane in lanes_of(self.cell(mask, 0).bits) {
                    cells[self.cell(target, lane).bits as usize % lanes] = self.cell(from, lane);
                }
                cells
            }
            (Kind::Extract(at), &[whole]) => self.elements[whole.index()][usize::from(at)].clone(),
            (Kind::Read(reg), _) => self.read(reg),
            (Kind::ReadIndexed(reg), &[index]) => {
                self.indexed(reg, index).map_or(vec![Cell::default()], |reg| self.read(reg))
            }
            _ => {
                self.effect(value);
                vec![Cell::default()]
            }
        }
    }

    fn effect(&mut self, value: Value) {
        match (self.meaning[value].kind, &self.meaning[value].args[..]) {
            (Kind::Write(Reg::Exec), &[mask]) => self.decide(self.cell(mask, 0).doubt, Outcome::Branch, None),
            (Kind::Write(reg), &[from]) => self.write(reg, from),
            (Kind::WriteIndexed(reg), &[index, from]) => {
                self.indexed(reg, index).into_iter().for_each(|reg| self.write(reg, from));
            }
            (Kind::Access(access), args) => self.elements[value.index()] = self.access(&access, args),
            (Kind::Product(product), args) => self.elements[value.index()] = self.product(product, args),
            _ => {}
        }
    }

    fn ballot(&self, condition: Value, mask: Cell) -> Cell {
        let votes = (0..self.lanes()).map(|lane| {
            let own = Cell { bits: mask.bits >> lane & 1, doubt: mask.doubt.moved(mask.doubt.bits >> lane & 1) };
            let vote =
                doubt::apply(rukh_ir::Op::And, rukh_ir::Type::Bool, [self.cell(condition, lane), own, Cell::default()]);
            Cell { bits: vote.bits << lane, doubt: vote.doubt.deciding(1 << lane) }
        });
        votes.fold(Cell::default(), |all, vote| Cell { bits: all.bits | vote.bits, doubt: all.doubt.or(vote.doubt) })
    }

    fn indexed(&mut self, first: Reg, index: Value) -> Option<Reg> {
        let index = self.cell(index, 0);
        self.decide(index.doubt, Outcome::Address, None);
        self.meaning.header.indexed(first, index.bits)
    }

    fn read(&self, reg: Reg) -> Cells {
        let wave = self.now.wave;
        let header = &self.meaning.header;
        let doubts = Register::of(reg).and_then(|register| self.wave.doubts.get(&register));
        let cell = |(lane, bits)| Cell { bits, doubt: doubts.map_or(Doubt::default(), |all| all[lane % all.len()]) };
        if !matches!(reg, Reg::Vector(_)) {
            return vec![cell((0, wave.scalar(reg) & header.register_type(reg).all_ones()))];
        }
        let words = &wave.registers[register_offset(reg, header.lanes)..][..self.lanes()];
        words.iter().map(|&word| u64::from(word)).enumerate().map(cell).collect()
    }

    fn write(&mut self, reg: Reg, from: Value) {
        let (Some(register), cells) = (Register::of(reg), &self.values[from.index()]) else { return };
        let is_doubted = cells.iter().any(|cell| cell.doubt.is_any());
        self.wave.doubted.set(register, is_doubted);
        match is_doubted {
            true => self.wave.doubts.insert(register, cells.iter().map(|cell| cell.doubt).collect()),
            false => self.wave.doubts.remove(&register),
        };
    }

    fn access(&mut self, access: &Access, args: &[Value]) -> Vec<Cells> {
        let args = access.split(args);
        let count = usize::from(access.count);
        let mask = self.cell(args.mask, 0);
        let base = self.cell(args.base, 0);
        self.decide(mask.doubt, Outcome::Address, None);
        let mut results = vec![vec![Cell::default(); self.lanes()]; count];
        if matches!(access.action, Action::Image(_)) {
            return results;
        }
        for lane in lanes_of(mask.bits) {
            let index = self.cell(args.index, lane);
            let blamed = self.now.lane(lane);
            self.decide(base.doubt.or(index.doubt), Outcome::Address, Some(blamed));
            let (space, start) =
                locate(access.space, access.address(base.bits, index.bits, self.meaning[args.index].ty));
            // Padding lies among sure bytes. To hand out nothing but unwritten LDS is to make a result of it.
            let is_void = |&data: &Value| {
                let doubt = self.cell(data, lane).doubt;
                doubt.origin.is_lds && doubt.bits.trailing_ones() >= 8 * u32::from(access.size)
            };
            let makes_result = space == Space::Global && args.data.iter().all(is_void);
            for (element, result) in results.iter_mut().enumerate() {
                let address = start.wrapping_add((element * usize::from(access.size)) as u64);
                let place = Place { space, address, size: access.size, thread: self.now.thread(blamed) as u16 };
                let data = if access.action == Action::Store { &args.data[element..=element] } else { args.data };
                let data = data.iter().fold(Doubt::default(), |all, &data| all.or(self.cell(data, lane).doubt));
                let data = Doubt { is_computed: data.is_computed || makes_result, ..data };
                result[lane].doubt = self.transfer(access.action, place, data, blamed);
            }
        }
        // A result that is uniform is that of any lane that took part.
        if !self.meaning[args.index].varying && access.action == Action::Load && access.space != Space::Private {
            let first = mask.bits.trailing_zeros() as usize % self.lanes();
            let is_uniform = |_: &&mut Cells| access.space != Space::Flat;
            results.iter_mut().filter(is_uniform).for_each(|cells| *cells = vec![cells[first]]);
        }
        results
    }

    /// Gives the doubt about what is read.
    fn transfer(&mut self, action: Action, place: Place, data: Doubt, lane: usize) -> Doubt {
        let all = u64::MAX >> (64 - 8 * place.size);
        let old = match action {
            Action::Store => Doubt::default(),
            _ => self.memory.read(place, (self.now.pc, self.calls), self.now.shared),
        };
        let mut new = match action {
            Action::Load => return old,
            Action::Store | Action::Atomic(Atomic::Exchange) => data.moved(data.bits & all),
            // It may stand in for an atomic on a part of the word.
            Action::Atomic(Atomic::CompareExchange) if old.bits != all => data,
            Action::Atomic(_) | Action::Image(_) => data.or(old).deciding(all),
        };
        if place.space == Space::Global && !is_copy(new, place) {
            self.decide(new, Outcome::Value, Some(lane));
            new = Doubt::default();
        }
        self.memory.write(place, new, self.now.shared);
        old
    }

    /// A row of `A` or a column of `B` puts just its own results in doubt. Two products of marks show which those are.
    fn product(&self, product: Product, args: &[Value]) -> Vec<Cells> {
        let lanes = self.lanes();
        let depth = usize::from(product.depth);
        let doubts = || args.iter().flat_map(|&arg| (0..lanes).map(move |lane| self.cell(arg, lane).doubt));
        let [by_a, by_b] = [1, 0].map(|full| {
            let marks = doubts().enumerate().map(|(at, doubt)| u32::from(doubt.is_any() || at / lanes / depth == full));
            let mut words: Vec<_> = marks.collect();
            Matrices::Words(&mut words).multiply(Product { arithmetic: Arithmetic::Integer, ..product }, lanes);
            words.split_off(2 * depth * lanes)
        });
        let any = doubts().fold(Doubt::default(), Doubt::or).deciding(product.element_type().all_ones());
        let cells: Vec<_> = (by_a.iter().zip(by_b))
            .map(|(a, b)| Cell { bits: 0, doubt: if a | b != 0 { any } else { Doubt::default() } })
            .collect();
        cells.chunks(lanes).map(<[Cell]>::to_vec).collect()
    }
}

/// Whether a store only moves whole bytes, or puts back the bits around a bit field.
fn is_copy(doubt: Doubt, place: Place) -> bool {
    let is_whole = doubt.bits.to_le_bytes().iter().all(|byte| matches!(byte, 0 | 0xff));
    let is_put_back = !doubt.origin.is_lds && doubt.origin.address.abs_diff(place.address) < 8;
    !doubt.is_any() || !doubt.is_computed && (is_whole || is_put_back)
}
