//! Loads by rows that are checked where they stand, and read only when their elements are first wanted.
//!
//! If the check fails, the runtime leaves a copy of the rows on the stack. So the two ways meet with addresses, not
//! with vectors, and the reading is part of the arithmetic: it takes up no register before, and narrow elements stay
//! narrow.

use super::Emitter;
use super::access::PendingAccess;
use super::values::parameter;
use rukh_ir::{Access, Action, Kind, Rows, Value};
use rukh_llvm::writer::{I64, Operand, Ty, assign};
use rukh_plan::CopyLayout;
use rukh_plan::storage::stored_operands;

/// With more room than this taken for copies, all that waits is read.
const MOST_BYTES: usize = 16 << 10;

/// A load that has passed its check.
pub(super) struct Deferred {
    value: Value,
    access: Access,
    rows: Rows,
    /// The rows' starts, for all elements at once or for each wanted one.
    starts: Vec<Vec<Operand>>,
}

impl Emitter<'_> {
    pub(super) fn defer_load(&mut self, pending: &mut PendingAccess<'_>, rows: Rows, layout: CopyLayout) {
        if self.copies_taken > MOST_BYTES {
            self.read_deferred(|_| true);
        }
        let access = *pending.access;
        let join = self.out.fresh("checked");
        let in_memory = self.in_side_branch(|emitter| emitter.checked_rows(pending, rows));
        let pitch = rows.has_pitch.then(|| {
            let [first, second] = [0, 1].map(|row| self.out.cast("ptrtoint", &in_memory[row], I64));
            self.out.binary("sub", &second, &first)
        });
        let checked = self.out.current.clone();
        self.out.jump(&join);

        self.out.start(&pending.slow);
        let before = -(layout.stride * layout.lanes as i32).min(0) as usize;
        let copy = self.out.offset(&parameter("copies"), self.copies_taken + before);
        self.copies_taken += layout.bytes(&access, self.out.lanes);
        self.copy_bytes = self.copy_bytes.max(self.copies_taken);
        self.in_side_branch(|emitter| emitter.call_runtime(pending, Some((&copy, layout))));

        let is_apart = layout.element_pitch != u32::from(access.size);
        let firsts = if is_apart { &pending.wanted[..] } else { &[0] };
        let count = if layout.row_pitch == 0 { 1 } else { in_memory.len() };
        let mut ways = Vec::new();
        for &element in firsts {
            // The element's own offset is added when it is read.
            let offset = u32::from(element) * (layout.element_pitch - u32::from(access.size));
            let rows = (0..).zip(&in_memory).take(if rows.has_pitch { 1 } else { count });
            let pairs =
                rows.map(|(row, start)| [start.clone(), self.out.offset(&copy, offset + row * layout.row_pitch)]);
            ways.push(pairs.collect::<Vec<_>>());
        }
        let copied = self.out.current.clone();
        self.out.jump(&join);

        self.out.start(&join);
        let mut either = |[direct, copy]: &[Operand; 2]| {
            assign!(self.out, copy.ty, "phi {} [{}, %{checked}], [{}, %{copied}]", copy.ty, direct.name, copy.name)
        };
        let mut starts: Vec<Vec<_>> = ways.iter().map(|rows| rows.iter().map(&mut either).collect()).collect();
        if let Some(pitch) = pitch.map(|pitch| either(&[pitch, Operand::new(I64, layout.row_pitch)])) {
            for rows in &mut starts {
                (1..count).for_each(|row| rows.push(self.out.index(&rows[row - 1], Ty::integer(8), &pitch)));
            }
        }
        self.deferred.push(Deferred { value: pending.value, access, rows, starts });
    }

    /// Reads what a value needs, and what it could change.
    pub(super) fn read_deferred_before(&mut self, value: Value) {
        let function = self.function;
        let kind = self.function[value].kind;
        if self.deferred.is_empty() || matches!(kind, Kind::Extract(_)) {
            return;
        }
        let needs: Vec<_> = (stored_operands(function, value).into_iter().map(|operand| &function[operand]))
            .filter(|operand| matches!(operand.kind, Kind::Extract(_)))
            .map(|operand| operand.args[0])
            .collect();
        let is_walk = self.storage.walks.contains_key(&value);
        self.read_deferred(|deferred| {
            let may_pass = match kind {
                Kind::Access(other) if other.coherent || is_walk => false,
                Kind::Access(other) => match other.action {
                    Action::Load => true,
                    Action::Store => !other.space.may_overlap(deferred.access.space),
                    Action::Atomic(_) | Action::Image(_) => false,
                },
                _ => !kind.has_effect() || kind == Kind::Prefetch,
            };
            !may_pass || needs.contains(&deferred.value)
        });
    }

    pub(super) fn read_deferred(&mut self, is_due: impl Fn(&Deferred) -> bool) {
        let due: Vec<_> = self.deferred.extract_if(.., |deferred| is_due(deferred)).collect();
        due.iter().for_each(|deferred| self.read_rows(deferred));
        if self.deferred.is_empty() {
            self.copies_taken = 0;
        }
    }

    fn read_rows(&mut self, deferred: &Deferred) {
        let storage = self.storage;
        let varies = self.function[deferred.value].varying;
        let users = storage.elements.get(&deferred.value).map_or(&[][..], Vec::as_slice);
        let together = (users.len() / deferred.starts.len().max(1)).max(1);
        for (users, starts) in users.chunks(together).zip(&deferred.starts) {
            let wanted: Vec<_> = users.iter().map(|user| user.0).collect();
            let load = |start| self.load_row((&deferred.access, &wanted), varies, deferred.rows, start);
            let by_row: Vec<_> = starts.iter().map(load).collect();
            for (at, &(_, user)) in users.iter().enumerate() {
                let rows = by_row.iter().cycle().take((self.out.lanes / u32::from(deferred.rows.lanes)) as usize);
                let whole = self.out.concatenate(&rows.map(|row| row[at].clone()).collect::<Vec<_>>());
                let wide = self.out.convert("zext", &whole, self.ty(user).element);
                self.define(user, wide);
            }
        }
    }
}
