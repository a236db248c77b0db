//! The spelling of LLVM's types, instructions and constants.

use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter, Write};

/// A scalar type, or a vector of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ty {
    pub element: &'static str,
    pub lanes: Option<u32>,
}

pub const BOOL: Ty = Ty::scalar("i1");
pub const I32: Ty = Ty::scalar("i32");
pub const I64: Ty = Ty::scalar("i64");
pub const POINTER: Ty = Ty::scalar("ptr");

impl Ty {
    pub const fn scalar(element: &'static str) -> Self {
        Self { element, lanes: None }
    }

    pub fn integer(bits: u32) -> Self {
        Self::scalar(["i1", "i2", "i4", "i8", "i16", "i32", "i64"][bits.ilog2() as usize])
    }

    pub fn times(self, lanes: u32) -> Self {
        Self { lanes: Some(lanes), ..self }
    }

    /// As many lanes of another element.
    pub fn with(self, element: &'static str) -> Self {
        Self { element, ..self }
    }

    pub fn one(self) -> Self {
        Self::scalar(self.element)
    }

    /// A vector of bits has no address for each, so they are kept as words.
    pub fn in_memory(self) -> Self {
        if self.element == "i1" { self.with("i32") } else { self }
    }

    /// As it stands in the name of an intrinsic.
    pub fn suffix(self) -> String {
        let element = [("float", "f32"), ("double", "f64"), ("ptr", "p0")]
            .iter()
            .find(|pair| pair.0 == self.element)
            .map_or(self.element, |pair| pair.1);
        self.lanes.map_or_else(|| element.to_owned(), |lanes| format!("v{lanes}{element}"))
    }
}

impl Display for Ty {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.lanes {
            Some(lanes) => write!(f, "<{lanes} x {}>", self.element),
            None => f.write_str(self.element),
        }
    }
}

/// Prints with its type, as most instructions want their first operand.
#[derive(Clone, Debug)]
pub struct Operand {
    pub ty: Ty,
    pub name: String,
}

impl Operand {
    pub fn new(ty: Ty, name: impl Display) -> Self {
        Self { ty, name: name.to_string() }
    }

    pub fn vector(element: Ty, lanes: impl Iterator<Item = impl Display>) -> Self {
        let lanes: Vec<_> = lanes.map(|lane| format!("{element} {lane}")).collect();
        Self::new(element.times(lanes.len() as u32), format_args!("<{}>", lanes.join(", ")))
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

pub struct Writer {
    pub lanes: u32,
    pub body: String,
    /// Declarations and constants.
    pub globals: BTreeSet<String>,
    /// The label of the block that is being written.
    pub current: String,
    names: u32,
}

/// Adds one line to a [`Writer`].
#[macro_export]
macro_rules! put {
    ($out:expr, $($format:tt)*) => { $out.line(&format!($($format)*)) };
}

/// Adds an instruction with a result of the given type.
#[macro_export]
macro_rules! assign {
    ($out:expr, $ty:expr, $($format:tt)*) => { $out.result($ty, &format!($($format)*)) };
}

pub use crate::{assign, put};

impl Writer {
    pub fn new(lanes: u32) -> Self {
        Self { lanes, body: String::new(), globals: BTreeSet::new(), current: String::new(), names: 0 }
    }

    pub fn line(&mut self, text: &str) {
        let _ = writeln!(self.body, "  {text}");
    }

    pub fn fresh(&mut self, hint: &str) -> String {
        self.names += 1;
        format!("{hint}.{}", self.names)
    }

    pub fn result(&mut self, ty: Ty, instruction: &str) -> Operand {
        let name = self.fresh("%t");
        put!(self, "{name} = {instruction}");
        Operand { ty, name }
    }

    pub fn start(&mut self, label: &str) {
        let _ = writeln!(self.body, "{label}:");
        label.clone_into(&mut self.current);
    }

    pub fn jump(&mut self, label: &str) {
        put!(self, "br label %{label}");
    }

    /// Goes on in a new block if the condition holds, and else at `otherwise`, which may be marked as rare.
    pub fn continue_if(&mut self, condition: &Operand, otherwise: &str, is_rare: bool) {
        let next = self.fresh("then");
        put!(self, "br {condition}, label %{next}, label %{otherwise}{}", if is_rare { ", !prof !0" } else { "" });
        self.start(&next);
    }

    /// A scalar in every lane of `ty`; a vector, or a scalar for a scalar type, as it is.
    pub fn spread(&mut self, value: &Operand, like: Ty) -> Operand {
        let (None, Some(lanes)) = (value.ty.lanes, like.lanes) else { return value.clone() };
        let ty = value.ty.times(lanes);
        let first = assign!(self, ty, "insertelement {ty} poison, {value}, i32 0");
        assign!(self, ty, "shufflevector {first}, {ty} poison, <{lanes} x i32> zeroinitializer")
    }

    pub fn per_lane(&mut self, value: &Operand) -> Operand {
        self.spread(value, value.ty.times(self.lanes))
    }

    pub fn constant(&mut self, ty: Ty, number: impl Display) -> Operand {
        self.spread(&Operand::new(ty.one(), number), ty)
    }

    /// A scalar operand is spread if the other is a vector.
    pub fn binary(&mut self, instruction: &str, a: &Operand, b: &Operand) -> Operand {
        let a = self.spread(a, b.ty);
        let b = self.spread(b, a.ty);
        let ty = if instruction.contains("cmp ") { a.ty.with("i1") } else { a.ty };
        assign!(self, ty, "{instruction} {a}, {}", b.name)
    }

    pub fn with_constant(&mut self, instruction: &str, a: &Operand, number: impl Display) -> Operand {
        self.binary(instruction, a, &Operand::new(a.ty.one(), number))
    }

    pub fn select(&mut self, condition: &Operand, then: &Operand, otherwise: &Operand) -> Operand {
        let like = Ty { lanes: condition.ty.lanes.or(then.ty.lanes).or(otherwise.ty.lanes), ..then.ty };
        let then = self.spread(then, like);
        let otherwise = self.spread(otherwise, like);
        assign!(self, like, "select {condition}, {then}, {otherwise}")
    }

    /// Converts each lane.
    pub fn convert(&mut self, instruction: &str, value: &Operand, element: &'static str) -> Operand {
        self.cast(instruction, value, value.ty.with(element))
    }

    pub fn cast(&mut self, instruction: &str, value: &Operand, ty: Ty) -> Operand {
        if value.ty == ty { value.clone() } else { assign!(self, ty, "{instruction} {value} to {ty}") }
    }

    /// `overloads` are the types that the intrinsic's name lists.
    pub fn intrinsic(&mut self, name: &str, overloads: &[Ty], result: Option<Ty>, args: &[&Operand]) -> Operand {
        let name = overloads.iter().fold(format!("@llvm.{name}"), |name, ty| format!("{name}.{}", ty.suffix()));
        let list = |text: fn(&Operand) -> String| args.iter().map(|arg| text(arg)).collect::<Vec<_>>().join(", ");
        let returned = result.map_or_else(|| "void".to_owned(), |ty| ty.to_string());
        self.globals.insert(format!("declare {returned} {name}({})", list(|arg| arg.ty.to_string())));
        let call = format!("call {returned} {name}({})", list(Operand::to_string));
        if let Some(ty) = result {
            return self.result(ty, &call);
        }
        self.line(&call);
        Operand::new(BOOL, "poison")
    }

    /// An intrinsic whose result has the type of its first operand.
    pub fn math(&mut self, name: &str, args: &[&Operand]) -> Operand {
        self.intrinsic(name, &[args[0].ty], Some(args[0].ty), args)
    }

    /// `ctlz` or `cttz`, with a result for 0 too.
    pub fn count_zeros(&mut self, name: &str, value: &Operand) -> Operand {
        self.math(name, &[value, &Operand::new(BOOL, "false")])
    }

    /// `lanes` count on from `first` into `second`.
    pub fn shuffle(&mut self, first: &Operand, second: Option<&Operand>, lanes: impl Iterator<Item = u32>) -> Operand {
        let lanes = Operand::vector(I32, lanes);
        let ty = first.ty;
        let second = second.map_or("poison", |second| &second.name);
        assign!(self, Ty { lanes: lanes.ty.lanes, ..ty }, "shufflevector {first}, {ty} {second}, {lanes}")
    }

    /// Joins a power of two of equal vectors.
    pub fn concatenate(&mut self, parts: &[Operand]) -> Operand {
        let [_, _, ..] = parts else { return parts[0].clone() };
        let (low, high) = parts.split_at(parts.len() / 2);
        let low = self.concatenate(low);
        let high = self.concatenate(high);
        self.shuffle(&low, Some(&high), 0..2 * low.ty.lanes.unwrap_or(1))
    }

    pub fn extract(&mut self, vector: &Operand, lane: &Operand) -> Operand {
        if vector.ty.lanes.is_none() {
            vector.clone()
        } else {
            assign!(self, vector.ty.one(), "extractelement {vector}, {lane}")
        }
    }

    /// `pointer` plus `index` elements. With a vector of indices, a vector of pointers.
    pub fn index(&mut self, pointer: &Operand, element: Ty, index: &Operand) -> Operand {
        assign!(
            self,
            Ty { lanes: pointer.ty.lanes.or(index.ty.lanes), ..POINTER },
            "getelementptr {element}, {pointer}, {index}"
        )
    }

    pub fn offset(&mut self, pointer: &Operand, bytes: impl Display) -> Operand {
        self.index(pointer, Ty::integer(8), &Operand::new(I64, bytes))
    }

    pub fn load(&mut self, ty: Ty, pointer: &Operand) -> Operand {
        assign!(self, ty, "load {ty}, {pointer}, align 1")
    }

    pub fn load_at(&mut self, ty: Ty, pointer: &Operand, bytes: impl Display) -> Operand {
        let pointer = self.offset(pointer, bytes);
        self.load(ty, &pointer)
    }

    /// Volatile, or LLVM would take it from the vector that was spilled, which costs more.
    pub fn spilled_lane(&mut self, ty: Ty, room: &Operand, lane: u32) -> Operand {
        let pointer = self.index(room, ty, &Operand::new(I32, lane));
        assign!(self, ty, "load volatile {ty}, {pointer}")
    }

    /// The element of an array at a position that is known only at run time.
    pub fn load_element(&mut self, ty: Ty, array: &Operand, at: &Operand) -> Operand {
        let pointer = self.index(array, ty, at);
        self.load(ty, &pointer)
    }

    pub fn store(&mut self, value: &Operand, pointer: &Operand) {
        put!(self, "store {value}, {pointer}, align 1");
    }

    pub fn store_at(&mut self, value: &Operand, pointer: &Operand, bytes: impl Display) {
        let pointer = self.offset(pointer, bytes);
        self.store(value, &pointer);
    }

    pub fn masked_store(&mut self, value: &Operand, pointer: &Operand, active: &Operand) {
        self.intrinsic("masked.store", &[value.ty, POINTER], None, &[value, pointer, &Operand::new(I32, 1), active]);
    }

    /// Reads an element for each lane. Every pointer must be valid.
    pub fn gather(&mut self, element: Ty, pointers: &Operand) -> Operand {
        let ty = Ty { lanes: pointers.ty.lanes, ..element };
        let all = self.constant(ty.with("i1"), "true");
        self.intrinsic(
            "masked.gather",
            &[ty, pointers.ty],
            Some(ty),
            &[pointers, &Operand::new(I32, 1), &all, &Operand::new(ty, "poison")],
        )
    }

    /// Runs `body` for each lane of a mask, from the lowest up, with the lane's number.
    pub fn for_each_lane(&mut self, mask: &Operand, body: impl FnOnce(&mut Self, &Operand)) {
        let each = self.fresh("each");
        let done = self.fresh("done");
        let rest = self.fresh("%rest");
        let any = self.with_constant("icmp ne", mask, 0);
        let before = self.current.clone();
        let ty = mask.ty;
        put!(self, "br {any}, label %{each}, label %{done}");
        self.start(&each);
        let left = assign!(self, ty, "phi {ty} [{}, %{before}], [{rest}, %{each}]", mask.name);
        let lane = self.count_zeros("cttz", &left);
        body(self, &lane);
        let below = self.with_constant("sub", &left, 1);
        put!(self, "{rest} = and {left}, {}", below.name);
        let more = assign!(self, BOOL, "icmp ne {ty} {rest}, 0");
        put!(self, "br {more}, label %{each}, label %{done}");
        self.start(&done);
    }
}

pub fn as_float(out: &mut Writer, bits: &Operand) -> Operand {
    out.convert("bitcast", bits, if bits.ty.element == "i64" { "double" } else { "float" })
}

pub fn as_bits(out: &mut Writer, value: &Operand) -> Operand {
    match value.ty.element {
        "float" => out.convert("bitcast", value, "i32"),
        "double" => out.convert("bitcast", value, "i64"),
        _ => value.clone(),
    }
}
