//! The copy that the runtime leaves of the rows of a deferred load, when their check has failed.

use rukh_ir::Access;

/// Where the elements of a load lie in a copy of its rows. With no lanes in a row, there is no copy.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct CopyLayout {
    pub lanes: u32,
    pub stride: i32,
    pub row_pitch: u32,
    pub element_pitch: u32,
}

impl CopyLayout {
    #[inline]
    pub fn offset(&self, lane: u32, element: u32) -> isize {
        let row = lane >> self.lanes.trailing_zeros();
        let column = lane & (self.lanes - 1);
        (row * self.row_pitch + element * self.element_pitch) as isize + column as isize * self.stride as isize
    }

    pub fn bytes(&self, access: &Access, wave: u32) -> usize {
        let last_row = self.offset(wave - self.lanes, u32::from(access.count) - 1) as usize;
        last_row + (self.stride.unsigned_abs() * self.lanes) as usize + usize::from(access.size)
    }
}
