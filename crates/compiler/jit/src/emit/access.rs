//! Accesses. Each is written by its [`Strategy`], behind that one's bounds checks, and falls back on the runtime.
//!
//! A global access checks against its *site*: the allocation that the runtime last saw it go to. LDS and private
//! memory have fixed bounds.

use super::Emitter;
use super::values::{Room, parameter};
use crate::calls::{CallBuffer, Description, Purpose, Site};
use crate::x86;
use rukh_exec::Shared;
use rukh_ir::{Access, AccessArgs, Op, Space, Type, Value};
use rukh_llvm::writer::{BOOL, I32, I64, Operand, Ty, assign};
use rukh_plan::CopyLayout;
use rukh_plan::access::{Strategy, has_routine, is_global, usable_rows};
use std::mem::offset_of;

/// An access while it is written.
pub(super) struct PendingAccess<'a> {
    pub value: Value,
    pub access: &'a Access,
    pub args: AccessArgs<'a, Value>,
    pub mask: Operand,
    pub data: Vec<Operand>,
    /// The elements that have users.
    pub wanted: Vec<u8>,
    /// The type of each of those.
    pub result: Ty,
    pub pc: Operand,
    /// Its rows are known to hold.
    pub is_guarded: bool,
    /// The label of the call to the runtime.
    pub slow: String,
    /// How many bytes the checks against the site cover.
    span: u64,
    pub site: u32,
    join: String,
    /// Each way's last block, and what it read.
    arrivals: Vec<(String, Vec<Operand>)>,
}

impl PendingAccess<'_> {
    /// What an element is in memory.
    pub fn element(&self) -> Ty {
        Ty::integer(8 * u32::from(self.access.size))
    }

    pub fn is_global(&self) -> bool {
        is_global(self.access)
    }
}

/// An access of the checked span may start at `count` addresses from `lowest` on.
#[derive(Clone)]
pub(super) struct Bounds {
    pub lowest: Operand,
    pub count: Operand,
}

/// The addresses of an access that has left its quick ways, as [`Access::address`] makes them.
pub(super) struct Addresses {
    pub access: Access,
    pub base: Operand,
    pub index: Operand,
}

impl<'f> Emitter<'f> {
    pub(super) fn access(&mut self, value: Value, access: &Access) {
        let plan = self.plan;
        if has_routine(self.function, value, plan.form) {
            return self.access_by_routine(value, access);
        }
        self.site_of.insert(value, self.sites);
        let mut pending = self.begin_access(value, access);
        if let Strategy::Deferred(rows, layout) = plan.accesses[&value] {
            self.tell_before(&pending);
            return self.defer_load(&mut pending, rows, layout);
        }
        let elements = self.access_by(&plan.accesses[&value], &mut pending);
        let users = plan.storage.elements.get(&value).into_iter().flatten();
        users.zip(elements).for_each(|(&(_, user), operand)| self.define(user, operand));
    }

    pub(super) fn begin_access<'a>(&mut self, value: Value, access: &'a Access) -> PendingAccess<'a>
    where
        'f: 'a,
    {
        let function = self.function;
        let args = access.split(&function[value].args);
        let users = self.storage.elements.get(&value).map_or(&[][..], Vec::as_slice);
        let lanes = function[value].varying.then_some(self.out.lanes);
        PendingAccess {
            value,
            access,
            mask: self.get(args.mask),
            data: args.data.iter().map(|&data| self.get(data)).collect(),
            args,
            wanted: users.iter().map(|user| user.0).collect(),
            result: Ty { lanes, ..super::llvm_type(access.element_type()) },
            pc: Operand::new(I32, access.pc as i32),
            is_guarded: false,
            slow: self.out.fresh("slow"),
            span: 0,
            site: self.sites,
            join: self.out.fresh("join"),
            arrivals: Vec::new(),
        }
    }

    /// Gives the wanted elements.
    pub(super) fn access_by(&mut self, strategy: &Strategy, pending: &mut PendingAccess<'_>) -> Vec<Operand> {
        self.tell_before(pending);
        self.in_side_branch(|emitter| match strategy {
            Strategy::Runtime | Strategy::Deferred(..) => emitter.out.jump(&pending.slow),
            Strategy::Rows(transfer) => emitter.by_rows(pending, *transfer),
            Strategy::Pattern(pattern) => emitter.by_pattern(pending, pattern),
            Strategy::Indexed(indexed) => emitter.by_index(pending, indexed),
        });
        self.out.start(&pending.slow);
        if pending.access.space == Space::Flat {
            self.in_side_branch(|emitter| emitter.try_local_variable(pending));
        }
        self.in_side_branch(|emitter| emitter.by_runtime(pending));

        self.out.start(&pending.join);
        let merge = |at: usize| {
            let ways = pending.arrivals.iter().map(|(from, read)| format!("[{}, %{from}]", read[at].name));
            assign!(self.out, pending.result, "phi {} {}", pending.result, ways.collect::<Vec<_>>().join(", "))
        };
        let elements = (0..pending.wanted.len()).map(merge).collect();
        self.tell_after(pending);
        elements
    }

    /// Ends a way, which read these elements.
    pub(super) fn arrive(&mut self, pending: &mut PendingAccess<'_>, read: &[Operand]) {
        let widen = |element| {
            let wide = self.out.convert("zext", element, pending.result.element);
            self.out.spread(&wide, pending.result)
        };
        let read = read.iter().map(widen).collect();
        pending.arrivals.push((self.out.current.clone(), read));
        self.out.jump(&pending.join);
    }

    /// The elements that a load wants, from each lane's words. One of a byte or two starts at the bit `shift`, modulo
    /// 32.
    pub(super) fn elements_of_words(
        &mut self,
        pending: &PendingAccess<'_>,
        shift: &Operand,
        mut word: impl FnMut(&mut Self, u32) -> Operand,
    ) -> Vec<Operand> {
        let element = |at: &u8| {
            let at = u32::from(*at);
            let all = match pending.access.size {
                8 => {
                    let halves = [2 * at, 2 * at + 1].map(|number| word(self, number));
                    self.operation(Op::Pack, Type::I32, &halves)
                }
                4 => word(self, at),
                size => {
                    let operands = [word(self, 0), shift.clone()];
                    let lowered = self.operation(Op::ShrU, Type::I32, &operands);
                    self.out.with_constant("and", &lowered, (1 << (8 * size)) - 1)
                }
            };
            // An address that is the same for the whole wave has a result of one element.
            let first = self.first_lane(pending);
            if pending.result.lanes.is_some() { all } else { self.out.extract(&all, &first) }
        };
        pending.wanted.iter().map(element).collect()
    }

    pub(super) fn site(&mut self, site: u32) -> Bounds {
        let load = |field| self.out.load_at(I64, &parameter("sites"), site as usize * size_of::<Site>() + field);
        let [lowest, count] = [offset_of!(Site, lowest), offset_of!(Site, count)].map(load);
        Bounds { lowest, count }
    }

    /// Only one span can be asked for in one access.
    pub(super) fn bounds(&mut self, pending: &mut PendingAccess<'_>, span: u64) -> Bounds {
        if pending.is_global() {
            self.sites = pending.site + 1;
            pending.span = span;
            return self.site(pending.site);
        }
        let header = self.function.header;
        let size = match if pending.access.space == Space::Lds { header.lds_bytes } else { Some(header.private_bytes) }
        {
            Some(bytes) => Operand::new(I32, bytes),
            None => self.invariant(I32, &parameter("shared"), offset_of!(Shared, inputs.lds_bytes)),
        };
        let size = self.out.cast("zext", &size, I64);
        Bounds {
            lowest: Operand::new(I64, 0),
            count: self.out.math("usub.sat", &[&size, &Operand::new(I64, span - 1)]),
        }
    }

    /// The host's pointer for a global or LDS address.
    pub(super) fn pointer(&mut self, pending: &PendingAccess<'_>, address: &Operand) -> Operand {
        if pending.is_global() {
            self.out.convert("inttoptr", address, "ptr")
        } else {
            self.out.index(&parameter("lds"), Ty::integer(8), address)
        }
    }

    /// The first active lane, or lane 0 if there is none.
    pub(super) fn first_lane(&mut self, pending: &PendingAccess<'_>) -> Operand {
        let first = self.out.count_zeros("cttz", &pending.mask);
        self.wrap_lane(&first)
    }

    /// Rows need no index, so it is made only where they fail.
    pub(super) fn addresses_of_slow_way(&mut self, pending: &PendingAccess<'_>) -> Addresses {
        let access = *pending.access;
        let rows = usable_rows(&access);
        let Some(rows) = rows.filter(|_| pending.is_guarded) else {
            let index = pending.args.index;
            let index = if rows.is_some() { self.get_afresh(index) } else { self.get(index) };
            return Addresses { access, base: self.get(pending.args.base), index };
        };
        let columns = Operand::vector(I64, (0..rows.lanes).map(|lane| i64::from(lane) * i64::from(rows.stride)));
        let of_row = |&start: &Value| {
            let start = self.get(start);
            self.out.binary("add", &start, &columns)
        };
        let by_row: Vec<_> = pending.args.rows[1..].iter().map(of_row).collect();
        let all = self.out.concatenate(&by_row);
        // The other spaces have addresses of 32 bits, which wrap.
        let index = if pending.is_global() { all } else { self.out.convert("trunc", &all, "i32") };
        Addresses { access: Access { scale: 1, signed: false, ..access }, base: Operand::new(I64, 0), index }
    }

    /// With `copy`, what a load reads goes there too.
    pub(super) fn call_runtime(&mut self, pending: &PendingAccess<'_>, copy: Option<(&Operand, CopyLayout)>) {
        self.call_for(Purpose::Make, pending, copy);
    }

    pub(super) fn call_for(
        &mut self,
        purpose: Purpose,
        pending: &PendingAccess<'_>,
        copy: Option<(&Operand, CopyLayout)>,
    ) {
        let buffer = parameter("buffer");
        let done = self.out.fresh("done");
        // An access of no lanes may have any address: that of a buffer which is private memory after all, for one.
        let has_lanes = self.out.with_constant("icmp ne", &pending.mask, 0);
        self.out.continue_if(&has_lanes, &done, false);
        let words = match purpose {
            Purpose::TellAfter => Description::words(pending.access, None, 0, CopyLayout::default(), purpose),
            _ => self.fill_buffer(purpose, pending, copy),
        };
        let name = format!("@\"description {words:?}\"");
        self.out.globals.insert(format!("{name} = private constant {}", Operand::vector(I32, words.iter())));
        let site = self.out.offset(&parameter("sites"), pending.site as usize * size_of::<Site>());
        let arguments = format!("ptr %shared, i32 %wave, ptr %buffer, ptr {name}, {site}");
        x86::call_access(&mut self.out, self.simd, &arguments);
        let faulted = self.out.load_at(Ty::integer(8), &buffer, offset_of!(CallBuffer, faulted));
        let is_sound = self.out.with_constant("icmp eq", &faulted, 0);
        self.out.continue_if(&is_sound, "fault", true);
        self.out.jump(&done);
        self.out.start(&done);
    }

    /// Gives the description that goes with it.
    fn fill_buffer(
        &mut self,
        purpose: Purpose,
        pending: &PendingAccess<'_>,
        copy: Option<(&Operand, CopyLayout)>,
    ) -> [u32; 13] {
        let buffer = parameter("buffer");
        let Addresses { ref access, mut base, index } = self.addresses_of_slow_way(pending);
        let index_type = index.ty.lanes.map(|_| if index.ty.one() == I64 { Type::I64 } else { Type::I32 });
        if index_type.is_some() {
            self.spill(&index, Room::Index);
        } else {
            base = self.address(access, &base, &index);
        }
        pending.data.iter().enumerate().for_each(|(number, data)| _ = self.spill(data, Room::Operand(number)));
        let mask = self.out.cast("zext", &pending.mask, I64);
        self.out.store_at(&mask, &buffer, offset_of!(CallBuffer, mask));
        self.out.store_at(&base, &buffer, offset_of!(CallBuffer, base));
        copy.inspect(|(copy, _)| self.out.store_at(copy, &buffer, offset_of!(CallBuffer, copy)));

        let layout = copy.map(|(_, layout)| layout).unwrap_or_default();
        self.out.store_at(&pending.pc, &buffer, offset_of!(CallBuffer, pc));
        Description::words(access, index_type, pending.span as u32, layout, purpose)
    }

    fn by_runtime(&mut self, pending: &mut PendingAccess<'_>) {
        self.call_runtime(pending, None);
        let lane = if pending.result.lanes.is_some() { Operand::new(I32, 0) } else { self.first_lane(pending) };
        let read: Vec<_> = pending
            .wanted
            .iter()
            .map(|&element| {
                let room = self.room(Room::Result(element.into()));
                let pointer = self.out.index(&room, pending.result.one(), &lane);
                let wide = self.out.load(pending.result, &pointer);
                // Inactive lanes find what an earlier call left. Checks that were proved away rely on their width too.
                self.out.convert("trunc", &wide, pending.element().element)
            })
            .collect();
        self.arrive(pending, &read);
    }

    pub(super) fn address(&mut self, access: &Access, base: &Operand, index: &Operand) -> Operand {
        let index = self.out.convert(if access.signed { "sext" } else { "zext" }, index, "i64");
        let offset = self.out.with_constant("mul", &index, access.scale);
        self.out.binary("add", base, &offset)
    }

    pub(super) fn all(&mut self, conditions: &[Operand]) -> Operand {
        conditions.iter().fold(Operand::new(BOOL, "true"), |all, condition| self.out.binary("and", &all, condition))
    }

    /// Whether a condition holds in no lane of the access's mask.
    pub(super) fn in_no_lane(&mut self, pending: &PendingAccess<'_>, condition: &Operand) -> Operand {
        let lanes = self.ballot(condition, &pending.mask);
        self.out.with_constant("icmp eq", &lanes, 0)
    }
}
