//! The loop over all elements of the result: a kernel for a GPU, or a function for the host.
//!
//! Either takes one *plan*, an array of 64-bit words that the host side fills in. It starts with the words named here.
//! Then comes a row of `MOST_DIMENSIONS` sizes, innermost first. Then, for each input, comes its address and a row of
//! its strides, which are 0 where it is broadcast.

use crate::flags::Flags;
use crate::function::{Function, Source, Type};
use crate::scalar::{Code, Library};
use std::collections::{BTreeSet, HashMap};

/// After neighbours that are broadcast alike have been merged.
pub const MOST_DIMENSIONS: usize = 16;

pub const COUNT: usize = 0;
/// The last dimension in use, from 0.
pub const OUTERMOST: usize = 1;
pub const WORKGROUPS: usize = 2;
pub const OUTPUT: usize = 3;
pub const SIZES: usize = 4;

/// Where an input's address is. For the number of inputs, it is the length of the plan.
pub fn input_at(input: usize) -> usize {
    SIZES + MOST_DIMENSIONS + input * (1 + MOST_DIMENSIONS)
}

/// An LLVM module's text as it grows.
#[derive(Default)]
pub struct Module {
    pub text: String,
    declarations: BTreeSet<String>,
}

impl Module {
    pub fn needs_ocml(&self) -> bool {
        self.declarations.iter().any(|declaration| declaration.contains("@__ocml_"))
    }

    pub fn finish(self) -> String {
        self.declarations.into_iter().fold(self.text, |text, declaration| text + &declaration)
    }

    /// `@kernel`, which gives each workgroup tiles in turn, and each thread every `threads`th element of a tile.
    pub fn add_kernel(&mut self, function: &Function, flags: &Flags) {
        let Flags { threads, unroll, flushes, .. } = *flags;
        let plan = Plan { pointer: "ptr addrspace(4)" };
        let words = input_at(function.inputs().len());
        let element = self.add_element(function, Library::Ocml, plan);
        let tile = threads * unroll;
        let count = plan.word("count", COUNT);
        let workgroups = plan.word("workgroups", WORKGROUPS);
        let step = |at| {
            format!(
                "step{at}:
  %index{at} = add i64 %first, {offset}
  %within{at} = icmp ult i64 %index{at}, %count
  br i1 %within{at}, label %work{at}, label %done
work{at}:
  call void {element}(ptr addrspace(4) %plan, i64 %index{at})
  br label %step{next}
",
                offset = at * threads,
                next = at + 1
            )
        };
        let steps = (0..unroll).map(step).collect::<String>();
        let name = kernel_name(function);
        let subnormals = if flushes { "preserve-sign,preserve-sign" } else { "ieee,ieee" };
        self.text += &format!(
            r#"define protected amdgpu_kernel void @{name}(ptr addrspace(4) byref([{words} x i64]) align 8 %plan)
    nounwind
    "amdgpu-flat-work-group-size"="1,{threads}" "amdgpu-implicitarg-num-bytes"="0"
    "uniform-work-group-size"="true" "denormal-fp-math-f32"="{subnormals}" {{
entry:
  {count}
  {workgroups}
  %workgroup.32 = call i32 @llvm.amdgcn.workgroup.id.x()
  %thread.32 = call i32 @llvm.amdgcn.workitem.id.x()
  %workgroup = zext i32 %workgroup.32 to i64
  %thread = zext i32 %thread.32 to i64
  br label %tiles
tiles:
  %tile = phi i64 [%workgroup, %entry], [%next, %step{unroll}]
  %start = mul i64 %tile, {tile}
  %first = add i64 %start, %thread
  br label %step0
{steps}step{unroll}:
  %next = add i64 %tile, %workgroups
  br label %tiles
done:
  ret void
}}
"#
        );
        let ids = ["workgroup", "workitem"].map(|id| format!("declare i32 @llvm.amdgcn.{id}.id.x()\n"));
        self.declarations.extend(ids);
    }

    /// `@kernel`, for a plan of at least one element.
    pub fn add_loop(&mut self, function: &Function) {
        let plan = Plan { pointer: "ptr" };
        let element = self.add_element(function, Library::Libm, plan);
        let count = plan.word("count", COUNT);
        let name = kernel_name(function);
        self.text += &format!(
            "define internal void @{name}(ptr noalias %plan) nounwind {{
entry:
  {count}
  br label %work
work:
  %index = phi i64 [0, %entry], [%next, %work]
  call void {element}(ptr %plan, i64 %index)
  %next = add nuw i64 %index, 1
  %within = icmp ult i64 %next, %count
  br i1 %within, label %work, label %done
done:
  ret void
}}
"
        );
    }

    /// A function that computes the element at `%index`. Gives its name.
    fn add_element(&mut self, function: &Function, library: Library, plan: Plan) -> String {
        let code = Code::new(library);
        let inputs = function.inputs().len();
        let memory = if library == Library::Ocml { "ptr addrspace(1)" } else { "ptr" };
        let address = |name: &str, at, ty: Type, offset: &str| {
            code.line(plan.word(&format!("{name}.word"), at));
            code.line(format_args!("%{name}.base = inttoptr i64 %{name}.word to {memory}"));
            code.line(format_args!("%{name} = getelementptr i{}, {memory} %{name}.base, i64 {offset}", ty.bytes() * 8));
        };
        let mut values = HashMap::new();
        // The live arguments come first, so their positions here are their numbers as inputs.
        for (input, (index, value)) in function.live().into_iter().enumerate() {
            let bits = Type::Unsigned(value.ty.bytes() * 8);
            let scalar = match &value.source {
                Source::Argument => {
                    address(&format!("input{input}"), input_at(input), value.ty, &format!("%offset{input}"));
                    code.value(bits, format_args!("load i{}, {memory} %input{input}", bits.bits())).unpack(value.ty)
                }
                Source::Constant(bits) => code.with_bits(value.ty, *bits),
                Source::Result(operation, operands) => {
                    operation.apply(&operands.iter().map(|operand| values[operand]).collect::<Vec<_>>(), value.ty)
                }
            };
            values.insert(index, scalar);
        }
        address("output", OUTPUT, function.result_type(), "%index");
        code.line(format_args!("store {}, {memory} %output", values[&function.result].pack(function.result_type())));

        let (body, declarations) = code.finish();
        let name = format!("@element.{}", function.name);
        let head = format!("define internal void {name}({} %plan, i64 %index) alwaysinline nounwind", plan.pointer);
        self.text += &format!("{head} {{\n{}{body}  ret void\n}}\n", plan.offsets(inputs));
        self.declarations.extend(declarations);
        name
    }
}

pub fn kernel_name(function: &Function) -> String {
    format!("kernel_{}", function.name)
}

/// Writes reads of `%plan`.
#[derive(Clone, Copy)]
struct Plan {
    pointer: &'static str,
}

impl Plan {
    fn word(self, name: &str, at: usize) -> String {
        self.in_row(name, at, "0")
    }

    fn in_row(self, name: &str, row: usize, column: &str) -> String {
        let pointer = self.pointer;
        format!(
            "%{name}.at = getelementptr [1 x i64], {pointer} %plan, i64 {row}, i64 {column}
  %{name} = load i64, {pointer} %{name}.at"
        )
    }

    /// Blocks that take `%index` apart, and leave each input's `%offset`. One dimension takes no division.
    fn offsets(self, inputs: usize) -> String {
        let each = |line: &dyn Fn(usize) -> String| (0..inputs).map(|n| format!("  {}\n", line(n))).collect::<String>();
        let sums = each(&|n| format!("%sum{n} = phi i64 [0, %entry], [%more{n}, %inner]"));
        let strides = each(&|n| self.in_row(&format!("stride{n}"), input_at(n) + 1, "%dimension"));
        let inner =
            each(&|n| format!("%part{n} = mul i64 %position, %stride{n}\n  %more{n} = add i64 %sum{n}, %part{n}"));
        let outer =
            each(&|n| format!("%last{n} = mul i64 %rest, %stride{n}\n  %offset{n} = add i64 %sum{n}, %last{n}"));
        let outermost = self.word("outermost", OUTERMOST);
        let size = self.in_row("size", SIZES, "%dimension");
        format!(
            "entry:
  {outermost}
  br label %dimensions
dimensions:
  %dimension = phi i64 [0, %entry], [%next, %inner]
  %rest = phi i64 [%index, %entry], [%quotient, %inner]
{sums}{strides}  %is_inner = icmp ult i64 %dimension, %outermost
  br i1 %is_inner, label %inner, label %outer
inner:
  {size}
  %quotient = udiv i64 %rest, %size
  %whole = mul i64 %quotient, %size
  %position = sub i64 %rest, %whole
{inner}  %next = add i64 %dimension, 1
  br label %dimensions
outer:
{outer}  br label %b0
"
        )
    }
}
