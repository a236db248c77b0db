//! Fusion plans. A plan holds the operations, and another object their arguments, by their places in the plan.

use super::{Operation, chain, output_lens};
use crate::activation::{self, RawMode};
use crate::batch_norm::{Mode, Parameters};
use crate::context::Call;
use crate::convolution::{CONVOLUTIONS, Problem, RawAlgorithm, number};
use crate::descriptors::Descriptors;
use crate::status::Face;
use crate::tensor::{Descriptor, Given, TENSORS};
use rukh_dnn::conv::Direction;
use rukh_ffi::{In, Out, enumeration, export};
use rukh_operand::{Status, at_least, decode, ensure, put, put_all, refuse};
use rukh_runtime::{Address, Handle};
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::mem::discriminant;

enumeration! {
    /// `miopenFusionDirection_t`: whether each operation takes the result of the one before.
    FusionDirection: bool { 0 => true, 1 => false }
}

#[derive(Clone)]
struct Plan {
    input: Descriptor,
    /// The handle of each operation.
    handles: Vec<Handle>,
    operations: Vec<Operation>,
    algorithm: Option<RawAlgorithm>,
    is_compiled: bool,
}

/// What an operation's handle stands for.
#[derive(Clone)]
struct Member {
    place: usize,
    operation: Operation,
    /// An activation gets its parameters only with its arguments.
    activation: RawMode,
}

static PLANS: Descriptors<Plan> = Descriptors::new();
static MEMBERS: Descriptors<Member> = Descriptors::new();
/// The operations that have been given their arguments.
static ARGUMENTS: Descriptors<BTreeMap<usize, Operation>> = Descriptors::new();

/// `make` gets the plan's input, and the lengths of its result so far.
fn add(
    plan: Handle,
    to: &Out<Handle>,
    activation: RawMode,
    make: impl FnOnce(&Descriptor, &[usize]) -> Status<Operation>,
) -> Status {
    PLANS.change("fusePlanDesc", plan, |plan| {
        let operation = make(&plan.input, &output_lens(&plan.input, &plan.operations)?)?;
        let member = Member { place: plan.operations.len(), operation: operation.clone(), activation };
        MEMBERS.create("the operation's pointer", to, Some(member))?;
        plan.handles.extend(to.get().ok());
        plan.operations.push(operation);
        plan.is_compiled = false;
        Ok(())
    })
}

/// `set` completes the operation, and says whether it is of the kind that the function is for.
fn set_arguments(arguments: Handle, member: Handle, set: impl FnOnce(&mut Member) -> Status<bool>) -> Status {
    let mut member = MEMBERS.get("the operation", member)?;
    ensure!(set(&mut member)?, Value, "the operation is of another kind");
    ARGUMENTS.change("args", arguments, |all| {
        all.insert(member.place, member.operation);
        Ok(())
    })
}

fn set_activation(arguments: Handle, member: Handle, parameters: [f64; 3]) -> Status {
    set_arguments(arguments, member, |member| {
        let (Operation::Activation(own) | Operation::ActivationBackward(own)) = &mut member.operation else {
            return Ok(false);
        };
        *own = member.activation.function(parameters)?;
        Ok(true)
    })
}

fn pairs<const N: usize>(names: [[&'static str; 2]; N], descriptor: &Descriptor) -> [[Given; 2]; N] {
    names.map(|pair| pair.map(|name| Given::described(name, descriptor.clone())))
}

fn locate<const N: usize>(tensors: &mut [[Given; 2]; N], addresses: [[Address; 2]; N]) {
    tensors.iter_mut().flatten().zip(addresses.as_flattened()).for_each(|(given, &address)| given.address = address);
}

/// A factor that is missing is 1.
fn factor(alpha: In<f32>) -> f32 {
    alpha.get().unwrap_or(1.0)
}

export!(
    fn miopenCreateFusionPlan(plan: Out<Handle>, direction: FusionDirection, input_desc: Handle) -> Status {
        ensure!(decode!("fuseDirection", direction)?, Unsupported, "horizontal fusion is not supported");
        let input = TENSORS.get("inputDesc", input_desc)?;
        let empty = Plan { input, handles: Vec::new(), operations: Vec::new(), algorithm: None, is_compiled: false };
        PLANS.create("fusePlanDesc", &plan, Some(empty))
    }

    fn miopenDestroyFusionPlan(plan: Handle) -> Status {
        let handles = PLANS.get("fusePlanDesc", plan).map_or(Vec::new(), |plan| plan.handles);
        handles.into_iter().try_for_each(|member| MEMBERS.destroy("an operation", member))?;
        PLANS.destroy("fusePlanDesc", plan)
    }

    fn miopenCompileFusionPlan(handle: Handle, plan: Handle) -> Status {
        Call::new(handle)?;
        PLANS.change("fusePlanDesc", plan, |plan| {
            ensure!(!plan.operations.is_empty(), Value, "fusePlanDesc has no operation");
            output_lens(&plan.input, &plan.operations).map(|_| plan.is_compiled = true)
        })
    }

    fn miopenFusionPlanGetOp(plan: Handle, place: c_int, member: Out<Handle>) -> Status {
        let handles = PLANS.get("fusePlanDesc", plan)?.handles;
        let found = handles.get(place as usize);
        put("op", &member, *found.ok_or_else(|| refuse!(Value, "op_idx is {place}, of {}", handles.len()))?)
    }

    fn miopenFusionPlanGetWorkSpaceSize(
        handle: Handle,
        plan: Handle,
        size: Out<usize>,
        _algorithm: RawAlgorithm,
    ) -> Status {
        PLANS.get("fusePlanDesc", plan)?;
        Call::new(handle)?.needs_no_workspace(&size)
    }

    fn miopenFusionPlanConvolutionGetAlgo(
        plan: Handle,
        room: c_int,
        count: Out<c_int>,
        algorithms: Out<c_int>,
    ) -> Status {
        let Plan { input, operations, .. } = PLANS.get("fusePlanDesc", plan)?;
        let Some(Operation::Convolution { descriptor, weights, .. }) = operations.first() else {
            return Err(refuse!(Value, "fusePlanDesc does not start with a convolution"));
        };
        let lens = output_lens(&input, &operations[..1])?;
        let output = input.alike_with(lens);
        let tensors = [input, weights.descriptor.clone(), output];
        let mut all = Problem::described(Direction::Forward, descriptor.clone(), tensors)?.algorithms();
        all.truncate(at_least("requestAlgoCount", room, 0)?);
        put_all("returnedAlgos", &algorithms, all.iter().map(|&(algorithm, _)| number(algorithm)))?;
        put("returnedAlgoCount", &count, all.len() as c_int)
    }

    fn miopenFusionPlanConvolutionSetAlgo(plan: Handle, wanted: RawAlgorithm) -> Status {
        decode!("algo", wanted)?;
        PLANS.change("fusePlanDesc", plan, |plan| {
            plan.algorithm = Some(wanted);
            Ok(())
        })
    }

    fn miopenCreateOpConvForward(plan: Handle, member: Out<Handle>, convolution: Handle, w_desc: Handle) -> Status {
        let descriptor = CONVOLUTIONS.get("convDesc", convolution)?;
        let weights = Given::new(("w", w_desc, Address::NULL))?;
        let operation = Operation::Convolution { descriptor, weights, algorithm: None, factor: 1.0 };
        add(plan, &member, RawMode::default(), |_, _| Ok(operation))
    }

    fn miopenCreateOpBiasForward(plan: Handle, member: Out<Handle>, bias_desc: Handle) -> Status {
        let term = Given::new(("bias", bias_desc, Address::NULL))?;
        add(plan, &member, RawMode::default(), |_, _| Ok(Operation::Bias { term, factor: 1.0 }))
    }

    fn miopenCreateOpActivationForward(plan: Handle, member: Out<Handle>, mode: RawMode) -> Status {
        add(plan, &member, mode, |_, _| mode.function([0.0; 3]).map(Operation::Activation))
    }

    fn miopenCreateOpActivationBackward(plan: Handle, member: Out<Handle>, mode: RawMode) -> Status {
        add(plan, &member, mode, |_, _| mode.function([0.0; 3]).map(Operation::ActivationBackward))
    }

    fn miopenCreateOpBatchNormInference(
        plan: Handle,
        member: Out<Handle>,
        mode: Mode,
        parameter_desc: Handle,
    ) -> Status {
        let names = [["bnScale", "bnBias"], ["estimatedMean", "estimatedVariance"]];
        let tensors = pairs(names, &TENSORS.get("bnScaleBiasMeanVarDesc", parameter_desc)?);
        add(plan, &member, RawMode::default(), |_, _| Ok(Operation::Inference { mode, tensors, epsilon: 0.0 }))
    }

    /// It keeps running statistics if its arguments have a place for them.
    fn miopenCreateOpBatchNormForward(plan: Handle, member: Out<Handle>, mode: Mode, _keeps_running: u8) -> Status {
        add(plan, &member, RawMode::default(), |_, lens| {
            let names = [["bnScale", "bnBias"], ["runningMean", "runningVariance"], ["savedMean", "savedInvVariance"]];
            let tensors = pairs(names, &Parameters::new(mode, lens)?.derived());
            Ok(Operation::Training { mode, tensors, factor: 0.0, epsilon: 0.0 })
        })
    }

    fn miopenCreateOpBatchNormBackward(plan: Handle, member: Out<Handle>, mode: Mode) -> Status {
        add(plan, &member, RawMode::default(), |input, lens| {
            let gradients = ["resultBnScaleDiff", "resultBnBiasDiff"];
            let names = [["bnScale", "bnBias"], gradients, ["savedMean", "savedInvVariance"]];
            let tensors = pairs(names, &Parameters::new(mode, lens)?.derived());
            Ok(Operation::NormalisationBackward { mode, x: Given::described("x", input.clone()), tensors })
        })
    }

    fn miopenCreateOperatorArgs(arguments: Out<Handle>) -> Status {
        ARGUMENTS.create("args", &arguments, Some(BTreeMap::new()))
    }

    fn miopenDestroyOperatorArgs(arguments: Handle) -> Status {
        ARGUMENTS.destroy("args", arguments)
    }

    /// As in MIOpen, this is the only factor of an operation that counts.
    fn miopenSetOpArgsConvForward(
        arguments: Handle,
        member: Handle,
        alpha: In<f32>,
        _beta: In<f32>,
        w: Address,
    ) -> Status {
        set_arguments(arguments, member, |member| {
            let Operation::Convolution { weights, factor: own, .. } = &mut member.operation else { return Ok(false) };
            weights.address = w;
            *own = factor(alpha);
            Ok(true)
        })
    }

    fn miopenSetOpArgsBiasForward(
        arguments: Handle,
        member: Handle,
        _alpha: In<f32>,
        _beta: In<f32>,
        bias: Address,
    ) -> Status {
        set_arguments(arguments, member, |member| {
            let Operation::Bias { term, .. } = &mut member.operation else { return Ok(false) };
            term.address = bias;
            Ok(true)
        })
    }

    fn miopenSetOpArgsActivForward(
        arguments: Handle,
        member: Handle,
        _alpha: In<f32>,
        _beta: In<f32>,
        alpha: f64,
        beta: f64,
        gamma: f64,
    ) -> Status {
        set_activation(arguments, member, [alpha, beta, gamma])
    }

    /// The activation's result is computed again.
    fn miopenSetOpArgsActivBackward(
        arguments: Handle,
        member: Handle,
        _alpha: In<f32>,
        _beta: In<f32>,
        _y: Address,
        _reserved: Address,
        alpha: f64,
        beta: f64,
        gamma: f64,
    ) -> Status {
        set_activation(arguments, member, [alpha, beta, gamma])
    }

    fn miopenSetOpArgsBatchNormInference(
        arguments: Handle,
        member: Handle,
        _alpha: In<f32>,
        _beta: In<f32>,
        scale: Address,
        bias: Address,
        mean: Address,
        variance: Address,
        epsilon: f64,
    ) -> Status {
        set_arguments(arguments, member, |member| {
            let Operation::Inference { tensors, epsilon: own, .. } = &mut member.operation else { return Ok(false) };
            locate(tensors, [[scale, bias], [mean, variance]]);
            *own = epsilon;
            Ok(true)
        })
    }

    fn miopenSetOpArgsBatchNormForward(
        arguments: Handle,
        member: Handle,
        _alpha: In<f32>,
        _beta: In<f32>,
        scale: Address,
        bias: Address,
        saved_mean: Address,
        saved_inverse: Address,
        running_mean: Address,
        running_variance: Address,
        factor: f64,
        epsilon: f64,
    ) -> Status {
        set_arguments(arguments, member, |member| {
            let Operation::Training { mode, mut tensors, .. } = member.operation.clone() else { return Ok(false) };
            locate(&mut tensors, [[scale, bias], [running_mean, running_variance], [saved_mean, saved_inverse]]);
            member.operation = Operation::Training { mode, tensors, factor, epsilon };
            Ok(true)
        })
    }

    fn miopenSetOpArgsBatchNormBackward(
        arguments: Handle,
        member: Handle,
        _alpha: In<f32>,
        _beta: In<f32>,
        x: Address,
        scale: Address,
        bias: Address,
        scale_gradient: Address,
        bias_gradient: Address,
        saved_mean: Address,
        saved_inverse: Address,
    ) -> Status {
        set_arguments(arguments, member, |member| {
            let Operation::NormalisationBackward { x: own, tensors, .. } = &mut member.operation else {
                return Ok(false);
            };
            own.address = x;
            locate(tensors, [[scale, bias], [scale_gradient, bias_gradient], [saved_mean, saved_inverse]]);
            Ok(true)
        })
    }

    /// The second form has a workspace after these arguments.
    #[alias(miopenExecuteFusionPlan_v2)]
    fn miopenExecuteFusionPlan(
        handle: Handle,
        plan: Handle,
        input_desc: Handle,
        input: Address,
        output_desc: Handle,
        output: Address,
        arguments: Handle,
    ) -> Status {
        let call = Call::new(handle)?;
        let plan = PLANS.get("fusePlanDesc", plan)?;
        ensure!(plan.is_compiled, Value, "fusePlanDesc has not been compiled");
        let input = Given::new(("input", input_desc, input))?.with_lens(&plan.input.lens)?;
        let mut arguments = ARGUMENTS.get("args", arguments)?;
        let mut operations = plan.operations;
        for (place, operation) in operations.iter_mut().enumerate() {
            let given = arguments.remove(&place).filter(|given| discriminant(given) == discriminant(operation));
            *operation = given.ok_or_else(|| refuse!(Value, "args has none for operation {place}"))?;
            if let Operation::Convolution { algorithm, .. } = operation {
                *algorithm = plan.algorithm;
            }
        }
        chain(&call, &input, &operations, &Given::new(("output", output_desc, output))?)?.run(&call)
    }

    /// `y = activation(alpha1 × convolution + alpha2 × z + bias)`, where `z` may be `y`.
    fn miopenConvolutionBiasActivationForward(
        handle: Handle,
        alpha1: In<f32>,
        x_desc: Handle,
        x: Address,
        w_desc: Handle,
        w: Address,
        convolution: Handle,
        algorithm: RawAlgorithm,
        _workspace: Address,
        _workspace_size: usize,
        alpha2: In<f32>,
        z_desc: Handle,
        z: Address,
        bias_desc: Handle,
        bias: Address,
        activation: Handle,
        y_desc: Handle,
        y: Address,
    ) -> Status {
        let call = Call::new(handle)?;
        let descriptor = CONVOLUTIONS.get("convDesc", convolution)?;
        let weights = Given::new(("w", w_desc, w))?;
        let mut operations =
            vec![Operation::Convolution { descriptor, weights, algorithm: Some(algorithm), factor: factor(alpha1) }];
        if factor(alpha2) != 0.0 {
            operations.push(Operation::Bias { term: Given::new(("z", z_desc, z))?, factor: factor(alpha2) });
        }
        operations.push(Operation::Bias { term: Given::new(("bias", bias_desc, bias))?, factor: 1.0 });
        operations.push(Operation::Activation(activation::function(activation)?));
        chain(&call, &Given::new(("x", x_desc, x))?, &operations, &Given::new(("y", y_desc, y))?)?.run(&call)
    }
);
