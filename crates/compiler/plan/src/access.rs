//! Chooses the strategy of each access. Whatever fails its checks at run time goes to the runtime.

use crate::shape::{addends, base_and_table, row_lanes, sample, stays_in_lds};
use crate::{CopyLayout, Form, Simd};
use rukh_ir::{Access, AccessArgs, Action, Atomic, Function, Loops, Op, Rows, Space, Type, Value};

pub enum Strategy {
    /// Straight to the runtime. Its accesses are atomic, so LLVM can neither hoist nor split them.
    Runtime,
    /// A load by rows that is checked where it stands, and read when it is first wanted.
    Deferred(Rows, CopyLayout),
    /// Whole vectors, after one check for each row.
    Rows(RowTransfer),
    Pattern(Pattern),
    Indexed(Indexed),
}

#[derive(Clone, Copy)]
pub struct RowTransfer {
    pub rows: Rows,
    pub method: RowMethod,
}

#[derive(Clone, Copy, Debug)]
pub enum RowMethod {
    Load,
    /// All lanes have one address, so only the last active one counts.
    StoreLastLane,
    StoreVectors,
    StoreEachLane,
}

/// LDS addresses that are a known shuffle of a short stretch, and known to be within bounds.
pub struct Pattern {
    pub base: Option<Value>,
    /// Where the stretch starts, in bytes from the base.
    pub start: u64,
    /// How many elements it has.
    pub length: u32,
    /// Each lane's element.
    pub places: Vec<u32>,
}

/// Addresses with no proved pattern. The quick ways are tried in turn, before a gather or a scatter.
pub struct Indexed {
    pub found_rows: Option<FoundRows>,
    /// Loads two registers of memory for each register of lanes, if they hold all of its elements.
    pub tries_windows: bool,
    /// Otherwise every lane is known to be within bounds.
    pub needs_check: bool,
}

/// A test of whether the lanes of each row of the workgroup turn out to be adjacent.
pub struct FoundRows {
    pub transfer: RowTransfer,
    /// For an index that is a sum: the part that is the same along a row, and the other. Only the other is tested, so
    /// accesses that differ by a row's offset share their test.
    pub parts: Option<[Value; 2]>,
    /// Later waves most likely go on from where the row ends.
    pub prefetches: bool,
}

/// The rows of an access, if there is a strategy that uses them.
pub fn usable_rows(access: &Access) -> Option<Rows> {
    let fits = match access.action {
        _ if access.space == Space::Private => access.bytes() == 4,
        Action::Load | Action::Store => true,
        Action::Atomic(_) | Action::Image(_) => false,
    };
    access.rows.filter(|_| fits)
}

pub fn is_global(access: &Access) -> bool {
    matches!(access.space, Space::Global | Space::Flat)
}

/// Whether an access is a call of a routine that it shares with others like it.
pub fn has_routine(function: &Function, access: Value, form: Form) -> bool {
    form == Form::Compact && function[access].varying
}

/// What the choice depends on, beside the access.
pub(crate) struct Chooser<'f> {
    pub function: &'f Function,
    pub loops: Loops,
    pub simd: Simd,
    pub form: Form,
    pub comes_from_memory: &'f [bool],
    pub is_same_in_rows: Vec<bool>,
}

impl Chooser<'_> {
    pub fn choose(&self, value: Value, access: &Access) -> Strategy {
        let args = access.split(&self.function[value].args);
        let is_shared = has_routine(self.function, value, self.form);
        match usable_rows(access) {
            _ if !is_inline(access) => Strategy::Runtime,
            Some(rows) => match self.layout_of_copy(access, &args, rows).filter(|_| !is_shared) {
                Some(layout) => Strategy::Deferred(rows, layout),
                None => Strategy::Rows(self.row_transfer(access, rows)),
            },
            // Only with `addresses` switched off has a uniform load no rows.
            None if !self.function[value].varying => Strategy::Runtime,
            None => match self.pattern(access, args.index) {
                Some(pattern) => Strategy::Pattern(pattern),
                None => Strategy::Indexed(self.indexed(value, access, args.index)),
            },
        }
    }

    /// How a copy of a load's rows would lie, if one can hold whatever the lanes read.
    fn layout_of_copy(&self, access: &Access, args: &AccessArgs<'_, Value>, rows: Rows) -> Option<CopyLayout> {
        let stride = u64::from(rows.stride.unsigned_abs());
        let is_dense = stride == 0 || (access.size.into()..=Rows::DENSE_STRIDE.max(access.bytes())).contains(&stride);
        // In private memory, lanes with one address read different values.
        if access.action != Action::Load || access.may_be_private(&self.function.header) || !is_dense {
            return None;
        }
        let starts = &args.rows[1..];
        let row_bytes = (stride * u64::from(rows.lanes) + access.bytes()) as u32;
        let row_pitch = if starts.iter().all(|&start| start == starts[0]) { 0 } else { row_bytes };
        // Where lanes overlap, an index that wraps could give one place two values.
        let overlaps = stride != 0 && stride < access.bytes();
        let element_pitch = if overlaps { row_bytes * starts.len() as u32 } else { access.size.into() };
        Some(CopyLayout { lanes: rows.lanes.into(), stride: rows.stride, row_pitch, element_pitch })
    }

    fn row_transfer(&self, access: &Access, rows: Rows) -> RowTransfer {
        let bytes = access.bytes() as i64;
        // The same word of all lanes lies together in private memory.
        let stride = if access.space == Space::Private { 4 } else { i64::from(rows.stride) };
        // What lies between the lanes of global memory may be another thread's, so it cannot be written back.
        let can_span_gaps = match is_global(access) {
            true => self.simd.has_mask_registers() && (bytes..=Rows::DENSE_STRIDE as i64).contains(&stride),
            false => access.fills_in(stride),
        };
        let method = match access.action {
            Action::Load => RowMethod::Load,
            _ if stride == 0 && u32::from(rows.lanes) == self.function.header.lanes => RowMethod::StoreLastLane,
            _ if stride == bytes || can_span_gaps => RowMethod::StoreVectors,
            _ => RowMethod::StoreEachLane,
        };
        RowTransfer { rows, method }
    }

    fn pattern(&self, access: &Access, index: Value) -> Option<Pattern> {
        let function = self.function;
        let size = u64::from(access.size);
        let (base, offsets) = base_and_table(function, index)?;
        let start = *offsets.iter().min()?;
        let reach = offsets.iter().max()? - start;
        let is_close = reach < 2 * size * u64::from(function.header.lanes);
        let are_aligned = offsets.iter().all(|offset| (offset - start).is_multiple_of(size));
        if !(is_close && are_aligned && access.count == 1 && stays_in_lds(function, access, index)) {
            return None;
        }
        let places: Vec<_> = offsets.iter().map(|offset| ((offset - start) / size) as u32).collect();
        let are_distinct = (1..places.len()).all(|lane| !places[..lane].contains(&places[lane]));
        let fits = access.action == Action::Load || access.action == Action::Store && are_distinct;
        fits.then(|| Pattern { base, start, length: (reach / size) as u32 + 1, places })
    }

    fn indexed(&self, value: Value, access: &Access, index: Value) -> Indexed {
        let is_narrow = self.function[index].ty == Type::I32;
        let scale = if is_narrow && is_global(access) { access.scale } else { 1 };
        // What a lookup in a table reads is seldom close together.
        let is_lookup = self.comes_from_memory[index.index()];
        let may_be_close = access.space != Space::Private
            && !matches!(access.action, Action::Atomic(_))
            && access.bytes().is_multiple_of(scale.into())
            && !(access.space == Space::Lds && is_lookup);
        let fits_window = is_narrow
            && u32::from(access.size.min(4)).is_multiple_of(scale)
            && (access.size >= 4 && access.bytes() <= 8 || access.count == 1);
        // A swizzle of the thread's number would fail these tests each time. Where it can be told, they are left out.
        let sample = sample(self.function, index, self.function.header.max_waves / 2);
        let may_hold = |lanes: u32, holds: &dyn Fn(&[u64]) -> bool| {
            sample.as_ref().is_none_or(|sample| sample.chunks(lanes as usize).all(holds))
        };
        let bytes_apart = |a: u64, b: u64| a.abs_diff(b).saturating_mul(scale.into());
        let window = u64::from(self.simd.bits() / 4);
        let are_near = |lanes: &[u64]| lanes.iter().all(|&lane| bytes_apart(lane, lanes[0]) < window);
        let are_adjacent = |lanes: &[u64]| lanes.windows(2).all(|two| bytes_apart(two[0], two[1]) == access.bytes());
        let tries_windows = may_be_close
            && access.action == Action::Load
            && fits_window
            && !is_lookup
            && may_hold(self.simd.words(), &are_near);
        let tries_rows =
            may_be_close && (is_global(access) || !tries_windows) && may_hold(row_lanes(self.function), &are_adjacent);
        Indexed {
            found_rows: tries_rows.then(|| self.found_rows(value, access, index)),
            tries_windows,
            needs_check: !stays_in_lds(self.function, access, index),
        }
    }

    fn found_rows(&self, value: Value, access: &Access, index: Value) -> FoundRows {
        let function = self.function;
        let lanes = row_lanes(function);
        let rows = Rows { lanes: lanes as u8, stride: access.bytes() as i32, has_pitch: false };
        // A routine gets only the whole index.
        let is_split = function[index].ty == Type::I32 && self.form == Form::Inline;
        let parts = match addends(function, index).filter(|_| is_split) {
            Some([same, other] | [other, same]) if self.is_same_in_rows[same.index()] => Some([same, other]),
            _ => None,
        };
        let is_in_loop = self.loops.around(function[value].block).next().is_some();
        let prefetches = !is_in_loop && is_global(access) && lanes == function.header.lanes;
        FoundRows { transfer: self.row_transfer(access, rows), parts, prefetches }
    }
}

/// Whether compiled code can do the access itself.
fn is_inline(access: &Access) -> bool {
    use Op::*;
    match access.action {
        Action::Load | Action::Store => !access.coherent,
        _ if access.space == Space::Private => false,
        Action::Atomic(Atomic::Exchange | Atomic::CompareExchange) => true,
        // LDS needs no locked instruction, and LLVM has one for these.
        Action::Atomic(Atomic::Combine(op)) => {
            access.space == Space::Lds || matches!(op, Add | Sub | And | Or | Xor | MinS | MaxS | MinU | MaxU | FAdd)
        }
        Action::Atomic(_) | Action::Image(_) => false,
    }
}
