//! Where a kernel's `__shared__` variables lie.
//!
//! LLVM packs them into one struct after it has described them, so DWARF has their types and not their addresses. This
//! does as LLVM does: it raises each one's alignment by its size, and sorts by alignment, then by size, and then by
//! name, or before LLVM 16 by declaration. The result counts only if it has no gaps, which LLVM would fill in another
//! way, and if it has the size that the kernel asks for, which shows that no variable is missing.

use super::{DebugInfo, Location};
use std::cmp::Reverse;
use std::ops::Range;

const MOST_RAISED_ALIGNMENT: u64 = 16;

impl DebugInfo {
    /// For the kernel that starts at `entry`: the bytes and the name of each variable, in rising order.
    pub fn shared_layout(&self, entry: u64, lds_bytes: u32) -> Option<Vec<(Range<u64>, String)>> {
        let kernel = self.functions.iter().find(|function| function.holds(entry))?;
        // A function's static variables come before its parameters.
        let statics = kernel.variables.iter().take_while(|variable| !variable.is_parameter);
        let mut variables: Vec<_> =
            statics.filter(|it| matches!(it.location, Location::Shared | Location::Missing)).collect();
        if kernel.compiler >= 16 {
            variables.sort_by_key(|variable| format!("{}{}", variable.name.len(), variable.name));
        }
        let mut fields = Vec::new();
        for variable in variables {
            let size = self.size_of(&variable.ty);
            let own = variable.alignment.unwrap_or_else(|| self.alignment_of(&variable.ty, 0));
            fields.push((own.max(size.min(MOST_RAISED_ALIGNMENT).next_power_of_two()), size, &variable.name));
        }
        fields.sort_by_key(|&(alignment, size, _)| Reverse((alignment, size)));
        let mut layout = Vec::new();
        let mut end = 0u64;
        for &(alignment, size, name) in &fields {
            (size > 0 && end.is_multiple_of(alignment)).then_some(())?;
            layout.push((end..end.checked_add(size)?, name.clone()));
            end += size;
        }
        let (alignment, ..) = *fields.first()?;
        [Some(end), end.checked_next_multiple_of(alignment)].contains(&Some(lds_bytes.into())).then_some(layout)
    }
}
