//! The CTC loss. Its labels and lengths are on the host, and it needs no workspace.

use crate::arguments::list;
use crate::context::Call;
use crate::descriptors::Descriptors;
use crate::status::Face;
use crate::tensor::{self, DataType};
use rukh_dnn::layers::{Ctc, Labelled};
use rukh_ffi::{In, Out, export};
use rukh_operand::{Operand, Status, ensure, get, put};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

#[derive(Clone, Copy)]
struct Settings {
    ty: DataType,
    blank: c_int,
    applies_softmax: bool,
}

const FLOAT: DataType = DataType(1);

static LOSSES: Descriptors<Settings> = Descriptors::new();

fn sequences(
    scores: Handle,
    all_labels: In<c_int>,
    label_counts: In<c_int>,
    step_counts: In<c_int>,
) -> Status<Vec<Labelled>> {
    let lens = tensor::floats("probs", scores)?.lens;
    ensure!(lens.len() == 3, Size, "probsDesc is {lens:?}, and not [steps, batch, classes]");
    let counts =
        list("labelLengths", label_counts, lens[1], 0)?.into_iter().zip(list("inputLengths", step_counts, lens[1], 0)?);
    let mut sequences = Vec::new();
    let mut first = 0;
    for (index, (count, steps)) in counts.enumerate() {
        ensure!(steps <= lens[0], Size, "inputLengths[{index}] is {steps}, and probsDesc has {} steps", lens[0]);
        let labels = (first..first + count.min(steps + 1)).map(|at| Ok(get("labels", all_labels, at)? as usize));
        let labels = labels.collect::<Status<Vec<_>>>()?;
        ensure!(labels.iter().all(|&label| label < lens[2]), Value, "sequence {index} has a label that is no class");
        let needed = count + labels.windows(2).filter(|pair| pair[0] == pair[1]).count();
        ensure!(needed <= steps, Size, "the labels of sequence {index} need {needed} steps, and it has {steps}");
        sequences.push(Labelled { labels, steps });
        first += count;
    }
    Ok(sequences)
}

export!(
    fn miopenCreateCTCLossDescriptor(descriptor: Out<Handle>) -> Status {
        LOSSES.create("ctcLossDesc", &descriptor, Some(Settings { ty: FLOAT, blank: 0, applies_softmax: true }))
    }

    fn miopenDestroyCTCLossDescriptor(descriptor: Handle) -> Status {
        LOSSES.destroy("ctcLossDesc", descriptor)
    }

    fn miopenSetCTCLossDescriptor(descriptor: Handle, ty: DataType, blank: c_int, applies_softmax: u8) -> Status {
        LOSSES.set("ctcLossDesc", descriptor, Settings { ty, blank, applies_softmax: applies_softmax != 0 })
    }

    fn miopenGetCTCLossDescriptor(
        descriptor: Handle,
        ty: Out<c_int>,
        blank: Out<c_int>,
        applies_softmax: Out<bool>,
    ) -> Status {
        let settings = LOSSES.get("ctcLossDesc", descriptor)?;
        blank.offer(settings.blank);
        applies_softmax.offer(settings.applies_softmax);
        put("dataType", &ty, settings.ty.0)
    }

    fn miopenGetCTCLossWorkspaceSize(
        _handle: Handle,
        scores_desc: Handle,
        _gradients_desc: Handle,
        labels: In<c_int>,
        label_counts: In<c_int>,
        step_counts: In<c_int>,
        _algorithm: c_int,
        _descriptor: Handle,
        size: Out<usize>,
    ) -> Status {
        sequences(scores_desc, labels, label_counts, step_counts).and_then(|_| put("workSpaceSize", &size, 0))
    }

    fn miopenCTCLoss(
        handle: Handle,
        scores_desc: Handle,
        scores: Address,
        labels: In<c_int>,
        label_counts: In<c_int>,
        step_counts: In<c_int>,
        losses: Address,
        gradients_desc: Handle,
        gradients: Address,
        _algorithm: c_int,
        descriptor: Handle,
    ) -> Status {
        let call = Call::new(handle)?;
        let Settings { blank, applies_softmax, .. } = LOSSES.get("ctcLossDesc", descriptor)?;
        let sequences = sequences(scores_desc, labels, label_counts, step_counts)?;
        let [scores, gradients] =
            call.alike([("probs", scores_desc, scores), ("gradients", gradients_desc, gradients)])?;
        let losses = call.queue.packed("losses", losses, scores.tensor().ty(), &[sequences.len()])?;
        // MIOpen takes the nearest class.
        let loss = Ctc { blank: (blank.max(0) as usize).min(scores.tensor().lens()[2] - 1), applies_softmax };
        call.run(100.0 * scores.count(), move |team| {
            loss.run(team, &sequences, [&scores, &losses, &gradients].map(Operand::tensor))
        })
    }
);
