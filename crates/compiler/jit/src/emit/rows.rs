//! Accesses whose addresses lie in evenly spaced rows: one check for each row, and whole vectors at a time.

use super::access::PendingAccess;
use super::values::{Room, wave_context};
use super::{Emitter, indexed};
use crate::calls::WaveContext;
use rukh_exec::LDS_MARGIN;
use rukh_ir::{Access, Action, Op, Rows, Space, Type};
use rukh_llvm::writer::{BOOL, I32, I64, Operand, POINTER, Ty, assign};
use rukh_plan::access::{RowMethod, RowTransfer};
use std::mem::offset_of;

/// A register of AVX2 has so many words.
const FEWEST_LANES: u32 = 8;

impl Emitter<'_> {
    pub(super) fn by_rows(&mut self, pending: &mut PendingAccess<'_>, mut transfer: RowTransfer) {
        let starts = self.checked_rows(pending, transfer.rows);
        // The same word of all lanes lies together in private memory.
        if pending.access.space == Space::Private {
            transfer.rows.stride = 4;
        }
        self.transfer_rows(pending, transfer, &starts);
    }

    /// Goes on, with a pointer to each row's first lane, if all rows are within bounds.
    pub(super) fn checked_rows(&mut self, pending: &mut PendingAccess<'_>, rows: Rows) -> Vec<Operand> {
        let reach = i64::from(rows.stride) * (i64::from(rows.lanes) - 1);
        let span = reach.unsigned_abs() + pending.access.bytes();
        let bounds = self.bounds(pending, span);
        let mut conditions = vec![self.get(pending.args.rows[0])];
        let header = self.function.header;
        let mut starts = Vec::new();
        let fixed_size = header.lds_bytes.filter(|_| pending.access.space == Space::Lds && reach >= 0);
        let size = u64::from(pending.access.size);
        let may_overhang = (pending.access.space, pending.access.action) == (Space::Lds, Action::Load)
            && !header.exact_bounds
            && (rows.stride as u64).is_multiple_of(size);
        for (row, &start) in pending.args.rows[1..].iter().enumerate() {
            let mut address = self.get(start);
            let is_between = rows.has_pitch && (1..pending.args.rows.len() - 2).contains(&row);
            let end = self.function[start].upper_bound().saturating_add(span);
            if !is_between && fixed_size.is_none_or(|size| end > size.into()) {
                let mut bounds = bounds.clone();
                // No element may lie half inside.
                if may_overhang && self.function[start].is_multiple_of(size) && span <= LDS_MARGIN as u64 {
                    let low = self.out.cast("trunc", &address, I32);
                    address = self.out.cast("sext", &low, I64);
                    bounds.lowest = Operand::new(I64, -(LDS_MARGIN as i64));
                    bounds.count = self.out.with_constant("add", &bounds.count, 2 * LDS_MARGIN as u64 - span);
                }
                let lowest = self.out.with_constant("add", &address, reach.min(0));
                let distance = self.out.binary("sub", &lowest, &bounds.lowest);
                conditions.push(self.out.binary("icmp ult", &distance, &bounds.count));
            }
            starts.push(address);
        }
        if pending.access.space == Space::Private {
            let misalignment = self.out.with_constant("and", &starts[0], 3);
            conditions.push(self.out.with_constant("icmp eq", &misalignment, 0));
        }
        let holds = self.all(&conditions);
        self.out.continue_if(&holds, &pending.slow, true);

        if pending.access.space == Space::Private {
            return vec![self.private_row(&starts[0])];
        }
        starts.iter().map(|start| self.pointer(pending, start)).collect()
    }

    /// Where the words of all lanes at an aligned private address lie.
    pub(super) fn private_row(&mut self, address: &Operand) -> Operand {
        let private = self.invariant(POINTER, &wave_context(), offset_of!(WaveContext, private));
        self.out.index(&private, Ty::integer(8).times(self.function.header.lanes), address)
    }

    /// The rows are known to be within bounds, with their inactive lanes.
    pub(super) fn transfer_rows(&mut self, pending: &mut PendingAccess<'_>, transfer: RowTransfer, starts: &[Operand]) {
        match transfer.method {
            RowMethod::Load => self.load_rows(pending, transfer.rows, starts),
            RowMethod::StoreLastLane => self.store_last_lane(pending, &starts[0]),
            RowMethod::StoreVectors => self.store_rows(pending, transfer.rows, starts),
            RowMethod::StoreEachLane => self.store_apart(pending, transfer.rows, starts),
        }
    }

    fn load_rows(&mut self, pending: &mut PendingAccess<'_>, rows: Rows, starts: &[Operand]) {
        let is_same = |row: usize| pending.args.rows.get(1 + row).is_some_and(|start| *start == pending.args.rows[1]);
        let mut by_row: Vec<Vec<Operand>> = Vec::new();
        for (row, start) in starts.iter().enumerate() {
            // Rows that were only found at run time have no starts among the operands.
            let first = by_row.first().filter(|_| pending.access.rows == Some(rows) && is_same(row)).cloned();
            let varies = pending.result.lanes.is_some();
            by_row.push(first.unwrap_or_else(|| self.load_row((pending.access, &pending.wanted), varies, rows, start)));
        }
        let parts = |at: usize| by_row.iter().map(|row| row[at].clone()).collect::<Vec<_>>();
        let read: Vec<_> = (0..pending.wanted.len()).map(|at| self.out.concatenate(&parts(at))).collect();
        self.arrive(pending, &read);
    }

    /// The wanted elements of a row's lanes. Unless they vary, those of one lane.
    pub(super) fn load_row(
        &mut self,
        (access, wanted): (&Access, &[u8]),
        varies: bool,
        rows: Rows,
        start: &Operand,
    ) -> Vec<Operand> {
        let element = Ty::integer(8 * u32::from(access.size));
        let size = i64::from(access.size);
        let stride = i64::from(rows.stride);
        let lanes = u32::from(rows.lanes);
        let is_apart = stride.unsigned_abs() > Rows::DENSE_STRIDE && lanes >= FEWEST_LANES;
        if self.moves_quads(access, rows) || is_apart && access.bytes() == 16 && wanted.len() > 1 {
            let words = self.load_quads(start, lanes, stride);
            let element = |&at: &u8| match usize::from(at) {
                at if size == 8 => self.operation(Op::Pack, Type::I32, &words[2 * at..][..2]),
                at => words[at].clone(),
            };
            return wanted.iter().map(element).collect();
        }
        if is_apart && (size, wanted.len(), access.count) == (4, 2, 2) {
            let pairs = self.load_row((&Access { size: 8, count: 1, ..*access }, &[0]), varies, rows, start);
            let half = |&at: &u8| self.operation([Op::Low, Op::High][usize::from(at)], Type::I64, &pairs);
            return wanted.iter().map(half).collect();
        }
        let offset = |at: u8, lane: u32| i64::from(at) * size + i64::from(lane) * stride;
        let is_dense =
            stride != 0 && stride != size && stride % size == 0 && stride.unsigned_abs() <= Rows::DENSE_STRIDE;
        let lowest = offset(0, lanes - 1).min(0);
        let everything = is_dense.then(|| {
            let count = (offset(0, lanes - 1).abs() / size) as u32 + u32::from(access.count);
            self.out.load_at(element.times(count), start, lowest)
        });
        let ty = Ty { lanes: varies.then_some(lanes), ..element };
        let read = wanted.iter().map(|&at| match &everything {
            Some(everything) => {
                self.out.shuffle(everything, None, (0..lanes).map(|lane| ((offset(at, lane) - lowest) / size) as u32))
            }
            None if stride == size => self.out.load_at(ty, start, offset(at, 0)),
            None if stride == 0 => {
                let one = self.out.load_at(element, start, offset(at, 0));
                self.out.spread(&one, ty)
            }
            None => (0..lanes).fold(Operand::new(ty, "poison"), |row, lane| {
                let one = self.out.load_at(element, start, offset(at, lane));
                assign!(self.out, ty, "insertelement {row}, {one}, i32 {lane}")
            }),
        });
        read.collect()
    }

    fn store_last_lane(&mut self, pending: &mut PendingAccess<'_>, start: &Operand) {
        let any = self.out.with_constant("icmp ne", &pending.mask, 0);
        let none = self.out.fresh("none");
        self.out.continue_if(&any, &none, false);
        let above = self.out.count_zeros("ctlz", &pending.mask);
        let lane = self.out.with_constant("xor", &above, self.out.lanes - 1);
        let last: Vec<_> = pending.data.iter().map(|data| self.out.extract(data, &lane)).collect();
        indexed::store_lane(&mut self.out, pending, start, &last);
        self.arrive(pending, &[]);
        self.out.start(&none);
        self.arrive(pending, &[]);
    }

    fn store_apart(&mut self, pending: &mut PendingAccess<'_>, rows: Rows, starts: &[Operand]) {
        let rooms: Vec<_> =
            pending.data.iter().enumerate().map(|(at, data)| self.spill(data, Room::Operand(at))).collect();
        let is_full = self.out.with_constant("icmp eq", &pending.mask, -1);
        let partial = self.out.fresh("partial");
        self.out.continue_if(&is_full, &partial, false);
        for lane in 0..self.out.lanes {
            let row = lane / u32::from(rows.lanes);
            let column = i64::from(lane % u32::from(rows.lanes));
            let data: Vec<_> =
                rooms.iter().map(|room| self.out.spilled_lane(pending.result.one(), room, lane)).collect();
            let pointer = self.out.offset(&starts[row as usize], column * i64::from(rows.stride));
            indexed::store_lane(&mut self.out, pending, &pointer, &data);
        }
        self.arrive(pending, &[]);

        self.out.start(&partial);
        self.store_active_lanes(pending, rows, starts);
    }

    /// One at a time.
    fn store_active_lanes(&mut self, pending: &mut PendingAccess<'_>, rows: Rows, starts: &[Operand]) {
        let table = self.room(Room::Index);
        starts.iter().enumerate().for_each(|(row, start)| self.out.store_at(start, &table, 8 * row));
        self.each_lane(pending, |out, lane, data| {
            let [row, column] = ["udiv", "urem"].map(|part| out.with_constant(part, lane, rows.lanes));
            let start = out.load_element(POINTER, &table, &row);
            let offset = out.with_constant("mul", &column, rows.stride);
            let pointer = out.index(&start, Ty::integer(8), &offset);
            indexed::apply(out, pending, &pointer, data)
        });
        self.arrive(pending, &[]);
    }

    /// Each lane's elements follow those of the lane before it, perhaps after a gap.
    fn store_rows(&mut self, pending: &mut PendingAccess<'_>, rows: Rows, starts: &[Operand]) {
        // Where the stride is no multiple of an element, it is moved in parts.
        let unit = u32::from(pending.access.size).min(1 << rows.stride.trailing_zeros());
        let wave = self.out.lanes;
        let lanes = u32::from(rows.lanes);
        let parts = u32::from(pending.access.size) / unit;
        let count = u32::from(pending.access.count) * parts;
        let mut data: Vec<_> = pending
            .data
            .iter()
            .map(|data| {
                let data = self.out.per_lane(data);
                let data = self.out.convert("trunc", &data, pending.element().element);
                self.out.cast("bitcast", &data, Ty::integer(8 * unit).times(wave * parts))
            })
            .collect();
        data.resize(data.len().next_power_of_two(), data[0].clone());
        let all = self.out.concatenate(&data);
        let pitch = rows.stride as u32 / unit;
        let length = (lanes - 1) * pitch + count;
        let places =
            |row: usize| (0..length).map(move |at| (row as u32 * lanes + at / pitch, (at % pitch).min(count - 1)));
        let moves_quads = self.moves_quads(pending.access, rows) && count == 4;
        let of_row = |row| match &data[..] {
            [a, b, c, d] if moves_quads => self.join_quads([a, b, c, d], row as u32 * lanes..(row as u32 + 1) * lanes),
            _ => self.out.shuffle(
                &all,
                None,
                places(row).map(|(lane, at)| (at / parts * wave + lane) * parts + at % parts),
            ),
        };
        let by_row: Vec<_> = (0..starts.len()).map(of_row).collect();

        if pitch == count {
            let is_full = self.out.with_constant("icmp eq", &pending.mask, -1);
            let partial = self.out.fresh("partial");
            self.out.continue_if(&is_full, &partial, false);
            by_row.iter().zip(starts).for_each(|(row, start)| self.out.store(row, start));
            self.arrive(pending, &[]);
            self.out.start(&partial);
        }
        // Some CPUs carry out a masked store of AVX2 one element at a time, also where it stands in for a wider one.
        if !self.plan.simd.has_mask_registers() && pending.access.is_indivisible_group() {
            return self.store_active_lanes(pending, rows, starts);
        }
        if !self.simd.has_mask_registers() && pending.is_global() && lanes > FEWEST_LANES {
            by_row
                .iter()
                .zip(starts)
                .zip(0..)
                .for_each(|((row, start), at)| self.store_some(pending, row, start, at * lanes));
            return self.arrive(pending, &[]);
        }
        let active = self.lane_bits(&pending.mask);
        for (row, (data, start)) in by_row.iter().zip(starts).enumerate() {
            let active = self.out.shuffle(&active, None, places(row).map(|(lane, _)| lane));
            let is_element = Operand::vector(BOOL, (0..length).map(|at| at % pitch < count));
            let active = self.out.binary("and", &active, &is_element);
            if pending.is_global() {
                self.out.masked_store(data, start, &active);
            } else {
                // No other thread touches this memory, and a masked store is slow on many CPUs.
                let old = self.out.load(data.ty, start);
                let merged = self.out.select(&active, data, &old);
                self.out.store(&merged, start);
            }
        }
        self.arrive(pending, &[]);
    }

    /// A masked store of AVX2 is slow, and only a few lanes at an edge need it. The row starts with `first_lane`.
    fn store_some(&mut self, pending: &PendingAccess<'_>, row: &Operand, start: &Operand, first_lane: u32) {
        let count = u32::from(pending.access.count);
        let room = self.stack_room(&mut 0);
        self.stack_bytes = self.stack_bytes.max(self.out.lanes as usize * pending.access.bytes() as usize);
        self.out.store(row, &room);
        let mask = self.out.cast("zext", &pending.mask, I64);
        let mask = self.out.with_constant("lshr", &mask, first_lane);
        let end = Operand::new(I64, row.ty.lanes.unwrap_or(1) / count);
        self.for_each_slice(FEWEST_LANES, &end, |emitter, first| {
            let [some, next] = ["some", "stored"].map(|hint| emitter.out.fresh(hint));
            let out = &mut emitter.out;
            let offset = out.with_constant("mul", first, pending.access.bytes());
            let [from, to] = [&room, start].map(|pointer| out.index(pointer, Ty::integer(8), &offset));
            let data = out.load(pending.element().times(FEWEST_LANES * count), &from);
            let lowered = out.binary("lshr", &mask, first);
            let bits = out.cast("trunc", &lowered, Ty::integer(FEWEST_LANES));
            let is_full = out.with_constant("icmp eq", &bits, -1);
            out.continue_if(&is_full, &some, false);
            out.store(&data, &to);
            out.jump(&next);
            out.start(&some);
            let any = out.with_constant("icmp ne", &bits, 0);
            out.continue_if(&any, &next, false);
            let active = emitter.lane_bits(&lowered);
            let active = emitter.out.shuffle(&active, None, (0..FEWEST_LANES * count).map(|at| at / count));
            emitter.out.masked_store(&data, &to, &active);
            emitter.out.jump(&next);
            emitter.out.start(&next);
        });
    }
}
