//! Makes a module that was written for AVX-512 run on AVX2, so that any machine can test the emitter's wide forms.
//!
//! LLVM splits plain vector operations by itself. What is left is the x86 intrinsics, which get bodies that work a lane
//! at a time, and the entry to the runtime, which must save the registers that the CPU really has.

const INTRINSIC: &str = "@llvm.x86.avx512.";
const EMULATED: &str = "@emulated.";

/// Each body makes `%lane` from `%a` and `%b`, which are lanes of the first two operands.
const PERMUTE: &str = "
  %place = and i32 %b, 15
  %low = extractelement <16 x i32> %operand0, i32 %place
  %high = extractelement <16 x i32> %operand2, i32 %place
  %side = and i32 %b, 16
  %is_low = icmp eq i32 %side, 0
  %lane = select i1 %is_low, i32 %low, i32 %high";

/// The product is exact in the x87's format, so it is rounded once.
const SCALE: &str = "
  %exponent = call i13 @llvm.fptosi.sat.i13.SUFFIX(FLOAT %b)
  %wide = sext i13 %exponent to i80
  %biased = add i80 %wide, 16383
  %field = shl i80 %biased, 64
  %bits = or i80 %field, 9223372036854775808
  %power = bitcast i80 %bits to x86_fp80
  %long = fpext FLOAT %a to x86_fp80
  %product = fmul x86_fp80 %long, %power
  %lane = fptrunc x86_fp80 %product to FLOAT";

/// The lesser operand, or the greater if the control's lowest bit is set. A NaN loses, and -0 is less than 0.
const RANGE: &str = "
  %a_bits = bitcast FLOAT %a to BITS
  %a_is_negative = icmp slt BITS %a_bits, 0
  %are_equal = fcmp oeq FLOAT %a, %b
  %is_less = fcmp olt FLOAT %a, %b
  %a_is_lesser = select i1 %are_equal, i1 %a_is_negative, i1 %is_less
  %wants_greater = trunc i32 %operand2 to i1
  %a_is_wanted = xor i1 %a_is_lesser, %wants_greater
  %are_unordered = fcmp uno FLOAT %a, %b
  %a_is_number = fcmp ord FLOAT %a, %a
  %a_wins = select i1 %are_unordered, i1 %a_is_number, i1 %a_is_wanted
  %lane = select i1 %a_wins, FLOAT %a, FLOAT %b";

const TO_SIGNED: &str = "
  %whole = fptosi FLOAT %a to i32
  %is_small = fcmp olt FLOAT %a, 2147483648.0
  %is_great = fcmp ogt FLOAT %a, -2147483648.0
  %fits = and i1 %is_small, %is_great
  %lane = select i1 %fits, i32 %whole, i32 -2147483648";

const TO_UNSIGNED: &str = "
  %whole = fptoui FLOAT %a to i32
  %is_small = fcmp olt FLOAT %a, 4294967296.0
  %is_great = fcmp ogt FLOAT %a, -1.0
  %fits = and i1 %is_small, %is_great
  %lane = select i1 %fits, i32 %whole, i32 -1";

/// An intrinsic that has no body here stays as it is, and LLVM refuses it.
pub(super) fn on_avx2(module: &str) -> String {
    let mut text = module.replace("call rukh_access_512", "call rukh_access_256");
    for declaration in module.lines().filter_map(|line| line.strip_prefix("declare ")) {
        if let Some((name, definition)) = define(declaration) {
            text = text.replace(&format!("declare {declaration}"), &definition);
            text = text.replace(&format!("{INTRINSIC}{name}("), &format!("{EMULATED}{name}("));
        }
    }
    text
}

/// The name and the definition for a declaration such as `<16 x i32> @llvm.x86.avx512.name(<16 x float>, i16)`.
fn define(declaration: &str) -> Option<(&str, String)> {
    let (result, rest) = declaration.split_once(INTRINSIC)?;
    let (name, operands) = rest.strip_suffix(')')?.split_once('(')?;
    let operands: Vec<&str> = operands.split(", ").collect();
    let (lanes, element) = result.trim().strip_prefix('<')?.strip_suffix('>')?.split_once(" x ")?;
    let body = match name.trim_start_matches("mask.").split('.').next()? {
        "vpermi2var" => PERMUTE,
        "scalef" => SCALE,
        "range" => RANGE,
        "cvttps2dq" | "cvttpd2dq" => TO_SIGNED,
        "cvttps2udq" | "cvttpd2udq" => TO_UNSIGNED,
        _ => return None,
    };
    let (float, bits) = if operands[0].contains("double") { ("double", 64) } else { ("float", 32) };
    let needs = if body == SCALE { "declare i13 @llvm.fptosi.sat.i13.SUFFIX(FLOAT)" } else { "" };
    let parameters: Vec<_> = operands.iter().enumerate().map(|(at, ty)| format!("{ty} %operand{at}")).collect();
    let definition = format!(
        "{needs}
define internal {result} {EMULATED}{name}({all}) noinline #0 {{
entry:
  br label %round
round:
  %at = phi i32 [0, %entry], [%next, %round]
  %before = phi {result} [zeroinitializer, %entry], [%after, %round]
  %a = extractelement {first}, i32 %at
  %b = extractelement {second}, i32 %at{body}
  %after = insertelement {result} %before, {element} %lane, i32 %at
  %next = add i32 %at, 1
  %is_last = icmp eq i32 %next, {lanes}
  br i1 %is_last, label %done, label %round
done:
  ret {result} %after
}}",
        all = parameters.join(", "),
        first = parameters[0],
        second = parameters.get(1)?,
    );
    let definition = definition.replace("FLOAT", float);
    Some((name, definition.replace("BITS", &format!("i{bits}")).replace("SUFFIX", &format!("f{bits}"))))
}
