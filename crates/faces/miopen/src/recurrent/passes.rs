//! The forward and backward passes of a network.

use super::descriptor::{Settings, recurrence};
use crate::context::Call;
use crate::status::Face;
use crate::tensor;
use rukh_dnn::layers::Generator;
use rukh_dnn::recurrent::{Cell, Network, Recurrence, States};
use rukh_ffi::{In, export};
use rukh_math::Type;
use rukh_operand::{Operand, Status, ensure};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

/// Where the rows of an input or an output are.
#[derive(Clone, Copy)]
pub enum RowLayout {
    Packed,
    /// The steps and the batch, with their strides in rows.
    Padded {
        lens: [usize; 2],
        strides: [usize; 2],
    },
}

/// One call that runs a network. Its rows have no gaps, whatever their descriptors say, as in MIOpen.
pub struct Pass {
    pub call: Call,
    pub settings: Settings,
    pub recurrence: Recurrence,
    /// Of the input and of the output.
    pub rows: [RowLayout; 2],
    /// How many sequences there are.
    pub batch: usize,
}

/// A state, by its name and its address.
type StateArgument = (&'static str, Address);
/// Its address and its size.
type Reserve = (Address, usize);

fn views(states: &[[Option<Operand>; 2]; 2]) -> [States<'_>; 2] {
    states.each_ref().map(|pair| pair.each_ref().map(|state| state.as_ref().map(Operand::tensor)))
}

impl Pass {
    fn new(handle: Handle, descriptor: Handle, steps: c_int, x_descs: In<Handle>) -> Status<Self> {
        let (recurrence, settings) = recurrence(descriptor, steps, x_descs)?;
        let batch = recurrence.batches[0];
        let padded = RowLayout::Padded { lens: [recurrence.batches.len(), batch], strides: [batch, 1] };
        let rows = if settings.is_padded { padded } else { RowLayout::Packed };
        Ok(Self { call: Call::new(handle)?, settings, recurrence, rows: [rows; 2], batch })
    }

    fn sequences(&self, name: &str, address: Address, rows: RowLayout, size: usize) -> Status<Operand> {
        let ty = self.settings.ty;
        let RowLayout::Padded { lens: [steps, batch], strides } = rows else {
            return self.call.queue.packed(name, address, ty, &[self.recurrence.rows(), size]);
        };
        self.call.queue.operand(name, address, ty, &[steps, batch, size], &[strides[0] * size, strides[1] * size, 1])
    }

    fn input(&self, name: &str, address: Address) -> Status<Operand> {
        self.sequences(name, address, self.rows[0], self.recurrence.network.input)
    }

    fn output(&self, name: &str, address: Address) -> Status<Operand> {
        let Network { directions, hidden, .. } = self.recurrence.network;
        self.sequences(name, address, self.rows[1], directions * hidden)
    }

    fn weights(&self, name: &str, address: Address) -> Status<Operand> {
        self.call.queue.packed(name, address, self.settings.ty, &[self.recurrence.network.weight_count()])
    }

    /// The states that are read, and those that are written. Each may be null, and only an LSTM has the second of a
    /// pair. MIOpen lays out all four by the written hidden state's descriptor, whose batch may exceed the input's.
    fn states(&self, descriptor: Handle, pairs: [[StateArgument; 2]; 2]) -> Status<[[Option<Operand>; 2]; 2]> {
        let Network { layers, directions, hidden, cell, .. } = self.recurrence.network;
        let (name, _) = pairs[1][0];
        let has_any = pairs.as_flattened().iter().any(|&(_, address)| !address.is_null());
        let mut batch = self.batch;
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
            (is_used && !address.is_null())
                .then(|| self.call.queue.packed(name, address, self.settings.ty, &lens))
                .transpose()
        };
        let pair = |[h, c]: [StateArgument; 2]| Ok([state(h, true)?, state(c, cell == Cell::Lstm)?]);
        Ok([pair(pairs[0])?, pair(pairs[1])?])
    }

    fn reserve(&self, (address, size): Reserve) -> Status<Operand> {
        let count = self.recurrence.reserve_count();
        ensure!(size / 4 >= count, Size, "reserveSpaceNumBytes is {size}, and {} are needed", count.saturating_mul(4));
        self.call.queue.packed("reserveSpace", address, Type::F32, &[count])
    }

    fn cycles(&self) -> f64 {
        self.recurrence.rows() as f64
            * (self.recurrence.network.weight_count() / 16 + 30 * self.recurrence.network.rows()) as f64
    }

    /// Training has a reserve.
    pub fn forward(self, [x, w, y, hx, cx, hy, cy]: [Address; 7], hy_desc: Handle, reserve: Option<Reserve>) -> Status {
        let tensors = [self.input("x", x)?, self.weights("w", w)?, self.output("y", y)?];
        let states = self.states(hy_desc, [[("hx", hx), ("cx", cx)], [("hy", hy), ("cy", cy)]])?;
        let reserve = reserve.map(|reserve| self.reserve(reserve)).transpose()?;
        let dropout = self.settings.dropout().filter(|_| reserve.is_some());
        let random = dropout.map(|dropout| dropout.states(&self.call)).transpose()?;
        self.call.run(self.cycles(), move |team| {
            let generator = random.as_ref().map_or(Generator(0), |states| states.generator(team, true));
            let training = reserve.as_ref().map(|reserve| (reserve.tensor(), generator));
            self.recurrence.forward(team, tensors.each_ref().map(Operand::tensor), views(&states), training);
        })
    }

    pub fn backward_data(
        self,
        [dy, w, dx, dhy, dcy, dhx, dcx]: [Address; 7],
        dhx_desc: Handle,
        reserve: Reserve,
    ) -> Status {
        let tensors = [self.output("dy", dy)?, self.weights("w", w)?, self.input("dx", dx)?];
        let states = self.states(dhx_desc, [[("dhy", dhy), ("dcy", dcy)], [("dhx", dhx), ("dcx", dcx)]])?;
        let reserve = self.reserve(reserve)?;
        self.call.run(self.cycles(), move |team| {
            let tensors = tensors.each_ref().map(Operand::tensor);
            self.recurrence.backward_data(team, tensors, views(&states), reserve.tensor());
        })
    }

    pub fn backward_weights(self, x: Address, dw: Address, reserve: Reserve) -> Status {
        let x = self.input("x", x)?;
        let dw = self.weights("dw", dw)?;
        let reserve = self.reserve(reserve)?;
        self.call.run(self.cycles(), move |team| {
            self.recurrence.backward_weights(team, x.tensor(), dw.tensor(), reserve.tensor());
        })
    }
}

export!(
    fn miopenRNNForwardInference(
        handle: Handle,
        descriptor: Handle,
        steps: c_int,
        x_descs: In<Handle>,
        x: Address,
        _hx_desc: Handle,
        hx: Address,
        _cx_desc: Handle,
        cx: Address,
        _w_desc: Handle,
        w: Address,
        _y_descs: In<Handle>,
        y: Address,
        hy_desc: Handle,
        hy: Address,
        _cy_desc: Handle,
        cy: Address,
    ) -> Status {
        Pass::new(handle, descriptor, steps, x_descs)?.forward([x, w, y, hx, cx, hy, cy], hy_desc, None)
    }

    fn miopenRNNForwardTraining(
        handle: Handle,
        descriptor: Handle,
        steps: c_int,
        x_descs: In<Handle>,
        x: Address,
        _hx_desc: Handle,
        hx: Address,
        _cx_desc: Handle,
        cx: Address,
        _w_desc: Handle,
        w: Address,
        _y_descs: In<Handle>,
        y: Address,
        hy_desc: Handle,
        hy: Address,
        _cy_desc: Handle,
        cy: Address,
        _workspace: Address,
        _workspace_size: usize,
        reserve: Address,
        reserve_size: usize,
    ) -> Status {
        let pass = Pass::new(handle, descriptor, steps, x_descs)?;
        pass.forward([x, w, y, hx, cx, hy, cy], hy_desc, Some((reserve, reserve_size)))
    }

    fn miopenRNNBackwardData(
        handle: Handle,
        descriptor: Handle,
        steps: c_int,
        _y_descs: In<Handle>,
        _y: Address,
        _dy_descs: In<Handle>,
        dy: Address,
        _dhy_desc: Handle,
        dhy: Address,
        _dcy_desc: Handle,
        dcy: Address,
        _w_desc: Handle,
        w: Address,
        _hx_desc: Handle,
        _hx: Address,
        _cx_desc: Handle,
        _cx: Address,
        dx_descs: In<Handle>,
        dx: Address,
        dhx_desc: Handle,
        dhx: Address,
        _dcx_desc: Handle,
        dcx: Address,
        _workspace: Address,
        _workspace_size: usize,
        reserve: Address,
        reserve_size: usize,
    ) -> Status {
        let pass = Pass::new(handle, descriptor, steps, dx_descs)?;
        pass.backward_data([dy, w, dx, dhy, dcy, dhx, dcx], dhx_desc, (reserve, reserve_size))
    }

    fn miopenRNNBackwardWeights(
        handle: Handle,
        descriptor: Handle,
        steps: c_int,
        x_descs: In<Handle>,
        x: Address,
        _hx_desc: Handle,
        _hx: Address,
        _y_descs: In<Handle>,
        _y: Address,
        _dw_desc: Handle,
        dw: Address,
        _workspace: Address,
        _workspace_size: usize,
        reserve: Address,
        reserve_size: usize,
    ) -> Status {
        let pass = Pass::new(handle, descriptor, steps, x_descs)?;
        pass.backward_weights(x, dw, (reserve, reserve_size))
    }
);
