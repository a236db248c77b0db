//! The hostcall buffer. A wave takes a packet from one stack, fills it, puts it on another, and spins until it is
//! answered. The worker that runs the wave answers, so no thread listens.

use super::printf;
use crate::process::SPACE;
use parking_lot::Mutex;
use rukh_device::{Assertion, Device};
use rukh_memory::{Allocation, MemoryKind};
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

/// One for each wave that the largest card holds. Only those in use take memory; with little room there are fewer.
const PACKET_COUNTS: [usize; 3] = [1 << 15, 1 << 13, 1 << 11];
/// The words of the buffer's own fields.
const HEADERS_POINTER: usize = 0;
const PAYLOADS_POINTER: usize = 1;
const DOORBELL: usize = 2;
const FREE_STACK: usize = 3;
const READY_STACK: usize = 4;
const INDEX_MASK: usize = 5;
/// The doorbell's signal, and the mailbox that it must name for a wave to interrupt the host.
const SIGNAL: usize = 8;
const MAILBOX: usize = 16;
/// What `malloc` keeps its records in. It starts as zeros.
const HEAP: usize = 512;
const HEADERS: usize = HEAP + (128 << 10) / 8;
/// The next packet, the lanes that ask, and the service with a flag in the high half while it is not answered.
const HEADER_WORDS: usize = 3;
const SLOT_WORDS: usize = 8;
const PAYLOAD_WORDS: usize = 64 * SLOT_WORDS;

const FUNCTION_CALL: u32 = 1;
const PRINTF: u32 = 2;
const DEVICE_MEMORY: u32 = 3;

/// Far above any real call of `printf`.
const LONGEST_MESSAGE_WORDS: usize = 1 << 21;
/// A workgroup that keeps asking may also be waiting for another, so it is let pause once in so many answers.
const ANSWERS_IN_A_ROW: u64 = 4096;

pub struct Calls {
    device: Arc<Device>,
    memory: Arc<Allocation>,
    packets: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    answers: u64,
    last_message: u64,
    /// The calls of `printf` that have begun, by their number.
    messages: FxHashMap<u64, Vec<u8>>,
    assertion: Option<Assertion>,
    /// What kernels have allocated.
    blocks: FxHashSet<u64>,
}

impl Calls {
    pub fn new(device: Arc<Device>) -> Option<Self> {
        let allocate = |packets: usize| {
            let bytes = 8 * (HEADERS + packets * (HEADER_WORDS + PAYLOAD_WORDS)) as u64;
            // Under a limit on address space it must leave room for the program.
            let is_modest = bytes < device.memory.total / 8 || Some(&packets) == PACKET_COUNTS.last();
            Some((is_modest.then(|| SPACE.allocate_for_runtime(bytes))?.ok()?, packets))
        };
        let (memory, packets) = PACKET_COUNTS.into_iter().find_map(allocate)?;
        let words = memory.words();
        let address = |word: usize| memory.record.start + 8 * word as u64;
        // A packet's name is its index with a count above it, and is never 0.
        let name = |index: usize| (index + packets) as u64;
        let fields = [
            (HEADERS_POINTER, address(HEADERS)),
            (PAYLOADS_POINTER, address(HEADERS + packets * HEADER_WORDS)),
            (DOORBELL, address(SIGNAL)),
            (FREE_STACK, name(0)),
            (INDEX_MASK, packets as u64 - 1),
            (SIGNAL + 2, address(MAILBOX)),
        ];
        let links = (1..packets).map(|next| (HEADERS + (next - 1) * HEADER_WORDS, name(next)));
        fields
            .into_iter()
            .chain(links)
            .for_each(|(word, value)| words[word].store(value, std::sync::atomic::Ordering::Relaxed));
        Some(Self { device, memory, packets, state: Mutex::default() })
    }

    pub fn address(&self) -> u64 {
        self.memory.record.start
    }

    pub fn heap(&self) -> u64 {
        self.address() + 8 * HEAP as u64
    }

    pub fn failed_assertion(&self) -> Option<Assertion> {
        self.state.lock().assertion.clone()
    }

    /// Kernels can write all of the buffer, so nothing in it is trusted.
    pub fn answer_all(&self) -> bool {
        let words = self.memory.words();
        if words[READY_STACK].load(SeqCst) == 0 {
            return false;
        }
        let state = &mut *self.state.lock();
        let header = |name: u64| &words[HEADERS + name as usize % self.packets * HEADER_WORDS..][..HEADER_WORDS];
        let stack =
            std::iter::successors(Some(words[READY_STACK].swap(0, SeqCst)), |&name| Some(header(name)[0].load(SeqCst)));
        let ready: Vec<u64> = stack.take_while(|&name| name != 0).take(self.packets).collect();
        let mut output = printf::Output::default();
        for &name in ready.iter().rev() {
            let lanes = header(name)[1].load(SeqCst);
            let service = header(name)[2].load(SeqCst) as u32;
            let payload = HEADERS + self.packets * HEADER_WORDS + name as usize % self.packets * PAYLOAD_WORDS;
            let slots = words[payload..][..PAYLOAD_WORDS].as_chunks().0.iter().enumerate();
            slots
                .filter(|(lane, _)| lanes >> lane & 1 != 0)
                .for_each(|(_, slot)| self.answer(state, service, slot, &mut output));
        }
        // What a wave printed is out before it can go on to a trap.
        drop(output);
        ready.iter().for_each(|&name| _ = header(name)[2].fetch_and(u32::MAX.into(), SeqCst));
        state.answers += 1;
        !state.answers.is_multiple_of(ANSWERS_IN_A_ROW)
    }

    fn answer(&self, state: &mut State, service: u32, slot: &[AtomicU64; SLOT_WORDS], output: &mut printf::Output) {
        let [first, rest @ ..] = slot.each_ref().map(|word| word.load(SeqCst));
        let result = match service {
            PRINTF => state.print(first, &rest, output),
            DEVICE_MEMORY if first == 0 => {
                let block =
                    SPACE.allocate(rest[0].max(1), MemoryKind::Device, self.device.index, 0, &self.device.memory);
                block.map(|block| block.record.start).inspect(|&start| _ = state.blocks.insert(start)).unwrap_or(0)
            }
            DEVICE_MEMORY => (state.blocks.remove(&first) && SPACE.free(first, |_| true)).into(),
            _ => {
                let what =
                    if service == FUNCTION_CALL { "to call a function of the host" } else { "for an unknown service" };
                rukh_report::note(&format!("a kernel asked {what}, which is not supported"));
                0
            }
        };
        slot[0].store(result, SeqCst);
    }
}

impl State {
    /// A message comes in pieces. Each has a descriptor: two flags, its length in words, and the message's number.
    fn print(&mut self, mut descriptor: u64, words: &[u64], output: &mut printf::Output) -> u64 {
        const BEGINS: u64 = 1;
        const ENDS: u64 = 2;
        const TO_ERRORS: u8 = 1;
        if descriptor & BEGINS != 0 {
            self.last_message += 1;
            self.messages.insert(self.last_message, Vec::new());
            descriptor = descriptor & 0xff & !BEGINS | self.last_message << 8;
        }
        let piece = words.iter().take(descriptor as usize >> 5 & 7).flat_map(|word| word.to_le_bytes());
        let open =
            self.messages.get_mut(&(descriptor >> 8)).filter(|message| message.len() < 8 * LONGEST_MESSAGE_WORDS);
        open.into_iter().for_each(|message| message.extend(piece.clone()));
        if descriptor & ENDS == 0 {
            return descriptor;
        }
        let message = self.messages.remove(&(descriptor >> 8)).unwrap_or_default();
        let Some((control, mut rest)) = message.split_first_chunk::<8>() else { return u64::MAX };
        let format = printf::take_string(&mut rest).unwrap_or_default();
        let text = printf::render(format, rest);
        let to_errors = control[0] & TO_ERRORS != 0;
        if to_errors && self.assertion.is_none() {
            self.assertion = parse_assertion(&String::from_utf8_lossy(&text));
        }
        output.print(to_errors, &text) as u64
    }
}

/// HIP's header prints ``FILE:LINE: FUNCTION: Device-side assertion `CONDITION' failed.``
fn parse_assertion(text: &str) -> Option<Assertion> {
    let (place, condition) = text.trim_end().strip_suffix("' failed.")?.split_once(": Device-side assertion `")?;
    let mut splits = place.match_indices(": ").filter_map(|(end, _)| place[..end].rsplit_once(':'));
    splits.find_map(|(file, line)| {
        Some(Assertion { file: file.to_owned(), line: line.parse().ok()?, condition: condition.to_owned() })
    })
}

impl Drop for Calls {
    fn drop(&mut self) {
        SPACE.free(self.address(), |_| true);
    }
}
