//! The other code objects that a kernel has called into through pointers.
//!
//! A pc is a 32-bit offset from a code base, and a kernel's own object has the pcs below [`Callees::FIRST_PC`]. Each
//! other object gets a range of the pcs above. A pc therefore names one instruction for as long as the kernel exists,
//! wherever the objects are loaded, and whatever was derived from it stays valid.

use crate::code_object::CODE_LIMIT;
use crate::{Code, CodeObject};
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock, Weak};

const ALIGNMENT: u64 = 256;

struct Callee {
    /// With its first pc as its address.
    code: Code,
    /// Dead once the program has unloaded it.
    object: Weak<CodeObject>,
}

/// In the order of their pcs.
#[derive(Default)]
pub struct Callees(RwLock<Vec<Callee>>);

impl Callees {
    pub const FIRST_PC: u64 = CODE_LIMIT;
    /// No object has this pc.
    pub const NOWHERE: u64 = (1 << 32) - ALIGNMENT;

    /// The pcs of an object's code, which it gets at the first call. `None` if none are left.
    pub fn admit(&self, object: &Arc<CodeObject>) -> Option<Range<u64>> {
        let mut callees = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = callees.iter().find(|callee| callee.object.as_ptr() == Arc::as_ptr(object)) {
            return Some(known.code.addresses());
        }
        // Code that is loaded and unloaded over and over keeps its pcs, and so is compiled once.
        let was_same = |callee: &Callee| callee.object.strong_count() == 0 && callee.code.bytes == object.code.bytes;
        if let Some(reloaded) = callees.iter_mut().find(|callee| was_same(callee)) {
            reloaded.object = Arc::downgrade(object);
            return Some(reloaded.code.addresses());
        }
        let first_free = callees.last().map_or(Self::FIRST_PC, |last| last.code.addresses().end);
        let code = Code { address: first_free.next_multiple_of(ALIGNMENT), bytes: object.code.bytes.clone() };
        let pcs = code.addresses();
        if pcs.end > Self::NOWHERE {
            return None;
        }
        callees.push(Callee { code, object: Arc::downgrade(object) });
        Some(pcs)
    }

    /// The code that has `pc`, with pcs as its addresses.
    pub fn code_at(&self, pc: u64) -> Option<Code> {
        self.with_callee_at(pc, |callee| callee.code.clone())
    }

    /// The object that has `pc`, if it is still loaded, and the address of that instruction in its image.
    pub fn object_at(&self, pc: u64) -> Option<(Arc<CodeObject>, u64)> {
        self.with_callee_at(pc, |callee| {
            let object = callee.object.upgrade()?;
            let address = pc - callee.code.address + object.code.address;
            Some((object, address))
        })?
    }

    fn with_callee_at<T>(&self, pc: u64, read: impl FnOnce(&Callee) -> T) -> Option<T> {
        let callees = self.0.read().unwrap_or_else(PoisonError::into_inner);
        callees.iter().find(|callee| callee.code.addresses().contains(&pc)).map(read)
    }
}
