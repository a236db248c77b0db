//! The functions that find and run a convolution, in each of its three directions.

use super::algorithm::{RawAlgorithm, number, solution_id};
use super::problem::Problem;
use crate::arguments::blend;
use crate::context::Call;
use crate::status::Face;
use rukh_dnn::conv::{Algorithm, Direction};
use rukh_ffi::{In, Out, export};
use rukh_math::Blend;
use rukh_operand::{Status, at_least, ensure, put, put_all};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

/// `miopenConvAlgoPerf_t`.
#[repr(C)]
struct Performance {
    algorithm: c_int,
    milliseconds: f32,
    workspace: usize,
}

/// `miopenConvSolution_t`.
#[repr(C)]
struct Solution {
    milliseconds: f32,
    workspace: usize,
    id: u64,
    algorithm: c_int,
}

/// For a call that only asks.
fn problem(handle: Handle, direction: Direction, convolution: Handle, tensors: [Handle; 3]) -> Status<Problem> {
    Call::new(handle)?;
    Problem::new(direction, convolution, tensors)
}

fn list_solutions(problem: &Problem, room: usize, count: &Out<usize>, solutions: &Out<Solution>) -> Status {
    ensure!(room > 0, Size, "maxSolutionCount is 0");
    let all = problem.guesses();
    let solution = |&(algorithm, milliseconds): &(Algorithm, f32)| Solution {
        milliseconds,
        workspace: 0,
        id: solution_id(algorithm),
        algorithm: number(algorithm),
    };
    put_all("solutions", solutions, all.iter().take(room).map(solution))?;
    count.offer(all.len().min(room));
    Ok(())
}

fn find(
    call: &Call,
    problem: &Problem,
    addresses: [Address; 3],
    room: c_int,
    count: &Out<c_int>,
    results: &Out<Performance>,
    is_exhaustive: bool,
) -> Status {
    let room = at_least("requestAlgoCount", room, 1)?;
    let performance = |&(algorithm, milliseconds): &(Algorithm, f32)| Performance {
        algorithm: number(algorithm),
        milliseconds,
        workspace: 0,
    };
    // Nothing is written unless the results have a place.
    put_all("perfResults", results, None)?;
    put("returnedAlgoCount", count, 0)?;
    let times = problem.measure(call, addresses, is_exhaustive)?;
    put("returnedAlgoCount", count, times.len().min(room) as c_int)?;
    put_all("perfResults", results, times.iter().take(room).map(performance))
}

/// The eight functions of a direction. They differ in the order of the tensors, which is in brackets: first as the
/// queries have it, and then as Find and the convolution itself do.
macro_rules! direction {
    (
        $direction:ident, [$x:ident, $w:ident, $y:ident], [$a:ident, $b:ident, $c:ident], [$i:ident, $j:ident],
        $workspace:ident, $find:ident, $run:ident,
        $count:ident, $list:ident, $size:ident, $compile:ident, $immediate:ident
    ) => {
        export!(
            fn $workspace(
                handle: Handle,
                $a: Handle,
                $b: Handle,
                convolution: Handle,
                $c: Handle,
                size: Out<usize>,
            ) -> Status {
                problem(handle, Direction::$direction, convolution, [$x, $w, $y])?;
                put("workSpaceSize", &size, 0)
            }

            fn $find(
                handle: Handle,
                first: Handle,
                first_data: Address,
                second: Handle,
                second_data: Address,
                convolution: Handle,
                third: Handle,
                third_data: Address,
                room: c_int,
                count: Out<c_int>,
                results: Out<Performance>,
                _workspace: Address,
                _size: usize,
                is_exhaustive: u8,
            ) -> Status {
                let [$i, $j, $c] = [(first, first_data), (second, second_data), (third, third_data)];
                let call = Call::new(handle)?;
                let problem = Problem::new(Direction::$direction, convolution, [$x.0, $w.0, $y.0])?;
                problem.log("LogCmdFindConvolution", None);
                find(&call, &problem, [$x.1, $w.1, $y.1], room, &count, &results, is_exhaustive != 0)
            }

            fn $run(
                handle: Handle,
                alpha: In<f32>,
                first: Handle,
                first_data: Address,
                second: Handle,
                second_data: Address,
                convolution: Handle,
                algorithm: RawAlgorithm,
                beta: In<f32>,
                third: Handle,
                third_data: Address,
                _workspace: Address,
                _size: usize,
            ) -> Status {
                let [$i, $j, $c] = [(first, first_data), (second, second_data), (third, third_data)];
                let call = Call::new(handle)?;
                let problem = Problem::new(Direction::$direction, convolution, [$x.0, $w.0, $y.0])?;
                problem.log("LogCmdConvolution", None);
                call.submit(problem.work(
                    &call,
                    [$x.1, $w.1, $y.1],
                    problem.numbered(algorithm)?,
                    blend(alpha, beta)?,
                )?)
            }

            fn $count(
                handle: Handle,
                $a: Handle,
                $b: Handle,
                convolution: Handle,
                $c: Handle,
                count: Out<usize>,
            ) -> Status {
                put(
                    "solutionCount",
                    &count,
                    problem(handle, Direction::$direction, convolution, [$x, $w, $y])?.algorithms().len(),
                )
            }

            fn $list(
                handle: Handle,
                $a: Handle,
                $b: Handle,
                convolution: Handle,
                $c: Handle,
                room: usize,
                count: Out<usize>,
                solutions: Out<Solution>,
            ) -> Status {
                list_solutions(
                    &problem(handle, Direction::$direction, convolution, [$x, $w, $y])?,
                    room,
                    &count,
                    &solutions,
                )
            }

            fn $size(
                handle: Handle,
                $a: Handle,
                $b: Handle,
                convolution: Handle,
                $c: Handle,
                id: u64,
                size: Out<usize>,
            ) -> Status {
                problem(handle, Direction::$direction, convolution, [$x, $w, $y])?.solution(id)?;
                put("workSpaceSize", &size, 0)
            }

            fn $compile(handle: Handle, $a: Handle, $b: Handle, convolution: Handle, $c: Handle, id: u64) -> Status {
                problem(handle, Direction::$direction, convolution, [$x, $w, $y])?.solution(id).map(drop)
            }

            fn $immediate(
                handle: Handle,
                first: Handle,
                first_data: Address,
                second: Handle,
                second_data: Address,
                convolution: Handle,
                third: Handle,
                third_data: Address,
                _workspace: Address,
                _size: usize,
                id: u64,
            ) -> Status {
                let [$a, $b, $c] = [(first, first_data), (second, second_data), (third, third_data)];
                let call = Call::new(handle)?;
                let problem = Problem::new(Direction::$direction, convolution, [$x.0, $w.0, $y.0])?;
                problem.log("LogCmdConvolution", Some(id));
                call.submit(problem.work(&call, [$x.1, $w.1, $y.1], problem.solution(id)?, Blend::REPLACE)?)
            }
        );
    };
}

direction!(
    Forward,
    [x, w, y],
    [w, x, y],
    [x, w],
    miopenConvolutionForwardGetWorkSpaceSize,
    miopenFindConvolutionForwardAlgorithm,
    miopenConvolutionForward,
    miopenConvolutionForwardGetSolutionCount,
    miopenConvolutionForwardGetSolution,
    miopenConvolutionForwardGetSolutionWorkspaceSize,
    miopenConvolutionForwardCompileSolution,
    miopenConvolutionForwardImmediate
);
direction!(
    Data,
    [x, w, y],
    [y, w, x],
    [y, w],
    miopenConvolutionBackwardDataGetWorkSpaceSize,
    miopenFindConvolutionBackwardDataAlgorithm,
    miopenConvolutionBackwardData,
    miopenConvolutionBackwardDataGetSolutionCount,
    miopenConvolutionBackwardDataGetSolution,
    miopenConvolutionBackwardDataGetSolutionWorkspaceSize,
    miopenConvolutionBackwardDataCompileSolution,
    miopenConvolutionBackwardDataImmediate
);
direction!(
    Weights,
    [x, w, y],
    [y, x, w],
    [y, x],
    miopenConvolutionBackwardWeightsGetWorkSpaceSize,
    miopenFindConvolutionBackwardWeightsAlgorithm,
    miopenConvolutionBackwardWeights,
    miopenConvolutionBackwardWeightsGetSolutionCount,
    miopenConvolutionBackwardWeightsGetSolution,
    miopenConvolutionBackwardWeightsGetSolutionWorkspaceSize,
    miopenConvolutionBackwardWeightsCompileSolution,
    miopenConvolutionBackwardWeightsImmediate
);
