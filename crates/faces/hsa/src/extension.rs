//! The version of HSA that rukh has, and its extensions.

pub const VERSION: (u16, u16) = (1, 1);
pub const IMAGES: u16 = 1;
pub const PROFILER: u16 = 0x200;
pub const LOADER: u16 = 0x201;

/// A bit for each extension.
pub fn supported() -> [u8; 128] {
    let mut bits = [0; 128];
    for extension in [IMAGES, PROFILER, LOADER] {
        bits[usize::from(extension / 8)] |= 1 << (extension % 8);
    }
    bits
}
