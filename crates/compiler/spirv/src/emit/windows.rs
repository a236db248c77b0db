//! From the host's address to the card's.

use super::Emitter;
use crate::interface::{Launch, MOST_WINDOWS, Root, Window, pages};
use crate::writer::{Ty, Val};
use rukh_ir::{Access, Action, Input, Kind, Op, Type, Value};
use spirv::MemoryAccess;
use std::mem::offset_of;

/// So many values are looked at on the way back from an address.
const LONGEST_SEARCH: usize = 64;

impl<'w> Emitter<'w> {
    /// The window of the pointer that an address most likely starts from. A wrong guess costs only time.
    pub(super) fn window_for(&self, terms: [Value; 2]) -> Option<usize> {
        let mut queue = terms.to_vec();
        let mut search = |at: usize| {
            let inst = &self.function[*queue.get(at)?];
            match inst.kind {
                Kind::Argument(offset) if inst.ty == Type::I64 => return Some(Root::Argument(offset)),
                Kind::Input(Input::LaunchData) => return Some(Root::LaunchData),
                Kind::Input(Input::CodeBase) => return Some(Root::CodeBase),
                Kind::Phi { .. } | Kind::ReadLane => {}
                Kind::Op(Op::Add | Op::Sub | Op::AddWithCarry | Op::Select | Op::Pack | Op::Low) => {}
                _ => return None,
            }
            let unseen: Vec<_> = inst.args.iter().filter(|arg| !queue.contains(arg)).copied().collect();
            queue.extend(unseen);
            None
        };
        let root = (0..LONGEST_SEARCH).find_map(&mut search)?;
        let roots = &mut *self.roots.borrow_mut();
        if !roots.contains(&root) && roots.len() < MOST_WINDOWS {
            roots.push(root);
        }
        roots.iter().position(|&known| known == root)
    }

    /// Whether the window holds the access, and the card's address if so.
    fn through(&self, window: usize, access: &Access, address: Val<'w>) -> Vec<Val<'w>> {
        let field = |at| self.of_launch(offset_of!(Launch, windows) + window * size_of::<Window>() + at, Ty::U64);
        let is_load = access.action == Action::Load;
        let length = field(if is_load { offset_of!(Window, readable) } else { offset_of!(Window, writable) });
        // It has whole pages, or nothing.
        let starts = length.equals(0).select(length, length - (access.bytes() - 1));
        let is_inside = (address - field(offset_of!(Window, start))).is_below(starts);
        vec![is_inside, address + field(offset_of!(Window, distance))]
    }

    fn by_page(&self, access: &Access, address: Val<'w>) -> Vec<Val<'w>> {
        let entry_of = |table: Val<'w>, number: Val<'w>| {
            let place = table + ((number & ((1 << pages::TABLE_BITS) - 1)) << 3);
            self.writer.pointer_to(Ty::U64, place).load_with(&[MemoryAccess::ALIGNED.bits(), 8])
        };
        let page = address >> u64::from(pages::PAGE_BITS);
        let stretch = page >> u64::from(pages::TABLE_BITS);
        let entry = entry_of(entry_of(self.of_launch(offset_of!(Launch, directory), Ty::U64), stretch), page);
        let right = if access.action == Action::Load { pages::READABLE } else { pages::WRITABLE };
        let crosses = ((address + (access.bytes() - 1)) >> u64::from(pages::PAGE_BITS)).differs(page);
        let wanted = crosses.select(entry.like(right | pages::CONTINUED), right);
        vec![
            (entry & wanted).equals(wanted) & stretch.is_below(1 << pages::TABLE_BITS),
            address + (entry & !pages::FLAGS),
        ]
    }

    /// Whether the access may be made, and the card's address for it.
    pub(super) fn translate(&self, window: Option<usize>, access: &Access, address: Val<'w>) -> [Val<'w>; 2] {
        let anywhere = || {
            let [of_data, of_page] = [self.through(0, access, address), self.by_page(access, address)];
            vec![of_data[0] | of_page[0], of_data[0].select(of_data[1], of_page[1])]
        };
        let found = match window.map(|window| self.through(window, access, address)) {
            Some(likely) => self.writer.choose(likely[0], || likely.clone(), anywhere),
            None => anywhere(),
        };
        [found[0], found[1]]
    }
}
