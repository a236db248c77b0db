//! Builds a function, folding each value as it comes and making each pure one only once.

use crate::bounds::Bounds;
use crate::{
    Access, Action, Block, BlockId, End, Flow, Function, Header, Input, Inst, Kind, Op, Product, Reg, Term, Type,
    Value, fold,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::{Cell, Ref, RefCell};

type Expression = (Kind, Type, SmallVec<[Value; 4]>);

/// Its methods take `&self`, so that [`Term`]s can nest.
pub struct Builder {
    function: RefCell<Function>,
    made: RefCell<FxHashMap<Expression, Value>>,
    tables: RefCell<FxHashMap<Vec<u64>, u32>>,
    current: Cell<BlockId>,
    /// Known when a pass builds on the blocks of another function.
    flow: Option<Flow>,
}

impl Builder {
    /// Starts in the entry block, which no edge may lead to.
    pub fn new(header: Header) -> Self {
        Self::with_blocks(header, vec![Block { predecessors: Vec::new(), end: End::Finish, pc: 0 }], None)
    }

    /// For a pass: it has the blocks of `old` and none of its values, so every end must be replaced.
    pub fn on_blocks_of(old: &Function, header: Header) -> Self {
        Self::with_blocks(header, old.blocks.clone(), Some(Flow::new(old)))
    }

    pub(crate) fn with_blocks(header: Header, blocks: Vec<Block>, flow: Option<Flow>) -> Self {
        let function = RefCell::new(Function { header, insts: Vec::new(), blocks, tables: Vec::new() });
        Self {
            function,
            made: RefCell::default(),
            tables: RefCell::default(),
            current: Cell::new(BlockId::ENTRY),
            flow,
        }
    }

    pub fn finish(self) -> Function {
        self.function.into_inner()
    }

    pub fn header(&self) -> Header {
        self.function().header
    }

    /// What has been built so far. Nothing can be added while it is held.
    pub fn function(&self) -> Ref<'_, Function> {
        self.function.borrow()
    }

    pub fn add_block(&self, pc: u64) -> BlockId {
        let blocks = &mut self.function.borrow_mut().blocks;
        blocks.push(Block { predecessors: Vec::new(), end: End::Finish, pc: pc as u32 });
        BlockId(blocks.len() as u32 - 1)
    }

    pub fn switch_to(&self, block: BlockId) {
        self.current.set(block);
    }

    /// Ends the current block.
    pub fn end(&self, end: End) {
        let block = self.current.get();
        let blocks = &mut self.function.borrow_mut().blocks;
        end.successors().iter().for_each(|next| blocks[next.index()].predecessors.push(block));
        blocks[block.index()].end = end;
    }

    /// Replaces an end by one with the same successors.
    pub fn replace_end(&self, block: BlockId, end: End) {
        self.function.borrow_mut().blocks[block.index()].end = end;
    }

    pub fn constant(&self, ty: Type, bits: u64) -> Term<'_> {
        self.pure(Kind::Const(bits & ty.all_ones()), ty, &[])
    }

    pub fn word(&self, bits: u32) -> Term<'_> {
        self.constant(Type::I32, bits.into())
    }

    pub fn all_lanes(&self) -> Term<'_> {
        self.constant(self.header().mask_type(), u64::MAX)
    }

    /// A constant for each lane.
    pub fn table(&self, ty: Type, of_lane: impl Fn(u32) -> u64) -> Term<'_> {
        let lanes: Vec<_> = (0..self.header().lanes).map(|lane| of_lane(lane) & ty.all_ones()).collect();
        if lanes.iter().all(|&lane| lane == lanes[0]) {
            return self.constant(ty, lanes[0]);
        }
        let id = *self.tables.borrow_mut().entry(lanes).or_insert_with_key(|lanes| {
            let tables = &mut self.function.borrow_mut().tables;
            tables.push(lanes.clone());
            tables.len() as u32 - 1
        });
        self.pure(Kind::Table(id), ty, &[])
    }

    pub fn lane_id(&self) -> Term<'_> {
        self.table(Type::I32, u64::from)
    }

    pub fn input(&self, input: Input) -> Term<'_> {
        let ty = if matches!(input, Input::LaunchData | Input::CodeBase) { Type::I64 } else { Type::I32 };
        self.pure(Kind::Input(input), ty, &[])
    }

    pub fn op<'b>(&'b self, op: Op, args: &[Term<'b>]) -> Term<'b> {
        self.pure(Kind::Op(op), op.signature(args[usize::from(op == Op::Select)].ty()).1, args)
    }

    pub fn pure<'b>(&'b self, kind: Kind, ty: Type, args: &[Term<'b>]) -> Term<'b> {
        let expression = (kind, ty, args.iter().map(|arg| arg.value()).collect());
        if let Some(&known) = self.made.borrow().get(&expression).filter(|&&known| self.is_available(known)) {
            return Term::new(self, known);
        }
        let term = fold::fold(self, kind, ty, args).unwrap_or_else(|| self.push(kind, ty, args));
        self.made.borrow_mut().insert(expression, term.value());
        term
    }

    /// Two branches that shared work on vectors would have it done before both, also when neither is taken.
    fn is_available(&self, value: Value) -> bool {
        let Some(flow) = &self.flow else { return true };
        let function = self.function();
        let inst = &function[value];
        let is_work = |arg: &Value| function[*arg].varying && !matches!(function[*arg].kind, Kind::Table(_));
        !inst.varying || !inst.args.iter().any(is_work) || flow.dominates(inst.block, self.current.get())
    }

    /// Adds a value as it is. For anything pinned.
    pub fn push<'b>(&'b self, kind: Kind, ty: Type, args: &[Term<'b>]) -> Term<'b> {
        let args: SmallVec<[Value; 4]> = args.iter().map(|arg| arg.value()).collect();
        let function = &mut *self.function.borrow_mut();
        let varying = kind.varies(args.iter().map(|&arg| function[arg].varying));
        let bounds = Bounds::of(function, kind, ty, &args);
        function.insts.push(Inst { kind, ty, varying, args, block: self.current.get(), bounds });
        Term::new(self, Value(function.insts.len() as u32 - 1))
    }

    pub fn effect<'b>(&'b self, kind: Kind, args: &[Term<'b>]) {
        let is_idle = match kind {
            Kind::TrapIf(..) => args[0].constant() == Some(0),
            Kind::Claim => args[0].constant() == Some(1),
            _ => false,
        };
        if !is_idle {
            self.push(kind, Type::Void, args);
        }
    }

    pub fn read(&self, reg: Reg) -> Term<'_> {
        self.push(Kind::Read(reg), self.header().register_type(reg), &[])
    }

    pub fn write<'b>(&'b self, reg: Reg, value: Term<'b>) {
        self.effect(Kind::Write(reg), &[value]);
    }

    /// Its operands come later, by [`Self::set_incoming`].
    pub fn phi(&self, ty: Type, varying: bool, is_exec: bool) -> Term<'_> {
        let phi = self.push(Kind::Phi { is_exec }, ty, &[]);
        self.function.borrow_mut().insts[phi.value().index()].varying = varying;
        phi
    }

    pub fn set_incoming(&self, phi: Term<'_>, args: &[Term<'_>]) {
        self.function.borrow_mut().insts[phi.value().index()].args = args.iter().map(|arg| arg.value()).collect();
    }

    pub fn product<'b>(&'b self, product: Product, args: &[Term<'b>]) -> SmallVec<[Term<'b>; 4]> {
        let made = self.push(Kind::Product(product), Type::Void, args);
        let results = product.results(self.header().lanes as usize);
        (0..results as u8).map(|at| self.pure(Kind::Extract(at), product.element_type(), &[made])).collect()
    }

    /// Adds an access, and returns the elements that it reads. `args` are as [`Access::split`] takes them apart.
    pub fn access<'b>(&'b self, access: Access, args: &[Term<'b>]) -> SmallVec<[Term<'b>; 4]> {
        let ty = access.element_type();
        let results = if access.action == Action::Store { 0 } else { access.count };
        if args[0].constant() == Some(0) {
            return (0..results).map(|_| self.constant(ty, 0)).collect();
        }
        if let Some(arguments) = fold::read_arguments(&access, args) {
            return arguments;
        }
        let made = self.push(Kind::Access(access), Type::Void, args);
        (0..results).map(|at| self.pure(Kind::Extract(at), ty, &[made])).collect()
    }
}
