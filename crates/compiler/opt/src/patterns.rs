//! Proves that a wave's addresses fall into rows of evenly spaced lanes, and perhaps that the rows are evenly spaced
//! too.
//!
//! A *stride* is the distance between neighbouring lanes, and a *pitch* that between rows. Both follow from the tables
//! that an address is made of, through operations that are linear in wrapping arithmetic. An extension from 32 bits is
//! linear only if its operand does not wrap between the lanes. So each adds a uniform test to a *guard*, and the rows
//! hold where the guard does. A stride of 0 holds without it.

use crate::rebuild::Terms;
use rukh_ir::{Access, Action, Kind, Op, Rows, Space, Term, Type, Value};
use rustc_hash::FxHashMap;

/// Shorter rows are better served by a gather.
const SHORTEST_ROW: u32 = 4;
/// Keeps a row's span, and all arithmetic on it, well inside 31 bits.
pub(crate) const LARGEST_STRIDE: i64 = 1 << 20;
/// With a longer way from row to row, the last one could come round to near the first.
const LARGEST_PITCH: u64 = 1 << 48;
/// How many operations deep an address is followed.
const DEPTH: u32 = 24;

/// What was found of each value, by the length of row and by lane.
#[derive(Default)]
pub(crate) struct Patterns<'b> {
    strides: FxHashMap<(Value, u32), Option<i64>>,
    lanes: FxHashMap<(Value, u32), Term<'b>>,
    pitches: FxHashMap<(Value, u32), Option<Term<'b>>>,
    guards: FxHashMap<(Value, u32, bool), Term<'b>>,
}

impl<'b> Patterns<'b> {
    /// Sets the access's rows, and returns their operands.
    pub fn rows(&mut self, access: &mut Access, mask: Term<'b>, address: Term<'b>) -> Option<Terms<'b>> {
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
            Action::Store if access.space == Space::Lds => stride == access.bytes() as i64,
            Action::Store => is_dense && stride >= access.bytes() as i64,
            _ => is_dense,
        };
        if (access.space == Space::Private || mask != address.builder().all_lanes() && !suits_some_lanes) && !is_uniform
        {
            return None;
        }
        let pitch = (address.ty() == Type::I64 && wave > 2 * lanes).then(|| self.pitch(address, lanes)).flatten();
        access.rows = Some(Rows { lanes: lanes as u8, stride: stride as i32, has_pitch: pitch.is_some() });
        // A 32-bit address that wraps within a row fails the bounds check, so it needs no guard of its own.
        let is_near = pitch.map(|pitch| (pitch + LARGEST_PITCH).binary(Op::LtU, 2 * LARGEST_PITCH));
        let guard = is_near.into_iter().fold(self.guard(address, lanes, pitch.is_some()), |a, b| a & b);
        let starts = (0..wave / lanes).map(|row| match pitch {
            Some(pitch) => self.at_lane(address, 0) + pitch * u64::from(row),
            None => self.at_lane(address, row * lanes).widen(false),
        });
        Some([guard].into_iter().chain(starts).collect())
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
        let ty = term.ty();
        let args = term.args();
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
            // A stride of 0 must hold even where an extension sees a wrap.
            (Op::Add, &[a, b]) if ty == Type::I64 && a == -b => None,
            (Op::Sub, &[a, b]) if ty == Type::I64 && a == b => None,
            (Op::Add, &[a, b]) => Some(a + b),
            (Op::Or | Op::Xor, &[a, b]) if are_disjoint(&args) && a != -b => Some(a + b),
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

    /// For a value that has a stride, the distance from each row to the next, on the same terms.
    fn pitch(&mut self, term: Term<'b>, lanes: u32) -> Option<Term<'b>> {
        if !term.varies() {
            return Some(term.like(0));
        }
        if let Some(&known) = self.pitches.get(&(term.value(), lanes)) {
            return known;
        }
        let pitch = self.find_pitch(term, lanes);
        *self.pitches.entry((term.value(), lanes)).or_insert(pitch)
    }

    fn find_pitch(&mut self, term: Term<'b>, lanes: u32) -> Option<Term<'b>> {
        let Kind::Op(op) = term.kind() else {
            let step = |row: u32| Some(term.like(term.known_lane(row * lanes)?) - term.known_lane((row - 1) * lanes)?);
            return step(1)
                .filter(|&first| (2..term.builder().header().lanes / lanes).all(|row| step(row) == Some(first)));
        };
        let args = term.args();
        let pitches: Terms<'b> = args.iter().map(|&arg| self.pitch(arg, lanes)).collect::<Option<_>>()?;
        let is_zero = |pitch: &Term<'b>| pitch.constant() == Some(0);
        match (op, &pitches[..]) {
            _ if pitches.iter().all(is_zero) => Some(term.like(0)),
            _ if term.ty() == Type::Bool => None,
            (Op::Add | Op::Sub, &[a, b]) => Some(a.binary(op, b)),
            (Op::Or | Op::Xor, &[a, b]) if are_disjoint(&args) => Some(a + b),
            (Op::Mul | Op::Shl, &[a, _]) if !args[1].varies() => Some(a.binary(op, args[1])),
            (Op::Mul, &[_, b]) if !args[0].varies() => Some(b * args[0]),
            (Op::Select, &[_, a, b]) if !args[0].varies() => Some(args[0].select(a, b)),
            (Op::ZeroExtend | Op::SignExtend, &[a]) => Some(a.widen(true)),
            (Op::Pack, &[a, b]) if is_zero(&b) => Some(a.widen(true)),
            (Op::Low, &[a]) => Some(a.low()),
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

    /// Whether no index wraps before it is extended: within any row, and with a pitch also from row to row.
    fn guard(&mut self, term: Term<'b>, lanes: u32, has_pitch: bool) -> Term<'b> {
        let mut holds = term.builder().constant(Type::Bool, 1);
        if !term.varies() {
            return holds;
        }
        if let Some(&known) = self.guards.get(&(term.value(), lanes, has_pitch)) {
            return known;
        }
        for arg in term.args() {
            holds = holds & self.guard(arg, lanes, has_pitch);
        }
        if let Kind::Op(op @ (Op::ZeroExtend | Op::SignExtend | Op::Pack)) = term.kind() {
            let index = term.args()[0];
            let signed = op == Op::SignExtend;
            let rows = term.builder().header().lanes / lanes;
            let span = self.stride(term, lanes, DEPTH).expect("each part has a stride") * i64::from(lanes - 1);
            let (compare, greatest) = if signed { (Op::LtS, i32::MAX as u64) } else { (Op::LtU, u32::MAX.into()) };
            let limit = greatest - span.unsigned_abs() + 1;
            for row in (0..if has_pitch { 1 } else { rows }).filter(|_| span != 0) {
                let lowest = self.at_lane(index, row * lanes) + span.min(0) as u64;
                // An index often starts at a multiple of the row's length, and then cannot wrap within it.
                if lowest.bounds().bits & greatest >= limit {
                    holds = holds & lowest.binary(compare, limit);
                }
            }
            let pitch = has_pitch.then(|| self.pitch(index, lanes)).flatten();
            if let Some(pitch) = pitch.filter(|pitch| pitch.constant() != Some(0)) {
                let last = self.at_lane(index, 0).widen(signed) + pitch.widen(true) * u64::from(rows - 1);
                let above_least = last + (span.min(0) + (i64::from(signed) << 31)) as u64;
                holds = holds & above_least.binary(Op::LtU, (1 << 32) - span.unsigned_abs());
            }
        }
        self.guards.insert((term.value(), lanes, has_pitch), holds);
        holds
    }
}

/// Whether no bit can be set in both.
fn are_disjoint(args: &[Term<'_>]) -> bool {
    args[0].bounds().bits & args[1].bounds().bits == 0
}
