//! Recurrent networks. They need no workspace: all that passes between the calls is in the reserve.

use super::Descriptors;
use super::context::Call;
use super::tensor::{self, Descriptor};
use crate::handles::Handle;
use crate::library::{Operand, Status, at_least, choose, ensure, get, put};
use crate::pointers::{In, Out};
use rukh_math::recurrent::{Cell, Network, Recurrence, Side, States};
use rukh_math::{Blend, Team, Type, layers};
use std::ffi::c_int;

const CELLS: [Cell; 4] = [Cell::Relu, Cell::Tanh, Cell::Lstm, Cell::Gru];
/// These keep every count of weights within 64 bits.
const LARGEST_STATE: usize = 1 << 20;
const LARGEST_INPUT: usize = 1 << 31;
const MOST_LAYERS: usize = 1 << 12;

/// The input's size is not known until a call.
#[derive(Clone, Copy)]
struct Settings {
    network: Network,
    ty: Type,
    algorithm: c_int,
}

static NETWORKS: Descriptors<Settings> = Descriptors::new();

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

fn settings(descriptor: Handle, x_desc: Handle) -> Status<Settings> {
    let mut settings = NETWORKS.get("rnnDesc", descriptor)?;
    let ([_, input], network) = (step("x", x_desc, settings.ty)?, &mut settings.network);
    ensure!(input <= LARGEST_INPUT, Size, "xDesc's size is {input}, and the limit is {LARGEST_INPUT}");
    ensure!(
        !network.skips_input || input == network.hidden,
        Size,
        "to skip its matrix, the input must have the state's size"
    );
    network.input = input;
    Ok(settings)
}

fn recurrence(descriptor: Handle, steps: c_int, x_descs: In<Handle>) -> Status<(Recurrence, Type)> {
    let (steps, mut batches) = (at_least("sequenceLen", steps, 1)?, Vec::new());
    let Settings { network, ty, .. } = settings(descriptor, get("xDesc", x_descs, 0)?)?;
    for at in 0..steps {
        let [batch, input] = step("x", get("xDesc", x_descs, at)?, ty)?;
        ensure!(input == network.input, Size, "xDesc[{at}] has the size {input}, and xDesc[0] {}", network.input);
        ensure!(batch <= *batches.last().unwrap_or(&LARGEST_INPUT), Size, "the batch grows at xDesc[{at}]");
        batches.push(batch);
    }
    Ok((Recurrence { network, batches }, ty))
}

/// One call that runs a network. Its tensors have no gaps, whatever their descriptors say, as in MIOpen.
struct Pass {
    call: Call,
    recurrence: Recurrence,
    ty: Type,
}

/// A state, by its name and its address.
type StateArgument = (&'static str, u64);

/// As MIOpen does, it clears the results' rows for sequences that do not run.
fn clear_spare_rows(team: &Team, results: States<'_>, sequences: usize) {
    for state in results.into_iter().flatten() {
        layers::map(team, [], state.narrowed(1, sequences..state.lens()[1]), Blend::REPLACE, |[]| 0.0f32);
    }
}

fn views(states: &[[Option<Operand>; 2]; 2]) -> [States<'_>; 2] {
    states.each_ref().map(|pair| pair.each_ref().map(|state| state.as_ref().map(Operand::tensor)))
}

impl Pass {
    fn new(handle: Handle, descriptor: Handle, steps: c_int, x_descs: In<Handle>) -> Status<Self> {
        let (recurrence, ty) = recurrence(descriptor, steps, x_descs)?;
        Ok(Self { call: Call::new(handle)?, recurrence, ty })
    }

    fn input(&self, name: &str, address: u64) -> Status<Operand> {
        self.call.queue.packed(name, address, self.ty, &[self.recurrence.rows(), self.recurrence.network.input])
    }

    fn output(&self, name: &str, address: u64) -> Status<Operand> {
        let Network { directions, hidden, .. } = self.recurrence.network;
        self.call.queue.packed(name, address, self.ty, &[self.recurrence.rows(), directions * hidden])
    }

    fn weights(&self, name: &str, address: u64) -> Status<Operand> {
        self.call.queue.packed(name, address, self.ty, &[self.recurrence.network.weight_count()])
    }

    /// The states that are read, and those that are written. Each may be null, and only an LSTM has the second of a
    /// pair. MIOpen lays out all four by the written hidden state's descriptor, whose batch may exceed the input's.
    fn states(&self, descriptor: Handle, pairs: [[StateArgument; 2]; 2]) -> Status<[[Option<Operand>; 2]; 2]> {
        let Network { layers, directions, hidden, cell, .. } = self.recurrence.network;
        let (name, _) = pairs[1][0];
        let has_any = pairs.as_flattened().iter().any(|&(_, address)| address != 0);
        let mut batch = self.recurrence.batches[0];
        if has_any && descriptor != Handle::NULL {
            let lens = tensor::floats(name, descriptor)?.lens;
            ensure!(
                lens.len() >= 3 && lens[1] >= batch && lens[2] == hidden,
                Size,
                "{name}Desc is {lens:?}, and not [layers, {batch} or more, {hidden}]"
            );
            batch = lens[1];
        }
        let lens = [layers * directions, batch, hidden];
        let state = |(name, address): StateArgument, is_used: bool| {
            (is_used && address != 0).then(|| self.call.queue.packed(name, address, self.ty, &lens)).transpose()
        };
        let pair = |[h, c]: [StateArgument; 2]| Ok([state(h, true)?, state(c, cell == Cell::Lstm)?]);
        Ok([pair(pairs[0])?, pair(pairs[1])?])
    }

    fn reserve(&self, address: u64, size: usize) -> Status<Operand> {
        let count = self.recurrence.reserve_count();
        ensure!(size / 4 >= count, Size, "reserveSpaceNumBytes is {size}, and {} are needed", count.saturating_mul(4));
        self.call.queue.packed("reserveSpace", address, Type::F32, &[count])
    }

    fn cycles(&self) -> f64 {
        self.recurrence.rows() as f64
            * (self.recurrence.network.weight_count() / 16 + 30 * self.recurrence.network.rows()) as f64
    }

    fn forward(self, [x, w, y, hx, cx, hy, cy]: [u64; 7], hy_desc: Handle, reserve: Option<Operand>) -> Status {
        let tensors = [self.input("x", x)?, self.weights("w", w)?, self.output("y", y)?];
        let states = self.states(hy_desc, [[("hx", hx), ("cx", cx)], [("hy", hy), ("cy", cy)]])?;
        self.call.run(self.cycles(), move |team| {
            let reserve = reserve.as_ref().map(Operand::tensor);
            let states = views(&states);
            self.recurrence.forward(team, tensors.each_ref().map(Operand::tensor), states, reserve);
            clear_spare_rows(team, states[1], self.recurrence.batches[0]);
        })
    }
}

/// One gate's matrix or bias.
struct Piece {
    first: usize,
    descriptor: Descriptor,
    all: usize,
}

impl Piece {
    /// `layer` counts each direction apart, and `id` the input's gates before the state's.
    fn new(Settings { network, ty, .. }: Settings, layer: c_int, id: c_int, is_bias: bool) -> Status<Self> {
        let (layer, id, gates) = (at_least("layer", layer, 0)?, at_least("the ID", id, 0)?, network.cell.gates());
        ensure!(layer < network.layers * network.directions && id < 2 * gates, Value, "layer {layer} has no ID {id}");
        let side = if id < gates { Side::Input } else { Side::State };
        let (index, layer) = (layer % network.directions * gates + id % gates, layer / network.directions);
        let (whole, lens) = match is_bias {
            true => (network.biases(layer, side), vec![network.hidden]),
            false => (network.matrices(layer, side), vec![network.hidden, network.columns(layer, side)]),
        };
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
    fn copy(self, handle: Handle, weights: u64, alone: (&Descriptor, u64), is_set: bool) -> Status {
        let call = Call::new(handle)?;
        let weights = call.queue.packed("w", weights, self.descriptor.ty, &[self.all])?;
        let alone = call.operand("layerParam", alone.0, alone.1)?;
        call.run(alone.count(), move |team| {
            let alone = alone.tensor();
            let flat = weights.tensor().narrowed(0, self.first..self.first + self.count());
            let within = if alone.lens().len() == 2 { flat.split(0, alone.lens()[0]) } else { flat };
            let (from, to) = if is_set { (alone, within) } else { (within, alone) };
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

        fn $get(handle: Handle, descriptor: Handle, layer: c_int, x_desc: Handle, _w_desc: Handle, w: u64, id: c_int,
            own_desc: Handle, to: u64) -> Status {
            let Some(piece) = Piece::find(descriptor, x_desc, layer, id, $is_bias)? else { return Ok(()) };
            piece.describe(own_desc)?;
            let packed = piece.descriptor.clone();
            if to == 0 { Ok(()) } else { piece.copy(handle, w, (&packed, to), false) }
        }

        fn $set(handle: Handle, descriptor: Handle, layer: c_int, x_desc: Handle, _w_desc: Handle, w: u64, id: c_int,
            own_desc: Handle, from: u64) -> Status {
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
        input_mode: c_int,
        direction: c_int,
        cell: c_int,
        biases: c_int,
        algorithm: c_int,
        ty: c_int,
    ) -> Status {
        let network = Network {
            cell: choose("rnnMode", cell, 0, &CELLS)?,
            input: 0,
            hidden: at_least("hsize", hidden, 1)?,
            layers: at_least("nlayers", layers, 1)?,
            directions: choose("direction", direction, 0, &[1, 2])?,
            has_biases: choose("biasMode", biases, 0, &[false, true])?,
            skips_input: choose("inMode", input_mode, 0, &[false, true])?,
        };
        ensure!(
            network.hidden <= LARGEST_STATE && network.layers <= MOST_LAYERS,
            Size,
            "the limits are {LARGEST_STATE} for hsize and {MOST_LAYERS} for nlayers"
        );
        let (ty, algorithm) =
            (choose("dataType", ty, 0, &[Type::F16, Type::F32])?, choose("algo", algorithm, 0, &[0, 1])?);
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
        cell.offer(network.cell as c_int);
        algorithm.offer(chosen);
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

    fn miopenGetRNNParamsSize(
        _handle: Handle,
        descriptor: Handle,
        x_desc: Handle,
        size: Out<usize>,
        _ty: c_int,
    ) -> Status {
        let Settings { network, ty, .. } = settings(descriptor, x_desc)?;
        put("numBytes", &size, network.weight_count() * ty.size())
    }

    fn miopenGetRNNParamsDescriptor(
        _handle: Handle,
        descriptor: Handle,
        x_desc: Handle,
        w_desc: Handle,
        _ty: c_int,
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

    fn miopenRNNForwardInference(
        handle: Handle,
        descriptor: Handle,
        steps: c_int,
        x_descs: In<Handle>,
        x: u64,
        _hx_desc: Handle,
        hx: u64,
        _cx_desc: Handle,
        cx: u64,
        _w_desc: Handle,
        w: u64,
        _y_descs: In<Handle>,
        y: u64,
        hy_desc: Handle,
        hy: u64,
        _cy_desc: Handle,
        cy: u64,
    ) -> Status {
        Pass::new(handle, descriptor, steps, x_descs)?.forward([x, w, y, hx, cx, hy, cy], hy_desc, None)
    }

    fn miopenRNNForwardTraining(
        handle: Handle,
        descriptor: Handle,
        steps: c_int,
        x_descs: In<Handle>,
        x: u64,
        _hx_desc: Handle,
        hx: u64,
        _cx_desc: Handle,
        cx: u64,
        _w_desc: Handle,
        w: u64,
        _y_descs: In<Handle>,
        y: u64,
        hy_desc: Handle,
        hy: u64,
        _cy_desc: Handle,
        cy: u64,
        _workspace: u64,
        _workspace_size: usize,
        reserve: u64,
        reserve_size: usize,
    ) -> Status {
        let pass = Pass::new(handle, descriptor, steps, x_descs)?;
        let reserve = pass.reserve(reserve, reserve_size)?;
        pass.forward([x, w, y, hx, cx, hy, cy], hy_desc, Some(reserve))
    }

    fn miopenRNNBackwardData(
        handle: Handle,
        descriptor: Handle,
        steps: c_int,
        _y_descs: In<Handle>,
        _y: u64,
        _dy_descs: In<Handle>,
        dy: u64,
        _dhy_desc: Handle,
        dhy: u64,
        _dcy_desc: Handle,
        dcy: u64,
        _w_desc: Handle,
        w: u64,
        _hx_desc: Handle,
        _hx: u64,
        _cx_desc: Handle,
        _cx: u64,
        dx_descs: In<Handle>,
        dx: u64,
        dhx_desc: Handle,
        dhx: u64,
        _dcx_desc: Handle,
        dcx: u64,
        _workspace: u64,
        _workspace_size: usize,
        reserve: u64,
        reserve_size: usize,
    ) -> Status {
        let pass = Pass::new(handle, descriptor, steps, dx_descs)?;
        let tensors = [pass.output("dy", dy)?, pass.weights("w", w)?, pass.input("dx", dx)?];
        let states = pass.states(dhx_desc, [[("dhy", dhy), ("dcy", dcy)], [("dhx", dhx), ("dcx", dcx)]])?;
        let reserve = pass.reserve(reserve, reserve_size)?;
        pass.call.run(pass.cycles(), move |team| {
            let states = views(&states);
            pass.recurrence.backward_data(team, tensors.each_ref().map(Operand::tensor), states, reserve.tensor());
            clear_spare_rows(team, states[1], pass.recurrence.batches[0]);
        })
    }

    fn miopenRNNBackwardWeights(
        handle: Handle,
        descriptor: Handle,
        steps: c_int,
        x_descs: In<Handle>,
        x: u64,
        _hx_desc: Handle,
        _hx: u64,
        _y_descs: In<Handle>,
        _y: u64,
        _dw_desc: Handle,
        dw: u64,
        _workspace: u64,
        _workspace_size: usize,
        reserve: u64,
        reserve_size: usize,
    ) -> Status {
        let pass = Pass::new(handle, descriptor, steps, x_descs)?;
        let (x, dw, reserve) = (pass.input("x", x)?, pass.weights("dw", dw)?, pass.reserve(reserve, reserve_size)?);
        pass.call.run(pass.cycles(), move |team| {
            pass.recurrence.backward_weights(team, x.tensor(), dw.tensor(), reserve.tensor())
        })
    }
);
