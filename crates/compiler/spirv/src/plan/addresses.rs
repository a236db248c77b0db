//! Takes addresses apart, and finds the accesses of global memory that can share one translation.
//!
//! Those of a block share it if they have the same lanes and differ by constants of less than a page. An unused page
//! lies between any two allocations, so if each of them is valid, they are all in one allocation.

use super::Layout;
use super::alignment::Alignment;
use crate::interface::{MOST_SPAN, MOST_WINDOWS, Reach, Root};
use rukh_ir::{Access, Action, Function, Input, Kind, Op, Schedule, Space, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// So many values are looked at on the way back from an address to its root.
const LONGEST_SEARCH: usize = 64;
/// A longer sum is not taken apart any further.
const MOST_TERMS: usize = 6;

/// An address without its constant.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Sum {
    /// The uniform ones come first.
    pub terms: SmallVec<[Value; 4]>,
    /// Its lowest two bits are dropped, as scalar loads do.
    pub is_rounded: bool,
}

pub(crate) struct Address {
    pub sum: Sum,
    pub constant: u64,
    /// The sum and the constant are both multiples of 4.
    pub is_aligned: bool,
    /// Unless it is of LDS or of private memory.
    pub group: Option<usize>,
}

/// Accesses that share a translation.
pub(crate) struct Group {
    pub sum: Sum,
    /// The least of their constants, and how many bytes they reach over from there.
    pub lowest: u64,
    pub bytes: u64,
    pub writes: bool,
    /// They are flat, and the kernel has LDS or private memory.
    pub may_be_local: bool,
    /// Each with its constant.
    pub members: Vec<(u64, Access)>,
    /// The number of its window, and the term that the host adds to that.
    pub window: Option<(usize, Option<Value>)>,
    pub is_in_loop: bool,
}

pub(crate) struct Addresses {
    of_accesses: FxHashMap<Value, Address>,
    pub groups: Vec<Group>,
    /// For each window.
    pub reaches: Vec<Reach>,
}

impl Group {
    /// Tells whether it had room.
    fn admit(&mut self, constant: u64, access: Access) -> bool {
        let start = i128::from(constant.wrapping_sub(self.lowest) as i64);
        let span = start.min(0)..(start + i128::from(access.bytes())).max(self.bytes.into());
        let has_room = span.end - span.start <= MOST_SPAN.into();
        if has_room {
            self.lowest = self.lowest.wrapping_add(span.start as u64);
            self.bytes = (span.end - span.start) as u64;
            self.members.push((constant, access));
        }
        has_room
    }
}

impl Addresses {
    pub fn new(function: &Function, schedule: &Schedule, layout: &Layout) -> Self {
        let header = function.header;
        let alignment = Alignment::new(function);
        let mut addresses = Self { of_accesses: FxHashMap::default(), groups: Vec::new(), reaches: Vec::new() };
        for (&block, rank) in layout.order.iter().zip(0..) {
            let mut open = FxHashMap::<_, usize>::default();
            for &value in schedule.body(block) {
                let Kind::Access(access) = function[value].kind else { continue };
                let (sum, constant) = take_apart(function, schedule, value, &access);
                let is_sum_aligned = sum.is_rounded || sum.terms.iter().all(|&term| alignment.is_aligned(term));
                let has_local_memory = header.lds_bytes != Some(0) || header.private_bytes > 0;
                let may_be_local = access.space == Space::Flat && has_local_memory;
                let group = matches!(access.space, Space::Global | Space::Flat).then(|| {
                    let writes = access.action != Action::Load;
                    // Each atomic has its own test of alignment.
                    let loner = matches!(access.action, Action::Atomic(_)).then_some(value);
                    let key = (sum.clone(), function[value].args[0], writes, may_be_local, loner);
                    if let Some(&known) = open.get(&key).filter(|&&it| addresses.groups[it].admit(constant, access)) {
                        return known;
                    }
                    addresses.groups.push(Group {
                        sum: sum.clone(),
                        lowest: constant,
                        bytes: access.bytes(),
                        writes,
                        may_be_local,
                        members: vec![(constant, access)],
                        window: None,
                        is_in_loop: layout.is_in_loop(rank),
                    });
                    open.insert(key, addresses.groups.len() - 1);
                    addresses.groups.len() - 1
                });
                let is_aligned = is_sum_aligned && constant.is_multiple_of(4);
                addresses.of_accesses.insert(value, Address { sum, constant, is_aligned, group });
            }
        }
        addresses.open_windows(function);
        addresses
    }

    pub fn of(&self, access: Value) -> &Address {
        &self.of_accesses[&access]
    }

    /// Loops come first, in case there are too few.
    fn open_windows(&mut self, function: &Function) {
        let mut groups: Vec<_> = self.groups.iter_mut().collect();
        groups.sort_by_key(|group| !group.is_in_loop);
        let mut numbers = FxHashMap::default();
        for group in groups {
            let Some((pointer, root)) = likely_root(function, &group.sum.terms) else { continue };
            let adds_root = !group.sum.is_rounded && group.sum.terms.iter().filter(|&&it| it == pointer).count() == 1;
            let reach = Reach { root, adds_root, offset: group.lowest, bytes: group.bytes, writes: group.writes };
            if !numbers.contains_key(&reach) && self.reaches.len() < MOST_WINDOWS {
                numbers.insert(reach, self.reaches.len());
                self.reaches.push(reach);
            }
            group.window = numbers.get(&reach).map(|&number| (number, adds_root.then_some(pointer)));
        }
    }
}

/// A sum of other blocks stays whole, but for its constant, since its terms would have to live longer.
fn take_apart(function: &Function, schedule: &Schedule, value: Value, access: &Access) -> (Sum, u64) {
    debug_assert!(access.scale == 1 && !access.signed, "the addresses have been shaped for a CPU");
    let args = access.split(&function[value].args);
    let ty = if matches!(access.space, Space::Global | Space::Flat) { Type::I64 } else { Type::I32 };
    let of_terms = |mut pending: Vec<Value>| {
        let mut sum = Sum::default();
        let mut constant = 0u64;
        while let Some(term) = pending.pop() {
            let is_near = schedule.block_of(term) == schedule.block_of(value);
            let has_room = sum.terms.len() + pending.len() < MOST_TERMS;
            let is_worth_it = |addends: &[Value; 2]| is_near && has_room || function.constant(addends[1]).is_some();
            let addends = function.args_of(term, Kind::Op(Op::Add)).filter(|_| function[term].ty == ty);
            match (function.constant(term), addends.filter(is_worth_it)) {
                (Some(bits), _) => constant = constant.wrapping_add(bits),
                (None, Some(addends)) => pending.extend(addends),
                (None, None) => sum.terms.push(term),
            }
        }
        sum.terms.sort_by_key(|&term| (function[term].varying, term));
        (sum, constant & ty.all_ones())
    };
    let (sum, constant) = of_terms(vec![args.base, args.index]);
    if let &[only] = &sum.terms[..]
        && let Some([unrounded, mask]) = function.args_of(only, Kind::Op(Op::And))
        && function.constant(mask) == Some(!3)
        && let (inner, more) = of_terms(vec![unrounded])
        && more.is_multiple_of(4)
    {
        return (Sum { is_rounded: true, ..inner }, constant.wrapping_add(more));
    }
    (sum, constant)
}

/// The pointer that an address most likely starts from. A wrong guess costs only time.
fn likely_root(function: &Function, terms: &[Value]) -> Option<(Value, Root)> {
    let mut queue = terms.to_vec();
    let mut search = |at: usize| {
        let value = *queue.get(at)?;
        let inst = &function[value];
        let operands = match inst.kind {
            Kind::Argument(offset) if inst.ty == Type::I64 => return Some((value, Root::Argument(offset))),
            Kind::Input(Input::LaunchData) => return Some((value, Root::LaunchData)),
            Kind::Input(Input::CodeBase) => return Some((value, Root::CodeBase)),
            Kind::Op(Op::Add | Op::AddWithCarry | Op::Pack | Op::Low | Op::High) | Kind::Phi { .. } => &inst.args[..],
            Kind::Op(Op::Sub | Op::And) | Kind::ReadLane => &inst.args[..1],
            Kind::Op(Op::Select) => &inst.args[1..],
            _ => return None,
        };
        let unseen: Vec<_> = operands.iter().filter(|arg| !queue.contains(arg)).copied().collect();
        queue.extend(unseen);
        None
    };
    (0..LONGEST_SEARCH).find_map(&mut search)
}
