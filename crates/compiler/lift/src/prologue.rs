//! The registers that a wave starts with.

use crate::Lifter;
use rukh_ir::{Builder, Input, Op, Reg, Term, Type};
use rukh_isa::{Generation, Operand};
use rukh_object::UserRegisters;

/// Where things lie in the data that `Input::LaunchData` points to.
pub mod launch_data {
    use crate::Shape;
    use rukh_ir::LaunchWord::{self, Groups, Is, Threads};

    /// An HSA dispatch packet.
    pub const PACKET: u32 = 0;
    /// For a cooperative launch, the device library's `mg_info`, and after it the counter that this points to.
    pub const GRID_INFO: u32 = 64;
    /// Four words for each resource of the global wave sync unit, at first 0.
    pub const WAVE_SYNC: u32 = 128;
    /// An `amd_queue_t`.
    pub const QUEUE: u32 = 256;
    pub const ARGUMENTS: u32 = 512;

    /// Compilers widen loads of the last arguments, so some room follows them.
    pub const fn size(argument_bytes: u32) -> u32 {
        ARGUMENTS + argument_bytes.next_multiple_of(64) + 64
    }

    /// The packet's sizes of a workgroup and of the grid, and the hidden arguments' counts, sizes and remainders.
    pub(crate) fn known_words(shape: &Shape) -> [Option<(u32, LaunchWord)>; 11] {
        let mut words = [None; 11];
        let Some([x, y, z]) = shape.block else { return words };
        let in_packet = [Is(x | y << 16), Is(z), Threads(0, x), Threads(1, y), Threads(2, z)];
        let hidden = [Groups(0), Groups(1), Groups(2), Is(x | y << 16), Is(z), Is(0)];
        let hidden = shape.hidden_grid.into_iter().flat_map(|first| (ARGUMENTS + first..).step_by(4).zip(hidden));
        let all = (PACKET + 4..).step_by(4).zip(in_packet).chain(hidden);
        words.iter_mut().zip(all).for_each(|(place, word)| *place = Some(word));
        words
    }
}

/// A buffer descriptor at address 0 that is swizzled and adds the lane's number: what `memory` takes for private.
const PRIVATE_BUFFER: [u32; 4] = [0, 1 << 31, u32::MAX, 1 << 23];

pub(crate) fn emit(b: &Builder, lifter: &Lifter) {
    let descriptor = &lifter.kernel.descriptor;
    let size = [0, 1, 2].map(|axis| match lifter.shape.block {
        Some(block) => b.word(block[usize::from(axis)]),
        None => b.input(Input::GroupSize(axis)),
    });
    let lanes = u64::from(b.header().lanes);
    let threads = size[0] * size[1] * size[2];
    let wave = if b.header().max_waves == 1 { b.word(0) } else { b.input(Input::WaveIndex) };

    let launch = |offset: u32| b.input(Input::LaunchData) + u64::from(offset);
    let mut scalars = Vec::new();
    for user in &descriptor.user_registers {
        let halves = |offset| [launch(offset).low(), launch(offset).high()];
        match user {
            UserRegisters::PrivateSegmentBuffer => scalars.extend(PRIVATE_BUFFER.map(|word| b.word(word))),
            UserRegisters::DispatchPointer => scalars.extend(halves(launch_data::PACKET)),
            UserRegisters::QueuePointer => scalars.extend(halves(launch_data::QUEUE)),
            UserRegisters::ArgumentPointer => scalars.extend(halves(launch_data::ARGUMENTS)),
            UserRegisters::DispatchId | UserRegisters::FlatScratch => scalars.extend([b.word(0); 2]),
            UserRegisters::PrivateSegmentSize => scalars.push(b.word(lifter.shape.private_bytes)),
        }
    }
    let (count, first) = descriptor.preloaded_arguments;
    let preloaded = (first..first + count).take_while(|word| 4 * word < lifter.kernel.argument_bytes);
    scalars.extend(
        preloaded.map(|word| b.pure(rukh_ir::Kind::Argument(launch_data::ARGUMENTS + 4 * word), Type::I32, &[])),
    );
    scalars.resize(descriptor.user_register_count as usize, b.word(0));
    let info = wave.equals(0).to_word() << 31 | (threads + (lanes - 1)).binary(Op::DivU, lanes);
    let [x, y, z] = [0, 1, 2].map(|axis| b.input(Input::GroupId(axis)));
    let system = [x, y, z, info, b.word(0)].into_iter().zip(descriptor.system_registers);
    scalars.extend(system.filter(|&(_, wanted)| wanted).map(|(value, _)| value));
    scalars.into_iter().zip(0..).for_each(|(value, number)| b.write(Reg::Scalar(number), value));

    let ids = thread_ids(wave * lanes, size);
    let ids = &ids[..descriptor.thread_ids as usize];
    let set = lifter.kernel.machine.set;
    if set.generation() >= Generation::Gfx12 {
        const HAS_Y_AND_Z: u64 = 1 << 30;
        for (number, value) in [(7, y | z << 16), (8, wave << 25 | HAS_Y_AND_Z), (9, x)] {
            b.write(Reg::Scalar(Operand::TTMP0 + number), value);
        }
    }
    if set.has_unified_registers() || set.generation() >= Generation::Gfx11 {
        b.write(
            Reg::Vector(0),
            ids.iter().zip(0..).fold(b.word(0), |all, (&id, axis)| all + ((id & 1023) << (10 * axis))),
        );
    } else {
        ids.iter().zip(0..).for_each(|(&id, number)| b.write(Reg::Vector(number), id));
    }
    b.write(Reg::Exec, (wave * lanes + b.lane_id()).lt_u(threads).ballot(b.all_lanes()));
    b.write(Reg::Mode, b.word(descriptor.mode));
}

/// The ids of the threads from number `first` on.
fn thread_ids<'b>(first: Term<'b>, [x, y, z]: [Term<'b>; 3]) -> [Term<'b>; 3] {
    let b = first.builder();
    let zero = first.like(0);
    if y.constant() == Some(1) && z.constant() == Some(1) {
        return [first + b.lane_id(), zero, zero];
    }
    // Where a wave lies within one row, only x differs by lane.
    let is_within_row = x.constant().is_some_and(|x| x % u64::from(b.header().lanes) == 0);
    let (thread, rest) = if is_within_row { (first, b.lane_id()) } else { (first + b.lane_id(), zero) };
    let column = thread.binary(Op::RemU, x) + rest;
    let row = thread.binary(Op::DivU, x);
    if z.constant() == Some(1) {
        [column, row, zero]
    } else {
        [column, row.binary(Op::RemU, y), row.binary(Op::DivU, y)]
    }
}
