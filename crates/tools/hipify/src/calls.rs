//! Calls whose arguments change too.
//!
//! HIP has the `_sync` functions of a warp only from 6.2 on, and there with masks of 64 bits. They become the plain
//! ones, which every release has. Code that never names `warpSize` takes a warp to be 32 lanes, so there they work on
//! each half of a wave of 64. A vote counts only the lanes of its mask. A shuffle needs none: it may not read a lane
//! outside it.

use crate::convert::Pass;
use crate::names;
use std::ops::Range;

/// They take a kernel, which CUDA's templates turn into a pointer, by its position among their arguments.
const TAKING_A_KERNEL: [(&str, usize); 5] = [
    ("cudaFuncSetAttribute", 0),
    ("cudaFuncSetCacheConfig", 0),
    ("cudaFuncSetSharedMemConfig", 0),
    ("cudaLaunchKernel", 0),
    ("cudaFuncGetAttributes", 1),
];
/// After a ballot, it leaves the bits of this thread's 32 lanes.
const OWN_HALF: &str = " >> (__lane_id() & 32))";
/// Masks that surely mean all lanes, as their tokens without spaces and in small letters.
const FULL_MASKS: [&str; 6] = ["0xffffffff", "0xffffffffu", "-1", "-1u", "~0", "~0u"];
/// In code that follows the wave's size, this gives `_votes` among the lanes of `_mask`, which is evaluated once.
///
/// A mask with more than 32 bits stands for itself. CUDA's own have 32, and a full one means the whole wave. Any other
/// is a tile of this thread's 32 lanes, unless a voter is not in it, which CUDA forbids: then it is a wave's mask that
/// was cut short by being stored.
const MASKED_VOTES: &str = "sizeof _mask > 4 && (unsigned long long)_mask >> 32 ? _votes & _mask \
    : (unsigned)_mask == ~0u || !__all((unsigned)_mask >> (__lane_id() & 31) & 1) ? _votes \
    : _votes >> (__lane_id() & 32) & (unsigned)_mask";

impl Pass<'_> {
    /// Whether the word was dealt with.
    pub(crate) fn call(&mut self, at: usize) -> bool {
        let name = self.text(at);
        if let Some(&(_, position)) = TAKING_A_KERNEL.iter().find(|row| row.0 == name) {
            self.cast_kernel(at, position);
            return names::hip_name(name).map(|hip| self.rename(at, &hip)).is_some();
        }
        let arguments = match name {
            "__shfl_sync" | "__shfl_up_sync" | "__shfl_down_sync" | "__shfl_xor_sync" => 3..=usize::MAX,
            "__ballot_sync" | "__any_sync" | "__all_sync" => 2..=usize::MAX,
            "__activemask" | "__syncwarp" => 1..=1,
            _ => return false,
        };
        let is_defined_here = self.text(at.wrapping_sub(1)) == "define";
        match self.separators(at + 1).filter(|ends| arguments.contains(&ends.len())) {
            _ if is_defined_here => {}
            Some(ends) => self.warp_call(at, &ends),
            None => {
                self.warn(at, format!("{name} is not called here with its arguments, and HIP has it only from 6.2 on"))
            }
        }
        true
    }

    /// Whether the word was a call of `umin` or its kin, and not of a member.
    pub(crate) fn extreme(&mut self, at: usize) -> bool {
        let before = [2, 1].map(|back| self.text(at.wrapping_sub(back)));
        let is_plain_call = self.text(at + 1) == "(" && !matches!(before, [_, "."] | ["-", ">"] | [":", ":"]);
        let new = names::typed_extreme(self.text(at)).filter(|_| is_plain_call);
        new.map(|new| self.rename(at, &new)).is_some()
    }

    fn cast_kernel(&mut self, at: usize, position: usize) {
        let Some(ends) = self.separators(at + 1).filter(|ends| ends.len() > 1) else { return };
        let first = if position == 0 { at + 2 } else { ends[0] + 1 };
        // A comma among a template's arguments ends nothing.
        let depth = |end: usize| {
            self.outermost(first..end)
                .map(|at| self.text(at))
                .fold(0, |depth, text| depth + i32::from(text == "<") - i32::from(text == ">"))
        };
        let end = ends[position..].iter().take(32).copied().find(|&end| depth(end) <= 0);
        if let Some(end) =
            end.filter(|&end| first < end && !["(", "const", "reinterpret_cast"].contains(&self.text(first)))
        {
            self.edit(first).before += "reinterpret_cast<const void *>(";
            self.edit(end).before += ")";
        }
    }

    /// `ends` are the commas and the bracket that end the arguments.
    fn warp_call(&mut self, at: usize, ends: &[usize]) {
        let name = self.text(at);
        let close = ends[ends.len() - 1];
        let is_native = self.knows_warp_size;
        if is_native && ["__ballot_sync", "__activemask"].contains(&name) {
            self.warn(at, format!("{name} becomes __ballot, whose result has 64 bits on cards with waves of 64"));
        }
        // What comes in place of the name and the mask, and of the closing bracket.
        let (opening, closing) = match name {
            "__syncwarp" => ("(__threadfence_block(), __builtin_amdgcn_wave_barrier(".to_owned(), "))".to_owned()),
            "__activemask" if is_native => ("__ballot(1".to_owned(), ")".to_owned()),
            "__activemask" => ("(unsigned)(__ballot(1".to_owned(), format!("){OWN_HALF}")),
            _ if name.starts_with("__shfl") || is_native && self.is_full_mask(at + 2..ends[0]) => {
                let width = if is_native || ends.len() != 3 { "" } else { ", 32" };
                (format!("{}(", name.trim_end_matches("_sync")), format!("{width})"))
            }
            _ => return self.vote(at, ends),
        };
        self.remove(at + 1..if ends.len() == 1 { close } else { ends[0] + 1 });
        self.replace(at, &opening);
        self.replace(close, &closing);
        self.count(name, opening.trim_end_matches(['(', '1']));
        self.use_hip();
    }

    fn is_full_mask(&self, tokens: Range<usize>) -> bool {
        let text: String = tokens.map(|at| self.text(at)).collect();
        FULL_MASKS.contains(&text.to_lowercase().as_str())
    }

    /// Among the lanes of the mask.
    fn vote(&mut self, at: usize, ends: &[usize]) {
        let name = self.text(at);
        // All agree if none dissents.
        let (comparison, test) = match name {
            "__ballot_sync" => ("", "!!"),
            "__any_sync" => ("0 != ", "!!"),
            _ => ("0 == ", "!"),
        };
        // What comes before the mask, between it and the predicate, and after that.
        let (opening, middle, closing) = match self.knows_warp_size {
            true => (
                "__extension__({ auto _mask = ",
                "); unsigned long long _votes = __ballot(",
                format!(")); {MASKED_VOTES}; }})"),
            ),
            false => ("((unsigned)", ") & (unsigned)(__ballot(", format!(")){OWN_HALF})")),
        };
        self.replace(at, &format!("({comparison}{opening}"));
        self.replace(ends[0], &format!("{middle}{test}("));
        self.replace(ends[ends.len() - 1], &format!("{closing})"));
        self.count(name, "__ballot");
        self.use_hip();
    }
}
