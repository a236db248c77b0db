//! SPIR-V's types, constants, instructions and structured control, for a module of one function.

use rustc_hash::FxHashMap;
use spirv::{AddressingModel, Capability, Decoration, ExecutionMode, ExecutionModel, MemoryModel, Op, StorageClass};
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

const VERSION_1_6: u32 = 0x1_0600;
const MATHS: u32 = 1;
const MAIN: u32 = 2;
const ENTRY_LABEL: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ty {
    Bool,
    U8,
    U16,
    U32,
    U64,
    F16,
    F32,
    F64,
    /// A vector of two to four `U32`.
    Words(u32),
    /// A vector of two `F32`.
    Singles,
}

/// A result together with its writer, so that code is written as expressions. Its operators are for integers and
/// booleans, and do not check shifts' counts.
#[derive(Clone, Copy)]
pub(crate) struct Val<'w> {
    pub writer: &'w Writer,
    pub id: u32,
    pub ty: Ty,
}

/// With the type that it points to.
#[derive(Clone, Copy)]
pub(crate) struct Pointer<'w> {
    writer: &'w Writer,
    pub id: u32,
    pub ty: Ty,
}

/// A variable whose elements are words.
#[derive(Clone, Copy)]
pub(crate) struct Array<'w> {
    writer: &'w Writer,
    id: u32,
    class: StorageClass,
    /// It is the only member of a struct.
    is_block: bool,
}

/// The sections of the module, in their order.
#[derive(Default)]
struct Sections {
    capabilities: BTreeSet<u32>,
    interface: Vec<u32>,
    modes: Vec<u32>,
    decorations: Vec<u32>,
    globals: Vec<u32>,
    variables: Vec<u32>,
    code: Vec<u32>,
}

pub(crate) struct Writer {
    next_id: Cell<u32>,
    label: Cell<u32>,
    sections: RefCell<Sections>,
    /// Types and constants, by their instructions.
    known: RefCell<FxHashMap<(Op, Vec<u32>), u32>>,
}

fn put(section: &mut Vec<u32>, op: Op, operands: &[u32]) {
    section.push((operands.len() as u32 + 1) << 16 | op as u32);
    section.extend(operands);
}

fn string(text: &str) -> Vec<u32> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(4), 0);
    bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect()
}

impl Writer {
    pub fn new() -> Self {
        let next_id = Cell::new(ENTRY_LABEL + 1);
        Self { next_id, label: Cell::new(ENTRY_LABEL), sections: RefCell::default(), known: RefCell::default() }
    }

    pub fn finish(&self) -> Vec<u32> {
        let void = self.declare(Op::TypeVoid, None, &[]);
        let signature = self.declare(Op::TypeFunction, None, &[void]);
        let sections = self.sections.borrow();
        let mut words = vec![spirv::MAGIC_NUMBER, VERSION_1_6, 0, self.next_id.get(), 0];
        sections.capabilities.iter().for_each(|&capability| put(&mut words, Op::Capability, &[capability]));
        put(&mut words, Op::ExtInstImport, &[vec![MATHS], string("GLSL.std.450")].concat());
        put(
            &mut words,
            Op::MemoryModel,
            &[AddressingModel::PhysicalStorageBuffer64 as u32, MemoryModel::Vulkan as u32],
        );
        let entry = [vec![ExecutionModel::GLCompute as u32, MAIN], string("main"), sections.interface.clone()];
        put(&mut words, Op::EntryPoint, &entry.concat());
        words.extend(sections.modes.iter().chain(&sections.decorations).chain(&sections.globals));
        put(&mut words, Op::Function, &[void, MAIN, 0, signature]);
        put(&mut words, Op::Label, &[ENTRY_LABEL]);
        words.extend(sections.variables.iter().chain(&sections.code));
        put(&mut words, Op::Return, &[]);
        put(&mut words, Op::FunctionEnd, &[]);
        words
    }

    fn fresh(&self) -> u32 {
        self.next_id.replace(self.next_id.get() + 1)
    }

    pub fn require(&self, capability: Capability) {
        self.sections.borrow_mut().capabilities.insert(capability as u32);
    }

    pub fn set_mode(&self, mode: ExecutionMode, operands: &[u32]) {
        put(&mut self.sections.borrow_mut().modes, Op::ExecutionMode, &[&[MAIN, mode as u32], operands].concat());
    }

    pub fn decorate(&self, id: u32, decoration: Decoration, operands: &[u32]) {
        put(&mut self.sections.borrow_mut().decorations, Op::Decorate, &[&[id, decoration as u32], operands].concat());
    }

    /// A new type, or with `ty` a new constant or variable.
    fn define(&self, op: Op, ty: Option<u32>, operands: &[u32]) -> u32 {
        let id = self.fresh();
        put(&mut self.sections.borrow_mut().globals, op, &[ty.as_slice(), &[id], operands].concat());
        id
    }

    /// As [`Self::define`], but only once.
    fn declare(&self, op: Op, ty: Option<u32>, operands: &[u32]) -> u32 {
        let key = (op, [ty.as_slice(), operands].concat());
        *self.known.borrow_mut().entry(key).or_insert_with(|| self.define(op, ty, operands))
    }

    fn type_id(&self, ty: Ty) -> u32 {
        match ty {
            Ty::Bool => self.declare(Op::TypeBool, None, &[]),
            Ty::U8 => self.declare(Op::TypeInt, None, &[8, 0]),
            Ty::U16 => self.declare(Op::TypeInt, None, &[16, 0]),
            Ty::U32 => self.declare(Op::TypeInt, None, &[32, 0]),
            Ty::U64 => self.declare(Op::TypeInt, None, &[64, 0]),
            Ty::F16 => self.declare(Op::TypeFloat, None, &[16]),
            Ty::F32 => self.declare(Op::TypeFloat, None, &[32]),
            Ty::F64 => self.declare(Op::TypeFloat, None, &[64]),
            Ty::Words(count) => self.declare(Op::TypeVector, None, &[self.type_id(Ty::U32), count]),
            Ty::Singles => self.declare(Op::TypeVector, None, &[self.type_id(Ty::F32), 2]),
        }
    }

    fn pointer_type(&self, class: StorageClass, to: u32) -> u32 {
        self.declare(Op::TypePointer, None, &[class as u32, to])
    }

    /// Of a boolean or an integer.
    pub fn constant(&self, ty: Ty, bits: u64) -> Val<'_> {
        let type_id = Some(self.type_id(ty));
        let id = match ty {
            Ty::Bool => self.declare(if bits & 1 != 0 { Op::ConstantTrue } else { Op::ConstantFalse }, type_id, &[]),
            Ty::U64 => self.declare(Op::Constant, type_id, &[bits as u32, (bits >> 32) as u32]),
            _ => self.declare(Op::Constant, type_id, &[bits as u32]),
        };
        Val { writer: self, id, ty }
    }

    pub fn undefined(&self, ty: Ty) -> Val<'_> {
        Val { writer: self, id: self.declare(Op::Undef, Some(self.type_id(ty)), &[]), ty }
    }

    pub fn always(&self) -> Val<'_> {
        self.constant(Ty::Bool, 1)
    }

    pub fn word(&self, bits: u32) -> Val<'_> {
        self.constant(Ty::U32, bits.into())
    }

    /// An instruction without a result.
    pub fn effect(&self, op: Op, operands: &[u32]) {
        put(&mut self.sections.borrow_mut().code, op, operands);
    }

    fn with_result(&self, op: Op, type_id: u32, operands: &[u32]) -> u32 {
        let id = self.fresh();
        self.effect(op, &[&[type_id, id], operands].concat());
        id
    }

    pub fn op(&self, op: Op, ty: Ty, operands: &[u32]) -> Val<'_> {
        Val { writer: self, id: self.with_result(op, self.type_id(ty), operands), ty }
    }

    pub fn maths(&self, function: spirv::GLOp, ty: Ty, operands: &[u32]) -> Val<'_> {
        self.op(Op::ExtInst, ty, &[&[MATHS, function as u32], operands].concat())
    }

    fn variable_of(&self, class: StorageClass, type_id: u32) -> u32 {
        let pointer = self.pointer_type(class, type_id);
        if class == StorageClass::Function {
            let id = self.fresh();
            put(&mut self.sections.borrow_mut().variables, Op::Variable, &[pointer, id, class as u32]);
            return id;
        }
        let id = self.define(Op::Variable, Some(pointer), &[class as u32]);
        self.sections.borrow_mut().interface.push(id);
        id
    }

    pub fn variable(&self, ty: Ty) -> Pointer<'_> {
        Pointer { writer: self, id: self.variable_of(StorageClass::Function, self.type_id(ty)), ty }
    }

    pub fn built_in(&self, which: spirv::BuiltIn, ty: Ty) -> Val<'_> {
        let id = self.variable_of(StorageClass::Input, self.type_id(ty));
        self.decorate(id, Decoration::BuiltIn, &[which as u32]);
        Pointer { writer: self, id, ty }.load()
    }

    pub fn array(&self, class: StorageClass, words: u32) -> Array<'_> {
        let type_id = self.declare(Op::TypeArray, None, &[self.type_id(Ty::U32), self.word(words).id]);
        Array { writer: self, id: self.variable_of(class, type_id), class, is_block: false }
    }

    /// One that the host fills or reads. It has a binding unless it holds the push constants.
    pub fn block(&self, binding: Option<u32>, words: u32, is_written: bool) -> Array<'_> {
        let array = self.define(Op::TypeArray, None, &[self.type_id(Ty::U32), self.word(words).id]);
        self.decorate(array, Decoration::ArrayStride, &[4]);
        let block = self.define(Op::TypeStruct, None, &[array]);
        self.decorate(block, Decoration::Block, &[]);
        put(&mut self.sections.borrow_mut().decorations, Op::MemberDecorate, &[block, 0, Decoration::Offset as u32, 0]);
        let class = if binding.is_some() { StorageClass::StorageBuffer } else { StorageClass::PushConstant };
        let id = self.variable_of(class, block);
        if let Some(binding) = binding {
            self.decorate(id, Decoration::DescriptorSet, &[0]);
            self.decorate(id, Decoration::Binding, &[binding]);
            self.decorate(id, Decoration::Restrict, &[]);
            if !is_written {
                self.decorate(id, Decoration::NonWritable, &[]);
            }
        }
        Array { writer: self, id, class, is_block: true }
    }

    /// To an address of the card.
    pub fn pointer_to(&self, ty: Ty, address: Val<'_>) -> Pointer<'_> {
        let type_id = self.pointer_type(StorageClass::PhysicalStorageBuffer, self.type_id(ty));
        Pointer { writer: self, id: self.with_result(Op::ConvertUToPtr, type_id, &[address.id]), ty }
    }

    fn start(&self, label: u32) {
        self.effect(Op::Label, &[label]);
        self.label.set(label);
    }

    /// Gives the values of the way that was taken.
    pub fn choose<'w>(
        &'w self,
        condition: Val<'w>,
        then: impl FnOnce() -> Vec<Val<'w>>,
        otherwise: impl FnOnce() -> Vec<Val<'w>>,
    ) -> Vec<Val<'w>> {
        if condition.is_always() {
            return then();
        }
        let [first, second, merge] = [(); 3].map(|()| self.fresh());
        self.effect(Op::SelectionMerge, &[merge, 0]);
        self.effect(Op::BranchConditional, &[condition.id, first, second]);
        self.start(first);
        let of_first = then();
        let end_of_first = self.label.get();
        self.effect(Op::Branch, &[merge]);
        self.start(second);
        let of_second = otherwise();
        let end_of_second = self.label.get();
        self.effect(Op::Branch, &[merge]);
        self.start(merge);
        let join = |(one, other): (Val<'_>, Val<'_>)| {
            self.op(Op::Phi, one.ty, &[one.id, end_of_first, other.id, end_of_second])
        };
        of_first.into_iter().zip(of_second).map(join).collect()
    }

    pub fn either<'w>(&'w self, condition: Val<'w>, then: impl FnOnce(), otherwise: impl FnOnce()) {
        fn without_values<'w>(action: impl FnOnce()) -> Vec<Val<'w>> {
            action();
            Vec::new()
        }
        self.choose(condition, || without_values(then), || without_values(otherwise));
    }

    pub fn when<'w>(&'w self, condition: Val<'w>, then: impl FnOnce()) {
        self.either(condition, then, || ());
    }

    /// Runs `round` until it gives false. What it has made can be used afterwards.
    pub fn repeat<'w>(&'w self, round: impl FnOnce() -> Val<'w>) {
        let [header, body, latch, merge] = [(); 4].map(|()| self.fresh());
        self.effect(Op::Branch, &[header]);
        self.start(header);
        // The compiler has unrolled the machine code as far as pays.
        self.effect(Op::LoopMerge, &[merge, latch, spirv::LoopControl::DONT_UNROLL.bits()]);
        self.effect(Op::Branch, &[body]);
        self.start(body);
        let goes_on = round();
        self.effect(Op::Branch, &[latch]);
        self.start(latch);
        self.effect(Op::BranchConditional, &[goes_on.id, header, merge]);
        self.start(merge);
    }
}

impl<'w> Pointer<'w> {
    pub fn load(self) -> Val<'w> {
        self.load_with(&[])
    }

    pub fn store(self, value: Val<'w>) {
        self.store_with(value, &[]);
    }

    /// `access` are SPIR-V's memory operands.
    pub fn load_with(self, access: &[u32]) -> Val<'w> {
        self.writer.op(Op::Load, self.ty, &[&[self.id], access].concat())
    }

    pub fn store_with(self, value: Val<'w>, access: &[u32]) {
        self.writer.effect(Op::Store, &[&[self.id, value.id], access].concat());
    }
}

impl<'w> Array<'w> {
    pub fn at(self, index: Val<'w>) -> Pointer<'w> {
        let writer = self.writer;
        let member = self.is_block.then(|| writer.word(0).id);
        let type_id = writer.pointer_type(self.class, writer.type_id(Ty::U32));
        let id = writer.with_result(Op::AccessChain, type_id, &[&[self.id], member.as_slice(), &[index.id]].concat());
        Pointer { writer, id, ty: Ty::U32 }
    }

    pub fn at_offset(self, bytes: usize) -> Pointer<'w> {
        self.at(self.writer.word(bytes as u32 / 4))
    }
}

/// A value, or a number that becomes a constant of the other operand's type.
pub(crate) trait Operand<'w>: Copy {
    fn beside(self, other: Val<'w>) -> Val<'w>;
}

impl<'w> Operand<'w> for Val<'w> {
    fn beside(self, _: Val<'w>) -> Val<'w> {
        self
    }
}

impl<'w> Operand<'w> for u64 {
    fn beside(self, other: Val<'w>) -> Val<'w> {
        other.writer.constant(other.ty, self)
    }
}

macro_rules! operators {
    ($($operator:ident $method:ident $of_integers:ident $of_booleans:ident,)*) => {
        $(impl<'w, T: Operand<'w>> std::ops::$operator<T> for Val<'w> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(if self.ty == Ty::Bool { Op::$of_booleans } else { Op::$of_integers }, other)
            }
        })*
    };
}

operators! {
    Add add IAdd LogicalNotEqual,
    Sub sub ISub LogicalNotEqual,
    Mul mul IMul LogicalAnd,
    BitAnd bitand BitwiseAnd LogicalAnd,
    BitOr bitor BitwiseOr LogicalOr,
    BitXor bitxor BitwiseXor LogicalNotEqual,
    Shl shl ShiftLeftLogical Nop,
    Shr shr ShiftRightLogical Nop,
}

impl std::ops::Not for Val<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(if self.ty == Ty::Bool { Op::LogicalNot } else { Op::Not }, self.ty)
    }
}

impl<'w> Val<'w> {
    pub fn like(self, bits: u64) -> Self {
        bits.beside(self)
    }

    pub fn is_always(self) -> bool {
        self.id == self.writer.always().id
    }

    /// As `&` of booleans, but it keeps what always holds in view.
    pub fn and(self, other: Self) -> Self {
        match () {
            () if self.is_always() => other,
            () if other.is_always() => self,
            () => self & other,
        }
    }

    pub fn unary(self, op: Op, ty: Ty) -> Self {
        self.writer.op(op, ty, &[self.id])
    }

    pub fn binary(self, op: Op, other: impl Operand<'w>) -> Self {
        self.writer.op(op, self.ty, &[self.id, other.beside(self).id])
    }

    pub fn compare(self, op: Op, other: impl Operand<'w>) -> Self {
        self.writer.op(op, Ty::Bool, &[self.id, other.beside(self).id])
    }

    pub fn equals(self, other: impl Operand<'w>) -> Self {
        self.compare(if self.ty == Ty::Bool { Op::LogicalEqual } else { Op::IEqual }, other)
    }

    pub fn differs(self, other: impl Operand<'w>) -> Self {
        self.compare(Op::INotEqual, other)
    }

    pub fn is_below(self, other: impl Operand<'w>) -> Self {
        self.compare(Op::ULessThan, other)
    }

    /// On a boolean.
    pub fn select(self, then: Self, otherwise: impl Operand<'w>) -> Self {
        self.writer.op(Op::Select, then.ty, &[self.id, then.id, otherwise.beside(then).id])
    }

    /// Cut, or extended with zeros. A boolean is the lowest bit.
    pub fn resize(self, ty: Ty) -> Self {
        match (self.ty, ty) {
            (from, _) if from == ty => self,
            (Ty::Bool, _) => self.select(self.writer.constant(ty, 1), 0),
            (_, Ty::Bool) => (self & 1).differs(0),
            _ => self.unary(Op::UConvert, ty),
        }
    }

    pub fn low(self) -> Self {
        self.resize(Ty::U32)
    }

    pub fn high(self) -> Self {
        (self >> 32).low()
    }

    pub fn pack(self, high: Self) -> Self {
        self.writer.op(Op::CompositeConstruct, Ty::Words(2), &[self.id, high.id]).unary(Op::Bitcast, Ty::U64)
    }

    /// Of a vector.
    pub fn element(self, number: u32) -> Self {
        let ty = if self.ty == Ty::Singles { Ty::F32 } else { Ty::U32 };
        self.writer.op(Op::CompositeExtract, ty, &[self.id, number])
    }
}
