//! Finds the shape of each access: a uniform base with a narrow index, and rows of evenly spaced addresses.

use super::rebuild::{Terms, rebuild};
use crate::{Access, Action, Flow, Function, Kind, Op, Rows, Space, Term, Type, Value};
use rustc_hash::FxHashMap;

/// Shorter rows are better served by a gather.
const SHORTEST_ROW: u32 = 4;
/// Keeps a row's span, and all arithmetic on it, well inside 31 bits.
const LARGEST_STRIDE: i64 = 1 << 20;
/// How many operations deep an address is followed.
const DEPTH: u32 = 24;

pub(super) fn analyze(function: &Function) -> Function {
    let flow = Flow::new(function);
    let is_used_whole = whole_uses(function, &flow);
    rebuild(function, |rebuild| {
        let mut patterns = Patterns::default();
        rebuild.run(&flow, |rebuild, value| {
            let Kind::Access(mut access) = function[value].kind else { return None };
            let mut args = rebuild.args(value);
            let address = args[2];
            if !matches!(access.action, Action::Atomic(_)) {
                args.extend(patterns.rows(&mut access, args[0], address).unwrap_or_default());
            }
            if let Some((base, index)) = split(&mut access, address) {
                (args[1], args[2]) = (base, index);
            }
            let is_plain_load = access.action == Action::Load && !access.coherent && address.varies();
            if is_plain_load
                && access.rows.is_some()
                && access.size == 8
                && access.count <= 2
                && !is_used_whole[value.index()]
            {
                // Picking words from a row is one shuffle; picking pairs and then splitting them is two.
                let words = rebuild.builder.access(Access { size: 4, count: 2 * access.count, ..access }, &args);
                return Some(rebuild.set_elements(value, words.chunks(2).map(|pair| pair[0].pack(pair[1])).collect()));
            }
            if is_plain_load && let Some(size) = size_that_divides_stride(&access) {
                let parts = access.size / size;
                let short = rebuild.builder.access(Access { size, count: parts * access.count, ..access }, &args);
                let whole = short.chunks(parts.into()).map(|parts| {
                    (1..).zip(&parts[1..]).fold(parts[0], |low, (at, &part)| low | part << (8 * at * u64::from(size)))
                });
                return Some(rebuild.set_elements(value, whole.collect()));
            }
            if let (Action::Store, Some(_), false, &[first, second]) =
                (access.action, access.rows, access.coherent, access.split(&args).data)
                && let (Some(first), Some(second)) = (first.of::<2>(Op::Pack), second.of::<2>(Op::Pack))
            {
                let words = args[..3].iter().chain(&first).chain(&second).chain(&args[5..]);
                (access.size, access.count, args) = (4, 4, words.copied().collect());
            }
            Some(rebuild.make(value, Kind::Access(access), &args))
        });
    })
}

/// Compilers merge the loads of neighbouring bytes into one, which then lies across the elements of a dense row.
fn size_that_divides_stride(access: &Access) -> Option<u8> {
    let stride = u64::from(access.rows?.stride.unsigned_abs());
    let size = 1 << stride.trailing_zeros().min(3);
    let is_dense = access.space != Space::Lds && stride <= Rows::DENSE_STRIDE;
    (is_dense && size < access.size && access.size <= 4 && access.bytes() <= 4 * u64::from(size)).then_some(size)
}

/// For each access, whether anything uses one of its elements other than by its halves.
fn whole_uses(function: &Function, flow: &Flow) -> Vec<bool> {
    let (live, mut is_used_whole) = (flow.live_values(function), vec![false; function.insts.len()]);
    let users = function
        .values()
        .filter(|value| live[value.index()] && !matches!(function[*value].kind, Kind::Op(Op::Low | Op::High)));
    for &element in
        users.flat_map(|user| &function[user].args).filter(|&&arg| matches!(function[arg].kind, Kind::Extract(_)))
    {
        is_used_whole[function[element].args[0].index()] = true;
    }
    is_used_whole
}

/// Writes a 64-bit address as `base + index * scale` with a 32-bit index.
fn split<'b>(access: &mut Access, address: Term<'b>) -> Option<(Term<'b>, Term<'b>)> {
    let (mut base, mut rest, mut scale) = (address.like(0), address, 1u64);
    if address.ty() != Type::I64 || !address.varies() {
        return None;
    }
    let (index, signed) = loop {
        if let Some([a, b]) = rest.of(Op::Add) {
            let (uniform, varying) = if a.varies() { (b, a) } else { (a, b) };
            (base, rest) = (base + (!uniform.varies()).then_some(uniform)? * scale, varying);
        } else if let Some((inner, count)) = rest.with_constant(Op::Shl) {
            (rest, scale) = (inner, scale.checked_mul(1 << count)?);
        } else if let Some((inner, factor)) = rest.with_constant(Op::Mul) {
            (rest, scale) = (inner, scale.checked_mul(factor)?);
        } else if let Some([index]) = rest.of(Op::SignExtend) {
            break (index, true);
        } else {
            break ((rest.bounds().max >> 32 == 0).then(|| rest.low())?, false);
        }
    };
    (access.scale, access.signed) = ((scale <= LARGEST_STRIDE as u64).then_some(scale as u32)?, signed);
    Some((base, index))
}

/// What was found of each value, by the length of row and by lane.
#[derive(Default)]
struct Patterns<'b> {
    strides: FxHashMap<(Value, u32), Option<i64>>,
    lanes: FxHashMap<(Value, u32), Term<'b>>,
    guards: FxHashMap<(Value, u32), Term<'b>>,
}

impl<'b> Patterns<'b> {
    /// Sets the access's rows, and returns their operands.
    fn rows(&mut self, access: &mut Access, mask: Term<'b>, address: Term<'b>) -> Option<Terms<'b>> {
        let wave = address.builder().header().lanes;
        let lengths = (0..).map(|halvings| wave >> halvings).take_while(|&lanes| lanes >= SHORTEST_ROW);
        let (lanes, stride) =
            lengths.into_iter().find_map(|lanes| Some((lanes, self.stride(address, lanes, DEPTH)?)))?;
        let is_uniform = (lanes, stride) == (wave, 0);
        // Where lanes lie apart, the inactive ones are often far out of bounds.
        let is_dense = stride.unsigned_abs() <= Rows::DENSE_STRIDE || stride == access.bytes() as i64;
        let is_inside = |bytes| address.bounds().max + access.bytes() <= u64::from(bytes);
        let suits_some_lanes = match access.action {
            Action::Store
                if access.space == Space::Lds && address.builder().header().lds_bytes.is_some_and(is_inside) =>
            {
                access.fills_in(stride)
            }
            Action::Store => stride == access.bytes() as i64,
            _ => is_dense,
        };
        if (access.space == Space::Private || mask != address.builder().all_lanes() && !suits_some_lanes) && !is_uniform
        {
            return None;
        }
        access.rows = Some(Rows { lanes: lanes as u8, stride: stride as i32 });
        // A 32-bit address that wraps within a row fails the bounds check, so it needs no guard of its own.
        let mut operands = Terms::from_slice(&[self.guard(address, lanes)]);
        operands.extend((0..wave).step_by(lanes as usize).map(|lane| self.at_lane(address, lane).widen(false)));
        Some(operands)
    }

    /// The distance between neighbours in every row of `lanes` lanes, provided that no extension sees a wrap.
    fn stride(&mut self, term: Term<'b>, lanes: u32, depth: u32) -> Option<i64> {
        if !term.varies() {
            return Some(0);
        }
        if let Some(&known) = self.strides.get(&(term.value(), lanes)) {
            return known;
        }
        let stride = self
            .find_stride(term, lanes, depth.checked_sub(1)?)
            .filter(|stride| stride.unsigned_abs() <= LARGEST_STRIDE as u64);
        self.strides.insert((term.value(), lanes), stride);
        stride
    }

    fn find_stride(&mut self, term: Term<'b>, lanes: u32, depth: u32) -> Option<i64> {
        let (ty, args) = (term.ty(), term.args());
        let op = match term.kind() {
            Kind::Op(op) => op,
            Kind::Table(_) => {
                let step = |lane| Some(ty.signed(term.known_lane(lane)?.wrapping_sub(term.known_lane(lane - 1)?)));
                let mut others = (2..term.builder().header().lanes).filter(|lane| lane % lanes != 0);
                return step(1).filter(|&first| others.all(|lane| step(lane) == Some(first)));
            }
            _ => return None,
        };
        let strides: Vec<i64> = args.iter().map(|&arg| self.stride(arg, lanes, depth)).collect::<Option<_>>()?;
        match (op, &strides[..]) {
            _ if strides.iter().all(|&stride| stride == 0) => Some(0),
            _ if ty == Type::Bool => None,
            (Op::Add, &[a, b]) => Some(a + b),
            (Op::Or | Op::Xor, &[a, b]) if args[0].bounds().bits & args[1].bounds().bits == 0 => Some(a + b),
            (Op::Sub, &[a, b]) => Some(a - b),
            (Op::Mul, &[a, 0]) => a.checked_mul(ty.signed(args[1].constant()?)),
            (Op::Shl, &[a, 0]) => {
                a.checked_mul(1i64.checked_shl(args[1].constant()? as u32).filter(|&factor| factor > 0)?)
            }
            (Op::Select, &[0, a, b]) if a == b => Some(a),
            (Op::ZeroExtend | Op::SignExtend | Op::Low, &[a]) | (Op::Pack, &[a, 0]) => Some(a),
            _ => None,
        }
    }

    /// One lane of a value that has a stride, as a uniform value.
    fn at_lane(&mut self, term: Term<'b>, lane: u32) -> Term<'b> {
        let op = match term.kind() {
            Kind::Op(op) if term.varies() => op,
            _ => return term.known_lane(lane).map_or(term, |bits| term.like(bits)),
        };
        if let Some(&known) = self.lanes.get(&(term.value(), lane)) {
            return known;
        }
        let args: Terms<'b> = term.args().into_iter().map(|arg| self.at_lane(arg, lane)).collect();
        let uniform = term.builder().op(op, &args);
        self.lanes.insert((term.value(), lane), uniform);
        uniform
    }

    /// Whether, in every row, no index wraps before it is extended.
    fn guard(&mut self, term: Term<'b>, lanes: u32) -> Term<'b> {
        let mut holds = term.builder().constant(Type::Bool, 1);
        let Some(stride) = self.stride(term, lanes, DEPTH).filter(|_| term.varies()) else { return holds };
        if let Some(&known) = self.guards.get(&(term.value(), lanes)) {
            return known;
        }
        for arg in term.args() {
            holds = holds & self.guard(arg, lanes);
        }
        if let Kind::Op(op @ (Op::ZeroExtend | Op::SignExtend | Op::Pack)) = term.kind()
            && stride != 0
        {
            let span = stride * i64::from(lanes - 1);
            for row in (0..term.builder().header().lanes).step_by(lanes as usize) {
                let lowest = self.at_lane(term.args()[0], row) + span.min(0) as u64;
                let (compare, greatest) =
                    if op == Op::SignExtend { (Op::LtS, i32::MAX as u64) } else { (Op::LtU, u32::MAX.into()) };
                let limit = greatest - span.unsigned_abs() + 1;
                // An index often starts at a multiple of the row's length, and then cannot wrap within it.
                if lowest.bounds().bits & greatest >= limit {
                    holds = holds & lowest.binary(compare, limit);
                }
            }
        }
        self.guards.insert((term.value(), lanes), holds);
        holds
    }
}
