//! Descriptors of sequences, which may be padded, and the passes that take them.

use super::descriptor::{Settings, settings_for};
use super::passes::{Pass, RowLayout};
use crate::arguments::list;
use crate::context::Call;
use crate::descriptors::Descriptors;
use crate::status::Face;
use crate::tensor::DataType;
use rukh_dnn::recurrent::Recurrence;
use rukh_ffi::{In, Out, enumeration, export};
use rukh_math::Type;
use rukh_operand::{Status, at_least, decode, ensure, host_values, put_all, refuse};
use rukh_runtime::{Address, Handle};
use std::cmp::Reverse;
use std::ffi::c_int;

enumeration! {
    /// `miopenRNNBaseLayout_t`.
    RawLayout: Layout { 1 => Layout::Packed, 2 => Layout::StepMajor, 3 => Layout::BatchMajor }

    /// `miopenRNNFWDMode_t`: whether it is training.
    ForwardMode: bool { 0 => true, 1 => false }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layout {
    Packed,
    StepMajor,
    BatchMajor,
}

#[derive(Clone)]
struct Sequences {
    ty: Type,
    layout: Layout,
    /// The most steps that a sequence may have.
    steps: usize,
    size: usize,
    lengths: Vec<usize>,
    /// What an output gets beyond the ends of its sequences, as a number and as its bytes.
    padding: Option<(f32, Vec<u8>)>,
}

static SEQUENCES: Descriptors<Sequences> = Descriptors::new();

impl Sequences {
    fn rows(&self) -> RowLayout {
        let lens = [self.steps, self.lengths.len()];
        match self.layout {
            Layout::Packed => RowLayout::Packed,
            Layout::StepMajor => RowLayout::Padded { lens, strides: [lens[1], 1] },
            Layout::BatchMajor => RowLayout::Padded { lens, strides: [1, lens[0]] },
        }
    }

    fn recurrence(&self, descriptor: Handle) -> Status<(Settings, Recurrence)> {
        let settings = settings_for(descriptor, self.ty, self.size)?;
        let mut order: Vec<usize> = (0..self.lengths.len()).collect();
        order.sort_by_key(|&sequence| Reverse(self.lengths[sequence]));
        let longest = self.lengths[order[0]];
        let batches =
            (0..longest).map(|step| order.partition_point(|&sequence| self.lengths[sequence] > step)).collect();
        Ok((settings, Recurrence { order, ..settings.recurrence(batches) }))
    }
}

/// The padding is that of the tensor which the pass writes.
fn pass(handle: Handle, descriptor: Handle, [x_desc, y_desc]: [Handle; 2], writes_y: bool) -> Status<Pass> {
    let x = SEQUENCES.get("xDesc", x_desc)?;
    let y = SEQUENCES.get("yDesc", y_desc)?;
    let (settings, mut recurrence) = x.recurrence(descriptor)?;
    let size = settings.network.directions * settings.network.hidden;
    ensure!(y.ty == x.ty, Value, "yDesc holds {:?}, and xDesc {:?}", y.ty, x.ty);
    ensure!(y.size == size, Size, "yDesc's vectors have the size {}, and the output's {size}", y.size);
    ensure!(y.lengths == x.lengths, Size, "yDesc's sequences have other lengths than those of xDesc");
    ensure!(!recurrence.batches.is_empty(), Size, "no sequence of xDesc has a step");
    recurrence.padding = if writes_y { &y } else { &x }.padding.as_ref().map(|(value, _)| *value);
    Ok(Pass { call: Call::new(handle)?, settings, recurrence, rows: [x.rows(), y.rows()], batch: x.lengths.len() })
}

fn check_weights(pass: &Pass, size: usize) -> Status {
    let needed = pass.settings.network.weight_count() * pass.settings.ty.size();
    ensure!(size >= needed, Size, "weightSpaceSize is {size}, and {needed} are needed");
    Ok(())
}

export!(
    fn miopenCreateSeqTensorDescriptor(descriptor: Out<Handle>) -> Status {
        SEQUENCES.create("tensorDesc", &descriptor, None)
    }

    fn miopenDestroySeqTensorDescriptor(descriptor: Handle) -> Status {
        SEQUENCES.destroy("tensorDesc", descriptor)
    }

    fn miopenSetRNNDataSeqTensorDescriptor(
        descriptor: Handle,
        ty: DataType,
        layout: RawLayout,
        steps: c_int,
        batch: c_int,
        size: c_int,
        lengths: In<c_int>,
        padding: In<u8>,
    ) -> Status {
        let ty = decode!("dataType", ty)?;
        let layout = decode!("layout", layout)?;
        let steps = at_least("maxSequenceLen", steps, 1)?;
        let lengths = list("sequenceLenArray", lengths, at_least("batchSize", batch, 1)?, 0)?;
        ensure!(lengths.iter().all(|&length| length <= steps), Size, "a sequence is longer than maxSequenceLen");
        let is_sorted = lengths.is_sorted_by_key(Reverse);
        ensure!(is_sorted || layout != Layout::Packed, Size, "without padding, longer sequences must come first");
        let padding = (!padding.is_null()).then(|| {
            let bytes = padding.to_vec(ty.size()).map_err(|_| refuse!(Pointer, "paddingMarker cannot be read"))?;
            Ok((host_values("paddingMarker", padding, ty, 1)?[0] as f32, bytes))
        });
        let size = at_least("vectorSize", size, 1)?;
        let sequences = Sequences { ty, layout, steps, size, lengths, padding: padding.transpose()? };
        SEQUENCES.set("seqTensorDesc", descriptor, sequences)
    }

    fn miopenGetRNNDataSeqTensorDescriptor(
        descriptor: Handle,
        ty: Out<c_int>,
        layout: Out<c_int>,
        steps: Out<c_int>,
        batch: Out<c_int>,
        size: Out<c_int>,
        room: c_int,
        lengths: Out<c_int>,
        padding: Out<u8>,
    ) -> Status {
        let own = SEQUENCES.get("seqTensorDesc", descriptor)?;
        ty.offer(DataType::of(own.ty).unwrap_or_default().0);
        layout.offer(RawLayout::of(own.layout).unwrap_or_default().0);
        steps.offer(own.steps as c_int);
        batch.offer(own.lengths.len() as c_int);
        size.offer(own.size as c_int);
        if !lengths.is_null() {
            let room = at_least("sequenceLenArrayLimit", room, 0)?;
            put_all("sequenceLenArray", &lengths, own.lengths.iter().take(room).map(|&length| length as c_int))?;
        }
        match own.padding {
            Some((_, bytes)) if !padding.is_null() => put_all("paddingMarker", &padding, bytes),
            _ => Ok(()),
        }
    }

    /// As in MIOpen, the reserve is enough for sequences of any lengths.
    fn miopenGetRNNTempSpaceSizes(
        _handle: Handle,
        descriptor: Handle,
        x_desc: Handle,
        mode: ForwardMode,
        workspace_size: Out<usize>,
        reserve_size: Out<usize>,
    ) -> Status {
        let x = SEQUENCES.get("xDesc", x_desc)?;
        let per_row = settings_for(descriptor, x.ty, x.size)?.recurrence(Vec::new()).reserve_per_row();
        let rows = if decode!("fwdMode", mode)? { x.steps * x.lengths.len() } else { 0 };
        workspace_size.offer(0);
        reserve_size.offer(rows.saturating_mul(4 * per_row));
        Ok(())
    }

    fn miopenRNNForward(
        handle: Handle,
        descriptor: Handle,
        mode: ForwardMode,
        x_desc: Handle,
        x: Address,
        h_desc: Handle,
        hx: Address,
        hy: Address,
        _c_desc: Handle,
        cx: Address,
        cy: Address,
        y_desc: Handle,
        y: Address,
        w: Address,
        w_size: usize,
        _workspace: Address,
        _workspace_size: usize,
        reserve: Address,
        reserve_size: usize,
    ) -> Status {
        let pass = pass(handle, descriptor, [x_desc, y_desc], true)?;
        check_weights(&pass, w_size)?;
        let reserve = decode!("fwdMode", mode)?.then_some((reserve, reserve_size));
        pass.forward([x, w, y, hx, cx, hy, cy], h_desc, reserve)
    }

    fn miopenRNNBackwardSeqData(
        handle: Handle,
        descriptor: Handle,
        y_desc: Handle,
        _y: Address,
        dy: Address,
        h_desc: Handle,
        _hx: Address,
        dhy: Address,
        dhx: Address,
        _c_desc: Handle,
        _cx: Address,
        dcy: Address,
        dcx: Address,
        x_desc: Handle,
        dx: Address,
        w: Address,
        w_size: usize,
        _workspace: Address,
        _workspace_size: usize,
        reserve: Address,
        reserve_size: usize,
    ) -> Status {
        let pass = pass(handle, descriptor, [x_desc, y_desc], false)?;
        check_weights(&pass, w_size)?;
        pass.backward_data([dy, w, dx, dhy, dcy, dhx, dcx], h_desc, (reserve, reserve_size))
    }

    fn miopenRNNBackwardWeightsSeqTensor(
        handle: Handle,
        descriptor: Handle,
        x_desc: Handle,
        x: Address,
        _h_desc: Handle,
        _hx: Address,
        y_desc: Handle,
        _y: Address,
        dw: Address,
        w_size: usize,
        _workspace: Address,
        _workspace_size: usize,
        reserve: Address,
        reserve_size: usize,
    ) -> Status {
        let pass = pass(handle, descriptor, [x_desc, y_desc], false)?;
        check_weights(&pass, w_size)?;
        pass.backward_weights(x, dw, (reserve, reserve_size))
    }
);
