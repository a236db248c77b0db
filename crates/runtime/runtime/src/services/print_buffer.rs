//! `printf` in code built with `-mprintf-kind=buffered`. A kernel fills a buffer, which is printed when it has ended.

use super::printf;
use crate::process::SPACE;
use rukh_device::Kernel;
use rukh_memory::Allocation;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

/// What does not fit is lost, as on hardware. Only the part in use takes memory.
const BYTES: u64 = 16 << 20;

pub struct PrintBuffer {
    kernel: Arc<Kernel>,
    /// Its first word holds how many of the bytes after it are used, and how many there are.
    memory: Arc<Allocation>,
}

impl PrintBuffer {
    pub fn new(kernel: Arc<Kernel>) -> Option<Self> {
        let memory = SPACE.allocate_for_runtime(BYTES).ok()?;
        memory.words()[0].store((BYTES - 8) << 32, SeqCst);
        Some(Self { kernel, memory })
    }

    pub fn address(&self) -> u64 {
        self.memory.record.start
    }

    /// A record starts with a word of two flags and its length. Then comes its format, or the hash of that.
    pub fn print(&self) {
        const TO_ERRORS: u32 = 1;
        const IS_HASHED: u32 = 2;
        let words = self.memory.words();
        let used = words[0].load(SeqCst) as u32 as usize;
        let bytes: Vec<u8> = words[1..].iter().flat_map(|word| word.load(SeqCst).to_le_bytes()).take(used).collect();
        let mut records = &bytes[..];
        let mut output = printf::Output::default();
        while let Some(control) = records.first_chunk().map(|word| u32::from_le_bytes(*word))
            && let Some(mut record) = records.split_off(..(control >> 2) as usize).and_then(|record| record.get(4..))
        {
            let format = match control & IS_HASHED {
                0 => printf::take_string(&mut record),
                _ => printf::take_word(&mut record).and_then(|hash| self.format(hash)),
            };
            output.print(control & TO_ERRORS != 0, &printf::render(format.unwrap_or_default(), record));
        }
    }

    /// An entry of the metadata is `0:0:HASH,FORMAT`.
    fn format(&self, hash: u64) -> Option<&[u8]> {
        let mut entries =
            self.kernel.object().print_formats.iter().filter_map(|entry| entry.splitn(3, ':').nth(2)?.split_once(','));
        entries.find(|(own, _)| u64::from_str_radix(own, 16) == Ok(hash)).map(|(_, format)| format.as_bytes())
    }
}

impl Drop for PrintBuffer {
    fn drop(&mut self) {
        SPACE.free(self.address(), |_| true);
    }
}
