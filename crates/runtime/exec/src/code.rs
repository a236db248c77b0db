//! Which code object a wave is in, and how it gets to another.

use rukh_object::Callees;
use std::ops::Range;
use std::sync::Arc;

/// The code of one object, as a kernel sees it. An instruction lies at `base + pc`, which may wrap.
#[derive(Clone)]
pub struct CodeRange {
    pub base: u64,
    pub pcs: Range<u64>,
}

impl CodeRange {
    #[inline]
    fn pc_of(&self, address: u64) -> Option<u64> {
        Some(address.wrapping_sub(self.base)).filter(|pc| self.pcs.contains(pc))
    }
}

/// Finds the code objects that a kernel calls into.
pub trait Linker: Send + Sync {
    /// The loaded code at a device address.
    fn code_at(&self, address: u64) -> Option<CodeRange>;
}

/// The code that a workgroup has run. It lasts for no longer than a launch, so it never holds unloaded code for long.
pub struct CodeMap {
    own: CodeRange,
    others: Vec<CodeRange>,
    linker: Option<Arc<dyn Linker>>,
}

impl CodeMap {
    pub fn new(own: CodeRange, linker: Option<Arc<dyn Linker>>) -> Self {
        Self { own, others: Vec::new(), linker }
    }

    /// The code base of a wave at `pc`, or of one that has not begun.
    #[inline]
    pub fn base(&self, pc: Option<u64>) -> u64 {
        let other = self.others.iter().find(|other| pc.is_some_and(|pc| other.pcs.contains(&pc)));
        other.unwrap_or(&self.own).base
    }

    /// The pc of the instruction at a device address.
    #[inline]
    pub fn pc_of(&mut self, address: u64) -> u64 {
        self.own.pc_of(address).unwrap_or_else(|| self.pc_in_other_object(address).unwrap_or(Callees::NOWHERE))
    }

    fn pc_in_other_object(&mut self, address: u64) -> Option<u64> {
        if let Some(pc) = self.others.iter().find_map(|other| other.pc_of(address)) {
            return Some(pc);
        }
        let found = self.linker.as_ref()?.code_at(address)?;
        let pc = found.pc_of(address)?;
        // An object that was unloaded meanwhile may have passed its pcs on.
        self.others.retain(|other| other.pcs != found.pcs);
        self.others.push(found);
        Some(pc)
    }
}
