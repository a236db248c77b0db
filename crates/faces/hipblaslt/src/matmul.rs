//! The product's C functions.

use crate::algorithm::{Algorithm, Suggestion};
use crate::context::{self, Face};
use crate::descriptors::{LAYOUTS, OPERATIONS, PREFERENCES};
use crate::problem::Problem;
use crate::work::Work;
use rukh_ffi::{In, Out, export};
use rukh_operand::{Queue, Status, ensure, put};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

/// `layouts` are those of A, B, C and D.
pub fn describe(handle: Handle, operation: Handle, layouts: [Handle; 4]) -> Status<Problem> {
    context::require(handle)?;
    let operation = OPERATIONS.get(operation)?;
    let layout = |name, index: usize| LAYOUTS.all.get(name, layouts[index]);
    Problem::new(operation, [layout("Adesc", 0)?, layout("Bdesc", 1)?, layout("Cdesc", 2)?, layout("Ddesc", 3)?])
}

export!(
    fn hipblasLtMatmulAlgoGetHeuristic(
        handle: Handle,
        operation: Handle,
        a_layout: Handle,
        b_layout: Handle,
        c_layout: Handle,
        d_layout: Handle,
        preference: Handle,
        room: c_int,
        suggestions: Out<Suggestion>,
        count: Out<c_int>,
    ) -> Status {
        count.offer(0);
        PREFERENCES.get(preference)?;
        describe(handle, operation, [a_layout, b_layout, c_layout, d_layout])?;
        ensure!(room >= 1, Value, "requestedAlgoCount is {room}, and must be at least 1");
        put("heuristicResultsArray", &suggestions, Suggestion::new(0))?;
        put("returnAlgoCount", &count, 1)
    }

    fn hipblasLtMatmul(
        handle: Handle,
        operation: Handle,
        alpha: In<u8>,
        a: Address,
        a_layout: Handle,
        b: Address,
        b_layout: Handle,
        beta: In<u8>,
        c: Address,
        c_layout: Handle,
        d: Address,
        d_layout: Handle,
        _algorithm: In<Algorithm>,
        workspace: Address,
        workspace_size: usize,
        stream: Handle,
    ) -> Status {
        let problem = describe(handle, operation, [a_layout, b_layout, c_layout, d_layout])?;
        ensure!(!workspace.is_null() || workspace_size == 0, Pointer, "workspace is null, but has a size");
        Work::submit(&Queue::new(stream)?, &[problem.with_factors(alpha, beta)?.with_addresses([a, b, c, d])])
    }
);
