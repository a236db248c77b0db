//! The functions of Find 2.0's problems, options and solutions.

use super::problem::{Argument, Direction, Operator, Problem};
use crate::activation::ACTIVATIONS;
use crate::batch_norm::Mode;
use crate::context::Call;
use crate::convolution::{CONVOLUTIONS, algorithm_of, milliseconds, number, solution_id};
use crate::descriptors::Descriptors;
use crate::softmax::SOFTMAXES;
use crate::status::Face;
use crate::tensor::TENSORS;
use rukh_ffi::{In, Out, enumeration, export};
use rukh_operand::{Status, decode, ensure, get, put, put_all, refuse};
use rukh_runtime::{Address, Handle};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::c_int;

enumeration! {
    /// `miopenProblemDirection_t`.
    RawDirection: Direction {
        0 => Direction::Forward,
        1 => Direction::Backward,
        2 => Direction::Weights,
        4 => Direction::Inference,
    }

    /// `miopenFindResultsOrder_t`. No solution has a workspace, so both are by time.
    ResultsOrder: () { 0 => (), 1 => () }
}

/// Of a solution that has no convolution.
const OTHER_SOLVER: u64 = 100;

#[derive(Clone, Default)]
struct Options {
    is_exhaustive: bool,
    /// The addresses of the tensors that Find may use.
    tensors: BTreeMap<u32, Address>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Solution {
    problem: Problem,
    solver: u64,
    milliseconds: f32,
}

/// `miopenTensorArgument_t`.
#[derive(Clone, Copy)]
#[repr(C)]
struct RawArgument {
    id: u32,
    descriptor: In<Handle>,
    buffer: In<f64>,
}

static PROBLEMS: Descriptors<Problem> = Descriptors::new();
static OPTIONS: Descriptors<Options> = Descriptors::new();
static SOLUTIONS: Descriptors<Solution> = Descriptors::new();

fn create(to: &Out<Handle>, operator: Operator, direction: RawDirection) -> Status {
    let direction = decode!("direction", direction)?;
    let has_weights = matches!(operator, Operator::Convolution(_));
    ensure!(has_weights || direction != Direction::Weights, Value, "only a convolution has the direction of weights");
    let problem = Problem { operators: vec![(operator, direction)], descriptors: BTreeMap::new() };
    PROBLEMS.create("problem", to, Some(problem))
}

/// Each solver with its milliseconds, the quickest first. They are measured for a convolution whose tensors the options
/// have, and else guessed.
fn solvers(call: &Call, problem: &Problem, options: &Options) -> Status<Vec<(u64, f32)>> {
    let argument = |(&id, &address): (&u32, &Address)| Argument { id, descriptor: None, address, scalar: In::NULL };
    let bound = problem.bind(&options.tensors.iter().map(argument).collect::<Vec<_>>())?;
    let count = bound.check()?;
    let Some((convolution, addresses)) = bound.convolution()? else {
        return Ok(vec![(OTHER_SOLVER, milliseconds(count as f64))]);
    };
    let times = match bound.can_be_timed() {
        true => convolution.measure(call, addresses, options.is_exhaustive)?,
        false => convolution.guesses(),
    };
    Ok(times.into_iter().map(|(algorithm, time)| (solution_id(algorithm), time)).collect())
}

impl Solution {
    /// A hash comes first, by which data of another origin is known.
    fn bytes(handle: Handle) -> Status<Vec<u8>> {
        let body = rmp_serde::to_vec(&SOLUTIONS.get("solution", handle)?).expect("a solution is plain data");
        Ok([blake3::hash(&body).as_bytes(), &body[..]].concat())
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        let (hash, body) = bytes.split_first_chunk()?;
        rmp_serde::from_slice(body).ok().filter(|_| blake3::hash(body).as_bytes() == hash)
    }
}

export!(
    fn miopenCreateConvProblem(problem: Out<Handle>, descriptor: Handle, direction: RawDirection) -> Status {
        create(&problem, Operator::Convolution(CONVOLUTIONS.get("operatorDesc", descriptor)?), direction)
    }

    fn miopenCreateActivationProblem(problem: Out<Handle>, descriptor: Handle, direction: RawDirection) -> Status {
        let own = ACTIVATIONS.get("operatorDesc", descriptor)?;
        create(&problem, Operator::Activation { mode: own.mode.0, parameters: own.parameters }, direction)
    }

    fn miopenCreateBiasProblem(problem: Out<Handle>, direction: RawDirection) -> Status {
        create(&problem, Operator::Bias, direction)
    }

    fn miopenCreateSoftmaxProblem(problem: Out<Handle>, descriptor: Handle, direction: RawDirection) -> Status {
        create(&problem, Operator::Softmax(SOFTMAXES.get("operatorDesc", descriptor)?), direction)
    }

    /// It keeps running statistics if a call has a place for them.
    fn miopenCreateBatchnormProblem(
        problem: Out<Handle>,
        mode: Mode,
        _keeps_running: u8,
        direction: RawDirection,
    ) -> Status {
        decode!("mode", mode)?;
        create(&problem, Operator::Batchnorm { mode: mode.0 }, direction)
    }

    fn miopenFuseProblems(first: Handle, second: Handle) -> Status {
        let second = PROBLEMS.get("problem2", second)?;
        PROBLEMS.change("problem1", first, |first| {
            first.operators.extend(second.operators);
            first.descriptors.extend(second.descriptors);
            Ok(())
        })
    }

    fn miopenDestroyProblem(problem: Handle) -> Status {
        PROBLEMS.destroy("problem", problem)
    }

    fn miopenSetProblemTensorDescriptor(problem: Handle, id: u32, descriptor: Handle) -> Status {
        let descriptor = TENSORS.get("descriptor", descriptor)?;
        PROBLEMS.change("problem", problem, |problem| {
            problem.descriptors.insert(id, descriptor);
            Ok(())
        })
    }

    fn miopenCreateFindOptions(options: Out<Handle>) -> Status {
        OPTIONS.create("options", &options, Some(Options::default()))
    }

    fn miopenDestroyFindOptions(options: Handle) -> Status {
        OPTIONS.destroy("options", options)
    }

    fn miopenSetFindOptionTuning(options: Handle, value: c_int) -> Status {
        OPTIONS.change("options", options, |options| {
            options.is_exhaustive = value != 0;
            Ok(())
        })
    }

    fn miopenSetFindOptionPreallocatedTensor(options: Handle, id: u32, buffer: Address) -> Status {
        OPTIONS.change("options", options, |options| {
            options.tensors.insert(id, buffer);
            Ok(())
        })
    }

    fn miopenSetFindOptionResultsOrder(options: Handle, order: ResultsOrder) -> Status {
        OPTIONS.get("options", options).and(decode!("value", order))
    }

    /// No solution has a workspace, or kernels to attach. So these change nothing, whatever follows the handle.
    #[alias(miopenSetFindOptionPreallocatedWorkspace)]
    #[alias(miopenSetFindOptionAttachBinaries)]
    fn miopenSetFindOptionWorkspaceLimit(options: Handle) -> Status {
        OPTIONS.get("options", options).map(drop)
    }

    fn miopenFindSolutions(
        handle: Handle,
        problem: Handle,
        options: Handle,
        solutions: Out<Handle>,
        count: Out<usize>,
        room: usize,
    ) -> Status {
        let call = Call::new(handle)?;
        let problem = PROBLEMS.get("problem", problem)?;
        let options = options.non_null().map(|options| OPTIONS.get("options", options)).transpose()?;
        let mut solvers = solvers(&call, &problem, &options.unwrap_or_default())?;
        solvers.truncate(room);
        if room > 0 {
            // No solution is made unless each has a place.
            put_all("solutions", &solutions, solvers.iter().map(|_| Handle::NULL))?;
            let solution = |&(solver, milliseconds)| Solution { problem: problem.clone(), solver, milliseconds };
            put_all("solutions", &solutions, solvers.iter().map(|solver| SOLUTIONS.add(solution(solver))))?;
        }
        count.offer(solvers.len());
        Ok(())
    }

    fn miopenRunSolution(
        handle: Handle,
        solution: Handle,
        count: usize,
        tensors: In<RawArgument>,
        _workspace: Address,
        _workspace_size: usize,
    ) -> Status {
        let call = Call::new(handle)?;
        let Solution { problem, solver, .. } = SOLUTIONS.get("solution", solution)?;
        let argument = |at| {
            let RawArgument { id, descriptor, buffer } = get("tensors", tensors, at)?;
            let descriptor = descriptor.get().ok().map(|own| TENSORS.get("a tensor's descriptor", own)).transpose()?;
            Ok(Argument { id, descriptor, address: Address(buffer.address()), scalar: buffer })
        };
        let arguments = (0..count).map(argument).collect::<Status<Vec<_>>>()?;
        call.submit(problem.bind(&arguments)?.work(&call, algorithm_of(solver))?)
    }

    fn miopenDestroySolution(solution: Handle) -> Status {
        SOLUTIONS.destroy("solution", solution)
    }

    fn miopenGetSolutionSize(solution: Handle, size: Out<usize>) -> Status {
        put("size", &size, Solution::bytes(solution)?.len())
    }

    fn miopenSaveSolution(solution: Handle, data: Out<u8>) -> Status {
        put_all("data", &data, Solution::bytes(solution)?)
    }

    fn miopenLoadSolution(solution: Out<Handle>, data: In<u8>, size: usize) -> Status {
        let bytes = data.to_vec(size).map_err(|_| refuse!(Pointer, "data is null, or shorter than {size} bytes"))?;
        let loaded =
            Solution::parse(&bytes).ok_or_else(|| refuse!(Value, "data is no solution that rukh has saved"))?;
        SOLUTIONS.create("solution", &solution, Some(loaded))
    }

    fn miopenGetSolutionWorkspaceSize(solution: Handle, size: Out<usize>) -> Status {
        SOLUTIONS.get("solution", solution).and_then(|_| put("workspaceSize", &size, 0))
    }

    fn miopenGetSolutionTime(solution: Handle, time: Out<f32>) -> Status {
        put("time", &time, SOLUTIONS.get("solution", solution)?.milliseconds)
    }

    fn miopenGetSolutionSolverId(solution: Handle, solver: Out<u64>) -> Status {
        put("solverId", &solver, SOLUTIONS.get("solution", solution)?.solver)
    }

    fn miopenGetSolverIdConvAlgorithm(solver: u64, algorithm: Out<c_int>) -> Status {
        let found = algorithm_of(solver).ok_or_else(|| refuse!(Value, "solverId {solver} is no convolution's"))?;
        put("result", &algorithm, number(found))
    }
);
