//! The forward and backward passes of a network.

use super::descriptor::recurrence;
use crate::context::Call;
use crate::status::Face;
use crate::tensor;
use rukh_ffi::{In, export};
use rukh_math::recurrent::{Cell, Network, Recurrence, States};
use rukh_math::{Blend, Team, Type, layers};
use rukh_operand::{Operand, Status, ensure};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

/// One call that runs a network. Its tensors have no gaps, whatever their descriptors say, as in MIOpen.
struct Pass {
    call: Call,
    recurrence: Recurrence,
    ty: Type,
}

/// A state, by its name and its address.
type StateArgument = (&'static str, Address);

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

    fn input(&self, name: &str, address: Address) -> Status<Operand> {
        self.call.queue.packed(name, address, self.ty, &[self.recurrence.rows(), self.recurrence.network.input])
    }

    fn output(&self, name: &str, address: Address) -> Status<Operand> {
        let Network { directions, hidden, .. } = self.recurrence.network;
        self.call.queue.packed(name, address, self.ty, &[self.recurrence.rows(), directions * hidden])
    }

    fn weights(&self, name: &str, address: Address) -> Status<Operand> {
        self.call.queue.packed(name, address, self.ty, &[self.recurrence.network.weight_count()])
    }

    /// The states that are read, and those that are written. Each may be null, and only an LSTM has the second of a
    /// pair. MIOpen lays out all four by the written hidden state's descriptor, whose batch may exceed the input's.
    fn states(&self, descriptor: Handle, pairs: [[StateArgument; 2]; 2]) -> Status<[[Option<Operand>; 2]; 2]> {
        let Network { layers, directions, hidden, cell, .. } = self.recurrence.network;
        let (name, _) = pairs[1][0];
        let has_any = pairs.as_flattened().iter().any(|&(_, address)| !address.is_null());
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
            (is_used && !address.is_null()).then(|| self.call.queue.packed(name, address, self.ty, &lens)).transpose()
        };
        let pair = |[h, c]: [StateArgument; 2]| Ok([state(h, true)?, state(c, cell == Cell::Lstm)?]);
        Ok([pair(pairs[0])?, pair(pairs[1])?])
    }

    fn reserve(&self, address: Address, size: usize) -> Status<Operand> {
        let count = self.recurrence.reserve_count();
        ensure!(size / 4 >= count, Size, "reserveSpaceNumBytes is {size}, and {} are needed", count.saturating_mul(4));
        self.call.queue.packed("reserveSpace", address, Type::F32, &[count])
    }

    fn cycles(&self) -> f64 {
        self.recurrence.rows() as f64
            * (self.recurrence.network.weight_count() / 16 + 30 * self.recurrence.network.rows()) as f64
    }

    fn forward(self, [x, w, y, hx, cx, hy, cy]: [Address; 7], hy_desc: Handle, reserve: Option<Operand>) -> Status {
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
        let reserve = pass.reserve(reserve, reserve_size)?;
        pass.forward([x, w, y, hx, cx, hy, cy], hy_desc, Some(reserve))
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
        let x = pass.input("x", x)?;
        let dw = pass.weights("dw", dw)?;
        let reserve = pass.reserve(reserve, reserve_size)?;
        pass.call.run(pass.cycles(), move |team| {
            pass.recurrence.backward_weights(team, x.tensor(), dw.tensor(), reserve.tensor())
        })
    }
);
