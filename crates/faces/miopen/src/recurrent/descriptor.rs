//! A network's descriptor, and the sizes that follow from it.

use crate::descriptors::Descriptors;
use crate::dropout::{self, DROPOUTS};
use crate::status::Face;
use crate::tensor::{self, Descriptor};
use rukh_dnn::layers::Dropout;
use rukh_dnn::recurrent::{Cell, Network, Recurrence};
use rukh_ffi::{In, Out, enumeration, export};
use rukh_math::Type;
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

    /// `miopenRNNAlgo_t`. None of its values changes anything.
    Algorithm: () { 0 => (), 1 => (), 2 => () }

    /// `miopenRNNPaddingMode_t`: whether each step has rows for the whole batch.
    PaddingMode: bool { 0 => false, 1 => true }

    /// The values of `miopenDataType_t` that a network can have.
    pub NetworkType: Type { 0 => Type::F16, 1 => Type::F32, 5 => Type::Bf16 }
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
    pub is_padded: bool,
    /// Its handle, and what that held when the network was set.
    dropout: (Handle, dropout::Descriptor),
}

impl Settings {
    /// `None` if it would drop nothing. As in MIOpen, a later change to the descriptor counts.
    pub fn dropout(&self) -> Option<dropout::Descriptor> {
        let (handle, as_set) = self.dropout;
        Some(DROPOUTS.get("dropoutDesc", handle).unwrap_or(as_set))
            .filter(|own| own.rate > 0.0 && self.network.layers > 1)
    }

    pub fn recurrence(&self, batches: Vec<usize>) -> Recurrence {
        let dropout = self.dropout().map(|own| Dropout { rate: own.rate });
        Recurrence { network: self.network, batches, order: Vec::new(), padding: None, dropout }
    }
}

pub static NETWORKS: Descriptors<Settings> = Descriptors::new();

/// The type, the batch and the size of one step.
fn step(descriptor: Handle) -> Status<(Type, usize, usize)> {
    let Descriptor { ty, lens, .. } = tensor::floats("x", descriptor)?;
    ensure!(lens.len() >= 2 && lens[2..].iter().all(|&len| len == 1), Size, "xDesc is {lens:?}, and not [batch, size]");
    Ok((ty, lens[0], lens[1]))
}

pub fn settings(descriptor: Handle, x_desc: Handle) -> Status<Settings> {
    let (ty, _, input) = step(x_desc)?;
    settings_for(descriptor, ty, input)
}

pub fn settings_for(descriptor: Handle, ty: Type, input: usize) -> Status<Settings> {
    let mut settings = NETWORKS.get("rnnDesc", descriptor)?;
    ensure!(ty == settings.ty, Value, "xDesc holds {ty:?}, and rnnDesc {:?}", settings.ty);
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

pub fn recurrence(descriptor: Handle, steps: c_int, x_descs: In<Handle>) -> Status<(Recurrence, Settings)> {
    let steps = at_least("sequenceLen", steps, 1)?;
    let mut batches = Vec::new();
    let settings = settings(descriptor, get("xDesc", x_descs, 0)?)?;
    let network = settings.network;
    for at in 0..steps {
        let (ty, batch, input) = step(get("xDesc", x_descs, at)?)?;
        ensure!(ty == settings.ty, Value, "xDesc[{at}] holds {ty:?}, and rnnDesc {:?}", settings.ty);
        ensure!(input == network.input, Size, "xDesc[{at}] has the size {input}, and xDesc[0] {}", network.input);
        ensure!(batch <= *batches.last().unwrap_or(&LARGEST_INPUT), Size, "the batch grows at xDesc[{at}]");
        batches.push(batch);
    }
    Ok((settings.recurrence(batches), settings))
}

/// The arguments that both forms of the descriptor have.
struct Arguments {
    hidden: c_int,
    layers: c_int,
    input_mode: InputMode,
    direction: DirectionMode,
    cell: RawCell,
    biases: BiasMode,
    algorithm: Algorithm,
    ty: NetworkType,
}

impl Arguments {
    fn set(self, descriptor: Handle, dropout: Handle) -> Status {
        let network = Network {
            cell: decode!("rnnMode", self.cell)?,
            input: 0,
            hidden: at_least("hsize", self.hidden, 1)?,
            layers: at_least("nlayers", self.layers, 1)?,
            directions: decode!("direction", self.direction)?,
            has_biases: decode!("biasMode", self.biases)?,
            skips_input: decode!("inMode", self.input_mode)?,
        };
        ensure!(
            network.hidden <= LARGEST_STATE && network.layers <= MOST_LAYERS,
            Size,
            "the limits are {LARGEST_STATE} for hsize and {MOST_LAYERS} for nlayers"
        );
        let ty = decode!("dataType", self.ty)?;
        decode!("algo", self.algorithm)?;
        let as_set = dropout.non_null().map(|dropout| DROPOUTS.get("dropoutDesc", dropout)).transpose()?;
        let dropout = (dropout, as_set.unwrap_or_default());
        NETWORKS.set(
            "rnnDesc",
            descriptor,
            Settings { network, ty, algorithm: self.algorithm, is_padded: false, dropout },
        )
    }
}

/// The results come in the order of `miopenGetRNNDescriptor`, and each may be declined.
fn describe(descriptor: Handle, results: [Out<c_int>; 7]) -> Status<Settings> {
    let settings @ Settings { network, algorithm, .. } = NETWORKS.get("rnnDesc", descriptor)?;
    let values = [
        RawCell::of(network.cell).unwrap_or_default().0,
        algorithm.0,
        network.skips_input.into(),
        network.directions as c_int - 1,
        network.has_biases.into(),
        network.hidden as c_int,
        network.layers as c_int,
    ];
    results.iter().zip(values).for_each(|(to, value)| to.offer(value));
    Ok(settings)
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
        Arguments { hidden, layers, input_mode, direction, cell, biases, algorithm, ty }.set(descriptor, Handle::NULL)
    }

    fn miopenSetRNNDescriptor_V2(
        descriptor: Handle,
        hidden: c_int,
        layers: c_int,
        dropout: Handle,
        input_mode: InputMode,
        direction: DirectionMode,
        cell: RawCell,
        biases: BiasMode,
        algorithm: Algorithm,
        ty: NetworkType,
    ) -> Status {
        Arguments { hidden, layers, input_mode, direction, cell, biases, algorithm, ty }.set(descriptor, dropout)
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
        describe(descriptor, [cell, algorithm, input_mode, direction, biases, hidden, layers]).map(drop)
    }

    fn miopenGetRNNDescriptor_V2(
        descriptor: Handle,
        hidden: Out<c_int>,
        layers: Out<c_int>,
        dropout: Out<Handle>,
        input_mode: Out<c_int>,
        direction: Out<c_int>,
        cell: Out<c_int>,
        biases: Out<c_int>,
        algorithm: Out<c_int>,
        ty: Out<c_int>,
    ) -> Status {
        let settings = describe(descriptor, [cell, algorithm, input_mode, direction, biases, hidden, layers])?;
        dropout.offer(settings.dropout.0);
        ty.offer(NetworkType::of(settings.ty).unwrap_or_default().0);
        Ok(())
    }

    fn miopenSetRNNPaddingMode(descriptor: Handle, mode: PaddingMode) -> Status {
        NETWORKS.change("rnnDesc", descriptor, |own| decode!("paddingMode", mode).map(|mode| own.is_padded = mode))
    }

    fn miopenGetRNNPaddingMode(descriptor: Handle, mode: Out<c_int>) -> Status {
        put("paddingMode", &mode, NETWORKS.get("rnnDesc", descriptor)?.is_padded.into())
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
        let (recurrence, Settings { ty, is_padded, .. }) = recurrence(descriptor, steps, x_descs)?;
        let rows = if is_padded { recurrence.batches.len() * recurrence.batches[0] } else { recurrence.rows() };
        put("numBytes", &size, rows.saturating_mul(recurrence.network.input * ty.size()))
    }

    fn miopenGetRNNHiddenTensorSize(
        _handle: Handle,
        descriptor: Handle,
        steps: c_int,
        x_descs: In<Handle>,
        size: Out<usize>,
    ) -> Status {
        let (Recurrence { network, batches, .. }, Settings { ty, .. }) = recurrence(descriptor, steps, x_descs)?;
        put(
            "numBytes",
            &size,
            batches[0].saturating_mul(network.layers * network.directions * network.hidden * ty.size()),
        )
    }
);
