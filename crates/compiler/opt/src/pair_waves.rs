//! Makes one wave of 64 lanes from an even wave of 32 and the one after it.
//!
//! A wave of 32 lanes is as little as two registers, which cannot hide the time that one step waits for another. A
//! pair also shares its scalar work, its bounds checks and its stops at barriers.
//!
//! **Needs** a function that starts a kernel, with promoted registers and its `Active` marks, for one size of
//! workgroup.
//!
//! **Sound because** `lanewise` proves that no thread can tell. Each mask gets a half for each wave, and a scalar that
//! differs between the two becomes varying. To run two waves in step is one of the orders that hardware may choose.
//!
//! **Gives up on** kernels that are not lanewise, long ones, and loops that would carry more than the registers hold.

use crate::lanewise::{self, Roles};
use crate::rebuild::Terms;
use rukh_ir::{Builder, End, Flow, Function, Header, Input, Kind, Op, Term, Type, Value};

/// Twice the vectors take twice as long to compile, and a long kernel has enough steps that do not wait for each other.
const MOST_VALUES: usize = 1500;
/// What a loop with a barrier carries is in memory anyway. With more words for each lane, copying them outweighs the
/// gain.
const MOST_SAVED_WORDS: u32 = 10;

/// For a function that starts a kernel. `None` if that would change its results, or make it slower.
pub(crate) fn pair(single: &Function, register_words: u32) -> Option<Function> {
    let header = single.header;
    let flow = Flow::new(single);
    let has_pairs = header.lanes == 32 && header.block_width().is_some() && header.max_waves.is_multiple_of(2);
    (has_pairs && is_worthwhile(single, &flow, register_words)).then_some(())?;
    let roles = lanewise::roles(single, &flow)?;
    let builder = Builder::on_blocks_of(single, Header { lanes: 64, ..header });
    let count = single.values().len();
    let numbers = vec![None; count];
    let masks = vec![None; count];
    let elements = vec![Terms::new(); count];
    Pairing { single, roles: &roles, builder: &builder, numbers, masks, elements }.run(&flow);
    Some(builder.finish())
}

fn is_worthwhile(function: &Function, flow: &Flow, register_words: u32) -> bool {
    let live = flow.live_values(function);
    let mut carried = vec![0; function.block_count()];
    let values = || function.values().filter(|value| live[value.index()]).map(|value| &function[value]);
    values()
        .filter(|inst| inst.kind.is_phi() && inst.varying)
        .for_each(|phi| carried[phi.block.index()] += phi.ty.bits() / 32);
    let unbroken = flow.back_edges_without_barrier(function);
    let most = |edge| if unbroken.contains(&edge) { register_words } else { MOST_SAVED_WORDS };
    values().count() <= MOST_VALUES && flow.back_edges(function).all(|edge| carried[edge.1.index()] <= most(edge))
}

struct Pairing<'f, 'b> {
    single: &'f Function,
    roles: &'f Roles,
    builder: &'b Builder,
    numbers: Vec<Option<Term<'b>>>,
    masks: Vec<Option<Term<'b>>>,
    elements: Vec<Terms<'b>>,
}

impl<'b> Pairing<'_, 'b> {
    fn run(mut self, flow: &Flow) {
        let single = self.single;
        let builder = self.builder;
        for value in single.values() {
            builder.switch_to(single[value].block);
            self.numbers[value.index()] = self.roles.is_number[value.index()].then(|| self.make_number(value));
            self.masks[value.index()] = self.roles.is_mask[value.index()].then(|| self.make_mask(value));
        }
        for phi in single.values().filter(|&value| single[value].kind.is_phi()) {
            for copies in [&self.numbers, &self.masks] {
                let args = || single[phi].args.iter().filter_map(|arg| copies[arg.index()]).collect::<Terms<'b>>();
                copies[phi.index()].inspect(|&copy| builder.set_incoming(copy, &args()));
            }
        }
        for block in single.block_ids() {
            builder.switch_to(block);
            let end = match (single[block].end, self.roles.skips.iter().find(|skip| skip.block == block)) {
                _ if !flow.is_reached(block) => End::Finish,
                (End::Branch(_, then, otherwise), Some(skip)) => {
                    let is_empty = self.mask(skip.test.mask).equals(0);
                    let condition = if skip.test.holds_if_empty { is_empty } else { !is_empty };
                    End::Branch(condition.value(), then, otherwise)
                }
                (End::Branch(condition, then, otherwise), None) => {
                    End::Branch(self.number(condition).value(), then, otherwise)
                }
                (end, _) => end,
            };
            builder.replace_end(block, end);
        }
    }

    fn number(&self, value: Value) -> Term<'b> {
        self.numbers[value.index()].expect("an operand has its user's role")
    }

    fn mask(&self, value: Value) -> Term<'b> {
        self.masks[value.index()].expect("an operand has its user's role")
    }

    fn make_number(&mut self, value: Value) -> Term<'b> {
        let inst = &self.single[value];
        let builder = self.builder;
        match inst.kind {
            Kind::Input(Input::WaveIndex) => {
                (builder.input(Input::WaveIndex) & !1) + builder.table(Type::I32, |lane| u64::from(lane / 32))
            }
            Kind::Table(id) => builder.table(inst.ty, |lane| self.single.table(id)[lane as usize % 32]),
            // A register that the launch has not set may hold anything.
            Kind::Read(_) => builder.constant(inst.ty, 0),
            Kind::Phi { .. } => builder.phi(inst.ty, inst.varying || self.roles.differs_by_wave[value.index()], false),
            Kind::LaneBit => self.mask(inst.args[0]).lane_bit(),
            Kind::Extract(at) => self.elements[inst.args[0].index()][usize::from(at)],
            Kind::Access(access) => {
                let rest = inst.args[1..].iter().map(|&arg| self.number(arg));
                let args: Terms<'b> = [self.mask(inst.args[0])].into_iter().chain(rest).collect();
                self.elements[value.index()] = builder.access(access, &args);
                builder.word(0)
            }
            kind => builder.pure(kind, inst.ty, &inst.args.iter().map(|&arg| self.number(arg)).collect::<Terms<'b>>()),
        }
    }

    fn make_mask(&self, value: Value) -> Term<'b> {
        let inst = &self.single[value];
        let builder = self.builder;
        match (inst.kind, &inst.args[..]) {
            (Kind::Phi { is_exec }, _) => builder.phi(Type::I64, false, is_exec),
            (Kind::Ballot, &[condition, within]) => self.number(condition).ballot(self.mask(within)),
            (Kind::Op(op @ (Op::And | Op::Or | Op::Xor)), &[a, b]) => self.mask(a).binary(op, self.mask(b)),
            (Kind::Op(Op::Select), &[choice, then, otherwise]) => match self.number(choice) {
                choice if choice.varies() => choice.ballot(self.mask(then)) | (!choice).ballot(self.mask(otherwise)),
                choice => choice.select(self.mask(then), self.mask(otherwise)),
            },
            _ => match self.number(value) {
                word if word.varies() => (word >> builder.lane_id() & 1).is_nonzero().ballot(builder.all_lanes()),
                word => word.pack(word),
            },
        }
    }
}
