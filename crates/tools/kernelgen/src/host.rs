//! The functions that TensorFlow calls, as `tensorflow/core/kernels/mlir_generated/base_op.h` has them.
//!
//! A tensor is `{rank, descriptor*}`, and a descriptor `{base, aligned, offset, sizes..., strides...}`. Tensors are
//! dense, so their strides are not read. The caller frees the result's descriptor, also after an error.

use crate::flags::Flags;
use crate::function::{Function, Type};
use crate::kernel::{self, COUNT, MOST_DIMENSIONS, Module, OUTERMOST, OUTPUT, SIZES, WORKGROUPS};
use std::fmt::Write;

/// A grid must have fewer than 2^32 threads.
const MOST_WORKGROUPS: u64 = 1 << 21;
/// That of the code objects within.
const BUNDLE_ALIGNMENT: usize = crate::compile::PAGE;

/// With no bundle, the elements are computed on the host.
pub fn module(functions: &[Function], flags: &Flags, bundles: Option<&[Vec<u8>]>) -> String {
    let mut module = Module::default();
    let words = [("COUNT", COUNT), ("OUTERMOST", OUTERMOST), ("OUTPUT", OUTPUT), ("SIZES", SIZES)];
    let rows = [("DIMENSIONS", MOST_DIMENSIONS), ("INPUTS", kernel::input_at(0))];
    let fill = |text: String, (name, number): (&str, usize)| text.replace(&format!("${name}"), &number.to_string());
    module.text = words.into_iter().chain(rows).fold(include_str!("plan.ll").to_owned(), fill);
    for (index, function) in functions.iter().enumerate() {
        let work = match bundles {
            Some(bundles) => launch(&mut module, function, flags, &bundles[index]),
            None => {
                module.add_loop(function);
                format!("call void @{}(ptr %plan)", kernel::kernel_name(function))
            }
        };
        module.text += &entry(function, &work);
    }
    module.finish()
}

fn entry(function: &Function, work: &str) -> String {
    let name = &function.name;
    let inputs = function.inputs();
    let result = function.result_type();
    let arguments: String = (0..function.argument_count()).map(|index| format!(", ptr %argument{index}")).collect();
    let describe = |(input, &(position, ty)): (usize, &(usize, Type))| {
        let bytes = ty.bytes();
        let candidate = if ty == result { position as i32 } else { -1 };
        format!(
            "  %input{input}.at = getelementptr %Input, ptr %inputs, i64 {input}
  %input{input} = insertvalue %Input {{ptr null, i64 {bytes}, i32 {candidate}}}, ptr %argument{position}, 0
  store %Input %input{input}, ptr %input{input}.at
"
        )
    };
    let stores = inputs.iter().enumerate().map(describe).collect::<String>();
    let count = inputs.len();
    let words = kernel::input_at(count);
    let bytes = result.bytes();
    format!(
        "define void @_mlir_ciface_{name}(ptr %result, ptr %context{arguments}) uwtable {{
  %plan = alloca [{words} x i64]
  %inputs = alloca [{count} x %Input]
  %parameters = alloca ptr
  store [{words} x i64] zeroinitializer, ptr %plan
{stores}  %count = call i64 @plan(ptr %plan, ptr %result, i64 {bytes}, ptr %context, ptr %inputs, i64 {count})
  %is_empty = icmp eq i64 %count, 0
  br i1 %is_empty, label %done, label %work
work:
  {work}
  br label %done
done:
  ret void
}}
"
    )
}

fn launch(module: &mut Module, function: &Function, flags: &Flags, bundle: &[u8]) -> String {
    let name = kernel::kernel_name(function);
    let threads = flags.threads;
    let tile = flags.threads * flags.unroll;
    let constant = |label: &str, bytes: &[u8], alignment| {
        let text = bytes.iter().fold(String::new(), |mut text, byte| {
            let _ = write!(text, "\\{byte:02X}");
            text
        });
        format!("@{label}.{name} = internal constant [{} x i8] c\"{text}\", align {alignment}\n", bytes.len())
    };
    module.text += &constant("bundle", bundle, BUNDLE_ALIGNMENT);
    module.text += &constant("name", format!("{name}\0").as_bytes(), 1);
    format!(
        "%rounded = add i64 %count, {slack}
  %tiles = udiv i64 %rounded, {tile}
  %workgroups = call i64 @llvm.umin.i64(i64 %tiles, i64 {MOST_WORKGROUPS})
  call void @put(ptr %plan, i64 {WORKGROUPS}, i64 %workgroups)
  store ptr %plan, ptr %parameters
  call void @_mlir_ciface_tf_launch_kernel(ptr %context, ptr @bundle.{name}, ptr @name.{name},
      i64 %workgroups, i64 1, i64 1, i64 {threads}, i64 1, i64 1, ptr %parameters)",
        slack = tile - 1
    )
}
