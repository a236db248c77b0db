//! Accesses by which all lanes name one local variable. Unoptimised code reaches every variable so, and other code
//! those that it passes to a function by pointer.

use super::Emitter;
use super::access::{Addresses, PendingAccess};
use rukh_ir::{Action, Space};
use rukh_llvm::writer::{I32, I64, Operand};

impl Emitter<'_> {
    /// Goes on in the next way if the access is of another kind.
    pub(super) fn try_local_variable(&mut self, pending: &mut PendingAccess<'_>) {
        let access = pending.access;
        let header = self.function.header;
        let words = access.bytes().div_ceil(4) as u32;
        let Some(last_start) = header.private_bytes.checked_sub(4 * words) else { return };
        let is_plain = matches!(access.action, Action::Load | Action::Store) && (access.size >= 4 || access.count == 1);
        if !is_plain {
            return;
        }
        let other = self.out.fresh("other");
        let Addresses { access: ref addressed, base, index } = self.addresses_of_slow_way(pending);
        let lane = self.first_lane(pending);
        let first = self.out.extract(&index, &lane);
        let address = self.address(addressed, &base, &first);
        let start = if access.space == Space::Flat { u64::from(Space::PRIVATE_APERTURE) << 32 } else { 0 };
        let offset = self.out.with_constant("sub", &address, start);
        let row = self.out.with_constant("and", &offset, -4);
        let misalignment = self.out.with_constant("and", &offset, access.size.min(4) - 1);
        let differs = self.out.binary("icmp ne", &index, &first);
        let conditions = [
            self.out.binary("icmp ule", &row, &Operand::new(I64, last_start)),
            self.out.with_constant("icmp eq", &misalignment, 0),
            self.in_no_lane(pending, &differs),
        ];
        let holds = self.all(&conditions);
        self.out.continue_if(&holds, &other, false);

        let start = self.private_row(&row);
        let rows: Vec<_> = (0..words).map(|word| self.out.offset(&start, 4 * word * header.lanes)).collect();
        let byte = self.out.with_constant("and", &offset, 3);
        let byte = self.out.cast("trunc", &byte, I32);
        let shift = self.out.with_constant("shl", &byte, 3);
        let read = if access.action == Action::Load {
            let ty = I32.times(header.lanes);
            self.elements_of_words(pending, &shift, |emitter, word| emitter.out.load(ty, &rows[word as usize]))
        } else {
            self.store_words(pending, &rows, &shift);
            Vec::new()
        };
        self.arrive(pending, &read);
        self.out.start(&other);
    }

    /// Goes to the slow way, which tries a local variable, if the first lane's flat address is one of private memory.
    pub(super) fn leave_if_private(&mut self, pending: &PendingAccess<'_>, index: &Operand) {
        let base = self.get(pending.args.base);
        let lane = self.first_lane(pending);
        let first = self.out.extract(index, &lane);
        let address = self.address(pending.access, &base, &first);
        let aperture = self.out.with_constant("lshr", &address, 32);
        let is_global = self.out.with_constant("icmp ne", &aperture, Space::PRIVATE_APERTURE);
        self.out.continue_if(&is_global, &pending.slow, false);
    }

    /// No other thread touches the rows, so what must stay is read and written back.
    fn store_words(&mut self, pending: &PendingAccess<'_>, rows: &[Operand], shift: &Operand) {
        let active = self.lane_bits(&pending.mask);
        let size = usize::from(pending.access.size);
        for (word, row) in rows.iter().enumerate() {
            let old = self.out.load(I32.times(self.out.lanes), row);
            let data =
                self.out.with_constant("lshr", &pending.data[word / size.div_ceil(4)], 32 * (word % size.div_ceil(4)));
            let mut new = self.out.convert("trunc", &data, "i32");
            if size < 4 {
                let field = self.out.binary("shl", &Operand::new(I32, (1 << (8 * size)) - 1), shift);
                let raised = self.out.binary("shl", &new, shift);
                let changes = self.out.binary("xor", &old, &raised);
                let changes = self.out.binary("and", &changes, &field);
                new = self.out.binary("xor", &old, &changes);
            }
            let merged = self.out.select(&active, &new, &old);
            self.out.store(&merged, row);
        }
    }
}
