//! The kernel descriptor: what the hardware reads before it starts a wave.

/// What the first scalar registers hold, in this order, each only if it is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UserRegisters {
    PrivateSegmentBuffer,
    DispatchPointer,
    QueuePointer,
    ArgumentPointer,
    DispatchId,
    FlatScratch,
    PrivateSegmentSize,
}

#[derive(Clone, Debug, Default)]
pub struct Descriptor {
    pub entry: u64,
    pub lds_bytes: u32,
    pub private_bytes: u32,
    /// The kernel recurses or calls through pointers, so `private_bytes` leaves out its stack.
    pub has_dynamic_stack: bool,
    pub wave32: bool,
    /// The initial value of the hardware's mode register.
    pub mode: u32,
    /// In units that depend on the processor.
    pub vector_granules: u32,
    /// Where the accumulation registers start, on processors that keep them among the others.
    pub accumulator_offset: u32,
    pub user_registers: Vec<UserRegisters>,
    pub user_register_count: u32,
    /// How many words of the arguments follow the user registers, and from which word.
    pub preloaded_arguments: (u32, u32),
    /// Which of the registers after those exist: the three workgroup ids, the workgroup's info, the scratch offset.
    pub system_registers: [bool; 5],
    /// How many of the three thread ids are set.
    pub thread_ids: u32,
}

impl Descriptor {
    pub(crate) fn parse(bytes: &[u8; 64], address: u64) -> Self {
        use UserRegisters::*;
        let word = |at: usize| u32::from_le_bytes([0, 1, 2, 3].map(|byte| bytes[at + byte]));
        let bit = |word: u32, at: u32| word >> at & 1 != 0;
        let third = word(44);
        let first = word(48);
        let second = word(52);
        let properties = word(56);
        let users = [
            PrivateSegmentBuffer,
            DispatchPointer,
            QueuePointer,
            ArgumentPointer,
            DispatchId,
            FlatScratch,
            PrivateSegmentSize,
        ];
        let preloaded = properties >> 16 & 127;
        // Such a kernel starts with code for firmware that cannot preload.
        let skipped = if preloaded == 0 { 0 } else { 256 };
        Self {
            entry: address.wrapping_add(u64::from(word(16)) | u64::from(word(20)) << 32).wrapping_add(skipped),
            lds_bytes: word(0),
            private_bytes: word(4),
            has_dynamic_stack: bit(properties, 11),
            wave32: bit(properties, 10),
            mode: first >> 12 & 0xff | (first >> 21 & 1) << 8 | (first >> 23 & 1) << 9 | (first >> 26 & 1) << 23,
            vector_granules: (first & 63) + 1,
            accumulator_offset: ((third & 63) + 1) * 4,
            user_registers: users
                .into_iter()
                .zip(0..)
                .filter(|&(_, at)| bit(properties, at))
                .map(|(user, _)| user)
                .collect(),
            user_register_count: second >> 1 & 31,
            preloaded_arguments: (preloaded, properties >> 23),
            system_registers: [7, 8, 9, 10, 0].map(|at| bit(second, at)),
            thread_ids: ((second >> 11 & 3) + 1).min(3),
        }
    }
}
