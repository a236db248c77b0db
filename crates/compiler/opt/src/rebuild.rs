//! The frame of a pass: copies the live values of a function into a builder, while the pass replaces some.

use rukh_ir::{Builder, End, Flow, Function, Kind, Term, Value};
use smallvec::SmallVec;

pub type Terms<'b> = SmallVec<[Term<'b>; 4]>;

pub struct Rebuild<'f, 'b> {
    pub old: &'f Function,
    pub builder: &'b Builder,
    copies: Vec<Option<Term<'b>>>,
    /// What each access read, or product made.
    elements: Vec<Terms<'b>>,
    phis: Vec<Value>,
}

/// Builds a function with the blocks of `old`. `fill` must give every live value its copy, and set all ends.
pub fn rebuild(old: &Function, fill: impl for<'b> FnOnce(&mut Rebuild<'_, 'b>)) -> Function {
    let builder = Builder::on_blocks_of(old, old.header);
    let count = old.values().len();
    fill(&mut Rebuild {
        old,
        builder: &builder,
        copies: vec![None; count],
        elements: vec![Terms::new(); count],
        phis: Vec::new(),
    });
    builder.finish()
}

impl<'b> Rebuild<'_, 'b> {
    /// Copies each live value for which `replace` has nothing, then the phis' operands and the blocks' ends.
    pub fn run(&mut self, flow: &Flow, mut replace: impl FnMut(&mut Self, Value) -> Option<Term<'b>>) {
        let live = flow.live_values(self.old);
        for value in self.old.values().filter(|value| live[value.index()]) {
            self.builder.switch_to(self.old[value].block);
            if self.copies[value.index()].is_none() {
                match replace(self, value) {
                    Some(term) => self.set(value, term),
                    None => self.copy(value),
                }
            }
        }
        for phi in std::mem::take(&mut self.phis) {
            let copy = self.get(phi);
            self.set_incoming(phi, copy, |rebuild, at| rebuild.get(rebuild.old[phi].args[at]));
        }
        self.copy_ends(flow);
    }

    /// Gives a new phi, in the block of `old_phi`, an operand for each predecessor.
    pub fn set_incoming(
        &mut self,
        old_phi: Value,
        phi: Term<'b>,
        mut operand: impl FnMut(&mut Self, usize) -> Term<'b>,
    ) {
        let mut args = Terms::new();
        for (at, (from, _)) in self.old.incoming(old_phi).enumerate() {
            self.builder.switch_to(from);
            args.push(operand(self, at));
        }
        self.builder.set_incoming(phi, &args);
    }

    pub fn copy_ends(&mut self, flow: &Flow) {
        let mut ends = vec![End::Finish; self.old.block_count()];
        for &block in &flow.order {
            ends[block.index()] = match self.old[block].end {
                End::Branch(condition, then, otherwise) => End::Branch(self.get(condition).value(), then, otherwise),
                End::Leave(exit, pc) => End::Leave(exit, self.get(pc).value()),
                end => end,
            };
        }
        ends.into_iter().zip(self.old.block_ids()).for_each(|(end, block)| self.builder.replace_end(block, end));
    }

    /// The copy of a value. A pure one that has not had its turn is copied now.
    pub fn get(&mut self, value: Value) -> Term<'b> {
        if self.copies[value.index()].is_none() {
            assert!(!self.old[value].kind.is_pinned(), "{} is used before it exists", self.old.line(value));
            self.copy(value);
        }
        self.copies[value.index()].expect("a pure value has a result")
    }

    pub fn set(&mut self, value: Value, term: Term<'b>) {
        self.copies[value.index()] = Some(term);
    }

    pub fn args(&mut self, value: Value) -> Terms<'b> {
        self.old[value].args.iter().map(|&arg| self.get(arg)).collect()
    }

    pub fn copy(&mut self, value: Value) {
        let inst = &self.old[value];
        let term = match inst.kind {
            Kind::Phi { is_exec } => {
                self.phis.push(value);
                self.builder.phi(inst.ty, inst.varying, is_exec)
            }
            Kind::Extract(at) => self.elements[inst.args[0].index()][usize::from(at)],
            Kind::Table(id) => self.builder.table(inst.ty, |lane| self.old.table(id)[lane as usize]),
            kind => {
                let args = self.args(value);
                self.make(value, kind, &args)
            }
        };
        self.set(value, term);
    }

    /// Makes the counterpart of `value`, which is no phi, table or element, from another kind or other operands.
    pub fn make(&mut self, value: Value, kind: Kind, args: &[Term<'b>]) -> Term<'b> {
        match kind {
            Kind::Access(access) => self.set_elements(value, self.builder.access(access, args)),
            Kind::Product(product) => self.set_elements(value, self.builder.product(product, args)),
            _ if kind.has_effect() => {
                self.builder.effect(kind, args);
                self.set_elements(value, Terms::new())
            }
            _ if kind.is_pinned() => self.builder.push(kind, self.old[value].ty, args),
            _ => self.builder.pure(kind, self.old[value].ty, args),
        }
    }

    /// Records what an effect read, and gives a stand-in for its own result, which nothing uses.
    pub fn set_elements(&mut self, effect: Value, elements: Terms<'b>) -> Term<'b> {
        self.elements[effect.index()] = elements;
        self.builder.word(0)
    }
}
