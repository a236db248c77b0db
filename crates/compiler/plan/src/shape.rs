//! What can be told of an index from how it is made.

use rukh_ir::{Access, Function, Input, Kind, Op, Space, Value, eval};
use rustc_hash::FxHashMap;

/// An index that is made of more values is not worth a sample.
const MOST_EVALUATED: usize = 64;

/// For each value, whether its lanes depend on what they have read.
pub fn data_dependence(function: &Function) -> Vec<bool> {
    let mut depends = vec![false; function.values().len()];
    // The second round carries it through the phis of loops, which is enough for a guess.
    for value in function.values().chain(function.values()).filter(|&value| function[value].varying) {
        let inst = &function[value];
        depends[value.index()] =
            matches!(inst.kind, Kind::Access(_)) || inst.args.iter().any(|arg| depends[arg.index()]);
    }
    depends
}

/// The lanes of an index in one of the waves, less any uniform addend, if the thread's number alone decides them.
pub(crate) fn sample(function: &Function, index: Value, wave: u32) -> Option<Vec<u64>> {
    match addends(function, index) {
        Some([base, rest] | [rest, base]) if !function[base].varying => sample(function, rest, wave),
        _ => evaluate(function, index, wave, &mut FxHashMap::default()),
    }
}

fn evaluate(function: &Function, value: Value, wave: u32, known: &mut FxHashMap<Value, Vec<u64>>) -> Option<Vec<u64>> {
    let lanes = function.header.lanes as usize;
    let result = match function[value].kind {
        _ if known.contains_key(&value) => return known.get(&value).cloned(),
        Kind::Const(bits) => vec![bits; lanes],
        Kind::Table(id) => function.table(id).to_vec(),
        Kind::Input(Input::WaveIndex) => vec![wave.into(); lanes],
        Kind::Op(op) if known.len() < MOST_EVALUATED => {
            let args = function[value].args.iter().map(|&arg| evaluate(function, arg, wave, known));
            let args: Vec<_> = args.collect::<Option<_>>()?;
            let operands = |lane: usize| [0, 1, 2].map(|at| args.get(at).map_or(0, |arg| arg[lane]));
            (0..lanes).map(|lane| eval(op, function.operand_type(value), operands(lane))).collect()
        }
        _ => return None,
    };
    Some(known.entry(value).or_insert(result).clone())
}

/// The two parts of an index that is a sum.
pub fn addends(function: &Function, index: Value) -> Option<[Value; 2]> {
    function.args_of(index, Kind::Op(Op::Add)).filter(|_| function[index].varying)
}

/// How many lanes of a wave lie in one row of the workgroup, if that is enough for whole vectors.
pub fn row_lanes(function: &Function) -> u32 {
    let width = function.header.block_width().filter(|&width| width >= 16 && width.is_power_of_two());
    width.unwrap_or(u32::MAX).min(function.header.lanes)
}

/// For each value, whether the lanes of such a row all have the same.
pub fn sameness_in_rows(function: &Function) -> Vec<bool> {
    let lanes = row_lanes(function) as usize;
    let mut is_same = Vec::with_capacity(function.values().len());
    for inst in function.values().map(|value| &function[value]) {
        is_same.push(match inst.kind {
            Kind::Table(id) => function.table(id).chunks(lanes).all(|row| row.iter().all(|&lane| lane == row[0])),
            Kind::Op(_) => inst.args.iter().all(|arg| is_same[arg.index()]),
            _ => !inst.varying,
        });
    }
    is_same
}

/// Whether that is known of every lane, active or not.
pub fn stays_in_lds(function: &Function, access: &Access, index: Value) -> bool {
    let end = function[index].upper_bound().saturating_add(access.bytes());
    access.space == Space::Lds && function.header.lds_bytes.is_some_and(|size| end <= size.into())
}

/// A value whose lanes are constants, or a uniform value plus those.
pub fn base_and_table(function: &Function, value: Value) -> Option<(Option<Value>, &[u64])> {
    let (base, table) = addends(function, value).map_or((None, value), |[base, table]| (Some(base), table));
    let Kind::Table(id) = function[table].kind else { return None };
    base.is_none_or(|base| !function[base].varying).then(|| (base, function.table(id)))
}
