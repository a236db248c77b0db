//! Where each gate's matrix and bias lie among a network's weights.

use super::descriptor::{NETWORKS, NetworkType, Settings, settings};
use crate::context::Call;
use crate::status::Face;
use crate::tensor::{self, Descriptor};
use rukh_dnn::layers;
use rukh_dnn::recurrent::Side;
use rukh_ffi::{Out, export};
use rukh_math::Blend;
use rukh_operand::{Status, at_least, ensure, put};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

/// One gate's matrix or bias.
struct Piece {
    first: usize,
    descriptor: Descriptor,
    all: usize,
}

impl Piece {
    /// `layer` counts each direction apart, and `id` the input's gates before the state's.
    fn new(Settings { network, ty, .. }: Settings, layer: c_int, id: c_int, is_bias: bool) -> Status<Self> {
        let layer = at_least("layer", layer, 0)?;
        let id = at_least("the ID", id, 0)?;
        let gates = network.cell.gates();
        ensure!(layer < network.layers * network.directions && id < 2 * gates, Value, "layer {layer} has no ID {id}");
        let side = if id < gates { Side::Input } else { Side::State };
        let index = layer % network.directions * gates + id % gates;
        let layer = layer / network.directions;
        let whole = if is_bias { network.biases(layer, side) } else { network.matrices(layer, side) };
        let lens = if is_bias { vec![network.hidden] } else { vec![network.hidden, network.columns(layer, side)] };

        let first = whole.start + index * lens.iter().product::<usize>();
        Ok(Self { first, descriptor: Descriptor::packed(ty, lens.clone(), 0..lens.len()), all: network.weight_count() })
    }

    /// `None` for the bias of a network that has none, which in MIOpen is no error.
    fn find(descriptor: Handle, x_desc: Handle, layer: c_int, id: c_int, is_bias: bool) -> Status<Option<Self>> {
        let settings = settings(descriptor, x_desc)?;
        (!is_bias || settings.network.has_biases).then(|| Self::new(settings, layer, id, is_bias)).transpose()
    }

    fn count(&self) -> usize {
        self.descriptor.lens.iter().product()
    }

    fn describe(&self, to: Handle) -> Status {
        ensure!(self.count() > 0, Value, "the network has no such matrix");
        self.descriptor.clone().store(to)
    }

    /// `alone` is the piece outside the weights, which may have strides of its own.
    fn copy(self, handle: Handle, weights: Address, alone: (&Descriptor, Address), is_set: bool) -> Status {
        let call = Call::new(handle)?;
        let weights = call.queue.packed("w", weights, self.descriptor.ty, &[self.all])?;
        let alone = call.operand("layerParam", alone.0, alone.1)?;
        call.run(alone.count(), move |team| {
            let alone = alone.tensor();
            let flat = weights.tensor().narrowed(0, self.first..self.first + self.count());
            let within = if alone.lens().len() == 2 { flat.split(0, alone.lens()[0]) } else { flat };
            let from = if is_set { alone } else { within };
            let to = if is_set { within } else { alone };
            layers::map(team, [from], to, Blend::REPLACE, |[value]: [f32; 1]| value);
        })
    }
}

/// The functions that find, read and write one kind of piece.
macro_rules! pieces {
    ($($offset:ident $get:ident $set:ident $is_bias:literal;)*) => {$(export!(
        fn $offset(descriptor: Handle, layer: c_int, x_desc: Handle, id: c_int, own_desc: Handle,
            offset: Out<usize>) -> Status {
            let Some(piece) = Piece::find(descriptor, x_desc, layer, id, $is_bias)? else { return Ok(()) };
            piece.describe(own_desc).map(|()| offset.offer(piece.first))
        }

        fn $get(handle: Handle, descriptor: Handle, layer: c_int, x_desc: Handle, _w_desc: Handle, w: Address,
            id: c_int, own_desc: Handle, to: Address) -> Status {
            let Some(piece) = Piece::find(descriptor, x_desc, layer, id, $is_bias)? else { return Ok(()) };
            piece.describe(own_desc)?;
            let packed = piece.descriptor.clone();
            if to.is_null() { Ok(()) } else { piece.copy(handle, w, (&packed, to), false) }
        }

        fn $set(handle: Handle, descriptor: Handle, layer: c_int, x_desc: Handle, _w_desc: Handle, w: Address,
            id: c_int, own_desc: Handle, from: Address) -> Status {
            let Some(piece) = Piece::find(descriptor, x_desc, layer, id, $is_bias)? else { return Ok(()) };
            let given = tensor::floats("param", own_desc)?;
            let wanted = &piece.descriptor.lens;
            ensure!(given.lens == *wanted, Size, "paramDesc is {:?}, and not {wanted:?}", given.lens);
            piece.copy(handle, w, (&given, from), true)
        }
    );)*};
}

pieces! {
    miopenGetRNNLayerParamOffset miopenGetRNNLayerParam miopenSetRNNLayerParam false;
    miopenGetRNNLayerBiasOffset miopenGetRNNLayerBias miopenSetRNNLayerBias true;
}

export!(
    fn miopenGetRNNParamsSize(
        _handle: Handle,
        descriptor: Handle,
        x_desc: Handle,
        size: Out<usize>,
        _ty: NetworkType,
    ) -> Status {
        let Settings { network, ty, .. } = settings(descriptor, x_desc)?;
        put("numBytes", &size, network.weight_count() * ty.size())
    }

    fn miopenGetRNNParamsDescriptor(
        _handle: Handle,
        descriptor: Handle,
        x_desc: Handle,
        w_desc: Handle,
        _ty: NetworkType,
    ) -> Status {
        let Settings { network, ty, .. } = settings(descriptor, x_desc)?;
        Descriptor::packed(ty, vec![network.weight_count() / network.rows(), network.rows()], 0..2).store(w_desc)
    }

    fn miopenGetRNNLayerParamSize(
        _handle: Handle,
        descriptor: Handle,
        layer: c_int,
        x_desc: Handle,
        id: c_int,
        size: Out<usize>,
    ) -> Status {
        let piece = Piece::new(settings(descriptor, x_desc)?, layer, id, false)?;
        put("numBytes", &size, piece.count() * piece.descriptor.ty.size())
    }

    fn miopenGetRNNLayerBiasSize(
        _handle: Handle,
        descriptor: Handle,
        _layer: c_int,
        _id: c_int,
        size: Out<usize>,
    ) -> Status {
        let Settings { network, ty, .. } = NETWORKS.get("rnnDesc", descriptor)?;
        put("numBytes", &size, network.hidden * ty.size())
    }
);
