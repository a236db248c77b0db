//! A network's descriptor, and the sizes that follow from it.

use crate::descriptors::Descriptors;
use crate::status::Face;
use crate::tensor::{self, Descriptor};
use rukh_ffi::{In, Out, enumeration, export};
use rukh_math::Type;
use rukh_math::recurrent::{Cell, Network, Recurrence};
use rukh_operand::{Status, at_least, decode, ensure, get, put};
use rukh_runtime::Handle;
use std::ffi::c_int;

enumeration! {
    /// `miopenRNNMode_t`.
    RawCell: Cell { 0 => Cell::Relu, 1 => Cell::Tanh, 2 => Cell::Lstm, 3 => Cell::Gru }

    /// `miopenRNNDirectionMode_t`: how many directions there are.
    DirectionMode: usize { 0 => 1, 1 => 2 }

    /// `miopenRNNBiasMode_t`: whether there are biases.
    BiasMode: bool { 0 => false, 1 => true }

    /// `miopenRNNInputMode_t`: whether the input skips the first layer's matrix.
    InputMode: bool { 0 => false, 1 => true }

    /// `miopenRNNAlgo_t`. Neither of its values changes anything.
    Algorithm: () { 0 => (), 1 => () }

    /// The values of `miopenDataType_t` that a network can have.
    pub NetworkType: Type { 0 => Type::F16, 1 => Type::F32 }
}

/// These keep every count of weights within 64 bits.
const LARGEST_STATE: usize = 1 << 20;
const LARGEST_INPUT: usize = 1 << 31;
const MOST_LAYERS: usize = 1 << 12;

/// The input's size is not known until a call.
#[derive(Clone, Copy)]
pub struct Settings {
    pub network: Network,
    pub ty: Type,
    algorithm: Algorithm,
}

pub static NETWORKS: Descriptors<Settings> = Descriptors::new();

/// The batch and the size of one step.
fn step(name: &str, descriptor: Handle, ty: Type) -> Status<[usize; 2]> {
    let Descriptor { ty: own, lens, .. } = tensor::floats(name, descriptor)?;
    ensure!(own == ty, Value, "{name}Desc holds {own:?}, and rnnDesc {ty:?}");
    ensure!(
        lens.len() >= 2 && lens[2..].iter().all(|&len| len == 1),
        Size,
        "{name}Desc is {lens:?}, and not [batch, size]"
    );
    Ok([lens[0], lens[1]])
}

pub fn settings(descriptor: Handle, x_desc: Handle) -> Status<Settings> {
    let mut settings = NETWORKS.get("rnnDesc", descriptor)?;
    let [_, input] = step("x", x_desc, settings.ty)?;
    let network = &mut settings.network;
    ensure!(input <= LARGEST_INPUT, Size, "xDesc's size is {input}, and the limit is {LARGEST_INPUT}");
    ensure!(
        !network.skips_input || input == network.hidden,
        Size,
        "to skip its matrix, the input must have the state's size"
    );
    network.input = input;
    Ok(settings)
}

pub fn recurrence(descriptor: Handle, steps: c_int, x_descs: In<Handle>) -> Status<(Recurrence, Type)> {
    let steps = at_least("sequenceLen", steps, 1)?;
    let mut batches = Vec::new();
    let Settings { network, ty, .. } = settings(descriptor, get("xDesc", x_descs, 0)?)?;
    for at in 0..steps {
        let [batch, input] = step("x", get("xDesc", x_descs, at)?, ty)?;
        ensure!(input == network.input, Size, "xDesc[{at}] has the size {input}, and xDesc[0] {}", network.input);
        ensure!(batch <= *batches.last().unwrap_or(&LARGEST_INPUT), Size, "the batch grows at xDesc[{at}]");
        batches.push(batch);
    }
    Ok((Recurrence { network, batches }, ty))
}

export!(
    fn miopenCreateRNNDescriptor(descriptor: Out<Handle>) -> Status {
        NETWORKS.create("rnnDesc", &descriptor, None)
    }

    fn miopenDestroyRNNDescriptor(descriptor: Handle) -> Status {
        NETWORKS.destroy("rnnDesc", descriptor)
    }

    fn miopenSetRNNDescriptor(
        descriptor: Handle,
        hidden: c_int,
        layers: c_int,
        input_mode: InputMode,
        direction: DirectionMode,
        cell: RawCell,
        biases: BiasMode,
        algorithm: Algorithm,
        ty: NetworkType,
    ) -> Status {
        let network = Network {
            cell: decode!("rnnMode", cell)?,
            input: 0,
            hidden: at_least("hsize", hidden, 1)?,
            layers: at_least("nlayers", layers, 1)?,
            directions: decode!("direction", direction)?,
            has_biases: decode!("biasMode", biases)?,
            skips_input: decode!("inMode", input_mode)?,
        };
        ensure!(
            network.hidden <= LARGEST_STATE && network.layers <= MOST_LAYERS,
            Size,
            "the limits are {LARGEST_STATE} for hsize and {MOST_LAYERS} for nlayers"
        );
        let ty = decode!("dataType", ty)?;
        decode!("algo", algorithm)?;
        NETWORKS.set("rnnDesc", descriptor, Settings { network, ty, algorithm })
    }

    fn miopenGetRNNDescriptor(
        descriptor: Handle,
        cell: Out<c_int>,
        algorithm: Out<c_int>,
        input_mode: Out<c_int>,
        direction: Out<c_int>,
        biases: Out<c_int>,
        hidden: Out<c_int>,
        layers: Out<c_int>,
    ) -> Status {
        let Settings { network, algorithm: chosen, .. } = NETWORKS.get("rnnDesc", descriptor)?;
        cell.offer(RawCell::of(network.cell).unwrap_or_default().0);
        algorithm.offer(chosen.0);
        input_mode.offer(network.skips_input.into());
        direction.offer(network.directions as c_int - 1);
        biases.offer(network.has_biases.into());
        hidden.offer(network.hidden as c_int);
        layers.offer(network.layers as c_int);
        Ok(())
    }

    fn miopenGetRNNWorkspaceSize(
        _handle: Handle,
        descriptor: Handle,
        steps: c_int,
        x_descs: In<Handle>,
        size: Out<usize>,
    ) -> Status {
        recurrence(descriptor, steps, x_descs).and_then(|_| put("numBytes", &size, 0))
    }

    fn miopenGetRNNTrainingReserveSize(
        _handle: Handle,
        descriptor: Handle,
        steps: c_int,
        x_descs: In<Handle>,
        size: Out<usize>,
    ) -> Status {
        put("numBytes", &size, recurrence(descriptor, steps, x_descs)?.0.reserve_count().saturating_mul(4))
    }

    fn miopenGetRNNInputTensorSize(
        _handle: Handle,
        descriptor: Handle,
        steps: c_int,
        x_descs: In<Handle>,
        size: Out<usize>,
    ) -> Status {
        let (recurrence, ty) = recurrence(descriptor, steps, x_descs)?;
        put("numBytes", &size, recurrence.rows().saturating_mul(recurrence.network.input * ty.size()))
    }

    fn miopenGetRNNHiddenTensorSize(
        _handle: Handle,
        descriptor: Handle,
        steps: c_int,
        x_descs: In<Handle>,
        size: Out<usize>,
    ) -> Status {
        let (Recurrence { network, batches }, ty) = recurrence(descriptor, steps, x_descs)?;
        put(
            "numBytes",
            &size,
            batches[0].saturating_mul(network.layers * network.directions * network.hidden * ty.size()),
        )
    }
);
