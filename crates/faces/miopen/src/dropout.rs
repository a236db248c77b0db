//! Dropout. The states in device memory hold one generator, which is read when the work runs.

use crate::context::{Call, TensorArgument};
use crate::descriptors::Descriptors;
use crate::status::Face;
use crate::tensor::TENSORS;
use rukh_dnn::layers::{Dropout, Generator};
use rukh_ffi::{Out, enumeration, export};
use rukh_math::{Team, Type};
use rukh_operand::{Operand, Status, decode, ensure, put};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

enumeration! {
    /// `miopenRNGType_t`.
    GeneratorType: () { 0 => () }
}

/// For one element.
const CYCLES: f64 = 8.0;
/// Only 8 bytes are used, but PyTorch rounds the size down to whole states of rocRAND's generator.
const STATES_SIZE: usize = 960;

#[derive(Clone, Copy, Default)]
pub struct Descriptor {
    pub rate: f32,
    states: Address,
    states_size: usize,
    seed: u64,
    /// The reserve holds a mask already.
    uses_mask: bool,
    /// Each forward call draws another mask.
    evolves: bool,
}

pub static DROPOUTS: Descriptors<Descriptor> = Descriptors::new();

#[derive(Clone)]
pub struct States(Operand);

impl States {
    pub fn generator(&self, team: &Team, advances: bool) -> Generator {
        let generator = Generator::load(team.simd, &self.0.tensor());
        if !advances {
            return generator;
        }
        generator.successor().store(team.simd, &self.0.tensor());
        generator.successor()
    }
}

impl Descriptor {
    fn new(rate: f32, states: (Address, usize), seed: u64, flags: [u8; 2], ty: GeneratorType) -> Status<Self> {
        ensure!((0.0..=1.0).contains(&rate), Value, "dropout is {rate}, and must be from 0 to 1");
        decode!("rng_mode", ty)?;
        let [uses_mask, evolves] = flags.map(|flag| flag != 0);
        Ok(Self { rate, states: states.0, states_size: states.1, seed, uses_mask, evolves })
    }

    pub fn states(&self, call: &Call) -> Status<States> {
        ensure!(self.states_size >= 8, Size, "dropoutDesc's stateSizeInBytes is {}", self.states_size);
        call.queue.packed("dropoutDesc's states", self.states, Type::U32, &[2]).map(States)
    }
}

/// MIOpen too has no noise that is repeated along an axis.
fn check_noise(noise_desc: Handle, data_desc: Handle) -> Status {
    let noise = TENSORS.get("noise_shape", noise_desc)?;
    let data = TENSORS.get("the input's descriptor", data_desc)?;
    ensure!(noise.count() == data.count(), Unsupported, "noise_shape is {:?}, and not {:?}", noise.lens, data.lens);
    Ok(())
}

fn run(
    handle: Handle,
    descriptor: Handle,
    tensors: [TensorArgument; 2],
    (reserve, reserve_size): (Address, usize),
    is_forward: bool,
) -> Status {
    let call = Call::new(handle)?;
    let own = DROPOUTS.get("dropoutDesc", descriptor)?;
    let [from, to] = call.alike(tensors)?;
    let count = from.tensor().count();
    let mask = (!reserve.is_null() || own.uses_mask).then(|| {
        ensure!(reserve_size >= count, Size, "reserveSpaceSizeInBytes is {reserve_size}, and {count} are needed");
        call.queue.packed("reserveSpace", reserve, Type::U8, from.tensor().lens())
    });
    let mask = mask.transpose()?;
    let draws = mask.is_none() || is_forward && !own.uses_mask;
    let states = (draws && own.rate > 0.0).then(|| own.states(&call)).transpose()?;
    call.run(CYCLES * from.count(), move |team| {
        let dropout = Dropout { rate: own.rate };
        let generator =
            states.as_ref().map_or(Generator(0), |states| states.generator(team, is_forward && own.evolves));
        let Some(mask) = &mask else { return dropout.draw_and_apply(team, generator, from.tensor(), to.tensor()) };
        if draws {
            dropout.draw(team, generator, mask.tensor());
        }
        dropout.apply(team, from.tensor(), mask.tensor(), to.tensor());
    })
}

export!(
    fn miopenCreateDropoutDescriptor(descriptor: Out<Handle>) -> Status {
        DROPOUTS.create("dropoutDesc", &descriptor, Some(Descriptor::default()))
    }

    fn miopenDestroyDropoutDescriptor(descriptor: Handle) -> Status {
        DROPOUTS.destroy("dropoutDesc", descriptor)
    }

    fn miopenDropoutGetReserveSpaceSize(x_desc: Handle, size: Out<usize>) -> Status {
        put("reserveSpaceSizeInBytes", &size, TENSORS.get("xDesc", x_desc)?.count())
    }

    fn miopenDropoutGetStatesSize(handle: Handle, size: Out<usize>) -> Status {
        Call::new(handle)?;
        put("stateSizeInBytes", &size, STATES_SIZE)
    }

    /// Programs that drop nothing give no states.
    fn miopenSetDropoutDescriptor(
        descriptor: Handle,
        handle: Handle,
        rate: f32,
        states: Address,
        size: usize,
        seed: u64,
        uses_mask: u8,
        evolves: u8,
        ty: GeneratorType,
    ) -> Status {
        let call = Call::new(handle)?;
        let own = Descriptor::new(rate, (states, size), seed, [uses_mask, evolves], ty)?;
        let states = (!states.is_null() && size > 0).then(|| own.states(&call)).transpose()?;
        DROPOUTS.set("dropoutDesc", descriptor, own)?;
        let Some(States(states)) = states else { return Ok(()) };
        call.run(0.0, move |team| Generator(seed).successor().store(team.simd, &states.tensor()))
    }

    fn miopenRestoreDropoutDescriptor(
        descriptor: Handle,
        _handle: Handle,
        rate: f32,
        states: Address,
        size: usize,
        seed: u64,
        uses_mask: u8,
        evolves: u8,
        ty: GeneratorType,
    ) -> Status {
        DROPOUTS.set("dropoutDesc", descriptor, Descriptor::new(rate, (states, size), seed, [uses_mask, evolves], ty)?)
    }

    fn miopenGetDropoutDescriptor(
        descriptor: Handle,
        _handle: Handle,
        rate: Out<f32>,
        states: Out<Address>,
        seed: Out<u64>,
        uses_mask: Out<u8>,
        evolves: Out<u8>,
        ty: Out<c_int>,
    ) -> Status {
        let own = DROPOUTS.get("dropoutDesc", descriptor)?;
        put("dropout", &rate, own.rate)?;
        put("states", &states, own.states)?;
        put("seed", &seed, own.seed)?;
        put("use_mask", &uses_mask, own.uses_mask.into())?;
        put("state_evo", &evolves, own.evolves.into())?;
        put("rng_mode", &ty, 0)
    }

    fn miopenDropoutForward(
        handle: Handle,
        descriptor: Handle,
        noise_desc: Handle,
        x_desc: Handle,
        x: Address,
        y_desc: Handle,
        y: Address,
        reserve: Address,
        reserve_size: usize,
    ) -> Status {
        check_noise(noise_desc, x_desc)?;
        run(handle, descriptor, [("x", x_desc, x), ("y", y_desc, y)], (reserve, reserve_size), true)
    }

    fn miopenDropoutBackward(
        handle: Handle,
        descriptor: Handle,
        noise_desc: Handle,
        dy_desc: Handle,
        dy: Address,
        dx_desc: Handle,
        dx: Address,
        reserve: Address,
        reserve_size: usize,
    ) -> Status {
        check_noise(noise_desc, dy_desc)?;
        run(handle, descriptor, [("dy", dy_desc, dy), ("dx", dx_desc, dx)], (reserve, reserve_size), false)
    }
);
